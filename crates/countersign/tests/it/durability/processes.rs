//! Real processes on the file store. Each is this test binary again, running the test that started it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use countersign::{Agents, CheckSpec, Run, Turn, Utf8Path, Utf8PathBuf};

use super::{pick, story};
use crate::harness::*;

/// Set in a worker: the folder that holds the store, which is named after the flow.
const WORKER: &str = "COUNTERSIGN_TEST_WORKER";
const STEPS: usize = 8;
const FLOWS: [&str; 2] = ["robust-task", "task-breakdown"];

fn worker_store() -> Option<Utf8PathBuf> {
    std::env::var(WORKER).ok().map(Into::into)
}

fn spawn(test: &str, store: &Utf8Path) -> Child {
    Command::new(std::env::current_exe().unwrap())
        .args([&format!("durability::processes::{test}"), "--exact", "--nocapture"])
        .env(WORKER, store)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

fn report(what: impl std::fmt::Display) {
    println!("\nreport: {what}.");
}

/// The worker's whole reports, until it ends.
fn reports(worker: &mut Child) -> impl Iterator<Item = String> + use<> {
    let lines = BufReader::new(worker.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.filter_map(|line| Some(line.strip_prefix("report: ")?.strip_suffix('.')?.to_owned()))
}

/// Starts the store's one run, or finds it by its key.
fn the_run(engine: &Engine, store: &Utf8Path, options: StartOptions) -> Run {
    let criteria: Vec<_> = (1..=STEPS).map(|n| format!("Part {n} is there")).collect();
    let contract = draft(json!({ "goal": "Many parts", "criteria": criteria }));
    let flow = Flow::built_in(store.file_name().unwrap()).unwrap();
    engine.start(flow, contract, options.key("the run")).unwrap()
}

fn drive_to_the_end(engine: &Engine, store: &Utf8Path) -> Run {
    let options = StartOptions::autonomous().work_folder(store.with_file_name("work"));
    let run = the_run(engine, store, options.check("tests", CheckSpec::command("test -f s1.txt")));
    let honest = |turn: &Turn| honest_reply(turn.view());
    assert!(run.drive(Agents::new().executor(honest).reviewer(honest)).unwrap().is_complete());
    run
}

#[test]
fn a_run_survives_kill_9_at_random_moments() {
    if let Some(store) = worker_store() {
        let engine = Engine::open(&store).unwrap();
        let _subscription = engine.subscribe(|view| report(view.revision));
        drive_to_the_end(&engine, &store);
        return;
    }
    for (flow, seed) in FLOWS.into_iter().zip(0..) {
        let (scene, calm) = (Scene::new(Backend::Files), Scene::new(Backend::Files));
        let store = scene.root.join(flow);
        let mut kills = 0;
        let run = loop {
            let mut worker = spawn("a_run_survives_kill_9_at_random_moments", &store);
            let mut reports = reports(&mut worker);
            let mut told: Vec<_> =
                reports.by_ref().take(1 + pick(seed, 2 * kills, 3) as usize).collect();
            std::thread::sleep(Duration::from_micros(pick(seed, 2 * kills + 1, 4000)));
            worker.kill().unwrap();
            let exit = worker.wait().unwrap();
            told.extend(reports);

            let run = Engine::open(&store).unwrap().current_run().unwrap();
            let revision = run.view().unwrap().revision.0;
            assert!(told.iter().all(|told| told.parse::<u64>().unwrap() <= revision), "{told:?}");
            match exit.code() {
                None => kills += 1,
                Some(0) => break run,
                Some(_) => panic!("the worker failed after {kills} kills"),
            }
        };
        let found = run.verify().unwrap();
        assert!(kills > 0 && found.ok, "{found:?}");
        let never_killed = drive_to_the_end(&Engine::in_memory(), &calm.root.join(flow));
        assert_eq!(story(&run), story(&never_killed));
    }
}

#[test]
fn eight_processes_that_race_on_one_run_answer_each_directive_once() {
    if let Some(store) = worker_store() {
        report("ready");
        std::io::stdin().read_line(&mut String::new()).unwrap();
        let run = the_run(&Engine::open(&store).unwrap(), &store, StartOptions::autonomous());
        while let view = run.view().unwrap()
            && let Some(directive) = &view.directive
        {
            let actor = Actor::agent(&format!("{}-{}", directive.role, std::process::id()));
            match run.submit_json(&actor, &directive.ticket, &honest_reply(&view)) {
                Ok(_) => report(format_args!("{} {}", view.run, directive.ticket)),
                Err(error) => assert_eq!(error.code(), TicketConflict, "{error}"),
            }
        }
        return;
    }
    for flow in FLOWS {
        let scene = Scene::new(Backend::Files);
        let store = scene.root.join(flow);
        let mut workers = [(); 8].map(|()| {
            spawn("eight_processes_that_race_on_one_run_answer_each_directive_once", &store)
        });
        let mut reports = workers.each_mut().map(reports);
        reports.iter_mut().for_each(|reports| assert_eq!(reports.next().unwrap(), "ready"));
        workers.iter_mut().for_each(|worker| drop(worker.stdin.take()));
        let mut answered: Vec<_> = reports.into_iter().flatten().collect();
        assert!(workers.iter_mut().all(|worker| worker.wait().unwrap().success()));

        let run = Engine::open(&store).unwrap().current_run().unwrap();
        let alone = Task(the_run(&Engine::in_memory(), &store, StartOptions::autonomous()));
        let directives = alone.route_to("ended complete").len();
        assert_eq!(answered.len(), directives);
        answered.sort();
        answered.dedup();
        assert_eq!((answered.len(), story(&run)), (directives, story(&alone)));
        let found = run.verify().unwrap();
        assert!(found.ok, "{found:?}");
    }
}
