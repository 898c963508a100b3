//! Each move is along an edge of the flow, for the reason that the record gives, and is paid for.

use countersign_budget::{Budgets, Charge, Counter};
use countersign_contract::{Actor, Mode, Route};
use countersign_graph::{Activity, CursorMove, Edge, Interrupt, Subject};

use super::{Auditor, Promise};
use crate::{Event, SetbackKind, VerdictSource};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Spent([i64; Counter::ALL.len()]);

impl Spent {
    /// The count at which a guard closes. A gate's last round leads to a decision.
    fn ceiling(counter: Counter, budgets: &Budgets) -> i64 {
        let is_rounds = matches!(counter, Counter::PlanRounds | Counter::FinalRounds);
        budgets.limit(counter).saturating_sub(is_rounds.into()).into()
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
enum Cause<'a> {
    /// Either of these exits.
    Exit([&'a str; 2]),
    Interrupt(Interrupt),
}

/// What has happened since the last move.
#[derive(Default)]
pub(super) struct Path<'a> {
    spent_at_node: Spent,
    spent: Spent,
    cause: Option<Cause<'a>>,
    cursor: Option<CursorMove>,
    moved_in_change: bool,
}

impl Path<'_> {
    pub fn begin_change(&mut self) {
        self.moved_in_change = false;
    }

    pub fn charge(&mut self, charge: Charge, budgets: &Budgets) {
        self.spent.charge(charge, budgets);
    }

    fn settle(&mut self) {
        (self.spent_at_node, self.cause, self.cursor) = (self.spent, None, None);
    }
}

impl<'a> Auditor<'a> {
    /// Holds a fact to the node that it is recorded at, and notes the exit that it stands for.
    pub(super) fn note_exit(&mut self, event: &'a Event) {
        use Activity::*;
        let node = self.node();
        let (activity, subject) = (node.activity(), node.subject());
        let at_plan = subject == Some(Subject::Plan);
        let exit = |name| Some(Cause::Exit([name; 2]));
        let (what, fits, cause) = match event {
            Event::Contract { .. } if self.contract.is_some() && !self.is_start() => {
                let leaves = activity != Intake;
                ("an amendment", true, leaves.then_some(Cause::Interrupt(Interrupt::Amend)))
            }
            Event::Planned(version) if version.supplied => return,
            Event::Planned(_) if activity == Plan => ("a plan", true, exit("planned")),
            Event::Planned(_) => ("a plan", activity == Repair && at_plan, exit("changed")),
            Event::Evidence(_) if activity == Repair => {
                ("evidence", !at_plan, Some(Cause::Exit(["changed", "evidence"])))
            }
            Event::Evidence(_) => ("evidence", matches!(activity, Execute | Control), exit("done")),
            Event::Check(_) => ("a check", activity == Check, None),
            Event::Cleared(gate) => {
                ("a cleared gate", activity == Check && subject == Some(*gate), exit("pass"))
            }
            Event::Verdict(ruling) => {
                let judged = subject == Some(ruling.subject);
                let (fits, name) = match ruling.source {
                    VerdictSource::Reviewer => {
                        (activity == Review && judged, ruling.route.as_str())
                    }
                    VerdictSource::Engine => (
                        activity == Check && judged && ruling.route != Route::Pass,
                        ruling.route.as_str(),
                    ),
                    VerdictSource::Void => {
                        (matches!(activity, Review | Approve | Accept | End), "stale")
                    }
                    VerdictSource::Rejection => (matches!(activity, Approve | Accept), "reject"),
                };
                ("a verdict", fits, exit(name))
            }
            Event::Setback(setback) if setback.kind == SetbackKind::Jump => {
                ("a jump", true, Some(Cause::Interrupt(Interrupt::Jump)))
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
            Event::StepSkipped { .. } if self.path.cursor.is_some() => return,
            Event::StepSkipped { .. } => return self.note_cursor(CursorMove::Skip),
            _ => return,
        };
        let completes_a_decision =
            matches!(event, Event::Verdict(ruling) if ruling.source == VerdictSource::Rejection);
        if !fits || (cause.is_some() && self.path.cause.is_some() && !completes_a_decision) {
            let detail = format!("{what} is recorded out of turn, at `{}`", node.name());
            self.breach(Promise::PinnedFlow, detail);
        }
        self.path.cause = cause.or(self.path.cause);
    }

    fn note_cursor(&mut self, movement: CursorMove) {
        if self.path.cursor.replace(movement).is_some() {
            self.breach(Promise::PinnedFlow, "the cursor moves twice along one edge");
        }
    }

    /// Whether the run can leave its node by `exit` with nobody asked.
    fn is_unprompted(&self, exit: &str) -> bool {
        let node = self.node();
        match node.activity() {
            Activity::Intake => exit == "ready" && self.contract.is_some() && self.mode.is_some(),
            Activity::Plan => exit == "planned" && self.work.is_supplied,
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
        let mut edges: Vec<Edge<'a>> = match self.path.cause {
            Some(Cause::Interrupt(interrupt)) => from.interrupts(interrupt).collect(),
            Some(Cause::Exit(exits)) => {
                from.edges().filter(|edge| exits.iter().any(|exit| edge.is_on(exit))).collect()
            }
            None => from
                .edges()
                .filter(|edge| edge.spec.on.iter().any(|exit| self.is_unprompted(exit)))
                .collect(),
        };
        edges.retain(|edge| **edge.to.name() == *name && edge.spec.cursor == self.path.cursor);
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
        self.work.is_supplied &= from.activity() != Activity::Plan;
        self.node = self.pins.flow.find(name).map_or(self.node, |node| node.id());
        self.path.moved_in_change = true;
        self.path.settle();
    }

    /// Why the budgets rule out that the run took `edge`, if they do.
    fn unpaid(&self, edge: Edge<'_>) -> Option<String> {
        let budgets = &self.config.budgets;
        let is_an_order = self.by.is_some_and(Actor::is_user)
            && !self.path.moved_in_change
            && match self.path.cause {
                Some(Cause::Interrupt(_)) => true,
                Some(Cause::Exit(_)) => matches!(
                    self.node().activity(),
                    Activity::Decide | Activity::Approve | Activity::Ask | Activity::Wait
                ),
                None => false,
            };
        let binds = |counter: &&Counter| !(is_an_order && counter.is_run_wide());
        let mut due = self.path.spent_at_node;
        let is_spent =
            |counter: &&Counter| due.0[**counter as usize] >= Spent::ceiling(**counter, budgets);
        if let Some(counter) = edge.spec.guard.iter().filter(binds).find(is_spent) {
            return Some(format!("although `{}` is spent", counter.budget_name()));
        }
        let spends = edge.spec.spend.iter().filter(binds).map(|one| Charge::Spend(*one));
        let resets = edge.spec.reset.iter().map(|one| Charge::Reset(*one));
        let grants = edge.spec.grant.iter().map(|one| Charge::Grant(*one));
        spends.chain(resets).chain(grants).for_each(|charge| due.charge(charge, budgets));
        let differs =
            |counter: &Counter| due.0[*counter as usize] != self.path.spent.0[*counter as usize];
        let counter = Counter::ALL.into_iter().find(differs)?;
        Some(format!("without counting `{counter}` as that edge does"))
    }

    /// A change that gives a reason to move, or pays for a move, also makes it or ends the run.
    pub(super) fn check_nothing_dangles(&mut self) {
        let path = &self.path;
        if self.end.is_some() {
            return;
        }
        if path.cause.is_some() || path.cursor.is_some() {
            let detail = format!("the run stays at `{}` although it was left", self.node().name());
            self.breach(Promise::PinnedFlow, detail);
        } else if path.spent != path.spent_at_node {
            self.breach(Promise::BoundedBudgets, "a counter changes with no move");
        }
        self.path.settle();
    }
}
