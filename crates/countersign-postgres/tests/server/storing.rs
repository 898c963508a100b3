use std::process::Command;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use countersign_store::{Blob, Commit, Head, Query, Record, Store, StoreError, conformance};

use crate::{SERVER, admin, new_store, next, setting, share_server};

#[test]
fn the_store_conforms() {
    let _server = share_server();
    conformance::run(|| new_store().0);
}

#[test]
fn damage_names_its_place_and_harms_no_other_run() {
    let _server = share_server();
    let (store, schema) = new_store();
    let blob = Blob::new(b"output".to_vec());
    let one = next(&Head::EMPTY, "one");
    let two = next(&one.head(), "two");
    for run in ["edited", "cut", "newer", "sound"] {
        store.create(run, None, Commit { record: one.clone(), blobs: vec![blob.clone()] }).unwrap();
        store.append(run, two.clone().into()).unwrap();
    }
    let damage = format!(
        r#"SET search_path = {schema};
        UPDATE records SET line = replace(line, 'two', 'owt') WHERE run = 'edited';
        UPDATE blobs SET bytes = 'other' WHERE run = 'edited';
        DELETE FROM records WHERE run = 'cut' AND revision = 2;
        UPDATE records SET line = replace(line, '"v":2', '"v":3') WHERE run = 'newer'"#
    );
    admin().batch_execute(&damage).unwrap();
    for run in ["edited", "cut"] {
        let error = store.read(run, &Head::EMPTY).unwrap_err();
        let is_placed = error.to_string().contains("records, revision 2");
        assert!(matches!(error, StoreError::Corrupt { .. }) && is_placed, "{error}");
    }
    assert!(matches!(store.blob("edited", blob.id()), Err(StoreError::Corrupt { .. })));
    let newer = store.read("newer", &Head::EMPTY);
    assert!(matches!(newer, Err(StoreError::NewerFormat { version: 3, .. })));
    assert_eq!(store.read("sound", &Head::EMPTY).unwrap(), [one, two]);
    assert_eq!(store.list(&Query::default()).unwrap().len(), 4);
}

/// Appends until told to stop, and gives the records that it learnt were stored.
fn keep_appending(store: &impl Store, run: &str, stop: &AtomicBool) -> Vec<Record> {
    let mut stored = store.read(run, &Head::EMPTY).unwrap();
    while !stop.load(Ordering::Relaxed) {
        let head = stored[stored.len() - 1].head();
        let record = next(&head, "x");
        match store.append(run, record.clone().into()) {
            Ok(()) => stored.push(record),
            Err(StoreError::Io { .. }) => stored.extend(store.read(run, &head).unwrap()),
            Err(error) => panic!("a lone writer was refused: {error}"),
        }
    }
    stored
}

#[test]
fn a_server_crash_loses_nothing_and_the_store_recovers() {
    let _alone = SERVER.write().unwrap_or_else(PoisonError::into_inner);
    let (busy, idle, stop) = (new_store().0, new_store().0, AtomicBool::new(false));
    let runs = ["a", "b", "c", "d"];
    let first = next(&Head::EMPTY, "one");
    idle.create("a", None, first.clone().into()).unwrap();
    for run in runs {
        busy.create(run, None, first.clone().into()).unwrap();
    }
    let acknowledged = thread::scope(|scope| {
        let (busy, stop) = (&busy, &stop);
        let writers = runs.map(|run| scope.spawn(move || keep_appending(busy, run, stop)));
        let restart = || Command::new(setting("COUNTERSIGN_TEST_POSTGRES_RESTART")).status();
        let restarts = [restart(), restart()];
        stop.store(true, Ordering::Relaxed);
        assert!(restarts.into_iter().all(|status| status.unwrap().success()));
        writers.map(|writer| writer.join().unwrap())
    });
    assert!(acknowledged.iter().any(|records| records.len() > 1));
    for (run, records) in runs.into_iter().zip(acknowledged) {
        assert!(busy.read(run, &Head::EMPTY).unwrap() == records, "run {run}");
    }
    idle.append("a", next(&first.head(), "on a connection that died unseen").into()).unwrap();
}
