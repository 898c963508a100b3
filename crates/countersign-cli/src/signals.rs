//! Ctrl-C and SIGTERM.

use countersign::StopSignal;

/// A signal that the first Ctrl-C or SIGTERM gives, so that claims are released. A second one ends the
/// process at once, which also ends its children, and which the journal survives.
#[cfg(unix)]
pub fn stop_on_interrupt() -> StopSignal {
    use std::time::{Duration, Instant};

    use signal_hook::consts::{SIGINT, SIGTERM};

    /// Under `npx`, one Ctrl-C arrives several times: from the terminal, and from each launcher that
    /// passes it on. Signals this close to the first count as the first.
    const SAME_KEYPRESS: Duration = Duration::from_millis(500);

    let stop = StopSignal::new();
    let listen = |mut signals: signal_hook::iterator::Signals| {
        let stop = stop.clone();
        std::thread::Builder::new().name("signals".to_owned()).spawn(move || {
            let mut first_signal = None;
            for _ in signals.forever() {
                if first_signal.get_or_insert_with(Instant::now).elapsed() > SAME_KEYPRESS {
                    std::process::exit(crate::exit::Exit::Interrupted as i32);
                }
                stop.stop();
            }
        })
    };
    if let Err(error) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]).and_then(listen) {
        tracing::warn!(%error, "signals cannot be caught");
    }
    stop
}

/// On other systems no child is launched, so Ctrl-C may simply end the process.
#[cfg(not(unix))]
pub fn stop_on_interrupt() -> StopSignal {
    StopSignal::new()
}
