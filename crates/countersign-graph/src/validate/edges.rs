//! Each edge by itself, and the edges of one node or stage together.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use countersign_contract::{folder_name_fault, nearest};

use super::{Report, choices};
use crate::routes::{Place, bits};
use crate::{Activity, CursorMove, EdgeSpec, Exit, Flow, Interrupt, Node, PlanSource, Subject};

pub(super) fn check(flow: &Flow, report: &mut Report<'_>) {
    let stages = flow.spec().stages.iter().enumerate();
    let stages = stages.map(|(index, stage)| (&*stage.id, index)).collect();
    let mut edges = Edges { flow, stages, returned_to: HashSet::new() };
    for node in flow.nodes() {
        let index = node.id().0;
        let stage = edges.stages.get(&*node.spec().stage).copied();
        if !report.doubts.nodes.contains(&index) {
            check_exits(node, report);
        }
        for (at, edge) in node.spec().edges.iter().enumerate() {
            let is_option = node.activity() == Activity::Decide
                && edge.on.iter().any(|exit| exit != Exit::Exhausted.as_str());
            edges.check(Place::Edge { node: index, at }, edge, stage.as_slice(), is_option, report);
        }
    }
    edges.check_interrupts(report);
}

/// The edges of one exit that have been read so far. A run tries them in this order.
#[derive(Default)]
struct Tried {
    /// The sets of counters that guard them. The empty set stands for an edge with no guard.
    guards: BTreeSet<u8>,
    last: Option<Place>,
    /// Whether one of them already has a problem.
    unsure: bool,
}

impl Tried {
    fn add(&mut self, exit: &str, place: Place, guard: u8, report: &mut Report<'_>) {
        self.last = Some(place);
        if report.doubts.edges.contains(&place) {
            self.unsure = true;
            return;
        }
        // An earlier edge hides this one if its guard has no counter that this guard lacks.
        if self.guards.iter().any(|earlier| earlier & !guard == 0) {
            report.add(
                place,
                format!("`{exit:.100}` never takes this edge, since an earlier one is open whenever it is"),
                "Put guarded edges first and the unguarded one last, or remove this one.",
            );
        }
        self.guards.insert(guard);
    }

    /// The last edge, if every one has a guard.
    fn without_fallback(&self) -> Option<Place> {
        if self.unsure || self.guards.contains(&0) { None } else { self.last }
    }

    fn require_fallback(&self, exit: &str, report: &mut Report<'_>) {
        if let Some(place) = self.without_fallback() {
            report.add(
                place,
                format!("`{exit:.100}` has nowhere to go once this guard has no room"),
                "Add an edge for it with no `guard` after this one, to a decision or an end.",
            );
        }
    }
}

/// The exits that the node must handle, given its other fields.
fn required_exits(node: Node<'_>) -> Vec<&'static str> {
    let spec = node.spec();
    let called_for = match spec.activity {
        Activity::Ask if !spec.needs.is_empty() => Some(Exit::Unauthorized),
        Activity::Wait if spec.timeout.is_some() => Some(Exit::Timeout),
        _ if node.is_complete_end() => Some(Exit::Stale),
        _ => None,
    };
    let fixed = spec.activity.required_exits(node.subject()).iter().copied();
    fixed.chain(called_for).map(Exit::as_str).collect()
}

/// Why `node` never leaves by `exit`, and how to mend that.
fn exit_fault(node: Node<'_>, exit: &str, report: &Report<'_>) -> Option<(String, String)> {
    let (activity, required) = (node.activity(), required_exits(node));
    let optional = activity.optional_exits(node.subject()).iter().map(|exit| exit.as_str());
    if required.contains(&exit) {
        return None;
    }
    let hint = match activity {
        Activity::End if required.is_empty() => {
            "Remove it. Only a `complete` end has an edge.".into()
        }
        Activity::Ask if exit == Exit::Unauthorized.as_str() => {
            "Say in `needs` what authority the node needs, or remove the edge.".into()
        }
        Activity::Wait if exit == Exit::Timeout.as_str() => {
            "Give the node a `timeout`, or remove the edge.".into()
        }
        _ if activity.has_named_exits() => {
            let message = format!("the exit `{exit:.100}` {}", folder_name_fault(exit)?);
            return Some((message, "Name it with one word, such as `retry`.".into()));
        }
        _ if optional.clone().any(|known| known == exit) => return None,
        _ => {
            let more = optional.filter(|known| !required.contains(known));
            choices(exit, required.iter().copied().chain(more), report.problems)
        }
    };
    Some((format!("`{:.100}` never leaves by `{exit:.100}`", node.name()), hint))
}

/// Groups a node's edges by exit. Also gives the exits that the node cannot have, which it reports.
fn read_exits<'a>(
    node: Node<'a>,
    report: &mut Report<'_>,
) -> (BTreeMap<&'a str, Tried>, Vec<&'a str>) {
    let index = node.id().0;
    let mut exits = BTreeMap::<&str, Tried>::new();
    let mut unknown = Vec::new();
    for (at, edge) in node.spec().edges.iter().enumerate() {
        let place = Place::Edge { node: index, at };
        let guard = bits(edge.guard.iter().copied());
        let unknown_before = unknown.len();
        if edge.on.is_empty() {
            report.problems.add(format!("{place}.on"), "there is no exit", "Name at least one.");
            unknown.push("");
        }
        for exit in &edge.on {
            match exit_fault(node, exit, report) {
                None => exits.entry(exit).or_default().add(exit, place, guard, report),
                Some((message, hint)) => {
                    report.add(format_args!("{place}.on"), message, hint);
                    unknown.push(exit);
                }
            }
        }
        if unknown.len() > unknown_before {
            report.doubts.add_edge(place);
        }
    }
    (exits, unknown)
}

