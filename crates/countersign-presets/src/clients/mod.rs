//! One module for each agent program.

mod claude;
mod codex;
mod gemini;
mod opencode;

use countersign_contract::Preset;
use serde_json::Value;

use crate::transcript::Facts;
use crate::{Access, Invocation, Request};

/// What is particular to one program. Each prints a JSON event on each line of its output.
pub(crate) trait Client: std::fmt::Debug + Sync {
    /// A command whose output [`invoke`](Self::invoke) needs.
    fn enquiry(&self, _access: Access<'_>) -> Option<Vec<String>> {
        None
    }

    /// Adds the arguments, variables and files, all but the model and the owner's own arguments.
    fn invoke(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<(), String>;

    /// The flags by which the owner's arguments could let an agent write.
    fn flags_that_grant(&self) -> &'static [&'static str];

    /// Takes in one event. An event or a field that is not known is passed over.
    fn read(&self, event: &Value, facts: &mut Facts);
}

pub(crate) fn client_of(preset: Preset) -> Option<&'static dyn Client> {
    match preset {
        Preset::Claude => Some(&claude::Claude),
        Preset::Codex => Some(&codex::Codex),
        Preset::Gemini => Some(&gemini::Gemini),
        Preset::Opencode => Some(&opencode::Opencode),
        _ => None,
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The sum of the numbers that `object` has under `keys`.
fn sum(object: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| object[key].as_u64()).fold(0, u64::saturating_add)
}
