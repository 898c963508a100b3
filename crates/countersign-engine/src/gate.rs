//! Running a gate's checks, under a claim and with no lock held.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use countersign_contract::{CheckName, Digest, ErrorCode};
use countersign_machine::{
    CheckOutcome, CheckRecord, CheckSpec, Command, Config, InlineArtifacts, Pins, Ticket,
};
use countersign_store::Blob;

use crate::commit::Prepared;
use crate::look::{Look, differences};
use crate::{
    Check, CheckReport, CheckRequest, Error, Launch, LaunchEnd, Result, Run, StopSignal, lock,
};

/// The output kept in the journal itself. A longer one goes to a blob.
const EXCERPT_BYTES: usize = 4000;
const TICK: Duration = Duration::from_millis(50);

/// What the checks of one gate are run from.
struct Gate {
    pins: Arc<Pins>,
    config: Arc<Config>,
    inline: InlineArtifacts,
    look: Look,
    to_run: Vec<CheckName>,
}

struct Ran {
    outcome: CheckOutcome,
    exit_status: Option<i32>,
    output: String,
}

impl Run {
    /// Runs the checks that the directive with `ticket` asks for, and records the result.
    pub(crate) fn pass_gate(&self, ticket: Ticket) -> Result<()> {
        let mut gate = self.look_at_gate(ticket)?;
        let lacks_code = |name: &&CheckName| {
            gate.config.checks[*name].run.is_none()
                && !self.engine.parts().checks.contains_key(*name)
        };
        if let Some(name) = gate.to_run.iter().find(lacks_code) {
            let hint = "Advance the run from the program that started it, or give this engine the same check.";
            return Err(Error::new(
                ErrorCode::Unavailable,
                format!("the check `{name}` is code that this program does not have"),
                hint,
            ));
        }
        if gate.to_run.is_empty() {
            return self.record_checks(ticket, &gate, Vec::new(), Vec::new(), Vec::new());
        }
        let (hold, _) = self.hold(None, ticket)?;
        let result = self.run_checks(hold.ticket, &mut gate, &hold.stop);
        hold.finish();
        result
    }

    fn look_at_gate(&self, ticket: Ticket) -> Result<Gate> {
        self.read(|loaded| {
            if loaded.state.ticket() != ticket {
                return Err(Error::new(
                    ErrorCode::TicketConflict,
                    "the run has moved on from these checks",
                    "Read it again.",
                ));
            }
            let (paths, checks) = (loaded.state.artifacts_at_gate(), loaded.state.checks_at_gate());
            let look = self.look(&*self.engine.parts().host, loaded, paths, &checks)?;
            let state = &loaded.state;
            let inline = state.ledger().inline_artifacts().clone();
            Ok(Gate {
                pins: state.pins().clone(),
                config: state.config().clone(),
                inline,
                to_run: state.checks_to_run(&look.seen),
                look,
            })
        })
    }

    /// Runs each check once, then once more each whose inputs changed since it started.
    fn run_checks(&self, ticket: Ticket, gate: &mut Gate, stop: &StopSignal) -> Result<()> {
        let (mut runs, mut blobs) = (Vec::<CheckRecord>::new(), Vec::new());
        let mut before_reruns = None;
        loop {
            let times = |name: &CheckName| runs.iter().filter(|run| run.name == *name).count();
            let is_unsettled = |run: &&CheckRecord| {
                let is_conclusive =
                    matches!(run.outcome, CheckOutcome::Passed | CheckOutcome::Failed);
                is_conclusive
                    && times(&run.name) == 1
                    && run.inputs.as_ref() != gate.look.seen.inputs.get(&run.name)
            };
            let name = match (
                gate.to_run.iter().find(|name| times(name) == 0),
                runs.iter().find(is_unsettled),
            ) {
                (Some(name), _) => name.clone(),
                (None, Some(run)) => {
                    before_reruns.get_or_insert_with(|| gate.look.files.clone());
                    run.name.clone()
                }
                (None, None) => break,
            };
            // A check that was stopped has shown nothing. The directive stays open, marked as interrupted.
            let Some((record, blob)) = self.run_check(&name, gate, stop) else { return Ok(()) };
            runs.push(record);
            blobs.extend(blob);
            *gate = self.look_at_gate(ticket)?;
        }
        let changed_during_rerun = before_reruns
            .iter()
            .flat_map(|before| differences(before, &gate.look.files))
            .map(|change| change.path)
            .collect();
        self.record_checks(ticket, gate, runs, changed_during_rerun, blobs)
    }

    fn record_checks(
        &self,
        ticket: Ticket,
        gate: &Gate,
        runs: Vec<CheckRecord>,
        changed_during_rerun: Vec<String>,
        blobs: Vec<Blob>,
    ) -> Result<()> {
        let reported = self.change(|loaded| {
            let mut observed = self.observe(&loaded.state);
            observed.files = Some(gate.look.seen.clone());
            let command = Command::Checked {
                ticket,
                runs: runs.clone(),
                changed_during_rerun: changed_during_rerun.clone(),
            };
            Ok(Some(Prepared { command, observed, blobs: blobs.clone() }))
        });
        reported.map(drop)
    }

