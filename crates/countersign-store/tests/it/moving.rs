//! Moving a store to another folder: under faults, in a race, and while the old folder is still in use.
//!
//! The simulated disk renames only within a folder, so every move here is one between file systems.

use camino::Utf8Path;
use countersign_store::disk::{Access, Disk};
use countersign_store::{
    Blob, Commit, Created, Fault, FileStore, Head, MovingStore, Query, Record, SimDisk, Store,
    StoreError,
};

use crate::{Scratch, ending, fill, live_runs, next};

const OLD: &str = "/project/.countersign";
const NEW: &str = "/elsewhere/git/store";

fn old(disk: &SimDisk) -> FileStore {
    FileStore::on_disk(disk.clone(), OLD)
}

fn new(disk: &SimDisk) -> FileStore {
    FileStore::on_disk(disk.clone(), NEW)
}

fn moving(disk: &SimDisk) -> MovingStore {
    MovingStore::new(new(disk), vec![old(disk)])
}

fn blob() -> Blob {
    Blob::new(vec![7; 700])
}

fn first() -> Record {
    next(&Head::EMPTY, "step 1")
}

fn all_runs(store: &impl Store) -> Vec<String> {
    store.list(&Query::default()).unwrap().into_iter().map(|listing| listing.run).collect()
}

/// An old store with a live run that has a page, and an ended one that has a key and a blob.
fn disk_with_old_store(seed: u64) -> (SimDisk, Vec<Record>) {
    let disk = SimDisk::new(seed);
    let store = old(&disk);
    let records = fill(&store, "live", 3);
    store.create("ended", Some("key"), Commit { record: first(), blobs: vec![blob()] }).unwrap();
    store.append("ended", ending(&first().head()).into()).unwrap();
    let folder = Utf8Path::new(OLD).join("live");
    disk.open(&folder.join("page.md"), Access::Create).unwrap();
    disk.sync_folder(&folder).unwrap();
    (disk, records)
}

/// Any write moves the store.
fn write(store: &impl Store) -> Result<(), StoreError> {
    store.remove("absent")
}

#[track_caller]
fn assert_whole(store: &impl Store, live: &[Record]) {
    assert_eq!(all_runs(store), ["ended", "live"]);
    assert_eq!(live_runs(store), ["live"]);
    assert_eq!(store.read("live", &Head::EMPTY).unwrap(), live);
    assert_eq!(store.read("ended", &Head::EMPTY).unwrap().len(), 2);
    assert_eq!(store.blob("ended", blob().id()).unwrap(), blob().bytes());
}

#[track_caller]
fn assert_moved(disk: &SimDisk, live: &[Record]) {
    assert_whole(&new(disk), live);
    let repeat = new(disk).create("again", Some("key"), first().into()).unwrap();
    assert_eq!(repeat, Created::KeyUsed("ended".into()));
    let left = |run| disk.names(&Utf8Path::new(OLD).join(run)).unwrap();
    assert_eq!((left("live"), left("ended")), (vec!["page.md".to_owned()], vec![]));
}

/// Calls `check` with a disk on which a move has met a fault, for each fault at each I/O point.
fn after_every_fault(check: impl Fn(SimDisk, Vec<Record>)) {
    let (clean, _) = disk_with_old_store(0);
    let start = clean.io_points();
    write(&moving(&clean)).unwrap();
    assert!(clean.io_points() - start > 50);
    for point in start..clean.io_points() {
        for fault in [Fault::Fail, Fault::Kill, Fault::PowerCut] {
            for seed in 0..4 {
                println!("{fault:?} at point {point}, seed {seed}");
                let (disk, records) = disk_with_old_store(point * 100 + seed);
                disk.inject(point, fault);
                _ = write(&moving(&disk));
                disk.restart();
                check(disk, records);
            }
        }
    }
}

#[test]
fn reads_find_the_old_runs_and_move_nothing() {
    let (disk, records) = disk_with_old_store(0);
    let before = disk.io_points();
    assert_whole(&moving(&disk), &records);
    assert_eq!(disk.io_points(), before);
}

#[test]
fn a_move_that_is_cut_anywhere_loses_nothing_and_is_finished_by_the_next_write() {
    after_every_fault(|disk, records| {
        assert_whole(&moving(&disk), &records);
        write(&moving(&disk)).unwrap();
        disk.crash();
        assert_moved(&disk, &records);
    });
}

#[test]
fn what_an_older_program_adds_after_a_cut_move_is_kept() {
    after_every_fault(|disk, mut records| {
        let more = next(&records[2].head(), "more");
        match old(&disk).append("live", more.clone().into()) {
            Ok(()) => records.push(more),
            Err(error) => assert!(matches!(error, StoreError::NotFound { .. }), "{error}"),
        }
        assert_whole(&moving(&disk), &records);
        write(&moving(&disk)).unwrap();
        disk.crash();
        assert_moved(&disk, &records);
    });
}

