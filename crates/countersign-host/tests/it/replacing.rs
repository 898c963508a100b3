//! Putting contents back.

use std::os::unix::fs::PermissionsExt;

use countersign_engine::host::work::{Content, ContentKind};

use crate::support::Tree;
use crate::work::{NOTHING, Run, file, open};

fn of_kind(kind: ContentKind, text: &str) -> Content {
    Content { kind, bytes: text.into() }
}

#[test]
fn each_kind_replaces_each_other_and_repeating_it_is_harmless() {
    let kinds = [ContentKind::File, ContentKind::Executable, ContentKind::Link];
    let mut contents = kinds.map(|kind| Some(of_kind(kind, "../../other"))).to_vec();
    contents.push(None);
    let tree = Tree::with(&["other"]);
    let run = Run::start(&tree);
    let digest = |content: &Option<Content>| content.as_ref().map(Content::digest);
    for from in &contents {
        for to in &contents {
            let replace =
                |old, new: &Option<Content>| run.folder.replace("a/b/c", digest(old), new.as_ref());
            assert!(replace(&None, from).unwrap());
            assert!(replace(from, to).unwrap() && replace(from, to).unwrap());
            assert_eq!(run.folder.content("a/b/c", 99).unwrap(), *to);
            assert!(replace(to, &None).unwrap());
            assert!(!tree.at("a").exists());
        }
    }
    assert_eq!(run.changes(), NOTHING);
}

#[test]
fn what_is_not_expected_is_left_alone() {
    let tree = Tree::with(&["a"]);
    let folder = open(&tree);
    for expected in [None, Some(file("older").digest())] {
        assert!(!folder.replace("a", expected, Some(&file("new"))).unwrap());
        assert!(!folder.replace("a", expected, None).unwrap());
    }
    assert!(!folder.replace("gone", Some(file("a").digest()), Some(&file("new"))).unwrap());
    assert_eq!(tree.text("a"), "a");
    assert_eq!(tree.root.read_dir().unwrap().count(), 1);
}

#[test]
fn nothing_is_written_through_a_link_or_outside_the_work() {
    let (tree, outside) = (Tree::with(&[".git/config"]), Tree::with(&["a"]));
    tree.link("away", &outside.root);
    let (folder, present) = (open(&tree), Some(file("a").digest()));
    assert!(!folder.replace("away/a", present, Some(&file("new"))).unwrap());
    assert!(!folder.replace("away/a", present, None).unwrap());
    assert!(!folder.replace("away/b", None, Some(&file("new"))).unwrap());
    for path in ["../x", outside.at("b").as_str(), ".git/x", "sub/.GIT/x", ".countersign/x", ""] {
        assert!(folder.replace(path, None, Some(&file("new"))).is_err(), "{path}");
    }
    assert_eq!((outside.text("a"), outside.root.read_dir().unwrap().count()), ("a".into(), 1));
}

#[test]
fn a_file_and_a_folder_swap_places_once_the_old_one_is_gone() {
    let tree = Tree::with(&["x/inner"]);
    tree.shell("mkdir -p x/empty/too");
    let (folder, inner, plain) = (open(&tree), file("x/inner"), file("plain"));
    assert!(!folder.replace("x", None, Some(&plain)).unwrap());
    assert!(folder.replace("x/inner", Some(inner.digest()), None).unwrap());
    assert!(folder.replace("x", None, Some(&plain)).unwrap());
    assert!(folder.replace("x/inner", Some(inner.digest()), None).unwrap(), "done already");

    assert!(!folder.replace("x/inner", None, Some(&inner)).unwrap());
    assert!(folder.replace("x", Some(plain.digest()), None).unwrap());
    assert!(folder.replace("x/inner", None, Some(&inner)).unwrap());
    assert!(folder.replace("x", Some(plain.digest()), None).unwrap(), "done already");
    assert_eq!(tree.text("x/inner"), "x/inner");
}

#[test]
fn a_private_file_stays_private() {
    let tree = Tree::with(&["key"]);
    tree.chmod("key", 0o640);
    let script = of_kind(ContentKind::Executable, "new");
    assert!(open(&tree).replace("key", Some(file("key").digest()), Some(&script)).unwrap());
    assert_eq!(tree.at("key").metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn a_nested_repository_is_never_removed_or_moved() {
    let tree = Tree::with(&["lib/a"]);
    tree.shell("cd lib; git init -q; git add .; git commit -qm c");
    let folder = open(&tree);
    let present = folder.content("lib", 99).unwrap().map(|content| content.digest());
    assert!(!folder.replace("lib", present, None).unwrap());
    assert!(!folder.replace("lib", present, Some(&of_kind(ContentKind::Submodule, "0"))).unwrap());
}
