//! Which files are tests, and which are their set-up.

use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::{Globs, extension, file_name, parent};

use crate::command::{Trail, starts_runner};
use crate::ecosystems::{cmake, go, jvm, node, python, rust};
use crate::files::{is_listed, read_text};
use crate::usage::{self, Use};
use crate::{Files, Results};

/// What a file has to do with the tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A test, a fixture or a snapshot.
    Test,
    /// A runner's configuration, or a script that a check runs.
    SetUp,
    /// A file of which only parts may be about tests: a manifest, a makefile, or source with
    /// tests in it.
    Mixed,
}

const TEST_FOLDERS: &str = "test tests __tests__ __snapshots__ __mocks__ __fixtures__ testdata test_data test-data \
                            e2e testutil testutils test_utils test-utils testhelper testhelpers test_helpers \
                            test-helpers proptest-regressions";
/// The tests of installed packages are not the project's.
const FOREIGN_FOLDERS: &str =
    "node_modules site-packages .venv venv .tox .nox __pycache__ .pytest_cache .git";

/// Where a project's tests and their set-up are, as of its starting files.
#[derive(Debug)]
pub struct Layout {
    patterns: Globs,
    pub(crate) trail: Trail,
    /// Files whose role is known from a runner's configuration or its results.
    known: BTreeMap<String, Role>,
    /// Files that are named like tests, and are the product's all the same.
    product: BTreeSet<String>,
    /// The project's own modules that share a name with a runner's, and so are no impostors.
    own_modules: BTreeSet<&'static str>,
    pub(crate) has_tests: bool,
    pub(crate) measures_coverage: bool,
}

impl Layout {
    /// Looks at the `starting` files. `commands` holds the program and arguments of each check, and
    /// `patterns` what the user has named as tests.
    pub fn new(commands: &[&[String]], patterns: &Globs, starting: &dyn Files) -> Self {
        let paths = starting.paths();
        let trail = Trail::follow(commands, starting, &paths);
        let mut measures_coverage = trail.words().any(sets_a_threshold);
        let mut known = BTreeMap::new();
        // A command that names no runner may well be a test in itself.
        let mut has_tests = !trail.commands.iter().any(starts_runner)
            && !trail.words().any(|word| word.contains("no test specified"));
        for path in &paths {
            let role = Self::role_by_name(path);
            has_tests |=
                role == Some(Role::Test) || patterns.matches(path) || extension(path) == "rs";
            if role.is_some() && node::is_configuration(path) {
                let files =
                    node::set_up_files(path, &read_text(starting, path).unwrap_or_default());
                known.extend(files.into_iter().map(|file| (file, Role::SetUp)));
            }
            let is_configuration =
                matches!(role, Some(Role::SetUp | Role::Mixed)) && extension(path) != "rs";
            if is_configuration && trail.may_run_in(parent(path)) {
                measures_coverage |=
                    sets_a_threshold(&read_text(starting, path).unwrap_or_default());
            }
        }
        let own_modules = paths.iter().filter_map(|path| python::shadowed_module(path)).collect();
        Self {
            patterns: patterns.clone(),
            trail,
            known,
            product: BTreeSet::new(),
            own_modules,
            has_tests,
            measures_coverage,
        }
    }

    /// Adds the files in which a baseline found tests, whatever they are called.
    pub fn learn(&mut self, baseline: &Results, starting: &dyn Files) {
        let mut seen = BTreeSet::new();
        for test in baseline.tests() {
            self.has_tests = true;
            let role = python::role_of_result(&test).or_else(|| node::role_of_result(&test));
            // Vitest can also run tests that stand among the code.
            if let Some(role) = role
                && seen.insert((test.suite, role == Role::Test))
                && read_text(starting, test.suite)
                    .is_some_and(|it| !it.contains("import.meta.vitest"))
                && self.role(test.suite) != Some(Role::Test)
            {
                self.known.insert(test.suite.to_owned(), role);
            }
        }
    }

