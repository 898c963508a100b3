//! The journal, the workspace and the delivery.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Mutex;

use countersign::store::{
    Commit, Created, FileStore, Head, Listing, Location, MemoryStore, Query, Record, Store,
    StoreError,
};
use countersign::{Agents, Bundle, BundleOptions, Filter, ReportFormat, Utf8Path, Utf8PathBuf};

use crate::harness::*;

fn files_below(folder: &Utf8Path) -> BTreeMap<Utf8PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in folder.read_dir_utf8().unwrap().map(|entry| entry.unwrap().into_path()) {
        if entry.is_dir() {
            files.extend(files_below(&entry));
        } else {
            files.insert(entry.clone(), fs::read(entry).unwrap());
        }
    }
    files
}

fn workspace(task: &Task) -> Utf8PathBuf {
    task.now().workspace().unwrap().to_owned()
}

fn each_record_has_its_page_and_no_page_ever_changes(scene: &Scene) {
    let task = scene.interactive(Flow::robust_task());
    task.plan(&[step("s1", &[])]).go_to("review s1").fault("c1", "artifact");
    task.reply(setback("blocked", "Down")).decide("retry", "Up again");
    let earlier = task.pages().unwrap();
    assert_eq!(
        task.complete().page_paths(),
        [
            "final/delivery.md",
            "plans/001/decision.md",
            "plans/001/plan.md",
            "plans/001/review.md",
            "process-id.txt",
            "steps/s1/decisions/001.md",
            "steps/s1/plans/001/attempts/001/evidence.md",
            "steps/s1/plans/001/attempts/001/repair-2.md",
            "steps/s1/plans/001/attempts/001/repair.md",
            "steps/s1/plans/001/attempts/001/verdict.md",
            "steps/s1/plans/001/attempts/002/evidence.md",
            "steps/s1/plans/001/attempts/002/verdict.md",
            "task-requirements.md",
            "workflow-guide.md",
        ]
    );
    assert!(task.pages().unwrap().starts_with(&earlier));
    assert_eq!(task.page("process-id.txt").trim(), task.id().as_str());
}

fn the_delivery_gives_each_criterion_its_evidence_checks_and_reviewer(scene: &Scene) {
    scene.check("tests", sh("true"));
    mentions(
        scene.autonomous(Flow::robust_task()).complete().delivered(),
        &[
            "Delivery: complete",
            "Accented letters stay readable",
            "Tried it by hand",
            "`tests`",
            "critic",
            "Independence: declared",
        ],
    );
}

fn an_export_overwrites_nothing_but_an_earlier_export_of_the_same_run(scene: &Scene) {
    for flow in [Flow::robust_task(), Flow::task_breakdown()] {
        let folder = scene.root.join(flow.name());
        let (task, other) = (scene.autonomous(flow.clone()), scene.autonomous(flow));
        task.go_to("review s1").export(&folder).unwrap();
        let count = task.complete().export(&folder).unwrap();
        refused(other.export(&folder), InvalidInput);
        let pages = task
            .pages()
            .unwrap()
            .into_iter()
            .map(|(path, text)| (folder.join(path), text.into_bytes()));
        assert_eq!(files_below(&folder), pages.collect());
        assert_eq!(files_below(&folder).len(), count);
    }
}

fn a_committed_bundle_verifies_in_another_checkout_with_no_store(scene: &Scene) {
    scene.check("tests", sh("test -f task.txt"));
    let text = scene.autonomous(Flow::handoff()).complete().bundle(BundleOptions::new()).unwrap();
    omits(&text, scene.root.as_str());
    scene.write("run.json", &text);
    scene.shell("git init -q; git add -A; git commit -qm Work; git clone -q . ../checkout");

    let checkout =
        Engine::builder().store(MemoryStore::new()).work_folder(scene.root.join("checkout"));
    let (checkout, bundle) = (checkout.build().unwrap(), Bundle::parse(&text).unwrap());
    let found = checkout.verify_bundle(&bundle).unwrap();
    assert!(found.ok && found.outcome.as_deref() == Some("complete"), "{found:?}");
    scene.write("../checkout/task.txt", "changed in the pull request");
    assert_eq!(checkout.verify_bundle(&bundle).unwrap().stale.files, ["task.txt"]);
    refused(Bundle::parse(text.replace("It holds.", "It is superb.")), Corrupt);
}

