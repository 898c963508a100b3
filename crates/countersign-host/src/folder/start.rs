//! Describes the files that a run starts from.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::time::SystemTime;

use countersign_contract::inside;
use countersign_engine::host::work::{
    CacheUse, ContentKind, Coverage, FileSelection, GitStart, StartingFiles, StartingPoint,
};

use super::checkout::WalkedCheckout;
use super::committed::{self, Form};
use super::listing::{Basis, ListedFile, Listing, Reason};
use super::{LocalFolder, digest, stat};
use crate::repository::{Blobs, Repository, Tree, TreeEntry};

impl LocalFolder {
    pub(super) fn describe_start(
        &self,
        coverage: &Coverage<'_>,
        base: Option<&str>,
        cache: CacheUse,
    ) -> io::Result<StartingPoint> {
        let began = SystemTime::now();
        let (listing, mut point) = match (self.repository_of_work()?, base) {
            (Some(repository), _) => self.start_in_git(&repository, coverage, base, cache)?,
            (None, Some(base)) => {
                return Err(unusable(
                    base,
                    "the work folder is in no git repository. Leave it out",
                ));
            }
            (None, None) => {
                let basis = Basis::IgnoreFiles { starting_rules: None };
                let listing = self.list(basis, coverage, cache)?;
                let mut point = StartingPoint::default();
                for file in &listing.files {
                    add_to_keep(&mut point, file);
                }
                (listing, point)
            }
        };
        point.own_outputs = self.own_outputs(&listing);
        point.uncommitted.retain(|path| !point.own_outputs.contains(path));
        point.files.ignored_paths = Some(self.ignored_at_start(&listing.ignored, began));
        point.files.rules = listing.rules.into_iter().collect();
        point.unmatched = listing.unmatched;
        point.to_keep.sort_unstable();
        point.uncommitted.sort_unstable();
        Ok(point)
    }

    /// These must be known from the start, since a process may write its output only after its last scan.
    fn own_outputs(&self, listing: &Listing) -> Vec<String> {
        if !stat::has_output_to_a_file() {
            return Vec::new();
        }
        let untracked = listing.files.iter().filter(|file| file.reason == Reason::Untracked);
        untracked.map(|file| &file.path).filter(|path| self.is_own_output(path)).cloned().collect()
    }

    fn start_in_git(
        &self,
        repository: &Repository,
        coverage: &Coverage<'_>,
        base: Option<&str>,
        cache: CacheUse,
    ) -> io::Result<(Listing, StartingPoint)> {
        let reflogs = repository.layout().reflog_ends()?;
        let head = repository.commit("HEAD")?;
        let base = base.map(|base| merge_base(repository, base, head.as_deref())).transpose()?;
        let folder = repository.folder();
        let listing = self.list(Basis::Git(repository), coverage, cache)?;
        let head_files = match &head {
            Some(head) => repository.tree(head, &folder)?,
            None => Tree::default(),
        };

        let mut start = Start {
            folder: self,
            coverage,
            listing: &listing,
            point: StartingPoint::default(),
            absent: BTreeSet::new(),
        };
        let own = &listing.checkouts[0];
        let mut states = start.compare(own, &head_files)?;
        for nested in listing.nested() {
            start.compare(nested, &nested.head_files)?;
        }
        for file in &listing.files {
            let is_in = |tree: &Tree| tree.get(&file.path).is_some();
            if !is_in(&head_files) && !listing.nested().iter().any(|inner| is_in(&inner.head_files))
            {
                start.add_uncommitted(file);
            }
        }
        let mut tree_digest = head_files.digest();
        if let Some(base) = &base {
            let base_files = repository.tree(base, &folder)?;
            states = start.go_back_to(&base_files, &head_files, &states)?;
            tree_digest = base_files.digest();
        }

        let Start { mut point, absent, .. } = start;
        let select = |flag: fn(&State) -> bool| {
            FileSelection::from_flags(&states.iter().map(flag).collect::<Vec<_>>())
        };
        let commit = base.or(head.clone());
        point.files.git = Some(GitStart {
            head: if head == commit { None } else { head },
            commit,
            absent,
            folder,
            tree_digest: Some(tree_digest),
            crlf: select(|state| state.form.crlf),
            other_mode: select(|state| state.form.other_mode),
            sparse: select(|state| state.is_sparse),
            submodules: BTreeSet::new(),
            others: None,
            reflogs: Some(reflogs),
        });
        Ok((listing, point))
    }

