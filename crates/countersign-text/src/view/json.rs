//! A view as JSON, within the limit `view_bytes`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use countersign_budget::Counter;
use countersign_contract::{
    ActorName, Cause, CriterionId, Mode, Revision, Role, RunId, Status, StepId, Timestamp,
};
use countersign_graph::{Activity, Subject};
use countersign_machine::{Claim, Counts, ExceptionStatus, Managed, RunPhase, Ticket, Waiting};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::View;
use super::result::ResultJson;
use crate::Directive;
use crate::directive::Audience;
use crate::room::{Part, Room, json_size};

/// Gives `$type` the JSON Schema of the type that it is serialised as.
macro_rules! schema_as {
    ($type:ty, $json:ty) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                <$json>::schema_name()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                <$json>::json_schema(generator)
            }
        }
    };
}

pub(super) use schema_as;

/// The recap is the view's goal, criteria, findings and the like. The instruction already says them,
/// so they get this many times less room.
const RECAP: usize = 8;

fn sized<T: Serialize>(json: T) -> (T, usize) {
    let size = json_size(&json);
    (json, size)
}

pub(super) fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// Where a run stands, and what it needs next.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "View")]
pub struct ViewJson<'a, Criteria = Vec<CriterionJson<'a>>> {
    run: &'a RunId,
    revision: Revision,
    /// Whether the call was a repeat, and changed nothing.
    replayed: bool,
    state: RunPhase,
    status: Status,
    /// The id of the stage that the run is in.
    stage: Cow<'a, str>,
    /// The folder of the run's record, if its store has folders.
    workspace: Option<&'a str>,
    /// `filesystem`, `remote` or `in-memory`.
    storage: &'static str,
    /// The folder that the work is done in.
    work_folder: Option<&'a str>,
    /// What to know of the files that the run started from. A view has it until a step is accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    start_notes: Vec<String>,
    directive: Option<DirectiveJson<'a>>,
    result: Option<ResultJson<'a>>,
    flow: Cow<'a, str>,
    mode: Option<Mode>,
    owner: Option<Cow<'a, str>>,
    goal: Option<Cow<'a, str>>,
    criteria: Criteria,
    progress: Counts,
    /// The findings that are open.
    findings: Vec<FindingJson<'a>>,
    /// The exceptions that the work has.
    exceptions: Vec<ExceptionStatus>,
    budgets_left: BTreeMap<Counter, u32>,
    /// Who may not review what is in hand.
    authors: Vec<&'a ActorName>,
    /// What a controller has saved.
    #[schemars(with = "Option<Managed>")]
    managed: Option<Value>,
    parent: Option<&'a RunId>,
    children: Vec<&'a RunId>,
    /// An amendment that an agent has proposed.
    proposal: Option<Value>,
    started_at: Timestamp,
    updated_at: Timestamp,
    /// How many items of each list, or bytes of each value, were left out.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    omitted: BTreeMap<&'static str, usize>,
    /// Where to read whatever was cut. It is present only if something was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rest: Option<String>,
}

/// What is to be done next.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Directive")]
struct DirectiveJson<'a> {
    /// What the reply must be sent with.
    ticket: Ticket,
    activity: Activity,
    subject: Option<Subject>,
    role: Role,
    step: Option<&'a StepId>,
    /// The criteria that are to be covered, shown or verified now.
    due: Vec<&'a CriterionId>,
    /// How many more criteria are due than are listed. The instruction says where to read them.
    #[serde(default, skip_serializing_if = "is_zero")]
    due_omitted: usize,
    options: Vec<&'a String>,
    /// How many more options there are than are listed.
    #[serde(default, skip_serializing_if = "is_zero")]
    options_omitted: usize,
    /// The exceptions to mend, ask for or rule on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    exceptions: Vec<ExceptionStatus>,
    /// Someone began this and did not finish.
    interrupted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    waiting: Option<Waiting>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    claim: Option<&'a Claim>,
    instruction: String,
    /// The JSON Schema of the reply.
    reply_schema: Value,
    /// A reply of the right shape, with placeholders.
    example: Value,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Criterion")]
pub struct CriterionJson<'a> {
    id: &'a CriterionId,
    text: Cow<'a, str>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Finding")]
