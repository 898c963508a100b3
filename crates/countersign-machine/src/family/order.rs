//! Which items of a plan may start, and what holds the others up.

use std::collections::HashMap;
use std::sync::Arc;

use countersign_contract::{PlanDetails, RunId, Step, StepId};

use super::ItemRecord;
use crate::RunState;

/// A step of a plan whose steps are given to child runs.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Item {
    /// The step.
    pub step: Arc<Step>,
    /// The child that was linked for it. After a crash, that may not exist yet.
    pub run: Option<RunId>,
    /// How far it has come.
    pub standing: ItemStanding,
}

/// How far an [`Item`] has come.
#[derive(Debug, Clone, PartialEq)]
pub enum ItemStanding {
    /// The plan has it ticked, so it gets no child.
    Ticked,
    /// It starts after this item.
    WaitsFor(StepId),
    /// It may start, or has.
    Open,
    /// Its child has landed or failed.
    Settled(Arc<ItemRecord>),
    /// It will not start, because this item has failed.
    HeldBackBy(StepId),
}

impl ItemStanding {
    /// Whether nothing more will happen to the item.
    pub fn is_final(&self) -> bool {
        !matches!(self, Self::WaitsFor(_) | Self::Open)
    }
}

/// What an item, or several, mean for one that comes after.
#[derive(Debug, Clone, Copy, Default)]
struct Hindrance<'a> {
    failed: Option<&'a StepId>,
    unfinished: Option<&'a StepId>,
}

impl Hindrance<'_> {
    fn and(self, other: Self) -> Self {
        Self {
            failed: self.failed.or(other.failed),
            unfinished: self.unfinished.or(other.unfinished),
        }
    }
}

impl RunState {
    /// The steps that are given to child runs, in the plan's order. It is empty in a run with no jobs.
    pub fn items(&self) -> Vec<Item> {
        let (ledger, details) = (&self.ledger, &self.pins.plan_details);
        if self.pins.jobs.is_none() {
            return Vec::new();
        }
        let version = ledger.family.collected_plan.unwrap_or(ledger.plan.version);
        let records: Vec<_> = ledger.steps.iter().filter(|it| it.plan == version).collect();
        let states_dependencies =
            details.states_dependencies || records.iter().any(|it| !it.step.depends_on.is_empty());
        // Whoever marks some items as parallel means that the others are not.
        let order_counts = !states_dependencies || !details.parallel.is_empty();
        let group_of = groups_by_item(details);

        let mut items = Vec::new();
        let mut of_item: HashMap<&StepId, Hindrance<'_>> = HashMap::new();
        let mut before_group: HashMap<usize, Hindrance<'_>> = HashMap::new();
        let mut of_all_so_far = Hindrance::default();
        for record in records {
            let (step, id) = (&record.step, &record.step.id);
            let by_order = match group_of.get(id) {
                Some(group) => *before_group.entry(*group).or_insert(of_all_so_far),
                None => of_all_so_far,
            };
            let mut ahead = Hindrance::default();
            if order_counts && step.depends_on.is_empty() {
                ahead = by_order;
            }
            for dependency in &step.depends_on {
                ahead = ahead.and(of_item.get(dependency).copied().unwrap_or_default());
            }

            let mut own = Hindrance::default();
            let standing = match (ledger.family.item_records.get(id), ahead) {
                (Some(settled), _) => {
                    if !settled.has_landed() {
                        own.failed = Some(id);
                    }
                    ItemStanding::Settled(settled.clone())
                }
                _ if record.ticked => ItemStanding::Ticked,
                (None, Hindrance { failed: Some(failed), .. }) => {
                    own.failed = Some(failed);
                    ItemStanding::HeldBackBy(failed.clone())
                }
                (None, Hindrance { unfinished, .. }) => {
                    own.unfinished = Some(id);
                    unfinished.cloned().map_or(ItemStanding::Open, ItemStanding::WaitsFor)
                }
            };
            of_item.insert(id, own);
            // The rest of a list can do without an optional item.
            if own.failed.is_none() || !details.optional.contains(id) {
                of_all_so_far = own.and(of_all_so_far);
            }
            let run = match &standing {
                ItemStanding::Settled(settled) => Some(settled.run.clone()),
                _ => ledger.family.item_runs.get(id).cloned(),
            };
            items.push(Item { step: step.clone(), run, standing });
        }
        items
    }
}

fn groups_by_item(details: &PlanDetails) -> HashMap<&StepId, usize> {
    let mut groups = HashMap::new();
    for (index, group) in details.parallel.iter().enumerate() {
        groups.extend(group.iter().map(|id| (id, index)));
    }
    groups
}
