//! A flow with its names resolved, and its nodes and edges.

use std::sync::{Arc, OnceLock};

use countersign_budget::Charge;
use countersign_contract::{ContractDraft, Mode, Problems, Refusal, Role};
use foldhash::HashMap;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed, Walker};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::routes::{Place, Routes};
use crate::validate::choices;
use crate::{Activity, EdgeSpec, Exit, FlowSpec, Interrupt, NodeSpec, Stage, Subject};

/// A flow whose names are resolved. It is cheap to clone.
#[derive(Debug, Clone)]
pub struct Flow(Arc<Resolved>);

#[derive(Debug)]
struct Resolved {
    spec: FlowSpec,
    links: Vec<Links>,
    interrupt_targets: Vec<NodeId>,
    by_name: HashMap<Arc<str>, NodeId>,
    /// The shape in each mode. This and the next two are worked out when first needed.
    shapes: [OnceLock<Shape>; 2],
    validation: OnceLock<Result<(), Refusal>>,
    json: OnceLock<Option<Box<RawValue>>>,
}

/// What resolving found out about one node.
#[derive(Debug)]
struct Links {
    name: Arc<str>,
    stage: usize,
    subject: Option<Subject>,
    /// One for each of its edges.
    targets: Vec<Target>,
    can_complete: bool,
}

/// Where an edge leads, and which of the engine's own exits take it.
#[derive(Debug)]
struct Target {
    node: NodeId,
    /// A bit for each [`Exit`], since routing asks at every move.
    exits: u64,
}

const _: () = assert!(Exit::ALL.len() <= u64::BITS as usize);

impl Target {
    fn new(node: NodeId, edge: &EdgeSpec) -> Self {
        let mut exits = 0;
        for &exit in Exit::ALL {
            if edge.on.iter().any(|name| name == exit.as_str()) {
                exits |= 1 << exit as u32;
            }
        }
        Self { node, exits }
    }

    fn is_on(&self, exit: Exit) -> bool {
        self.exits & (1 << exit as u32) != 0
    }
}

/// A node's place in one [`Flow`]. Records name nodes by their text id, never by this.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(crate) usize);

/// A node of a [`Flow`].
#[derive(Debug, Clone, Copy)]
pub struct Node<'a> {
    flow: &'a Resolved,
    id: NodeId,
}

/// An edge of a [`Flow`].
#[derive(Debug, Clone, Copy)]
pub struct Edge<'a> {
    /// The edge as the file gives it.
    pub spec: &'a EdgeSpec,
    /// The node that it leads to.
    pub to: Node<'a>,
}

/// The gates that a flow has in one mode. The ledger holds a run to each of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Shape {
    /// The plan is reviewed.
    pub plan_review: bool,
    /// The user approves the plan.
    pub plan_approval: bool,
    /// Each step is reviewed. Otherwise the engine verifies a step by its checks.
    pub step_review: bool,
    /// The whole result is reviewed. Otherwise the last step's gate is given the whole contract.
    pub final_review: bool,
    /// In a plan of one step, that step's gate is given the whole contract, in place of the final one.
    pub reviews_only_step_once: bool,
    /// The user approves the result.
    pub result_approval: bool,
    /// The coordinator accepts the result.
    pub acceptance: bool,
}

impl Flow {
    /// The outcome that only the ledger can grant.
    pub const COMPLETE: &'static str = "complete";
    /// The outcome of a cancelled run, in every flow.
    pub const CANCELLED: &'static str = "cancelled";

    /// Resolves the names in `spec` and checks nothing else. This is how a pinned flow is read
    /// back, since later rules must not strand an old run.
    #[doc(hidden)]
    pub fn unvalidated(spec: FlowSpec) -> Result<Self, Refusal> {
        let mut problems = Problems::new();
        let flow = Self::resolve(spec, &mut problems);
        problems.finish("the flow").map(|()| flow)
    }