struct FindingJson<'a> {
    about: &'a str,
    cause: Cause,
    detail: Cow<'a, str>,
}

/// The exception, with each of its texts cut to `room`.
fn within(room: Room, exception: &ExceptionStatus) -> ExceptionStatus {
    let mut exception = exception.clone();
    let reason = exception.ruling.as_mut().map(|ruling| &mut ruling.reason);
    for text in
        [Some(&mut exception.detail), exception.request.as_mut(), reason].into_iter().flatten()
    {
        *text = room.text(text).into_owned();
    }
    exception
}

/// How much was left out of each field.
#[derive(Default)]
struct Omitted(BTreeMap<&'static str, usize>);

impl Omitted {
    fn list<T>(&mut self, name: &'static str, part: Part<T>) -> Vec<T> {
        if part.more > 0 {
            self.0.insert(name, part.more);
        }
        part.items
    }

    /// Data is given whole or not at all, since a part of it could be taken for all of it.
    fn value(&mut self, name: &'static str, value: &impl Serialize, room: Room) -> Option<Value> {
        let size = json_size(value);
        if size > room.0 {
            self.0.insert(name, size);
            return None;
        }
        Some(json!(value))
    }
}

impl View {
    /// Its JSON, cut to `bytes` in place of the limit `view_bytes`, for a message that holds more than
    /// the view. The ticket and the form of the reply are never cut, and can take a few thousand bytes.
    pub fn json_within(&self, bytes: usize) -> Value {
        json!(self.fullest_json(bytes))
    }

    fn to_json(&self) -> ViewJson<'_> {
        self.fullest_json(self.source.situation.config.limits.view_bytes)
    }

    fn fullest_json(&self, limit: usize) -> ViewJson<'_> {
        let fullest = Room::fit(limit, |room| sized(self.json_in(room, room < Room::ample(limit))));
        fullest.unwrap_or_else(|| self.barest_json(limit))
    }

    /// Under a very small limit, the recap and then the end of the instruction give way.
    fn barest_json(&self, limit: usize) -> ViewJson<'_> {
        let mut json = self.json_in(Room::LEAST, true);
        let mut emptied = |name, count: usize| {
            if count > 0 {
                *json.omitted.entry(name).or_default() += count;
            }
        };
        emptied("criteria", std::mem::take(&mut json.criteria).len());
        emptied("findings", std::mem::take(&mut json.findings).len());
        emptied("exceptions", std::mem::take(&mut json.exceptions).len());
        emptied("children", std::mem::take(&mut json.children).len());
        let excess = json_size(&json).saturating_sub(limit);
        if excess > 0
            && let Some(directive) = &mut json.directive
        {
            let room = Room(directive.instruction.len().saturating_sub(excess + Room::LEAST.0));
            directive.instruction = room.text(&directive.instruction).into_owned();
        }
        json
    }

    /// Its JSON with nothing cut but the instruction, and with `criteria` in place of its own list of them.
    pub fn whole_json<C>(&self, criteria: C) -> ViewJson<'_, C> {
        let room = Room(usize::MAX);
        let directive = self
            .directive
            .as_ref()
            .map(|directive| directive.json_with(directive.instruction(), room));
        let mut json = self.json_with(directive, criteria, room, Omitted::default());
        json.start_notes = self.start_notes();
        json
    }

    fn json_in(&self, room: Room, is_cut: bool) -> ViewJson<'_> {
        let (recap, mut omitted) = (room.part(RECAP), Omitted::default());
        let criteria = self.contract().map_or(&[][..], |contract| contract.criteria());
        let criteria =
            recap.list(criteria, |one| CriterionJson { id: &one.id, text: recap.text(&one.text) });
        let criteria = omitted.list("criteria", criteria);
        let directive = self.directive.as_ref().map(|directive| directive.json_in(room));
        let mut json = self.json_with(directive, criteria, room, omitted);
        if is_cut || !json.omitted.is_empty() {
            json.rest = Some(self.source.reference());
        }
        json
    }

    fn json_with<'a, C>(
        &'a self,
        directive: Option<DirectiveJson<'a>>,
        criteria: C,
        room: Room,
        mut omitted: Omitted,
    ) -> ViewJson<'a, C> {
        let recap = room.part(RECAP);
        let findings = recap.list(self.source.findings(), |one| FindingJson {
            about: &one.about,
            cause: one.cause,
            detail: recap.text(&one.detail),
        });
        let proposal = self.proposal().map(|(contract, reason)| {
            json!({ "contract": omitted.value("proposal.contract", contract, recap), "reason": recap.text(reason) })
        });
        let is_near_start = self.result.is_none() && self.progress().accepted == 0;
        let start_notes = if is_near_start { self.start_notes() } else { Vec::new() };
        let start_notes = recap.list(start_notes, |note| recap.text(&note).into_owned());
        ViewJson {
            run: &self.run,
            revision: self.revision,
            replayed: self.replayed,
            state: self.state,
            status: self.status,
            stage: room.text(self.stage()),
            workspace: self.workspace().map(|path| path.as_str()),
            storage: self.storage().as_str(),
            work_folder: self.work_folder().map(|path| path.as_str()),
            start_notes: omitted.list("start_notes", start_notes),
            directive,
            result: self.result.as_ref().map(|result| result.to_json(room)),
            flow: room.text(self.flow().name()),
            mode: self.mode(),
            owner: self.owner().map(|owner| room.text(owner)),
            goal: self.goal().map(|goal| recap.text(goal)),
            criteria,
            progress: self.progress(),
            findings: omitted.list("findings", findings),
            exceptions: omitted
                .list("exceptions", recap.list(self.exceptions(), |one| within(recap, one))),
            budgets_left: self.budgets_left(),
            authors: omitted.list("authors", recap.list(self.authors(), |name| name)),
            managed: self.managed_json(room, &mut omitted),
            parent: self.parent(),
            children: omitted.list("children", recap.list(self.children(), |run| run)),
            proposal,
            started_at: self.started_at(),
            updated_at: self.updated_at(),
            rest: None,
            omitted: omitted.0,
        }
    }

    fn managed_json(&self, room: Room, omitted: &mut Omitted) -> Option<Value> {
        let managed = self.managed();
        if self.controller().is_none() && *managed == Managed::default() {
            return None;
        }
        let text = |text: &str| room.part(2).text(text).into_owned();
        let checkpoint = managed.checkpoint.as_ref().map(|checkpoint| {
            let items = omitted.value("managed.checkpoint.items", &checkpoint.items, room);
            json!({ "prompt": text(&checkpoint.prompt), "items": items.unwrap_or(json!([])), "token": text(&checkpoint.token) })
        });
        Some(json!({
            "step": managed.step.as_deref().map(text),
            "state": omitted.value("managed.state", &managed.state, room),
            "waiting": managed.waiting.as_deref().map(text),
            "checkpoint": checkpoint,
        }))
    }
}

