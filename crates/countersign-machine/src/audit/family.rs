//! A child's authors are its parent's, and only a complete child lands an item.

use std::collections::{HashMap, HashSet};

use countersign_contract::{RunId, StepId};
use countersign_graph::Flow;

use super::{Auditor, Promise};
use crate::{Event, ItemGrant, ItemRecord};

/// The auditor's own account of a run's children.
#[derive(Default)]
pub(super) struct Children<'a> {
    /// Each child, with the item that it was started for.
    linked: HashMap<&'a RunId, Option<&'a StepId>>,
    complete: HashSet<&'a RunId>,
    pub landed: HashSet<&'a StepId>,
    pub grants: Vec<&'a ItemGrant>,
}

impl<'a> Auditor<'a> {
    pub(super) fn read_of_children(&mut self, event: &'a Event) {
        match event {
            Event::Linked(link) => _ = self.children.linked.insert(&link.run, link.item.as_ref()),
            Event::Child(report) => {
                self.work.result_authors.extend(&report.authors);
                if let Some(state) = self.work.current_mut() {
                    state.authors.extend(&report.authors);
                }
                if report.outcome.as_deref() == Some(Flow::COMPLETE) {
                    self.children.complete.insert(&report.run);
                } else {
                    self.children.complete.remove(&report.run);
                }
            }
            Event::Item(record) if record.has_landed() => self.land_item(record),
            _ => {}
        }
    }

    fn land_item(&mut self, record: &'a ItemRecord) {
        let (children, ItemRecord { step, run, .. }) = (&self.children, record);
        let is_its_own = children.linked.get(run) == Some(&Some(step));
        if self.is_start() {
            self.require_user("takes over the items of an earlier run");
        } else if !is_its_own || !children.complete.contains(run) {
            let detail = format!("`{step}` lands from `{run}`, which is not its complete child");
            self.breach(Promise::ComputedOutcome, detail);
        }
        self.children.landed.insert(step);
        self.children.grants.extend(record.grants());
    }
}
