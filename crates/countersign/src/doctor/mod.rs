//! Trying a project's set-up before a run depends on it: the configuration, git, the store, each
//! check and each agent.
//!
//! ```no_run
//! use countersign::Project;
//! use countersign::doctor::Doctor;
//!
//! let project = Project::discover(".".into())?;
//! for diagnosis in Doctor::new(&project).diagnose() {
//!     println!("{}: {} {}", diagnosis.part, diagnosis.found, diagnosis.mend.unwrap_or_default());
//! }
//! # Ok::<(), countersign::Error>(())
//! ```

mod agents;
mod checks;
mod diagnosis;
mod project;

use std::fmt;

pub use self::diagnosis::{Diagnosis, Health, Part};
use crate::checks::CheckOptions;
use crate::store::MemoryStore;
use crate::{Config, Engine, Project, StopSignal};

/// Tries each part of a project's set-up.
///
/// It writes no file of the project's, and stores nothing. The checks run in the work folder, as with
/// [`Engine::check`]. Each agent gets one small call, in a scratch copy.
#[must_use]
pub struct Doctor<'a> {
    project: &'a Project,
    store: Option<&'a str>,
    tries_checks: bool,
    tries_agents: bool,
    stop: StopSignal,
    on_trial: Box<dyn Fn(&Part) + 'a>,
}

impl<'a> Doctor<'a> {
    /// A doctor that tries all of `project`.
    pub fn new(project: &'a Project) -> Self {
        Self {
            project,
            store: None,
            tries_checks: true,
            tries_agents: true,
            stop: StopSignal::new(),
            on_trial: Box::new(|_| {}),
        }
    }

    /// Tries the store in this folder or at this URL, in place of the project's own.
    pub fn store_at(self, address: &'a str) -> Self {
        Self { store: Some(address), ..self }
    }

    /// Runs no check.
    pub fn without_checks(self) -> Self {
        Self { tries_checks: false, ..self }
    }

    /// Calls no agent, and so costs nothing.
    pub fn without_agents(self) -> Self {
        Self { tries_agents: false, ..self }
    }

    /// Ends the trials when `stop` is given. What was not tried by then has no diagnosis.
    pub fn stopping_on(self, stop: &StopSignal) -> Self {
        Self { stop: stop.clone(), ..self }
    }

    /// Tells `listener` each time that a check is about to run, or an agent to be called.
    pub fn on_trial(self, listener: impl Fn(&Part) + 'a) -> Self {
        Self { on_trial: Box::new(listener), ..self }
    }

    /// Tries each part, and says how it is. Checks and agents are tried only if the configuration
    /// and the work folder can be read.
    pub fn diagnose(&self) -> Vec<Diagnosis> {
        let config = self.project.config().map_err(Into::into);
        let mut all = vec![project::configuration(self.project, &config)];
        let (store, with_store) = project::store(self.project, self.store);
        // The real store's engine is preferred, since it keeps the store's credentials from each launch.
        let in_memory =
            || Engine::builder().project(self.project).store(MemoryStore::new()).build();
        let engine = match with_store.map_or_else(in_memory, Ok) {
            Ok(engine) => engine,
            Err(error) => {
                all.push(Diagnosis::of_error(Part::Git, &error));
                return all;
            }
        };
        let git = project::git(&engine);
        let can_read_files = git.health != Health::Fault;
        all.extend([git, store]);
        if can_read_files && let Ok(config) = config {
            all.extend(self.try_checks(&engine, &config));
            all.extend(self.try_agents(&engine, &config));
        }
        all
    }

    fn try_checks(&self, engine: &Engine, config: &Config) -> Vec<Diagnosis> {
        if config.checks.is_empty() {
            return vec![checks::none_is_set()];
        }
        if !self.tries_checks {
            let parts = config.checks.keys().cloned().map(Part::Check);
            return parts.map(Diagnosis::not_tried).collect();
        }
        let options = CheckOptions::new()
            .stopping_on(&self.stop)
            .on_stage(|name, _| (self.on_trial)(&Part::Check(name.clone())));
        match engine.check(&options) {
            Ok(Some(checkup)) => checks::diagnose(&checkup.checks),
            Ok(None) => Vec::new(),
            Err(error) => vec![Diagnosis::of_error(Part::Configuration, &error)],
        }
    }

    fn try_agents(&self, engine: &Engine, config: &Config) -> Vec<Diagnosis> {
        let mut all = Vec::new();
        for (role, spec) in config.agents.iter() {
            let part = Part::Agent(role);
            if self.stop.is_stopped() {
                return all;
            }
            if !self.tries_agents {
                all.push(Diagnosis::not_tried(part));
                continue;
            }
            (self.on_trial)(&part);
            match engine.try_agent(role, &self.stop) {
                Ok(Some(trial)) => all.push(agents::diagnose(role, spec, &trial)),
                Ok(None) => return all,
                Err(error) => all.push(Diagnosis::of_error(part, &error)),
            }
        }
        all.extend(agents::not_set(config));
        all
    }
}

impl fmt::Debug for Doctor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Doctor").field("project", self.project).finish_non_exhaustive()
    }
}
