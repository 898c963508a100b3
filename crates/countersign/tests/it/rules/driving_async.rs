//! `drive_async`, which is safe to drop.

use countersign::{AsyncAgents, Turn};

use crate::harness::*;

fn honest_pair() -> AsyncAgents {
    let honest = |turn: Turn| async move { honest_reply(turn.view()) };
    AsyncAgents::new().executor(honest).reviewer(honest)
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap()
}

/// Drops the driver once `is_time` holds, and has another finish the run.
fn drop_and_resume(
    task: &Task,
    agents: AsyncAgents,
    is_time: impl FnMut() -> bool,
    then: impl FnOnce(),
) {
    let (runtime, run) = (runtime(), task.0.clone());
    let driver = runtime.spawn(async move { run.drive_async(agents).await });
    eventually(is_time);
    driver.abort();
    _ = runtime.block_on(driver);
    then();
    assert!(runtime.block_on(task.drive_async(honest_pair())).unwrap().is_complete());
}

fn is_released(task: &Task) -> bool {
    task.directive().interrupted && task.directive().claim().is_none()
}

fn dropping_it_while_an_agent_works_releases_the_directive(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let agents = honest_pair().executor(|_: Turn| std::future::pending::<Value>());
    drop_and_resume(
        &task,
        agents,
        || task.directive().claim().is_some(),
        || eventually(|| is_released(&task)),
    );
}

fn dropping_it_during_a_check_ends_the_check(scene: &Scene) {
    scene.check("slow", sh("test $(wc -l < ../ran-slow) -gt 1 || sleep 600"));
    let task = scene.autonomous(Flow::handoff());
    drop_and_resume(
        &task,
        honest_pair(),
        || scene.times_run("slow") == 1,
        || eventually(|| is_released(&task)),
    );
    assert_eq!(task.logged("check").len(), 1, "a check that was stopped has shown nothing");
}

fn dropping_it_at_any_revision_loses_nothing_and_repeats_nothing(scene: &Scene) {
    scene.check("tests", sh("true"));
    for revision in 1..=8 {
        let task = scene.autonomous(Flow::handoff());
        drop_and_resume(&task, honest_pair(), || task.now().revision.0 >= revision, || ());
        assert_eq!(["evidence", "verdict", "decision"].map(|kind| task.logged(kind).len()), [1; 3]);
    }
}

on_every_store!(
    dropping_it_while_an_agent_works_releases_the_directive,
    dropping_it_during_a_check_ends_the_check,
    dropping_it_at_any_revision_loses_nothing_and_repeats_nothing,
);
