//! Start attempts: what `start` has checked with `prepare`, and has yet to create with `execute`.
//! They are kept in files, so that they outlast the server.
//!
//! A file holds only the arguments of `prepare`. `execute` checks them again in its own caller's name,
//! so whoever edits one gains nothing that they could not have asked for.

use std::fs;
use std::io::{self, ErrorKind};
use std::time::Duration;

use countersign::{Error, ErrorCode, Result, RunId, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::private_file;

/// How long a prepared attempt lasts, counted from when its file was written.
pub const LIFETIME: Duration = Duration::from_secs(15 * 60);

pub struct Attempts {
    folder: Utf8PathBuf,
    /// A part of every key, since the worktrees of a repository share `folder` but not their attempts.
    work_folder: String,
    /// Removes `folder` when the server is dropped, if that is a temporary one.
    _temporary: Option<TempDir>,
}

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub request: Map<String, Value>,
    /// The run that it made.
    pub run: Option<RunId>,
}

/// The place of one caller's attempt, whether or not that exists.
///
/// The file moves from `prepared` to `executed` before the run is made, and does not expire there.
/// So a repeated call finds the run, wherever a crash interrupted the first.
pub struct Slot {
    /// The idempotency key of its start.
    pub key: String,
    prepared: Utf8PathBuf,
    executed: Utf8PathBuf,
}

impl Attempts {
    /// The attempts that are kept inside `state_folder`.
    pub fn within(state_folder: &Utf8Path, work_folder: Option<&Utf8Path>) -> Self {
        Self {
            folder: state_folder.join(".attempts"),
            work_folder: work_folder.map(Utf8Path::to_string).unwrap_or_default(),
            _temporary: None,
        }
    }

    /// Attempts that last only as long as this value.
    pub fn temporary(work_folder: Option<&Utf8Path>) -> Result<Self> {
        let failed = |error| Error::io("make a folder for start attempts", &error);
        let temporary = TempDir::new().map_err(failed)?;
        let folder = Utf8PathBuf::try_from(temporary.path().to_owned())
            .map_err(|error| failed(error.into_io_error()))?;
        Ok(Self { _temporary: Some(temporary), ..Self::within(&folder, work_folder) })
    }

    /// The folder of this name beside the attempts. It may not exist.
    pub fn folder(&self, name: &str) -> Utf8PathBuf {
        self.folder.join(name)
    }

    /// Makes that folder, where git does not see it.
    pub fn make_folder(&self, name: &str) -> io::Result<Utf8PathBuf> {
        private_file::create_folder(&self.folder(name))?;
        fs::write(self.folder.join(".gitignore"), "*\n")?;
        Ok(self.folder(name))
    }

    /// The name of the file that `id` stands for. No other caller or work folder arrives at it.
    pub fn file_name(&self, caller_key: &str, id: &str) -> String {
        hex::encode(Sha256::digest(format!("{}\0{caller_key}\0{id}", self.work_folder)))
    }

    pub fn slot(&self, caller_key: &str, id: &str) -> Slot {
        let key = self.file_name(caller_key, id);
        let prepared = self.folder.join("prepared").join(&key);
        let executed = self.folder.join("executed").join(&key);
        Slot { key, prepared, executed }
    }

    /// Saves the request, and returns its id.
    pub fn prepare(&self, caller_key: &str, request: Map<String, Value>) -> Result<String> {
        let id = uuid::Uuid::new_v4().to_string();
        let save = || {
            self.make_folder("executed")?;
            private_file::remove_expired(&self.make_folder("prepared")?, LIFETIME)?;
            private_file::replace(
                &self.slot(caller_key, &id).prepared,
                &Attempt { request, run: None },
            )
        };
        save().map_err(|error| Error::io("save the start attempt", &error))?;
        Ok(id)
    }
}

impl Slot {
    /// Moves the attempt to `executed`, unless it has expired, and reads it.
    pub fn take(&self) -> Result<Attempt> {
        self.move_and_read().map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::InvalidData | ErrorKind::UnexpectedEof => Error::new(
                ErrorCode::NotFound,
                "there is no such start attempt, or it has expired",
                "Call `start` with the action `prepare` again.",
            ),
            _ => Error::io("read the start attempt", &error),
        })
    }

    fn move_and_read(&self) -> io::Result<Attempt> {
        // If the prepared file is gone, an earlier call has already moved it.
        if !private_file::has_expired(&self.prepared, LIFETIME)
            && let Err(error) = fs::rename(&self.prepared, &self.executed)
            && error.kind() != ErrorKind::NotFound
        {
            return Err(error);
        }
        Ok(serde_json::from_slice(&fs::read(&self.executed)?)?)
    }

    /// Undoes `take` for a start that was refused. The attempt then expires when it would have.
    pub fn put_back(&self) {
        _ = fs::rename(&self.executed, &self.prepared);
    }

    /// Records the run, so that a repeated call need not check the request again. If this fails, the
    /// idempotency key still finds the run.
    pub fn note_run(&self, attempt: Attempt, run: &RunId) {
        _ = private_file::replace(&self.executed, &Attempt { run: Some(run.clone()), ..attempt });
    }
}
