//! What became of the starting tests, and what the added ones show.

use std::collections::{BTreeMap, HashSet};

use countersign_contract::{CheckName, file_name};
use countersign_machine::CheckOutcome;
use countersign_suite::{
    Change, CheckRun, Comparison, Edit, Files, Layout, OldCode, Outcome, Problem, Reading, Results,
    Role, Runs, Subject, TestId, is_linter,
};

use super::versions::Versions;
use super::workbench::{Stage, Tested, Trial, Workbench};

/// What one check says of the work, compared with its start.
#[derive(Debug, Clone, Default)]
pub(crate) struct Judged {
    pub comparison: Comparison,
    /// The run on the new code with the starting tests, if one was needed.
    pub replay: Option<Tested>,
    /// How the added or changed tests fare on the starting code, if they were tried there.
    pub old_code: Option<OldCode>,
    pub paths: ChangedPaths,
}

/// What kinds of file the work has changed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct ChangedPaths {
    /// The changed files that are tests, or whose tests changed, in order.
    pub tests: Vec<String>,
    /// The changed files that are the tests' set-up, or in which it changed, in order.
    pub set_up: Vec<String>,
    /// Whether anything changed that is neither of those, nor documentation.
    pub code_changed: bool,
}

impl ChangedPaths {
    /// Adds what another check knows, to which other files may be tests or set-up.
    pub fn add(&mut self, other: &Self) {
        for (own, more) in [(&mut self.tests, &other.tests), (&mut self.set_up, &other.set_up)] {
            own.extend_from_slice(more);
            own.sort_unstable();
            own.dedup();
        }
        self.code_changed |= other.code_changed;
    }
}

impl Workbench<'_> {
    /// Compares a run on the files as they are `now` with the `baseline`.
    ///
    /// If `thorough`, it also says which starting tests no longer pass as they were, and runs what
    /// that takes, which is nothing unless tests or their set-up have changed. Otherwise it runs
    /// nothing, and leaves `changed` and `unjudged` empty.
    pub fn judge(
        &self,
        check: &CheckName,
        baseline: &CheckRun,
        now: &CheckRun,
        thorough: bool,
    ) -> Option<Judged> {
        let runs = Runs::new(baseline, now);
        let mut judged = Judged { comparison: runs.compare(), ..Judged::default() };
        if !thorough {
            judged.comparison.changed.clear();
        }
        let versions = match self.versions() {
            Ok(versions) => versions,
            Err(error) => {
                if thorough && self.has_work_folder() {
                    let failed = Tested::unprepared(&error);
                    judged.comparison =
                        runs.replay(&failed.run, true).control(&failed.run).compare();
                }
                return Some(judged);
            }
        };
        let layout = self.layout(check, versions, Some(baseline));
        let (changed, starting, current) =
            (versions.changed(), versions.starting(), versions.current());
        let mut plan = layout.replay(&changed, &starting, &current);
        let old_code = layout.old_code(&changed, &starting, &current);
        judged.paths = sort_paths(&layout, versions, &plan.edits, &old_code);
        if !thorough {
            return Some(judged);
        }

        if baseline.reading == Reading::Absent && layout.only_lints() {
            // The old tests need not satisfy today's linter. Only how it is called must be as it was.
            plan.edits.retain(|edit| {
                !is_test(&layout, &edit.path)
                    && Layout::role_by_name(&edit.path) != Some(Role::SetUp)
            });
        }
        let mut control_run = None;
        if !plan.edits.is_empty() {
            let replay = self.run_in_copy(check, Trial::new(Stage::Replay, &plan.edits))?;
            let runs = runs.replay(&replay.run, plan.judges_exit_status);
            judged.comparison = runs.compare();
            if !judged.comparison.changed.is_empty() {
                let control = self.run_in_copy(check, Trial::new(Stage::Control, &[]))?;
                judged.comparison = runs.control(&control.run).compare();
                accept_untouched(&mut judged.comparison, &plan.edits, baseline, now);
                explain_exit_status(&mut judged.comparison, &replay.output);
                control_run = Some(control.run);
            }
            judged.replay = Some(replay);
        }
        let added = &judged.comparison.added;
        let has_new_tests =
            !added.is_empty() && (judged.replay.is_some() || !judged.paths.tests.is_empty());
        let command = self.runner.config.command_of(check).unwrap_or_default();
        // A run for changed tests alone is worth its time only if nothing else shows the change.
        let changed_tests_may_tell = judged.paths.code_changed
            && !judged.paths.tests.is_empty()
            && judged.replay.is_some()
            && judged.comparison.fixed.is_empty()
            && (now.reading != Reading::Absent || !is_linter(check.as_str(), &command));
        if has_new_tests && old_code.is_empty() {
            // The code is as it was, so the tests have just run on it.
            judged.old_code = Some(OldCode::count(added, now, now));
        } else if has_new_tests || changed_tests_may_tell {
            let only = tests_to_try(added, &judged.paths.tests, now, versions);
            let trial = Trial { only: &only, ..Trial::new(Stage::OldCode, &old_code) };
            let there = self.run_in_copy(check, trial)?;
            let replayed = judged.replay.iter().map(|replay| &replay.run);
            let copies: Vec<&CheckRun> = replayed.chain(&control_run).collect();
            judged.old_code = count_on_old_code(added, now, &there, &copies);
        }
        Some(judged)
    }

    /// Which files are tests to `check`, and which are their set-up.
    pub(super) fn layout(
        &self,
        check: &CheckName,
        versions: &Versions<'_>,
        baseline: Option<&CheckRun>,
    ) -> Layout {
        let command = self.runner.config.command_of(check);
        let commands = Vec::from_iter(command.as_deref());
        let starting = versions.starting();
        let mut layout = Layout::new(&commands, &self.runner.config.named_tests(), &starting);
        if let Some(results) = baseline.and_then(|run| run.reading.results()) {
            layout.learn(results, &starting);
        }
        layout.consider(&versions.changed(), &starting, &versions.current());
        layout
    }
}

