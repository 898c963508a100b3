//! What would need an exception.

use countersign_contract::{CheckName, ExceptionKind, Globs};
use countersign_machine::{Config, is_terms_file};
use countersign_suite::{Finding, Problem, Subject};

use super::NeededException;
use super::excerpts::{ChangedTests, excerpt_of_file};
use crate::judging::{Judged, Versions};

/// How many exceptions of one check, or about files, come with their changes.
const MOST_EXPLAINED: usize = 10;

pub(super) fn of_tests(
    check: &CheckName,
    judged: &Judged,
    versions: &Versions<'_>,
) -> Vec<NeededException> {
    let comparison = &judged.comparison;
    let mut exceptions = Vec::new();
    if !comparison.changed.is_empty() || !comparison.unjudged.is_empty() {
        let mut changed_tests = ChangedTests::new(&judged.paths, versions);
        let mut changed: Vec<_> = comparison.changed.iter().map(|it| (it, as_it_was(it))).collect();
        let unjudged = "cannot be tried as it was, since it fails in any copy of the work";
        changed.extend(comparison.unjudged.iter().map(|finding| (finding, unjudged)));
        for (finding, what) in changed {
            let mut exception = exception(ExceptionKind::TestChanged, check, finding, what);
            if exceptions.len() < MOST_EXPLAINED {
                exception.changes = changed_tests.explain(&finding.subject);
            }
            exceptions.push(exception);
        }
    }
    for finding in &comparison.still_failing {
        let what = "failed on the base, and still does";
        exceptions.push(exception(ExceptionKind::StillFailing, check, finding, what));
    }
    exceptions
}

fn as_it_was(finding: &Finding) -> &'static str {
    match (finding.problem, &finding.subject) {
        (Problem::Missing, _) => "no longer runs",
        (Problem::Skipped, _) => "is now skipped, or expected to fail",
        (Problem::Broken, Subject::Check) => "cannot be built with the tests as they were",
        (Problem::Broken, _) => "cannot be built or loaded as it was",
        (Problem::NoReport | Problem::Unreadable, _) => {
            "gives no results with the tests as they were"
        }
        (_, Subject::Check) => "fails with the tests and their set-up as they were",
        _ => "fails as it was",
    }
}

fn exception(
    kind: ExceptionKind,
    check: &CheckName,
    finding: &Finding,
    what: &str,
) -> NeededException {
    let about = NeededException::name_of(&finding.subject, check);
    let file = match &finding.subject {
        Subject::Test(id) => Some(id.suite.clone()),
        _ => None,
    };
    let detail = match finding.subject {
        Subject::Check => format!("the check `{about}` {what}"),
        _ => format!("{about} {what}"),
    };
    let (check, message) = (Some(check.clone()), finding.message.clone());
    NeededException { kind, check, about, file, detail, message, changes: Vec::new() }
}

pub(super) fn of_files(config: &Config, versions: &Versions<'_>) -> Vec<NeededException> {
    let protected = Globs::of(&config.protected);
    let mut exceptions = Vec::new();
    for change in versions.work.changes {
        let path = &change.path;
        // A new file under a protected pattern is allowed.
        let kind = if change.before.is_some() && protected.matches(path) {
            ExceptionKind::ProtectedChanged
        } else if is_terms_file(path) {
            ExceptionKind::TermsChanged
        } else {
            continue;
        };
        let mut changes = Vec::new();
        if exceptions.len() < MOST_EXPLAINED {
            changes.push(excerpt_of_file(path, versions));
        }
        let what = match kind {
            ExceptionKind::ProtectedChanged => "is protected",
            _ => "says how the work is checked",
        };
        let detail = format!("{path} {what}, and was {}", change.status());
        let (about, message) = (path.clone(), String::new());
        exceptions.push(NeededException {
            kind,
            check: None,
            about,
            file: None,
            detail,
            message,
            changes,
        });
    }
    exceptions
}
