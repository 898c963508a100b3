//! Where each item of a plan stands.

use std::time::Duration;

use countersign_contract::{Role, RunId, StepId, Timestamp, words};
use countersign_graph::Activity;
use countersign_machine::{Item, ItemEnd, ItemStanding, RunState, Spent};
use serde::Serialize;

use crate::{Result, Run};

words! {
    /// How far an item has come.
    #[non_exhaustive]
    pub enum ItemStage {
        /// The plan has it ticked, so only the last review judges it.
        Ticked = "ticked",
        /// It waits for another item, for a job, or for someone to take up its run.
        Waiting = "waiting",
        /// The engine runs the checks, on its starting files or on its work.
        Checking = "checking",
        /// It is with the executor.
        Executing = "executing",
        /// It is with the reviewer.
        Reviewing = "reviewing",
        /// The executor answers findings, or mends a merge.
        Repairing = "repairing",
        /// It is stuck, and the coordinator decides how to go on.
        Deciding = "deciding",
        /// Its run waits for the user.
        NeedsUser = "needs_user",
        /// It is verified, and waits for its turn or is being merged.
        Landing = "landing",
        /// Its work is on the parent's branch.
        Landed = "landed",
        /// Its run ended short, or its work could not be merged.
        Failed = "failed",
        /// It will not start, because of an item that failed.
        HeldBack = "held_back",
    }
}

/// Where an item of a plan stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ItemProgress {
    /// Its id.
    pub id: StepId,
    /// What it is to do.
    pub action: String,
    /// How far it has come.
    pub stage: ItemStage,
    /// What it waits for, why it failed, or its commit. It can quote agents, so escape it.
    pub detail: Option<String>,
    /// Its child run, once there is one.
    pub run: Option<RunId>,
    /// The time from that run's start until now, or until it landed or failed.
    #[serde(skip)]
    pub time: Duration,
    /// What that run's calls on agents have taken.
    pub spent: Spent,
}

impl Run {
    /// Where each item stands, in a run that was started with [`jobs`](crate::StartOptions::jobs).
    /// Any other run has none. It reads the children, and writes nothing.
    pub fn items(&self) -> Result<Vec<ItemProgress>> {
        let now = self.engine.parts().clock.now();
        let mut all = Vec::new();
        let mut under_way = Vec::new();
        self.with_state(|state| {
            for item in state.items() {
                if let (Some(run), false) = (&item.run, item.standing.is_final()) {
                    under_way.push((all.len(), run.clone()));
                }
                all.push(ItemProgress::as_recorded(&item, state));
            }
        })?;
        for (index, run) in under_way {
            // A child that is not created yet, or is damaged, must not hide the others.
            let run = self.engine.handle(&run);
            _ = run.with_state(|child| {
                let is_held = child.live_claim(&run.observe(child)).is_some();
                all[index].follow(child, is_held, now);
            });
        }
        Ok(all)
    }
}

impl ItemProgress {
    fn as_recorded(item: &Item, parent: &RunState) -> Self {
        let (stage, detail) = match &item.standing {
            ItemStanding::Ticked => (ItemStage::Ticked, None),
            ItemStanding::WaitsFor(other) => (ItemStage::Waiting, Some(format!("after {other}"))),
            ItemStanding::Open => (ItemStage::Waiting, None),
            ItemStanding::HeldBackBy(other) => {
                (ItemStage::HeldBack, Some(format!("{other} failed")))
            }
            ItemStanding::Settled(record) => match &record.end {
                ItemEnd::Landed { commit, .. } => {
                    (ItemStage::Landed, Some(format!("{commit:.10}")))
                }
                ItemEnd::Failed { reason } => (ItemStage::Failed, Some(reason.clone())),
            },
        };
        let mut progress = Self {
            id: item.step.id.clone(),
            action: item.step.action.clone(),
            stage,
            detail,
            run: None,
            time: Duration::ZERO,
            spent: Spent::default(),
        };
        if let ItemStanding::Settled(record) = &item.standing {
            progress.run = Some(record.run.clone());
            progress.time = Duration::from_millis(record.millis);
            progress.spent =
                parent.ledger().report_on(&record.run).map(|it| it.spent).unwrap_or_default();
        }
        progress
    }

    fn follow(&mut self, child: &RunState, is_held: bool, now: Timestamp) {
        self.run = Some(child.id().clone());
        self.spent = child.spent_with_children();
        self.time = now.since(child.started_at());
        self.stage = stage_of(child);
        self.detail = child.ending().and_then(|ending| ending.reason.clone());
        // An open directive does not mean that anyone is at work on it.
        if let Some(awaited) = child.awaited()
            && !is_held
            && child.ending().is_none()
            && awaited.role != Role::User
        {
            self.stage = ItemStage::Waiting;
            self.detail = Some(format!("for the {}", awaited.role));
        }
    }
}

fn stage_of(child: &RunState) -> ItemStage {
    let awaited = match (child.ending(), child.awaited()) {
        (None, Some(awaited)) => awaited,
        (Some(ending), _) if ending.is_complete() => return ItemStage::Landing,
        _ => return ItemStage::Failed,
    };
    match (awaited.role, awaited.activity) {
        (Role::User, _) => ItemStage::NeedsUser,
        (Role::Engine, _) => ItemStage::Checking,
        (_, Activity::Review) => ItemStage::Reviewing,
        (_, Activity::Repair) => ItemStage::Repairing,
        (_, Activity::Decide) => ItemStage::Deciding,
        _ => ItemStage::Executing,
    }
}
