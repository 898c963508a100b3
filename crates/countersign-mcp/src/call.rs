//! One tool call: the move, then the wait for checks, a launched review or the user, then the result.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use countersign::{Actor, Error, ErrorCode, Result, Run, RunId, Ticket};
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ClientResult, ElicitRequest, InputRequest, InputRequiredResult,
    ProtocolVersion, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::arguments::Arguments;
use crate::caller::Caller;
use crate::catalogue::Tool;
use crate::standing::Standing;
use crate::tool_result::ToolResult;
use crate::tools::{self, Outcome, Receipt};
use crate::{form, lock, unblock};

/// How often a waiting call reads the run, in case another process has moved it.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How long a form stays open.
const FORM_TIME: Duration = Duration::from_secs(3600);
/// The name of the one input that a result can ask for.
const DECISION: &str = "decision";
const STILL_OPEN: &str = "the form is still open, and the user's answer counts when it comes.";

pub enum Response {
    Complete(ToolResult),
    AsksTheUser(InputRequiredResult),
}

/// The forms that a client is showing. A form outlasts its call, so a user can take their time, and
/// the next call waits for the same one.
pub type OpenForms = Mutex<HashMap<(RunId, Ticket), Pending>>;

/// What the client sends back with a filled form, from revision 2026-07-28 on. It is not signed:
/// it only names a directive, which the client could have been shown anyway.
#[derive(Serialize, Deserialize)]
struct Asked {
    run: RunId,
    ticket: Ticket,
    receipt: Receipt,
}

pub struct Call<'a> {
    pub caller: &'a Caller,
    pub forms: &'a OpenForms,
    pub context: &'a RequestContext<RoleServer>,
    /// When waiting ends.
    pub deadline: Instant,
}

/// Work that goes on outside a call. The channel closes when the work ends, and then holds its error, if any.
pub type Pending = watch::Receiver<Option<Error>>;

