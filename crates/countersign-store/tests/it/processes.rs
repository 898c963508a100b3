//! Real processes that race on one run and are killed.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use countersign_store::{FileStore, Head, Record, Store, StoreError};

use crate::{Scratch, fill, next};

/// Set in the copies of this test that act as the writers.
const WRITER: &str = "COUNTERSIGN_TEST_WRITER_ROOT";
const TEST: &str = "processes::racing_writers_that_are_killed_lose_nothing";

/// Appends until it is killed, and reports each acknowledged hash.
fn write_to(root: &str) {
    let (store, mut head) = (FileStore::open(root).unwrap(), Head::EMPTY);
    for _ in 0..100_000 {
        head = store.read("a", &head).unwrap().last().map_or(head, Record::head);
        let record = next(&head, &std::process::id().to_string());
        match store.append("a", record.clone().into()) {
            Ok(()) => println!("\nstored {}", record.head().hash_hex()),
            Err(StoreError::Conflict { .. }) => {}
            Err(error) => panic!("{error}"),
        }
    }
}

#[test]
fn racing_writers_that_are_killed_lose_nothing() {
    if let Ok(root) = std::env::var(WRITER) {
        return write_to(&root);
    }
    let scratch = Scratch::new();
    fill(&scratch.open(), "a", 1);
    let spawn = |_| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([TEST, "--exact", "--nocapture"]).env(WRITER, &scratch.root);
        command.stdout(Stdio::piped()).spawn().unwrap()
    };
    let mut reports = String::new();
    for (index, mut writer) in [(); 8].map(spawn).into_iter().enumerate() {
        let mut output = BufReader::new(writer.stdout.take().unwrap());
        for _ in 0..40 + index * 7 {
            assert_ne!(output.read_line(&mut reports).unwrap(), 0, "a writer has failed");
        }
        writer.kill().unwrap();
        writer.wait().unwrap();
        output.read_to_string(&mut reports).unwrap();
    }
    let records = scratch.open().read("a", &Head::EMPTY).unwrap();
    let stored: BTreeSet<_> = records.iter().map(|record| record.head().hash_hex()).collect();
    let reported = reports.lines().filter_map(|line| line.strip_prefix("stored "));
    let acknowledged: Vec<_> = reported.filter(|hash| hash.len() == 64).collect();
    assert!(acknowledged.len() > 100 && acknowledged.iter().all(|hash| stored.contains(*hash)));
    // Besides the first record, each writer may have died with one stored and not reported.
    assert!(stored.len() <= 1 + acknowledged.len() + 8);
}
