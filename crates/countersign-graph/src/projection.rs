//! The stages of a flow and a run's place among them. This is for display, and never affects routing.

use std::collections::{BTreeMap, HashMap, HashSet};

use countersign_contract::words;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Edge, Flow, Node, NodeId};

words! {
    /// Where a stage stands.
    pub enum StageState {
        /// The run has not come to it under the current plan.
        Pending = "pending",
        /// The run is in it.
        Current = "current",
        /// It has a result for some steps, and the run will come back to it.
        Underway = "underway",
        /// The run has passed it.
        Done = "done",
        /// The run gave up in it.
        Stopped = "stopped",
    }
}

/// One stage of a run's progress.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StageProgress {
    /// The stage's id.
    pub id: String,
    /// The name that people see.
    pub title: String,
    /// What the stage is for.
    pub purpose: String,
    /// Where it stands.
    pub state: StageState,
    /// Who is doing what in it now.
    pub responsibility: Option<String>,
    /// Its last confirmed result.
    pub result: Option<String>,
    /// What happens in it next.
    pub next: Option<String>,
}

/// The edges from one stage to another, as one arrow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StageLink {
    /// The id of the stage that it leaves.
    pub from: String,
    /// The id of the stage that it enters.
    pub to: String,
    /// Why a run goes this way, once for each distinct reason.
    pub labels: Vec<String>,
    /// Whether it leads to an earlier stage.
    pub is_return: bool,
    /// For a return: when the run goes on again.
    pub until: Vec<String>,
}

/// A run's place in its flow.
#[derive(Debug, Clone, Default)]
pub struct Position {
    /// The node that it is at.
    pub node: NodeId,
    /// Whether it has ended.
    pub ended: bool,
    /// The node at which it gave up, if it did.
    pub stopped_at: Option<NodeId>,
    /// Who is doing what now.
    pub responsibility: Option<String>,
}

impl Flow {
    /// Projects a run onto the stages. `result_at` gives what the run's record has confirmed for a
    /// node's work, and a stage shows the first such result among its nodes.
    #[doc(hidden)]
    pub fn project(
        &self,
        position: &Position,
        result_at: impl Fn(Node<'_>) -> Option<String>,
    ) -> Vec<StageProgress> {
        let stages = &self.spec().stages;
        let mut results = vec![None; stages.len()];
        for node in self.nodes() {
            if results[node.stage_index()].is_none() {
                results[node.stage_index()] = result_at(node);
            }
        }
        let here = self.node(position.node).stage_index();
        let stopped = position.stopped_at.map(|node| self.node(node).stage_index());
        let links = self.stage_links();
        let progress = stages.iter().zip(results).enumerate().map(|(index, (stage, result))| {
            let state = match () {
                () if stopped == Some(index) => StageState::Stopped,
                () if index == here && !position.ended => StageState::Current,
                () if index == here || index < stopped.unwrap_or(here) => StageState::Done,
                () if result.is_some() && stopped.is_none() => StageState::Underway,
                () => StageState::Pending,
            };
            let onward = links
                .iter()
                .find(|link| link.from == stage.id && !link.is_return)
                .and_then(|link| link.labels.first());
            let next = match state {
                _ if position.ended || stopped.is_some_and(|_| index != here) => None,
                StageState::Current => onward.map(|label| format!("Moves on with: {label}")),
                StageState::Pending | StageState::Underway => {
                    let inward = links.iter().rfind(|link| link.to == stage.id && !link.is_return);
                    inward
                        .and_then(|link| link.labels.first())
                        .map(|label| format!("Starts with: {label}"))
                }
                StageState::Done | StageState::Stopped => None,
            };
            StageProgress {
                id: stage.id.clone(),
                title: stage.title.clone(),
                purpose: stage.purpose.clone(),
                state,
                responsibility: position.responsibility.clone().filter(|_| index == here),
                result,
                next,
            }
        });
        progress.collect()
    }

    /// The arrows between stages, interrupts included, in the order of the stages.
    pub fn stage_links(&self) -> Vec<StageLink> {
        let spec = self.spec();
        let stages: HashMap<&str, usize> =
            spec.stages.iter().enumerate().map(|(index, stage)| (&*stage.id, index)).collect();
        let own = self.nodes().flat_map(|node| node.edges().map(move |e| (node.stage_index(), e)));
        let interrupts = spec.interrupts.iter().flat_map(|one| {
            let edge = self.find(&one.edge.to).map(|to| Edge { spec: &one.edge, to });
            one.from
                .iter()
                .filter_map(|id| stages.get(&**id))
                .filter_map(move |at| Some((*at, edge?)))
        });
        let mut links = BTreeMap::new();
        let (mut labels, mut conditions) = (HashSet::new(), HashSet::new());
        for (from, edge) in own.chain(interrupts) {
            let to = edge.to.stage_index();
            if from == to {
                continue;
            }
            let link = links.entry((from, to)).or_insert_with(|| StageLink {
                from: spec.stages[from].id.clone(),
                to: spec.stages[to].id.clone(),
                labels: Vec::new(),
                is_return: to < from,
                until: Vec::new(),
            });
            let label = edge.spec.label.as_ref();
            link.labels.extend(label.filter(|text| labels.insert((from, to, *text))).cloned());
            let until = edge.to.spec().until.as_ref().filter(|_| to < from);
            link.until.extend(until.filter(|text| conditions.insert((from, to, *text))).cloned());
        }
        links.into_values().collect()
    }
}
