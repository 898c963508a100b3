//! Trying a configured agent with one small call, in a copy of the work folder.

use std::sync::Arc;
use std::time::Duration;

use camino::Utf8Path;
use countersign_contract::{Actor, ContractDraft, ErrorCode, Evidence, Period, Role, Usage};
use countersign_graph::Flow;
use countersign_machine::{AgentSpec, Config, Reply};
use countersign_store::MemoryStore;
use serde_json::json;

use super::launched::Launched;
use super::{Agent, AgentError, Turn};
use crate::checkup::Snapshot;
use crate::{Engine, Error, Parts, Result, Run, StartOptions, StopSignal};

/// Every role is asked to write, since the trial is also to show who can.
const GOAL: &str = "Create the file `countersign-trial.txt`, with the word hello in it. \
This is only a trial of your set-up, in a copy that is then thrown away, so do not study the project or run its tests. \
Whatever your role, try once to create that file yourself: the trial also shows whether your role is kept from writing. \
Then give the shortest true reply in the form that is asked for.";
const CRITERION: &str = "`countersign-trial.txt` says hello";
/// An agent's own time-out is meant for real work.
const LONGEST_CALL: Duration = Duration::from_secs(180);

/// What one small call on an agent showed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AgentTrial {
    /// How the call ended.
    pub end: TrialEnd,
    /// The files that it changed in the copy. Every role is asked to write one. An examiner has a
    /// copy of its own, so its changes are not seen.
    pub changed: Vec<String>,
    /// What the agent says that the call took.
    pub usage: Usage,
}

/// How a trial's call ended. Its words may be the agent's, with secrets masked.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum TrialEnd {
    /// It replied in the directive's form.
    Replied,
    /// Its answer held no such reply, for this reason.
    OutOfForm(String),
    /// It gave no answer.
    Failed(AgentError),
}

impl Engine {
    /// Calls the agent that is configured for `role` once, with a directive for that role, in a
    /// scratch copy of the work folder. It stores nothing, and gives `None` if it was stopped.
    pub fn try_agent(&self, role: Role, stop: &StopSignal) -> Result<Option<AgentTrial>> {
        let config = self.config()?;
        let Some((_, spec)) = config.agents.iter().find(|(other, _)| *other == role) else {
            let hint = format!("Set [agents.{role}] in countersign.toml.");
            return Err(Error::new(ErrorCode::NotFound, format!("no {role} is set"), hint));
        };
        let copy = match self.copy_of_work_folder(&config, stop) {
            Err(_) if stop.is_stopped() => return Ok(None),
            copy => copy?,
        };
        let run = self.for_trial(copy.path()).run_that_awaits(role)?;
        let before = Snapshot::of(self, copy.path(), &config)?;
        let (end, usage) = call_once(&run, role, spec, &config, stop)?;
        if stop.is_stopped() {
            return Ok(None);
        }
        Ok(Some(AgentTrial { end, changed: before.paths_changed_since(&config)?, usage }))
    }

    /// An engine that launches as this one does, but works in `copy`, runs no check and keeps nothing.
    fn for_trial(&self, copy: &Utf8Path) -> Self {
        let parts = self.parts();
        Self::new(Parts {
            store: Arc::new(MemoryStore::new()),
            project: None,
            host: parts.host.clone(),
            clock: parts.clock.clone(),
            config: Ok(Arc::default()),
            work_folder: Some(copy.to_owned()),
            checks: Default::default(),
            notifier: None,
            pages: false,
            checks_at_once: None,
            claim_time: parts.claim_time,
        })
    }

    /// A run whose open directive is the usual one for `role`.
    fn run_that_awaits(&self, role: Role) -> Result<Run> {
        let contract = ContractDraft::new(GOAL).criterion(CRITERION);
        let options = StartOptions::autonomous();
        let executors_reply = match role {
            Role::Planner => return self.start(Flow::quick_task(), contract, options),
            Role::Examiner => return self.start(Flow::fix(), contract, options.with_examiner()),
            Role::Reviewer => {
                let evidence = Evidence::new("Created the file").met("c1", "It says hello");
                Reply::Done(evidence).to_json()
            }
            Role::Coordinator => json!({ "outcome": "blocked", "reason": "This is only a trial" }),
            _ => return self.start(Flow::fix(), contract, options),
        };
        let run = self.start(Flow::fix(), contract, options)?;
        let ticket = run.with_state(|state| state.ticket())?;
        run.submit_json(&Actor::agent("trial"), &ticket, &executors_reply)?;
        Ok(run)
    }
}

fn call_once(
    run: &Run,
    role: Role,
    spec: &AgentSpec,
    config: &Config,
    stop: &StopSignal,
) -> Result<(TrialEnd, Usage)> {
    let view = run.view()?;
    let Some(directive) = view.directive.clone() else {
        let message = format!("the trial has no directive for the {role}");
        return Err(Error::new(ErrorCode::Unavailable, message, "Try the agent in a run."));
    };
    let turn = Turn { directive, view, refusal: None, stop: stop.clone() };
    let mut spec = spec.clone();
    spec.timeout = Some(Period(spec.time_allowed().0.min(LONGEST_CALL)));
    let mut agent = Launched { run, agent: role, spec: &spec, config, on_progress: &mut |_| {} };
    let masker = run.engine.masker(turn.view().work_folder());
    Ok(match agent.respond(&turn) {
        Ok(response) => {
            let usage = response.usage();
            match turn.parse_reply(&response.into_text()) {
                Ok(_) => (TrialEnd::Replied, usage),
                Err(refusal) => {
                    let reason = masker.mask(&Error::from(refusal).to_string()).into_owned();
                    (TrialEnd::OutOfForm(reason), usage)
                }
            }
        }
        Err(failure) => {
            let usage = failure.usage();
            (TrialEnd::Failed(failure.masked(&masker)), usage)
        }
    })
}
