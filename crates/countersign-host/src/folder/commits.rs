//! The commits of a work folder's repository, as the CI gate reads them.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read};

use countersign_contract::resolve_path;
use countersign_engine::host::work::{Commits, Content, ContentKind};

use super::LocalFolder;
use crate::repository::{Blobs, Repository};

pub(super) struct CommitsOf<'a> {
    pub(super) folder: &'a LocalFolder,
    pub(super) repository: Repository,
}

impl CommitsOf<'_> {
    /// The path from the top of the checkout, unless `path` leads out of that.
    fn path_from_top(&self, path: &str) -> Option<String> {
        resolve_path(&self.repository.folder(), path)
    }

    /// The path from the work folder to `path`, which starts at the top of the checkout.
    fn path_from_folder(&self, path: &str) -> String {
        let folder = self.repository.folder();
        let folder: Vec<&str> = folder.split('/').filter(|part| !part.is_empty()).collect();
        let parts: Vec<&str> = path.split('/').collect();
        let shared = folder.iter().zip(&parts).take_while(|(one, other)| one == other).count();
        "../".repeat(folder.len() - shared) + &parts[shared..].join("/")
    }
}

impl Commits for CommitsOf<'_> {
    fn resolve(&self, revision: &str) -> io::Result<Option<String>> {
        self.repository.commit(revision)
    }

    fn is_ancestor(&self, commit: &str, descendant: &str) -> io::Result<bool> {
        let Some(commit) = self.repository.commit(commit)? else { return Ok(false) };
        Ok(self.repository.merge_base(&commit, descendant)? == Some(commit))
    }

    fn content(&self, commit: &str, path: &str, most_bytes: usize) -> io::Result<Option<Content>> {
        let Some(from_top) = self.path_from_top(path) else { return Ok(None) };
        let tree = self.repository.part_of_tree(commit, "", &[&from_top])?;
        let Some(entry) = tree.get(&from_top) else { return Ok(None) };
        if entry.kind == ContentKind::Submodule {
            return Ok(Some(Content { kind: entry.kind, bytes: entry.id.to_string().into() }));
        }
        Blobs::new(&self.repository).read(entry, |size, blob| {
            if size > most_bytes as u64 {
                let message = format!("{path:?} has more than {most_bytes} bytes");
                return Err(io::Error::new(ErrorKind::FileTooLarge, message));
            }
            let mut bytes = Vec::new();
            blob.take(size).read_to_end(&mut bytes)?;
            Ok(Content { kind: entry.kind, bytes })
        })
    }

    fn changing(&self, path: &str, since: &str, most: usize) -> io::Result<Vec<String>> {
        self.repository.commits_changing(path, since, most)
    }

    fn changed_since(&self, since: &str) -> io::Result<Vec<String>> {
        let from_top = self.repository.paths_changed_since(since)?;
        let paths = from_top.iter().map(|path| self.path_from_folder(path));
        Ok(paths.filter(|path| !self.folder.holds_bundle(path)).collect())
    }

    fn unchanged(&self, commit: &str, paths: &[&str]) -> io::Result<BTreeSet<String>> {
        let tree = self.repository.tree(commit, "")?;
        let (mut committed, mut ids) = (Vec::new(), Vec::new());
        for path in paths {
            if let Some(entry) = self.path_from_top(path).and_then(|path| tree.get(&path)) {
                committed.push(*path);
                ids.push(Some(entry.id));
            }
        }
        let mut unchanged = BTreeSet::new();
        for (index, id) in self.repository.ids_when_added(&committed)?.into_iter().enumerate() {
            if id == ids[index] {
                unchanged.insert(committed[index].to_owned());
            }
        }
        Ok(unchanged)
    }
}
