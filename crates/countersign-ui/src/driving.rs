//! Handing runs to a worker, and remembering how that went.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use countersign::worker::Waker;
use countersign::{Error, ErrorCode, Result, Revision, Role, Run};

use crate::lock;

pub struct Driving {
    waker: Waker,
    handed_over: Arc<Mutex<HashMap<String, HandOver>>>,
}

enum HandOver {
    /// The worker has the run, though it may be waiting for a folder or for an agent's back-off.
    UnderWay,
    /// The worker could not go on from this revision.
    Stopped(Revision, Error),
}

impl Driving {
    pub fn new(waker: Waker) -> Self {
        Self { waker, handed_over: Arc::default() }
    }

    pub fn go_on(&self, run: &Run) {
        lock(&self.handed_over).insert(run.id().to_string(), HandOver::UnderWay);
        let (handed_over, driven) = (self.handed_over.clone(), run.clone());
        self.waker.wake_and_then(run, move |result| {
            let id = driven.id().to_string();
            match why_it_stopped(&driven, result) {
                Some(stopped) => lock(&handed_over).insert(id, stopped),
                None => lock(&handed_over).remove(&id),
            };
        });
    }

    pub fn is_under_way(&self, run: &str) -> bool {
        matches!(lock(&self.handed_over).get(run), Some(HandOver::UnderWay))
    }

    /// Why the worker left the run, if nothing has happened to it since.
    pub fn failure(&self, run: &str, revision: Revision) -> Option<Error> {
        match lock(&self.handed_over).get(run) {
            Some(HandOver::Stopped(at, error)) if *at == revision => Some(error.clone()),
            _ => None,
        }
    }
}

/// `None` if the worker took the run as far as it can go without a user.
fn why_it_stopped(run: &Run, result: Result<()>) -> Option<HandOver> {
    let view = run.view().ok()?;
    let role = view.directive?.role;
    let error = match result {
        Err(error) => error,
        Ok(()) if matches!(role, Role::User | Role::Engine) => return None,
        Ok(()) => Error::new(
            ErrorCode::Unavailable,
            format!("the run has no {role} that can be launched"),
            "Have your own agent take it up, or configure one and pin the configuration again.",
        ),
    };
    Some(HandOver::Stopped(view.revision, error))
}
