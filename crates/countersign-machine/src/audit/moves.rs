//! Each move is along an edge of the flow, for the reason that the record gives, and is paid for.

use countersign_budget::{Budgets, Charge, Counter};
use countersign_contract::{Actor, Mode, Route};
use countersign_graph::{Activity, CursorMove, Edge, Interrupt, Subject};

use super::{Auditor, Promise};
use crate::{Event, SUMMARY, SetbackKind, VerdictSource};

/// The auditor's own count of what each counter has spent.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Spent([i64; Counter::ALL.len()]);

impl Spent {
    /// The count at which a guard closes. A gate's last round leads to a decision.
    fn ceiling(counter: Counter, budgets: &Budgets) -> i64 {
        let limit = budgets.limit(counter);
        match counter {
            Counter::PlanRounds | Counter::FinalRounds => i64::from(limit.saturating_sub(1)),
            _ => i64::from(limit),
        }
    }

    fn charge(&mut self, charge: Charge, budgets: &Budgets) {
        let (Charge::Spend(counter) | Charge::Grant(counter) | Charge::Reset(counter)) = charge;
        let spent = &mut self.0[counter as usize];
        *spent = match charge {
            Charge::Spend(_) => spent.saturating_add(1),
            _ if counter.is_run_wide() => *spent,
            Charge::Grant(_) => (Self::ceiling(counter, budgets) - 1).min(*spent),
            Charge::Reset(_) => 0,
        };
    }
}

/// Why the run leaves its node.
#[derive(Debug, Clone, Copy)]
enum LeaveReason<'a> {
    /// Either of these exits.
    Exit([&'a str; 2]),
    Interrupt(Interrupt),
}

/// What has happened since the last move.
#[derive(Default)]
pub(super) struct SinceLastMove<'a> {
    spent_at_node: Spent,
    spent: Spent,
    cause: Option<LeaveReason<'a>>,
    cursor: Option<CursorMove>,
    moved_in_change: bool,
}

impl SinceLastMove<'_> {
    pub fn begin_change(&mut self) {
        self.moved_in_change = false;
    }

    pub fn charge(&mut self, charge: Charge, budgets: &Budgets) {
        self.spent.charge(charge, budgets);
    }

    fn reset(&mut self) {
        self.spent_at_node = self.spent;
        self.cause = None;
        self.cursor = None;
    }
}

