//! Keeping the store's credentials from what is launched, and secrets out of what is stored or shown.

mod commands;
mod env_file;
mod launcher;
mod masker;
mod names;
mod reply;
mod shapes;
#[cfg(test)]
mod tests;
mod watcher;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use camino::Utf8Path;
use countersign_contract::input::Document;
use countersign_contract::{CheckName, Digest, Limits, RunId};
use countersign_machine::{CommandLine, Config};
use countersign_store::{Location, Store};
use percent_encoding::percent_decode_str;

pub(crate) use self::commands::RealCommands;
pub use self::commands::{mask_command, mask_config};
pub(crate) use self::launcher::MaskingLauncher;
pub use self::masker::{Masker, SecretValues};
use self::names::Named;
use crate::host::{Host, Launch, POSTGRES_CREDENTIALS, Purpose};
use crate::{Engine, Parts, lock};

const MARKER: &str = "[masked]";
/// What `[masked]` and `[masked:NAME]` have in common.
const MARKER_START: &str = "[masked";
const STORE_ADDRESS: &str = "COUNTERSIGN_STORE";

/// Whether something in `text` has been masked.
pub(crate) fn has_marker(text: &str) -> bool {
    text.contains(MARKER_START)
}

/// What one engine knows of secrets.
pub(crate) struct Secrets {
    host: Host,
    store: Arc<dyn Store>,
    config: Option<Arc<Config>>,
    /// The values and masker that hold in every folder. They are made when they are first needed.
    everywhere: OnceLock<(SecretValues, Arc<Masker>)>,
    /// The real commands of the runs for which the host keeps none.
    in_memory: Mutex<HashMap<String, RealCommands>>,
}

impl Engine {
    /// A masker for the secrets of this process's variables, of the store, of the configured
    /// commands, and of the `.env` files that `folder` has now.
    pub fn masker(&self, folder: Option<&Utf8Path>) -> Arc<Masker> {
        self.secrets().masker(folder, None, None)
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.shared.secrets
    }
}

impl Secrets {
    pub fn new(parts: &Parts) -> Self {
        Self {
            host: parts.host.clone(),
            store: parts.store.clone(),
            config: parts.config.clone().ok(),
            everywhere: OnceLock::new(),
            in_memory: Mutex::default(),
        }
    }

    /// Like [`Engine::masker`], and also for the secrets in the commands of `run`, and in `command`.
    pub fn masker(
        &self,
        folder: Option<&Utf8Path>,
        run: Option<&str>,
        command: Option<&CommandLine>,
    ) -> Arc<Masker> {
        let (values, masker) = self.everywhere.get_or_init(|| {
            let values = self.values_everywhere();
            (values.clone(), Arc::new(Masker::new(values)))
        });
        let env_files = folder.map(|it| self.host.secrets.env_files(it)).unwrap_or_default();
        let of_run = run.map(|run| self.kept_for(run)).unwrap_or_default();
        let mut commands: Vec<_> = of_run.iter().chain(command).collect();
        commands.retain(|command| mask_command(command) != **command);
        if env_files.is_empty() && commands.is_empty() {
            return masker.clone();
        }
        let mut values = values.clone();
        for file in env_files {
            values.add_env_file(&file);
        }
        for command in commands {
            values.add_command(command);
        }
        Arc::new(Masker::new(values))
    }

    fn values_everywhere(&self) -> SecretValues {
        let mut values = SecretValues::new();
        let mut environment = self.host.processes.environment();
        // A value that two variables hold is then masked under the same name each time.
        environment.sort_unstable();
        for (name, value) in environment {
            values.add_variable(&name, &value);
        }
        for password in self.store.passwords() {
            values.add("", &password);
        }
        for command in self.configured().iter() {
            values.add_command(command);
        }
        values
    }

    /// The variables of this process that would let a command into the store, or act as one of its users.
    fn withheld_variables(&self) -> Vec<String> {
        let environment = self.host.processes.environment();
        let is_postgres = |address: &str| {
            address.starts_with("postgres://") || address.starts_with("postgresql://")
        };
        // A checkup opens no store, but the variable still says whose credentials these are.
        let uses_postgres = is_postgres(&self.store.location().to_string())
            || environment.iter().any(|(name, value)| name == STORE_ADDRESS && is_postgres(value));
        let passwords = self.store.passwords();
        let is_password = |text: &str| {
            let decoded = percent_decode_str(text).decode_utf8_lossy();
            passwords.iter().any(|password| *password == text || *password == decoded)
        };
        let mut withheld = Vec::new();
        for (name, value) in environment {
            let has_secret_name = Named::of(&name) == Named::Secret;
            if (name == STORE_ADDRESS && value.contains("://"))
                || (name.starts_with("COUNTERSIGN_") && has_secret_name)
                || (uses_postgres && POSTGRES_CREDENTIALS.contains(&name.as_str()))
                || (has_secret_name && is_password(&value))
                || shapes::in_text(&value).into_iter().any(|place| is_password(&value[place]))
            {
                withheld.push(name);
            }
        }
        withheld
    }

