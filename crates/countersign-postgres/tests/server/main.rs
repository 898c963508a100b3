//! Tests against a real server: `.ci/postgres cargo test -p countersign-postgres --all-features`.

mod connecting;
mod pooling;
mod settings;
mod storing;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use countersign_postgres::PostgresStore;
use countersign_store::{Head, LIVE, Record};

/// Tests share the server, except with the one that restarts it.
static SERVER: RwLock<()> = RwLock::new(());

fn share_server() -> RwLockReadGuard<'static, ()> {
    SERVER.read().unwrap_or_else(PoisonError::into_inner)
}

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run under .ci/postgres"))
}

fn url() -> String {
    setting("COUNTERSIGN_TEST_POSTGRES")
}

fn new_schema() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let schema = format!("test_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    admin().batch_execute(&format!("DROP SCHEMA IF EXISTS {schema} CASCADE")).unwrap();
    schema
}

fn new_store() -> (PostgresStore, String) {
    let schema = new_schema();
    (PostgresStore::connect_in(&url(), &schema).unwrap(), schema)
}

fn admin() -> postgres::Client {
    postgres::Client::connect(&url(), postgres::NoTls).unwrap()
}

fn next(after: &Head, body: &str) -> Record {
    Record::seal(after, &[LIVE], &body).unwrap()
}
