//! The notifications that flows ask for.

use std::panic::{AssertUnwindSafe, catch_unwind};

use countersign_contract::{Revision, Role, RunId, Status};
use countersign_machine::{Config, NotifySpec};
use countersign_text::{Directive, View};
use schemars::JsonSchema;
use serde::Serialize;

use crate::host::{Launch, LaunchEnd, Purpose};
use crate::{Engine, StopSignal};

/// Something that a person may want to be told of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Notice {
    /// What happened: `plan_ready`, `retries_spent`, `waiting`, `ended`, `driver_gave_up`, `cap_reached`, or a custom flow's own word.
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
    /// What that move is, in a line such as "Approve or reject the plan".
    pub next: Option<String>,
    /// Its outcome, if it has ended.
    pub outcome: Option<String>,
    /// Why it ended short, or why the driver stopped.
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

impl Notice {
    fn new(event: &str, reason: Option<&str>, view: &View) -> Self {
        let result = view.result.as_ref();
        Self {
            event: event.to_owned(),
            run: view.run.clone(),
            revision: view.revision,
            flow: view.flow().name().to_owned(),
            goal: view.goal().map(str::to_owned),
            owner: view.owner().map(str::to_owned),
            stage: view.stage().to_owned(),
            status: view.status,
            awaits: view.directive.as_ref().map(|directive| directive.role),
            next: view.directive.as_ref().map(Directive::summary),
            outcome: result.map(|result| result.outcome.clone()),
            reason: reason.map(str::to_owned).or_else(|| result?.reason.clone()),
        }
    }
}

impl Engine {
    /// Tells the program's notifier and the configured command. A failure is only logged.
    pub(crate) fn notify(&self, event: &str, reason: Option<&str>, view: &View, config: &Config) {
        let log = |failure: String| {
            tracing::warn!(run = %view.run, event, failure, "a notification failed");
        };
        let reason = reason.map(|reason| self.masker(view.work_folder()).mask(reason));
        let reason = reason.as_deref();
        if let Some(notifier) = &self.parts().notifier {
            let notice = Notice::new(event, reason, view);
            match catch_unwind(AssertUnwindSafe(|| notifier.notify(&notice))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => log(error.to_string()),
                Err(_) => log("the notifier panicked".to_owned()),
            }
        }
        if let Some(spec) = &config.notify {
            self.launch_notification(spec, &Notice::new(event, reason, view), view)
                .unwrap_or_else(log);
        }
    }

    fn launch_notification(
        &self,
        spec: &NotifySpec,
        notice: &Notice,
        view: &View,
    ) -> Result<(), String> {
        let line = serde_json::to_string(notice).map_err(|error| error.to_string())? + "\n";
        let never = StopSignal::new();
        let launch = Launch {
            folder: view.work_folder(),
            input: line.as_bytes(),
            environment: &[("COUNTERSIGN_RUN", view.run.as_str())],
            output_bytes: 1000,
            ..Launch::new(Purpose::Notification, &spec.run, spec.time_allowed().0, &never)
        };
        match self.host().launcher.launch(&launch) {
            LaunchEnd::Exited { status: 0, .. } | LaunchEnd::Stopped => Ok(()),
            LaunchEnd::Exited { status, output, .. } => {
                Err(format!("the command exited with {status}: {}", output.trim()))
            }
            LaunchEnd::TimedOut(_) => Err("the command timed out".to_owned()),
            LaunchEnd::CannotStart(why) => Err(why),
        }
    }
}
