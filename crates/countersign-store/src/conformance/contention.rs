//! The cases in which threads race.

use std::sync::Barrier;
use std::thread;

use super::{extend, first, ids, labelled, seal, start};
use crate::{Created, Head, LIVE, Query, Store, StoreError};

const RACERS: usize = 8;
const ROUNDS: usize = 12;

fn race<T: Send>(racer: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (barrier, racer) = (&Barrier::new(RACERS), &racer);
    thread::scope(|scope| {
        let spawn = |index| {
            scope.spawn(move || {
                barrier.wait();
                racer(index)
            })
        };
        let threads: Vec<_> = (0..RACERS).map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub(super) fn one_append_wins_each_revision(store: &dyn Store) {
    let mut head = start(store, "a", &[LIVE]).head();
    // All start from one head, so all but one must lose.
    for _ in 0..ROUNDS {
        let outcomes = race(|racer| {
            let record = seal(&head, &[LIVE], &racer.to_string());
            match store.append("a", record.clone().into()) {
                Ok(()) => Some(record),
                Err(StoreError::Conflict { revision, .. }) if revision == record.revision() => None,
                Err(error) => panic!("{error}"),
            }
        });
        let winners: Vec<_> = outcomes.into_iter().flatten().collect();
        assert_eq!(store.read("a", &head).unwrap(), winners);
        head = winners[0].head();
    }
    // Each reads and retries on its own, so reads overlap appends.
    let acknowledged = race(|racer| {
        let (mut head, mut mine) = (head, Vec::new());
        while mine.len() < ROUNDS {
            head = store.read("a", &head).unwrap().last().map_or(head, |record| record.head());
            let record = seal(&head, &[LIVE], &racer.to_string());
            match store.append("a", record.clone().into()) {
                Ok(()) => mine.push(record),
                Err(StoreError::Conflict { .. }) => {}
                Err(error) => panic!("{error}"),
            }
        }
        mine
    });
    let mut acknowledged = acknowledged.concat();
    acknowledged.sort_by_key(|record| record.revision());
    assert_eq!(store.read("a", &head).unwrap(), acknowledged);
}

pub(super) fn one_create_wins_an_id(store: &dyn Store) {
    for round in 0..ROUNDS {
        let run = format!("run-{round}");
        let outcomes = race(|racer| {
            let key = format!("{round}-{racer}");
            let key = if racer % 2 == 0 { Some(key.as_str()) } else { None };
            store.create(&run, key, first(&racer.to_string())).unwrap()
        });
        let winner = outcomes.iter().position(|outcome| *outcome == Created::New).unwrap();
        assert_eq!(outcomes.iter().filter(|o| **o == Created::IdTaken).count(), RACERS - 1);
        assert_eq!(store.read(&run, &Head::EMPTY).unwrap(), [first(&winner.to_string()).record]);
    }
}

pub(super) fn one_create_wins_a_key(store: &dyn Store) {
    for round in 0..ROUNDS {
        // Half of the rounds race for one id as well.
        let run = |racer: usize| format!("run-{round}-{}", racer * (round % 2));
        let key = round.to_string();
        let outcomes = race(|racer| store.create(&run(racer), Some(&key), first("x")).unwrap());
        let winner = outcomes.iter().position(|outcome| *outcome == Created::New).unwrap();
        let used = Created::KeyUsed(run(winner));
        assert_eq!(outcomes.iter().filter(|outcome| **outcome == used).count(), RACERS - 1);
    }
    assert_eq!(ids(store, &Query::default()).len(), ROUNDS);
}

pub(super) fn runs_do_not_disturb_each_other(store: &dyn Store) {
    race(|racer| {
        let run = racer.to_string();
        let mut records = vec![start(store, &run, &[LIVE])];
        for round in 0..ROUNDS {
            let live = (round + racer) % 2 == 0;
            let labels: &[&str] = if live { &[LIVE] } else { &[] };
            records.push(extend(store, &run, &records[round], labels, "x"));
            assert_eq!(ids(store, &labelled(&[LIVE])).contains(&run), live);
        }
        assert_eq!(store.read(&run, &Head::EMPTY).unwrap(), records);
    });
}

pub(super) fn removal_is_never_taken_for_damage(store: &dyn Store) {
    race(|racer| {
        for _ in 0..ROUNDS * 2 {
            match racer % 4 {
                0 => drop(store.create("a", Some("k"), first("x")).unwrap()),
                1 => store.remove("a").unwrap(),
                2 => assert!(store.list(&Query::default()).unwrap().iter().all(|l| l.revision > 0)),
                _ => {
                    let appended = store.read("a", &Head::EMPTY).and_then(|records| {
                        let head = records[records.len() - 1].head();
                        store.append("a", seal(&head, &[LIVE], "x").into())
                    });
                    match appended {
                        Ok(()) | Err(StoreError::NotFound { .. } | StoreError::Conflict { .. }) => {
                        }
                        Err(error) => panic!("{error}"),
                    }
                }
            }
        }
    });
    assert_eq!(ids(store, &labelled(&[LIVE])), ids(store, &Query::default()));
}
