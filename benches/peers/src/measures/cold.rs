//! What a new process takes, from its start to its exit.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use countersign::{Engine, RunId, View};
use countersign_benches::{Player, Turn};

use super::growth::LongRun;
use super::{Taken, ratio_of_times};
use crate::bench::{Bench, output};
use crate::child::Job;
use crate::peers::duroxide::Duroxide;
use crate::timing::{medians, seconds};

/// Advances the runs of one store with a `countersign submit` process for each reply.
struct CommandLine {
    binary: PathBuf,
    folder: PathBuf,
    engine: Engine,
}

/// A run, and the ticket that its last answer gave.
struct Place {
    run: RunId,
    ticket: String,
}

impl Place {
    fn of(view: &View) -> Result<Self> {
        let ticket = view.directive.as_ref().context("the run has ended")?.ticket;
        Ok(Self { run: view.run.clone(), ticket: ticket.to_string() })
    }
}

impl CommandLine {
    fn new(bench: &mut Bench) -> Result<Self> {
        let (binary, folder) = (bench.binary()?, bench.folder()?);
        Ok(Self { binary, engine: Engine::open(folder.join(".countersign"))?, folder })
    }

    /// Makes one advance, and returns the seconds that its process took.
    fn submit(&self, place: &mut Place, turn: &Turn) -> Result<f64> {
        fs::write(self.folder.join("reply.json"), &turn.reply)?;
        let mut command = Command::new(&self.binary);
        command.current_dir(&self.folder).env("COUNTERSIGN_STORE", ".countersign");
        command.args(["submit", place.run.as_str(), "--ticket", &place.ticket, "--json"]);
        command.args(["--as", turn.actor.name().as_str(), "--reply", "reply.json"]);
        let mut printed = String::new();
        let time = seconds(|| output(&mut command).map(|text| printed = text))?;

        let printed: serde_json::Value = printed.parse()?;
        let view = self.engine.run(place.run.as_str())?.view()?;
        ensure!(view.node() == turn.next, "the run is at {}, not {}", view.node(), turn.next);
        ensure!(printed["revision"] == view.revision.0, "the process printed another view");
        place.ticket = printed["directive"]["ticket"].as_str().unwrap_or_default().to_owned();
        Ok(time)
    }
}

pub fn cold_vs_duroxide(bench: &mut Bench) -> Taken {
    let command_line = CommandLine::new(bench)?;
    ratio_of_times(medians(5, || {
        let (folder, run) = (bench.folder()?, "run".to_owned());
        Duroxide::synced(&folder)?.start(std::slice::from_ref(&run))?;
        let mut place = Place::of(Player::start(&command_line.engine).view())?;
        let mut times = [0.0; 2];
        for (index, turn) in bench.script.turns.iter().enumerate() {
            let resume = Job::Resume { folder: folder.clone(), run: run.clone(), turn: index };
            let mut resume = resume.command()?;
            times[0] += command_line.submit(&mut place, turn)?;
            times[1] += seconds(|| output(&mut resume))?;
        }
        Ok(times.map(|time| time / bench.script.turns.len() as f64))
    })?)
}

pub fn cold_late_vs_early(bench: &mut Bench) -> Taken {
    let (command_line, long) = (CommandLine::new(bench)?, LongRun::new());
    let place = |index| Place::of(long.played_to(&command_line.engine, index).view());
    let (mut late_run, mut early_run) = (place(long.late.start)?, place(long.early.start)?);
    let mut turns = long.late.clone().zip(long.early.clone());
    ratio_of_times(medians(long.late.len() - 1, || {
        let (late, early) = turns.next().context("the stretch is over")?;
        Ok([
            command_line.submit(&mut late_run, &long.script.turns[late])?,
            command_line.submit(&mut early_run, &long.script.turns[early])?,
        ])
    })?)
}
