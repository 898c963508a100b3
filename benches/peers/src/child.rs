//! The work that has to be done in a process of its own. This program starts itself for it.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use countersign::{Engine, Globs, Utf8PathBuf};
use countersign_benches::{Player, Script};
use countersign_engine::host::work::{CacheUse, Coverage, WorkFolders};
use countersign_host::LocalFolders;

use crate::measures::AT_ONCE;
use crate::peers::duroxide::Duroxide;
use crate::timing::share_out;

#[derive(clap::Subcommand)]
pub enum Job {
    /// Plays runs on a default engine, and prints the peak of its memory in KB.
    #[command(hide = true)]
    Fill { store: PathBuf, runs: usize },
    /// Digests a work folder, and prints how many files differ from when this was first done.
    #[command(hide = true)]
    Digest { store: PathBuf, tree: PathBuf },
    /// Opens duroxide's database, and makes one advance of a run.
    #[command(hide = true)]
    Resume { folder: PathBuf, run: String, turn: usize },
}

impl Job {
    pub fn command(&self) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        match self {
            Self::Fill { store, runs } => command.arg("fill").arg(store).arg(runs.to_string()),
            Self::Digest { store, tree } => command.arg("digest").arg(store).arg(tree),
            Self::Resume { folder, run, turn } => {
                command.arg("resume").arg(folder).arg(run).arg(turn.to_string())
            }
        };
        Ok(command)
    }

    pub fn run(self) -> Result<()> {
        match self {
            Self::Fill { store, runs } => {
                let (engine, script) = (Engine::open(store)?, Script::review_loop());
                share_out(runs, &mut [(); AT_ONCE], |()| {
                    Player::play(&engine, &script);
                    Ok(())
                })?;
                println!("{}", peak_kb(std::process::id())?);
            }
            Self::Digest { store, tree } => println!("{}", count_changes(store, tree)?),
            Self::Resume { folder, run, turn } => {
                let duroxide = Duroxide::synced(&folder)?;
                duroxide.advance(&run, turn, &Script::review_loop().turns[turn])?;
                // An orderly shutdown is no part of an advance, so it is spared that.
                std::process::exit(0);
            }
        }
        Ok(())
    }
}

fn count_changes(store: PathBuf, tree: PathBuf) -> Result<usize> {
    let start_file = store.join("start.json");
    let folder = LocalFolders::new(Some(store.try_into()?)).open(&Utf8PathBuf::try_from(tree)?)?;
    let none = &Globs::default();
    let coverage = Coverage {
        leave_out: none,
        outputs: none,
        named: &Default::default(),
        protected: none,
        watched: none,
        is_test_file: &|_| false,
    };
    if !start_file.exists() {
        let start = folder.starting_point(&coverage, None, CacheUse::Update)?.files;
        std::fs::write(&start_file, serde_json::to_vec(&start)?)?;
    }
    let start = serde_json::from_slice(&std::fs::read(&start_file)?)?;
    Ok(folder.scan(&start, &coverage, CacheUse::Update)?.differing.len())
}

/// The most memory that a running process has had resident.
pub fn peak_kb(process: u32) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"));
    let status = status.context("this needs Linux")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("the system reports no peak of memory")?.trim().parse()?)
}
