//! What Countersign knows about test suites, so that work can be judged by the tests as they were.
//!
//! The crate is pure: it starts no process and opens no file. Its caller does both, in this order.
//!
//! 1. [`Request::new`] says how to make a check's command report each test's result.
//! 2. The caller runs the command, and [`Request::read`] turns the reports into a [`Reading`].
//! 3. [`Layout`] knows which files are tests or their set-up. [`Layout::replay`] lists the edits that
//!    give the new code with the starting tests, and [`Layout::old_code`] those for the reverse.
//! 4. [`Scratch`] says what a copy with those edits needs in order to run.
//! 5. [`Runs::compare`] says what became of the starting tests, and [`OldCode::count`] how the added
//!    ones fare on the starting code.
//!
//! Paths are relative to the work folder and use `/`, unless they are said to be absolute.
//!
//! A report is written by the process that runs the code under test. Code that sets out to forge a
//! whole report can therefore do so, and only a review of the change will show it.

mod command;
mod compare;
mod ecosystems;
mod files;
mod formats;
mod layout;
mod linters;
mod matching;
mod replay;
mod request;
mod results;
mod scratch;
mod shell;
mod splice;
mod usage;
mod worktree;

pub use command::commands_behind;
pub use compare::{CheckRun, Comparison, Finding, OldCode, Problem, Runs, Subject};
pub use files::Files;
pub use layout::{Layout, Role};
pub use linters::is_linter;
pub use replay::{Change, Edit, Replay};
pub use request::{Check, Environment, Helper, Report, Request};
pub use results::{Counts, Outcome, Reading, Results, Runner, Test, TestId};
pub use scratch::{Provision, Scratch};
pub use worktree::{point_python_at_worktree, worktree_environment};
