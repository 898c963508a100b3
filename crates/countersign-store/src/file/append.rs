//! Compare-and-append: lock, stat, write, sync, stat, hint, unlock.

use std::io;

use super::files::{Handle, Optional};
use super::scan::Scan;
use super::{BLOB_PREFIX, Failure, HINT, JOURNAL, Root, hint};
use crate::blob::sha256_hex;
use crate::disk::{Access, DiskFile, Lock, Stamp};
use crate::{Blob, Commit, Head, LIVE, Record, StoreError};

/// A journal that is open for appending, and ends at `head` for as long as it keeps `stamp`.
pub(super) struct Writer {
    file: Handle,
    hint: Option<Box<dyn DiskFile>>,
    stamp: Stamp,
    head: Head,
    /// Whether the live index has the run, if that is known.
    indexed: Option<bool>,
}

impl Root {
    pub(super) fn append(&self, run: &str, commit: &Commit) -> Result<(), Failure> {
        let Commit { record, blobs } = commit;
        let mut writer = match self.resume(run, &record.previous()) {
            Some(writer) => writer,
            None => self.open_writer(run, &record.previous())?,
        };
        self.store_blobs(run, blobs)?;
        let live = record.is_live();
        if live && writer.indexed != Some(true) {
            self.prepare()?;
            self.mark_live(run)?;
            self.sync_live()?;
        }
        let file = &writer.file;
        let written = file.write_at(writer.stamp.len, record.line_with_newline());
        if let Err(error) = written.and_then(|()| file.sync()) {
            // The bytes may never reach the disk now, so nobody must build on them.
            let _ = file.truncate(writer.stamp.len).and_then(|()| file.sync());
            return Err(error.into());
        }
        // The record is durable. What follows only saves later work, so it cannot fail the call.
        if !live && writer.indexed != Some(false) {
            self.unmark_live(run);
        }
        writer.indexed = Some(live);
        let _ = self.publish(run, writer, record);
        Ok(())
    }

    /// Locks the journal that this process wrote last, if nothing has touched it since.
    fn resume(&self, run: &str, previous: &Head) -> Option<Writer> {
        let writer = self.writers.take(run).filter(|writer| writer.head == *previous)?;
        writer.file.lock(Lock::Exclusive).ok()?;
        (self.disk.stamp(&self.file_of(run, JOURNAL)).ok()? == writer.stamp).then_some(writer)
    }

    /// Locks the journal, makes sure that it ends at `previous`, and readies it for the next line.
    fn open_writer(&self, run: &str, previous: &Head) -> Result<Writer, Failure> {
        let journal = self.journal(run, Some(Lock::Exclusive))?;
        let compare = |stored: Head| {
            if stored == *previous {
                Ok(())
            } else {
                Err(StoreError::conflict(run, stored.revision))
            }
        };
        let (stamp, indexed) = if let Some(tip) = journal.vouched_tip() {
            compare(tip.head)?;
            (tip.stamp, Some(tip.labels.iter().any(|label| label == LIVE)))
        } else {
            let scan = self.scan(&journal)?;
            compare(scan.head())?;
            if scan.head() != journal.hint.head() {
                // Its writer may have seen a sync fail, and died before it could undo the write.
                scan.rewrite_last(&*journal.file)?;
                journal.file.sync()?;
            }
            self.mend_end(run, &*journal.file, &scan)?;
            (journal.file.stamp()?, None)
        };
        Ok(Writer { file: journal.file, hint: None, stamp, head: *previous, indexed })
    }

    /// Sets a torn line aside, or gives back a newline that an editor took.
    fn mend_end(&self, run: &str, file: &dyn DiskFile, scan: &Scan) -> io::Result<()> {
        if !scan.torn().is_empty() {
            let folder = self.path.join(run);
            let name = format!(".torn-{}-{:.8}", scan.head().revision + 1, sha256_hex(scan.torn()));
            self.write_whole(&folder, &name, scan.torn())?;
            self.disk.sync_folder(&folder)?;
            file.truncate(scan.end as u64)?;
        } else if !scan.bytes.ends_with(b"\n") {
            file.write_at(scan.end as u64, b"\n")?;
        } else {
            return Ok(());
        }
        // Otherwise a crash could blend the old end with the new record.
        file.sync()
    }

    fn store_blobs(&self, run: &str, blobs: &[Blob]) -> io::Result<()> {
        if blobs.is_empty() {
            return Ok(());
        }
        let folder = self.path.join(run);
        for blob in blobs {
            let name = format!("{BLOB_PREFIX}{}", blob.id());
            if self.read_file(&folder.join(&name)).optional()?.as_deref() != Some(blob.bytes()) {
                self.write_whole(&folder, &name, blob.bytes())?;
            }
        }
        // Even a blob that was there may have been left by a writer that died before this sync.
        self.disk.sync_folder(&folder)
    }

    /// Announces a new run's `first` record, unless another writer has got there already.
    pub(super) fn publish_first(&self, run: &str, first: &Record) -> io::Result<()> {
        let file = Handle(self.disk.open(&self.file_of(run, JOURNAL), Access::Write)?);
        file.lock(Lock::Exclusive)?;
        let stamp = file.stamp()?;
        if stamp.len != first.line_with_newline().len() as u64 {
            return Ok(());
        }
        let indexed = Some(first.is_live());
        self.publish(run, Writer { file, hint: None, stamp, head: first.head(), indexed }, first)
    }

    /// Notes that `latest` is durable, unlocks, and keeps the files open for the next append.
    fn publish(&self, run: &str, mut writer: Writer, latest: &Record) -> io::Result<()> {
        (writer.stamp, writer.head) = (writer.file.stamp()?, latest.head());
        let hint = match writer.hint.take() {
            Some(hint) => hint,
            None => self.disk.open(&self.file_of(run, HINT), Access::Create)?,
        };
        hint::write(&*hint, latest, writer.stamp)?;
        writer.hint = Some(hint);
        writer.file.unlock()?;
        self.heads.put(run, (writer.stamp, writer.head));
        self.writers.put(run, writer);
        Ok(())
    }
}
