//! How each state is shown, the same in every form of report.

use countersign_contract::Status;
use countersign_graph::{StageLink, StageProgress, StageState};
use countersign_machine::{CheckOutcome, ExceptionState, ExceptionStatus, RunPhase};
use countersign_text::{CheckProgress, CriterionState, Disclosure, StepProgress};

use crate::Progress;

/// A colour with a sign, so that nothing rests on colour alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Tone {
    Good,
    Now,
    Partial,
    Bad,
    Idle,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Now => "now",
            Self::Partial => "partial",
            Self::Bad => "bad",
            Self::Idle => "idle",
        }
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::Good => "✓",
            Self::Now => "▸",
            Self::Partial => "◐",
            Self::Bad => "✗",
            Self::Idle => "·",
        }
    }

    pub fn of_exception(state: ExceptionState) -> Self {
        if state == ExceptionState::Open { Self::Bad } else { Self::Partial }
    }

    pub fn of_check(check: &CheckProgress) -> Self {
        match check.outcome {
            CheckOutcome::Passed => Self::Good,
            _ if check.fails_as_at_start => Self::Partial,
            _ => Self::Bad,
        }
    }

    pub fn of_criterion(state: CriterionState) -> Self {
        match state {
            CriterionState::Verified => Self::Good,
            CriterionState::Claimed | CriterionState::Unchecked => Self::Partial,
            CriterionState::Rejected | CriterionState::Unmet => Self::Bad,
            _ => Self::Idle,
        }
    }
}

impl Progress {
    /// The outcome, or else whether the run can go on.
    pub(super) fn badge(&self) -> (Tone, &str) {
        match (&self.view.result, self.view.state) {
            (Some(result), _) if !result.is_complete() => (Tone::Bad, &result.outcome),
            (Some(result), _) if self.headline().is_some() => (Tone::Partial, &result.outcome),
            (Some(result), _) => (Tone::Good, &result.outcome),
            (_, RunPhase::Blocked) => (Tone::Bad, "blocked"),
            (_, RunPhase::Waiting) => (Tone::Partial, "waiting"),
            (_, phase) => (Tone::Now, phase.as_str()),
        }
    }

    /// The disclosures that stand beside the outcome, in a few words.
    pub(super) fn headline(&self) -> Option<String> {
        Disclosure::headline(&self.disclosures)
    }

    /// "complete (no change)".
    pub(super) fn with_headline(&self, outcome: &str) -> String {
        match self.headline() {
            Some(headline) => format!("{outcome} ({headline})"),
            None => outcome.to_owned(),
        }
    }

    pub(super) fn unsettled_exceptions(&self) -> impl Iterator<Item = &ExceptionStatus> {
        self.view.exceptions().iter().filter(|status| status.state != ExceptionState::Granted)
    }

    pub(super) fn title(&self) -> &str {
        self.view.goal().unwrap_or("No goal yet")
    }

    pub(super) fn byline(&self) -> String {
        let mode = self.view.mode().map_or(String::new(), |mode| format!(" · {mode}"));
        let place = match (self.view.landing(), self.view.worktree()) {
            (Some(landing), _) => format!(" · {landing}"),
            (None, Some(worktree)) => format!(" · not landed from `{}`", worktree.branch),
            (None, None) => String::new(),
        };
        format!("{} · {}{mode}{place}", self.view.run, self.view.flow().name())
    }

    pub(super) fn verified(&self) -> usize {
        self.criteria.iter().filter(|one| one.state == CriterionState::Verified).count()
    }

    pub(super) fn stage_tone(&self, stage: &StageProgress) -> (Tone, &'static str) {
        let ended_short = self.view.result.is_some() && !self.view.is_complete();
        match stage.state {
            // The stage in which a run ends short must not look like a success.
            StageState::Done if ended_short && stage.id == self.view.stage() => {
                (Tone::Bad, "ended")
            }
            StageState::Done => (Tone::Good, "done"),
            StageState::Current => (Tone::Now, "now"),
            StageState::Underway if ended_short => (Tone::Partial, "unfinished"),
            StageState::Underway => (Tone::Partial, "underway"),
            StageState::Stopped => (Tone::Bad, "stopped"),
            StageState::Pending => {
                (Tone::Idle, if self.view.result.is_some() { "not reached" } else { "pending" })
            }
        }
    }

    pub(super) fn step_tone(&self, step: &StepProgress) -> Tone {
        match step.status {
            Status::AcceptedForHandoff => Tone::Good,
            Status::Blocked | Status::Rejected => Tone::Bad,
            _ if !step.current => Tone::Idle,
            _ if self.view.result.is_some() => Tone::Partial,
            _ => Tone::Now,
        }
    }

    /// The ways back from `stage`, the nearest first, each with the position of the stage that it leads to.
    pub(super) fn returns_from(
        &self,
        stage: &StageProgress,
    ) -> impl Iterator<Item = (usize, &StageLink)> {
        let returns =
            self.links.iter().rev().filter(|link| link.is_return && link.from == stage.id);
        returns.filter_map(|link| {
            Some((self.stages.iter().position(|stage| stage.id == link.to)?, link))
        })
    }
}
