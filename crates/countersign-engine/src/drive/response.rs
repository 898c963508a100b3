//! What an agent gives back.

use std::any::Any;
use std::fmt::Display;

use countersign_contract::Usage;
use countersign_machine::Reply;
use serde_json::Value;

use super::AgentError;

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
    /// Another response, with what it took to make. [`with_usage`](Self::with_usage) makes one.
    WithUsage(Box<Response>, Usage),
}

impl Response {
    /// Says what this answer took to make. The driver records that and counts it against the
    /// caps, even if the answer is then refused.
    #[must_use]
    pub fn with_usage(self, usage: Usage) -> Self {
        Self::WithUsage(Box::new(self), usage)
    }

    /// What the answer took to make, as far as the agent said.
    pub fn usage(&self) -> Usage {
        match self {
            Self::WithUsage(_, usage) => *usage,
            _ => Usage::default(),
        }
    }

    /// The answer as text, to quote back to an agent whose reply was refused.
    pub(super) fn into_text(self) -> String {
        match self {
            Self::Reply(reply) => reply.to_json().to_string(),
            Self::Json(json) => json.to_string(),
            Self::Text(text) => text,
            Self::WithUsage(response, _) => response.into_text(),
        }
    }
}

/// What an agent's closure may return.
pub trait IntoResponse {
    /// The answer, or why there is none.
    fn into_response(self) -> Result<Response, AgentError>;
}

impl IntoResponse for Response {
    fn into_response(self) -> Result<Response, AgentError> {
        Ok(self)
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Result<Response, AgentError> {
        Ok(Response::Reply(self))
    }
}

impl IntoResponse for Value {
    fn into_response(self) -> Result<Response, AgentError> {
        Ok(Response::Json(self))
    }
}

impl IntoResponse for String {
    fn into_response(self) -> Result<Response, AgentError> {
        Ok(Response::Text(self))
    }
}

/// An [`AgentError`] stays as it is, boxed or not. Any other error is a fatal one.
impl<T: IntoResponse, E: Display + 'static> IntoResponse for Result<T, E> {
    fn into_response(self) -> Result<Response, AgentError> {
        match self {
            Ok(response) => response.into_response(),
            Err(error) => match agent_error_in(&error) {
                Some(own) => Err(own.clone()),
                None => Err(AgentError::fatal(error)),
            },
        }
    }
}

fn agent_error_in(error: &dyn Any) -> Option<&AgentError> {
    if let Some(boxed) = error.downcast_ref::<Box<dyn std::error::Error + Send + Sync>>() {
        boxed.downcast_ref()
    } else if let Some(boxed) = error.downcast_ref::<Box<dyn std::error::Error>>() {
        boxed.downcast_ref()
    } else {
        error.downcast_ref()
    }
}
