//! Running one check, whether it is a command or code.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use camino::Utf8Path;
use countersign_contract::{CheckName, RunId};
use countersign_machine::{CheckOutcome, CommandLine, Config, InlineArtifacts};

use super::{Check, CheckReport, CheckRequest, head_and_tail};
use crate::host::{Launch, LaunchEnd, Purpose};
use crate::stop::STOP_CHECK;
use crate::{Engine, Masker, StopSignal};

/// What a run's checks are run from.
#[derive(Clone, Copy)]
pub(crate) struct Runner<'a> {
    pub engine: &'a Engine,
    pub run: &'a RunId,
    pub config: &'a Config,
    pub inline: &'a InlineArtifacts,
    pub stop: &'a StopSignal,
}

/// Where a check runs, and what a command needs there. The fields are those of a [`Launch`].
pub(crate) struct Site<'a> {
    pub folder: Option<&'a Utf8Path>,
    pub environment: BTreeMap<String, String>,
    pub without_variables: &'a [&'a str],
    pub other_folders: Vec<&'a Utf8Path>,
}

impl<'a> Site<'a> {
    pub fn at(folder: Option<&'a Utf8Path>) -> Self {
        let (environment, other_folders) = (BTreeMap::new(), Vec::new());
        Self { folder, environment, without_variables: &[], other_folders }
    }
}

/// How a check ended.
pub(crate) struct Ended {
    pub outcome: CheckOutcome,
    pub exit_status: Option<i32>,
    pub output: String,
    pub time: Duration,
}

impl Ended {
    pub fn new(outcome: CheckOutcome, output: impl Into<String>) -> Self {
        Self { outcome, exit_status: None, output: output.into(), time: Duration::ZERO }
    }
}

impl Runner<'_> {
    /// Runs the check. It gives `None` if it was stopped, since it has then shown nothing.
    pub fn run(&self, name: &CheckName, site: &Site<'_>) -> Option<Ended> {
        let _span = tracing::info_span!("check", run = %self.run, %name).entered();
        let _slot = self.engine.shared.check_slots.take(self.stop)?;
        let spec = self.config.checks.get(name)?;
        let (started, timeout) = (Instant::now(), spec.time_allowed().0);
        let ended = match (&spec.run, self.engine.parts().checks.get(name)) {
            (Some(command), _) => self.run_command(name, command, site, timeout)?,
            (None, Some(code)) => self.run_code(name, code.clone(), site.folder, timeout)?,
            (None, None) => {
                Ended::new(CheckOutcome::CannotStart, "this program does not have its code")
            }
        };
        tracing::info!(outcome = %ended.outcome, "the check ended");
        Some(Ended { time: started.elapsed(), ..ended })
    }

    /// The masker for what the check writes besides its output, which the launcher masks.
    pub fn masker(&self, name: &CheckName, folder: &Utf8Path) -> Arc<Masker> {
        let command = self.config.checks.get(name).and_then(|spec| spec.run.as_ref());
        self.engine.secrets().masker(Some(folder), Some(self.run.as_str()), command)
    }

    fn run_command(
        &self,
        name: &CheckName,
        command: &CommandLine,
        site: &Site<'_>,
        timeout: Duration,
    ) -> Option<Ended> {
        let mut environment =
            vec![("COUNTERSIGN_RUN", self.run.as_str()), ("COUNTERSIGN_CHECK", name.as_str())];
        environment.extend(site.environment.iter().map(|(name, value)| (&**name, &**value)));
        let launch = Launch {
            folder: site.folder,
            environment: &environment,
            without_variables: site.without_variables,
            other_folders: &site.other_folders,
            output_bytes: self.config.limits.output_bytes,
            ..Launch::new(Purpose::Check(name), command, timeout, self.stop)
        };
        match self.engine.host().launcher.launch(&launch) {
            LaunchEnd::Exited { status, output, .. } => {
                let outcome = if status == 0 { CheckOutcome::Passed } else { CheckOutcome::Failed };
                Some(Ended { exit_status: Some(status), ..Ended::new(outcome, output) })
            }
            LaunchEnd::TimedOut(output) => Some(Ended::new(CheckOutcome::TimedOut, output)),
            LaunchEnd::CannotStart(why) => Some(Ended::new(CheckOutcome::CannotStart, why)),
            LaunchEnd::Stopped => None,
        }
    }

    /// Runs the code on a thread of its own, so that a check that hangs or panics cannot take the run with it.
    fn run_code(
        &self,
        name: &CheckName,
        check: Arc<dyn Check>,
        folder: Option<&Utf8Path>,
        timeout: Duration,
    ) -> Option<Ended> {
        let (sender, receiver) = mpsc::channel();
        let unwanted = StopSignal::new();
        let (name, run, inline) = (name.clone(), self.run.clone(), self.inline.clone());
        let work_folder = folder.map(Utf8Path::to_owned);
        let stop = unwanted.clone();
        let thread = std::thread::Builder::new().name("countersign-check".to_owned());
        let spawned = thread.spawn(move || {
            let request = CheckRequest {
                run: &run,
                name: &name,
                work_folder: work_folder.as_deref(),
                artifacts: &inline.to_map(),
                stop: &stop,
            };
            // Nobody receives the report of a check whose time ran out.
            _ = sender.send(check.run(&request));
        });
        let ended = match spawned {
            Ok(_) => self.wait_for_report(&receiver, timeout),
            Err(error) => Ended::new(CheckOutcome::CannotStart, error.to_string()),
        };
        unwanted.stop();
        if self.stop.is_stopped() {
            return None;
        }
        let output = self.engine.masker(folder).mask(&ended.output).into_owned();
        let output = head_and_tail(&output, self.config.limits.output_bytes);
        Some(Ended { output, ..ended })
    }

    fn wait_for_report(&self, receiver: &Receiver<CheckReport>, timeout: Duration) -> Ended {
        let started = Instant::now();
        loop {
            return match receiver.recv_timeout(STOP_CHECK) {
                Ok(CheckReport::Passed(output)) => Ended::new(CheckOutcome::Passed, output),
                Ok(CheckReport::Failed(output)) => Ended::new(CheckOutcome::Failed, output),
                Ok(CheckReport::CannotStart(why)) => Ended::new(CheckOutcome::CannotStart, why),
                Err(RecvTimeoutError::Disconnected) => {
                    Ended::new(CheckOutcome::Failed, "the check panicked")
                }
                Err(RecvTimeoutError::Timeout) => {
                    if !self.stop.is_stopped() && started.elapsed() < timeout {
                        continue;
                    }
                    Ended::new(CheckOutcome::TimedOut, "")
                }
            };
        }
    }
}
