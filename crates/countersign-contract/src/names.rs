use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ErrorCode, Refusal, as_text};

macro_rules! name {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The name as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                &*self.0 == *other
            }
        }
    };
}

/// A name that is checked with the plan, contract or settings that it stands in, so that all of
/// their problems are reported together.
macro_rules! local_name {
    ($(#[$meta:meta])* $name:ident) => {
        name!($(#[$meta])* $name);
        as_text!($name, "name");

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.trim().into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                text.as_str().into()
            }
        }

        impl FromStr for $name {
            type Err = std::convert::Infallible;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Ok(text.into())
            }
        }
    };
}

local_name! {
    /// Names a step of a plan. It is also the name of the folder that holds the step's pages.
    StepId
}
local_name! {
    /// Names a criterion of a contract, for the whole life of the run.
    CriterionId
}
local_name! {
    /// Names a check that the owner defined.
    CheckName
}
name! {
    /// Names a run. It is also the name of the folder that holds the run's pages.
    RunId
}
as_text!(RunId, "run id");

impl FromStr for RunId {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        match name_fault(text, 200) {
            None => Ok(Self(text.into())),
            Some(fault) => Err(Refusal::new(
                ErrorCode::InvalidInput,
                format!("the run id {fault}"),
                "Use the id of a run that exists.",
            )
            .with_next_action(crate::NextAction::ListRuns)),
        }
    }
}

/// Says why `name` could not be a folder's name on every system, if it could not.
pub fn folder_name_fault(name: &str) -> Option<&'static str> {
    name_fault(name, 100)
}

fn name_fault(name: &str, most_bytes: usize) -> Option<&'static str> {
    // Combining marks are part of words in many scripts, so only what is not text is ruled out.
    let allowed = |c: char| {
        c.is_ascii_alphanumeric()
            || matches!(c, '-' | '_' | '.')
            || !(c.is_ascii() || c.is_control() || c.is_whitespace() || is_invisible(c))
    };
    if name.is_empty() {
        Some("is empty")
    } else if name.len() > most_bytes {
        Some("is too long")
    } else if !name.chars().all(allowed) {
        Some("holds a character other than letters, digits, `-`, `_` and `.`")
    } else if name.starts_with(['.', '-']) || name.ends_with('.') {
        Some("starts with `.` or `-`, or ends with `.`")
    } else if is_device_name(name) {
        Some("is the name of a device on Windows")
    } else {
        None
    }
}

/// Zero-width and direction marks, which make two names look alike.
pub(crate) fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

fn is_device_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).as_bytes();
    let among =
        |part: &[u8], names: &[&str]| names.iter().any(|n| part.eq_ignore_ascii_case(n.as_bytes()));
    match stem {
        [port @ .., b'0'..=b'9'] => among(port, &["com", "lpt"]),
        _ => among(stem, &["con", "prn", "aux", "nul"]),
    }
}

/// Counts a run's changes. The start is revision 1.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(transparent)]
pub struct Revision(pub u64);

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
