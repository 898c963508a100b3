//! Builds, compares and merges trees, in indexes of our own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use countersign_contract::folders_above;
use countersign_engine::host::checkouts::{Checkout, MergedTree};
use countersign_engine::host::work::{Content, ContentKind};
use tempfile::TempDir;

use super::LocalCheckout;
use super::git::{Git, items, text};
use crate::files::At;
use crate::names;

const SUBMODULE_MODE: &str = "160000";

/// What a tree or an index has at a path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    mode: String,
    id: String,
}

/// Entries by path. `None` is no file.
pub(super) type Entries = BTreeMap<String, Option<Entry>>;

/// The files that differ between two trees, each as the first has it and as the second does.
type Differences = BTreeMap<String, (Option<Entry>, Option<Entry>)>;

impl Entry {
    fn parse(mode: &str, id: &str) -> Option<Self> {
        if mode == "000000" { None } else { Some(Self { mode: mode.into(), id: id.into() }) }
    }

    pub(super) fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE_MODE
    }
}

/// Paths as git reads them with `-z`.
pub(super) fn path_list<'a>(paths: impl IntoIterator<Item = &'a String>) -> Vec<u8> {
    let mut list = Vec::new();
    for path in paths {
        list.extend(names::original(path).as_encoded_bytes());
        list.push(0);
    }
    list
}

/// Has `git`, which is `update-index`, set the `entries`. `id` is any id of the repository's length.
pub(super) fn set_entries(git: Git, entries: &Entries, id: &str) -> io::Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let (mut removals, mut additions) = (Vec::new(), Vec::new());
    for (path, entry) in entries {
        let (list, opening) = match entry {
            Some(Entry { mode, id }) => (&mut additions, format!("{mode} {id}\t")),
            None => (&mut removals, format!("0 {}\t", "0".repeat(id.len()))),
        };
        list.extend(opening.into_bytes());
        list.extend(path_list([path]));
    }
    git.args(["-z", "--index-info"]).input([removals, additions].concat()).run().map(drop)
}

/// The entries that `git`, which is `ls-files`, lists. Of a file in conflict it gives the last.
pub(super) fn listed_entries(git: Git) -> io::Result<BTreeMap<String, Entry>> {
    let mut entries = BTreeMap::new();
    for item in items(&git.args(["--stage", "-z"]).run()?) {
        let Some(tab) = item.iter().position(|byte| *byte == b'\t') else { continue };
        if let [mode, id, _] = text(&item[..tab]).split(' ').collect::<Vec<_>>()[..] {
            let path = names::written_bytes(&item[tab + 1..]);
            entries.extend(Entry::parse(mode, id).map(|entry| (path, entry)));
        }
    }
    Ok(entries)
}

/// An index that nobody else uses, with a folder for files beside it.
pub(super) struct PrivateIndex<'a> {
    checkout: &'a LocalCheckout,
    folder: TempDir,
    base: &'a str,
}

impl<'a> PrivateIndex<'a> {
    pub(super) fn of(checkout: &'a LocalCheckout, tree: &'a str) -> io::Result<Self> {
        let index = Self { checkout, folder: checkout.temporary_folder()?, base: tree };
        fs::create_dir(index.files()).at(index.files())?;
        index.git("read-tree").arg(tree).run()?;
        Ok(index)
    }

    pub(super) fn path(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    pub(super) fn files(&self) -> PathBuf {
        self.folder.path().join("files")
    }

    pub(super) fn git(&self, arguments: &str) -> Git {
        self.git_in(self.checkout.top.as_ref(), arguments)
    }

    /// Git on this index, which finds the files in `folder`.
    fn git_in(&self, folder: &Path, arguments: &str) -> Git {
        let settings = "-c core.sparseCheckout=false -c index.sparse=false -c core.splitIndex=false \
                        -c core.ignoreStat=false -c core.safecrlf=false";
        Git::new(folder, &format!("{settings} {arguments}"))
            .env("GIT_DIR", &self.checkout.own)
            .env("GIT_WORK_TREE", folder)
            .env("GIT_INDEX_FILE", self.path())
    }

    pub(super) fn set(&self, entries: &Entries) -> io::Result<()> {
        set_entries(self.git("update-index"), entries, self.base)
    }

    /// Adds the files at `paths` in `folder`, converted as the repository's attributes say.
    pub(super) fn add(&self, folder: &Path, paths: &[&String]) -> io::Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let git = self.git_in(folder, "update-index --add --replace -z --stdin");
        git.input(path_list(paths.iter().copied())).run().map(drop)
    }

    pub(super) fn write(&self) -> io::Result<String> {
        self.git("write-tree").line()
    }
}

impl LocalCheckout {
    pub(super) fn differences(&self, from: &str, to: &str) -> io::Result<Differences> {
        let mut differences = BTreeMap::new();
        if from == to {
            return Ok(differences);
        }
        let git = self.git("diff-tree -r -z --no-renames --no-abbrev --ignore-submodules=none");
        let output = git.args([from, to, "--"]).run()?;
        let mut parts = items(&output);
        while let (Some(line), Some(path)) = (parts.next(), parts.next()) {
            let line = text(line);
            let fields: Vec<&str> = line.trim_start_matches(':').split(' ').collect();
            if let [old_mode, new_mode, old_id, new_id, _] = fields[..] {
                let entries = (Entry::parse(old_mode, old_id), Entry::parse(new_mode, new_id));
                differences.insert(names::written_bytes(path), entries);
            }
        }
        Ok(differences)
    }

