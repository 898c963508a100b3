//! The facts that a journal records.

use std::ops::Deref;
use std::sync::Arc;

use countersign_budget::{Charge, Counter};
use countersign_contract::{
    Actor, Contract, ContractDraft, Digest, Mode, Revision, Ruling, RunId, StepId, Timestamp,
};
use countersign_graph::Subject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::is_default;
use crate::{
    Adoption, Answer, Baseline, ByProduct, CallRecord, CheckRecord, ChildLink, Claim, Config,
    Decision, Ending, Exam, Exception, FileChange, FilesVersion, Fingerprint, GitMove, HandIn,
    HandInSource, Handover, IgnoredFiles, Inheritance, Managed, Pins, PlanVersion, Setback, Spent,
    TestReport, VerdictRecord, VerdictSource,
};

/// One change to a run: the body of one journal line. It applies whole or not at all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    /// When it was made.
    pub at: Timestamp,
    /// Who made it. `None` is the engine, or the embedding program.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Option<Actor>,
    /// Present if it answers the directive that was open, to recognise the same reply again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reply: Option<Fingerprint>,
    /// What happened, in order.
    pub events: Vec<Event>,
}

/// A fact. Events say what happened and where the run went, so replaying them decides nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Event {
    /// The run started.
    Started(Arc<Pins>),
    /// The mode was settled, or a user changed it.
    Mode(Mode),
    /// The contract was settled, or a user amended it.
    Contract {
        /// The whole new version.
        contract: Arc<Contract>,
        /// For an amendment: why.
        #[serde(default, skip_serializing_if = "is_default")]
        reason: Option<Arc<str>>,
    },
    /// An agent proposed an amendment, which changes nothing until a user makes it.
    Proposed {
        /// The fields to change.
        contract: Arc<ContractDraft>,
        /// Why.
        reason: Arc<str>,
    },
    /// A user pinned the configuration again.
    Repinned {
        /// The new configuration.
        config: Arc<Config>,
        /// Why.
        reason: Arc<str>,
    },
    /// The run took over the accepted work of an earlier one.
    Inherited(Arc<Inheritance>),
    /// There is a new plan version.
    Planned(Arc<PlanVersion>),
    /// The plan still meets the contract that was just amended, and keeps its review and approval.
    PlanHolds {
        /// The unfinished steps that are left out, since they cover only removed criteria.
        #[serde(default, skip_serializing_if = "is_default")]
        dropped: Vec<StepId>,
    },
    /// The step's earlier review still holds, since nothing that it judged has changed.
    ReviewHolds,
    /// Files were seen to have changed since they were last recorded.
    Files(Arc<[FileChange]>),
    /// The contents of files are kept in these blobs.
    Kept(Arc<[Digest]>),
    /// These files are by-products from now on.
    ByProducts(Arc<[ByProduct]>),
    /// Changes were taken into the starting point.
    Adopted(Arc<Adoption>),
    /// This is what has happened among the ignored files since the start. It replaces what was known.
    Ignored(Arc<IgnoredFiles>),
    /// Commits were made or pushed.
    GitMoved(Arc<[GitMove]>),
    /// Someone asked for the changes just recorded, which the engine has yet to write to the files.
    Undoing {
        /// Whether they bring back what an undo took.
        #[serde(default, skip_serializing_if = "is_default")]
        redo: bool,
    },
    /// The engine has written them.
    Undone,
    /// The work goes back to its gate as it is, because its pass was void.
    GateReentered,
    /// Evidence was handed in.
    Evidence(Arc<HandIn>),
    /// A check ran, or its pass was reused.
    Check(Arc<CheckRecord>),
    /// A check ran on the starting files.
    Baseline(Arc<Baseline>),
    /// The run has an exam.
    Exam(Arc<Exam>),
    /// The engine compared the work with the starting point.
    Judged(Arc<TestReport>),
    /// These are all the exceptions that the work has at its gate.
    Exceptions(Arc<[Exception]>),
    /// The gate has nothing against the work but exceptions that only a user can grant.
    RulingAwaited,
    /// A user ruled on those.
    Ruled(Arc<[Ruling]>),
    /// The engine found nothing at a gate. The evidence is bound to the files as they are now.
    Cleared(Subject),
    /// A verdict was given.
    Verdict(Arc<VerdictRecord>),
    /// The work met a setback.
    Setback(Arc<Setback>),
    /// An agent asked the user a question.
    Question(Arc<str>),
    /// The user answered it.
    Clarified(Arc<str>),
    /// Someone chose an option.
    Decision(Arc<Decision>),
    /// An `ask` or `wait` node was answered.
    Answer(Arc<Answer>),
    /// A controller saved its place. `state` is left out when it is unchanged.
    Managed(Arc<Managed>),
    /// An agent summarised the delivery.
    Summary(Arc<str>),
    /// A guard found a budget spent.
    Limit(Counter),
    /// A counter changed.
    Budget(Charge),
    /// The engine accepted the current step and moved on.
    StepAccepted(StepId),
    /// The current step was skipped.
    StepSkipped {
        /// The step.
        step: StepId,
        /// Why.
        reason: Arc<str>,
    },
    /// The cursor went back to an accepted step.
    StepReopened(StepId),
    /// A notification is due.
    Notice(Arc<str>),
    /// The run moved to the node with this id.
    Moved(Arc<str>),
    /// The directive was claimed, or the claim renewed.
    Claimed(Arc<Claim>),
    /// The holder let go without an answer.
    Released,
    /// An expired claim was taken over, which retires its ticket.
    TakenOver,
    /// A driver called an agent.
    Called(Arc<CallRecord>),
    /// A driver stopped at one of the run's caps, and told the user.
    Capped,
    /// A user let the run go on past a cap. The caps now count from these totals, which include its descendants'.
    AllowanceRenewed(Arc<Spent>),
    /// A child was linked.
    Linked(Arc<ChildLink>),
    /// The engine read a child. Its authors are this run's from now on.
    Child(Arc<crate::ChildReport>),
    /// A child landed an item of the plan, or failed to.
    Item(Arc<crate::ItemRecord>),
    /// Every item has landed, failed or been held back, and the files are the merged ones.
    ItemsCollected,
    /// A dependency was accepted for handoff.
    Handover(Arc<Handover>),
    /// A dependency ended short of `complete`.
    DependencyFailed {
        /// The dependency.
        run: RunId,
        /// Its outcome.
        outcome: Arc<str>,
    },
    /// Someone asked for the run to be cancelled, for this reason.
    Cancelling(Arc<str>),
    /// The run ended.
    Ended(Arc<Ending>),
    /// The renewal of an ended run's evidence began.
    Rechecking {
        /// Why.
        #[serde(default, skip_serializing_if = "is_default")]
        reason: Option<Arc<str>>,
    },
    /// That renewal ended.
    Rechecked {
        /// Whether the evidence now holds for the files as they are.
        renewed: bool,
    },
    /// A complete run's landing took a step.
    Landing(Arc<crate::LandingStep>),
}