fn reading_writes_nothing(scene: &Scene) {
    scene.check("tests", sh("true"));
    let task = scene.autonomous(Flow::robust_task());
    let (revision, before) = (task.go_to("review final").now().revision, files_below(&scene.root));
    let reader = scene.reopen(&task);
    reader.directive().prompt(8 << 10);
    assert!(reader.verify().unwrap().ok && !reader.log().unwrap().is_empty());
    mentions(reader.report(ReportFormat::Html).unwrap(), &["Readable slugs"]);
    scene.engine().list(&Filter::ready()).unwrap();
    assert!(files_below(&scene.root) == before);
    assert_eq!(task.now().revision, revision);
}

on_every_store!(
    each_record_has_its_page_and_no_page_ever_changes,
    the_delivery_gives_each_criterion_its_evidence_checks_and_reviewer,
    an_export_overwrites_nothing_but_an_earlier_export_of_the_same_run,
    a_committed_bundle_verifies_in_another_checkout_with_no_store,
    reading_writes_nothing,
);

#[test]
fn the_result_points_to_the_delivery() {
    let scene = Scene::new(Backend::Files);
    let task = scene.autonomous(Flow::robust_task());
    let result = task.complete().result();
    assert_eq!(result["delivery_file"], "final/delivery.md");
    let path = Utf8Path::new(result["workspace_path"].as_str().unwrap()).join("final/delivery.md");
    assert_eq!(fs::read_to_string(path).unwrap(), task.delivered());
}

#[test]
fn editing_the_workspace_changes_nothing_and_is_reported_until_it_is_rebuilt() {
    let scene = Scene::new(Backend::Files);
    let task = scene.autonomous(Flow::robust_task());
    let folder = workspace(task.go_to("review s1"));
    let forged = folder.join("steps/s1/plans/001/attempts/001/verdict.md");
    fs::write(&forged, "Passed").unwrap();
    fs::write(folder.join("task-requirements.md"), "Do nothing").unwrap();
    fs::remove_file(folder.join("plans/001/plan.md")).unwrap();

    let found = scene.reopen(&task).awaits("review s1").verify().unwrap();
    let states: Vec<_> = found.pages.iter().map(|fault| fault.state.as_str()).collect();
    assert_eq!((found.ok, states), (false, vec!["edited", "missing", "unrecorded"]));
    task.fault("c1", "artifact").export(&folder).unwrap();
    assert!(task.verify().unwrap().ok);
    mentions(fs::read_to_string(forged).unwrap(), &["A flaw of artifact in c1"]);
}

#[test]
fn a_page_that_cannot_be_written_fails_no_change() {
    let scene = Scene::new(Backend::Files);
    let task = scene.autonomous(Flow::robust_task());
    fs::write(workspace(&task).join("steps"), "in the way").unwrap();
    assert!(!task.complete().verify().unwrap().ok);
    assert!(task.now().result.unwrap().delivery_path().unwrap().is_file());
}

#[test]
fn resuming_writes_the_delivery_that_a_killed_process_left_out() {
    let scene = Scene::new(Backend::Files);
    let task = scene.autonomous(Flow::handoff());
    fs::remove_file(task.complete().now().result.unwrap().delivery_path().unwrap()).unwrap();
    let stop = scene.reopen(&task).drive(Agents::new()).unwrap();
    assert!(stop.view.result.unwrap().delivery_path().unwrap().is_file());
}