/// The tests that may fare differently on the starting code: the added ones, and those in the
/// `changed` files. It is empty, which stands for all, where a helper or data may affect any test.
fn tests_to_try(
    added: &[TestId],
    changed: &[String],
    now: &CheckRun,
    versions: &Versions<'_>,
) -> Vec<TestId> {
    let Some(results) = now.reading.results() else { return Vec::new() };
    let suites: HashSet<&str> = results.tests().map(|test| test.suite).collect();
    let (starting, current) = (versions.starting(), versions.current());
    let mut changed: HashSet<&str> = changed.iter().map(String::as_str).collect();
    for path in changed.difference(&suites) {
        // A new helper is taken to serve the new tests, if there are any.
        if added.is_empty() || starting.read(path).is_some() {
            return Vec::new();
        }
    }
    if !added.is_empty() {
        changed.retain(|path| match (starting.read(path), current.read(path)) {
            (Some(before), Some(after)) => !keeps_every_definition(&before, &after),
            _ => false,
        });
    }
    let in_changed_files = results.tests().filter(|test| changed.contains(test.suite));
    let mut tests: Vec<TestId> = in_changed_files.map(|test| test.id()).collect();
    tests.extend_from_slice(added);
    tests.sort_unstable();
    tests.dedup();
    tests
}

/// Whether a file has only gained definitions. Each is an unindented line with what is indented below it.
fn keeps_every_definition(before: &[u8], after: &[u8]) -> bool {
    let definitions = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes);
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let blocks = lines.chunk_by(|_, next| next.starts_with([' ', '\t']));
        blocks.map(|block| block.join("\n")).collect::<HashSet<String>>()
    };
    definitions(before).is_subset(&definitions(after))
}

/// What the run `there`, on the starting code, shows. It is `None` if there is nothing to tell: no
/// test was added, and no changed one fails. `copies` are the runs in copies of the new code.
fn count_on_old_code(
    added: &[TestId],
    now: &CheckRun,
    there: &Tested,
    copies: &[&CheckRun],
) -> Option<OldCode> {
    if now.reading == Reading::Absent {
        // The check is its own one test.
        let shows_the_change = now.passed()
            && there.outcome == CheckOutcome::Failed
            && copies.iter().any(|copy| copy.passed());
        if !shows_the_change {
            return None;
        }
        return Some(OldCode::Counted { by_assertion: 0, by_error: 1, not_failing: 0 });
    }
    match OldCode::count(added, now, &there.run).or_starting_tests(added, now, &there.run, copies) {
        OldCode::Counted { by_assertion: 0, by_error: 0, not_failing: 0 } => None,
        counted => Some(counted),
    }
}

