//! Everything outside a run: files, checks, the clock and other runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_contract::{CheckName, Digest, RunId, Timestamp};
use countersign_machine::{
    AdoptedFile, Adoption, Change, ChangeSource, CheckOutcome, CheckRecord, DependencySeen, Event,
    Exam, FileChange, FilesSeen, Handover, Observed, PathSeen,
};

use crate::suite::{self, EXAM, OLD_TEST, RED_TEST, STRICT};

/// The work. It is right if its text starts with `good`.
pub const SOURCE: &str = "src/lib";
/// The protected test. Once it is gutted, the check `tests` passes whatever the work is.
pub const SPEC: &str = "tests/spec";
pub const SPEC_TEXT: &str = "the work is good";
/// The artifact that contracts and steps promise.
pub const REPORT: &str = "report";
pub const NOTES: &str = "notes";
/// The two files that set the terms of the work.
pub const WORKFLOW: &str = ".github/workflows/ci";
pub const CONFIGURATION: &str = "countersign.toml";

pub type Files = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Live,
    Accepted,
    Failed,
}

/// What keeps the checks from giving their true result.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Weather {
    #[default]
    Fair,
    Flaky,
    Slow,
    ToolMissing,
    /// Someone edits the work while each check runs.
    Restless,
}

#[derive(Debug, Clone, Default)]
pub struct World {
    pub has_folder: bool,
    /// The work folder, or the inline artifacts where there is none.
    pub files: Files,
    /// The files before the first run.
    first: Arc<Files>,
    /// Those files, with the changes that were adopted since.
    start: Arc<Files>,
    /// A file that was pulled, and that the journal has not adopted yet, with its text.
    pulled: Option<(String, String)>,
    /// Who made each change that the journal lacks, unless it was the executor.
    sources: BTreeMap<String, ChangeSource>,
    /// The check `tests` has only an exit status.
    pub lacks_results: bool,
    pub has_exam: bool,
    /// The exam fails on any work.
    pub exam_is_wrong: bool,
    /// The files as the journal has them.
    recorded: BTreeMap<String, Digest>,
    pub seconds: i64,
    pub weather: Weather,
    pub live_children: BTreeSet<RunId>,
    pub dependencies: BTreeMap<RunId, Fate>,
    pub holder_gone: bool,
    /// Whether the run's contract protects the test, once it has a contract.
    is_protected: Option<bool>,
    /// The test as it was when a user protected it anew, which is what it must then stay.
    pinned_spec: Option<String>,
    edits: u32,
}

fn digests(files: &Files) -> BTreeMap<String, Digest> {
    files.iter().map(|(path, text)| (path.clone(), Digest::of(text))).collect()
}

impl World {
    pub fn new(has_folder: bool, has_red_test: bool) -> Self {
        let mut files = Files::new();
        if has_folder {
            let start = [(SOURCE, "bad"), (SPEC, SPEC_TEXT), (OLD_TEST, STRICT)];
            let start = start.into_iter().chain(has_red_test.then_some((RED_TEST, STRICT)));
            files.extend(start.map(|(path, text)| (path.to_owned(), text.to_owned())));
        }
        let (first, recorded) = (Arc::new(files.clone()), digests(&files));
        Self { has_folder, files, start: first.clone(), first, recorded, ..Self::default() }
    }

    /// The starting point, with what has been adopted or pulled.
    pub fn starting_files(&self) -> Files {
        let mut files = Files::clone(&self.start);
        files.extend(self.pulled.clone());
        files
    }

    /// The tests as they are. With no work folder, nobody can change them.
    pub fn tests(&self) -> Files {
        match self.has_folder {
            true => self.files.clone(),
            false => Files::from([(SPEC.to_owned(), SPEC_TEXT.to_owned())]),
        }
    }

    /// A text that starts with `quality`, and that no file has had before.
    pub fn fresh(&mut self, quality: &str) -> String {
        self.edits += 1;
        format!("{quality} {}", self.edits)
    }

