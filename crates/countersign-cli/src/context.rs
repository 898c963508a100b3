//! What every command starts from: the global options, the project, and whether it runs inside a launched agent.

use std::sync::OnceLock;

use countersign::store::Location;
use countersign::{
    CommandLine, Engine, EngineBuilder, Error, ErrorCode, Project, Result, Run, StopSignal,
    Utf8Path, Utf8PathBuf,
};

use crate::cli::Globals;
use crate::exit::Exit;
use crate::output::{Output, note};
use crate::signals;

/// The surroundings of one invocation.
pub struct Context {
    /// Standard output.
    pub out: Output,
    globals: Globals,
    folder: Utf8PathBuf,
    engine: OnceLock<Result<Engine>>,
    stop: OnceLock<StopSignal>,
}

/// An environment variable. An empty one counts as not set.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Context {
    /// The context in the current folder. It opens nothing yet.
    pub fn new(globals: Globals) -> Self {
        Self {
            out: Output { json: globals.json },
            globals,
            folder: ".".into(),
            engine: OnceLock::new(),
            stop: OnceLock::new(),
        }
    }

    /// The same options, in another folder.
    pub fn in_folder(&self, folder: &Utf8Path) -> Self {
        Self { folder: folder.to_owned(), ..Self::new(self.globals.clone()) }
    }

    /// The project around the folder.
    pub fn project(&self) -> Result<Project> {
        Ok(Project::discover(&self.folder)?)
    }

    /// The owner that was named.
    pub fn owner(&self) -> Option<&str> {
        self.globals.owner.as_deref()
    }

    /// The store that was named.
    pub fn store(&self) -> Option<&str> {
        self.globals.store.as_deref().filter(|store| !store.is_empty())
    }

    /// The engine of the project, the store and the owner that were named, with the settings that `adjust` adds.
    pub fn engine_with(
        &self,
        adjust: impl FnOnce(EngineBuilder) -> EngineBuilder,
    ) -> Result<Engine> {
        let mut builder = Engine::builder().project(&self.project()?);
        if let Some(store) = self.store() {
            builder = builder.store_at(store);
        }
        let engine = adjust(builder).build()?;
        match self.owner() {
            Some(owner) => Ok(engine.for_owner(owner)),
            None => Ok(engine),
        }
    }

    /// The engine of the project, the store and the owner that were named.
    pub fn engine(&self) -> Result<Engine> {
        self.engine.get_or_init(|| self.engine_with(|builder| builder)).clone()
    }

    /// The run that was named, or else the launched agent's own, or else this folder's. The user
    /// is told if it works in another folder, or has followed its project to this one.
    pub fn run(&self, named: Option<&str>) -> Result<Run> {
        let run = match (named, variable("COUNTERSIGN_RUN")) {
            (Some(id), _) => self.engine()?.run(id)?,
            (None, Some(own)) if self.is_launched() => self.engine()?.run(&own)?,
            (None, _) => self.engine()?.current_run()?,
        };
        if let Some(notice) = run.folder_notice()? {
            note(notice);
        }
        Ok(run)
    }

    /// Whether this process runs inside a check, or an agent that a driver launched. The variable also
    /// reaches an agent that does not descend from its driver, such as one in a container.
    pub fn is_launched(&self) -> bool {
        variable("COUNTERSIGN_DIRECTIVE").is_some()
            || self.engine().is_ok_and(|engine| engine.is_inside_a_launch())
    }

    /// Refuses to go on inside a check or a launched agent, which could otherwise answer under any name.
    pub fn refuse_if_launched(&self) -> Result<()> {
        if !self.is_launched() {
            return Ok(());
        }
        Err(Error::new(
            ErrorCode::WrongRole,
            "inside a launched agent or a check, the command line can read a run but cannot answer or decide",
            "An agent ends its output with its reply as JSON, and the driver submits that.",
        ))
    }

    /// The signal that Ctrl-C gives. From the first call on, Ctrl-C no longer ends the process, so
    /// read standard input before calling this.
    pub fn stop(&self) -> &StopSignal {
        self.stop.get_or_init(signals::stop_on_interrupt)
    }

    /// How a command that did its part ends.
    pub fn done(&self) -> Exit {
        let was_interrupted = self.stop.get().is_some_and(StopSignal::is_stopped);
        if was_interrupted { Exit::Interrupted } else { Exit::Done }
    }

    /// The folder for the small files that are kept beside the runs. It is the store's own, or with a
    /// remote store the one that the project would otherwise use.
    pub fn state_folder(&self) -> Result<Utf8PathBuf> {
        match self.engine()?.location() {
            Location::Folder(folder) => Ok(folder.clone()),
            _ => Ok(self.project()?.records_folder),
        }
    }

    /// The start of a command line that reaches the same runs as this one.
    pub fn program(&self) -> String {
        let store = match self.store() {
            // A URL may hold a password, so it is never printed.
            Some(store) if store.contains("://") => None,
            Some(store) if variable("COUNTERSIGN_STORE").as_deref() == Some(store) => None,
            store => store,
        };
        program_with(store, self.owner())
    }
}

/// The program's name with these global options, quoted for a shell.
pub fn program_with(store: Option<&str>, owner: Option<&str>) -> String {
    let mut words = vec!["countersign"];
    if let Some(store) = store {
        words.extend(["--store", store]);
    }
    if let Some(owner) = owner {
        words.extend(["--owner", owner]);
    }
    CommandLine::Arguments(words.into_iter().map(str::to_owned).collect()).to_string()
}