impl Directive {
    fn json_in(&self, room: Room) -> DirectiveJson<'_> {
        self.json_with(self.instruction_in(room, Audience::Caller), room)
    }

    fn json_with(&self, instruction: String, room: Room) -> DirectiveJson<'_> {
        let due = Room(room.0.saturating_mul(4)).list(&self.due, |id| id);
        let options = room.list(&self.options, |option| option);
        DirectiveJson {
            ticket: self.ticket,
            activity: self.activity,
            subject: self.subject,
            role: self.role,
            step: self.step.as_ref(),
            due: due.items,
            due_omitted: due.more,
            options: options.items,
            options_omitted: options.more,
            exceptions: self.exceptions().iter().map(|one| within(room.part(RECAP), one)).collect(),
            interrupted: self.interrupted,
            waiting: self.waiting(),
            claim: self.claim(),
            instruction,
            reply_schema: self.schema_in(room),
            example: self.example_in(room),
        }
    }
}

impl Serialize for View {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl Serialize for Directive {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let limit = self.limits().view_bytes;
        let json = Room::fit(limit, |room| sized(self.json_in(room)));
        json.unwrap_or_else(|| self.json_in(Room::LEAST)).serialize(serializer)
    }
}

schema_as!(View, ViewJson<'_>);
schema_as!(Directive, DirectiveJson<'_>);
