//! One run as data: commands, events, the ledger, and what is awaited next.
//!
//! This crate is pure. Time, file digests and the state of other runs arrive as [`Observed`].
//! [`RunState::transact`] turns a [`Command`] into one [`Change`], and [`RunState::apply`] replays
//! changes without deciding anything.

mod activity;
mod admit;
mod after_end;
mod agents;
mod amendment;
mod audit;
mod awaited;
mod claims;
mod command;
mod config;
mod event;
mod family;
mod files;
mod format;
mod inline;
mod judging;
mod landing;
mod ledger;
mod moves;
mod notes;
mod records;
mod reply;
mod route;
mod situation;
mod spending;
mod start;
mod state;
mod summary;
mod ticket;
mod transition;
mod users;

pub use admit::{Admission, Admitted};
pub use agents::{AgentSpec, AgentSpecs};
pub use audit::{Breach, Promise, audit};
pub use awaited::{Awaited, Choice, RunPhase, Waiting};
pub use command::{Command, DependencySeen, FilesSeen, Observed, PathSeen, Submission};
pub use config::{CheckSpec, CommandLine, Config, NotifySpec};
pub use event::{Change, Entry, Event, Place, Recorded};
pub use family::{ChildReport, Item, ItemDisclosure, ItemEnd, ItemGrant, ItemRecord, ItemStanding};
pub use files::{
    AdoptedFile, Adoption, ByProduct, ByProductKind, ChangeSource, CheckInputs, FileChange,
    FileLog, FilesVersion, GitMove, GitMoveKind, IgnoredFiles, StaleEvidence, StartNotes,
    is_within,
};
pub use format::RecordFormat;
pub use inline::InlineArtifacts;
pub use judging::{
    Baseline, CheckComparison, Exam, ExamFile, Exception, ExceptionOrigin, ExceptionState,
    ExceptionStatus, Judged, OnOldCode, RulingGiven, Sample, TestCounts, TestReport, is_terms_file,
};
pub use landing::{Landing, LandingState, LandingStep, TargetMerge, Worktree, WorktreeSpec};
pub use ledger::{
    ChangedFile, CheckState, CriterionRecord, FileStatus, ItemState, Ledger, StepRecord,
};
pub use notes::UserReason;
pub use records::{
    Answer, CheckOutcome, CheckRecord, Checkpoint, ChildLink, Claim, Decision, Ending, HandIn,
    HandInSource, Handover, Inheritance, InheritedStep, Managed, Obligation, Parent, Pins,
    PlanVersion, RepairNote, Setback, SetbackKind, Unresolved, VerdictRecord, VerdictSource,
};
pub use reply::{Control, Reply, ReplyForm};
pub use situation::{Assignment, Brief, Counts, Situation};
pub use spending::{CallEnd, CallRecord, ReachedCap, SpendCaps, Spent};
pub use start::{Start, SuppliedPlan};
pub use state::RunState;
pub use summary::SUMMARY;
pub use ticket::{Fingerprint, Ticket};
