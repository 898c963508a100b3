//! A caller that outlives the engine's process, and what it finds after each fault.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign::store::{FileStore, Store};
use countersign::{Filter, Result, Revision, RunId, Utf8PathBuf};
use countersign_store::{Fault, MovingStore, SimDisk};

use crate::durability::contents::{assert_contents_are_whole, patches};
use crate::durability::project::{check_output, run_tests};
use crate::durability::{pick, story};
use crate::harness::*;

/// Where the engine keeps its runs on the simulated disk.
#[derive(Clone, Copy)]
pub enum Place {
    Old,
    /// It takes over the runs of the old place.
    MovingToNew,
    New,
}

/// Repeats a call that got no answer, and remembers what it was told.
pub struct Caller {
    pub scene: Scene,
    pub disk: SimDisk,
    pub engine: Engine,
    pub seed: u64,
    place: Place,
    store: Arc<dyn Store>,
    /// The fault that is still to strike, and at which I/O point after `first_point`.
    fault: Option<(u64, Fault)>,
    /// The I/O points before this one only set the course up.
    first_point: u64,
    /// The latest revision of each run that it was told of.
    acknowledged: BTreeMap<RunId, Revision>,
    /// The runs that it was told are gone.
    removed: BTreeSet<RunId>,
}

/// What a run has come to, in the terms that no fault may change.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ending {
    goal: String,
    story: Vec<String>,
    baselines: usize,
    patches: Vec<String>,
}

impl Caller {
    pub fn new(seed: u64, fault: Option<(u64, Fault)>) -> Self {
        let scene = Scene::new(Backend::Files);
        let disk = SimDisk::new(pick(seed, fault.map_or(0, |(point, _)| point), u64::MAX));
        let store = open_store(&scene, &disk, Place::Old);
        Self {
            engine: boot(&scene, &store),
            scene,
            disk,
            seed,
            place: Place::Old,
            store,
            fault,
            first_point: u64::MAX,
            acknowledged: BTreeMap::new(),
            removed: BTreeSet::new(),
        }
    }

    /// Starts a new process, with the scene's present settings and its store at `place`.
    pub fn reboot_at(&mut self, place: Place) {
        self.place = place;
        self.store = open_store(&self.scene, &self.disk, place);
        self.engine = boot(&self.scene, &self.store);
    }

    /// Ends the setting up. A new process begins here, and the fault may strike from now on.
    pub fn begin_at(&mut self, place: Place) {
        self.reboot_at(place);
        self.first_point = self.disk.io_points();
        if let Some((point, fault)) = self.fault {
            self.disk.inject(self.first_point + point, fault);
        }
    }

    /// How many I/O points the course has reached since it began.
    pub fn io_points(&self) -> u64 {
        self.disk.io_points().saturating_sub(self.first_point)
    }

    pub fn has_fault_to_come(&self) -> bool {
        self.fault.is_some()
    }

    /// Makes a call that changes one run.
    pub fn call(&mut self, call: impl Fn(&Engine) -> Result<View>) -> View {
        self.insist(call, |caller, view| {
            caller.acknowledged.insert(view.run.clone(), view.revision);
        })
    }

    /// Prunes the runs of this age, which must be just `run`.
    pub fn prune(&mut self, age: Duration, run: &RunId) {
        assert_eq!(self.engine.prunable(age).unwrap(), std::slice::from_ref(run));
        // Until the call is answered the run may be there or not, and is whole if it is.
        self.acknowledged.remove(run);
        let remove = |engine: &Engine| engine.prune(age);
        self.insist(remove, |caller, pruned| caller.removed.extend(pruned.iter().cloned()));
        assert!(self.engine.prunable(age).unwrap().is_empty());
    }

    /// Takes note of the runs that are in the store already.
    pub fn acknowledge_all(&mut self) {
        for listed in self.engine.list(&Filter::all()).unwrap() {
            self.acknowledged.insert(listed.run, listed.view.unwrap().revision);
        }
    }

    pub fn start(&mut self, flow: &Flow, goal: &str, options: StartOptions) -> View {
        let contract = draft(with(contract(), json!({ "goal": goal })));
        self.call(|engine| {
            engine.start(flow.clone(), contract.clone(), options.clone().key(goal))?.view()
        })
    }

