//! Reading a journal, at a cost that follows what is new in it.

use std::io;

use super::files::{Handle, Optional, is_read_only};
use super::hint::{Hint, Tip};
use super::scan::Scan;
use super::{Failure, HINT, JOURNAL, Root};
use crate::disk::{Access, DiskFile, Lock, Stamp};
use crate::{Head, Listing, Query, Record, StoreError};

const OPEN_ATTEMPTS: usize = 100;

/// An open journal, with its stamp and hint as they were once it was locked.
pub(super) struct Journal<'a> {
    pub(super) run: &'a str,
    pub(super) file: Handle,
    pub(super) stamp: Stamp,
    pub(super) hint: Hint,
    is_locked: bool,
}

impl Journal<'_> {
    pub(super) fn vouched_tip(&self) -> Option<&Tip> {
        self.hint.vouching_for(self.stamp)
    }
}

impl Root {
    /// Opens a journal. A writer holds its lock until it has synced, so a lock waits for that.
    pub(super) fn journal<'a>(
        &self,
        run: &'a str,
        lock: Option<Lock>,
    ) -> Result<Journal<'a>, Failure> {
        let path = self.file_of(run, JOURNAL);
        let access = if lock == Some(Lock::Exclusive) { Access::Write } else { Access::Read };
        for _ in 0..OPEN_ATTEMPTS {
            let Some(file) = self.disk.open(&path, access).optional()?.map(Handle) else {
                // One listing, since the run may be made or removed between two looks.
                let names = self.names(&self.path.join(run))?;
                let has = |name| names.iter().any(|found| found == name);
                if has(JOURNAL) {
                    continue;
                } else if has(HINT) && self.is_run(run)? && !self.exists(&path)? {
                    return Err(StoreError::corrupt(run, path, "the journal is missing").into());
                }
                return Err(StoreError::not_found(run).into());
            };
            if let Some(lock) = lock {
                file.lock(lock)?;
            }
            let hint = self.hint(run)?;
            let stamp = file.stamp()?;
            // While we waited, the run may have been removed, and even made anew.
            if self.disk.stamp(&path).optional()?.is_some_and(|s| s.identity == stamp.identity) {
                return Ok(Journal { run, file, stamp, hint, is_locked: lock.is_some() });
            }
        }
        let problem = format!("{path} is a broken link, or keeps being replaced");
        Err(io::Error::new(io::ErrorKind::InvalidData, problem).into())
    }

    pub(super) fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, Failure> {
        let path = self.file_of(run, JOURNAL);
        if let Some((stamp, head)) = self.heads.get(run)
            && head == *after
            && self.disk.stamp(&path).optional()? == Some(stamp)
        {
            return Ok(Vec::new());
        }
        let journal = self.journal(run, Some(Lock::Shared))?;
        if let Some(tip) = journal.vouched_tip()
            && let Some(records) = read_back_to(&*journal.file, tip, after)?
        {
            self.heads.put(run, (tip.stamp, tip.head));
            return Ok(records);
        }
        let mut scan = self.scan(&journal)?;
        let known = scan.require(after, run, &path)?;
        // A torn line could be replaced by a record of the same length within one clock tick.
        if scan.torn().is_empty() {
            self.heads.put(run, (journal.stamp, scan.head()));
        }
        Ok(scan.records.split_off(known))
    }

    /// Checks the whole journal, and makes sure that every record in it is durable.
    pub(super) fn scan(&self, journal: &Journal) -> Result<Scan, Failure> {
        let path = self.file_of(journal.run, JOURNAL);
        let scan = Scan::of(journal.file.read_from(0)?, &journal.hint, journal.run, &path)?;
        if scan.head() != journal.hint.head() {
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
        if journal.hint.head() == Head::EMPTY {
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
        let journal = self.journal(run, lock)?;
        if let Some(tip) = journal.vouched_tip() {
            return Ok((tip.head.revision, tip.labels.clone()));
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
            page.extend(self.listing(id)?.filter(|listing| query.admits_labels(listing)));
        }
        Ok(page)
    }

    /// How the folder of this name is listed, if it is a run.
    fn listing(&self, run: String) -> io::Result<Option<Listing>> {
        let (revision, labels) = match self.latest(&run, Some(Lock::Shared)) {
            Err(Failure::Store(StoreError::NotFound { .. })) => return Ok(None),
            Err(Failure::Disk(error)) if !is_damage(&error) => return Err(error),
            latest => latest.unwrap_or_default(),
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

/// The records between `after` and `tip`, found from the end of the file. Anything unexpected
/// gives `None`, and is left for a whole scan to judge.
fn read_back_to(file: &dyn DiskFile, tip: &Tip, after: &Head) -> io::Result<Option<Vec<Record>>> {
    if *after == tip.head {
        return Ok(Some(Vec::new()));
    }
    if after.revision == 0 {
        return Ok(chain(&file.read_from(0)?, after, &tip.head));
    }
    let line_end = [&after.seal()[..], b"\n"].concat();
    let mut window = 4096_u64;
    loop {
        let bytes = file.read_from(tip.stamp.len.saturating_sub(window))?;
        if let Some(at) = memchr::memmem::rfind(&bytes, &line_end) {
            return Ok(chain(&bytes[at + line_end.len()..], after, &tip.head));
        }
        if window >= tip.stamp.len {
            return Ok(None);
        }
        window = window.saturating_mul(4);
    }
}

fn chain(bytes: &[u8], from: &Head, to: &Head) -> Option<Vec<Record>> {
    let (mut records, mut head, mut start) = (Vec::new(), *from, 0);
    for newline in memchr::memchr_iter(b'\n', bytes) {
        let record = Record::parse(&bytes[start..newline], &head).ok()?;
        (head, start) = (record.head(), newline + 1);
        records.push(record);
    }
    (head == *to).then_some(records)
}
