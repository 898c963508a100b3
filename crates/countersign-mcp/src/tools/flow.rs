//! `flow`: the moves of a managed run's controller.

use std::time::Duration;

use countersign::{
    Actor, Error, ErrorCode, Flow, Period, Result, Revision, Run, RunResult, View, parse,
};
use serde_json::{Value, json};

use super::start::Start;
use super::{Outcome, Receipt};
use crate::arguments::{Arguments, missing};
use crate::caller::Caller;
use crate::standing::Standing;
use crate::tool_result::ToolResult;

pub fn call(mut arguments: Arguments, actor: &Actor, caller: &Caller) -> Result<Outcome> {
    let action = arguments.text("action").unwrap_or_default();
    let id = if action == "create" { None } else { arguments.text("flowId") };
    let mut run = None;
    if let Some(id) = id {
        match caller.engine.run(id) {
            Ok(found) => run = Some(found.deferring_checks()),
            Err(error) => return Ok(Outcome::Done(refusal_without_a_run(&error, caller))),
        }
    }
    if action == "get"
        && let Some(run) = &run
    {
        return show(run, Mutation::None, caller);
    }
    let requested = Move { action: &action, arguments, actor, caller };
    match (requested.make(run.as_ref()), &run) {
        (Ok((run, receipt)), _) => Ok(Outcome::Moved(run, Receipt { of_flow: true, ..receipt })),
        (Err(error), Some(run)) => show(run, Mutation::Refused(&error), caller),
        (Err(error), None) => Ok(Outcome::Done(refusal_without_a_run(&error, caller))),
    }
}

/// What a call did to the run, which its result reports as `mutation`.
#[derive(Clone, Copy)]
pub enum Mutation<'a> {
    /// The call only read.
    None,
    Applied(&'a Receipt),
    Refused(&'a Error),
}

struct Move<'a> {
    action: &'a str,
    arguments: Arguments,
    actor: &'a Actor,
    caller: &'a Caller,
}

impl Move<'_> {
    fn make(mut self, run: Option<&Run>) -> Result<(Run, Receipt)> {
        self.caller.check_may_move()?;
        let action = self.action;
        let actor = self.actor;
        let expected = self.arguments.count("flowExpectedRevision").map(Revision);
        let revision = || {
            expected.ok_or_else(|| missing("flowExpectedRevision", "Give the flow's `revision`."))
        };
        let run = match (action, run) {
            ("create", _) => return self.create(),
            ("register", None) => return self.register(None),
            ("register", Some(run)) => return self.register(Some((run, revision()?))),
            (_, Some(run)) => run,
            (_, None) => return Err(missing("flowId", "`session` lists the runs.")),
        };
        let guarded = match expected {
            Some(revision) => run.at_revision(revision),
            None => run.clone(),
        };
        let view = match action {
            "cancel" => {
                let reason = self.arguments.text("reason");
                self.finish()?;
                guarded.cancel(actor, reason.as_deref().unwrap_or("no reason was given"))
            }
            "link" => {
                let child = self.arguments.required_text("childId", "Name the run to link.")?;
                let child = self.caller.engine.run(child)?;
                self.finish()?;
                run.at_revision(revision()?).link(actor, child.id())
            }
            "renew" => {
                let time = self.timeout()?;
                self.finish()?;
                let Some(directive) = run.view()?.directive else {
                    let message = "the job's run has ended";
                    return Err(Error::new(ErrorCode::Ended, message, "Stop the job."));
                };
                guarded.claim(actor, &directive.ticket, time)
            }
            _ => {
                let mut reply = self.arguments.fields(match action {
                    "update" => &["step", "state"],
                    "request_approval" => &["prompt", "items", "token"],
                    "resume" => &["approve", "token"],
                    "finish" => &["summary", "criteria", "evidence"],
                    _ => &["reason"],
                });
                self.finish()?;
                if let Some(Value::Object(evidence)) = reply.remove("evidence") {
                    reply = evidence.into_iter().chain(reply).collect();
                }
                reply.insert("action".to_owned(), json!(action));
                let control = parse::control(&Value::Object(reply))?;
                run.control(actor, revision()?, control)
            }
        }?;
        Ok((run.clone(), Receipt::of(&view)))
    }

    fn create(mut self) -> Result<(Run, Receipt)> {
        let caller = self.caller;
        let key = self.arguments.text("key");
        let mut start = self.start(&Flow::managed(), None)?;
        if !self.actor.is_user() {
            start.options = start.options.controller(self.actor.name().as_str());
        }
        self.finish()?;
        start.make(key, caller)
    }

    /// Makes the job's `mirrored` run, as a child of the flow if there is one.
    fn register(mut self, parent: Option<(&Run, Revision)>) -> Result<(Run, Receipt)> {
        let caller = self.caller;
        let mut key = self.arguments.text("key");
        let name =
            self.arguments.required_text("job", "Name the job. It reports under that name.")?;
        let mut start = self.start(&Flow::mirrored(), parent.map(|(parent, _)| parent))?;
        start.options = start.options.job(&name, self.timeout()?);
        self.finish()?;
        if let Some((parent, revision)) = parent {
            start.options = start.options.parent_at(parent.id(), revision);
            key.get_or_insert_with(|| format!("the job {name} at {revision}"));
        }
        let (job, receipt) = start.make(key, caller)?;
        let ticket = job.view()?.directive.map(|directive| directive.ticket);
        let receipt = Receipt { job: Some((job.id().clone(), ticket)), ..receipt };
        match parent {
            Some((parent, _)) => Ok((parent.clone(), receipt)),
            None => Ok((job, receipt)),
        }
    }

    fn start(&mut self, flow: &Flow, parent: Option<&Run>) -> Result<Start> {
        let mut request = self.arguments.fields(&["contract", "mode"]);
        request.insert("workflowId".to_owned(), json!(flow.name()));
        request.insert("parentExecutionId".to_owned(), json!(parent.map(Run::id)));
        Start::read(&request, self.actor, self.caller)
    }

    fn timeout(&mut self) -> Result<Duration> {
        let period: Period = self.arguments.text("timeout").as_deref().unwrap_or("1h").parse()?;
        Ok(period.0)
    }

    /// Refuses any argument that the action has no use for.
    fn finish(self) -> Result<()> {
        self.arguments.finish(&format!("`{}`", self.action))
    }
}

