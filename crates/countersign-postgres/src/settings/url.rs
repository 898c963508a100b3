//! A `postgres://` URL, taken apart as libpq does.

use countersign_store::StoreError;
use percent_encoding::percent_decode_str;

use super::refuse;

/// The parameters that `url` gives, in order. A later one overrides an earlier one.
pub(super) fn parameters(url: &str) -> Result<Vec<(String, String)>, StoreError> {
    let url = url.trim();
    let Some(rest) = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://")) else {
        return Err(refuse("it must look like postgres://user:password@host:5432/database"));
    };
    let (base, query) = rest.split_once('?').unwrap_or((rest, ""));
    if base.matches('@').count() > 1 || query.contains('@') {
        return Err(refuse("inside a name or password, write @ as %40 and ? as %3F"));
    }
    let (credentials, place) = base.split_once('@').unwrap_or(("", base));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (servers, database) = place.split_once('/').unwrap_or((place, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let mut parameters = Vec::new();
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    for (name, value) in parts {
        if !value.is_empty() {
            parameters.push((name.to_owned(), decode(value)?));
        }
    }
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let Some((name, value)) = parameter.split_once('=') else {
            return Err(refuse("a parameter has no value; inside a password, write & as %26"));
        };
        parameters.push((decode(name)?, decode(value)?));
    }
    Ok(parameters)
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.strip_prefix(':').unwrap_or(rest)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

fn decode(text: &str) -> Result<String, StoreError> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(refuse("it is not UTF-8 once it is decoded; write % as %25")),
    }
}