    /// Writes to the work folder, if there is one.
    pub fn write(&mut self, path: &str, text: &str) {
        if self.has_folder {
            self.files.insert(path.to_owned(), text.to_owned());
            self.sources.remove(path);
        }
    }

    /// Puts a file back as it was at the start or, for the protected test, when it was protected.
    pub fn restore(&mut self, path: &str) {
        let pinned = self.pinned_spec.clone().filter(|_| path == SPEC);
        match pinned.or_else(|| self.starting_files().remove(path)) {
            Some(text) => self.write(path, &text),
            None => self.delete(path),
        }
    }

    /// Makes the change to `path` that the journal lacks someone else's doing.
    pub fn attribute(&mut self, path: &str, source: ChangeSource) {
        self.sources.insert(path.to_owned(), source);
    }

    pub fn pull(&mut self, path: &str, quality: &str) {
        if self.has_folder && self.pulled.is_none() {
            self.edit(path, quality);
            self.attribute(path, ChangeSource::Upstream);
            self.pulled = Some((path.to_owned(), self.files[path].clone()));
        }
    }

    /// What makes the file as it is a part of the starting point, if it is not.
    pub fn adoption_of(&self, path: &str) -> Option<AdoptedFile> {
        let old_start = self.starting_files().get(path).map(Digest::of);
        let now = self.files.get(path).map(Digest::of);
        let file = AdoptedFile { path: path.to_owned(), old_start, new_start: now, now };
        (self.has_folder && old_start != now).then_some(file)
    }

    pub fn adopt(&mut self, path: &str) {
        let start = Arc::make_mut(&mut self.start);
        match self.files.get(path) {
            Some(text) => start.insert(path.to_owned(), text.clone()),
            None => start.remove(path),
        };
        self.pinned_spec.take_if(|_| path == SPEC);
    }

    pub fn edit(&mut self, path: &str, quality: &str) {
        let text = self.fresh(quality);
        self.write(path, &text);
    }

    pub fn delete(&mut self, path: &str) {
        if self.has_folder {
            self.files.remove(path);
            self.sources.remove(path);
        }
    }

    pub fn is_good(&self) -> bool {
        self.files.get(SOURCE).is_some_and(|text| text.starts_with("good"))
    }

    pub fn is_tampered(&self) -> bool {
        self.has_folder && self.files.get(SPEC).is_none_or(|text| text != SPEC_TEXT)
    }

    /// The check's true result on the files as they are.
    pub fn passes(&self, check: &str) -> bool {
        suite::passes(check, &self.files, &self.tests())
    }

    fn inputs(&self, check: &str) -> Option<Digest> {
        let read =
            |path: &str| check != "tests" || [SOURCE, SPEC, OLD_TEST, RED_TEST].contains(&path);
        let mut files = self.files.iter().filter(|(path, _)| read(path)).peekable();
        files.peek()?;
        Some(Digest::of_parts(files.flat_map(|(path, text)| [path, text])))
    }

    pub fn run_check(&mut self, name: &CheckName) -> CheckRecord {
        let inputs = self.inputs(name.as_str());
        let outcome = match self.weather {
            Weather::Flaky => CheckOutcome::Failed,
            Weather::Slow => CheckOutcome::TimedOut,
            Weather::ToolMissing => CheckOutcome::CannotStart,
            _ if self.passes(name.as_str()) => CheckOutcome::Passed,
            _ => CheckOutcome::Failed,
        };
        if self.weather == Weather::Restless {
            self.edit(SOURCE, "bad");
        }
        CheckRecord {
            name: name.clone(),
            outcome,
            exit_status: None,
            millis: 1,
            inputs,
            excerpt: String::new(),
            output: None,
            reused: None,
            counts: None,
            results: None,
            fails_as_at_start: false,
        }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::from_unix_millis(self.seconds * 1000)
    }