impl<'a> Auditor<'a> {
    /// Checks that a fact belongs at the node where it is recorded, and notes the exit that it stands for.
    pub(super) fn note_exit(&mut self, event: &'a Event) {
        use Activity::*;
        let node = self.node();
        let (activity, subject) = (node.activity(), node.subject());
        let at_plan = subject == Some(Subject::Plan);
        let exit = |name| Some(LeaveReason::Exit([name; 2]));
        let (what, fits, cause) = match event {
            Event::Contract { .. } if self.contract.is_some() && !self.is_start() => {
                if activity == Intake {
                    return;
                }
                ("an amendment", true, Some(LeaveReason::Interrupt(Interrupt::Amend)))
            }
            // An amendment that the plan meets leaves a run at the plan's gate.
            Event::PlanHolds { .. } if at_plan && matches!(activity, Review | Approve | Repair) => {
                self.since_move.cause = None;
                return;
            }
            Event::ReviewHolds => (
                "an earlier review",
                activity == Review && subject == Some(Subject::Step),
                exit("pass"),
            ),
            Event::Planned(version) if version.supplied => return,
            Event::Planned(_) if activity == Plan => ("a plan", true, exit("planned")),
            Event::Planned(_) => ("a plan", activity == Repair && at_plan, exit("changed")),
            Event::Evidence(_) if activity == Repair => {
                ("evidence", !at_plan, Some(LeaveReason::Exit(["changed", "evidence"])))
            }
            Event::Evidence(_) => ("evidence", matches!(activity, Execute | Control), exit("done")),
            Event::GateReentered => (
                "a return to the gate",
                activity == Repair && !at_plan,
                Some(LeaveReason::Exit(["changed", "evidence"])),
            ),
            Event::Check(_) | Event::Judged(_) => ("a check", activity == Check, None),
            Event::Exceptions(_) => ("a list of exceptions", activity == Check, None),
            Event::RulingAwaited | Event::Ruled(_) => ("a user's ruling", activity == Check, None),
            Event::Cleared(gate) => {
                ("a cleared gate", activity == Check && subject == Some(*gate), exit("pass"))
            }
            Event::Verdict(record) => {
                let judged = subject == Some(record.subject);
                let (fits, name) = match record.source {
                    VerdictSource::Reviewer => {
                        (activity == Review && judged, record.route.as_str())
                    }
                    // Only a run that a merge has reopened is judged at its end.
                    VerdictSource::Engine if activity == End => {
                        (self.landings.has_reopened, "stale")
                    }
                    VerdictSource::Engine => (
                        activity == Check && judged && record.route != Route::Pass,
                        record.route.as_str(),
                    ),
                    VerdictSource::Void => {
                        (matches!(activity, Review | Approve | Accept | End), "stale")
                    }
                    VerdictSource::Rejection => (matches!(activity, Approve | Accept), "reject"),
                };
                let findings = &record.verdict.findings;
                let faults_only_the_summary = record.route == Route::Evidence
                    && findings.iter().all(|finding| finding.about == SUMMARY);
                let or_else = if faults_only_the_summary { "reword" } else { name };
                ("a verdict", fits, Some(LeaveReason::Exit([name, or_else])))
            }
            Event::Setback(setback) if setback.kind == SetbackKind::Jump => {
                ("a jump", true, Some(LeaveReason::Interrupt(Interrupt::Jump)))
            }
            Event::Setback(setback) if setback.kind == SetbackKind::FailedAttempt => {
                ("a failed attempt", activity == Execute, exit("failed"))
            }
            Event::Setback(setback) => (
                "a setback",
                matches!(activity, Plan | Execute | Repair | Control),
                exit(setback.kind.as_str()),
            ),
            Event::Decision(decision) if activity == Control => {
                ("a decision", self.user_is_asked && decision.activity == Approve, None)
            }
            Event::Decision(decision) => (
                "a decision",
                decision.activity == activity && matches!(activity, Approve | Accept | Decide),
                exit(&decision.choice),
            ),
            Event::Answer(answer) => {
                ("an answer", matches!(activity, Ask | Wait), exit(&answer.exit))
            }
            Event::Managed(_) => ("a controller's move", activity == Control, None),
            Event::Summary(_) => ("a summary", activity == Deliver, exit("delivered")),
            Event::StepAccepted(_) => return self.note_cursor(CursorMove::Advance),
            Event::StepReopened(_) => return self.note_cursor(CursorMove::Reopen),
            // The dependants of a skipped step are skipped along with any move of the cursor.
            Event::StepSkipped { .. } if self.since_move.cursor.is_some() => return,
            Event::StepSkipped { .. } => return self.note_cursor(CursorMove::Skip),
            _ => return,
        };
        let completes_a_decision =
            matches!(event, Event::Verdict(record) if record.source == VerdictSource::Rejection);
        if !fits || (cause.is_some() && self.since_move.cause.is_some() && !completes_a_decision) {
            let detail = format!("{what} is recorded out of turn, at `{}`", node.name());
            self.breach(Promise::PinnedFlow, detail);
        }
        self.since_move.cause = cause.or(self.since_move.cause);
    }

    fn note_cursor(&mut self, movement: CursorMove) {
        if self.since_move.cursor.replace(movement).is_some() {
            self.breach(Promise::PinnedFlow, "the cursor moves twice along one edge");
        }
    }

    /// Whether the run can leave its node by `exit` with nobody asked.
    fn is_unprompted(&self, exit: &str) -> bool {
        let node = self.node();
        match node.activity() {
            Activity::Intake => exit == "ready" && self.contract.is_some() && self.mode.is_some(),
            Activity::Plan if exit == "unchanged" => self.work.plan_holds,
            Activity::Plan => exit == "planned" && self.work.is_supplied && self.work.is_planned,
            Activity::Deliver => exit == "delivered" && self.gates.has_summary,
            Activity::Cursor if exit == "reviewed" => {
                self.work.current().is_none() && self.gates.reviewer.is_some()
            }
            Activity::Decide => exit == "exhausted" && self.mode == Some(Mode::Autonomous),
            Activity::Ask => exit == "unauthorized" && self.lacking_authority().is_some(),
            Activity::Mode => exit == self.mode.unwrap_or(Mode::Interactive).as_str(),
            Activity::Cursor => exit == if self.work.current().is_some() { "more" } else { "done" },
            Activity::Resume => true,
            _ => false,
        }
    }

