//! A reply of the right shape, with the real ids and obvious placeholders.

use countersign_contract::{EvidenceItem, Role};
use countersign_machine::{
    Awaited, ExceptionOrigin, ExceptionState, ExceptionStatus, ReplyForm, Waiting,
};
use serde_json::{Map, Value, json};

use super::Directive;
use crate::room::{Room, json_size};

/// The fields whose text is an agent's own, so that an example holds only placeholders there.
const PROSE: [&str; 8] =
    ["summary", "reason", "question", "goal", "action", "expected", "step", "text"];

/// Whether `reply` is an example that nobody filled in.
pub(super) fn is_all_placeholders(reply: &Value) -> bool {
    let mut has_placeholder = false;
    for object in [reply, &reply["contract"], &reply["steps"][0], &reply["files"][0]] {
        for field in PROSE {
            match object[field].as_str() {
                // A controller's `action` is one of these fixed words, not prose.
                None | Some("finish" | "resume") => {}
                Some(text) if text.starts_with("<your ") && text.ends_with('>') => {
                    has_placeholder = true
                }
                Some(_) => return false,
            }
        }
    }
    has_placeholder
}

/// The order in which a reader expects fields: what the reply is, then what it is about, then the rest.
const FIELD_ORDER: [&str; 14] = [
    "outcome",
    "verdict",
    "decision",
    "exit",
    "id",
    "about",
    "action",
    "expected",
    "goal",
    "reproduced",
    "summary",
    "covers",
    "item",
    "name",
];

/// `value` as JSON on one line, with its fields in reading order.
pub(super) fn in_reading_order(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(in_reading_order).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => format!("{{{}}}", ordered_fields(fields).join(", ")),
        scalar => scalar.to_string(),
    }
}

fn ordered_fields(fields: &serde_json::Map<String, Value>) -> Vec<String> {
    let mut fields: Vec<_> = fields.iter().collect();
    fields.sort_by_key(|(name, _)| {
        (FIELD_ORDER.iter().position(|known| known == name).unwrap_or(usize::MAX), *name)
    });
    fields
        .into_iter()
        .map(|(name, field)| format!("{}: {}", json!(name), in_reading_order(field)))
        .collect()
}

impl Directive {
    /// The [`example`](Self::example) as text to show someone: a field a line, in reading order.
    pub fn example_text(&self) -> String {
        let lines = self.example().as_object().map(ordered_fields).unwrap_or_default();
        format!("{{\n  {}\n}}", lines.join(",\n  "))
    }

    /// A reply of the right shape, with the ids that are due and `<placeholders>` to replace.
    /// The engine's own directives take no reply, and give an empty object.
    pub fn example(&self) -> Value {
        self.example_in(Room(usize::MAX))
    }

    pub(crate) fn example_in(&self, room: Room) -> Value {
        let Some(form) = self.form() else { return json!({}) };
        let room = room.part(4);
        let repair = || json!({ "outcome": "changed", "reproduced": "<how you saw the defect before mending it>" });
        match form {
            ReplyForm::Intake => self.intake_example(),
            ReplyForm::Plan => self.plan_example(room),
            ReplyForm::Review => self.review_example(),
            ReplyForm::Decision => self.decision_example(room),
            ReplyForm::Deliver => json!({ "summary": "<your summary for the user>" }),
            ReplyForm::Exam => {
                json!({ "files": [{ "path": "<a new file of tests>", "text": "<your tests>" }] })
            }
            ReplyForm::Answer => self.answer_example(room),
            ReplyForm::Control if self.source.situation.managed.waiting.is_some() => {
                json!({ "action": "resume" })
            }
            ReplyForm::Control => {
                merged(json!({ "action": "finish" }), self.evidence_example(room))
            }
            ReplyForm::Execute if !self.brief().failed_attempts.is_empty() => merged(
                json!({ "outcome": "done", "approach": "<what you did differently>" }),
                self.evidence_example(room),
            ),
            ReplyForm::Execute => merged(json!({ "outcome": "done" }), self.evidence_example(room)),
            ReplyForm::Repair => merged(repair(), self.evidence_example(room)),
            ReplyForm::PlanRepair => merged(repair(), self.plan_example(room)),
        }
    }

    fn review_example(&self) -> Value {
        let about = match (self.due.first(), &self.step) {
            (Some(criterion), _) => criterion.as_str(),
            (None, Some(step)) => step.as_str(),
            (None, None) => "scope",
        };
        let mut example = json!({
            "verdict": "repair",
            "summary": "<your account of what you examined and found>",
            "findings": [{ "about": about, "cause": "artifact", "detail": "<the defect, and how to see it>" }],
        });
        let reason = "<why the contract calls for it (then `granted` is true), or does not>";
        let rulings: Vec<Value> = self
            .exceptions_to_rule_on()
            .map(|status| json!({ "about": status.id, "granted": false, "reason": reason }))
            .collect();
        if !rulings.is_empty() {
            example["rulings"] = rulings.into();
        }
        example
    }

    /// The exceptions that a verdict by the directive's holder can rule on.
    pub(super) fn exceptions_to_rule_on(&self) -> impl Iterator<Item = &ExceptionStatus> {
        self.exceptions().iter().filter(|status| self.role == Role::User || !status.needs_user)
    }

    fn decision_example(&self, room: Room) -> Value {
        let option = match self.waiting() {
            // A grant is never what is suggested.
            Some(Waiting::Ruling) => Some(Awaited::DENY.into()),
            _ => self.options.first().map(|option| room.text(option)),
        };
        let reason = match self.waiting() {
            Some(Waiting::Question) => "<your answer>",
            _ => "<your reason>",
        };
        json!({ "decision": option, "reason": reason })
    }

