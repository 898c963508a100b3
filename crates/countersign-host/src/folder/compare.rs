//! Works out how the files differ from those that a run started from.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::SystemTime;

use countersign_contract::{Digest, inside};
use countersign_engine::host::work::{
    CacheUse, Coverage, Difference, GitStart, Scan, Standing, StartingFiles,
};

use super::checkout::WalkedCheckout;
use super::committed::{self, Form};
use super::listing::{Basis, ListedFile, Listing, Reason};
use super::watch::Watch;
use super::{LocalFolder, conventions, digest};
use crate::repository::{Blobs, Tree};

impl LocalFolder {
    /// Lists the files by the rules that `start` was made by.
    pub(super) fn list_since(
        &self,
        start: &StartingFiles,
        coverage: &Coverage<'_>,
        cache: CacheUse,
    ) -> io::Result<Listing> {
        let starting_rules = Some(&start.rules);
        let repository = match &start.git {
            None if start.ignored_paths.is_none() => {
                return self.list(Basis::Format1 { starting_rules }, coverage, cache);
            }
            None => return self.list(Basis::IgnoreFiles { starting_rules }, coverage, cache),
            Some(GitStart { commit: Some(commit), .. }) => Some(self.repository_with(commit)?),
            Some(_) => self.repository_of_work()?,
        };
        if let Some(repository) = repository {
            return self.list(Basis::Git(&repository), coverage, cache);
        }
        let tracked = start.files.keys().filter(|path| !start.ignored.contains(*path));
        self.list(Basis::Archive { tracked: &tracked.cloned().collect() }, coverage, cache)
    }

    pub(super) fn compare(
        &self,
        start: &StartingFiles,
        coverage: &Coverage<'_>,
        cache: CacheUse,
    ) -> io::Result<Scan> {
        let began = SystemTime::now();
        let mut listing = self.list_since(start, coverage, cache)?;
        self.remember_ignored(start, coverage, &mut listing, began);
        let tree = match (&start.git, listing.checkouts.first()) {
            (Some(GitStart { commit: Some(commit), folder, tree_digest, .. }), Some(own)) => {
                // Until something is staged, the index says what the commit does, and is at hand.
                if *tree_digest == Some(own.index.digest()) {
                    &own.index
                } else {
                    &own.repository.tree(commit, folder)?
                }
            }
            _ => &Tree::default(),
        };

        let mut comparison = Comparison {
            folder: self,
            start,
            coverage,
            listing: &listing,
            watch: OnceCell::new(),
            is_settled: vec![false; listing.files.len()],
            differing: BTreeMap::new(),
        };
        comparison.with_listed_start(tree);
        if let (Some(git), Some(own)) = (&start.git, listing.checkouts.first()) {
            comparison.with_commit(git, own, tree)?;
            for nested in listing.nested() {
                comparison.with_head_of(git, nested, tree)?;
            }
        }
        comparison.add_new_files();
        Ok(Scan { differing: comparison.differing, unmatched: listing.unmatched })
    }
}

struct Comparison<'a> {
    folder: &'a LocalFolder,
    start: &'a StartingFiles,
    coverage: &'a Coverage<'a>,
    listing: &'a Listing,
    /// It is seldom needed, and compiles patterns.
    watch: OnceCell<Watch<'a>>,
    /// For each listed file, whether it has been compared with what it was.
    is_settled: Vec<bool>,
    differing: BTreeMap<String, Difference>,
}

