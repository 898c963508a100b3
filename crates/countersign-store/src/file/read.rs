//! Reading a journal, at a cost that follows what is new in it.

use std::io;

use super::files::{Handle, Optional, is_read_only};
use super::head_file::{HeadFile, SyncedEnd};
use super::scan::Scan;
use super::{Failure, HEAD_FILE, JOURNAL, StoreFolder};
use crate::disk::{Access, DiskFile, FileStat, Lock};
use crate::{Head, Listing, Query, Record, StoreError};

const OPEN_ATTEMPTS: usize = 100;

/// An open journal, with its stat and head file as they were once it was locked.
pub(super) struct Journal<'a> {
    pub(super) run: &'a str,
    pub(super) file: Handle,
    pub(super) stat: FileStat,
    pub(super) head_file: HeadFile,
    is_locked: bool,
}

impl Journal<'_> {
    /// Where the journal ends, if nothing has touched it since its last writer synced it.
    pub(super) fn trusted_end(&self) -> Option<&SyncedEnd> {
        self.head_file.end_if_unchanged(self.stat)
    }
}

impl StoreFolder {
    /// Opens a journal. A writer holds its lock until it has synced, so a lock waits for that.
    pub(super) fn open_journal<'a>(
        &self,
        run: &'a str,
        lock: Option<Lock>,
    ) -> Result<Journal<'a>, Failure> {
        let path = self.file_of(run, JOURNAL);
        let access = if lock == Some(Lock::Exclusive) { Access::Write } else { Access::Read };
        for _ in 0..OPEN_ATTEMPTS {
            let Some(file) = self.disk.open(&path, access).optional()?.map(Handle) else {
                // One listing answers both questions, since the run may be made or removed between two calls.
                let names = self.names(&self.path.join(run))?;
                let has = |name| names.iter().any(|found| found == name);
                if has(JOURNAL) {
                    continue;
                } else if has(HEAD_FILE) && self.is_run(run)? && !self.exists(&path)? {
                    return Err(StoreError::corrupt(run, path, "the journal is missing").into());
                }
                return Err(StoreError::not_found(run).into());
            };
            if let Some(lock) = lock {
                file.lock(lock)?;
            }
            let head_file = self.head_file(run)?;
            let stat = file.stat()?;
            // While we waited, the run may have been removed, and even made anew.
            if self.disk.stat(&path).optional()?.is_some_and(|s| s.identity == stat.identity) {
                return Ok(Journal { run, file, stat, head_file, is_locked: lock.is_some() });
            }
        }
        let problem = format!("{path} is a broken link, or keeps being replaced");
        Err(io::Error::new(io::ErrorKind::InvalidData, problem).into())
    }

    pub(super) fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, Failure> {
        let path = self.file_of(run, JOURNAL);
        if let Some((stat, head)) = self.heads.get(run)
            && head == *after
            && self.disk.stat(&path).optional()? == Some(stat)
        {
            return Ok(Vec::new());
        }
        let journal = self.open_journal(run, Some(Lock::Shared))?;
        if let Some(end) = journal.trusted_end()
            && let Some(records) = read_back_to(&*journal.file, end, after)?
        {
            self.heads.put(run, (end.stat, end.head));
            return Ok(records);
        }
        let mut scan = self.scan(&journal)?;
        let known = scan.require(after, run, &path)?;
        // With a torn line, the stat proves nothing: a record of the same length could replace
        // that line within one tick of the clock.
        if scan.torn().is_empty() {
            self.heads.put(run, (journal.stat, scan.head()));
        }
        Ok(scan.records.split_off(known))
    }

    /// Checks the whole journal, and makes sure that every record in it is durable.
    pub(super) fn scan(&self, journal: &Journal) -> Result<Scan, Failure> {
        let path = self.file_of(journal.run, JOURNAL);
        let scan = Scan::of(journal.file.read_from(0)?, &journal.head_file, journal.run, &path)?;
        if scan.head() != journal.head_file.head() {
            match self.finish_sync(journal, &scan) {
                Err(error) if !is_read_only(&error) => return Err(error.into()),
                _ => {}
            }
        }
        Ok(scan)
    }

    /// Does the syncing that a killed writer may have left undone.
    fn finish_sync(&self, journal: &Journal, scan: &Scan) -> io::Result<()> {
        if let Err(error) = journal.file.sync() {
            if !journal.is_locked {
                return Err(error);
            }
            let file = self.disk.open(&self.file_of(journal.run, JOURNAL), Access::Write)?;
            scan.rewrite_last(&*file)?;
            file.sync()?;
        }
        if journal.head_file.head() == Head::EMPTY {
            self.disk.sync_folder(&self.path)?;
        }
        Ok(())
    }

    /// The revision and labels of a run's latest record.
    pub(super) fn latest(
        &self,
        run: &str,
        lock: Option<Lock>,
    ) -> Result<(u64, Vec<String>), Failure> {
        // A list asks this of every run, and most are as their last writer left them. Such a
        // journal has no append under way, so it need not be opened or locked.
        if let Ok(head_file) = self.head_file(run)
            && let Ok(stat) = self.disk.stat(&self.file_of(run, JOURNAL))
            && let Some(end) = head_file.end_if_unchanged(stat)
        {
            return Ok((end.head.revision, end.labels.clone()));
        }
        let journal = self.open_journal(run, lock)?;
        if let Some(end) = journal.trusted_end() {
            return Ok((end.head.revision, end.labels.clone()));
        }
        let scan = self.scan(&journal)?;
        Ok((scan.head().revision, scan.records.last().map(Record::labels).unwrap_or_default()))
    }

    pub(super) fn list(&self, query: &Query) -> io::Result<Vec<Listing>> {
        let mut ids = self.candidates(query.wants_live())?;
        ids.retain(|id| query.admits_id(id));
        ids.sort_unstable();
        let mut page = Vec::new();
        for id in ids {
            if query.limit == Some(page.len()) {
                break;
            }
            if let Some(listing) = self.listing(id)?
                && query.admits_labels(&listing)
            {
                page.push(listing);
            }
        }
        Ok(page)
    }

    /// How the folder of this name is listed, if it is a run.
    fn listing(&self, run: String) -> io::Result<Option<Listing>> {
        let (revision, labels) = match self.latest(&run, Some(Lock::Shared)) {
            Err(Failure::Store(StoreError::NotFound { .. })) => return Ok(None),
            Err(Failure::Disk(error)) if !is_damage(&error) => return Err(error),
            // A run that cannot be read is still listed, so that it can be found and removed.
            Err(_) => (0, Vec::new()),
            Ok(latest) => latest,
        };
        Ok(Some(Listing { run, revision, labels }))
    }
}