/// Where in a run something was recorded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Place {
    /// The plan, a step or the whole result, if it concerns one of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: Option<Subject>,
    /// The step, if it concerns one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<StepId>,
    /// The plan's version, counted from 1. It is 0 before there is a plan.
    pub plan: u32,
    /// The step's attempt under this plan, or the round at the final gate, counted from 1. It is 0 before any.
    pub attempt: u32,
}

/// A record with its provenance.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Recorded{T}")]
pub struct Recorded<T> {
    /// The change that recorded it.
    pub revision: Revision,
    /// When.
    pub at: Timestamp,
    /// By whom. `None` is the engine.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Option<Actor>,
    /// Where.
    pub place: Place,
    /// The record.
    pub record: Arc<T>,
}

impl<T> Clone for Recorded<T> {
    fn clone(&self) -> Self {
        Self {
            revision: self.revision,
            at: self.at,
            by: self.by.clone(),
            place: self.place.clone(),
            record: self.record.clone(),
        }
    }
}

impl<T> Deref for Recorded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.record
    }
}

/// An event in a run's history, with its provenance.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Entry {
    /// The change that recorded it.
    pub revision: Revision,
    /// When.
    pub at: Timestamp,
    /// By whom. `None` is the engine.
    pub by: Option<Actor>,
    /// Where.
    pub place: Place,
    /// The event.
    pub event: Event,
    /// The files when the last step was accepted (the start, for the whole result), and when this was recorded.
    #[serde(skip)]
    pub files: (FilesVersion, FilesVersion),
}

impl Entry {
    /// Gives `record` the provenance of this entry.
    pub(crate) fn recorded<T>(&self, record: &Arc<T>) -> Recorded<T> {
        Recorded {
            revision: self.revision,
            at: self.at,
            by: self.by.clone(),
            place: self.place.clone(),
            record: record.clone(),
        }
    }
}

impl Event {
    /// Whether it only says what became of the files. Such a fact retires no directive.
    pub fn is_about_files(&self) -> bool {
        matches!(
            self,
            Self::Files(_)
                | Self::Kept(_)
                | Self::ByProducts(_)
                | Self::Adopted(_)
                | Self::Ignored(_)
                | Self::GitMoved(_)
                | Self::Undoing { .. }
                | Self::Undone
        )
    }

    /// Whether it only says what agents have spent, or may spend. Such a fact retires no directive.
    pub fn is_about_spending(&self) -> bool {
        matches!(self, Self::Called(_) | Self::Capped | Self::AllowanceRenewed(_))
    }

    /// Whether the engine, and not whoever made the change, is the source of this fact.
    pub(crate) fn is_from_the_engine(&self) -> bool {
        match self {
            Self::Evidence(hand_in) => hand_in.source != HandInSource::Executor,
            Self::Verdict(record) => {
                matches!(record.source, VerdictSource::Engine | VerdictSource::Void)
            }
            Self::Adopted(adoption) => adoption.upstream.is_some(),
            Self::Files(_)
            | Self::Kept(_)
            | Self::ByProducts(_)
            | Self::Ignored(_)
            | Self::GitMoved(_)
            | Self::Undone
            | Self::GateReentered
            | Self::PlanHolds { .. }
            | Self::ReviewHolds
            | Self::Check(_)
            | Self::Baseline(_)
            | Self::Judged(_)
            | Self::Exceptions(_)
            | Self::RulingAwaited
            | Self::Cleared(_)
            | Self::Limit(_)
            | Self::Called(_)
            | Self::StepAccepted(_)
            | Self::StepReopened(_)
            | Self::Notice(_)
            | Self::Child(_)
            | Self::Item(_)
            | Self::ItemsCollected
            | Self::Handover(_)
            | Self::DependencyFailed { .. }
            | Self::Ended(_)
            | Self::Rechecked { .. } => true,
            _ => false,
        }
    }
}