    /// Resolves what it can. An unknown node or stage is reported, and stands for the first one.
    pub(crate) fn resolve(spec: FlowSpec, problems: &mut Problems) -> Self {
        if spec.nodes.is_empty() || spec.stages.is_empty() {
            let place = if spec.nodes.is_empty() { "nodes" } else { "stages" };
            problems.add(
                place,
                "there are none",
                "Start from a copy of a built-in flow, such as `quick-task`.",
            );
        }
        let names = Names::of(&spec, problems);
        let mut links = Vec::new();
        for (index, node) in spec.nodes.iter().enumerate() {
            let stage = names.stage_of(index, problems);
            let mut targets = Vec::new();
            for (at, edge) in node.edges.iter().enumerate() {
                let target = names.target(edge, Place::Edge { node: index, at }, problems);
                targets.push(Target::new(target, edge));
            }
            let possible = node.activity.subjects();
            let subject = match node.subject {
                Some(given) if possible.contains(&given) => Some(given),
                _ => possible.last().copied(),
            };
            let name = node.id.as_str().into();
            links.push(Links { name, stage, subject, targets, can_complete: false });
        }
        let mut interrupt_targets = Vec::new();
        for (at, interrupt) in spec.interrupts.iter().enumerate() {
            interrupt_targets.push(names.target(&interrupt.edge, Place::Interrupt(at), problems));
        }
        let by_name = names.nodes;
        let mut resolved = Resolved {
            spec,
            links,
            interrupt_targets,
            by_name,
            shapes: Default::default(),
            validation: OnceLock::new(),
            json: OnceLock::new(),
        };
        if !resolved.links.is_empty() {
            resolved.find_nodes_that_can_complete();
        }
        Self(Arc::new(resolved))
    }

    /// The flow's name.
    pub fn name(&self) -> &str {
        &self.0.spec.name
    }

    /// What the flow is for.
    pub fn description(&self) -> &str {
        &self.0.spec.description
    }

    /// The flow as its file gives it.
    #[doc(hidden)]
    pub fn spec(&self) -> &FlowSpec {
        &self.0.spec
    }

    /// The node that `id` stands for. The default id is the start.
    #[doc(hidden)]
    pub fn node(&self, id: NodeId) -> Node<'_> {
        Node { flow: &self.0, id }
    }

    /// The node called `name`.
    #[doc(hidden)]
    pub fn find(&self, name: &str) -> Option<Node<'_>> {
        self.0.by_name.get(name).map(|id| self.node(*id))
    }

    /// Every node, the start first.
    #[doc(hidden)]
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'_>> {
        self.0.nodes()
    }

    /// The gates that a run in `mode` can meet.
    #[doc(hidden)]
    pub fn shape(&self, mode: Mode) -> Shape {
        *self.0.shapes[mode as usize].get_or_init(|| Routes::new(self, mode).shape())
    }

    /// What validation found, once it has been done.
    pub(crate) fn validation(&self) -> &OnceLock<Result<(), Refusal>> {
        &self.0.validation
    }

    /// Serializes the flow, for a JSON serializer only. Every run pins it, so the text is made once.
    #[doc(hidden)]
    pub fn serialize_json<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.json.get_or_init(|| serde_json::value::to_raw_value(self).ok()) {
            Some(json) => json.serialize(serializer),
            None => self.serialize(serializer),
        }
    }

    /// The mode of a run for which nothing else names one. Without it, intake asks.
    pub fn default_mode(&self) -> Option<Mode> {
        self.0.spec.default_mode
    }

    /// `draft` as a run of this flow takes it: where a goal suffices, meeting it is the one criterion.
    #[doc(hidden)]
    pub fn with_implied_criterion(&self, draft: ContractDraft) -> ContractDraft {
        if self.0.spec.goal_suffices && draft.goal.is_some() && draft.criteria.is_none() {
            draft.criterion("The goal is met in full, as it is worded.")
        } else {
            draft
        }
    }

    /// Whether the flow sends any notification.
    pub fn notifies(&self) -> bool {
        self.0.spec.notify_end
            || self.nodes().flat_map(Node::edges).any(|edge| edge.spec.notify.is_some())
    }
}

/// Finds nodes and stages by the names that a flow's file uses.
struct Names<'a> {
    spec: &'a FlowSpec,
    nodes: HashMap<Arc<str>, NodeId>,
    stages: HashMap<&'a str, usize>,
}

