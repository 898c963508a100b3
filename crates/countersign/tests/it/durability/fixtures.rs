//! Runs that were stored in format version 1, which every later release must open and continue.
//!
//! Once a release has written that format, the files under `tests/fixtures/v1` never change. Until
//! then, `COUNTERSIGN_WRITE_FIXTURES=1 cargo test -p countersign --test it fixtures` writes them anew.

use std::collections::BTreeSet;
use std::fs;
use std::sync::{Arc, Once};

use countersign::store::{Blob, Commit, FileStore, Head, MemoryStore, Record, Store};
use countersign::{CheckSpec, Filter, Utf8Path, Utf8PathBuf};

use crate::harness::*;

/// The work folder of the one run that has any. It need not exist.
const NEUTRAL_FOLDER: &str = "/srv/project";
const WITH_FILES: &str = "with-files-20300102-0304";

const EVENTS: &str = "answer budget cancelling check claimed clarified cleared contract decision \
    dependency_failed ended evidence files handover inherited limit linked managed mode moved notice \
    planned proposed question rechecked rechecking released repinned setback started step_accepted \
    step_reopened step_skipped summary taken_over verdict";

fn fixtures() -> Utf8PathBuf {
    static WRITTEN: Once = Once::new();
    let folder = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1");
    if std::env::var_os("COUNTERSIGN_WRITE_FIXTURES").is_some() {
        WRITTEN.call_once(|| write_fixtures(&folder));
    }
    folder
}

fn copy_folder(from: &Utf8Path, to: &Utf8Path) {
    fs::create_dir_all(to).unwrap();
    for entry in from.read_dir_utf8().unwrap().map(Result::unwrap) {
        match entry.file_name() {
            // These are made again when needed. The first would hide the fixtures from git, and the
            // last holds an inode number and a time.
            ".gitignore" | ".locks" | ".head" => {}
            name if entry.path().is_dir() => copy_folder(entry.path(), &to.join(name)),
            name => _ = fs::copy(entry.path(), to.join(name)).unwrap(),
        }
    }
}

/// A scene whose store is a copy of the fixtures.
fn restored() -> Scene {
    let scene = Scene::new(Backend::Files);
    scene.without_work_folder();
    copy_folder(&fixtures().join("store"), &scene.root.join("store"));
    scene
}

fn events(record: &Record) -> Vec<Value> {
    serde_json::from_str::<Value>(record.body()).unwrap()["events"].as_array().unwrap().clone()
}

/// Copies the run that has a work folder to another store, with `folder` in that one's place.
fn relocate(from: &dyn Store, to: &dyn Store, folder: &str) {
    let mut head = Head::EMPTY;
    for record in from.read(WITH_FILES, &Head::EMPTY).unwrap() {
        let mut body: Value = serde_json::from_str(record.body()).unwrap();
        let mut blobs = Vec::new();
        for event in body["events"].as_array_mut().unwrap() {
            let named = [&event["started"]["starting_files"], &event["check"]["output"]];
            let ids = named.into_iter().filter_map(Value::as_str);
            blobs.extend(ids.map(|id| Blob::new(from.blob(WITH_FILES, id).unwrap())));
            for (field, neutral) in
                [("/started/work_folder", folder), ("/claimed/holder", "0-0-0#0")]
            {
                event.pointer_mut(field).into_iter().for_each(|value| *value = json!(neutral));
            }
        }
        let mut labels = record.labels();
        for label in labels.iter_mut().filter(|label| label.starts_with("folder:")) {
            *label = format!("folder:{:.12}", Blob::new(folder.into()).id());
        }
        let commit = Commit { record: Record::seal(&head, &labels, &body).unwrap(), blobs };
        match std::mem::replace(&mut head, commit.record.head()) {
            Head::EMPTY => _ = to.create(WITH_FILES, None, commit).unwrap(),
            _ => to.append(WITH_FILES, commit).unwrap(),
        }
    }
}

/// Where each run stands, in the terms that no release may change.
fn standings(engine: &Engine) -> Value {
    let standing = |view: View| {
        let ticket = view.directive.as_ref().map(|directive| directive.ticket);
        let facts = json!({
            "at": position(&view), "status": view.status, "revision": view.revision, "ticket": ticket,
            "progress": view.progress(), "budgets_left": view.budgets_left(), "authors": view.authors(),
        });
        (view.run.to_string(), facts)
    };
    let listed = engine.list(&Filter::all()).unwrap();
    Value::Object(listed.into_iter().map(|one| standing(one.view.unwrap())).collect())
}

