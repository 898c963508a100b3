//! The JSON Schema of a reply, narrowed to what is legal now.

use countersign_graph::{Activity, Subject};
use countersign_machine::{ReplyForm, Waiting};
use serde_json::{Value, json};

use super::Directive;
use crate::room::{Room, json_size};

/// Below this room the descriptions go, since the instruction says the same.
const ROOM_FOR_DESCRIPTIONS: Room = Room(1024);

impl Directive {
    /// The JSON Schema of the replies that are legal now. Only a flow's own schema can bring references or type lists into it.
    /// The engine's own directives take no reply, and give an empty object.
    pub fn reply_schema(&self) -> Value {
        self.schema_in(Room(usize::MAX))
    }

    pub(crate) fn schema_in(&self, room: Room) -> Value {
        let Some(form) = self.form() else { return json!({}) };
        let mut schema = form.schema();
        compact(&mut schema, room >= ROOM_FOR_DESCRIPTIONS);
        remove(&mut schema, &["description"]);
        let situation = &self.source.situation;
        let fields = &mut schema["properties"];
        match form {
            ReplyForm::Intake if situation.contract.is_some() => remove(fields, &["contract"]),
            ReplyForm::Intake if situation.mode.is_some() => remove(fields, &["mode"]),
            ReplyForm::Repair | ReplyForm::PlanRepair if !self.brief().can_dispute => {
                if let Some(outcomes) = fields["outcome"]["enum"].as_array_mut() {
                    outcomes.retain(|outcome| outcome != "disputed");
                }
            }
            ReplyForm::Execute => self.narrow_attempt(fields),
            ReplyForm::Review => self.narrow_rulings(fields),
            ReplyForm::Decision => self.narrow_decision(&mut schema, room),
            ReplyForm::Answer => self.narrow_answer(&mut schema, room),
            _ => {}
        }
        if matches!(form, ReplyForm::Execute | ReplyForm::Repair | ReplyForm::Control) {
            self.narrow_evidence(&mut schema["properties"]);
        }
        schema
    }

    /// The schema of one of the options. It lists them if they fit.
    fn option_schema(&self, room: Room) -> Value {
        let mut schema = json!({ "type": "string" });
        if json_size(&self.options) <= room.0 {
            schema["enum"] = json!(self.options);
        }
        schema
    }

    fn narrow_decision(&self, schema: &mut Value, room: Room) {
        let fields = &mut schema["properties"];
        fields["decision"] = self.option_schema(room);
        if self.waiting() == Some(Waiting::Ruling) {
            remove(fields, &["condition"]);
            let ids: Value = self.exceptions().iter().map(|status| &*status.id).collect();
            fields["about"] = json!({ "type": "string", "enum": ids, "description": "One exception. Default: all of them." });
            schema["required"] = json!(["decision", "reason"]);
        } else if self.activity == Activity::Decide {
            remove(fields, &["condition", "about"]);
            schema["required"] = json!(["decision", "reason"]);
        } else if self.subject != Some(Subject::Final) {
            remove(fields, &["about"]);
        }
    }

    fn narrow_attempt(&self, fields: &mut Value) {
        if self.brief().failed_attempts.is_empty() {
            remove(fields, &["approach"]);
        }
        if !self.can_fail()
            && let Some(outcomes) = fields["outcome"]["enum"].as_array_mut()
        {
            outcomes.retain(|outcome| outcome != "failed");
        }
    }

    fn narrow_rulings(&self, fields: &mut Value) {
        let ids: Vec<&str> = self.exceptions_to_rule_on().map(|status| &*status.id).collect();
        if ids.is_empty() {
            remove(fields, &["rulings"]);
        } else {
            fields["rulings"]["items"]["properties"]["about"]["enum"] = json!(ids);
        }
    }

    fn narrow_answer(&self, schema: &mut Value, room: Room) {
        schema["properties"]["exit"] = self.option_schema(room);
        let Some(own) = &self.source.node().spec().schema else { return };
        let mut answer = if json_size(own) <= room.0 {
            own.clone()
        } else {
            json!({ "description": "Its schema is too large to show here. It is in the flow's file." })
        };
        // Without an id of its own, its references would be resolved from the root of the reply's schema.
        if own.to_string().contains("\"$ref\"")
            && let Some(keywords) = answer.as_object_mut()
        {
            keywords.entry("$id").or_insert(json!("urn:countersign:answer"));
        }
        schema["properties"]["answer"] = answer;
        schema["required"] = json!(["exit", "answer"]);
    }

    fn narrow_evidence(&self, fields: &mut Value) {
        if !self.may_need_an_exception() {
            remove(fields, &["exceptions"]);
        }
        let text = json!({ "type": "string" });
        fields["artifacts"] = match self.work_folder() {
            Some(_) => {
                json!({ "type": "array", "items": text, "description": "Paths of what you made, in the work folder." })
            }
            None => json!({ "type": "array", "items": {
                "type": "object",
                "properties": { "name": text, "text": text },
                "required": ["name", "text"],
                "additionalProperties": false,
            } }),
        };
        match self.contract().and_then(|contract| contract.kind()) {
            Some(kind) => {
                let names = kind.evidence().iter().map(|item| item.name);
                fields["shown"]["items"]["properties"]["item"]["enum"] = names.collect();
            }
            None => remove(fields, &["shown"]),
        }
    }
}

fn remove(object: &mut Value, keys: &[&str]) {
    if let Some(object) = object.as_object_mut() {
        object.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Says the same in fewer bytes and plainer keywords. An optional field is left out rather than null.
fn compact(schema: &mut Value, describe: bool) {
    remove(schema, &["$schema", "title", "default", "x-kind", "format"]);
    let Some(keywords) = schema.as_object_mut() else { return };
    if !describe {
        keywords.remove("description");
    }
    for keyword in ["anyOf", "oneOf"] {
        let Some(Value::Array(mut branches)) = keywords.remove(keyword) else { continue };
        branches.retain(|branch| branch["type"] != "null");
        for branch in &mut branches {
            compact(branch, describe);
        }
        let words: Option<Vec<&Value>> =
            branches.iter().map(|branch| branch.get("const")).collect();
        let merged = match (words, &branches[..]) {
            (Some(words), _) => json!({ "type": "string", "enum": words }),
            (None, [only]) => only.clone(),
            (None, _) => json!({ "anyOf": branches }),
        };
        for (key, value) in merged.as_object().into_iter().flatten() {
            keywords.entry(key).or_insert_with(|| value.clone());
        }
    }
    if let Some(Value::Array(words)) = keywords.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    if let Some(kind) = keywords.get_mut("type").filter(|kind| kind[1] == "null") {
        *kind = kind[0].take();
    }
    if let Some(items) = keywords.get_mut("items") {
        compact(items, describe);
        remove(items, &["description"]);
    }
    if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
        for field in fields.values_mut() {
            compact(field, describe);
        }
    }
}
