//! A tokio service that drives many runs at once, takes a person's approval over HTTP, and serves the
//! MCP tools to outside agents.
//!
//! It listens on loopback, and prints its address, the operator's token and an agent's token.
//!
//! ```text
//! With the operator's token:
//! POST /runs                {"goal": "…", "criteria": ["…"]}    starts and drives a run
//! GET  /waiting                                                 lists what waits for a person
//! POST /runs/ID/TICKET      {"decision": "approve"}             answers as that person
//! GET  /runs/ID                                                 shows the run
//!
//! With the agent's token:
//! /mcp                      the MCP tools, for runs that the agent carries out itself
//! ```

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use countersign::worker::{Waker, WorkerEvent};
use countersign::{
    Activity, Actor, Agents, ContractDraft, Engine, Error, ErrorCode, Evidence, Filter, Flow,
    Reply, Role, StartOptions, Step, StopSignal, Turn, View,
};
use countersign_mcp::{Identity, Server};
use serde_json::{Value, json};
use tokio::runtime::Handle;

/// The owner of the runs that the service's own agents carry out.
const OWN_RUNS: &str = "service";
/// The owner of the runs that an outside agent carries out over MCP.
const GUEST_RUNS: &str = "guest";

#[derive(Clone)]
struct Service {
    /// It sees the runs of both owners.
    engine: Engine,
    waker: Waker,
    operator_token: Arc<str>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let store = std::env::args().nth(1).unwrap_or_else(|| ".countersign".to_owned());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let engine = Engine::open(store)?;
    let _log =
        engine.subscribe(|view| eprintln!("{} is {} in {}", view.run, view.state, view.stage()));

    // The worker finds the runs that are ready, also those that a restart interrupted.
    let stop = StopSignal::new();
    let runtime = Handle::current();
    let worker = engine
        .for_owner(OWN_RUNS)
        .worker()
        .jobs(8)
        .agents(move |_run| agents(&runtime))
        .on_event(log_trouble)
        .stopping_on(&stop);
    let service =
        Service { engine: engine.clone(), waker: worker.waker(), operator_token: new_token() };

    let agent_token = new_token();
    println!("http://{} {} {agent_token}", listener.local_addr()?, service.operator_token);

    let mcp = Server::builder(engine).build()?;
    let mcp_routes = mcp.http(move |request: &Parts| identify(request, &agent_token)).into_router();
    let routes = Router::new()
        .route("/runs", post(start))
        .route("/runs/{id}", get(show))
        .route("/runs/{id}/{ticket}", post(answer))
        .route("/waiting", get(waiting))
        .layer(middleware::from_fn_with_state(service.clone(), authenticate))
        .nest("/mcp", mcp_routes)
        .with_state(service);
    let working = tokio::task::spawn_blocking(move || worker.run());
    let served = tokio::select! {
        served = axum::serve(listener, routes) => served,
        interrupted = tokio::signal::ctrl_c() => interrupted,
    };

    // Both let go of their claims, so the next process can take the runs up at once.
    stop.stop();
    tokio::task::spawn_blocking(move || mcp.shut_down()).await?;
    working.await?;
    Ok(served?)
}

/// The worker calls agents on threads of its own, where they can wait for async code.
fn agents(runtime: &Handle) -> Agents<'static> {
    let for_executor = runtime.clone();
    let for_reviewer = runtime.clone();
    Agents::new()
        .executor(move |turn: &Turn| for_executor.block_on(write(turn)))
        .reviewer(move |turn: &Turn| for_reviewer.block_on(review(turn)))
}

/// A scripted executor. A real one awaits a model, with `turn.prompt_async(..)`.
async fn write(turn: &Turn) -> Reply {
    let goal = turn.view().goal().unwrap_or_default();
    match turn.activity {
        Activity::Plan => Reply::plan([Step::new("write", goal, "A note exists")]),
        Activity::Execute => {
            let mut evidence = Evidence::new("Wrote the note").inline("note", goal);
            for criterion in &turn.due {
                evidence = evidence.met(criterion.clone(), "See the note");
            }
            Reply::Done(evidence)
        }
        _ => Reply::summary("The note is written."),
    }
}

async fn review(_: &Turn) -> Reply {
    Reply::pass("Scripted review.")
}

fn log_trouble(event: WorkerEvent) {
    if let WorkerEvent::Failed { run, error } | WorkerEvent::SetAside { run, error } = event {
        eprintln!("{run}: {error}");
    }
}

fn new_token() -> Arc<str> {
    uuid::Uuid::new_v4().simple().to_string().into()
}

/// Stands for your own login, which is what makes a caller known.
fn has_token(headers: &HeaderMap, token: &str) -> bool {
    headers.get(header::AUTHORIZATION).is_some_and(|value| *value == format!("Bearer {token}"))
}

/// Tells the MCP server who is calling. Their name and their owner are then fixed, whatever they say.
fn identify(request: &Parts, agent_token: &str) -> Option<Identity> {
    if !has_token(&request.headers, agent_token) {
        return None;
    }
    Some(Identity::new(Actor::agent("guest-agent"), GUEST_RUNS))
}

async fn authenticate(State(service): State<Service>, request: Request, next: Next) -> Response {
    if has_token(request.headers(), &service.operator_token) {
        next.run(request).await
    } else {
        StatusCode::UNAUTHORIZED.into_response()
    }
}

impl Service {
    /// The engine blocks on its store, so it is called on a blocking thread.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> countersign::Result<T> + Send + 'static,
    ) -> Result<T, Response> {
        self.engine.unblock(work).await.map_err(|error| refusal(&error))
    }
}

fn refusal(error: &Error) -> Response {
    let status = match error.code() {
        ErrorCode::NotFound => StatusCode::NOT_FOUND,
        ErrorCode::TicketConflict | ErrorCode::Ended => StatusCode::CONFLICT,
        ErrorCode::Io | ErrorCode::Corrupt => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    };
    (status, Json(json!({ "error": error }))).into_response()
}

async fn start(
    State(service): State<Service>,
    Json(contract): Json<ContractDraft>,
) -> Result<Json<Value>, Response> {
    let start = |engine: &Engine| {
        engine.for_owner(OWN_RUNS).start(Flow::robust_task(), contract, StartOptions::interactive())
    };
    let run = service.call(start).await?;
    service.waker.wake(&run);
    Ok(Json(json!({ "run": run.id() })))
}

async fn show(
    State(service): State<Service>,
    Path(id): Path<String>,
) -> Result<Json<View>, Response> {
    service.call(|engine| engine.run(id)?.view()).await.map(Json)
}

async fn waiting(State(service): State<Service>) -> Result<Json<Vec<View>>, Response> {
    let listed = service.call(|engine| engine.list(&Filter::live().awaiting(Role::User))).await?;
    Ok(Json(listed.into_iter().filter_map(|listed| listed.view.ok()).collect()))
}

async fn answer(
    State(service): State<Service>,
    Path((id, ticket)): Path<(String, String)>,
    Json(reply): Json<Value>,
) -> Result<Json<View>, Response> {
    let submit = move |engine: &Engine| {
        let run = engine.run(id)?;
        let operator = Actor::user("operator").authenticated();
        let view = run.submit_json(&operator, &ticket.parse()?, &reply)?;
        Ok((run, view))
    };
    let (run, view) = service.call(submit).await?;
    if view.owner() == Some(OWN_RUNS) {
        service.waker.wake(&run);
    }
    Ok(Json(view))
}
