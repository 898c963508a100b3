//! Finds the paths through a flow that skip a gate.
//!
//! The search visits each node once for each set of [`Facts`] that a run can have there. There are
//! few such sets, so it covers every path without listing the paths.

use std::collections::HashSet;

use countersign_contract::{Problem, Role};

use super::Doubts;
use crate::routes::{Hop, Place, Routes};
use crate::{Activity, CursorMove, Exit, Node, PlanSource, Shape, Subject};

/// Where the run is in its plan.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Cursor {
    #[default]
    AtStep,
    /// It has moved on, and a step may or may not remain.
    Unknown,
    PastLast,
}

/// How far the current step has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Step {
    #[default]
    Fresh,
    Faulted,
    HandedIn,
    Checked,
    Verified,
}

/// The gates that the plan, or the result, has passed since it last changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Passed {
    checks: bool,
    review: bool,
    approval: bool,
    acceptance: bool,
}

impl Passed {
    const REVIEWED: Self = Self { checks: true, review: true, approval: false, acceptance: false };
}

/// What a run has established on its way to a node.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Facts {
    planned: bool,
    plan: Passed,
    cursor: Cursor,
    step: Step,
    result: Passed,
    /// A finding stands against the finished result.
    faulted: bool,
    /// A repair of the finished result was left undone.
    mending: bool,
    /// A step was accepted, and nobody has acted since.
    just_advanced: bool,
}

/// What a path does wrong, and how to mend it.
type Fault = (&'static str, &'static str);

const NO_PLAN: Fault = ("needs a plan before one is made", "Lead it through a `plan` node first.");
const PLAN_UNREVIEWED: Fault = (
    "starts work on a plan that has not passed its review",
    "Lead every new or changed plan through the plan's `review` node.",
);
const PLAN_UNAPPROVED: Fault = (
    "starts work on a plan that the user has not approved",
    "Lead every new or changed plan through the plan's `approve` node.",
);
const NO_STEP: Fault = (
    "needs a current step where there may be none",
    "After `advance` or `skip`, go through a `cursor` node's `more`. After the last step, use `cursor = \"reopen\"`.",
);
const NO_WORK: Fault = (
    "judges a step with no new work handed in",
    "Lead it through an `execute`, `repair` or `control` node first.",
);
const STEP_UNCHECKED: Fault = (
    "reviews a step that has not passed its checks",
    "Lead it through a `check` node whose subject is `step` first.",
);
const STEP_UNVERIFIED: Fault = (
    "accepts a step that is not verified",
    "Put `cursor = \"advance\"` on the `pass` of the step's review, or of its check if the flow reviews no steps.",
);
const STEPS_REMAIN: Fault = (
    "treats the result as whole while a step may be unfinished",
    "Accept each step with `cursor = \"advance\"` and, unless `plan = \"none\"`, go on by a `cursor` node's `done`.",
);
const NO_FINDING: Fault = (
    "reopens a step with no finding against the finished result",
    "Put `cursor = \"reopen\"` only after a verdict against the whole result, a rejection or a `stale` exit.",
);
const UNCHECKED: Fault = (
    "has not passed the contract's checks since the last change",
    "Lead it through a `check` node and then a `review` node. If the review's subject is `final`, so is the check's.",
);
const UNREVIEWED: Fault = (
    "has not passed an independent review since the last change",
    "Lead it through a `review` node after the checks. If the flow has a final review, it must be that one.",
);
const UNAPPROVED: Fault = (
    "reaches `complete` without the user's approval of the result",
    "Lead it through the result's `approve` node, after the last review.",
);
const UNACCEPTED: Fault = (
    "reaches `complete` without the coordinator's acceptance",
    "Lead it through the `accept` node, after the last review.",
);

/// The rules of one mode. After a fault they go on as if it were mended, to find the next one.
struct Rules<'r> {
    routes: &'r Routes<'r>,
    shape: Shape,
    planless: bool,
    faults: Vec<Fault>,
}

