use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::is_invisible;
use crate::{as_text, words};

words! {
    /// Who a directive is for.
    pub enum Role {
        /// Writes the contract at intake, and the plan.
        Planner = "planner",
        /// Does the work and repairs it.
        Executor = "executor",
        /// Judges what others made.
        Reviewer = "reviewer",
        /// Decides at limits in autonomous mode, and accepts a handoff.
        Coordinator = "coordinator",
        /// The person whose task it is.
        User = "user",
        /// Countersign itself.
        Engine = "engine",
        /// Writes tests from the contract alone, which the executor does not see.
        Examiner = "examiner",
    }
}

words! {
    /// How it is known that a reviewer is not the author, weakest first.
    #[derive(Default)]
    pub enum Independence {
        /// The caller named itself.
        #[default]
        Declared = "declared",
        /// The engine called the agent itself.
        Launched = "launched",
        /// A credential fixed the caller's name.
        Authenticated = "authenticated",
    }
}

/// A caller's name, trimmed and case-folded so that `" Critic"` and `"critic"` are one caller.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ActorName(Arc<str>);
as_text!(ActorName, "name");

impl ActorName {
    /// The name of every caller that gives none.
    pub const ANONYMOUS: &'static str = "anonymous";
    const MOST_CHARS: usize = 128;

    /// Whether this stands for every caller that gave no name, and so identifies none of them.
    pub fn is_anonymous(&self) -> bool {
        self.as_str() == Self::ANONYMOUS
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for ActorName {
    fn from(given: &str) -> Self {
        // Most names are in their folded form already.
        let plain = |byte: u8| byte.is_ascii_graphic() && !byte.is_ascii_uppercase();
        if (1..=Self::MOST_CHARS).contains(&given.len()) && given.bytes().all(plain) {
            return Self(given.into());
        }
        // Going through upper case folds forms such as `ß` and `ς` that lower case alone keeps apart.
        let visible =
            given.chars().filter(|c| !is_invisible(*c) && (c.is_whitespace() || !c.is_control()));
        let folded: String = visible
            .flat_map(char::to_lowercase)
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
            .collect();
        let spaced = folded.split_whitespace().collect::<Vec<_>>().join(" ");
        let name: String = spaced.chars().take(Self::MOST_CHARS).collect();
        Self(if name.is_empty() { Self::ANONYMOUS } else { name.trim_end() }.into())
    }
}

impl FromStr for ActorName {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text.into())
    }
}

impl fmt::Display for ActorName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Whoever makes a move: an agent or a user, and how their name is known.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Actor {
    name: ActorName,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    user: bool,
    #[serde(default, skip_serializing_if = "is_declared")]
    independence: Independence,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    roles: Option<Arc<[Role]>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unconfirmed: bool,
}

fn is_declared(independence: &Independence) -> bool {
    *independence == Independence::Declared
}

impl Actor {
    /// An agent that names itself. It may take any role but the user's.
    pub fn agent(name: &str) -> Self {
        Self {
            name: name.into(),
            user: false,
            independence: Independence::Declared,
            roles: None,
            unconfirmed: false,
        }
    }

    /// A person, for whom the calling program vouches. Only a user approves, amends, and decides in
    /// interactive mode.
    pub fn user(name: &str) -> Self {
        Self { user: true, ..Self::agent(name) }
    }

    /// A caller who says that it is a person, with no terminal, form or credential to bear that out.
    /// It makes a user's moves, but its verdicts, and whatever it does to weaken the terms, are
    /// disclosed beside the outcome.
    pub fn unconfirmed_user(name: &str) -> Self {
        Self { unconfirmed: true, ..Self::user(name) }
    }

    /// States that a credential, which the embedding program checked, fixed this actor's name.
    pub fn authenticated(mut self) -> Self {
        self.independence = Independence::Authenticated;
        self.unconfirmed = false;
        self
    }

    /// States that the caller launched this agent itself, for this directive alone.
    pub fn launched(mut self) -> Self {
        self.independence = Independence::Launched;
        self
    }

    /// Limits an agent to these roles. No list makes an agent a user or the engine.
    pub fn with_roles(mut self, roles: impl IntoIterator<Item = Role>) -> Self {
        self.roles = Some(roles.into_iter().collect());
        self
    }

    /// The folded name.
    pub fn name(&self) -> &ActorName {
        &self.name
    }

    /// Whether this is a person.
    pub fn is_user(&self) -> bool {
        self.user
    }

    /// Whether only its own word says that this is a person.
    pub fn is_unconfirmed_user(&self) -> bool {
        self.user && self.unconfirmed
    }

    /// How the name is known.
    pub fn independence(&self) -> Independence {
        self.independence
    }

    /// Whether this actor may take `role`. A user may take any but the engine's.
    pub fn may_act_as(&self, role: Role) -> bool {
        match role {
            Role::Engine => false,
            Role::User => self.user,
            _ => self.user || self.roles.as_ref().is_none_or(|roles| roles.contains(&role)),
        }
    }
}
