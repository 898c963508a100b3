//! What detection gives.

use serde::Serialize;

/// What a project's files suggest.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Detection {
    /// What the project is made of, such as "a pnpm workspace of 3 packages".
    pub found: Vec<String>,
    /// The checks to run.
    pub checks: Vec<SuggestedCheck>,
    /// What was seen and did not become a check.
    pub left_out: Vec<LeftOut>,
    /// Patterns for installed dependencies and caches, which are no part of the work.
    pub ignore: Vec<String>,
    /// The commands that give a new worktree the packages that the checks need.
    pub setup: Vec<String>,
}

/// A check that the files suggest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SuggestedCheck {
    /// Its name, which no other check of the detection has, not even one that is left out.
    pub name: String,
    /// What it shows.
    pub kind: CheckKind,
    /// A line for the shell, to run in the work folder.
    pub run: String,
    /// Patterns for what it writes.
    pub outputs: Vec<String>,
    /// How long it may take.
    pub timeout_minutes: u64,
    /// What its user should know, such as a tool that is missing. Each is a clause with no full stop.
    pub warnings: Vec<String>,
    /// For a linter, whether the project's CI or its pre-commit hooks name it.
    pub is_enforced: bool,
}

/// What a check shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CheckKind {
    /// The tests pass.
    Tests,
    /// The code builds. It stands in for the tests of a project that has none.
    Build,
    /// A linter or a type checker finds nothing.
    Linter,
}

/// Something that did not become a check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// A command, or a part of the project.
    pub what: String,
    /// Why, as a clause with no full stop.
    pub reason: String,
    /// The check that it would be, if it is sound to turn on once the reason is gone.
    pub check: Option<SuggestedCheck>,
}

/// What became of a linter on the files as they are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trial {
    /// It passed.
    Passed,
    /// It failed.
    Failed {
        /// The end of what it printed, on one line. It may be empty.
        last_words: String,
    },
    /// Its time ran out.
    Unfinished,
    /// It was not run.
    NotTried,
}

impl Detection {
    /// Leaves out each linter that fails its trial. A linter has no results by which to tell old faults
    /// from new ones, so one that fails from the start would hold up every run until a user excused it.
    /// Where the trial does not tell, the linter stays only if the project [enforces](SuggestedCheck::is_enforced) it.
    pub fn settle_linters(&mut self, mut trial: impl FnMut(&SuggestedCheck) -> Trial) {
        const NOT_ENFORCED: &str = "and neither CI nor a hook shows that it passes";
        for check in std::mem::take(&mut self.checks) {
            let outcome =
                if check.kind == CheckKind::Linter { trial(&check) } else { Trial::Passed };
            let reason = match outcome {
                Trial::Failed { last_words } if last_words.is_empty() => {
                    "it fails already".to_owned()
                }
                Trial::Failed { last_words } => format!("it fails already ({last_words})"),
                Trial::Unfinished if !check.is_enforced => {
                    format!("its trial took too long, {NOT_ENFORCED}")
                }
                Trial::NotTried if !check.is_enforced => {
                    format!("it was not tried, {NOT_ENFORCED}")
                }
                Trial::Passed | Trial::Unfinished | Trial::NotTried => {
                    self.checks.push(check);
                    continue;
                }
            };
            self.left_out.push(LeftOut {
                what: format!("`{}`", check.run),
                reason,
                check: Some(check),
            });
        }
    }
}
