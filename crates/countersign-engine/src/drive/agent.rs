//! What an agent is to a driver.

use std::fmt;
use std::ops::Deref;

use countersign_machine::Reply;
use countersign_text::{Directive, View};
use serde_json::Value;

use crate::gate::head_and_tail;
use crate::{Error, StopSignal};

/// Something that answers directives. A closure from a [`Turn`] to a [`Reply`], a JSON value, a
/// model's text, or a `Result` of one of those is an agent.
pub trait Agent {
    /// Does what the directive asks, and answers it.
    fn respond(&mut self, turn: &Turn) -> Result<Response, AgentError>;
}

impl<F: FnMut(&Turn) -> R, R: IntoResponse> Agent for F {
    fn respond(&mut self, turn: &Turn) -> Result<Response, AgentError> {
        self(turn).into_response()
    }
}

/// One call on an agent. It dereferences to its [`Directive`].
#[derive(Debug, Clone)]
pub struct Turn {
    pub(super) directive: Directive,
    pub(super) view: View,
    pub(super) refusal: Option<(Error, String)>,
    pub(super) stop: StopSignal,
}

impl Turn {
    /// The run as it stands.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// Why the agent's last answer to this directive was refused, if it was.
    pub fn refusal(&self) -> Option<&Error> {
        self.refusal.as_ref().map(|(error, _)| error)
    }

    /// Given when the answer is no longer wanted: the driver is stopping, or the run has moved on.
    pub fn stop(&self) -> &StopSignal {
        &self.stop
    }

    /// The directive as a prompt of at most `max_bytes`, with the last answer and its problems if that was refused.
    pub fn prompt(&self, max_bytes: usize) -> String {
        let Some((error, answer)) = &self.refusal else { return self.directive.prompt(max_bytes) };
        let share = max_bytes / 8;
        let quoted = head_and_tail(answer, share.min(4000)).replace('\n', "\n> ");
        let feedback = format!(
            "Your last answer to this directive was refused, so nothing was recorded. Any changes that you made to files are still there.\n\n{}\n\nIt ended:\n> {quoted}\n\nThe directive follows again.\n\n",
            head_and_tail(&error.to_string(), share)
        );
        let feedback = &feedback[..feedback.floor_char_boundary(max_bytes / 2)];
        format!("{feedback}{}", self.directive.prompt(max_bytes - feedback.len()))
    }
}

impl Deref for Turn {
    type Target = Directive;

    fn deref(&self) -> &Directive {
        &self.directive
    }
}

/// An agent's answer.
#[derive(Debug, Clone)]
#[expect(clippy::large_enum_variant, reason = "the largest variant is the common one")]
#[non_exhaustive]
pub enum Response {
    /// A typed reply.
    Reply(Reply),
    /// A reply as JSON.
    Json(Value),
    /// A model's output, which ends with the reply as JSON, bare or in a fenced block.
    Text(String),
}

/// What an agent's closure may return.
pub trait IntoResponse {
    /// The answer, or why there is none.
    fn into_response(self) -> Result<Response, AgentError>;
}

macro_rules! responses {
    ($($type:ty => $wrap:expr),+) => {
        $(impl IntoResponse for $type {
            fn into_response(self) -> Result<Response, AgentError> {
                Ok($wrap(self))
            }
        })+
    };
}
responses!(Response => std::convert::identity, Reply => Response::Reply, Value => Response::Json, String => Response::Text);

impl<T: IntoResponse, E: Into<AgentError>> IntoResponse for Result<T, E> {
    fn into_response(self) -> Result<Response, AgentError> {
        self.map_err(Into::into)?.into_response()
    }
}

/// Why an agent gave no answer. No budget is spent, and the run stays resumable.
///
/// Any `std::error::Error` converts to a fatal one, so `?` works in an agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentError {
    message: String,
    transient: bool,
}

impl AgentError {
    /// A failure that may pass, such as a rate limit. The driver tries again, with back-off.
    pub fn transient(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), transient: true }
    }

    /// A failure that trying again will not mend. The driver gives up.
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), transient: false }
    }

    /// Whether the driver tries again.
    pub fn is_transient(&self) -> bool {
        self.transient
    }
}

impl fmt::Display for AgentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for AgentError {
    fn from(error: E) -> Self {
        Self::fatal(error)
    }
}
