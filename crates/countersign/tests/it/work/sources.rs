//! Each change has a source, and only the run's own are the executor's to answer for.

use countersign::{Agents, CheckSpec, Turn};

use super::*;

fn a_change_before_the_claim_is_unknown_and_a_checks_is_the_checks(scene: &Scene) {
    repository(scene);
    scene.check("tests", sh("test -f made.lock || echo once > made.lock"));
    let task = scene.autonomous_with(Flow::handoff(), json!({ "scope": ["task.txt"] }));
    scene.write("README.md", "The user's own words.");
    begin(&task).comply().awaits("review task");
    assert_eq!(sources(&task), ["README.md unknown", "made.lock check", "task.txt executor"]);
    let readme = &task.directive().changed_files()[0].clone();
    assert!(!readme.out_of_scope, "it is not the executor's to keep in scope");
}

fn what_a_stopped_executor_changed_is_told_from_what_came_later(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous(Flow::handoff());
    let failing = |_: &Turn| {
        scene.write("half.txt", "Half done");
        Err::<Value, _>(countersign::AgentError::fatal("no credit"))
    };
    task.drive(Agents::new().executor(failing).reviewer(failing)).unwrap();
    scene.write("README.md", "Edited while nothing ran.");
    drive(&task, |_| ());
    assert_eq!(
        sources(task.ended("complete")),
        ["README.md unknown", "half.txt executor", "task.txt executor"]
    );
}

fn someone_elses_change_to_a_protected_file_waits_for_a_user_who_can_adopt_it(scene: &Scene) {
    repository(scene);
    let task = scene.start(
        Flow::handoff(),
        json!({ "protected": ["tests/**"] }),
        StartOptions::interactive(),
    );
    scene.write("tests/check.sh", "true # The user's comment\n");
    begin(&task).comply().awaits("wait for ruling");
    task.decide("deny", "It should not be there").awaits("decide task");
    mentions(task.instruction(), &["tests/check.sh", "adopt"]);

    task.refuses_call(WrongRole, |run| run.adopt(&author(), ["tests"], None));
    task.refuses_call(NotFound, |run| run.adopt(&user(), ["test"], None));
    task.refuses_call(InvalidInput, |run| run.adopt(&user(), ["../tests"], None));
    assert!(!task.adopt(&user(), ["tests"], Some("My comment")).unwrap().replayed);
    assert!(task.adopt(&user(), ["tests"], Some("My comment")).unwrap().replayed);
    task.decide("retry", "It is adopted").awaits("review task");
    assert_eq!(sources(&task), ["task.txt executor"]);
    assert_eq!(task.now().progress().plan, 1);

    // It is protected in its new form.
    task.fault("c1", "artifact");
    scene.write("tests/check.sh", "true\n");
    mentions(task.comply().awaits("repair task").findings(), &["tests/check.sh"]);
}

fn with_upstream(scene: &Scene) {
    repository(scene);
    scene.shell("git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q; git branch -qu origin/main");
    scene.shell("git clone -q ../origin ../teammate");
}

fn a_pull_moves_the_starting_point_even_of_a_file_that_the_run_changed(scene: &Scene) {
    with_upstream(scene);
    let task = scene.autonomous_with(Flow::robust_task(), json!({ "protected": ["tests/**"] }));
    task.go_to("execute s1");
    scene.write("lib.txt", &TWELVE_LINES.replace("1\n2\n", "one\n2\n"));
    task.comply().go_to("execute s2");
    scene.shell(
        "cd ../teammate; sed -i.old s/12/twelve/ lib.txt; rm lib.txt.old; echo 'true # theirs' > tests/check.sh
         echo new > theirs.txt; git add -A; git commit -qm Theirs; git push -q",
    );
    scene.shell("git pull -q --ff-only --autostash");
    task.complete();
    assert_eq!(sources(&task), ["lib.txt executor", "s1.txt executor", "s2.txt executor"]);
    let patch = String::from_utf8(task.diff().unwrap().patch().unwrap()).unwrap();
    mentions(&patch, &["+one"]);
    omits(&patch, "twelve");

    task.undo(&user(), countersign::work::UndoTo::Start).unwrap();
    scene.shell("git diff --exit-code origin/main; test -f theirs.txt; test ! -e s1.txt");
}

