use std::{fs, io};

use countersign_engine::host::PageFiles;
use countersign_host::LocalPages;

use crate::support::Tree;

fn write(tree: &Tree, paths: &[&str], text: &str) -> io::Result<()> {
    let pages: Vec<_> = paths.iter().map(|path| (path.to_string(), text.to_owned())).collect();
    LocalPages::default().write(&tree.at("run"), &pages)
}

fn read(tree: &Tree) -> Vec<String> {
    let pages = LocalPages::default().read(&tree.at("run")).unwrap();
    pages.iter().map(|(path, bytes)| format!("{path}={}", bytes.escape_ascii())).collect()
}

#[test]
fn pages_are_written_replaced_and_read_back() {
    let tree = Tree::with(&[]);
    assert!(read(&tree).is_empty());
    write(&tree, &["task.md", "steps/s1/attempts/001/evidence.md"], "first").unwrap();
    write(&tree, &["task.md", "steps/journal.jsonl"], "new").unwrap();
    tree.shell("cd run; mkdir .x; touch journal.jsonl .head .x/y; mkfifo fifo; ln -s task.md link");
    assert_eq!(
        read(&tree).join(" "),
        "fifo= link= steps/journal.jsonl=new steps/s1/attempts/001/evidence.md=first task.md=new"
    );
}

#[test]
fn what_stands_in_a_pages_place_is_replaced_and_not_written_through() {
    let tree = Tree::with(&["outside", "run/journal.jsonl"]);
    tree.shell("cd run; ln -s ../outside a; ln -s journal.jsonl b; ln journal.jsonl c; mkfifo d; ln -s ../new e");
    write(&tree, &["a", "b", "c", "d", "e"], "page").unwrap();
    assert_eq!(read(&tree), ["a=page", "b=page", "c=page", "d=page", "e=page"]);
    assert_eq!(tree.text("outside"), "outside");
    assert_eq!(tree.text("run/journal.jsonl"), "run/journal.jsonl");
    assert!(!tree.at("new").exists());
}

#[test]
fn a_page_that_would_leave_its_folder_fails_alone() {
    let tree = Tree::with(&["outside/kept", "run/journal.jsonl"]);
    tree.link("run/plans", "../outside");
    let absolute = tree.at("outside/x");
    for path in ["plans/kept", "plans/001/x", "../outside/x", absolute.as_str(), "journal.jsonl"] {
        let error = write(&tree, &[path, "good"], path).unwrap_err();
        assert!(error.to_string().contains(path), "{error}");
        assert_eq!(tree.text("run/good"), path);
    }
    assert_eq!(fs::read_dir(tree.at("outside")).unwrap().count(), 1);
    assert_eq!(tree.text("outside/kept"), "outside/kept");
    assert_eq!(tree.text("run/journal.jsonl"), "run/journal.jsonl");
}

#[test]
fn expecting_a_page_makes_its_folders_and_nothing_outside_its_folder() {
    let tree = Tree::with(&["run/journal.jsonl", "outside/file"]);
    tree.shell("ln -s ../outside run/link");
    let host = LocalPages::default();
    // A request is dropped while the thread is busy, so they are repeated until the sound one is done.
    for round in 0..20 {
        let page = format!("steps/s{round}/attempts/001/evidence.md");
        while !tree.at("run").join(&page).parent().unwrap().exists() {
            let (root, path) = match round % 3 {
                0 => ("run", "link/new/page.md"),
                1 => ("run", "../new/page.md"),
                _ => ("new", "plans/page.md"),
            };
            for (root, path) in [(root, path), ("run", &page)] {
                host.expect(&tree.at(root), path.into());
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
        }
    }
    assert!(!tree.at("new").exists() && !tree.at("outside/new").exists());
    assert_eq!(read(&tree), ["link="]);
}
