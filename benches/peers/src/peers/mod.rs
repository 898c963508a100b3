//! The review loop on other engines. They route on a reply, and check nothing else in it.

pub mod duroxide;
pub mod graph_flow;

use serde::Deserialize;
use serde::de::IgnoredAny;

/// All that a peer reads of a reply.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Routing {
    steps: Vec<IgnoredAny>,
    verdict: String,
}
