//! Both stores against one model, which shares no code with them.

use std::collections::BTreeMap;

use countersign_store::{
    Blob, Commit, Created, FileStore, Head, LIVE, Listing, MemoryStore, Query, Record, SimDisk,
    Store, StoreError,
};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use crate::Scratch;

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

pub const RUNS: [&str; 4] = ["a", "ab", "b", "ж"];
pub const KEYS: [&str; 2] = ["k", "l"];

#[derive(Clone, Debug)]
pub enum Call {
    Create(&'static str, Option<&'static str>, Commit),
    Append(&'static str, Commit),
    Read(&'static str, Head),
    List(Query),
    Blob(&'static str, Blob),
    Remove(&'static str),
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    Done,
    Created(Created),
    Records(Vec<Record>),
    Listed(Vec<Listing>),
    Bytes(Vec<u8>),
    NotFound,
    Conflict(u64),
    Corrupt,
    Unknown,
}

impl Call {
    pub fn on(&self, store: &dyn Store) -> Answer {
        let answer = match self.clone() {
            Self::Create(run, key, first) => store.create(run, key, first).map(Answer::Created),
            Self::Append(run, commit) => store.append(run, commit).map(|()| Answer::Done),
            Self::Read(run, after) => store.read(run, &after).map(Answer::Records),
            Self::List(query) => store.list(&query).map(Answer::Listed),
            Self::Blob(run, blob) => store.blob(run, blob.id()).map(Answer::Bytes),
            Self::Remove(run) => store.remove(run).map(|()| Answer::Done),
        };
        answer.unwrap_or_else(|error| match error {
            StoreError::NotFound { .. } => Answer::NotFound,
            StoreError::Conflict { revision, .. } => Answer::Conflict(revision),
            StoreError::Corrupt { .. } => Answer::Corrupt,
            StoreError::Io { .. } => Answer::Unknown,
            error => panic!("{error}"),
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Model(pub BTreeMap<&'static str, (Option<&'static str>, Vec<Commit>)>);

impl Model {
    /// Every head that the run has had, from the empty one on.
    pub fn heads(&self, run: &str) -> Vec<Head> {
        let commits = self.0.get(run).into_iter().flat_map(|(_, commits)| commits);
        [Head::EMPTY].into_iter().chain(commits.map(|commit| commit.record.head())).collect()
    }

    pub fn answer(&mut self, call: &Call) -> Answer {
        match call.clone() {
            Call::Create(run, key, first) => Answer::Created(
                if let Some((id, _)) = self.0.iter().find(|(_, r)| key.is_some() && r.0 == key) {
                    Created::KeyUsed(id.to_string())
                } else if self.0.contains_key(run) {
                    Created::IdTaken
                } else {
                    self.0.insert(run, (key, vec![first]));
                    Created::New
                },
            ),
            Call::Remove(run) => {
                self.0.remove(run);
                Answer::Done
            }
            Call::List(query) => Answer::Listed(self.list(&query)),
            Call::Append(run, _) | Call::Read(run, _) | Call::Blob(run, _)
                if !self.0.contains_key(run) =>
            {
                Answer::NotFound
            }
            Call::Append(run, commit) => {
                let head = self.heads(run).pop().unwrap();
                if commit.record.previous() != head {
                    return Answer::Conflict(head.revision);
                }
                self.0.get_mut(run).unwrap().1.push(commit);
                Answer::Done
            }
            Call::Read(run, after) => match self.heads(run).iter().position(|h| *h == after) {
                Some(n) => {
                    Answer::Records(self.0[run].1[n..].iter().map(|c| c.record.clone()).collect())
                }
                None => Answer::Corrupt,
            },
            Call::Blob(run, blob) if self.0[run].1.iter().any(|c| c.blobs.contains(&blob)) => {
                Answer::Bytes(blob.into_bytes())
            }
            Call::Blob(..) => Answer::Corrupt,
        }
    }

    fn list(&self, query: &Query) -> Vec<Listing> {
        let all = self.0.iter().map(|(run, (_, commits))| Listing {
            run: run.to_string(),
            revision: commits.len() as u64,
            labels: commits.last().unwrap().record.labels(),
        });
        all.filter(|listing| query.labels.iter().all(|label| listing.labels.contains(label)))
            .filter(|listing| query.prefix.iter().all(|prefix| listing.run.starts_with(prefix)))
            .filter(|listing| query.after.iter().all(|after| listing.run > *after))
            .take(query.limit.unwrap_or(usize::MAX))
            .collect()
    }
}

/// A call whose heads are chosen once the model's state is known.
#[derive(Clone, Debug)]
pub struct Intent {
    kind: u8,
    run: &'static str,
    key: Option<&'static str>,
    labels: Vec<&'static str>,
    blobs: Vec<u8>,
    size: usize,
    behind: usize,
}

pub fn intent() -> impl Strategy<Value = Intent> {
    let (run, key) = (select(&RUNS[..]), prop::option::of(select(&KEYS[..])));
    let (labels, blobs) = (subsequence(vec![LIVE, "red"], 0..=2), subsequence(vec![1, 2, 3], 0..2));
    (0..13_u8, run, key, labels, blobs, 0..1500_usize, select(vec![0, 0, 0, 0, 1, 2])).prop_map(
        |(kind, run, key, labels, blobs, size, behind)| Intent {
            kind,
            run,
            key,
            labels,
            blobs,
            size,
            behind,
        },
    )
}

impl Intent {
    pub fn call(&self, model: &Model) -> Call {
        let &Self { kind, run, key, size, behind, .. } = self;
        let head = model.heads(run).into_iter().rev().nth(behind).unwrap_or(Head::EMPTY);
        let commit = |after| Commit {
            record: Record::seal(after, &self.labels, &"x".repeat(size)).unwrap(),
            blobs: self.blobs.iter().map(|&byte| Blob::new(vec![byte; 600])).collect(),
        };
        match kind {
            0..3 => Call::Create(run, key, commit(&Head::EMPTY)),
            3..8 => Call::Append(run, commit(&head)),
            8 => Call::Read(run, head),
            9 => Call::Read(run, commit(&head).record.head()),
            10 => Call::List(Query {
                labels: self.labels.iter().map(|label| label.to_string()).collect(),
                prefix: key.map(|_| "a".into()),
                after: (size % 3 == 0).then(|| run.into()),
                limit: (behind > 0).then_some(behind),
            }),
            11 => Call::Blob(run, Blob::new(vec![1; 600])),
            _ => Call::Remove(run),
        }
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn the_stores_answer_as_the_model_does(
        steps in prop::collection::vec((intent(), 0..2_usize, 0..8_u8), 1..50),
        seed: u64,
    ) {
        let (mut model, memory) = (Model::default(), MemoryStore::new());
        let (scratch, disk) = (Scratch::new(), SimDisk::new(seed));
        // Two stores on one folder stand for two processes, each with what it remembers.
        let mut files = [scratch.open(), scratch.open()];
        let simulated = FileStore::on_disk(disk.clone(), "/store");
        for (intent, process, upset) in steps {
            if upset == 0 {
                files[process] = scratch.open();
                disk.crash();
            }
            let call = intent.call(&model);
            let expected = model.answer(&call);
            for store in [&memory as &dyn Store, &files[process], &simulated] {
                prop_assert_eq!(&call.on(store), &expected, "{:?} at {}", call, store.location());
            }
        }
    }
}
