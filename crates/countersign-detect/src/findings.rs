//! Collects what the ecosystems find, and gives each check its name and its folder.

use std::collections::BTreeSet;

use countersign_contract::file_name;

use crate::project::{Project, join, line_in};
use crate::{CheckKind, Detection, LeftOut, SuggestedCheck};

/// Every check runs at every gate, so a collection of more projects is better set up one at a time.
const MOST_FOLDERS: usize = 30;

/// A check as an ecosystem sees it: from the folder of its manifest.
pub(crate) struct Draft {
    kind: CheckKind,
    name: &'static str,
    /// Tells it from another check of that name.
    tool: &'static str,
    run: String,
    outputs: Vec<String>,
    timeout_minutes: u64,
    programs: Vec<String>,
    missing: Vec<String>,
    warnings: Vec<String>,
    signs_in_ci: Vec<String>,
}

impl Draft {
    pub fn tests(tool: &'static str, run: impl Into<String>) -> Self {
        Self {
            kind: CheckKind::Tests,
            name: "tests",
            tool,
            run: run.into(),
            outputs: Vec::new(),
            timeout_minutes: 10,
            programs: Vec::new(),
            missing: Vec::new(),
            warnings: Vec::new(),
            signs_in_ci: Vec::new(),
        }
    }

    pub fn build(tool: &'static str, run: impl Into<String>) -> Self {
        let build = Self { kind: CheckKind::Build, name: "build", ..Self::tests(tool, run) };
        build.warning("no test was found, so for now it shows only that the code builds")
    }

    /// For a command that builds the code, and runs whatever tests there are.
    pub fn tests_or_build(has_tests: bool, tool: &'static str, run: impl Into<String>) -> Self {
        if has_tests { Self::tests(tool, run) } else { Self::build(tool, run) }
    }

    /// CI is taken to enforce it if it has one of `signs_in_ci`.
    pub fn linter(
        name: &'static str,
        tool: &'static str,
        run: impl Into<String>,
        signs_in_ci: &[&str],
    ) -> Self {
        let signs_in_ci = signs_in_ci.iter().map(|sign| (*sign).to_owned()).collect();
        Self { kind: CheckKind::Linter, name, signs_in_ci, ..Self::tests(tool, run) }
    }

    pub fn outputs(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.outputs.extend(patterns.into_iter().map(Into::into));
        self
    }

    /// Allows for a first build, as in a scratch copy.
    pub fn compiles(self) -> Self {
        Self { timeout_minutes: 30, ..self }
    }

    /// It cannot run without this program on the `PATH`.
    pub fn needs(mut self, program: &str) -> Self {
        self.programs.push(program.to_owned());
        self
    }

    /// It cannot run, for this reason.
    pub fn lacks(mut self, reason: impl Into<String>) -> Self {
        self.missing.push(reason.into());
        self
    }

    pub fn warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }
}

pub(crate) struct Findings<'a> {
    project: &'a Project<'a>,
    /// The project's CI and hook settings.
    pub automation: String,
    detection: Detection,
    names: BTreeSet<String>,
    folders: BTreeSet<String>,
    folders_left_out: BTreeSet<String>,
}

impl<'a> Findings<'a> {
    pub fn new(project: &'a Project<'a>) -> Self {
        Self {
            project,
            automation: project.automation(),
            detection: Detection::default(),
            names: BTreeSet::new(),
            folders: BTreeSet::new(),
            folders_left_out: BTreeSet::new(),
        }
    }

    /// Whether the project in `folder` is to be read. The work folder always is.
    pub fn has_room_for(&mut self, folder: &str) -> bool {
        if folder.is_empty() || self.folders.contains(folder) {
            return true;
        }
        let has_room = self.folders.len() < MOST_FOLDERS;
        let folders = if has_room { &mut self.folders } else { &mut self.folders_left_out };
        folders.insert(folder.to_owned());
        has_room
    }

    pub fn found(&mut self, folder: &str, what: &str) {
        self.detection.found.push(located(folder, what));
    }

