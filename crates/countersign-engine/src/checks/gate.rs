//! Running the checks that a gate asks for, and recording what they showed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_contract::{CheckName, Digest, ErrorCode};
use countersign_machine::{
    ChangeSource, CheckOutcome, CheckRecord, Command, Config, FilesSeen, FilesVersion,
    InlineArtifacts, Pins, RunState, Ticket,
};
use countersign_store::Blob;

use super::head_and_tail;
use super::runner::{Runner, Site};
use crate::commit::Loaded;
use crate::files::{Attribution, Need, Neighbours, Observation, Scanned};
use crate::host::work::CacheUse;
use crate::{Error, Result, Run, StopSignal};

/// The output kept in the journal itself. A longer one goes to a blob.
const EXCERPT_BYTES: usize = 4000;

/// One visit to a gate.
struct Visit<'a> {
    run: &'a Run,
    ticket: Ticket,
    neighbours: Neighbours,
    /// Whose doing the changes are that were there before any check ran.
    source_of_earlier_changes: ChangeSource,
    /// The work folder before the first check, and after each. There are none without a work folder.
    scans: Vec<Scanned>,
    /// How many runs of a check each file changed during.
    changed_by_checks: BTreeMap<String, u32>,
    /// Each run of a check, in order. Its inputs are those of the scan at the same position.
    runs: Vec<CheckRecord>,
    /// The whole outputs that are too long for the journal.
    outputs: Vec<Blob>,
}

/// What a gate's checks are run from.
struct Setting {
    pins: Arc<Pins>,
    config: Arc<Config>,
    inline: InlineArtifacts,
}

impl Run {
    /// Runs the checks that the directive with `ticket` asks for, and records the result.
    pub(crate) fn run_gate(&self, ticket: Ticket) -> Result<()> {
        let mut visit = Visit {
            run: self,
            ticket,
            neighbours: Neighbours::of(self)?,
            source_of_earlier_changes: ChangeSource::Unknown,
            scans: Vec::new(),
            changed_by_checks: BTreeMap::new(),
            runs: Vec::new(),
            outputs: Vec::new(),
        };
        let (setting, to_run) = self.with_loaded(|loaded| visit.arrive(loaded))?;
        self.check_has_code(&setting.config, &to_run)?;
        if to_run.is_empty() {
            return visit.record();
        }
        let (claim, _) = self.keep_claim(None, ticket)?;
        visit.ticket = claim.ticket;
        let result = visit.run_checks(&setting, &claim.stop);
        claim.release();
        result
    }

    fn check_has_code(&self, config: &Config, checks: &[CheckName]) -> Result<()> {
        for name in checks {
            if config.checks[name].run.is_none() && !self.engine.parts().checks.contains_key(name) {
                let message = format!("the check `{name}` is code that this program does not have");
                let hint = "Advance the run from the program that started it, or give this engine the same check.";
                return Err(Error::new(ErrorCode::Unavailable, message, hint));
            }
        }
        Ok(())
    }
}

