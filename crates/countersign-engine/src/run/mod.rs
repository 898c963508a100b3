//! The handle on one run: reading it, and the moves that people and agents make.

mod reply;
mod settle;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_contract::{
    Actor, ContractDraft, ErrorCode, Mode, NextAction, Problems, Revision, RunId,
};
use countersign_graph::Activity;
use countersign_machine::{Command, Config, Observed, Reply, RunState, Ticket};
use countersign_report::{Progress, ReportFormat};
use countersign_text::{LogLine, View};

use crate::commit::{OpenRun, Prepared};
use crate::{Engine, Error, Result, StopSignal};

/// A handle on one run. It holds no state of its own, so any number of handles, in any number of
/// processes, can work on the run at once.
///
/// Every move returns the run's new [`View`], after the engine has run whatever checks follow from it.
#[derive(Clone)]
pub struct Run {
    pub(crate) engine: Engine,
    pub(crate) open: Arc<OpenRun>,
    pub(crate) expected: Option<Revision>,
    pub(crate) defers: bool,
    pub(crate) stop: StopSignal,
    pub(crate) replayed: bool,
}

/// Reading. None of these writes anything.
impl Run {
    /// The run's id, by which any process can reopen it.
    pub fn id(&self) -> &RunId {
        &self.open.id
    }

    /// Whether the start that returned this handle was a repeat, which found the run by its key.
    pub fn was_started_before(&self) -> bool {
        self.replayed
    }

    /// Where the run stands, with all that a newcomer needs to go on.
    pub fn view(&self) -> Result<View> {
        self.peek(|state| self.view_of(state))
    }

    /// The view, with every step and stage.
    pub fn progress(&self) -> Result<Progress> {
        self.peek(|state| Progress::new(state, self.view_of(state)))
    }

    /// What has happened, in order.
    pub fn log(&self) -> Result<Vec<LogLine>> {
        self.peek(countersign_text::log)
    }

    /// What has happened since `revision`. It costs no more for a long run, so it suits following one.
    pub fn log_after(&self, revision: Revision) -> Result<Vec<LogLine>> {
        self.peek(|state| countersign_text::log_after(state, revision))
    }

    /// The delivery in Markdown, derived from the record. For a live run it shows the state so far.
    pub fn delivery(&self) -> Result<String> {
        self.peek(|state| countersign_text::delivery(state, &self.open.storage))
    }

    /// A report for people: a picture, a page, or Markdown for a pull request.
    pub fn report(&self, format: ReportFormat) -> Result<String> {
        self.peek(|state| countersign_report::report(state, self.view_of(state), format))
    }

    /// The workspace's pages, each a relative path and its text, derived from the record on any store.
    pub fn pages(&self) -> Result<Vec<(String, String)>> {
        self.peek(|state| countersign_text::pages(state, 0))
    }

    /// The configuration that the run has pinned.
    pub fn config(&self) -> Result<Arc<Config>> {
        self.peek(|state| state.config().clone())
    }

    /// All that was kept of the output of the check's latest run.
    pub fn check_output(&self, check: &str) -> Result<String> {
        let ran = |state: &RunState| {
            state.history().iter().rev().find_map(|entry| match &entry.event {
                countersign_machine::Event::Check(run)
                    if run.name == check && run.reused.is_none() =>
                {
                    Some(run.clone())
                }
                _ => None,
            })
        };
        let never_ran = || {
            Error::new(
                ErrorCode::NotFound,
                format!("the check `{check}` has not run"),
                "The run's log shows the checks that have.",
            )
            .with_next_action(NextAction::ReadLog(self.id().clone()))
        };
        let run = self.peek(ran)?.ok_or_else(never_ran)?;
        let Some(blob) = run.output else { return Ok(run.excerpt.clone()) };
        Ok(String::from_utf8_lossy(
            &self.engine.parts().store.blob(self.id().as_str(), &blob.to_string())?,
        )
        .into_owned())
    }

    /// Waits until the run is past `revision`, whichever process moves it, or until `timeout` is over.
    pub fn wait_for_change(&self, revision: Revision, timeout: Duration) -> Result<View> {
        let started = Instant::now();
        let mut pause = Duration::from_millis(2);
        while self.peek(RunState::revision)? <= revision && started.elapsed() < timeout {
            if self.stop.wait(pause.min(timeout.saturating_sub(started.elapsed()))) {
                break;
            }
            pause = (pause * 2).min(Duration::from_millis(200));
        }
        self.view()
    }
}

/// Handles that behave differently.
impl Run {
    /// A handle whose moves apply only while the run is at `revision`. Otherwise they fail with
    /// `revision_conflict`, and the error holds the current view.
    pub fn at_revision(&self, revision: Revision) -> Self {
        Self { expected: Some(revision), ..self.clone() }
    }

    /// A handle whose moves return as soon as they are stored, and leave the checks to [`advance`](Self::advance).
    pub fn deferring_checks(&self) -> Self {
        Self { defers: true, ..self.clone() }
    }

    /// A handle whose checks, agents and waits end when `signal` is given. The run stays resumable.
    pub fn stopping_on(&self, signal: &StopSignal) -> Self {
        Self { stop: signal.clone(), ..self.clone() }
    }

    /// The handle for what follows a move, to which the caller's expected revision no longer applies.
    pub(crate) fn unconditional(&self) -> Self {
        Self { expected: None, ..self.clone() }
    }
}

/// Moves that answer no directive.
impl Run {
    /// Leaves execution for replanning. The new plan meets every gate. An agent's jump counts as a replan.
    pub fn jump(&self, actor: &Actor, reason: &str) -> Result<View> {
        self.then_settle(
            self.command(|| Command::Jump { actor: actor.clone(), reason: reason.to_owned() })?,
        )
    }

