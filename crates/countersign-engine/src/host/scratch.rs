//! Private folders outside the work folder, in which checks leave reports and copies of the work run.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use camino::Utf8Path;
use countersign_suite::{Report, Request};

use super::work::Content;
use crate::StopSignal;

/// Makes report folders and scratch copies. What a killed process left behind is removed later.
pub trait ScratchSpace: Send + Sync + 'static {
    /// An empty folder for one run of a check, or one launch of an agent, in `work_folder`.
    fn report_folder(&self, work_folder: &Utf8Path) -> io::Result<Box<dyn ReportFolder>>;

    /// A copy of a work folder, with edits. Making it changes nothing in the original.
    fn copy(&self, plan: &CopyPlan<'_>) -> io::Result<Box<dyn ScratchCopy>>;

    /// Removes the build caches that no copy has used for `age`.
    fn prune(&self, age: Duration) -> io::Result<()>;
}

/// Where one run of a check leaves its reports. It is removed when this is dropped.
pub trait ReportFolder {
    /// Its absolute path, which has no `:` in it.
    fn path(&self) -> &Utf8Path;

    /// Adds a file, for a command that is to read it from here.
    fn add(&self, name: &str, text: &str) -> io::Result<()>;

    /// Writes the request's helpers, and notes which reports `folder` has before the check runs there.
    fn prepare(&mut self, request: &Request, folder: &Utf8Path) -> io::Result<()>;

    /// The reports that have been written since [`prepare`](Self::prepare). An older one is left out.
    fn collect(&self) -> io::Result<Vec<Report>>;
}

/// What a scratch copy is to hold.
#[derive(Debug, Clone, Copy)]
pub struct CopyPlan<'a> {
    /// The work folder: absolute, with links resolved.
    pub original: &'a Utf8Path,
    /// The files of the work. Whatever else is there, such as installed packages, is linked, copied
    /// or left out, as [`Scratch::provision`](countersign_suite::Scratch::provision) says.
    pub work: &'a [String],
    /// The paths that are to have another content, or none. No edit follows a link.
    pub edits: &'a BTreeMap<String, Option<Content>>,
    /// The commit that git is to find checked out there. `None` is the original's.
    pub commit: Option<&'a str>,
    /// When this is given, copying ends with an error.
    pub stop: &'a StopSignal,
}

/// A copy of the work. It is removed when this is dropped, but for its build cache.
pub trait ScratchCopy {
    /// The copy of the work folder: absolute, with links resolved.
    fn path(&self) -> &Utf8Path;

    /// A folder for build caches, which no other copy uses at the same time.
    fn cache(&self) -> &Utf8Path;

    /// The folder that holds both of those.
    fn home(&self) -> &Utf8Path;
}
