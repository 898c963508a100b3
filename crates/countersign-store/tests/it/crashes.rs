//! The file store under a fault at every I/O point, and under many faults in a row.

use std::collections::BTreeSet;

use camino::Utf8Path;
use countersign_store::disk::{Access, Disk};
use countersign_store::{Blob, Commit, Created, Fault, FileStore, Head, LIVE, Query, SimDisk};
use proptest::prelude::*;

use crate::model::{Answer, Call, Model, RUNS, intent, seeded};
use crate::{ending, next};

const FAULTS: [Fault; 3] = [Fault::Fail, Fault::Kill, Fault::PowerCut];
const ROOT: &str = "/project/.countersign";

struct Trial {
    disk: SimDisk,
    store: FileStore,
    model: Model,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let disk = SimDisk::new(seed);
        Self { store: FileStore::on_disk(disk.clone(), ROOT), disk, model: Model::default() }
    }

    /// Asks until there is an answer, as a new process if the last one died.
    fn insist(&mut self, call: &Call) -> Answer {
        loop {
            let answer = self.ask(call);
            if answer != Answer::Unknown {
                return answer;
            }
        }
    }

    fn ask(&mut self, call: &Call) -> Answer {
        let answer = call.on(&self.store);
        if self.disk.is_down() {
            self.disk.restart();
            self.store = FileStore::on_disk(self.disk.clone(), ROOT);
        }
        answer
    }

    /// Makes a call as an engine does: after an unknown outcome it reads, and believes that.
    fn perform(&mut self, call: &Call) {
        let before = self.model.clone();
        let expected = self.model.answer(call);
        match (self.ask(call), call) {
            (Answer::Unknown, Call::Create(run, ..) | Call::Append(run, _)) => {
                let read = Call::Read(run, Head::EMPTY);
                if self.insist(&read) != self.model.answer(&read) {
                    self.model = before;
                    assert_eq!(self.insist(&read), self.model.answer(&read), "after {call:?}");
                    // What a read did not find can still turn up, until it has been overwritten.
                    self.perform(call);
                }
            }
            (Answer::Unknown, _) => assert_eq!(self.insist(call), expected),
            (answer, _) => assert_eq!(answer, expected, "{call:?}"),
        }
    }

    /// Whether the store holds exactly what the model does.
    fn matches(&mut self, mut model: Model) -> bool {
        let live = Query { labels: vec![LIVE.into()], ..Query::default() };
        let mut calls = RUNS.map(|run| Call::Read(run, Head::EMPTY)).to_vec();
        calls.extend([Call::List(live), Call::List(Query::default())]);
        for (run, (key, commits)) in &model.0 {
            let blobs = commits.iter().flat_map(|commit| commit.blobs.clone());
            calls.extend(blobs.map(|blob| Call::Blob(run, blob)));
            calls.extend(key.map(|key| Call::Create("new", Some(key), commits[0].clone())));
        }
        calls.iter().all(|call| self.insist(call) == model.answer(call))
    }
}

/// Every way to change a store, with lines that span sectors.
fn script() -> Vec<Call> {
    let with_blob = |record, byte| Commit { record, blobs: vec![Blob::new(vec![byte; 700])] };
    let one = next(&Head::EMPTY, "one");
    let two = next(&one.head(), &"two ".repeat(300));
    let three = ending(&two.head());
    let four = next(&three.head(), "revived");
    vec![
        Call::Create("a", Some("k"), with_blob(one.clone(), 1)),
        Call::Append("a", two.clone().into()),
        Call::Create("b", None, one.clone().into()),
        Call::Append("a", with_blob(three, 2)),
        Call::Append("b", with_blob(two.clone(), 3)),
        Call::Append("a", four.into()),
        Call::Remove("a"),
        Call::Create("ab", Some("k"), one.clone().into()),
        Call::Create("a", Some("l"), one.into()),
        Call::Append("a", two.into()),
    ]
}

fn at_every_point(check: impl Fn(Trial)) {
    let mut clean = Trial::new(0);
    script().iter().for_each(|call| clean.perform(call));
    assert!(clean.disk.io_points() > 100);
    for point in 0..clean.disk.io_points() {
        for (fault, seed) in FAULTS.into_iter().flat_map(|f| (0..6).map(move |seed| (f, seed))) {
            let trial = Trial::new(point * 100 + seed);
            trial.disk.inject(point, fault);
            let passed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(trial)));
            assert!(passed.is_ok(), "{fault:?} at point {point}, seed {seed}");
        }
    }
}

#[test]
fn a_cut_call_takes_effect_wholly_or_not_at_all() {
    at_every_point(|mut trial| {
        let mut before = Model::default();
        for call in script() {
            let expected = trial.model.answer(&call);
            match trial.ask(&call) {
                Answer::Unknown => break,
                answer => assert_eq!(answer, expected),
            }
            before = trial.model.clone();
        }
        trial.disk.crash();
        assert!(trial.matches(trial.model.clone()) || trial.matches(before));
    });
}

