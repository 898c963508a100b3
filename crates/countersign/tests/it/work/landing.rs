//! Landing through the library: children on their parent's branch, each flow's repair, and the audit.

use countersign::store::{FileStore, Head, Store};
use countersign::worktrees::{LandOptions, LandOutcome, WorktreeOptions};
use countersign::{Promise, Run};
use countersign_machine::{Change, audit};

use super::repository;
use crate::harness::*;

fn scene() -> Scene {
    let scene = Scene::new(Backend::Files);
    repository(&scene);
    scene.shell("git config user.name Tester; git config user.email tester@example.com");
    scene.shell("git config commit.gpgSign false; git config core.hooksPath .git/hooks");
    scene.configure("worktree", json!({ "folder": "../trees" }));
    scene
}

fn in_worktree() -> StartOptions {
    StartOptions::autonomous().worktree(WorktreeOptions::new())
}

fn write(run: &Run, path: &str, text: &str) {
    std::fs::write(run.view().unwrap().work_folder().unwrap().join(path), text).unwrap();
}

fn land(task: &Task) -> LandOutcome {
    task.land(&user(), &LandOptions::new()).unwrap().outcome
}

/// A run that has landed after the repair of a conflict.
fn repaired(scene: &Scene, flow: Flow, options: StartOptions) -> Task {
    let task = scene.start(flow, json!({}), options);
    let activity = if task.now().flow().name() == "managed" { "control" } else { "execute" };
    while !position(&task.now()).starts_with(activity) {
        task.comply();
    }
    write(&task, "lib.txt", "ours\n");
    task.complete();
    scene.shell("echo theirs > lib.txt; git commit -qam Theirs");
    assert_eq!(land(&task), LandOutcome::Returned);
    mentions(task.instruction(), &["conflict", "lib.txt"]);
    write(&task, "lib.txt", "both\n");
    let route = task.route_to("ended complete");
    assert!(route.iter().any(|position| position.starts_with("review")), "{route:?}");
    assert_eq!(land(&task), LandOutcome::Landed);
    assert_eq!(scene.read("lib.txt"), "both\n");
    let found = task.verify().unwrap();
    assert!(found.ok, "{found:#?}");
    task
}

#[test]
fn each_flow_repairs_a_conflict_in_its_own_way() {
    for flow in [Flow::robust_task(), Flow::task_breakdown(), Flow::handoff(), Flow::managed()] {
        repaired(&scene(), flow, in_worktree());
    }
    repaired(&scene(), Flow::todo_list(), in_worktree().plan(checklist("- [ ] One\n- [ ] Two\n")));
}

#[test]
fn the_repair_of_a_conflict_must_ask_for_its_own_exceptions() {
    let scene = scene();
    let task = scene.start(Flow::handoff(), json!({}), in_worktree());
    write(&task, "lib.txt", "ours\n");
    task.complete();
    scene.shell("echo theirs > lib.txt; git commit -qam Theirs");
    assert_eq!(land(&task), LandOutcome::Returned);
    write(&task, "lib.txt", "both\n");
    write(&task, "Jenkinsfile", "Never run\n");
    mentions(task.claim_success().awaits("repair task").findings(), &["ask for `x1`"]);
}

#[test]
fn children_land_at_once_on_their_parents_branch_and_the_parent_lands_their_commits() {
    let scene = scene();
    scene.check("tests", sh("true"));
    let parent = scene.start(Flow::fix(), json!({}), in_worktree());
    let children = ["a", "b", "c"].map(|name| {
        let child =
            scene.start(Flow::fix(), json!({ "goal": name }), in_worktree().parent(parent.id()));
        write(&child, name, name);
        child.claim_success().complete();
        child.0
    });
    std::thread::scope(|scope| {
        for child in &children {
            let landed = || child.land_in_parent(&LandOptions::new()).unwrap();
            scope.spawn(move || assert_eq!(landed().outcome, LandOutcome::Landed));
        }
    });
    let checks = std::fs::read(scene.root.join("trees/ran-tests")).unwrap().len();
    assert_eq!(checks, 3 + 2, "only the first lands the very tree that it verified");
    assert_eq!(scene.engine().worktrees().unwrap().len(), 1);
    refused(parent.land_in_parent(&LandOptions::new()), WrongRole);
    for child in &children {
        assert!(child.verify().unwrap().breaches.is_empty());
    }

    parent.claim_success().complete();
    assert_eq!(land(&parent), LandOutcome::Landed);
    scene.shell("test \"$(git log --format=%s | sort | xargs)\" = 'Start a b c'; test -z \"$(git status -s)\"");
    assert!(parent.verify().unwrap().ok);
}

#[test]
fn the_engine_lands_no_child_on_the_users_branch() {
    let scene = scene();
    let parent = scene.autonomous(Flow::fix());
    let child = scene.start(Flow::fix(), json!({}), in_worktree().parent(parent.id()));
    child.complete();
    child.refuses_call(WrongRole, |run| run.land_in_parent(&LandOptions::new()));
    child.refuses_call(WrongRole, |run| run.land(&author(), &LandOptions::new()));
}

#[test]
fn the_auditor_finds_a_doctored_landing() {
    let scene = scene();
    let task = repaired(&scene, Flow::fix(), in_worktree());
    let records =
        FileStore::open(scene.root.join("store")).unwrap().read(task.id().as_str(), &Head::EMPTY);
    let journal: Vec<Value> = records
        .unwrap()
        .iter()
        .map(|record| serde_json::from_str(record.body()).unwrap())
        .collect();
    let has = |value: &Value, text: &str| value.to_string().contains(text);
    let breaks = |promise: Promise, edit: &dyn Fn(&mut Vec<Value>)| {
        let mut edited = journal.clone();
        edit(&mut edited);
        let changes: Vec<Change> = serde_json::from_value(json!(edited)).unwrap();
        let breaches = audit(&changes);
        assert!(
            breaches.iter().any(|breach| breach.promise == promise),
            "{promise}: {breaches:#?}"
        );
    };
    let without = |text: &'static str| {
        move |journal: &mut Vec<Value>| {
            for change in journal {
                change["events"].as_array_mut().unwrap().retain(|event| !has(event, text));
            }
        }
    };
    breaks(Promise::ImmutableRecord, &without("\"merged\""));
    breaks(Promise::BoundToContent, &without("\"merging\""));
    breaks(Promise::BoundToContent, &without("\"moving\""));
    breaks(Promise::BoundedBudgets, &without("\"budget\""));
    breaks(Promise::ImmutableRecord, &|journal| journal.push(journal.last().unwrap().clone()));
    breaks(Promise::UserAuthority, &|journal| {
        journal.iter_mut().find(|change| has(change, "\"moving\"")).unwrap()["by"] =
            json!(author());
    });
    // The conflict lands with no repair and no review.
    breaks(Promise::BoundToContent, &|journal| {
        let merged = journal.iter().position(|change| has(change, "\"merged\"")).unwrap();
        let events = journal[merged]["events"].as_array_mut().unwrap();
        events.truncate(events.iter().position(|event| has(event, "\"reopened\"")).unwrap());
        journal.drain(merged + 1..journal.len() - 2);
    });
}
