//! Faults while the file store mends what an earlier fault, or a person, has left.

use camino::{Utf8Path, Utf8PathBuf};
use countersign_store::disk::{Access, Disk};
use countersign_store::{
    Blob, Commit, Created, Fault, FileStore, Head, MovingStore, Record, SimDisk, Store, StoreError,
};

use crate::{fill, live_runs, next};

const ROOT: &str = "/store";
const FAULTS: [Fault; 3] = [Fault::Fail, Fault::Kill, Fault::PowerCut];

/// The store as a new process sees it.
fn open(disk: &SimDisk) -> FileStore {
    disk.restart();
    FileStore::on_disk(disk.clone(), ROOT)
}

fn journal() -> Utf8PathBuf {
    Utf8Path::new(ROOT).join("run/journal.jsonl")
}

fn bytes_of(disk: &SimDisk, path: &Utf8Path) -> Vec<u8> {
    disk.open(path, Access::Read).unwrap().read_from(0).unwrap()
}

fn records(disk: &SimDisk) -> Vec<Record> {
    open(disk).read("run", &Head::EMPTY).unwrap()
}

/// For each fault at each I/O point of `act`: prepares a disk, acts, loses power, and checks.
/// `check` is given what `prepare` and `act` returned.
fn at_every_point<Prepared, Answer>(
    seeds: u64,
    prepare: impl Fn(&SimDisk) -> Prepared,
    act: impl Fn(&SimDisk, &Prepared) -> Answer,
    check: impl Fn(&SimDisk, Prepared, Answer),
) {
    for (seed, fault) in (0..seeds).flat_map(|seed| FAULTS.map(|fault| (seed, fault))) {
        for point in 0.. {
            println!("{fault:?} at point {point}, seed {seed}");
            let disk = SimDisk::new(seed * 1000 + point);
            let prepared = prepare(&disk);
            let at = disk.io_points() + point;
            disk.inject(at, fault);
            let answer = act(&disk, &prepared);
            let has_struck = disk.io_points() > at;
            if !has_struck {
                spend_fault_at(&disk, at);
            }
            disk.crash();
            check(&disk, prepared, answer);
            if !has_struck {
                break;
            }
        }
    }
}

/// Lets a fault that the store never reached strike at something else.
fn spend_fault_at(disk: &SimDisk, point: u64) {
    while disk.io_points() <= point {
        _ = disk.create_folder(Utf8Path::new(&format!("/unrelated-{}", disk.io_points())));
    }
}

/// Adds a record to `run`, and returns it if that was acknowledged.
fn append(disk: &SimDisk, earlier: &[Record]) -> Option<Record> {
    let record = next(&earlier.last().unwrap().head(), &"more ".repeat(200));
    open(disk).append("run", record.clone().into()).ok()?;
    Some(record)
}

fn assert_kept(disk: &SimDisk, earlier: Vec<Record>, acknowledged: Option<Record>) {
    let expected: Vec<_> = earlier.into_iter().chain(acknowledged).collect();
    assert!(records(disk).starts_with(&expected));
}

#[test]
fn a_failed_append_that_was_undone_does_not_come_back() {
    for seed in 0..100 {
        let disk = SimDisk::new(seed);
        let earlier = fill(&open(&disk), "run", 2);
        disk.fail_at(disk.io_points() + seed % 2);
        assert_eq!(append(&disk, &earlier), None);
        disk.crash();
        assert_eq!(records(&disk), earlier);
    }
}

#[test]
fn a_torn_line_is_in_the_journal_or_set_aside() {
    const TORN: &[u8] = b"{\"v\":2,\"rev\":3,\"labels\":[],\"body\":\"cut sho";
    let tear = |disk: &SimDisk| {
        let earlier = fill(&open(disk), "run", 2);
        let file = disk.open(&journal(), Access::Write).unwrap();
        file.write_at(file.stat().unwrap().len, TORN).and_then(|()| file.sync()).unwrap();
        earlier
    };
    at_every_point(
        20,
        tear,
        |disk, earlier| append(disk, earlier),
        |disk, earlier, added| {
            assert_kept(disk, earlier, added);
            let folder = Utf8Path::new(ROOT).join("run");
            let names = disk.names(&folder).unwrap();
            let mut places = names.iter().filter(|name| *name != ".incoming");
            assert!(places.any(|name| bytes_of(disk, &folder.join(name)).ends_with(TORN)));
        },
    );
}

#[test]
fn a_newline_that_an_editor_took_is_back_before_the_next_line() {
    let edit = |disk: &SimDisk| {
        let earlier = fill(&open(disk), "run", 2);
        // By the time of the edit, the system has written the head file out by itself.
        disk.open(&journal().with_file_name(".head"), Access::Read).unwrap().sync().unwrap();
        let file = disk.open(&journal(), Access::Write).unwrap();
        file.truncate(file.stat().unwrap().len - 1).and_then(|()| file.sync()).unwrap();
        earlier
    };
    at_every_point(40, edit, |disk, earlier| append(disk, earlier), assert_kept);
}

