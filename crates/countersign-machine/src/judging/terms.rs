//! The exceptions that the file log alone shows: changes to protected files and to the terms.

use std::collections::HashSet;

use countersign_contract::{ExceptionKind, file_name};

use super::{Exception, ExceptionOrigin, Sample};
use crate::files::list_paths;
use crate::{Config, FileChange, FilesSeen, FilesVersion, RunState, is_within};

/// The files and folders from which CI services read what they run.
const WORKFLOWS: [&str; 16] = [
    ".appveyor.yml",
    ".buildkite",
    ".circleci",
    ".cirrus.yml",
    ".drone.yml",
    ".forgejo/workflows",
    ".gitea/workflows",
    ".github/actions",
    ".github/workflows",
    ".gitlab-ci.yml",
    ".travis.yml",
    ".woodpecker",
    ".woodpecker.yml",
    "Jenkinsfile",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
];

/// Whether the file at `path` sets the terms that work is judged on: it is Countersign's
/// configuration, or a CI workflow.
pub fn is_terms_file(path: &str) -> bool {
    is_configuration(path) || WORKFLOWS.iter().any(|workflow| is_within(path, workflow))
}

fn is_configuration(path: &str) -> bool {
    file_name(path) == Config::FILE_NAME
}

impl RunState {
    /// The exceptions for the protected files that have changed.
    pub(super) fn protected_exceptions(&self, seen: &FilesSeen) -> Vec<Exception> {
        exceptions_for(ExceptionKind::ProtectedChanged, self.ledger.protected_changes(seen))
    }

    /// The exceptions for the terms that have changed, unless those files are protected too.
    pub(super) fn terms_exceptions(&self, seen: &FilesSeen) -> Vec<Exception> {
        if self.pins.work_folder.is_none() {
            return Vec::new();
        }
        let ledger = &self.ledger;
        let changed_since =
            |version| ledger.files.work_since(version, &seen.changes, seen.newly_adopted());
        let paths_of = |changes: Vec<FileChange>| -> HashSet<String> {
            changes.into_iter().map(|change| change.path).collect()
        };
        let mut changes = changed_since(FilesVersion::default());
        changes.retain(|change| is_terms_file(&change.path) && !ledger.is_as_handed_over(change));
        if changes.is_empty() {
            return Vec::new();
        }
        // A user who pins the configuration again has agreed to it as it then was.
        let since_pinning = paths_of(changed_since(ledger.judging.pinned_at));
        let protected = paths_of(ledger.protected_changes(seen));
        changes.retain(|change| {
            !protected.contains(&change.path)
                && (!is_configuration(&change.path) || since_pinning.contains(&change.path))
        });
        exceptions_for(ExceptionKind::TermsChanged, changes)
    }
}

/// One exception for each file or, if there are many, one for the run's own changes and one for others'.
fn exceptions_for(kind: ExceptionKind, changes: Vec<FileChange>) -> Vec<Exception> {
    if changes.len() <= Sample::LINES {
        return changes.chunks(1).filter_map(|one| exception_for(kind, one)).collect();
    }
    let (own, others): (Vec<_>, Vec<_>) =
        changes.into_iter().partition(|change| change.source.is_own());
    [own, others].iter().filter_map(|group| exception_for(kind, group)).collect()
}

fn exception_for(kind: ExceptionKind, changes: &[FileChange]) -> Option<Exception> {
    let first = changes.first()?;
    let is_own = first.source.is_own();
    let is_protected = kind == ExceptionKind::ProtectedChanged;
    let about = match changes {
        [only] => only.path.as_str(),
        _ if is_own => "the run's files",
        _ => "others' files",
    };
    let what = if is_protected {
        "Protected files were changed or deleted"
    } else {
        "Files that set the terms of the work were changed"
    };
    let whose = if is_own { String::new() } else { format!(" {}", first.source.phrase()) };
    let paths = list_paths(changes.iter().map(|change| &change.path));
    Some(Exception {
        origin: if is_own { ExceptionOrigin::Work } else { ExceptionOrigin::Others },
        only_a_user: is_protected,
        files: changes.iter().map(|change| (change.path.clone(), change.after)).collect(),
        ..Exception::new(kind, about, format!("{what}{whose}: {paths}."))
    })
}
