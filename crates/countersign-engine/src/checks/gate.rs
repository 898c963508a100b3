//! Running the checks that a gate asks for, and recording what they showed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_contract::{CheckName, Digest, ErrorCode};
use countersign_machine::{
    ChangeSource, CheckOutcome, CheckRecord, Command, Config, FilesSeen, FilesVersion, RunState,
    Ticket,
};
use countersign_store::Blob;
use countersign_suite::CheckRun;

use super::Setting;
use super::compare::{Compared, Task};
use crate::commit::Loaded;
use crate::files::{Attribution, Need, Neighbours, Observation, Scanned};
use crate::host::work::CacheUse;
use crate::{Error, Result, Run, StopSignal};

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
    /// Each test's result, from the latest run of each check.
    results: BTreeMap<CheckName, CheckRun>,
    /// What the journal has no room for: long outputs, and those results.
    blobs: Vec<Blob>,
    compared: Compared,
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
            results: BTreeMap::new(),
            blobs: Vec::new(),
            compared: Compared::default(),
        };
        let (config, to_run) = self.with_loaded(|loaded| visit.arrive(loaded))?;
        self.check_has_code(&config, &to_run)?;
        if to_run.is_empty() {
            let task = self.with_loaded(|loaded| visit.comparison(&loaded.state))?;
            if !task.as_ref().is_some_and(Task::may_run_checks) {
                return visit.compare_and_record(task, &self.stop);
            }
        }
        let (claim, _) = self.keep_claim(None, ticket)?;
        visit.ticket = claim.ticket;
        let result = visit.run_checks(&claim.stop);
        claim.release();
        result
    }

    pub(super) fn check_has_code<'a>(
        &self,
        config: &Config,
        checks: impl IntoIterator<Item = &'a CheckName>,
    ) -> Result<()> {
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
    fn arrive(&mut self, loaded: &mut Loaded) -> Result<(Arc<Config>, Vec<CheckName>)> {
        self.check_ticket(&loaded.state)?;
        self.run.restore_after_clean(loaded)?;
        self.source_of_earlier_changes = loaded.state.source_of_new_changes();
        match loaded.scan_of_reply.take() {
            // With no check to run, a scan from a moment ago will do: any later change voids the review.
            Some((revision, mut scanned))
                if revision == loaded.state.revision()
                    && loaded.state.checks_at_gate().is_empty() =>
            {
                scanned.folder.save_cache();
                scanned.version = loaded.state.ledger().files().version();
                self.scans.push(scanned);
            }
            _ => self.scan(loaded)?,
        }
        let state = &loaded.state;
        Ok((state.config().clone(), state.checks_to_run(&self.files_seen(state)?)))
    }

    fn check_ticket(&self, state: &RunState) -> Result<()> {
        if state.ticket() == self.ticket { Ok(()) } else { Err(moved_on()) }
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
    fn run_checks(&mut self, stop: &StopSignal) -> Result<()> {
        let mut next = self.run.with_loaded(|loaded| self.next_check(&loaded.state))?;
        while let Some((name, setting)) = next {
            // A check that was stopped has shown nothing. The directive stays open, marked as interrupted.
            let Some(tested) = setting.at_workbench(stop, |bench| bench.run_in_folder(&name))
            else {
                return Ok(());
            };
            self.runs.push(tested.record(name.clone(), &setting.config.limits, &mut self.blobs));
            self.results.insert(name, tested.run);
            next = self.run.with_loaded(|loaded| {
                self.check_ticket(&loaded.state)?;
                self.scan(loaded)?;
                if let [.., before, after] = &self.scans[..] {
                    for path in before.changed_by_the_time_of(after) {
                        *self.changed_by_checks.entry(path).or_default() += 1;
                    }
                }
                self.next_check(&loaded.state)
            })?;
        }
        let task = self.run.with_loaded(|loaded| self.comparison(&loaded.state))?;
        self.compare_and_record(task, stop)
    }

    fn next_check(&self, state: &RunState) -> Result<Option<(CheckName, Setting)>> {
        let seen = self.files_seen(state)?;
        let times_run = |name: &CheckName| self.runs.iter().filter(|run| run.name == *name).count();
        let not_run = state.checks_to_run(&seen).into_iter().find(|name| times_run(name) == 0);
        let needs_rerun = |run: &CheckRecord| {
            let is_conclusive = matches!(run.outcome, CheckOutcome::Passed | CheckOutcome::Failed);
            let inputs_changed = run.inputs.as_ref() != seen.inputs.get(&run.name);
            is_conclusive && inputs_changed && times_run(&run.name) == 1
        };
        let outdated = || self.runs_with_inputs(state, &seen).into_iter().find(needs_rerun);
        let name = not_run.or_else(|| Some(outdated()?.name));
        Ok(name.map(|name| (name, Setting::of(&self.run.engine, state, self.scans.last(), &seen))))
    }

    /// What is to be compared with the starting point, once the checks have run.
    fn comparison(&self, state: &RunState) -> Result<Option<Task>> {
        if !state.sees_the_start() {
            return Ok(None);
        }
        let seen = self.files_seen(state)?;
        if state.checks_must_wait(&seen) {
            return Ok(None);
        }
        let setting = Setting::of(&self.run.engine, state, self.scans.last(), &seen);
        Ok(Some(Task::of(state, setting, &self.runs, &seen)))
    }

    fn compare_and_record(&mut self, task: Option<Task>, stop: &StopSignal) -> Result<()> {
        if let Some(task) = task {
            let Some(compared) = task.carry_out(self.run, &self.results, stop)? else {
                return Ok(());
            };
            for name in self.results.keys() {
                let Some(latest) = self.runs.iter_mut().rfind(|run| run.name == *name) else {
                    continue;
                };
                latest.fails_as_at_start = compared.failing_as_at_start.contains(name);
                if latest.outcome == CheckOutcome::Passed && compared.failing_anew.contains(name) {
                    latest.outcome = CheckOutcome::Failed;
                }
            }
            self.compared = compared;
        }
        self.record()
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
        let mut paths = before.changed_by_the_time_of(after);
        paths.retain(|path| seen.changes.iter().any(|change| change.path == *path));
        paths
    }

    fn record(&mut self) -> Result<()> {
        self.run.commit(|loaded| {
            let state = &loaded.state;
            // A user may have adopted a change meanwhile. What was compared is then out of date.
            let version = state.ledger().files().version();
            if self.scans.last().is_some_and(|scanned| scanned.version != version) {
                return Err(moved_on());
            }
            let mut files = Observation::default();
            if let Some(scanned) = self.scans.last() {
                files = scanned.observe(state, &self.attribution())?;
                files.seen.paths = scanned.inspect(state.artifacts_at_gate())?;
                files.seen.ignored = scanned.news_of_ignored_files(state)?;
            }
            self.add_inputs(state, &mut files.seen);
            files.blobs.extend(self.blobs.iter().chain(&self.compared.blobs).cloned());
            let command = Command::Checked {
                ticket: self.ticket,
                runs: self.runs_with_inputs(state, &files.seen),
                changed_during_rerun: self.changed_during_reruns(&files.seen),
                judged: self.compared.judged.clone(),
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

fn moved_on() -> Error {
    let message = "the run has moved on from these checks";
    Error::new(ErrorCode::TicketConflict, message, "Read it again.")
}
