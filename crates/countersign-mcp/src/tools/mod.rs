//! Each tool, as a translation of its arguments to the engine's calls. All of it blocks.

mod diff;
mod flow;
mod records;
mod session;
mod start;
mod step;

use countersign::{Actor, Error, Flow, Result, Run, RunId, Ticket, View};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::arguments::Arguments;
use crate::caller::Caller;
use crate::catalogue::Tool;
use crate::standing::Standing;
use crate::tool_result::ToolResult;

pub const TOPICS: [&str; 8] =
    ["overview", "contract", "review", "tests", "files", "decisions", "managed", "recovery"];

const HELP: [&str; TOPICS.len()] = [
    include_str!("../help/overview.md"),
    include_str!("../help/contract.md"),
    include_str!("../help/review.md"),
    include_str!("../help/tests.md"),
    include_str!("../help/files.md"),
    include_str!("../help/decisions.md"),
    include_str!("../help/managed.md"),
    include_str!("../help/recovery.md"),
];

pub enum Outcome {
    Done(ToolResult),
    /// The run may now have work for the server, or a question for the user.
    Moved(Run, Receipt),
}

/// What a result must say about the move itself, once the wait that follows it is over.
#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    /// The call made no move.
    pub only_waits: bool,
    replayed: bool,
    notes: Vec<String>,
    /// The result takes the shape of the `flow` tool's.
    of_flow: bool,
    /// The detached job that the call registered, and its ticket.
    job: Option<(RunId, Option<Ticket>)>,
}

impl Receipt {
    /// The receipt of the move that returned `view`.
    fn of(view: &View) -> Self {
        Self { replayed: view.replayed, ..Self::default() }
    }

    pub fn result(mut self, mut standing: Standing, caller: &Caller) -> ToolResult {
        // Whoever has just moved the run may be its executor. A reviewer reads the rest with `session`.
        if !caller.actor(None).is_user() {
            standing.view = standing.view.for_the_executor();
        }
        standing.is_brief = true;
        standing.view.replayed = self.replayed;
        standing.notes.append(&mut self.notes);
        ToolResult::fitted(standing.limit, |room| {
            if self.of_flow {
                flow::result(&standing, flow::Mutation::Applied(&self), caller, room)
            } else {
                standing.result(caller, room)
            }
        })
    }
}

pub fn call(tool: &Tool, mut arguments: Arguments, caller: &Caller) -> Result<Outcome> {
    let named = arguments.text("actor");
    let caller = &caller.named(named.clone());
    let actor: Actor = caller.actor(None);
    match tool.name {
        "start" => start::call(arguments, named, caller),
        "step" => step::call(arguments, &actor, caller),
        "session" => session::call(arguments, &actor, caller),
        "flow" => flow::call(arguments, &actor, caller),
        "diff" => diff::call(arguments, caller),
        "list" => Ok(Outcome::Done(list())),
        _ => Ok(Outcome::Done(help(arguments.text("topic").as_deref()))),
    }
}

/// A refusal within the run's own limit. A conflict comes with the run as it is now.
fn refused(error: &Error, run: &Run, caller: &Caller) -> Result<Outcome> {
    let standing = Standing::of(run)?;
    Ok(Outcome::Done(ToolResult::fitted(standing.limit, |room| match error.current() {
        Some(_) => standing.refusal(error, caller, room),
        None => ToolResult::refusal(error, caller, room),
    })))
}

fn list() -> ToolResult {
    let mut text = String::new();
    let mut flows = Vec::new();
    for flow in Flow::BUILT_IN.iter().filter_map(|name| Flow::built_in(name)) {
        let aliases = start::ALIASES.iter().filter(|(_, name)| *name == flow.name());
        let aliases: Vec<_> = aliases.map(|(alias, _)| alias).collect();
        text.push_str(&format!("- {}: {}\n", flow.name(), flow.description()));
        flows.push(
            json!({ "workflowId": flow.name(), "description": flow.description(), "aliases": aliases }),
        );
    }
    let next = "Call `start` with one of these as workflowId, or with the path of a flow file in the work folder.";
    ToolResult::new(text + next, json!({ "flows": flows, "next": next }))
}

fn help(topic: Option<&str>) -> ToolResult {
    let at = TOPICS.iter().position(|known| Some(*known) == topic).unwrap_or_default();
    ToolResult::new(HELP[at], json!({ "topic": TOPICS[at], "text": HELP[at], "topics": TOPICS }))
}
