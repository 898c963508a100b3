//! Runs and a bundle that were stored in format 1, which every later release must open and continue.
//!
//! The files under `tests/fixtures/v1` never change.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;

use countersign::store::{FORMAT_VERSION, FileStore, Head, MemoryStore, Query, Record, Store};
use countersign::{Bundle, BundleOptions, Filter, Utf8Path, Utf8PathBuf};
use countersign_machine::{Change, RecordFormat, RunState};

use super::relocation::relocate;
use super::schema::kinds_of_event;
use crate::harness::*;

const WITH_FILES: &str = "with-files-20300102-0304";

/// The kinds of event that format 1 did not have, and that its runs therefore cannot use.
const EVENTS_NEW_IN_FORMAT_2: &[&str] = &[
    "kept",
    "by_products",
    "adopted",
    "ignored",
    "git_moved",
    "undoing",
    "undone",
    "gate_reentered",
    "plan_holds",
    "review_holds",
    "baseline",
    "exam",
    "judged",
    "exceptions",
    "ruling_awaited",
    "ruled",
    "landing",
    "child",
    "item",
    "items_collected",
    "called",
    "capped",
    "allowance_renewed",
];

pub fn fixtures_of(format: u32) -> Utf8PathBuf {
    Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/v{format}"))
}

pub fn copy_folder(from: &Utf8Path, to: &Utf8Path) {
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
    copy_folder(&fixtures_of(1).join("store"), &scene.root.join("store"));
    scene
}

fn events(record: &Record) -> Vec<Value> {
    serde_json::from_str::<Value>(record.body()).unwrap()["events"].as_array().unwrap().clone()
}

pub fn file_store(scene: &Scene) -> FileStore {
    FileStore::open(scene.root.join("store")).unwrap()
}

/// Every record of every stored run, by run.
fn stored_journals() -> Vec<(String, Vec<Record>)> {
    let scene = restored();
    let store = file_store(&scene);
    let mut journals = Vec::new();
    for listing in store.list(&Query::default()).unwrap() {
        let records = store.read(&listing.run, &Head::EMPTY).unwrap();
        journals.push((listing.run, records));
    }
    journals
}

/// A scene whose store, on the server, holds the stored lines byte for byte.
#[cfg(feature = "server-tests")]
fn restored_on_postgres() -> Scene {
    let Backend::Shared(store) = Backend::postgres() else { unreachable!() };
    let stored = restored();
    for (run, _) in stored_journals() {
        super::relocation::copy_run(&run, &file_store(&stored), &*store);
    }
    let scene = Scene::new(Backend::Shared(store));
    scene.without_work_folder();
    scene
}

