//! Judging work by the tests as they were: running checks for each test's result, in the work folder
//! and in scratch copies of it. Nothing here knows of a run's state.

mod exam;
mod judge;
mod names;
mod versions;
mod workbench;

pub(crate) use self::exam::ExamTest;
pub(crate) use self::judge::{ChangedPaths, Judged, is_documentation};
pub(crate) use self::names::{name_in_source, words_of};
pub(crate) use self::versions::{FindContents, Versions, Work};
pub use self::workbench::Stage;
pub(crate) use self::workbench::{StageListener, Tested, Workbench};
