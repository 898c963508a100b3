use crate::harness::*;

fn depending_on(scene: &Scene, other: &Task) -> Task {
    scene.autonomous_with(
        Flow::handoff(),
        json!({ "goal": "Build on it", "depends_on": [other.id()] }),
    )
}

fn dependent_work_starts_only_after_the_acceptance(scene: &Scene) {
    let first = scene.autonomous(Flow::quick_task());
    let second = depending_on(scene, &first);
    for reached in ["review final", "deliver", "ended complete"] {
        first.go_to(reached);
        second.advanced().awaits("wait for dependencies");
        second.refuses_from(&author(), json!({ "outcome": "done" }), WrongRole);
    }
    first.accept(&lead(), None).unwrap();
    mentions(second.advanced().awaits("execute task").instruction(), &["Slugs are readable."]);
    assert_eq!(
        second.comply().changed_files(),
        ["task.txt"],
        "the handed-over files are not its work"
    );
    second.complete();
    depending_on(scene, &second).awaits("execute task");
}

fn a_run_waits_for_every_dependency(scene: &Scene) {
    scene.without_work_folder();
    let [one, two] = [(); 2].map(|()| scene.autonomous(Flow::handoff()));
    let both =
        scene.autonomous_with(Flow::robust_task(), json!({ "depends_on": [one.id(), two.id()] }));
    one.complete();
    both.advanced().awaits("wait for dependencies");
    two.complete();
    both.advanced().awaits("plan").complete();
}

fn a_failed_dependency_blocks_until_a_user_amends_or_cancels(scene: &Scene) {
    let first = scene.autonomous(Flow::handoff());
    let [amended, cancelled] = [(); 2].map(|()| depending_on(scene, &first));
    first.reply(setback("blocked", "No access")).decide("finish_incomplete", "Give up");
    for task in [&amended, &cancelled] {
        assert_eq!(task.advanced().is(Status::Blocked).now().state, RunPhase::Blocked);
        mentions(task.instruction(), &[first.id().as_str(), "incomplete"]);
    }
    cancelled.cancel(&user(), "It is pointless now").unwrap();
    assert!(cancelled.unresolved().contains(&format!("run {}", first.id())));
    amended.amended(json!({ "depends_on": [] }), "Do without").complete();
}

fn unknown_runs_ancestors_and_cycles_are_refused(scene: &Scene) {
    let first = scene.autonomous(Flow::handoff());
    let second = depending_on(scene, &first);
    for other in [first.id().as_str(), second.id().as_str(), "no-such-run"] {
        let terms = json!({ "depends_on": [other] });
        mentions(
            first.refuses_call(InvalidInput, |run| {
                run.amend(&user(), draft(terms.clone()), "Why not")
            }),
            &[other],
        );
        refused(
            scene.try_start(Flow::handoff(), terms.clone(), StartOptions::new().parent(first.id())),
            InvalidInput,
        );
    }
    let at_intake =
        scene.try_start_from(Flow::handoff(), json!({}), StartOptions::autonomous()).unwrap();
    let on_itself = with(contract(), json!({ "depends_on": [at_intake.id()] }));
    at_intake.refuses(json!({ "contract": on_itself }), InvalidInput);
}

fn a_dependant_in_another_worktree_is_told_which_files_it_lacks(scene: &Scene) {
    scene.write("tests/old.sh", "true");
    scene.configure("protected", json!(["tests/**"]));
    scene.shell(
        "git init -q -b main; git add -A; git commit -qm Start; git worktree add -q ../second",
    );
    let first = scene.autonomous_with(Flow::quick_task(), json!({ "protected": [] }));
    let options = StartOptions::autonomous().work_folder(scene.root.join("second"));
    let second = scene.start(Flow::handoff(), json!({ "depends_on": [first.id()] }), options);

    scene.write("tests/old.sh", "test -f s1.txt");
    first.complete();
    scene.shell("git add -A; git commit -qm First");
    first.accept(&lead(), None).unwrap();
    mentions(second.advanced().instruction(), &["s1.txt", "s2.txt", "tests/old.sh"]);

    scene.shell("cd ../second; git merge -q main");
    assert_eq!(second.comply().awaits("review task").changed_files(), ["task.txt"]);
    second.complete();
    assert!(first.verify().unwrap().ok && second.verify().unwrap().ok);
}

on_every_store!(
    dependent_work_starts_only_after_the_acceptance,
    a_run_waits_for_every_dependency,
    a_failed_dependency_blocks_until_a_user_amends_or_cancels,
    unknown_runs_ancestors_and_cycles_are_refused,
    a_dependant_in_another_worktree_is_told_which_files_it_lacks,
);

#[test]
fn the_worktrees_of_a_repository_share_one_store() {
    let scene = Scene::new(Backend::Files);
    scene.write("countersign.toml", "mode = 'autonomous'\n");
    scene.shell("git init -q; git add -A; git commit -qm Start; git worktree add -q ../second");
    let [main, linked] = [scene.work.clone(), scene.root.join("second")]
        .map(|folder| Engine::discover(folder).unwrap());
    let first = Task(main.start(Flow::handoff(), draft(contract()), StartOptions::new()).unwrap());
    let dependent = draft(contract()).depends_on(first.id());
    let second = Task(linked.start(Flow::handoff(), dependent, StartOptions::new()).unwrap());

    assert_eq!(main.current_run().unwrap().id(), first.id());
    assert_eq!(linked.current_run().unwrap().id(), second.id());
    first.complete();
    second.advanced().complete();
    assert!(first.verify().unwrap().ok, "the store's own files are in no digest");
    scene.shell(
        "test \"$(git status --porcelain)\" = '?? task.txt'; test ! -e ../second/.countersign",
    );
}
