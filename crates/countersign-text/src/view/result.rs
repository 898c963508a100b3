//! How a run ended, as its caller sees it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_graph::{Flow, ResultField};
use countersign_machine::{Obligation, RunState, Unresolved};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::Source;
use crate::disclosures::{disclosures, headline_kinds};
use crate::room::Room;
use crate::{Disclosure, DisclosureKind, Storage};

/// How a run ended. Its JSON also has the fields that the flow adds, such as `delivery_file`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunResult {
    /// `complete`, or the flow's word for how it fell short.
    pub outcome: String,
    /// Why it is not `complete`.
    pub reason: Option<String>,
    /// Exactly what is still owed.
    pub unresolved: Vec<Unresolved>,
    /// For a complete run, an agent's summary if there is one, or else those of its items. Any other
    /// run's begins with its outcome.
    pub summary: String,
    /// Whether the summary holds an agent's words that no reviewer has judged. Say so wherever you show it.
    pub summary_is_unreviewed: bool,
    /// What a reader must know before trusting the outcome. Those of the headline come first.
    pub disclosures: Vec<Disclosure>,
    source: Arc<Source>,
}

/// How a run ended.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RunResult")]
pub(crate) struct ResultJson<'a> {
    /// `complete`, or the flow's word for how it fell short.
    outcome: Cow<'a, str>,
    /// The kinds of disclosure that weaken the outcome. Say them wherever you say it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    headline: Vec<DisclosureKind>,
    /// Why it is not `complete`.
    reason: Option<Cow<'a, str>>,
    /// What is still owed.
    unresolved: Vec<UnresolvedJson<'a>>,
    /// How many more things are owed than are listed.
    #[serde(default, skip_serializing_if = "super::json::is_zero")]
    unresolved_omitted: usize,
    /// What a reader must know before trusting the outcome.
    disclosures: Vec<Disclosure>,
    /// How many more disclosures there are than are listed.
    #[serde(default, skip_serializing_if = "super::json::is_zero")]
    disclosures_omitted: usize,
    /// A summary, which never decides the outcome.
    summary: Cow<'a, str>,
    /// The summary holds an agent's words that no reviewer has judged. Say so wherever you repeat it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    summary_is_unreviewed: bool,
    #[serde(flatten)]
    of_the_flow: BTreeMap<&'static str, Value>,
}

/// An obligation that is not met.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Unresolved")]
struct UnresolvedJson<'a> {
    kind: Obligation,
    id: &'a str,
    detail: Cow<'a, str>,
}

impl RunResult {
    pub(super) fn new(source: &Arc<Source>, state: &RunState) -> Option<Self> {
        let situation = &source.situation;
        let ending = situation.ending.as_ref()?;
        let counts = situation.counts;
        let facts = || {
            let (outcome, accepted, steps) = (&ending.outcome, counts.accepted, counts.steps);
            format!("The run ended {outcome}, with {accepted} of {steps} steps accepted.")
        };
        // Each item's summary was shown to the reviewer who passed that item.
        let summary = match situation.summary.clone().or_else(|| crate::items::summaries(state)) {
            Some(summary) if ending.is_complete() => summary,
            Some(summary) => format!("{} An agent's own account: {summary}", facts()),
            None => facts(),
        };
        Some(Self {
            outcome: ending.outcome.clone(),
            reason: ending.reason.clone(),
            unresolved: ending.unresolved.clone(),
            summary,
            summary_is_unreviewed: situation.summary.is_some() && !situation.is_summary_reviewed,
            disclosures: disclosures(state),
            source: source.clone(),
        })
    }

    /// The kinds of disclosure that stand beside the outcome, each once.
    pub fn headline(&self) -> Vec<DisclosureKind> {
        headline_kinds(&self.disclosures)
    }

    /// Whether every obligation was met.
    pub fn is_complete(&self) -> bool {
        self.outcome == Flow::COMPLETE
    }

    /// The absolute path of the delivery's page, if the store writes pages.
    pub fn delivery_path(&self) -> Option<Utf8PathBuf> {
        Some(self.source.storage.pages()?.join(self.delivery_file()))
    }

    fn delivery_file(&self) -> &'static str {
        crate::pages::delivery_file(self.source.flow().spec().workspace)
    }

    pub(crate) fn to_json(&self, room: Room) -> ResultJson<'_> {
        let unresolved = room.list(&self.unresolved, |one| UnresolvedJson {
            kind: one.kind,
            id: &one.id,
            detail: room.part(8).text(&one.detail),
        });
        let disclosures = room.list(&self.disclosures, |one| Disclosure {
            kind: one.kind,
            detail: room.part(8).text(&one.detail).into_owned(),
        });
        let fields = self.source.flow().spec().result.iter();
        ResultJson {
            outcome: room.text(&self.outcome),
            headline: self.headline(),
            disclosures: disclosures.items,
            disclosures_omitted: disclosures.more,
            reason: self.reason.as_deref().map(|reason| room.text(reason)),
            unresolved: unresolved.items,
            unresolved_omitted: unresolved.more,
            summary: room.part(2).text(&self.summary),
            summary_is_unreviewed: self.summary_is_unreviewed,
            of_the_flow: fields.map(|field| (field.as_str(), self.field(*field))).collect(),
        }
    }

    fn field(&self, field: ResultField) -> Value {
        let (situation, storage) = (&self.source.situation, &*self.source.storage);
        let no_folder = match storage {
            Storage::Memory => json!(storage.as_str()),
            _ => Value::Null,
        };
        let counts = situation.counts;
        match field {
            ResultField::WorkspacePath => {
                storage.folder().map_or(no_folder, |folder| json!(folder))
            }
            ResultField::DeliveryFile => json!(storage.pages().map(|_| self.delivery_file())),
            ResultField::DeliveryStatus => {
                json!(if self.is_complete() { "complete" } else { "incomplete" })
            }
            ResultField::Counts => json!({
                "total": counts.steps,
                "accepted": counts.accepted,
                "skipped": counts.skipped,
                "unfinished": counts.steps.saturating_sub(counts.accepted + counts.skipped),
            }),
            ResultField::OperatingMode => json!(situation.mode),
            ResultField::StorageMode => json!(storage.as_str()),
            ResultField::ArtifactLocation => {
                storage.folder().map_or(no_folder, |folder| json!(from_above_the_store(folder)))
            }
            _ => Value::Null,
        }
    }
}

/// The path of a run's folder from the folder that holds its store, such as `.countersign/RUN`.
fn from_above_the_store(folder: &Utf8Path) -> Option<&Utf8Path> {
    match folder.ancestors().nth(2) {
        Some(above_the_store) => folder.strip_prefix(above_the_store).ok(),
        None => folder.file_name().map(Utf8Path::new),
    }
}

impl Serialize for RunResult {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json(Room(usize::MAX)).serialize(serializer)
    }
}

super::json::schema_as!(RunResult, ResultJson<'_>);
