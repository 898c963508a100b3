//! What the caller does while a fault strikes. Each course sets its scene, begins, and ends all its runs.

use std::fs;

use countersign::work::UndoTo;
use countersign::{RunId, Subject, Utf8Path};
use countersign_store::Disk;
use countersign_store::disk::Access;

use super::caller::{Caller, Place, old_folder};
use crate::durability::fixtures::fixtures_of;
use crate::durability::pick;
use crate::durability::project::{EXAM_PATH, EXAM_TEXT, files_in, write_exam, write_project};
use crate::harness::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Lets the engine do its own work, which a fault may have cut short.
fn settle(caller: &mut Caller, run: &RunId) -> View {
    // A read can meet the fault too, since it syncs what it finds unsynced.
    let mut view = caller.call(|engine| engine.run(run)?.view());
    if view.directive.as_ref().is_some_and(|directive| directive.role == Role::Engine) {
        view = caller.call(|engine| engine.run(run)?.advance());
    }
    // The fault strikes only once, and may have struck in that call.
    if view.directive.as_ref().is_some_and(|directive| directive.role == Role::Engine) {
        view = caller.call(|engine| engine.run(run)?.advance());
    }
    view
}

/// Answers the open directive with what `write` makes of the view.
fn reply(caller: &mut Caller, run: &RunId, write: impl FnOnce(&View) -> Value) {
    let view = settle(caller, run);
    let (actor, reply) = (actor_for(&view), write(&view));
    let ticket = view.directive.unwrap().ticket;
    caller.call(|engine| engine.run(run)?.submit_json(&actor, &ticket, &reply));
}

/// An honest reply. Its work does not name the ticket, which a fault can retire.
fn honest(view: &View) -> Value {
    let mut reply = honest_reply(view);
    if reply.get("criteria").is_some() {
        let step = view.directive.as_ref().unwrap().step.as_ref();
        let name = format!("{}.txt", step.map_or("final", |id| id.as_str()));
        let text = format!("For {}, with {} findings", position(view), view.findings().len());
        match view.work_folder() {
            Some(folder) => fs::write(folder.join(name), text).unwrap(),
            None => reply["artifacts"] = json!([{ "name": name, "text": text }]),
        }
    }
    reply
}

fn go_to(caller: &mut Caller, run: &RunId, wanted: &str) {
    for _ in 0..40 {
        let now = position(&settle(caller, run));
        if now == wanted {
            return;
        }
        assert!(!now.starts_with("ended"), "the run has {now}, and never came to `{wanted}`");
        reply(caller, run, honest);
    }
    panic!("the run never came to `{wanted}`");
}

/// A run to its `complete` end. The seed picks the mode, whether there is a work folder, and whether
/// the plan or the work gets a finding.
pub fn whole_run(caller: &mut Caller, flow: &Flow) {
    let seed = caller.seed;
    if (seed + flow.name().len() as u64).is_multiple_of(3) {
        write_project(&caller.scene);
    } else {
        caller.scene.without_work_folder();
    }
    caller.begin_at(Place::Old);

    let mut options = StartOptions::new().mode(Mode::ALL[pick(seed, 0, 2) as usize]);
    if flow.name() == "todo-list" {
        options = options.plan(checklist("- [x] T1 One\n- [ ] T2 Two"));
    }
    let run = caller.start(flow, "Readable slugs", options.job("author", MINUTE * 60)).run;
    let faults_the_plan = pick(seed, 1, 3) == 0;
    // A mirrored run has no repair.
    while flow.name() != "mirrored" {
        let directive = settle(caller, &run).directive.unwrap();
        let is_of_work = directive.subject != Some(Subject::Plan);
        if directive.role == Role::Reviewer && (is_of_work || faults_the_plan) {
            reply(caller, &run, |_| verdict("repair", &[("scope", "artifact")]));
            break;
        }
        reply(caller, &run, honest);
    }
    go_to(caller, &run, "ended complete");
}

/// Starting a child and a grandchild, linking another run, and cancelling them all.
pub fn family(caller: &mut Caller, flow: &Flow) {
    caller.scene.without_work_folder();
    caller.begin_at(Place::Old);
    let parent = caller.start(flow, "Parent", StartOptions::autonomous()).run;
    let child = caller.start(flow, "Child", StartOptions::new().parent(&parent).by(author())).run;
    caller.start(flow, "Grandchild", StartOptions::new().parent(&child).by(author()));
    let linked = caller.start(flow, "Linked", StartOptions::autonomous()).run;
    let view = caller.call(|engine| engine.run(&parent)?.link(&author(), &linked));
    assert_eq!(view.children(), [child, linked]);
    let view = caller.call(|engine| engine.run(&parent)?.cancel(&user(), "Plans changed"));
    assert_eq!(position(&view), "ended cancelled");
}

/// Starts a run with an exam, and has a first step accepted that changes, adds and removes files.
fn start_and_do_the_first_step(caller: &mut Caller, flow: &Flow, goal: &str) -> RunId {
    let options = StartOptions::autonomous().exam(write_exam(&caller.scene));
    let run = caller.start(flow, goal, options).run;
    go_to(caller, &run, "execute s1");
    caller.scene.write("lib.txt", &"old, in a content that only the store will have\n".repeat(30));
    caller.scene.write("tests/test_added.txt", "old,");
    caller.scene.remove("unused.txt");
    go_to(caller, &run, "execute s2");
    run
}

