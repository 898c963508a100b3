//! One caller's transport. No other caller's session exists for it, so a stolen session id is useless.

use std::sync::Arc;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use futures_util::stream::select_all;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;

use super::sessions::{InUse, Sessions};
use crate::batch::{self, Member};
use crate::caller::Caller;
use crate::connection::Connection;

pub struct Endpoint {
    transport: StreamableHttpService<Connection, LocalSessionManager>,
    pub sessions: Sessions,
}

impl Endpoint {
    pub fn new(caller: Caller, config: &StreamableHttpServerConfig) -> Self {
        let sessions = Sessions::new();
        // A token of its own lets this endpoint be closed while the others go on.
        let cancellation = config.cancellation_token.child_token();
        let transport = StreamableHttpService::new(
            move || Ok(Connection::new(caller.clone())),
            sessions.manager.clone(),
            config.clone().with_cancellation_token(cancellation),
        );
        Self { transport, sessions }
    }

    /// Ends its sessions and streams.
    pub fn close(&self) {
        self.transport.config.cancellation_token.cancel();
    }

    pub async fn handle(self: Arc<Self>, request: Parts, body: Body) -> Response {
        let id = session_id(&request.headers).map(str::to_owned);
        let in_use = id.as_deref().and_then(|id| self.sessions.begin_use(id));
        let method = request.method.clone();
        let response = if method == Method::POST {
            self.clone().post(request, body, in_use.as_ref()).await
        } else {
            self.pass_on(request, body).await
        };
        if method == Method::DELETE
            && response.status().is_success()
            && let Some(id) = &id
        {
            self.sessions.forget(id);
        }
        match in_use {
            Some(in_use) if response.status() == StatusCode::OK => response.map(|body| {
                // The stream owns `in_use`, so the session counts as used until the stream ends.
                Body::from_stream(body.into_data_stream().inspect(move |_| {
                    let _owned = &in_use;
                }))
            }),
            _ => response,
        }
    }

    async fn pass_on(&self, request: Parts, body: impl Into<Body>) -> Response {
        self.transport.handle(Request::from_parts(request, body.into())).await.into_response()
    }

    async fn post(
        self: Arc<Self>,
        request: Parts,
        body: Body,
        session: Option<&InUse>,
    ) -> Response {
        let most_bytes = self.transport.config.max_request_body_bytes;
        let Ok(body) = to_bytes(body, most_bytes).await else {
            let text = format!("A body may have at most {most_bytes} bytes.\n");
            return (StatusCode::PAYLOAD_TOO_LARGE, text).into_response();
        };
        if batch::is_batch(&body) {
            return self.post_batch(request, &body, session).await;
        }
        if session.is_none()
            && let Ok(message) = serde_json::from_slice(&body)
            && let Some(takes_batches) = batch::allowed_by(&message)
        {
            // A task of its own sees to it that the session is counted, even if the client hangs up.
            let opening = tokio::spawn(self.open_session(request, body, takes_batches));
            return opening.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response();
        }
        self.pass_on(request, body).await
    }

    async fn open_session(
        self: Arc<Self>,
        request: Parts,
        body: Bytes,
        takes_batches: bool,
    ) -> Response {
        let response = self.pass_on(request, body).await;
        let id = session_id(response.headers()).map(str::to_owned);
        if let Some(id) = id {
            self.sessions.add(&id, takes_batches).await;
        }
        response
    }

    /// Passes each message on as a request of its own, and merges the streams that answer them.
    async fn post_batch(
        &self,
        mut request: Parts,
        body: &[u8],
        session: Option<&InUse>,
    ) -> Response {
        request.headers.remove(header::CONTENT_LENGTH);
        // The transport checks the host and the origin before it refuses an empty body.
        let guarded = self.pass_on(request.clone(), Body::empty()).await;
        if matches!(guarded.status(), StatusCode::FORBIDDEN | StatusCode::NOT_ACCEPTABLE) {
            return guarded;
        }
        if session.is_none() && session_id(&request.headers).is_some() {
            return (StatusCode::NOT_FOUND, "There is no such session.\n").into_response();
        }
        let members = match batch::split(body, session.is_some_and(InUse::takes_batches)) {
            Ok(members) => members,
            Err(refusal) => {
                let json = [(header::CONTENT_TYPE, "application/json")];
                return (StatusCode::BAD_REQUEST, json, refusal.to_string()).into_response();
            }
        };
        let mut streams = Vec::new();
        for member in members {
            let (id, message) = match member {
                Member::Request { id, message } => (Some(id), message),
                Member::Unanswered(message) => (None, message),
                Member::Refused(refusal) => {
                    streams.push(event(&refusal));
                    continue;
                }
            };
            let response = self.pass_on(request.clone(), message.to_string()).await;
            let status = response.status();
            match id {
                Some(_) if status.is_success() => streams.push(response.into_body()),
                None if status.is_success() => {}
                // Nothing is under way yet, so the refusal can stand for the whole batch.
                _ if streams.is_empty() => return response,
                Some(id) => {
                    let why = format!("The request was refused with status {status}.");
                    streams.push(event(&batch::refusal(&id, why)));
                }
                None => {}
            }
        }
        if streams.is_empty() {
            return StatusCode::ACCEPTED.into_response();
        }
        // Each piece of a stream is a whole event, so the streams can be interleaved.
        let events = select_all(streams.into_iter().map(Body::into_data_stream));
        let headers =
            [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-cache")];
        (headers, Body::from_stream(events)).into_response()
    }
}

fn session_id(headers: &HeaderMap) -> Option<&str> {
    headers.get("mcp-session-id")?.to_str().ok()
}

/// A stream with one server-sent event.
fn event(message: &Value) -> Body {
    Body::from(format!("data: {message}\n\n"))
}