    fn answer_example(&self, room: Room) -> Value {
        let option = self.options.first().map(|option| room.text(option));
        let mut answer = match &self.source.node().spec().schema {
            Some(schema) => instance_of(schema, schema, 0),
            None => json!("<your answer>"),
        };
        if json_size(&answer) > room.0 {
            answer = Value::Null;
        }
        json!({ "exit": option, "answer": answer })
    }

    fn intake_example(&self) -> Value {
        let situation = &self.source.situation;
        let mut reply = match situation.contract {
            Some(_) => json!({}),
            None => {
                json!({ "contract": { "goal": "<your statement of the goal>", "criteria": ["<one thing that can be seen to be true at the end>"] } })
            }
        };
        if situation.mode.is_none() {
            reply["mode"] =
                json!(if self.role == Role::User { "interactive" } else { "autonomous" });
        }
        reply
    }

    fn plan_example(&self, room: Room) -> Value {
        let brief = self.brief();
        let finished = brief.plan.get(..brief.cursor).unwrap_or_default();
        let is_free =
            |id: &String| !finished.iter().any(|step| step.id.as_str().eq_ignore_ascii_case(id));
        let mut step = json!({
            "id": (finished.len() + 1..).map(|number| format!("s{number}")).find(is_free),
            "action": "<your description of what to do>",
            "expected": "<your description of the result that a reviewer can observe>",
            "covers": room.list(&self.due, |id| id).items,
        });
        if let Some(contract) = self.contract().filter(|contract| !contract.checks().is_empty()) {
            step["checks"] = json!(room.list(contract.checks(), |name| name).items);
        }
        json!({ "steps": [step] })
    }

    fn evidence_example(&self, room: Room) -> Value {
        let rows = room.list(
            &self.due,
            |id| json!({ "id": id, "evidence": "<what shows it>", "result": "met" }),
        );
        let mut evidence =
            json!({ "summary": "<your account of what you did>", "criteria": rows.items });
        if self.work_folder().is_none() {
            let promised = room.list(&self.brief().artifacts, |name| room.text(name)).items;
            let names = if promised.is_empty() { vec!["result.md".into()] } else { promised };
            let inline =
                names.iter().map(|name| json!({ "name": name, "text": "<its whole text>" }));
            evidence["artifacts"] = inline.collect();
        }
        if self.source.flow().spec().require_reproduce {
            evidence["reproduce"] = json!("<how someone else repeats the key check>");
        }
        let is_to_be_asked = |status: &&ExceptionStatus| {
            status.state == ExceptionState::Open && status.found.origin == ExceptionOrigin::Work
        };
        let reason = "<why the work should keep it; leave out one that you mended>";
        let requests = room.list(
            self.exceptions().iter().filter(is_to_be_asked),
            |status| json!({ "about": status.id, "reason": reason }),
        );
        if !requests.items.is_empty() {
            evidence["exceptions"] = requests.items.into();
        }
        let items = self
            .items_owed()
            .map(|item| json!({ "item": item.name, "evidence": "<what shows it>" }));
        let items: Vec<Value> = items.collect();
        if !items.is_empty() {
            evidence["shown"] = items.into();
        }
        evidence
    }

    /// The items that the kind of work asks for and that this reply must show or list as skipped.
    pub(super) fn items_owed(&self) -> impl Iterator<Item = &EvidenceItem> {
        let brief = self.brief();
        // They are owed only by the last step.
        let is_last_step = brief.cursor + 1 >= brief.plan.len();
        let asked = if is_last_step { self.items_asked() } else { &[] };
        asked.iter().filter(|item| !brief.items.contains_key(item.name))
    }

    /// The items of evidence that the contract's kind of work asks for.
    pub(super) fn items_asked(&self) -> &[EvidenceItem] {
        match self.contract().and_then(|contract| contract.kind()) {
            Some(kind) => kind.evidence(),
            None => &[],
        }
    }
}

/// One object with the fields of both.
fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut first, second) {
        fields.extend(more);
    }
    first
}

/// A value with the types and required fields that a flow's own schema asks for.
fn instance_of(schema: &Value, root: &Value, references: usize) -> Value {
    let inner = |schema| instance_of(schema, root, references);
    if let Some(target) =
        schema["$ref"].as_str().and_then(|place| root.pointer(place.strip_prefix('#')?))
    {
        // A schema can refer to itself, so only a few references are followed.
        return if references < 2 {
            instance_of(target, root, references + 1)
        } else {
            Value::Null
        };
    }
    let given = [
        schema.get("const"),
        schema["examples"].get(0),
        schema.get("default"),
        schema["enum"].get(0),
    ];
    if let Some(value) = given.into_iter().flatten().next() {
        return value.clone();
    }
    if let Some(first) = schema["oneOf"].get(0).or(schema["anyOf"].get(0)) {
        return inner(first);
    }
    let implied = schema.get("properties").map(|_| "object");
    match schema["type"].as_str().or(schema["type"][0].as_str()).or(implied) {
        Some("object") => {
            let required =
                schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let fields = required.map(|name| (name.to_owned(), inner(&schema["properties"][name])));
            fields.collect::<Map<_, _>>().into()
        }
        Some("array") => json!([inner(&schema["items"])]),
        Some("integer" | "number") => schema.get("minimum").cloned().unwrap_or(json!(0)),
        Some("boolean") => json!(false),
        Some("null") => Value::Null,
        _ => json!("<your answer>"),
    }
}
