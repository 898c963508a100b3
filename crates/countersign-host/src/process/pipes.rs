//! Feeds and drains a command's pipes from one thread, and never blocks on any of them.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::process::Command;
use std::time::Duration;

use countersign_engine::host::{Launch, OutputStream, OutputWatcher};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};

use super::output::Output;

/// How much is read in one go. No pipe holds more, so the last go loses nothing, and it still ends
/// if a process that escaped keeps writing.
const MOST_AT_ONCE: u64 = 1 << 20;

pub(super) struct Pipes<'a> {
    unsent: &'a [u8],
    input: Option<PipeWriter>,
    /// While we hold this end too, writing to a command that has gone raises no SIGPIPE.
    _input_reader: PipeReader,
    output: Stream<'a>,
    errors: Stream<'a>,
    /// Closes when the leader exits.
    running: Option<PipeReader>,
}

struct Stream<'a> {
    name: OutputStream,
    watcher: Option<&'a dyn OutputWatcher>,
    pipe: Option<PipeReader>,
    kept: Output,
}

impl<'a> Pipes<'a> {
    pub(super) fn attach(command: &mut Command, launch: &Launch<'a>) -> io::Result<Self> {
        let (input_reader, input) = io::pipe()?;
        ioctl_fionbio(&input, true)?;
        let stream = |name| Stream {
            name,
            watcher: launch.watcher,
            pipe: None,
            kept: Output::new(launch.output_bytes),
        };
        let (mut output, mut errors) = (stream(OutputStream::Output), stream(OutputStream::Errors));
        let to_output = output.open()?;
        let to_errors = if launch.separate_errors { errors.open() } else { to_output.try_clone() }?;
        command.stdin(input_reader.try_clone()?).stdout(to_output).stderr(to_errors);
        let (unsent, input) = (launch.input, Some(input));
        Ok(Self { unsent, input, _input_reader: input_reader, output, errors, running: None })
    }

    /// Sends the empty line that the leader waits for, ahead of the command's own input.
    pub(super) fn let_leader_run(&mut self, running: PipeReader) -> io::Result<()> {
        self.running = Some(running);
        self.input.as_mut().ok_or(ErrorKind::BrokenPipe)?.write_all(b"\n")
    }

    pub(super) fn leader_has_exited(&self) -> bool {
        self.running.is_none()
    }

    /// Whether the leader has exited, and nobody can print any more.
    pub(super) fn are_closed(&self) -> bool {
        self.leader_has_exited() && self.output.pipe.is_none() && self.errors.pipe.is_none()
    }

    /// Waits up to `time` for something to happen, and moves what can be moved.
    pub(super) fn pump(&mut self, time: Duration) -> io::Result<()> {
        let readers = [&self.running, &self.output.pipe, &self.errors.pipe].into_iter().flatten();
        let mut watched: Vec<_> = readers.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        watched.extend(self.input.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
        match poll(&mut watched, Some(&Timespec::try_from(time).map_err(io::Error::other)?)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        if watched.first().is_some_and(|first| !first.revents().is_empty()) {
            self.running = None;
        }
        self.feed()?;
        self.output.drain()?;
        self.errors.drain()
    }

    fn feed(&mut self) -> io::Result<()> {
        if let Some(pipe) = &mut self.input {
            match pipe.write(self.unsent) {
                Ok(length) => self.unsent = &self.unsent[length..],
                Err(error) if is_transient(&error) => {}
                Err(error) => return Err(error),
            }
        }
        if self.unsent.is_empty() || self.leader_has_exited() {
            self.input = None;
        }
        Ok(())
    }

    /// Takes what is still in the pipes, and gives the output and the errors.
    pub(super) fn finish(mut self) -> io::Result<(String, String)> {
        self.output.drain()?;
        self.errors.drain()?;
        Ok((self.output.kept.into_text(), self.errors.kept.into_text()))
    }
}

impl Stream<'_> {
    fn open(&mut self) -> io::Result<PipeWriter> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&reader, true)?;
        self.pipe = Some(reader);
        Ok(writer)
    }

    fn drain(&mut self) -> io::Result<()> {
        let mut buffer = [0; 32 << 10];
        let mut taken = 0;
        while let Some(pipe) = &mut self.pipe
            && taken < MOST_AT_ONCE
        {
            match pipe.read(&mut buffer) {
                Ok(0) => self.pipe = None,
                Ok(length) => {
                    self.kept.push(&buffer[..length]);
                    if let Some(watcher) = self.watcher {
                        watcher.printed(self.name, &buffer[..length]);
                    }
                    taken += length as u64;
                }
                Err(error) if is_transient(&error) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
