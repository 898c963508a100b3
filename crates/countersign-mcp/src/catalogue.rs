//! The tools and their arguments. One table gives both the schemas and the reading of a call.

use rmcp::model::ToolAnnotations;
use serde_json::{Map, Value, json};

pub struct Tool {
    pub name: &'static str,
    title: &'static str,
    pub description: &'static str,
    pub parameters: &'static [Parameter],
    pub required: &'static [&'static str],
    /// It changes no run or file, launches nothing and asks nobody.
    only_reads: bool,
}

pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    description: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    /// Ids, separated by commas.
    Ids,
    OneOf(&'static [&'static str]),
    Count,
    Flag,
    Object,
    List,
    /// Text, or the JSON that it would hold. A schema can name only one type, so it says text.
    Document,
}

const fn parameter(name: &'static str, kind: Kind, description: &'static str) -> Parameter {
    Parameter { name, kind, description }
}

const ACTOR: Parameter = parameter(
    "actor",
    Kind::Text,
    "Your name. Keep one name for the whole run. A reviewer is another agent, with its own name.",
);
const CONTRACT: Parameter = parameter(
    "contract",
    Kind::Object,
    "{goal, criteria: [text]}, and any field in help topic `contract`. If left out, intake asks for it.",
);
const MODE: Parameter = parameter(
    "mode",
    Kind::OneOf(&["autonomous", "interactive"]),
    "`interactive` waits for the user's approvals. Leave it out if the project sets the mode.",
);
const KEY: Parameter = parameter(
    "key",
    Kind::Text,
    "Makes a one-call start safe to repeat: the same key returns the same run.",
);

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "list",
        title: "List the flows",
        description: "List the flows that `start` can run.",
        parameters: &[],
        required: &[],
        only_reads: true,
    },
    Tool {
        name: "help",
        title: "Explain Countersign",
        description: "Explain how to work with Countersign.",
        parameters: &[parameter(
            "topic",
            Kind::OneOf(&crate::tools::TOPICS),
            "Default: `overview`.",
        )],
        required: &[],
        only_reads: true,
    },
    Tool {
        name: "start",
        title: "Start a run",
        description: "Start a run of a flow, and get its first directive. `prepare` checks the request, creates nothing, and returns a startAttemptId that lasts 15 minutes. `execute` creates that run, once however often it is sent. With no action, one call does both.",
        parameters: &[
            parameter("action", Kind::OneOf(&["prepare", "execute"]), "Leave it out to do both."),
            parameter(
                "workflowId",
                Kind::Text,
                "A flow from `list`, such as `robust-task`, or a flow file in the work folder. Not needed for `execute`.",
            ),
            parameter(
                "parentExecutionId",
                Kind::Text,
                "`none`, or the run that this is a part of.",
            ),
            parameter("startAttemptId", Kind::Text, "For `execute`: what `prepare` returned."),
            CONTRACT,
            MODE,
            parameter(
                "plan",
                Kind::Document,
                "A plan that you already have: a Markdown checklist, JSON with `steps`, or the path of a plan file in the work folder.",
            ),
            parameter(
                "tag",
                Kind::Text,
                "With a Task Master `plan` that has several tags: the one to take.",
            ),
            parameter(
                "only",
                Kind::Ids,
                "With `plan`: take only the items with these ids, separated by commas.",
            ),
            parameter(
                "base",
                Kind::Text,
                "A branch or commit. What has changed since the merge base with it becomes the run's work. Default: the files as they are.",
            ),
            KEY,
            ACTOR,
        ],
        required: &[],
        only_reads: false,
    },
    Tool {
        name: "step",
        title: "Answer a directive, or wait",
        description: "Answer a run's directive, and get the next one. Repeating a call is safe. Without `input`, it waits for running checks, a launched review or the user's decision, and returns the current directive.",
        parameters: &[
            parameter("processId", Kind::Text, "The run."),
            parameter("attemptId", Kind::Text, "The directive's ticket. Required with `input`."),
            parameter(
                "input",
                Kind::Object,
                "The reply, in the form of the directive's reply_schema.",
            ),
            parameter(
                "teleportTo",
                Kind::OneOf(&["teleport-replan"]),
                "In place of `input`: leave execution for replanning, because the plan no longer fits.",
            ),
            parameter("reason", Kind::Text, "With `teleportTo`: what is wrong with the plan."),
            ACTOR,
        ],
        required: &["processId"],
        only_reads: false,
    },
    Tool {
        name: "session",
        title: "Read, undo or cancel runs",
        description: "Read runs. If you have lost your context, call it with no arguments: it returns all that you need to go on. `current_step`: the open directive. `execution_context`: that, the contract and the latest events. `progress`: stages, steps and checks. `executions`: all runs, the latest first. `live`: those that have not ended. `read`: one record, or with no `record` their names. Only these change anything: `undo` takes back your changes to the files since the last accepted step, `redo` brings them back, and `cancel` ends a run and its children.",
        parameters: &[
            parameter(
                "action",
                Kind::OneOf(&[
                    "current_step",
                    "execution_context",
                    "progress",
                    "executions",
                    "live",
                    "read",
                    "undo",
                    "redo",
                    "cancel",
                ]),
                "Default: `current_step`.",
            ),
            parameter(
                "executionId",
                Kind::Text,
                "The run. Default, for the actions that only read: the only live run, or else the latest.",
            ),
            parameter(
                "record",
                Kind::Text,
                "For `read`: `directive`, `contract`, `log`, `delivery`, `status`, `state`, `checks/NAME`, or one of the run's pages.",
            ),
            parameter(
                "page",
                Kind::Count,
                "For `read`, `executions`, `live` and `progress`. The first is 1.",
            ),
            parameter("reason", Kind::Text, "For `cancel`: why."),
            ACTOR,
        ],
        required: &[],
        only_reads: false,
    },
    Tool {
        name: "diff",
        title: "Read the changes of a run",
        description: "Read what a run has changed in the files, a page at a time. The first page names every file. Changes to existing tests come first.",
        parameters: &[
            parameter(
                "executionId",
                Kind::Text,
                "The run. Default: the only live run, or else the latest.",
            ),
            parameter("step", Kind::Text, "Only the changes of the plan's step with this id."),
            parameter("stat", Kind::Flag, "Only name the files, and count their changed lines."),
            parameter("page", Kind::Count, "The first is 1."),
            parameter(
                "part",
                Kind::Count,
                "Only when a result says that its page has another part.",
            ),
        ],
        required: &[],
        only_reads: true,
    },
    Tool {
        name: "flow",
        title: "Steer a managed run",
        description: "Steer a managed run: long work with saved state, waits, approvals and children. Send the latest `mutation.flow.revision` as flowExpectedRevision, and check `mutation.applied`: if it is false, nothing changed. `finish` leads to checks and an independent review. See help topic `managed`.",
        parameters: &[
            parameter(
                "action",
                Kind::OneOf(&[
                    "create",
                    "get",
                    "update",
                    "wait",
                    "request_approval",
                    "resume",
                    "link",
                    "register",
                    "renew",
                    "finish",
                    "fail",
                    "cancel",
                ]),
                "The move. `register` records a detached job, and `renew` extends that job's claim.",
            ),
            parameter("flowId", Kind::Text, "The managed run. For `renew`, the job's run."),
            parameter(
                "flowExpectedRevision",
                Kind::Count,
                "The revision that you last saw. Only `create`, `get`, `renew` and `cancel` need none.",
            ),
            parameter(
                "contract",
                Kind::Object,
                "For `create` and `register`: {goal, criteria: [text]}, and any field in help topic `contract`.",
            ),
            MODE,
            KEY,
            parameter("step", Kind::Text, "For `update`: your name for the current step."),
            parameter(
                "state",
                Kind::Object,
                "For `update`: ids and cursors. It replaces the saved state.",
            ),
            parameter("reason", Kind::Text, "For `wait`, `fail` and `cancel`: why."),
            parameter("prompt", Kind::Text, "For `request_approval`: what the user is asked."),
            parameter("items", Kind::List, "For `request_approval`: what the user is shown."),
            parameter(
                "approve",
                Kind::Flag,
                "For `resume`: the decision that the user gave you, never your own. It is recorded as relayed. `false` cancels the run.",
            ),
            parameter(
                "token",
                Kind::Text,
                "Names the checkpoint. For `resume`, it must be the saved one.",
            ),
            parameter("childId", Kind::Text, "For `link`: a run that already exists."),
            parameter("job", Kind::Text, "For `register`: the job's name, which it reports under."),
            parameter(
                "timeout",
                Kind::Text,
                "For `register` and `renew`: how long until a silent job is lost. Default: `1h`.",
            ),
            parameter("summary", Kind::Text, "For `finish`: what was done."),
            parameter(
                "criteria",
                Kind::List,
                "For `finish`: {id, evidence, result: met|unmet|unchecked} for each criterion.",
            ),
            parameter(
                "evidence",
                Kind::Object,
                "For `finish`: any other fields of the directive's reply_schema, such as `artifacts`.",
            ),
            ACTOR,
        ],
        required: &["action"],
        only_reads: false,
    },
];