    pub(super) fn tree_with_entries(&self, base: &str, entries: &Entries) -> io::Result<String> {
        if entries.is_empty() {
            return Ok(base.to_owned());
        }
        let index = PrivateIndex::of(self, base)?;
        index.set(entries)?;
        index.write()
    }

    pub(super) fn tree_with_contents(
        &self,
        base: &str,
        edits: &BTreeMap<String, Option<Content>>,
    ) -> io::Result<(String, Vec<String>)> {
        if edits.is_empty() {
            return Ok((self.tree_of(base)?, Vec::new()));
        }
        let index = PrivateIndex::of(self, base)?;
        let mut submodules = BTreeSet::new();
        for (path, entry) in listed_entries(index.git("ls-files"))? {
            if entry.is_submodule() && !edits.contains_key(&path) {
                submodules.insert(path);
            }
        }
        for (path, content) in edits {
            if content.as_ref().is_some_and(|content| content.kind == ContentKind::Submodule) {
                submodules.insert(path.clone());
            }
        }
        let (mut entries, mut written, mut left_out) = (Entries::new(), Vec::new(), Vec::new());
        for (path, content) in edits {
            if folders_above(path).any(|folder| submodules.contains(folder)) {
                left_out.push(path.clone());
                continue;
            }
            match content {
                None => _ = entries.insert(path.clone(), None),
                Some(Content { kind: ContentKind::Submodule, bytes }) => {
                    entries.insert(path.clone(), Entry::parse(SUBMODULE_MODE, &text(bytes)));
                }
                Some(content) => {
                    write_new(&index.files(), path, content)?;
                    written.push(path);
                }
            }
        }
        index.set(&entries)?;
        index.add(&index.files(), &written)?;
        Ok((index.write()?, left_out))
    }

    pub(super) fn merge_trees(
        &self,
        base: &str,
        ours: &str,
        theirs: &str,
    ) -> io::Result<MergedTree> {
        if base == theirs || ours == theirs {
            return Ok(MergedTree { tree: ours.to_owned(), conflicts: Vec::new() });
        }
        let root = self.stand_in_commit(base, None)?;
        let ours = self.stand_in_commit(ours, Some(&root))?;
        let theirs = self.stand_in_commit(theirs, Some(&root))?;
        // A file must stay at the path where it was reviewed, even if its neighbours have moved.
        let mut git = self
            .git(
                "-c merge.directoryRenames=false -c merge.conflictStyle=merge \
                 merge-tree --write-tree -z --name-only --no-messages",
            )
            .args([ours, theirs]);
        let output = git.output()?;
        let mut parts = items(&output.stdout);
        match (output.status.code(), parts.next()) {
            (Some(status @ (0 | 1)), Some(tree)) => {
                let conflicts: Vec<String> = parts.map(names::written_bytes).collect();
                if status == 1 && conflicts.is_empty() {
                    return Err(io::Error::other("git found a conflict that is in no one file"));
                }
                Ok(MergedTree { tree: text(tree), conflicts })
            }
            (Some(129), _) => Err(io::Error::other("a merge needs git 2.38 or later")),
            _ => Err(git.failure(&output)),
        }
    }

    /// Git merges commits, not trees. These are always the same, since conflict markers name them.
    fn stand_in_commit(&self, tree: &str, parent: Option<&str>) -> io::Result<String> {
        let mut git = self
            .git("-c core.fsync=none commit-tree --no-gpg-sign -m merge")
            .arg(format!("{tree}^{{tree}}"));
        if let Some(parent) = parent {
            git = git.args(["-p", parent]);
        }
        for role in ["AUTHOR", "COMMITTER"] {
            git = git
                .env(&format!("GIT_{role}_NAME"), "Countersign")
                .env(&format!("GIT_{role}_EMAIL"), "countersign@localhost")
                .env(&format!("GIT_{role}_DATE"), "@1000000000 +0000");
        }
        git.line()
    }
}

/// Whether a link stands on the way from `top` to `path`.
pub(super) fn is_behind_link(top: &Path, path: &str) -> bool {
    folders_above(path).any(|folder| top.join(names::original(folder)).is_symlink())
}

/// Writes a file or a link at `path` in `top`, where nothing is yet.
fn write_new(top: &Path, path: &str, content: &Content) -> io::Result<()> {
    let place = match names::place_below(top, path) {
        Some(place) if !is_behind_link(top, path) => place,
        _ => return Err(io::Error::other(format!("{path:?} is no path that git can commit"))),
    };
    fs::create_dir_all(place.parent().unwrap_or(top)).at(&place)?;
    #[cfg(unix)]
    if content.kind == ContentKind::Link {
        return std::os::unix::fs::symlink(names::from_bytes(&content.bytes), &place).at(&place);
    }
    fs::write(&place, &content.bytes).at(&place)?;
    #[cfg(unix)]
    if content.kind == ContentKind::Executable {
        use std::os::unix::fs::PermissionsExt;
        fs::set_permissions(&place, fs::Permissions::from_mode(0o755)).at(&place)?;
    }
    Ok(())
}
