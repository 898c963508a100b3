//! A command's process group, which ends when it is dropped or when this process dies.

use std::io::{self, PipeReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

use process_wrap::std::{ChildWrapper, CommandWrap, ProcessGroup};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use super::SHELL;

pub(super) struct Group {
    leader: Box<dyn ChildWrapper>,
    /// `None` once the group has been killed.
    watchdog: Option<Watchdog>,
    waiter: Option<JoinHandle<()>>,
}

impl Group {
    /// Starts `command` as the leader of a new group. The pipe closes when the leader has exited.
    pub(super) fn start(command: Command) -> io::Result<(Self, PipeReader)> {
        let (exited, while_running) = io::pipe()?;
        let mut watchdog = Watchdog::start()?;
        let leader = CommandWrap::from(command).wrap(ProcessGroup::leader()).spawn()?;
        let id = leader.id();
        let watched = watchdog.watch(id);
        let mut group = Self { leader, watchdog: Some(watchdog), waiter: None };
        watched?;
        let id = Pid::from_raw(id.cast_signed()).ok_or(io::ErrorKind::InvalidData)?;
        // The leader is left uncollected, so that its id names our group for as long as we signal it.
        group.waiter = Some(thread::Builder::new().spawn(move || {
            let exit = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = retry_on_intr(|| waitid(WaitId::Pid(id), exit));
            drop(while_running);
        })?);
        Ok((group, exited))
    }

    /// Asks every process to end. One that is suspended must be woken to get the signal.
    pub(super) fn terminate(&self) {
        for signal in [Signal::TERM, Signal::CONT] {
            // This fails only where nobody is left whom we may signal.
            let _ = self.leader.signal(signal.as_raw());
        }
    }

    /// Kills what is left, and gives the leader's exit status, or 128 plus the signal that ended it.
    pub(super) fn end(&mut self) -> io::Result<i32> {
        if let Some(watchdog) = self.watchdog.take() {
            let _ = self.leader.start_kill();
            // The leader may have moved to another group.
            let _ = self.leader.inner_mut().start_kill();
            drop(watchdog);
        }
        let _ = self.waiter.take().map(JoinHandle::join);
        let status = self.leader.wait()?;
        Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

/// A shell that kills a group when its input closes, as it does however this process dies.
/// Dropping it calls it off.
struct Watchdog(Child);

impl Watchdog {
    fn start() -> io::Result<Self> {
        let script = r#"read -r group || exit; read -r _; kill -s KILL -- "-$group""#;
        let mut shell = Command::new(SHELL);
        // In a group of its own, it outlives a signal that is sent to all of ours.
        shell.args(["-c", script]).env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    fn watch(&mut self, group: u32) -> io::Result<()> {
        let input = self.0.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(format!("{group}\n").as_bytes())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
