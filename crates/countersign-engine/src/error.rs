//! The one error type of the library.

use std::sync::Arc;
use std::{fmt, io};

use countersign_contract::{ErrorCode, NextAction, Problem, Refusal};
use countersign_store::StoreError;
use countersign_text::View;
use serde::Serialize;

/// The result of a call to the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed: a stable code, what went wrong, and the next step.
///
/// A call that fails has changed nothing, with one exception: after [`ErrorCode::Io`] the change may
/// have been stored. Repeating the call is safe either way.
///
/// Where a store, a file or an agent failed, [`source`](std::error::Error::source) gives that error.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    refusal: Refusal,
    current: Option<View>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error of your own, for a program that reports its faults the way the engine does.
    pub fn new(code: ErrorCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Refusal::new(code, message, hint).into()
    }

    /// The failure of a file operation. `doing` completes "cannot …".
    pub fn io(doing: impl fmt::Display, error: &io::Error) -> Self {
        let message = format!("cannot {doing}: {error}");
        // An `io::Error` cannot be cloned, so the source is a copy of its kind and its words.
        Self::new(ErrorCode::Io, message, "Mend the cause and repeat the call.")
            .with_source(io::Error::new(error.kind(), error.to_string()))
    }

    /// Adds the error that caused this one.
    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// Adds the call that the hint speaks of.
    #[must_use]
    pub fn with_next_action(mut self, action: NextAction) -> Self {
        self.0.refusal.next_action = Some(action);
        self
    }

    /// Replaces the hint. A front end does this to add its own words for the [`next_action`](Self::next_action).
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.refusal.hint = hint.into();
        self
    }

    pub(crate) fn with_current(mut self, view: View) -> Self {
        self.0.current = Some(view);
        self
    }

    /// Whether someone else's move has retired the directive, which is no fault of the caller's.
    pub(crate) fn means_run_moved_on(&self) -> bool {
        matches!(self.code(), ErrorCode::TicketConflict | ErrorCode::Ended)
    }

    /// The stable reason.
    pub fn code(&self) -> ErrorCode {
        self.0.refusal.code
    }

    /// What went wrong.
    pub fn message(&self) -> &str {
        &self.0.refusal.message
    }

    /// The next step, in words that name no command or tool.
    pub fn hint(&self) -> &str {
        &self.0.refusal.hint
    }

    /// The call that the hint speaks of, if it speaks of one.
    pub fn next_action(&self) -> Option<&NextAction> {
        self.0.refusal.next_action.as_ref()
    }

    /// Every problem of the input, where the input was at fault.
    pub fn problems(&self) -> &[Problem] {
        &self.0.refusal.problems
    }

    /// For a conflict of tickets or revisions: the run as it is now.
    pub fn current(&self) -> Option<&View> {
        self.0.current.as_ref()
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self(Box::new(Details { refusal, current: None, source: None }))
    }
}

impl From<StoreError> for Error {
    fn from(cause: StoreError) -> Self {
        let describe = |code, hint| Self::new(code, cause.to_string(), hint);
        let error = match &cause {
            StoreError::NotFound { .. } => {
                describe(ErrorCode::NotFound, "Check the id against the runs that there are.")
                    .with_next_action(NextAction::ListRuns)
            }
            StoreError::Conflict { .. } => {
                describe(ErrorCode::RevisionConflict, "Repeat the call.")
            }
            StoreError::Corrupt { .. } => {
                describe(ErrorCode::Corrupt, "Other runs are not affected.")
            }
            StoreError::NewerFormat { .. } => {
                describe(ErrorCode::NewerFormat, "The run was left as it is.")
            }
            StoreError::InvalidName { .. } | StoreError::Unserializable { .. } => {
                describe(ErrorCode::InvalidInput, "Nothing was stored.")
            }
            _ => describe(
                ErrorCode::Io,
                "Mend the cause and repeat the call. A repeated call has one effect.",
            ),
        };
        error.with_source(cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.refusal.fmt(f)
    }
}

/// Reads like `Display`, since this is what a person sees when `main` returns the error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.code())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

impl Serialize for Error {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            code: ErrorCode,
            message: &'a str,
            hint: &'a str,
            problems: &'a [Problem],
            #[serde(skip_serializing_if = "Option::is_none")]
            current: Option<&'a View>,
        }
        let (message, hint, problems, current) =
            (self.message(), self.hint(), self.problems(), self.current());
        Fields { code: self.code(), message, hint, problems, current }.serialize(serializer)
    }
}
