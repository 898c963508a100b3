//! Damaged records: a journal's bytes, a bundle's bytes, and bodies or blobs that are sealed again with
//! valid hashes, so that they reach replay, the auditor, views, pages, reports, diffs and undoing.

#![no_main]

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use camino::Utf8Path;
use countersign_contract::{Actor, ErrorCode, Status};
use countersign_engine::{Bundle, BundleOptions, Error, UndoTo, Verification};
use countersign_fuzz::choices::Choices;
use countersign_fuzz::edits::{edit, splice};
use countersign_fuzz::invariants::{assert_explained, assert_readable};
use countersign_fuzz::machine::{Machine, World};
use countersign_fuzz::play::{Play, config};
use countersign_fuzz::samples;
use countersign_machine::{Change, RunState};
use countersign_store::disk::Access;
use countersign_store::{
    Blob, Commit, Disk, FORMAT_VERSION, FileStore, Head, LIVE, MemoryStore, Query, Record, SimDisk,
    Store,
};
use serde_json::{Value, json};

struct Sample {
    id: String,
    world: World,
    bodies: Vec<Value>,
    blobs: Vec<Blob>,
    /// A stored run may have worked in a repository, which the machine in memory lacks.
    is_stored: bool,
}

impl Sample {
    fn read(store: &dyn Store, id: &str, world: World, is_stored: bool) -> Self {
        let (mut bodies, mut blobs) = (Vec::new(), BTreeMap::new());
        for record in store.read(id, &Head::EMPTY).unwrap() {
            bodies.push(serde_json::from_str(record.body()).unwrap());
            for text in record.body().split('"').filter(|text| text.len() == 64) {
                if let Ok(bytes) = store.blob(id, text) {
                    blobs.insert(text.to_owned(), Blob::new(bytes));
                }
            }
        }
        Self { id: id.to_owned(), world, bodies, blobs: blobs.into_values().collect(), is_stored }
    }
}

struct Samples {
    runs: Vec<Sample>,
    /// Each with the world that it is verified in.
    bundles: Vec<(String, World)>,
}

/// Runs that are played here, and the fixtures of each format, which add worktrees, children and landings.
static SAMPLES: LazyLock<Samples> = LazyLock::new(|| {
    let (mut runs, mut bundles) = (Vec::new(), Vec::new());
    for play in samples::runs() {
        let world = play.machine.world().clone();
        runs.push(Sample::read(&*play.store, play.run.id().as_str(), world.clone(), false));
        bundles.push((play.run.bundle(BundleOptions::new()).unwrap(), world));
    }
    let fixtures =
        Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/countersign/tests/fixtures");
    for format in 1..=FORMAT_VERSION {
        let store = FileStore::open(fixtures.join(format!("v{format}/store"))).unwrap();
        for listing in store.list(&Query::default()).unwrap() {
            let has_folder = listing.labels.iter().any(|label| label.starts_with("folder:"));
            let world = Machine::new(has_folder).world().clone();
            runs.push(Sample::read(&store, &listing.run, world, true));
        }
    }
    for folder in ["v1", "v2/projects/finished", "v2/projects/committed", "v2/projects/landed"] {
        let text = std::fs::read_to_string(fixtures.join(folder).join("bundle.json")).unwrap();
        bundles.push((text, Machine::new(true).world().clone()));
    }
    Samples { runs, bundles }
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
fn damage_bundle(choices: &mut Choices) {
    let (bundle, world) = &SAMPLES.bundles[choices.below(SAMPLES.bundles.len())];
    let engine = Machine::of(world.clone()).engine(Arc::new(MemoryStore::new()), config());
    let verify = |file: &[u8]| engine.verify_bundle(&Bundle::parse(file)?);
    let mut bytes = bundle.clone().into_bytes();
    splice(&mut bytes, choices);
    match verify(&bytes) {
        Ok(found) => {
            let whole = verify(bundle.as_bytes()).unwrap();
            assert!(found.revision < whole.revision || json!(found) == json!(whole));
        }
        Err(error) => assert_explained(&error),
    }
}

/// Gives a run other starting files, packs, test results or exam, under digests that fit.
fn damage_blob(sample: &Sample, choices: &mut Choices) {
    let mut blobs = sample.blobs.clone();
    let Some(blob) = blobs.get_mut(choices.below(sample.blobs.len())) else { return };
    let mut bytes = blob.bytes().to_vec();
    splice(&mut bytes, choices);
    let old = std::mem::replace(blob, Blob::new(bytes));
    let text = json!(sample.bodies).to_string().replace(old.id(), blob.id());
    use_record(sample, &serde_json::from_str::<Vec<Value>>(&text).unwrap(), &blobs);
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
        let donors = &SAMPLES.runs[choices.below(SAMPLES.runs.len())].bodies;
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
    use_record(sample, &bodies, &sample.blobs);
}

/// Stores a record with valid hashes, and does with it all that a user can.
fn use_record(sample: &Sample, bodies: &[Value], blobs: &[Blob]) {
    let (id, store) = (sample.id.as_str(), Arc::new(MemoryStore::new()));
    let records = store_all(&*store, id, bodies, blobs);
    let machine = Machine::of(sample.world.clone());
    let engine = machine.engine(store.clone(), config());
    let run = match engine.run(id) {
        Ok(run) => run,
        Err(error) => return assert_called_damage(&error),
    };
    // The starting files are read only when the folder is compared with them.
    if let Err(error) = run.progress() {
        return assert_called_damage(&error);
    }
    assert_readable(&run);
    match run.verify() {
        Ok(found) => assert_earned(&found, bodies),
        Err(error) if sample.is_stored => assert_explained(&error),
        Err(error) => assert_called_damage(&error),
    }

    let lines: Vec<&str> = records.iter().map(Record::line).collect();
    let starting_files = bodies[0]["events"][0]["started"]["starting_files"].as_str();
    let starting_files = starting_files.and_then(|blob| store.blob(id, blob).ok());
    let bundle = format!(
        "{}{FORMAT_VERSION},\"run\":{},\"journal\":[{}],\"starting_files\":{}}}",
        Bundle::OPENING,
        json!(id),
        lines.join(",\n"),
        String::from_utf8_lossy(starting_files.as_deref().unwrap_or(b"null")),
    );
    match Bundle::parse(bundle).and_then(|bundle| engine.verify_bundle(&bundle)) {
        Ok(found) => assert_earned(&found, bodies),
        Err(error) => assert_explained(&error),
    }

    // Whatever the engine goes on to write, it can read again.
    let play = Play { machine, store, engine, run };
    play.go_on(2).err().iter().for_each(assert_explained);
    play.run.undo(&Actor::user("owner"), UndoTo::Start).err().iter().for_each(assert_explained);
    play.machine.engine(play.store.clone(), config()).run(id).unwrap();
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&SAMPLES), |input: &[u8]| {
    let mut choices = Choices(input);
    let (kind, sample) = (choices.below(8), &SAMPLES.runs[choices.below(SAMPLES.runs.len())]);
    match kind {
        0 => damage_lines(&mut choices),
        1 => damage_bundle(&mut choices),
        7 => damage_blob(sample, &mut choices),
        _ => damage_bodies(sample, &mut choices),
    }
});
