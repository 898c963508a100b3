use countersign::{ImportOptions, ImportedPlan, Limits};

use crate::harness::*;

const LIST: &str = "# Release\n\n- [x] T001 Bump the version\n- [ ] T002 Write the notes\n";

fn start(scene: &Scene, flow: Flow, options: StartOptions) -> Task {
    scene.try_start_from(flow, json!({}), options.mode(Mode::Autonomous)).unwrap()
}

fn start_list(scene: &Scene, list: ImportedPlan) -> Task {
    start(scene, Flow::todo_list(), StartOptions::new().plan(list))
}

fn each_item_is_its_own_criterion_and_a_tick_goes_straight_to_review(scene: &Scene) {
    let task = start_list(scene, checklist(LIST));
    assert_eq!(task.now().goal(), Some("Release"));
    assert_eq!(task.due(), ["T001"]);
    assert_eq!(
        task.route_to("ended complete"),
        ["review T001", "execute T002", "review T002", "deliver"]
    );
}

fn a_tick_is_only_a_claim(scene: &Scene) {
    scene.check("notes", sh("test -f T002.txt"));
    let task = start_list(scene, checklist(&LIST.replace("[ ]", "[x]")));
    task.fault("T001", "artifact").awaits("repair T001").comply().comply();
    mentions(task.awaits("repair T002").findings(), &["`notes` failed"]);
    task.complete();
}

fn an_agent_cannot_verify_its_own_ticks_or_review_its_own_plan(scene: &Scene) {
    let its_own = || StartOptions::new().plan(checklist(LIST)).by(author());
    let task = start(scene, Flow::todo_list(), its_own());
    task.awaits("review T001").refuses_from(&author(), pass(), SelfReview);
    task.comply().reply_as(&lead(), honest_reply(&task.now()));
    task.awaits("review T002").refuses_from(&author(), pass(), SelfReview);

    let task = start(scene, Flow::robust_task(), its_own());
    task.awaits("review plan").refuses_from(&author(), pass(), SelfReview);
    task.complete();
}

fn the_last_review_is_given_the_whole_contract(scene: &Scene) {
    let options = StartOptions::autonomous().plan(checklist(&LIST.replace("[x]", "[ ]")));
    let task = scene.start(Flow::todo_list(), json!({}), options);
    task.reply_as(&lead(), honest_reply(&task.now())).go_to("review T002");
    assert_eq!(task.due(), ["c1", "c2", "T001", "T002"]);
    assert_eq!(task.changed_files(), ["T001.txt", "T002.txt"]);
    task.refuses_from(&lead(), pass(), SelfReview);
    task.fault("T001", "artifact").awaits("repair T002");
    assert!(task.due().contains(&"T001".to_owned()));
    task.go_to("deliver");
    scene.write("T001.txt", "changed after the last review");
    task.comply().awaits("review T002").complete();
}

fn a_plan_is_supplied_only_where_the_flow_takes_one(scene: &Scene) {
    refused(
        scene.try_start(Flow::todo_list(), json!({}), StartOptions::autonomous()),
        InvalidInput,
    );
    let options = StartOptions::autonomous().plan(checklist(LIST));
    refused(scene.try_start(Flow::handoff(), json!({}), options), InvalidInput);
    assert_eq!(scene.run_count(), 0);
}

fn a_supplied_plan_meets_the_plan_gate_like_any_other(scene: &Scene) {
    let task = start(scene, Flow::robust_task(), StartOptions::new().plan(checklist(LIST)));
    assert_eq!(task.route_to("execute T002"), ["review plan", "review T001"]);
    let task = start(scene, Flow::robust_task(), StartOptions::new().plan(checklist(LIST)));
    task.fault("T002", "upstream").awaits("plan").complete();
}

fn task_master_tasks_run_in_dependency_order(scene: &Scene) {
    let tasks = |first_needs: u32| {
        json!({
            "web": { "tasks": [
                { "id": 1, "title": "Show slugs", "dependencies": [first_needs], "status": "pending" },
                { "id": 2, "title": "Store slugs", "testStrategy": "A row has one", "status": "pending" },
                { "id": 3, "title": "Translate", "status": "cancelled" },
            ] },
            "api": { "tasks": [{ "id": 1, "title": "Serve slugs" }] },
        })
    };
    let read = |tasks: Value, tag: Option<&str>| {
        let options = ImportOptions::default().tag(tag);
        ImportedPlan::parse(tasks.to_string(), "tasks.json", &options, &Limits::default())
    };
    mentions(read(tasks(2), None).unwrap_err(), &["web", "api"]);
    mentions(read(tasks(9), Some("web")).unwrap_err(), &["9"]);
    let plan = read(tasks(2), Some("web")).unwrap();
    mentions(plan.notes.join("\n"), &["cancelled"]);
    assert_eq!(
        start_list(scene, plan).route_to("deliver"),
        ["execute 2", "review 2", "execute 1", "review 1"]
    );
}

fn the_caller_can_select_items_and_give_checks_in_a_plan_file(scene: &Scene) {
    scene.check("notes", sh("test -f notes.txt"));
    scene.write(
        "plan.toml",
        "[[steps]]\nid = 'notes'\naction = 'Write'\nexpected = 'Notes'\nchecks = ['notes']\n\
         [[steps]]\nid = 'tag'\naction = 'Tag'\nexpected = 'A tag'\nneeds = ['push']\n",
    );
    let read = |only: &[&str]| {
        let options = ImportOptions::default().only(only.iter().copied());
        countersign::files::read_plan(scene.work.join("plan.toml"), &options, &Limits::default())
            .unwrap()
    };
    let whole = StartOptions::autonomous().plan(read(&[]));
    refused(scene.try_start(Flow::todo_list(), json!({}), whole), AuthorityExceeded);
    let task = start_list(scene, read(&["notes"]));
    task.claim_success().awaits("repair notes").complete();
}

fn an_item_that_cannot_be_done_is_replanned_or_ends_the_list_incomplete(scene: &Scene) {
    let task = start_list(scene, checklist(LIST));
    task.go_to("execute T002").reply(setback("reassess", "There is no changelog"));
    task.decide("replan", "Make one first").awaits("plan").go_to("execute s2");
    task.reply(setback("blocked", "Read-only")).decide("finish_incomplete", "No way round");
    task.comply().ended("incomplete");
    assert_eq!(task.unresolved(), ["criterion T002", "step s2", "review final"]);
}

on_every_store!(
    each_item_is_its_own_criterion_and_a_tick_goes_straight_to_review,
    a_tick_is_only_a_claim,
    an_agent_cannot_verify_its_own_ticks_or_review_its_own_plan,
    the_last_review_is_given_the_whole_contract,
    a_plan_is_supplied_only_where_the_flow_takes_one,
    a_supplied_plan_meets_the_plan_gate_like_any_other,
    task_master_tasks_run_in_dependency_order,
    the_caller_can_select_items_and_give_checks_in_a_plan_file,
    an_item_that_cannot_be_done_is_replanned_or_ends_the_list_incomplete,
);