#[test]
fn runs_that_an_older_program_starts_later_are_found_and_moved() {
    let (disk, _) = disk_with_old_store(0);
    let store = moving(&disk);
    write(&store).unwrap();
    let late = fill(&old(&disk), "late", 1);
    old(&disk).create("keyed", Some("other"), first().into()).unwrap();
    assert_eq!(live_runs(&store), ["keyed", "late", "live"]);

    store.append("late", ending(&late[0].head()).into()).unwrap();
    let repeat = store.create("again", Some("other"), first().into()).unwrap();
    assert_eq!(repeat, Created::KeyUsed("keyed".into()));
    assert_eq!(all_runs(&new(&disk)), ["ended", "keyed", "late", "live"]);
    assert!(all_runs(&old(&disk)).is_empty());
}

#[test]
fn a_run_in_use_stays_until_it_is_free() {
    let (disk, mut records) = disk_with_old_store(0);
    let careful = || moving(&disk).leaving_runs_in_use(|last| last.body().contains("step 3"));
    write(&careful()).unwrap();
    assert_eq!(all_runs(&old(&disk)), ["live"]);
    records.push(next(&records[2].head(), "its result"));
    old(&disk).append("live", records[3].clone().into()).unwrap();
    write(&careful()).unwrap();
    assert_moved(&disk, &records);
}

#[test]
fn of_two_runs_with_one_id_the_later_is_set_aside() {
    let disk = SimDisk::new(0);
    let records = fill(&new(&disk), "run", 2);
    old(&disk).create("run", None, next(&Head::EMPTY, "another").into()).unwrap();
    assert_eq!(moving(&disk).read("run", &Head::EMPTY).unwrap(), records);
    moving(&disk).append("run", ending(&records[1].head()).into()).unwrap();

    let names = disk.names(NEW.into()).unwrap();
    let aside = names.iter().find(|name| name.starts_with(".same-id-")).unwrap();
    let journal = Utf8Path::new(NEW).join(aside).join("journal.jsonl");
    let bytes = disk.open(&journal, Access::Read).unwrap().read_from(0).unwrap();
    assert!(String::from_utf8(bytes).unwrap().contains("another"));
}

#[test]
fn a_damaged_run_moves_as_it_is() {
    let (from, to) = (Scratch::new(), Scratch::new());
    fill(&from.open(), "run", 2);
    std::fs::write(from.root.join("run/journal.jsonl"), "edited\n").unwrap();
    write(&MovingStore::new(to.open(), vec![from.open()])).unwrap();
    assert_eq!(std::fs::read_to_string(to.root.join("run/journal.jsonl")).unwrap(), "edited\n");
    assert!(all_runs(&from.open()).is_empty());
}

#[test]
fn two_movers_a_reader_and_an_older_writer_race() {
    for _ in 0..10 {
        let (from, to) = (Scratch::new(), Scratch::new());
        let open = || MovingStore::new(to.open(), vec![from.open()]);
        fill(&from.open(), "a", 2);
        let mut records = fill(&from.open(), "b", 1);
        std::thread::scope(|scope| {
            scope.spawn(|| write(&open()).unwrap());
            scope.spawn(|| write(&open()).unwrap());
            scope.spawn(|| {
                for _ in 0..20 {
                    assert_eq!(live_runs(&open()), ["a", "b"]);
                    assert_eq!(open().read("a", &Head::EMPTY).unwrap().len(), 2);
                }
            });
            let older = from.open();
            while records.len() < 50 {
                let record = next(&records.last().unwrap().head(), "more");
                if older.append("b", record.clone().into()).is_err() {
                    break;
                }
                records.push(record);
            }
        });
        assert_eq!(to.open().read("b", &Head::EMPTY).unwrap(), records);
        assert!(all_runs(&from.open()).is_empty());
    }
}

#[cfg(unix)]
#[test]
fn a_store_is_private_unless_its_user_made_the_folder() {
    use std::os::unix::fs::PermissionsExt;
    let mode_after_a_run = |made_before: Option<&str>| {
        let scratch = Scratch::new();
        if let Some(inner) = made_before {
            std::fs::create_dir_all(scratch.root.join(inner)).unwrap();
            std::fs::set_permissions(&scratch.root, PermissionsExt::from_mode(0o775)).unwrap();
        }
        fill(&scratch.open(), "run", 1);
        scratch.root.metadata().unwrap().permissions().mode() & 0o777
    };
    assert_eq!([None, Some(".cache"), Some("")].map(mode_after_a_run), [0o700, 0o700, 0o775]);
}
