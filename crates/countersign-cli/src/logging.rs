//! The library's warnings on standard error, and more if `COUNTERSIGN_LOG` asks.

use std::io;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output;

/// Installs the subscriber.
pub fn start() {
    let quiet = Targets::new().with_target("countersign", LevelFilter::WARN);
    let wanted = std::env::var("COUNTERSIGN_LOG").unwrap_or_default();
    let filter = match wanted.trim().parse::<Targets>() {
        _ if wanted.trim().is_empty() => quiet,
        // A bare level is for our own crates: a database driver's debug output holds its queries.
        Ok(targets) => match targets.default_level() {
            Some(level) => targets.with_default(LevelFilter::OFF).with_target("countersign", level),
            None => quiet.with_targets(targets),
        },
        Err(error) => {
            output::note(format_args!("COUNTERSIGN_LOG is ignored: {error}. Try `debug`."));
            quiet
        }
    };
    let lines = tracing_subscriber::fmt::layer().without_time().with_target(false);
    _ = tracing_subscriber::registry().with(lines.with_writer(|| Plain)).with(filter).try_init();
}

/// The subscriber writes each event in one call.
struct Plain;

impl io::Write for Plain {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        output::aside(String::from_utf8_lossy(event).trim_start());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
