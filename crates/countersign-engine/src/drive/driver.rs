//! The driver's decisions. The blocking and the async loop only carry them out.

use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_contract::{Actor, ErrorCode, NextAction, Period, Risk, Role};
use countersign_graph::Activity;
use countersign_machine::{AgentSpec, CallEnd, CallRecord, Config, RunState};
use countersign_text::{Directive, View};

use super::folder_lock::FolderLock;
use super::launched::Launched;
use super::meter::{Meter, PendingCall};
use super::overlap::Overlap;
use super::roster::{Roster, is_driven};
use super::{Agent, AgentError, BackOff, DriveEvent, Response, Stop, StopReason, Turn};
use crate::run::KeptClaim;
use crate::{Error, Result, Run};

/// How often a refused reply goes back to its agent.
const MOST_REFUSALS: u32 = 3;
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);
/// How long transient failures are retried, unless the program or the agent's command says otherwise.
const PATIENCE: Duration = Duration::from_secs(6 * 3600);
/// How often a driver asks whether someone else's claim is over.
const CLAIM_CHECK: Duration = Duration::from_millis(100);

/// What the loop must do next.
#[expect(clippy::large_enum_variant, reason = "one value lives at a time")]
pub(crate) enum Next {
    Stop(Stop),
    /// Wait this long, and then call [`Driver::next`].
    Pause(Duration),
    /// Call the agent, and then [`Driver::report`].
    Call(Box<Call>),
}

/// A claimed directive on its way to an agent.
pub(crate) struct Call {
    /// The agent, by its own role. It may stand in for the directive's role.
    pub agent: Role,
    pub turn: Turn,
    actor: Actor,
    config: Arc<Config>,
    /// This is dropped before the claim, whose release then records a call that was cut short.
    meter: Meter,
    claim: KeptClaim,
    refusals: u32,
}

impl Call {
    fn command(&self) -> Option<&AgentSpec> {
        self.config.agents.iter().find(|(role, _)| *role == self.agent).map(|(_, spec)| spec)
    }
}

/// Calls that have failed in a row.
#[derive(Clone)]
pub(crate) struct Failing {
    since: Instant,
    back_off: BackOff,
}

pub(crate) struct Driver {
    run: Run,
    roster: Roster,
    /// The baselines that are being taken while the planner works.
    overlap: Option<Overlap>,
    has_overlapped: bool,
    folder_lock: FolderLock,
    /// `None` unless the last call failed.
    pub failing: Option<Failing>,
    /// What the loop has yet to pass on to its watcher.
    pub events: Vec<DriveEvent>,
}

/// The risk that decides who may stand in for whom. Low risk allows nothing if the contract has no checks.
fn risk_of(state: &RunState) -> Risk {
    let risk = state.ledger().contract().map(|contract| contract.risk()).unwrap_or_default();
    if state.coordinator_may_verify() { risk } else { risk.max(Risk::Normal) }
}

impl Driver {
    pub fn new(run: &Run, roster: Roster) -> Result<Self> {
        run.with_loaded(|loaded| {
            let state = &loaded.state;
            match state.ending() {
                Some(_) => Ok(()),
                None => roster
                    .check(state.flow(), risk_of(state), state.config())
                    .map_err(|error| error.with_next_action(NextAction::Repin(run.id().clone()))),
            }
        })?;
        Ok(Self {
            // The driver runs the checks itself, after it has let go of the agent's claim.
            run: run.unconditional().deferring_checks(),
            roster,
            overlap: None,
            has_overlapped: false,
            folder_lock: FolderLock::default(),
            failing: None,
            events: Vec::new(),
        })
    }

    /// Does the engine's own work, and claims the next directive if it is one for this driver.
    pub fn next(&mut self) -> Result<Next> {
        self.finish_overlap();
        self.run.settle()?;
        let (view, risk, config, is_for_agents) = self.run.with_state(|state| {
            (
                self.run.view_of(state),
                risk_of(state),
                state.config().clone(),
                is_driven(state.node())
                    || state.awaited().is_some_and(|it| it.role == Role::Examiner),
            )
        })?;
        let Some(directive) = &view.directive else {
            // The process that ended the run may have been killed before it wrote the delivery.
            self.run.write_missing_pages()?;
            return Ok(Next::Stop(Stop { reason: StopReason::Ended, view }));
        };
        if self.run.stop.is_stopped() {
            return Ok(Next::Stop(Stop { reason: StopReason::Interrupted, view }));
        }
        if directive.activity == Activity::Check {
            // Settling would have run the checks, unless another process is running them.
            return self.wait_for_holder();
        }
        if !is_for_agents || !self.roster.answers(directive.role) {
            return Ok(Next::Stop(Stop { reason: StopReason::Waiting, view }));
        }
        let agent = self.roster.agent_for(directive.role, directive.activity, risk, &config)?;
        if let Some(stop) = self.stop_at_cap()? {
            return Ok(stop);
        }
        self.run.bring_files_here()?;
        let is_code = self.roster.in_code.contains(&agent);
        if !self.folder_lock.take(&self.run, is_code, &mut self.events)? {
            return self.wait_for_holder();
        }
        self.run.note_files_before_claim()?;
        if !self.has_overlapped && self.run.could_take_baselines()? {
            self.has_overlapped = true;
            self.overlap = Some(Overlap::begin(&self.run));
        }
        self.claim(directive, agent, config)
    }

