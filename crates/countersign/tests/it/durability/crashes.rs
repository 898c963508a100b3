//! Whole runs on a simulated disk, with each kind of fault at each I/O point.
//!
//! The long run: `COUNTERSIGN_LONG=1 cargo test -p countersign --test it crashes -- --nocapture`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use countersign::store::FileStore;
use countersign::{CheckReport, CheckRequest, Filter, Result, Revision, RunId, Subject};
use countersign_store::{Fault, SimDisk};

use super::{pick, story};
use crate::harness::*;

const FAULTS: [Fault; 3] = [Fault::Fail, Fault::Kill, Fault::PowerCut];
const LONG_RUN_POINTS: u64 = 10_000;

/// A caller that outlives the engine's process, and repeats a call that got no answer.
struct Caller {
    scene: Scene,
    disk: SimDisk,
    engine: Engine,
    /// The fault that is still to strike, and where.
    fault: Option<(u64, Fault)>,
    /// The latest revision of each run that it was told of.
    acknowledged: Vec<(RunId, Revision)>,
}

/// Longer than the journal keeps, so that it goes to a blob.
fn check_output() -> String {
    "test passed\n".repeat(400)
}

fn boot(scene: &Scene, disk: &SimDisk) -> Engine {
    let builder = scene.builder().store(FileStore::on_disk(disk.clone(), scene.root.join("store")));
    let passes = |_: &CheckRequest<'_>| CheckReport::Passed(check_output());
    let builder = if scene.has_work_folder() { builder.check("tests", passes) } else { builder };
    builder.pages(false).build().unwrap()
}

impl Caller {
    fn new(seed: u64, has_work_folder: bool, fault: Option<(u64, Fault)>) -> Self {
        let scene = Scene::new(Backend::Files);
        if !has_work_folder {
            scene.without_work_folder();
        }
        let disk = SimDisk::new(pick(seed, fault.map_or(0, |(point, _)| point), u64::MAX));
        fault.into_iter().for_each(|(point, fault)| disk.inject(point, fault));
        Self { engine: boot(&scene, &disk), scene, disk, fault, acknowledged: Vec::new() }
    }

    /// Makes the call. If the fault strikes, it recovers, repeats a call that failed, and then loses
    /// power as well, since whatever has been acknowledged by then must be on the disk.
    fn call(&mut self, call: impl Fn(&Engine) -> Result<View>) -> View {
        let mut answer = call(&self.engine);
        let struck = self.fault.take_if(|(point, _)| self.disk.io_points() > *point);
        if let Some((_, fault)) = struck {
            self.recover(fault);
            if let Err(error) = &answer {
                assert_eq!(error.code(), Io, "{error}");
                self.inspect();
                answer = call(&self.engine);
            }
        }
        let view = answer.unwrap();
        self.acknowledged.retain(|(run, _)| *run != view.run);
        self.acknowledged.push((view.run.clone(), view.revision));
        if struck.is_some() {
            self.recover(Fault::PowerCut);
            self.inspect();
        }
        view
    }

    fn recover(&mut self, fault: Fault) {
        // Long enough for the claim on a check to lapse.
        self.scene.let_pass(MINUTE * 2);
        match fault {
            Fault::Fail => return,
            Fault::Kill => self.disk.restart(),
            Fault::PowerCut => self.disk.crash(),
        }
        self.engine = boot(&self.scene, &self.disk);
    }

    /// What must hold after any fault, before anything has been repeated.
    fn inspect(&self) {
        let listed = self.engine.list(&Filter::all()).unwrap();
        let views: Vec<_> = listed.into_iter().map(|one| one.view.unwrap()).collect();
        let view_of = |run: &RunId| views.iter().find(|view| view.run == *run);
        for (run, revision) in &self.acknowledged {
            assert!(
                view_of(run).is_some_and(|view| view.revision >= *revision),
                "{run} lost {revision}"
            );
        }
        let live = self.engine.list(&Filter::live()).unwrap();
        for view in &views {
            assert_eq!(live.iter().any(|one| one.run == view.run), view.result.is_none());
            let parent = view.parent().map(|parent| view_of(parent).unwrap());
            assert!(parent.is_none_or(|parent| parent.children().contains(&view.run)), "an orphan");
            let mut children = view.children().iter().filter_map(view_of);
            assert!(view.result.is_none() || children.all(|child| child.result.is_some()));
        }
    }

    fn start(&mut self, flow: &Flow, goal: &str, options: StartOptions) -> View {
        let contract = draft(with(contract(), json!({ "goal": goal })));
        self.call(|engine| {
            engine.start(flow.clone(), contract.clone(), options.clone().key(goal))?.view()
        })
    }

    /// Loses power once more, verifies every run, and returns their stories by goal.
    fn stories(mut self) -> Vec<(String, Vec<String>)> {
        self.recover(Fault::PowerCut);
        let mut stories = Vec::new();
        for (id, revision) in &self.acknowledged {
            let run = self.engine.run(id).unwrap();
            let found = run.verify().unwrap();
            assert!(
                found.ok && found.revision >= *revision && found.outcome.is_some(),
                "{found:?}"
            );
            if self.scene.has_work_folder() {
                assert_eq!(run.check_output("tests").unwrap(), check_output());
            }
            stories.push((run.view().unwrap().goal().unwrap().to_owned(), story(&run)));
        }
        assert_eq!(
            self.engine.list(&Filter::all()).unwrap().len(),
            stories.len(),
            "a run too many"
        );
        stories
    }
}

