//! The JSON Schema of a reply, narrowed to what is legal now.

use countersign_graph::{Activity, Subject};
use countersign_machine::ReplyForm;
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
        let mut options = json!({ "type": "string" });
        if json_size(&self.options) <= room.0 {
            options["enum"] = json!(self.options);
        }
        match form {
            ReplyForm::Intake if situation.contract.is_some() => remove(fields, &["contract"]),
            ReplyForm::Intake if situation.mode.is_some() => remove(fields, &["mode"]),
            ReplyForm::Repair | ReplyForm::PlanRepair if !self.brief().can_dispute => {
                if let Some(outcomes) = fields["outcome"]["enum"].as_array_mut() {
                    outcomes.retain(|outcome| outcome != "disputed");
                }
            }
            ReplyForm::Decision => {
                fields["decision"] = options;
                if self.activity == Activity::Decide {
                    remove(fields, &["condition", "about"]);
                    schema["required"] = json!(["decision", "reason"]);
                } else if self.subject != Some(Subject::Final) {
                    remove(fields, &["about"]);
                }
            }
            ReplyForm::Answer => {
                fields["exit"] = options;
                if let Some(own) = &self.source.node().spec().schema {
                    let too_large = || json!({ "description": "Its schema is too large to show here. It is in the flow's file." });
                    fields["answer"] =
                        if json_size(own) <= room.0 { own.clone() } else { too_large() };
                    // Its references count from its own root, which an id marks.
                    if let Some(answer) = fields["answer"]
                        .as_object_mut()
                        .filter(|_| own.to_string().contains("\"$ref\""))
                    {
                        answer.entry("$id").or_insert(json!("urn:countersign:answer"));
                    }
                    schema["required"] = json!(["exit", "answer"]);
                }
            }
            _ => {}
        }
        if matches!(form, ReplyForm::Execute | ReplyForm::Repair | ReplyForm::Control) {
            self.narrow_evidence(&mut schema["properties"]);
        }
        schema
    }

    fn narrow_evidence(&self, fields: &mut Value) {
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
        branches.iter_mut().for_each(|branch| compact(branch, describe));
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
        fields.values_mut().for_each(|field| compact(field, describe));
    }
}
