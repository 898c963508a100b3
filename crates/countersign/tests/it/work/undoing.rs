//! Undoing takes back the run's own changes, and loses nobody's work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use countersign::store::{
    Commit, Created, Head, Listing, Location, MemoryStore, Query, Record, Store, StoreError,
};
use countersign::work::UndoTo;

use super::*;

fn undone(task: &Task, actor: &Actor, to: UndoTo) -> Vec<String> {
    task.undo(actor, to).unwrap().files.into_iter().map(|file| file.path).collect()
}

fn it_goes_back_to_the_last_accepted_step_or_further_for_a_user(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("execute s2");
    scene.write("deep/new.txt", "Not handed in yet");
    scene.remove("lib.txt");
    scene.shell("git ls-files --stage > ../index");

    task.refuses_call(WrongRole, |run| run.undo(&author(), UndoTo::Start));
    task.refuses_call(NotFound, |run| run.undo(&user(), UndoTo::Step("s2".into())));
    assert_eq!(undone(&task, &author(), UndoTo::LastAccepted), ["deep/new.txt", "lib.txt"]);
    assert!(undone(&task, &user(), UndoTo::Step("s1".into())).is_empty());
    assert!(!scene.work.join("deep").exists());
    assert_eq!(sources(&task), ["s1.txt executor"]);

    assert_eq!(task.redo(&author()).unwrap().files.len(), 2);
    assert!(task.redo(&author()).unwrap().files.is_empty());
    assert_eq!(scene.read("deep/new.txt"), "Not handed in yet");

    assert_eq!(undone(&task, &user(), UndoTo::Start), ["deep/new.txt", "lib.txt", "s1.txt"]);
    scene.shell("test -z \"$(git status --porcelain)\"; git ls-files --stage | cmp - ../index");
}

fn one_redo_brings_back_all_that_several_undos_in_a_row_took(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("execute s1");
    scene.write("lib.txt", "first\n");
    task.go_to("execute s2");
    scene.write("dropped.txt", "An attempt that was given up");
    undone(&task, &author(), UndoTo::LastAccepted);
    scene.write("lib.txt", "second\n");
    scene.write("new.txt", "Not handed in yet");

    assert_eq!(undone(&task, &user(), UndoTo::LastAccepted), ["lib.txt", "new.txt"]);
    assert_eq!(undone(&task, &user(), UndoTo::Start), ["lib.txt", "s1.txt"]);
    task.redo(&user()).unwrap();
    assert_eq!(sources(&task).len(), 3);
    assert_eq!([scene.read("lib.txt"), scene.read("new.txt")], ["second\n", "Not handed in yet"]);
}

fn it_keeps_others_changes_to_the_same_file_or_refuses_by_name(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous(Flow::handoff());
    let with_lines =
        |first: &str, last: &str| format!("{first}\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n{last}\n");
    scene.write("lib.txt", &with_lines("executor", "12"));
    task.comply().awaits("review task");

    scene.write("lib.txt", &with_lines("executor and user", "12"));
    let error = task.refuses_call(InvalidInput, |run| run.undo(&user(), UndoTo::Start));
    mentions(error, &["`lib.txt`", "cannot be separated"]);
    assert!(scene.work.join("task.txt").exists(), "a refusal undoes nothing");

    scene.write("lib.txt", &with_lines("executor", "user"));
    scene.write("README.md", "The user's");
    assert_eq!(undone(&task, &user(), UndoTo::Start), ["lib.txt", "task.txt"]);
    assert_eq!(scene.read("lib.txt"), with_lines("1", "user"));
    assert_eq!(sources(&task), ["README.md unknown", "lib.txt unknown"]);

    scene.write("lib.txt", &with_lines("1", "user again"));
    task.redo(&user()).unwrap();
    assert_eq!(scene.read("lib.txt"), with_lines("executor", "user again"));
}