fn check_exits(node: Node<'_>, report: &mut Report<'_>) {
    let (index, activity) = (node.id().0, node.activity());
    let (exits, unknown) = read_exits(node, report);
    // An unknown exit stands for the one that it resembles, or for any if it resembles none.
    let required = required_exits(node);
    let meant: HashSet<Option<&str>> =
        unknown.iter().map(|exit| nearest(exit, required.iter().copied())).collect();
    let excused = |exit: &str| meant.contains(&None) || meant.contains(&Some(exit));
    for exit in required.iter().filter(|exit| !exits.contains_key(*exit) && !excused(exit)) {
        report.doubts.open_ended.insert(index);
        report.add(
            format_args!("nodes[{index}].edges"),
            format!("`{:.100}` has no edge for its exit `{exit}`", node.name()),
            format!("Add {{ on = \"{exit}\", to = \"…\" }} to its `edges`."),
        );
    }
    let reserved = activity.optional_exits(node.subject());
    let is_named = |exit: &str| !reserved.iter().any(|known| known.as_str() == exit);
    for (exit, tried) in exits.iter().filter(|(exit, _)| !excused(exit)) {
        let only_offered = match activity {
            Activity::Decide => is_named(exit),
            Activity::Repair => *exit == Exit::Disputed.as_str(),
            _ => false,
        };
        if !only_offered {
            tried.require_fallback(exit, report);
        }
    }
    if activity.has_named_exits() && unknown.is_empty() {
        let options: Vec<&Tried> =
            exits.iter().filter(|(exit, _)| is_named(exit)).map(|(_, tried)| tried).collect();
        check_options(node, &options, report);
    }
}

/// Checks that whoever answers at `node` always has something to choose.
fn check_options(node: Node<'_>, options: &[&Tried], report: &mut Report<'_>) {
    let index = node.id().0;
    let all_are_guarded = options.iter().all(|option| option.without_fallback().is_some());
    let (message, hint) = if options.is_empty() {
        report.doubts.open_ended.insert(index);
        ("has no exit to choose", "Add an edge whose `on` names an answer.")
    } else if node.activity() == Activity::Decide && all_are_guarded {
        (
            "has no option left once its budgets are spent",
            "Add one with no `guard`, such as giving up.",
        )
    } else {
        return;
    };
    let message = format!("`{:.100}` {message}", node.name());
    report.add(format_args!("nodes[{index}].edges"), message, hint);
}

struct Edges<'a> {
    flow: &'a Flow,
    stages: HashMap<&'a str, usize>,
    /// The targets of returns that have been examined.
    returned_to: HashSet<usize>,
}

