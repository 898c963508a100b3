//! Journals that a crash, an editor or git has changed, on the real disk.

use std::fs;

use countersign_store::{Blob, Commit, Head, Listing, Query, Record, Store, StoreError};

use crate::{Scratch, fill, next};

fn edit(scratch: &Scratch, change: impl Fn(String) -> String) {
    let path = scratch.root.join("a/journal.jsonl");
    fs::write(&path, change(fs::read_to_string(&path).unwrap())).unwrap();
}

fn without_line(text: &str, line: usize) -> String {
    let lines = text.split_inclusive('\n').zip(1..);
    lines.filter(|(_, number)| *number != line).map(|(line, _)| line).collect()
}

fn journal_of(records: &[Record]) -> String {
    records.iter().map(|record| format!("{}\n", record.line())).collect()
}

#[test]
fn a_torn_line_is_skipped_and_then_set_aside() {
    let whole = next(&fill(&Scratch::new().open(), "a", 2)[1].head(), "never acknowledged");
    for torn in [&whole.line()[..30], whole.line(), "\0\0\0\0", "noise\n\0more\n", "\n"] {
        let scratch = Scratch::new();
        let store = scratch.open();
        let mut records = fill(&store, "a", 2);
        edit(&scratch, |text| text + torn);
        let journal = || fs::read_to_string(scratch.root.join("a/journal.jsonl")).unwrap();
        assert_eq!(scratch.open().read("a", &Head::EMPTY).unwrap(), records);
        assert_eq!(store.read("a", &records[1].head()).unwrap(), []);
        store.append("a", records[1].clone().into()).unwrap_err();
        assert!(journal().ends_with(torn), "only a successful append may write");

        records.push(next(&records[1].head(), "after"));
        store.append("a", records[2].clone().into()).unwrap();
        assert_eq!(journal(), journal_of(&records));
        let mut files = scratch.root.join("a").read_dir_utf8().unwrap().map(Result::unwrap);
        let aside = files.find(|file| file.file_name().starts_with(".torn-3-")).unwrap();
        assert_eq!(fs::read_to_string(aside.path()).unwrap(), torn);
    }
}

#[test]
fn other_damage_names_its_line_and_harms_no_other_run() {
    type Change = fn(String) -> String;
    let cases: [(Change, usize); 11] = [
        (|text| text.replace("step 1", "step X"), 1),
        (|text| text.replace("step 2", "step X"), 2),
        (|text| text.replace("step 3", "step X"), 3),
        (|text| text.replace("step 2", "a longer step"), 2),
        (|text| without_line(&text, 2), 2),
        (|text| without_line(&text, 3), 3),
        (|text| without_line(&text, 3) + "noise\n", 3),
        (|text| text[..text.len() - 10].into(), 3),
        (|_| String::new(), 1),
        (|text| text.repeat(2), 4),
        (|_| journal_of(&fill(&Scratch::new().open(), "a", 2)) + "\n", 3),
    ];
    for (index, (change, line)) in cases.into_iter().enumerate() {
        let scratch = Scratch::new();
        let warm = scratch.open();
        let (head, sound) = (fill(&warm, "a", 3)[2].head(), fill(&warm, "b", 2));
        edit(&scratch, change);
        for store in [warm, scratch.open()] {
            for error in [
                store.read("a", &head).unwrap_err(),
                store.read("a", &Head::EMPTY).unwrap_err(),
                store.append("a", next(&head, "x").into()).unwrap_err(),
            ] {
                let StoreError::Corrupt { place, .. } = &error else { panic!("{index}: {error}") };
                assert!(
                    place.ends_with(&format!("journal.jsonl, line {line}")),
                    "{index}: {error}"
                );
            }
            assert_eq!(store.read("b", &Head::EMPTY).unwrap(), sound);
            let listed = store.list(&Query::default()).unwrap();
            assert_eq!(listed[0], Listing { run: "a".into(), revision: 0, labels: vec![] });
            assert_eq!(listed[1].revision, 2);
        }
        scratch.open().remove("a").unwrap();
        assert!(!scratch.root.join("a").exists());
    }
}

#[test]
fn a_journal_replaced_by_another_history_is_damage() {
    let scratch = Scratch::new();
    fill(&scratch.open(), "a", 1);
    edit(&scratch, |_| journal_of(&[next(&Head::EMPTY, "another start")]));
    assert!(matches!(scratch.open().read("a", &Head::EMPTY), Err(StoreError::Corrupt { .. })));
}

#[test]
fn an_edited_last_line_is_damage_even_with_no_hint() {
    let scratch = Scratch::new();
    fill(&scratch.open(), "a", 3);
    fs::remove_file(scratch.root.join("a/.head")).unwrap();
    edit(&scratch, |text| text.replace("step 3", "step X"));
    assert!(matches!(scratch.open().read("a", &Head::EMPTY), Err(StoreError::Corrupt { .. })));
}

#[test]
fn what_editors_and_git_do_to_text_changes_nothing() {
    let changes: [fn(String) -> String; 4] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end().into(),
        |text| text,
    ];
    for (change, keep_hint) in changes.into_iter().flat_map(|c| [(c, true), (c, false)]) {
        let scratch = Scratch::new();
        let store = scratch.open();
        let mut records = fill(&store, "a", 3);
        // Editors save by renaming a new file over the old one, which the store has open.
        let (path, saved) = (scratch.root.join("a/journal.jsonl"), scratch.root.join("a/saved"));
        fs::write(&saved, change(fs::read_to_string(&path).unwrap())).unwrap();
        fs::rename(saved, path).unwrap();
        if !keep_hint {
            fs::remove_file(scratch.root.join("a/.head")).unwrap();
        }
        assert_eq!(scratch.open().read("a", &Head::EMPTY).unwrap(), records);
        records.push(next(&records[2].head(), "after"));
        store.append("a", records[3].clone().into()).unwrap();
        assert_eq!(scratch.open().read("a", &Head::EMPTY).unwrap(), records);
        assert_eq!(scratch.open().read("a", &records[0].head()).unwrap(), records[1..]);
    }
}

#[test]
fn a_line_from_a_later_release_is_never_taken_for_a_torn_one() {
    let scratch = Scratch::new();
    let head = fill(&scratch.open(), "a", 1)[0].head();
    edit(&scratch, |text| text + "{\"v\":3,\"new\":true}\n");
    let appended = scratch.open().append("a", next(&head, "x").into());
    assert!(matches!(appended, Err(StoreError::NewerFormat { version: 3, .. })));
}

#[test]
fn a_deleted_journal_and_an_edited_blob_are_damage() {
    let scratch = Scratch::new();
    let (store, blob) = (scratch.open(), Blob::new(b"output".to_vec()));
    let first = Commit { record: next(&Head::EMPTY, "x"), blobs: vec![blob.clone()] };
    store.create("a", None, first).unwrap();
    fs::write(scratch.root.join(format!("a/.blob-{}", blob.id())), "edited").unwrap();
    assert!(matches!(store.blob("a", blob.id()), Err(StoreError::Corrupt { .. })));
    fs::remove_file(scratch.root.join("a/journal.jsonl")).unwrap();
    assert!(matches!(store.read("a", &Head::EMPTY), Err(StoreError::Corrupt { .. })));
}

#[test]
fn deleting_the_hint_accepts_a_shorter_journal() {
    let scratch = Scratch::new();
    let records = fill(&scratch.open(), "a", 3);
    edit(&scratch, |text| without_line(&text, 3));
    fs::remove_file(scratch.root.join("a/.head")).unwrap();
    assert_eq!(scratch.open().read("a", &Head::EMPTY).unwrap(), records[..2]);
}
