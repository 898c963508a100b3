//! The library's warnings on standard error, and more if `COUNTERSIGN_LOG` asks.

use std::io;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output;

/// Installs the subscriber.
pub fn start() {
    let filter = filter_for(std::env::var("COUNTERSIGN_LOG").unwrap_or_default().trim());
    let lines = tracing_subscriber::fmt::layer().without_time().with_target(false);
    _ = tracing_subscriber::registry().with(lines.with_writer(|| Plain)).with(filter).try_init();
}

fn filter_for(wanted: &str) -> Targets {
    let warnings = Targets::new().with_target("countersign", LevelFilter::WARN);
    if wanted.is_empty() {
        return warnings;
    }
    let targets: Targets = match wanted.parse() {
        Ok(targets) => targets,
        Err(error) => {
            output::note(format_args!("COUNTERSIGN_LOG is ignored: {error}. Try `debug`."));
            return warnings;
        }
    };
    match targets.default_level() {
        // A bare level is for our own crates only, since a database driver's debug output holds its queries.
        Some(level) => targets.with_default(LevelFilter::OFF).with_target("countersign", level),
        None => warnings.with_targets(targets),
    }
}

/// Standard error, with escape codes taken out. The subscriber writes each event in one call, so no
/// code is split between two.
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
