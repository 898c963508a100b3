//! Writes the fixtures of the format that this release writes. "Changing the format" in
//! `docs/storage.md` says when to keep them, and how.
//!
//! | In `tests/fixtures/v<N>` | Is |
//! |---|---|
//! | `store/` | a file store with every run, and all that is kept beside their journals |
//! | `standings.json` | where each run stands |
//! | `projects/<name>/` | for runs with a work folder: its files or its git history, what the runs give back of their contents, and a bundle |

use std::fs;

use countersign::agents::Usage;
use countersign::store::{FORMAT_VERSION, Query, Store};
use countersign::work::UndoTo;
use countersign::worktrees::{LandOptions, LandOutcome};
use countersign::{AgentError, BundleOptions, ImportedPlan, Response, Step, Turn, Utf8Path};

use super::fixtures::{copy_folder, file_store, fixtures_of, standings, start};
use super::fixtures_with_contents::{
    FixtureSet, HISTORY, contents_of, engine_of, honest_pair, neutral_root, set_git_up,
};
use super::project::{files_in, write_exam, write_project};
use super::relocation::relocate;
use crate::harness::*;

/// Users have runs in this format and the earlier ones, so their fixtures never change.
const LATEST_RELEASED_FORMAT: u32 = 1;

#[test]
fn fixtures_of_this_format_can_be_written_and_opened() {
    let scene = Scene::new(Backend::Files);
    let written = scene.root.join("fixtures");
    write_fixtures(&written);
    FixtureSet(written.clone()).check_all();

    if std::env::var_os("COUNTERSIGN_WRITE_FIXTURES").is_some() {
        let kept = fixtures_of(FORMAT_VERSION);
        assert!(kept != fixtures_of(LATEST_RELEASED_FORMAT), "that format has been released");
        _ = fs::remove_dir_all(&kept);
        copy_folder(&written, &kept);
    }
}

fn write_json(path: &Utf8Path, value: &Value) {
    fs::write(path, format!("{value:#}\n")).unwrap();
}

fn write_fixtures(folder: &Utf8Path) {
    let scene = Scene::new(Backend::Files);
    scene.without_work_folder();
    let engine = engine_of(&scene);
    write_each_flow(&engine);
    write_eventful_runs(&scene, &engine);

    let store = file_store(&scene);
    let projects = folder.join("projects");
    write_project_with(finished, "finished", &projects, &store);
    write_project_with(unfinished, "unfinished", &projects, &store);
    write_project_with(committed, "committed", &projects, &store);
    write_project_with(landed, "landed", &projects, &store);
    write_project_with(halfway, "halfway", &projects, &store);
    copy_folder(&scene.root.join("store"), &folder.join("store"));
    write_json(&folder.join("standings.json"), &standings(&engine));

    let temporary = scene.root.parent().unwrap();
    for (path, bytes) in files_in(folder) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains(&format!("{temporary}/")), "{path} names a folder of this machine");
    }
}

/// Lets `play` work on a new project, and keeps the project in `projects` and its runs in `store`.
fn write_project_with(
    play: fn(&Scene) -> Task,
    name: &str,
    projects: &Utf8Path,
    store: &dyn Store,
) {
    let (scene, folder) = (Scene::new(Backend::Files), projects.join(name));
    write_project(&scene);
    let run = play(&scene).id().clone();

    fs::create_dir_all(&folder).unwrap();
    if scene.work.join(".git").exists() {
        let history = folder.join(HISTORY);
        scene.shell(&format!(
            "rm -rf ../trees; git worktree prune; git fast-export --all > '{history}'"
        ));
    } else {
        copy_folder(&scene.work, &folder.join("files"));
    }
    write_json(&folder.join("contents.json"), &contents_of(&engine_of(&scene)));
    let task = Task(engine_of(&scene).run(&run).unwrap());
    if task.now().is_complete() {
        fs::write(folder.join("bundle.json"), task.bundle(BundleOptions::new()).unwrap()).unwrap();
    }
    let own = file_store(&scene);
    for listing in own.list(&Query::default()).unwrap() {
        relocate(&listing.run, &own, scene.root.as_str(), store, &neutral_root(name));
    }
}

