//! What the CI gate found.

use countersign_contract::{CheckName, RunId, words};
use countersign_machine::{FileStatus, RunState, TestCounts};
use countersign_text::{CheckProgress, Disclosure, delivery, disclosures};
use serde::Serialize;

use crate::{Bundle, Checkup, Verification};

/// What the CI gate found. Goals, paths, commands and details are other people's text.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct GateReport {
    /// Why the checkout does not pass. It passes if there is nothing here.
    pub failures: Vec<GateFailure>,
    /// The merge base that the files were compared with.
    pub merge_base: Option<String>,
    /// The runs that it judged, oldest first.
    pub runs: Vec<GatedRun>,
    /// The files that differ from the merge base or, with no base, those that the run changed.
    pub changed_files: Vec<GatedFile>,
    /// The changed files that the gate says nothing of: those outside the work folder, and those that
    /// the owner's configuration leaves out.
    pub not_judged: Vec<String>,
    /// The checks that the gate ran itself.
    pub checkup: Option<Checkup>,
    /// How the checkout compares with the files that a run verified. That run is the one that has
    /// exactly these files, or else the latest.
    #[serde(skip)]
    pub verification: Option<Verification>,
}

/// One reason why a checkout does not pass.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GateFailure {
    /// What kind of reason.
    pub kind: GateFailureKind,
    /// What is wrong, as a sentence.
    pub detail: String,
    /// The files, terms or tests that it is about.
    pub items: Vec<String>,
}

words! {
    /// A kind of [`GateFailure`].
    #[non_exhaustive]
    pub enum GateFailureKind {
        /// There is no run that ended `complete` and speaks of this checkout.
        NoCompleteRun = "no_complete_run",
        /// A record breaks a promise.
        BrokenPromise = "broken_promise",
        /// None of the allowed signers has signed a bundle.
        Unsigned = "unsigned",
        /// A run worked on weaker terms than the owner's.
        WeakerTerms = "weaker_terms",
        /// A run was granted an exception, and none is allowed.
        Exception = "exception",
        /// Files differ from the base in a way that no complete run had reviewed.
        NotReviewed = "not_reviewed",
        /// The checkout is not the files that a run checked.
        Stale = "stale",
        /// The checks that the gate ran do not pass.
        ChecksFailed = "checks_failed",
    }
}

/// A run, as a reader of a pull request needs it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct GatedRun {
    /// The run.
    pub run: RunId,
    /// The path of its bundle.
    pub bundle: String,
    /// Its goal, if it has a contract.
    pub goal: Option<String>,
    /// Its outcome, if it has ended.
    pub outcome: Option<String>,
    /// Why it vouches for nothing here, if it does not.
    pub set_aside: Option<String>,
    /// The weakest grade of independence among its reviews, in words.
    pub independence: String,
    /// Who signed its bundle, if a signature was asked for.
    pub signer: Option<String>,
    /// The latest result of each of its checks.
    pub checks: Vec<GatedCheck>,
    /// What a reader must know before trusting its outcome.
    pub disclosures: Vec<Disclosure>,
}

/// A check of a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GatedCheck {
    /// Its name.
    pub name: CheckName,
    /// Its command, unless it is code.
    pub command: Option<String>,
    /// How it ended, in words.
    pub summary: String,
    /// Its tests, if it reported them.
    pub tests: Option<TestCounts>,
}

/// A changed file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GatedFile {
    /// Its path in the work folder.
    pub path: String,
    /// How it changed.
    pub status: FileStatus,
    /// The runs whose reviewed changes account for it. If there is none, the gate fails.
    pub runs: Vec<RunId>,
}

impl GateReport {
    /// Whether the checkout passes.
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
    }

    /// "Passed" or "Failed", with whatever weakens the runs that it rests on.
    pub fn headline(&self) -> String {
        let outcome = if self.passed() { "Passed" } else { "Failed" };
        match Disclosure::headline(&self.headline_disclosures()) {
            Some(weakness) => format!("{outcome} ({weakness})"),
            None => outcome.to_owned(),
        }
    }

    /// What weakens the runs that it rests on so much that it stands beside the outcome.
    pub fn headline_disclosures(&self) -> Vec<Disclosure> {
        let counted = self.runs.iter().filter(|run| run.set_aside.is_none());
        let mut all: Vec<Disclosure> = counted.flat_map(|run| run.disclosures.clone()).collect();
        all.retain(|one| one.kind.is_headline());
        all.sort_by_key(|one| one.kind);
        all
    }

    /// Fails for `items`, unless there are none.
    pub(super) fn fail_for(&mut self, kind: GateFailureKind, detail: String, items: Vec<String>) {
        if !items.is_empty() {
            self.failures.push(GateFailure { kind, detail, items });
        }
    }

    pub(super) fn fail(&mut self, kind: GateFailureKind, detail: String) {
        self.failures.push(GateFailure { kind, detail, items: Vec::new() });
    }
}

impl GatedRun {
    pub(super) fn new(path: &str, bundle: &Bundle, state: &RunState) -> Self {
        let mut checks = Vec::new();
        for check in CheckProgress::all(state) {
            let spec = state.config().checks.get(&check.name);
            let command = spec.and_then(|spec| spec.run.as_ref());
            checks.push(GatedCheck {
                command: command.map(|command| bundle.shown_command(command)),
                name: check.name,
                summary: check.summary,
                tests: check.counts,
            });
        }
        Self {
            run: state.id().clone(),
            bundle: path.to_owned(),
            goal: state.ledger().contract().map(|contract| contract.goal().to_owned()),
            outcome: state.ending().map(|ending| ending.outcome.clone()),
            set_aside: None,
            independence: delivery::independence(state).to_owned(),
            signer: None,
            checks,
            disclosures: disclosures(state),
        }
    }

    /// Its facts, each as a label and a line, but for the disclosures that stand in the headline.
    pub fn facts(&self) -> Vec<(String, String)> {
        let outcome = self.outcome.as_deref().unwrap_or("not ended");
        let mut facts = vec![("Outcome".to_owned(), outcome.to_owned())];
        if let Some(why) = &self.set_aside {
            facts.push(("Not counted".to_owned(), why.clone()));
            return facts;
        }
        for GatedCheck { name, command, summary, .. } in &self.checks {
            let command = command.as_deref().unwrap_or("code");
            facts.push((format!("Check {name}"), format!("`{command}` {summary}")));
        }
        if self.checks.is_empty() {
            facts.push(("Checks".to_owned(), "none ran".to_owned()));
        }
        facts.push(("Independence".to_owned(), self.independence.clone()));
        facts.extend(self.signer.clone().map(|signer| ("Signed by".to_owned(), signer)));
        for Disclosure { kind, detail, .. } in &self.disclosures {
            if !kind.is_headline() {
                facts.push((kind.title().to_owned(), detail.clone()));
            }
        }
        facts
    }
}

impl GatedFile {
    /// One line, such as "src/a.py (modified, reviewed in fix-a)".
    pub fn line(&self) -> String {
        let runs: Vec<&str> = self.runs.iter().map(RunId::as_str).collect();
        let review = match runs.join(", ") {
            none if none.is_empty() => "not reviewed".to_owned(),
            runs => format!("reviewed in {runs}"),
        };
        format!("`{}` ({}, {review})", self.path, self.status)
    }
}
