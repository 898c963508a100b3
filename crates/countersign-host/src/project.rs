//! The owner's files: where they are, and reading them.

use std::io::ErrorKind;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::input::Document;
use countersign_contract::{ErrorCode, Limits, Refusal};
use countersign_machine::Config;

use crate::git::GitWorktree;
use crate::{StoreFolders, read_input};

/// Where a project keeps its work, its configuration and its runs. The paths are absolute.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Project {
    /// The folder of the configuration file or, with none, the one where the search began.
    pub work_folder: Utf8PathBuf,
    /// The nearest `countersign.toml`.
    pub config_file: Option<Utf8PathBuf>,
    /// The project's `.countersign`, which names its store and holds the pages. It may not exist yet.
    /// The worktrees of a git repository share one.
    pub store_folder: Utf8PathBuf,
    /// Where that store keeps its journals, blobs and caches: under git's common folder, or outside git
    /// in the same folder.
    pub records_folder: Utf8PathBuf,
}

impl Project {
    /// Finds the project that the folder `from` is in. It reads no configuration and writes nothing.
    pub fn discover(from: &Utf8Path) -> Result<Self, Refusal> {
        let from = from
            .canonicalize_utf8()
            .and_then(
                |real| if real.is_dir() { Ok(real) } else { Err(ErrorKind::NotADirectory.into()) },
            )
            .map_err(|error| {
                let code = match error.kind() {
                    ErrorKind::NotFound => ErrorCode::NotFound,
                    _ => ErrorCode::Io,
                };
                let hint = "Work in a folder that exists, and whose path is UTF-8 text.";
                Refusal::new(code, format!("the folder {from:?} cannot be used: {error}"), hint)
            })?;
        // A broken link counts, so that it is reported, and its checks are not silently lost.
        let configured = from
            .ancestors()
            .find(|folder| folder.join(Config::FILE_NAME).symlink_metadata().is_ok());
        let work_folder = match (configured, GitWorktree::around(&from)) {
            // A worktree that is kept inside the main one borrows its configuration, not its files.
            (Some(folder), Some(checkout)) if checkout.main.as_deref() == Some(folder) => {
                checkout.root
            }
            _ => configured.unwrap_or(&from).to_owned(),
        };
        let store = StoreFolders::of_project(&work_folder);
        Ok(Self {
            store_folder: store.pages,
            records_folder: store.records,
            config_file: configured.map(|folder| folder.join(Config::FILE_NAME)),
            work_folder,
        })
    }

    /// Reads the configuration, or gives the default one if there is no file. A refusal lists every
    /// problem, each on its line.
    pub fn config(&self) -> Result<Config, Refusal> {
        let Some(path) = &self.config_file else { return Ok(Config::default()) };
        let limits = Limits::default();
        let document = read_input(path, "the configuration", limits.input_bytes, "input_bytes")
            .and_then(|bytes| {
                Document::parse(&bytes, &format!("the configuration {path:?}"), &limits)
            })
            .map_err(|mut refusal| {
                if refusal.code == ErrorCode::LimitExceeded {
                    refusal.hint =
                        "Make it smaller. The limits that it sets do not apply to itself.".into();
                }
                refusal
            })?;
        document.read(|config: Config, problems| {
            config.check(|_| false, problems);
            config
        })
    }
}