impl<'a> Comparison<'a> {
    /// The file at `path`, which is thereby settled. Paths are asked for in order, and `next` is where
    /// the search goes on.
    fn take(&mut self, next: &mut usize, path: &str) -> Option<&'a ListedFile> {
        let files = &self.listing.files;
        if files.get(*next).is_none_or(|file| file.path != path) {
            *next += files[*next..].partition_point(|file| file.path.as_str() < path);
        }
        let file = files.get(*next).filter(|file| file.path == path)?;
        self.is_settled[*next] = true;
        *next += 1;
        Some(file)
    }

    /// Compares the files whose digests the start lists.
    fn with_listed_start(&mut self, tree: &Tree) {
        let mut next = 0;
        for (path, digest) in &self.start.files {
            match self.take(&mut next, path) {
                Some(file) => self.note(Some(*digest), file),
                None if self.is_out_of_sight(path) => {}
                None => {
                    let own = self.listing.checkouts.first();
                    let standing = if self.start.ignored.contains(path) {
                        Standing::Ignored
                    } else if tree.get(path).is_some()
                        || own.is_some_and(|own| own.index.get(path).is_some())
                    {
                        Standing::Tracked
                    } else {
                        self.standing_of_untracked(path)
                    };
                    self.note_gone(path, Some(*digest), standing);
                }
            }
        }
    }

    /// Whether a starting file that is not listed now may well be as it was.
    fn is_out_of_sight(&self, path: &str) -> bool {
        let Some(git) = &self.start.git else { return false };
        if self.is_left_out(path) {
            return true;
        }
        let is_spelled_out = git.reflogs.is_none();
        if !is_spelled_out {
            return false;
        }
        // A spelled-out start is held against checkouts that have less than the run's own had.
        let is_at_or_in = |folder: &String| folder == path || inside(folder, path).is_some();
        match self.listing.checkouts.first() {
            Some(own) => own.skips(path) || self.listing.empty_submodules.iter().any(is_at_or_in),
            None => git.submodules.iter().any(is_at_or_in),
        }
    }

    fn is_left_out(&self, path: &str) -> bool {
        let is_asked_for = || {
            let mut named = self.coverage.named.iter();
            named.any(|named| named == path || inside(named, path).is_some())
                || self
                    .watch
                    .get_or_init(|| Watch::new(&self.folder.root, self.coverage))
                    .covers(path)
        };
        self.folder.is_private_path(path)
            || (self.coverage.leave_out.matches(path) && !is_asked_for())
    }

    /// Whether the start has more to say of `path` than a commit has.
    fn overrides(&self, git: &GitStart, path: &str) -> bool {
        self.start.files.contains_key(path) || git.absent.contains(path)
    }

    /// Compares the files of the starting commit. Only those that differ are read from git.
    fn with_commit(&mut self, git: &GitStart, own: &WalkedCheckout, tree: &Tree) -> io::Result<()> {
        let count = tree.entries().len();
        let (forms, was_sparse) = (Form::at_start(git, count), git.sparse.to_flags(count));
        let mut blobs = Blobs::new(&own.repository);
        let mut next = 0;
        for (index, entry) in tree.entries().iter().enumerate() {
            let (path, form) = (&entry.path, forms[index]);
            if self.overrides(git, path) {
                continue;
            }
            let Some(file) = self.take(&mut next, path) else {
                // An upstream may also have deleted it, which nobody here can see.
                let is_still_sparse =
                    was_sparse[index] && own.index.get(path).is_none_or(|now| now.skips_worktree);
                if !is_still_sparse && !self.is_left_out(path) {
                    let digest = committed::digest_of(&mut blobs, entry, form)?;
                    self.note_gone(path, digest, Standing::Tracked);
                }
                continue;
            };
            match Form::of(file, entry) {
                Some(now) if now == form || was_sparse[index] => {}
                _ => self.note(committed::digest_of(&mut blobs, entry, form)?, file),
            }
        }
        Ok(())
    }

    /// Finds the uncommitted changes in a repository inside the work folder.
    fn with_head_of(
        &mut self,
        git: &GitStart,
        nested: &WalkedCheckout,
        outer: &Tree,
    ) -> io::Result<()> {
        let heeds_modes = nested.repository.switch("core.fileMode")?.unwrap_or(true);
        let mut blobs = Blobs::new(&nested.repository);
        let mut next = 0;
        for entry in nested.head_files.entries() {
            let path = &entry.path;
            if self.overrides(git, path) || outer.get(path).is_some() {
                continue;
            }
            let Some(file) = self.take(&mut next, path) else {
                let is_sparse = nested.skips(path) && nested.is_sparse()?;
                if !is_sparse && !self.is_left_out(path) {
                    let digest = committed::digest_of(&mut blobs, entry, Form::default())?;
                    self.note_gone(path, digest, Standing::Tracked);
                }
                continue;
            };
            if Form::of(file, entry).is_none_or(|form| form.other_mode && heeds_modes) {
                let crlf = file.hashes.blob_with_lf != digest::NO_BLOB;
                let form = Form { crlf, other_mode: false };
                self.note(committed::digest_of(&mut blobs, entry, form)?, file);
            }
        }
        Ok(())
    }

    fn add_new_files(&mut self) {
        let is_archive = self.listing.checkouts.is_empty();
        let no_submodules = BTreeSet::new();
        let submodules = self.start.git.as_ref().map_or(&no_submodules, |git| &git.submodules);
        for (index, file) in self.listing.files.iter().enumerate() {
            // Without its repository, nothing says what a submodule's files should be.
            let is_in = |folder: &String| inside(folder, &file.path).is_some();
            let is_unknown = is_archive && submodules.iter().any(is_in);
            if !self.is_settled[index] && !is_unknown {
                self.note(None, file);
            }
        }
    }

    fn note(&mut self, start: Option<Digest>, file: &ListedFile) {
        let now = Some(file.hashes.digest);
        if start == now {
            return;
        }
        let standing = match file.reason {
            Reason::Tracked => Standing::Tracked,
            _ if self.folder.is_own_output(&file.path) => Standing::OwnOutput,
            Reason::Ignored | Reason::BehindLink => Standing::Ignored,
            Reason::Untracked => self.standing_of_untracked(&file.path),
        };
        let fault = file.fault.map(str::to_owned);
        self.differing.insert(file.path.clone(), Difference { start, now, standing, fault });
    }

    fn note_gone(&mut self, path: &str, start: Option<Digest>, standing: Standing) {
        if start.is_some() {
            self.differing
                .insert(path.to_owned(), Difference { start, now: None, standing, fault: None });
        }
    }

    fn standing_of_untracked(&self, path: &str) -> Standing {
        let is_outside_git = self.listing.checkouts.is_empty();
        let is_named = self.coverage.named.contains(path);
        if !is_named && conventions::is_cached(&self.folder.root, path) {
            Standing::Disposable
        } else if is_outside_git && self.start.files.contains_key(path) {
            Standing::Tracked
        } else if !is_named
            && conventions::is_log(path)
            && !self.coverage.protected.matches(path)
            && !(self.coverage.is_test_file)(path)
        {
            Standing::Disposable
        } else {
            Standing::Untracked
        }
    }
}
