//! Compare-and-append: lock the journal, check where it ends, write and sync the line, update the
//! head file, and unlock.

use std::io;

use super::files::{Handle, Optional};
use super::scan::Scan;
use super::{BLOB_PREFIX, Failure, HEAD_FILE, JOURNAL, StoreFolder, TORN_PREFIX, head_file};
use crate::blob::sha256_hex;
use crate::disk::{Access, DiskFile, FileStat, Lock};
use crate::{Blob, Commit, Head, LIVE, Record, StoreError};

/// A journal that is open for appending, and ends at `head` for as long as it keeps `stat`.
pub(super) struct Writer {
    file: Handle,
    head_file: Option<Box<dyn DiskFile>>,
    stat: FileStat,
    head: Head,
    /// Whether the live index has the run, if that is known.
    indexed: Option<bool>,
}

impl StoreFolder {
    pub(super) fn append(&self, run: &str, commit: &Commit) -> Result<(), Failure> {
        let Commit { record, blobs } = commit;
        let mut writer = match self.reuse_writer(run, &record.previous()) {
            Some(writer) => writer,
            None => self.open_writer(run, &record.previous())?,
        };
        self.store_blobs(run, blobs)?;
        let live = record.is_live();
        if live && writer.indexed != Some(true) {
            self.ensure_live_index()?;
            self.add_to_live_index(run)?;
            self.sync_live_index()?;
        }
        let file = &writer.file;
        let written = file.write_at(writer.stat.len, record.line_with_newline());
        if let Err(error) = written.and_then(|()| file.sync()) {
            // The bytes may never reach the disk now, so nobody must build on them.
            let _ = file.truncate(writer.stat.len).and_then(|()| file.sync());
            return Err(error.into());
        }
        // The record is durable. What follows only saves later work, so it cannot fail the call.
        if !live && writer.indexed != Some(false) {
            self.remove_from_live_index(run);
        }
        writer.indexed = Some(live);
        let _ = self.publish(run, writer, record);
        Ok(())
    }

    /// Locks the journal that this process wrote last, if nothing has touched it since.
    fn reuse_writer(&self, run: &str, previous: &Head) -> Option<Writer> {
        let writer = self.writers.take(run).filter(|writer| writer.head == *previous)?;
        writer.file.lock(Lock::Exclusive).ok()?;
        let stat = self.disk.stat(&self.file_of(run, JOURNAL)).ok()?;
        if stat == writer.stat { Some(writer) } else { None }
    }

    /// Locks the journal, makes sure that it ends at `previous`, and readies it for the next line.
    pub(super) fn open_writer(&self, run: &str, previous: &Head) -> Result<Writer, Failure> {
        let journal = self.open_journal(run, Some(Lock::Exclusive))?;
        let compare = |stored: Head| {
            if stored == *previous {
                Ok(())
            } else {
                Err(StoreError::conflict(run, stored.revision))
            }
        };
        let (stat, indexed) = if let Some(end) = journal.trusted_end() {
            compare(end.head)?;
            (end.stat, Some(end.labels.iter().any(|label| label == LIVE)))
        } else {
            let scan = self.scan(&journal)?;
            compare(scan.head())?;
            if scan.head() != journal.head_file.head() {
                // Its writer may have seen a sync fail, and died before it could undo the write.
                scan.rewrite_last(&*journal.file)?;
                journal.file.sync()?;
            }
            self.repair_end(run, &*journal.file, &scan)?;
            (journal.file.stat()?, None)
        };
        Ok(Writer { file: journal.file, head_file: None, stat, head: *previous, indexed })
    }

    /// Sets a torn line aside, and gives back a newline that an editor took.
    fn repair_end(&self, run: &str, file: &dyn DiskFile, scan: &Scan) -> io::Result<()> {
        let lacks_newline = !scan.bytes[..scan.end].ends_with(b"\n");
        if scan.torn().is_empty() && !lacks_newline {
            return Ok(());
        }
        if !scan.torn().is_empty() {
            let folder = self.path.join(run);
            let name =
                format!("{TORN_PREFIX}{}-{:.8}", scan.head().revision + 1, sha256_hex(scan.torn()));
            self.write_whole(&folder, &name, scan.torn())?;
            self.disk.sync_folder(&folder)?;
            file.truncate(scan.end as u64)?;
        }
        if lacks_newline {
            file.write_at(scan.end as u64, b"\n")?;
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

    /// Writes the head file of a new run, unless another writer has appended to it already.
    pub(super) fn publish_first(&self, run: &str, first: &Record) -> io::Result<()> {
        let file = Handle(self.disk.open(&self.file_of(run, JOURNAL), Access::Write)?);
        file.lock(Lock::Exclusive)?;
        let stat = file.stat()?;
        if stat.len != first.line_with_newline().len() as u64 {
            return Ok(());
        }
        let indexed = Some(first.is_live());
        self.publish(
            run,
            Writer { file, head_file: None, stat, head: first.head(), indexed },
            first,
        )
    }

    /// Writes `latest` to the head file, unlocks, and keeps the files open for the next append.
    pub(super) fn publish(&self, run: &str, mut writer: Writer, latest: &Record) -> io::Result<()> {
        writer.stat = writer.file.stat()?;
        writer.head = latest.head();
        let head_file = match writer.head_file.take() {
            Some(head_file) => head_file,
            None => self.disk.open(&self.file_of(run, HEAD_FILE), Access::Create)?,
        };
        head_file::write(&*head_file, latest, writer.stat)?;
        writer.head_file = Some(head_file);
        writer.file.unlock()?;
        self.heads.put(run, (writer.stat, writer.head));
        self.writers.put(run, writer);
        Ok(())
    }
}
