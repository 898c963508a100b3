//! Notifications and subscriptions.

use std::sync::mpsc;

use countersign::Notice;

use crate::harness::*;

fn a_ready_plan_spent_retries_and_the_end_are_each_notified_once(scene: &Scene) {
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review s1").fault_and_repair(3, "c1").fault("c1", "artifact").go_to("deliver");
    let (ticket, summary) = (task.ticket(), honest_reply(&task.now()));
    scene.reopen(task.comply()).submit_json(&author(), &ticket, &summary).unwrap();
    task.advanced().accept(&lead(), None).unwrap();
    assert_eq!(scene.notices(), ["plan_ready", "retries_spent", "ended"]);
}

fn the_command_gets_the_notice_as_json(scene: &Scene) {
    scene.configure("notify", json!({ "run": "cat >> ../notices" }));
    let task = scene.autonomous_with(Flow::handoff(), json!({ "goal": "$(touch injected)" }));
    task.cancel(&user(), "Not needed").unwrap();
    let notice: Value = serde_json::from_str(&scene.read("../notices")).unwrap();
    assert_eq!(
        [&notice["event"], &notice["run"], &notice["outcome"], &notice["goal"]],
        ["ended", task.id().as_str(), "cancelled", "$(touch injected)"]
    );
    assert!(!scene.work.join("injected").exists());
}

fn a_failed_notification_or_subscriber_never_stops_a_run(scene: &Scene) {
    for command in ["exit 1", "./no-such-program", "sleep 600"] {
        scene.configure("notify", json!({ "run": command, "timeout": "50ms" }));
        let engine =
            scene.builder().notifier(|_: &Notice| panic!("a faulty notifier")).build().unwrap();
        let _subscription = engine.subscribe(|_| panic!("a faulty subscriber"));
        scene
            .task(
                engine
                    .start(Flow::handoff(), draft(contract()), StartOptions::autonomous())
                    .unwrap(),
            )
            .complete();
    }
}

fn a_subscriber_hears_each_change_to_its_owners_runs_until_it_is_dropped(scene: &Scene) {
    scene.without_work_folder();
    let (engine, (tell, heard)) = (scene.engine(), mpsc::channel());
    let reader = engine.clone();
    let subscription = engine.for_owner("ann").subscribe(move |view| {
        tell.send(position(&reader.run(&view.run).unwrap().view().unwrap())).unwrap();
    });
    let start = |owner| {
        engine.for_owner(owner).start(
            Flow::handoff(),
            draft(contract()),
            StartOptions::autonomous(),
        )
    };
    Task(start("bob").unwrap()).complete();
    let task = Task(start("ann").unwrap());
    task.comply().refuses(json!({}), InvalidInput);
    drop(subscription);
    task.complete();
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), ["execute task", "review task"]);
}

fn another_process_can_wait_for_a_change(scene: &Scene) {
    let task = scene.autonomous(Flow::quick_task());
    let (watcher, seen) = (scene.reopen(&task), task.now().revision);
    assert_eq!(watcher.wait_for_change(seen, Duration::from_millis(5)).unwrap().revision, seen);
    std::thread::scope(|threads| {
        threads.spawn(|| _ = task.comply());
        assert_eq!(position(&watcher.wait_for_change(seen, MINUTE).unwrap()), "execute s1");
    });
}

on_every_store!(
    a_ready_plan_spent_retries_and_the_end_are_each_notified_once,
    the_command_gets_the_notice_as_json,
    a_failed_notification_or_subscriber_never_stops_a_run,
    a_subscriber_hears_each_change_to_its_owners_runs_until_it_is_dropped,
    another_process_can_wait_for_a_change,
);
