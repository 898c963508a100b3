//! The edits that give one version's code with the other version's tests.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use countersign_contract::{extension, file_name, parent};

use crate::ecosystems::rust_items::Source;
use crate::ecosystems::rust_source::{self, Versions};
use crate::ecosystems::{cmake, jvm, make, node, python, python_source, rust};
use crate::files::{below, decode, read_text};
use crate::{Files, Layout, Role};

/// One edit to a copy of the files as they now are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    /// The file.
    pub path: String,
    /// What to do with it.
    pub change: Change,
}

/// What to do with a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// Put it back as it was at the start, with its permissions.
    Restore,
    /// Delete it, and the folders that this leaves empty.
    Remove,
    /// Give it this content. If it is a link, replace the link.
    Write(Vec<u8>),
}

/// How to get the new code with the tests and their set-up as they were.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replay {
    /// The edits, by path. With none, no replay is needed.
    pub edits: Vec<Edit>,
    /// Whether a failing exit status counts although every test passed. It does not where a threshold
    /// of coverage may be the cause, since old tests cannot cover new code.
    pub judges_exit_status: bool,
}

impl Layout {
    /// The edits that turn the `current` files into the new code with the starting tests and set-up.
    ///
    /// `changed` names each file that was added, edited or deleted. Only those that may be tests are
    /// read, and the modules above a Rust file.
    pub fn replay(&self, changed: &[String], starting: &dyn Files, current: &dyn Files) -> Replay {
        if !self.has_tests {
            return Replay::default();
        }
        let edits =
            Plan { layout: self, starting, current, direction: Direction::OldTests }.edits(changed);
        let is_script = |edit: &Edit| {
            self.trail.scripts.contains(&edit.path)
                || self.trail.make_goals.contains_key(&edit.path)
        };
        // A test of types has no result of its own, so only the exit status can tell that it was loosened.
        let restores_a_type_test =
            |edit: &Edit| edit.change != Change::Remove && node::is_type_test(&edit.path);
        let judges_exit_status = !self.measures_coverage
            || edits.iter().any(|edit| is_script(edit) || restores_a_type_test(edit));
        Replay { judges_exit_status, edits }
    }

    /// The edits that turn the `current` files into the starting code with the new tests and set-up.
    pub fn old_code(
        &self,
        changed: &[String],
        starting: &dyn Files,
        current: &dyn Files,
    ) -> Vec<Edit> {
        Plan { layout: self, starting, current, direction: Direction::OldCode }.edits(changed)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    OldTests,
    OldCode,
}

struct Plan<'a> {
    layout: &'a Layout,
    starting: &'a dyn Files,
    current: &'a dyn Files,
    direction: Direction,
}

/// A changed file that may have to do with tests.
struct Candidate<'a> {
    path: &'a str,
    role: Role,
    before: Option<Vec<u8>>,
    now: Option<Vec<u8>>,
}

