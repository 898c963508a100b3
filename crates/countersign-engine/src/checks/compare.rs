//! Comparing the results at a gate with the starting point.

use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::{CheckName, Digest, ExceptionKind};
use countersign_machine::{
    Baseline, CheckComparison, CheckOutcome, CheckRecord, Exam, Exception, ExceptionState,
    FilesSeen, Judged, OnOldCode, RunState,
};
use countersign_store::Blob;
use countersign_suite::{CheckRun, OldCode, Runs};

use super::Setting;
use super::exceptions::Source;
use super::results::NOTHING_WRONG;
use crate::files::is_test_by_name;
use crate::judging::{Workbench, is_documentation};
use crate::{Result, Run, StopSignal};

/// What a gate must compare, taken out of the run's state.
pub(super) struct Task {
    setting: Setting,
    is_last_gate: bool,
    /// The starting point has moved, and the record does not say so yet.
    has_just_pulled: bool,
    /// The latest result of each of the gate's checks.
    results: Vec<CheckRecord>,
    /// Those of them that are compared, each with its baseline if the run has one.
    baselines: BTreeMap<CheckName, Option<Baseline>>,
    exam: Option<Exam>,
    granted: Vec<Exception>,
}

/// What a gate learned by comparing.
#[derive(Default)]
pub(super) struct Compared {
    pub judged: Judged,
    /// The checks that fail only where their baselines did.
    pub failing_as_at_start: BTreeSet<CheckName>,
    /// The checks that fail where their baselines did not, which some do with no failing exit status.
    pub failing_anew: BTreeSet<CheckName>,
    pub blobs: Vec<Blob>,
}

/// One check's run on the starting files, and on the files as they are.
struct Pair<'a> {
    record: &'a CheckRecord,
    baseline: CheckRun,
    now: CheckRun,
}

impl Task {
    /// `runs` are the checks that have just run. For any other, its earlier result still holds.
    pub fn of(state: &RunState, setting: Setting, runs: &[CheckRecord], seen: &FilesSeen) -> Self {
        let ledger = state.ledger();
        let (mut results, mut baselines) = (Vec::new(), BTreeMap::new());
        for name in state.checks_at_gate() {
            let earlier = || ledger.checks().get(&name).map(|check| &*check.latest);
            results.extend(runs.iter().rfind(|run| run.name == name).or_else(earlier).cloned());
            if state.is_compared(&name) {
                // One that could not start is taken again, since the tool may be installed by now.
                let kept = ledger.baselines().get(&name).filter(|baseline| {
                    seen.pulled.is_none() && baseline.outcome != CheckOutcome::CannotStart
                });
                baselines.insert(name, kept.map(|baseline| Baseline::clone(baseline)));
            }
        }
        let is_last_gate = state.is_at_last_gate();
        let exam = ledger.exam().filter(|exam| is_last_gate && !exam.files.is_empty());
        let granted = state.exceptions().into_iter();
        let granted = granted.filter(|status| status.state == ExceptionState::Granted);
        Self {
            setting,
            is_last_gate,
            has_just_pulled: seen.pulled.is_some(),
            results,
            baselines,
            exam: exam.map(|exam| Exam::clone(exam)),
            granted: granted.map(|status| Exception::clone(&status.found)).collect(),
        }
    }

    /// Whether the comparison may run a check, and so take a while.
    pub fn may_run_checks(&self) -> bool {
        let may_replay = self.is_last_gate && !self.setting.changes.is_empty();
        self.exam.is_some() || self.baselines.values().any(|kept| kept.is_none() || may_replay)
    }

    /// Runs what the comparison takes. `fresh` has the results that are not in the store yet. It
    /// gives `None` if it was stopped.
    pub fn carry_out(
        &self,
        run: &Run,
        fresh: &BTreeMap<CheckName, CheckRun>,
        stop: &StopSignal,
    ) -> Result<Option<Compared>> {
        self.setting.at_workbench(stop, |bench| {
            let mut compared = Compared::default();
            let Some(pairs) = self.pair_up(run, bench, fresh, &mut compared)? else {
                return Ok(None);
            };
            // A new failure sends the work back whatever else is found, so the slow part waits for a pass.
            let is_excusable = |record: &CheckRecord| {
                let pair = pairs.iter().find(|pair| pair.record.name == record.name);
                pair.map_or(record.outcome == CheckOutcome::Passed, |pair| {
                    Runs::new(&pair.baseline, &pair.now).compare().failing.is_empty()
                })
            };
            let thorough = self.is_last_gate && self.results.iter().all(is_excusable);
            if self.judge(bench, &pairs, thorough, &mut compared).is_none() {
                return Ok(None);
            }
            if let Some(exam) = self.exam.as_ref().filter(|_| thorough) {
                let sat = run.sit_exam(bench, exam, &self.checks_for_exam())?;
                let Some((counts, failures)) = sat else { return Ok(None) };
                compared.judged.report.exam = Some(counts);
                compared.judged.exceptions.extend(failures);
            }
            Ok(Some(compared))
        })
    }

