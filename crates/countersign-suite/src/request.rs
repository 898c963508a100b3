//! Asking a check's command for each test's result, and reading what it leaves.

use std::collections::BTreeMap;

use countersign_contract::file_name;

use crate::command::Trail;
use crate::ecosystems::{cmake, go, jvm, node, python, rust};
use crate::files::{below, decode};
use crate::formats::{go_json, junit, libtest, lines};
use crate::results::Collector;
use crate::{Files, Reading, Runner, TestId};

/// Environment variables by name.
pub type Environment = BTreeMap<String, String>;

/// A check, as far as its tests are concerned.
#[derive(Debug, Clone, Copy)]
pub struct Check<'a> {
    /// The program and its arguments. A line for the shell is `["sh", "-c", line]`.
    pub argv: &'a [String],
    /// Patterns for JUnit XML that the command writes. If there are any, no runner is asked for more.
    pub results: &'a [String],
    /// The folder that it runs in: absolute, with links resolved.
    pub work_folder: &'a str,
    /// An empty folder for this run alone, outside the work folder: absolute, with no `:` in it.
    pub report_folder: &'a str,
    /// The environment that it would run in.
    pub environment: &'a Environment,
}

/// A file to write before the check runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Helper {
    /// Its path below the report folder.
    pub path: String,
    /// Its content.
    pub text: String,
    /// Whether it must be executable.
    pub is_program: bool,
}

/// A file that the check wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Report {
    /// A file in the report folder's [`Request::RESULTS`].
    Requested {
        /// The file's name.
        name: String,
        /// Its content.
        bytes: Vec<u8>,
    },
    /// A file in the work folder that matches [`Request::reports`].
    Matched {
        /// The file's path.
        path: String,
        /// Its content.
        bytes: Vec<u8>,
    },
}

/// How to run a check so that it reports each test's result. The command itself is never changed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Request {
    /// Variables to set. They already include the user's own values. The command's program must be
    /// looked up on this `PATH`.
    pub environment: Environment,
    /// Files to write in the report folder, along with the empty folder [`Self::RESULTS`].
    pub helpers: Vec<Helper>,
    /// Patterns for reports in the work folder, which is usually told to ignore them. Only files that
    /// this run wrote may be handed back: an older one is stale.
    pub reports: Vec<String>,
    /// Patterns for old reports to delete first, since their runner skips its tests while they exist.
    pub remove_first: Vec<String>,
    work_folder: String,
    needs_report: bool,
}

impl Request {
    /// The folder, below the report folder, in which runners leave their reports.
    pub const RESULTS: &str = "results";

    /// Works out what `check` needs in the project that `files` holds.
    pub fn new(check: &Check, files: &dyn Files) -> Self {
        let request = Self { work_folder: check.work_folder.to_owned(), ..Self::default() };
        let paths = files.paths();
        let trail = Trail::follow(&[check.argv], files, &paths);
        let mut asking = Asking { check, trail: &trail, paths: &paths, request };
        if check.results.is_empty() {
            for ask in [python::ask, node::ask, rust::ask, go::ask, jvm::ask, cmake::ask] {
                ask(&mut asking);
            }
        } else {
            asking.request.reports = check.results.to_vec();
            asking.request.needs_report = true;
            let is_in_a_worktree = asking.variable("COUNTERSIGN_CHECKOUT").is_some();
            if is_in_a_worktree || asking.variable("COUNTERSIGN_COPY").is_some() {
                python::point_at_the_work(&mut asking);
            }
        }
        // Helpers set this for the tests that they report on, and keep quiet where it is set. This
        // check is a new beginning, even if it runs inside someone's test.
        if asking.variable("COUNTERSIGN_INSIDE_TESTS").is_some() {
            asking.set("COUNTERSIGN_INSIDE_TESTS", String::new());
        }
        asking.request
    }

    /// Lets the runner leave out the tests that are not among `tests`.
    /// Only pytest does. With no `tests`, nothing is left out.
    pub fn narrowed_to(mut self, tests: &[TestId]) -> Self {
        if !tests.is_empty() {
            let wanted: Vec<_> = tests.iter().map(|test| [&test.suite, &test.name]).collect();
            let text = serde_json::json!({"folder": self.work_folder, "tests": wanted}).to_string();
            self.helpers.push(Helper { path: "wanted.json".into(), text, is_program: false });
        }
        self
    }

