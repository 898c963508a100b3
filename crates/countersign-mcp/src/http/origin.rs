//! The origins of web pages that may call.

use std::fmt;
use std::str::FromStr;

use axum::http::Uri;
use countersign::{Error, ErrorCode};

/// The origin of a web page, such as `https://app.example`. It stands for exactly one port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin(String);

impl FromStr for Origin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        with_port(text).map(Self).ok_or_else(|| {
            let message = format!("`{text:.200}` is not an origin");
            Error::new(
                ErrorCode::InvalidInput,
                message,
                "Write it as https://HOST or http://HOST:PORT.",
            )
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The origin with its port written out. The transport lets every port pass for one that names none.
fn with_port(text: &str) -> Option<String> {
    let uri: Uri = text.parse().ok()?;
    if uri.path() != "/" {
        return None;
    }
    let scheme = uri.scheme_str()?;
    let usual_port = match scheme {
        "http" => 80,
        "https" => 443,
        _ => return None,
    };
    Some(format!("{scheme}://{}:{}", uri.host()?, uri.port_u16().unwrap_or(usual_port)))
}
