//! What keeps other hosts and sites out, and the browser from running or loading anything but the page's own.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

pub const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Refuses a host that is not among `hosts`, since any site can have its own name resolve to this machine.
pub async fn guard(State(hosts): State<Arc<[String]>>, request: Request, next: Next) -> Response {
    let is_allowed = host_of(&request).is_some_and(|named| {
        let is_named = |host: &String| {
            host.eq_ignore_ascii_case(named.host()) || host.eq_ignore_ascii_case(named.as_str())
        };
        hosts.iter().any(is_named)
    });
    let mut response = if is_allowed {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "The page is not served under this host name.\n").into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// HTTP/2 has the host in the request's address, and HTTP/1 in a header.
fn host_of(request: &Request) -> Option<Authority> {
    match request.headers().get(header::HOST) {
        Some(host) => Authority::try_from(host.as_bytes()).ok(),
        None => request.uri().authority().cloned(),
    }
}
