//! Turns a file's items into a plan: selects them, resolves their dependencies and orders them.

use std::collections::{BTreeSet, HashMap};

use countersign_contract::{Problems, Refusal, StepId, choose_from};

use super::ids::{self, key};
use super::notes::{Notes, list, quote};
use super::{Draft, ImportedPlan, Item, Source};

pub(super) fn assemble(draft: Draft, source: &Source<'_>) -> Result<ImportedPlan, Refusal> {
    let Draft { title, items, mut notes } = draft;
    if items.is_empty() {
        let hint = "Write one step a line, such as `- [ ] Add the parser`, outside any code block.";
        return Err(source.refuse("has no steps", hint));
    }
    let table = Table::new(&items, ids::assign(&items, &mut notes));
    let selected = table.select(source, &mut notes)?;
    source.admit_steps(selected.iter().filter(|selected| **selected).count())?;
    let mut problems = Problems::new();
    let needs = table.dependencies(&selected, &mut problems);
    let order = table.order(&selected, &needs, &mut problems, &mut notes);
    problems.finish(source.what)?;

    let mut plan = ImportedPlan { title, ..ImportedPlan::default() };
    for index in order {
        let (item, id) = (&items[index], &table.ids[index]);
        let mut step = item.step.clone();
        let (kept, absent): (Vec<usize>, _) = needs[index].iter().partition(|at| selected[**at]);
        if !absent.is_empty() {
            let absent = table.names(&absent);
            notes.add(format_args!("`{id}` will run without what it depends on: {absent}."));
        }
        step.id = id.clone();
        step.depends_on = kept.iter().map(|at| table.ids[*at].clone()).collect();
        if step.expected.trim().is_empty() {
            step.expected = step.action.clone();
        }
        if item.ticked {
            plan.ticked.insert(id.clone());
        }
        plan.steps.push(step);
    }
    Ok(ImportedPlan { notes: notes.finish(), ..plan })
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

        let mut passed_over = Vec::new();
        for (index, (item, id)) in self.items.iter().zip(&self.ids).enumerate() {
            match (&item.shelved, selected[index]) {
                (Some(status), true) => {
                    notes.add(format_args!("`{id}` is {status}, but was selected."))
                }
                (Some(status), false) => {
                    notes.add(format_args!("`{id}` is {status}, and was left out."))
                }
                (None, false) => passed_over.push(index),
                (None, true) => {}
            }
        }
        if !passed_over.is_empty() {
            notes.add(format_args!("Not selected: {}.", self.names(&passed_over)));
        }
        if !selected.contains(&true) {
            let hint = "Select the tasks to do by their ids, or change their status.";
            return Err(source.refuse("has only cancelled and deferred tasks", hint));
        }
        Ok(selected)
    }

    /// What each item depends on. A fault counts only in an item that is selected.
    fn dependencies(&self, selected: &[bool], problems: &mut Problems) -> Vec<Vec<usize>> {
        let resolve = |(index, item): (usize, &Item)| {
            let mut needs = BTreeSet::new();
            for name in &item.step.depends_on {
                let (fault, hint) = match self.find(name.as_str()) {
                    [one] if selected[index] || item.shelved.is_none() => {
                        needs.insert(*one);
                        continue;
                    }
                    _ if !selected[index] => continue,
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
