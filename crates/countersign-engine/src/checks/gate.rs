//! Running the checks that a gate asks for, and recording what they showed.

use std::sync::Arc;

use countersign_contract::{CheckName, Digest, ErrorCode};
use countersign_machine::{
    CheckOutcome, CheckRecord, Command, Config, InlineArtifacts, Observed, Pins, Ticket,
};
use countersign_store::Blob;

use super::head_and_tail;
use super::runner::Runner;
use crate::commit::Intent;
use crate::files::{FilesNow, differences};
use crate::host::CacheUse;
use crate::{Error, Result, Run, StopSignal};

/// The output kept in the journal itself. A longer one goes to a blob.
const EXCERPT_BYTES: usize = 4000;

/// A run that stands at a gate, as it was last observed.
struct AtGate {
    pins: Arc<Pins>,
    config: Arc<Config>,
    inline: InlineArtifacts,
    now: FilesNow,
    /// The gate's checks that have no pass to reuse.
    to_run: Vec<CheckName>,
}

/// What the checks of one gate showed.
#[derive(Default)]
struct Results {
    runs: Vec<CheckRecord>,
    /// The whole outputs that are too long for the journal.
    outputs: Vec<Blob>,
    /// The files that changed while checks ran for the second time.
    changed_during_rerun: Vec<String>,
}

impl Run {
    /// Runs the checks that the directive with `ticket` asks for, and records the result.
    pub(crate) fn run_gate(&self, ticket: Ticket) -> Result<()> {
        let gate = self.observe_gate(ticket)?;
        self.check_has_code(&gate)?;
        if gate.to_run.is_empty() {
            return self.record_checks(ticket, &gate, &Results::default());
        }
        let (claim, _) = self.keep_claim(None, ticket)?;
        let result = self.run_checks(claim.ticket, gate, &claim.stop);
        claim.release();
        result
    }

    fn observe_gate(&self, ticket: Ticket) -> Result<AtGate> {
        self.with_loaded(|loaded| {
            if loaded.state.ticket() != ticket {
                let message = "the run has moved on from these checks";
                return Err(Error::new(ErrorCode::TicketConflict, message, "Read it again."));
            }
            let (paths, checks) = (loaded.state.artifacts_at_gate(), loaded.state.checks_at_gate());
            let now = self.observe_files(loaded, paths, &checks, CacheUse::Update)?;
            let state = &loaded.state;
            Ok(AtGate {
                pins: state.pins().clone(),
                config: state.config().clone(),
                inline: state.ledger().inline_artifacts().clone(),
                to_run: state.checks_to_run(&now.seen),
                now,
            })
        })
    }

    fn check_has_code(&self, gate: &AtGate) -> Result<()> {
        for name in &gate.to_run {
            let is_code = gate.config.checks[name].run.is_none();
            if is_code && !self.engine.parts().checks.contains_key(name) {
                let message = format!("the check `{name}` is code that this program does not have");
                let hint = "Advance the run from the program that started it, or give this engine the same check.";
                return Err(Error::new(ErrorCode::Unavailable, message, hint));
            }
        }
        Ok(())
    }

    /// Runs each check once, and then once more each whose inputs have changed since it started.
    fn run_checks(&self, ticket: Ticket, mut gate: AtGate, stop: &StopSignal) -> Result<()> {
        let mut results = Results::default();
        let mut before_second_runs = None;
        loop {
            let name = if let Some(name) = results.first_not_run(&gate) {
                name
            } else if let Some(name) = results.first_outdated(&gate) {
                before_second_runs.get_or_insert_with(|| gate.now.files.clone());
                name
            } else {
                break;
            };
            // A check that was stopped has shown nothing. The directive stays open, marked as interrupted.
            let Some((record, output)) = self.run_check(name, &gate, stop) else { return Ok(()) };
            results.runs.push(record);
            results.outputs.extend(output);
            gate = self.observe_gate(ticket)?;
        }
        if let Some(before) = before_second_runs {
            let changes = differences(&before, &gate.now.files);
            results.changed_during_rerun = changes.into_iter().map(|change| change.path).collect();
        }
        self.record_checks(ticket, &gate, &results)
    }

    fn run_check(
        &self,
        name: CheckName,
        gate: &AtGate,
        stop: &StopSignal,
    ) -> Option<(CheckRecord, Option<Blob>)> {
        let AtGate { pins, config, inline, .. } = gate;
        let ended = Runner { engine: &self.engine, pins, config, inline, stop }.run(&name)?;
        let mut record = CheckRecord {
            outcome: ended.outcome,
            exit_status: ended.exit_status,
            millis: u64::try_from(ended.time.as_millis()).unwrap_or(u64::MAX),
            inputs: gate.now.seen.inputs.get(&name).copied(),
            excerpt: head_and_tail(&ended.output, EXCERPT_BYTES.min(config.limits.output_bytes)),
            output: None,
            reused: None,
            name,
        };
        if ended.output.len() <= EXCERPT_BYTES {
            return Some((record, None));
        }
        record.output = Some(Digest::of(&ended.output));
        Some((record, Some(Blob::new(ended.output.into_bytes()))))
    }

    fn record_checks(&self, ticket: Ticket, gate: &AtGate, results: &Results) -> Result<()> {
        self.commit(|loaded| {
            let (runs, changed_during_rerun) =
                (results.runs.clone(), results.changed_during_rerun.clone());
            let files = Some(gate.now.seen.clone());
            Ok(Intent::Apply {
                command: Command::Checked { ticket, runs, changed_during_rerun },
                observed: Observed { files, ..self.observe(&loaded.state) },
                blobs: results.outputs.clone(),
            })
        })?;
        Ok(())
    }
}

impl Results {
    fn times_run(&self, name: &CheckName) -> usize {
        self.runs.iter().filter(|run| run.name == *name).count()
    }

    fn first_not_run(&self, gate: &AtGate) -> Option<CheckName> {
        gate.to_run.iter().find(|name| self.times_run(name) == 0).cloned()
    }

    /// A check that has run once, on other inputs than the present ones.
    fn first_outdated(&self, gate: &AtGate) -> Option<CheckName> {
        for run in &self.runs {
            let is_conclusive = matches!(run.outcome, CheckOutcome::Passed | CheckOutcome::Failed);
            let inputs_changed = run.inputs.as_ref() != gate.now.seen.inputs.get(&run.name);
            if is_conclusive && inputs_changed && self.times_run(&run.name) == 1 {
                return Some(run.name.clone());
            }
        }
        None
    }
}