    fn run_check(
        &self,
        name: &CheckName,
        gate: &Gate,
        stop: &StopSignal,
    ) -> Option<(CheckRecord, Option<Blob>)> {
        let _span = tracing::info_span!("check", run = %self.id(), %name).entered();
        let _slot = self.engine.shared.check_slots.take(stop)?;
        let (spec, started) = (gate.config.checks.get(name)?, Instant::now());
        let ran = match (&spec.run, self.engine.parts().checks.get(name)) {
            (None, Some(check)) => run_code(check.clone(), name, spec, gate, stop)?,
            (None, None) => Ran {
                outcome: CheckOutcome::CannotStart,
                exit_status: None,
                output: "this program does not have its code".to_owned(),
            },
            (Some(command), _) => {
                let launch = Launch {
                    command,
                    folder: gate.pins.work_folder.as_deref(),
                    input: &[],
                    environment: &[
                        ("COUNTERSIGN_RUN", self.id().as_str()),
                        ("COUNTERSIGN_CHECK", name.as_str()),
                    ],
                    files: &[],
                    separate_errors: false,
                    output_bytes: gate.config.limits.output_bytes,
                    timeout: spec.time_allowed().0,
                    stop,
                };
                let (outcome, exit_status, output) = match self.engine.parts().host.launch(&launch)
                {
                    LaunchEnd::Exited { status: 0, output, .. } => {
                        (CheckOutcome::Passed, Some(0), output)
                    }
                    LaunchEnd::Exited { status, output, .. } => {
                        (CheckOutcome::Failed, Some(status), output)
                    }
                    LaunchEnd::TimedOut(output) => (CheckOutcome::TimedOut, None, output),
                    LaunchEnd::CannotStart(why) => (CheckOutcome::CannotStart, None, why),
                    LaunchEnd::Stopped => return None,
                };
                Ran { outcome, exit_status, output }
            }
        };
        tracing::info!(outcome = %ran.outcome, "the check ended");
        let excerpt =
            head_and_tail(&ran.output, EXCERPT_BYTES.min(gate.config.limits.output_bytes));
        let whole = (ran.output.len() > EXCERPT_BYTES).then_some(ran.output);
        let record = CheckRecord {
            name: name.clone(),
            outcome: ran.outcome,
            exit_status: ran.exit_status,
            millis: u64::try_from(started.elapsed().as_millis()).unwrap_or(u64::MAX),
            inputs: gate.look.seen.inputs.get(name).copied(),
            excerpt,
            output: whole.as_ref().map(Digest::of),
            reused: None,
        };
        Some((record, whole.map(|output| Blob::new(output.into_bytes()))))
    }
}

/// Runs a check that is code on a thread of its own, so that one that hangs or panics cannot take the run with it.
fn run_code(
    check: Arc<dyn Check>,
    name: &CheckName,
    spec: &CheckSpec,
    gate: &Gate,
    stop: &StopSignal,
) -> Option<Ran> {
    let (sender, receiver) = mpsc::channel();
    let unwanted = StopSignal::new();
    let work = {
        let (name, pins, inline, stop) =
            (name.clone(), gate.pins.clone(), gate.inline.clone(), unwanted.clone());
        move || {
            let request = CheckRequest {
                run: &pins.run,
                name: &name,
                work_folder: pins.work_folder.as_deref(),
                artifacts: &inline.to_map(),
                stop: &stop,
            };
            _ = sender.send(check.run(&request));
        }
    };
    let started = Instant::now();
    let (outcome, output) =
        match std::thread::Builder::new().name("countersign-check".to_owned()).spawn(work) {
            Err(error) => (CheckOutcome::CannotStart, error.to_string()),
            Ok(_) => loop {
                match receiver.recv_timeout(TICK) {
                    Ok(CheckReport::Passed(output)) => break (CheckOutcome::Passed, output),
                    Ok(CheckReport::Failed(output)) => break (CheckOutcome::Failed, output),
                    Ok(CheckReport::CannotStart(why)) => break (CheckOutcome::CannotStart, why),
                    Err(RecvTimeoutError::Disconnected) => {
                        break (CheckOutcome::Failed, "the check panicked".to_owned());
                    }
                    Err(RecvTimeoutError::Timeout)
                        if stop.is_stopped() || started.elapsed() >= spec.time_allowed().0 =>
                    {
                        break (CheckOutcome::TimedOut, String::new());
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                }
            },
        };
    unwanted.stop();
    (!stop.is_stopped()).then(|| Ran {
        outcome,
        exit_status: None,
        output: head_and_tail(&output, gate.config.limits.output_bytes),
    })
}

/// At most about `most` bytes of `text`. Tools print their verdict last, so the tail gets the larger share.
pub(crate) fn head_and_tail(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let (head, tail) =
        (text.floor_char_boundary(most / 4), text.ceil_char_boundary(text.len() - most / 4 * 3));
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..])
}

/// Bounds how many checks one engine runs at once.
pub(crate) struct Slots {
    most: Option<usize>,
    busy: Mutex<usize>,
    freed: Condvar,
}

struct Slot<'a>(&'a Slots);

impl Slots {
    pub fn new(most: Option<usize>) -> Self {
        Self { most, busy: Mutex::new(0), freed: Condvar::new() }
    }

    fn take(&self, stop: &StopSignal) -> Option<Slot<'_>> {
        let most = self
            .most
            .or_else(|| Some(std::thread::available_parallelism().ok()?.get()))
            .unwrap_or(1)
            .max(1);
        let mut busy = lock(&self.busy);
        while *busy >= most {
            if stop.is_stopped() {
                return None;
            }
            busy = self.freed.wait_timeout(busy, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
        *busy += 1;
        Some(Slot(self))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *lock(&self.0.busy) -= 1;
        self.0.freed.notify_one();
    }
}
