//! Starts the git commands that write: to the objects, an index, a branch or a worktree.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use crate::repository::{feed_and_wait, git_command};

/// One git command in the making.
pub(super) struct Git {
    command: Command,
    input: Vec<u8>,
    name: String,
}

impl Git {
    /// `git ARGUMENTS` in `folder`, where the arguments are separated by spaces. It runs no hook.
    pub(super) fn new(folder: &Path, arguments: &str) -> Self {
        let mut command = git_command();
        command.arg("-C").arg(folder);
        // A worktree is removed once its work has landed, so that work must be on the disk by then.
        for setting in ["core.fsmonitor=", "core.hooksPath=/dev/null", "core.fsync=committed"] {
            command.args(["-c", setting]);
        }
        Self::with_arguments(command, arguments)
    }

    /// The same, with the repository's hooks as its owner has them.
    pub(super) fn with_hooks(folder: &Path, arguments: &str) -> Self {
        let mut command = git_command();
        command.arg("-C").arg(folder);
        // These are meant for our own calls. A hook may fetch its tools, and print in any language.
        for name in ["GIT_ALLOW_PROTOCOL", "GIT_NO_LAZY_FETCH", "LC_ALL"] {
            match std::env::var_os(name) {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Self::with_arguments(command, arguments)
    }

    fn with_arguments(mut command: Command, arguments: &str) -> Self {
        command.args(arguments.split(' '));
        let is_name = |word: &&str| !word.starts_with('-') && !word.contains('=');
        let name = arguments.split(' ').find(is_name).unwrap_or_default().to_owned();
        Self { command, input: Vec::new(), name }
    }

    pub(super) fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub(super) fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Lets a brief command finish even if our whole process group is killed. Otherwise it could leave
    /// a lock on a branch or an index, which only a person may remove.
    pub(super) fn outliving_us(mut self) -> Self {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut self.command, 0);
        self
    }

    pub(super) fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// How it ended, whatever its exit status.
    pub(super) fn output(&mut self) -> io::Result<Output> {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = self.command.spawn().map_err(|error| {
            io::Error::other(format!("git could not be started: {error}. Is it on the PATH?"))
        })?;
        feed_and_wait(child, &self.input)
    }

    /// What it prints. It must succeed.
    pub(super) fn run(mut self) -> io::Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// The line that it prints. It must succeed.
    pub(super) fn line(self) -> io::Result<String> {
        Ok(text(&self.run()?))
    }

    /// The line that it prints, or `None` if its exit status says that there is no answer.
    pub(super) fn ask(mut self) -> io::Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(text(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    pub(super) fn failure(&self, output: &Output) -> io::Error {
        let said = text(&output.stderr);
        let said: Vec<&str> = said.lines().filter(|line| !line.is_empty()).take(8).collect();
        io::Error::other(format!("`git {}` failed: {:?}", self.name, said.join(" ")))
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

/// The items of a list that git printed with `-z`.
pub(super) fn items(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|item| !item.is_empty())
}
