//! Changed files with their contents, in each of the forms that a reader may want.

use std::fmt;
use std::sync::Arc;

use countersign_contract::{Digest, ErrorCode, Refusal};
use countersign_diff::{
    ChangedPath, FileDiff, FileKind, FileState, ObjectFormat, Page, ReadableDiff, Stat, Status,
    Unavailable, sort_for_reading,
};
use countersign_machine::{ChangedFile, FileStatus, InlineArtifacts};

/// How many files' contents are in memory at once while all of a change is read.
const FILES_AT_ONCE: usize = 256;

/// Where the contents of a run's files come from.
pub trait FileContents: Send + Sync {
    /// Each file as it was before its change and after it, in order.
    fn load(&self, files: &[ChangedFile]) -> Vec<(FileState, FileState)>;

    /// Masks what a reader of the file at `path` must not see. A patch keeps the exact bytes.
    fn mask_secrets(&self, _path: &str, _bytes: &mut Vec<u8>) {}

    /// Whether the file is a test, or sets tests up.
    fn is_test(&self, path: &str) -> bool;

    /// The path to the files' folder from the top of the git checkout that it is in.
    fn path_in_checkout(&self) -> String {
        String::new()
    }

    /// How the repository names contents.
    fn object_format(&self) -> ObjectFormat {
        ObjectFormat::default()
    }
}

impl FileContents for InlineArtifacts {
    fn load(&self, files: &[ChangedFile]) -> Vec<(FileState, FileState)> {
        let state = |name: &str, digest: Option<Digest>| {
            let Some(digest) = digest else { return FileState::Absent };
            match self.text_with(name, digest) {
                Some(text) => FileState::file(text),
                None => FileState::Unavailable(FileKind::File, Unavailable::Lost),
            }
        };
        files
            .iter()
            .map(|file| (state(&file.path, file.before), state(&file.path, file.after)))
            .collect()
    }

    fn is_test(&self, _: &str) -> bool {
        false
    }
}

/// What changed in some of a run's files. Contents are read only when a form of it is asked for.
///
/// The text of a file that git ignores is never shown.
#[derive(Clone)]
pub struct Diff {
    files: Arc<[ChangedFile]>,
    contents: Arc<dyn FileContents>,
}

impl Diff {
    /// The size of the pages that instructions refer their readers to. Every front end uses it, so
    /// that a page's number means the same everywhere.
    pub const PAGE_BYTES: usize = 12 << 10;

    /// `files` must be in the order of their paths.
    #[doc(hidden)]
    pub fn new(files: impl Into<Arc<[ChangedFile]>>, contents: Arc<dyn FileContents>) -> Self {
        Self { files: files.into(), contents }
    }

    /// The changed files, in the order of their paths.
    pub fn files(&self) -> &[ChangedFile] {
        &self.files
    }

    /// Each changed file with its diff, in the same order.
    pub fn file_diffs(&self) -> impl Iterator<Item = (&ChangedFile, FileDiff)> {
        self.files.chunks(FILES_AT_ONCE).flat_map(|files| {
            let diffs = files.iter().zip(self.load(files));
            diffs.map(|(file, (old, new))| (file, FileDiff::new(&file.path, old, new)))
        })
    }

    /// How many files and lines changed.
    pub fn stat(&self) -> Stat {
        self.file_diffs().map(|(_, diff)| diff.stat()).sum()
    }

    /// A patch that `git apply` takes in the work folder, and that gives the exact bytes. It leaves
    /// out ignored files. If a content was not kept it is refused, since part of a patch would mislead.
    ///
    /// Like git's own, its paths start at the top of the checkout. Git would silently skip any others.
    pub fn patch(&self) -> Result<Vec<u8>, Refusal> {
        let folder = self.contents.path_in_checkout();
        let mut patch = Vec::new();
        for (file, diff) in self.file_diffs().filter(|(file, _)| !file.ignored) {
            match diff.within(&folder).patch(self.contents.object_format()) {
                Ok(part) => patch.extend(part),
                Err(why) => {
                    let message = format!("there is no patch for `{}`: {why}", file.path);
                    let hint = "Read the change by page or as a count of lines, which name such a file and go on.";
                    return Err(Refusal::new(ErrorCode::Unavailable, message, hint));
                }
            }
        }
        Ok(patch)
    }

    /// The change for a reader, in pages of at most `page_bytes`. The first names or counts every file.
    /// Changes to existing tests come first, and generated, vendored and binary files last.
    pub fn pages(&self, page_bytes: usize) -> impl Iterator<Item = Page> {
        countersign_diff::pages(self.classified(), page_bytes, |path| self.load_one(path))
    }

    /// One of the numbered pages that directives refer to. The first is 1.
    pub fn page(&self, number: usize) -> Result<Page, Refusal> {
        self.pages(Self::PAGE_BYTES).find(|page| page.number == number).ok_or_else(|| {
            let hint = "Start at page 1, and go on while there is a next one.";
            Refusal::new(ErrorCode::InvalidInput, format!("the diff has no page {number}"), hint)
        })
    }

    /// Each file's hunks, in the order of the [`pages`](Self::pages) as far as the paths tell it.
    /// A file is read only when the iterator gets to it.
    pub fn readable(&self) -> impl Iterator<Item = ReadableDiff> {
        self.readable_after(0)
    }

    /// Like [`readable`](Self::readable), but it leaves the first `skip` files unread.
    pub fn readable_after(&self, skip: usize) -> impl Iterator<Item = ReadableDiff> {
        let mut files: Vec<_> = self.classified().collect();
        sort_for_reading(&mut files);
        files.into_iter().skip(skip).map(|file| {
            let (old, new) = self.load_one(file.path);
            FileDiff::new(file.path, old, new).readable()
        })
    }

    fn classified(&self) -> impl Iterator<Item = ChangedPath<'_>> {
        self.files.iter().map(|file| {
            let status = match file.status {
                FileStatus::Added => Status::Added,
                FileStatus::Modified => Status::Modified,
                FileStatus::Deleted => Status::Deleted,
            };
            let is_test = file.protected || self.contents.is_test(&file.path);
            ChangedPath::new(&file.path, status, is_test)
        })
    }

    /// One file, as a reader may see it.
    fn load_one(&self, path: &str) -> (FileState, FileState) {
        let file = match self.files.binary_search_by(|file| file.path.as_str().cmp(path)) {
            Ok(at) => &self.files[at..=at],
            Err(_) => &[],
        };
        let (mut old, mut new) =
            self.load(file).pop().unwrap_or((FileState::Absent, FileState::Absent));
        for state in [&mut old, &mut new] {
            if let FileState::Present(_, bytes) = state {
                self.contents.mask_secrets(path, bytes);
            }
        }
        (old, new)
    }

    fn load(&self, files: &[ChangedFile]) -> Vec<(FileState, FileState)> {
        let withheld = |digest: Option<Digest>| match digest {
            Some(_) => FileState::Unavailable(FileKind::File, Unavailable::Withheld),
            None => FileState::Absent,
        };
        let mut states = self.contents.load(files);
        for (file, state) in files.iter().zip(&mut states) {
            if file.ignored {
                *state = (withheld(file.before), withheld(file.after));
            }
        }
        states
    }
}

impl fmt::Debug for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Diff").field("files", &self.files.len()).finish_non_exhaustive()
    }
}
