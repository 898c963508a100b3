//! The router. It has one route, and tells requests apart by their query, so that every address in
//! the page is relative and holds behind any prefix or proxy.

use std::fmt;
use std::sync::Arc;

use axum::extract::{FromRequest, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use countersign::worker::Waker;
use countersign::{Engine, Error, ErrorCode, Result, Run, Stop, StopSignal};
use serde::Deserialize;
use serde_json::json;
use tower_http::csrf::CsrfLayer;

use crate::driving::Driving;
use crate::guard::{LOOPBACK_HOSTS, guard};
use crate::listing::Listings;
use crate::moves::MoveRequest;
use crate::screens::Address;
use crate::summary::Summaries;
use crate::{Login, Visitor, stream};

const SHELL: &str = include_str!("../assets/shell.html");

/// Each file's name, type and text.
const ASSETS: [(&str, &str, &str); 6] = [
    ("report.css", "text/css", countersign::html::STYLE),
    ("page.css", "text/css", include_str!("../assets/page.css")),
    ("morph.js", "text/javascript", include_str!("../assets/morph.js")),
    ("comments.js", "text/javascript", include_str!("../assets/comments.js")),
    ("page.js", "text/javascript", include_str!("../assets/page.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// The live page of an engine's runs, on its way to becoming a router.
///
/// By default a request is refused unless its `Host` is a loopback name. A move that another site
/// sends through its reader's browser is always refused.
#[must_use]
pub struct LivePage<L> {
    site: Site,
    login: L,
    hosts: Vec<String>,
}

/// What all requests share.
pub(crate) struct Site {
    engine: Engine,
    pub listings: Listings,
    pub summaries: Summaries,
    pub driving: Driving,
    pub stop: StopSignal,
}

/// The site as one visitor has it.
#[derive(Clone)]
pub(crate) struct Visit {
    pub site: Arc<Site>,
    pub visitor: Visitor,
    /// It sees only the visitor's runs.
    pub engine: Engine,
}

pub(crate) struct Entrance<L> {
    site: Arc<Site>,
    login: L,
}

impl<L: Login> Entrance<L> {
    pub async fn admit(&self, request: &Parts) -> Option<Visit> {
        let visitor = self.login.visitor(request).await?;
        Some(Visit { engine: visitor.engine(&self.site.engine), site: self.site.clone(), visitor })
    }
}

impl<L: Login> LivePage<L> {
    /// The page of `engine`'s runs, for those whom `login` lets in.
    pub fn new(engine: Engine, login: L) -> Self {
        let site = Site {
            engine,
            listings: Listings::default(),
            summaries: Summaries::default(),
            driving: Driving::new(),
            stop: StopSignal::new(),
        };
        Self { site, login, hosts: LOOPBACK_HOSTS.map(str::to_owned).into() }
    }

    /// Also accepts this `Host` header: a name with any port, or `NAME:PORT`.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Lets users hand a run to the worker that `waker` belongs to. Without one, the page only says
    /// that nobody is driving a run.
    pub fn worker(mut self, waker: Waker) -> Self {
        self.site.driving.waker = Some(waker);
        self
    }

    /// Sets how a parallel plan goes on, which no worker can do. `drive` is called on a blocking thread,
    /// and only if the page has a [`worker`](Self::worker). By default it is [`Run::plan_driver`], with the
    /// agents that the run has pinned.
    pub fn plan_driver(
        mut self,
        drive: impl Fn(&Run) -> Result<Stop> + Send + Sync + 'static,
    ) -> Self {
        self.site.driving.drive_plan = Arc::new(drive);
        self
    }

    /// Ends the open streams, the checks of a move that is under way and the plans that the page drives, when `signal` is given. A
    /// graceful shutdown needs that, since a stream never ends by itself.
    pub fn stopping_on(mut self, signal: &StopSignal) -> Self {
        self.site.stop = signal.clone();
        self
    }

    /// A router whose one route is `/`. Nest it at any path.
    pub fn into_router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let hosts: Arc<[String]> = self.hosts.into();
        let route = get(read::<L>)
            .post(make_move::<L>)
            .layer::<_, std::convert::Infallible>(CsrfLayer::new())
            .layer(middleware::from_fn_with_state(hosts, guard));
        let entrance = Entrance { site: Arc::new(self.site), login: self.login };
        Router::new().route("/", route).with_state(Arc::new(entrance))
    }
}

impl<L> fmt::Debug for LivePage<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LivePage").field("hosts", &self.hosts).finish_non_exhaustive()
    }
}

/// What a read is for. With neither field, it is for the shell.
#[derive(Deserialize)]
struct Wanted {
    asset: Option<String>,
    events: Option<String>,
}

async fn read<L: Login>(
    State(entrance): State<Arc<Entrance<L>>>,
    Query(wanted): Query<Wanted>,
    request: Request,
) -> Response {
    if let Some(asset) = wanted.asset {
        return match ASSETS.iter().find(|(name, ..)| *name == asset) {
            Some((_, kind, text)) => {
                ([(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], *text).into_response()
            }
            None => StatusCode::NOT_FOUND.into_response(),
        };
    }
    if wanted.events.is_none() {
        return Html(SHELL).into_response();
    }
    let (request, _) = request.into_parts();
    let Some(visit) = entrance.admit(&request).await else { return unauthorized() };
    match Query::<Address>::try_from_uri(&request.uri) {
        Ok(Query(address)) => stream::follow(entrance, request, visit, address),
        Err(rejection) => rejection.into_response(),
    }
}

async fn make_move<L: Login>(
    State(entrance): State<Arc<Entrance<L>>>,
    request: Request,
) -> Response {
    let (request, body) = request.into_parts();
    let Some(visit) = entrance.admit(&request).await else { return unauthorized() };
    let wanted =
        match Json::<MoveRequest>::from_request(Request::from_parts(request, body), &()).await {
            Ok(Json(wanted)) => wanted,
            Err(rejection) => return rejection.into_response(),
        };
    match entrance.site.engine.unblock(move |_| wanted.make(&visit)).await {
        Ok(made) => Json(made).into_response(),
        Err(error) => refusal(&error),
    }
}

fn unauthorized() -> Response {
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    (StatusCode::UNAUTHORIZED, challenge, "You are not signed in.\n").into_response()
}

fn refusal(error: &Error) -> Response {
    let status = match error.code() {
        ErrorCode::InvalidInput | ErrorCode::LimitExceeded => StatusCode::BAD_REQUEST,
        ErrorCode::NotFound => StatusCode::NOT_FOUND,
        ErrorCode::WrongRole | ErrorCode::SelfReview => StatusCode::FORBIDDEN,
        ErrorCode::Io | ErrorCode::Corrupt => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::CONFLICT,
    };
    let html = crate::templates::explain(error);
    (status, Json(json!({ "code": error.code(), "html": html }))).into_response()
}
