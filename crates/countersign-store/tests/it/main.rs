//! Tests of the stores through their public API.

mod backends;
mod costs;
mod crashes;
mod damage;
mod folder;
mod format;
mod model;
mod moving;
mod processes;
mod recovery;

use camino::Utf8PathBuf;
use countersign_store::{FileStore, Head, LIVE, Query, Record, Store};

/// A store's place in a temporary folder. It does not exist yet.
struct Scratch {
    root: Utf8PathBuf,
    _folder: tempfile::TempDir,
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = Utf8PathBuf::try_from(folder.path().join("my store")).unwrap();
        Self { root, _folder: folder }
    }

    /// The store as a new process sees it.
    fn open(&self) -> FileStore {
        FileStore::open(&self.root).unwrap()
    }
}

fn next(after: &Head, body: &str) -> Record {
    Record::seal(after, &[LIVE], &body).unwrap()
}

fn ending(after: &Head) -> Record {
    Record::seal(after, &["ended"], &"end").unwrap()
}

/// Makes a live run whose bodies are `step 1`, `step 2` and so on.
fn fill(store: &impl Store, run: &str, count: usize) -> Vec<Record> {
    let mut records = vec![next(&Head::EMPTY, "step 1")];
    store.create(run, None, records[0].clone().into()).unwrap();
    for done in 1..count {
        records.push(next(&records[done - 1].head(), &format!("step {}", done + 1)));
        store.append(run, records[done].clone().into()).unwrap();
    }
    records
}

fn live_runs(store: &impl Store) -> Vec<String> {
    let query = Query { labels: vec![LIVE.into()], ..Query::default() };
    store.list(&query).unwrap().into_iter().map(|listing| listing.run).collect()
}
