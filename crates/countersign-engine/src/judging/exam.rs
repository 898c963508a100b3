//! Running tests that the executor has not seen.

use std::collections::HashSet;

use countersign_contract::{CheckName, file_name, folders_above, inside, parent};
use countersign_suite::{Edit, Files, Outcome, Results, Test, TestId};

use super::judge::is_test;
use super::names::{name_in_source, words_of};
use super::versions::Edits;
use super::workbench::{Stage, Tested, Trial, Workbench};
use crate::host::work::Content;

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
    /// `files`. A file is left out if a starting file is in its way.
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
        for (path, bytes) in files {
            if is_taken(path, &starting) {
                left_out.push((path.clone(), "it would replace a file of the project".to_owned()));
            } else {
                added.insert(path.clone(), Some(Content::of_new_file(bytes.clone())));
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

/// Whether a starting file stands at `path`, above it or below it. The path was free in the work folder
/// when the exam was taken in, but by then the work may have deleted that file.
fn is_taken(path: &str, starting: &HashSet<String>) -> bool {
    starting.contains(path)
        || folders_above(path).any(|folder| starting.contains(folder))
        || starting.iter().any(|other| inside(path, other).is_some())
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
    let (folder, name) = (parent(path), file_name(path));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let stem = stem.to_lowercase();
    let is_named_so = (stem.contains("test") || stem.contains("spec")) && stem != "conftest";
    let is_placed_so =
        folder.ends_with("__tests__") || (extension == "rs" && folder.ends_with("tests"));
    SOURCES.split(' ').any(|it| it == extension) && (is_named_so || is_placed_so)
}

fn why_not_run(path: &str, results: &Results) -> String {
    let folder = parent(path);
    let own = results.broken().find(|(suite, _)| *suite == path);
    let of_package = || results.broken().find(|(suite, _)| suite.ends_with(folder));
    match own.or_else(of_package).map(|(_, why)| why).or(results.build_failure()) {
        Some(why) => format!("it cannot be built or loaded: {why}"),
        None => "the check ran none of its tests".to_owned(),
    }
}
