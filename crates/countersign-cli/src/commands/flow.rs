//! `flow list`, `show`, `check` and `graph`.

use clap::{Subcommand, ValueEnum};
use countersign::{Flow, Result, files};
use serde::Serialize;
use serde_json::json;

use crate::context::Context;
use crate::exit::Exit;
use crate::output::{count, line, table};

#[derive(Debug, Subcommand)]
pub enum FlowCommand {
    /// List the built-in flows
    List,
    /// Print a flow's file, to read or to copy from
    Show {
        /// A built-in flow or a flow file
        flow: String,
    },
    /// Report all that is wrong with a flow, or the most agent calls that it can make
    Check {
        /// A built-in flow or a flow file
        flow: String,
        /// The steps in the plan, for the count of calls
        #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
        steps: u32,
    },
    /// Draw a flow
    Graph {
        /// A built-in flow or a flow file
        flow: String,
        /// The diagram's language
        #[arg(long, value_enum, default_value_t = Format::Mermaid)]
        format: Format,
    },
}

#[derive(Debug, Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Mermaid,
    Dot,
}

impl FlowCommand {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::List => list(context)?,
            Self::Show { flow } => show(context, &flow)?,
            Self::Check { flow, steps } => check(context, &flow, steps as usize)?,
            Self::Graph { flow, format } => graph(context, &flow, format)?,
        }
        Ok(Exit::Done)
    }
}

fn list(context: &Context) -> Result<()> {
    let mut flows = Vec::new();
    let mut rows = Vec::new();
    for flow in Flow::BUILT_IN.iter().filter_map(|name| Flow::built_in(name)) {
        flows.push(json!({ "name": flow.name(), "description": flow.description() }));
        rows.push([flow.name().to_owned(), line(flow.description(), 200)]);
    }
    context.out.show(&json!({ "flows": flows }), || table(&rows))
}

fn show(context: &Context, flow: &str) -> Result<()> {
    let source = files::read_flow_source(flow, &context.project()?.config()?.limits)?;
    context.out.show(&json!({ "flow": flow, "source": source }), || source)
}

fn check(context: &Context, flow: &str, steps: usize) -> Result<()> {
    let config = context.project()?.config()?;
    let flow = files::read_flow(flow, &config.limits)?;
    let bound = match config.agents.examiner {
        Some(_) => flow.most_agent_calls_with_examiner(steps, &config.budgets),
        None => flow.most_agent_calls(steps, &config.budgets),
    };
    let value =
        json!({ "flow": flow.name(), "ok": true, "steps": steps, "most_agent_calls": bound });
    context.out.show(&value, || {
        let name = line(flow.name(), 80);
        let steps = count(steps, "step");
        format!("The flow `{name}` is sound.\nAn autonomous run of {steps} makes {bound}.")
    })
}

fn graph(context: &Context, flow: &str, format: Format) -> Result<()> {
    let flow = files::read_flow(flow, &context.project()?.config()?.limits)?;
    let graph = match format {
        Format::Mermaid => flow.to_mermaid(),
        Format::Dot => flow.to_dot(),
    };
    context.out.show(&json!({ "flow": flow.name(), "format": format, "graph": graph }), || graph)
}