/// A run to its `complete` end. The seed picks the mode, and whether the plan or the work gets a finding.
fn whole_run(caller: &mut Caller, flow: &Flow, seed: u64) {
    let mut options = StartOptions::new().mode(Mode::ALL[pick(seed, 0, 2) as usize]);
    if flow.name() == "todo-list" {
        options = options.plan(checklist("- [x] T1 One\n- [ ] T2 Two"));
    }
    let mut view = caller.start(flow, "Readable slugs", options.job("author", MINUTE * 60));
    let run = view.run.clone();
    let mut finding =
        (flow.name() != "mirrored").then(|| verdict("repair", &[("scope", "artifact")]));
    let faults_the_plan = pick(seed, 1, 3) == 0;
    for _ in 0..40 {
        let Some(directive) = view.directive.clone() else { break };
        if directive.role == Role::Engine {
            view = caller.call(|engine| engine.run(&run)?.advance());
            continue;
        }
        let is_of_work = directive.subject != Some(Subject::Plan);
        let objects = directive.role == Role::Reviewer && (is_of_work || faults_the_plan);
        let reply = finding.take_if(|_| objects).unwrap_or_else(|| honest_reply(&view));
        let actor = actor_for(&view);
        view =
            caller.call(|engine| engine.run(&run)?.submit_json(&actor, &directive.ticket, &reply));
    }
    assert!(view.is_complete(), "{:?}", view.result);
}

/// Starting a child and a grandchild, linking another run, and cancelling them all.
fn family(caller: &mut Caller, flow: &Flow, _seed: u64) {
    let parent = caller.start(flow, "Parent", StartOptions::autonomous()).run;
    let child = caller.start(flow, "Child", StartOptions::new().parent(&parent).by(author())).run;
    caller.start(flow, "Grandchild", StartOptions::new().parent(&child).by(author()));
    let linked = caller.start(flow, "Linked", StartOptions::autonomous()).run;
    let view = caller.call(|engine| engine.run(&parent)?.link(&author(), &linked));
    assert_eq!(view.children(), [child, linked]);
    let view = caller.call(|engine| engine.run(&parent)?.cancel(&user(), "Plans changed"));
    assert_eq!(position(&view), "ended cancelled");
}

struct Course {
    play: fn(&mut Caller, &Flow, u64),
    flow: Flow,
    has_work_folder: bool,
}

/// Names the case, so that a failure can be reproduced.
struct Case(String);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in {}", self.0);
        }
    }
}

impl Course {
    /// A run of each flow, and a family of runs.
    const COUNT: u64 = 8;

    fn new(index: u64, seed: u64) -> Self {
        let flows: [fn() -> Flow; 7] = [
            Flow::robust_task,
            Flow::task_breakdown,
            Flow::handoff,
            Flow::quick_task,
            Flow::managed,
            Flow::todo_list,
            Flow::mirrored,
        ];
        match flows.get(index as usize) {
            Some(flow) => {
                Self { play: whole_run, flow: flow(), has_work_folder: (index + seed) % 3 == 2 }
            }
            None => Self { play: family, flow: Flow::managed(), has_work_folder: false },
        }
    }

    /// Plays the course with each fault at each of its I/O points, and returns how many faults struck.
    fn survive(&self, seed: u64) -> u64 {
        let mut calm = Caller::new(seed, self.has_work_folder, None);
        (self.play)(&mut calm, &self.flow, seed);
        let (points, expected) = (calm.disk.io_points(), calm.stories());
        let mut struck = 0;
        for (point, fault) in (0..points).flat_map(|point| FAULTS.map(|fault| (point, fault))) {
            let _case =
                Case(format!("{}, seed {seed}, {fault:?} at point {point}", self.flow.name()));
            let mut caller = Caller::new(seed, self.has_work_folder, Some((point, fault)));
            (self.play)(&mut caller, &self.flow, seed);
            if caller.fault.is_none() {
                assert_eq!(caller.stories(), expected);
                struck += 1;
            } else {
                // A child's id is random, and its lock file takes no write if another run has made it.
                assert!(expected.len() > 1 && point >= caller.disk.io_points(), "it never struck");
            }
        }
        struck
    }
}

#[test]
fn nothing_acknowledged_is_lost_nothing_happens_twice_and_every_run_finishes() {
    let wanted = if std::env::var_os("COUNTERSIGN_LONG").is_some() { LONG_RUN_POINTS } else { 0 };
    let (survived, next) = (AtomicU64::new(0), AtomicU64::new(0));
    let work = || {
        while let job = next.fetch_add(1, Relaxed)
            && (job < Course::COUNT || survived.load(Relaxed) < wanted)
        {
            let seed = job / Course::COUNT;
            survived.fetch_add(Course::new(job % Course::COUNT, seed).survive(seed), Relaxed);
        }
    };
    std::thread::scope(|threads| (0..Course::COUNT).for_each(|_| _ = threads.spawn(work)));
    println!("survived {} crash points", survived.load(Relaxed));
}

/// With no key, a repeat cannot be told from a second request. It still leaves no link to nothing.
#[test]
fn repeating_the_start_of_a_child_that_was_never_made_fills_its_link() {
    let mut calm = Caller::new(0, false, None);
    calm.start(&Flow::managed(), "Parent", StartOptions::autonomous());
    let first = calm.disk.io_points();
    for point in first.. {
        let mut caller = Caller::new(0, false, Some((point, Fault::PowerCut)));
        let parent = caller.start(&Flow::managed(), "Parent", StartOptions::autonomous()).run;
        let options = StartOptions::new().parent(&parent);
        caller.call(|engine| {
            engine.start(Flow::managed(), draft(contract()), options.clone())?.view()
        });
        let children = caller.engine.run(&parent).unwrap().view().unwrap().children().to_vec();
        assert_eq!(caller.engine.list(&Filter::all()).unwrap().len(), 1 + children.len());
        if caller.fault.is_some() {
            return assert!(point > first + 5, "starting a child takes several writes");
        }
    }
}
