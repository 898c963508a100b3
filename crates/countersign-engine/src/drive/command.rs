//! Launching one of the owner's agent commands.

use countersign_contract::Role;
use countersign_machine::{AgentSpec, Config};
use countersign_store::Location;

use super::{AgentError, Response, Turn};
use crate::Run;
use crate::checks::head_and_tail;
use crate::host::{Launch, LaunchEnd, Purpose};

/// Room for the directive and for a fair part of the changed files, within any current model's context.
const PROMPT_BYTES: usize = 128 << 10;

pub(super) fn launch(
    run: &Run,
    spec: &AgentSpec,
    config: &Config,
    turn: &Turn,
) -> Result<Response, AgentError> {
    let view = serde_json::to_vec_pretty(turn.view())?;
    let mut environment =
        vec![("COUNTERSIGN_RUN", run.id().as_str()), ("COUNTERSIGN_ROLE", turn.role.as_str())];
    if let Location::Folder(records) = run.engine.location() {
        let store = run.engine.separate_pages().unwrap_or(records);
        environment.push(("COUNTERSIGN_STORE", store.as_str()));
    }
    let copy = match turn.role {
        Role::Examiner => Some(run.copy_for_examiner(turn.stop()).map_err(AgentError::fatal)?),
        _ => None,
    };
    let launch = Launch {
        without_variables: &[],
        other_folders: &[],
        purpose: Purpose::Agent(turn.role),
        command: spec.run.as_ref().ok_or_else(|| AgentError::fatal("it has no command"))?,
        watcher: None,
        folder: copy.as_ref().map(|copy| copy.path()).or(turn.view().work_folder()),
        input: &turn.prompt(PROMPT_BYTES).into_bytes(),
        environment: &environment,
        files: &[("COUNTERSIGN_DIRECTIVE", &view)],
        separate_errors: true,
        // The reply ends the output, so the tail must be able to hold the largest one.
        output_bytes: config.limits.output_bytes.max(config.limits.input_bytes.saturating_mul(2)),
        timeout: spec.time_allowed().0,
        stop: turn.stop(),
    };
    match run.engine.host().launcher.launch(&launch) {
        LaunchEnd::Exited { status: 0, output, .. } => Ok(Response::Text(output)),
        LaunchEnd::Exited { status, output, errors } => {
            let said = if errors.trim().is_empty() { output } else { errors };
            Err(AgentError::transient(format!(
                "it exited with status {status}: {}",
                head_and_tail(said.trim(), 600)
            )))
        }
        LaunchEnd::TimedOut(_) => {
            Err(AgentError::transient(format!("it did not finish within {}", spec.time_allowed())))
        }
        LaunchEnd::Stopped => Err(AgentError::transient("it was stopped")),
        LaunchEnd::CannotStart(why) => Err(AgentError::fatal(format!("it could not start: {why}"))),
    }
}
