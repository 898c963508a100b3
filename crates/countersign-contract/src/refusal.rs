use std::fmt;

use crate::{NextAction, Problem, words};

words! {
    /// Why a call failed. The words are stable, so programs can match on them.
    #[non_exhaustive]
    pub enum ErrorCode {
        /// A reply, contract, plan, flow or configuration is wrong. The problems say where.
        InvalidInput = "invalid_input",
        /// There is no such run, record or flow.
        NotFound = "not_found",
        /// Several runs match, and the engine does not guess.
        Ambiguous = "ambiguous",
        /// The move belongs to another role.
        WrongRole = "wrong_role",
        /// An author tried to review or accept their own work.
        SelfReview = "self_review",
        /// A repair changed nothing.
        Unchanged = "unchanged",
        /// More authority was asked for than the run holds.
        AuthorityExceeded = "authority_exceeded",
        /// The ticket is retired, unknown, or was answered differently.
        TicketConflict = "ticket_conflict",
        /// The run is no longer at the revision that the caller expected.
        RevisionConflict = "revision_conflict",
        /// Someone else holds the directive.
        Claimed = "claimed",
        /// The move is not open at this point of the run.
        OutOfTurn = "out_of_turn",
        /// The files are no longer the ones that were verified.
        Stale = "stale",
        /// An input is past a limit, or a budget is spent.
        LimitExceeded = "limit_exceeded",
        /// The run has ended, or is being cancelled.
        Ended = "ended",
        /// This process lacks an agent, a check or a folder that the run needs.
        Unavailable = "unavailable",
        /// A stored record is damaged.
        Corrupt = "corrupt",
        /// A record was written by a newer release.
        NewerFormat = "newer_format",
        /// A file or the store could not be read or written.
        Io = "io",
    }
}

/// A call that was turned down, and changed nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Refusal {
    /// The stable reason.
    pub code: ErrorCode,
    /// What went wrong.
    pub message: String,
    /// The next step, in words that suit any front end.
    pub hint: String,
    /// The call that the hint speaks of, if it speaks of one.
    pub next_action: Option<NextAction>,
    /// Every problem of the input, where the input was at fault.
    pub problems: Vec<Problem>,
}

impl Refusal {
    /// A refusal with no list of problems.
    pub fn new(code: ErrorCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let (message, hint) = (message.into(), hint.into());
        Self { code, message, hint, next_action: None, problems: Vec::new() }
    }

    /// Adds the call that the hint speaks of.
    #[must_use]
    pub fn with_next_action(self, action: NextAction) -> Self {
        Self { next_action: Some(action), ..self }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.", self.message)?;
        for problem in &self.problems {
            write!(f, "\n  - {problem}")?;
        }
        write!(f, "{}{}", if self.problems.is_empty() { " " } else { "\n" }, self.hint)
    }
}
