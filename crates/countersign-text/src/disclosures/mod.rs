//! The one list of what a reader must know before trusting the outcome.
//!
//! To add a kind, name it in [`DisclosureKind`], give it a title, and say in `details` how it is found.

mod files;
mod history;
mod judging;
mod unconfirmed;

use countersign_contract::words;
use countersign_machine::{ChangedFile, RunState};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use self::history::amendment;
use crate::pages::Edition;
use crate::phrase;

/// Something that a reader must know before trusting a run's outcome.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Disclosure {
    /// What kind of thing it is.
    pub kind: DisclosureKind,
    /// What happened. It can quote users and agents, so escape it for wherever it is shown.
    pub detail: String,
}

words! {
    /// A kind of [`Disclosure`]. They are listed in this order, with those of the headline first.
    #[non_exhaustive]
    pub enum DisclosureKind {
        /// The files changed after the end, and a reviewer or the checks turned that down.
        RecheckRefused = "recheck_refused",
        /// An exception was granted: by whom, and why.
        Exception = "exception",
        /// The result passed its review, though the run changed no file.
        NoChange = "no_change",
        /// Code changed, and no test or check that failed on the starting code is known to pass now.
        UntestedChange = "untested_change",
        /// A user's verdict, or a user's move that weakened the terms, came with no terminal, form or credential.
        UnconfirmedUser = "unconfirmed_user",
        /// The executor committed or pushed without that authority.
        GitMoved = "git_moved",
        /// Files changed after the checks, so the work had to meet its gate again.
        ChangedDuringReview = "changed_during_review",
        /// Ignored files appeared or were edited, and no review covers them.
        IgnoredFiles = "ignored_files",
        /// A user's or upstream's changes were taken into the starting point.
        Adopted = "adopted",
        /// The run's flow is not a built-in one.
        CustomFlow = "custom_flow",
        /// What an accepted step changed has since been undone.
        UndoneStep = "undone_step",
        /// The result holds changes that the run did not make.
        OthersChanges = "others_changes",
        /// A check that is no linter reports no tests, so only its exit status was judged.
        NoResults = "no_results",
        /// A check was not compared with a run on the starting files.
        NoBaseline = "no_baseline",
        /// The executor did not check a criterion, so it rests on the review alone.
        ReviewerOnly = "reviewer_only",
        /// The examiner wrote no test.
        NoExam = "no_exam",
        /// The run started in a format that recorded less.
        OlderFormat = "older_format",
        /// The contract was amended, the configuration pinned again, or the mode changed.
        TermsAmended = "terms_amended",
        /// Someone decided how to go on at a limit or a block.
        Decision = "decision",
        /// A step was skipped.
        SkippedStep = "skipped_step",
        /// An executor declared a limitation.
        Limitation = "limitation",
        /// Evidence that the kind of work asks for was skipped.
        NotChecked = "not_checked",
        /// Evidence that the kind of work asks for rests on an executor's claim.
        ClaimedEvidence = "claimed_evidence",
        /// The run changed files outside the contract's scope.
        OutOfScope = "out_of_scope",
        /// A file was added under a protected pattern.
        NewProtectedFile = "new_protected_file",
        /// A check failed, and then passed with nothing changed.
        PassedOnRerun = "passed_on_rerun",
        /// Findings were followed up by someone other than the reviewer who gave them.
        ReviewerChanged = "reviewer_changed",
        /// A user approved or rejected something, or a controller said that one did.
        Approval = "approval",
        /// The run continues, builds on or has started another.
        OtherRun = "other_run",
        /// The files changed after the end, and were checked again.
        Recheck = "recheck",
        /// The result was accepted for handoff.
        Acceptance = "acceptance",
    }
}

