use crate::{Role, words};

words! {
    /// How far a step or a run has come. The order of the variants is the order of the lattice.
    pub enum Status {
        /// An outside cause stops the work or its verification, or the step was skipped.
        Blocked = "BLOCKED",
        /// A concrete finding stands against the work.
        Rejected = "REJECTED",
        /// The work is not finished.
        InProgress = "IN_PROGRESS",
        /// The executor has handed in evidence. This is a claim, not a result.
        ReadyForVerification = "READY_FOR_VERIFICATION",
        /// Nothing was shown wrong, but something is unproven.
        PartiallyVerified = "PARTIALLY_VERIFIED",
        /// Checks and an independent review confirmed the work.
        Verified = "VERIFIED",
        /// Dependent work may build on it.
        AcceptedForHandoff = "ACCEPTED_FOR_HANDOFF",
    }
}

use Role::{Coordinator, Engine, Executor, Reviewer, User};
use Status::{
    AcceptedForHandoff, Blocked, InProgress, PartiallyVerified, ReadyForVerification, Rejected,
    Verified,
};

/// Every legal move, and who may make it.
const MOVES: &[(Status, Status, &[Role])] = &[
    // The main sequence. The engine hands in a ticked item, and verifies where a flow has no step review.
    (InProgress, ReadyForVerification, &[Executor, Engine]),
    (ReadyForVerification, Verified, &[Reviewer, Engine]),
    (Verified, AcceptedForHandoff, &[Coordinator, User, Engine]),
    // A gate says no.
    (ReadyForVerification, PartiallyVerified, &[Reviewer, Engine]),
    (ReadyForVerification, Rejected, &[Reviewer, Engine]),
    (Verified, PartiallyVerified, &[Engine]),
    (Verified, Rejected, &[Coordinator, User]),
    // An outside cause, or a skip.
    (InProgress, Blocked, &[Executor, Coordinator, User, Engine]),
    (ReadyForVerification, Blocked, &[Reviewer, Coordinator, User, Engine]),
    (PartiallyVerified, Blocked, &[Executor, Coordinator, User, Engine]),
    (Rejected, Blocked, &[Executor, Coordinator, User, Engine]),
    // Work resumes.
    (PartiallyVerified, InProgress, &[Executor]),
    (Rejected, InProgress, &[Executor]),
    (Blocked, InProgress, &[Coordinator, User, Engine]),
    // A flow takes a step to more work, or to another gate, before it accepts the step.
    (ReadyForVerification, InProgress, &[Engine]),
    (Verified, InProgress, &[Engine]),
    // A final finding, or the rejection of the result, reopens an accepted step as a new attempt.
    (AcceptedForHandoff, Rejected, &[Engine]),
    (AcceptedForHandoff, PartiallyVerified, &[Engine]),
    (AcceptedForHandoff, InProgress, &[Engine]),
];

impl Status {
    /// Whether `role` may move work from this status to `next`.
    pub fn may_move(self, next: Status, role: Role) -> bool {
        MOVES.iter().any(|(from, to, roles)| (*from, *to) == (self, next) && roles.contains(&role))
    }

    /// The lower of the two, which is the status of something made of both.
    pub fn meet(self, other: Status) -> Status {
        self.min(other)
    }

    /// Whether dependent work may start.
    pub fn allows_handoff(self) -> bool {
        self == AcceptedForHandoff
    }
}