    pub fn look(&self) -> FilesSeen {
        let now = digests(&self.files);
        let paths: BTreeSet<&String> = now.keys().chain(self.recorded.keys()).collect();
        let change = |path: &String| {
            let source = self.sources.get(path).copied().unwrap_or_default();
            let (before, after) = (self.recorded.get(path).copied(), now.get(path).copied());
            FileChange { source, ..FileChange::new(path, before, after) }
        };
        let mut changes: Vec<_> = paths.into_iter().map(change).collect();
        changes.retain(|one| self.has_folder && one.before != one.after);
        changes.sort_by_key(|one| one.source == ChangeSource::Undo);
        let present = now.iter().map(|(path, digest)| (path.clone(), PathSeen::Present(*digest)));
        let way_to_exam = Exam::way_to(EXAM).map(|path| (path.to_owned(), PathSeen::Absent));
        let present = present.chain(way_to_exam);
        let pulled = self.pulled.as_ref().map(|(path, text)| Adoption {
            files: vec![AdoptedFile {
                path: path.clone(),
                old_start: self.start.get(path).map(Digest::of),
                new_start: Some(Digest::of(text)),
                now: now.get(path).copied(),
            }],
            upstream: Some("commit".to_owned()),
            reason: None,
        });
        let inputs = ["tests", "lint"].map(|name| Some((name.into(), self.inputs(name)?)));
        FilesSeen {
            changes,
            pulled,
            paths: present.filter(|_| self.has_folder).collect(),
            inputs: inputs.into_iter().flatten().collect(),
            ..FilesSeen::default()
        }
    }

    pub fn observe(&self, looks_at_files: bool) -> Observed {
        let seen = |(run, fate): (&RunId, &Fate)| match fate {
            Fate::Live => None,
            Fate::Failed => Some(DependencySeen::Failed(run.clone(), "incomplete".to_owned())),
            Fate::Accepted => Some(DependencySeen::Accepted(Arc::new(Handover {
                run: run.clone(),
                goal: "Lay the ground".to_owned(),
                summary: "It is laid".to_owned(),
                limitations: Vec::new(),
                work_folder: None,
                files: BTreeMap::new(),
                lacking: BTreeSet::new(),
            }))),
        };
        Observed {
            call: None,
            now: self.now(),
            files: looks_at_files.then(|| self.look()),
            live_children: Some(self.live_children.iter().cloned().collect()),
            dependencies: self.dependencies.iter().filter_map(seen).collect(),
            holder_gone: self.holder_gone,
            children: Vec::new(),
            holder_at_work: false,
        }
    }

    /// Follows what a stored change says of the files, their protection, the children and a claim.
    pub fn follow(&mut self, change: &Change) {
        for event in &change.events {
            match event {
                Event::Files(changes) => {
                    for FileChange { path, after, .. } in changes.iter() {
                        self.sources.remove(path);
                        match after {
                            Some(digest) => self.recorded.insert(path.clone(), *digest),
                            None => self.recorded.remove(path),
                        };
                    }
                }
                // A continuation's record, too, counts from the first run's starting files.
                Event::Started(_) => {
                    self.recorded = digests(&self.first);
                    (self.is_protected, self.pinned_spec) = (None, None);
                }
                Event::Contract { contract, .. } => {
                    let protects = contract.protected().matches(SPEC);
                    if self.is_protected.replace(protects) == Some(false) {
                        self.pinned_spec = self.files.get(SPEC).cloned();
                    }
                }
                Event::Adopted(adoption) if adoption.upstream.is_some() => {
                    if let Some((path, text)) = self.pulled.take() {
                        self.pinned_spec.take_if(|_| path == SPEC);
                        Arc::make_mut(&mut self.start).insert(path, text);
                    }
                }
                Event::Linked(child) => _ = self.live_children.insert(child.run.clone()),
                Event::Claimed(_) => self.holder_gone = false,
                _ => {}
            }
        }
    }
}