    pub(super) fn move_to(&mut self, name: &str) {
        let from = self.node();
        let mut edges: Vec<Edge<'a>> = match self.since_move.cause {
            Some(LeaveReason::Interrupt(interrupt)) => from.interrupts(interrupt).collect(),
            Some(LeaveReason::Exit(exits)) => {
                from.edges().filter(|edge| exits.iter().any(|exit| edge.is_on(exit))).collect()
            }
            None => from
                .edges()
                .filter(|edge| edge.spec.on.iter().any(|exit| self.is_unprompted(exit)))
                .collect(),
        };
        edges
            .retain(|edge| **edge.to.name() == *name && edge.spec.cursor == self.since_move.cursor);
        // The move is sound if any of these edges was paid for, and then this is `None`.
        let faults: Option<Vec<String>> = edges.iter().map(|edge| self.unpaid(*edge)).collect();
        match faults.as_deref() {
            None => {}
            Some([]) => self.breach(
                Promise::PinnedFlow,
                format!(
                    "the flow has no edge from `{}` to `{name}` for what the record shows",
                    from.name()
                ),
            ),
            Some([fault, ..]) => self.breach(
                Promise::BoundedBudgets,
                format!("the run moves from `{}` to `{name}` {fault}", from.name()),
            ),
        }
        if from.activity() == Activity::Plan {
            self.work.is_supplied = false;
        }
        self.node = self.pins.flow.find(name).map_or(self.node, |node| node.id());
        self.work.plan_holds &= self.node().activity() == Activity::Plan;
        self.since_move.moved_in_change = true;
        self.since_move.reset();
    }

    /// Why the budgets rule out that the run took `edge`, if they do.
    fn unpaid(&self, edge: Edge<'_>) -> Option<String> {
        let budgets = &self.config.budgets;
        let is_an_order = self.by.is_some_and(Actor::is_user)
            && !self.since_move.moved_in_change
            && match self.since_move.cause {
                Some(LeaveReason::Interrupt(_)) => true,
                Some(LeaveReason::Exit(_)) => matches!(
                    self.node().activity(),
                    Activity::Decide | Activity::Approve | Activity::Ask | Activity::Wait
                ),
                None => false,
            };
        let binds = |counter: &&Counter| !(is_an_order && counter.is_run_wide());
        let mut due = self.since_move.spent_at_node;
        let is_spent =
            |counter: &&Counter| due.0[**counter as usize] >= Spent::ceiling(**counter, budgets);
        if let Some(counter) = edge.spec.guard.iter().filter(binds).find(is_spent) {
            return Some(format!("although `{}` is spent", counter.budget_name()));
        }
        // Every way to try again has a guard.
        if !is_an_order && !edge.spec.guard.is_empty() && self.must_stop_repeating() {
            return Some("although the engine has found the same three times running".to_owned());
        }
        let spends = edge.spec.spend.iter().filter(binds).map(|one| Charge::Spend(*one));
        let resets = edge.spec.reset.iter().map(|one| Charge::Reset(*one));
        let grants = edge.spec.grant.iter().map(|one| Charge::Grant(*one));
        for charge in spends.chain(resets).chain(grants) {
            due.charge(charge, budgets);
        }
        let differs = |counter: &Counter| {
            due.0[*counter as usize] != self.since_move.spent.0[*counter as usize]
        };
        let counter = Counter::ALL.into_iter().find(differs)?;
        Some(format!("without counting `{counter}` as that edge does"))
    }

    /// A change that gives a reason to move, or pays for a move, also makes it or ends the run.
    pub(super) fn check_no_move_is_pending(&mut self) {
        let since_move = &self.since_move;
        if self.end.is_some() {
            return;
        }
        if since_move.cause.is_some() || since_move.cursor.is_some() {
            let detail = format!("the run stays at `{}` although it was left", self.node().name());
            self.breach(Promise::PinnedFlow, detail);
        } else if since_move.spent != since_move.spent_at_node {
            self.breach(Promise::BoundedBudgets, "a counter changes with no move");
        }
        self.since_move.reset();
    }
}