impl Visit<'_> {
    /// Takes the first scan, and says which checks have no pass to reuse.
    fn arrive(&mut self, loaded: &mut Loaded) -> Result<(Setting, Vec<CheckName>)> {
        self.check_ticket(&loaded.state)?;
        self.source_of_earlier_changes = loaded.state.source_of_new_changes();
        match loaded.scan_of_reply.take() {
            // With no check to run, a scan from a moment ago will do: any later change voids the review.
            Some((revision, mut scanned))
                if revision == loaded.state.revision()
                    && loaded.state.checks_at_gate().is_empty() =>
            {
                scanned.version = loaded.state.ledger().files().version();
                self.scans.push(scanned);
            }
            _ => self.scan(loaded)?,
        }
        let state = &loaded.state;
        let setting = Setting {
            pins: state.pins().clone(),
            config: state.config().clone(),
            inline: state.ledger().inline_artifacts().clone(),
        };
        Ok((setting, state.checks_to_run(&self.files_seen(state)?)))
    }

    fn check_ticket(&self, state: &RunState) -> Result<()> {
        if state.ticket() == self.ticket {
            return Ok(());
        }
        let message = "the run has moved on from these checks";
        Err(Error::new(ErrorCode::TicketConflict, message, "Read it again."))
    }

    fn scan(&mut self, loaded: &mut Loaded) -> Result<()> {
        self.scans.extend(self.run.scan(
            loaded,
            &BTreeSet::new(),
            Need::Required,
            CacheUse::Update,
        )?);
        Ok(())
    }

    /// Runs each check once, and then once more each whose inputs have changed since it started.
    fn run_checks(&mut self, setting: &Setting, stop: &StopSignal) -> Result<()> {
        let mut next = self.run.with_loaded(|loaded| self.next_check(&loaded.state))?;
        while let Some(name) = next {
            // A check that was stopped has shown nothing. The directive stays open, marked as interrupted.
            if !self.run_check(name, setting, stop) {
                return Ok(());
            }
            next = self.run.with_loaded(|loaded| {
                self.check_ticket(&loaded.state)?;
                self.scan(loaded)?;
                if let [.., before, after] = &self.scans[..] {
                    for path in changed_between(before, after) {
                        *self.changed_by_checks.entry(path).or_default() += 1;
                    }
                }
                self.next_check(&loaded.state)
            })?;
        }
        self.record()
    }

    fn next_check(&self, state: &RunState) -> Result<Option<CheckName>> {
        let seen = self.files_seen(state)?;
        let times_run = |name: &CheckName| self.runs.iter().filter(|run| run.name == *name).count();
        if let Some(name) = state.checks_to_run(&seen).into_iter().find(|name| times_run(name) == 0)
        {
            return Ok(Some(name));
        }
        for run in self.runs_with_inputs(state, &seen) {
            let is_conclusive = matches!(run.outcome, CheckOutcome::Passed | CheckOutcome::Failed);
            let inputs_changed = run.inputs.as_ref() != seen.inputs.get(&run.name);
            if is_conclusive && inputs_changed && times_run(&run.name) == 1 {
                return Ok(Some(run.name));
            }
        }
        Ok(None)
    }

    /// Runs the check, and says whether it came to an end.
    fn run_check(&mut self, name: CheckName, setting: &Setting, stop: &StopSignal) -> bool {
        let Setting { pins, config, inline } = setting;
        let runner = Runner { engine: &self.run.engine, run: &pins.run, config, inline, stop };
        let Some(ended) = runner.run(&name, &Site::at(pins.work_folder.as_deref())) else {
            return false;
        };
        let mut record = CheckRecord {
            name,
            outcome: ended.outcome,
            exit_status: ended.exit_status,
            millis: u64::try_from(ended.time.as_millis()).unwrap_or(u64::MAX),
            inputs: None,
            excerpt: head_and_tail(&ended.output, EXCERPT_BYTES.min(config.limits.output_bytes)),
            output: None,
            reused: None,
        };
        if ended.output.len() > EXCERPT_BYTES {
            record.output = Some(Digest::of(&ended.output));
            self.outputs.push(Blob::new(ended.output.into_bytes()));
        }
        self.runs.push(record);
        true
    }

    fn attribution(&self) -> Attribution<'_> {
        let changed_by_checks = &self.changed_by_checks;
        Attribution {
            changed_by_checks,
            ..Attribution::new(self.source_of_earlier_changes, &self.neighbours)
        }
    }

    /// The files as the latest scan has them, with the inputs of each of the gate's checks.
    fn files_seen(&self, state: &RunState) -> Result<FilesSeen> {
        let mut seen = match self.scans.last() {
            Some(scanned) => scanned.classify(state, &self.attribution())?,
            None => FilesSeen::default(),
        };
        self.add_inputs(state, &mut seen);
        Ok(seen)
    }

    fn add_inputs(&self, state: &RunState, seen: &mut FilesSeen) {
        for name in state.checks_at_gate() {
            if let Some(digest) = inputs_of(state, self.scans.last(), &name, seen) {
                seen.inputs.insert(name, digest);
            }
        }
    }

    /// The runs, each with the inputs that it started on. Which files are only by-products is known
    /// best at the end, so they are left out by what is `seen` now.
    fn runs_with_inputs(&self, state: &RunState, seen: &FilesSeen) -> Vec<CheckRecord> {
        let mut runs = self.runs.clone();
        for (position, run) in runs.iter_mut().enumerate() {
            run.inputs = inputs_of(state, self.scans.get(position), &run.name, seen);
        }
        runs
    }

    /// The files of the work that changed while checks ran for the second time.
    fn changed_during_reruns(&self, seen: &FilesSeen) -> Vec<String> {
        let mut names = BTreeSet::new();
        let first_rerun = self.runs.iter().position(|run| !names.insert(&run.name));
        let (Some(before), Some(after)) =
            (first_rerun.and_then(|at| self.scans.get(at)), self.scans.last())
        else {
            return Vec::new();
        };
        let mut paths = changed_between(before, after);
        paths.retain(|path| seen.changes.iter().any(|change| change.path == *path));
        paths
    }

    fn record(&mut self) -> Result<()> {
        self.run.commit(|loaded| {
            // A user may have adopted a change meanwhile, and so recorded the files more recently.
            if self
                .scans
                .last()
                .is_some_and(|scanned| scanned.version != loaded.state.ledger().files().version())
            {
                self.scan(loaded)?;
            }
            let state = &loaded.state;
            let mut files = Observation::default();
            if let Some(scanned) = self.scans.last() {
                files = scanned.observe(state, &self.attribution())?;
                files.seen.paths = scanned.inspect(state.artifacts_at_gate())?;
                files.seen.ignored = scanned.news_of_ignored_files(state)?;
            }
            self.add_inputs(state, &mut files.seen);
            files.blobs.extend_from_slice(&self.outputs);
            let command = Command::Checked {
                ticket: self.ticket,
                runs: self.runs_with_inputs(state, &files.seen),
                changed_during_rerun: self.changed_during_reruns(&files.seen),
            };
            Ok(Observation::intent(Some(files), command, self.run.observe(state)))
        })?;
        Ok(())
    }
}

/// The digest of what a check reads: files of the work folder or, without one, inline artifacts.
fn inputs_of(
    state: &RunState,
    scanned: Option<&Scanned>,
    check: &CheckName,
    seen: &FilesSeen,
) -> Option<Digest> {
    if let Some(scanned) = scanned {
        return scanned.inputs_of(state, check, seen);
    }
    let inputs = state.config().inputs_of(check);
    let mut artifacts = state.ledger().files().since(FilesVersion::default(), &[]);
    artifacts.retain(|artifact| inputs.include(&artifact.path));
    let parts = artifacts.iter().filter_map(|artifact| {
        Some([artifact.path.as_bytes(), artifact.after.as_ref()?.as_bytes()])
    });
    if artifacts.is_empty() { None } else { Some(Digest::of_parts(parts.flatten())) }
}

fn changed_between(before: &Scanned, after: &Scanned) -> Vec<String> {
    let (before, after) = (&before.scan.differing, &after.scan.differing);
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let differs = |path: &&String| {
        before.get(*path).map(|one| one.now) != after.get(*path).map(|one| one.now)
    };
    paths.into_iter().filter(differs).cloned().collect()
}
