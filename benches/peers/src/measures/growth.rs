//! Whether an advance slows as its run grows, or a listing as the store does.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use countersign::{Engine, Filter};
use countersign_benches::{Player, Script};

use super::{Taken, ratio_of_times, reading};
use crate::bench::{Bench, MANY_RUNS};
use crate::timing::{medians, seconds};

/// A plan of 2,000 steps, and two stretches of its script that hold the same kinds of advance.
pub struct LongRun {
    pub script: Script,
    /// Steps 1,982 to 1,999. The next step is the last, whose review leads to other work.
    pub late: Range<usize>,
    /// Steps 2 to 19.
    pub early: Range<usize>,
}

impl LongRun {
    pub fn new() -> Self {
        let script = Script::with_steps(2000);
        let stretch = |first| script.turns_before(first)..script.turns_before(first + 18);
        Self { late: stretch(1982), early: stretch(2), script }
    }

    /// A new run that has come to the advance at `index`.
    pub fn played_to(&self, engine: &Engine, index: usize) -> Player {
        let mut player = Player::start(engine);
        player.advance(&self.script.turns[..index]);
        player
    }

    /// The mean seconds of a late and an early advance, which two runs make by turns.
    fn time_open(&self, engine: &Engine) -> Result<[f64; 2]> {
        let mut players = [&self.late, &self.early].map(|from| self.played_to(engine, from.start));
        let mut times = [0.0; 2];
        for (late, early) in self.late.clone().zip(self.early.clone()) {
            for (side, index) in [late, early].into_iter().enumerate() {
                times[side] += seconds(|| {
                    players[side].advance(&self.script.turns[index..=index]);
                    Ok(())
                })?;
            }
        }
        Ok(times.map(|time| time / self.late.len() as f64))
    }
}

/// The worse of two engines: the disk's time could hide growth in memory, and memory has no pages.
pub fn late_vs_early(bench: &mut Bench) -> Taken {
    let (long, on_disk) = (LongRun::new(), Engine::open(bench.folder()?)?);
    let memory = medians(15, || long.time_open(&Engine::in_memory()))?;
    let default = medians(5, || long.time_open(&on_disk))?;
    let ratio = |[late, early]: [f64; 2]| late / early;
    let show = |[late, early]: [f64; 2]| format!("{:.1} ÷ {:.1} µs", late * 1e6, early * 1e6);
    let from = format!("{} in memory, {} by default", show(memory), show(default));
    reading(ratio(memory).max(ratio(default)), from)
}

pub fn list_growth(bench: &mut Bench) -> Taken {
    const LIVE_RUNS: usize = 10;
    let (small, large) = (bench.filled_store(MANY_RUNS / 10)?.folder, bench.large_store()?.folder);
    for store in [&small, &large] {
        let engine = Engine::open(store)?;
        (0..LIVE_RUNS).for_each(|_| Player::start(&engine).advance(&bench.script.turns[..15]));
    }
    // A new engine each time, which remembers nothing.
    let list = |store: &Path| {
        seconds(|| {
            let listed = Engine::open(store)?.list(&Filter::live())?;
            ensure!(listed.len() == LIVE_RUNS && listed.iter().all(|run| run.view.is_ok()));
            Ok(())
        })
    };
    ratio_of_times(medians(51, || Ok([list(&large)?, list(&small)?]))?)
}
