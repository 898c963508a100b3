//! What the doctor says of one part.

use std::fmt;

use serde::Serialize;

use crate::agents::Usage;
use crate::{CheckName, Error, Role};

/// How one part of the set-up is. Its texts may quote a check or an agent, and are not to be trusted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// What was tried.
    #[serde(flatten)]
    pub part: Part,
    /// How it is.
    pub health: Health,
    /// What was seen, as a clause with no full stop.
    pub found: String,
    /// The lines that bear it out, such as the end of a check's output.
    pub details: Vec<String>,
    /// What to do about a warning or a fault, in sentences.
    pub mend: Option<String>,
    /// What an agent says that its call took.
    pub usage: Option<Usage>,
}

/// A part of the set-up.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "part", content = "name", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// `countersign.toml`.
    Configuration,
    /// The work folder, as git sees it.
    Git,
    /// Where runs are kept.
    Store,
    /// The check of this name.
    Check(CheckName),
    /// The agent for this role.
    Agent(Role),
}

/// How a part is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Health {
    /// It works.
    Ok,
    /// The caller had it left out.
    NotTried,
    /// Runs can be made, but less can be done or trusted.
    Warning,
    /// It would stop a run, or undermine its result.
    Fault,
}

impl Diagnosis {
    pub(super) fn ok(part: Part, found: impl Into<String>) -> Self {
        let found = found.into();
        Self { part, health: Health::Ok, found, details: Vec::new(), mend: None, usage: None }
    }

    pub(super) fn not_tried(part: Part) -> Self {
        Self { health: Health::NotTried, ..Self::ok(part, "not tried") }
    }

    pub(super) fn warning(part: Part, found: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { health: Health::Warning, mend: Some(mend.into()), ..Self::ok(part, found) }
    }

    pub(super) fn fault(part: Part, found: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { health: Health::Fault, ..Self::warning(part, found, mend) }
    }

    pub(super) fn of_error(part: Part, error: &Error) -> Self {
        let details = error.problems().iter().map(ToString::to_string).collect();
        Self { details, ..Self::fault(part, error.message(), error.hint()) }
    }

    /// Adds the last few lines of `text` that are not empty.
    pub(super) fn quoting(self, text: &str) -> Self {
        const MOST_LINES: usize = 5;
        let lines = text.lines().rev().filter(|line| !line.trim().is_empty());
        let mut details: Vec<String> = lines.take(MOST_LINES).map(str::to_owned).collect();
        details.reverse();
        Self { details, ..self }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Configuration => f.write_str("configuration"),
            Self::Git => f.write_str("git"),
            Self::Store => f.write_str("store"),
            Self::Check(name) => write!(f, "check `{name}`"),
            Self::Agent(role) => write!(f, "{role}"),
        }
    }
}
