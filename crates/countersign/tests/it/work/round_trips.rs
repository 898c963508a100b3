//! Seeded edits of every kind. A diff, an undo and a redo each give the exact bytes and modes back.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use countersign::Utf8Path;
use countersign::work::UndoTo;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::*;

#[derive(Debug, Clone, PartialEq)]
enum Entry {
    File { bytes: Vec<u8>, is_executable: bool },
    Link(String),
}

/// A path, and what is put there.
type Edit = (&'static str, Option<Entry>);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    // `b` and `b/c` take each other's place.
    let path = select(&["a.txt", "b", "b/c", "d/e/f.bin", "with space é.txt", "lib.txt"][..]);
    let piece = select(vec![&b"line\n"[..], b"other\r\n", b"no end", b"\xff\xfe", b"\0", b"\n"]);
    let file = (vec(piece, 0..6), any::<bool>()).prop_map(|(pieces, is_executable)| {
        Some(Entry::File { bytes: pieces.concat(), is_executable })
    });
    let link =
        select(&["a.txt", "nowhere"][..]).prop_map(|target| Some(Entry::Link(target.to_owned())));
    vec((path, prop_oneof![5 => file, 1 => link, 2 => Just(None)]), 0..5)
}

fn apply(root: &Utf8Path, edits: &[Edit]) {
    for (path, entry) in edits {
        let place = root.join(path);
        for above in place.ancestors().skip(1).take_while(|above| *above != root) {
            if above.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                fs::remove_file(above).unwrap();
            }
        }
        _ = fs::remove_file(&place).or_else(|_| fs::remove_dir_all(&place));
        let Some(entry) = entry else { continue };
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        match entry {
            Entry::Link(target) => symlink(target, &place).unwrap(),
            Entry::File { bytes, is_executable } => {
                fs::write(&place, bytes).unwrap();
                let mode = if *is_executable { 0o755 } else { 0o644 };
                fs::set_permissions(&place, fs::Permissions::from_mode(mode)).unwrap();
            }
        }
    }
}

fn tree(root: &Utf8Path) -> BTreeMap<String, Entry> {
    let (mut tree, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for found in folder.read_dir_utf8().unwrap().map(Result::unwrap) {
            let (place, metadata) = (found.path(), found.metadata().unwrap());
            let entry = if found.file_name() == ".git" {
                continue;
            } else if metadata.is_dir() {
                folders.push(place.to_owned());
                continue;
            } else if metadata.is_symlink() {
                Entry::Link(place.read_link_utf8().unwrap().into())
            } else {
                let is_executable = metadata.permissions().mode() & 0o100 != 0;
                Entry::File { bytes: fs::read(place).unwrap(), is_executable }
            };
            tree.insert(place.strip_prefix(root).unwrap().to_string(), entry);
        }
    }
    tree
}

#[test]
fn diff_then_apply_and_undo_then_redo_give_the_exact_bytes() {
    let cases = if std::env::var_os("COUNTERSIGN_LONG").is_some() { 2000 } else { 24 };
    let config =
        Config { cases, failure_persistence: None, max_shrink_iters: 100, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let story = (any::<bool>(), [edits(), edits(), edits(), edits()]);
    let outcome = runner.run(&story, |(is_repository, [committed, uncommitted, first, second])| {
        let scene = Scene::new(Backend::memory());
        apply(&scene.work, &committed);
        if is_repository {
            scene.shell("git init -q; git add -A; git commit -qm Start");
        }
        apply(&scene.work, &uncommitted);
        let start = tree(&scene.work);
        let task = scene.autonomous(Flow::handoff());
        apply(&scene.work, &first);
        task.claim_success().fault("c1", "artifact");
        apply(&scene.work, &second);
        let end = tree(&scene.work);
        let patch = task.diff().unwrap().patch().unwrap();

        let has_undone =
            !scene.reopen(&task).undo(&user(), UndoTo::Start).unwrap().files.is_empty();
        prop_assert_eq!(&tree(&scene.work), &start);
        prop_assert_eq!(has_undone, start != end);
        if has_undone {
            scene.reopen(&task).redo(&user()).unwrap();
            prop_assert_eq!(&tree(&scene.work), &end);
            task.undo(&user(), UndoTo::Start).unwrap();
            fs::write(scene.root.join("patch"), patch).unwrap();
            scene.shell("git apply --whitespace=nowarn ../patch");
            prop_assert_eq!(&tree(&scene.work), &end);
        }
        prop_assert!(task.verify().unwrap().breaches.is_empty());
        Ok(())
    });
    outcome.unwrap();
}
