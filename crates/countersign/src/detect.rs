//! Working out a project's checks from its files, for a first configuration.
//!
//! ```no_run
//! use countersign::detect::{self, Trial};
//!
//! let mut detection = detect::in_folder("/srv/shop".into());
//! detection.settle_linters(|_| Trial::NotTried);
//! for left_out in &detection.left_out {
//!     println!("{}: {}", left_out.what, left_out.reason);
//! }
//! let config = detect::configuration(&detection);
//! ```

use std::time::Duration;

pub use countersign_detect::{CheckKind, Detection, LeftOut, SuggestedCheck, Trial};
use countersign_host::LocalSurroundings;

use crate::checks::{CheckOptions, CheckOutcome, Files};
use crate::store::MemoryStore;
use crate::{CheckSpec, Config, Engine, Period, Result, StopSignal, Utf8Path, plain};

/// What the files in the absolute `folder` suggest. It runs none of the project's commands.
pub fn in_folder(folder: &Utf8Path) -> Detection {
    in_files(&LocalSurroundings::new(folder), folder)
}

/// What one version of the files of `folder` suggests, such as a branch's base. The tools that are
/// installed, and the repository's files above `folder`, are taken as they are now.
pub fn in_files(files: &dyn Files, folder: &Utf8Path) -> Detection {
    countersign_detect::detect(files, &LocalSurroundings::new(folder))
}

/// A configuration with the detection's checks and what it ignores.
pub fn configuration(detection: &Detection) -> Config {
    let mut config = Config::default();
    config.ignore.clone_from(&detection.ignore);
    for check in &detection.checks {
        let timeout = Duration::from_secs(60 * check.timeout_minutes);
        config.checks.insert(check.name.as_str().into(), spec(check, timeout));
    }
    config
}

/// Runs `check` once in `folder`, for [`Detection::settle_linters`]. It is ended after `timeout`, or when
/// `stop` is given.
pub fn try_check(
    check: &SuggestedCheck,
    folder: &Utf8Path,
    timeout: Duration,
    stop: &StopSignal,
) -> Result<Trial> {
    let mut config = Config::default();
    config.checks.insert(check.name.as_str().into(), spec(check, timeout));
    let engine =
        Engine::builder().store(MemoryStore::new()).work_folder(folder).config(config).build()?;
    let checkup = engine.check(&CheckOptions::new().stopping_on(stop))?;
    let Some(result) = checkup.and_then(|mut checkup| checkup.checks.pop()) else {
        return Ok(Trial::NotTried);
    };
    Ok(match result.now.outcome {
        CheckOutcome::Passed => Trial::Passed,
        CheckOutcome::TimedOut => Trial::Unfinished,
        _ => Trial::Failed { last_words: last_words(&result.now.output) },
    })
}

fn spec(check: &SuggestedCheck, timeout: Duration) -> CheckSpec {
    CheckSpec::command(check.run.as_str()).outputs(&check.outputs).timeout(Period(timeout))
}

/// The last line that is the tool's own, and not that of a package manager or of make.
fn last_words(output: &str) -> String {
    const OF_OTHERS: [&str; 7] =
        ["npm ", "ELIFECYCLE", "make:", "make[", "info Visit", "error Command failed", "> "];
    let output = plain(output);
    let mut lines = output.lines().map(str::trim).filter(|line| !line.is_empty());
    let last = lines.rfind(|line| !OF_OTHERS.iter().any(|start| line.starts_with(start)));
    last.unwrap_or_default().chars().take(100).collect()
}
