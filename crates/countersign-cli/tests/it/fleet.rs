//! Four workers on one PostgreSQL, while workers are killed and the server is restarted.
//! `COUNTERSIGN_LONG=1` makes it 1,000 runs.

use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use countersign::{ContractDraft, Engine, Filter, Flow, Project as Folder, Run, StartOptions};

use crate::project::{Project, eventually};

/// Keeps the test below from restarting the server under another.
pub fn hold_the_server() -> MutexGuard<'static, ()> {
    static SERVER: Mutex<()> = Mutex::new(());
    SERVER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the worker however the test ends.
struct Worker(Child);

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn postgres() {
    let _server = hold_the_server();
    let total = if std::env::var_os("COUNTERSIGN_LONG").is_some() { 1000 } else { 40 };
    let url = std::env::var("COUNTERSIGN_TEST_POSTGRES").expect("run this under .ci/postgres");
    let restart = std::env::var("COUNTERSIGN_TEST_POSTGRES_RESTART").unwrap();
    // The runs share a work folder, so their executors change nothing in it.
    // Only one worker at a time has agents in that folder, so a kill at random may miss every claim.
    // The first executor therefore hangs until its worker is killed.
    let project = Project::with_agents(
        "on_execute() { if mkdir ../hung 2>/dev/null; then sleep 300; fi; say_done; }",
    );
    project.write("greeting.txt", "hello\n");
    let folder = Folder::discover(project.path(".").as_path().try_into().unwrap()).unwrap();
    let engine = Engine::builder().project(&folder).store_at(&url).build().unwrap();
    let start = |number| {
        let contract = ContractDraft::new(format!("Greet {number}")).criterion("Hello");
        engine.start(Flow::robust_task(), contract, StartOptions::new()).unwrap()
    };
    let runs: Vec<Run> = (0..total).map(start).collect();

    let hire = || {
        let mut worker = project.command("work --claim-time 10s");
        Worker(
            worker
                .env("COUNTERSIGN_STORE", &url)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    };
    let first_workers = [(); 4].map(|()| hire());
    let (mut ended, mut kills, mut restarts, mut progressed) = (0, 0, 0, Instant::now());
    let started = Instant::now();
    eventually("an executor hangs", || project.path("../hung").exists());
    drop(first_workers);
    let mut workers = [(); 4].map(|()| hire());
    while ended < total {
        std::thread::sleep(Duration::from_millis(100));
        while runs.get(ended).is_some_and(|run| run.view().is_ok_and(|view| view.result.is_some()))
        {
            (ended, progressed) = (ended + 1, Instant::now());
        }
        // Faults follow the work done, so a slow machine meets as many as a quick one.
        let launches = project.read("../calls").lines().count();
        if launches > (kills + 1) * 25.max(total / 10) {
            workers[kills % 4] = hire();
            (kills, progressed) = (kills + 1, Instant::now());
        }
        if restarts < 2 && launches > (restarts + 1) * total * 2 {
            assert!(Command::new(&restart).status().unwrap().success());
            restarts += 1;
        }
        assert!(progressed.elapsed() < Duration::from_secs(300), "stuck after {ended} runs");
    }
    let took = started.elapsed();
    drop(workers);

    let mut takeovers = 0;
    for run in &runs {
        assert!(run.verify().unwrap().is_complete(), "{}", run.id());
        let log = run.log().unwrap();
        let count = |kind| log.iter().filter(|line| line.kind == kind).count();
        assert_eq!(
            ["plan", "evidence", "verdict", "accepted", "summary", "ended"].map(count),
            [1, 1, 2, 1, 1, 1],
            "{}",
            run.id()
        );
        takeovers += count("taken_over");
    }
    assert!(engine.list(&Filter::live().work_folder(&folder.work_folder)).unwrap().is_empty());
    assert!(
        kills >= 4 && restarts == 2 && takeovers > 0,
        "{kills} kills, {restarts} restarts, {takeovers} takeovers"
    );
    println!(
        "{total} runs in {took:.0?}: {kills} kills, {restarts} restarts, {takeovers} takeovers"
    );
}
