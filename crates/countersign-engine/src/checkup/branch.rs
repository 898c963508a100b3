//! What a branch has changed since its base, and the terms on which it is judged.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::input::Document;
use countersign_contract::{CheckName, Digest, ErrorCode, Globs, Limits};
use countersign_machine::{CheckSpec, Config, FileChange};
use countersign_suite::{Files, Layout, Role};

use super::{Base, CheckOptions, Terms};
use crate::files::{Patterns, changes_of_branch};
use crate::host::work::{CacheUse, Content, StartingFiles, WorkFolder};
use crate::judging::{FindContents, Versions, Work};
use crate::{Engine, Error, Result};

/// How large a changed file's content in the base may be.
const MOST_BYTES: usize = 512 << 20;

/// With no base, the files as they are count as the start.
pub(super) struct Branch<'a> {
    path: &'a Utf8Path,
    folder: Arc<dyn WorkFolder>,
    start: StartingFiles,
    changes: Vec<FileChange>,
    pub base: Option<Base>,
}

impl<'a> Branch<'a> {
    pub fn open(
        engine: &Engine,
        path: &'a Utf8Path,
        options: &CheckOptions<'_>,
    ) -> Result<(Self, Config, Terms)> {
        let (folder, base) = (engine.open_work_folder(path)?, options.base.as_deref());
        // The branch's own configuration must not decide which of its files are seen.
        let mut branch = Self::scan(path, folder, base, &Config::default())?;
        let (mut config, mut terms) = branch.configuration(engine, options)?;
        for name in engine.parts().checks.keys() {
            config.checks.entry(name.clone()).or_default();
        }
        if let Some(command) = &options.command {
            config.checks = [("tests".into(), CheckSpec::command(command.clone()))].into();
            terms = Terms::Command;
        }
        engine.check_config(&config)?;
        if config.checks.is_empty() {
            let message = format!("no check is configured or could be found in `{path}`");
            let hint = "Go to the top of the project, name the command that tests it, or put a check in countersign.toml.";
            return Err(Error::new(ErrorCode::NotFound, message, hint));
        }
        if base.is_some() {
            branch = Self::scan(path, branch.folder, base, &config)?;
        }
        Ok((branch, config, terms))
    }

    fn scan(
        path: &'a Utf8Path,
        folder: Arc<dyn WorkFolder>,
        base: Option<&str>,
        config: &Config,
    ) -> Result<Self> {
        let patterns = patterns_of(config);
        let start = starting_point_at(&*folder, &patterns, base)?;
        let Some(revision) = base else {
            return Ok(Self { path, folder, start, changes: Vec::new(), base: None });
        };
        let mut changes = changes_of_branch(&*folder, &start, &patterns, config)?.changes;
        // No commit says when an ignored file came. One that steers the tests is taken to be the branch's.
        for path in &start.ignored {
            if Layout::role_by_name(path) == Some(Role::SetUp) {
                let added = FileChange::new(path, None, start.files.get(path).copied());
                changes.push(FileChange { ignored: true, ..added });
            }
        }
        let commit = start.git.as_ref().and_then(|git| git.commit.clone()).unwrap_or_default();
        let base = Some(Base::new(revision, commit, changes.len()));
        Ok(Self { path, folder, start, changes, base })
    }

    /// The engine's configuration, unless the branch may have written it. What the base says or
    /// suggests comes before what the branch does.
    fn configuration(
        &self,
        engine: &Engine,
        options: &CheckOptions<'_>,
    ) -> Result<(Config, Terms)> {
        if let Some(terms) = &options.terms {
            return Ok(((**terms).clone(), Terms::Base));
        }
        let find_contents = |wanted: &[(&str, Digest)]| self.contents(wanted);
        let versions = Versions::list(self.work(&find_contents), &Config::default())
            .map_err(|error| Error::io("list the files", &error))?;
        let guess = |files: &dyn Files| {
            options.guess.as_ref().map(|guess| guess(files)).filter(|it| !it.checks.is_empty())
        };
        if let Some(base) = &self.base {
            let is_changed = self.changes.iter().any(|change| change.path == Config::FILE_NAME);
            if !is_changed && !engine.config()?.checks.is_empty() {
                return Ok(((*engine.config()?).clone(), Terms::Configured));
            }
            if let Some(bytes) = versions.starting().read(Config::FILE_NAME) {
                let is_code = |name: &CheckName| engine.parts().checks.contains_key(name);
                return Ok((read_configuration(&bytes, &base.revision, is_code)?, Terms::Base));
            }
            if let Some(config) = guess(&versions.starting()) {
                return Ok((config, Terms::GuessedFromBase));
            }
        }
        let own = (*engine.config()?).clone();
        if own.checks.is_empty()
            && versions.current().read(Config::FILE_NAME).is_none()
            && let Some(config) = guess(&versions.current())
        {
            return Ok((config, Terms::Guessed));
        }
        Ok((own, Terms::Configured))
    }

    pub fn work<'b>(&'b self, find_contents: &'b FindContents<'b>) -> Work<'b> {
        let Self { path, folder, start, changes, .. } = self;
        Work { path, folder: &**folder, start, changes, find_contents }
    }

    /// Contents of the base's files.
    pub fn contents(&self, wanted: &[(&str, Digest)]) -> BTreeMap<Digest, Content> {
        let Some(base) = &self.base else { return BTreeMap::new() };
        self.folder.committed(&base.commit, wanted, MOST_BYTES).unwrap_or_else(|error| {
            tracing::warn!(%error, "the base's files cannot be read");
            BTreeMap::new()
        })
    }
}

/// What `config` makes of a folder, where there is no contract.
pub(crate) fn patterns_of(config: &Config) -> Patterns {
    let protected = Globs::of(&config.protected);
    Patterns::new(config, protected, Default::default())
}

/// The files as they are or, with `base`, as they are in its merge base with `HEAD`.
pub(crate) fn starting_point_at(
    folder: &dyn WorkFolder,
    patterns: &Patterns,
    base: Option<&str>,
) -> Result<StartingFiles> {
    match folder.starting_point(&patterns.coverage(), base, CacheUse::Read) {
        Ok(point) => Ok(point.files),
        Err(error) if error.kind() == ErrorKind::InvalidInput => {
            let hint = "The base is a branch or commit that shares its history with this checkout.";
            Err(Error::new(ErrorCode::InvalidInput, error.to_string(), hint))
        }
        Err(error) => Err(Error::io("digest the work folder", &error)),
    }
}

/// Reads the configuration that `revision` has. `is_code` says which checks need no command.
pub(crate) fn read_configuration(
    bytes: &[u8],
    revision: &str,
    is_code: impl Fn(&CheckName) -> bool,
) -> Result<Config> {
    let what = format!("the {} of `{revision}`", Config::FILE_NAME);
    let document = Document::parse(bytes, &what, &Limits::default())?;
    let config = document.read(|config: Config, problems| {
        config.check(is_code, problems);
        config
    })?;
    Ok(config)
}
