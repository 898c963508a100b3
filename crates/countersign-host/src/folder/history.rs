//! What has been committed, pushed and pulled since a run started.

use std::collections::BTreeMap;
use std::io;

use countersign_contract::Digest;
use countersign_engine::host::work::{ContentKind, GitHistory, Pull, StartingFiles};

use super::committed::{self, Form};
use super::{LocalFolder, digest};
use crate::names;
use crate::repository::{Blobs, ObjectFormat, Repository, TreeEntry};

impl LocalFolder {
    pub(super) fn read_history(&self, start: &StartingFiles) -> io::Result<GitHistory> {
        let (Some(git), Some(repository)) = (&start.git, Repository::around(&self.root)) else {
            return Ok(GitHistory::default());
        };
        let (moves, incoming) = repository.history(git)?;
        let Some(incoming) = incoming else { return Ok(GitHistory { moves, pull: None }) };
        let format = repository.format()?;
        let (tree, index) =
            (repository.tree(&incoming.commit, &repository.folder())?, repository.index()?);
        let mut blobs = Blobs::new(&repository);
        let mut files = BTreeMap::new();
        for path in incoming.paths {
            if self.is_private_path(&path) || index.get(&path).is_some_and(|now| now.skips_worktree)
            {
                continue;
            }
            let digest = match tree.get(&path) {
                Some(entry) => self.digest_when_checked_out(&mut blobs, entry, format)?,
                None => None,
            };
            files.insert(path, digest);
        }
        Ok(GitHistory { moves, pull: Some(Pull { commit: incoming.commit, files }) })
    }

    /// The file on the disk shows which form git checks `entry` out in.
    pub(super) fn digest_when_checked_out(
        &self,
        blobs: &mut Blobs<'_>,
        entry: &TreeEntry,
        format: ObjectFormat,
    ) -> io::Result<Option<Digest>> {
        let mut form = Form::default();
        let place = self.root.join(names::original(&entry.path));
        if matches!(entry.kind, ContentKind::File | ContentKind::Executable)
            && place.symlink_metadata().is_ok_and(|found| found.is_file())
            && let Ok(Some(file)) = digest::read_file(&place, Some(format))
        {
            match Form::of_hashes(file.stat.kind(), &file.hashes, entry) {
                Some(same) => form.crlf = same.crlf,
                None => {
                    if let Some(object) = blobs.lfs_object(entry)?
                        && let Some(digest) = committed::digest_of_lfs_object(&object, entry.kind)?
                    {
                        return Ok(Some(digest));
                    }
                    form.crlf = file.hashes.blob_with_lf != digest::NO_BLOB;
                }
            }
        }
        committed::digest_of(blobs, entry, form)
    }
}
