//! Clocks and medians.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::Result;

/// How many seconds `work` takes.
pub fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_secs_f64())
}

/// How many seconds it takes to do `work` so many `times`.
pub fn seconds_for<T>(times: usize, mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    seconds(|| (0..times).try_for_each(|_| work().map(drop)))
}

/// Does `work` so many `times` in all, on a thread for each client.
pub fn share_out<C: Send>(
    times: usize,
    clients: &mut [C],
    work: impl Fn(&mut C) -> Result<()> + Sync,
) -> Result<()> {
    let taken = AtomicUsize::new(0);
    let serve = |client: &mut C| {
        while taken.fetch_add(1, Ordering::Relaxed) < times {
            work(client)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads: Vec<_> = clients.iter_mut().map(|one| scope.spawn(|| serve(one))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a client panicked"))
    })
}

/// The median of each side over so many `rounds`, after one round to warm up. A round measures
/// every side, so that they all meet the same machine.
pub fn medians<const SIDES: usize>(
    rounds: usize,
    mut round: impl FnMut() -> Result<[f64; SIDES]>,
) -> Result<[f64; SIDES]> {
    round()?;
    let samples = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|side| {
        let mut values: Vec<f64> = samples.iter().map(|sample| sample[side]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    }))
}
