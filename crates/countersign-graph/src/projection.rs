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
        let mut progress = Vec::new();
        for (index, (stage, result)) in stages.iter().zip(results).enumerate() {
            let state = if stopped == Some(index) {
                StageState::Stopped
            } else if index == here && !position.ended {
                StageState::Current
            } else if index == here || index < stopped.unwrap_or(here) {
                StageState::Done
            } else if result.is_some() && stopped.is_none() {
                StageState::Underway
            } else {
                StageState::Pending
            };
            // A run that has given up does not go on to the other stages.
            let is_over = position.ended || (stopped.is_some() && index != here);
            progress.push(StageProgress {
                id: stage.id.clone(),
                title: stage.title.clone(),
                purpose: stage.purpose.clone(),
                state,
                responsibility: if index == here { position.responsibility.clone() } else { None },
                result,
                next: if is_over { None } else { next_in(&stage.id, state, &links) },
            });
        }
        progress
    }

    /// The arrows between stages, interrupts included, in the order of the stages.
    pub fn stage_links(&self) -> Vec<StageLink> {
        let spec = self.spec();
        let stages: HashMap<&str, usize> =
            spec.stages.iter().enumerate().map(|(index, stage)| (&*stage.id, index)).collect();
        // Every edge, with the position of the stage that it leaves.
        let mut edges = Vec::new();
        for node in self.nodes() {
            edges.extend(node.edges().map(|edge| (node.stage_index(), edge)));
        }
        for interrupt in &spec.interrupts {
            let Some(to) = self.find(&interrupt.edge.to) else { continue };
            for stage in &interrupt.from {
                if let Some(&from) = stages.get(stage.as_str()) {
                    edges.push((from, Edge { spec: &interrupt.edge, to }));
                }
            }
        }
        let mut links = BTreeMap::new();
        let (mut labels, mut conditions) = (HashSet::new(), HashSet::new());
        for (from, edge) in edges {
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
            if let Some(label) = &edge.spec.label
                && labels.insert((from, to, label))
            {
                link.labels.push(label.clone());
            }
            if link.is_return
                && let Some(until) = &edge.to.spec().until
                && conditions.insert((from, to, until))
            {
                link.until.push(until.clone());
            }
        }
        links.into_values().collect()
    }
}

/// What happens next in the stage `id`, in the words of the link that leads on from it or into it.
fn next_in(id: &str, state: StageState, links: &[StageLink]) -> Option<String> {
    match state {
        StageState::Current => {
            let onward = links.iter().find(|link| link.from == id && !link.is_return)?;
            Some(format!("Moves on with: {}", onward.labels.first()?))
        }
        StageState::Pending | StageState::Underway => {
            let inward = links.iter().rfind(|link| link.to == id && !link.is_return)?;
            Some(format!("Starts with: {}", inward.labels.first()?))
        }
        StageState::Done | StageState::Stopped => None,
    }
}