    /// Makes the call. If the fault strikes, it recovers, repeats a call that failed, and then loses
    /// power as well, since whatever has been acknowledged by then must be on the disk.
    fn insist<T>(
        &mut self,
        call: impl Fn(&Engine) -> Result<T>,
        remember: impl Fn(&mut Self, &T),
    ) -> T {
        let mut answer = call(&self.engine);
        let reached = self.io_points();
        let struck = self.fault.take_if(|(point, _)| reached > *point);
        if let Some((point, fault)) = struck {
            self.recover(fault);
            if let Err(error) = &answer {
                assert_eq!(error.code(), Io, "{error}");
                // A reader syncs what a killed writer left, which the repeat must not rely on.
                if pick(self.seed, point, 4) != 0 {
                    self.inspect();
                }
                answer = call(&self.engine);
            }
        }
        let answer = answer.unwrap();
        remember(self, &answer);
        if struck.is_some() {
            self.recover(Fault::PowerCut);
            self.inspect();
        }
        answer
    }

    fn recover(&mut self, fault: Fault) {
        // Long enough for the claim on a check to lapse.
        self.scene.let_pass(MINUTE * 2);
        match fault {
            Fault::Fail => return,
            Fault::Kill => self.disk.restart(),
            Fault::PowerCut => self.disk.crash(),
        }
        self.reboot_at(self.place);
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
            assert!(!self.removed.contains(&view.run), "{} is back", view.run);
            assert_eq!(live.iter().any(|one| one.run == view.run), view.result.is_none());
            let parent = view.parent().map(|parent| view_of(parent).unwrap());
            assert!(parent.is_none_or(|parent| parent.children().contains(&view.run)), "an orphan");
            let mut children = view.children().iter().filter_map(view_of);
            assert!(view.result.is_none() || children.all(|child| child.result.is_some()));

            // The work folder may be ahead of the record here, so only the end asks for all of `verify`.
            let run = self.engine.run(&view.run).unwrap();
            assert_eq!(run.verify().unwrap().breaches, []);
            assert_contents_are_whole(&*self.store, view.run.as_str());
            patches(&run);
        }
    }

    /// Loses power once more, verifies every run, and returns what each has come to.
    pub fn endings(&mut self) -> Vec<Ending> {
        self.recover(Fault::PowerCut);
        self.inspect();
        let mut endings = Vec::new();
        for id in self.acknowledged.keys() {
            let run = self.engine.run(id).unwrap();
            let found = run.verify().unwrap();
            assert!(found.ok && found.outcome.is_some(), "{found:?}");
            if self.scene.has_work_folder() {
                assert_eq!(run.check_output("tests").unwrap(), check_output());
            }
            let goal = run.view().unwrap().goal().unwrap().to_owned();
            // A baseline that a fault cuts short is taken later, but before any work.
            let (baselines, story): (Vec<_>, _) =
                story(&run).into_iter().partition(|line| line.starts_with("baseline "));
            endings.push(Ending {
                goal,
                story,
                baselines: baselines.len(),
                patches: patches(&run),
            });
        }
        let listed = self.engine.list(&Filter::all()).unwrap();
        assert_eq!(listed.len(), endings.len(), "a run too many");
        endings.sort();
        endings
    }
}

pub fn old_folder(scene: &Scene) -> Utf8PathBuf {
    scene.root.join("store")
}

fn open_store(scene: &Scene, disk: &SimDisk, place: Place) -> Arc<dyn Store> {
    let old = FileStore::on_disk(disk.clone(), old_folder(scene));
    let new = FileStore::on_disk(disk.clone(), scene.root.join("git/store"));
    match place {
        Place::Old => Arc::new(old),
        Place::MovingToNew => Arc::new(MovingStore::new(new, vec![old])),
        Place::New => Arc::new(new),
    }
}

fn boot(scene: &Scene, store: &Arc<dyn Store>) -> Engine {
    scene.builder().store(store.clone()).launcher(run_tests).pages(false).build().unwrap()
}
