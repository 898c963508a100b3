//! The vocabulary of Countersign: contracts, plans, evidence, verdicts and the status lattice.
//!
//! This crate is pure. It knows no file, clock or flow. A [`Contract`] or a [`Plan`] that exists is
//! valid, and whatever is wrong with a draft is reported all at once, as [`Problem`]s.

mod actor;
mod authority;
mod contract;
mod criteria;
mod digest;
mod draft;
mod evidence;
mod exception;
mod globs;
pub mod input;
mod kind;
mod limits;
mod names;
mod next_action;
mod paths;
mod plan;
mod preset;
mod problem;
mod refusal;
mod status;
mod time;
mod usage;
mod verdict;
mod words;

pub use actor::{Actor, ActorName, Independence, Role};
pub use authority::Authority;
pub use contract::{Contract, Criterion, Mode, Risk};
pub use digest::Digest;
pub use draft::{ContractDraft, CriterionDraft, Defaults, Writer};
pub use evidence::{Artifact, CommandRun, Evidence, Row, RowResult, Shown, Skipped};
pub use exception::{ExceptionKind, ExceptionRequest, ExceptionRuler, Ruling};
pub use globs::Globs;
pub use kind::{EvidenceItem, Kind};
pub use limits::Limits;
pub use names::{CheckName, CriterionId, Revision, RunId, StepId, folder_name_fault};
pub use next_action::NextAction;
pub use paths::{extension, file_name, folders_above, inside, parent, relative_path, resolve_path};
pub use plan::{Plan, PlanDetails, PlanRules, Step};
pub use preset::Preset;
pub use problem::{Problem, Problems, choose_from, nearest};
pub use refusal::{ErrorCode, Refusal};
pub use status::Status;
pub use time::{Period, Timestamp};
pub use usage::{Cost, Usage};
pub use verdict::{Cause, Finding, Judgement, Route, Topic, Verdict};
