//! A server that has lost records, as after failover to a standby that lagged.

use std::sync::{Arc, Mutex};

use countersign::store::{
    Commit, Created, Head, Listing, Location, MemoryStore, Query, Record, Store, StoreError,
};

use crate::harness::*;

/// A remote store whose address can be given to another server.
#[derive(Default)]
struct Cluster(Mutex<Arc<MemoryStore>>);

impl Cluster {
    fn primary(&self) -> Arc<MemoryStore> {
        self.0.lock().unwrap().clone()
    }

    fn promote(&self, server: Arc<MemoryStore>) {
        *self.0.lock().unwrap() = server;
    }

    /// A server that has `run` as it is now.
    fn standby(&self, run: &str) -> Arc<MemoryStore> {
        let standby = MemoryStore::new();
        let mut records = self.read(run, &Head::EMPTY).unwrap().into_iter();
        standby.create(run, None, records.next().unwrap().into()).unwrap();
        for record in records {
            standby.append(run, record.into()).unwrap();
        }
        Arc::new(standby)
    }
}

impl Store for Cluster {
    fn create(&self, run: &str, key: Option<&str>, first: Commit) -> Result<Created, StoreError> {
        self.primary().create(run, key, first)
    }

    fn append(&self, run: &str, commit: Commit) -> Result<(), StoreError> {
        self.primary().append(run, commit)
    }

    fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, StoreError> {
        self.primary().read(run, after)
    }

    fn list(&self, query: &Query) -> Result<Vec<Listing>, StoreError> {
        self.primary().list(query)
    }

    fn blob(&self, run: &str, id: &str) -> Result<Vec<u8>, StoreError> {
        self.primary().blob(run, id)
    }

    fn remove(&self, run: &str) -> Result<(), StoreError> {
        self.primary().remove(run)
    }

    fn location(&self) -> Location {
        Location::Remote("cluster".to_owned())
    }
}

#[test]
fn a_server_that_lost_records_is_refused_until_it_has_them_again() {
    let scene = Scene::new(Backend::memory());
    scene.without_work_folder();
    let cluster = Arc::new(Cluster::default());
    let new_engine = || scene.builder().store(cluster.clone()).build().unwrap();
    let start = |engine: &Engine| {
        engine.start(Flow::robust_task(), draft(contract()), StartOptions::autonomous()).unwrap()
    };
    let engine = new_engine();
    let task = scene.task(start(&engine));
    let id = task.id().to_string();
    let (primary, standby) = (cluster.primary(), cluster.standby(&id));
    let latest = task.comply().now().revision;

    cluster.promote(standby);
    let is_refused = || engine.run(&id).and_then(|run| run.view()).unwrap_err().code() == Corrupt;
    assert!(is_refused() && is_refused());
    assert_eq!(task.cancel(&user(), "No more").unwrap_err().code(), Corrupt);
    assert_eq!(task.verify().unwrap_err().code(), Corrupt);

    // Other runs push this one out of memory.
    drop(task);
    for _ in 0..40 {
        start(&engine);
    }
    assert!(is_refused());

    // A process that never saw the lost records goes on, and so makes another history.
    let forked = scene.task(new_engine().run(&id).unwrap());
    forked.set_mode(&user(), countersign::Mode::Interactive).unwrap();
    assert!(forked.comply().now().revision > latest);
    assert!(is_refused());

    cluster.promote(primary);
    assert_eq!(engine.run(&id).unwrap().view().unwrap().revision, latest);

    // A new run that has the id of a removed one is no damage, once it has been read afresh.
    cluster.remove(&id).unwrap();
    scene.let_pass(Duration::from_millis(1));
    assert_eq!(start(&new_engine()).id().as_str(), id);
    _ = engine.run(&id).and_then(|run| run.view());
    assert!(engine.run(&id).unwrap().view().unwrap().revision < latest);
}
