//! Telling others of a run's changes: notifications that flows ask for, and subscriptions.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Weak};

use countersign_contract::{Revision, Role, RunId, Status};
use countersign_machine::Config;
use countersign_text::View;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Engine, Launch, LaunchEnd, StopSignal, lock};

/// Something that a person may want to hear of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Notice {
    /// What happened: `plan_ready`, `retries_spent`, `ended`, `driver_gave_up`, or a custom flow's own word.
    pub event: String,
    /// The run.
    pub run: RunId,
    /// Its revision.
    pub revision: Revision,
    /// Its flow.
    pub flow: String,
    /// Its goal, once it has one.
    pub goal: Option<String>,
    /// Its owner, if it has one.
    pub owner: Option<String>,
    /// The stage that it is in.
    pub stage: String,
    /// Its place in the lattice.
    pub status: Status,
    /// Who has the next move.
    pub awaits: Option<Role>,
    /// Its outcome, if it has ended.
    pub outcome: Option<String>,
    /// Why it ended short, or why the driver gave up.
    pub reason: Option<String>,
}

/// Receives notifications. A closure that takes a [`Notice`] is one.
pub trait Notifier: Send + Sync + 'static {
    /// Passes the notice on. It is called after the change is stored. An error is logged, and never stops the run.
    fn notify(&self, notice: &Notice) -> Result<(), Box<dyn std::error::Error + Send + Sync>>;
}

impl<F: Fn(&Notice) + Send + Sync + 'static> Notifier for F {
    fn notify(&self, notice: &Notice) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        self(notice);
        Ok(())
    }
}

type Listener = dyn Fn(&View) + Send + Sync;

#[derive(Default)]
pub(crate) struct Subscribers(Mutex<Vec<Weak<Listener>>>);

/// Keeps a subscription alive. Dropping it unsubscribes.
#[must_use = "the subscription ends when this is dropped"]
pub struct Subscription {
    _listener: Arc<Listener>,
}

impl std::fmt::Debug for Subscription {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}

impl Subscribers {
    pub fn tell(&self, view: &View) {
        let listeners: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).collect();
        for listener in listeners {
            if catch_unwind(AssertUnwindSafe(|| listener(view))).is_err() {
                tracing::warn!(run = %view.run, "a subscriber panicked");
            }
        }
    }
}

impl Engine {
    /// Calls `listener` with the new view after each change that this engine stores.
    pub fn subscribe(&self, listener: impl Fn(&View) + Send + Sync + 'static) -> Subscription {
        let owner = self.owner.clone();
        let listener: Arc<Listener> = Arc::new(move |view| {
            if owner.is_none() || owner.as_deref() == view.owner() {
                listener(view);
            }
        });
        let mut listeners = lock(&self.shared.subscribers.0);
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(&listener));
        Subscription { _listener: listener }
    }

    pub(crate) fn notify(&self, event: &str, reason: Option<&str>, view: &View, config: &Config) {
        let parts = self.parts();
        if parts.notifier.is_none() && config.notify.is_none() {
            return;
        }
        let notice = Notice {
            event: event.to_owned(),
            run: view.run.clone(),
            revision: view.revision,
            flow: view.flow().name().to_owned(),
            goal: view.goal().map(str::to_owned),
            owner: view.owner().map(str::to_owned),
            stage: view.stage().to_owned(),
            status: view.status,
            awaits: view.directive.as_ref().map(|directive| directive.role),
            outcome: view.result.as_ref().map(|result| result.outcome.clone()),
            reason: reason.map(str::to_owned).or_else(|| view.result.as_ref()?.reason.clone()),
        };
        let by_code = parts.notifier.as_ref().and_then(|notifier| {
            match catch_unwind(AssertUnwindSafe(|| notifier.notify(&notice))) {
                Ok(sent) => sent.err().map(|error| error.to_string()),
                Err(_) => Some("the notifier panicked".to_owned()),
            }
        });
        let by_command = config.notify.as_ref().and_then(|spec| {
            let launch = Launch {
                command: &spec.run,
                folder: view.work_folder(),
                input: &[serde_json::to_vec(&notice).unwrap_or_default(), b"\n".to_vec()].concat(),
                environment: &[],
                files: &[],
                separate_errors: false,
                output_bytes: 1000,
                timeout: spec.time_allowed().0,
                stop: &StopSignal::new(),
            };
            match parts.host.launch(&launch) {
                LaunchEnd::Exited { status: 0, .. } | LaunchEnd::Stopped => None,
                LaunchEnd::Exited { status, output, .. } => {
                    Some(format!("the command exited with {status}: {}", output.trim()))
                }
                LaunchEnd::TimedOut(_) => Some("the command timed out".to_owned()),
                LaunchEnd::CannotStart(why) => Some(why),
            }
        });
        for failure in by_code.into_iter().chain(by_command) {
            tracing::warn!(run = %view.run, event, failure, "a notification failed");
        }
    }
}
