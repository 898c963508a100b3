//! The tool call for each next action that the library's errors name.

use countersign::Error;
use countersign::error::NextAction;
use serde_json::json;

/// `error` with the tool call for its next action added to its hint. Where no tool takes that action,
/// the hint refers to the user, and to their command line if they have one.
pub fn with_tool_call(error: &Error, users_command: Option<&str>) -> Error {
    match error.next_action().and_then(|action| sentence_for(action, users_command)) {
        Some(sentence) => error.clone().with_hint(format!("{} {sentence}", error.hint())),
        None => error.clone(),
    }
}

fn sentence_for(action: &NextAction, users_command: Option<&str>) -> Option<String> {
    let ask_the_user = |arguments: &str| match users_command {
        Some(program) => {
            format!("No tool does that, so ask the user to run `{program} {arguments}`.")
        }
        None => "No tool does that, so ask the user.".to_owned(),
    };
    Some(match action {
        NextAction::ListRuns => "`session` with the action `executions` lists them.".to_owned(),
        NextAction::StartRun => {
            "`session` with the action `executions` lists the runs, and `start` makes one."
                .to_owned()
        }
        NextAction::SupplyPlan => "Pass it to `start` as `plan`.".to_owned(),
        NextAction::ChooseTag => "Pass it to `start` as `tag`.".to_owned(),
        NextAction::ReadDirective(None) => {
            "`session` with the action `current_step` shows it.".to_owned()
        }
        NextAction::ReadDirective(Some(run)) => {
            let call = json!({ "action": "current_step", "executionId": run });
            format!("`session` with {call} shows it.")
        }
        NextAction::ReadLog(run) => {
            let call = json!({ "action": "read", "executionId": run, "record": "log" });
            format!("`session` with {call} reads it.")
        }
        NextAction::Advance(run) | NextAction::Resume(run, None) => {
            format!("Call `step` with only {}.", json!({ "processId": run }))
        }
        NextAction::Resume(run, Some(role)) => {
            let call = json!({ "processId": run });
            format!("If the run has a {role} configured, `step` with only {call} launches it.")
        }
        NextAction::RenewAllowance(run) => {
            ask_the_user(&format!("resume {run} --role reviewer,examiner"))
        }
        NextAction::Repin(run) => ask_the_user(&format!("repin {run}")),
        NextAction::Land(run) => ask_the_user(&format!("land {run}")),
        NextAction::Recheck(run) => ask_the_user(&format!("recheck {run}")),
        NextAction::Continue(run) => ask_the_user(&format!("start FLOW --from {run}")),
        NextAction::ExportBundle => ask_the_user("export --bundle FILE"),
        _ => return None,
    })
}
