//! Turns a file's items into a plan: selects them, resolves their dependencies and orders them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use countersign_contract::{Problems, Refusal, StepId, choose_from};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::context::Contexts;
use super::draft::{Draft, Item};
use super::ids::{self, key};
use super::notes::{Notes, list, quote};
use super::{ImportedPlan, Source, family};

pub(super) fn assemble(draft: Draft, source: &Source<'_>) -> Result<ImportedPlan, Refusal> {
    let Draft { title, background, items, is_from_tracker, mut notes } = draft;
    if items.is_empty() {
        let hint = "Write one step a line, such as `- [ ] Add the parser`, outside any code block.";
        return Err(source.refuse("has no steps", hint));
    }
    let table = Table::new(&items, ids::assign(&items, &mut notes));
    let selected = table.select(source, &mut notes)?;
    source.admit_steps(selected.iter().filter(|selected| **selected).count())?;
    let mut problems = Problems::new();
    let mut needs = table.dependencies(&selected, is_from_tracker, &mut problems, &mut notes);
    table.add_implied(&selected, &mut needs, &mut notes);
    let order = table.order(&selected, &needs, &mut problems, &mut notes);
    problems.finish(source.what)?;

    let mut plan = ImportedPlan { title, ..ImportedPlan::default() };
    let chosen: Vec<&Item> = order.iter().map(|index| &items[*index]).collect();
    let contexts = Contexts::of(&chosen, &mut notes);
    for index in order {
        let (item, id) = (&items[index], &table.ids[index]);
        let mut step = item.step.clone();
        let (kept, mut absent): (Vec<usize>, _) =
            needs[index].iter().partition(|at| selected[**at]);
        // What a tracker has closed is there to build on.
        absent.retain(|at| !(is_from_tracker && items[*at].ticked));
        if !absent.is_empty() {
            let absent = table.names(&absent);
            notes.add(format_args!("`{id}` will run without what it depends on: {absent}."));
        }
        step.id = id.clone();
        step.context = contexts.context(item);
        step.depends_on = kept.iter().map(|at| table.ids[*at].clone()).collect();
        if step.expected.trim().is_empty() {
            step.expected = step.action.clone();
        }
        if item.ticked {
            plan.ticked.insert(id.clone());
        }
        if item.is_optional {
            plan.details.optional.insert(id.clone());
        }
        plan.steps.push(step);
    }
    plan.details.background = contexts.background(background);
    plan.details.states_dependencies = items.iter().any(|item| !item.step.depends_on.is_empty());
    plan.details.parallel = table.parallel_groups(&selected);
    note_long_steps(&plan, source, &mut notes);
    Ok(ImportedPlan { notes: notes.finish(), ..plan })
}

/// Names the steps that a directive will have to cut.
fn note_long_steps(plan: &ImportedPlan, source: &Source<'_>, notes: &mut Notes) {
    let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let room = source.limits.view_bytes.saturating_sub(length(&plan.details.background));
    let long: Vec<String> = plan
        .steps
        .iter()
        .filter(|step| length(&step.context) >= room)
        .map(|step| quote(&step.id))
        .collect();
    if !long.is_empty() {
        notes.add(format_args!(
            "The text of {} is over the limit `view_bytes`. A directive that cuts it says where the rest is.",
            list(long.iter())
        ));
    }
}

/// The items, which are known by their index from here on.
struct Table<'a> {
    items: &'a [Item],
    ids: Vec<StepId>,
    by_id: HashMap<String, usize>,
    by_written_id: HashMap<String, Vec<usize>>,
}

/// How far the search for an order has come with an item.
#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    /// At this depth of the path that is being followed.
    Open(usize),
    Placed,
}

