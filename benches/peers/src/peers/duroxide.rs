//! duroxide on SQLite, with the settings that make it fastest for this workload.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use countersign_benches::{END, FIRST, Script, Turn};
use duroxide::providers::Provider;
use duroxide::providers::sqlite::SqliteProvider;
use duroxide::runtime::registry::ActivityRegistry;
use duroxide::runtime::{Runtime, RuntimeOptions};
use duroxide::{Client, OrchestrationContext, OrchestrationRegistry};

use super::Routing;

const ORCHESTRATION: &str = "review-loop";
const QUEUE: &str = "replies";
const POOLED_CONNECTIONS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(60);

/// A running duroxide. Its dispatcher never sleeps, so drop it before timing anything else.
pub struct Duroxide {
    store: Arc<SqliteProvider>,
    client: Client,
    runtime: Arc<Runtime>,
    tokio: tokio::runtime::Runtime,
}

impl Duroxide {
    pub fn in_memory() -> Result<Self> {
        Self::on(async { Ok(SqliteProvider::new_in_memory().await?) })
    }

    /// On a database in `folder` that syncs each commit, which by default it does not.
    pub fn synced(folder: &Path) -> Result<Self> {
        Self::on(async {
            let url = format!("sqlite:{}?mode=rwc", folder.join("duroxide.db").display());
            let store = SqliteProvider::new(&url, None).await?;
            let mut held = Vec::new();
            for _ in 0..POOLED_CONNECTIONS {
                let mut connection = store.get_pool().acquire().await?;
                sqlx::query("PRAGMA synchronous = FULL").execute(&mut *connection).await?;
                held.push(connection);
            }
            Ok(store)
        })
    }

    fn on(store: impl Future<Output = Result<SqliteProvider>>) -> Result<Self> {
        let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let store = Arc::new(tokio.block_on(store)?);
        let options = RuntimeOptions {
            dispatcher_min_poll_interval: Duration::ZERO,
            orchestration_concurrency: 1,
            worker_concurrency: 0,
            ..RuntimeOptions::default()
        };
        let runtime = tokio.block_on(Runtime::start_with_options(
            store.clone(),
            ActivityRegistry::builder().build(),
            OrchestrationRegistry::builder().register(ORCHESTRATION, review_loop).build(),
            options,
        ));
        Ok(Self { client: Client::new(store.clone()), store, runtime, tokio })
    }

    /// Starts these runs, and waits until each is at intake.
    pub fn start(&self, runs: &[String]) -> Result<()> {
        self.tokio.block_on(async {
            for run in runs {
                self.client.start_orchestration(run, ORCHESTRATION, "").await?;
            }
            self.expect(runs, 0, FIRST).await
        })
    }

    /// Makes the advance at `index` of the script.
    pub fn advance(&self, run: &str, index: usize, turn: &Turn) -> Result<()> {
        self.tokio.block_on(self.advance_all(&[run.to_owned()], index, turn))
    }

    /// Plays these runs in lock step. Clients that send freely make it back off on a locked database.
    pub fn play(&self, runs: &[String], script: &Script) -> Result<()> {
        self.start(runs)?;
        let mut turns = script.turns.iter().enumerate();
        turns.try_for_each(|(index, turn)| self.tokio.block_on(self.advance_all(runs, index, turn)))
    }

    async fn advance_all(&self, runs: &[String], index: usize, turn: &Turn) -> Result<()> {
        for run in runs {
            self.client.enqueue_event(run, QUEUE, &turn.reply).await?;
        }
        self.expect(runs, index as u64 + 1, turn.next).await
    }

    /// Waits for each run's status to pass the version `seen`. The provider's own call is the
    /// lightest there is: the client's would read the whole history.
    async fn expect(&self, runs: &[String], seen: u64, node: &str) -> Result<()> {
        let started = Instant::now();
        for run in runs {
            let status = loop {
                if let Some((status, _)) = self.store.get_custom_status(run, seen).await? {
                    break status;
                }
                ensure!(started.elapsed() < PATIENCE, "duroxide's {run} never came to {node}");
            };
            ensure!(status.as_deref() == Some(node), "duroxide is at {status:?}, not {node}");
        }
        Ok(())
    }
}

impl Drop for Duroxide {
    fn drop(&mut self) {
        self.tokio.block_on(async {
            self.runtime.clone().shutdown(Some(1000)).await;
            self.store.get_pool().close().await;
        });
    }
}

async fn review_loop(context: OrchestrationContext, _input: String) -> Result<String, String> {
    let ask = async |node: &str| {
        context.set_custom_status(node);
        let reply = context.dequeue_event(QUEUE).await;
        serde_json::from_str::<Routing>(&reply).map_err(|error| error.to_string())
    };
    ask(FIRST).await?;
    let plan = ask("plan").await?;
    ask("review-plan").await?;
    for _ in plan.steps {
        ask("execute").await?;
        while ask("review-step").await?.verdict != "pass" {
            ask("repair-result").await?;
        }
    }
    ask("review-final").await?;
    ask("deliver").await?;
    context.set_custom_status(END);
    Ok(END.to_owned())
}
