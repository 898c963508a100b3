//! `step`: a reply, a jump to replanning, or a wait.

use countersign::{Activity, Actor, Error, ErrorCode, Result, Run, Ticket, View};
use serde_json::Value;

use super::{Outcome, Receipt, refused};
use crate::arguments::{Arguments, missing};
use crate::caller::Caller;

pub fn call(mut arguments: Arguments, actor: &Actor, caller: &Caller) -> Result<Outcome> {
    caller.check_may_move()?;
    let run = caller.engine.run(arguments.text("processId").unwrap_or_default())?;
    let run = run.deferring_checks();
    let ticket = arguments.text("attemptId");
    let input = arguments.value("input");
    let moved = if arguments.text("teleportTo").is_some() {
        let reason = reason_to_jump(&mut arguments, input.as_ref())?;
        let ticket = match ticket {
            Some(ticket) => Some(ticket.parse()?),
            None => None,
        };
        jump(&run, actor, ticket, &reason)
    } else {
        arguments.finish("a call without `teleportTo`")?;
        match (input, ticket) {
            (Some(input), Some(ticket)) => run.submit_json(actor, &ticket.parse()?, &input),
            (Some(input), None) if !is_empty(&input) => {
                Err(missing("attemptId", "Give the directive's ticket."))
            }
            // Some models fill every argument, so an empty `input` with no ticket counts as none.
            _ => {
                return Ok(Outcome::Moved(run, Receipt { only_waits: true, ..Receipt::default() }));
            }
        }
    };
    match moved {
        Ok(view) => Ok(Outcome::Moved(run, Receipt::of(&view))),
        Err(error) => refused(&error, &run, caller),
    }
}

/// Models put the reason beside `input` or inside it, so both count.
fn reason_to_jump(arguments: &mut Arguments, input: Option<&Value>) -> Result<String> {
    if let Some(reason) = arguments.text("reason") {
        return Ok(reason);
    }
    match input.and_then(|input| input["reason"].as_str()) {
        Some(reason) => Ok(reason.to_owned()),
        None => Err(missing("reason", "Say what is wrong with the plan.")),
    }
}

fn is_empty(input: &Value) -> bool {
    input.as_object().is_some_and(serde_json::Map::is_empty)
}

/// Jumps to replanning. That needs no ticket, but if one is given it must be the open directive's.
/// A run that is already replanning is left to the engine, which recognizes a repeated jump.
fn jump(run: &Run, actor: &Actor, ticket: Option<Ticket>, reason: &str) -> Result<View> {
    match (ticket, run.view()?.directive) {
        (Some(ticket), Some(open)) if ticket != open.ticket && open.activity != Activity::Plan => {
            Err(Error::new(
                ErrorCode::TicketConflict,
                format!("the ticket `{ticket}` is not the open directive's"),
                "Read the run again before you jump.",
            ))
        }
        _ => run.jump(actor, reason),
    }
}
