//! Whether the reviewed changes of complete runs account for all that a branch changes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use countersign_contract::Digest;
use countersign_machine::FileChange;

use super::base::{Base, BranchChanges, cannot_read};
use super::versions::{Edit, Version, Versions};
use super::{Candidate, GatedFile};
use crate::Result;
use crate::host::work::{Content, Difference, PathState, Standing};

/// A larger file counts only if it is exactly as it was reviewed.
const MOST_MERGED_BYTES: usize = 16 << 20;
/// How many of a branch's commits to one file are tried, from the latest.
const MOST_COMMITS: usize = 30;

/// What the runs make of a branch.
pub(super) struct Coverage {
    pub files: Vec<GatedFile>,
    /// For each run that does not count: its changes that the branch lacks.
    pub lacking: BTreeMap<usize, Vec<String>>,
}

pub(super) fn of(base: &Base<'_>, branch: &BranchChanges, runs: &[Candidate]) -> Result<Coverage> {
    let mut edits: BTreeMap<String, Vec<Edit>> = BTreeMap::new();
    for (run, candidate) in runs.iter().enumerate() {
        for change in candidate.state.ledger().reviewed_changes() {
            if !change.ignored && !branch.patterns.leaves_out(&change.path) {
                let edit = Edit { run, before: change.before, after: change.after };
                edits.entry(change.path).or_default().push(edit);
            }
        }
    }
    let mut versions = BTreeMap::new();
    for (path, edits) in &edits {
        versions.insert(path, versions_of(base, branch, runs, path, edits)?);
    }

    // A review is of a run's whole change. A run that is here only in part vouches for nothing,
    // which can in turn cut off another that built on it.
    let mut lacking: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    let mut explained: BTreeMap<&String, BTreeSet<usize>> = BTreeMap::new();
    loop {
        let mut newly_lacking: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for (path, edits) in &edits {
            let (of_file, now) = &versions[path];
            let used = of_file.runs_that_explain(|run| !lacking.contains_key(&run));
            let used = used.unwrap_or_default();
            for edit in edits.iter().filter(|edit| !lacking.contains_key(&edit.run)) {
                if !used.contains(&edit.run) && edit.after != *now {
                    newly_lacking.entry(edit.run).or_default().push(path.clone());
                }
            }
            explained.insert(path, used);
        }
        if newly_lacking.is_empty() {
            break;
        }
        lacking.extend(newly_lacking);
    }

    let mut files = Vec::new();
    for (path, difference) in &branch.files {
        if edits.contains_key(path) || is_part_of_branch(branch, path, difference) {
            let used = explained.get(path).into_iter().flatten();
            files.push(GatedFile {
                path: path.clone(),
                status: FileChange::new(path, difference.start, difference.now).status(),
                runs: used.map(|run| runs[*run].state.id().clone()).collect(),
            });
        }
    }
    Ok(Coverage { files, lacking })
}

/// What a job has left in its checkout is in no pull request, but it counts if it can steer a check.
fn is_part_of_branch(branch: &BranchChanges, path: &str, difference: &Difference) -> bool {
    match difference.standing {
        Standing::Tracked => true,
        Standing::Untracked => branch.patterns.is_watched(path),
        Standing::Disposable | Standing::OwnOutput | Standing::Ignored => false,
    }
}

/// The ways between the file's versions, and the version that it has now.
fn versions_of(
    base: &Base<'_>,
    branch: &BranchChanges,
    runs: &[Candidate],
    path: &str,
    edits: &[Edit],
) -> Result<(Versions, Version)> {
    let (at_base, now) = match branch.files.get(path) {
        Some(difference) => (difference.start, difference.now),
        None => match base.folder.inspect(path).map_err(cannot_read)? {
            PathState::File(digest) => (Some(digest), Some(digest)),
            _ => (None, None),
        },
    };
    let mut versions = Versions::new(at_base, now, edits);
    let used = versions.runs_that_explain(|_| true).unwrap_or_default();
    if edits.iter().any(|edit| !used.contains(&edit.run)) {
        let on_branch = contents_on_branch(base, &branch.merge_base, path)?;
        versions.add_merges(edits, &on_branch, &starting_contents(base, runs, path, edits)?);
    }
    Ok((versions, now))
}

/// The file's contents at the merge base, in the branch's commits, and on the disk.
fn contents_on_branch(base: &Base<'_>, merge_base: &str, path: &str) -> Result<Vec<Content>> {
    let later = base.commits.changing(path, merge_base, MOST_COMMITS).map_err(cannot_read)?;
    let mut contents = Vec::new();
    for commit in [merge_base].into_iter().chain(later.iter().map(String::as_str)) {
        match base.commits.content(commit, path, MOST_MERGED_BYTES) {
            Err(error) if error.kind() == ErrorKind::FileTooLarge => {}
            content => contents.extend(content.map_err(cannot_read)?),
        }
    }
    contents.extend(base.folder.content(path, MOST_MERGED_BYTES).map_err(cannot_read)?);
    contents.dedup();
    Ok(contents)
}

/// The contents that `edits` began with, as far as this repository has their runs' commits.
fn starting_contents(
    base: &Base<'_>,
    runs: &[Candidate],
    path: &str,
    edits: &[Edit],
) -> Result<BTreeMap<Digest, Content>> {
    let mut contents = BTreeMap::new();
    for edit in edits {
        let (state, Some(before)) = (&runs[edit.run].state, edit.before) else { continue };
        let pulled = state.ledger().adoptions().iter().filter_map(|one| one.upstream.as_ref());
        for commit in state.pins().start_notes.commit.iter().chain(pulled) {
            if let Some(commit) = base.commits.resolve(commit).map_err(cannot_read)? {
                let found = base.folder.committed(&commit, &[(path, before)], MOST_MERGED_BYTES);
                contents.extend(found.map_err(cannot_read)?);
            }
        }
    }
    Ok(contents)
}
