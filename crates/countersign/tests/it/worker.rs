//! The worker: many runs, a few jobs, and runs that go wrong.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};

use countersign::worker::{Summary, Worker, WorkerEvent};
use countersign::{AgentError, Agents, DriveEvent, Run, StopSignal, Turn};

use crate::harness::*;

on_every_store!(
    two_workers_share_the_runs_and_repeat_nothing,
    a_worker_takes_only_the_roles_that_it_is_given_and_can_fill,
    woken_runs_are_driven_on_so_many_jobs_and_no_others_are,
    stopping_releases_the_claim_and_the_next_worker_goes_on,
    a_failing_agent_holds_up_no_other_run_and_a_wake_does_not_hurry_it,
    an_agents_time_to_recover_runs_out_across_jobs,
    a_run_that_is_set_aside_stays_so_until_it_is_woken,
    a_panic_sets_only_its_own_run_aside,
    a_wake_during_a_job_is_answered_by_a_later_job,
);

fn start(scene: &Scene, engine: &Engine, options: StartOptions) -> Run {
    // Runs that go on side by side would otherwise see each other's files change.
    assert!(!scene.has_work_folder());
    engine.start(Flow::robust_task(), draft(contract()), options).unwrap()
}

/// An engine, and this many autonomous runs in it.
fn runs<const N: usize>(scene: &Scene) -> (Engine, [Run; N]) {
    scene.without_work_folder();
    let engine = scene.engine();
    let runs = [(); N].map(|()| start(scene, &engine, StartOptions::autonomous()));
    (engine, runs)
}

fn honest(turn: &Turn) -> Value {
    honest_reply(turn.view())
}

fn honest_agents<'a>(_: &Run) -> Agents<'a> {
    Agents::new().executor(honest).reviewer(honest)
}

fn at(run: &Run) -> String {
    position(&run.view().unwrap())
}

/// Runs `worker` on a thread during `meanwhile`, and then stops it, also if an assertion fails.
fn while_running(worker: Worker<'_>, meanwhile: impl FnOnce()) -> Summary {
    struct StopOnDrop(StopSignal);

    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            self.0.stop();
        }
    }

    std::thread::scope(|threads| {
        let stop = StopOnDrop(StopSignal::new());
        let worker = worker.stopping_on(&stop.0);
        let working = threads.spawn(|| worker.run());
        meanwhile();
        drop(stop);
        working.join().unwrap()
    })
}

fn two_workers_share_the_runs_and_repeat_nothing(scene: &Scene) {
    let (_, runs) = runs::<6>(scene);
    let tickets = Mutex::new(Vec::new());
    let work = |engine: Engine| {
        let worker = engine.worker().jobs(2).agents(honest_agents).on_event(|event| {
            if let WorkerEvent::Driving { event: DriveEvent::Calling { directive, .. }, .. } = event
            {
                tickets.lock().unwrap().push(directive.ticket.to_string());
            }
        });
        worker.run_until_idle().unwrap()
    };
    let summaries = std::thread::scope(|threads| {
        let engine = scene.engine();
        let other = threads.spawn(move || work(engine));
        [work(scene.engine()), other.join().unwrap()]
    });

    assert!(summaries.iter().all(|summary| summary.set_aside.is_empty()), "{summaries:?}");
    assert!(runs.iter().all(|run| at(run) == "ended complete"));
    let mut tickets = tickets.into_inner().unwrap();
    let calls = tickets.len();
    tickets.sort();
    tickets.dedup();
    assert!(calls > runs.len());
    assert_eq!(tickets.len(), calls, "a directive was given out twice");
}

fn a_worker_takes_only_the_roles_that_it_is_given_and_can_fill(scene: &Scene) {
    let (engine, [run]) = runs(scene);
    let work = |worker: Worker<'_>| {
        let summary = worker.run_until_idle().unwrap();
        assert!(summary.set_aside.is_empty(), "{summary:?}");
        at(&run)
    };
    let at_first = at(&run);
    assert_eq!(work(engine.worker()), at_first);
    assert_eq!(work(engine.worker().agents(honest_agents).roles([Role::Reviewer])), at_first);
    assert_eq!(
        work(engine.worker().agents(|run| honest_agents(run).only([Role::Reviewer]))),
        at_first
    );
    assert_eq!(work(engine.worker().agents(|_| Agents::new().executor(honest))), "review plan");
    assert_eq!(work(engine.worker().agents(honest_agents).roles([Role::Reviewer])), "execute s1");
}

fn woken_runs_are_driven_on_so_many_jobs_and_no_others_are(scene: &Scene) {
    const JOBS: usize = 2;
    let (engine, [parent]) = runs(scene);
    let child = || StartOptions::autonomous().parent(parent.id()).by(user());
    let children = [(); 5].map(|()| start(scene, &engine, child()));
    let parent_before = parent.view().unwrap().revision;
    let at_once = AtomicUsize::new(0);
    let most_at_once = AtomicUsize::new(0);
    let counting = |turn: &Turn| {
        most_at_once.fetch_max(at_once.fetch_add(1, SeqCst) + 1, SeqCst);
        eventually(|| most_at_once.load(SeqCst) >= JOBS);
        at_once.fetch_sub(1, SeqCst);
        honest(turn)
    };
    let mut ended = Vec::new();
    let worker = engine
        .worker()
        .only_when_woken()
        .jobs(JOBS)
        .agents(|_| Agents::new().executor(counting).reviewer(counting))
        .on_event(|event| {
            if let WorkerEvent::Ended { view } = event {
                ended.push(view);
            }
        });
    for child in &children {
        worker.waker().wake(child);
    }

    assert_eq!(worker.run_until_idle().unwrap().ended, children.len());
    assert_eq!(ended.iter().filter(|view| view.is_complete()).count(), children.len());
    assert_eq!(most_at_once.load(SeqCst), JOBS);
    assert_eq!(parent.view().unwrap().revision, parent_before);
}

