//! Whole runs on a simulated disk, with a fault at an I/O point.
//!
//! `cargo test` tries a seeded sample. The long run tries each kind of fault at each point:
//! `COUNTERSIGN_LONG=1 cargo test -p countersign --test it durability::crashes -- --nocapture`.

mod caller;
mod courses;

use countersign::Filter;
use countersign_store::Fault;

use self::caller::{Caller, Place};
use super::pick;
use crate::harness::*;

const FAULTS: [Fault; 3] = [Fault::Fail, Fault::Kill, Fault::PowerCut];

/// How many faults `cargo test` tries on each course, spread over all of its I/O points.
const QUICK_FAULTS: u64 = 24;

/// Names the case, so that a failure can be reproduced.
struct Case(String);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in {}", self.0);
        }
    }
}

/// Plays the course with each seed, calmly and then with faults, none of which may change its end.
fn survives(name: &str, play: fn(&mut Caller, &Flow), flow: &Flow, seeds: u64) {
    let is_long = std::env::var_os("COUNTERSIGN_LONG").is_some();
    let mut struck = 0;
    for seed in 0..if is_long { seeds } else { 1 } {
        let mut calm = Caller::new(seed, None);
        play(&mut calm, flow);
        let (points, expected) = (calm.io_points(), calm.endings());
        let all: Vec<_> =
            (0..points).flat_map(|point| FAULTS.map(|fault| (point, fault))).collect();
        let stretch = if is_long { 1 } else { all.len().div_ceil(QUICK_FAULTS as usize) };
        for choices in all.chunks(stretch) {
            let (point, fault) = choices[pick(seed, choices[0].0, choices.len() as u64) as usize];
            let _case = Case(format!("{name}, seed {seed}, {fault:?} at point {point}"));
            let mut caller = Caller::new(seed, Some((point, fault)));
            play(&mut caller, flow);
            if caller.has_fault_to_come() {
                // A child's id is random, and its lock file takes no write if another run has made it.
                assert!(expected.len() > 1 && point >= caller.io_points(), "it never struck");
            } else {
                assert_eq!(caller.endings(), expected);
                struck += 1;
            }
        }
    }
    assert!(struck > QUICK_FAULTS / 2);
    println!("{name} survived {struck} faults");
}

/// Makes a test of each course, with its flow and the number of seeds in the long run.
macro_rules! courses {
    ($($name:ident: $play:ident, $flow:ident, $seeds:literal;)+) => {$(
        #[test]
        fn $name() {
            survives(stringify!($name), courses::$play, &Flow::$flow(), $seeds);
        }
    )+};
}

courses! {
    a_fix: whole_run, fix, 3;
    a_handoff: whole_run, handoff, 3;
    a_managed_run: whole_run, managed, 3;
    a_mirrored_run: whole_run, mirrored, 3;
    a_quick_task: whole_run, quick_task, 3;
    a_robust_task: whole_run, robust_task, 3;
    a_task_breakdown: whole_run, task_breakdown, 3;
    a_todo_list: whole_run, todo_list, 3;
    a_family_of_runs: family, managed, 3;
    kept_contents_and_an_exam: contents, robust_task, 1;
    a_run_in_a_repository: repository, fix, 1;
    pruning_a_run_that_another_continued: pruning, quick_task, 1;
    moving_the_store: moving, quick_task, 1;
    continuing_format_1: format_1, managed, 4;
}

/// With no key, a repeat cannot be told from a second request. It still leaves no link to nothing.
#[test]
fn repeating_the_start_of_a_child_that_was_never_made_fills_its_link() {
    for point in 0.. {
        let mut caller = Caller::new(0, Some((point, Fault::PowerCut)));
        caller.scene.without_work_folder();
        caller.reboot_at(Place::Old);
        let parent = caller.start(&Flow::managed(), "Parent", StartOptions::autonomous()).run;
        caller.begin_at(Place::Old);
        let options = StartOptions::new().parent(&parent);
        caller.call(|engine| {
            engine.start(Flow::managed(), draft(contract()), options.clone())?.view()
        });
        let children = caller.engine.run(&parent).unwrap().view().unwrap().children().to_vec();
        assert_eq!(caller.engine.list(&Filter::all()).unwrap().len(), 1 + children.len());
        if caller.has_fault_to_come() {
            return assert!(point > 5, "starting a child takes several writes");
        }
    }
}
