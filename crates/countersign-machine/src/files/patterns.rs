//! The files that a configuration speaks of.

use countersign_contract::{CheckName, Globs};

use crate::Config;

/// The files that one check reads.
#[derive(Debug, Clone)]
pub struct CheckInputs {
    /// If there are none, it may read any file.
    declared: Globs,
    outputs: Globs,
}

impl CheckInputs {
    /// The patterns that the owner declared.
    pub fn declared(&self) -> &[String] {
        self.declared.patterns()
    }

    /// Whether the check reads `path`. A check's output is an input only of a check that declares it.
    pub fn include(&self, path: &str) -> bool {
        if self.declared.is_empty() {
            !self.outputs.matches(path)
        } else {
            self.declared.matches(path)
        }
    }
}

/// Compiles patterns that were checked before they were pinned.
fn compile<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Globs {
    let patterns: Vec<String> = patterns.into_iter().cloned().collect();
    Globs::of(&patterns)
}

impl Config {
    fn output_patterns(&self) -> impl Iterator<Item = &String> {
        self.checks.values().flat_map(|check| &check.outputs)
    }

    /// The files that checks write.
    #[doc(hidden)]
    pub fn outputs(&self) -> Globs {
        compile(self.output_patterns())
    }

    /// All that running the checks again would bring back: their outputs and their reports.
    #[doc(hidden)]
    pub fn outputs_and_reports(&self) -> Globs {
        let reports = self.checks.values().flat_map(|check| &check.results);
        compile(self.output_patterns().chain(reports))
    }

    /// What scans leave out, besides what git ignores.
    #[doc(hidden)]
    pub fn left_out(&self) -> Globs {
        compile(self.ignore.iter().chain(self.output_patterns()))
    }

    /// What scans cover even where it is ignored or left out, besides the protected files.
    #[doc(hidden)]
    pub fn watched(&self) -> Globs {
        compile(self.checks.values().flat_map(|check| &check.inputs).chain(&self.tests))
    }

    /// The files in which checks report their results.
    #[doc(hidden)]
    pub fn reports(&self) -> Globs {
        compile(self.checks.values().flat_map(|check| &check.results))
    }

    /// The files that the owner has named as tests.
    #[doc(hidden)]
    pub fn named_tests(&self) -> Globs {
        compile(&self.tests)
    }

    /// The files that the check called `name` reads.
    #[doc(hidden)]
    pub fn inputs_of(&self, name: &CheckName) -> CheckInputs {
        let declared = self.checks.get(name).into_iter().flat_map(|check| &check.inputs);
        CheckInputs { declared: compile(declared), outputs: self.outputs() }
    }
}