    /// Adds a check. Tests that cannot run yet stay, with a warning: without them, nothing would judge
    /// the work. A linter that cannot run is only offered.
    pub fn add(&mut self, folder: &str, mut draft: Draft) {
        let mut missing = std::mem::take(&mut draft.missing);
        for program in &draft.programs {
            if !self.project.surroundings.has_program(program) {
                missing.insert(0, format!("`{program}` is not on the PATH"));
            }
        }
        if draft.kind == CheckKind::Linter && !missing.is_empty() {
            return self.offer(folder, draft, &missing.join(", and "));
        }
        if !missing.is_empty() {
            draft.warnings.insert(0, format!("it cannot run yet: {}", missing.join(", and ")));
        }
        let check = self.check(folder, draft);
        self.detection.checks.push(check);
    }

    /// Leaves out a check that the user may want to turn on.
    pub fn offer(&mut self, folder: &str, draft: Draft, reason: &str) {
        let check = self.check(folder, draft);
        let what = format!("`{}`", check.run);
        self.detection.left_out.push(LeftOut {
            what,
            reason: reason.to_owned(),
            check: Some(check),
        });
    }

    pub fn leave_out(&mut self, folder: &str, what: &str, reason: &str) {
        self.detection.left_out.push(LeftOut {
            what: located(folder, what),
            reason: reason.to_owned(),
            check: None,
        });
    }

    pub fn ignore(&mut self, pattern: &str) {
        if !self.detection.ignore.iter().any(|known| known == pattern) {
            self.detection.ignore.push(pattern.to_owned());
        }
    }

    /// Has a new worktree run `line` in `folder`.
    pub fn install_with(&mut self, folder: &str, line: &str) {
        let line = if folder.is_empty() {
            line.to_owned()
        } else {
            format!("({})", line_in(folder, line))
        };
        if !self.detection.setup.contains(&line) {
            self.detection.setup.push(line);
        }
    }

    /// Leaves a folder of installed dependencies out of the work, unless git does.
    pub fn ignore_dependencies(&mut self, folder: &str, name: &str) {
        if !self.project.surroundings.git_ignores(&join(folder, name)) {
            self.ignore(&format!("**/{name}"));
        }
    }

    pub fn has_check(&self, kind: CheckKind) -> bool {
        self.detection.checks.iter().any(|check| check.kind == kind)
    }

    pub fn has_or_offers(&self, kind: CheckKind) -> bool {
        let mut offered = self.detection.left_out.iter().filter_map(|it| it.check.as_ref());
        self.has_check(kind) || offered.any(|check| check.kind == kind)
    }

    pub fn finish(mut self) -> Detection {
        if let Some(first) = self.folders_left_out.first() {
            let what = format!("{first} and {} more folders", self.folders_left_out.len() - 1);
            let reason = format!(
                "only {MOST_FOLDERS} projects are read, so set up the others in their own folders"
            );
            self.leave_out("", &what, &reason);
        }
        self.detection
    }

    fn check(&mut self, folder: &str, draft: Draft) -> SuggestedCheck {
        let escaped = globset::escape(folder);
        SuggestedCheck {
            name: self.new_name(folder, &draft),
            kind: draft.kind,
            run: line_in(folder, &draft.run),
            outputs: draft.outputs.iter().map(|pattern| join(&escaped, pattern)).collect(),
            timeout_minutes: draft.timeout_minutes,
            is_enforced: draft.signs_in_ci.iter().any(|sign| self.automation.contains(sign)),
            warnings: draft.warnings,
        }
    }

    fn new_name(&mut self, folder: &str, draft: &Draft) -> String {
        let short: String =
            file_name(folder).chars().take(30).collect::<String>().to_ascii_lowercase();
        let words = short
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let prefix: String = words.flat_map(|word| [word, "-"]).collect();
        let mut name = format!("{prefix}{}", draft.name);
        let mut number = 1;
        while self.names.contains(&name) {
            let suffix = if number == 1 { String::new() } else { format!("-{number}") };
            name = format!("{prefix}{}-{}{suffix}", draft.tool, draft.name);
            number += 1;
        }
        self.names.insert(name.clone());
        name
    }
}

fn located(folder: &str, what: &str) -> String {
    if folder.is_empty() { what.to_owned() } else { format!("{what}, in {folder}") }
}