    fn stop_at_cap(&self) -> Result<Option<Next>> {
        let Some(error) = self.run.stop_at_cap()? else { return Ok(None) };
        Ok(Some(Next::Stop(Stop { reason: StopReason::Capped(error), view: self.run.view()? })))
    }

    fn finish_overlap(&mut self) {
        if let Some(overlap) = self.overlap.take() {
            overlap.finish(&self.run);
        }
    }

    fn claim(&mut self, directive: &Directive, agent: Role, config: Arc<Config>) -> Result<Next> {
        let mut actor = Actor::agent(agent.as_str()).launched();
        if (directive.role, agent) == (Role::Reviewer, Role::Coordinator) {
            actor = actor.with_roles([Role::Coordinator]);
        }
        let meter = Meter::new(agent, !self.roster.in_code.contains(&agent));
        let (claim, view) =
            match self.run.recording(&meter.pending).keep_claim(Some(&actor), directive.ticket) {
                Ok(claimed) => claimed,
                Err(error) if error.code() == ErrorCode::Claimed => return self.wait_for_holder(),
                Err(error) if error.means_run_moved_on() => return Ok(Next::Pause(Duration::ZERO)),
                Err(error) => return Err(error),
            };
        let directive = view.directive.as_ref().unwrap_or(directive).clone();
        let turn = Turn { directive, view, refusal: None, stop: claim.stop.clone() };
        let call = Call { agent, turn, actor, config, meter, claim, refusals: 0 };
        Ok(self.call(Box::new(call)))
    }

    fn wait_for_holder(&self) -> Result<Next> {
        if self.roster.leaves_claimed {
            Ok(Next::Stop(Stop { reason: StopReason::Claimed, view: self.run.view()? }))
        } else {
            Ok(Next::Pause(CLAIM_CHECK))
        }
    }

    fn call(&mut self, mut call: Box<Call>) -> Next {
        let (agent, directive) = (call.agent, call.turn.directive.clone());
        tracing::info!(run = %self.run.id(), %agent, activity = %directive.activity, "calling an agent");
        self.events.push(DriveEvent::Calling { agent, directive });
        call.meter.start();
        Next::Call(call)
    }

    /// Launches the pinned preset or command of an agent that the program does not supply as code.
    pub fn launch(
        &self,
        call: &Call,
        mut watcher: impl FnMut(DriveEvent),
    ) -> Result<Response, AgentError> {
        let mut launched = Launched {
            run: &self.run,
            agent: call.agent,
            spec: call.command().ok_or_else(|| AgentError::fatal("it has no command"))?,
            config: &call.config,
            on_progress: &mut |live| watcher(DriveEvent::Working(live)),
        };
        launched.respond(&call.turn)
    }

    /// Records the call, submits what the agent gave, and says what comes next.
    pub fn report(
        &mut self,
        mut call: Box<Call>,
        response: Result<Response, AgentError>,
    ) -> Result<Next> {
        let usage = response.as_ref().map_or_else(AgentError::usage, Response::usage);
        let record = call.meter.stop(CallEnd::Answered, usage);
        self.finish_overlap();
        let response = match response {
            Ok(response) => response,
            Err(failure) => {
                let masker = self.run.engine.masker(call.turn.view().work_folder());
                return self.after_failure(*call, record, failure.masked(&masker));
            }
        };
        self.failing = None;
        let time = Duration::from_millis(record.millis);
        self.events.push(DriveEvent::Answered { agent: call.agent, time, usage });

        // A renewal of the claim must not record the call as answered, so only the reply can carry this.
        let with_reply = PendingCall::default();
        with_reply.put(record);
        match submit(&self.run.recording(&with_reply), &call, &response) {
            Ok(_) => {
                self.run.record_call(&with_reply);
                call.claim.release();
                Ok(Next::Pause(Duration::ZERO))
            }
            Err(error) if agent_can_mend(&error) => {
                call.meter.pending.put(CallRecord { end: CallEnd::Refused, ..record });
                self.after_refusal(call, response, error)
            }
            Err(error) => {
                call.meter.pending.put(CallRecord { end: CallEnd::Stopped, ..record });
                self.let_go(*call);
                if error.means_run_moved_on() {
                    Ok(Next::Pause(Duration::ZERO))
                } else {
                    Err(error)
                }
            }
        }
    }

