//! The trait that every backend implements, and the values that cross it.

use std::fmt;
use std::sync::Arc;

use camino::Utf8PathBuf;

use crate::{Blob, Head, Record, StoreError};

/// The one label that backends index: listing live runs does not slow down as others end.
pub const LIVE: &str = "live";

/// A place that keeps run journals.
///
/// What a call acknowledges or returns is durable. A call that is refused changes nothing, and
/// after [`StoreError::Io`] the outcome is unknown until the run is read again. Reads never write.
pub trait Store: Send + Sync + 'static {
    /// Starts a run with a record that follows [`Head::EMPTY`]. A used `key` wins over a taken id.
    fn create(&self, run: &str, key: Option<&str>, first: Commit) -> Result<Created, StoreError>;

    /// Adds a record if it follows the stored head, in revision and hash. Otherwise the error is
    /// [`StoreError::Conflict`].
    fn append(&self, run: &str, commit: Commit) -> Result<(), StoreError>;

    /// The records after `after`, with their chain checked. "Nothing new" takes constant time.
    /// A journal that does not contain `after` is [`StoreError::Corrupt`].
    fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, StoreError>;

    /// The runs that match, in byte order of their ids. A damaged run never fails the listing.
    fn list(&self, query: &Query) -> Result<Vec<Listing>, StoreError>;

    /// A blob of the run. One that is absent or does not match its id is [`StoreError::Corrupt`].
    fn blob(&self, run: &str, id: &str) -> Result<Vec<u8>, StoreError>;

    /// Deletes the run, its blobs and its key. Removing an absent run succeeds.
    fn remove(&self, run: &str) -> Result<(), StoreError>;

    /// Where the runs are kept.
    fn location(&self) -> Location;

    /// The passwords that open this store. The engine masks them, and launches no command with a
    /// variable that holds one. A store that wraps another passes this call on.
    fn passwords(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Makes a pointer to a store a store too.
macro_rules! store_behind {
    ($pointer:ident) => {
        impl<S: Store + ?Sized> Store for $pointer<S> {
            fn create(
                &self,
                run: &str,
                key: Option<&str>,
                first: Commit,
            ) -> Result<Created, StoreError> {
                (**self).create(run, key, first)
            }
            fn append(&self, run: &str, commit: Commit) -> Result<(), StoreError> {
                (**self).append(run, commit)
            }
            fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, StoreError> {
                (**self).read(run, after)
            }
            fn list(&self, query: &Query) -> Result<Vec<Listing>, StoreError> {
                (**self).list(query)
            }
            fn blob(&self, run: &str, id: &str) -> Result<Vec<u8>, StoreError> {
                (**self).blob(run, id)
            }
            fn remove(&self, run: &str) -> Result<(), StoreError> {
                (**self).remove(run)
            }
            fn location(&self) -> Location {
                (**self).location()
            }
            fn passwords(&self) -> Vec<String> {
                (**self).passwords()
            }
        }
    };
}
store_behind!(Arc);
store_behind!(Box);

/// One change to a run.
#[derive(Clone, Debug)]
pub struct Commit {
    /// The journal line.
    pub record: Record,
    /// What the record names. These are durable before it is.
    pub blobs: Vec<Blob>,
}

impl From<Record> for Commit {
    fn from(record: Record) -> Self {
        Self { record, blobs: Vec::new() }
    }
}

/// How [`Store::create`] ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Created {
    /// The run now exists.
    New,
    /// The id is in use. Nothing was stored.
    IdTaken,
    /// The key has already started this run. Nothing was stored.
    KeyUsed(String),
}

/// Which runs to list. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// Labels that the latest record must all have.
    pub labels: Vec<String>,
    /// What the run id must start with.
    pub prefix: Option<String>,
    /// The last id of the previous page.
    pub after: Option<String>,
    /// The most runs to return.
    pub limit: Option<usize>,
}

impl Query {
    pub(crate) fn admits_id(&self, run: &str) -> bool {
        self.prefix.as_deref().is_none_or(|prefix| run.starts_with(prefix))
            && self.after.as_deref().is_none_or(|after| run > after)
    }

    pub(crate) fn wants_live(&self) -> bool {
        self.labels.iter().any(|label| label == LIVE)
    }

    pub(crate) fn admits_labels(&self, listing: &Listing) -> bool {
        self.labels.iter().all(|label| listing.labels.contains(label))
    }
}

/// A run in a list. One that cannot be read has revision 0 and no labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    /// The run's id.
    pub run: String,
    /// The revision of its latest record.
    pub revision: u64,
    /// The labels of its latest record.
    pub labels: Vec<String>,
}

/// Where a store keeps its runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// In this process, until it ends.
    Memory,
    /// In this folder, with a folder for each run.
    Folder(Utf8PathBuf),
    /// On a server. The address holds no secret.
    Remote(String),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Memory => "in-memory",
            Self::Folder(path) => path.as_str(),
            Self::Remote(address) => address,
        })
    }
}
