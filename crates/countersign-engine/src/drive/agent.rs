//! What an agent is to a driver.

use std::ops::Deref;

use countersign_text::{Directive, View};

use super::{AgentError, IntoResponse, Response};
use crate::checks::head_and_tail;
use crate::{Error, StopSignal};

/// Something that answers directives. A closure from a [`Turn`] to a [`Reply`](countersign_machine::Reply), a JSON value, a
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
    /// Why the last answer was refused, and what it said.
    pub(super) refusal: Option<(Error, String)>,
    pub(crate) stop: StopSignal,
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
    ///
    /// It reads files, so an async agent calls `prompt_async` instead.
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
