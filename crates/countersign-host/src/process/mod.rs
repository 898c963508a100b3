//! The one way that a check, an agent or a notification is run.

mod descendants;
mod group;
mod output;
mod pipes;
mod table;
mod tag;

use std::io::{self, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use countersign_engine::host::{Launch, LaunchEnd, Purpose};
use countersign_machine::CommandLine;
use tempfile::{NamedTempFile, TempPath};

use self::group::Group;
use self::pipes::Pipes;
pub(crate) use self::table::inherited_tags;
pub(crate) use self::tag::Tag;
use crate::files::At;

const SHELL: &str = "/bin/sh";
/// The shell opens its own complaints with its `$0`, which sets them apart from those of a script.
const SHELL_NAME: &str = "countersign-shell";
/// Every command starts as this script, which becomes the command once it has read an empty line.
/// Until then the process is tagged and its watchdog started. If we die first, nothing has run.
const WAIT_THEN_RUN: &str = r#"read -r countersign_line && exec "$@""#;

/// How soon a stop signal is noticed. All else wakes us at once.
const STOP_CHECK: Duration = Duration::from_millis(20);
/// How long a command has to clear up, between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long what a finished command left behind has to print, and then again to clear up.
const STRAGGLER_GRACE: Duration = Duration::from_millis(100);

enum Cause {
    Exit,
    Timeout,
    Stop,
}

pub(crate) fn run(launch: &Launch<'_>) -> LaunchEnd {
    let _span = tracing::debug_span!("launch", folder = ?launch.folder).entered();
    if launch.stop.is_stopped() {
        return LaunchEnd::Stopped;
    }
    supervise(launch).unwrap_or_else(|error| cannot_start(launch, error))
}

fn cannot_start(launch: &Launch<'_>, why: impl std::fmt::Display) -> LaunchEnd {
    LaunchEnd::CannotStart(format!("`{}` could not be run: {why}", launch.command))
}

fn supervise(launch: &Launch<'_>) -> io::Result<LaunchEnd> {
    let (mut command, _files) = prepare(launch)?;
    let mut pipes = Pipes::attach(&mut command, launch)?;
    let started = Instant::now();
    // A notification is the owner's way to reach the user, who may answer from what it opens.
    let tag = match launch.purpose {
        Purpose::Notification => None,
        _ => Some(Tag::new(launch.store)),
    };
    let (mut group, running) = Group::start(command, tag)?;
    pipes.let_leader_run(running)?;

    let cause = loop {
        pipes.pump(launch.timeout.saturating_sub(started.elapsed()).min(STOP_CHECK))?;
        if pipes.leader_has_exited() {
            break Cause::Exit;
        } else if launch.stop.is_stopped() {
            break Cause::Stop;
        } else if started.elapsed() >= launch.timeout {
            break Cause::Timeout;
        }
    };
    let grace = match cause {
        Cause::Exit => {
            linger(&mut pipes, STRAGGLER_GRACE)?;
            STRAGGLER_GRACE
        }
        Cause::Timeout | Cause::Stop => GRACE,
    };
    group.terminate();
    linger(&mut pipes, grace)?;
    let status = group.end()?;
    let (output, errors) = pipes.finish()?;

    Ok(match cause {
        Cause::Stop => LaunchEnd::Stopped,
        Cause::Timeout if output.is_empty() || errors.is_empty() => {
            LaunchEnd::TimedOut(output + &errors)
        }
        Cause::Timeout => LaunchEnd::TimedOut(format!("{}\n{errors}", output.trim_end())),
        Cause::Exit => {
            let printed = if launch.separate_errors { &errors } else { &output };
            match (status, shell_complaint(printed)) {
                (126 | 127, Some(complaint)) => cannot_start(launch, complaint),
                _ => LaunchEnd::Exited { status, output, errors },
            }
        }
    })
}

/// The command, and the temporary files that must last as long as it does.
fn prepare(launch: &Launch<'_>) -> io::Result<(Command, Vec<TempPath>)> {
    let mut command = Command::new(SHELL);
    command.args(["-c", WAIT_THEN_RUN, SHELL_NAME]);
    match launch.command {
        CommandLine::Shell(line) => command.args([SHELL, "-c", line, SHELL_NAME]),
        CommandLine::Arguments(words) if words.is_empty() => {
            return Err(io::Error::other("it names no program"));
        }
        CommandLine::Arguments(words) => command.args(words),
    };
    if let Some(folder) = launch.folder {
        // Otherwise a missing folder would read as a missing program.
        folder.metadata().at(folder)?;
        command.current_dir(folder);
        if folder.is_absolute() {
            command.env("PWD", folder);
        }
    }
    for name in launch.without_variables {
        command.env_remove(name);
    }
    command.envs(launch.environment.iter().copied());
    let mut files = Vec::new();
    for (variable, content) in launch.files {
        let mut file = NamedTempFile::with_prefix("countersign-")?;
        file.write_all(content)?;
        command.env(variable, file.path());
        files.push(file.into_temp_path());
    }
    Ok((command, files))
}

/// Keeps reading until the pipes close, for `time` at most.
fn linger(pipes: &mut Pipes<'_>, time: Duration) -> io::Result<()> {
    let started = Instant::now();
    while let Some(left) = time.checked_sub(started.elapsed())
        && !pipes.are_closed()
    {
        pipes.pump(left)?;
    }
    Ok(())
}

/// What our own shell said, if it had the last word.
fn shell_complaint(printed: &str) -> Option<&str> {
    let (_, complaint) = printed.lines().next_back()?.split_once(SHELL_NAME)?;
    // Shells put a line number next, as `1: ` or `line 1: `.
    let complaint = complaint.strip_prefix(": ")?;
    let is_line_number = |part: &str| part.trim_start_matches("line ").parse::<u32>().is_ok();
    let complaint = match complaint.split_once(": ") {
        Some((first, rest)) if is_line_number(first) => rest,
        _ => complaint,
    };
    Some(complaint.trim_start_matches("exec: "))
}