    /// Reads what the check left. Time and memory are linear in the size of the reports.
    pub fn read(&self, reports: &[Report]) -> Reading {
        self.read_masking(reports, &str::to_owned)
    }

    /// Like [`read`](Self::read). Each test's name and each message goes through `mask` before it is shortened.
    pub fn read_masking(&self, reports: &[Report], mask: &dyn Fn(&str) -> String) -> Reading {
        let mut collector = Collector::new(&self.work_folder, mask);
        for report in reports {
            if let Err(reason) = read_report(report, &mut collector) {
                return Reading::Unreadable { reason: collector.message(&reason) };
            }
        }
        if !collector.results.runners.is_empty() {
            Reading::Results(collector.finish())
        } else if self.needs_report {
            let reason = format!("it wrote no report that matches {}", self.reports.join(" or "));
            Reading::Unreadable { reason }
        } else {
            Reading::Absent
        }
    }
}

fn read_report(report: &Report, collector: &mut Collector) -> Result<(), String> {
    let (name, bytes) = match report {
        Report::Requested { name, bytes } => (name, bytes),
        Report::Matched { path, bytes } => {
            collector.results.runners.insert(Runner::Junit);
            return junit::read(&decode(bytes), collector)
                .map_err(|fault| format!("{path} {fault}"));
        }
    };
    type Reader = fn(&str, &mut Collector) -> Result<(), String>;
    let (runner, read): (Runner, Reader) = match name.split('-').next().unwrap_or_default() {
        "pytest" => (Runner::Pytest, lines::read),
        "unittest" => (Runner::Unittest, lines::read),
        "node" => (Runner::Node, lines::read),
        "jest" => (Runner::Jest, lines::read),
        "vitest" => (Runner::Vitest, lines::read),
        "mocha" => (Runner::Mocha, lines::read),
        "cargo" => (Runner::Cargo, libtest::read),
        "go" => (Runner::Go, go_json::read),
        "nextest" => (Runner::Nextest, junit::read),
        "ctest" => (Runner::Ctest, junit::read),
        "pytest_xml" => (Runner::Pytest, junit::read),
        "original" => {
            collector.results.original_import = Some(collector.message(&decode(bytes)));
            return Ok(());
        }
        _ => return Ok(()),
    };
    collector.results.runners.insert(runner);
    read(&decode(bytes), collector).map_err(|fault| format!("the report of {runner} {fault}"))
}

/// A request while the ecosystems add to it.
pub(crate) struct Asking<'a> {
    check: &'a Check<'a>,
    pub trail: &'a Trail,
    paths: &'a [String],
    pub request: Request,
}

impl Asking<'_> {
    pub fn has_file(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.paths.iter().any(|path| is_wanted(file_name(path)))
    }

    /// The absolute path of something in the report folder.
    pub fn absolute(&self, path: &str) -> String {
        format!("{}/{path}", self.check.report_folder.trim_end_matches('/'))
    }

    /// A variable as the check will see it, unless it is empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let value = self.request.environment.get(name).or(self.check.environment.get(name))?;
        if value.is_empty() { None } else { Some(value) }
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.request.environment.insert(name.to_owned(), value);
    }

    /// Puts `value` before the user's own value of a variable.
    pub fn prepend(&mut self, name: &str, value: &str, separator: char) {
        let value = match self.variable(name) {
            Some(own) => format!("{value}{separator}{own}"),
            None => value.to_owned(),
        };
        self.set(name, value);
    }

    pub fn add_helper(&mut self, path: &str, text: &str) {
        self.request.helpers.push(Helper {
            path: path.into(),
            text: text.into(),
            is_program: false,
        });
    }

    /// Puts a shell script in front of `program`, to see its arguments wherever it is started from.
    pub fn add_shim(&mut self, program: &str, body: &str) {
        let Some(path) = self.variable("PATH") else { return };
        let report_folder = self.check.report_folder;
        if below(report_folder, path).is_none() {
            self.prepend("PATH", &self.absolute("bin"), ':');
        }
        let folder = shlex::try_quote(report_folder.trim_end_matches('/')).unwrap_or_default();
        let prelude = include_str!("helpers/prelude.sh");
        let text = format!("#!/bin/sh\nfolder={folder}\nprogram={program}\n{prelude}\n{body}");
        self.request.helpers.push(Helper {
            path: format!("bin/{program}"),
            text,
            is_program: true,
        });
    }
}
