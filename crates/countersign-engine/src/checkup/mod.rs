//! Running the checks with no run and no agent, and judging a branch by its base's tests.

mod branch;
mod excerpts;
mod findings;
mod options;
mod result;
mod snapshot;

use countersign_contract::{CheckName, ErrorCode, RunId};
use countersign_machine::{CheckOutcome, InlineArtifacts};
use countersign_suite::Reading;

use self::branch::Branch;
pub(crate) use self::branch::{patterns_of, read_configuration, starting_point_at};
pub use self::options::CheckOptions;
pub use self::result::{Base, CheckResult, Checkup, Excerpt, NeededException, OneRun, Terms};
pub(crate) use self::snapshot::Snapshot;
use crate::judging::{ChangedPaths, Judged, Tested, Versions, Workbench};
use crate::{Engine, Error, Result};

/// What checks are told in place of a run's id.
const NO_RUN: &str = "check";

impl Engine {
    /// Runs the checks in the work folder and, with a base, judges the branch by the base's tests.
    /// It gives `None` if it was stopped. It stores nothing.
    pub fn check(&self, options: &CheckOptions<'_>) -> Result<Option<Checkup>> {
        let path = self.required_work_folder()?;
        let (branch, config, terms) = Branch::open(self, path, options)?;
        let (run, inline) = (NO_RUN.parse::<RunId>()?, InlineArtifacts::default());
        let find_contents = |wanted: &[(&str, _)]| branch.contents(wanted);
        let work = branch.work(&find_contents);
        let mut bench = Workbench::new(self, &run, &config, Some(work), &inline, &options.stop);
        if let Some(listener) = &options.on_stage {
            bench = bench.on_stage(listener);
        }
        let versions = bench.versions().map_err(|error| Error::io("list the files", &error))?;

        let mut checkup = Checkup::new(terms, branch.base.clone());
        let mut paths = ChangedPaths::default();
        for (name, spec) in &config.checks {
            let Some(now) = bench.run_in_folder(name) else { return Ok(None) };
            let mut result = CheckResult::new(name, spec, &now);
            if branch.base.is_some()
                && spec.has_baseline()
                && now.outcome != CheckOutcome::CannotStart
            {
                let Some((baseline, judged)) = compare(&bench, versions, name, &now)? else {
                    return Ok(None);
                };
                checkup.exceptions.extend(findings::of_tests(name, &judged, versions));
                paths.add(&judged.paths);
                result.add_comparison(&baseline, judged);
            }
            checkup.checks.push(result);
        }
        if let Some(base) = &mut checkup.base {
            checkup.exceptions.extend(findings::of_files(&config, versions));
            base.add_paths(paths);
        }
        checkup.passed = checkup.exceptions.is_empty()
            && checkup.checks.iter().all(|check| check.now.outcome == CheckOutcome::Passed);
        Ok(Some(checkup))
    }
}

/// The baseline of a check, and what has become of its tests.
fn compare(
    bench: &Workbench<'_>,
    versions: &Versions<'_>,
    check: &CheckName,
    now: &Tested,
) -> Result<Option<(Tested, Judged)>> {
    let baseline = if versions.work.changes.is_empty() {
        Some(now.clone())
    } else {
        bench.run_on_start(check)
    };
    let Some(baseline) = baseline else { return Ok(None) };
    if let (CheckOutcome::CannotStart, Reading::Unreadable { reason }) =
        (baseline.outcome, &baseline.run.reading)
    {
        let message = format!("the base cannot be tested with `{check}`, since {reason}");
        return Err(Error::new(
            ErrorCode::Unavailable,
            message,
            "Mend that, or leave the base out.",
        ));
    }
    Ok(bench.judge(check, &baseline.run, &now.run, true).map(|judged| (baseline, judged)))
}