impl Edges<'_> {
    /// Checks an edge that leaves from the stages `from`.
    fn check(
        &mut self,
        place: Place,
        edge: &EdgeSpec,
        from: &[usize],
        is_option: bool,
        report: &mut Report<'_>,
    ) {
        for (field, counters) in [("grant", &edge.grant), ("reset", &edge.reset)] {
            if let Some(counter) = counters.iter().find(|counter| counter.is_run_wide()) {
                let message = format!("`{counter}` spans the whole run, and nothing refills it");
                let hint = format!("Remove it. To allow more, raise `{}`.", counter.budget_name());
                report.add(format_args!("{place}.{field}"), message, hint);
            }
        }
        if let Some(name) = &edge.notify {
            report.problems.require_text(name, format_args!("{place}.notify"), "Name the event.");
        }
        let Some(to) = self.flow.find(&edge.to) else { return };
        self.check_crossing(place, edge, from, to, is_option, report);
        if report.doubts.nodes.contains(&to.id().0) || report.doubts.edges.contains(&place) {
            return;
        }
        let mends_step = to.subject() == Some(Subject::Step)
            && matches!(to.activity(), Activity::Repair | Activity::Control);
        let (field, message, hint) = if to.activity() == Activity::Intake {
            (
                "to",
                "a run cannot go back to intake",
                "Lead to a later node. A user amends a contract.",
            )
        } else if edge.cursor.is_some() && matches!(place, Place::Interrupt(_)) {
            ("cursor", "an interrupt cannot move the cursor", "Remove `cursor`.")
        } else if edge.cursor == Some(CursorMove::Reopen) && !mends_step {
            let hint = "Lead to a `repair` node whose subject is `step`, or to a `control` node.";
            ("cursor", "a reopened step must be repaired next", hint)
        } else {
            return;
        };
        report.add(format_args!("{place}.{field}"), message, hint);
        report.doubts.add_edge(place);
    }

    /// Checks what people are shown of an edge: its label, and for a return when the run goes on.
    fn check_crossing(
        &mut self,
        place: Place,
        edge: &EdgeSpec,
        from: &[usize],
        to: Node<'_>,
        is_option: bool,
        report: &mut Report<'_>,
    ) {
        let blank = |text: &Option<String>| text.as_deref().is_none_or(|t| t.trim().is_empty());
        let stage = self.stages.get(&*to.spec().stage).copied();
        let crosses = stage.is_some_and(|stage| from.iter().any(|from| *from != stage));
        let returns = stage.is_some_and(|stage| from.iter().any(|from| *from > stage));
        if blank(&edge.label) && (crosses || is_option) && !report.doubts.edges.contains(&place) {
            let message = match (is_option, returns) {
                (true, _) => "this option has no label to tell whoever decides what it does",
                (_, true) => "this return to an earlier stage has no label to give its cause",
                _ => "this edge leaves its stage and has no label",
            };
            report.add(place, message, "Add `label = \"…\"`, saying why a run goes this way.");
        }
        let index = to.id().0;
        let unexplained = blank(&to.spec().until) && !report.doubts.nodes.contains(&index);
        if returns && unexplained && self.returned_to.insert(index) {
            report.add(
                format_args!("nodes[{index}].until"),
                format!(
                    "a later stage returns to `{:.100}`, which has no exit condition",
                    to.name()
                ),
                "Add `until = \"…\"`, saying when the run goes on again.",
            );
        }
    }

    fn check_interrupts(&mut self, report: &mut Report<'_>) {
        let spec = self.flow.spec();
        let mut tried = BTreeMap::<(usize, Interrupt), Tried>::new();
        for (at, one) in spec.interrupts.iter().enumerate() {
            let place = Place::Interrupt(at);
            let from = self.stages_of(at, report);
            let kinds = self.kinds_of(at, report);
            self.check(place, &one.edge, &from, false, report);
            let guard = bits(one.edge.guard.iter().copied());
            for (stage, kind) in from.iter().flat_map(|s| kinds.iter().map(move |k| (*s, *k))) {
                let exit = format!("{kind}` from `{:.80}", spec.stages[stage].id);
                tried.entry((stage, kind)).or_default().add(&exit, place, guard, report);
            }
        }
        let mut reported = HashSet::new();
        for ((_, kind), tried) in tried {
            if kind == Interrupt::Amend && reported.insert(tried.without_fallback()) {
                tried.require_fallback(kind.as_str(), report);
            }
        }
    }

    fn stages_of(&self, at: usize, report: &mut Report<'_>) -> Vec<usize> {
        let spec = self.flow.spec();
        let names = &spec.interrupts[at].from;
        if names.is_empty() {
            let hint = "Name the stages that it leaves from.";
            report.problems.add(format!("interrupts[{at}].from"), "there is no stage", hint);
        }
        let mut from = Vec::new();
        for (item, name) in names.iter().enumerate() {
            match self.stages.get(&**name) {
                Some(stage) => from.push(*stage),
                None => {
                    let hint =
                        choices(name, spec.stages.iter().map(|stage| &*stage.id), report.problems);
                    let message = format!("there is no stage `{name:.100}`");
                    report.add(format_args!("interrupts[{at}].from[{item}]"), message, hint);
                }
            }
        }
        if from.len() < names.len().max(1) {
            report.doubts.add_edge(Place::Interrupt(at));
        }
        from.sort_unstable();
        from.dedup();
        from
    }

    fn kinds_of(&self, at: usize, report: &mut Report<'_>) -> Vec<Interrupt> {
        let (spec, place) = (self.flow.spec(), Place::Interrupt(at));
        let names = &spec.interrupts[at].edge.on;
        let planless = spec.plan == PlanSource::None && !report.doubts.plan;
        let mut kinds = Vec::new();
        // An empty list is reported in the same way as an empty name.
        let names = if names.is_empty() { &[String::new()] } else { names.as_slice() };
        for name in names {
            let (message, hint) = match name.parse() {
                Ok(Interrupt::Jump) if planless => (
                    "a jump leads to replanning, and the flow has no plan".to_owned(),
                    "Remove the interrupt, or `plan = \"none\"`.".to_owned(),
                ),
                Ok(kind) => {
                    kinds.push(kind);
                    continue;
                }
                Err(unknown) => (format!("`{name:.100}` is not an interrupt"), unknown.hint),
            };
            report.problems.add(format!("{place}.on"), message, hint);
            report.doubts.add_edge(place);
        }
        kinds.sort_unstable();
        kinds.dedup();
        kinds
    }
}