#[test]
fn what_was_acknowledged_or_read_after_a_fault_survives_a_power_cut() {
    at_every_point(|mut trial| {
        for call in script() {
            trial.perform(&call);
            trial.disk.crash();
            assert!(trial.matches(trial.model.clone()), "after {call:?}");
        }
    });
}

#[test]
fn work_goes_on_after_a_fault_with_no_crash_to_clean_up() {
    at_every_point(|mut trial| {
        script().iter().for_each(|call| trial.perform(call));
        trial.disk.crash();
        assert!(trial.matches(trial.model.clone()));
        let ignore = trial.disk.open(&Utf8Path::new(ROOT).join(".gitignore"), Access::Read);
        assert_eq!(ignore.unwrap().read_from(0).unwrap(), b"*\n");
    });
}

#[test]
fn a_key_that_answered_survives_a_power_cut() {
    at_every_point(|mut trial| {
        let create = |run| Call::Create(run, Some("k"), next(&Head::EMPTY, "one").into());
        trial.ask(&create("a"));
        let run = match trial.insist(&create("b")) {
            Answer::Created(Created::KeyUsed(run)) => run,
            _ => "b".into(),
        };
        trial.disk.crash();
        assert_eq!(trial.insist(&create("ж")), Answer::Created(Created::KeyUsed(run)));
        let listed = trial.insist(&Call::List(Query::default()));
        assert!(matches!(listed, Answer::Listed(runs) if runs.len() == 1));
    });
}

#[test]
fn an_append_is_durable_after_any_two_faults_before_it() {
    let one = next(&Head::EMPTY, "one");
    let two = next(&one.head(), "two");
    let three = next(&two.head(), "three");
    let pairs = || FAULTS.into_iter().flat_map(|first| FAULTS.map(|second| (first, second)));
    for seed in 0..400 {
        for (first, second) in pairs() {
            let mut trial = Trial::new(seed);
            trial.perform(&Call::Create("a", None, one.clone().into()));
            let point = trial.disk.io_points() + seed % 3;
            trial.disk.inject(point, first);
            trial.disk.inject(point + 1 + seed / 3 % 3, second);
            // Whatever is there now, build on it until the third record is acknowledged.
            while trial.ask(&Call::Append("a", three.clone().into())) != Answer::Done {
                trial.ask(&Call::Append("a", two.clone().into()));
                if matches!(trial.ask(&Call::Read("a", two.head())), Answer::Records(r) if !r.is_empty())
                {
                    break;
                }
            }
            trial.disk.crash();
            let expected = Answer::Records(vec![one.clone(), two.clone(), three.clone()]);
            let found = trial.insist(&Call::Read("a", Head::EMPTY));
            assert_eq!(found, expected, "{first:?} then {second:?}, seed {seed}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn faults_during_recovery_lose_nothing(
        steps in prop::collection::vec((intent(), faults(), any::<bool>()), 1..30),
        seed: u64,
    ) {
        let mut trial = Trial::new(seed);
        let mut last_point = 0;
        for (intent, faults, crash) in steps {
            if last_point < trial.disk.io_points() {
                last_point = trial.disk.io_points();
                for (gap, fault) in faults {
                    trial.disk.inject(last_point + gap, fault);
                    // A failed sync is undone in the next two points. The test above cuts those.
                    last_point += gap + if fault == Fault::Fail { 3 } else { 1 };
                }
            }
            let call = intent.call(&trial.model);
            if matches!(call, Call::Create(..) | Call::Append(..) | Call::Remove(_)) {
                trial.perform(&call);
            }
            if crash {
                trial.disk.crash();
            }
        }
        trial.disk.crash();
        prop_assert!(trial.matches(trial.model.clone()));
    }
}

fn faults() -> impl Strategy<Value = Vec<(u64, Fault)>> {
    let gap = prop_oneof![3 => 0..3_u64, 1 => 0..16_u64];
    prop::collection::vec((gap, prop::sample::select(&FAULTS[..])), 0..4)
}

#[test]
fn the_simulated_disk_keeps_only_what_was_synced_for_sure() {
    let outcome = |seed| {
        let disk = SimDisk::new(seed);
        let synced = disk.open("/synced".into(), Access::Create).unwrap();
        synced.write_at(0, b"old").and_then(|()| synced.sync()).unwrap();
        disk.sync_folder("/".into()).unwrap();
        synced.write_at(3, b"new").unwrap();
        disk.open("/unnamed".into(), Access::Create).unwrap().sync().unwrap();
        disk.crash();
        assert!(synced.read_from(0).is_err());
        let bytes = disk.open("/synced".into(), Access::Read).unwrap().read_from(0).unwrap();
        (bytes, disk.stat("/unnamed".into()).is_ok())
    };
    let outcomes: BTreeSet<_> = (0..300).map(outcome).collect();
    assert!(outcomes.iter().all(|(bytes, _)| bytes.starts_with(b"old")));
    for bytes in [&b"old"[..], b"oldn", b"old\0\0\0", b"oldnew"] {
        assert!([true, false].iter().all(|named| outcomes.contains(&(bytes.to_vec(), *named))));
    }
    assert!((0..20).all(|seed| outcome(seed) == outcome(seed)));
}
