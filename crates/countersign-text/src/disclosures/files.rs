//! What a reader must know of a run's files.

use countersign_contract::Authority;
use countersign_machine::{
    ChangeSource, ChangedFile, Event, FileStatus, GitMoveKind, RunState, VerdictSource,
};

use crate::pages::Edition;
use crate::{paths, phrase};

pub(super) fn no_change(state: &RunState, changed: &[ChangedFile]) -> Vec<String> {
    let ledger = state.ledger();
    // Until a review has passed the result, the work may be still to come.
    if ledger.last_review().is_none() {
        return Vec::new();
    }
    let is_work = |file: &ChangedFile| match file.source {
        ChangeSource::Executor => true,
        ChangeSource::Run => !ledger.children().is_empty(),
        _ => false,
    };
    if changed.iter().any(is_work) || !ledger.inline_artifacts().is_empty() {
        return Vec::new();
    }
    let detail = if state.pins().work_folder.is_none() {
        "The run has no work folder, and no artifact was handed in."
    } else if changed.is_empty() {
        "The run changed no file."
    } else {
        "Files differ from the start, but the executor changed none of them."
    };
    vec![detail.to_owned()]
}

pub(super) fn git_moved(state: &RunState) -> Vec<String> {
    let ledger = state.ledger();
    let mut lines = Vec::new();
    for (kind, needed, verb) in [
        (GitMoveKind::Commit, Authority::Commit, "committed"),
        (GitMoveKind::Push, Authority::Push, "pushed"),
    ] {
        if ledger.contract().is_some_and(|contract| contract.authority().contains(&needed)) {
            continue;
        }
        let mut commits = Vec::new();
        for one in ledger.git_moves() {
            if one.kind == kind && one.source == ChangeSource::Executor {
                commits.push(format!("{:.10}", one.commit));
            }
        }
        if !commits.is_empty() {
            let commits = phrase::some_of(commits.into_iter());
            lines.push(format!(
                "The executor {verb} {commits}, and the contract does not have the authority `{needed}`."
            ));
        }
    }
    lines
}

pub(super) fn changed_during_review(state: &RunState) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in state.history() {
        if let Event::Verdict(record) = &entry.event
            && record.source == VerdictSource::Void
            && !record.files.is_empty()
        {
            lines.push(format!(
                "{} changed after the checks, so {} had to meet its gate again.",
                paths::in_a_sentence(&record.files),
                phrase::subject(&entry.place)
            ));
        }
    }
    lines
}

pub(super) fn ignored(state: &RunState) -> Vec<String> {
    state.ledger().ignored_files().map(|ignored| phrase::ignored_files(ignored)).unwrap_or_default()
}

pub(super) fn adopted(state: &RunState) -> Vec<String> {
    let mut lines = Vec::new();
    for adoption in state.ledger().adoptions() {
        let files = paths::in_a_sentence(adoption.files.iter().map(|file| &file.path));
        lines.push(match &adoption.upstream {
            Some(commit) => format!("Upstream's commit {commit:.10} changed {files}."),
            None => format!(
                "{} adopted {files}{}",
                phrase::who(adoption.by.as_ref()),
                phrase::after_colon(adoption.reason.as_ref())
            ),
        });
    }
    lines
}

pub(super) fn undone_steps(state: &RunState) -> Vec<String> {
    let undone = state.ledger().undone_steps();
    undone.iter().map(|(step, files)| phrase::undone_step(step, files)).collect()
}

pub(super) fn others_changes(changed: &[ChangedFile]) -> Vec<String> {
    let mut lines = Vec::new();
    for (source, files) in paths::by_source(changed) {
        if !source.is_own() {
            lines.push(format!("Changed {}: {}", source.phrase(), paths::in_a_sentence(files)));
        }
    }
    lines
}

pub(super) fn out_of_scope(changed: &[ChangedFile], edition: Edition) -> Vec<String> {
    lines_for(changed.iter().filter(|file| file.out_of_scope), edition)
}

pub(super) fn new_and_protected(changed: &[ChangedFile], edition: Edition) -> Vec<String> {
    let is_new_and_protected =
        |file: &&ChangedFile| file.protected && file.status == FileStatus::Added;
    lines_for(changed.iter().filter(is_new_and_protected), edition)
}

fn lines_for<'a>(files: impl Iterator<Item = &'a ChangedFile>, edition: Edition) -> Vec<String> {
    let files = files.map(|file| (file.path.as_str(), file.status));
    paths::lines(files, edition.bytes_for_files(), FileStatus::to_string)
}