/// Writes a line as a writer would that dies before its sync, or just after that has failed.
fn leave_a_line_unsynced(disk: &SimDisk, sync_fails: bool) -> Vec<Record> {
    let mut written = fill(&open(disk), "run", 2);
    written.push(next(&written[1].head(), &"never acknowledged ".repeat(60)));
    let file = disk.open(&journal(), Access::Write).unwrap();
    file.write_at(file.stat().unwrap().len, format!("{}\n", written[2].line()).as_bytes()).unwrap();
    if sync_fails {
        disk.fail_at(disk.io_points());
        file.sync().unwrap_err();
    }
    written
}

#[test]
fn a_killed_writers_line_is_durable_once_it_has_been_read() {
    let read = |disk: &SimDisk, _: &_| open(disk).read("run", &Head::EMPTY).unwrap_or_default();
    let prepare = |disk: &SimDisk| leave_a_line_unsynced(disk, false);
    at_every_point(20, prepare, read, |disk, _, seen| assert_kept(disk, seen, None));
}

#[test]
fn no_line_is_built_on_one_whose_sync_failed_until_that_is_durable() {
    let prepare = |disk: &SimDisk| leave_a_line_unsynced(disk, true);
    at_every_point(
        60,
        prepare,
        |disk, written| append(disk, written),
        |disk, mut written, added| {
            if added.is_none() {
                written.pop();
            }
            assert_kept(disk, written, added);
        },
    );
}

#[test]
fn indexes_that_were_deleted_are_rebuilt_whole() {
    let first = || Commit::from(next(&Head::EMPTY, "one"));
    let delete_indexes = |disk: &SimDisk| {
        open(disk).create("run", Some("key"), first()).unwrap();
        for index in [".live", ".keys"] {
            disk.remove_folder(&Utf8Path::new(ROOT).join(index)).unwrap();
        }
        disk.sync_folder(ROOT.into()).unwrap();
    };
    let start_another = |disk: &SimDisk, _: &()| _ = open(disk).create("z", Some("other"), first());
    at_every_point(10, delete_indexes, start_another, |disk, (), ()| {
        assert_eq!(live_runs(&open(disk))[0], "run");
        let repeat = open(disk).create("again", Some("key"), first()).unwrap();
        assert_eq!(repeat, Created::KeyUsed("run".into()));
    });
}

#[test]
fn a_removal_that_is_cut_twice_leaves_the_run_whole_or_gone() {
    let (record, blob) = (next(&Head::EMPTY, "one"), Blob::new(vec![7; 700]));
    for first_cut in 0..4 {
        let begin_to_remove = |disk: &SimDisk| {
            let first = Commit { record: record.clone(), blobs: vec![blob.clone()] };
            open(disk).create("run", None, first).unwrap();
            disk.inject(disk.io_points() + first_cut, Fault::Kill);
            open(disk).remove("run").unwrap_err();
        };
        let remove = |disk: &SimDisk, _: &()| open(disk).remove("run").is_ok();
        at_every_point(20, begin_to_remove, remove, |disk, (), is_acknowledged| {
            match open(disk).read("run", &Head::EMPTY) {
                Err(StoreError::NotFound { .. }) => {}
                found => {
                    assert!(!is_acknowledged);
                    assert_eq!(found.unwrap(), std::slice::from_ref(&record));
                    assert_eq!(open(disk).blob("run", blob.id()).unwrap(), blob.bytes());
                }
            }
        });
    }
}

#[test]
fn a_run_that_cannot_move_in_is_in_its_old_folder_or_set_aside() {
    let old = |disk: &SimDisk| FileStore::on_disk(disk.clone(), "/old");
    let take_one_id_twice = |disk: &SimDisk| {
        old(disk).create("run", None, next(&Head::EMPTY, "another").into()).unwrap();
        fill(&open(disk), "run", 2)
    };
    let write = |disk: &SimDisk, earlier: &Vec<Record>| {
        let record = next(&earlier[1].head(), "more");
        let store = MovingStore::new(open(disk), vec![old(disk)]);
        store.append("run", record.clone().into()).ok().map(|()| record)
    };
    at_every_point(10, take_one_id_twice, write, |disk, earlier, added| {
        assert_kept(disk, earlier, added);
        if old(disk).read("run", &Head::EMPTY).is_err() {
            let names = disk.names(ROOT.into()).unwrap();
            let aside = names.iter().find(|name| name.starts_with(".same-id-")).unwrap();
            let journal = bytes_of(disk, &Utf8Path::new(ROOT).join(aside).join("journal.jsonl"));
            assert!(String::from_utf8(journal).unwrap().contains("another"));
        }
    });
}
