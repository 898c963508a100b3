//! A run's landing, in words.

use countersign_machine::LandingStep;

use crate::phrase::some_of;

/// What a step of a landing did, unless it only announces another.
pub(crate) fn step(step: &LandingStep) -> Option<(&'static str, String)> {
    Some(match step {
        LandingStep::Relocated(worktree) => {
            ("relocated", format!("moved the run to a worktree on `{}`", worktree.branch))
        }
        LandingStep::Merged(merge) => {
            let mut text = format!("merged `{}` at {:.10}", merge.branch, merge.commit);
            if !merge.conflicts.is_empty() {
                let paths = some_of(merge.conflicts.iter().cloned());
                text.push_str(&format!(", with conflicts in {paths}"));
            }
            ("merged", text)
        }
        LandingStep::Reopened => ("returned", "reopened the run".to_owned()),
        LandingStep::Landed(landing) => ("landed", landing.to_string()),
        LandingStep::Merging(_) | LandingStep::Moving(_) => return None,
    })
}