/// Overwrites what the first step wrote, and completes the run.
fn finish(caller: &mut Caller, run: &RunId) {
    caller.scene.write("lib.txt", "old, and new\n");
    go_to(caller, run, "ended complete");
    let exam = caller.engine.run(run).unwrap().exam(&user()).unwrap();
    assert_eq!(exam, [(EXAM_PATH.to_owned(), EXAM_TEXT.as_bytes().to_vec())]);
}

/// Undoes the run's work, which must leave the project as it was written, and brings it back.
fn undo_and_redo(caller: &mut Caller, run: &RunId) {
    let with_work = files_in(&caller.scene.work);
    caller.call(|engine| Ok(engine.run(run)?.undo(&user(), UndoTo::Start)?.view));
    let fresh = Scene::new(Backend::memory());
    write_project(&fresh);
    assert_eq!(files_in(&caller.scene.work), files_in(&fresh.work));
    caller.call(|engine| Ok(engine.run(run)?.redo(&user())?.view));
    assert_eq!(files_in(&caller.scene.work), with_work);
}

/// A run with all that is kept beside a journal: starting files, packs, test results, output and an exam.
pub fn contents(caller: &mut Caller, flow: &Flow) {
    write_project(&caller.scene);
    caller.begin_at(Place::Old);
    let run = start_and_do_the_first_step(caller, flow, "With contents");
    caller.scene.write("lib.txt", "An attempt that is not handed in\n");
    undo_and_redo(caller, &run);
    finish(caller, &run);
}

/// A run whose first contents are git's, but for a change that was not committed.
pub fn repository(caller: &mut Caller, flow: &Flow) {
    write_project(&caller.scene);
    caller.scene.shell(
        "mv lib.txt ..; echo committed > lib.txt; git init -q -b main; git add -A; git commit -qm Start
        mv ../lib.txt .",
    );
    caller.begin_at(Place::Old);
    let run = caller.start(flow, "In a repository", StartOptions::autonomous()).run;
    settle(caller, &run);
    caller.scene.write("lib.txt", "old and new\n");
    go_to(caller, &run, "ended complete");
    undo_and_redo(caller, &run);
}

/// A run takes its contents, exam and baseline from an earlier one, which is then pruned.
pub fn pruning(caller: &mut Caller, flow: &Flow) {
    write_project(&caller.scene);
    caller.reboot_at(Place::Old);
    let first = start_and_do_the_first_step(caller, flow, "First");
    caller.call(|engine| engine.run(&first)?.cancel(&user(), "Later"));

    caller.begin_at(Place::Old);
    let options = StartOptions::autonomous().continuing(&first).key("second");
    let start =
        |engine: &Engine| engine.start(flow.clone(), draft(json!({})), options.clone())?.view();
    let second = caller.call(start).run;
    go_to(caller, &second, "execute s2");
    caller.scene.let_pass(DAY * 2);
    finish(caller, &second);
    caller.prune(DAY, &first);
    undo_and_redo(caller, &second);
}

/// A run with contents is carried on by an engine that moves the store at its first change.
pub fn moving(caller: &mut Caller, flow: &Flow) {
    write_project(&caller.scene);
    caller.reboot_at(Place::Old);
    let run = start_and_do_the_first_step(caller, flow, "Moved");

    caller.begin_at(Place::MovingToNew);
    finish(caller, &run);
    caller.reboot_at(Place::New);
    undo_and_redo(caller, &run);
}

/// Runs that release 0.1.0 stored are completed, where they are or after a move.
pub fn format_1(caller: &mut Caller, _: &Flow) {
    const UNFINISHED: [&str; 3] = ["handoff", "quick-task", "robust-task"];
    let flow = UNFINISHED[pick(caller.seed, 0, 3) as usize];
    let run: RunId = format!("{flow}-unfinished-20300102-0304").parse().unwrap();
    for stored in [run.as_str(), "managed-finished-20300102-0304"] {
        let folder = fixtures_of(1).join("store").join(stored);
        copy_to_disk(&folder, &caller.disk, &old_folder(&caller.scene).join(stored));
    }
    caller.scene.without_work_folder();
    caller.reboot_at(Place::Old);
    caller.acknowledge_all();

    caller.begin_at(if caller.seed.is_multiple_of(2) { Place::MovingToNew } else { Place::Old });
    go_to(caller, &run, "ended complete");
    // The key must have come along, or this would be a run too many.
    caller.start(&Flow::managed(), "managed finished", StartOptions::new());
}

/// Puts a run's folder on the disk and syncs it, as if it had been restored from a backup.
fn copy_to_disk(from: &Utf8Path, disk: &impl Disk, to: &Utf8Path) {
    let folders: Vec<_> = to.ancestors().collect();
    for folder in folders.iter().rev() {
        disk.make_private_folder(folder).unwrap();
    }
    for (name, bytes) in files_in(from) {
        let file = disk.open(&to.join(name), Access::Create).unwrap();
        file.write_at(0, &bytes).and_then(|()| file.sync()).unwrap();
    }
    for folder in folders {
        disk.sync_folder(folder).unwrap();
    }
}
