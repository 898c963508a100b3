//! Patches, applied by git itself.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use countersign_diff::{FileDiff, FileKind, FileState, ObjectFormat, Unavailable};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{related_texts, runner};

type Tree = BTreeMap<String, FileState>;

/// A folder in which git knows nothing of the user's settings, or of a repository above it.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(tree: &Tree) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.work()).unwrap();
        for (path, state) in tree {
            let FileState::Present(kind, bytes) = state else { continue };
            let path = folder.work().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if *kind == FileKind::Link {
                symlink(OsStr::from_bytes(bytes), &path).unwrap();
            } else {
                fs::write(&path, bytes).unwrap();
                let mode = if *kind == FileKind::Executable { 0o755 } else { 0o644 };
                fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
            }
        }
        folder
    }

    fn work(&self) -> std::path::PathBuf {
        self.0.path().join("work")
    }

    fn git(&self, arguments: &[&str]) -> String {
        let output = Command::new("git")
            .args(arguments)
            .current_dir(self.work())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", self.0.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn apply(&self, patch: &[u8], options: &[&str]) -> String {
        fs::write(self.0.path().join("patch"), patch).unwrap();
        self.git(&[&["apply"], options, &["../patch"]].concat())
    }

    fn tree(&self) -> Tree {
        let mut tree = Tree::new();
        read_into(&mut tree, &self.work(), "");
        tree
    }
}

fn read_into(tree: &mut Tree, folder: &Path, prefix: &str) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().to_str().unwrap());
        let (path, metadata) = (entry.path(), entry.metadata().unwrap());
        if metadata.is_symlink() {
            let target = fs::read_link(path).unwrap().into_os_string().into_vec();
            tree.insert(name, FileState::Present(FileKind::Link, target));
        } else if metadata.is_file() {
            let is_executable = metadata.permissions().mode() & 0o100 != 0;
            let kind = if is_executable { FileKind::Executable } else { FileKind::File };
            tree.insert(name, FileState::Present(kind, fs::read(path).unwrap()));
        } else if name != ".git" {
            read_into(tree, &path, &format!("{name}/"));
        }
    }
}

fn patch_between(old: &Tree, new: &Tree, format: ObjectFormat) -> Vec<u8> {
    let paths: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let state = |tree: &Tree, path| tree.get(path).cloned().unwrap_or(FileState::Absent);
    let diffs =
        paths.into_iter().map(|path| FileDiff::new(path, state(old, path), state(new, path)));
    diffs.flat_map(|diff| diff.patch(format).unwrap()).collect()
}

/// Applies the patch from `old` to `new`, and then the one that leads back.
fn assert_round_trip(old: &Tree, new: &Tree) {
    let folder = Folder::with(old);
    for (from, to) in [(old, new), (new, old)] {
        folder.apply(&patch_between(from, to, ObjectFormat::Sha1), &["--allow-empty"]);
        assert_eq!(&folder.tree(), to);
    }
}

const PATHS: [&str; 12] = [
    "plain.txt",
    "src/deep/main.rs",
    "with space",
    " both ends ",
    "tab\there",
    "new\nline",
    "quo\"te",
    "back\\slash",
    "日本語.md",
    "a/b b/a",
    "-dash",
    "dev/null",
];

fn states() -> impl Strategy<Value = [Option<FileState>; 2]> {
    let binary = || vec(any::<u8>(), 0..200).prop_map(|bytes| [bytes, vec![0]].concat());
    let contents = prop_oneof![
        6 => related_texts(),
        1 => related_texts().prop_map(|(text, _)| (text.clone(), text)),
        1 => related_texts().prop_map(|(text, _)| (text, Vec::new())),
        1 => (binary(), binary()),
        1 => (binary(), related_texts()).prop_map(|(bytes, (text, _))| (bytes, text)),
    ];
    let form = || (0..8, select(vec!["target", "../else where", "line\nbreak"]));
    (contents, form(), form()).prop_map(|((old, new), old_form, new_form)| {
        [(old, old_form), (new, new_form)].map(|(bytes, (lot, target))| match lot {
            0 => None,
            1 => Some(FileState::Present(FileKind::Link, target.into())),
            2 => Some(FileState::Present(FileKind::Executable, bytes)),
            _ => Some(FileState::file(bytes)),
        })
    })
}

#[test]
fn git_applies_a_patch_to_exactly_the_new_bytes_and_modes() {
    let result = runner(150).run(&vec(states(), PATHS.len()), |files| {
        let (mut old, mut new) = (Tree::new(), Tree::new());
        for (path, [before, after]) in PATHS.into_iter().zip(files) {
            old.extend(before.map(|state| (path.to_owned(), state)));
            new.extend(after.map(|state| (path.to_owned(), state)));
        }
        assert_round_trip(&old, &new);
        Ok(())
    });
    result.unwrap();
}

fn tree<const N: usize>(files: [(&str, FileState); N]) -> Tree {
    files.into_iter().map(|(path, state)| (path.to_owned(), state)).collect()
}

#[test]
fn a_file_or_a_link_can_become_a_folder_and_back() {
    let link = FileState::Present(FileKind::Link, b"elsewhere".into());
    let old = tree([("a", FileState::file("text\n")), ("b", link)]);
    let new = tree([("a/inner", FileState::file("")), ("b/inner", FileState::file("\0"))]);
    assert_round_trip(&old, &new);
}

#[test]
fn a_patch_applies_in_reverse_and_in_a_repository_of_either_format() {
    let old = tree([("image", FileState::file("\0old")), ("text", FileState::file("a\r\nb"))]);
    let new = tree([("image", FileState::file([0; 5000])), ("text", FileState::file("a\r\nc"))]);
    for (format, name) in [(ObjectFormat::Sha1, "sha1"), (ObjectFormat::Sha256, "sha256")] {
        let folder = Folder::with(&old);
        folder.git(&["init", "--quiet", "--object-format", name]);
        let patch = patch_between(&old, &new, format);
        folder.apply(&patch, &[]);
        assert_eq!(folder.tree(), new);
        folder.apply(&patch, &["--reverse"]);
        assert_eq!(folder.tree(), old);
    }
}

#[test]
fn a_submodule_is_added_moved_and_removed_in_the_index() {
    let at = |digit: &str| FileState::Present(FileKind::Submodule, digit.repeat(40).into());
    let folder = Folder::with(&Tree::new());
    folder.git(&["init", "--quiet"]);
    for (old, new, index) in [
        (FileState::Absent, at("1"), format!("160000 {} 0\tlib\n", "1".repeat(40))),
        (at("1"), at("2"), format!("160000 {} 0\tlib\n", "2".repeat(40))),
        (at("2"), FileState::Absent, String::new()),
    ] {
        let patch = FileDiff::new("lib", old, new).patch(ObjectFormat::Sha1).unwrap();
        folder.apply(&patch, &["--cached"]);
        assert_eq!(folder.git(&["ls-files", "--stage"]), index);
    }
}

#[test]
fn an_unchanged_file_has_an_empty_patch_and_an_unavailable_one_has_none() {
    let patch = |old| FileDiff::new("a", old, FileState::file("x")).patch(ObjectFormat::Sha1);
    assert_eq!(patch(FileState::file("x")), Ok(Vec::new()));
    for reason in [Unavailable::TooLarge, Unavailable::Withheld, Unavailable::Lost] {
        assert_eq!(patch(FileState::Unavailable(FileKind::File, reason)), Err(reason));
    }
}
