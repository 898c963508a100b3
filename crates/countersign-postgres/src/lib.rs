//! Countersign's store on PostgreSQL, for runs that several machines share.
//!
//! ```no_run
//! let store = countersign_postgres::PostgresStore::connect("postgres://app@localhost/work")?;
//! # Ok::<(), countersign_store::StoreError>(())
//! ```
//!
//! Every call blocks, so async code makes it inside `spawn_blocking`.

mod address;
mod connection;
mod password_file;
mod pool;
mod schema;
mod settings;
mod store;
mod tls;

pub use store::{DEFAULT_SCHEMA, PostgresStore};
