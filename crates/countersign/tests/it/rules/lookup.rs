//! Names, keys, owners, lists and pruning.

use countersign::{Filter, RunId};

use crate::harness::*;

fn start_on(engine: &Engine, options: StartOptions) -> Task {
    Task(engine.start(Flow::handoff(), draft(contract()), options.mode(Mode::Autonomous)).unwrap())
}

fn listed(engine: &Engine, filter: Filter) -> Vec<RunId> {
    engine.list(&filter).unwrap().into_iter().map(|listed| listed.run).collect()
}

fn a_goal_in_any_script_gives_a_usable_name(scene: &Scene) {
    let names = [
        ("Починить ссылки", "починить-ссылки"),
        ("受信トレイ", "受信トレイ"),
        ("../../etc", "etc"),
        ("?!", "handoff"),
    ];
    for (goal, name) in names {
        let task = scene.autonomous_with(Flow::handoff(), json!({ "goal": goal }));
        assert_eq!(task.id().as_str(), format!("{name}-20300102-0304"));
        scene.reopen(&task).complete();
    }
}

fn a_run_is_found_by_its_id_or_by_a_prefix_that_is_unique(scene: &Scene) {
    let first = scene.autonomous(Flow::handoff());
    assert_eq!(scene.engine().run("read").unwrap().id(), first.id());
    let second = scene.autonomous(Flow::handoff());
    assert!(second.id().as_str().starts_with(&format!("{}-", first.id())));
    refused(scene.engine().run("read"), Ambiguous);
    assert_eq!(scene.reopen(&first).id(), first.id());
    for unknown in ["", "other", "../store"] {
        refused(scene.engine().run(unknown), NotFound);
    }
}

fn a_start_with_a_key_happens_once(scene: &Scene) {
    let keyed = || StartOptions::autonomous().key("request-1");
    let first = scene.start(Flow::handoff(), json!({}), keyed());
    first.complete();
    scene.let_pass(MINUTE * 5);
    let again = scene.start(Flow::handoff(), json!({}), keyed());
    assert_eq!(
        (again.id(), again.was_started_before(), first.was_started_before()),
        (first.id(), true, false)
    );
    refused(scene.try_start(Flow::handoff(), json!({ "goal": "Another" }), keyed()), InvalidInput);
    assert_eq!(scene.run_count(), 1);
    assert_ne!(start_on(&scene.engine().for_owner("ann"), keyed()).id(), first.id());
}

fn to_another_owner_a_run_does_not_exist(scene: &Scene) {
    let engine = scene.engine();
    let (ann, bob) = (engine.for_owner("ann"), engine.for_owner("bob"));
    let (hers, his) =
        (start_on(&ann, StartOptions::new()), start_on(&bob, StartOptions::new().key("k")));
    assert_eq!(listed(&bob, Filter::all()), [his.id().clone()]);
    assert_eq!(listed(&engine, Filter::all()).len(), 2);
    refused(ann.run(his.id()), NotFound);
    hers.refuses_call(NotFound, |run| run.link(&author(), his.id()));
    refused(engine.run(hers.id()).unwrap().link(&author(), his.id()), NotFound);

    let start = |contract, options: StartOptions| ann.start(Flow::handoff(), contract, options);
    refused(start(draft(contract()), StartOptions::new().parent(his.id())), NotFound);
    refused(start(draft(contract()).depends_on(his.id()), StartOptions::new()), InvalidInput);
    his.cancel(&user(), "Not needed").unwrap();
    refused(start(draft(json!({})), StartOptions::new().continuing(his.id())), NotFound);
    assert!(ann.prune(Duration::ZERO).unwrap().is_empty());
}

fn the_current_run_is_the_only_live_one_or_else_the_latest(scene: &Scene) {
    let ann = scene.engine().for_owner("ann");
    refused(ann.current_run(), NotFound);
    let first = start_on(&ann, StartOptions::new());
    scene.let_pass(MINUTE);
    let second = start_on(&ann, StartOptions::new());
    scene.autonomous(Flow::handoff());
    refused(ann.current_run(), Ambiguous);
    second.complete();
    assert_eq!(ann.current_run().unwrap().id(), first.id());
    first.complete();
    assert_eq!(ann.current_run().unwrap().id(), second.id());
}

fn lists_show_what_is_live_what_is_ready_and_what_waits_for_a_person(scene: &Scene) {
    let next = |flow| {
        scene.let_pass(MINUTE);
        scene.interactive(flow)
    };
    let [ended, for_user, held] = [Flow::handoff(), Flow::quick_task(), Flow::handoff()].map(next);
    ended.complete();
    for_user.comply();
    held.claim(&author(), &held.ticket(), MINUTE).unwrap();
    let (engine, for_user, held) = (scene.engine(), for_user.id().clone(), held.id().clone());
    assert_eq!(listed(&engine, Filter::live()), [held.clone(), for_user.clone()]);
    assert_eq!(listed(&engine, Filter::all().awaiting(Role::User)), [for_user]);
    assert!(listed(&engine, Filter::ready().awaiting(Role::Executor)).is_empty());
    scene.let_pass(MINUTE);
    assert_eq!(listed(&engine, Filter::ready().limit(1)), [held]);
}

fn pruning_spares_live_runs_recent_ones_and_those_that_a_live_one_names(scene: &Scene) {
    let ended = || {
        let task = scene.autonomous(Flow::handoff());
        task.cancel(&user(), "Not needed").unwrap();
        task
    };
    let [old, child, dependency, predecessor] = [(); 4].map(|()| ended());
    let live = scene.autonomous(Flow::managed());
    live.link(&author(), child.id()).unwrap();
    scene.autonomous_with(Flow::handoff(), json!({ "depends_on": [dependency.id()] }));
    scene.start(Flow::handoff(), json!({}), StartOptions::new().continuing(predecessor.id()));
    scene.let_pass(MINUTE * 60);
    ended();

    assert_eq!(scene.engine().prune(MINUTE * 60).unwrap(), [old.id().clone()]);
    refused(old.view(), NotFound);
    assert_eq!(scene.run_count(), 7);
    live.complete();
    assert_eq!(scene.engine().prunable(MINUTE * 60).unwrap(), [child.id().clone()]);
}

on_every_store!(
    a_goal_in_any_script_gives_a_usable_name,
    a_run_is_found_by_its_id_or_by_a_prefix_that_is_unique,
    a_start_with_a_key_happens_once,
    to_another_owner_a_run_does_not_exist,
    the_current_run_is_the_only_live_one_or_else_the_latest,
    lists_show_what_is_live_what_is_ready_and_what_waits_for_a_person,
    pruning_spares_live_runs_recent_ones_and_those_that_a_live_one_names,
);
