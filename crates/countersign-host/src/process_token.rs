//! Tokens that name a process, so that another can tell when it has died.
//!
//! A token is a process id, its start time, and a digest of all that gives those two their meaning:
//! the boot, the machine's name and the namespaces. Only a process with the same digest passes
//! judgement. No file is involved, so there is none to clear away or to delete by mistake.

use std::ffi::OsString;
use std::sync::OnceLock;
use std::{fmt, process};

use camino::Utf8Path;
use countersign_contract::Digest;
use countersign_engine::host::{ProcessLock, Processes};

use crate::locks;
use crate::process_status::Status;

/// This process, and the others on this machine.
#[derive(Debug, Default)]
pub struct LocalProcesses {
    /// Made when it is first needed, since that reads several files.
    own_token: OnceLock<Token>,
    /// The tags of the launches that this process descends from.
    #[cfg(unix)]
    inherited_tags: OnceLock<Vec<crate::process::Tag>>,
}

impl Processes for LocalProcesses {
    fn own_token(&self) -> String {
        self.own_token.get_or_init(Token::of_this_process).to_string()
    }

    fn is_gone(&self, token: &str) -> bool {
        let own = self.own_token.get_or_init(Token::of_this_process);
        Token::parse(token).is_some_and(|other| own.has_outlived(&other))
    }

    #[cfg(unix)]
    fn descends_from_a_launch(&self, store: &str) -> bool {
        let tags = self.inherited_tags.get_or_init(crate::process::inherited_tags);
        tags.iter().any(|tag| tag.is_for(store))
    }

    #[cfg(not(unix))]
    fn descends_from_a_launch(&self, _: &str) -> bool {
        false
    }

    fn try_lock(&self, name: &str) -> Option<ProcessLock> {
        locks::try_lock(name)
    }

    fn is_locked(&self, name: &str) -> bool {
        locks::is_locked(name)
    }

    fn try_lock_folder(&self, folder: &Utf8Path) -> Option<ProcessLock> {
        locks::try_lock_folder(folder)
    }

    fn environment(&self) -> Vec<(String, String)> {
        let text = |text: OsString| text.to_string_lossy().into_owned();
        std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
    }
}

#[derive(Debug)]
struct Token {
    place: String,
    id: u32,
    /// In clock ticks since the boot, or 0 where the system does not say.
    started: u64,
}

impl Token {
    fn of_this_process() -> Self {
        let id = process::id();
        // A place that we cannot name is one that nobody shares.
        let place = place().unwrap_or_else(|| {
            let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), id);
            Digest::of(random.to_le_bytes())
        });
        let started = Status::of(id).map_or(0, |status| status.started);
        Self { place: format!("{place:.16}"), id, started }
    }

    fn parse(token: &str) -> Option<Self> {
        let (place, rest) = token.split_once('-')?;
        let (id, started) = rest.split_once('-')?;
        Some(Self { place: place.to_owned(), id: id.parse().ok()?, started: started.parse().ok()? })
    }

    /// Whether `other` is a process beside this one that is certainly dead.
    fn has_outlived(&self, other: &Self) -> bool {
        if other.place != self.place {
            return false;
        }
        let have_start_times = self.started != 0 && other.started != 0;
        match Status::of(other.id) {
            // Another start time means that the id has gone to a new process.
            Some(status) if have_start_times => status.ended || status.started != other.started,
            _ => is_unused(other.id),
        }
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.place, self.id, self.started)
    }
}

#[cfg(target_os = "linux")]
fn place() -> Option<Digest> {
    let link =
        |path| std::fs::read_link(path).ok().map(|to| to.into_os_string().into_encoded_bytes());
    if !crate::process_status::proc_is_ours() {
        return None;
    }
    Some(Digest::of_parts([
        std::fs::read("/proc/sys/kernel/random/boot_id").ok()?,
        rustix::system::uname().nodename().to_bytes().to_vec(),
        link("/proc/self/ns/pid")?,
        link("/proc/self/ns/time").unwrap_or_default(),
    ]))
}

#[cfg(target_os = "macos")]
fn place() -> Option<Digest> {
    let mut sysctl = process::Command::new("/usr/sbin/sysctl");
    let boot = sysctl.args(["-n", "kern.bootsessionuuid"]).output().ok()?;
    if !boot.status.success() || boot.stdout.trim_ascii().is_empty() {
        return None;
    }
    Some(Digest::of(boot.stdout))
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn place() -> Option<Digest> {
    None
}

#[cfg(unix)]
fn is_unused(id: u32) -> bool {
    use rustix::process::{Pid, test_kill_process};
    let id = i32::try_from(id).ok().and_then(Pid::from_raw);
    id.is_some_and(|id| test_kill_process(id) == Err(rustix::io::Errno::SRCH))
}

#[cfg(not(unix))]
fn is_unused(_: u32) -> bool {
    false
}