impl Rules<'_> {
    fn start(&self) -> Facts {
        Facts { planned: self.planless, ..Facts::default() }
    }

    /// Reports `fault` unless the fact is as wanted, and then makes it so.
    fn require<T: PartialEq>(&mut self, fact: &mut T, wanted: T, fault: Fault) {
        if *fact != wanted {
            self.faults.push(fault);
            *fact = wanted;
        }
    }

    /// The facts after `hop`, unless a run with these facts never takes it.
    fn take(&mut self, hop: &Hop<'_>, mut facts: Facts) -> Option<Facts> {
        let Some((place, edge)) = hop.edge else { return Some(self.start()) };
        if let (Place::Edge { .. }, Some(node)) = (place, self.routes.node(hop.from)) {
            facts = self.leave(node, hop.exit, facts)?;
        }
        if let Some(movement) = edge.cursor {
            self.move_cursor(movement, &mut facts);
        }
        self.arrive(self.routes.node(hop.to)?, &mut facts);
        Some(facts)
    }

    fn leave(&self, node: Node<'_>, exit: &str, mut facts: Facts) -> Option<Facts> {
        use Activity::*;
        let known = Exit::ALL.iter().copied().find(|known| known.as_str() == exit);
        let just_advanced = facts.just_advanced;
        facts.just_advanced &= node.activity() == Mode;
        if node.activity() == Ask {
            if node.role(self.routes.mode) == Role::Executor && known != Some(Exit::Unauthorized) {
                facts.step = facts.step.min(Step::HandedIn);
                facts.result = Passed::default();
            }
            return Some(facts);
        }
        // An exit that the flow named establishes nothing, even if it has the name of one of ours.
        let exit = match known {
            Some(exit) if !node.activity().has_named_exits() => exit,
            _ => return Some(facts),
        };
        if node.subject() == Some(Subject::Final) || node.activity() == End {
            track_findings(node.activity(), exit, &mut facts);
        }
        match (node.activity(), node.subject(), exit) {
            (Cursor, _, Exit::More) if facts.cursor == self::Cursor::PastLast => return None,
            (Cursor, _, Exit::More) => facts.cursor = self::Cursor::AtStep,
            (Cursor, ..) if facts.cursor == self::Cursor::AtStep => return None,
            (Cursor, _, Exit::Reviewed) if just_advanced => {
                facts.cursor = self::Cursor::PastLast;
                facts.result = Passed { review: self.shape.step_review, ..Passed::REVIEWED };
            }
            (Cursor, _, Exit::Reviewed) if !facts.result.review => return None,
            (Cursor, ..) => facts.cursor = self::Cursor::PastLast,
            (Plan, _, Exit::Unchanged) => facts = self.with_the_same_plan(),
            (Resume, subject, _) if !may_owe(facts, subject, exit) => return None,
            (Resume, ..) => {}
            (_, Some(Subject::Plan), _) => facts = leave_plan(node.activity(), exit, facts),
            (_, Some(Subject::Step), _) => self.leave_step(node.activity(), exit, &mut facts),
            (Check, _, Exit::Pass) => facts.result.checks = true,
            (Review, _, Exit::Pass) => facts.result.review = true,
            (Approve, _, Exit::Approve) => facts.result.approval = true,
            (Accept, _, Exit::Accept) => facts.result.acceptance = true,
            (Review, _, Exit::Blocked) => facts.result.review = false,
            (Check | Review | Approve | Accept | Repair | End, ..) => {
                facts.result = Passed::default()
            }
            _ => {}
        }
        Some(facts)
    }

    /// A plan holds only if it had passed its gates. With no final review, it holds only while a
    /// step is left, whose gate can judge the amended contract.
    fn with_the_same_plan(&self) -> Facts {
        Facts {
            planned: true,
            plan: Passed { approval: true, ..Passed::REVIEWED },
            cursor: if self.shape.final_review { Cursor::Unknown } else { Cursor::AtStep },
            ..Facts::default()
        }
    }

    fn leave_step(&self, activity: Activity, exit: Exit, facts: &mut Facts) {
        facts.step = match (activity, exit) {
            (Activity::Check, Exit::Pass) if self.shape.step_review => Step::Checked,
            (_, Exit::Pass) => Step::Verified,
            (Activity::Check, Exit::Blocked) => Step::HandedIn,
            (Activity::Review, Exit::Blocked) => Step::Checked,
            (Activity::Check | Activity::Review, _) => Step::Faulted,
            (_, Exit::Done | Exit::Changed | Exit::Evidence | Exit::Disputed) => Step::HandedIn,
            _ => facts.step.min(Step::Faulted),
        };
        facts.result = Passed::default();
    }

    fn move_cursor(&mut self, movement: CursorMove, facts: &mut Facts) {
        if movement == CursorMove::Reopen {
            if facts.cursor == Cursor::PastLast && !facts.faulted {
                self.faults.push(NO_FINDING);
            }
            self.require(&mut facts.cursor, Cursor::PastLast, STEPS_REMAIN);
            (facts.faulted, facts.mending) = (false, false);
            (facts.cursor, facts.step) = (Cursor::AtStep, Step::Faulted);
            facts.result = Passed::default();
            return;
        }
        if facts.cursor != Cursor::AtStep || !facts.planned {
            self.faults.push(NO_STEP);
        } else if movement == CursorMove::Advance {
            self.require(&mut facts.step, Step::Verified, STEP_UNVERIFIED);
        }
        facts.cursor = if self.planless { Cursor::PastLast } else { Cursor::Unknown };
        facts.step = Step::Fresh;
        facts.just_advanced = movement == CursorMove::Advance;
        // With no final review, the last step's gate was given the whole contract. A skipped step
        // passes here too, since the ledger turns that run's `complete` into `otherwise`.
        if !self.shape.final_review {
            facts.result = Passed { review: self.shape.step_review, ..Passed::REVIEWED };
        }
    }

    fn arrive(&mut self, node: Node<'_>, facts: &mut Facts) {
        use Activity::*;
        let (activity, subject) = (node.activity(), node.subject());
        let judges_or_repairs = matches!(activity, Check | Review | Approve | Accept | Repair);
        let at_step = subject == Some(Subject::Step);
        let at_result =
            node.is_complete_end() || judges_or_repairs && subject == Some(Subject::Final);
        if (at_step || at_result || judges_or_repairs || activity == Cursor) && !facts.planned {
            self.faults.push(NO_PLAN);
            (facts.planned, facts.plan) = (true, Passed { approval: true, ..Passed::REVIEWED });
        }
        if at_step {
            self.require(&mut facts.cursor, self::Cursor::AtStep, NO_STEP);
            self.arrive_at_step(activity, facts);
        } else if at_result {
            self.arrive_at_result(activity, facts);
        }
    }

    fn arrive_at_step(&mut self, activity: Activity, facts: &mut Facts) {
        if matches!(activity, Activity::Execute | Activity::Control | Activity::Repair) {
            if self.shape.plan_review {
                self.require(&mut facts.plan.review, true, PLAN_UNREVIEWED);
            }
            if self.shape.plan_approval {
                self.require(&mut facts.plan.approval, true, PLAN_UNAPPROVED);
            }
        }
        match (activity, facts.step) {
            (Activity::Check | Activity::Review, Step::Fresh | Step::Faulted) => {
                self.faults.push(NO_WORK)
            }
            (Activity::Review, Step::HandedIn) => self.faults.push(STEP_UNCHECKED),
            _ => {}
        }
    }

    fn arrive_at_result(&mut self, activity: Activity, facts: &mut Facts) {
        if facts.cursor != Cursor::PastLast {
            self.faults.push(STEPS_REMAIN);
            // All that is missing may be the move of the cursor.
            if !self.shape.final_review && facts.step >= Step::Checked {
                let review = facts.step == Step::Verified && self.shape.step_review;
                facts.result = Passed { review, ..Passed::REVIEWED };
            }
            (facts.cursor, facts.step) = (Cursor::PastLast, Step::Fresh);
        }
        let result = &mut facts.result;
        if matches!(activity, Activity::Check | Activity::Repair) {
            return;
        }
        self.require(&mut result.checks, true, UNCHECKED);
        if activity != Activity::Review {
            self.require(&mut result.review, true, UNREVIEWED);
        }
        if activity == Activity::End && self.shape.result_approval {
            self.require(&mut result.approval, true, UNAPPROVED);
        }
        if activity == Activity::End && self.shape.acceptance {
            self.require(&mut result.acceptance, true, UNACCEPTED);
        }
    }
}

