//! The exam that a run starts with: one from a folder, or that of the run which it continues.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use camino::Utf8Path;
use countersign_contract::{Digest, ErrorCode, Limits, relative_path};
use countersign_machine::{Exam, PathSeen};
use countersign_store::Blob;

use crate::host::real_path_of;
use crate::host::work::PathState;
use crate::{Engine, Error, Result, Run};

/// What tools and file managers leave in a folder of tests.
const LITTER: [&str; 6] =
    [".DS_Store", ".git", ".pytest_cache", "Thumbs.db", "__pycache__", "node_modules"];
/// The most files that an exam may have.
const MOST_FILES: usize = 1000;

/// An exam, and the blobs that hold its files.
pub(crate) struct ExamAtStart {
    pub exam: Exam,
    pub blobs: Vec<Blob>,
}

fn refuse(message: String, hint: &str) -> Error {
    Error::new(ErrorCode::InvalidInput, message, hint)
}

impl ExamAtStart {
    /// Reads the files of `folder`, which is laid out as the project in `work_folder` is.
    pub fn read(
        engine: &Engine,
        folder: &Path,
        work_folder: &Utf8Path,
        limits: &Limits,
    ) -> Result<Self> {
        let folder = real_path_of("the exam", folder)?;
        if folder.starts_with(work_folder) || work_folder.starts_with(&folder) {
            let message = format!(
                "the exam `{folder}` and the work folder overlap, so the executor could read it"
            );
            return Err(refuse(message, "Keep the exam in a folder outside the project."));
        }
        let cannot_read = |error| Error::io(format_args!("read the exam `{folder}`"), &error);
        let project = engine.open_work_folder(work_folder)?;
        let seen = |path: &str| match project.inspect(path).ok()? {
            PathState::Absent => Some(PathSeen::Absent),
            PathState::Outside => Some(PathSeen::Outside),
            PathState::File(digest) => Some(PathSeen::Present(digest)),
            PathState::Folder => Some(PathSeen::Present(Digest::of(path))),
        };
        let (mut files, mut total_bytes) = (Vec::new(), 0);
        for (file, bytes) in files_in(folder.as_std_path()).map_err(cannot_read)? {
            total_bytes += usize::try_from(bytes).unwrap_or(usize::MAX);
            Limits::enforce("the exam", total_bytes, limits.kept_file_bytes, "kept_file_bytes")?;
            let inside = file.strip_prefix(&folder).unwrap_or(&file).to_string_lossy();
            // Its text would be shown with a failure, and a link could lead to any secret.
            if !file.canonicalize().map_err(cannot_read)?.starts_with(&folder) {
                let message =
                    format!("the exam's `{inside}` is a link that leads out of `{folder}`");
                return Err(refuse(message, "Put a copy of the file in its place."));
            }
            let place = relative_path(&inside)
                .and_then(|path| Exam::fault_of_path(&path, seen).map_or(Ok(path), Err));
            let hint = "Give it a new name, under which the project's test runner will find it.";
            let path = place.map_err(|why| refuse(format!("the exam's `{inside}` {why}"), hint))?;
            files.push((path, std::fs::read(&file).map_err(cannot_read)?));
        }
        if files.is_empty() || files.len() > MOST_FILES {
            let message = format!("the exam `{folder}` must have 1 to {MOST_FILES} files");
            return Err(refuse(message, "Name a folder that holds only the exam's tests."));
        }
        Ok(Self::of_files(files))
    }

    /// The exam of a run that is being continued, if it has one.
    pub fn of_earlier_run(earlier: &Run) -> Result<Option<Self>> {
        let exam = earlier.with_state(|state| state.ledger().exam().map(|it| Exam::clone(it)))?;
        let Some(exam) = exam else { return Ok(None) };
        let Self { blobs, .. } = Self::of_files(earlier.files_of_exam(&exam)?);
        Ok(Some(Self { exam, blobs }))
    }

    fn of_files(files: Vec<(String, Vec<u8>)>) -> Self {
        let (mut digests, mut blobs) = (BTreeMap::new(), Vec::new());
        for (path, bytes) in files {
            digests.insert(path, Digest::of(&bytes));
            blobs.push(Blob::new(bytes));
        }
        Self { exam: Exam { files: digests, reason: None }, blobs }
    }
}

/// The regular files under `root`, each with its size. It stops once there are too many.
fn files_in(root: &Path) -> io::Result<Vec<(PathBuf, u64)>> {
    let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while files.len() <= MOST_FILES
        && let Some(folder) = folders.pop()
    {
        for entry in std::fs::read_dir(folder)? {
            let entry = entry?;
            if LITTER.iter().any(|name| entry.file_name() == *name) {
                continue;
            }
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
                continue;
            }
            let metadata = std::fs::metadata(entry.path())?;
            if metadata.is_file() {
                files.push((entry.path(), metadata.len()));
            }
        }
    }
    Ok(files)
}
