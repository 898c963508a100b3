//! graph-flow in memory. It validates nothing and keeps no history.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use async_trait::async_trait;
use countersign_benches::{END, FIRST, Script, Turn};
use graph_flow::{
    Context, Graph, GraphBuilder, InMemorySessionStorage, NextAction, Session, SessionStorage,
    Task, TaskResult,
};
use serde_json::Value;

use super::Routing;

const NODES: [&str; 9] = [
    FIRST,
    "plan",
    "review-plan",
    "execute",
    "review-step",
    "repair-result",
    "review-final",
    "deliver",
    END,
];

struct Node(&'static str);

#[async_trait]
impl Task for Node {
    fn id(&self) -> &str {
        self.0
    }

    async fn run(&self, context: Context) -> graph_flow::Result<TaskResult> {
        let reply = || context.get::<Routing>("reply").unwrap_or_default();
        let next = match self.0 {
            "plan" => {
                context.set("left", reply().steps.len())?;
                NextAction::Continue
            }
            "review-step" if reply().verdict != "pass" => NextAction::GoTo("repair-result".into()),
            "review-step" => {
                context.set("left", context.get::<usize>("left").unwrap_or(1) - 1)?;
                NextAction::Continue
            }
            _ => NextAction::Continue,
        };
        Ok(TaskResult::new(None, next))
    }
}

pub struct GraphFlow {
    graph: Graph,
    /// Each advance, with its reply parsed.
    turns: Vec<(Turn, Value)>,
    tokio: tokio::runtime::Runtime,
}

impl GraphFlow {
    pub fn new(script: &Script) -> Result<Self> {
        let add = |graph: GraphBuilder, node| graph.add_task(Arc::new(Node(node)));
        let has_more = |context: &Context| context.get::<usize>("left") != Some(0);
        let graph = NODES
            .into_iter()
            .fold(GraphBuilder::new("review-loop"), add)
            .add_edge(FIRST, "plan")
            .add_edge("plan", "review-plan")
            .add_edge("review-plan", "execute")
            .add_edge("execute", "review-step")
            .add_edge("repair-result", "review-step")
            .add_conditional_edge("review-step", has_more, "execute", "review-final")
            .add_edge("review-final", "deliver")
            .add_edge("deliver", END)
            .build()?;
        let turns = script.turns.iter().map(|turn| Ok((turn.clone(), turn.reply.parse()?)));
        let tokio = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        Ok(Self { graph, turns: turns.collect::<Result<_>>()?, tokio })
    }

    /// Plays one run on replies that were parsed beforehand, as the machine's are.
    pub fn play_typed(&self) -> Result<()> {
        self.play(|_, parsed| Ok(Cow::Borrowed(parsed)))
    }

    /// Plays one run on replies that arrive as JSON.
    pub fn play_json(&self) -> Result<()> {
        self.play(|turn, _| Ok(Cow::Owned(turn.reply.parse()?)))
    }

    /// The session is loaded and saved for each advance, as graph-flow's runner does it.
    fn play(
        &self,
        read: impl for<'a> Fn(&Turn, &'a Value) -> Result<Cow<'a, Value>>,
    ) -> Result<()> {
        self.tokio.block_on(async {
            let storage = InMemorySessionStorage::new();
            storage.save(Session::new_from_task("run".to_owned(), FIRST)).await?;
            for (turn, parsed) in &self.turns {
                let mut session = storage.get("run").await?.context("the session is gone")?;
                self.advance(&mut session, &*read(turn, parsed)?, turn.next).await?;
                storage.save(session).await?;
            }
            Ok(())
        })
    }

    async fn advance(&self, session: &mut Session, reply: &Value, next: &str) -> Result<()> {
        session.context.set("reply", reply)?;
        self.graph.execute_session(session).await?;
        let at = &session.current_task_id;
        ensure!(at == next, "graph-flow is at {at}, not {next}");
        Ok(())
    }
}
