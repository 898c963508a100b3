//! Damaged records: a journal's bytes, a bundle's bytes, and bodies that are sealed again with a
//! valid hash chain, so that they reach replay, the auditor, views, pages and reports.

#![no_main]

use std::sync::{Arc, LazyLock};

use camino::Utf8Path;
use countersign_contract::{ErrorCode, Status};
use countersign_engine::{Bundle, BundleOptions, Error, Verification};
use countersign_fuzz::choices::Choices;
use countersign_fuzz::edits::{edit, splice};
use countersign_fuzz::invariants::{assert_explained, assert_readable};
use countersign_fuzz::machine::Machine;
use countersign_fuzz::play::{Play, config};
use countersign_fuzz::samples;
use countersign_machine::{Change, RunState};
use countersign_store::disk::Access;
use countersign_store::{
    Blob, Commit, Disk, FileStore, Head, LIVE, MemoryStore, Query, Record, SimDisk, Store,
};
use serde_json::{Value, json};

struct Sample {
    play: Play,
    bodies: Vec<Value>,
    blobs: Vec<Blob>,
    bundle: String,
}

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let sample = |play: Play| {
        let body = |record: &Record| serde_json::from_str(record.body()).unwrap();
        let bodies: Vec<Value> = play.records().iter().map(body).collect();
        let starting_files = bodies[0]["events"][0]["started"]["starting_files"].as_str();
        let blob = |id| Blob::new(play.store.blob(play.run.id().as_str(), id).unwrap());
        let blobs = starting_files.map(blob).into_iter().collect();
        Sample { bundle: play.run.bundle(BundleOptions::new()).unwrap(), play, bodies, blobs }
    };
    samples::runs().into_iter().map(sample).collect()
});

fn assert_called_damage(error: &Error) {
    assert_explained(error);
    assert!(matches!(error.code(), ErrorCode::Corrupt | ErrorCode::NewerFormat), "{error:?}");
}

fn store_all(store: &dyn Store, run: &str, bodies: &[Value], blobs: &[Blob]) -> Vec<Record> {
    let mut records: Vec<Record> = Vec::new();
    for body in bodies {
        let head = records.last().map_or(Head::EMPTY, Record::head);
        let record = Record::seal(&head, &[LIVE], body).unwrap();
        records.push(record.clone());
        match records.len() {
            1 => _ = store.create(run, None, Commit { record, blobs: blobs.to_vec() }).unwrap(),
            _ => store.append(run, record.into()).unwrap(),
        }
    }
    records
}

/// The store gives back what it acknowledged or reports damage, and the next run is not harmed.
fn damage_lines(choices: &mut Choices) {
    let (disk, path) = (SimDisk::new(0), Utf8Path::new("/store/damaged/journal.jsonl"));
    let open = || FileStore::on_disk(disk.clone(), "/store");
    let bodies = [json!("first"), json!({ "é": [1] }), json!("last")];
    let [written, _] = ["damaged", "other"].map(|run| store_all(&open(), run, &bodies, &[]));
    let file = disk.open(path, Access::Write).unwrap();
    let mut bytes = file.read_from(0).unwrap();
    splice(&mut bytes, choices);
    file.truncate(0).and_then(|()| file.write_at(0, &bytes)).unwrap();

    assert_eq!(open().list(&Query::default()).unwrap().len(), 2);
    assert_eq!(open().read("other", &Head::EMPTY).unwrap(), written);
    match open().read("damaged", &Head::EMPTY) {
        Ok(records) => {
            assert_eq!(records, written);
            let next = Record::seal(&written[2].head(), &[LIVE], &"next").unwrap();
            open().append("damaged", next.clone().into()).unwrap();
            assert_eq!(open().read("damaged", &Head::EMPTY).unwrap()[3..], [next]);
        }
        Err(error) => assert_called_damage(&error.into()),
    }
}

/// An edited bundle is refused, or verifies as it did, or is an earlier state of the run.
fn damage_bundle(sample: &Sample, choices: &mut Choices) {
    let verify = |file: &[u8]| sample.play.engine.verify_bundle(&Bundle::parse(file)?);
    let mut bytes = sample.bundle.clone().into_bytes();
    splice(&mut bytes, choices);
    match verify(&bytes) {
        Ok(found) => {
            let whole = verify(sample.bundle.as_bytes()).unwrap();
            assert!(found.revision < whole.revision || json!(found) == json!(whole));
        }
        Err(error) => assert_explained(&error),
    }
}

/// What the auditor lets pass as complete is complete by the ledger too.
fn assert_earned(found: &Verification, bodies: &[Value]) {
    if found.is_complete() {
        let mut changes = bodies.iter().map(|body| serde_json::from_value::<Change>(body.clone()));
        let mut state = RunState::from_first(&changes.next().unwrap().unwrap()).unwrap();
        changes.for_each(|change| state.apply(&change.unwrap()).unwrap());
        let ledger = state.ledger();
        assert!(ledger.steps().iter().all(|step| step.status >= Status::Verified));
        assert!(ledger.last_review().is_some(), "complete with no review");
    }
}

fn damage_bodies(sample: &Sample, choices: &mut Choices) {
    let mut bodies =
        sample.bodies[..sample.bodies.len() - choices.below(sample.bodies.len())].to_vec();
    for _ in 0..6 {
        let donors = &SAMPLES[choices.below(SAMPLES.len())].bodies;
        let (at, donor) = (choices.below(bodies.len()), &donors[choices.below(donors.len())]);
        match choices.below(8) {
            5 if bodies.len() > 1 => _ = bodies.remove(at),
            6 => bodies.insert(at + 1, donor.clone()),
            7 => {
                let moved = bodies[choices.below(bodies.len())].clone();
                bodies.insert(at + 1, moved);
            }
            _ => _ = edit(&mut bodies[at], donor, choices),
        }
        if choices.is_spent() {
            break;
        }
    }
    let (id, store) = (sample.play.run.id().as_str(), Arc::new(MemoryStore::new()));
    let records = store_all(&*store, id, &bodies, &sample.blobs);
    let machine = Machine::of(sample.play.machine.world().clone());
    let engine = machine.engine(store.clone(), config());
    let run = match engine.run(id) {
        Ok(run) => run,
        Err(error) => return assert_called_damage(&error),
    };
    assert_readable(&run);
    match run.verify() {
        Ok(found) => assert_earned(&found, &bodies),
        Err(error) => assert_called_damage(&error),
    }

    let lines: Vec<&str> = records.iter().map(Record::line).collect();
    let (_, rest) = sample.bundle.rsplit_once("\n],\n").unwrap();
    let (opening, lines) = (Bundle::OPENING, lines.join(",\n"));
    let bundle = format!("{opening}1,\"run\":{},\"journal\":[{lines}],{rest}", json!(id));
    match engine.verify_bundle(&Bundle::parse(bundle).unwrap()) {
        Ok(found) => assert_earned(&found, &bodies),
        Err(error) => assert_explained(&error),
    }

    // Whatever the engine goes on to write, it can read again.
    let play = Play { machine, store, engine, run };
    play.go_on(2).err().iter().for_each(assert_explained);
    play.machine.engine(play.store.clone(), config()).run(id).unwrap();
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&SAMPLES), |input: &[u8]| {
    let mut choices = Choices(input);
    let (kind, sample) = (choices.below(8), &SAMPLES[choices.below(SAMPLES.len())]);
    match kind {
        0 => damage_lines(&mut choices),
        1 => damage_bundle(sample, &mut choices),
        _ => damage_bodies(sample, &mut choices),
    }
});