fn start(engine: &Engine, flow: &str, goal: &str, terms: Value, mut options: StartOptions) -> Task {
    if flow == "todo-list" {
        options = options.plan(checklist("- [x] T1 One\n- [ ] T2 Two"));
    }
    let contract = draft(with(with(contract(), json!({ "goal": goal })), terms));
    let flow = Flow::built_in(flow).unwrap_or_else(release_flow);
    Task(engine.start(flow, contract, options.key(goal)).unwrap())
}

fn write_fixtures(folder: &Utf8Path) {
    let scene = Scene::new(Backend::Files);
    scene.without_work_folder();
    let engine = scene.builder().pages(false).build().unwrap();
    write_each_flow(&engine);
    write_eventful_runs(&scene, &engine);
    relocate(
        &*run_with_files(),
        &FileStore::open(scene.root.join("store")).unwrap(),
        NEUTRAL_FOLDER,
    );

    _ = fs::remove_dir_all(folder);
    copy_folder(&scene.root.join("store"), &folder.join("store"));
    fs::write(folder.join("standings.json"), format!("{:#}\n", standings(&engine))).unwrap();
}

fn write_each_flow(engine: &Engine) {
    let flows = [
        ("robust-task", "review s2"),
        ("task-breakdown", "approve final"),
        ("handoff", "accept"),
        ("managed", "review task"),
        ("mirrored", "execute task"),
        ("quick-task", "execute s2"),
        ("todo-list", "review T2"),
    ];
    for (flow, unfinished_at) in flows {
        let begin = |state| {
            let options = StartOptions::interactive().job("author", MINUTE * 60);
            start(engine, flow, &format!("{flow} {state}"), json!({}), options)
        };
        begin("finished").complete();
        begin("unfinished").go_to(unfinished_at);
    }
}

fn write_eventful_runs(scene: &Scene, engine: &Engine) {
    let begin = |flow, goal, terms| start(engine, flow, goal, terms, StartOptions::interactive());

    let task = begin("robust-task", "troubled", json!({}));
    task.comply().fault_and_repair(1, "s1").go_to("execute s1");
    task.reply(setback("question", "Which locale?")).decide("answer", "French");
    task.claim(&lead(), &task.ticket(), MINUTE).unwrap();
    scene.let_pass(MINUTE);
    task.claim(&author(), &task.ticket(), MINUTE).unwrap();
    task.release(&author(), &task.ticket()).unwrap();
    let terms = json!({ "constraints": ["ASCII only"] });
    task.propose(&author(), draft(terms.clone()), "The router needs it").unwrap();
    task.amended(terms, "Agreed");
    scene.configure("budgets", json!({ "max_retries": 1 }));
    task.repin(&user(), &scene.config(), "Fewer retries").unwrap();
    task.go_to("review s1").fault_and_repair(1, "c1").fault("c1", "artifact").awaits("decide s1");

    let limited = begin("task-breakdown", "limited", json!({}));
    limited.go_to("execute s2").reply(setback("blocked", "No access")).decide("skip", "Later");
    limited.fault("c1", "artifact").go_to("ended limited");
    start(
        engine,
        "task-breakdown",
        "continued",
        json!({}),
        StartOptions::new().continuing(limited.id()),
    );

    let parent = begin("managed", "paused", json!({}));
    let child = begin("handoff", "cancelled", json!({}));
    let dependant = begin("handoff", "dependant", json!({ "depends_on": [child.id()] }));
    parent.link(&author(), child.id()).unwrap();
    parent.reply(json!({ "action": "update", "step": "triage", "state": { "cursor": 7 } }));
    parent.reply(
        json!({ "action": "request_approval", "prompt": "Archive these?", "items": ["m1"] }),
    );
    child.cancel(&user(), "Not needed").unwrap();
    let accepted = engine.run("handoff-finished").unwrap();
    dependant.advanced().amended(json!({ "depends_on": [accepted.id()] }), "Build on the other");

    begin("release", "custom", json!({ "authority": ["deploy"] })).go_to("wait");
}

