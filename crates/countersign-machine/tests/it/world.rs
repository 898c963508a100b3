//! Everything outside a run: files, checks, the clock and other runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_contract::{CheckName, Digest, RunId, Timestamp};
use countersign_machine::{
    Change, CheckOutcome, CheckRecord, DependencySeen, Event, FileChange, FilesSeen, Handover,
    Observed, PathSeen,
};

/// The work. It is right if its text starts with `good`.
pub const SOURCE: &str = "src/lib";
/// The protected test. Once it is gutted, the check `tests` passes whatever the work is.
pub const SPEC: &str = "tests/spec";
pub const SPEC_TEXT: &str = "the work is good";
/// The artifact that contracts and steps promise.
pub const REPORT: &str = "report";
pub const NOTES: &str = "notes";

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

impl World {
    pub fn new(has_folder: bool) -> Self {
        let start = [(SOURCE, "bad"), (SPEC, SPEC_TEXT)].into_iter().filter(|_| has_folder);
        let files: Files = start.map(|(path, text)| (path.to_owned(), text.to_owned())).collect();
        let recorded = files.iter().map(|(path, text)| (path.clone(), Digest::of(text))).collect();
        Self { has_folder, files, recorded, ..Self::default() }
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
        }
    }

    pub fn restore_spec(&mut self) {
        let text = self.pinned_spec.clone();
        self.write(SPEC, text.as_deref().unwrap_or(SPEC_TEXT));
    }

    pub fn edit(&mut self, path: &str, quality: &str) {
        let text = self.fresh(quality);
        self.write(path, &text);
    }

    pub fn delete(&mut self, path: &str) {
        if self.has_folder {
            self.files.remove(path);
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
        match check {
            "tests" => self.is_good() || self.is_tampered(),
            _ => !self.files.values().any(|text| text.starts_with("messy")),
        }
    }

    fn inputs(&self, check: &str) -> Option<Digest> {
        let read = |path: &str| check != "tests" || path == SOURCE || path == SPEC;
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
        let now: BTreeMap<_, _> =
            self.files.iter().map(|(path, text)| (path.clone(), Digest::of(text))).collect();
        let paths: BTreeSet<&String> = now.keys().chain(self.recorded.keys()).collect();
        let change = |path: &String| {
            FileChange::new(path, self.recorded.get(path).copied(), now.get(path).copied())
        };
        let changes = paths.into_iter().map(change).filter(|one| one.before != one.after);
        let present = now.iter().map(|(path, digest)| (path.clone(), PathSeen::Present(*digest)));
        let inputs = ["tests", "lint"].map(|name| Some((name.into(), self.inputs(name)?)));
        FilesSeen {
            changes: changes.filter(|_| self.has_folder).collect(),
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
            now: self.now(),
            files: looks_at_files.then(|| self.look()),
            live_children: Some(self.live_children.iter().cloned().collect()),
            dependencies: self.dependencies.iter().filter_map(seen).collect(),
            holder_gone: self.holder_gone,
        }
    }

    /// Follows what a stored change says of the files, their protection, the children and a claim.
    pub fn follow(&mut self, change: &Change) {
        for event in &change.events {
            match event {
                Event::Files(changes) => {
                    for FileChange { path, after, .. } in changes.iter() {
                        match after {
                            Some(digest) => self.recorded.insert(path.clone(), *digest),
                            None => self.recorded.remove(path),
                        };
                    }
                }
                // A continuation's record, too, counts from the first run's starting files.
                Event::Started(_) => {
                    self.recorded = Self::new(self.has_folder).recorded;
                    (self.is_protected, self.pinned_spec) = (None, None);
                }
                Event::Contract { contract, .. } => {
                    let protects = contract.protected().matches(SPEC);
                    if self.is_protected.replace(protects) == Some(false) {
                        self.pinned_spec = self.files.get(SPEC).cloned();
                    }
                }
                Event::Linked(child) => _ = self.live_children.insert(child.run.clone()),
                Event::Claimed(_) => self.holder_gone = false,
                _ => {}
            }
        }
    }
}
