use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::{CheckName, RunId};

use crate::StopSignal;

/// A check that a program supplies as code. A closure from a [`CheckRequest`] to a [`CheckReport`] is one.
pub trait Check: Send + Sync + 'static {
    /// Examines the work. A long check should return early once `request.stop` is given.
    fn run(&self, request: &CheckRequest<'_>) -> CheckReport;
}

impl<F: Fn(&CheckRequest<'_>) -> CheckReport + Send + Sync + 'static> Check for F {
    fn run(&self, request: &CheckRequest<'_>) -> CheckReport {
        self(request)
    }
}

/// What a [`Check`] is given.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct CheckRequest<'a> {
    /// The run.
    pub run: &'a RunId,
    /// The check's name.
    pub name: &'a CheckName,
    /// The run's work folder, if it has one.
    pub work_folder: Option<&'a Utf8Path>,
    /// The inline artifacts by name, in a run that has no work folder.
    pub artifacts: &'a BTreeMap<String, Arc<str>>,
    /// Given when the check's time is up, or its result is no longer wanted.
    pub stop: &'a StopSignal,
}

/// What a [`Check`] found. Each variant holds the text that the executor and the reviewer will see.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum CheckReport {
    /// The work passes.
    Passed(String),
    /// The work fails.
    Failed(String),
    /// The check could not be made, so the work is blocked.
    CannotStart(String),
}