    /// Settles by their use those of the `changed` files whose names leave it open: a fixture or a
    /// helper outside the folders of tests, and a module of the product that is named like a test.
    pub fn consider(&mut self, changed: &[String], starting: &dyn Files, current: &dyn Files) {
        for (path, used_by) in usage::settle(self, changed, starting, current) {
            match used_by {
                Use::Product => drop(self.product.insert(path)),
                Use::Tests => drop(self.known.insert(path, Role::Test)),
            }
        }
    }

    /// Whether neither its folder nor the user says that the test at `path` is one.
    pub(crate) fn is_test_by_file_name_alone(&self, path: &str) -> bool {
        !self.patterns.matches(path)
            && !self.known.contains_key(path)
            && Self::role_by_name(&format!("{}/file", parent(path))).is_none()
            && !file_name(path).contains(".test.")
            && !file_name(path).contains(".spec.")
    }

    /// The role of the file at `path`, which need not exist. It reads nothing.
    pub fn role(&self, path: &str) -> Option<Role> {
        if self.patterns.matches(path) {
            return Some(Role::Test);
        } else if self.product.contains(path) {
            return None;
        }
        match Self::role_by_name(path) {
            Some(Role::Test) => Some(Role::Test),
            _ if self.trail.make_goals.contains_key(path) => Some(Role::Mixed),
            _ if self.trail.scripts.contains(path) => Some(Role::SetUp),
            Some(role) => Some(role),
            None => match python::shadowed_module(path) {
                Some(module) if !self.own_modules.contains(module) => Some(Role::SetUp),
                _ => self.known.get(path).copied(),
            },
        }
    }

    /// The role that a path has by convention alone, in any project.
    pub fn role_by_name(path: &str) -> Option<Role> {
        let is_in = |folders: &str| parent(path).split('/').any(|name| is_listed(folders, name));
        if is_in(FOREIGN_FOLDERS) {
            return None;
        }
        let roles = [python::role, node::role, rust::role, go::role, jvm::role, cmake::role];
        let role = roles.into_iter().find_map(|role| role(path));
        if is_in(TEST_FOLDERS) && !path.contains("src/main/") && role != Some(Role::SetUp) {
            return if lists_dependencies(file_name(path)) { role } else { Some(Role::Test) };
        } else if ["snap", "golden", "ambr", "bats"].contains(&extension(path))
            || is_test_script(path)
        {
            return Some(Role::Test);
        }
        role
    }
}

/// Whether the name is a test's, in a language whose runners are not known here.
fn is_test_script(path: &str) -> bool {
    const LANGUAGES: &str = "sh bash rb php pl t lua exs dart";
    let Some((stem, extension)) = file_name(path).rsplit_once('.') else { return false };
    is_listed(LANGUAGES, extension)
        && (["t/", "spec/"].iter().any(|folder| path.starts_with(folder))
            || ["test_", "test-"].iter().any(|start| stem.starts_with(start))
            || ["_test", "-test", ".test", "_spec"].iter().any(|end| stem.ends_with(end)))
}

/// Such a file must keep a new dependency, even where it lies among the tests.
fn lists_dependencies(name: &str) -> bool {
    ["Cargo.toml", "Cargo.lock", "go.mod", "go.sum"].contains(&name)
        || (name.starts_with("requirements") && extension(name) == "txt")
}

/// Whether a word of a command, or the text of a set-up file, asks for a least share of covered code.
fn sets_a_threshold(text: &str) -> bool {
    const SIGNS: &str = "fail_under fail-under coverageThreshold thresholds check-coverage checkCoverage \
                         --test-coverage-lines --test-coverage-branches --test-coverage-functions \
                         jacocoTestCoverageVerification COVEREDRATIO \"100\":";
    // c8's `--100` counts only as a word, since a manifest may hold it in a script that no check runs.
    text == "--100" || SIGNS.split(' ').any(|sign| text.contains(sign))
}
