//! What a run can be asked to do, and what it is told of the world.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{
    Actor, CheckName, ContractDraft, Digest, Mode, Period, Problems, RunId, Timestamp,
};

use crate::{Admitted, CheckRecord, ChildLink, Config, FileChange, Handover, Reply, Ticket};

/// A request to change a run.
#[derive(Debug, Clone)]
#[expect(clippy::large_enum_variant, reason = "the largest variant is the common one")]
pub enum Command {
    /// Answers the open directive.
    Reply(Submission),
    /// Reports the engine's own checks.
    Checked {
        /// The check directive's ticket.
        ticket: Ticket,
        /// Each run of a check, in order.
        runs: Vec<CheckRecord>,
        /// The files that changed while the checks ran for the second time.
        changed_during_rerun: Vec<String>,
    },
    /// Does whatever the observations now allow: released dependencies, ended children, time-outs.
    Advance,
    /// Holds the directive, renews the hold, or takes over one that has expired.
    Claim {
        /// Who. `None` is the engine, for its checks.
        actor: Option<Actor>,
        /// The directive.
        ticket: Ticket,
        /// The process, for a claim that dies with it.
        holder: Option<String>,
        /// For how long.
        time: Period,
    },
    /// Lets go of a claim without an answer.
    Release {
        /// Who. `None` is the engine.
        actor: Option<Actor>,
        /// The directive.
        ticket: Ticket,
        /// The process that claimed it.
        holder: Option<String>,
    },
    /// Leaves execution for replanning.
    Jump {
        /// Who.
        actor: Actor,
        /// Why.
        reason: String,
    },
    /// Changes the contract. Only a user may.
    Amend {
        /// Who.
        actor: Actor,
        /// The fields to change.
        contract: Box<ContractDraft>,
        /// Why.
        reason: String,
    },
    /// Records an amendment for a user to consider.
    Propose {
        /// Who.
        actor: Actor,
        /// The fields to change.
        contract: Box<ContractDraft>,
        /// Why.
        reason: String,
    },
    /// Pins the configuration again. Only a user may.
    Repin {
        /// Who.
        actor: Actor,
        /// The new configuration, already checked.
        config: Box<Config>,
        /// Why.
        reason: String,
    },
    /// Changes the mode. Only a user may.
    SetMode {
        /// Who.
        actor: Actor,
        /// The new mode.
        mode: Mode,
    },
    /// Records a child.
    Link {
        /// Who. `None` is the embedding program.
        actor: Option<Actor>,
        /// The child.
        child: ChildLink,
    },
    /// Saves the intent to cancel, and ends the run if no child is live.
    Cancel {
        /// Who.
        actor: Actor,
        /// Why.
        reason: String,
    },
    /// Accepts a run that has ended `complete` for handoff.
    Accept {
        /// Who.
        actor: Actor,
        /// Why.
        reason: Option<String>,
    },
    /// Renews the stale evidence of a run that has ended `complete`.
    Recheck {
        /// Who.
        actor: Actor,
        /// Why.
        reason: Option<String>,
    },
}

/// A reply to a directive.
#[derive(Debug, Clone)]
pub struct Submission {
    /// Who answers, with the proof that they may.
    pub admitted: Admitted,
    /// The answer.
    pub reply: Reply,
    /// What was wrong with its shape. The reply is then refused, with the problems of meaning added.
    pub problems: Problems,
}

/// What the engine saw of the world just before a command.
#[derive(Debug, Clone, Default)]
pub struct Observed {
    /// The time.
    pub now: Timestamp,
    /// The work folder, if the engine read it.
    pub files: Option<FilesSeen>,
    /// The children that have not ended, if the engine read them.
    pub live_children: Option<Vec<RunId>>,
    /// The dependencies that have been accepted, or have ended short.
    pub dependencies: Vec<DependencySeen>,
    /// Whether the process that holds the claim is known to be dead.
    pub holder_gone: bool,
}

impl Observed {
    /// Only the time.
    pub fn at(now: Timestamp) -> Self {
        Self { now, ..Self::default() }
    }

    pub(crate) fn file_changes(&self) -> &[FileChange] {
        self.files.as_ref().map_or(&[], |files| &files.changes)
    }
}

/// What the engine saw in the work folder.
#[derive(Debug, Clone, Default)]
pub struct FilesSeen {
    /// How they differ from the run's record.
    pub changes: Vec<FileChange>,
    /// What is at each path that the reply names or the gate was promised.
    pub paths: BTreeMap<String, PathSeen>,
    /// The digest of the inputs of each check that the gate needs, unless they match no file.
    pub inputs: BTreeMap<CheckName, Digest>,
}

/// What is at an artifact's path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathSeen {
    /// A file or folder with this digest.
    Present(Digest),
    /// Nothing.
    Absent,
    /// It leads out of the work folder.
    Outside,
}

/// What became of a dependency.
#[derive(Debug, Clone)]
pub enum DependencySeen {
    /// It was accepted for handoff.
    Accepted(Arc<Handover>),
    /// It ended short of `complete`, with this outcome.
    Failed(RunId, String),
}
