use std::{fmt, io};

use countersign_contract::{ErrorCode, Problem, Refusal};
use countersign_store::StoreError;
use countersign_text::View;
use serde::Serialize;

/// The result of a call to the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed: a stable code, what went wrong, and the next step.
///
/// A call that fails has changed nothing, with one exception: after [`ErrorCode::Io`] the change may
/// have been stored. Repeating the call is safe either way.
#[derive(Clone)]
pub struct Error(Box<(Refusal, Option<View>)>);

impl Error {
    /// An error of your own, for a program that reports its faults the way the engine does.
    pub fn new(code: ErrorCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Refusal::new(code, message, hint).into()
    }

    /// The failure of a file operation. `doing` completes "cannot …".
    pub fn io(doing: impl fmt::Display, error: &io::Error) -> Self {
        Self::new(
            ErrorCode::Io,
            format!("cannot {doing}: {error}"),
            "Mend the cause and repeat the call.",
        )
    }

    pub(crate) fn with_current(mut self, view: View) -> Self {
        self.0.1 = Some(view);
        self
    }

    /// The stable reason.
    pub fn code(&self) -> ErrorCode {
        self.0.0.code
    }

    /// What went wrong.
    pub fn message(&self) -> &str {
        &self.0.0.message
    }

    /// The next step.
    pub fn hint(&self) -> &str {
        &self.0.0.hint
    }

    /// Every problem of the input, where the input was at fault.
    pub fn problems(&self) -> &[Problem] {
        &self.0.0.problems
    }

    /// For a conflict of tickets or revisions: the run as it is now.
    pub fn current(&self) -> Option<&View> {
        self.0.1.as_ref()
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self(Box::new((refusal, None)))
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let (code, hint) = match &error {
            StoreError::NotFound { .. } => {
                (ErrorCode::NotFound, "`countersign list` shows the runs that there are.")
            }
            StoreError::Conflict { .. } => (ErrorCode::RevisionConflict, "Repeat the call."),
            StoreError::Corrupt { .. } => (ErrorCode::Corrupt, "Other runs are not affected."),
            StoreError::NewerFormat { .. } => {
                (ErrorCode::NewerFormat, "The run was left as it is.")
            }
            StoreError::InvalidName { .. } | StoreError::Unserializable { .. } => {
                (ErrorCode::InvalidInput, "Nothing was stored.")
            }
            _ => (
                ErrorCode::Io,
                "Mend the cause and repeat the call. A repeated call has one effect.",
            ),
        };
        Self::new(code, error.to_string(), hint)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.fmt(f)
    }
}

/// Reads like `Display`, since this is what a person sees when `main` returns the error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.code())
    }
}

impl std::error::Error for Error {}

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