impl<'a> Names<'a> {
    /// An id that is used twice is reported, and stands for the first node that has it.
    fn of(spec: &'a FlowSpec, problems: &mut Problems) -> Self {
        let mut nodes = HashMap::default();
        for (index, node) in spec.nodes.iter().enumerate() {
            if nodes.contains_key(node.id.as_str()) {
                let message = format!("the id `{}` is used twice", node.id);
                problems.add(format!("nodes[{index}].id"), message, "Rename one of the nodes.");
            } else {
                nodes.insert(Arc::from(node.id.as_str()), NodeId(index));
            }
        }
        let stages = spec.stages.iter().enumerate().map(|(index, stage)| (&*stage.id, index));
        Self { spec, nodes, stages: stages.collect() }
    }

    fn target(&self, edge: &EdgeSpec, place: Place, problems: &mut Problems) -> NodeId {
        if let Some(id) = self.nodes.get(edge.to.as_str()) {
            return *id;
        }
        let hint = choices(&edge.to, self.spec.nodes.iter().map(|node| &*node.id), problems);
        problems.add(format!("{place}.to"), format!("there is no node `{}`", edge.to), hint);
        NodeId(0)
    }

    /// The position of the stage of the node at `index`.
    fn stage_of(&self, index: usize, problems: &mut Problems) -> usize {
        let node = &self.spec.nodes[index];
        if let Some(stage) = self.stages.get(node.stage.as_str()) {
            return *stage;
        }
        let hint = choices(&node.stage, self.spec.stages.iter().map(|stage| &*stage.id), problems);
        let message = format!("the node `{}` is in no stage of this flow", node.id);
        problems.add(format!("nodes[{index}].stage"), message, hint);
        0
    }
}

impl Resolved {
    fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'_>> {
        (0..self.links.len()).map(|index| Node { flow: self, id: NodeId(index) })
    }

    fn find_nodes_that_can_complete(&mut self) {
        let mut graph = DiGraph::<(), (), usize>::default();
        let completion = NodeIndex::new(self.links.len());
        for _ in 0..=self.links.len() {
            graph.add_node(());
        }
        for node in self.nodes() {
            let from = NodeIndex::new(node.id.0);
            for edge in node.edges() {
                graph.add_edge(from, NodeIndex::new(edge.to.id.0), ());
            }
            if node.is_complete_end() {
                graph.add_edge(from, completion, ());
            }
        }
        for index in Dfs::new(Reversed(&graph), completion).iter(Reversed(&graph)).skip(1) {
            self.links[index.index()].can_complete = true;
        }
    }
}