fn a_repair_or_a_replan_can_ask_for_it(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous_with(Flow::robust_task(), json!({ "protected": ["tests/**"] }));
    task.go_to("execute s1");
    scene.write("tests/check.sh", "loosened");
    mentions(task.comply().awaits("repair s1").findings(), &["`undo`"]);

    let repair = with(claim_of_success(&task.now()), json!({ "undo": ["tests"] }));
    task.refuses(with(repair.clone(), json!({ "summary": "" })), InvalidInput);
    assert_eq!(scene.read("tests/check.sh"), "loosened", "a refused reply undoes nothing");
    assert_eq!(task.reply(repair).awaits("review s1").changed_files(), ["s1.txt"]);
    assert_eq!(scene.read("tests/check.sh"), "true\n");

    task.reply(verdict("replan", &[("s1", "upstream")])).awaits("plan");
    task.comply_with(json!({ "undo": ["."] }));
    assert!(!scene.work.join("s1.txt").exists());
}

fn it_waits_for_whoever_holds_the_directive_and_works_after_the_end(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous(Flow::handoff());
    begin(&task);
    scene.write("lib.txt", "Abandoned");
    task.refuses_call(Claimed, |run| run.undo(&user(), UndoTo::Start));
    task.cancel(&user(), "It went astray").unwrap();
    scene.write("README.md", "Written after the end");
    task.refuses_call(WrongRole, |run| run.undo(&author(), UndoTo::LastAccepted));
    assert_eq!(undone(&task, &user(), UndoTo::LastAccepted), ["lib.txt"]);
    assert_eq!(scene.read("README.md"), "Written after the end");
}

on_every_store!(
    it_goes_back_to_the_last_accepted_step_or_further_for_a_user,
    one_redo_brings_back_all_that_several_undos_in_a_row_took,
    it_keeps_others_changes_to_the_same_file_or_refuses_by_name,
    a_repair_or_a_replan_can_ask_for_it,
    it_waits_for_whoever_holds_the_directive_and_works_after_the_end,
);

/// A store that, while it is told to, cannot record that an undo has been written.
#[derive(Default)]
struct DyingStore {
    inner: MemoryStore,
    is_dying: AtomicBool,
}

impl Store for DyingStore {
    fn append(&self, run: &str, commit: Commit) -> Result<(), StoreError> {
        if self.is_dying.load(Ordering::SeqCst) && commit.record.body().contains("\"undone\"") {
            return Err(StoreError::io("append", std::io::Error::other("killed")));
        }
        self.inner.append(run, commit)
    }
    fn create(&self, run: &str, key: Option<&str>, first: Commit) -> Result<Created, StoreError> {
        self.inner.create(run, key, first)
    }
    fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, StoreError> {
        self.inner.read(run, after)
    }
    fn list(&self, query: &Query) -> Result<Vec<Listing>, StoreError> {
        self.inner.list(query)
    }
    fn blob(&self, run: &str, id: &str) -> Result<Vec<u8>, StoreError> {
        self.inner.blob(run, id)
    }
    fn remove(&self, run: &str) -> Result<(), StoreError> {
        self.inner.remove(run)
    }
    fn location(&self) -> Location {
        self.inner.location()
    }
}

#[test]
fn an_undo_that_was_killed_at_any_file_is_finished_or_reversed_by_the_next_call() {
    let work = [("a.txt", "new"), ("lib.txt", "changed"), ("z.txt", "new")];
    for written in 0..=work.len() {
        for is_reversed in [false, true] {
            let store = Arc::new(DyingStore::default());
            let scene = Scene::new(Backend::Shared(store.clone()));
            repository(&scene);
            let task = scene.autonomous(Flow::handoff());
            for (path, text) in work {
                scene.write(path, text);
            }
            store.is_dying.store(true, Ordering::SeqCst);
            refused(task.undo(&user(), UndoTo::Start), Io);
            store.is_dying.store(false, Ordering::SeqCst);
            // This is what a kill after `written` files leaves.
            for (path, text) in &work[written..] {
                scene.write(path, text);
            }

            let task = scene.reopen(&task);
            if is_reversed {
                task.redo(&user()).unwrap();
                assert_eq!(work.map(|(path, _)| scene.read(path)), work.map(|(_, text)| text));
            } else {
                assert_eq!(undone(&task, &user(), UndoTo::Start), work.map(|(path, _)| path));
                scene.shell("test -z \"$(git status --porcelain)\"");
            }
            assert!(task.verify().unwrap().breaches.is_empty());
        }
    }
}
