//! Reads git's reflogs from their files, which costs far less than starting git.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use countersign_contract::Digest;
use countersign_engine::host::work::ReflogEnds;

use super::Layout;
use crate::files::{self, At};

/// One move of a ref.
#[derive(Debug, Clone)]
pub(super) struct LogEntry {
    pub(super) old: String,
    pub(super) new: String,
    pub(super) second: u64,
    pub(super) action: Action,
    fingerprint: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    /// A commit was made on request.
    Commit,
    /// A commit was made, or may have been, on the way to something else, such as a pull.
    OtherCommit,
    Push,
    Fetch,
    /// The ref went to a commit that was there already.
    Move,
    /// The same, for a landing's merge, whose files the run's record accounts for.
    Merge,
}

/// The message with which a landing moves the `HEAD` of a run's worktree.
pub(crate) const REFLOG_OF_A_MERGE: &str = "countersign: merge";

impl LogEntry {
    /// Reads `OLD NEW NAME <EMAIL> SECOND ZONE`, a tab and a message.
    fn parse(line: &str, is_remote: bool) -> Option<Self> {
        let (fields, message) = line.split_once('\t').unwrap_or((line, ""));
        let mut fields = fields.split(' ');
        Some(Self {
            old: fields.next()?.to_owned(),
            new: fields.next()?.to_owned(),
            second: fields.nth_back(1)?.parse().ok()?,
            action: action(message, is_remote),
            fingerprint: format!("{:.16}", Digest::of(line)),
        })
    }

    fn is_own_work(&self) -> bool {
        matches!(self.action, Action::Commit | Action::OtherCommit | Action::Push)
    }
}

/// A message that is not known counts as a commit of our own, which is the safe side.
fn action(message: &str, is_remote: bool) -> Action {
    let (command, outcome) = message.split_once(": ").unwrap_or((message, ""));
    let name = command.split(' ').next().unwrap_or_default();
    let only_moves = outcome.to_ascii_lowercase().starts_with("fast-forward")
        || ["(start)", "(finish)", "(abort)"].iter().any(|step| command.contains(step));
    match name {
        _ if message == REFLOG_OF_A_MERGE => Action::Merge,
        _ if message == "update by push" => Action::Push,
        "fetch" | "pull" | "clone" if is_remote => Action::Fetch,
        "remote" if is_remote => Action::Move,
        "commit" | "revert" | "am" => Action::Commit,
        "checkout" | "reset" | "clone" | "branch" | "Branch" | "fetch" => Action::Move,
        _ if only_moves => Action::Move,
        "cherry-pick" | "merge" => Action::Commit,
        _ => Action::OtherCommit,
    }
}

/// What the reflogs have gained since a run started.
pub(super) struct NewEntries {
    /// Those of this checkout's `HEAD`, in order.
    pub(super) head: Vec<LogEntry>,
    /// Those of branches, remote-tracking branches and other worktrees, by time.
    pub(super) others: Vec<LogEntry>,
    /// Whether entries for `HEAD` have been taken out, so that a commit may have left no trace.
    pub(super) has_gaps: bool,
}

impl Layout {
    pub(crate) fn reflog_ends(&self) -> io::Result<ReflogEnds> {
        let head = read(&self.own.join("logs/HEAD"), false)?;
        let mut others = self.other_entries(0)?;
        // A commit can carry any date, and one from the future must not hide what comes before it.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let latest_second = others.last().map_or(0, |entry| entry.second.min(now));
        others.retain(|entry| entry.second >= latest_second && entry.is_own_work());
        Ok(ReflogEnds {
            head: head.last().map(|entry| entry.fingerprint.clone()),
            latest_second,
            in_latest_second: others.into_iter().map(|entry| entry.fingerprint).collect(),
        })
    }

    pub(super) fn new_entries(&self, ends: &ReflogEnds) -> io::Result<NewEntries> {
        let mut head = read(&self.own.join("logs/HEAD"), false)?;
        let is_old_end = |entry: &LogEntry| ends.head.as_ref() == Some(&entry.fingerprint);
        let old_end = head.iter().position(is_old_end);
        let mut has_gaps = ends.head.is_some() && old_end.is_none();
        if has_gaps {
            head.retain(|entry| entry.second > ends.latest_second);
        }
        for pair in head[old_end.unwrap_or(0)..].windows(2) {
            // Renaming the branch logs a move from nothing.
            has_gaps |= pair[0].new != pair[1].old && !is_nothing(&pair[1].old);
        }
        head.drain(..old_end.map_or(0, |index| index + 1));
        let mut others = self.other_entries(ends.latest_second)?;
        others.retain(|entry| !ends.in_latest_second.contains(&entry.fingerprint));
        Ok(NewEntries { head, others, has_gaps })
    }

    /// The entries from `first_second` on, by time, of every log but that of this checkout's `HEAD`.
    fn other_entries(&self, first_second: u64) -> io::Result<Vec<LogEntry>> {
        let remotes = self.common.join("logs/refs/remotes");
        let mut logs = BTreeSet::from([self.common.join("logs/HEAD")]);
        find_files(&self.common.join("logs/refs/heads"), &mut logs);
        find_files(&remotes, &mut logs);
        for worktree in self.common.join("worktrees").read_dir().into_iter().flatten().flatten() {
            logs.insert(worktree.path().join("logs/HEAD"));
        }
        logs.remove(&self.own.join("logs/HEAD"));

        let mut entries = Vec::new();
        for log in logs {
            let Ok(written) = log.metadata().and_then(|found| found.modified()) else { continue };
            // The file system's clock can lag behind git's.
            if written.duration_since(UNIX_EPOCH).is_ok_and(|at| at.as_secs() + 2 >= first_second) {
                entries.extend(read(&log, log.starts_with(&remotes))?);
            }
        }
        entries.retain(|entry| entry.second >= first_second);
        entries.sort_by_key(|entry| entry.second);
        Ok(entries)
    }
}

/// Whether `id` is the one that git logs for a ref that does not exist.
pub(super) fn is_nothing(id: &str) -> bool {
    id.bytes().all(|digit| digit == b'0')
}

fn find_files(folder: &Path, found: &mut BTreeSet<PathBuf>) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_files(&entry.path(), found);
        } else {
            found.insert(entry.path());
        }
    }
}

fn read(log: &Path, is_remote: bool) -> io::Result<Vec<LogEntry>> {
    let bytes = match fs::read(log) {
        Err(error) if files::is_absent(&error) => Vec::new(),
        read => read.at(log)?,
    };
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.lines().filter_map(|line| LogEntry::parse(line, is_remote)).collect())
}
