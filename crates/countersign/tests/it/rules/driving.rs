//! `drive`, with scripted agents.

use std::cell::{Cell, RefCell};

use countersign::{Activity, AgentError, Agents, DriveEvent, StopReason, StopSignal, Turn};

use crate::harness::*;

fn honest(turn: &Turn) -> Value {
    honest_reply(turn.view())
}

fn honest_pair<'a>() -> Agents<'a> {
    Agents::new().executor(honest).reviewer(honest)
}

#[track_caller]
fn gave_up(task: &Task, agents: Agents<'_>) -> countersign::Error {
    match task.drive(agents).unwrap().reason {
        StopReason::GaveUp(error) => error,
        other => panic!("the driver stopped with {other:?}"),
    }
}

fn closures_carry_a_run_from_intake_to_its_delivery(scene: &Scene) {
    scene.check("tests", sh("test -f s2.txt"));
    let task = scene.try_start_from(Flow::robust_task(), json!({}), StartOptions::new()).unwrap();
    let chatty = |turn: &Turn| format!("I looked at it.\n```json\n{}\n```\n", honest(turn));
    assert!(task.drive(Agents::new().executor(honest).reviewer(chatty)).unwrap().is_complete());
    mentions(task.delivered(), &["Independence: launched"]);
    assert!(matches!(task.drive(Agents::new()).unwrap().reason, StopReason::Ended));
}

fn each_directive_goes_to_its_role_or_to_the_one_that_stands_in(scene: &Scene) {
    let calls = RefCell::new(Vec::new());
    let watch = |event| {
        if let DriveEvent::Calling { agent, directive } = event {
            calls.borrow_mut().push(format!("{agent}: {}", directive.activity));
        }
    };
    scene.autonomous(Flow::handoff()).drive(honest_pair().on_event(watch)).unwrap();
    assert_eq!(calls.take(), ["executor: execute", "reviewer: review", "reviewer: accept"]);
    scene
        .autonomous(Flow::handoff())
        .drive(honest_pair().coordinator(honest).on_event(watch))
        .unwrap();
    assert_eq!(calls.take()[2], "coordinator: accept");
    scene
        .autonomous(Flow::quick_task())
        .drive(honest_pair().planner(honest).on_event(watch))
        .unwrap();
    assert_eq!(calls.take()[..2], ["planner: plan", "executor: execute"]);
}

fn the_driver_stops_for_a_user_a_controller_or_a_role_that_it_leaves_alone(scene: &Scene) {
    let stops = |task: &Task, agents, at| {
        assert!(matches!(task.drive(agents).unwrap().reason, StopReason::Waiting));
        task.awaits(at);
    };
    let task = scene.interactive(Flow::robust_task());
    stops(&task, honest_pair(), "approve plan");
    stops(task.comply(), Agents::new().executor(honest).only([Role::Executor]), "review s1");
    assert!(task.drive(honest_pair()).unwrap().is_complete());

    let task = scene.autonomous(Flow::managed());
    stops(&task, Agents::new().reviewer(honest), "control");
    assert!(task.comply().drive(Agents::new().reviewer(honest)).unwrap().is_complete());
}

fn a_lazy_executor_is_driven_to_an_incomplete_end(scene: &Scene) {
    scene.check("tests", sh("false"));
    let lazy = |turn: &Turn| match turn.activity {
        Activity::Execute => claim_of_success(turn.view()),
        Activity::Repair => {
            with(claim_of_success(turn.view()), json!({ "outside_change": "Trust me" }))
        }
        _ => honest(turn),
    };
    let task = scene.autonomous(Flow::handoff());
    task.drive(Agents::new().executor(lazy).reviewer(|_: &Turn| -> Value { unreachable!() }))
        .unwrap();
    task.ended("incomplete");
    assert_eq!(scene.times_run("tests"), 3);
}

fn a_refused_reply_goes_back_with_its_problems_three_times_at_most(scene: &Scene) {
    let (task, calls) = (scene.autonomous(Flow::handoff()), Cell::new(0));
    let careless = |turn: &Turn| {
        if calls.replace(calls.get() + 1) > 0 {
            mentions(turn.prompt(32 << 10), &["was refused", "sumary"]);
        }
        json!({ "outcome": "done", "sumary": "Did it" })
    };
    mentions(gave_up(&task, honest_pair().executor(careless)), &["sumary"]);
    assert_eq!((calls.get(), task.left(Counter::Retries)), (4, 3));
    assert_eq!(scene.notices(), ["driver_gave_up"]);

    let learning =
        |turn: &Turn| turn.refusal().map_or("All done!".to_owned(), |_| honest(turn).to_string());
    assert!(task.drive(honest_pair().executor(learning)).unwrap().is_complete());
}

fn a_failure_spends_no_budget_and_only_a_transient_one_is_tried_again(scene: &Scene) {
    let (task, calls) = (scene.autonomous(Flow::handoff()), Cell::new(0));
    let budgets = task.now().budgets_left();
    let failing = |error: AgentError| {
        let calls = &calls;
        move |_: &Turn| {
            calls.set(calls.get() + 1);
            Err::<Value, _>(error.clone())
        }
    };
    mentions(
        gave_up(&task, honest_pair().executor(failing(AgentError::fatal("no model")))),
        &["no model"],
    );
    assert_eq!(calls.take(), 1);
    let patient = || honest_pair().retry_for(Duration::from_millis(200));
    mentions(
        gave_up(&task, patient().executor(failing(AgentError::transient("rate limit")))),
        &["rate limit"],
    );
    assert_eq!(calls.take(), 2);
    assert_eq!(task.awaits("execute task").now().budgets_left(), budgets);

    let recovering = |turn: &Turn| {
        assert!(turn.interrupted);
        if calls.replace(1) == 0 {
            Err(AgentError::transient("rate limit"))
        } else {
            Ok(honest(turn))
        }
    };
    assert!(task.drive(patient().executor(recovering)).unwrap().is_complete());
}

