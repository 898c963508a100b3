//! A command's processes, which end when this is dropped or when this process dies.

use std::io::{self, PipeReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::SHELL;
use super::descendants::Descendants;
use super::tag::{Tag, VARIABLE};

/// The `$0` of a watchdog. Its arguments are the group and the tag.
pub(super) const WATCHDOG_NAME: &str = "countersign-watchdog";

pub(super) struct Group {
    leader: Child,
    /// `None` if only the group itself is ended.
    descendants: Option<Descendants>,
    watchdog: Option<Watchdog>,
    waiter: Option<JoinHandle<()>>,
    is_killed: bool,
}

impl Group {
    /// Starts `command` as the leader of a new group. With a `tag`, what leaves the group is ended too.
    /// The pipe closes when the leader has exited.
    ///
    /// The command must start nothing until this has returned, since nothing would tag or watch that.
    pub(super) fn start(mut command: Command, tag: Option<Tag>) -> io::Result<(Self, PipeReader)> {
        let (exited, while_running) = io::pipe()?;
        if let Some(tag) = tag {
            tag.put_on_command(&mut command);
        }
        let leader = command.process_group(0).spawn()?;
        let id = Pid::from_child(&leader);
        if let Some(tag) = tag {
            tag.put_on_process(id);
        }
        let descendants = tag.map(|tag| Descendants::of(leader.id(), tag));
        let mut group =
            Self { leader, descendants, watchdog: None, waiter: None, is_killed: false };
        group.watchdog = Some(Watchdog::start(group.leader.id(), tag)?);
        // The leader is left uncollected, so that its id names our group for as long as we signal it.
        group.waiter = Some(thread::Builder::new().spawn(move || {
            let exit = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = retry_on_intr(|| waitid(WaitId::Pid(id), exit));
            drop(while_running);
        })?);
        Ok((group, exited))
    }

    /// Asks every process to end. One that is suspended must be woken to get the signal.
    pub(super) fn terminate(&mut self) {
        let signals = [Signal::TERM, Signal::CONT];
        // These come first, while their parents in the group still show whose they are.
        if let Some(descendants) = &mut self.descendants {
            descendants.signal_outside_the_group(&signals);
        }
        for signal in signals {
            self.signal_group(signal);
        }
    }

    /// Kills what is left, and gives the leader's exit status, or 128 plus the signal that ended it.
    pub(super) fn end(&mut self) -> io::Result<i32> {
        if !self.is_killed {
            self.is_killed = true;
            self.signal_group(Signal::KILL);
            // The leader may have moved to another group.
            let _ = self.leader.kill();
            if let Some(descendants) = &mut self.descendants {
                descendants.kill();
            }
            self.watchdog = None;
        }
        let _ = self.waiter.take().map(JoinHandle::join);
        let status = self.leader.wait()?;
        Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
    }

    fn signal_group(&self, signal: Signal) {
        // This fails only where nobody is left whom we may signal.
        let _ = kill_process_group(Pid::from_child(&self.leader), signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

/// A shell that kills a launch when its input closes, as it does however this process dies.
/// Dropping it calls it off.
struct Watchdog(Child);

impl Watchdog {
    fn start(group: u32, tag: Option<Tag>) -> io::Result<Self> {
        let list_tagged = if cfg!(target_os = "linux") {
            r#"grep -ls "^Max file locks  *$2 " /proc/[0-9]*/limits | cut -d / -f 3"#.to_owned()
        } else {
            format!(r#"ps axeww -o pid= -o command= | awk "/ {VARIABLE}[=]$2/ {{ print \$1 }}""#)
        };
        // It ignores TERM so that it can still clear up when a launch around this process is ended.
        let script = format!(
            r#"trap '' TERM; read -r _; kill -s KILL -- "-$1"; [ "$2" ] || exit; for _ in 1 2 3 4 5; do kill -s KILL $({list_tagged}); done"#
        );
        let mut shell = Command::new(SHELL);
        shell.args(["-c", &script, WATCHDOG_NAME, &group.to_string()]);
        shell.args(tag.map(|tag| tag.to_string()));
        // In a group of its own, it outlives a signal that is sent to all of ours.
        shell.env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