/// A complete run with a work folder, a check's long output, and a recheck.
fn run_with_files() -> Arc<MemoryStore> {
    let store = Arc::new(MemoryStore::new());
    let scene = Scene::new(Backend::Shared(store.clone()));
    scene.check("tests", CheckSpec::command("yes passed | head -n 1000"));
    let task = scene.autonomous_with(
        Flow::handoff(),
        json!({ "goal": "With files", "protected": ["README.md"] }),
    );
    scene.write("task.txt", "The work");
    task.claim_success().complete();
    scene.write("merged.txt", "From another branch");
    task.recheck(&user(), None).unwrap();
    store
}

#[test]
fn every_stored_run_opens_as_it_stood() {
    let expected = fs::read_to_string(fixtures().join("standings.json")).unwrap();
    assert_eq!(standings(&restored().engine()), serde_json::from_str::<Value>(&expected).unwrap());
}

#[test]
fn every_stored_run_verifies_and_each_unfinished_one_can_be_completed() {
    let scene = restored();
    let engine = scene.builder().pages(false).build().unwrap();
    assert!(engine.list(&Filter::live()).unwrap().len() > 7);
    for listed in engine.list(&Filter::all()).unwrap().iter().filter(|one| one.run != WITH_FILES) {
        let task = Task(engine.run(&listed.run).unwrap());
        if task.now().flow().name() == "release" {
            task.comply().reply(json!({ "exit": "shipped", "answer": { "version": "1.0" } }));
        }
        if listed.view.as_ref().unwrap().result.is_none() {
            task.complete();
        }
        let found = task.verify().unwrap();
        assert!(found.ok, "{found:?}");
        mentions(task.delivered(), &[listed.run.as_str()]);
    }
    assert!(
        start(&engine, "handoff", "handoff finished", json!({}), StartOptions::new())
            .was_started_before()
    );
}

#[test]
fn stored_digests_still_describe_the_same_files() {
    let store = Arc::new(MemoryStore::new());
    let (stored, scene) = (restored(), Scene::new(Backend::Shared(store.clone())));
    let original = stored.engine().run(WITH_FILES).unwrap();
    assert_eq!(original.check_output("tests").unwrap(), "passed\n".repeat(1000));
    relocate(&FileStore::open(stored.root.join("store")).unwrap(), &*store, scene.work.as_str());

    let task = Task(scene.engine().current_run().unwrap());
    assert_eq!(task.verify().unwrap().stale.files, ["merged.txt", "task.txt"]);
    scene.write("merged.txt", "From another branch");
    scene.write("task.txt", "The work");
    assert!(task.verify().unwrap().ok);
    scene.write("task.txt", "Reformatted");
    task.recheck(&user(), None).unwrap();
    assert!(task.awaits("review difference").comply().verify().unwrap().ok);
}

#[test]
fn the_stored_runs_use_every_kind_of_event() {
    let scene = restored();
    let store = FileStore::open(scene.root.join("store")).unwrap();
    let runs = scene.engine().list(&Filter::all()).unwrap();
    let records = runs.iter().flat_map(|one| store.read(one.run.as_str(), &Head::EMPTY).unwrap());
    let kind = |event: Value| match event {
        Value::Object(fields) => fields.keys().next().unwrap().clone(),
        word => word.as_str().unwrap().to_owned(),
    };
    let used: BTreeSet<_> = records.flat_map(|record| events(&record)).map(kind).collect();
    assert_eq!(used, EVENTS.split(' ').map(str::to_owned).collect());
}

#[test]
fn a_journal_from_a_newer_version_is_refused_and_left_as_it_is() {
    let scene = restored();
    let id = scene.engine().run("quick-task-unfinished").unwrap().id().clone();
    let journal = scene.root.join(format!("store/{id}/journal.jsonl"));
    let newer = fs::read_to_string(&journal).unwrap() + "{\"v\":2,\"of\":\"any shape\"}\n";
    fs::write(&journal, &newer).unwrap();

    mentions(refused(scene.engine().run(&id), NewerFormat), &[id.as_str(), "format 2", "upgrade"]);
    assert!(!scene.engine().prune(Duration::ZERO).unwrap().contains(&id));
    assert_eq!(fs::read_to_string(journal).unwrap(), newer);
    Task(scene.engine().run("handoff-unfinished").unwrap()).complete();
}
