//! The record of calls on agents, and the caps on them.

use std::sync::mpsc;

use countersign::agents::{Spent, Usage};
use countersign::worker::WorkerEvent;
use countersign::{AgentError, Agents, ReportFormat, Response, Stop, StopReason, StopSignal, Turn};

use crate::harness::*;

fn honest(turn: &Turn) -> Value {
    honest_reply(turn.view())
}

/// An honest agent that reports a dollar for each call.
fn costly(turn: &Turn) -> Response {
    Response::Json(honest(turn)).with_usage(Usage::tokens(100, 10).with_cost(1.0))
}

fn costly_pair<'a>() -> Agents<'a> {
    Agents::new().executor(costly).reviewer(costly)
}

fn spent(task: &Task) -> Spent {
    task.now().spent()
}

#[track_caller]
fn capped(stop: countersign::Result<Stop>) -> countersign::Error {
    match stop.unwrap().reason {
        StopReason::Capped(error) => error,
        other => panic!("the driver stopped with {other:?}"),
    }
}

fn every_call_is_recorded_and_shown_as_the_agents_report(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let failing = |_: &Turn| {
        Err::<Value, _>(
            AgentError::fatal("no model").with_usage(Usage::tokens(1, 0).with_cost(0.1)),
        )
    };
    task.drive(costly_pair().executor(failing)).unwrap();
    let careless = |turn: &Turn| match turn.refusal() {
        None => Response::Text("Done!".to_owned()).with_usage(Usage::tokens(20, 2).with_cost(0.2)),
        Some(_) => costly(turn),
    };
    assert!(task.drive(Agents::new().executor(careless).reviewer(honest)).unwrap().is_complete());

    let mut totals = json!(task.progress().unwrap())["spent"].take();
    assert!(totals.as_object_mut().unwrap().remove("seconds").unwrap().is_f64());
    assert_eq!(
        totals,
        json!({ "calls": 5, "input_tokens": 121, "output_tokens": 12, "cost": 1.3, "calls_without_cost": 2 })
    );
    let calls = task.logged("call");
    mentions(&calls[0], &["executor gave no answer", "reports $0.10"]);
    mentions(&calls[1], &["refused", "20 tokens read"]);
    omits(&calls[3], "reports");
    for shown in [
        task.delivered(),
        task.progress().unwrap().card(200),
        task.report(ReportFormat::Markdown).unwrap(),
        task.report(ReportFormat::Html).unwrap(),
    ] {
        mentions(
            shown,
            &["5 agent calls", "the agents report", "1.30", "no cost was reported for 2 calls"],
        );
    }
}

fn an_answered_or_failed_call_takes_no_change_of_its_own(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.drive(costly_pair().executor(|_: &Turn| Err::<Value, _>("no model"))).unwrap();
    task.drive(costly_pair()).unwrap();
    let log = task.log().unwrap();
    let calls: Vec<_> = log.iter().filter(|line| line.kind == "call").collect();
    assert_eq!(calls.len(), 4);
    for call in calls {
        assert!(log.iter().any(|line| line.revision == call.revision && line.kind != "call"));
    }
}

fn a_call_that_outlasts_its_run_or_panics_is_recorded_too(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let faulty = |_: &Turn| -> Value { panic!("a faulty agent") };
    std::thread::scope(|threads| {
        threads.spawn(|| task.drive(costly_pair().executor(faulty))).join().unwrap_err();
    });
    eventually(|| spent(&task).calls == 1);

    let overtaken = |turn: &Turn| {
        scene.reopen(&task).cancel(&user(), "Not needed").unwrap();
        costly(turn)
    };
    task.drive(costly_pair().executor(overtaken)).unwrap();
    assert_eq!((spent(&task).calls, spent(&task).input_tokens), (2, Some(100)));
}

fn the_driver_stops_at_each_cap_until_a_user_renews_the_allowance(scene: &Scene) {
    for (cap, said) in
        [(json!({ "max_calls": 2 }), "max_calls"), (json!({ "max_cost": 1.5 }), "$2.00")]
    {
        scene.configure("spend", cap);
        let task = scene.autonomous(Flow::handoff());
        assert!(!task.renew_allowance(&user()).unwrap());
        let told = || scene.notices().iter().filter(|event| *event == "cap_reached").count();
        let told_before = told();
        for _ in 0..2 {
            mentions(capped(task.drive(costly_pair())), &[said]);
            assert_eq!((spent(&task).calls, told() - told_before), (2, 1));
        }
        mentions(task.progress().unwrap().card(200), &["a fresh allowance"]);
        task.refuses_call(WrongRole, |run| run.renew_allowance(&author()));
        assert!(task.renew_allowance(&user()).unwrap());
        assert!(task.drive(costly_pair()).unwrap().is_complete());
    }

    scene.configure("spend", json!({ "max_time": "1ms" }));
    let slow = |turn: &Turn| {
        std::thread::sleep(Duration::from_millis(2));
        honest(turn)
    };
    let task = scene.autonomous(Flow::handoff());
    mentions(capped(task.drive(costly_pair().executor(slow))), &["max_time"]);
    assert_eq!(spent(&task).calls, 1);
}

