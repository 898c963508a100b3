use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use std::{fs, thread};

use countersign_contract::Digest;
use countersign_engine::host::work::{PathState, WorkFolders};
use countersign_host::LocalFolders;

use crate::support::{Tree, paths};
use crate::work::Run;

#[test]
fn a_digest_covers_type_executable_bit_and_content() {
    let tree = Tree::with(&[]);
    let large = vec![7; 300_000];
    tree.write("large", &large);
    tree.write("empty", "");
    tree.write("plain", "target");
    tree.write("script", "target");
    tree.chmod("script", 0o755);
    tree.link("link", "target");
    tree.shell("mkfifo fifo; mkdir hollow");
    let found = tree.scan();
    assert_eq!(paths(&found), ["empty", "fifo", "large", "link", "plain", "script"]);
    assert_eq!(found.files["empty"], Digest::of("file\0"));
    assert_eq!(found.files["plain"], Digest::of("file\0target"));
    assert_eq!(found.files["script"], Digest::of("executable\0target"));
    assert_eq!(found.files["link"], Digest::of("link\0target"));
    assert_eq!(found.files["large"], Digest::of([&b"file\0"[..], &large].concat()));

    tree.write("plain", "target");
    tree.chmod("plain", 0o600);
    assert_eq!(tree.scan(), found, "the same bytes");
}

#[test]
fn git_stores_and_linked_folders_are_not_entered() {
    let other = Tree::with(&["secret"]);
    let tree = Tree::with(&[".env", ".git/config", "sub/.git", "sub/.countersign/x", "var/runs/x"]);
    tree.link("away", &other.root);
    other.link("store", tree.at("var/runs"));
    let host = LocalFolders::new(Some(other.at("store")));
    let found = tree.scan_with(&host, &[], &[".git/config", "var/runs", "away/secret"]);
    assert_eq!(paths(&found), [".env", "away"]);
    assert!(host.open(&tree.at("var/runs")).is_err(), "the store itself");
    assert!(host.open(&tree.at("missing")).is_err());
    assert!(host.open(&tree.at(".env")).is_err());
}

#[test]
fn only_the_folders_own_gitignore_files_apply() {
    let tree = Tree::with(&[
        "w/a.log",
        "w/a.txt",
        "w/out/keep.log",
        "w/s/keep.log",
        "w/s/top",
        "w/s/d/top",
        "w/s/out",
    ]);
    tree.write(".gitignore", "*.txt\n");
    tree.write("w/.git/info/exclude", "*.txt\n");
    tree.write("w/.ignore", "*.txt\n");
    tree.write("w/.gitignore", "\u{feff}*.log\r\nout/\r\n[z-a]\r\n!out/keep.log\r\n");
    tree.write("w/s/.gitignore", "!keep.log\n/top\n");
    let found = Tree::existing(tree.at("w")).scan();
    assert_eq!(
        paths(&found),
        [".gitignore", ".ignore", "a.txt", "s/.gitignore", "s/d/top", "s/keep.log", "s/out"]
    );
    assert_eq!(Vec::from_iter(found.rules.keys()), [".gitignore", "s/.gitignore"]);
}

#[test]
fn editing_the_rules_hides_nothing() {
    let tree = Tree::with(&["src/a", "src/a.tmp", "old/b", "target/c", "lib/d"]);
    tree.write(".gitignore", "target\nold\n*.tmp\n");
    let run = Run::start(&tree);
    tree.write(".gitignore", "target\nsrc\n");
    tree.write("lib/.gitignore", "*\n");
    assert_eq!(run.changes(), ["~.gitignore", "+lib/.gitignore", "+old/b"]);
}