impl Call<'_> {
    pub async fn make(&self, tool: &'static Tool, call: CallToolRequestParams) -> Result<Response> {
        let caller = self.caller.clone();
        if let Some(state) = &call.request_state {
            return self.take_filled_form(state, &call).await;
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
    /// time, and is not made again.
    async fn take_filled_form(
        &self,
        state: &str,
        call: &CallToolRequestParams,
    ) -> Result<Response> {
        let unasked = || {
            Error::new(
                ErrorCode::InvalidInput,
                "this server did not ask this caller for that input",
                "Call again without `requestState`.",
            )
        };
        let asked: Asked = serde_json::from_str(state).map_err(|_| unasked())?;
        let person = match self.person() {
            Some(person) if self.asks_in_results() => person,
            _ => return Err(unasked()),
        };
        let filled = call.input_responses.as_ref().and_then(|inputs| inputs.get(DECISION));
        let filled = filled.and_then(|filled| serde_json::from_value(filled.clone()).ok());
        let engine = self.caller.engine.clone();
        let (run, submitted) = unblock(move || {
            let run = engine.run(&asked.run)?;
            let submitted = match filled {
                Some(filled) => form::submit(&run, &person, asked.ticket, &filled),
                None => Err(form::unanswered("the client sent no filled form")),
            };
            Ok((run, submitted))
        })
        .await?;
        let undecided = submitted.err().map(|error| self.caller.with_tool_call(&error).to_string());
        self.follow(run, asked.receipt, undecided).await
    }

    /// Waits until the caller has the next move, or the time is up. `undecided` says why a form that
    /// was already shown has decided nothing, in which case no other is shown.
    async fn follow(
        &self,
        run: Run,
        receipt: Receipt,
        mut undecided: Option<String>,
    ) -> Result<Response> {
        let background = &self.caller.server.background;
        let mut failure = None;
        let mut standing = read_standing(&run).await?;
        // A call that only waits always wakes the background once, since only the engine can tell
        // whether a time-out has passed or a job's claim has run out.
        let mut must_wake = receipt.only_waits;
        while standing.view.directive.is_some() {
            if must_wake || standing.is_for_the_server() {
                must_wake = false;
                let work = background.wake(&run);
                failure = self.wait_for(work, &run, Standing::is_for_the_server).await?;
                standing = read_standing(&run).await?;
            }
            if undecided.is_some() {
                break;
            }
            let Some(person) = self.person() else { break };
            let Some(ticket) = standing.for_the_user().map(|open| open.ticket) else { break };
            let users_command = self.caller.server.users_command.as_deref();
            let Some(request) = form::request(&standing, users_command) else { break };
            if self.asks_in_results() {
                let asked = Asked { run: run.id().clone(), ticket, receipt };
                return Ok(Response::AsksTheUser(InputRequiredResult::new(
                    Some([(DECISION.to_owned(), InputRequest::Elicitation(request))].into()),
                    serde_json::to_string(&asked).ok(),
                )));
            }
            let shown = self.show(request, &run, person, ticket).await;
            let is_open = move |standing: &Standing| {
                standing.for_the_user().is_some_and(|open| open.ticket == ticket)
            };
            let form_failure = self.wait_for(shown, &run, is_open).await?;
            standing = read_standing(&run).await?;
            if is_open(&standing) {
                undecided = Some(form_failure.unwrap_or_else(|| STILL_OPEN.to_owned()));
            }
        }
        if standing.is_for_the_server()
            && let Some(directive) = &standing.view.directive
            && let Some(why) =
                failure.or_else(|| background.launch_failure(run.id(), directive.ticket))
        {
            standing.notes.push(format!("The server's work is held up: {why}"));
        }
        if let Some(why) = undecided {
            standing.notes.push(format!("Nothing was decided: {why}"));
        }
        let caller = self.caller.clone();
        unblock(move || Ok(Response::Complete(receipt.result(standing, &caller)))).await
    }

    /// Waits until `work` ends, the run no longer `needs` it, or the call must return. If the work has
    /// failed, this gives the reason.
    async fn wait_for(
        &self,
        mut work: Pending,
        run: &Run,
        needs: impl Fn(&Standing) -> bool,
    ) -> Result<Option<String>> {
        loop {
            let next_poll = self.deadline.min(Instant::now() + POLL_INTERVAL);
            tokio::select! {
                _ = work.changed() => break,
                () = self.context.ct.cancelled() => break,
                () = sleep_until(next_poll) => {}
            }
            if Instant::now() >= self.deadline || !needs(&read_standing(run).await?) {
                break;
            }
        }
        let failure = work.borrow();
        Ok(failure.as_ref().map(|error| self.caller.with_tool_call(error).to_string()))
    }

    /// Sends the form to the client, unless it is already showing it.
    async fn show(
        &self,
        request: ElicitRequest,
        run: &Run,
        person: Actor,
        ticket: Ticket,
    ) -> Pending {
        let (failure, shown) = watch::channel(None);
        {
            let mut forms = lock(self.forms);
            // A form whose channel has closed was answered, declined or timed out.
            forms.retain(|_, form| form.has_changed().is_ok());
            let key = (run.id().clone(), ticket);
            if let Some(already_shown) = forms.get(&key) {
                return already_shown.clone();
            }
            forms.insert(key, shown.clone());
        }
        let request = ServerRequest::ElicitRequest(request);
        let options = PeerRequestOptions::with_timeout(FORM_TIME);
        let sent = self.context.peer.send_cancellable_request(request, options).await;
        let run = run.clone();
        tokio::spawn(async move {
            let response = match sent {
                Ok(request) => request.await_response().await,
                Err(error) => Err(error),
            };
            let submitted = match response {
                Ok(ClientResult::ElicitResult(filled)) => {
                    unblock(move || form::submit(&run, &person, ticket, &filled)).await
                }
                Ok(_) => Err(form::unanswered("the client sent no filled form")),
                Err(error) => Err(form::unanswered(format!("the form failed: {error}"))),
            };
            if let Err(error) = submitted {
                failure.send_replace(Some(error));
            }
        });
        shown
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

async fn read_standing(run: &Run) -> Result<Standing> {
    let run = run.clone();
    unblock(move || Standing::of(&run)).await
}
