//! Finding and ending what a launch has started, in whichever process group or session it now is.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::table::{self, Process};
use super::tag::Tag;

/// A process may start another between being found and being killed, so killing is repeated. It must
/// end even if one cannot die, as in a wait for a disk.
const MOST_ROUNDS: usize = 100;
const BETWEEN_ROUNDS: Duration = Duration::from_millis(2);

pub(super) struct Descendants {
    leader: u32,
    tag: Tag,
    /// Those that were found before. One with no tag could not be found again once its parent has ended.
    known: HashSet<u32>,
    /// Once none is left, none can come.
    are_gone: bool,
}

impl Descendants {
    pub fn of(leader: u32, tag: Tag) -> Self {
        Self { leader, tag, known: HashSet::from([leader]), are_gone: false }
    }

    /// Sends the `signals` to those that have left the leader's group.
    pub fn signal_outside_the_group(&mut self, signals: &[Signal]) {
        for process in self.living() {
            if process.group != self.leader {
                for signal in signals {
                    send(&process, *signal);
                }
            }
        }
    }

    /// Kills all that we may, and waits until they are dead.
    pub fn kill(&mut self) {
        for _ in 0..MOST_ROUNDS {
            let mut has_killed = false;
            for process in self.living() {
                has_killed |= send(&process, Signal::KILL);
            }
            if !has_killed {
                return;
            }
            thread::sleep(BETWEEN_ROUNDS);
        }
    }

    fn living(&mut self) -> Vec<Process> {
        if self.are_gone {
            return Vec::new();
        }
        let mut processes = table::started_since(self.leader);
        // A child may be listed before its parent, so go round until nobody is added.
        loop {
            let count = self.known.len();
            for process in &processes {
                if process.tag == Some(self.tag)
                    || process.group == self.leader
                    || self.known.contains(&process.parent)
                {
                    self.known.insert(process.id);
                }
            }
            if self.known.len() == count {
                break;
            }
        }
        processes.retain(|process| self.known.contains(&process.id) && !process.ended);
        self.are_gone = processes.is_empty();
        processes
    }
}

/// Says whether the signal was sent. It is not to a process that has gone, or is another user's.
fn send(process: &Process, signal: Signal) -> bool {
    Pid::from_raw(process.id.cast_signed()).is_some_and(|id| kill_process(id, signal).is_ok())
}
