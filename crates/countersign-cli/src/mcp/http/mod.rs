//! The same tools over streamable HTTP, for callers that bear a token.

mod tokens;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

pub use self::tokens::{Token, TokenFile};
use super::call::blocking;
use super::caller::{Caller, Service};
use super::server::Server;

/// An agent can work on one step for hours without a call.
const IDLE_SESSION: Duration = Duration::from_secs(12 * 3600);

type Endpoint = StreamableHttpService<Server, LocalSessionManager>;

struct Gate {
    service: Arc<Service>,
    tokens: TokenFile,
    config: StreamableHttpServerConfig,
    /// Each token has an endpoint of its own, for which no other token's session exists.
    endpoints: Mutex<Vec<(Token, Endpoint)>>,
}

/// Serves `/mcp`. Only loopback and `hosts` pass as Host, and only `origins` as Origin.
pub fn router(
    service: Arc<Service>,
    tokens: TokenFile,
    hosts: Vec<String>,
    origins: Vec<String>,
) -> Router {
    let largest_input = Caller::local(service.clone()).limits().input_bytes;
    let mut config = StreamableHttpServerConfig::default()
        .with_allowed_origins(origins)
        .enforce_origin_validation()
        // Room for the largest reply, escaped inside a JSON string.
        .with_max_request_body_bytes(largest_input.saturating_mul(4).max(64 << 10));
    config.allowed_hosts.extend(hosts);
    let gate = Gate { service, tokens, config, endpoints: Mutex::default() };
    Router::new().route("/mcp", axum::routing::any(admit)).with_state(Arc::new(gate))
}

/// The file is read for each request, so a removed token stops working at once.
async fn admit(State(gate): State<Arc<Gate>>, mut request: Request) -> Response {
    // Taken out, so that nothing further on can log it.
    let credential = request.headers_mut().remove(header::AUTHORIZATION);
    let credential = credential.as_ref().and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, secret)) = credential.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    else {
        return unauthorized();
    };
    let file = gate.tokens.clone();
    let tokens = match blocking(move || file.read()).await {
        Ok(tokens) => tokens,
        Err(error) => {
            crate::output::note(error);
            let text = "The server cannot read its tokens. Its own output says why.\n";
            return (StatusCode::SERVICE_UNAVAILABLE, text).into_response();
        }
    };
    match gate.endpoint_for(&tokens, secret.trim()) {
        Some(endpoint) => endpoint.handle(request).await.into_response(),
        None => unauthorized(),
    }
}

fn unauthorized() -> Response {
    let text = "Send `Authorization: Bearer TOKEN`, with a token from `countersign token add`.\n";
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], text).into_response()
}

impl Gate {
    fn endpoint_for(&self, tokens: &[Token], secret: &str) -> Option<Endpoint> {
        let mut endpoints = self.endpoints.lock().unwrap_or_else(PoisonError::into_inner);
        for (_, removed) in endpoints.extract_if(.., |(token, _)| !tokens.contains(token)) {
            removed.config.cancellation_token.cancel();
        }
        let token = Token::find(tokens, secret)?;
        if let Some((_, endpoint)) = endpoints.iter().find(|(known, _)| known == token) {
            return Some(endpoint.clone());
        }
        let caller = Caller::bearing(self.service.clone(), token.clone());
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(IDLE_SESSION);
        let ends_with_token = self.config.cancellation_token.child_token();
        let endpoint = Endpoint::new(
            move || Ok(Server::new(caller.clone())),
            Arc::new(sessions),
            self.config.clone().with_cancellation_token(ends_with_token),
        );
        endpoints.push((token.clone(), endpoint.clone()));
        Some(endpoint)
    }
}

/// An origin with its port written out, since one without would let every port pass.
pub fn origin(text: &str) -> Result<String, &'static str> {
    let uri = text.parse::<axum::http::Uri>().ok().filter(|uri| uri.path() == "/");
    let whole = uri.and_then(|uri| {
        let (scheme, host) = (uri.scheme_str()?, uri.host()?);
        let usual =
            [("http", 80), ("https", 443)].into_iter().find(|(known, _)| *known == scheme)?.1;
        Some(format!("{scheme}://{host}:{}", uri.port_u16().unwrap_or(usual)))
    });
    whole.ok_or("write it as https://HOST or http://HOST:PORT")
}
