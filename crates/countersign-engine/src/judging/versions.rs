//! The work's files as they were at the start and as they are now.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use camino::Utf8Path;
use countersign_contract::Digest;
use countersign_machine::{Config, FileChange};
use countersign_suite::{Change, Edit, Files};

use crate::files::Patterns;
use crate::host::work::{Content, ContentKind, StartingFiles, WorkFolder};

/// How large a file may be, and still be read to see what it says of tests.
const MOST_READ_BYTES: usize = 64 << 20;

/// Gives those of the contents that can be had. Each is asked for by a path that had it, and its digest.
pub(crate) type FindContents<'a> = dyn Fn(&[(&str, Digest)]) -> BTreeMap<Digest, Content> + 'a;

/// The contents that some paths are to have in a scratch copy. `None` removes a file.
pub(crate) type Edits = BTreeMap<String, Option<Content>>;

/// A work folder, and how it differs from its start.
#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub path: &'a Utf8Path,
    pub folder: &'a dyn WorkFolder,
    pub start: &'a StartingFiles,
    /// Each path that differs from the start, once, with its starting content as `before`.
    pub changes: &'a [FileChange],
    pub find_contents: &'a FindContents<'a>,
}

/// Both versions. An unchanged file is read from the folder.
pub(crate) struct Versions<'a> {
    pub work: Work<'a>,
    /// The paths of the work as it is now.
    pub paths: Vec<String>,
    changes: BTreeMap<&'a str, &'a FileChange>,
    starting_contents: std::cell::OnceCell<BTreeMap<Digest, Content>>,
}

impl<'a> Versions<'a> {
    pub fn list(work: Work<'a>, config: &Config) -> io::Result<Self> {
        let present = work.changes.iter().filter(|change| change.after.is_some());
        let patterns = Patterns::new(config, Default::default(), BTreeSet::new());
        let mut paths = BTreeSet::from_iter(work.folder.paths(work.start, &patterns.coverage())?);
        paths.extend(present.map(|change| change.path.clone()));
        Ok(Self {
            work,
            paths: paths.into_iter().collect(),
            changes: work.changes.iter().map(|change| (change.path.as_str(), change)).collect(),
            starting_contents: Default::default(),
        })
    }

    pub fn changed(&self) -> Vec<String> {
        self.changes.keys().map(|path| (*path).to_owned()).collect()
    }

    /// Whether git ignores this changed file.
    pub fn is_ignored(&self, path: &str) -> bool {
        self.changes.get(path).is_some_and(|change| change.ignored)
    }

    pub fn starting(&self) -> Starting<'_> {
        Starting(self)
    }

    pub fn current(&self) -> Current<'_> {
        Current(self)
    }

    pub fn starting_content(&self, path: &str) -> Option<Content> {
        let Some(change) = self.changes.get(path) else { return self.current_content(path) };
        let digest = change.before?;
        // One call for all of them, since each call may have to ask git.
        let contents = self.starting_contents.get_or_init(|| {
            let wanted = self.changes.iter().filter_map(|(path, it)| Some((*path, it.before?)));
            (self.work.find_contents)(&wanted.collect::<Vec<_>>())
        });
        contents.get(&digest).cloned()
    }

    pub fn current_content(&self, path: &str) -> Option<Content> {
        self.work.folder.content(path, MOST_READ_BYTES).ok()?
    }

    /// The edits that give the starting files.
    pub fn back_to_start(&self) -> Vec<Edit> {
        let edit = |change: &FileChange| Edit {
            path: change.path.clone(),
            change: if change.before.is_some() { Change::Restore } else { Change::Remove },
        };
        self.work.changes.iter().map(edit).collect()
    }

    /// Gives each edit its content. It fails if a starting content is lost.
    pub fn resolve(&self, edits: &[Edit]) -> io::Result<Edits> {
        let mut resolved = Edits::new();
        for Edit { path, change } in edits {
            let content = match change {
                Change::Remove => None,
                Change::Write(bytes) => {
                    let kind = match self.current_content(path) {
                        Some(now) if now.kind == ContentKind::Executable => now.kind,
                        _ => ContentKind::File,
                    };
                    Some(Content { kind, bytes: bytes.clone() })
                }
                Change::Restore => match self.starting_content(path) {
                    Some(content) => Some(content),
                    // An ignored file may hold secrets, and is then not kept. It stays as it is.
                    None if self.is_ignored(path) => continue,
                    None => {
                        let fault = format!("the starting content of {path} was not kept");
                        return Err(io::Error::other(fault));
                    }
                },
            };
            resolved.insert(path.clone(), content);
        }
        Ok(resolved)
    }
}

/// The files at the start.
pub(crate) struct Starting<'a>(&'a Versions<'a>);

impl Files for Starting<'_> {
    fn paths(&self) -> Vec<String> {
        let Versions { paths, changes, .. } = self.0;
        let unchanged = paths.iter().filter(|path| !changes.contains_key(path.as_str()));
        let changed = changes.values().filter(|change| change.before.is_some());
        unchanged.chain(changed.map(|change| &change.path)).cloned().collect()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        Some(self.0.starting_content(path)?.bytes)
    }
}

/// The files as they are now.
pub(crate) struct Current<'a>(&'a Versions<'a>);

impl Files for Current<'_> {
    fn paths(&self) -> Vec<String> {
        self.0.paths.clone()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        Some(self.0.current_content(path)?.bytes)
    }
}

/// The files as they are now, with edits.
pub(super) struct Edited<'a>(pub &'a Versions<'a>, pub &'a Edits);

impl Files for Edited<'_> {
    fn paths(&self) -> Vec<String> {
        let Self(versions, edits) = self;
        let kept = versions.paths.iter().filter(|path| !edits.contains_key(*path));
        let written = edits.iter().filter(|(_, content)| content.is_some());
        kept.chain(written.map(|(path, _)| path)).cloned().collect()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        match self.1.get(path) {
            Some(edited) => Some(edited.as_ref()?.bytes.clone()),
            None => self.0.current().read(path),
        }
    }
}
