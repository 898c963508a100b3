//! Work is judged by the tests and the terms as they were, unless an independent party grants an exception.

use std::collections::{BTreeMap, HashMap, HashSet};

use countersign_contract::{
    Actor, ActorName, CheckName, Digest, ExceptionKind, ExceptionRuler, Risk, Ruling,
};
use countersign_graph::{Activity, Exit};

use super::{Auditor, Promise};
use crate::{Baseline, CheckOutcome, Event, Exam, Exception, TestReport, is_terms_file};

/// The auditor's own account of baselines, exceptions and grants.
#[derive(Default)]
pub(super) struct Judging<'a> {
    pub baselines: HashMap<&'a CheckName, &'a Baseline>,
    /// The comparison that the change in hand has recorded.
    pub report_now: Option<&'a TestReport>,
    /// The checks that failed as at the start, in the change in hand.
    pub excused_now: HashSet<&'a CheckName>,
    pub exam: Option<&'a Exam>,
    /// The agent that wrote it.
    examiner: Option<&'a ActorName>,
    pub work_has_begun: bool,
    current: &'a [Exception],
    /// Who granted each exception, and as what it was then found.
    grants: BTreeMap<&'a str, (&'a Actor, &'a Exception)>,
    /// The changed configuration files, as they were when a user last pinned the configuration.
    pinned_files: HashMap<&'a str, Option<Digest>>,
}

impl<'a> Auditor<'a> {
    /// Keeps what the engine found by running tests.
    pub(super) fn note_comparison(&mut self, event: &'a Event) {
        let judging = &mut self.judging;
        match event {
            Event::Baseline(baseline) => _ = judging.baselines.insert(&baseline.check, baseline),
            Event::Judged(report) => judging.report_now = Some(report),
            Event::Exceptions(found) => judging.current = found,
            _ => {}
        }
    }

    pub(super) fn take_exam(&mut self, exam: &'a Exam) {
        if self.judging.exam.replace(exam).is_some() || self.judging.work_has_begun {
            self.breach(Promise::JudgedAsAtStart, "the exam is set after the work has begun");
        }
        if let Some(by) = self.by.filter(|by| !by.is_user() && !self.is_start()) {
            self.judging.examiner = Some(by.name());
            if self.work.plan_authors.contains(by.name()) {
                self.breach(Promise::JudgedAsAtStart, "an author of the plan writes the exam");
            }
        }
    }

    /// Work on a step comes after the exam, and from someone who has not seen it.
    pub(super) fn begin_work(&mut self, author: &ActorName) {
        if self.awaits_examiner() {
            self.breach(Promise::JudgedAsAtStart, "the work begins before the exam is written");
        }
        let is_an_unnamed_user = author.is_anonymous() && self.by.is_some_and(Actor::is_user);
        if self.judging.examiner == Some(author) && !is_an_unnamed_user {
            let detail = format!("`{author}` wrote the exam, and does the work");
            self.breach(Promise::JudgedAsAtStart, detail);
        }
        self.judging.work_has_begun = true;
    }

    /// Whether a claim is an examiner's, which makes nobody an author.
    pub(super) fn awaits_examiner(&self) -> bool {
        self.pins.asks_examiner
            && self.judging.exam.is_none()
            && !self.judging.work_has_begun
            && !self.node().handles(Exit::Lost)
            && matches!(self.node().activity(), Activity::Execute | Activity::Control)
    }

    pub(super) fn rule(&mut self, rulings: &'a [Ruling]) {
        for ruling in rulings {
            let id = ruling.about.as_str();
            let exception = self.judging.current.iter().find(|exception| exception.id == id);
            match (exception, self.by) {
                (Some(exception), Some(by)) if ruling.granted => {
                    self.judging.grants.insert(id, (by, exception));
                }
                (Some(_), Some(_)) => _ = self.judging.grants.remove(id),
                _ => {
                    let detail = format!("`{id}` is ruled on, and is no exception of the work");
                    self.breach(Promise::JudgedAsAtStart, detail);
                }
            }
        }
    }

    fn needs_user(&self, exception: &Exception) -> bool {
        let has_no_results = |check| {
            self.judging.baselines.get(check).is_some_and(|baseline| baseline.counts.is_none())
        };
        exception.only_a_user
            || exception.kind == ExceptionKind::ProtectedChanged
            || (exception.kind == ExceptionKind::StillFailing
                && exception.check.as_ref().is_some_and(has_no_results))
            || self.config.exceptions == ExceptionRuler::User
            || self.contract.is_some_and(|contract| contract.risk() == Risk::Critical)
    }

