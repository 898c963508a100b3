//! The machine's processes: from `/proc` on Linux, and from `ps` elsewhere.

use std::collections::HashMap;
use std::fs;
use std::process::{self, Command};

use super::group::WATCHDOG_NAME;
use super::tag::{Tag, VARIABLE};
use crate::process_status::{Status, proc_is_ours};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Process {
    pub id: u32,
    pub parent: u32,
    pub group: u32,
    /// It is dead, and its parent has yet to collect it.
    pub ended: bool,
    pub tag: Option<Tag>,
}

/// Every process that is no older than the one with this id, and perhaps others.
pub(super) fn started_since(first: u32) -> Vec<Process> {
    if !cfg!(target_os = "linux") {
        return listed_by_ps();
    }
    let (true, Some(first), Ok(entries)) =
        (proc_is_ours(), Status::of(first), fs::read_dir("/proc"))
    else {
        return Vec::new();
    };
    let mut processes = Vec::new();
    for entry in entries.flatten() {
        if let Ok(id) = entry.file_name().to_string_lossy().parse()
            && let Some(status) = Status::of(id)
            && status.started >= first.started
        {
            processes.push(shown_in_proc(id, &status));
        }
    }
    processes
}

/// The tags of this process and of its ancestors. A launch within a launch has its own tag, and only
/// an ancestor then has the outer one.
pub(crate) fn inherited_tags() -> Vec<Tag> {
    let listed = if cfg!(target_os = "linux") { Vec::new() } else { listed_by_ps() };
    let can_read_proc = proc_is_ours();
    let find = |id| match Status::of(id) {
        Some(status) if can_read_proc => Some(shown_in_proc(id, &status)),
        _ => listed.iter().find(|process| process.id == id).copied(),
    };
    let mut tags = Vec::from_iter(Tag::of_this_process());
    let mut visited = Vec::new();
    let mut id = process::id();
    while !visited.contains(&id)
        && let Some(process) = find(id)
    {
        tags.extend(process.tag);
        visited.push(id);
        id = process.parent;
    }
    tags
}

fn shown_in_proc(id: u32, status: &Status) -> Process {
    let limits = fs::read_to_string(format!("/proc/{id}/limits")).unwrap_or_default();
    let tag = word_after("Max file locks", &limits).and_then(Tag::parse);
    Process { id, parent: status.parent, group: status.group, ended: status.ended, tag }
}

fn word_after<'a>(label: &str, text: &'a str) -> Option<&'a str> {
    text.rsplit_once(label)?.1.split_whitespace().next()
}

fn listed_by_ps() -> Vec<Process> {
    let mut ps = Command::new("/bin/ps");
    // `e` adds each process's environment to its command.
    ps.arg("axeww");
    for column in ["pid=", "ppid=", "pgid=", "state=", "command="] {
        ps.args(["-o", column]);
    }
    match ps.output() {
        Ok(listing) => read_listing(&String::from_utf8_lossy(&listing.stdout)),
        Err(_) => Vec::new(),
    }
}

/// A process has the tag in its environment. If that is hidden or was cleared, the watchdog of its
/// group has the tag among its arguments.
fn read_listing(listing: &str) -> Vec<Process> {
    let mut tag_of_group = HashMap::new();
    let mut processes = Vec::new();
    for line in listing.lines() {
        tag_of_group.extend(group_watched_by(line));
        processes.extend(read_line(line));
    }
    for process in &mut processes {
        process.tag = tag_of_group.get(&process.group).copied().or(process.tag);
    }
    processes
}

fn read_line(line: &str) -> Option<Process> {
    let mut words = line.split_whitespace();
    Some(Process {
        id: words.next()?.parse().ok()?,
        parent: words.next()?.parse().ok()?,
        group: words.next()?.parse().ok()?,
        ended: words.next()?.starts_with('Z'),
        tag: word_after(&format!(" {VARIABLE}="), line).and_then(Tag::parse),
    })
}

fn group_watched_by(line: &str) -> Option<(u32, Tag)> {
    let mut arguments = line.rsplit_once(WATCHDOG_NAME)?.1.split_whitespace();
    Some((arguments.next()?.parse().ok()?, Tag::parse(arguments.next()?)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_gives_the_tag_from_the_environment_or_from_the_groups_watchdog() {
        let tag = Tag::new(Some("a store"));
        let listing = format!(
            "   10     1    10 Ss   /bin/zsh HOME=/home/me {VARIABLE}=7
                20    10    20 S    /bin/sh -c agent
                21    10    21 S    /bin/sh -c read -r _ {WATCHDOG_NAME} 20 {tag}
                30     1    30 Ss   node server.js A=b {VARIABLE}={tag} C=d
                31    30    30 Z    (node)
             a line of someone's environment"
        );
        let read: Vec<_> =
            read_listing(&listing).iter().map(|it| (it.id, it.ended, it.tag)).collect();
        let expected = [
            (10, false, None),
            (20, false, Some(tag)),
            (21, false, None),
            (30, false, Some(tag)),
            (31, true, None),
        ];
        assert_eq!(read, expected);
    }
}
