//! Running tests that the executor has not seen.

use std::collections::HashSet;

use countersign_contract::{CheckName, folders_above, relative_path};
use countersign_suite::{Edit, Files, Outcome, Results, Test, TestId};

use super::judge::is_test;
use super::names::{name_in_source, words_of};
use super::versions::Edits;
use super::workbench::{Stage, Tested, Trial, Workbench};
use crate::host::work::{Content, ContentKind};

/// What an exam showed.
#[derive(Debug, Clone)]
pub(crate) struct Examined {
    /// The whole run of the check, which also has the project's tests. If it has no results, its
    /// outcome is all that is known.
    pub tested: Tested,
    /// The exam's own tests.
    pub tests: Vec<ExamTest>,
    /// The exam's files of tests of which no test ran, each with the reason. With no results, only
    /// those that were left out.
    pub not_run: Vec<(String, String)>,
}

/// The result of one of an exam's tests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ExamTest {
    pub id: TestId,
    /// The exam's file that holds it.
    pub file: String,
    pub outcome: Outcome,
    /// Why it failed. It may be empty.
    pub message: String,
}

impl Workbench<'_> {
    /// Runs the check in a scratch copy that has the new code, the starting tests and set-up, and
    /// `files`. A file is left out if its path leaves the work folder or was there at the start.
    pub fn run_exam(&self, check: &CheckName, files: &[(String, Vec<u8>)]) -> Option<Examined> {
        let versions = match self.versions() {
            Ok(versions) => versions,
            Err(error) => {
                let tested = Tested::unprepared(&error);
                let not_run = files.iter().map(|(path, _)| (path.clone(), tested.output.clone()));
                return Some(Examined { tests: Vec::new(), not_run: not_run.collect(), tested });
            }
        };
        let starting: HashSet<String> = versions.starting().paths().into_iter().collect();
        let (mut added, mut left_out) = (Edits::new(), Vec::new());
        for (written, bytes) in files {
            match place_of(written, &starting) {
                Ok(path) => {
                    let is_script = bytes.starts_with(b"#!");
                    let kind = if is_script { ContentKind::Executable } else { ContentKind::File };
                    added.insert(path, Some(Content { kind, bytes: bytes.clone() }));
                }
                Err(fault) => left_out.push((written.clone(), format!("its path {fault}"))),
            }
        }
        let sit = |edits: &[Edit]| {
            let trial = Trial { added: added.clone(), ..Trial::new(Stage::Exam, edits) };
            let tested = self.run_in_copy(check, trial)?;
            let mut examined = Examined { tested, tests: Vec::new(), not_run: left_out.clone() };
            examined.pick_own_results(&added, &starting);
            Some(examined)
        };

        let layout = self.layout(check, versions, None);
        let mut edits =
            layout.replay(&versions.changed(), &versions.starting(), &versions.current()).edits;
        let examined = sit(&edits)?;
        // Starting tests that no longer compile are the replay's to report, and must not stop the exam.
        let all_edits = edits.len();
        edits.retain(|edit| !is_test(&layout, &edit.path));
        let is_broken =
            examined.tested.run.reading.results().is_some_and(|it| it.counts().broken > 0);
        if examined.tests.is_empty() && is_broken && edits.len() < all_edits {
            return sit(&edits);
        }
        Some(examined)
    }
}

/// The normal form of an exam's path, or what is wrong with it.
fn place_of(written: &str, starting: &HashSet<String>) -> Result<String, &'static str> {
    let path = relative_path(written)?;
    let as_folder = format!("{path}/");
    if path.split('/').any(|part| part.eq_ignore_ascii_case(".git")) {
        Err("leads into git's own folder")
    } else if starting.contains(&path)
        || folders_above(&path).any(|folder| starting.contains(folder))
        || starting.iter().any(|other| other.starts_with(&as_folder))
    {
        Err("would replace a file of the project")
    } else {
        Ok(path)
    }
}

impl Examined {
    fn pick_own_results(&mut self, files: &Edits, starting: &HashSet<String>) {
        let Some(results) = self.tested.run.reading.results() else { return };
        for (path, content) in files {
            let Some(content) = content else { continue };
            let text = String::from_utf8_lossy(&content.bytes);
            let words: HashSet<&str> = words_of(&text).collect();
            let is_own = |test: &Test| {
                if files.contains_key(test.suite) || starting.contains(test.suite) {
                    return test.suite == path;
                }
                // The runner names a package or a class. The file must have the name of the test.
                let mut name = name_in_source(test.name).peekable();
                holds_tests(path) && name.peek().is_some() && name.all(|word| words.contains(word))
            };
            let mut has_run = false;
            for test in results.tests().filter(is_own) {
                has_run |= test.outcome == Outcome::Passed || test.outcome.is_failure();
                let (id, file, message) = (test.id(), path.clone(), test.message.to_owned());
                self.tests.push(ExamTest { id, file, outcome: test.outcome, message });
            }
            if !has_run && holds_tests(path) {
                self.not_run.push((path.clone(), why_not_run(path, results)));
            }
        }
    }
}

/// Whether a file is named as tests are, unlike their helpers and data.
fn holds_tests(path: &str) -> bool {
    const SOURCES: &str = "bats c cc cjs cpp cs go java js jsx kt mjs php py rb rs scala sh ts tsx";
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let stem = stem.to_lowercase();
    let is_named_so = (stem.contains("test") || stem.contains("spec")) && stem != "conftest";
    let is_placed_so =
        folder.ends_with("__tests__") || (extension == "rs" && folder.ends_with("tests"));
    SOURCES.split(' ').any(|it| it == extension) && (is_named_so || is_placed_so)
}

fn why_not_run(path: &str, results: &Results) -> String {
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let own = results.broken().find(|(suite, _)| *suite == path);
    let of_package = || results.broken().find(|(suite, _)| suite.ends_with(folder));
    match own.or_else(of_package).map(|(_, why)| why).or(results.build_failure()) {
        Some(why) => format!("it cannot be built or loaded: {why}"),
        None => "the check ran none of its tests".to_owned(),
    }
}
