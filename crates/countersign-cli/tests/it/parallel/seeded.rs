//! Thirty items on four jobs, with conflicts, and a driver that is killed at random moments.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::Repository;
use crate::project::{has, id};

const ITEMS: u64 = 30;

/// A linear congruential generator, so that a seed gives the same plan and the same kills anywhere.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % bound
    }
}

fn survives(seed: u64, kills: u64) {
    let mut dice = Dice(seed);
    let (mut plan, mut behaviour) = (String::new(), String::new());
    for n in 1..=ITEMS {
        // An item that starts too early lacks its dependency's file, and gives up.
        let (mut dependency, mut needs) = (String::new(), String::new());
        if n > 4 && dice.below(3) == 0 {
            let other = 1 + dice.below(n - 1);
            dependency = format!(" (depends on T{other})");
            needs = format!("[ -e t{other}.txt ] || blocked;");
        }
        // The first four start together, so they conflict whatever the seed.
        let list = if n <= 4 { 0 } else { dice.below(6) as usize };
        let shared = ["append list;", "append list2;"].get(list).unwrap_or(&"");
        plan.push_str(&format!("- [ ] T{n} [P] Do it{dependency}\n"));
        behaviour.push_str(&format!("execute_t{n}() {{ {needs} {shared} execute; }}\n"));
    }
    let repository = Repository::new(&plan, &behaviour);

    // The same key makes the command safe to repeat, also if it was killed before the run existed.
    let command = "--json run --plan tasks.md --jobs 4 --key once";
    for _ in 0..kills {
        let mut running = repository.spawn(command);
        // A moment is chosen by the work done, so that kills fall all over the run on any machine.
        let calls = repository.all_calls().len() as u64 + dice.below(120 / kills);
        let started = Instant::now();
        let mut has_ended = || running.0.as_mut().unwrap().try_wait().unwrap().is_some();
        while (repository.all_calls().len() as u64) < calls && !has_ended() {
            assert!(started.elapsed() < Duration::from_secs(600), "seed {seed} hangs");
            std::thread::sleep(Duration::from_millis(5));
        }
        std::thread::sleep(Duration::from_millis(dice.below(400)));
        if has_ended() {
            running.wait().exits(0);
            break;
        }
        running.signal(Signal::KILL);
        running.wait();
    }
    let view = repository.run(command).exits(0).json();
    assert!(repository.calls("repair") > 0, "seed {seed} had no conflict");
    repository.is_sound(&view);

    let mut commits = repository.commits_of(id(&view));
    let mut expected: Vec<_> = (1..=ITEMS).map(|n| format!("T{n}")).collect();
    commits.sort();
    expected.sort();
    assert_eq!(commits, expected, "seed {seed}");
    let branch = repository.branch_of(id(&view));
    repository.text("land --branch-only");
    repository.sh(&format!("git clone -q --no-local -b {branch} . ../ci"));
    for list in ["list", "list2"] {
        let lines = repository.read(&format!("../ci/{list}"));
        assert_eq!(
            lines.lines().count(),
            1 + behaviour.matches(&format!("append {list};")).count()
        );
        assert_eq!(repository.sh(&format!("sort ../ci/{list} | uniq -d")), "", "seed {seed}");
    }
    let gate = "countersign verify --bundle --base origin/main --require complete --run-checks";
    has(&repository.sh(&format!("cd ../ci; {gate}")), id(&view));
}

#[test]
fn each_item_lands_once_and_the_gate_passes() {
    survives(1, 5);
    if std::env::var_os("COUNTERSIGN_LONG").is_some() {
        for seed in 2..=5 {
            survives(seed, 20);
        }
    }
}
