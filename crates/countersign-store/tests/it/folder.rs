//! The store's folder, next to the user's own files.

use std::fs;

use countersign_store::{Created, FileStore, Head, Query, Store};

use crate::{Scratch, ending, fill, live_runs, next};

#[test]
fn a_missing_folder_is_an_empty_store_and_stays_missing() {
    let scratch = Scratch::new();
    let store = scratch.open();
    assert_eq!(store.list(&Query::default()).unwrap(), []);
    store.read("a", &Head::EMPTY).unwrap_err();
    store.append("a", next(&Head::EMPTY, "x").into()).unwrap_err();
    store.remove("a").unwrap();
    assert!(!scratch.root.exists());
}

#[test]
fn a_file_is_not_a_store() {
    let scratch = Scratch::new();
    fs::write(&scratch.root, "").unwrap();
    assert!(FileStore::open(&scratch.root).unwrap_err().to_string().contains("not a directory"));
}

#[test]
fn only_a_folder_of_its_own_is_hidden_from_git() {
    for (existing, expected) in [
        (None, Some("*\n")),
        (Some(".cache"), Some("*\n")),
        (Some(".gitignore"), Some("mine")),
        (Some("notes.md"), None),
        (Some(".env"), None),
    ] {
        let scratch = Scratch::new();
        fs::create_dir(&scratch.root).unwrap();
        if let Some(name) = existing {
            fs::write(scratch.root.join(name), "mine").unwrap();
        }
        fill(&scratch.open(), "a", 1);
        assert_eq!(fs::read_to_string(scratch.root.join(".gitignore")).ok().as_deref(), expected);
    }
}

#[test]
fn the_users_files_are_neither_runs_nor_removed() {
    let scratch = Scratch::new();
    let store = scratch.open();
    fs::create_dir_all(scratch.root.join("src")).unwrap();
    fs::write(scratch.root.join("notes.md"), "mine").unwrap();
    fill(&store, "a", 1);
    for name in ["src", "notes.md"] {
        let created = store.create(name, None, next(&Head::EMPTY, "x").into()).unwrap();
        assert_eq!(created, Created::IdTaken);
        store.remove(name).unwrap();
        assert!(scratch.root.join(name).exists());
    }
    assert_eq!(store.list(&Query::default()).unwrap().len(), 1);
}

#[test]
fn the_indexes_can_be_deleted() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let first = next(&Head::EMPTY, "x");
    store.create("keyed", Some("k"), first.clone().into()).unwrap();
    store.append("ended", ending(&fill(&store, "ended", 1)[0].head()).into()).unwrap();
    for index in [".live", ".keys"] {
        fs::remove_dir_all(scratch.root.join(index)).unwrap();
    }
    assert_eq!(live_runs(&store), ["keyed"]);
    assert!(!scratch.root.join(".live").exists());

    let again = store.create("again", Some("k"), first.into()).unwrap();
    assert_eq!(again, Created::KeyUsed("keyed".into()));
    let head = fill(&store, "new", 1)[0].head();
    assert_eq!(live_runs(&store), ["keyed", "new"]);
    store.append("new", ending(&head).into()).unwrap();
    let indexed =
        ["keyed", "ended", "new"].map(|run| scratch.root.join(".live").join(run).exists());
    assert_eq!(indexed, [true, false, false]);
}

#[test]
fn more_runs_than_open_files_take_turns() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let runs: Vec<_> = (0..600).map(|n| n.to_string()).collect();
    let heads: Vec<_> = runs.iter().map(|run| fill(&store, run, 1)[0].head()).collect();
    for (run, head) in runs.iter().zip(heads) {
        assert_eq!(store.read(run, &head).unwrap(), []);
        store.append(run, ending(&head).into()).unwrap();
    }
    assert!(live_runs(&store).is_empty());
    if let Ok(descriptors) = fs::read_dir("/proc/self/fd") {
        let targets = descriptors.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        assert!(targets.filter(|target| target.starts_with(&scratch.root)).count() <= 160);
    }
}
