//! The forms that a client is showing, in the revisions in which the server sends it requests.
//!
//! A form outlasts its call, so a user can take their time, and the next call waits for the same one.
//! It is withdrawn once an answer could no longer count.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use countersign::{Actor, Result, Run, RunId, Ticket};
use rmcp::model::{ClientResult, ElicitRequest, ElicitResult, ServerRequest};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{Peer, RoleServer};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use crate::call::Pending;
use crate::standing::Standing;
use crate::{form, lock, unblock};

/// How often the run of an open form is read, in case another process has moved it.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct OpenForms(Mutex<HashMap<(RunId, Ticket), OpenForm>>);

#[derive(Clone)]
struct OpenForm {
    answer: Pending,
    call_cancelled: Arc<Notify>,
}

/// A call's part in a form. Dropping it withdraws the form, unless it was [left open](Self::leave_open).
pub struct Shown {
    pub answer: Pending,
    call_cancelled: Option<Arc<Notify>>,
}

impl Shown {
    fn of(form: OpenForm) -> Self {
        Self { answer: form.answer, call_cancelled: Some(form.call_cancelled) }
    }

    /// Lets the form outlast the call.
    pub fn leave_open(mut self) {
        self.call_cancelled = None;
    }
}

impl Drop for Shown {
    fn drop(&mut self) {
        if let Some(call_cancelled) = &self.call_cancelled {
            call_cancelled.notify_one();
        }
    }
}

impl OpenForms {
    /// Sends the form to the client, unless it is already showing it.
    pub async fn show(
        &self,
        request: ElicitRequest,
        client: &Peer<RoleServer>,
        run: &Run,
        person: Actor,
        ticket: Ticket,
    ) -> Shown {
        let (failure, answer) = watch::channel(None);
        let form = OpenForm { answer, call_cancelled: Arc::default() };
        {
            let mut forms = lock(&self.0);
            // A form whose channel has closed was answered, declined or withdrawn.
            forms.retain(|_, form| form.answer.has_changed().is_ok());
            let key = (run.id().clone(), ticket);
            if let Some(already_shown) = forms.get(&key) {
                return Shown::of(already_shown.clone());
            }
            forms.insert(key, form.clone());
        }
        let request = ServerRequest::ElicitRequest(request);
        let sent = client.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
        let (run, call_cancelled) = (run.clone(), form.call_cancelled.clone());
        tokio::spawn(async move {
            let decided = async move {
                let sent = sent.map_err(failed)?;
                let filled = await_answer(sent, &run, ticket, &call_cancelled).await?;
                unblock(move || form::submit(&run, &person, ticket, &filled)).await
            };
            if let Err(error) = decided.await {
                failure.send_replace(Some(error));
            }
        });
        Shown::of(form)
    }
}

async fn await_answer(
    mut sent: RequestHandle<RoleServer>,
    run: &Run,
    ticket: Ticket,
    call_cancelled: &Notify,
) -> Result<ElicitResult> {
    let why_withdrawn = tokio::select! {
        biased;
        () = call_cancelled.notified() => "its call was cancelled",
        response = &mut sent.rx => {
            return match response.map_err(failed)?.map_err(failed)? {
                ClientResult::ElicitResult(filled) => Ok(filled),
                _ => Err(form::unanswered("the client sent no filled form")),
            };
        }
        () = until_moved_on(run, ticket) => "the run no longer waits for this decision",
        () = sleep(form::LIFETIME) => "nobody answered it in time",
    };
    // A client that has gone cannot be told, and shows no form either.
    _ = sent.cancel(Some(why_withdrawn.to_owned())).await;
    Err(form::unanswered(format!("the form was withdrawn, since {why_withdrawn}")))
}

async fn until_moved_on(run: &Run, ticket: Ticket) {
    loop {
        sleep(POLL_INTERVAL).await;
        // A store that fails for a while is no reason to take the form away.
        if Standing::read(run).await.is_ok_and(|standing| !standing.asks_the_user(ticket)) {
            return;
        }
    }
}

fn failed(error: impl std::fmt::Display) -> countersign::Error {
    form::unanswered(format!("the form failed: {error}"))
}