/// A file store whose process stalls after its first append, for as long as something else takes.
struct Stalling(FileStore, Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Store for Stalling {
    fn append(&self, run: &str, commit: Commit) -> Result<(), StoreError> {
        self.0.append(run, commit)?;
        self.1.lock().unwrap().take().into_iter().for_each(|meanwhile| meanwhile());
        Ok(())
    }

    fn create(&self, run: &str, key: Option<&str>, first: Commit) -> Result<Created, StoreError> {
        self.0.create(run, key, first)
    }

    fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, StoreError> {
        self.0.read(run, after)
    }

    fn list(&self, query: &Query) -> Result<Vec<Listing>, StoreError> {
        self.0.list(query)
    }

    fn blob(&self, run: &str, id: &str) -> Result<Vec<u8>, StoreError> {
        self.0.blob(run, id)
    }

    fn remove(&self, run: &str) -> Result<(), StoreError> {
        self.0.remove(run)
    }

    fn location(&self) -> Location {
        self.0.location()
    }
}

#[test]
fn a_slow_process_leaves_no_older_page_over_a_newer_one() {
    type Meanwhile = fn(&Task);
    let races: [(_, _, Meanwhile); 2] = [
        (Flow::task_breakdown(), "review s1", |task| _ = task.complete()),
        (Flow::quick_task(), "deliver", |task| _ = task.accept(&lead(), None).unwrap()),
    ];
    for (flow, at, meanwhile) in races {
        let scene = Scene::new(Backend::Files);
        let task = scene.autonomous(flow);
        let quick = scene.reopen(task.go_to(at));
        let store = FileStore::open(scene.root.join("store")).unwrap();
        let stalling = Stalling(store, Mutex::new(Some(Box::new(move || meanwhile(&quick)))));
        Task(scene.builder().store(stalling).build().unwrap().run(task.id()).unwrap()).comply();
        assert_eq!(task.verify().unwrap().pages, []);
    }
}

#[test]
fn a_torn_last_line_is_skipped_and_the_run_goes_on() {
    let scene = Scene::new(Backend::Files);
    let task = scene.autonomous(Flow::robust_task());
    let journal = workspace(task.go_to("execute s1")).join("journal.jsonl");
    let text = fs::read_to_string(&journal).unwrap();
    fs::write(&journal, format!("{text}{}", &text.lines().last().unwrap()[..90])).unwrap();
    assert!(scene.reopen(&task).awaits("execute s1").complete().verify().unwrap().ok);
}

#[test]
fn any_other_damage_is_an_error_that_names_the_place_and_harms_no_other_run() {
    type Damage = fn(&mut Vec<String>);
    let damages: [(Damage, &str); 5] = [
        (|lines| lines[1] = lines[1].replace("It exists", "Anything"), "line 2"),
        (|lines| lines[4] = lines[4].replace("\"repair\"", "\"pass\""), "line 5"),
        (|lines| _ = lines.remove(2), "line 3"),
        (|lines| lines.swap(1, 2), "line 2"),
        (|lines| lines.truncate(3), "journal"),
    ];
    for (damage, place) in damages {
        let scene = Scene::new(Backend::Files);
        scene.without_work_folder();
        let (task, other) =
            (scene.autonomous(Flow::robust_task()), scene.autonomous(Flow::handoff()));
        let journal =
            workspace(task.go_to("review s1").fault("c1", "artifact")).join("journal.jsonl");
        let mut lines: Vec<_> =
            fs::read_to_string(&journal).unwrap().lines().map(str::to_owned).collect();
        damage(&mut lines);
        fs::write(&journal, lines.join("\n") + "\n").unwrap();

        mentions(refused(scene.engine().run(task.id()), Corrupt), &[place, task.id().as_str()]);
        refused(task.verify(), Corrupt);
        scene.reopen(&other).complete();
        let listed = scene.engine().list(&Filter::all()).unwrap();
        assert_eq!(listed.iter().filter(|one| one.view.is_ok()).count(), 1);
        assert_eq!(scene.engine().prune(Duration::ZERO).unwrap(), [other.id().clone()]);
    }
}
