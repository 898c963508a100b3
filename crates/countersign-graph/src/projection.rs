//! The stages of a flow and a run's place among them. This is for display, and never affects routing.

use std::collections::BTreeMap;

use countersign_contract::words;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Flow, Interrupt, Node, NodeId};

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
                    let inward = links.iter().find(|link| link.to == stage.id && !link.is_return);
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
        fn add_once(list: &mut Vec<String>, text: Option<&String>) {
            list.extend(text.filter(|text| !list.contains(text)).cloned());
        }
        let mut links = BTreeMap::new();
        for node in self.nodes() {
            let interrupts =
                Interrupt::ALL.iter().flat_map(|interrupt| node.interrupts(*interrupt));
            for edge in node
                .edges()
                .chain(interrupts)
                .filter(|edge| edge.to.stage_index() != node.stage_index())
            {
                let link =
                    links.entry((node.stage_index(), edge.to.stage_index())).or_insert_with(|| {
                        StageLink {
                            from: node.stage().id.clone(),
                            to: edge.to.stage().id.clone(),
                            labels: Vec::new(),
                            is_return: edge.to.stage_index() < node.stage_index(),
                            until: Vec::new(),
                        }
                    });
                add_once(&mut link.labels, edge.spec.label.as_ref());
                add_once(&mut link.until, edge.to.spec().until.as_ref().filter(|_| link.is_return));
            }
        }
        links.into_values().collect()
    }
}
