//! Gives back the contents that a run's files have had: from the folder, from git, or from the store.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use countersign_contract::Digest;
use countersign_diff::{FileKind, FileState, ObjectFormat, Unavailable};
use countersign_machine::{ChangedFile, Config, FilesVersion, Pins, RecordFormat, RunState};
use countersign_text::FileContents;

use super::coverage::is_test_by_name;
use super::ignored::ignored_among;
use super::packs;
use crate::host::is_env_file;
use crate::host::work::{Content, ContentKind, PathState, WorkFolder};
use crate::secrets::{Masker, SecretValues};
use crate::{Engine, lock};

/// The contents of one run. It holds no lock of the run's, so a view can carry it.
pub(crate) struct Contents {
    engine: Engine,
    pins: Arc<Pins>,
    config: Arc<Config>,
    /// The starting commit, and then each that was pulled.
    commits: Vec<String>,
    folder: OnceLock<Option<Arc<dyn WorkFolder>>>,
    named_tests: OnceLock<countersign_contract::Globs>,
    packs: Mutex<Packs>,
    /// The changed files of a run that began in format 1, which did not record what is ignored.
    maybe_ignored: BTreeSet<String>,
    ignored: OnceLock<BTreeSet<String>>,
}

/// Packs are read only as far back as it takes to find a content.
struct Packs {
    unread: Vec<Digest>,
    read: HashMap<Digest, Content>,
}

impl Contents {
    pub fn of(engine: &Engine, state: &RunState) -> Self {
        let ledger = state.ledger();
        let pulled = ledger.adoptions().iter().filter_map(|adoption| adoption.upstream.clone());
        let mut maybe_ignored = BTreeSet::new();
        if state.starting_format() == RecordFormat::FIRST {
            let changes = ledger.files().after(FilesVersion::default());
            maybe_ignored.extend(changes.iter().map(|change| change.path.clone()));
        }
        Self {
            maybe_ignored,
            ignored: OnceLock::new(),
            engine: engine.clone(),
            pins: state.pins().clone(),
            config: state.config().clone(),
            commits: state.pins().start_notes.commit.iter().cloned().chain(pulled).collect(),
            folder: OnceLock::new(),
            named_tests: OnceLock::new(),
            packs: Mutex::new(Packs {
                unread: ledger.kept_contents().to_vec(),
                read: HashMap::new(),
            }),
        }
    }

    /// Also looks in a commit that was pulled, but is not on record yet.
    pub fn with_commit(mut self, commit: Option<String>) -> Self {
        self.commits.extend(commit);
        self
    }

    fn folder(&self) -> Option<&dyn WorkFolder> {
        // With the run's own folder gone, another checkout may still have its commits.
        let own = self.pins.work_folder.as_deref();
        let open = || {
            let folders = [Some(own?), self.engine.work_folder()].into_iter().flatten();
            let mut opened = folders.filter_map(|folder| self.engine.open_work_folder(folder).ok());
            let first = opened.next()?;
            // Another machine's path may lead to something else here, which lacks the commit.
            match opened.next() {
                Some(other) if own != self.engine.work_folder() && !self.has_commit(&*first) => {
                    Some(other)
                }
                _ => Some(first),
            }
        };
        self.folder.get_or_init(open).as_deref()
    }

    fn has_commit(&self, folder: &dyn WorkFolder) -> bool {
        let Some(commit) = &self.pins.start_notes.commit else { return true };
        folder.commits().is_some_and(|commits| matches!(commits.resolve(commit), Ok(Some(_))))
    }

    /// Whether the file is ignored although its record does not say so. In doubt, it is.
    fn is_ignored_off_record(&self, path: &str) -> bool {
        let ask_the_folder = || match self.folder() {
            Some(folder) => ignored_among(folder, &self.config, self.maybe_ignored.clone())
                .unwrap_or_else(|_| self.maybe_ignored.clone()),
            None => BTreeSet::new(),
        };
        self.maybe_ignored.contains(path) && self.ignored.get_or_init(ask_the_folder).contains(path)
    }

    /// Those of the contents that can be had. Each is asked for by a path that had it, and its digest.
    pub fn find(&self, wanted: &[(&str, Digest)]) -> BTreeMap<Digest, Content> {
        self.find_up_to(wanted, self.config.limits.kept_file_bytes)
    }

