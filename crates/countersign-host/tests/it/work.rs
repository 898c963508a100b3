//! A run's view of a work folder, for the tests of what counts as the work.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use countersign_contract::{Globs, Problems};
use countersign_engine::host::work::{
    CacheUse, Content, ContentKind, Coverage, IgnoredChange, Scan, Standing, StartingFiles,
    StartingPoint, WorkFolder, WorkFolders,
};
use countersign_host::LocalFolders;

use crate::support::Tree;

/// What a run covers. A file is a test by convention if its name starts with `test_`.
#[derive(Clone, Default)]
pub struct Patterns {
    pub leave_out: &'static [&'static str],
    pub named: &'static [&'static str],
    pub protected: &'static [&'static str],
    pub watched: &'static [&'static str],
}

impl Patterns {
    pub fn with<T>(&self, call: impl FnOnce(&Coverage<'_>) -> T) -> T {
        let owned = |texts: &[&str]| texts.iter().map(ToString::to_string).collect::<Vec<_>>();
        let globs = |texts| Globs::compile(&owned(texts), "", &mut Problems::new());
        call(&Coverage {
            outputs: &Globs::default(),
            leave_out: &globs(self.leave_out),
            named: &BTreeSet::from_iter(owned(self.named)),
            protected: &globs(self.protected),
            watched: &globs(self.watched),
            is_test_file: &|path| path.rsplit('/').next().unwrap().starts_with("test_"),
        })
    }
}

pub struct Run {
    pub folder: Arc<dyn WorkFolder>,
    pub point: StartingPoint,
    patterns: Patterns,
}

pub fn open(tree: &Tree) -> Arc<dyn WorkFolder> {
    LocalFolders::new(None).open(&tree.root).unwrap()
}

/// A repository with one commit, of these files and whatever `set_up` adds.
pub fn repository(files: &[&str], set_up: &str) -> Tree {
    let tree = Tree::with(files);
    tree.shell(&format!("git init -q -b main\n{set_up}\ngit add -A; git commit -qm first"));
    tree
}

pub fn file(text: &str) -> Content {
    Content { kind: ContentKind::File, bytes: text.into() }
}

impl Run {
    pub fn start(tree: &Tree) -> Self {
        Self::covering(tree, Patterns::default())
    }

    pub fn covering(tree: &Tree, patterns: Patterns) -> Self {
        Self::try_start(tree, patterns, None).unwrap()
    }

    pub fn try_start(tree: &Tree, patterns: Patterns, base: Option<&str>) -> io::Result<Self> {
        let folder = open(tree);
        let mut point = patterns.with(|all| folder.starting_point(all, base, CacheUse::Update))?;
        point.files = serde_json::from_str(&serde_json::to_string(&point.files)?)?;
        Ok(Self { folder, point, patterns })
    }

    /// The same run, from `start`, in another folder.
    pub fn moved(&self, tree: &Tree, start: StartingFiles) -> Self {
        let point = StartingPoint { files: start, ..StartingPoint::default() };
        Self { folder: open(tree), point, patterns: self.patterns.clone() }
    }

    pub fn spelled_out(&self) -> StartingFiles {
        self.folder.spelled_out(&self.point.files).unwrap()
    }

    pub fn try_scan(&self) -> io::Result<Scan> {
        self.patterns.with(|all| self.folder.scan(&self.point.files, all, CacheUse::Update))
    }

    pub fn scan(&self) -> Scan {
        self.try_scan().unwrap()
    }

    /// Each differing path, after `+` if it is new, `-` if it is gone, and otherwise `~`.
    pub fn changes(&self) -> Vec<String> {
        let mut changes = Vec::new();
        for (path, difference) in self.scan().differing {
            changes.push(match (difference.start, difference.now) {
                (None, _) => format!("+{path}"),
                (_, None) => format!("-{path}"),
                _ => format!("~{path}"),
            });
        }
        changes
    }

    pub fn standing(&self, path: &str) -> Standing {
        self.scan().differing[path].standing
    }

    /// Each change among the ignored files, after `+` if it appeared and `~` if it was edited.
    pub fn ignored_changes(&self) -> Vec<String> {
        let changes = self.patterns.with(|all| self.folder.ignored_changes(&self.point.files, all));
        let written = |change| match change {
            IgnoredChange::Appeared(path) => format!("+{path}"),
            IgnoredChange::Edited(path) => format!("~{path}"),
        };
        changes.unwrap().into_iter().map(written).collect()
    }

    pub fn commit(&self) -> &str {
        self.point.files.git.as_ref().unwrap().commit.as_ref().unwrap()
    }

    /// What git gives back as the starting content of a path that has changed.
    pub fn starting_content(&self, path: &str) -> Option<Content> {
        let digest = self.scan().differing[path].start.unwrap();
        self.folder.committed(self.commit(), &[(path, digest)], 1 << 20).unwrap().remove(&digest)
    }

    pub fn stored_bytes(&self) -> usize {
        serde_json::to_vec(&self.point.files).unwrap().len()
    }
}

pub const NOTHING: [&str; 0] = [];

/// The same files in a repository and outside one.
pub fn both(files: &[&str], rules: &str) -> [Tree; 2] {
    let trees = [Tree::with(files), Tree::with(files)];
    trees.iter().for_each(|tree| tree.write(".gitignore", rules));
    trees[0].shell("git init -q; git add -A; git commit -qm first");
    trees
}
