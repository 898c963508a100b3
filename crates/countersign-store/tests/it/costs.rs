//! What each call asks of the disk, counted rather than timed.

use countersign_store::{Blob, Commit, FileStore, Head, Query, SimDisk, Store};

use crate::{fill, live_runs, next};

#[test]
fn syncs_are_few() {
    let disk = SimDisk::new(0);
    let open = || FileStore::on_disk(disk.clone(), "/store");
    let syncs = |work: &dyn Fn()| {
        let before = disk.syncs();
        work();
        disk.syncs() - before
    };
    let one = next(&Head::EMPTY, "one");
    let two = next(&one.head(), "two");
    let three = Commit { record: next(&two.head(), "three"), blobs: vec![Blob::new(vec![1])] };
    let store = open();
    store.create("first", Some("first"), one.clone().into()).unwrap();

    assert_eq!(syncs(&|| drop(store.create("a", None, one.clone().into()).unwrap())), 4);
    assert_eq!(syncs(&|| drop(open().create("b", Some("k"), one.clone().into()).unwrap())), 6);
    assert_eq!(syncs(&|| store.append("a", two.clone().into()).unwrap()), 1);
    assert_eq!(syncs(&|| open().append("b", two.clone().into()).unwrap()), 1);
    assert_eq!(syncs(&|| store.append("a", three.clone()).unwrap()), 3);
}

#[test]
fn reads_and_refusals_touch_nothing() {
    let disk = SimDisk::new(0);
    let records = fill(&FileStore::on_disk(disk.clone(), "/store"), "a", 3);
    let (store, before) = (FileStore::on_disk(disk.clone(), "/store"), disk.io_points());
    store.read("a", &Head::EMPTY).unwrap();
    store.read("a", &records[1].head()).unwrap();
    store.list(&Query::default()).unwrap();
    assert_eq!(live_runs(&store), ["a"]);
    store.append("a", records[1].clone().into()).unwrap_err();
    store.create("a", None, records[0].clone().into()).unwrap();
    assert_eq!(disk.io_points(), before);
}
