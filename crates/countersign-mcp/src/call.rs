//! One tool call: the move, then the wait for checks, a launched review or the user, then the result.

use std::time::Duration;

use countersign::{Actor, Error, Result, Run};
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, InputRequest, InputRequiredResult, ProtocolVersion,
};
use rmcp::service::RequestContext;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::arguments::Arguments;
use crate::caller::Caller;
use crate::catalogue::Tool;
use crate::open_forms::OpenForms;
use crate::progress::Progress;
use crate::request_state::{self, Asked, CallDigest};
use crate::standing::Standing;
use crate::tool_result::ToolResult;
use crate::tools::{self, Outcome, Receipt};
use crate::{form, unblock};

/// How often a waiting call reads the run, in case another process has moved it.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The name of the one input that a result can ask for.
const DECISION: &str = "decision";
const STILL_OPEN: &str = "the form is still open, and the user's answer counts when it comes.";

pub enum Response {
    Complete(ToolResult),
    AsksTheUser(InputRequiredResult),
}

pub struct Call<'a> {
    pub caller: &'a Caller,
    pub forms: &'a OpenForms,
    pub context: &'a RequestContext<RoleServer>,
    pub digest: CallDigest,
    pub progress: Progress,
    /// When waiting ends.
    pub deadline: Instant,
}

/// Work that goes on outside a call. The channel closes when the work ends, and then holds its error, if any.
pub type Pending = watch::Receiver<Option<Error>>;

