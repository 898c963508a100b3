//! Which files a configuration leaves out, and which of them each check reads.

use countersign_contract::{CheckName, Globs, Problems};
use countersign_machine::Config;

/// Compiles patterns that were checked before they were pinned.
pub(crate) fn compile<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Globs {
    let patterns: Vec<String> = patterns.into_iter().cloned().collect();
    Globs::compile(&patterns, "", &mut Problems::new())
}

fn outputs(config: &Config) -> impl Iterator<Item = &String> {
    config.checks.values().flat_map(|check| &check.outputs)
}

/// What scans leave out under `config`, besides what git ignores.
pub(crate) fn left_out(config: &Config) -> Globs {
    compile(config.ignore.iter().chain(outputs(config)))
}

/// The files that one check reads.
pub(crate) struct CheckInputs {
    /// If there are none, it may read any file.
    declared: Globs,
    outputs: Globs,
}

impl CheckInputs {
    pub fn of(config: &Config, name: &CheckName) -> Self {
        let declared = config.checks.get(name).into_iter().flat_map(|check| &check.inputs);
        Self { declared: compile(declared), outputs: compile(outputs(config)) }
    }

    /// A check's output is no check's input, even when it is a named artifact.
    pub fn include(&self, path: &str) -> bool {
        (self.declared.is_empty() || self.declared.matches(path)) && !self.outputs.matches(path)
    }
}
