use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// With fewer items than this for it, a thread costs more than it saves.
const ITEMS_FOR_A_THREAD: usize = 8;
const MOST_THREADS: usize = 8;

/// Does `work` for each item, on several threads if there are many, and keeps their order.
pub(super) fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let wanted = (items.len() / ITEMS_FOR_A_THREAD).min(MOST_THREADS);
    if wanted < 2 {
        return items.iter().map(work).collect();
    }
    let threads = thread::available_parallelism().map_or(1, |cores| wanted.min(cores.get()));
    let next = AtomicUsize::new(0);
    let take = || {
        let index = next.fetch_add(1, Ordering::Relaxed);
        Some((index, work(items.get(index)?)))
    };
    let share = || std::iter::from_fn(take).collect::<Vec<_>>();
    let mut done = thread::scope(|scope| {
        // The share of a thread that cannot be started falls to the others.
        let start = |_| thread::Builder::new().spawn_scoped(scope, share).ok();
        let others: Vec<_> = (1..threads).filter_map(start).collect();
        let mut done = share();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
