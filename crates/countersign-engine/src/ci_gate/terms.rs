//! Comparing the terms that a run worked on with the owner's.

use std::sync::Arc;

use countersign_contract::{CheckName, ExceptionKind, ExceptionRuler, Globs};
use countersign_machine::{CheckSpec, Config, Exception, ExceptionState, RunState};

use super::Candidate;
use crate::host::Host;

/// Each way in which the run's terms are weaker than `required`, as a clause.
pub(super) fn weaknesses(run: &Candidate, required: &Config, host: &Host) -> Vec<String> {
    let (pinned, ledger) = (run.state.config(), run.state.ledger());
    let mut found = Vec::new();
    for (name, check) in &required.checks {
        let is_owed = ledger.contract().is_some_and(|contract| contract.checks().contains(name));
        match pinned.checks.get(name) {
            Some(own) if is_owed => found.extend(of_check(run, name, own, check, host)),
            _ => found.push(format!("the check `{name}` was not required")),
        }
    }
    let left_out = required.left_out();
    for pattern in lacking(pinned.left_out().patterns(), left_out.patterns()) {
        found.push(format!("`{pattern}` was left out, by `ignore` or `outputs`"));
    }
    for pattern in lacking(&required.tests, &pinned.tests) {
        found.push(format!("`{pattern}` was not among the `tests`"));
    }
    let protected = ledger.contract().map_or(&[][..], |contract| contract.protected().patterns());
    for pattern in lacking(&required.protected, protected) {
        found.push(format!("`{pattern}` was not protected"));
    }
    found.extend(lasting_weaknesses(run, required));
    found
}

/// The weaknesses that no later run of the checks makes up for: what only a user could allow, and none did.
pub(super) fn lasting_weaknesses(run: &Candidate, required: &Config) -> Vec<String> {
    let mut found = Vec::new();
    for path in protected_changes_without_grant(&run.state, required) {
        found.push(format!("the protected `{path}` changed with no user's grant"));
    }
    if required.exceptions == ExceptionRuler::User {
        for status in run.state.exceptions() {
            if status.ruling.is_some_and(|ruling| ruling.granted && !ruling.by.is_user()) {
                found.push(format!("no user granted the exception `{}`", status.id));
            }
        }
    }
    found
}

fn of_check(
    run: &Candidate,
    name: &CheckName,
    own: &CheckSpec,
    required: &CheckSpec,
    host: &Host,
) -> Vec<String> {
    let mut found = Vec::new();
    match (&own.run, &required.run) {
        (_, None) => {}
        (Some(own), Some(required)) if run.bundle.ran(own, required, host) => {}
        (Some(own), Some(_)) => found.push(format!(
            "the check `{name}` ran another command: `{}`",
            run.bundle.shown_command(own)
        )),
        (None, Some(_)) => found.push(format!("the check `{name}` was code, not its command")),
    }
    // A check with no `inputs` reads every file, so its pass is reused the least.
    let reads_less =
        required.inputs.is_empty() || !lacking(&required.inputs, &own.inputs).is_empty();
    if !own.inputs.is_empty() && reads_less {
        found.push(format!("the check `{name}` had narrower `inputs`"));
    }
    if required.has_baseline() && !own.has_baseline() {
        found.push(format!("the check `{name}` had no baseline"));
    }
    if own.results != required.results {
        found.push(format!("the check `{name}` had other `results`"));
    }
    found
}

/// Those of `patterns` that are not `among` the others.
fn lacking<'a>(patterns: &'a [String], among: &[String]) -> Vec<&'a String> {
    patterns.iter().filter(|pattern| !among.contains(pattern)).collect()
}

/// The exceptions that the run was delivered with.
pub(super) fn grants(state: &RunState) -> Vec<Arc<Exception>> {
    let all = state.exceptions().into_iter();
    all.filter(|status| status.state == ExceptionState::Granted).map(|one| one.found).collect()
}

/// A protection that was lifted for a while shows only in the files.
fn protected_changes_without_grant(state: &RunState, required: &Config) -> Vec<String> {
    let protected = Globs::of(&required.protected);
    let grants = grants(state);
    let is_granted = |path: &String| {
        let mut of_protected =
            grants.iter().filter(|one| one.kind == ExceptionKind::ProtectedChanged);
        of_protected.any(|one| one.files.contains_key(path))
    };
    let mut paths = Vec::new();
    for change in state.ledger().reviewed_changes() {
        if change.before.is_some() && protected.matches(&change.path) && !is_granted(&change.path) {
            paths.push(change.path);
        }
    }
    paths
}
