//! Who is calling, and what that lets them see and do.

use std::sync::Arc;

use countersign::{Actor, Config, Engine, Error, Limits, Project, Result};

use crate::server::Shared;
use crate::{Identity, next_action};

#[derive(Clone)]
pub struct Caller {
    pub server: Arc<Shared>,
    /// The engine for which only this caller's runs exist.
    pub engine: Engine,
    /// `None` on standard input and output, where a caller names itself.
    identity: Option<Arc<Identity>>,
    /// The name that the present call gives.
    name: Option<String>,
}

impl Caller {
    pub fn local(server: Arc<Shared>) -> Self {
        Self { engine: server.engine.clone(), server, identity: None, name: None }
    }

    pub fn identified(server: Arc<Shared>, identity: Identity) -> Self {
        let engine = match identity.owner() {
            Some(owner) => server.engine.for_owner(owner),
            None => server.engine.clone(),
        };
        Self { server, engine, identity: Some(Arc::new(identity)), name: None }
    }

    /// The same caller, in a call that gives this name.
    pub fn named(&self, name: Option<String>) -> Self {
        Self { name, ..self.clone() }
    }

    /// Who makes a move. An identity overrules the name that the call gives.
    pub fn actor(&self, named: Option<&str>) -> Actor {
        match &self.identity {
            Some(identity) => identity.actor().clone(),
            None => Actor::agent(named.or(self.name.as_deref()).unwrap_or_default()),
        }
    }

    /// The person who answers this client's forms. A caller that is known to be an agent has none.
    pub fn person(&self) -> Option<Actor> {
        if self.server.read_only.is_some() {
            return None;
        }
        match &self.identity {
            Some(identity) if identity.actor().is_user() => Some(identity.actor().clone()),
            Some(_) => None,
            None => Some(Actor::user("user")),
        }
    }

    /// What keeps this caller's start attempts apart from every other's.
    pub fn key(&self) -> &str {
        self.identity.as_ref().map_or("", |identity| identity.key())
    }

    /// The limits that hold until a run gives its own.
    pub fn limits(&self) -> Limits {
        self.engine.config().map(|config| config.limits).unwrap_or_default()
    }

    pub fn config_of_new_runs(&self) -> Result<Config> {
        match self.engine.work_folder() {
            Some(folder) if self.server.rereads_config => Ok(Project::discover(folder)?.config()?),
            _ => Ok(Config::clone(&*self.engine.config()?)),
        }
    }

    pub fn check_may_move(&self) -> Result<()> {
        match &self.server.read_only {
            Some(refusal) => Err(refusal.clone()),
            None => Ok(()),
        }
    }

    /// `error` with the tool call for its next action added to its hint.
    pub fn with_tool_call(&self, error: &Error) -> Error {
        next_action::with_tool_call(error, self.server.users_command.as_deref())
    }
}
