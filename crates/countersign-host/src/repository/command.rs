//! Starts git so that it takes no optional lock, runs no hook and uses no network.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Output, Stdio};
use std::thread;

use super::Repository;

/// These would point git at other files than the checkout's, as they do when a hook starts us, or
/// change how it reads a path.
const STEERING_VARIABLES: [&str; 15] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_CEILING_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Git, with nothing in its environment that would lead it astray or to the network.
pub(crate) fn git_command() -> Command {
    let mut git = Command::new("git");
    for name in STEERING_VARIABLES {
        git.env_remove(name);
    }
    // Git runs the filters that the repository configures.
    for name in countersign_engine::host::POSTGRES_CREDENTIALS {
        git.env_remove(name);
    }
    git.env_remove("COUNTERSIGN_STORE");
    git.envs([
        ("GIT_ALLOW_PROTOCOL", "none"),
        ("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1"),
        ("GIT_FLUSH", "1"),
        ("GIT_NO_LAZY_FETCH", "1"),
        // `git replace` could otherwise change what the starting commit holds.
        ("GIT_NO_REPLACE_OBJECTS", "1"),
        ("GIT_OPTIONAL_LOCKS", "0"),
        ("LC_ALL", "C"),
    ]);
    git
}

/// Gives `input` to a git that was started with pipes, and waits for all that it prints.
pub(crate) fn feed_and_wait(mut child: Child, input: &[u8]) -> io::Result<Output> {
    let stdin = child.stdin.take();
    thread::scope(|scope| {
        if let Some(mut stdin) = stdin
            && !input.is_empty()
        {
            // If git stops reading, its exit status says why.
            scope.spawn(move || stdin.write_all(input));
        }
        child.wait_with_output()
    })
}

impl Repository {
    fn start(&self, arguments: &[impl AsRef<OsStr>], stderr: Stdio) -> io::Result<Child> {
        let mut git = git_command();
        git.arg("-C").arg(&self.place).arg("--work-tree").arg(&self.top);
        git.args(["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"]).args(arguments);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr);
        git.spawn().map_err(|error| {
            let top = &self.top;
            io::Error::other(match error.kind() {
                ErrorKind::NotFound => format!(
                    "{top:?} is a git repository, but `git` is not on the PATH. Install git, or add \
                     its folder to the PATH"
                ),
                _ => format!("git could not be started in {top:?}: {error}"),
            })
        })
    }

    fn finish(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> io::Result<Output> {
        feed_and_wait(self.start(arguments, Stdio::piped())?, input)
    }

    /// What git prints.
    pub(super) fn run(&self, arguments: &[impl AsRef<OsStr>]) -> io::Result<Vec<u8>> {
        self.run_with_input(arguments, &[])
    }

    pub(super) fn run_with_input(
        &self,
        arguments: &[impl AsRef<OsStr>],
        input: &[u8],
    ) -> io::Result<Vec<u8>> {
        let output = self.finish(arguments, input)?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// The line that git prints, or `None` if its exit status says that there is no answer.
    pub(super) fn ask(&self, arguments: &[&str]) -> io::Result<Option<String>> {
        let output = self.finish(arguments, &[])?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    fn failure(&self, output: &Output) -> io::Error {
        let top = &self.top;
        let said = String::from_utf8_lossy(&output.stderr);
        if said.contains("safe.directory") {
            return io::Error::other(format!(
                "git refuses the repository {top:?}, because another user owns it. If you trust it, \
                 add it to git's setting `safe.directory`"
            ));
        }
        let said: Vec<&str> = said.lines().take(4).collect();
        io::Error::other(format!(
            "git failed in {top:?} ({}): {:?}. Mend the repository until `git status` works there",
            output.status,
            said.join(" "),
        ))
    }

    /// Starts a git that answers one question after another.
    pub(super) fn converse(&self, arguments: &[&str]) -> io::Result<Conversation> {
        // Nobody would read its warnings, and a full pipe would stop it.
        let mut child = self.start(arguments, Stdio::null())?;
        let (Some(questions), Some(answers)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(io::Error::other("git was started without its pipes"));
        };
        Ok(Conversation { child, questions, answers: BufReader::new(answers) })
    }
}

/// A running git, which ends when this is dropped.
pub(super) struct Conversation {
    child: Child,
    questions: ChildStdin,
    pub(super) answers: BufReader<ChildStdout>,
}

impl Conversation {
    pub(super) fn send(&mut self, question: &[u8]) -> io::Result<()> {
        self.questions.write_all(question).map_err(|_| ended_early())
    }

    /// The next part of the answer, without the byte that ends it.
    pub(super) fn receive(&mut self, end: u8) -> io::Result<Vec<u8>> {
        let mut part = Vec::new();
        self.answers.read_until(end, &mut part)?;
        if part.pop() == Some(end) { Ok(part) } else { Err(ended_early()) }
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        // It only reads, so nothing is left half done. Both calls fail only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn ended_early() -> io::Error {
    io::Error::other("git ended before it answered. Check that `git status` works, and try again")
}
