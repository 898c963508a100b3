//! The same tools over streamable HTTP, for callers who are identified.

mod identity;
mod origin;
mod tokens;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

pub use self::identity::{Identify, Identity};
pub use self::origin::Origin;
pub use self::tokens::{Token, TokenFile};
use crate::caller::Caller;
use crate::connection::Connection;
use crate::lock;
use crate::server::Shared;

/// How long a session outlasts its last request. An agent can work on one step for hours without a call.
const IDLE_SESSION: Duration = Duration::from_secs(12 * 3600);

type Transport = StreamableHttpService<Connection, LocalSessionManager>;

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
    endpoints: Mutex<Vec<Endpoint>>,
}

/// One caller's transport. No other caller's session exists for it, so a stolen session id is useless.
struct Endpoint {
    identity: Identity,
    transport: Transport,
    last_used: Instant,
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
        Self { server, identify, config, unauthorized_text, endpoints: Mutex::default() }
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
            http.close_endpoints(|endpoint| !callers.contains(&endpoint.identity));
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
        http.close_endpoints(|endpoint| endpoint.last_used.elapsed() > IDLE_SESSION);
        http.transport_for(identity).handle(Request::from_parts(parts, body)).await.into_response()
    }

    fn close_endpoints(&self, is_over: impl Fn(&Endpoint) -> bool) {
        for endpoint in lock(&self.endpoints).extract_if(.., |endpoint| is_over(endpoint)) {
            endpoint.transport.config.cancellation_token.cancel();
        }
    }

    fn transport_for(&self, identity: Identity) -> Transport {
        let mut endpoints = lock(&self.endpoints);
        if let Some(endpoint) = endpoints.iter_mut().find(|known| known.identity == identity) {
            endpoint.last_used = Instant::now();
            return endpoint.transport.clone();
        }
        let caller = Caller::identified(self.server.clone(), identity.clone());
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(IDLE_SESSION);
        // A token of its own lets this endpoint be closed while the others go on.
        let cancellation = self.config.cancellation_token.child_token();
        let transport = Transport::new(
            move || Ok(Connection::new(caller.clone())),
            Arc::new(sessions),
            self.config.clone().with_cancellation_token(cancellation),
        );
        endpoints.push(Endpoint {
            identity,
            transport: transport.clone(),
            last_used: Instant::now(),
        });
        transport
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