fn write_each_flow(engine: &Engine) {
    let flows = [
        ("robust-task", "review s2"),
        ("task-breakdown", "approve final"),
        ("fix", "review task"),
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
    limited.go_to("review final").fault("c1", "artifact").go_to("ended limited");
    start(
        engine,
        "task-breakdown",
        "continued",
        json!({}),
        StartOptions::new().continuing(limited.id()),
    );

    let reopened = begin("task-breakdown", "reopened", json!({}));
    reopened.go_to("review final").fault("c1", "artifact").go_to("review final");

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

/// Starts a run whose id begins with `goal`.
fn start_in(scene: &Scene, flow: Flow, goal: &str, options: StartOptions) -> Task {
    let contract = draft(with(contract(), json!({ "goal": goal })));
    Task(engine_of(scene).start(flow, contract, options).unwrap())
}

/// Outside git, with an exam, an undo, an adoption, an exception that a user grants, and a recheck.
fn finished(scene: &Scene) -> Task {
    scene.configure("exceptions", json!("user"));
    let options = StartOptions::autonomous().exam(write_exam(scene));
    let task = start_in(scene, Flow::quick_task(), "Finished", options);
    task.go_to("execute s1");
    scene.write("lib.txt", "old, for the first step\n");
    scene.remove("unused.txt");
    task.go_to("execute s2");
    scene.write("lib.txt", "An attempt that is given up\n");
    task.undo(&author(), UndoTo::LastAccepted).unwrap();
    scene.write("README.md", "The user's own edit.");
    task.adopt(&user(), ["README.md"], Some("It is mine")).unwrap();

    scene.write("lib.txt", "new\n");
    scene.write("tests/test_old.txt", "new");
    let request = json!([{ "about": "test_old", "reason": "The task needs it." }]);
    task.comply_with(json!({ "exceptions": request }));
    task.awaits("wait for ruling").decide("grant", "The test was outdated").complete();
    scene.write("merged.txt", "From another branch");
    task.recheck(&user(), None).unwrap();
    task.awaits("review difference").comply();
    task
}

/// Outside git, with a baseline, an exam and one accepted step.
fn unfinished(scene: &Scene) -> Task {
    let options = StartOptions::autonomous().exam(write_exam(scene));
    let task = start_in(scene, Flow::quick_task(), "Unfinished", options);
    task.go_to("execute s1");
    scene.write("lib.txt", "old, for the first step\n");
    scene.remove("unused.txt");
    task.go_to("execute s2");
    scene.write("lib.txt", "old, and not handed in yet\n");
    task
}

fn make_repository(scene: &Scene) {
    scene.configure("worktree", json!({ "folder": "../trees" }));
    scene.write(".gitignore", "report.xml\nsettings.local\n");
    set_git_up(scene);
    scene.shell("git add -A; git commit -qm Start");
}

/// Driven in the user's checkout, past a cap, with a commit, an ignored file and a pass that is void.
fn committed(scene: &Scene) -> Task {
    make_repository(scene);
    scene.configure("spend", json!({ "max_calls": 2 }));
    let task = start_in(scene, Flow::fix(), "Committed", StartOptions::autonomous());
    let executor = |turn: &Turn| {
        let reply = honest_reply(turn.view());
        scene.shell("echo on > settings.local; git add -A; git commit -qm Work");
        Response::Json(reply).with_usage(Usage::tokens(100, 10).with_cost(0.25))
    };
    let reviewer = |_: &Turn| {
        scene.shell("echo 'old, and tidied' > lib.txt; echo Fine > notes.txt");
        pass()
    };
    let drive = || task.drive(honest_pair().executor(executor).reviewer(reviewer)).unwrap();
    drive();
    assert!(task.renew_allowance(&user()).unwrap());
    assert!(drive().is_complete());
    scene.shell("git commit -qam Tidy");
    task
}

/// A parallel plan of two items, the second of which builds on the first.
fn start_parallel(scene: &Scene, goal: &str) -> Task {
    make_repository(scene);
    let second = with(step("second", &["c2"]), json!({ "depends_on": ["first"] }));
    let steps: Vec<Step> = serde_json::from_value(json!([step("first", &["c1"]), second])).unwrap();
    let plan = ImportedPlan::from_steps(steps);
    start_in(scene, Flow::parallel(), goal, StartOptions::autonomous().plan(plan).jobs(2))
}

/// Writes `first.txt`, or `second.txt` once that is there.
fn do_item(turn: &Turn) -> Value {
    let folder = turn.view().work_folder().unwrap();
    let name = if folder.join("first.txt").exists() { "second.txt" } else { "first.txt" };
    fs::write(folder.join(name), "Done\n").unwrap();
    claim_of_success(turn.view())
}

/// That plan, complete, and landed by a merge with a branch that has moved.
fn landed(scene: &Scene) -> Task {
    let task = start_parallel(scene, "Landed");
    task.plan_driver().agents(|_| honest_pair().executor(do_item)).drive().unwrap();
    scene.shell("echo 'From someone else' > other.txt; git add -A; git commit -qm Other");
    let landing = task.ended("complete").land(&user(), &LandOptions::new()).unwrap();
    assert_eq!(landing.outcome, LandOutcome::Landed);
    task
}

/// That plan, with its first item landed and its second one under way.
fn halfway(scene: &Scene) -> Task {
    let task = start_parallel(scene, "Halfway");
    let executor = |turn: &Turn| {
        if turn.view().work_folder().unwrap().join("first.txt").exists() {
            return Err(AgentError::fatal("the model is gone"));
        }
        Ok(do_item(turn))
    };
    task.plan_driver().agents(|_| honest_pair().executor(executor)).drive().unwrap();
    assert!(task.now().result.is_none());
    task
}
