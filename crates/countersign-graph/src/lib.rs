//! Flows as data: the file format, the graph, its validation, and the projection onto stages.
//!
//! This crate is pure. It says where a run can go. It never sees a reply, and cannot make a run
//! `complete`: the ledger does that.

mod activity;
mod bound;
mod builtin;
mod diagram;
mod flow;
mod prices;
mod projection;
mod routes;
mod spec;
mod validate;
mod walks;

pub use activity::{Activity, Exit, Subject};
pub use bound::CallBound;
pub use flow::{Edge, Flow, Node, NodeId, Shape};
pub use projection::{Position, StageLink, StageProgress, StageState};
pub use spec::{
    CursorMove, EdgeSpec, FlowSpec, Interrupt, InterruptSpec, Layout, NodeSpec, PlanSource,
    ResultField, Stage,
};
