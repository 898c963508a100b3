//! A number that every descendant of one launch inherits, and that says which store the launch is for.
//!
//! On Linux it is the soft limit on file locks (`RLIMIT_LOCKS`), which the kernel has not enforced since
//! 2.4.25. A limit survives `env -i`, `setsid`, a double fork and the closing of every file, and
//! `/proc` shows it. Unlike a child subreaper, it changes nothing in the program that embeds us, and
//! tells launches apart that run at the same time.
//!
//! Other systems do not show a process's limits, so there it is an environment variable.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::process::Command;

use countersign_contract::Digest;

pub(super) const VARIABLE: &str = "COUNTERSIGN_LAUNCH";

/// One byte that sets it apart from a limit that someone meant, three for the store, and four at random.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tag([u8; 8]);

impl Tag {
    const FIRST_BYTE: u8 = 0x43;

    pub(super) fn new(store: Option<&str>) -> Self {
        let mut bytes = RandomState::new().hash_one(std::process::id()).to_be_bytes();
        bytes[0] = Self::FIRST_BYTE;
        bytes[1..4].copy_from_slice(&bytes_for(store.unwrap_or_default()));
        Self(bytes)
    }

    pub(super) fn from_number(number: u64) -> Option<Self> {
        let bytes = number.to_be_bytes();
        if bytes[0] == Self::FIRST_BYTE { Some(Self(bytes)) } else { None }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        Self::from_number(text.parse().ok()?)
    }

    pub(crate) fn is_for(self, store: &str) -> bool {
        self.0[1..4] == bytes_for(store)
    }

    /// The part of tagging that comes before the process is started.
    pub(super) fn put_on_command(self, command: &mut Command) {
        if !cfg!(target_os = "linux") {
            command.env(VARIABLE, self.to_string());
        }
    }

    /// The part that comes after, while the process still waits to run its command.
    #[cfg(target_os = "linux")]
    pub(super) fn put_on_process(self, id: rustix::process::Pid) {
        use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
        let limit =
            Rlimit { current: Some(u64::from_be_bytes(self.0)), ..getrlimit(Resource::Locks) };
        if let Err(error) = prlimit(Some(id), Resource::Locks, limit) {
            tracing::warn!(%error, "the launch cannot be tagged, so only its parents and its group tell its processes");
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn put_on_process(self, _: rustix::process::Pid) {}

    #[cfg(target_os = "linux")]
    pub(super) fn of_this_process() -> Option<Self> {
        Self::from_number(rustix::process::getrlimit(rustix::process::Resource::Locks).current?)
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn of_this_process() -> Option<Self> {
        Self::parse(&std::env::var(VARIABLE).ok()?)
    }
}

/// A folder gives the same bytes by whichever path it is reached.
fn bytes_for(store: &str) -> [u8; 3] {
    let digest = match std::fs::canonicalize(store) {
        Ok(folder) => Digest::of(folder.as_os_str().as_encoded_bytes()),
        Err(_) => Digest::of(store),
    };
    let bytes = digest.as_bytes();
    [bytes[0], bytes[1], bytes[2]]
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        u64::from_be_bytes(self.0).fmt(f)
    }
}
