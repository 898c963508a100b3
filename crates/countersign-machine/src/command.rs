//! What a run can be asked to do, and what it is told of the world.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{
    Actor, CheckName, ContractDraft, Digest, Mode, Period, Problems, RunId, Timestamp,
};

use crate::{
    Admitted, AdoptedFile, Adoption, Baseline, ByProduct, CallRecord, ChangeSource, CheckRecord,
    ChildLink, Config, Event, FileChange, GitMove, Handover, IgnoredFiles, Judged, Reply, Spent,
    Ticket,
};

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
        /// How the work compares with the starting point.
        judged: Judged,
    },
    /// Reports runs of checks on the starting files.
    Baselines(Vec<Baseline>),
    /// Does whatever the observations now allow: released dependencies, ended children, time-outs.
    Advance,
    /// Records what was observed of the files, so that nobody who acts later is taken to have changed them.
    NoteFiles,
    /// Takes changes into the starting point. Only a user may.
    Adopt {
        /// Who.
        actor: Actor,
        /// The files.
        files: Vec<AdoptedFile>,
        /// Why.
        reason: Option<String>,
    },
    /// Records the changes of an undo or a redo, which are among the observed ones.
    Undo {
        /// Who.
        actor: Actor,
        /// Whether it goes back further than the last accepted step.
        reaches_accepted_work: bool,
    },
    /// Records that the changes of the last undo or redo are written.
    FinishUndo,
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
    /// Records the observed call, when no other change is there to carry it.
    NoteCall,
    /// Records that a driver has stopped at one of the run's caps.
    NoteCap,
    /// Gives the run a fresh allowance, if a driver has stopped at its cap. Only a user may.
    RenewAllowance {
        /// Who.
        actor: Actor,
        /// What its descendants have spent.
        by_descendants: Spent,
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
    /// Records the observed children, when no other change is there to carry them.
    NoteChildren,
    /// Records that a child has landed its item, or has failed to.
    SettleItem(Box<crate::ItemRecord>),
    /// Records the files that the items have landed, and takes each step on through the flow.
    CollectItems,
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
    /// Records a step of the landing of a run that has ended `complete`.
    Land {
        /// Who. `None` is the engine, for a child run.
        actor: Option<Actor>,
        /// The step.
        step: crate::LandingStep,
    },
    /// Renews the stale evidence of a run that has ended `complete`.
    Recheck {
        /// Who.
        actor: Actor,
        /// Why.
        reason: Option<String>,
    },
}

impl Command {
    /// Who gives it. `None` is the engine, or the embedding program.
    pub fn actor(&self) -> Option<&Actor> {
        match self {
            Self::Reply(submission) => Some(submission.admitted.actor()),
            Self::Checked { .. }
            | Self::Baselines(_)
            | Self::Advance
            | Self::NoteFiles
            | Self::NoteCall
            | Self::NoteCap
            | Self::NoteChildren
            | Self::SettleItem(_)
            | Self::CollectItems
            | Self::FinishUndo => None,
            Self::Claim { actor, .. }
            | Self::Release { actor, .. }
            | Self::Land { actor, .. }
            | Self::Link { actor, .. } => actor.as_ref(),
            Self::Jump { actor, .. }
            | Self::Adopt { actor, .. }
            | Self::Undo { actor, .. }
            | Self::Amend { actor, .. }
            | Self::Propose { actor, .. }
            | Self::Repin { actor, .. }
            | Self::SetMode { actor, .. }
            | Self::RenewAllowance { actor, .. }
            | Self::Cancel { actor, .. }
            | Self::Accept { actor, .. }
            | Self::Recheck { actor, .. } => Some(actor),
        }
    }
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
    /// What the engine read of the children. Whatever is new joins the change that is made.
    pub children: Vec<crate::ChildReport>,
    /// The dependencies that have been accepted, or have ended short.
    pub dependencies: Vec<DependencySeen>,
    /// Whether the process that holds the claim is known to be dead.
    pub holder_gone: bool,
    /// Whether the claim's holder is known to be at work, although it is late with its renewal.
    pub holder_at_work: bool,
    /// A call on an agent that has ended and is not recorded yet. It joins whatever change is made.
    pub call: Option<CallRecord>,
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
    /// How they differ from the run's record, and then the changes of an undo that is asked for.
    pub changes: Vec<FileChange>,
    /// The blobs that hold the new contents.
    pub kept: Vec<Digest>,
    /// The by-products that the record lacks.
    pub by_products: Vec<ByProduct>,
    /// What was pulled from upstream and is not adopted yet.
    pub pulled: Option<Adoption>,
    /// The commits and pushes that the record lacks.
    pub git_moves: Vec<GitMove>,
    /// What has happened among the ignored files, if that was observed and the record says otherwise.
    pub ignored: Option<IgnoredFiles>,
    /// The changed files that cannot be read, each with the reason.
    pub unreadable: BTreeMap<String, String>,
    /// What is at each path that the reply names or the gate was promised.
    pub paths: BTreeMap<String, PathSeen>,
    /// The digest of the inputs of each check that the gate needs, unless they match no file.
    pub inputs: BTreeMap<CheckName, Digest>,
}

impl FilesSeen {
    /// The files that are adopted when this is recorded.
    pub fn newly_adopted(&self) -> &[AdoptedFile] {
        self.pulled.as_ref().map_or(&[], |adoption| &adoption.files)
    }

    /// The events that record this.
    pub(crate) fn facts(&self) -> Vec<Event> {
        let mut facts = Vec::new();
        if !self.changes.is_empty() {
            facts.push(Event::Files(self.changes.as_slice().into()));
        }
        if !self.kept.is_empty() {
            facts.push(Event::Kept(self.kept.as_slice().into()));
        }
        if !self.by_products.is_empty() {
            facts.push(Event::ByProducts(self.by_products.as_slice().into()));
        }
        if let Some(adoption) = &self.pulled {
            facts.push(Event::Adopted(Arc::new(adoption.clone())));
        }
        if !self.git_moves.is_empty() {
            facts.push(Event::GitMoved(self.git_moves.as_slice().into()));
        }
        if let Some(ignored) = &self.ignored {
            facts.push(Event::Ignored(Arc::new(ignored.clone())));
        }
        if let Some(last) = self.changes.last()
            && last.source.is_written_by_the_engine()
        {
            facts.push(Event::Undoing { redo: last.source == ChangeSource::Redo });
        }
        facts
    }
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