    /// Whether someone who may has granted `exception`, as it now is.
    fn is_granted(&self, exception: &Exception) -> bool {
        let holds = |by: &Actor, granted: &Exception| {
            let is_the_same = (granted.kind, &granted.about, &granted.files, granted.content)
                == (exception.kind, &exception.about, &exception.files, exception.content);
            let is_independent =
                !self.needs_user(exception) && !self.work.result_authors.contains(by.name());
            is_the_same && (by.is_user() || is_independent)
        };
        let own = self.judging.grants.get(exception.id.as_str());
        own.is_some_and(|(by, granted)| holds(by, granted))
            || self.children.grants.iter().any(|grant| holds(&grant.by, &grant.exception))
    }

    /// The exception that lists `path` as it now is.
    fn exception_for(&self, path: &str) -> Option<&'a Exception> {
        let now = self.files.content_of(path);
        self.judging.current.iter().find(|exception| exception.files.get(path) == Some(&now))
    }

    /// A protected file that has changed with no user's grant.
    pub(super) fn tampered_file(&self) -> Option<&'a str> {
        self.files.tampered.iter().copied().find(|path| {
            !self.exception_for(path).is_some_and(|exception| {
                exception.kind == ExceptionKind::ProtectedChanged && self.is_granted(exception)
            })
        })
    }

    /// A gate is cleared only if its failures are old ones, each of which is an exception.
    pub(super) fn check_excuses(&mut self) {
        for name in std::mem::take(&mut self.judging.excused_now) {
            let failed_at_start = self.judging.baselines.get(name).is_some_and(|baseline| {
                matches!(baseline.outcome, CheckOutcome::Failed | CheckOutcome::TimedOut)
            });
            let is_an_exception = self.judging.current.iter().any(|exception| {
                exception.kind == ExceptionKind::StillFailing
                    && exception.check.as_ref() == Some(name)
            });
            if !failed_at_start || !is_an_exception {
                let detail = format!("a gate is cleared although the check `{name}` fails");
                self.breach(Promise::JudgedAsAtStart, detail);
            }
        }
        let mut compared = self.judging.report_now.iter().flat_map(|report| &report.checks);
        if let Some((name, _)) = compared.find(|(_, check)| !check.failing.is_empty()) {
            let detail = format!("a gate is cleared although a test of `{name}` fails anew");
            self.breach(Promise::JudgedAsAtStart, detail);
        }
    }

    /// The last gate compares each of its `checks` with a baseline, and runs the exam.
    pub(super) fn check_comparisons(&mut self, checks: &HashSet<&'a CheckName>) {
        if self.pins.format.is_first() || self.pins.work_folder.is_none() {
            return;
        }
        let report = self.judging.report_now.filter(|report| report.thorough);
        let mut lacks = Vec::new();
        for name in checks {
            let is_compared = self.judging.baselines.contains_key(name)
                && report.is_some_and(|report| report.checks.contains_key(*name));
            if !is_compared && self.config.checks.get(*name).is_some_and(|it| it.has_baseline()) {
                lacks.push(format!("comparing the check `{name}` with its baseline"));
            }
        }
        let has_exam = self.judging.exam.is_some_and(|exam| !exam.files.is_empty());
        if has_exam && report.is_none_or(|report| report.exam.is_none()) {
            lacks.push("running the exam".to_owned());
        }
        if let Some(lack) = lacks.into_iter().min() {
            let detail = format!("the last gate is cleared without {lack}");
            self.breach(Promise::JudgedAsAtStart, detail);
        }
    }

    /// A user who pins the configuration again agrees to its file as it then is.
    pub(super) fn pin_configuration_files(&mut self) {
        let changed = self.files.since_start.paths();
        self.judging.pinned_files = changed
            .filter(|path| path.ends_with(crate::Config::FILE_NAME))
            .map(|path| (path, self.files.content_of(path)))
            .collect();
    }

    /// A change to the terms is an exception, unless it is a user's or a dependency's.
    pub(super) fn require_exceptions_for_terms(&mut self) {
        if self.pins.format.is_first() || self.pins.work_folder.is_none() {
            return;
        }
        let unlisted = self.files.since_start.paths().find(|path| {
            is_terms_file(path)
                && self.judging.pinned_files.get(path) != Some(&self.files.content_of(path))
                && !self.files.is_as_handed_over(path)
                && self.exception_for(path).is_none()
        });
        if let Some(path) = unlisted {
            let detail = format!("the run ends `complete` with `{path}` changed, and no exception");
            self.breach(Promise::JudgedAsAtStart, detail);
        }
    }

    pub(super) fn require_grants(&mut self, what: &str) {
        if let Some(open) = self.judging.current.iter().find(|one| !self.is_granted(one)) {
            let detail = format!("{what} although nobody who may has granted `{}`", open.id);
            self.breach(Promise::JudgedAsAtStart, detail);
        }
    }
}