    /// Takes a baseline that the run lacks: from a relative, or else in a copy. It gives `None` if it was stopped.
    fn take_baseline(
        &self,
        run: &Run,
        bench: &Workbench<'_>,
        check: &CheckName,
        compared: &mut Compared,
    ) -> Result<Option<(CheckOutcome, CheckRun)>> {
        if !self.has_just_pulled
            && let Some((lent, blob)) = run.baseline_from_relative(check)
            && let Some(lender) = &lent.reused_from
        {
            let results = run.engine.handle(lender).stored_results(lent.outcome, lent.results)?;
            let outcome = lent.outcome;
            compared.blobs.extend(blob);
            compared.judged.baselines.push(lent);
            return Ok(Some((outcome, results)));
        }
        let Some(tested) = bench.run_on_start(check) else { return Ok(None) };
        let taken = tested.baseline(check.clone(), &mut compared.blobs);
        compared.judged.baselines.push(taken);
        Ok(Some((tested.outcome, tested.run)))
    }

    /// Reads both runs of each compared check. A baseline that the run lacks is taken now.
    fn pair_up(
        &self,
        run: &Run,
        bench: &Workbench<'_>,
        fresh: &BTreeMap<CheckName, CheckRun>,
        compared: &mut Compared,
    ) -> Result<Option<Vec<Pair<'_>>>> {
        let mut pairs = Vec::new();
        for record in self.results.iter().filter(|it| it.outcome != CheckOutcome::CannotStart) {
            let (outcome, baseline) = match self.baselines.get(&record.name) {
                None => continue,
                Some(Some(kept)) => (kept.outcome, run.stored_results(kept.outcome, kept.results)?),
                Some(None) => match self.take_baseline(run, bench, &record.name, compared)? {
                    Some(taken) => taken,
                    None => return Ok(None),
                },
            };
            // A baseline that could not start excuses nothing, and the starting tests are still replayed.
            let baseline =
                if outcome == CheckOutcome::CannotStart { NOTHING_WRONG } else { baseline };
            let now = match fresh.get(&record.name) {
                Some(now) => now.clone(),
                None => run.stored_results(record.outcome, record.results)?,
            };
            pairs.push(Pair { record, baseline, now });
        }
        Ok(Some(pairs))
    }

    fn judge(
        &self,
        bench: &Workbench<'_>,
        pairs: &[Pair<'_>],
        thorough: bool,
        compared: &mut Compared,
    ) -> Option<()> {
        let (mut changed_tests, mut changes_code) = (BTreeSet::new(), true);
        if pairs.is_empty() {
            // With no check to say more, names alone tell tests from code.
            let changed = self.setting.changes.iter().map(|change| change.path.clone());
            let others: BTreeSet<String>;
            (changed_tests, others) = changed.partition(|path| is_test_by_name(path));
            changes_code = others.iter().any(|path| !is_documentation(path));
        }
        for Pair { record, baseline, now } in pairs {
            let name = &record.name;
            let judged = bench.judge(name, baseline, now, thorough)?;
            let (comparison, paths) = (&judged.comparison, &judged.paths);
            let test_paths: Vec<String> =
                paths.tests.iter().chain(&paths.set_up).cloned().collect();
            changes_code &= paths.code_changed;

            let source =
                Source { check: name, changes: &self.setting.changes, test_paths: &test_paths };
            let has_results =
                baseline.reading.results().is_some() && now.reading.results().is_some();
            let mut old_failures = source.still_failing(&comparison.still_failing, has_results);
            self.keep_grants_of_earlier_steps(&mut old_failures);
            let exceptions = &mut compared.judged.exceptions;
            exceptions.extend(old_failures);
            exceptions.extend(source.changed(&comparison.changed, judged.replay.is_some()));
            exceptions.extend(source.unjudged(&comparison.unjudged));

            if !comparison.failing.is_empty() {
                compared.failing_anew.insert(name.clone());
            } else if !comparison.still_failing.is_empty() {
                compared.failing_as_at_start.insert(name.clone());
            }
            let summary = CheckComparison {
                failing: source.new_failures(&comparison.failing),
                fixed: comparison.fixed.iter().map(|subject| source.name_of(subject)).collect(),
                added: comparison.added.iter().collect(),
                replayed: judged.replay.is_some(),
                on_old_code: judged.old_code.map(on_old_code),
            };
            compared.judged.report.checks.insert(name.clone(), summary);
            changed_tests.extend(test_paths);
        }
        let report = &mut compared.judged.report;
        report.thorough = thorough;
        report.changes_code = changes_code;
        report.changed_tests = changed_tests.into_iter().collect();
        Some(())
    }

    /// With no results, a grant is for the whole work as it then is. So that a user is not asked
    /// at every step, it holds until the last gate, which asks again if the work has changed.
    fn keep_grants_of_earlier_steps(&self, old_failures: &mut [Exception]) {
        if self.is_last_gate {
            return;
        }
        for exception in old_failures.iter_mut().filter(|exception| exception.only_a_user) {
            let is_same = |granted: &&Exception| {
                granted.kind == ExceptionKind::StillFailing
                    && (&granted.check, &granted.about) == (&exception.check, &exception.about)
            };
            let granted_for: Option<Digest> =
                self.granted.iter().find(is_same).and_then(|granted| granted.content);
            exception.content = granted_for.or(exception.content);
        }
    }

    /// The checks that report tests or, if none does, all of them.
    fn checks_for_exam(&self) -> Vec<&CheckRecord> {
        let any_has_results = self.results.iter().any(|record| record.counts.is_some());
        self.results.iter().filter(|record| record.counts.is_some() || !any_has_results).collect()
    }
}

fn on_old_code(old_code: OldCode) -> OnOldCode {
    match old_code {
        OldCode::Counted { by_assertion, by_error, not_failing } => {
            OnOldCode::Counted { by_assertion, by_error, not_failing }
        }
        OldCode::Unknown { reason } => OnOldCode::Unknown { reason },
    }
}
