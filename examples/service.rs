//! A tokio service that drives many runs at once, and takes a person's approval over HTTP.
//!
//! It listens on loopback, and prints its address and a token. With those:
//!
//! ```text
//! POST /runs                {"goal": "…", "criteria": ["…"]}    starts and drives a run
//! GET  /waiting                                                 lists what waits for a person
//! POST /runs/ID/TICKET      {"decision": "approve"}             answers as that person
//! GET  /runs/ID                                                 shows the run
//! ```

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use countersign::{
    Activity, Actor, AsyncAgents, ContractDraft, Engine, ErrorCode, Evidence, Filter, Flow, Reply,
    Role, Run, StartOptions, Step, Turn, View,
};
use serde_json::{Value, json};

#[derive(Clone)]
struct Service {
    engine: Engine,
    agents: AsyncAgents,
    token: Arc<str>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let store = std::env::args().nth(1).unwrap_or_else(|| ".countersign".to_owned());
    let service = Service {
        engine: Engine::open(store)?,
        agents: AsyncAgents::new().executor(write).reviewer(review),
        token: uuid::Uuid::new_v4().simple().to_string().into(),
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{} {}", listener.local_addr()?, service.token);
    let _log = service
        .engine
        .subscribe(|view| eprintln!("{} is {} in {}", view.run, view.state, view.stage()));

    // Stored runs do nothing until someone drives them, so a restarted service picks its own up.
    for listed in service.engine.list(&Filter::live())? {
        service.drive(service.engine.run(&listed.run)?);
    }
    let routes = Router::new()
        .route("/runs", post(start))
        .route("/runs/{id}", get(show))
        .route("/runs/{id}/{ticket}", post(answer))
        .route("/waiting", get(waiting))
        .layer(middleware::from_fn_with_state(service.clone(), authenticate))
        .with_state(service);
    Ok(axum::serve(listener, routes).await?)
}

/// A scripted executor. A real one awaits a model, with `turn.prompt(..)`.
async fn write(turn: Turn) -> Reply {
    let goal = turn.view().goal().unwrap_or_default();
    match turn.activity {
        Activity::Plan => Reply::plan([Step::new("write", goal, "A note exists")]),
        Activity::Execute => {
            let evidence = Evidence::new("Wrote the note").inline("note", goal);
            Reply::Done(
                turn.due
                    .iter()
                    .fold(evidence, |evidence, id| evidence.met(id.clone(), "See the note")),
            )
        }
        _ => Reply::summary("The note is written."),
    }
}

async fn review(_: Turn) -> Reply {
    Reply::pass("Scripted review.")
}

impl Service {
    /// Drives `run` in the background, until it ends or waits for a person.
    fn drive(&self, run: Run) {
        let agents = self.agents.clone();
        tokio::spawn(async move {
            run.drive_async(agents).await.inspect_err(|error| eprintln!("{}: {error}", run.id()))
        });
    }

    /// The engine blocks on its store, so it is called on a blocking thread.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(Engine) -> countersign::Result<T> + Send + 'static,
    ) -> Result<T, Response> {
        let engine = self.engine.clone();
        let result = tokio::task::spawn_blocking(move || work(engine))
            .await
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())?;
        result.map_err(|error| {
            let status = match error.code() {
                ErrorCode::NotFound => StatusCode::NOT_FOUND,
                ErrorCode::TicketConflict | ErrorCode::Ended => StatusCode::CONFLICT,
                ErrorCode::Io | ErrorCode::Corrupt => StatusCode::INTERNAL_SERVER_ERROR,
                _ => StatusCode::UNPROCESSABLE_ENTITY,
            };
            (status, Json(json!({ "error": error }))).into_response()
        })
    }
}

/// Stands for your own login, which is what makes the caller a known user.
async fn authenticate(State(service): State<Service>, request: Request, next: Next) -> Response {
    let given = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    if given == Some(&service.token) {
        next.run(request).await
    } else {
        StatusCode::UNAUTHORIZED.into_response()
    }
}

async fn start(
    State(service): State<Service>,
    Json(contract): Json<ContractDraft>,
) -> Result<Json<Value>, Response> {
    let run = service
        .call(|engine| engine.start(Flow::robust_task(), contract, StartOptions::interactive()))
        .await?;
    service.drive(run.clone());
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
    let answer = move |engine: Engine| {
        let run = engine.run(id)?;
        Ok((
            run.submit_json(&Actor::user("operator").authenticated(), &ticket.parse()?, &reply)?,
            run,
        ))
    };
    let (view, run) = service.call(answer).await?;
    service.drive(run);
    Ok(Json(view))
}
