//! The work that has to be done in a process of its own. This program starts itself for it.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use countersign::{Engine, Globs, Utf8PathBuf};
use countersign_benches::{Player, Script};
use countersign_engine::host::{CacheUse, Scan, WorkFolders};
use countersign_host::LocalFolders;

use crate::measures::AT_ONCE;
use crate::peers::duroxide::Duroxide;
use crate::timing::share_out;

#[derive(clap::Subcommand)]
pub enum Job {
    /// Plays runs on a default engine, and prints the peak of its memory in KB.
    #[command(hide = true)]
    Fill { store: PathBuf, runs: usize },
    /// Digests a work folder, and prints how many files it has.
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
                println!("{}", peak_kb()?);
            }
            Self::Digest { store, tree } => {
                let host = LocalFolders::new(Some(store.try_into()?));
                let (rules, leave_out, always) = Default::default();
                let leave_out: &Globs = &leave_out;
                let scan = Scan { starting_rules: Some(&rules), leave_out, always: &always, cache: CacheUse::Update };
                let snapshot = host.open(&Utf8PathBuf::try_from(tree)?)?.scan(&scan)?;
                println!("{}", snapshot.files.len());
            }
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

fn peak_kb() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status").context("this needs Linux")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("the system reports no peak of memory")?.trim().parse()?)
}
