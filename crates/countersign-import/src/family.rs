//! Parents and children in a tracker. A child is told what its parents say, and waits for what they
//! wait for. A parent comes after its children, when what is left of it is to see that it is met.

use std::collections::HashMap;
use std::rc::Rc;

use countersign_contract::Refusal;

use crate::Source;
use crate::draft::{Item, labelled, paragraphs};
use crate::ids::key;
use crate::notes::{Notes, list, quote};

const MOST_GENERATIONS: usize = 16;

/// Each child takes on its parents' dependencies, so a short file can imply very many.
const MOST_IMPLIED: usize = 1_000_000;

pub(crate) fn link(
    items: &mut [Item],
    source: &Source<'_>,
    notes: &mut Notes,
) -> Result<(), Refusal> {
    let parents = parents(items);
    let mut descriptions: HashMap<usize, Rc<str>> = HashMap::new();
    let (mut orphans, mut implied_count) = (Vec::new(), 0);
    for child in 0..items.len() {
        let id = items[child].step.id.clone();
        match parents[child] {
            Some(parent) => items[parent].implied.push(id),
            None if items[child].parent.is_some() && items[child].shelved.is_none() => {
                orphans.push(quote(&id));
            }
            None => {}
        }
        let ancestors: Vec<usize> = std::iter::successors(parents[child], |at| parents[*at])
            .take(MOST_GENERATIONS + 1)
            .collect();
        if ancestors.len() > MOST_GENERATIONS {
            let id = quote(&items[child].step.id);
            let fault =
                format!("has a cycle of parents above {id}, or more than {MOST_GENERATIONS}");
            return Err(source.refuse(&fault, "Change the parent of one of these items."));
        }
        for ancestor in ancestors.into_iter().rev() {
            let description =
                descriptions.entry(ancestor).or_insert_with(|| describe(&items[ancestor]));
            items[child].shared.push(description.clone());
            let inherited = items[ancestor].step.depends_on.clone();
            implied_count += inherited.len();
            if implied_count > MOST_IMPLIED {
                let fault = format!("implies more than {MOST_IMPLIED} dependencies");
                return Err(source.refuse(&fault, "Split it into several plans."));
            }
            items[child].implied.extend(inherited);
        }
    }
    if !orphans.is_empty() {
        notes.add(format_args!("Their parents are not in the plan: {}.", list(orphans.iter())));
    }
    Ok(())
}

/// The index of each item's parent, if that is among `items`.
pub(crate) fn parents(items: &[Item]) -> Vec<Option<usize>> {
    let by_id: HashMap<String, usize> =
        items.iter().map(|item| key(&item.step.id)).zip(0..).collect();
    items.iter().map(|item| by_id.get(&key(item.parent.as_ref()?)).copied()).collect()
}

/// What a child is told of `parent`.
fn describe(parent: &Item) -> Rc<str> {
    let step = &parent.step;
    let expected = if step.expected == step.action { "" } else { &step.expected };
    let parts = [
        format!("Part of {}: {}", step.id, step.action),
        step.context.clone().unwrap_or_default(),
        labelled("Expected of that whole, and not of this step alone", expected),
    ];
    paragraphs(parts).unwrap_or_default().into()
}
