//! One tool call: the move, then the wait for checks, a launched review or the user, then the result.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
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

use super::answer::Answer;
use super::arguments::Arguments;
use super::background::Watch;
use super::caller::Caller;
use super::catalogue::Tool;
use super::form;
use super::standing::Standing;
use super::tools::{self, Outcome, Receipt};

/// How often a wait looks whether another process has moved the run.
const LOOK: Duration = Duration::from_millis(250);
/// How long a form stays open.
const FORM_TIME: Duration = Duration::from_secs(3600);
/// The name of the one input that a result can ask for.
const DECISION: &str = "decision";

pub enum Response {
    Complete(Answer),
    AsksTheUser(InputRequiredResult),
}

/// The forms that a client is showing. A form outlasts its call, so a user can take their time, and
/// the next call waits for the same one.
pub type OpenForms = Mutex<HashMap<(RunId, Ticket), Watch>>;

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

/// The engine blocks, and its PostgreSQL store must not be called on the runtime's own threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let failed = |error: tokio::task::JoinError| Error::io("finish the call", &error.into());
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

impl Call<'_> {
    pub async fn make(&self, tool: &'static Tool, call: CallToolRequestParams) -> Result<Response> {
        let caller = self.caller.clone();
        if let Some(state) = &call.request_state {
            return self.take_filled_form(state, &call).await;
        }
        let outcome = blocking(move || {
            let given = call.arguments.unwrap_or_default();
            tools::call(tool, Arguments::read(tool, given, &caller.limits())?, &caller)
        });
        match outcome.await? {
            Outcome::Done(answer) => Ok(Response::Complete(answer)),
            Outcome::Moved(run, receipt) => self.follow(run, receipt, None).await,
        }
    }

    /// The client repeats its call with the form. The call's own move was made the first time.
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
        let person = self.person().filter(|_| self.asks_in_results()).ok_or_else(unasked)?;
        let filled = call.input_responses.as_ref().and_then(|inputs| inputs.get(DECISION));
        let filled = filled.and_then(|filled| serde_json::from_value(filled.clone()).ok());
        let engine = self.caller.engine.clone();
        let (run, submitted) = blocking(move || {
            let run = engine.run(&asked.run)?;
            let submitted = match filled {
                Some(filled) => form::submit(&run, &person, asked.ticket, &filled),
                None => Err(form::unanswered("the client sent no filled form")),
            };
            Ok((run, submitted))
        })
        .await?;
        self.follow(run, asked.receipt, submitted.err().map(|error| error.to_string())).await
    }

    /// Waits until the caller has the next move, or the time is up.
    async fn follow(
        &self,
        run: Run,
        receipt: Receipt,
        mut undecided: Option<String>,
    ) -> Result<Response> {
        let mut trouble = None;
        let mut standing = look(&run).await?;
        // Only the engine knows whether a time-out or a job's claim has run out.
        let mut must_wake = receipt.only_waits;
        while let Some(ticket) = standing.view.directive.as_ref().map(|open| open.ticket) {
            if std::mem::take(&mut must_wake) || standing.is_the_servers() {
                let job = self.caller.service.background.wake(&run, ticket);
                trouble = self.wait_for(job, &run, Standing::is_the_servers).await?.1;
                standing = look(&run).await?;
            }
            let asking = self.person().zip(standing.for_the_user().map(|open| open.ticket));
            let Some((person, ticket)) = asking.filter(|_| undecided.is_none()) else { break };
            let Some(request) = form::request(&standing) else { break };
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
            let (is_closed, why) = self.wait_for(shown, &run, is_open).await?;
            standing = look(&run).await?;
            if is_open(&standing) {
                let slow = "the form is still open, and the user's answer counts when it comes.";
                undecided = Some(why.filter(|_| is_closed).unwrap_or_else(|| slow.to_owned()));
            }
        }
        let trouble = trouble.filter(|_| standing.is_the_servers());
        standing.notes.extend(trouble.map(|why| format!("The server's work is held up: {why}")));
        standing.notes.extend(undecided.map(|why| format!("Nothing was decided: {why}")));
        let caller = self.caller.clone();
        blocking(move || Ok(Response::Complete(receipt.answer(standing, &caller)))).await
    }

    /// Waits until `work` ends, the run no longer `needs` it, or the call must return. Says whether
    /// it ended, and what went wrong in it.
    async fn wait_for(
        &self,
        mut work: Watch,
        run: &Run,
        needs: impl Fn(&Standing) -> bool,
    ) -> Result<(bool, Option<String>)> {
        let has_ended = loop {
            tokio::select! {
                changed = work.changed() => if changed.is_err() { break true },
                () = self.context.ct.cancelled() => break false,
                () = sleep_until(self.deadline.min(Instant::now() + LOOK)) => {
                    if Instant::now() >= self.deadline || !needs(&look(run).await?) {
                        break false;
                    }
                }
            }
        };
        Ok((has_ended, work.borrow().clone()))
    }

    /// Sends the form to the client, unless it is already showing it.
    async fn show(
        &self,
        request: ElicitRequest,
        run: &Run,
        person: Actor,
        ticket: Ticket,
    ) -> Watch {
        let (failure, shown) = watch::channel(None);
        {
            let mut forms = self.forms.lock().unwrap_or_else(PoisonError::into_inner);
            forms.retain(|_, form| form.has_changed().is_ok());
            let form = forms.entry((run.id().clone(), ticket)).or_insert_with(|| shown.clone());
            if !form.same_channel(&shown) {
                return form.clone();
            }
        }
        let request = ServerRequest::ElicitRequest(request);
        let options = PeerRequestOptions::with_timeout(FORM_TIME);
        let sent = self.context.peer.send_cancellable_request(request, options).await;
        let run = run.clone();
        tokio::spawn(async move {
            let submitted = match async { sent?.await_response().await }.await {
                Ok(ClientResult::ElicitResult(filled)) => {
                    blocking(move || form::submit(&run, &person, ticket, &filled)).await
                }
                Ok(_) => Err(form::unanswered("the client sent no filled form")),
                Err(error) => Err(form::unanswered(format!("the form failed: {error}"))),
            };
            failure.send_replace(submitted.err().map(|error| error.to_string()));
        });
        shown
    }

    /// Whoever would fill in a form, if this client shows forms.
    fn person(&self) -> Option<Actor> {
        let elicitation = self.context.client_capabilities()?.elicitation?;
        self.caller.person().filter(|_| elicitation.form.is_some() || elicitation.url.is_none())
    }

    /// From this revision on, a server sends no requests, and asks for input in its result.
    fn asks_in_results(&self) -> bool {
        let version = self.context.protocol_version();
        version.is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
    }
}

async fn look(run: &Run) -> Result<Standing> {
    let run = run.clone();
    blocking(move || Standing::of(&run)).await
}