impl<'a> Node<'a> {
    fn links(self) -> &'a Links {
        &self.flow.links[self.id.0]
    }

    /// Its place in the flow.
    pub fn id(self) -> NodeId {
        self.id
    }

    /// Its text id.
    pub fn name(self) -> &'a Arc<str> {
        &self.links().name
    }

    /// The node as the file gives it.
    pub fn spec(self) -> &'a NodeSpec {
        &self.flow.spec.nodes[self.id.0]
    }

    /// What happens here.
    pub fn activity(self) -> Activity {
        self.spec().activity
    }

    /// What it works on, if its activity has a subject.
    pub fn subject(self) -> Option<Subject> {
        self.links().subject
    }

    /// The stage that it belongs to.
    pub fn stage(self) -> &'a Stage {
        &self.flow.spec.stages[self.links().stage]
    }

    /// The position of its stage among the flow's stages.
    pub fn stage_index(self) -> usize {
        self.links().stage
    }

    /// Who acts here in `mode`.
    pub fn role(self, mode: Mode) -> Role {
        match (self.activity(), self.subject(), mode) {
            (Activity::Intake | Activity::Plan, ..)
            | (Activity::Repair, Some(Subject::Plan), _) => Role::Planner,
            (Activity::Execute | Activity::Repair | Activity::Deliver | Activity::Control, ..) => {
                Role::Executor
            }
            (Activity::Review, ..) => Role::Reviewer,
            (Activity::Approve | Activity::Wait, ..) | (Activity::Decide, _, Mode::Interactive) => {
                Role::User
            }
            (Activity::Decide | Activity::Accept, ..) => Role::Coordinator,
            (Activity::Ask, ..) => self.spec().role.unwrap_or(Role::Executor),
            (
                Activity::Check
                | Activity::Mode
                | Activity::Cursor
                | Activity::Resume
                | Activity::End,
                ..,
            ) => Role::Engine,
        }
    }

    /// Whether this is an end that asks the ledger for `complete`.
    pub fn is_complete_end(self) -> bool {
        self.activity() == Activity::End && self.spec().outcome.as_deref() == Some(Flow::COMPLETE)
    }

    /// Whether any path from here leads to such an end. A move to a node with none is giving up.
    pub fn can_complete(self) -> bool {
        self.links().can_complete
    }

    /// Its edges, in the file's order.
    pub fn edges(self) -> impl Iterator<Item = Edge<'a>> {
        let flow = self.flow;
        self.spec()
            .edges
            .iter()
            .zip(&self.links().targets)
            .map(move |(spec, target)| Edge { spec, to: Node { flow, id: target.node } })
    }

    /// Its edges for `exit`, in the order in which they are tried.
    pub fn edges_for(self, exit: Exit) -> impl Iterator<Item = Edge<'a>> {
        let edges = self.edges().zip(&self.links().targets);
        edges.filter(move |(_, target)| target.is_on(exit)).map(|(edge, _)| edge)
    }

    /// The same for an exit by its name, which may be one that only the flow knows.
    pub fn edges_on(self, exit: &str) -> impl Iterator<Item = Edge<'a>> {
        self.edges().filter(move |edge| edge.is_on(exit))
    }

    /// Whether it has an edge for `exit`.
    pub fn handles(self, exit: Exit) -> bool {
        self.links().targets.iter().any(|target| target.is_on(exit))
    }

    /// The exits that the flow named for a `decide`, `ask` or `wait` node, in order.
    pub fn named_exits(self) -> Vec<&'a str> {
        let reserved = self.activity().optional_exits(self.subject());
        let mut seen = std::collections::HashSet::new();
        let all = self.spec().edges.iter().flat_map(|edge| &edge.on).map(String::as_str);
        all.filter(|name| !reserved.iter().any(|exit| exit.as_str() == *name) && seen.insert(*name))
            .collect()
    }

    /// The edges that `interrupt` can take from this node's stage.
    pub fn interrupts(self, interrupt: Interrupt) -> impl Iterator<Item = Edge<'a>> {
        let (flow, stage) = (self.flow, &self.spec().stage);
        let all = flow.spec.interrupts.iter().zip(&flow.interrupt_targets);
        all.filter(move |(spec, _)| spec.from.contains(stage))
            .map(move |(spec, id)| Edge { spec: &spec.edge, to: Node { flow, id: *id } })
            .filter(move |edge| edge.is_on(interrupt.as_str()))
    }

    /// Whether a run in `mode` can leave this node by `edge`.
    pub fn can_take(self, edge: Edge<'_>, mode: Mode) -> bool {
        match (self.activity(), mode) {
            (Activity::Mode, _) => edge.is_on(mode.as_str()),
            (Activity::Decide, Mode::Interactive) => {
                edge.spec.on.iter().any(|exit| exit != Exit::Exhausted.as_str())
            }
            _ => true,
        }
    }
}

impl Edge<'_> {
    /// Whether it leaves by `exit`.
    pub fn is_on(self, exit: &str) -> bool {
        self.spec.on.iter().any(|name| name == exit)
    }

    /// Its changes to the counters, in the order in which they apply.
    pub fn charges(self) -> impl Iterator<Item = Charge> {
        let spends = self.spec.spend.iter().copied().map(Charge::Spend);
        let resets = self.spec.reset.iter().copied().map(Charge::Reset);
        spends.chain(resets).chain(self.spec.grant.iter().copied().map(Charge::Grant))
    }
}

impl PartialEq for Flow {
    fn eq(&self, other: &Self) -> bool {
        self.0.spec == other.0.spec
    }
}

impl Serialize for Flow {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.spec.serialize(serializer)
    }
}

/// Reads a flow that a run pinned, without validating it again. A run does not start on a flow that
/// fails validation, however it was read.
impl<'de> Deserialize<'de> for Flow {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::unvalidated(FlowSpec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