impl Call<'_> {
    pub async fn make(&self, tool: &'static Tool, call: CallToolRequestParams) -> Result<Response> {
        let caller = self.caller.clone();
        if let Some(state) = &call.request_state {
            return self.take_filled_form(state.clone(), &call).await;
        }
        let outcome = unblock(move || {
            let given = call.arguments.unwrap_or_default();
            tools::call(tool, Arguments::read(tool, given, &caller.limits())?, &caller)
        });
        match outcome.await? {
            Outcome::Done(result) => Ok(Response::Complete(result)),
            Outcome::Moved(run, receipt) => self.follow(run, receipt, None).await,
        }
    }

    /// Takes the form that a client sends by repeating its call. The call's own move was made the first
    /// time, and is not made again. A repeat that lacks the form is asked for it again.
    async fn take_filled_form(
        &self,
        state: String,
        call: &CallToolRequestParams,
    ) -> Result<Response> {
        let person = match self.person() {
            Some(person) if self.asks_in_results() => person,
            _ => return Err(request_state::unknown()),
        };
        let filled = call.input_responses.as_ref().and_then(|inputs| inputs.get(DECISION)).cloned();
        let (caller, digest) = (self.caller.clone(), self.digest.clone());
        let (run, receipt, submitted) = unblock(move || {
            let asked = Asked::load(&state, &caller, &digest)?;
            let run = caller.engine.run(&asked.run)?;
            let submitted = match filled.map(serde_json::from_value) {
                Some(Ok(filled)) => form::submit(&run, &person, asked.ticket, &filled),
                Some(Err(_)) => Err(form::unanswered("the client sent no filled form")),
                None => Ok(()),
            };
            Ok((run, asked.receipt, submitted))
        })
        .await?;
        let undecided = submitted.err().map(|error| self.caller.with_tool_call(&error).to_string());
        self.follow(run, receipt, undecided).await
    }

    /// Waits until the caller has the next move, or the time is up. `undecided` says why a form that
    /// was already shown has decided nothing, in which case no other is shown.
    async fn follow(
        &self,
        run: Run,
        receipt: Receipt,
        mut undecided: Option<String>,
    ) -> Result<Response> {
        let mut standing = Standing::read(&run).await?;
        // A call that only waits always wakes the background once, since only the engine can tell
        // whether a time-out has passed or a job's claim has run out.
        let mut must_wake = receipt.only_waits;
        while standing.view.directive.is_some() {
            if must_wake || standing.is_for_the_server() {
                must_wake = false;
                standing = self.wait_for_the_server(&run, &standing).await?;
            }
            if undecided.is_some() || self.context.ct.is_cancelled() {
                break;
            }
            let Some(person) = self.person() else { break };
            let Some(ticket) = standing.for_the_user().map(|open| open.ticket) else { break };
            let users_command = self.caller.server.users_command.as_deref();
            let Some(request) = form::request(&standing, users_command) else { break };
            if self.asks_in_results() {
                return self.ask(request, Asked { run: run.id().clone(), ticket, receipt }).await;
            }
            let shown = self.forms.show(request, &self.context.peer, &run, person, ticket).await;
            let is_open = |standing: &Standing| standing.asks_the_user(ticket);
            let failure = self.wait_for(shown.answer.clone(), &run, &standing, is_open).await?;
            if self.context.ct.is_cancelled() {
                drop(shown);
            } else {
                shown.leave_open();
            }
            standing = Standing::read(&run).await?;
            if is_open(&standing) {
                undecided = Some(match failure {
                    Some(error) => self.caller.with_tool_call(&error).to_string(),
                    None => STILL_OPEN.to_owned(),
                });
            }
        }
        if let Some(why) = undecided {
            standing.notes.push(format!("Nothing was decided: {why}"));
        }
        let caller = self.caller.clone();
        unblock(move || Ok(Response::Complete(receipt.result(standing, &caller)))).await
    }

    /// Returns the form in place of a result.
    async fn ask(&self, request: ElicitRequest, asked: Asked) -> Result<Response> {
        let (caller, digest) = (self.caller.clone(), self.digest.clone());
        let state = unblock(move || asked.save(&caller, &digest)).await?;
        let inputs = [(DECISION.to_owned(), InputRequest::Elicitation(request))];
        Ok(Response::AsksTheUser(InputRequiredResult::new(Some(inputs.into()), Some(state))))
    }

    /// Has the run's checks and launches done, and waits for them. The standing that it returns says
    /// what holds them up, if anything does.
    async fn wait_for_the_server(&self, run: &Run, before: &Standing) -> Result<Standing> {
        let background = &self.caller.server.background;
        let known_failures = background.failures(&before.view).map_or(0, |known| known.count);
        let is_worth_waiting = |standing: &Standing| match background.failures(&standing.view) {
            Some(failures) if failures.persist() && failures.count > known_failures => false,
            _ => standing.is_for_the_server(),
        };
        let failure = self.wait_for(background.wake(run), run, before, is_worth_waiting).await?;
        let mut standing = Standing::read(run).await?;
        if standing.is_for_the_server() {
            match (failure, background.failures(&standing.view)) {
                (Some(error), _) => standing.stuck = Some(error),
                (None, Some(failures)) if failures.persist() => {
                    standing.stuck = Some(failures.error());
                }
                (None, Some(failures)) => standing.notes.push(failures.note()),
                (None, None) => {}
            }
        }
        Ok(standing)
    }

    /// Waits until `work` ends, the run no longer `needs` it, or the call must return. If the work has
    /// failed, this gives the reason.
    async fn wait_for(
        &self,
        mut work: Pending,
        run: &Run,
        before: &Standing,
        needs: impl Fn(&Standing) -> bool,
    ) -> Result<Option<Error>> {
        self.progress.report(before, self.context).await;
        loop {
            let next_poll = self.deadline.min(Instant::now() + POLL_INTERVAL);
            tokio::select! {
                _ = work.changed() => break,
                () = self.context.ct.cancelled() => break,
                () = sleep_until(next_poll) => {}
            }
            if Instant::now() >= self.deadline {
                break;
            }
            let standing = Standing::read(run).await?;
            if !needs(&standing) {
                break;
            }
            self.progress.report(&standing, self.context).await;
        }
        Ok(work.borrow().clone())
    }

    /// Whoever would fill in a form, if this client shows forms.
    fn person(&self) -> Option<Actor> {
        let elicitation = self.context.client_capabilities()?.elicitation?;
        // A client that names neither mode is from before there were two, and shows forms.
        let shows_forms = elicitation.form.is_some() || elicitation.url.is_none();
        if shows_forms { self.caller.person() } else { None }
    }

    /// Whether the client speaks revision 2026-07-28 or later, in which a server sends no requests and
    /// asks for input in its result.
    fn asks_in_results(&self) -> bool {
        let version = self.context.protocol_version();
        version.is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
    }
}
