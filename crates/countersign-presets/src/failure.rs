//! Why an agent gave no answer, and whether that will pass.

use crate::Wait;

/// Signs of a failure that waiting will not mend, though it may come with the status of a rate limit.
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "exceeded your current quota",
    "credit balance is too low",
    "insufficient credit",
    "insufficient balance",
    "out of credits",
    "check your plan and billing",
    "payment required",
];

/// Signs of the other failures that waiting will not mend.
const LASTING: &[&str] = &[
    // The key or the sign-in.
    "invalid api key",
    "invalid x-api-key",
    "incorrect api key",
    "api key not valid",
    "api key is missing",
    "authentication_error",
    "failed to authenticate",
    "401 unauthorized",
    "403 forbidden",
    "not logged in",
    "please run /login",
    "sign in again",
    "set an auth method",
    "missing environment variable",
    // The folder.
    "trusted directory",
    "trusted folder",
    // A refusal.
    "safeguards flagged",
    "content filter",
    "safety settings",
    "usage policy",
    // The command line, or the model that it names.
    "unknown option",
    "unknown argument",
    "unexpected argument",
    "model_not_found",
    "model not found",
    "invalid_json_schema",
    "invalid_request_error",
    // A prompt that is too long stays so.
    "prompt is too long",
    "context_length_exceeded",
];

/// Why an agent gave no answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// What it said.
    pub words: String,
    /// Whether trying again would fail in the same way.
    pub is_lasting: bool,
    /// When it said that the failure will pass.
    pub wait: Option<Wait>,
}

impl Failure {
    /// The failure that `words` tell of. One that is not recognised may pass.
    pub fn from_words(words: &str) -> Self {
        Self::with_status(None, words)
    }

    /// The failure that `words` tell of, when the model's server answered with this HTTP status.
    pub fn with_status(status: Option<u64>, words: &str) -> Self {
        let lower = words.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        let is_lasting = match status {
            Some(408 | 409 | 425 | 429) => false,
            Some(400..500) => true,
            _ => says(LASTING),
        };
        // Google words a limit for one minute as OpenAI words an empty account, but it names a time.
        let wait = if is_lasting { None } else { Wait::named_in(&lower) };
        let is_lasting = is_lasting || (wait.is_none() && says(NO_CREDIT));
        Self { words: words.trim().to_owned(), is_lasting, wait }
    }

    pub(crate) fn lasting(words: &str) -> Self {
        Self { words: words.trim().to_owned(), is_lasting: true, wait: None }
    }
}
