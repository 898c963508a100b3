//! Turns a journal's bytes into records, and tells a torn write from damage.

use std::io;

use camino::Utf8Path;

use super::head_file::HeadFile;
use crate::disk::DiskFile;
use crate::record::is_whole_record;
use crate::{Head, Record, StoreError};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A journal that has been checked from its first line.
pub(super) struct Scan {
    pub(super) records: Vec<Record>,
    pub(super) bytes: Vec<u8>,
    /// Where the last record ends. Anything after it is a torn write.
    pub(super) end: usize,
}

impl Scan {
    /// Checks every line. A bad last line is a torn write only if it comes after all that is known
    /// to be durable, and was never written whole. Any other bad line is damage.
    pub(super) fn of(
        bytes: Vec<u8>,
        head_file: &HeadFile,
        run: &str,
        path: &Utf8Path,
    ) -> Result<Self, StoreError> {
        // A run only ever appears with its first record synced.
        let durable = head_file.head().revision.max(1);
        let mut end = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let mut records = Vec::new();
        let mut head = Head::EMPTY;
        while end < bytes.len() {
            let rest = &bytes[end..];
            let may_be_torn = head.revision >= durable;
            let newline = memchr::memchr(b'\n', rest);
            // A line with no newline is torn, unless it was synced or the journal was put here by
            // hand. In those cases an editor has taken the newline.
            if newline.is_none() && may_be_torn && !matches!(head_file, HeadFile::Missing) {
                break;
            }
            let mut line = &rest[..newline.unwrap_or(rest.len())];
            // If a crash comes while that newline is given back, any byte can be in its place.
            if newline.is_none() && !is_whole_record(line) {
                line = &line[..line.len() - 1];
            }
            match Record::parse(line, &head) {
                Ok(record) => {
                    head = record.head();
                    records.push(record);
                    end += newline.map_or(line.len(), |at| at + 1);
                }
                Err(_) if may_be_torn && !rest.split(|b| *b == b'\n').any(is_whole_record) => break,
                Err(damage) => return Err(damage.at(run, place(path, head.revision + 1))),
            }
        }
        if head.revision < durable {
            let detail = format!("the journal is cut short: it once had {durable} or more lines");
            return Err(StoreError::corrupt(run, place(path, head.revision + 1), detail));
        }
        let scan = Self { records, bytes, end };
        scan.require(&head_file.head(), run, path)?;
        Ok(scan)
    }

    pub(super) fn head(&self) -> Head {
        self.records.last().map_or(Head::EMPTY, Record::head)
    }

    pub(super) fn torn(&self) -> &[u8] {
        &self.bytes[self.end..]
    }

    /// Puts the last record back as it is. After a failed sync the system may take its bytes for
    /// written, and then no later sync would write them.
    pub(super) fn rewrite_last(&self, file: &dyn DiskFile) -> io::Result<()> {
        let len = self.records.last().map_or(0, |record| record.line().len());
        let start = self.end.saturating_sub(len + "\r\n".len());
        file.write_at(start as u64, &self.bytes[start..self.end])
    }

    /// The number of records up to `head`, which was seen in this journal before.
    pub(super) fn require(
        &self,
        head: &Head,
        run: &str,
        path: &Utf8Path,
    ) -> Result<usize, StoreError> {
        let count = usize::try_from(head.revision).unwrap_or(usize::MAX);
        let found = match count.checked_sub(1) {
            Some(index) => self.records.get(index).map(Record::head),
            None => Some(Head::EMPTY),
        };
        if found == Some(*head) {
            return Ok(count);
        }
        let detail = "the journal no longer holds the record that was here before";
        Err(StoreError::corrupt(run, place(path, head.revision), detail))
    }
}

fn place(path: &Utf8Path, line: u64) -> String {
    format!("{path}, line {line}")
}
