//! The seams for a program that embeds the engine: its launcher, its errors, its checks and its streams.

use std::cell::RefCell;
use std::error::Error as _;
use std::sync::{Arc, Mutex};

use countersign::agents::Usage;
use countersign::checks::AsyncCheckRequest;
use countersign::launch::{Launch, LaunchEnd, Launcher, LocalLauncher, Purpose};
use countersign::{
    AgentError, Agents, AsyncAgents, CheckReport, CheckSpec, CommandLine, DriveEvent, Filter,
    Response, StopReason, Turn,
};

use crate::harness::*;

fn start_on(scene: &Scene, engine: &Engine) -> Task {
    scene
        .task(engine.start(Flow::handoff(), draft(contract()), StartOptions::autonomous()).unwrap())
}

fn honest_pair<'a>() -> Agents<'a> {
    let honest = |turn: &Turn| honest_reply(turn.view());
    Agents::new().executor(honest).reviewer(honest)
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap()
}

fn a_launcher_gets_every_command_and_can_wrap_it(scene: &Scene) {
    scene.check("tests", CheckSpec::command(r#"test "$INSIDE" = box"#));
    scene.configure("agents", json!({ "reviewer": { "run": "no-such-program" } }));
    let launched = Arc::new(Mutex::new(Vec::new()));
    let log = launched.clone();
    let launcher = move |launch: &Launch<'_>| {
        if launch.purpose == Purpose::Agent(Role::Reviewer) {
            log.lock().unwrap().push("reviewer".to_owned());
            let output = pass().to_string();
            return LaunchEnd::Exited { status: 0, output, errors: String::new() };
        }
        let Purpose::Check(name) = launch.purpose else { panic!("{:?}", launch.purpose) };
        log.lock().unwrap().push(name.to_string());
        let wrapper = ["env", "INSIDE=box"].map(str::to_owned).to_vec();
        let command = CommandLine::Arguments([wrapper, launch.arguments()].concat());
        let mut wrapped = *launch;
        wrapped.command = &command;
        LocalLauncher.launch(&wrapped)
    };
    let task = start_on(scene, &scene.builder().launcher(launcher).build().unwrap());
    let honest = |turn: &Turn| honest_reply(turn.view());
    assert!(task.drive(Agents::new().executor(honest).coordinator(honest)).unwrap().is_complete());
    assert_eq!(*launched.lock().unwrap(), ["tests", "tests", "reviewer"]);
}

fn the_driver_waits_as_long_as_an_agent_asks_or_gives_up_at_once(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let limited = |time| AgentError::fatal("slow down").with_retry_after(time);
    let (stop, waits) = (countersign::StopSignal::new(), RefCell::new(Vec::new()));
    let agents = honest_pair().executor(|_: &Turn| Err::<Value, _>(limited(10 * MINUTE)));
    let agents = agents.on_event(|event| {
        if let DriveEvent::Retrying { after, .. } = event {
            waits.borrow_mut().push(after);
            stop.stop();
        }
    });
    let stopped = task.stopping_on(&stop).drive(agents).unwrap();
    assert!(matches!(stopped.reason, StopReason::Interrupted));
    assert_eq!(*waits.borrow(), [10 * MINUTE]);

    // It is a standard error, so it survives a box, and is the source of the driver's error.
    let boxed =
        |_: &Turn| -> Result<Value, Box<dyn std::error::Error>> { Err(limited(10 * MINUTE))? };
    let stopped = task.drive(honest_pair().executor(boxed).retry_for(MINUTE)).unwrap();
    let StopReason::GaveUp(error) = stopped.reason else { panic!("{:?}", stopped.reason) };
    assert_eq!(error.source().unwrap().downcast_ref(), Some(&limited(10 * MINUTE)));
}

fn usage_is_passed_on_even_when_the_reply_is_refused(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let executor = |turn: &Turn| match turn.refusal() {
        None => Response::Text("All done!".to_owned()).with_usage(Usage::tokens(900, 3)),
        Some(_) => {
            mentions(turn.prompt(100_000), &["> All done!"]);
            Response::Json(honest_reply(turn.view()))
                .with_usage(Usage::tokens(1000, 80).with_cost(0.5))
        }
    };
    let reports = RefCell::new(Vec::new());
    let agents = honest_pair().executor(executor).on_event(|event| {
        if let DriveEvent::Answered { agent: Role::Executor, usage, .. } = event {
            reports.borrow_mut().push(usage);
        }
    });
    assert!(task.drive(agents).unwrap().is_complete());
    assert_eq!(*reports.borrow(), [Usage::tokens(900, 3), Usage::tokens(1000, 80).with_cost(0.5)]);
}

fn a_whole_run_can_be_async(scene: &Scene) {
    let check = |request: AsyncCheckRequest| async move {
        tokio::time::sleep(Duration::from_millis(1)).await;
        match request.work_folder {
            Some(folder) if folder.join("task.txt").exists() => CheckReport::Passed("seen".into()),
            _ => CheckReport::Failed("task.txt is missing".into()),
        }
    };
    mentions(refused(scene.builder().async_check("seen", check).build(), InvalidInput), &["tokio"]);

    let run = runtime().block_on(async {
        let engine = scene.builder().async_check("seen", check).build().unwrap();
        let start = |engine: &Engine| {
            engine.start(Flow::handoff(), draft(contract()), StartOptions::autonomous())
        };
        let run = engine.unblock(start).await.unwrap();
        let agent = |turn: Turn| async move {
            assert_eq!(turn.prompt_async(50_000).await?, turn.prompt(50_000));
            Ok::<_, AgentError>(honest_reply(turn.view()))
        };
        let stop = run.drive_async(AsyncAgents::new().executor(agent).reviewer(agent)).await;
        assert!(stop.unwrap().is_complete());
        assert_eq!(engine.unblock(|engine| engine.list(&Filter::all())).await.unwrap().len(), 1);
        run
    });
    assert_eq!(run.check_output("seen").unwrap(), "seen");
}

fn an_async_check_is_dropped_when_its_time_is_up(scene: &Scene) {
    scene.check("hangs", serde_json::from_value(json!({ "timeout": "1s" })).unwrap());
    let held_by_the_future = Arc::new(());
    let weak = Arc::downgrade(&held_by_the_future);
    let check = move |_: AsyncCheckRequest| {
        let held = weak.upgrade();
        async move {
            let _held = held;
            std::future::pending().await
        }
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let engine = runtime.block_on(async { scene.builder().async_check("hangs", check).build() });
    let task = start_on(scene, &engine.unwrap());
    let view = task.now();
    let ticket = view.directive.as_ref().unwrap().ticket;
    task.submit_json(&author(), &ticket, &honest_reply(&view)).unwrap();
    mentions(task.awaits("repair task").directive().prompt(50_000), &["hangs", "time"]);
    eventually(|| Arc::strong_count(&held_by_the_future) == 1);
}

fn an_engines_stream_gives_a_slow_reader_the_latest_view_of_each_run(scene: &Scene) {
    let engine = scene.engine();
    let (mut changes, mut strangers) = (engine.changes(), engine.for_owner("stranger").changes());
    let (first, second) = (start_on(scene, &engine), start_on(scene, &engine));
    assert!(first.drive(honest_pair()).unwrap().is_complete());
    let views = [changes.blocking_recv(), runtime().block_on(changes.recv())];
    assert_eq!(
        views.map(|view| json!(view.unwrap().unwrap())),
        [json!(first.now()), json!(second.now())]
    );

    let theirs = start_on(scene, &engine.for_owner("stranger"));
    assert_eq!(strangers.blocking_recv().unwrap().unwrap().run, *theirs.id());
}

fn a_runs_stream_follows_another_engine_to_the_end(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    let mut changes = scene.reopen(&task).changes();
    let mut revisions = vec![changes.blocking_recv().unwrap().unwrap().revision];
    let run = task.0.clone();
    let driver = std::thread::spawn(move || run.drive(honest_pair()).unwrap());
    runtime().block_on(async {
        while let Some(view) = changes.recv().await {
            revisions.push(view.unwrap().revision);
        }
    });
    assert!(revisions.is_sorted_by(|earlier, later| earlier < later), "{revisions:?}");
    assert_eq!(revisions.last(), Some(&driver.join().unwrap().view.revision));
}

on_every_store!(
    a_launcher_gets_every_command_and_can_wrap_it,
    the_driver_waits_as_long_as_an_agent_asks_or_gives_up_at_once,
    usage_is_passed_on_even_when_the_reply_is_refused,
    a_whole_run_can_be_async,
    an_engines_stream_gives_a_slow_reader_the_latest_view_of_each_run,
    a_runs_stream_follows_another_engine_to_the_end,
);

#[test]
fn an_async_check_that_hangs_is_dropped() {
    an_async_check_is_dropped_when_its_time_is_up(&Scene::new(Backend::memory()));
}
