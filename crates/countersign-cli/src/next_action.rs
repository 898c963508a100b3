//! The command for each next action that the library's errors name.

use countersign::Error;
use countersign::error::NextAction;

/// `error` with the command for its next action added to its hint.
pub fn with_command(error: &Error) -> Error {
    match error.next_action().and_then(sentence_for) {
        Some(sentence) => error.clone().with_hint(format!("{} {sentence}", error.hint())),
        None => error.clone(),
    }
}

fn sentence_for(action: &NextAction) -> Option<String> {
    Some(match action {
        NextAction::ListRuns => "`countersign list` shows them.".to_owned(),
        NextAction::StartRun => {
            "`countersign list` shows the runs, and `countersign run` starts one.".to_owned()
        }
        NextAction::SupplyPlan => "Name it with `--plan FILE`.".to_owned(),
        NextAction::SupplyFinding => "Give it with `--finding TEXT`.".to_owned(),
        NextAction::SetAgents => "In a new project, `countersign init --agent claude` writes that file. `countersign repin` gives your edits to a run that has started.".to_owned(),
        NextAction::ChooseTag => "Name it with `--tag`.".to_owned(),
        NextAction::ReadDirective(None) => "`countersign next` shows it.".to_owned(),
        NextAction::ReadDirective(Some(run)) => format!("`countersign next {run}` shows it."),
        NextAction::ReadLog(run) => format!("`countersign log {run}` prints it."),
        NextAction::Advance(run) => format!("Run `countersign advance {run}`."),
        NextAction::Resume(run, None) => format!("Run `countersign resume {run}`."),
        NextAction::Resume(run, Some(role)) => {
            format!("`countersign resume {run} --role {role}` launches it.")
        }
        NextAction::RenewAllowance(run) => format!("`countersign resume {run}` does that."),
        NextAction::Repin(run) => format!("Then run `countersign repin {run}`."),
        NextAction::Recheck(run) => format!("`countersign recheck {run}` renews it."),
        NextAction::Continue(run) => {
            format!("Run `countersign run --from {run}`, or `countersign start FLOW --from {run}` to go step by step.")
        },
        NextAction::UseAnotherName => {
            "At your own terminal, leave `--as` out, or give it that name.".to_owned()
        }
        NextAction::ExportBundle => "Run `countersign export --bundle`.".to_owned(),
        NextAction::Land(run) => format!("The command is `countersign land {run}`."),
        _ => return None,
    })
}