    /// Changes the fields of the contract that `changes` gives, which leads to replanning. Only a user may.
    pub fn amend(&self, user: &Actor, changes: ContractDraft, reason: &str) -> Result<View> {
        self.check_amendment(&changes)?;
        let amend = || Command::Amend {
            actor: user.clone(),
            contract: Box::new(changes.clone()),
            reason: reason.to_owned(),
        };
        self.then_settle(self.command_on_files(amend)?)
    }

    /// Records an amendment for the user to consider. It changes nothing else.
    pub fn propose(&self, actor: &Actor, changes: ContractDraft, reason: &str) -> Result<View> {
        self.check_amendment(&changes)?;
        self.command(|| Command::Propose {
            actor: actor.clone(),
            contract: Box::new(changes.clone()),
            reason: reason.to_owned(),
        })
    }

    fn check_amendment(&self, changes: &ContractDraft) -> Result<()> {
        let mut problems = Problems::new();
        self.engine.check_dependencies(
            Some(self.id()),
            changes.depends_on.as_deref().unwrap_or_default(),
            "depends_on",
            &mut problems,
        )?;
        if problems.is_empty() {
            return Ok(());
        }
        let rest = self.peek(|state| state.settle_amendment(changes.clone()).err())?;
        Err(crate::family::with_the_rest(problems, rest.map(Into::into), "the amended contract"))
    }

    /// Replaces the pinned checks, agents, budgets and limits with `config`. Only a user may, and the delivery lists it.
    pub fn repin(&self, user: &Actor, config: &Config, reason: &str) -> Result<View> {
        self.engine.check_config(config)?;
        let has_work_folder = self.peek(|state| state.pins().work_folder.is_some())?;
        crate::start::check_commands_can_run(config, has_work_folder)?;
        self.then_settle(self.command(|| Command::Repin {
            actor: user.clone(),
            config: Box::new(config.clone()),
            reason: reason.to_owned(),
        })?)
    }

    /// Changes the mode. Only a user may.
    pub fn set_mode(&self, user: &Actor, mode: Mode) -> Result<View> {
        self.then_settle(self.command(|| Command::SetMode { actor: user.clone(), mode })?)
    }

    /// Cancels the run and its children. The intent is saved first, and repeating the call finishes what a crash left.
    pub fn cancel(&self, actor: &Actor, reason: &str) -> Result<View> {
        let view =
            self.command(|| Command::Cancel { actor: actor.clone(), reason: reason.to_owned() })?;
        if view.result.is_some() { Ok(view) } else { self.unconditional().advance() }
    }

    /// Accepts the verified result for handoff, at the flow's `accept` node or after a `complete` end.
    /// It takes someone who is not an author, and evidence that is fresh.
    pub fn accept(&self, coordinator: &Actor, reason: Option<&str>) -> Result<View> {
        let reason = reason.map(str::to_owned);
        match self.view()?.directive.filter(|directive| directive.activity == Activity::Accept) {
            Some(directive) => self.submit(
                coordinator,
                &directive.ticket,
                Reply::Decision {
                    choice: "accept".to_owned(),
                    reason,
                    condition: None,
                    about: None,
                },
            ),
            None => self.command_on_files(|| Command::Accept {
                actor: coordinator.clone(),
                reason: reason.clone(),
            }),
        }
    }

    /// Renews the evidence of a `complete` run after a rebase, merge or formatter. It reruns the stale
    /// checks and, if files that the run changed now differ, leaves a directive for one review.
    /// [`verify`](Self::verify) then says whether the evidence holds.
    pub fn recheck(&self, actor: &Actor, reason: Option<&str>) -> Result<View> {
        let recheck = || Command::Recheck { actor: actor.clone(), reason: reason.map(Into::into) };
        self.then_settle(self.command_on_files(recheck)?)
    }

    /// Holds the directive for `time`, renews the hold, or takes over one that has expired. A takeover
    /// retires the ticket, so answer with the one in the returned view. Claiming work makes `actor` an author.
    pub fn claim(&self, actor: &Actor, ticket: &Ticket, time: Duration) -> Result<View> {
        self.command(|| Command::Claim {
            actor: Some(actor.clone()),
            ticket: *ticket,
            holder: None,
            time: time.into(),
        })
    }

    /// Lets go of a claim without an answer. The directive is then marked as interrupted.
    pub fn release(&self, actor: &Actor, ticket: &Ticket) -> Result<View> {
        self.command(|| Command::Release {
            actor: Some(actor.clone()),
            ticket: *ticket,
            holder: None,
        })
    }

    /// The time, and whether the claim's process is dead.
    pub(crate) fn observe(&self, state: &RunState) -> Observed {
        let parts = self.engine.parts();
        let process = state.claim().and_then(|claim| claim.holder.as_deref()?.split('#').next());
        Observed {
            holder_gone: process.is_some_and(|process| parts.host.is_gone(process)),
            ..Observed::at(parts.clock.now())
        }
    }

    pub(crate) fn command(&self, command: impl Fn() -> Command) -> Result<View> {
        self.change(|loaded| Ok(Prepared::new(command(), self.observe(&loaded.state))))
    }

    fn command_on_files(&self, command: impl Fn() -> Command) -> Result<View> {
        self.change(|loaded| {
            let files = self.glance(loaded, BTreeSet::new())?;
            Ok(Prepared::new(command(), Observed { files, ..self.observe(&loaded.state) }))
        })
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.id().as_str()).finish()
    }
}