/// Keeps track of whether a finding stands against the finished result, and of its repair.
fn track_findings(activity: Activity, exit: Exit, facts: &mut Facts) {
    use Activity::{Check, Repair, Review};
    match (activity, exit) {
        (Repair, _) => facts.mending = matches!(exit, Exit::Blocked | Exit::Reassess),
        (Check | Review, Exit::Pass) => {
            facts.faulted = false;
            facts.mending = false;
        }
        (Check | Review, Exit::Blocked) => facts.mending = false,
        (Check | Review, _) | (_, Exit::Reject | Exit::Reword | Exit::Stale) => {
            facts.faulted = true
        }
        _ => {}
    }
}

fn leave_plan(activity: Activity, exit: Exit, mut facts: Facts) -> Facts {
    match (activity, exit) {
        (_, Exit::Planned | Exit::Changed) => facts = Facts { planned: true, ..Facts::default() },
        (Activity::Plan, _) => facts = Facts::default(),
        (_, Exit::Pass) => facts.plan.review = true,
        (_, Exit::Approve) => facts.plan.approval = true,
        _ => facts.plan = Passed::default(),
    }
    facts
}

/// Whether a `resume` node can find that `exit` is what was owed.
fn may_owe(facts: Facts, subject: Option<Subject>, exit: Exit) -> bool {
    match (subject, exit) {
        (Some(Subject::Plan), _) => facts.planned || exit == Exit::Work,
        (Some(Subject::Step), Exit::Work) => facts.step <= Step::Faulted,
        (Some(Subject::Step), Exit::Gate) => facts.step >= Step::HandedIn,
        (Some(Subject::Step), _) => facts.step == Step::Faulted,
        (_, Exit::Repair | Exit::Evidence) if facts.cursor == Cursor::PastLast => {
            facts.faulted || facts.mending
        }
        _ => true,
    }
}