/// Where each run stands, in the terms that no release may change.
pub fn standings(engine: &Engine) -> Value {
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

pub fn start(
    engine: &Engine,
    flow: &str,
    goal: &str,
    terms: Value,
    mut options: StartOptions,
) -> Task {
    if flow == "todo-list" {
        options = options.plan(checklist("- [x] T1 One\n- [ ] T2 Two"));
    }
    let contract = draft(with(with(contract(), json!({ "goal": goal })), terms));
    let flow = Flow::built_in(flow).unwrap_or_else(release_flow);
    Task(engine.start(flow, contract, options.key(goal)).unwrap())
}

fn assert_every_run_opens_as_it_stood(scene: &Scene) {
    let expected = fs::read_to_string(fixtures_of(1).join("standings.json")).unwrap();
    assert_eq!(standings(&scene.engine()), serde_json::from_str::<Value>(&expected).unwrap());
}

/// Leaves out the runs that have a work folder.
pub fn complete_and_verify_every_run(engine: &Engine) {
    assert!(engine.list(&Filter::live()).unwrap().len() > 7);
    for listed in engine.list(&Filter::all()).unwrap() {
        let task = Task(engine.run(&listed.run).unwrap());
        if task.now().work_folder().is_some() {
            continue;
        }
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
}

#[test]
fn every_stored_run_opens_as_it_stood() {
    assert_every_run_opens_as_it_stood(&restored());
}

#[cfg(feature = "server-tests")]
#[test]
fn every_stored_run_opens_verifies_and_can_be_completed_on_postgres() {
    let scene = restored_on_postgres();
    assert_every_run_opens_as_it_stood(&scene);
    complete_and_verify_every_run(&scene.engine());
}

#[test]
fn every_stored_run_verifies_and_each_unfinished_one_can_be_completed() {
    let scene = restored();
    let engine = scene.builder().pages(false).build().unwrap();
    complete_and_verify_every_run(&engine);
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
    relocate(WITH_FILES, &file_store(&stored), "/srv/project", &*store, scene.work.as_str());

    let task = Task(scene.engine().current_run().unwrap());
    assert_eq!(task.verify().unwrap().stale.files, ["merged.txt", "task.txt"]);
    scene.write("merged.txt", "From another branch");
    scene.write("task.txt", "The work");
    assert!(task.verify().unwrap().ok);
    scene.write("task.txt", "Reformatted");
    task.recheck(&user(), None).unwrap();
    assert!(task.awaits("review difference").comply().verify().unwrap().ok);
}

/// The name of every kind of event that the store's journals hold.
pub fn kinds_of_event_in(store: &dyn Store) -> BTreeSet<String> {
    let mut used = BTreeSet::new();
    for listing in store.list(&Query::default()).unwrap() {
        for event in store.read(&listing.run, &Head::EMPTY).unwrap().iter().flat_map(events) {
            used.insert(match event {
                Value::Object(fields) => fields.keys().next().unwrap().clone(),
                word => word.as_str().unwrap().to_owned(),
            });
        }
    }
    used
}

#[test]
fn the_stored_runs_use_every_kind_of_event() {
    let used = kinds_of_event_in(&file_store(&restored()));
    let kinds = kinds_of_event();
    let unused: BTreeSet<&str> = kinds.difference(&used).map(String::as_str).collect();
    assert_eq!(unused, EVENTS_NEW_IN_FORMAT_2.iter().copied().collect());
    assert!(used.is_subset(&kinds));
}

/// The JSON pointer to each object in `value`, except within JSON that is someone's own.
fn objects_in(value: &Value, pointer: &str, found: &mut Vec<String>) {
    const FREE_FORM: [&str; 4] =
        ["/managed/state", "/checkpoint/items", "/answer/answer", "/schema"];
    if FREE_FORM.iter().any(|end| pointer.ends_with(end)) {
        return;
    }
    match value {
        Value::Object(fields) => {
            found.push(pointer.to_owned());
            for (name, field) in fields {
                objects_in(field, &format!("{pointer}/{name}"), found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                objects_in(item, &format!("{pointer}/{index}"), found);
            }
        }
        _ => {}
    }
}

/// The schema says the same, but only this shows what the readers do, flattened types included.
pub fn assert_unknown_fields_are_refused(records: &[Record]) {
    let mut places_tried = BTreeSet::new();
    for record in records {
        let body: Value = serde_json::from_str(record.body()).unwrap();
        let mut pointers = Vec::new();
        objects_in(&body, "", &mut pointers);
        for pointer in pointers {
            if !places_tried.insert(pointer.replace(char::is_numeric, "")) {
                continue;
            }
            let mut edited = body.clone();
            edited.pointer_mut(&pointer).unwrap()["unknown"] = json!(1);
            let read = serde_json::from_str::<Change>(&edited.to_string());
            assert!(read.is_err(), "an unknown field at `{pointer}` was overlooked");
        }
    }
    assert!(
        places_tried.contains("/events//evidence") && places_tried.contains("/events//verdict")
    );
}

#[test]
fn an_unknown_field_anywhere_in_a_stored_change_is_refused() {
    let records: Vec<_> = stored_journals().into_iter().flat_map(|(_, records)| records).collect();
    assert_unknown_fields_are_refused(&records);
}

fn starting_format(records: &[Record]) -> RecordFormat {
    let first: Change = serde_json::from_str(records[0].body()).unwrap();
    RunState::from_first(&first).unwrap().starting_format()
}

#[test]
fn a_stored_run_goes_on_in_this_format_and_remembers_the_one_that_it_started_in() {
    let scene = restored();
    let engine = scene.engine();
    let journal = |task: &Task| file_store(&scene).read(task.id().as_str(), &Head::EMPTY).unwrap();
    let is_current =
        |record: &Record| record.line().starts_with(&format!("{{\"v\":{FORMAT_VERSION},"));

    let old = Task(engine.run("handoff-unfinished").unwrap());
    let before = journal(&old);
    old.complete();
    let after = journal(&old);
    let (kept, added) = after.split_at(before.len());
    assert_eq!(kept, before);
    assert!(!added.is_empty() && added.iter().all(is_current));
    assert_eq!(starting_format(&after), RecordFormat::FIRST);

    let bundle: Value = serde_json::from_str(&old.bundle(BundleOptions::new()).unwrap()).unwrap();
    assert_eq!(bundle["countersign_bundle"], FORMAT_VERSION);
    let first: Change = serde_json::from_value(bundle["journal"][0]["body"].clone()).unwrap();
    assert_eq!(RunState::from_first(&first).unwrap().starting_format(), RecordFormat::FIRST);

    let new = journal(&start(&engine, "handoff", "new", json!({}), StartOptions::autonomous()));
    assert!(new.iter().all(is_current));
    assert_eq!(starting_format(&new), RecordFormat::CURRENT);
}

#[test]
fn the_stored_bundle_verifies_against_its_files_and_no_others() {
    let text = fs::read_to_string(fixtures_of(1).join("bundle.json")).unwrap();
    let scene = Scene::new(Backend::memory());
    scene.write(".gitignore", "*.log\n");
    scene.write("README.md", "Greetings\n");
    scene.write(
        "countersign.toml",
        "protected = [\"README.md\"]\n\n[checks.tests]\nrun = \"grep -q Hello greeting.txt\"\n",
    );
    scene.write("greeting.txt", "Hello\n");
    scene.write("run.json", &text);
    let verify = || scene.engine().verify_bundle(&Bundle::parse(&text).unwrap()).unwrap();
    assert!(verify().is_complete(), "{:?}", verify());

    scene.write("greeting.txt", "Goodbye\n");
    assert_eq!(verify().stale.files, ["greeting.txt"]);
}

#[test]
fn a_bundle_from_a_newer_version_is_never_called_corrupt() {
    let text = fs::read_to_string(fixtures_of(1).join("bundle.json")).unwrap();
    let newer = FORMAT_VERSION + 1;
    for edited in [
        text.replacen("_bundle\":1,", &format!("_bundle\":{newer},\"unknown\":1,"), 1),
        text.replacen("{\"v\":1,\"rev\":2,", &format!("{{\"v\":{newer},\"rev\":2,"), 1),
    ] {
        mentions(
            refused(Bundle::parse(edited), NewerFormat),
            &[&format!("format {newer}"), "Upgrade"],
        );
    }
}

#[test]
fn a_journal_from_a_newer_version_is_refused_and_left_as_it_is() {
    let scene = restored();
    let id = scene.engine().run("quick-task-unfinished").unwrap().id().clone();
    let journal = scene.root.join(format!("store/{id}/journal.jsonl"));
    let newer = fs::read_to_string(&journal).unwrap() + "{\"v\":3,\"of\":\"any shape\"}\n";
    fs::write(&journal, &newer).unwrap();

    mentions(refused(scene.engine().run(&id), NewerFormat), &[id.as_str(), "format 3", "upgrade"]);
    assert!(!scene.engine().prune(Duration::ZERO).unwrap().contains(&id));
    assert_eq!(fs::read_to_string(journal).unwrap(), newer);
    Task(scene.engine().run("handoff-unfinished").unwrap()).complete();
}

#[test]
fn a_stored_project_moves_under_git_whole_and_its_run_follows_a_rename() {
    let scene = Scene::new(Backend::Files);
    let git = |arguments: &[&str]| {
        let mut git = std::process::Command::new("git");
        assert!(git.args(arguments).current_dir(&scene.work).status().unwrap().success());
    };
    git(&["init", "-q"]);
    let store = scene.work.join(".countersign");
    copy_folder(&fixtures_of(1).join("store"), &store);
    let open = || Engine::builder().store_folder(&store).work_folder(&scene.work).build().unwrap();
    let expected = fs::read_to_string(fixtures_of(1).join("standings.json")).unwrap();
    let expected: Value = serde_json::from_str(&expected).unwrap();
    assert_eq!(standings(&open()), expected);
    assert!(!scene.work.join(".git/countersign").exists());

    // A repeated start is a write that adds nothing.
    let engine = Engine::open(&store).unwrap();
    let repeat = start(&engine, "handoff", "handoff finished", json!({}), StartOptions::new());
    assert!(repeat.was_started_before());
    git(&["clean", "-qffdx"]);
    assert_eq!(standings(&open()), expected);
    let run = open().current_run().unwrap();
    assert_eq!(run.id().as_str(), WITH_FILES);
    assert_eq!(run.view().unwrap().work_folder(), open().work_folder());
    assert_eq!(run.check_output("tests").unwrap(), "passed\n".repeat(1000));
}

/// The files under `tests/fixtures/v1-pages` are as release 0.1.0 wrote them for those runs.
#[test]
fn a_delivery_that_the_first_release_wrote_verifies_until_it_is_edited() {
    let scene = restored();
    let pages = fixtures_of(1).with_file_name("v1-pages");
    for (run, page) in [
        ("limited-20300102-0305", "final-report.md"),
        ("handoff-finished-20300102-0304", "final/delivery.md"),
        ("todo-list-finished-20300102-0304", "final/delivery.md"),
    ] {
        let task = Task(scene.engine().run(run).unwrap());
        let folder = scene.root.join("store").join(run);
        task.export(&folder).unwrap();
        let released = fs::read_to_string(pages.join(run).join(page)).unwrap();
        omits(&released, "An older record");
        mentions(task.page(page), &["An older record"]);

        fs::write(folder.join(page), &released).unwrap();
        assert_eq!(task.verify().unwrap().pages, []);
        fs::write(folder.join(page), released.replace("Goal", "Aim")).unwrap();
        assert_eq!(task.verify().unwrap().pages[0].path, page);
    }
}