fn a_cap_also_stops_refused_replies_and_failures(scene: &Scene) {
    scene.configure("spend", json!({ "max_calls": 2 }));
    let task = scene.autonomous(Flow::handoff());
    capped(task.drive(costly_pair().executor(|_: &Turn| "Done!".to_owned())));
    assert_eq!(spent(&task).calls, 2);
    assert!(task.directive().claim().is_none());

    scene.configure("spend", json!({ "max_calls": 1 }));
    let limited =
        |_: &Turn| Err::<Value, _>(AgentError::transient("wait").with_retry_after(60 * MINUTE));
    capped(scene.autonomous(Flow::handoff()).drive(costly_pair().executor(limited)));
}

fn an_allowance_is_renewed_only_after_a_driver_has_stopped_at_the_cap(scene: &Scene) {
    scene.configure("spend", json!({ "max_calls": 1 }));
    let task = scene.autonomous(Flow::handoff());
    task.drive(costly_pair().only([Role::Executor])).unwrap();
    assert!(!task.renew_allowance(&user()).unwrap());
    capped(task.drive(costly_pair()));
}

fn only_launches_that_cost_something_count_against_the_default_cap(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    for _ in 0..8 {
        task.drive(costly_pair().executor(|_: &Turn| "Done!".to_owned())).unwrap();
    }
    assert_eq!(spent(&task).calls, 32);

    let down = "test -e ../is-up || { echo 'Invalid API key' >&2; exit 1; }";
    scene.configure("agents", json!({ "executor": { "run": down } }));
    let task = scene.autonomous(Flow::handoff());
    let drive = || task.drive(Agents::new().reviewer(honest));
    assert!(matches!(drive().unwrap().reason, StopReason::GaveUp(_)));
    scene.write("../is-up", "");
    for _ in 0..7 {
        assert!(matches!(drive().unwrap().reason, StopReason::GaveUp(_)));
    }
    mentions(capped(drive()), &["reached 30"]);
    assert_eq!(spent(&task).calls, 31);
}

fn a_parents_cap_covers_its_children_whoever_drives_them(scene: &Scene) {
    scene.without_work_folder();
    scene.configure("spend", json!({ "max_cost": 4 }));
    let parent = scene.autonomous(Flow::managed());
    let child = || {
        let options = StartOptions::new().parent(parent.id()).by(author());
        scene.reopen(&scene.start(Flow::handoff(), json!({}), options))
    };
    let (first, second) = (child(), child());
    assert!(first.drive(costly_pair()).unwrap().is_complete());
    mentions(capped(second.drive(costly_pair())), &[parent.id().as_str(), "$4.00"]);
    assert_eq!((spent(&second).calls, parent.spent_by_descendants().unwrap().calls), (1, 4));
    assert!(parent.renew_allowance(&user()).unwrap());
    assert!(second.drive(costly_pair()).unwrap().is_complete());
}

fn a_worker_never_renews_an_allowance_and_goes_on_when_a_user_has(scene: &Scene) {
    scene.configure("spend", json!({ "max_calls": 2 }));
    let (task, engine) = (scene.autonomous(Flow::handoff()), scene.engine());
    for _ in 0..2 {
        let summary = engine.worker().agents(|_| costly_pair()).run_until_idle().unwrap();
        assert_eq!((summary.set_aside[0].1.code(), spent(&task).calls), (LimitExceeded, 2));
    }

    let (stop, (events, received)) = (StopSignal::new(), mpsc::channel());
    let worker = engine.worker().agents(|_| costly_pair()).stopping_on(&stop);
    std::thread::scope(|threads| {
        threads.spawn(|| worker.on_event(move |event| _ = events.send(event)).run());
        let waits_for = |is_it: fn(&WorkerEvent) -> bool| {
            std::iter::from_fn(|| received.recv_timeout(MINUTE).ok()).any(|event| is_it(&event))
        };
        let was_set_aside = waits_for(|event| matches!(event, WorkerEvent::SetAside { .. }));
        let was_renewed = task.renew_allowance(&user());
        let has_ended = waits_for(|event| matches!(event, WorkerEvent::Ended { .. }));
        stop.stop();
        assert!(was_set_aside && was_renewed.unwrap() && has_ended);
    });
}

on_every_store!(
    every_call_is_recorded_and_shown_as_the_agents_report,
    an_answered_or_failed_call_takes_no_change_of_its_own,
    a_call_that_outlasts_its_run_or_panics_is_recorded_too,
    the_driver_stops_at_each_cap_until_a_user_renews_the_allowance,
    a_cap_also_stops_refused_replies_and_failures,
    an_allowance_is_renewed_only_after_a_driver_has_stopped_at_the_cap,
    only_launches_that_cost_something_count_against_the_default_cap,
    a_parents_cap_covers_its_children_whoever_drives_them,
    a_worker_never_renews_an_allowance_and_goes_on_when_a_user_has,
);