#[test]
fn named_artifacts_are_always_in() {
    let tree = Tree::with(&[
        "target/x/app",
        "target/x/junk",
        "dist/a.log",
        "site/i",
        "cov/r",
        "docs/a",
        "docs/a.log",
        "gen/real",
        "gen/other",
        "notes",
        "tmp/t",
    ]);
    tree.write(".gitignore", "target\ndist\nsite/*\n*.log\ngen\n");
    tree.link("latest", "gen/real");
    let (host, leave_out) = (LocalFolders::new(None), &["cov/**", "notes", "tmp/*"]);
    let plain = tree.scan_with(&host, leave_out, &[]);
    assert_eq!(paths(&plain), [".gitignore", "docs/a", "latest"]);
    let named = &["target/x/app", "dist", "site", "cov", "docs", "latest", "notes", "missing/x"];
    assert_eq!(
        paths(&tree.scan_with(&host, leave_out, named)).join(" "),
        ".gitignore cov/r dist/a.log docs/a gen/real latest notes site/i target/x/app"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_are_not_text_stay_apart_and_can_be_read() {
    let tree = Tree::with(&[]);
    let names: [&[u8]; 4] = [b"a\xff", b"a\xfe", "a\u{fffd}FF".as_bytes(), b"a\\xFF\n"];
    for name in names {
        fs::write(tree.root.as_std_path().join(OsStr::from_bytes(name)), name).unwrap();
    }
    let folder = LocalFolders::new(None).open(&tree.root).unwrap();
    let read = |path: &String| folder.read(path, 99).unwrap().unwrap();
    let contents: Vec<_> = tree.scan().files.keys().map(read).collect();
    assert_eq!(contents, [names[3], names[2], names[1], names[0]]);
}

#[test]
#[cfg(target_os = "linux")]
fn what_cannot_be_read_stops_nothing_and_is_still_watched() {
    use crate::support::{again, eventually, given};

    if let Some(root) = given() {
        if rustix::process::geteuid().is_root() {
            // Permissions do not bind root, so this thread gives that up.
            std::os::unix::fs::chown(&root, Some(65534), None).unwrap();
            rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65534)).unwrap();
        }
        let tree = Tree::existing(root);
        for path in ["locked", "closed/a", "listed/a"] {
            tree.write(path, "one");
        }
        tree.chmod("locked", 0o200);
        tree.chmod("closed", 0o300);
        tree.chmod("listed", 0o600);
        assert!(fs::read(tree.at("locked")).is_err());
        let before = tree.scan();
        assert_eq!(paths(&before), ["closed", "listed", "locked"]);
        assert_eq!(tree.scan(), before);
        eventually("the edit is seen", || {
            tree.write("locked", "two");
            tree.scan().files["locked"] != before.files["locked"]
        });
        ["closed", "listed"].iter().for_each(|path| tree.chmod(path, 0o700));
        return;
    }
    let tree = Tree::with(&[]);
    let name = "digests::what_cannot_be_read_stops_nothing_and_is_still_watched";
    assert!(again(name, tree.root.as_str()).status().unwrap().success());
    assert_eq!(tree.text("listed/a"), "one");
}

#[test]
fn files_that_come_and_go_fail_no_scan() {
    let tree = Tree::with(&[]);
    (0..40).for_each(|n| tree.write(&format!("kept{n}/file"), "x"));
    thread::scope(|scope| {
        let scans = scope.spawn(|| {
            let kept = || paths(&tree.scan()).iter().filter(|p| p.starts_with("kept")).count();
            (0..50).map(|_| kept()).collect::<Vec<_>>()
        });
        while !scans.is_finished() {
            (0..10).for_each(|n| tree.write(&format!("busy/{n}/file"), "x"));
            fs::remove_dir_all(tree.at("busy")).unwrap();
        }
        assert_eq!(scans.join().unwrap(), [40; 50]);
    });
}

#[test]
fn inspecting_and_reading_stay_inside() {
    let other = Tree::with(&["secret"]);
    let tree = Tree::with(&["src/a.txt", ".git/config", "runs/journal"]);
    tree.link("away", &other.root);
    tree.link("near", "src/a.txt");
    tree.link("config", ".git/config");
    tree.link("broken", "nothing");
    tree.link("loop", "loop");
    tree.shell("mkfifo fifo");
    let folder = LocalFolders::new(Some(tree.at("runs"))).open(&tree.root).unwrap();
    let (long, absolute) = ("x".repeat(300), other.at("secret"));
    for (state, paths) in [
        (PathState::Folder, vec!["src"]),
        (PathState::File(Digest::of("link\0src/a.txt")), vec!["near"]),
        (PathState::Absent, vec!["no", "broken", "loop", "fifo", "src/a.txt/x", &long, "a\0"]),
        (
            PathState::Outside,
            vec!["away/secret", "config", "runs/journal", "../x", absolute.as_str()],
        ),
    ] {
        for path in paths {
            assert_eq!(folder.inspect(path).unwrap(), state, "{path}");
            assert_eq!(folder.read(path, 99).unwrap(), None, "{path}");
        }
    }
    assert_eq!(
        folder.inspect("src/a.txt").unwrap(),
        PathState::File(Digest::of("file\0src/a.txt"))
    );
    assert_eq!(folder.read("src/a.txt", 3).unwrap().unwrap(), b"src");
}