fn a_role_that_nobody_fills_is_refused_before_any_work(scene: &Scene) {
    let lacks = |terms, agents, role| {
        let task = scene.autonomous_with(Flow::handoff(), terms);
        mentions(task.refuses_call(Unavailable, |run| run.drive(agents)), &[role]);
    };
    let unreviewed = || Agents::new().executor(honest).coordinator(honest);
    scene.check("tests", sh("true"));
    lacks(json!({}), Agents::new().reviewer(honest), "executor");
    lacks(json!({}), unreviewed(), "reviewer");
    lacks(json!({ "risk": "critical" }), honest_pair(), "coordinator");
    lacks(json!({ "risk": "low", "checks": [] }), unreviewed(), "reviewer");
    let low = scene.autonomous_with(Flow::handoff(), json!({ "risk": "low" }));
    assert!(low.drive(unreviewed()).unwrap().is_complete());
}

fn the_stop_signal_ends_a_check_and_leaves_the_run_resumable(scene: &Scene) {
    scene.check("slow", sh("test -f ../quick || sleep 600"));
    let (task, signal) = (scene.autonomous(Flow::handoff()), StopSignal::new());
    std::thread::scope(|threads| {
        let driver = threads.spawn(|| task.stopping_on(&signal).drive(honest_pair()).unwrap());
        eventually(|| scene.times_run("slow") == 1);
        signal.stop();
        assert!(matches!(driver.join().unwrap().reason, StopReason::Interrupted));
    });
    assert!(task.awaits("check task").directive().interrupted);
    scene.write("../quick", "");
    assert!(task.drive(honest_pair()).unwrap().is_complete());
}

fn an_agent_is_told_to_stop_when_the_run_moves_on(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let overtaken = |turn: &Turn| {
        scene.reopen(&task).cancel(&user(), "Not needed").unwrap();
        assert!(turn.stop().wait(MINUTE));
        honest(turn)
    };
    task.drive(honest_pair().executor(overtaken)).unwrap();
    assert!(task.ended("cancelled").logged("evidence").is_empty());
}

fn an_agent_that_panics_leaves_the_run_to_the_next_driver(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let faulty = |_: &Turn| -> Value { panic!("a faulty agent") };
    let driven = std::thread::scope(|threads| {
        threads.spawn(|| task.drive(honest_pair().executor(faulty))).join()
    });
    assert!(driven.is_err());
    assert!(task.drive(honest_pair()).unwrap().is_complete());
}

fn drivers_that_share_a_run_never_do_the_same_work(scene: &Scene) {
    scene.check("tests", sh("true"));
    let task = scene.autonomous(Flow::robust_task());
    task.claim(&lead(), &task.ticket(), MINUTE).unwrap();
    assert!(matches!(
        task.drive(honest_pair().leave_claimed()).unwrap().reason,
        StopReason::Claimed
    ));
    scene.let_pass(MINUTE);

    let count_calls = |task: Task| {
        let calls = Cell::new(0);
        let count = |event| {
            if matches!(event, DriveEvent::Calling { .. }) {
                calls.set(calls.get() + 1);
            }
        };
        assert!(task.drive(honest_pair().on_event(count)).unwrap().is_complete());
        calls.get()
    };
    let drivers = [(); 3]
        .map(|()| scene.reopen(&task))
        .map(|task| std::thread::spawn(move || count_calls(task)));
    assert_eq!(drivers.map(|driver| driver.join().unwrap()).iter().sum::<u32>(), 8);
    assert_eq!(scene.times_run("tests"), 1);
}

fn pinned_commands_fill_the_roles_that_no_closure_does(scene: &Scene) {
    let reviewer = r#"grep -q 'Readable slugs' && test -s "$COUNTERSIGN_DIRECTIVE" && echo '{"verdict": "pass", "summary": "Fine"}'"#;
    scene.configure("agents", json!({ "reviewer": { "run": reviewer, "retry_for": "1ms" } }));
    assert!(
        scene
            .autonomous(Flow::quick_task())
            .drive(Agents::new().executor(honest))
            .unwrap()
            .is_complete()
    );

    scene.configure("agents", json!({ "executor": { "run": "./no-such-program" } }));
    let task = scene.autonomous(Flow::quick_task());
    mentions(gave_up(&task, Agents::new().reviewer(honest)), &["could not start"]);
}

on_every_store!(
    closures_carry_a_run_from_intake_to_its_delivery,
    each_directive_goes_to_its_role_or_to_the_one_that_stands_in,
    the_driver_stops_for_a_user_a_controller_or_a_role_that_it_leaves_alone,
    a_lazy_executor_is_driven_to_an_incomplete_end,
    a_refused_reply_goes_back_with_its_problems_three_times_at_most,
    a_failure_spends_no_budget_and_only_a_transient_one_is_tried_again,
    a_role_that_nobody_fills_is_refused_before_any_work,
    the_stop_signal_ends_a_check_and_leaves_the_run_resumable,
    an_agent_is_told_to_stop_when_the_run_moves_on,
    an_agent_that_panics_leaves_the_run_to_the_next_driver,
    drivers_that_share_a_run_never_do_the_same_work,
    pinned_commands_fill_the_roles_that_no_closure_does,
);
