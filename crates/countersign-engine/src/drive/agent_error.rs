//! Why an agent gave no answer.

use std::fmt;
use std::time::Duration;

use countersign_contract::Usage;

/// Why an agent gave no answer. No budget is spent, and the run stays resumable.
///
/// `?` makes a fatal one of an I/O, JSON or Countersign error, or of a boxed one. For any other, write
/// `.map_err(AgentError::fatal)?`. A closure may also return a `Result` with an error type of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentError {
    message: String,
    is_transient: bool,
    is_not_started: bool,
    retry_after: Option<Duration>,
    usage: Usage,
}

impl AgentError {
    /// A failure that may pass, such as an outage. The driver tries again, with back-off.
    pub fn transient(message: impl fmt::Display) -> Self {
        Self { is_transient: true, ..Self::fatal(message) }
    }

    /// A failure that trying again will not mend. The driver gives up.
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            is_transient: false,
            is_not_started: false,
            retry_after: None,
            usage: Usage::default(),
        }
    }

    /// The failure of an agent whose program could not be started.
    pub(super) fn not_started(why: &str) -> Self {
        Self { is_not_started: true, ..Self::fatal(format!("it could not start: {why}")) }
    }

    /// Says that the failure will pass after `time`, as a rate limit does. The driver waits that long
    /// before it tries again, or gives up at once if it may not retry for so long.
    #[must_use]
    pub fn with_retry_after(self, time: Duration) -> Self {
        Self { is_transient: true, retry_after: Some(time), ..self }
    }

    /// Says what the call took before it failed, which is recorded like that of an answer.
    #[must_use]
    pub fn with_usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    /// What the call took, as far as the agent said.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The same failure, without the secrets in its message.
    pub(super) fn masked(self, masker: &crate::Masker) -> Self {
        Self { message: masker.mask(&self.message).into_owned(), ..self }
    }

    /// Whether the driver tries again.
    pub fn is_transient(&self) -> bool {
        self.is_transient
    }

    /// Whether the agent's program could not be started, as when it is not installed.
    pub fn is_not_started(&self) -> bool {
        self.is_not_started
    }

    /// How long the agent asked the driver to wait, if it did.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}

impl fmt::Display for AgentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for AgentError {}

macro_rules! fatal_from {
    ($($error:ty),+) => {$(
        impl From<$error> for AgentError {
            fn from(error: $error) -> Self {
                Self::fatal(error)
            }
        }
    )+};
}
fatal_from!(std::io::Error, serde_json::Error, crate::Error, countersign_contract::Refusal);

impl From<Box<dyn std::error::Error + Send + Sync>> for AgentError {
    fn from(error: Box<dyn std::error::Error + Send + Sync>) -> Self {
        error.downcast().map_or_else(Self::fatal, |own| *own)
    }
}
