//! `flow`: the moves of a managed run's controller.

use std::time::Duration;

use countersign::input::ReplyForm;
use countersign::{Actor, Error, ErrorCode, Flow, Period, Reply, Result, Revision, Run};
use serde_json::{Value, json};

use super::start::Start;
use super::{Outcome, Receipt};
use crate::mcp::answer::Answer;
use crate::mcp::arguments::{Arguments, missing};
use crate::mcp::caller::Caller;
use crate::mcp::standing::Standing;

pub fn call(mut arguments: Arguments, actor: &Actor, caller: &Caller) -> Result<Outcome> {
    let action = arguments.text("action").unwrap_or_default();
    let id = if action == "create" { None } else { arguments.text("flowId") };
    let run = match id.map(|id| caller.engine.run(id)).transpose() {
        Ok(run) => run.map(|run| run.deferring_checks()),
        Err(error) => return Ok(Outcome::Done(refusal_without_a_run(&error, caller))),
    };
    let moved = match (&*action, &run) {
        ("get", Some(run)) => return show(run, None, caller),
        _ => caller
            .check_may_move()
            .and_then(|()| Move { action: &action, arguments, actor, caller }.make(run.as_ref())),
    };
    match (moved, &run) {
        (Ok((run, receipt)), _) => Ok(Outcome::Moved(run, Receipt { of_flow: true, ..receipt })),
        (Err(error), Some(run)) => show(run, Some(&error), caller),
        (Err(error), None) => Ok(Outcome::Done(refusal_without_a_run(&error, caller))),
    }
}

struct Move<'a> {
    action: &'a str,
    arguments: Arguments,
    actor: &'a Actor,
    caller: &'a Caller,
}

impl Move<'_> {
    fn make(mut self, run: Option<&Run>) -> Result<(Run, Receipt)> {
        let (action, actor) = (self.action, self.actor);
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
        let guarded = expected.map_or_else(|| run.clone(), |revision| run.at_revision(revision));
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
                let ended =
                    || Error::new(ErrorCode::Ended, "the job's run has ended", "Stop the job.");
                guarded.claim(actor, &run.view()?.directive.ok_or_else(ended)?.ticket, time)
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
                let Reply::Control(control) = ReplyForm::Control.parse(&Value::Object(reply))?
                else {
                    return Err(missing("action", "Name the move."));
                };
                run.control(actor, revision()?, control)
            }
        }?;
        Ok((run.clone(), Receipt { replayed: view.replayed, ..Receipt::default() }))
    }

    fn create(mut self) -> Result<(Run, Receipt)> {
        let (caller, key) = (self.caller, self.arguments.text("key"));
        let mut start = self.start(&Flow::managed(), None)?;
        if !self.actor.is_user() {
            start.options = start.options.controller(self.actor.name().as_str());
        }
        self.finish()?;
        start.make(key, caller)
    }

    /// Makes the job's `mirrored` run, as a child of the flow if there is one.
    fn register(mut self, parent: Option<(&Run, Revision)>) -> Result<(Run, Receipt)> {
        let (caller, mut key) = (self.caller, self.arguments.text("key"));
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
        Ok((parent.map_or(job, |(parent, _)| parent.clone()), receipt))
    }

    fn start(&mut self, flow: &Flow, parent: Option<&Run>) -> Result<Start> {
        let mut request = self.arguments.fields(&["contract", "mode"]);
        request.insert("workflowId".to_owned(), json!(flow.name()));
        request.insert("parentExecutionId".to_owned(), json!(parent.map(Run::id)));
        Start::read(&request, self.actor, self.caller)
    }

    fn timeout(&mut self) -> Result<Duration> {
        Ok(self.arguments.text("timeout").as_deref().unwrap_or("1h").parse::<Period>()?.0)
    }

    fn finish(self) -> Result<()> {
        self.arguments.finish(&format!("`{}`", self.action))
    }
}

fn show(run: &Run, error: Option<&Error>, caller: &Caller) -> Result<Outcome> {
    let standing = Standing::of(run)?;
    let write = |room| answer(&standing, error.map(Err), caller, room);
    Ok(Outcome::Done(Answer::fitted(standing.limit, write)))
}

fn refusal_without_a_run(error: &Error, caller: &Caller) -> Answer {
    Answer::fitted(caller.limits().view_bytes, |room| {
        let mut answer = Answer::refusal(error, room);
        let data = &mut answer.data;
        (data["status"], data["requiresApproval"], data["flow"]) =
            (json!("error"), Value::Null, Value::Null);
        data["mutation"] =
            json!({ "applied": false, "code": error.code(), "cancelled": false, "flow": null });
        answer
    })
}

/// The result of a move that was made or refused, or of none. The view's own `status` and `flow` mean
/// something else, so it goes under `view`.
pub fn answer(
    standing: &Standing,
    moved: Option<Result<&Receipt, &Error>>,
    caller: &Caller,
    room: usize,
) -> Answer {
    let (view, shown) = (&standing.view, standing.answer(caller, room));
    let (managed, error) = (&shown.data["managed"], moved.and_then(Result::err));
    let flow = json!({
        "flowId": view.run,
        "revision": view.revision,
        "status": match (&view.result, view.cancelling()) {
            (Some(_), _) => shown.data["result"]["outcome"].clone(),
            (None, Some(_)) => json!("cancelling"),
            (None, None) => json!(view.state),
        },
        "goal": shown.data["goal"],
        "controller": view.controller(),
        "step": managed["step"],
        "waiting": managed["waiting"],
        "children": shown.data["children"],
    });
    let approval = view.directive.as_ref().map_or(&Value::Null, |_| &managed["checkpoint"]);
    let approval = if view.cancelling().is_some() { &Value::Null } else { approval };
    let status = match (error, view.cancelling()) {
        (Some(_), _) => "error",
        (_, Some(_)) => "cancelled",
        _ if approval.is_null() => "ok",
        _ => "needs_approval",
    };
    let mut data = json!({
        "status": status,
        "requiresApproval": approval,
        "flow": flow,
        "mutation": {
            "applied": matches!(moved, Some(Ok(_))),
            "code": error.map(Error::code),
            "cancelled": flow["status"] == Flow::CANCELLED,
            "flow": flow,
        },
    });
    if let Some(Ok(Receipt { job: Some((run, ticket)), .. })) = moved {
        data["job"] = json!({ "processId": run, "attemptId": ticket });
    }
    let mut text = format!("{data}\n\n{}", shown.text);
    data["next"] = shown.data["next"].clone();
    if let Some(error) = error {
        let refusal = Answer::refusal(error, room / 4);
        text = format!("{}\n{text}", refusal.text);
        data["error"] = refusal.data["error"].clone();
    }
    data["view"] = shown.data;
    Answer { is_error: error.is_some(), ..Answer::new(text, data) }
}