impl<'a> Table<'a> {
    fn new(items: &'a [Item], ids: Vec<StepId>) -> Self {
        let mut by_written_id: HashMap<_, Vec<_>> = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            if !item.step.id.as_str().is_empty() {
                by_written_id.entry(key(&item.step.id)).or_default().push(index);
            }
        }
        Self { items, by_id: ids.iter().map(key).zip(0..).collect(), by_written_id, ids }
    }

    fn names(&self, indices: &[usize]) -> String {
        list(indices.iter().map(|index| quote(&self.ids[*index])))
    }

    /// The items whose id in the file is `name`, or else the item that was given that id here.
    fn find(&self, name: &str) -> &[usize] {
        let name = key(name);
        let assigned = || self.by_id.get(&name).map(std::slice::from_ref);
        self.by_written_id.get(&name).map(Vec::as_slice).or_else(assigned).unwrap_or_default()
    }

    fn choices(&self, name: &str, problems: &Problems) -> String {
        let known = self.ids.iter().map(StepId::as_str);
        if problems.is_full() { String::new() } else { choose_from(name, known) }
    }

    fn select(&self, source: &Source<'_>, notes: &mut Notes) -> Result<Vec<bool>, Refusal> {
        let only = &source.options.only;
        let by_default = |item: &Item| only.is_empty() && item.shelved.is_none();
        let mut selected: Vec<bool> = self.items.iter().map(by_default).collect();
        let mut problems = Problems::new();
        for (at, name) in only.iter().enumerate() {
            match self.find(name) {
                [] => {
                    let message = format!("{} has no item {}", source.what, quote(name));
                    let hint = self.choices(name, &problems);
                    problems.add(format!("only[{at}]"), message, hint);
                }
                found => {
                    for index in found {
                        selected[*index] = true;
                    }
                }
            }
        }
        problems.finish("the selection")?;

        self.select_children(&mut selected);

        let mut passed_over = Vec::new();
        let mut left_out: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, (item, id)) in self.items.iter().zip(&self.ids).enumerate() {
            match (&item.shelved, selected[index]) {
                (Some(status), true) => {
                    notes.add(format_args!("`{id}` is {status}, but was selected."))
                }
                (Some(status), false) => left_out.entry(status).or_default().push(index),
                (None, false) => passed_over.push(index),
                (None, true) => {}
            }
        }
        for (status, indices) in &left_out {
            let (is, was) = if indices.len() == 1 { ("is", "was") } else { ("are", "were") };
            notes.add(format_args!("{} {is} {status}, and {was} left out.", self.names(indices)));
        }
        if !passed_over.is_empty() {
            notes.add(format_args!("Not selected: {}.", self.names(&passed_over)));
        }
        if !selected.contains(&true) {
            let hint = "Select the tasks to do by their ids, or change their status.";
            let statuses = list(left_out.keys());
            return Err(source.refuse(&format!("has only tasks that are {statuses}"), hint));
        }
        Ok(selected)
    }

    /// Selects the open items below each that is selected, since a parent's work is in its children.
    fn select_children(&self, selected: &mut [bool]) {
        let parents = family::parents(self.items);
        for (index, item) in self.items.iter().enumerate() {
            // The reader has refused any cycle of parents.
            let mut ancestors = std::iter::successors(parents[index], |at| parents[*at]);
            if item.shelved.is_none() && ancestors.any(|at| selected[at]) {
                selected[index] = true;
            }
        }
    }

    /// The selected items that are marked as parallel, in groups of neighbours within a section.
    fn parallel_groups(&self, selected: &[bool]) -> Vec<Vec<StepId>> {
        // A ticked item leaves nothing to wait for, so it does not part its neighbours.
        let counts = |at: &usize| self.items[*at].is_parallel || !self.items[*at].ticked;
        let indices: Vec<usize> = (0..self.items.len()).filter(counts).collect();
        let belong_together = |one: &usize, next: &usize| {
            let (one, next) = (&self.items[*one], &self.items[*next]);
            one.is_parallel && next.is_parallel && one.section == next.section
        };
        let mut groups = Vec::new();
        for neighbours in indices.chunk_by(belong_together) {
            let marked =
                neighbours.iter().filter(|at| selected[**at] && self.items[**at].is_parallel);
            let group: Vec<StepId> = marked.map(|at| self.ids[*at].clone()).collect();
            if !group.is_empty() {
                groups.push(group);
            }
        }
        groups
    }

    /// What each item depends on. A fault counts only in an item that is selected.
    fn dependencies(
        &self,
        selected: &[bool],
        is_from_tracker: bool,
        problems: &mut Problems,
        notes: &mut Notes,
    ) -> Vec<Vec<usize>> {
        let resolve = |(index, item): (usize, &Item)| {
            let mut needs = BTreeSet::new();
            for name in &item.step.depends_on {
                let (fault, hint) = match self.find(name.as_str()) {
                    [one] if selected[index] || item.shelved.is_none() => {
                        needs.insert(*one);
                        continue;
                    }
                    _ if !selected[index] => continue,
                    [] if is_from_tracker => {
                        let (id, name) = (&self.ids[index], quote(name));
                        notes.add(format_args!(
                            "`{id}` will run without {name}, which is not in the plan."
                        ));
                        continue;
                    }
                    [] => ("which is not in the plan", self.choices(name.as_str(), problems)),
                    _ => ("which is the id of several items", "Give each its own id.".to_owned()),
                };
                let message = format!("`{}` depends on {}, {fault}", self.ids[index], quote(name));
                problems.push(item.origin.problem(message, hint));
            }
            needs.into_iter().collect()
        };
        self.items.iter().enumerate().map(resolve).collect()
    }

    /// Adds what parents and children imply. Where that would make a cycle, as when a child says
    /// that it depends on its parent, what the file states wins.
    fn add_implied(&self, selected: &[bool], needs: &mut [Vec<usize>], notes: &mut Notes) {
        let mut implied = Vec::new();
        for (index, item) in self.items.iter().enumerate() {
            if !selected[index] && item.shelved.is_some() {
                continue;
            }
            for name in &item.implied {
                if let [other] = self.find(name.as_str())
                    && *other != index
                {
                    implied.push((index, *other));
                }
            }
        }
        if implied.is_empty() {
            return;
        }
        let stated =
            needs.iter().enumerate().flat_map(|(from, all)| all.iter().map(move |to| (from, *to)));
        let edges = stated.chain(implied.iter().copied());
        let graph = DiGraph::<(), ()>::from_edges(
            edges.map(|(from, to)| (NodeIndex::new(from), NodeIndex::new(to))),
        );
        // An edge is on a cycle just if both its ends are in the same component.
        let mut component_of = vec![0; needs.len()];
        for (component, members) in kosaraju_scc(&graph).iter().enumerate() {
            for member in members {
                component_of[member.index()] = component;
            }
        }
        let mut overruled = BTreeSet::new();
        for (from, to) in implied {
            if component_of[from] != component_of[to] {
                needs[from].push(to);
            } else if selected[from] {
                overruled.insert(from);
            }
        }
        for all in needs {
            all.sort_unstable();
            all.dedup();
        }
        if !overruled.is_empty() {
            let names = self.names(&Vec::from_iter(overruled));
            notes.add(format_args!(
                "Stated dependencies overrule the order of parents and children for {names}."
            ));
        }
    }

    /// The file's order, but with each dependency brought forward to just before its first use.
    /// An item that is not selected still passes on the order of those that it links.
    fn order(
        &self,
        selected: &[bool],
        needs: &[Vec<usize>],
        problems: &mut Problems,
        notes: &mut Notes,
    ) -> Vec<usize> {
        let mut visits = vec![Visit::New; needs.len()];
        let mut order = Vec::new();
        for first in (0..needs.len()).filter(|index| selected[*index]) {
            if visits[first] == Visit::Placed {
                continue;
            }
            let placed = order.len();
            let mut path = vec![(first, needs[first].iter())];
            visits[first] = Visit::Open(0);
            while let Some((index, waiting)) = path.last_mut() {
                let index = *index;
                let Some(&next) = waiting.next() else {
                    visits[index] = Visit::Placed;
                    if selected[index] {
                        order.push(index);
                    }
                    path.pop();
                    continue;
                };
                match visits[next] {
                    Visit::New => {
                        visits[next] = Visit::Open(path.len());
                        path.push((next, needs[next].iter()));
                    }
                    Visit::Open(depth) => {
                        let message = self.cycle(path[depth..].iter().map(|(index, _)| *index));
                        let hint = "Remove one of these dependencies.";
                        problems.push(self.items[index].origin.problem(message, hint));
                    }
                    Visit::Placed => {}
                }
            }
            if let [moved @ .., _] = &order[placed..]
                && !moved.is_empty()
            {
                let (id, moved) = (&self.ids[first], self.names(moved));
                notes.add(format_args!("Moved before `{id}`, which depends on them: {moved}."));
            }
        }
        order
    }

    fn cycle(&self, members: impl ExactSizeIterator<Item = usize>) -> String {
        const SHOWN: usize = 30;
        let is_long = members.len() > SHOWN;
        let mut names: Vec<_> = members.take(SHOWN).map(|at| quote(&self.ids[at])).collect();
        if is_long {
            names.push("…".to_owned());
        }
        names.extend(names.first().cloned());
        format!("the dependencies form a cycle: {}", names.join(" → "))
    }
}
