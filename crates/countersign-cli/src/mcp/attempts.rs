//! Start attempts, kept in files so that they outlast the server.
//!
//! A file holds only the arguments of `prepare`. `execute` checks them again in its own caller's name,
//! so whoever edits one gains nothing that they could not have asked for.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::time::{Duration, SystemTime};

use countersign::{Error, ErrorCode, Result, RunId, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

/// An attempt's age is that of its file.
pub const LIFETIME: Duration = Duration::from_secs(15 * 60);

pub struct Attempts {
    folder: Utf8PathBuf,
    /// The worktrees of a repository share the folder, and not their attempts.
    work_folder: Utf8PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub request: Map<String, Value>,
    /// The run that it made.
    pub run: Option<RunId>,
}

/// One caller's attempt, whether or not it exists. It moves to `executed` before its run is made,
/// and does not expire there, so a repeat finds the run whenever a crash came.
pub struct Slot {
    /// The idempotency key of its start.
    pub key: String,
    prepared: Utf8PathBuf,
    executed: Utf8PathBuf,
}

impl Attempts {
    pub fn new(store_folder: &Utf8Path, work_folder: &Utf8Path) -> Self {
        Self { folder: store_folder.join(".attempts"), work_folder: work_folder.to_owned() }
    }

    pub fn slot(&self, identity: &str, id: &str) -> Slot {
        let key = hex::encode(Sha256::digest(format!("{}\0{identity}\0{id}", self.work_folder)));
        let [prepared, executed] =
            ["prepared", "executed"].map(|state| self.folder.join(state).join(&key));
        Slot { key, prepared, executed }
    }

    /// Saves the request, and returns its id.
    pub fn prepare(&self, identity: &str, request: Map<String, Value>) -> Result<String> {
        let id = uuid::Uuid::new_v4().to_string();
        let save = || {
            fs::create_dir_all(self.folder.join("prepared"))?;
            fs::create_dir_all(self.folder.join("executed"))?;
            fs::write(self.folder.join(".gitignore"), "*\n")?;
            for entry in self.folder.join("prepared").read_dir_utf8()?.flatten() {
                if has_expired(entry.path()) {
                    _ = fs::remove_file(entry.path());
                }
            }
            replace_file(&self.slot(identity, &id).prepared, &Attempt { request, run: None })
        };
        save().map_err(|error| Error::io("save the start attempt", &error))?;
        Ok(id)
    }
}

impl Slot {
    pub fn take(&self) -> Result<Attempt> {
        let take = || {
            if !has_expired(&self.prepared) {
                // If it is gone, a repeat of this call has just taken it.
                fs::rename(&self.prepared, &self.executed).or_else(|error| match error.kind() {
                    ErrorKind::NotFound => Ok(()),
                    _ => Err(error),
                })?;
            }
            Ok(serde_json::from_slice(&fs::read(&self.executed)?)?)
        };
        take().map_err(|error: io::Error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::InvalidData | ErrorKind::UnexpectedEof => Error::new(
                ErrorCode::NotFound,
                "there is no such start attempt, or it has expired",
                "Call `start` with the action `prepare` again.",
            ),
            _ => Error::io("read the start attempt", &error),
        })
    }

    /// For a start that was refused. The attempt expires when it would have.
    pub fn put_back(&self) {
        _ = fs::rename(&self.executed, &self.prepared);
    }

    /// Saves a repeat from checking the request again. Without it, the key still finds the run.
    pub fn note_run(&self, attempt: Attempt, run: &RunId) {
        _ = replace_file(&self.executed, &Attempt { run: Some(run.clone()), ..attempt });
    }
}

fn has_expired(path: &Utf8Path) -> bool {
    let saved = path.metadata().and_then(|metadata| metadata.modified());
    saved.is_ok_and(|saved| saved + LIFETIME < SystemTime::now())
}

/// Writes `value` as JSON, whole or not at all, in a synced file that only its owner can read.
pub fn replace_file(path: &Utf8Path, value: &impl Serialize) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec_pretty(value)?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    fs::File::open(folder)?.sync_all()
}
