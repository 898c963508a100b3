//! The activities of nodes, their subjects and their exits.

use countersign_contract::words;

words! {
    /// What happens at a node.
    #[non_exhaustive]
    pub enum Activity {
        /// Settles the contract and the mode.
        Intake = "intake",
        /// Writes a plan, or a new version of its unfinished steps.
        Plan = "plan",
        /// Judges the plan, a step or the whole result.
        Review = "review",
        /// The user approves or rejects the plan or the result.
        Approve = "approve",
        /// Does the current step.
        Execute = "execute",
        /// The engine runs the checks and examines the files.
        Check = "check",
        /// Answers the open findings.
        Repair = "repair",
        /// Chooses how to go on, at a limit or when work is blocked.
        Decide = "decide",
        /// The coordinator accepts the verified result for handoff, or sends it back.
        Accept = "accept",
        /// Adds a summary to the delivery.
        Deliver = "deliver",
        /// Waits for something outside the run.
        Wait = "wait",
        /// A controller steers the run until it finishes or fails.
        Control = "control",
        /// Asks a question of the flow's own.
        Ask = "ask",
        /// Routes on the mode.
        Mode = "mode",
        /// Routes on whether steps remain.
        Cursor = "cursor",
        /// Routes back to whatever was owed when the run stopped for a decision.
        Resume = "resume",
        /// Ends the run.
        End = "end",
    }
}

words! {
    /// What a node works on or judges.
    pub enum Subject {
        /// The plan.
        Plan = "plan",
        /// The current step.
        Step = "step",
        /// The whole result.
        Final = "final",
    }
}

words! {
    /// A way out of a node. `decide`, `ask` and `wait` nodes also have exits that the flow names.
    #[non_exhaustive]
    pub enum Exit {
        /// The contract and the mode are settled.
        Ready = "ready",
        /// There is a new plan.
        Planned = "planned",
        /// The plan still meets the amended contract, so nobody was asked for a new one.
        Unchanged = "unchanged",
        /// The executor handed in evidence.
        Done = "done",
        /// The gate found nothing.
        Pass = "pass",
        /// The plan or the result needs a repair.
        Repair = "repair",
        /// Only the evidence needs a repair, or only the evidence was repaired.
        Evidence = "evidence",
        /// Only the summary is at fault.
        Reword = "reword",
        /// A verdict calls for a new plan.
        Replan = "replan",
        /// The files are no longer the ones that were judged.
        Stale = "stale",
        /// An outside cause stops the work.
        Blocked = "blocked",
        /// The author finds that the plan is at fault.
        Reassess = "reassess",
        /// A repair changed the plan or the result.
        Changed = "changed",
        /// The author contests the verdict.
        Disputed = "disputed",
        /// The user approved.
        Approve = "approve",
        /// The coordinator accepted.
        Accept = "accept",
        /// The user or the coordinator sent it back.
        Reject = "reject",
        /// The summary was given.
        Delivered = "delivered",
        /// The controller gave up, or the executor's attempt failed.
        Failed = "failed",
        /// A detached job's claim expired.
        Lost = "lost",
        /// Only giving up remains, in autonomous mode.
        Exhausted = "exhausted",
        /// The run lacks the authority that the node needs.
        Unauthorized = "unauthorized",
        /// The wait's time ran out.
        Timeout = "timeout",
        /// The mode is autonomous.
        Autonomous = "autonomous",
        /// The mode is interactive.
        Interactive = "interactive",
        /// A step remains.
        More = "more",
        /// The plan's only step was reviewed as the whole result.
        Reviewed = "reviewed",
        /// The plan or the step was still to be written.
        Work = "work",
        /// The work was waiting at its gate.
        Gate = "gate",
    }
}

impl Activity {
    /// The subjects that a node of this activity can have. With more than one, the node must say which.
    #[doc(hidden)]
    pub fn subjects(self) -> &'static [Subject] {
        use Subject::{Final, Plan, Step};
        match self {
            Self::Review | Self::Repair | Self::Decide | Self::Resume => &[Plan, Step, Final],
            Self::Approve => &[Plan, Final],
            Self::Check => &[Step, Final],
            Self::Plan => &[Plan],
            Self::Execute | Self::Control => &[Step],
            Self::Accept | Self::Deliver => &[Final],
            Self::Intake | Self::Wait | Self::Ask | Self::Mode | Self::Cursor | Self::End => &[],
        }
    }

    /// The exits that every node of this activity must handle.
    #[doc(hidden)]
    pub fn required_exits(self, subject: Option<Subject>) -> &'static [Exit] {
        use Exit::*;
        match (self, subject) {
            (Self::Intake, _) => &[Ready],
            (Self::Plan, _) => &[Planned, Blocked],
            (Self::Review, Some(Subject::Plan)) => &[Pass, Repair, Replan, Blocked],
            (Self::Review, _) => &[Pass, Repair, Evidence, Replan, Stale, Blocked],
            (Self::Approve, Some(Subject::Plan)) => &[Approve, Reject],
            (Self::Approve, _) => &[Approve, Reject, Stale],
            (Self::Execute, _) => &[Done, Reassess, Blocked],
            (Self::Check, _) => &[Pass, Repair, Evidence, Blocked],
            (Self::Repair, _) => &[Changed, Reassess, Blocked],
            (Self::Accept, _) => &[Accept, Reject, Stale],
            (Self::Deliver, _) => &[Delivered],
            (Self::Control, _) => &[Done, Failed],
            (Self::Mode, _) => &[Autonomous, Interactive],
            (Self::Cursor, _) => &[More, Done],
            (Self::Resume, Some(Subject::Plan)) => &[Work, Gate, Repair],
            (Self::Resume, Some(Subject::Final)) => &[Gate, Repair, Evidence],
            (Self::Resume, _) => &[Work, Gate, Repair, Evidence],
            (Self::Decide | Self::Wait | Self::Ask | Self::End, _) => &[],
        }
    }

    /// The exits that a node of this activity may handle, or must where its other fields call for them.
    ///
    /// A repair with no `evidence` edge leaves by `changed`, and one with no `disputed` edge takes no disputes.
    #[doc(hidden)]
    pub fn optional_exits(self, subject: Option<Subject>) -> &'static [Exit] {
        match (self, subject) {
            (Self::Execute, _) => &[Exit::Failed, Exit::Lost],
            (Self::Plan, _) => &[Exit::Unchanged],
            (Self::Cursor, _) => &[Exit::Reviewed],
            (Self::Review | Self::Approve, Some(Subject::Final)) => &[Exit::Reword],
            (Self::Repair, Some(Subject::Plan)) => &[Exit::Disputed],
            (Self::Repair, _) => &[Exit::Evidence, Exit::Disputed],
            (Self::Decide, _) => &[Exit::Exhausted],
            (Self::Ask, _) => &[Exit::Unauthorized],
            (Self::Wait, _) => &[Exit::Timeout],
            (Self::End, _) => &[Exit::Stale],
            _ => &[],
        }
    }

    /// Whether the flow names this activity's exits, as options to choose from.
    #[doc(hidden)]
    pub fn has_named_exits(self) -> bool {
        matches!(self, Self::Decide | Self::Ask | Self::Wait)
    }
}
