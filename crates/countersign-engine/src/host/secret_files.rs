use std::io;

use camino::Utf8Path;
use countersign_contract::Digest;

/// The variables that hold or lead to the credentials of a store on PostgreSQL.
pub const POSTGRES_CREDENTIALS: [&str; 7] = [
    "PGPASSFILE",
    "PGPASSWORD",
    "PGSERVICE",
    "PGSERVICEFILE",
    "PGSSLCERT",
    "PGSSLKEY",
    "PGSSLPASSWORD",
];

/// The files on this machine that hold secrets.
pub trait SecretFiles: Send + Sync + 'static {
    /// The contents of the `.env` files that a command in `folder` may load.
    fn env_files(&self, folder: &Utf8Path) -> Vec<Vec<u8>>;

    /// Keeps `bytes` under `key`, private to this user and outside the store and `work_folder`.
    fn keep(&self, key: Digest, bytes: &[u8], work_folder: Option<&Utf8Path>) -> io::Result<()>;

    /// What was kept under `key`, if it is still there.
    fn kept(&self, key: Digest) -> Option<Vec<u8>>;

    /// Deletes what was kept under `key`.
    fn forget(&self, key: Digest);
}
