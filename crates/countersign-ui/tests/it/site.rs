//! A page mounted in a service, and runs that are moved by hand.

use std::time::Duration;

use axum::Router;
use axum::body::{Body, BodyDataStream, to_bytes};
use axum::http::request::{Builder, Parts};
use axum::http::{Request, StatusCode};
use axum::response::Response;
use countersign::{
    Activity, Actor, ContractDraft, Engine, Evidence, Flow, Reply, Role, Run, StartOptions, Step,
};
use countersign_ui::{LivePage, Login, Visitor};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tower::ServiceExt;

pub const PATH: &str = "/team/runs";

/// The service's own login: the header `who` names a user, an owner's user or an agent.
pub fn login(request: &Parts) -> Option<Visitor> {
    match request.headers.get("who")?.to_str().ok()? {
        "operator" => Some(Visitor::for_all_owners(Actor::user("operator"))),
        "reader" => Some(Visitor::for_all_owners(Actor::agent("reader"))),
        owner => Some(Visitor::new(Actor::user("tenant"), owner)),
    }
}

pub struct Site(Router);

impl Site {
    pub fn of(engine: &Engine) -> Self {
        Self::serving(LivePage::new(engine.clone(), login))
    }

    pub fn serving(page: LivePage<impl Login>) -> Self {
        Self(Router::new().nest(PATH, page.into_router()))
    }

    pub async fn send(&self, request: Builder, body: &str) -> Response {
        self.0.clone().oneshot(request.body(Body::from(body.to_owned())).unwrap()).await.unwrap()
    }

    pub async fn follow_as(&self, who: &str, query: &str) -> Stream {
        let response = self.send(get(&format!("events&{query}")).header("who", who), "").await;
        assert_eq!(response.status(), StatusCode::OK);
        Stream(response.into_body().into_data_stream())
    }

    pub async fn follow(&self, query: &str) -> Stream {
        self.follow_as("operator", query).await
    }

    pub async fn screen_of(&self, run: &Run) -> Screen {
        self.follow(&format!("run={}", run.id())).await.next().await
    }

    /// Makes the move that `fields` describe, on what `screen` shows.
    pub async fn post_as(&self, who: &str, screen: &Screen, fields: Value) -> (StatusCode, Value) {
        let response = self.send(post().header("who", who), &screen.body_of(fields)).await;
        let status = response.status();
        (status, serde_json::from_str(&text_of(response).await).unwrap_or_default())
    }

    pub async fn make(&self, run: &Run, fields: Value) -> Value {
        let (status, answer) = self.post_as("operator", &self.screen_of(run).await, fields).await;
        assert_eq!(status, StatusCode::OK, "{answer}");
        answer
    }
}

pub fn get(query: &str) -> Builder {
    Request::get(format!("{PATH}?{query}")).header("host", "localhost:8000")
}

pub fn post() -> Builder {
    Request::post(PATH).header("host", "localhost:8000").header("content-type", "application/json")
}

pub async fn text_of(response: Response) -> String {
    String::from_utf8(to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap()
}

pub struct Stream(pub BodyDataStream);

impl Stream {
    pub async fn next(&mut self) -> Screen {
        let read = async {
            loop {
                let event = self.0.next().await.expect("the stream has ended").unwrap();
                if let Some(data) = event.strip_prefix(b"data: ") {
                    return serde_json::from_slice::<Screen>(data).unwrap();
                }
            }
        };
        let screen = tokio::time::timeout(Duration::from_secs(120), read).await.expect("no event");
        assert!(!screen.html.contains("which is a bug"), "{}", screen.html);
        screen
    }

    pub async fn until(&mut self, wanted: &str) -> Screen {
        loop {
            let screen = self.next().await;
            if screen.html.contains(wanted) {
                return screen;
            }
        }
    }

    /// The first list for which every run has been read.
    pub async fn whole_list(&mut self) -> Screen {
        self.until(" in all</p>").await
    }
}

#[derive(serde::Deserialize)]
pub struct Screen {
    pub title: String,
    pub html: String,
    pub diff: Option<String>,
}

impl Screen {
    pub fn between(&self, start: &str, end: &str) -> &str {
        let (_, rest) =
            self.html.split_once(start).unwrap_or_else(|| panic!("{start}: {}", self.html));
        rest.split_once(end).unwrap().0
    }

    /// The ids of the runs that have a row in this group of the list.
    pub fn runs_in(&self, group: &str) -> Vec<&str> {
        let rows = self.between(&format!("<section id=\"{group}\">"), "</section>");
        rows.split("<li id=\"run-").skip(1).map(|row| row.split_once('"').unwrap().0).collect()
    }

    pub fn body_of(&self, mut fields: Value) -> String {
        fields["run"] = json!(self.between("data-run=\"", "\""));
        fields["revision"] = json!(self.between("data-revision=\"", "\"").parse::<u64>().unwrap());
        fields["files"] = json!(self.between("data-files=\"", "\""));
        fields.to_string()
    }
}

pub fn contract(goal: &str) -> ContractDraft {
    ContractDraft::new(goal).criterion("It says hello")
}

pub fn start_fix(engine: &Engine, goal: &str) -> Run {
    engine.start(Flow::fix(), contract(goal), StartOptions::interactive()).unwrap()
}

/// Answers the open directive as whoever it is for.
pub fn reply(run: &Run, reply: Reply) {
    let directive = run.view().unwrap().directive.unwrap();
    let actor = match directive.role {
        Role::User => Actor::user("operator"),
        role => Actor::agent(role.as_str()),
    };
    run.submit(&actor, &directive.ticket, reply).unwrap();
}

pub fn reply_json(run: &Run, reply: Value) {
    let directive = run.view().unwrap().directive.unwrap();
    run.submit_json(&Actor::agent(directive.role.as_str()), &directive.ticket, &reply).unwrap();
}

/// Hands in `text` as the greeting, in the work folder if the run has one.
pub fn hand_in(run: &Run, text: &str) {
    let mut evidence = Evidence::new("Wrote it").met("c1", "It reads: hello");
    match run.view().unwrap().work_folder() {
        Some(folder) => std::fs::write(folder.join("greeting"), text).unwrap(),
        None => evidence = evidence.inline("greeting", text),
    }
    reply(run, Reply::Done(evidence));
}

pub fn complete(run: &Run) {
    hand_in(run, "hello\n");
    reply(run, Reply::pass("It holds."));
    assert!(run.view().unwrap().is_complete());
}

/// A run whose result has passed its review, and waits for the user's approval.
pub fn up_for_approval(engine: &Engine, goal: &str) -> Run {
    let run =
        engine.start(Flow::task_breakdown(), contract(goal), StartOptions::interactive()).unwrap();
    loop {
        let directive = run.view().unwrap().directive.unwrap();
        match directive.activity {
            Activity::Plan => reply(&run, Reply::plan([Step::new("s1", "Greet", "It greets")])),
            Activity::Execute => hand_in(&run, "hello\nworld\n"),
            Activity::Review => reply(&run, Reply::pass("It holds.")),
            Activity::Deliver => reply(&run, Reply::summary("It greets.")),
            _ if directive.changed_files().is_empty() => reply(&run, Reply::approve()),
            _ => return run,
        }
    }
}
