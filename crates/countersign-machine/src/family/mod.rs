//! What a run knows of its children: who worked on them, what they spent, and which items of its
//! plan they have landed.

mod facts;
mod items;
mod order;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_contract::{Actor, ErrorCode, Refusal, Role, RunId, StepId};
use countersign_graph::Activity;

pub use self::facts::{ChildReport, ItemDisclosure, ItemEnd, ItemGrant, ItemRecord};
pub use self::order::{Item, ItemStanding};
use crate::{Entry, Event, Ledger, Observed, RunState, Spent};

/// The ledger's part that is about children.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Family {
    reports: BTreeMap<RunId, Arc<ChildReport>>,
    /// The sum of what the reports say was spent.
    spent: Spent,
    /// The child that was started for each item.
    item_runs: BTreeMap<StepId, RunId>,
    item_records: BTreeMap<StepId, Arc<ItemRecord>>,
    /// The version of the plan whose items were collected, once they are.
    collected_plan: Option<u32>,
    /// The items whose failure the flow was told of. Another attempt is the parent's own.
    failures_reported: BTreeSet<StepId>,
}

impl Ledger {
    /// Records a fact about children. Any other event changes nothing here.
    pub(crate) fn record_of_family(&mut self, entry: &Entry) {
        let family = &mut self.family;
        match &entry.event {
            Event::Linked(link) => {
                family.item_runs.extend(link.item.clone().map(|step| (step, link.run.clone())));
            }
            Event::Child(report) => {
                family.reports.insert(report.run.clone(), report.clone());
                family.spent = Spent::default();
                for report in family.reports.values() {
                    family.spent += report.spent;
                }
                for name in &report.authors {
                    self.add_author(name, countersign_graph::Subject::Step, true);
                }
            }
            Event::Item(record) => {
                family.item_records.insert(record.step.clone(), record.clone());
            }
            Event::ItemsCollected => family.collected_plan = Some(self.plan.version),
            Event::Setback(_) if family.collected_plan.is_some() => {
                family.failures_reported.extend(entry.place.step.clone());
            }
            _ => {}
        }
    }

    /// What became of each item that a child run has finished with, also in a run that this one continues.
    pub fn item_records(&self) -> &BTreeMap<StepId, Arc<ItemRecord>> {
        &self.family.item_records
    }

    /// The latest report on a child.
    pub fn report_on(&self, child: &RunId) -> Option<&ChildReport> {
        self.family.reports.get(child).map(|report| &**report)
    }

    /// What the children had spent when they were last read.
    pub fn spent_by_children(&self) -> Spent {
        self.family.spent
    }
}

impl RunState {
    /// What its own calls have taken, and its children's as far as it has recorded them.
    pub fn spent_with_children(&self) -> Spent {
        let mut spent = self.spent();
        spent += self.ledger.spent_by_children();
        spent
    }

    /// What its parent records of it.
    pub fn report_to_parent(&self) -> ChildReport {
        ChildReport {
            run: self.id().clone(),
            authors: self.ledger.result_authors.clone(),
            spent: self.spent_with_children(),
            outcome: self.ending.as_ref().map(|ending| ending.outcome.clone()),
        }
    }

    /// The events for the observed children that are not as the record has them.
    pub(crate) fn news_of_children(&self, observed: &Observed) -> Vec<Event> {
        let mut facts = Vec::new();
        if self.ending.is_some() {
            return facts;
        }
        for report in &observed.children {
            let is_news = match self.ledger.report_on(&report.run) {
                Some(known) => known != report,
                None => {
                    !report.authors.is_empty() || report.outcome.is_some() || report.spent.calls > 0
                }
            };
            if is_news {
                facts.push(Event::Child(Arc::new(report.clone())));
            }
        }
        facts
    }

    /// Refuses a judgement by someone who worked on a child, which the record may not show yet.
    pub(crate) fn refuse_author_of_child(
        &self,
        actor: &Actor,
        observed: &Observed,
    ) -> Result<(), Refusal> {
        let name = actor.name();
        let worked_on = |report: &&ChildReport| report.authors.contains(name);
        let Some(child) = observed.children.iter().find(worked_on) else { return Ok(()) };
        let Some(awaited) = self.awaited() else { return Ok(()) };
        let judges_work = matches!(awaited.activity, Activity::Review | Activity::Accept)
            || awaited.role == Role::Reviewer;
        let decides = awaited.role == Role::User || awaited.activity == Activity::Decide;
        let decides_as_user = decides && actor.is_user() && !name.is_anonymous();
        let is_of_plan = awaited.subject == Some(countersign_graph::Subject::Plan);
        if decides_as_user || (judges_work && !is_of_plan) {
            let run = &child.run;
            return Err(Refusal::new(
                ErrorCode::SelfReview,
                format!("`{name}` worked on the child `{run}`, and so is an author of this work"),
                "Pass it on to a fresh agent or a person who took no part in it.",
            ));
        }
        Ok(())
    }
}
