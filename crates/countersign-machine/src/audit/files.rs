//! What the record shows of the files: what differs since a moment, and which protected ones differ.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::mem::take;

use countersign_contract::{Digest, Evidence, Globs};

use super::{Auditor, Promise};
use crate::{Adoption, FileChange, Handover};

/// A file's digest, or `None` where there is no file.
type Content = Option<Digest>;

/// The files that differ from how they were at some moment, each as it was then.
#[derive(Default)]
pub(super) struct Drift<'a>(BTreeMap<&'a str, Content>);

impl<'a> Drift<'a> {
    fn note(&mut self, path: &'a str, before: Content, after: Content) {
        if *self.0.entry(path).or_insert(before) == after {
            self.0.remove(path);
        }
    }

    /// Compares `path`, which is as `now`, with `start` from here on.
    fn restart(&mut self, path: &'a str, start: Content, now: Content) {
        self.0.remove(path);
        self.note(path, start, now);
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.0.keys().copied()
    }

    pub fn first(&self) -> Option<&'a str> {
        self.paths().next()
    }
}

/// The auditor's own account of the files.
#[derive(Default)]
pub(super) struct Files<'a> {
    /// The content of every file that has changed at some time.
    now: HashMap<&'a str, Content>,
    pub changes_so_far: usize,
    /// For each of those files, the number of its latest change.
    last_change: HashMap<&'a str, usize>,
    pub since_start: Drift<'a>,
    since_accepted: Drift<'a>,
    pub since_checked: Drift<'a>,
    pub since_verified: Drift<'a>,
    /// The paths that changed since the last checks or the last review of a step.
    unjudged: Vec<&'a str>,
    protected: Option<&'a Globs>,
    /// The protected files that have changed at some time, each as it was when it became protected.
    pinned: HashMap<&'a str, Content>,
    handed_over: HashMap<&'a str, HashSet<Content>>,
    pub tampered: BTreeSet<&'a str>,
}

impl<'a> Files<'a> {
    pub fn protect(&mut self, globs: &'a Globs) {
        match self.protected.replace(globs) {
            Some(before) if before == globs => return,
            Some(_) => {}
            None => self.pinned.extend(self.since_start.0.iter().map(|(path, was)| (*path, *was))),
        }
        self.pinned.retain(|path, _| globs.matches(path));
        self.tampered.clear();
        let paths: Vec<&str> = self.pinned.keys().copied().collect();
        for path in paths {
            self.update_tampered(path);
        }
    }

    pub fn hand_over(&mut self, handover: &'a Handover) {
        for (path, content) in &handover.files {
            self.handed_over.entry(path).or_default().insert(*content);
            self.update_tampered(path);
        }
    }

    fn change(&mut self, path: &'a str, before: Content, after: Content) {
        self.now.insert(path, after);
        if before != after {
            self.changes_so_far += 1;
            self.last_change.insert(path, self.changes_so_far);
        }
        for drift in [
            &mut self.since_start,
            &mut self.since_accepted,
            &mut self.since_checked,
            &mut self.since_verified,
        ] {
            drift.note(path, before, after);
        }
        self.unjudged.push(path);
        if self.protected.is_some_and(|globs| globs.matches(path)) {
            self.pinned.entry(path).or_insert(before);
            self.update_tampered(path);
        }
    }

    pub fn has_changed_after(&self, path: &str, changes: usize) -> bool {
        self.last_change.get(path).is_some_and(|latest| *latest > changes)
    }

    /// The files that the open step changed, and that are still as they were checked.
    pub fn changed_for_step(&self) -> impl Iterator<Item = &'a str> {
        self.since_accepted.paths().filter(|path| !self.since_checked.0.contains_key(path))
    }

    /// The content of a file that has changed at some time.
    pub fn content_of(&self, path: &str) -> Content {
        self.now.get(path).copied().flatten()
    }

    pub fn is_as_handed_over(&self, path: &str) -> bool {
        self.handed_over.get(path).is_some_and(|all| all.contains(&self.content_of(path)))
    }

    fn update_tampered(&mut self, path: &'a str) {
        let (Some(pinned), Some(now)) = (self.pinned.get(path), self.now.get(path)) else { return };
        if pinned.is_some() && pinned != now && !self.is_as_handed_over(path) {
            self.tampered.insert(path);
        } else {
            self.tampered.remove(path);
        }
    }

    /// Binds the evidence to the files as they are.
    pub fn bind(&mut self) {
        self.since_checked = Drift::default();
        self.unjudged.clear();
    }

    /// The next step's changes count from the files that this one was checked on.
    pub fn accept(&mut self) {
        self.since_accepted = take(&mut self.since_checked);
    }

    /// What has changed so far is the accepted work of an earlier run, and no step's of this one.
    pub fn inherit(&mut self) {
        self.since_accepted = Drift::default();
    }

    /// A file that the step changed or named, and that is no longer as it was checked.
    pub fn stale_for_step(&mut self, is_named: impl Fn(&str) -> bool) -> Option<&'a str> {
        take(&mut self.unjudged).into_iter().find(|path| {
            let as_accepted = self.since_accepted.0.get(path).or(self.now.get(path));
            let as_checked = self.since_checked.0.get(path);
            as_checked.is_some() && (as_accepted != as_checked || is_named(path))
        })
    }
}

impl<'a> Auditor<'a> {
    pub(super) fn change_files(&mut self, changes: &'a [FileChange]) {
        for FileChange { path, before, after, .. } in changes {
            let known = *self.files.now.get(&**path).unwrap_or(before);
            if known != *before {
                let detail = format!("`{path}` changes from a content that it did not have");
                self.breach(Promise::BoundToContent, detail);
            }
            self.files.change(path, known, *after);
        }
    }

    /// An adopted file is protected in its new form from then on.
    pub(super) fn adopt(&mut self, adoption: &'a Adoption) {
        // A continued run takes over the adoptions of the earlier one in its first change.
        if adoption.upstream.is_none() && !self.is_start() {
            self.require_user("adopts a change");
        }
        self.judging.baselines.clear();
        let files = &mut self.files;
        for file in &adoption.files {
            let path = file.path.as_str();
            let now = *files.now.entry(path).or_insert(file.now);
            files.since_start.restart(path, file.new_start, now);
            if files.protected.is_some_and(|globs| globs.matches(path)) {
                files.pinned.insert(path, file.new_start);
                files.update_tampered(path);
            }
        }
    }

    pub(super) fn write_inline(&mut self, evidence: &'a Evidence) {
        for (name, text) in evidence.inline_artifacts() {
            let before = self.files.now.get(name).copied().flatten();
            self.files.change(name, before, Some(Digest::of(text)));
        }
    }
}

/// Whether `path`, or a folder that it lies in, is among `names`.
pub(super) fn is_among(path: &str, names: &HashSet<&str>) -> bool {
    let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
    folders.chain([path]).any(|part| names.contains(part))
}
