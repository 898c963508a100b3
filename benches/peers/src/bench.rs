//! What the measures share: a scratch folder, the script, and what is slow to make.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use countersign_benches::Script;
use tempfile::TempDir;

use crate::child::Job;

/// How many ended runs the large store holds.
pub const MANY_RUNS: usize = 10_000;

pub struct Bench {
    pub script: Script,
    pub postgres: Option<String>,
    /// Nothing in it is deleted before the end, since freeing files slows the making of new ones.
    scratch: TempDir,
    folders: usize,
    binary: Option<PathBuf>,
    large_store: Option<FilledStore>,
}

/// A store of ended runs, and what the process that made them took.
#[derive(Clone)]
pub struct FilledStore {
    pub folder: PathBuf,
    pub peak_kb: f64,
}

impl Bench {
    pub fn new(postgres: Option<String>) -> Result<Self> {
        let (script, scratch) =
            (Script::review_loop(), TempDir::with_prefix("countersign-peers-")?);
        Ok(Self { script, postgres, scratch, folders: 0, binary: None, large_store: None })
    }

    /// A new, empty folder.
    pub fn folder(&mut self) -> Result<PathBuf> {
        self.folders += 1;
        let folder = self.scratch.path().canonicalize()?.join(self.folders.to_string());
        std::fs::create_dir(&folder)?;
        Ok(folder)
    }

    /// The `countersign` program, built for release as a user would get it.
    pub fn binary(&mut self) -> Result<PathBuf> {
        let binary = self.binary.take().map_or_else(build_binary, Ok)?;
        Ok(self.binary.insert(binary).clone())
    }

    /// A store in which a process of its own has played `runs` runs, 64 at a time.
    pub fn filled_store(&mut self, runs: usize) -> Result<FilledStore> {
        let folder = self.folder()?;
        let printed = output(&mut Job::Fill { store: folder.clone(), runs }.command()?)?;
        Ok(FilledStore { folder, peak_kb: printed.trim().parse()? })
    }

    pub fn large_store(&mut self) -> Result<FilledStore> {
        let store = self.large_store.take().map_or_else(|| self.filled_store(MANY_RUNS), Ok)?;
        Ok(self.large_store.insert(store).clone())
    }
}

fn build_binary() -> Result<PathBuf> {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../../Cargo.toml");
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--quiet", "--release", "--package", "countersign-cli"]);
    cargo.args(["--message-format", "json-render-diagnostics", "--manifest-path", manifest]);
    let messages = output(&mut cargo)?;
    let executable = |line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    };
    messages.lines().rev().find_map(executable).context("cargo built no program")
}

/// Runs a command that must succeed, and returns what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let printed = String::from_utf8(output.stdout)?;
    let (status, complaint) = (output.status, String::from_utf8_lossy(&output.stderr));
    ensure!(status.success(), "{command:?} ended with {status}: {printed}{complaint}");
    Ok(printed)
}
