//! The exceptions at a gate: gathering them, and what each one means for the work.

use std::sync::Arc;

use countersign_contract::{CheckName, ErrorCode, ExceptionKind, NextAction, Refusal};

use super::{Baseline, Exception, ExceptionOrigin, ExceptionState, ExceptionStatus, TestReport};
use crate::{Event, FilesSeen, RunState};

/// What the engine learned at a gate by comparing the work with the starting point.
#[derive(Debug, Clone, Default)]
pub struct Judged {
    /// The baselines that the run lacked, and that the engine has taken now.
    pub baselines: Vec<Baseline>,
    /// The comparison.
    pub report: TestReport,
    /// The exceptions that tests showed. The gate numbers them, and adds those that the files show.
    pub exceptions: Vec<Exception>,
}

impl RunState {
    /// The exceptions that the work has, and what has become of each. For a run that has ended they
    /// are those that it was delivered with.
    pub fn exceptions(&self) -> Vec<ExceptionStatus> {
        self.ledger.exceptions(&self.config)
    }

    /// The exceptions that a gate has found, and that wait for the executor or for a ruling.
    pub fn unsettled_exceptions(&self) -> Vec<ExceptionStatus> {
        let mut current = self.ledger.current_exceptions(&self.config);
        current.retain(|status| status.state != ExceptionState::Granted);
        current
    }

    /// Whether the checks must wait, because a protected file has changed and no user has granted that.
    /// Checks prove nothing while the files that define them may be tampered with.
    pub fn checks_must_wait(&self, files: &FilesSeen) -> bool {
        let is_ungranted = |exception| self.status_of(exception).state != ExceptionState::Granted;
        self.ending.is_none() && self.protected_exceptions(files).into_iter().any(is_ungranted)
    }

    /// Whether this gate compares the check's result with a baseline.
    pub fn is_compared(&self, check: &CheckName) -> bool {
        self.sees_the_start()
            && self.config.checks.get(check).is_some_and(|spec| spec.has_baseline())
    }

    /// Whether the run has the contents of its starting files, which every comparison needs.
    pub fn sees_the_start(&self) -> bool {
        self.pins.work_folder.is_some() && !self.pins.format.is_first()
    }

    fn status_of(&self, exception: Exception) -> ExceptionStatus {
        self.ledger.judging.status_of(Arc::new(exception), self.ledger.bench(&self.config))
    }

    /// The check's baseline, which is among those `taken_now` if the run lacked it.
    pub(crate) fn baseline_at_gate<'a>(
        &'a self,
        check: &CheckName,
        taken_now: &'a [Baseline],
    ) -> Option<&'a Baseline> {
        let earlier = || self.ledger.baselines().get(check).map(|baseline| &**baseline);
        taken_now.iter().find(|baseline| baseline.check == *check).or_else(earlier)
    }

    /// Sets who may grant or see `exception` where its kind decides that, whatever the engine reported.
    pub(crate) fn hold_to_its_kind(&self, exception: &mut Exception, taken_now: &[Baseline]) {
        match (exception.kind, &exception.check) {
            (ExceptionKind::StillFailing, Some(check)) => {
                let baseline = self.baseline_at_gate(check, taken_now);
                exception.only_a_user |= baseline.is_none_or(|baseline| baseline.counts.is_none());
            }
            (ExceptionKind::ExamFailed, _) => exception.origin = ExceptionOrigin::Engine,
            _ => {}
        }
    }

    /// Refuses a report that leaves out a comparison which this gate needs. Once a check has failed
    /// anew the work goes back anyway, so the engine may then spare itself the rest.
    pub(crate) fn require_comparisons(
        &self,
        judged: &Judged,
        a_check_failed: bool,
        files: &FilesSeen,
    ) -> Result<(), Refusal> {
        let report = &judged.report;
        let fails_anew = report.checks.values().any(|check| !check.failing.is_empty());
        if a_check_failed || fails_anew || !self.sees_the_start() || self.checks_must_wait(files) {
            return Ok(());
        }
        let is_thorough_enough = report.thorough || !self.is_at_last_gate();
        let has_baseline = |name: &CheckName| {
            self.ledger.baselines().contains_key(name) && files.pulled.is_none()
                || judged.baselines.iter().any(|baseline| baseline.check == *name)
        };
        let is_missing = |name: &CheckName| {
            self.is_compared(name)
                && !(is_thorough_enough && has_baseline(name) && report.checks.contains_key(name))
        };
        let has_exam = self.ledger.exam().is_some_and(|exam| !exam.files.is_empty());
        let message = match self.checks_at_gate().into_iter().find(is_missing) {
            Some(name) => format!("the check `{name}` has not been compared with its baseline"),
            None if has_exam && self.is_at_last_gate() && report.exam.is_none() => {
                "the exam has not been run".to_owned()
            }
            None => return Ok(()),
        };
        Err(Refusal::new(ErrorCode::Stale, message, "Have the engine run the checks again.")
            .with_next_action(NextAction::Advance(self.id().clone())))
    }

    /// Every exception that the work has at this gate, numbered, with what has become of it.
    pub(crate) fn exceptions_at_gate(
        &self,
        from_tests: &[Exception],
        files: &FilesSeen,
    ) -> Vec<ExceptionStatus> {
        let mut all = Vec::new();
        if self.ending.is_none() {
            all.extend(self.protected_exceptions(files));
            all.extend(self.terms_exceptions(files));
        } else {
            // After the end, a merge may rightly change such files. The recheck's reviewer is shown them.
            let of_files = self.ledger.judging.current().filter(|one| {
                matches!(one.kind, ExceptionKind::ProtectedChanged | ExceptionKind::TermsChanged)
            });
            all.extend(of_files.map(|exception| Exception::clone(exception)));
        }
        for exception in from_tests {
            if !all.iter().any(|listed| listed.has_subject_of(exception)) {
                all.push(exception.clone());
            }
        }
        self.ledger.judging.number(&mut all);
        all.into_iter().map(|exception| self.status_of(exception)).collect()
    }

    /// The event that makes `exceptions` the current ones, unless they are already.
    pub(crate) fn exceptions_event(&self, exceptions: &[ExceptionStatus]) -> Option<Event> {
        let book = &self.ledger.judging;
        let is_same = book.current().count() == exceptions.len()
            && book.current().all(|known| exceptions.iter().any(|status| status.found == *known));
        if is_same {
            return None;
        }
        Some(Event::Exceptions(exceptions.iter().map(|one| Exception::clone(&one.found)).collect()))
    }
}
