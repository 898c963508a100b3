//! What calls on agents have taken, in words. Tokens and costs are always named as an agent's report.

use countersign_contract::Usage;
use countersign_machine::{CallEnd, CallRecord, Event, RunState, Spent};

use crate::phrase::{count, duration};

/// The totals in a sentence with no full stop, or `None` if no agent was called.
pub fn totals(spent: &Spent) -> Option<String> {
    if spent.calls == 0 {
        return None;
    }
    let calls = count(spent.calls as usize, "agent call", "agent calls");
    let mut text = format!("{calls} in {}", duration(spent.time.as_millis() as u64));
    if let Some(reported) = figures(&spent.reported()) {
        text.push_str(&format!("; the agents report {reported}"));
    }
    if spent.cost.is_some() && spent.calls_without_cost > 0 {
        let others = count(spent.calls_without_cost as usize, "call", "calls");
        text.push_str(&format!(" (no cost was reported for {others})"));
    }
    Some(text)
}

/// What a run and its children had spent by its end, or has so far. A later call must not change its delivery.
pub(crate) fn until_the_end(state: &RunState) -> Spent {
    let mut spent = state.ledger().spent_by_children();
    for entry in state.history() {
        match &entry.event {
            Event::Called(call) => spent += Spent::from(&**call),
            Event::Ended(_) => break,
            _ => {}
        }
    }
    spent
}

/// One call, as a line of the log.
pub(crate) fn call(call: &CallRecord) -> String {
    let end = match call.end {
        CallEnd::Answered => "answered",
        CallEnd::Refused => "gave a reply that was refused",
        CallEnd::Failed => "gave no answer",
        _ => "was no longer wanted",
    };
    let mut text = format!("the {} {end} after {}", call.agent, duration(call.millis));
    if let Some(reported) = figures(&call.reported) {
        text.push_str(&format!(", and reports {reported}"));
    }
    text
}

/// The cost and the tokens, as far as they were reported.
fn figures(usage: &Usage) -> Option<String> {
    let mut figures = Vec::new();
    if let Some(cost) = usage.cost {
        figures.push(cost.to_string());
    }
    if let Some(tokens) = usage.input_tokens {
        figures.push(count(tokens as usize, "token read", "tokens read"));
    }
    if let Some(tokens) = usage.output_tokens {
        figures.push(count(tokens as usize, "token written", "tokens written"));
    }
    if figures.is_empty() { None } else { Some(figures.join(", ")) }
}
