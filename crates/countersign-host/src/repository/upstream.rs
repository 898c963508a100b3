//! Tells the commits that were made here since a run started from those that others made.

use std::collections::BTreeSet;
use std::io;

use countersign_contract::inside;
use countersign_engine::host::work::{GitMove, GitMoveKind, GitStart};

use super::Repository;
use super::reflog::{Action, NewEntries, is_nothing};
use crate::names;

/// What `HEAD` has taken in from others.
pub(crate) struct Incoming {
    /// The latest of their commits.
    pub(crate) commit: String,
    /// The files in the folder that they changed, and that no commit made here has changed.
    pub(crate) paths: BTreeSet<String>,
}

impl Repository {
    pub(crate) fn history(&self, start: &GitStart) -> io::Result<(Vec<GitMove>, Option<Incoming>)> {
        let Some(ends) = &start.reflogs else { return Ok((Vec::new(), None)) };
        let entries = self.layout().new_entries(ends)?;
        let commits = entries.head.iter().filter(|entry| entry.action == Action::Commit);
        let pushes = entries.others.iter().filter(|entry| entry.action == Action::Push);
        let mut moves: Vec<_> = commits.chain(pushes).collect();
        moves.sort_by_key(|entry| entry.second);
        let moves = moves.into_iter().map(|entry| GitMove {
            kind: if entry.action == Action::Push {
                GitMoveKind::Push
            } else {
                GitMoveKind::Commit
            },
            commit: entry.new.clone(),
        });
        let starting_head = start.head.as_deref().or(start.commit.as_deref());
        Ok((moves.collect(), self.incoming(starting_head, &entries)?))
    }

    fn incoming(&self, start: Option<&str>, entries: &NewEntries) -> io::Result<Option<Incoming>> {
        let Some(last_move) = entries.head.last() else { return Ok(None) };
        if entries.head.iter().all(|entry| entry.action == Action::Merge) {
            return Ok(None);
        }
        // With an entry missing, our own commit could pass for somebody else's.
        if entries.has_gaps || self.commit("HEAD")?.as_ref() != Some(&last_move.new) {
            return Ok(None);
        }
        let head = last_move.new.as_str();
        let gained = self.commits(&[], &[head], start)?;
        let unpublished = self.commits(&["--not", "--remotes", "--not"], &[head], start)?;
        if gained.len() == unpublished.len() {
            return Ok(None);
        }
        let mut own = self.own_commits(start, entries)?;
        own.extend(unpublished);
        let Some(commit) = gained.into_iter().find(|commit| !own.contains(commit)) else {
            return Ok(None);
        };

        let fork = match start {
            Some(start) => self.merge_base(start, &commit)?,
            None => None,
        };
        let mut paths = match fork {
            Some(fork) => self.changed_paths(&format!("{commit} {fork}\n"))?,
            None => {
                let tree = self.tree(&commit, &self.folder())?;
                tree.entries().iter().map(|entry| entry.path.clone()).collect()
            }
        };
        // This goes by path, since upstream may have squashed our commits into one of its own.
        let own: String = own.iter().map(|commit| format!("{commit}\n")).collect();
        for path in self.changed_paths(&own)? {
            paths.remove(&path);
        }
        Ok(if paths.is_empty() { None } else { Some(Incoming { commit, paths }) })
    }

    /// The commits that were made in this repository, or that left it before they were ever fetched.
    fn own_commits(
        &self,
        start: Option<&str>,
        entries: &NewEntries,
    ) -> io::Result<BTreeSet<String>> {
        let mut own = BTreeSet::new();
        let mut fetched = Vec::from_iter(start);
        for entry in entries.others.iter().chain(&entries.head) {
            match entry.action {
                Action::Commit => drop(own.insert(entry.new.clone())),
                // A new worktree logs the commit that it starts from, with no message.
                Action::OtherCommit if is_nothing(&entry.old) => {}
                Action::OtherCommit => drop(own.insert(entry.new.clone())),
                Action::Fetch => fetched.push(&entry.new),
                Action::Push => {
                    let known = fetched.iter().copied().chain([entry.old.as_str()]);
                    own.extend(self.commits(&[], &[&entry.new], known)?);
                }
                Action::Move | Action::Merge => {}
            }
        }
        Ok(own)
    }

    /// The commits that `tips` have and `known` do not, each ahead of its parents.
    fn commits<'a>(
        &self,
        options: &[&str],
        tips: &[&str],
        known: impl IntoIterator<Item = &'a str>,
    ) -> io::Result<Vec<String>> {
        let mut input: String = tips.iter().map(|tip| format!("{tip}\n")).collect();
        input.extend(known.into_iter().map(|commit| format!("^{commit}\n")));
        let arguments = [&["rev-list", "--topo-order", "--ignore-missing"], options, &["--stdin"]];
        let output = self.run_with_input(&arguments.concat(), input.as_bytes())?;
        Ok(String::from_utf8_lossy(&output).lines().map(str::to_owned).collect())
    }

    /// The files in the folder that these commits change. Each line is a commit, and may go on with
    /// the one to compare it with. A merge changes only what it takes from neither side.
    fn changed_paths(&self, commits: &str) -> io::Result<BTreeSet<String>> {
        let arguments = "diff-tree --stdin -r -c -z --root --name-only --no-commit-id --no-renames \
                         --ignore-submodules=none";
        let arguments: Vec<&str> = arguments.split(' ').collect();
        let output = self.run_with_input(&arguments, commits.as_bytes())?;
        let folder = self.folder();
        let paths = output.split(|byte| *byte == 0).map(names::written_bytes);
        Ok(paths.filter_map(|path| Some(inside(&folder, &path)?.to_owned())).collect())
    }
}