impl DisclosureKind {
    /// A heading for the disclosures of this kind.
    pub fn title(self) -> &'static str {
        match self {
            Self::RecheckRefused => "Recheck turned down",
            Self::Exception => "Exception granted",
            Self::NoChange => "No change",
            Self::UntestedChange => "Untested change",
            Self::UnconfirmedUser => "Unconfirmed user",
            Self::GitMoved => "Commits or pushes without authority",
            Self::ChangedDuringReview => "Changes during a review",
            Self::IgnoredFiles => "Ignored files, which no review covers",
            Self::Adopted => "Changes taken into the starting point",
            Self::CustomFlow => "A flow that is not built in",
            Self::UndoneStep => "Accepted steps that were undone",
            Self::OthersChanges => "Others' changes in the result",
            Self::NoResults => "Checks with no test results",
            Self::NoBaseline => "Checks with no baseline",
            Self::ReviewerOnly => "Criteria that only the reviewer checked",
            Self::NoExam => "No exam",
            Self::OlderFormat => "An older record",
            Self::TermsAmended => "Changes to the terms",
            Self::Decision => "Decisions at limits and blocks",
            Self::SkippedStep => "Skipped steps",
            Self::Limitation => "Limitations that executors declared",
            Self::NotChecked => "Not checked",
            Self::ClaimedEvidence => "Evidence for this kind of work, as executors claim",
            Self::OutOfScope => "Changes outside the scope",
            Self::NewProtectedFile => "New files under a protected pattern",
            Self::PassedOnRerun => "Checks that passed only on a rerun",
            Self::ReviewerChanged => "Follow-ups by a different reviewer",
            Self::Approval => "Approvals",
            Self::OtherRun => "Work from other runs",
            Self::Recheck => "Rechecks",
            Self::Acceptance => "Acceptance",
        }
    }

    /// Whether it weakens a result so much that it stands beside the outcome, wherever that is shown.
    pub fn is_headline(self) -> bool {
        matches!(
            self,
            Self::RecheckRefused
                | Self::Exception
                | Self::NoChange
                | Self::UntestedChange
                | Self::UnconfirmedUser
                | Self::GitMoved
        )
    }

    /// Each thing of this kind that the run has. `changed` is the files that it changed.
    fn details(self, state: &RunState, changed: &[ChangedFile], edition: Edition) -> Vec<String> {
        match self {
            Self::RecheckRefused => history::refused_recheck(state),
            Self::Exception => judging::granted_exceptions(state),
            Self::NoChange => files::no_change(state, changed),
            Self::UntestedChange => judging::untested_change(state),
            Self::UnconfirmedUser => unconfirmed::moves(state),
            Self::GitMoved => files::git_moved(state),
            Self::ChangedDuringReview => files::changed_during_review(state),
            Self::IgnoredFiles => files::ignored(state),
            Self::Adopted => files::adopted(state),
            Self::CustomFlow => history::custom_flow(state),
            Self::UndoneStep => files::undone_steps(state),
            Self::OthersChanges => files::others_changes(changed),
            Self::NoResults => judging::no_results(state),
            Self::NoBaseline => judging::no_baseline(state),
            Self::ReviewerOnly => judging::reviewer_only(state),
            Self::NoExam => judging::no_exam(state),
            Self::OlderFormat => history::older_format(state),
            Self::TermsAmended => history::changed_terms(state),
            Self::Decision => history::decisions(state),
            Self::SkippedStep => history::skipped_steps(state),
            Self::Limitation => history::limitations(state),
            Self::NotChecked => history::skipped_items(state),
            Self::ClaimedEvidence => history::shown_items(state),
            Self::OutOfScope => files::out_of_scope(changed, edition),
            Self::NewProtectedFile => files::new_and_protected(changed, edition),
            Self::PassedOnRerun => history::passed_on_rerun(state),
            Self::ReviewerChanged => history::changed_reviewers(state),
            Self::Approval => history::approvals(state),
            Self::OtherRun => history::other_runs(state),
            Self::Recheck => history::rechecks(state),
            Self::Acceptance => history::acceptance(state),
        }
    }
}

impl Disclosure {
    /// The titles of those among `all` that stand beside the outcome, on one line. `None` if none does.
    pub fn headline(all: &[Self]) -> Option<String> {
        let kinds = headline_kinds(all);
        if kinds.is_empty() {
            return None;
        }
        Some(phrase::joined(kinds.iter().map(|kind| kind.title().to_lowercase()), "; "))
    }
}

/// The kinds among `all` that stand beside the outcome, each once.
pub(crate) fn headline_kinds(all: &[Disclosure]) -> Vec<DisclosureKind> {
    let mut kinds: Vec<_> =
        all.iter().map(|one| one.kind).filter(|kind| kind.is_headline()).collect();
    kinds.dedup();
    kinds
}

/// The run's disclosures, in the order of their kinds. It reads the whole record.
pub fn disclosures(state: &RunState) -> Vec<Disclosure> {
    in_edition(state, &crate::delivery::changed_files(state), Edition::Current)
}

pub(crate) fn in_edition(
    state: &RunState,
    changed: &[ChangedFile],
    edition: Edition,
) -> Vec<Disclosure> {
    let of_first_edition = DisclosureKind::TermsAmended..=DisclosureKind::Acceptance;
    let mut all = Vec::new();
    for &kind in DisclosureKind::ALL {
        if edition == Edition::Current || of_first_edition.contains(&kind) {
            let mut details = kind.details(state, changed, edition);
            if kind.is_headline() {
                details.extend(crate::items::disclosures(state, kind));
            }
            all.extend(details.into_iter().map(|detail| Disclosure { kind, detail }));
        }
    }
    all
}
