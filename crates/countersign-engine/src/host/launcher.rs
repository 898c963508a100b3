use std::time::Duration;

use camino::Utf8Path;
use countersign_contract::{CheckName, Role};
use countersign_machine::CommandLine;

use crate::StopSignal;

/// How the line starts that a launcher puts between the head and the tail of a long output. The engine
/// finds the cut by it, and drops what is left of a secret there.
pub const CUT_NOTE_START: &str = "\n[… cut here:";

/// Runs the owner's commands: checks, agents and notifications. A closure from a [`Launch`] to a
/// [`LaunchEnd`] is one.
pub trait Launcher: Send + Sync + 'static {
    /// Runs the command to its end. When `launch.timeout` is over or `launch.stop` is given, it ends
    /// the command and all that the command started.
    fn launch(&self, launch: &Launch<'_>) -> LaunchEnd;
}

impl<F: Fn(&Launch<'_>) -> LaunchEnd + Send + Sync + 'static> Launcher for F {
    fn launch(&self, launch: &Launch<'_>) -> LaunchEnd {
        self(launch)
    }
}

/// Why a command is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose<'a> {
    /// It is the check of this name.
    Check(&'a CheckName),
    /// It is an agent, which answers a directive for this role.
    Agent(Role),
    /// It makes a new worktree ready for the checks.
    WorktreeSetup,
    /// It passes a notice on.
    Notification,
}

/// A command to run. To wrap it, copy this, change the copy, and pass that to another launcher.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// Why it is run.
    pub purpose: Purpose<'a>,
    /// The address of the store whose work this is, unless that is in memory. The engine sets it, so
    /// that a check, an agent and all that they start can be kept from making a user's move there.
    pub store: Option<&'a str>,
    /// The command.
    pub command: &'a CommandLine,
    /// Where it runs. `None` is the current folder.
    pub folder: Option<&'a Utf8Path>,
    /// Its standard input, which it need not read.
    pub input: &'a [u8],
    /// Variables to add to its environment. A check's make its test runner report each result, and
    /// may include this process's `PATH` with one of the `other_folders` in front.
    pub environment: &'a [(&'a str, &'a str)],
    /// Variables that it must not inherit.
    pub without_variables: &'a [&'a str],
    /// The folders that it needs besides `folder`, each under the same path, as in a container: where a
    /// check's reports go and, for a check in a scratch copy, the folder around the copy and the real
    /// work folder, whose installed packages the copy links to.
    pub other_folders: &'a [&'a Utf8Path],
    /// Variables that each name a private temporary file with this content, for as long as it runs.
    pub files: &'a [(&'a str, &'a [u8])],
    /// Whether standard error is kept apart from standard output.
    pub separate_errors: bool,
    /// How much of each stream is kept: its head and its tail.
    pub output_bytes: usize,
    /// After this long it is ended, with all that it started.
    pub timeout: Duration,
    /// When this is given it is ended, with all that it started.
    pub stop: &'a StopSignal,
    /// Is given all that it prints, as it prints it. A launcher that cannot do that may leave it uncalled.
    pub watcher: Option<&'a dyn OutputWatcher>,
}

/// One of a command's two streams of output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputStream {
    /// Standard output, with standard error unless that is kept apart.
    Output,
    /// Standard error, if that is kept apart.
    Errors,
}

/// Follows what a command prints while it runs.
pub trait OutputWatcher: std::fmt::Debug + Sync {
    /// Takes the next bytes of `stream`, which may end anywhere in a line or a character.
    fn printed(&self, stream: OutputStream, bytes: &[u8]);
}

impl<'a> Launch<'a> {
    /// A launch in the current folder, with no input, that keeps 64 KB of output.
    pub fn new(
        purpose: Purpose<'a>,
        command: &'a CommandLine,
        timeout: Duration,
        stop: &'a StopSignal,
    ) -> Self {
        Self {
            purpose,
            store: None,
            command,
            folder: None,
            input: &[],
            environment: &[],
            without_variables: &[],
            other_folders: &[],
            files: &[],
            separate_errors: false,
            output_bytes: 64 << 10,
            timeout,
            stop,
            watcher: None,
        }
    }

    /// The command as a program and its arguments, to put behind a wrapper. A shell line becomes `/bin/sh -c LINE`.
    pub fn arguments(&self) -> Vec<String> {
        self.command.arguments()
    }
}

/// How a command ended. Output is text, with what is not UTF-8 replaced and a mark where it was cut.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LaunchEnd {
    /// It ran to its end.
    Exited {
        /// Its exit status, or 128 plus the signal that ended it.
        status: i32,
        /// Its standard output, with its standard error unless that was kept apart.
        output: String,
        /// Its standard error, if that was kept apart.
        errors: String,
    },
    /// Its time ran out. This holds what it had printed.
    TimedOut(String),
    /// The stop signal was given.
    Stopped,
    /// It could not be started, or the shell did not find it or could not execute it. This says why.
    CannotStart(String),
}
