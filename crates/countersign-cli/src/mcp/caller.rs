//! Who is calling, and what all callers share.

use std::sync::Arc;
use std::time::Duration;

use countersign::{Actor, Engine, Error, Limits, Result};

use super::attempts::Attempts;
use super::background::Background;
use super::http::Token;

/// What one server process has, whoever calls it.
pub struct Service {
    pub engine: Engine,
    pub attempts: Attempts,
    pub background: Background,
    /// How long a call waits for checks, a launched review or the user.
    pub wait: Duration,
    /// Why this process may only read, if it was started inside a launched agent.
    pub only_reads: Option<Error>,
    /// The start of a command line that reaches the same runs.
    pub program: String,
}

#[derive(Clone)]
pub struct Caller {
    pub service: Arc<Service>,
    /// The engine for which only this caller's runs exist.
    pub engine: Engine,
    /// `None` on stdio, where a caller names itself.
    token: Option<Arc<Token>>,
}

impl Caller {
    pub fn local(service: Arc<Service>) -> Self {
        Self { engine: service.engine.clone(), service, token: None }
    }

    pub fn bearing(service: Arc<Service>, token: Token) -> Self {
        let engine = match &token.owner {
            Some(owner) => service.engine.for_owner(owner),
            None => service.engine.clone(),
        };
        Self { service, engine, token: Some(Arc::new(token)) }
    }

    /// Who makes a move. A token overrules the name that the call gives.
    pub fn actor(&self, named: Option<&str>) -> Actor {
        match &self.token {
            Some(token) => token.actor(),
            None => Actor::agent(named.unwrap_or_default()),
        }
    }

    /// The person who answers this client's forms. Behind an agent's token there is none.
    pub fn person(&self) -> Option<Actor> {
        match &self.token {
            Some(token) => Some(token.actor()).filter(Actor::is_user),
            None => self.service.only_reads.is_none().then(|| Actor::user("user")),
        }
    }

    /// What keeps this caller's start attempts apart from every other's.
    pub fn identity(&self) -> &str {
        self.token.as_ref().map_or("", |token| &token.sha256)
    }

    /// The limits that hold until a run gives its own.
    pub fn limits(&self) -> Limits {
        self.engine.config().map(|config| config.limits).unwrap_or_default()
    }

    pub fn check_may_move(&self) -> Result<()> {
        self.service.only_reads.clone().map_or(Ok(()), Err)
    }
}