fn an_executors_own_push_is_not_upstreams(scene: &Scene) {
    with_upstream(scene);
    let task = scene.autonomous_with(Flow::handoff(), json!({ "protected": ["tests/**"] }));
    scene
        .shell("echo loosened > tests/check.sh; git commit -qam Loosen; git push -q; git fetch -q");
    mentions(task.comply().awaits("repair task").findings(), &["tests/check.sh"]);
    mentions(task.logged("git").concat(), &["a commit", "a push"]);
}

fn another_runs_change_in_the_same_folder_is_that_runs(scene: &Scene) {
    repository(scene);
    let (task, other) = (scene.autonomous(Flow::handoff()), scene.autonomous(Flow::handoff()));
    scene.write("other.txt", "The other run's work");
    other.claim_success().complete();
    task.comply();
    assert_eq!(sources(&task), ["other.txt run", "task.txt executor"]);
    task.undo(&user(), countersign::work::UndoTo::Start).unwrap();
    assert_eq!(sources(&task), ["other.txt run"]);
}

fn with_a_base_what_the_branch_has_changed_is_the_runs_work(scene: &Scene) {
    repository(scene);
    scene.shell("git checkout -qb topic; echo branch >> lib.txt; git commit -qam Topic; echo loose > loose.txt");
    scene.shell("git checkout -q main; echo later > later.txt; git add later.txt; git commit -qm Later; git checkout -q topic");
    let start =
        |base| scene.try_start(Flow::handoff(), json!({}), StartOptions::autonomous().base(base));
    mentions(refused(start("no-such-branch"), InvalidInput), &["no-such-branch"]);
    let task = start("main").unwrap();
    assert_eq!(
        task.claim_success().awaits("review task").changed_files(),
        ["lib.txt", "loose.txt"]
    );
    mentions(task.directive().diff().pages(8000).next().unwrap().text, &["+branch", "+loose"]);
}

fn a_pass_is_reused_only_while_all_that_the_check_may_read_is_the_same(scene: &Scene) {
    scene.write(".gitignore", "local/\n");
    scene.write("local/setting", "good");
    repository(scene);
    scene.check("declared", sh("grep -q good local/setting").inputs(["local/setting"]));
    scene.check("anything", CheckSpec::command("echo >> ../ran-anything"));
    let task = scene.autonomous(Flow::handoff());
    task.comply();
    let runs = || [scene.times_run("declared"), scene.times_run("anything")];
    let before = runs();
    task.fault("c1", "evidence").claim_success().awaits("review task");
    assert_eq!(runs(), [before[0], before[1] + 1]);

    task.fault("c1", "artifact");
    scene.write("local/setting", "bad");
    mentions(task.comply().awaits("repair task").findings(), &["`declared` failed"]);
}

fn a_plan_is_told_that_it_cannot_change_a_protected_file(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous_with(Flow::robust_task(), json!({ "protected": ["tests/**"] }));
    let promising = |path| [with(step("s1", &["c1", "c2"]), json!({ "artifacts": [path] }))];
    let error = task.refuses(json!({ "steps": promising("tests/check.sh") }), InvalidInput);
    mentions(error, &["`tests/check.sh` is protected"]);
    task.plan(&promising("tests/new.sh")).awaits("review plan");
}

on_every_store!(
    a_change_before_the_claim_is_unknown_and_a_checks_is_the_checks,
    what_a_stopped_executor_changed_is_told_from_what_came_later,
    someone_elses_change_to_a_protected_file_waits_for_a_user_who_can_adopt_it,
    a_pull_moves_the_starting_point_even_of_a_file_that_the_run_changed,
    an_executors_own_push_is_not_upstreams,
    another_runs_change_in_the_same_folder_is_that_runs,
    with_a_base_what_the_branch_has_changed_is_the_runs_work,
    a_pass_is_reused_only_while_all_that_the_check_may_read_is_the_same,
    a_plan_is_told_that_it_cannot_change_a_protected_file,
);