    /// `config` as a run pins it, and the commands that were masked for that.
    ///
    /// The checks that are `given` for one run are put together by a program, perhaps from its
    /// variables. Nothing compares them with a file, so they lose known values too.
    pub fn pin(
        &self,
        config: Arc<Config>,
        given: &[CheckName],
        folder: Option<&Utf8Path>,
    ) -> (Arc<Config>, RealCommands) {
        let mut pinned = Config::clone(&config);
        let real = RealCommands::take_from(&mut pinned, |key, command| {
            match key.strip_prefix("checks.") {
                Some(name) if given.iter().any(|given| given.as_str() == name) => {
                    self.masker(folder, None, None).mask_command(command)
                }
                _ => mask_command(command),
            }
        });
        if real.is_empty() { (config, real) } else { (Arc::new(pinned), real) }
    }

    /// Keeps the `real` commands of `run` outside its record. Those that it pinned in their masked form
    /// are taken from the run that it has them `from`.
    pub fn keep(
        &self,
        run: &RunId,
        real: &RealCommands,
        from: Option<&RunId>,
        folder: Option<&Utf8Path>,
    ) {
        if real.is_empty() {
            return;
        }
        let earlier = from.map(|from| self.kept_for(from.as_str())).unwrap_or_default();
        let real = real.clone().or_else_from(&earlier);
        if self.store.location() != Location::Memory {
            let bytes = serde_json::to_vec(&real).unwrap_or_default();
            match self.host.secrets.keep(self.key_of(run.as_str()), &bytes, folder) {
                Ok(()) => {
                    lock(&self.in_memory).remove(run.as_str());
                    return;
                }
                Err(error) => tracing::warn!(%run, %error, "only this process has its secrets"),
            }
        }
        lock(&self.in_memory).insert(run.to_string(), real);
    }

    /// Deletes what was kept for `run`.
    pub fn forget(&self, run: &RunId) {
        lock(&self.in_memory).remove(run.as_str());
        self.host.secrets.forget(self.key_of(run.as_str()));
    }

    fn key_of(&self, run: &str) -> Digest {
        Digest::of_parts([self.store.location().to_string().as_bytes(), run.as_bytes()])
    }

    fn kept_for(&self, run: &str) -> RealCommands {
        if let Some(real) = lock(&self.in_memory).get(run) {
            return real.clone();
        }
        let bytes = self.host.secrets.kept(self.key_of(run)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    fn configured(&self) -> RealCommands {
        self.config.as_deref().map(RealCommands::of).unwrap_or_default()
    }

    /// The command that `launch` has in its masked form: as it was pinned on this machine, or else a
    /// configured one that differs from it in nothing but its secrets.
    fn real_command(&self, launch: &Launch<'_>, run: Option<&str>) -> Option<CommandLine> {
        let in_folder = launch.folder.and_then(|folder| self.config_in(folder));
        let sources = [
            run.map(|run| self.kept_for(run)).unwrap_or_default(),
            in_folder.as_ref().map(RealCommands::of).unwrap_or_default(),
            self.configured(),
        ];
        let found = sources.iter().find_map(|real| real.find(launch.purpose, launch.command));
        // A preset's arguments quote the checks that its agent may run, and those stay masked.
        let quotes_checks = matches!(launch.purpose, Purpose::Agent(_))
            && sources.iter().any(|real| !real.is_empty());
        if found.is_none() && quotes_checks { Some(launch.command.clone()) } else { found }
    }

    fn config_in(&self, folder: &Utf8Path) -> Option<Config> {
        let limits = Limits::default();
        let folder = self.host.work_folders.open(folder).ok()?;
        let bytes = folder.read(Config::FILE_NAME, limits.input_bytes).ok()??;
        let document = Document::parse(&bytes, "the configuration", &limits).ok()?;
        document.read(|config: Config, _| config).ok()
    }
}