    /// Releases the claim, and sees to it that the last call is recorded.
    fn let_go(&self, call: Call) {
        call.claim.release();
        self.run.record_call(&call.meter.pending);
    }

    fn after_refusal(
        &mut self,
        mut call: Box<Call>,
        response: Response,
        error: Error,
    ) -> Result<Next> {
        self.events.push(DriveEvent::Refused { agent: call.agent, error: error.clone() });
        call.refusals += 1;
        if call.refusals > MOST_REFUSALS {
            let message = format!(
                "the {} gave {} replies in a row that were refused, the last because {error}",
                call.agent, call.refusals
            );
            let config = call.config.clone();
            self.let_go(*call);
            return self.give_up(&message, error, &config);
        }
        self.run.record_call(&call.meter.pending);
        if let Some(error) = self.run.stop_at_cap()? {
            self.let_go(*call);
            return Ok(Next::Stop(Stop {
                reason: StopReason::Capped(error),
                view: self.run.view()?,
            }));
        }
        call.turn.refusal = Some((error, response.into_text()));
        Ok(self.call(call))
    }

    fn after_failure(
        &mut self,
        call: Call,
        record: CallRecord,
        failure: AgentError,
    ) -> Result<Next> {
        let was_stopped = call.turn.stop.is_stopped() || self.run.stop.is_stopped();
        let end = if was_stopped { CallEnd::Stopped } else { CallEnd::Failed };
        call.meter.pending.put(CallRecord { end, ..record });
        let (agent, config, patience) =
            (call.agent, call.config.clone(), self.patience_with(&call));
        self.let_go(call);
        if was_stopped {
            return Ok(Next::Pause(Duration::ZERO));
        }
        let failing = self.failing.get_or_insert_with(|| Failing {
            since: Instant::now(),
            back_off: BackOff::new(FIRST_BACK_OFF, LONGEST_BACK_OFF),
        });
        let time_left = patience.saturating_sub(failing.since.elapsed());
        let back_off = failing.back_off.next_wait().min(time_left);
        let wait = failure.retry_after().map_or(back_off, |asked| asked.max(back_off));
        if !failure.is_transient() || time_left.is_zero() {
            return self.give_up(
                &format!("the {agent} gave no answer: {failure}"),
                failure,
                &config,
            );
        }
        if wait > time_left {
            let (wait, patience) = (Period::seconds(wait.as_secs()), Period(patience));
            let message = format!(
                "the {agent} cannot answer for {wait}, which is past the end of its `retry_for` of {patience}: {failure}"
            );
            return self.give_up(&message, failure, &config);
        }
        // There is no use in waiting for a call that may not be made.
        if let Some(stop) = self.stop_at_cap()? {
            return Ok(stop);
        }
        self.events.push(DriveEvent::Retrying { agent, error: failure, after: wait });
        Ok(Next::Pause(wait))
    }

    /// How long this agent's transient failures are retried.
    fn patience_with(&self, call: &Call) -> Duration {
        if let Some(time) = self.roster.retry_for {
            return time;
        }
        match call.command() {
            Some(spec) if !self.roster.in_code.contains(&call.agent) => spec.patience().0,
            _ => PATIENCE,
        }
    }

    fn give_up(
        &self,
        message: &str,
        cause: impl std::error::Error + Send + Sync + 'static,
        config: &Config,
    ) -> Result<Next> {
        let message = message.trim_end_matches('.');
        let view = self.run.view()?;
        if view.flow().notifies() {
            self.run.engine.notify("driver_gave_up", Some(message), &view, config);
        }
        let hint =
            "No retry or review round was used up, and the run can go on once the cause is mended.";
        let error = Error::new(ErrorCode::Unavailable, message, hint)
            .with_next_action(NextAction::Resume(self.run.id().clone(), None))
            .with_source(cause);
        Ok(Next::Stop(Stop { reason: StopReason::GaveUp(error), view }))
    }
}

fn submit(run: &Run, call: &Call, response: &Response) -> Result<View> {
    let (actor, ticket) = (&call.actor, &call.claim.ticket);
    match response {
        Response::Reply(reply) => run.submit(actor, ticket, reply.clone()),
        Response::Json(json) => run.submit_json(actor, ticket, json),
        Response::Text(text) => run.submit_json(actor, ticket, &call.turn.extract_reply(text)?),
        Response::WithUsage(response, _) => submit(run, call, response),
    }
}

/// Whether a refusal is about the reply itself, so that the agent may do better if it is told.
fn agent_can_mend(error: &Error) -> bool {
    matches!(
        error.code(),
        ErrorCode::InvalidInput
            | ErrorCode::Unchanged
            | ErrorCode::AuthorityExceeded
            | ErrorCode::LimitExceeded
    )
}
