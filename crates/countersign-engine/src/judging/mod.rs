//! Judging work by the tests as they were: running checks for each test's result, in the work folder
//! and in scratch copies of it. Nothing here knows of a run's state.

mod exam;
mod judge;
mod versions;
mod workbench;

pub(crate) use self::exam::{ExamTest, Examined};
pub(crate) use self::judge::{ChangedPaths, Judged, is_documentation};
pub(crate) use self::versions::{FindContents, Work};
pub(crate) use self::workbench::{Tested, Workbench};