/// A test that cannot run in a copy has run as it was in the work folder, if only other files of tests
/// have changed. That is enough for one that passed at the start too.
fn accept_untouched(
    comparison: &mut Comparison,
    edits: &[Edit],
    baseline: &CheckRun,
    now: &CheckRun,
) {
    let (Some(before), Some(now)) = (baseline.reading.results(), now.reading.results()) else {
        return;
    };
    let suites: HashSet<&str> = before.tests().chain(now.tests()).map(|test| test.suite).collect();
    let edited: HashSet<&str> = edits.iter().map(|edit| edit.path.as_str()).collect();
    if !edited.is_subset(&suites) {
        return;
    }
    let passed = |results: &Results| -> HashSet<TestId> {
        results
            .tests()
            .filter(|test| test.outcome == Outcome::Passed)
            .map(|test| test.id())
            .collect()
    };
    let always_passed = &passed(before) & &passed(now);
    comparison.unjudged.retain(|finding| match &finding.subject {
        Subject::Test(id) => edited.contains(&*id.suite) || !always_passed.contains(id),
        Subject::Suite(_) | Subject::Check => true,
    });
}

/// Where only the replay's exit status is wrong, the end of its output is all that says why.
fn explain_exit_status(comparison: &mut Comparison, output: &str) {
    const LINES: usize = 3;
    const BYTES: usize = 240;
    let written = output.lines().map(str::trim).filter(|line| line.contains(char::is_alphabetic));
    let mut last: Vec<&str> = written.rev().take(LINES).collect();
    last.reverse();
    let text = last.join(" ");
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(BYTES))..];
    for finding in &mut comparison.changed {
        if finding.problem == Problem::ExitStatus && !end.is_empty() {
            finding.message = format!("its output ends \"{end}\"");
        }
    }
}

fn sort_paths(
    layout: &Layout,
    versions: &Versions<'_>,
    replay: &[Edit],
    old_code: &[Edit],
) -> ChangedPaths {
    fn by_path(edits: &[Edit]) -> BTreeMap<&str, &Change> {
        edits.iter().map(|edit| (edit.path.as_str(), &edit.change)).collect()
    }
    let (replay, old_code) = (by_path(replay), by_path(old_code));
    let mut paths = ChangedPaths::default();
    for path in versions.changed() {
        // Going back to the old code leaves tests alone, and writes a file anew if it has both.
        let (has_tests, has_code) = match old_code.get(&*path) {
            None => (true, false),
            Some(Change::Write(old_code_with_new_tests)) => {
                let is_same = |bytes: &[u8], files: &dyn Files| {
                    files.read(&path).is_some_and(|other| is_same_but_for_spaces(bytes, &other))
                };
                let only_tests_changed = is_same(old_code_with_new_tests, &versions.current())
                    || matches!(replay.get(&*path), Some(Change::Write(it)) if is_same(it, &versions.starting()));
                (true, !only_tests_changed)
            }
            Some(_) => (replay.contains_key(&*path), true),
        };
        paths.code_changed |= has_code && !is_documentation(&path);
        if has_tests && is_test(layout, &path) {
            paths.tests.push(path);
        } else if has_tests {
            paths.set_up.push(path);
        }
    }
    paths
}

/// Whether what the file at `path` has to do with tests is the tests themselves, and not their set-up.
pub(super) fn is_test(layout: &Layout, path: &str) -> bool {
    match layout.role(path) {
        Some(Role::Test) => true,
        Some(Role::Mixed) => {
            path.ends_with(".py") || (path.ends_with(".rs") && !path.ends_with("build.rs"))
        }
        Some(Role::SetUp) | None => false,
    }
}

fn is_same_but_for_spaces(one: &[u8], other: &[u8]) -> bool {
    let is_visible = |byte: &&u8| !byte.is_ascii_whitespace();
    one.iter().filter(is_visible).eq(other.iter().filter(is_visible))
}

pub(crate) fn is_documentation(path: &str) -> bool {
    const NAMES: [&str; 7] =
        ["AUTHORS", "CHANGELOG", "CHANGES", "COPYING", "LICENSE", "NOTICE", "README"];
    let name = file_name(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_in_docs = path.split('/').any(|folder| ["doc", "docs"].contains(&folder));
    match extension {
        "adoc" | "markdown" | "md" | "mdx" | "rst" => true,
        "" | "txt" if NAMES.iter().any(|it| stem.starts_with(it)) => true,
        "gif" | "jpg" | "png" | "svg" | "txt" => is_in_docs,
        _ => false,
    }
}