/// Whether the trouble lies with one run's files. Other trouble, such as having no descriptors
/// left, must not make a sound run drop out of a list.
fn is_damage(error: &io::Error) -> bool {
    const UNREADABLE_MEDIUM: i32 = 5;
    use io::ErrorKind::{InvalidData, IsADirectory, PermissionDenied};
    matches!(error.kind(), InvalidData | IsADirectory | PermissionDenied)
        || error.raw_os_error() == Some(UNREADABLE_MEDIUM)
}

/// The records between `after` and `end`, found from the end of the file. Anything unexpected
/// gives `None`, and is left for a whole scan to judge.
fn read_back_to(
    file: &dyn DiskFile,
    end: &SyncedEnd,
    after: &Head,
) -> io::Result<Option<Vec<Record>>> {
    if *after == end.head {
        return Ok(Some(Vec::new()));
    }
    if after.revision == 0 {
        return Ok(parse_chain(&file.read_from(0)?, after, &end.head));
    }
    let line_end = [&after.line_suffix()[..], b"\n"].concat();
    // Search the end of the file for the line that `after` names, in ever larger windows.
    let mut window = 4096_u64;
    loop {
        let bytes = file.read_from(end.stat.len.saturating_sub(window))?;
        if let Some(at) = memchr::memmem::rfind(&bytes, &line_end) {
            return Ok(parse_chain(&bytes[at + line_end.len()..], after, &end.head));
        }
        if window >= end.stat.len {
            return Ok(None);
        }
        window = window.saturating_mul(4);
    }
}

/// The records in `bytes`, if they lead from the head `from` exactly to the head `to`.
fn parse_chain(bytes: &[u8], from: &Head, to: &Head) -> Option<Vec<Record>> {
    let mut records = Vec::new();
    let mut head = *from;
    let mut start = 0;
    for newline in memchr::memchr_iter(b'\n', bytes) {
        let record = Record::parse(&bytes[start..newline], &head).ok()?;
        head = record.head();
        start = newline + 1;
        records.push(record);
    }
    if head == *to { Some(records) } else { None }
}