/// A vertex that the search has come to with certain facts.
#[derive(Clone, Copy)]
struct Visit<'r> {
    vertex: usize,
    facts: Facts,
    /// The visit that first led here, and by which hop.
    came_from: Option<(usize, &'r Hop<'r>)>,
}

pub(super) fn check(routes: &Routes<'_>, doubts: &Doubts) -> Vec<Problem> {
    if doubts.plan || doubts.modes || !doubts.nodes.is_empty() {
        return Vec::new();
    }
    let planless = routes.flow.spec().plan == PlanSource::None;
    let mut rules = Rules { routes, shape: routes.shape(), planless, faults: Vec::new() };
    let mut visits = vec![Visit { vertex: 0, facts: rules.start(), came_from: None }];
    let mut seen = HashSet::from([(0, rules.start())]);
    let (mut problems, mut reported) = (Vec::new(), HashSet::new());
    let mut next = 0;
    while let Some(&Visit { vertex, facts, .. }) = visits.get(next) {
        for hop in routes.hops_from(vertex).filter(|hop| doubts.trusts(hop)) {
            let Some(after) = rules.take(hop, facts) else { continue };
            for (wrong, hint) in rules.faults.drain(..) {
                let path = path_to(&visits, next, hop);
                if let Some(place) = blame(routes, &path, (wrong, hint))
                    && reported.insert((place, wrong))
                {
                    let message = format!("this path {wrong}: {}", routes.describe(&path));
                    problems.push(Problem::new(place.to_string(), message, hint));
                }
            }
            if seen.insert((hop.to, after)) {
                visits.push(Visit { vertex: hop.to, facts: after, came_from: Some((next, hop)) });
            }
        }
        next += 1;
    }
    problems
}

/// The end of the shortest path to a visit, a little more than a message shows, followed by `last`.
fn path_to<'r>(visits: &[Visit<'r>], visit: usize, last: &'r Hop<'r>) -> Vec<&'r Hop<'r>> {
    let back = std::iter::successors(Some((visit, last)), |(at, _)| visits[*at].came_from);
    let mut path: Vec<_> = back.map(|(_, hop)| hop).take(16).collect();
    path.reverse();
    path
}

/// The edge to mend: the last one that does more than pass a run along.
fn blame(routes: &Routes<'_>, path: &[&Hop<'_>], fault: Fault) -> Option<Place> {
    let passes_along = |hop: &Hop<'_>| match routes.node(hop.from).map(Node::activity) {
        _ if hop.edge.is_some_and(|(_, edge)| edge.cursor.is_some()) => false,
        Some(Activity::Deliver | Activity::Mode) => true,
        Some(Activity::Approve) => fault == PLAN_UNREVIEWED && hop.exit == Exit::Approve.as_str(),
        _ => false,
    };
    let hop = path.iter().rev().find(|hop| !passes_along(hop)).or(path.last())?;
    hop.edge.map(|(place, _)| place)
}