impl Tool {
    /// Any move may launch the project's checks and agents, which can do anything and reach anywhere.
    /// Even a repeated call may launch them again.
    pub fn annotations(&self) -> ToolAnnotations {
        ToolAnnotations::with_title(self.title)
            .read_only(self.only_reads)
            .idempotent(self.only_reads)
            .destructive(!self.only_reads)
            .open_world(!self.only_reads)
    }

    /// A flat object with one type for each argument, which every model provider accepts.
    pub fn schema(&self) -> Map<String, Value> {
        let properties =
            self.parameters.iter().map(|parameter| (parameter.name.to_owned(), parameter.schema()));
        let mut schema = Map::new();
        schema.insert("type".to_owned(), json!("object"));
        schema.insert("properties".to_owned(), Value::Object(properties.collect()));
        if !self.required.is_empty() {
            schema.insert("required".to_owned(), json!(self.required));
        }
        schema
    }
}

impl Parameter {
    fn schema(&self) -> Value {
        let mut schema = match self.kind {
            Kind::Text | Kind::Ids | Kind::Document => json!({ "type": "string" }),
            Kind::OneOf(words) => json!({ "type": "string", "enum": words }),
            Kind::Count => json!({ "type": "integer" }),
            Kind::Flag => json!({ "type": "boolean" }),
            Kind::Object => json!({ "type": "object", "additionalProperties": true }),
            Kind::List => json!({
                "type": "array",
                "items": { "type": "object", "additionalProperties": true },
            }),
        };
        schema["description"] = json!(self.description);
        schema
    }
}
