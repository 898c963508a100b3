//! Following a launched agent as it prints, and ending it once there is nothing more to wait for.

use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use countersign_contract::Usage;
use countersign_presets::Transcript;

use crate::host::{Launch, LaunchEnd, Launcher, OutputStream, OutputWatcher};
use crate::stop::{STOP_CHECK, StopOnDrop};
use crate::{StopSignal, lock};

/// The least time between two reports of progress.
const PROGRESS_PAUSE: Duration = Duration::from_millis(200);
/// How long an agent whose work is over has to save its session and exit.
const TIME_TO_EXIT: Duration = Duration::from_secs(5);

#[derive(Debug)]
struct Follower(Mutex<Followed>);

#[derive(Debug)]
struct Followed {
    transcript: Transcript,
    has_printed: bool,
    /// Since when the transcript has said that the work is over.
    over_since: Option<Instant>,
}

impl OutputWatcher for Follower {
    fn printed(&self, stream: OutputStream, bytes: &[u8]) {
        let mut followed = lock(&self.0);
        followed.has_printed = true;
        match stream {
            OutputStream::Output => followed.transcript.read_output(bytes),
            OutputStream::Errors => followed.transcript.read_errors(bytes),
        }
        if followed.transcript.is_over() {
            followed.over_since.get_or_insert_with(Instant::now);
        } else {
            followed.over_since = None;
        }
    }
}

impl Follower {
    fn has_nothing_more_to_give(&self) -> bool {
        let followed = lock(&self.0);
        match followed.over_since {
            Some(since) => since.elapsed() >= TIME_TO_EXIT,
            None => followed.transcript.failure().is_some_and(|failure| failure.is_lasting),
        }
    }

    fn progress(&self) -> (String, Usage) {
        let followed = lock(&self.0);
        (followed.transcript.doing().to_owned(), followed.transcript.usage())
    }

    fn into_transcript(self, end: &LaunchEnd) -> Transcript {
        let followed = self.0.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        let Followed { mut transcript, has_printed, .. } = followed;
        // A launcher that cannot stream gives the output only now.
        match end {
            _ if has_printed => {}
            LaunchEnd::Exited { output, errors, .. } => {
                transcript.read_output(output.as_bytes());
                transcript.read_errors(errors.as_bytes());
            }
            LaunchEnd::TimedOut(printed) => transcript.read_output(printed.as_bytes()),
            LaunchEnd::Stopped | LaunchEnd::CannotStart(_) => {}
        }
        transcript.close();
        transcript
    }
}

/// Runs `launch` on a thread of its own, so that `on_progress` is called on this one.
pub(super) fn follow(
    launcher: &dyn Launcher,
    launch: &Launch<'_>,
    transcript: Transcript,
    mut on_progress: impl FnMut(&str, Usage),
) -> io::Result<(LaunchEnd, Transcript)> {
    if launch.stop.is_stopped() {
        return Ok((LaunchEnd::Stopped, transcript));
    }
    let follower =
        Follower(Mutex::new(Followed { transcript, has_printed: false, over_since: None }));
    let (must_end, has_ended) = (StopSignal::new(), StopSignal::new());
    let watched = Launch { stop: &must_end, watcher: Some(&follower), ..*launch };
    let end = std::thread::scope(|threads| {
        let thread = std::thread::Builder::new().name("countersign-agent".to_owned());
        let launching = thread.spawn_scoped(threads, || {
            let _says_so = StopOnDrop(has_ended.clone());
            launcher.launch(&watched)
        })?;
        // If `on_progress` panics, the scope still waits for the launch.
        let _ends_it = StopOnDrop(must_end.clone());
        let mut reported = (String::new(), Usage::default());
        let mut next_report = Instant::now();
        while !has_ended.wait(STOP_CHECK) {
            if launch.stop.is_stopped() || follower.has_nothing_more_to_give() {
                must_end.stop();
            }
            let progress = follower.progress();
            if progress != reported && Instant::now() >= next_report {
                on_progress(&progress.0, progress.1);
                reported = progress;
                next_report = Instant::now() + PROGRESS_PAUSE;
            }
        }
        io::Result::Ok(launching.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    let transcript = follower.into_transcript(&end);
    Ok((end, transcript))
}
