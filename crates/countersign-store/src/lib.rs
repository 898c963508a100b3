//! Durable, hash-chained run journals for Countersign.
//!
//! A [`Store`] holds one journal of sealed [`Record`]s for each run and does compare-and-append.
//! It knows no workflow rule.
//!
//! ```
//! use countersign_store::{Head, LIVE, MemoryStore, Record, Store};
//!
//! let store = MemoryStore::new();
//! let first = Record::seal(&Head::EMPTY, &[LIVE], &"started")?;
//! store.create("demo", None, first.clone().into())?;
//! store.append("demo", Record::seal(&first.head(), &["ended"], &"done")?.into())?;
//!
//! let later = store.read("demo", &first.head())?;
//! assert_eq!(later[0].body(), r#""done""#);
//! # Ok::<(), countersign_store::StoreError>(())
//! ```

mod blob;
#[cfg(feature = "conformance")]
pub mod conformance;
pub mod disk;
mod error;
mod file;
mod memory;
mod name;
mod record;
#[cfg(feature = "simulation")]
pub mod simulation;
mod store;

pub use blob::Blob;
pub use disk::Disk;
pub use error::{Damage, StoreError};
pub use file::{FileStore, MovingStore};
pub use memory::MemoryStore;
pub use name::{MAX_RUN_ID_BYTES, check_blob_id, check_run_id, key_digest};
pub use record::{FORMAT_VERSION, Head, Record};
#[cfg(feature = "simulation")]
pub use simulation::{Fault, SimDisk};
pub use store::{Commit, Created, LIVE, Listing, Location, Query, Store};