fn stopping_releases_the_claim_and_the_next_worker_goes_on(scene: &Scene) {
    let (engine, [run]) = runs(scene);
    let is_claimed = || run.view().unwrap().directive.unwrap().claim().is_some();
    let slow = |turn: &Turn| -> Result<Value, AgentError> {
        turn.stop().wait(MINUTE);
        Err(AgentError::transient("it was stopped"))
    };
    let worker = engine.worker().agents(|_| Agents::new().executor(slow));
    let summary = while_running(worker, || eventually(is_claimed));

    assert_eq!((summary.ended, summary.set_aside.len()), (0, 0));
    assert!(!is_claimed());
    assert_eq!(engine.worker().agents(honest_agents).run_until_idle().unwrap().ended, 1);
}

fn a_failing_agent_holds_up_no_other_run_and_a_wake_does_not_hurry_it(scene: &Scene) {
    let (engine, [failing, good]) = runs(scene);
    let calls = AtomicUsize::new(0);
    let limited = |_: &Turn| -> Result<Value, AgentError> {
        calls.fetch_add(1, SeqCst);
        Err(AgentError::transient("rate limit").with_retry_after(60 * MINUTE))
    };
    let worker = engine.worker().only_when_woken().agents(|run| {
        if run.id() == failing.id() {
            Agents::new().executor(limited).reviewer(honest)
        } else {
            honest_agents(run)
        }
    });
    let waker = worker.waker();
    while_running(worker, || {
        waker.wake(&failing);
        eventually(|| calls.load(SeqCst) == 1);
        // Woken runs go in order on the one job, so a second call would come before the good run's end.
        waker.wake(&failing);
        waker.wake(&good);
        eventually(|| at(&good) == "ended complete");
        assert_eq!(calls.load(SeqCst), 1);

        // Once someone else has answered, the back-off does not hold up the next directive.
        let view = failing.view().unwrap();
        let ticket = view.directive.as_ref().unwrap().ticket;
        failing.submit_json(&author(), &ticket, &honest_reply(&view)).unwrap();
        waker.wake(&failing);
        eventually(|| at(&failing) == "execute s1");
    });
}

fn an_agents_time_to_recover_runs_out_across_jobs(scene: &Scene) {
    let (engine, [run]) = runs(scene);
    let down = |_: &Turn| -> Result<Value, AgentError> { Err(AgentError::transient("overloaded")) };
    let patience = Duration::from_millis(100);
    let worker = engine.worker().agents(|_| Agents::new().executor(down).retry_for(patience));

    let summary = worker.run_until_idle().unwrap();
    let [(id, error)] = &summary.set_aside[..] else { panic!("{summary:?}") };
    assert_eq!(id, run.id());
    mentions(error, &["gave no answer", "overloaded"]);
}

fn a_run_that_is_set_aside_stays_so_until_it_is_woken(scene: &Scene) {
    let (engine, [run]) = runs(scene);
    let calls = AtomicUsize::new(0);
    let fails_once = |turn: &Turn| {
        if turn.run() == run.id() && calls.fetch_add(1, SeqCst) == 0 {
            return Err(AgentError::fatal("no key"));
        }
        Ok(honest(turn))
    };
    let (set_aside, reports) = mpsc::channel();
    let worker = engine
        .worker()
        .agents(|_| Agents::new().executor(fails_once).reviewer(honest))
        .on_event(move |event| {
            if let WorkerEvent::SetAside { error, .. } = event {
                set_aside.send(error).unwrap();
            }
        });
    let waker = worker.waker();
    let summary = while_running(worker, || {
        mentions(reports.recv_timeout(MINUTE).unwrap(), &["no key"]);
        // The search that finds this run passes over the other.
        let later = start(scene, &engine, StartOptions::autonomous());
        eventually(|| at(&later) == "ended complete");
        assert_eq!(calls.load(SeqCst), 1);

        let (done, result) = mpsc::channel();
        waker.wake_and_then(&run, move |result| done.send(result).unwrap());
        result.recv_timeout(MINUTE).unwrap().unwrap();
        assert_eq!(at(&run), "ended complete");
    });
    assert_eq!((summary.ended, summary.set_aside.len()), (2, 0));
}

fn a_panic_sets_only_its_own_run_aside(scene: &Scene) {
    let (engine, [broken, good]) = runs(scene);
    let worker = engine.worker().agents(|run| {
        assert!(run.id() != broken.id(), "a scripted panic");
        honest_agents(run)
    });

    let summary = worker.run_until_idle().unwrap();
    let [(id, error)] = &summary.set_aside[..] else { panic!("{summary:?}") };
    assert_eq!(id, broken.id());
    mentions(error, &["panicked"]);
    assert_eq!(at(&good), "ended complete");
}

fn a_wake_during_a_job_is_answered_by_a_later_job(scene: &Scene) {
    let (engine, [run]) = runs(scene);
    let jobs = AtomicUsize::new(0);
    let (done, positions) = mpsc::channel();
    let worker = engine.worker().only_when_woken();
    let waker = worker.waker();
    waker.wake(&run);
    let worker = worker.agents(|run| {
        if jobs.fetch_add(1, SeqCst) > 0 {
            return honest_agents(run);
        }
        // The first job does nothing, as if it had read the run just before a move.
        let done = done.clone();
        let woken = run.clone();
        waker.wake_and_then(run, move |_| done.send(at(&woken)).unwrap());
        Agents::new()
    });

    worker.run_until_idle().unwrap();
    assert_eq!(positions.try_recv().unwrap(), "ended complete");
}