    pub(super) fn spell_out(&self, start: &StartingFiles) -> io::Result<StartingFiles> {
        let mut spelled = start.clone();
        spelled.files.retain(|path, _| !start.ignored.contains(path));
        spelled.ignored.clear();
        if let Some(ignored) = &mut spelled.ignored_paths {
            *ignored = Default::default();
        }
        let Some(git @ GitStart { commit: Some(commit), .. }) = &start.git else {
            return Ok(spelled);
        };
        let repository = self.repository_with(commit)?;
        let tree = repository.tree(commit, &git.folder)?;
        let mut blobs = Blobs::new(&repository);
        let mut spelled_git = GitStart { absent: git.absent.clone(), ..GitStart::default() };
        let forms = Form::at_start(git, tree.entries().len());
        for (index, (entry, form)) in tree.entries().iter().zip(forms).enumerate() {
            blobs.ask_ahead(&tree.entries()[index..])?;
            let path = &entry.path;
            if spelled_git.absent.remove(path) || self.is_private_path(path) {
                continue;
            }
            if entry.kind == ContentKind::Submodule {
                spelled_git.submodules.insert(path.clone());
            }
            if !start.files.contains_key(path)
                && let Some(digest) = committed::digest_of(&mut blobs, entry, form)?
            {
                spelled.files.insert(path.clone(), digest);
            }
        }
        spelled.git = Some(spelled_git);
        Ok(spelled)
    }
}

/// How a committed file is checked out.
#[derive(Clone, Copy, Default)]
struct State {
    form: Form,
    is_sparse: bool,
    /// The file is unchanged to git, which converts it by a filter.
    is_filtered: bool,
}

/// A starting point in a repository, while it is worked out.
struct Start<'a> {
    folder: &'a LocalFolder,
    coverage: &'a Coverage<'a>,
    listing: &'a Listing,
    point: StartingPoint,
    absent: BTreeSet<String>,
}

impl Start<'_> {
    /// Notes how the disk differs from `tree`, which is the `HEAD` of `checkout`.
    fn compare(&mut self, checkout: &WalkedCheckout, tree: &Tree) -> io::Result<Vec<State>> {
        let repository = &checkout.repository;
        let heeds_modes = repository.switch("core.fileMode")?.unwrap_or(true);
        let is_nested = !checkout.path.is_empty();
        let mut states = vec![State::default(); tree.entries().len()];
        let mut unlike = Vec::new();
        for (entry, state) in tree.entries().iter().zip(&mut states) {
            let path = &entry.path;
            let Some(file) = self.listing.get(path) else {
                state.is_sparse = checkout.skips(path);
                let is_left_out =
                    self.coverage.leave_out.matches(path) || self.folder.is_private_path(path);
                if !state.is_sparse && !is_left_out {
                    self.absent.insert(path.clone());
                    if !self.folder.holds_bundle(path) {
                        self.point.uncommitted.push(path.clone());
                    }
                }
                continue;
            };
            match Form::of(file, entry) {
                Some(form) if form.other_mode && heeds_modes => self.add_uncommitted(file),
                // A commit in the inner repository must not hide a change to this file.
                Some(_) if is_nested && self.coverage.protected.matches(path) => {
                    add_to_keep(&mut self.point, file);
                }
                Some(form) => state.form = form,
                None => {
                    // These are guesses, which only a start from a base needs.
                    state.form.crlf = file.hashes.blob_with_lf != digest::NO_BLOB;
                    state.form.other_mode = !heeds_modes && file.kind != Some(entry.kind);
                    unlike.push((entry, file, state));
                }
            }
        }
        self.sort_out_filtered(checkout, unlike)?;
        Ok(states)
    }

    /// Of the files that are unlike their blobs, tells those that were changed from those that git
    /// only converts.
    fn sort_out_filtered(
        &mut self,
        checkout: &WalkedCheckout,
        unlike: Vec<(&TreeEntry, &ListedFile, &mut State)>,
    ) -> io::Result<()> {
        if unlike.is_empty() {
            return Ok(());
        }
        let repository = &checkout.repository;
        let own_path = |path| inside(&checkout.path, path).unwrap_or(path);
        let paths: Vec<&str> = unlike.iter().map(|(entry, ..)| own_path(&entry.path)).collect();
        let filtered = BTreeSet::from_iter(repository.filtered(&paths)?);
        let mut blobs = Blobs::new(repository);
        let (mut to_ask, mut paths_to_ask) = (Vec::new(), Vec::new());
        for ((entry, file, state), path) in unlike.into_iter().zip(paths) {
            let (true, Some(kind @ (ContentKind::File | ContentKind::Executable))) =
                (filtered.contains(path), file.kind)
            else {
                self.add_uncommitted(file);
                continue;
            };
            let Some(object) = blobs.lfs_object(entry)? else {
                to_ask.push((entry, file, state));
                paths_to_ask.push(path);
                continue;
            };
            if committed::digest_of_lfs_object(&object, kind)? == Some(file.hashes.digest) {
                state.is_filtered = true;
                self.point.files.files.insert(file.path.clone(), file.hashes.digest);
            } else {
                self.add_uncommitted(file);
            }
        }
        // If a filter fails, its files count as changed, which loses nothing.
        let mut ids = repository.ids_when_added(&paths_to_ask).unwrap_or_default().into_iter();
        for (entry, file, state) in to_ask {
            state.is_filtered = ids.next() == Some(Some(entry.id));
            if state.is_filtered {
                // Only the filter could make this content again, and a filter may use the network.
                add_to_keep(&mut self.point, file);
            } else {
                self.add_uncommitted(file);
            }
        }
        Ok(())
    }

    fn add_uncommitted(&mut self, file: &ListedFile) {
        add_to_keep(&mut self.point, file);
        if matches!(file.reason, Reason::Tracked | Reason::Untracked) {
            self.point.uncommitted.push(file.path.clone());
        }
    }

    /// Makes `base` the start in place of the disk. `states` are those of the files of `head`.
    fn go_back_to(&mut self, base: &Tree, head: &Tree, states: &[State]) -> io::Result<Vec<State>> {
        let paths = head.entries().iter().map(|entry| entry.path.as_str());
        let in_head: BTreeMap<&str, _> = paths.zip(head.entries().iter().zip(states)).collect();
        let mut blobs = Blobs::new(&self.listing.checkouts[0].repository);
        let mut on_disk = std::mem::take(&mut self.point.files.files);
        // No commit says what an ignored file was, so it starts as it is.
        self.point.files.ignored.retain(|path| base.get(path).is_none());
        let mut kept = self.point.files.ignored.clone();
        let mut base_states = Vec::new();
        for entry in base.entries() {
            let now = in_head.get(entry.path.as_str());
            let mut state = now.map_or(State::default(), |(_, state)| **state);
            if state.is_filtered && now.is_some_and(|(now, _)| now.id == entry.id) {
                kept.insert(entry.path.clone());
            } else if (state.is_filtered || on_disk.contains_key(&entry.path))
                && entry.kind != ContentKind::Submodule
                && let Some(object) = blobs.lfs_object(entry)?
            {
                state.form = Form::default();
                let digest = committed::digest_of_lfs_object(&object, entry.kind)?;
                self.point.files.files.extend(digest.map(|digest| (entry.path.clone(), digest)));
            }
            base_states.push(state);
        }
        on_disk.retain(|path, _| kept.contains(path));
        self.point.files.files.extend(on_disk);
        self.point.to_keep.retain(|path| kept.contains(path));
        self.absent.clear();
        Ok(base_states)
    }
}