impl Plan<'_> {
    fn edits(&self, changed: &[String]) -> Vec<Edit> {
        let changed: BTreeSet<&str> = changed.iter().map(String::as_str).collect();
        let mut changes = BTreeMap::new();
        let mut candidates = self.candidates(&changed);
        if self.direction == Direction::OldTests {
            self.follow_moves(&changed, &mut candidates);
        } else {
            // Everything goes back, unless it turns out below to be a test.
            let starting: BTreeSet<String> = self.starting.paths().into_iter().collect();
            for path in &changed {
                changes.insert(
                    *path,
                    if starting.contains(*path) { Change::Restore } else { Change::Remove },
                );
            }
        }

        let (mut sources, mut source_paths) = (Vec::new(), Vec::new());
        for file in &candidates {
            let (code, tests) = match self.direction {
                Direction::OldTests => (&file.now, &file.before),
                Direction::OldCode => (&file.before, &file.now),
            };
            let text = |bytes: &Option<Vec<u8>>| decode(bytes.as_deref().unwrap_or_default());
            if file.role != Role::Mixed {
                match self.direction {
                    Direction::OldCode => drop(changes.remove(file.path)),
                    Direction::OldTests if file.before == file.now => {}
                    Direction::OldTests => drop(changes.insert(file.path, self.put_back(file))),
                }
            } else if extension(file.path) == "rs" {
                if let (Some(own), Some(other)) =
                    (Source::parse(text(code)), Source::parse(text(tests)))
                {
                    sources.push(Versions { code: own, tests: other });
                    source_paths.push((file.path, code.is_some()));
                }
            } else if let Some(spliced) =
                self.splice(file.path, code.is_some(), &text(code), &text(tests))
            {
                changes.insert(file.path, Change::Write(spliced.into_bytes()));
            }
        }
        for ((path, exists), spliced) in source_paths.into_iter().zip(rust_source::splice(&sources))
        {
            if let (true, Some(text)) = (exists, spliced) {
                changes.insert(path, Change::Write(text.into_bytes()));
            }
        }
        changes.into_iter().map(|(path, change)| Edit { path: path.to_owned(), change }).collect()
    }

    fn put_back(&self, file: &Candidate) -> Change {
        match &file.before {
            None => Change::Remove,
            Some(bytes) if self.starting.read(file.path).is_none() => Change::Write(bytes.clone()),
            Some(_) => Change::Restore,
        }
    }

    fn candidates<'a>(&self, changed: &BTreeSet<&'a str>) -> Vec<Candidate<'a>> {
        let mut candidates = Vec::new();
        for path in changed {
            let Some(mut role) = self.layout.role(path) else { continue };
            let (before, now) = (self.starting.read(path), self.current.read(path));
            if role == Role::Mixed && extension(path) == "rs" {
                // A module that is new, or gone, is known only to the version that has it.
                let versions = [(&before, self.starting), (&now, self.current)];
                let mut existing = versions.into_iter().filter(|(bytes, _)| bytes.is_some());
                if existing.all(|(_, files)| rust::is_test_module(path, files)) {
                    role = Role::Test;
                }
            }
            if before != now {
                candidates.push(Candidate { path, role, before, now });
            }
        }

        let is_source = |it: &&Candidate| {
            it.role == Role::Mixed && extension(it.path) == "rs" && file_name(it.path) != "build.rs"
        };
        let sources: Vec<String> = candidates
            .iter()
            .filter(is_source)
            .flat_map(|it| &it.now)
            .map(|it| decode(it))
            .collect();
        for file in candidates.iter_mut().filter(|file| file_name(file.path) == "build.rs") {
            let text = |files| read_text(files, file.path).unwrap_or_default();
            if rust::build_script_steers_tests(&text(self.starting), &text(self.current), &sources)
            {
                file.role = Role::SetUp;
            }
        }

        // The workspace may list a crate that was added among the tests, and needs it whole.
        let is_new_test_crate = |file: &&Candidate| {
            file_name(file.path) == "Cargo.toml"
                && file.before.is_none()
                && Layout::role_by_name(&format!("{}/file", parent(file.path))) == Some(Role::Test)
        };
        let crates: Vec<&str> =
            candidates.iter().filter(is_new_test_crate).map(|it| parent(it.path)).collect();
        candidates.retain(|file| {
            file.before.is_some() || !crates.iter().any(|it| below(it, file.path).is_some())
        });
        candidates
    }

    /// Where tests have moved along with the code that they test, their old form goes to the new place.
    fn follow_moves(&self, changed: &BTreeSet<&str>, candidates: &mut [Candidate]) {
        let mut added: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, file) in candidates.iter().enumerate().filter(|(_, file)| file.before.is_none())
        {
            added.entry(file_name(file.path)).or_default().push(index);
        }
        let mut verdicts = HashMap::new();
        for old in 0..candidates.len() {
            let from = candidates[old].path;
            if candidates[old].now.is_some() {
                continue;
            }
            let namesakes = added.get(file_name(from)).into_iter().flatten().take(8).copied();
            let new = namesakes.filter(|new| candidates[*new].before.is_none()).find(|new| {
                let folders = differing_folders(from, candidates[*new].path);
                *verdicts.entry(folders).or_insert_with(|| self.has_code_moved(folders, changed))
            });
            if let Some(new) = new {
                candidates[new].before = candidates[old].before.take();
            }
        }
    }

    fn has_code_moved(&self, (from, to): (&str, &str), changed: &BTreeSet<&str>) -> bool {
        changed.range(from..).take_while(|path| path.starts_with(from)).any(|path| {
            let destination = format!("{to}{}", &path[from.len()..]);
            matches!(self.layout.role(path), None | Some(Role::Mixed))
                && changed.contains(&*destination)
                && self.current.read(path).is_none()
                && self.starting.read(&destination).is_none()
        })
    }

    fn splice(&self, path: &str, exists: bool, code: &str, tests: &str) -> Option<String> {
        let trail = &self.layout.trail;
        if let Some(targets) = trail.make_goals.get(path) {
            return if exists {
                make::splice(code, tests, targets)
            } else {
                Some(tests.to_owned())
            };
        }
        let splice_toml = |splice: fn(&mut toml::Table, &toml::Table) -> bool| {
            let mut table = code.parse().ok()?;
            if splice(&mut table, &tests.parse().unwrap_or_default()) {
                toml::to_string(&table).ok()
            } else {
                None
            }
        };
        match file_name(path) {
            "pyproject.toml" => splice_toml(python::splice_pyproject),
            "config" | "config.toml" => splice_toml(rust::splice_settings),
            "setup.cfg" | "tox.ini" => python::splice_ini(code, tests),
            // The others mean nothing without the rest of the file.
            _ if !exists => None,
            "Cargo.toml" => splice_toml(rust::splice_manifest),
            "package.json" => node::splice_package(code, tests, trail.package_scripts.get(path)),
            "pom.xml" => jvm::splice_pom(code, tests),
            "build.gradle" | "build.gradle.kts" => jvm::splice_gradle(code, tests),
            "CMakeLists.txt" => cmake::splice(code, tests),
            name if extension(name) == "py" => python_source::splice(code, tests),
            _ => node::splice_vite(code, tests),
        }
    }
}

/// What is left of two paths without the end that they share. Each is empty or ends in `/`.
fn differing_folders<'a>(from: &'a str, to: &'a str) -> (&'a str, &'a str) {
    let shared = from.rsplit('/').zip(to.rsplit('/')).take_while(|(one, other)| one == other);
    let length = shared.map(|(name, _)| name.len() + 1).sum::<usize>().saturating_sub(1);
    (&from[..from.len() - length], &to[..to.len() - length])
}
