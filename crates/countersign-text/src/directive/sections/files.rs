//! The files: what changed in them, who changed it, and which are no part of the work.

use std::collections::BTreeSet;

use countersign_contract::folders_above;
use countersign_diff::MIN_PAGE_BYTES;
use countersign_machine::{ChangeSource, ChangedFile, FileStatus, Waiting};
use minijinja::{Value, context};

use super::Sections;
use crate::directive::Audience;
use crate::paths::{self, in_a_sentence};
use crate::safe::{fenced_as, line};
use crate::{Diff, phrase};

/// The diffs give way before the prose does, but only down to this size. Below it they shrink
/// together, so that a wordy executor cannot push its own change out of sight.
const PROTECTED_DIFF_BYTES: usize = 8 << 10;
/// The most that a list of files takes, however much room there is.
const LIST_BYTES: usize = 2000;

/// As much of a diff as there was room for.
#[derive(Default)]
struct Shown {
    text: String,
    is_cut: bool,
}

impl Shown {
    fn into_value(self) -> Value {
        context! { text => self.text, is_cut => self.is_cut }
    }
}

impl Sections<'_> {
    /// The changed files by name, with no contents.
    pub fn changed_files(&self) -> String {
        self.list_of(&self.brief.changes)
    }

    fn list_of(&self, files: &[ChangedFile]) -> String {
        let files = files.iter().map(|file| (file.path.as_str(), file));
        let max_bytes = LIST_BYTES.min(self.quote.room.0);
        let lines = paths::lines(files, max_bytes, |file| phrase::change(file));
        phrase::joined(lines.iter().map(|text| format!("- {}", line(text))), "\n")
    }

    /// The repair's diff, if there was one, and then the whole in the room that is left.
    pub fn diffs(&self, audience: Audience) -> Value {
        let room = self.quote.room.0;
        let mut free = (room / 8).max(room.min(PROTECTED_DIFF_BYTES));
        let mut repair = None;
        if let Some(diff) = self.directive.repair_diff() {
            let shown = self.show(&diff, free, audience);
            free = free.saturating_sub(shown.text.len());
            repair = Some(shown.into_value());
        }
        let is_all_repair = self.brief.repair_changes.as_ref() == Some(&self.brief.changes);
        let whole = if is_all_repair && !self.brief.changes.is_empty() {
            None
        } else {
            Some(self.show(&self.directive.diff(), free, audience).into_value())
        };
        context! { repair, whole }
    }

    fn show(&self, diff: &Diff, max_bytes: usize, audience: Audience) -> Shown {
        let files = diff.files();
        if files.is_empty() {
            return Shown::default();
        }
        // A prompt ends with the whole text of each inline artifact, which is all that a new one's diff says.
        let would_repeat = audience == Audience::Launched
            && self.directive.work_folder().is_none()
            && files.iter().all(|file| file.status == FileStatus::Added);
        if would_repeat {
            return Shown { text: self.list_of(files), is_cut: false };
        }
        if max_bytes >= MIN_PAGE_BYTES
            && let Some(page) = diff.pages(max_bytes).next()
        {
            return Shown { text: fenced_as("diff", &page.text), is_cut: !page.is_last };
        }
        Shown { text: self.list_of(files), is_cut: true }
    }

    /// What a diff does not tell of the changes.
    pub fn notes_on_changes(&self) -> String {
        let changes = &self.brief.changes;
        let mut notes = Vec::new();
        let mut note = |label: &str, paths: Vec<&str>| {
            if !paths.is_empty() {
                notes.push(format!("{label}: {}", in_a_sentence(paths)));
            }
        };
        let paths_where = |is_wanted: fn(&ChangedFile) -> bool| {
            changes.iter().filter(|file| is_wanted(file)).map(|file| file.path.as_str()).collect()
        };
        note("Changed outside the scope", paths_where(|file| file.out_of_scope));
        note("Changed under a protected pattern", paths_where(|file| file.protected));
        for (source, paths) in paths::by_source(changes) {
            if !source.is_own() {
                let how = source.phrase();
                note(&format!("Changed {how}, so the executor does not answer for them"), paths);
            } else if source != ChangeSource::Executor {
                note(&format!("Changed {}, as part of this work", source.phrase()), paths);
            }
        }
        note("Named as artifacts, but unchanged", self.unchanged_artifacts());
        for (step, files) in &self.brief.undone_steps {
            notes.push(phrase::undone_step(step, files));
        }
        if let Some(ignored) = &self.brief.ignored_files {
            for text in phrase::ignored_files(ignored) {
                notes.push(format!("{text}. The checks may read them, and no diff shows them."));
            }
        }
        self.quote.part(2).list(notes, |note| note)
    }

    /// The artifacts that were promised or reported, and in which nothing changed.
    fn unchanged_artifacts(&self) -> Vec<&str> {
        // A recheck is shown only what changed after the end.
        if self.directive.waiting() == Some(Waiting::Recheck) {
            return Vec::new();
        }
        let reported = self.brief.evidence.iter().flat_map(|hand_in| &hand_in.evidence.artifacts);
        let mut named: BTreeSet<&str> = reported.map(|artifact| artifact.name()).collect();
        named.extend(self.brief.artifacts.iter().map(String::as_str));
        for file in &self.brief.changes {
            named.remove(file.path.as_str());
            for folder in folders_above(&file.path) {
                named.remove(folder);
            }
        }
        named.into_iter().collect()
    }

    pub fn by_products(&self) -> String {
        in_a_sentence(&self.brief.by_products)
    }

    pub fn start_notes(&self) -> String {
        let quote = self.quote.part(2);
        let notes = phrase::start_notes(&self.directive.source.situation.pins.start_notes);
        quote.list(notes, |note| quote.text(&note))
    }
}
