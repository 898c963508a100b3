use std::io;
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8Path;
use countersign_machine::CommandLine;

use crate::{StopSignal, WorkFolder};

/// The machine that an engine runs on. The engine itself touches no file and starts no process.
pub trait Host: Send + Sync + 'static {
    /// The work folder at the absolute `path`. It fails if this machine has no such folder.
    fn work_folder(&self, path: &Utf8Path) -> io::Result<Arc<dyn WorkFolder>>;

    /// Runs one of the owner's commands to its end: a check, an agent or a notification.
    fn launch(&self, launch: &Launch<'_>) -> LaunchEnd;

    /// This process's environment variables, whose values are kept out of bundles.
    fn environment(&self) -> Vec<(String, String)>;

    /// A token for this process, which goes into its claims.
    fn holder(&self) -> String;

    /// Whether the process with this token is known to be dead, so that its claims need not be waited out.
    fn is_gone(&self, holder: &str) -> bool;

    /// Says that a page at `path` below `workspace` will be written if the change in hand is stored.
    /// A host may make its folders meanwhile. It must not wait, nor write the page.
    fn expect_page(&self, _workspace: &Utf8Path, _path: &Utf8Path) {}

    /// Writes readable pages, each a relative path and its text, below `workspace`. It does not sync them.
    fn write_pages(&self, workspace: &Utf8Path, pages: &[(String, String)]) -> io::Result<()>;

    /// The paths and bytes of the pages below `workspace`: every file but the journal and those
    /// whose names start with a dot. A link or special file reads as empty.
    fn read_pages(&self, workspace: &Utf8Path) -> io::Result<Vec<(String, Vec<u8>)>>;
}

/// A command to run.
#[derive(Debug, Clone, Copy)]
pub struct Launch<'a> {
    /// The command.
    pub command: &'a CommandLine,
    /// Where it runs. `None` is the current folder.
    pub folder: Option<&'a Utf8Path>,
    /// Its standard input, which it need not read.
    pub input: &'a [u8],
    /// Variables to add to its environment.
    pub environment: &'a [(&'a str, &'a str)],
    /// Variables that each name a private temporary file with this content, for as long as it runs.
    pub files: &'a [(&'a str, &'a [u8])],
    /// Whether standard error is kept apart from standard output.
    pub separate_errors: bool,
    /// How much of each stream is kept: its head and its tail.
    pub output_bytes: usize,
    /// After this long its whole process group is ended.
    pub timeout: Duration,
    /// When this is given its whole process group is ended.
    pub stop: &'a StopSignal,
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
