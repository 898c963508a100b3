//! What Linux says of a process. On other systems it says nothing.

use std::{fs, process};

pub(crate) struct Status {
    pub parent: u32,
    pub group: u32,
    /// In clock ticks since the boot.
    pub started: u64,
    /// It is dead, and its parent has yet to collect it.
    pub ended: bool,
}

impl Status {
    pub fn of(id: u32) -> Option<Self> {
        let line = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The second field is the program's name in brackets, and may hold anything.
        let line = String::from_utf8_lossy(&line);
        let fields: Vec<&str> = line.rsplit_once(')')?.1.split_whitespace().collect();
        let (state, threads) = (*fields.first()?, *fields.get(17)?);
        Some(Self {
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
            ended: matches!((state, threads), ("Z" | "X", "0" | "1")),
        })
    }
}

/// Whether the ids in `/proc` are the ones that this process knows. One that was mounted for another
/// namespace speaks of other processes.
pub(crate) fn proc_is_ours() -> bool {
    fs::read_link("/proc/self").is_ok_and(|id| id.as_os_str() == &*process::id().to_string())
}
