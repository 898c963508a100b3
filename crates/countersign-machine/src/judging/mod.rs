//! Judging work by the tests and the terms as they were: baselines, exams, exceptions and rulings.
//!
//! The engine runs tests and says what it found. This module decides what that means for a run: which
//! exceptions are open, who may rule on them, and whether a grant still holds.

mod book;
mod exam;
mod facts;
mod gate;
mod preparation;
mod requests;
mod rulings;
mod terms;

pub(crate) use book::Book;
pub use book::{ExceptionState, ExceptionStatus, RulingGiven};
pub use exam::ExamFile;
pub use facts::{
    Baseline, CheckComparison, Exam, Exception, ExceptionOrigin, OnOldCode, Sample, TestCounts,
    TestReport,
};
pub use gate::Judged;
pub use terms::is_terms_file;