fn show(run: &Run, mutation: Mutation<'_>, caller: &Caller) -> Result<Outcome> {
    let standing = Standing::of(run)?;
    let write = |room| result(&standing, mutation, caller, room);
    Ok(Outcome::Done(ToolResult::fitted(standing.limit, write)))
}

fn refusal_without_a_run(error: &Error, caller: &Caller) -> ToolResult {
    ToolResult::fitted(caller.limits().view_bytes, |room| {
        let mut result = ToolResult::refusal(error, caller, room);
        let data = &mut result.data;
        data["status"] = json!("error");
        data["requiresApproval"] = Value::Null;
        data["flow"] = Value::Null;
        data["mutation"] =
            json!({ "applied": false, "code": error.code(), "cancelled": false, "flow": null });
        result
    })
}

/// The tool's result. The run's view has a `status` and a `flow` of its own, with other meanings, so it
/// goes under `view`.
pub fn result(
    standing: &Standing,
    mutation: Mutation<'_>,
    caller: &Caller,
    room: usize,
) -> ToolResult {
    let view = &standing.view;
    let shown = standing.result(caller, room);
    let flow = flow_summary(view, &shown.data);
    let error = match mutation {
        Mutation::Refused(error) => Some(error),
        Mutation::None | Mutation::Applied(_) => None,
    };
    let is_cancelling = view.cancelling().is_some();
    let approval = if view.directive.is_none() || is_cancelling {
        &Value::Null
    } else {
        &shown.data["managed"]["checkpoint"]
    };
    let is_error = error.is_some() || shown.is_error;
    let status = if is_error {
        "error"
    } else if is_cancelling {
        "cancelled"
    } else if approval.is_null() {
        "ok"
    } else {
        "needs_approval"
    };
    let mut data = json!({
        "status": status,
        "requiresApproval": approval,
        "mutation": {
            "applied": matches!(mutation, Mutation::Applied(_)),
            "code": error.map(Error::code),
            "cancelled": flow["status"] == Flow::CANCELLED,
            "flow": flow,
        },
    });
    if let Mutation::Applied(Receipt { job: Some((run, ticket)), .. }) = mutation {
        data["job"] = json!({ "processId": run, "attemptId": ticket });
    }
    let mut text = format!("{data}\n\n{}", shown.text);
    // The text has it once, in `mutation`.
    data["flow"] = flow;
    data["next"] = shown.data["next"].clone();
    if shown.is_error {
        data["error"] = shown.data["error"].clone();
    }
    if let Some(error) = error {
        let refusal = ToolResult::refusal(error, caller, room / 4);
        text = format!("{}\n{text}", refusal.text);
        data["error"] = refusal.data["error"].clone();
    }
    data["view"] = shown.data;
    ToolResult { is_error, ..ToolResult::new(text, data) }
}

/// The result's `flow` field. Long texts come from `shown`, the view as JSON that was cut to fit.
fn flow_summary(view: &View, shown: &Value) -> Value {
    let status = if view.result.is_some() {
        shown["result"]["outcome"].clone()
    } else if view.cancelling().is_some() {
        json!("cancelling")
    } else {
        json!(view.state)
    };
    json!({
        "flowId": view.run,
        "revision": view.revision,
        "status": status,
        "headline": view.result.as_ref().map(RunResult::headline).unwrap_or_default(),
        "goal": shown["goal"],
        "controller": view.controller(),
        "step": shown["managed"]["step"],
        "waiting": shown["managed"]["waiting"],
        "children": shown["children"],
    })
}