    /// The same, with contents up to `most_bytes`. One that is too large to keep may be in the folder or in git.
    pub fn find_up_to(
        &self,
        wanted: &[(&str, Digest)],
        most_bytes: usize,
    ) -> BTreeMap<Digest, Content> {
        let mut found = BTreeMap::new();
        let mut missing = wanted.to_vec();
        if let Some(folder) = self.folder() {
            for (path, digest) in wanted {
                if let Ok(Some(content)) = folder.content(path, most_bytes)
                    && content.digest() == *digest
                {
                    found.insert(*digest, content);
                }
            }
            for commit in &self.commits {
                missing.retain(|(_, digest)| !found.contains_key(digest));
                if !missing.is_empty() {
                    found
                        .extend(folder.committed(commit, &missing, most_bytes).unwrap_or_default());
                }
            }
        }
        for (_, digest) in missing {
            if !found.contains_key(&digest) {
                found.extend(self.find_in_packs(digest).map(|content| (digest, content)));
            }
        }
        found
    }

    /// Like [`find`](Self::find), for contents of any size that git can hold. A user may supply one
    /// that was not kept, at its path in the engine's own work folder.
    pub fn find_whole(&self, wanted: &[(&str, Digest)]) -> BTreeMap<Digest, Content> {
        /// Git itself handles no larger file well.
        const MOST_BYTES: usize = 2 << 30;
        let mut found = self.find_up_to(wanted, MOST_BYTES);
        for (path, digest) in wanted {
            if !found.contains_key(digest)
                && let Some(here) = self.engine.work_folder()
                && let Ok(here) = self.engine.open_work_folder(here)
                && let Ok(Some(content)) = here.content(path, MOST_BYTES)
                && content.digest() == *digest
            {
                found.insert(*digest, content);
            }
        }
        found
    }

    fn find_in_packs(&self, digest: Digest) -> Option<Content> {
        let mut packs = lock(&self.packs);
        while !packs.read.contains_key(&digest) {
            let pack = packs.unread.pop()?;
            match self.engine.store().blob(self.pins.run.as_str(), &pack.to_string()) {
                Ok(bytes) => packs.read.extend(packs::unpack(&bytes)),
                Err(error) => {
                    tracing::warn!(run = %self.pins.run, %error, "kept contents cannot be read")
                }
            }
        }
        packs.read.get(&digest).cloned()
    }

    /// Why a content cannot be had.
    pub fn why_missing(&self, path: &str) -> Unavailable {
        let most_bytes = self.config.limits.kept_file_bytes;
        let is_too_large = self.folder().is_some_and(|folder| {
            matches!(folder.inspect(path), Ok(PathState::File(_)))
                && matches!(folder.content(path, most_bytes), Ok(None))
        });
        if is_too_large { Unavailable::TooLarge } else { Unavailable::Lost }
    }
}

impl FileContents for Contents {
    fn load(&self, files: &[ChangedFile]) -> Vec<(FileState, FileState)> {
        let mut wanted = Vec::new();
        for file in files.iter().filter(|file| !file.ignored) {
            wanted.extend(
                [file.before, file.after]
                    .into_iter()
                    .flatten()
                    .map(|digest| (file.path.as_str(), digest)),
            );
        }
        let found = self.find(&wanted);
        let state = |path: &str, digest: Option<Digest>| {
            let Some(digest) = digest else { return FileState::Absent };
            if self.is_ignored_off_record(path) {
                return FileState::Unavailable(FileKind::File, Unavailable::Withheld);
            }
            let Some(content) = found.get(&digest) else {
                return FileState::Unavailable(FileKind::File, self.why_missing(path));
            };
            let kind = match content.kind {
                ContentKind::File => FileKind::File,
                ContentKind::Executable => FileKind::Executable,
                ContentKind::Link => FileKind::Link,
                ContentKind::Submodule => FileKind::Submodule,
            };
            FileState::Present(kind, content.bytes.clone())
        };
        files
            .iter()
            .map(|file| (state(&file.path, file.before), state(&file.path, file.after)))
            .collect()
    }

    fn mask_secrets(&self, path: &str, bytes: &mut Vec<u8>) {
        if is_env_file(path) {
            let mut secrets = SecretValues::new();
            secrets.add_env_file(bytes);
            let text = String::from_utf8_lossy(bytes).into_owned();
            *bytes = Masker::new(secrets).mask(&text).into_owned().into_bytes();
        }
    }

    fn is_test(&self, path: &str) -> bool {
        is_test_by_name(path)
            || self.named_tests.get_or_init(|| self.config.named_tests()).matches(path)
    }

    fn path_in_checkout(&self) -> String {
        self.folder().map(WorkFolder::path_in_checkout).unwrap_or_default()
    }

    fn object_format(&self) -> ObjectFormat {
        const SHA256_DIGITS: usize = 64;
        match self.commits.first() {
            Some(commit) if commit.len() == SHA256_DIGITS => ObjectFormat::Sha256,
            _ => ObjectFormat::Sha1,
        }
    }
}
