//! The same tools over streamable HTTP, for callers who are identified.

mod endpoint;
mod identity;
mod origin;
mod sessions;
mod tokens;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use rmcp::transport::StreamableHttpServerConfig;

use self::endpoint::Endpoint;
pub use self::identity::{Identify, Identity};
pub use self::origin::Origin;
use self::sessions::LONGEST_SILENCE;
pub use self::tokens::{Token, TokenFile};
use crate::caller::Caller;
use crate::lock;
use crate::server::Shared;

/// How long a session lasts unused, by default. An agent can work on one step for long without a call.
const IDLE_TIME: Duration = Duration::from_secs(2 * 3600);

/// A [`Server`](crate::Server) over HTTP, on its way to becoming a router.
///
/// By default a request is refused unless its `Host` is a loopback name and it has no `Origin`. That
/// keeps a web page from reaching the server through its reader's browser.
#[must_use]
pub struct Http<I> {
    server: Arc<Shared>,
    identify: I,
    config: StreamableHttpServerConfig,
    unauthorized_text: String,
    idle_time: Duration,
    callers: Mutex<Vec<KnownCaller>>,
}

/// A caller who has sent a request.
struct KnownCaller {
    identity: Identity,
    endpoint: Arc<Endpoint>,
    last_request: Instant,
}

impl<I: Identify> Http<I> {
    pub(crate) fn new(server: Arc<Shared>, identify: I) -> Self {
        let largest_input = Caller::local(server.clone()).limits().input_bytes;
        // This leaves room for the largest reply, escaped inside a JSON string.
        let largest_body = largest_input.saturating_mul(4).max(64 << 10);
        let config = StreamableHttpServerConfig::default()
            .enforce_origin_validation()
            .with_max_request_body_bytes(largest_body);
        let unauthorized_text = "Send a credential that this service knows.".to_owned();
        Self {
            server,
            identify,
            config,
            unauthorized_text,
            idle_time: IDLE_TIME,
            callers: Mutex::default(),
        }
    }

    /// Also accepts this `Host` header: a name with any port, or `NAME:PORT`.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.config.allowed_hosts.push(host.into());
        self
    }

    /// Accepts requests from web pages of this origin. Any CORS headers are yours to add.
    pub fn allow_origin(mut self, origin: &Origin) -> Self {
        self.config.allowed_origins.push(origin.to_string());
        self
    }

    /// Sets how long a session lasts with no request and no open stream. The default is two hours,
    /// and the most is twelve. After that its id gets status 404, and the client opens another.
    pub fn idle_time(self, time: Duration) -> Self {
        Self { idle_time: time, ..self }
    }

    /// Sets what a caller who is not identified reads, which should say how to get a credential.
    pub fn unauthorized_text(self, text: impl Into<String>) -> Self {
        Self { unauthorized_text: text.into(), ..self }
    }

    /// A router whose one route is `/`. Nest it at the path that clients are given.
    pub fn into_router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        Router::new().route("/", axum::routing::any(Self::handle)).with_state(Arc::new(self))
    }

    async fn handle(State(http): State<Arc<Self>>, request: Request) -> Response {
        let (mut parts, body) = request.into_parts();
        if let Some(callers) = http.identify.all_callers().await {
            http.close_endpoints(|known| !callers.contains(&known.identity));
        }
        let identity = match http.identify.identify(&parts).await {
            Ok(Some(identity)) => identity,
            Ok(None) => {
                let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
                let text = format!("{}\n", http.unauthorized_text);
                return (StatusCode::UNAUTHORIZED, challenge, text).into_response();
            }
            Err(error) => {
                tracing::warn!("{error}");
                let text = "The server cannot identify its callers. Its own output says why.\n";
                return (StatusCode::SERVICE_UNAVAILABLE, text).into_response();
            }
        };
        // Credentials are taken out, so that nothing further on can log them.
        parts.headers.remove(header::AUTHORIZATION);
        parts.headers.remove(header::COOKIE);
        http.close_endpoints(|known| known.last_request.elapsed() > LONGEST_SILENCE);
        http.expire_sessions().await;
        http.endpoint_for(identity).handle(parts, body).await
    }

    fn close_endpoints(&self, is_over: impl Fn(&KnownCaller) -> bool) {
        for known in lock(&self.callers).extract_if(.., |known| is_over(known)) {
            known.endpoint.close();
        }
    }

    /// Every request does this for every caller, since one who has gone sends none.
    async fn expire_sessions(&self) {
        let endpoints: Vec<_> =
            lock(&self.callers).iter().map(|known| known.endpoint.clone()).collect();
        for endpoint in endpoints {
            endpoint.sessions.expire(self.idle_time).await;
        }
    }

    fn endpoint_for(&self, identity: Identity) -> Arc<Endpoint> {
        let mut callers = lock(&self.callers);
        if let Some(known) = callers.iter_mut().find(|known| known.identity == identity) {
            known.last_request = Instant::now();
            return known.endpoint.clone();
        }
        let caller = Caller::identified(self.server.clone(), identity.clone());
        let endpoint = Arc::new(Endpoint::new(caller, &self.config));
        callers.push(KnownCaller {
            identity,
            endpoint: endpoint.clone(),
            last_request: Instant::now(),
        });
        endpoint
    }
}

impl<I> fmt::Debug for Http<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http")
            .field("hosts", &self.config.allowed_hosts)
            .field("origins", &self.config.allowed_origins)
            .finish_non_exhaustive()
    }
}
