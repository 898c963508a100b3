//! `work`: a worker that drives whichever runs in a shared store are ready for its roles.

mod board;
mod job;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use clap::Args;
use countersign::{Error, ErrorCode, Result, Role, RunId, StopSignal};
use serde_json::json;

use self::board::Board;
use self::job::Turnout;
use crate::cli::{AGENT_ROLES, one_of, period};
use crate::context::Context;
use crate::exit::Exit;
use crate::next_action::with_command;
use crate::output::{count, line, note};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long `--until-idle` waits for a store that is away. Without it, a worker waits for ever.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Debug, Args)]
pub struct Work {
    /// Take only directives for this role. Repeat it for each [default: every agent's role]
    #[arg(long, value_delimiter = ',', value_parser = one_of(AGENT_ROLES, Role::as_str))]
    role: Vec<Role>,
    /// How many runs to drive at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// Exit once nothing is ready for these roles, and no other worker holds such a directive
    #[arg(long)]
    until_idle: bool,
    /// How long a claim lasts between renewals, and so how long a dead worker holds a run up
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = period)]
    claim_time: Duration,
}

impl Work {
    pub fn run(self, context: &Context) -> Result<Exit> {
        context.refuse_if_launched()?;
        let engine = context.engine_with(|builder| builder.claim_time(self.claim_time))?;
        let roles = if self.role.is_empty() { AGENT_ROLES } else { &self.role };
        note(format_args!("Working on the runs in {}", engine.location()));
        let mut board = Board::new(engine, roles);
        self.dispatch(&mut board, context.stop())?;
        let (ended, aside) = (board.ended(), board.set_aside());
        let rows: Vec<_> = aside
            .iter()
            .map(|(run, error)| json!({ "run": run, "error": with_command(error) }))
            .collect();
        context.out.show(&json!({ "ended": ended, "set_aside": rows }), || {
            let why = aside
                .iter()
                .map(|(run, error)| format!("\n  {run}: {}", line(error.message(), 300)));
            let (ended, aside) = (count(ended, "run"), aside.len());
            format!("Drove {ended} to the end, and set {aside} aside.{}", why.collect::<String>())
        })?;
        Ok(context.done())
    }

    /// Keeps up to `--jobs` runs going until it is idle or is told to stop.
    fn dispatch(&self, board: &mut Board, stop: &StopSignal) -> Result<()> {
        let (sender, finished) = mpsc::channel();
        let mut running: HashMap<RunId, StopSignal> = HashMap::new();
        let (mut look_at, mut pause) = (Instant::now(), SHORTEST_PAUSE);
        let mut away_since = None;
        while !stop.is_stopped() {
            let has_room = running.len() < usize::from(self.jobs);
            if let Some(job) = has_room.then(|| board.take()).flatten() {
                let (id, signal, sender) = (job.id.clone(), job.stop.clone(), sender.clone());
                let drive = move || {
                    let turnout =
                        catch_unwind(AssertUnwindSafe(|| job.run())).unwrap_or_else(|_| {
                            let hint = "This is a fault in Countersign.";
                            Turnout::Stuck(Error::new(
                                ErrorCode::Unavailable,
                                "the driver panicked",
                                hint,
                            ))
                        });
                    _ = sender.send((job, turnout));
                };
                match std::thread::Builder::new().spawn(drive) {
                    Ok(_) => _ = running.insert(id, signal),
                    Err(error) => tracing::warn!(%error, "no thread could be started for a job"),
                }
                continue;
            }
            if has_room && look_at <= Instant::now() {
                let may_leave = self.until_idle && running.is_empty();
                let looked = board.look(|id| running.contains_key(id));
                match looked.and_then(|found| Ok((found, !found && may_leave && board.is_idle()?)))
                {
                    Ok((_, true)) => return Ok(()),
                    Ok((found, false)) => {
                        away_since.take().inspect(|_| note("The store is back."));
                        pause = if found { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
                    }
                    Err(error) => {
                        let since = *away_since.get_or_insert_with(|| {
                            note(format_args!("! waiting for the store: {}", error.message()));
                            Instant::now()
                        });
                        if may_leave && since.elapsed() > PATIENCE {
                            return Err(error);
                        }
                        pause = LONGEST_PAUSE.min(pause * 2);
                    }
                }
                look_at = Instant::now() + pause;
                continue;
            }
            if let Ok((job, turnout)) = finished.recv_timeout(SHORTEST_PAUSE) {
                running.remove(&job.id);
                board.record(job, turnout);
                look_at = Instant::now();
            }
        }
        running.values().for_each(StopSignal::stop);
        finished.iter().take(running.len()).for_each(|(job, turnout)| board.record(job, turnout));
        Ok(())
    }
}
