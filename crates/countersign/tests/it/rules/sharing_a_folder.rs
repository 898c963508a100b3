//! Several drivers on one machine: whose agents are at work in a folder, and whose claim holds.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use countersign::worker::WorkerEvent;
use countersign::{Agents, DriveEvent, StopReason, Turn};

use crate::harness::*;

fn honest(turn: &Turn) -> Value {
    honest_reply(turn.view())
}

fn honest_pair<'a>() -> Agents<'a> {
    Agents::new().executor(honest).reviewer(honest)
}

fn a_second_driver_says_that_it_waits_and_calls_nobody_until_the_first_stops(scene: &Scene) {
    let first = scene.autonomous(Flow::handoff());
    let second = scene.reopen(&scene.autonomous(Flow::handoff()));
    let (go, may_go) = mpsc::channel();
    let (events, seen) = mpsc::channel();
    let first_run = scene.reopen(&first);
    let other = std::thread::spawn(move || {
        may_go.recv().unwrap();
        let report = |event| match event {
            DriveEvent::WaitingForFolder { .. } => events.send("waits").unwrap(),
            DriveEvent::Calling { .. } => assert!(first_run.now().is_complete()),
            _ => {}
        };
        second.drive(honest_pair().on_event(report)).unwrap()
    });
    let executor = |turn: &Turn| {
        go.send(()).unwrap();
        assert_eq!(seen.recv(), Ok("waits"));
        honest(turn)
    };
    assert!(first.drive(honest_pair().executor(executor)).unwrap().is_complete());
    assert!(other.join().unwrap().is_complete());
    assert_eq!(seen.iter().count(), 0, "it says so once");
}

fn an_agent_can_drive_a_child_in_its_folder_but_no_other_run(scene: &Scene) {
    let (parent, stranger) = (scene.autonomous(Flow::handoff()), scene.autonomous(Flow::handoff()));
    let executor = |turn: &Turn| {
        let stop = stranger.drive(honest_pair().leave_claimed()).unwrap();
        assert!(matches!(stop.reason, StopReason::Claimed));
        let child =
            scene.start(Flow::handoff(), json!({}), StartOptions::new().parent(parent.id()));
        assert!(child.drive(honest_pair().leave_claimed()).unwrap().is_complete());
        honest(turn)
    };
    assert!(parent.drive(honest_pair().executor(executor)).unwrap().is_complete());
}

fn a_claim_does_not_lapse_while_its_holder_is_at_work(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let takeover = RefCell::new(None);
    let executor = |turn: &Turn| {
        // To the store, this is a driver that was suspended for an hour.
        scene.let_pass(60 * MINUTE);
        takeover.replace(Some(scene.reopen(&task).claim(&lead(), &task.ticket(), MINUTE)));
        honest(turn)
    };
    assert!(task.drive(honest_pair().executor(executor)).unwrap().is_complete());
    refused(takeover.take().unwrap(), Claimed);
}

fn a_worker_is_not_idle_while_a_run_waits_for_its_folder(scene: &Scene) {
    let tasks = [(); 2].map(|()| scene.autonomous(Flow::handoff()));
    let has_waited = AtomicBool::new(false);
    let executor = |turn: &Turn| {
        eventually(|| has_waited.load(Ordering::SeqCst));
        honest(turn)
    };
    let worker = scene.engine().worker().jobs(2).agents(|_| honest_pair().executor(executor));
    let worker = worker.on_event(|event| {
        if let WorkerEvent::Driving { event: DriveEvent::WaitingForFolder { .. }, .. } = event {
            has_waited.store(true, Ordering::SeqCst);
        }
    });
    worker.run_until_idle().unwrap();
    assert!(tasks.iter().all(|task| task.now().is_complete()));
}

on_every_store!(
    a_worker_is_not_idle_while_a_run_waits_for_its_folder,
    a_second_driver_says_that_it_waits_and_calls_nobody_until_the_first_stops,
    an_agent_can_drive_a_child_in_its_folder_but_no_other_run,
    a_claim_does_not_lapse_while_its_holder_is_at_work,
);