/// Lists a file whose content git cannot give back.
fn add_to_keep(point: &mut StartingPoint, file: &ListedFile) {
    point.files.files.insert(file.path.clone(), file.hashes.digest);
    if matches!(file.reason, Reason::Ignored | Reason::BehindLink) {
        point.files.ignored.insert(file.path.clone());
    }
    // What is behind a link may be outside the work folder, and is never written back.
    if file.kind.is_some() && file.reason != Reason::BehindLink {
        point.to_keep.push(file.path.clone());
    }
}

fn merge_base(repository: &Repository, base: &str, head: Option<&str>) -> io::Result<String> {
    let Some(head) = head else {
        return Err(unusable(base, "the repository has no commit yet. Leave it out"));
    };
    let commit = repository.commit(base).map_err(|error| unusable(base, &error.to_string()))?;
    let Some(commit) = commit else {
        let advice = match likely_base(repository, base) {
            Some(other) => format!("Fetch it, or name `{other}` if you mean that"),
            None => "Check its spelling, or fetch it".to_owned(),
        };
        return Err(unusable(base, &format!("it names no commit. {advice}")));
    };
    repository.merge_base(&commit, head)?.ok_or_else(|| {
        let why = "it shares no commit with HEAD. In a shallow clone, fetch more with \
                   `git fetch --unshallow`";
        unusable(base, why)
    })
}

/// What `base` may have meant: the remote's branch of that name, or the other name for a main branch.
fn likely_base(repository: &Repository, base: &str) -> Option<String> {
    let mut names = vec![format!("origin/{base}")];
    for (asked, other) in [("main", "master"), ("master", "main")] {
        if let Some(remote) = base.strip_suffix(asked) {
            names.extend([format!("{remote}{other}"), format!("origin/{remote}{other}")]);
        }
    }
    names.into_iter().find(|name| matches!(repository.commit(name), Ok(Some(_))))
}

fn unusable(base: &str, why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, format!("the base {base:?} cannot be used: {why}"))
}
