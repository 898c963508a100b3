//! A `postgres://` URL, taken apart so that its password goes to the server and nowhere else.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use countersign_store::StoreError;
use percent_encoding::percent_decode_str;
use postgres::Config;
use postgres::config::{Host, SslMode};

use crate::tls::Verify;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may be silent on the network before its connection counts as lost.
const SILENCE: Duration = Duration::from_secs(30);

pub(crate) struct Address {
    pub(crate) config: Config,
    pub(crate) verify: Verify,
    /// The value of `sslrootcert`.
    pub(crate) roots: Option<String>,
    /// The URL without its password and parameters.
    pub(crate) public: String,
}

/// The error for a URL that cannot be used. It never quotes the URL, since a malformed one hides its password anywhere.
pub(crate) fn refuse(reason: impl Into<String>) -> StoreError {
    StoreError::invalid_name("the PostgreSQL URL", reason)
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, StoreError> {
        let url = url.trim();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(refuse("it must look like postgres://user:password@host:5432/database"));
        }
        let (base, parameters) = url.split_once('?').unwrap_or((url, ""));
        if base.matches('@').count() > 1 || parameters.contains('@') {
            return Err(refuse("inside a name or password, write @ as %40 and ? as %3F"));
        }

        // The driver knows neither `sslrootcert` nor the modes that verify.
        let mut mode = None;
        let mut roots = None;
        let mut rest = Vec::new();
        for parameter in parameters.split('&').filter(|parameter| !parameter.is_empty()) {
            let decode = |value| Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = decode(value),
                Some(("sslrootcert", value)) => roots = decode(value),
                _ => rest.push(parameter),
            }
        }
        let parsed = format!("{base}?{}", rest.join("&")).parse::<Config>();
        let mut config = parsed.map_err(|error| match error.source() {
            // An "unknown option" could be the tail of a password that holds a `&`.
            Some(cause) if !parameters.contains("password") => refuse(cause.to_string()),
            _ => refuse("a parameter is unknown or invalid; inside a password, write & as %26"),
        })?;
        if config.get_hosts().is_empty() {
            return Err(refuse("it names no host"));
        }

        let is_trusted = is_local(&config) && roots.is_none();
        let mode = mode.as_deref().unwrap_or(if is_trusted { "prefer" } else { "verify-full" });
        let (ssl_mode, verify) = tls_policy(mode, roots.as_deref())?;
        config.ssl_mode(ssl_mode);
        fill_defaults(&mut config);
        Ok(Self { public: public_form(&config), config, verify, roots })
    }
}

fn tls_policy(mode: &str, roots: Option<&str>) -> Result<(SslMode, Verify), StoreError> {
    let own_roots = roots.is_some_and(|roots| roots != "system");
    // As in libpq, naming an authority turns on the check of the issuer in the weaker modes too.
    let implied = if own_roots { Verify::Issuer } else { Verify::Nothing };
    Ok(match mode {
        "disable" => (SslMode::Disable, Verify::Nothing),
        "verify-full" => (SslMode::Require, Verify::IssuerAndName),
        // Anyone can get a certificate from a public authority, so only its name means anything.
        "allow" | "prefer" | "require" | "verify-ca" if roots == Some("system") => {
            return Err(refuse("sslrootcert=system needs sslmode=verify-full"));
        }
        "allow" | "prefer" => (SslMode::Prefer, implied),
        "require" => (SslMode::Require, implied),
        "verify-ca" if own_roots => (SslMode::Require, Verify::Issuer),
        "verify-ca" => return Err(refuse("sslmode=verify-ca needs sslrootcert=FILE")),
        _ => {
            let modes = "sslmode must be disable, allow, prefer, require, verify-ca or verify-full";
            return Err(refuse(modes));
        }
    })
}

fn is_local(config: &Config) -> bool {
    let is_local_host = |host: &Host| match host {
        Host::Tcp(name) => {
            name.eq_ignore_ascii_case("localhost")
                || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local_host)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

fn fill_defaults(config: &mut Config) {
    if config.get_password().is_none()
        && let Ok(password) = std::env::var("PGPASSWORD")
    {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("countersign");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(SILENCE);
    }
    config.keepalives_idle(config.get_keepalives_idle().min(SILENCE));
}

fn public_form(config: &Config) -> String {
    let ports = config.get_ports();
    let hosts = config.get_hosts().iter().enumerate().map(|(index, host)| {
        let port = ports.get(index).or(ports.first()).unwrap_or(&5432);
        match host {
            Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
            Host::Tcp(name) => format!("{name}:{port}"),
            #[cfg(unix)]
            Host::Unix(path) => format!("{}:{port}", path.to_string_lossy().replace('/', "%2F")),
        }
    });
    let user = config.get_user().map(|user| format!("{user}@")).unwrap_or_default();
    let database = config.get_dbname().unwrap_or_default();
    format!("postgres://{user}{}/{database}", hosts.collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_form_has_no_password() {
        for url in [
            "postgres://app:s3/cret@localhost/work",
            " postgresql://app:s3%2Fcret@localhost:5432/work?sslmode=require\n",
            "postgres://localhost/work?user=app&password=s3/cret",
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!(address.public, "postgres://app@localhost:5432/work");
            assert_eq!(address.config.get_password(), Some(&b"s3/cret"[..]));
        }
    }

    #[test]
    fn a_malformed_url_is_refused_without_its_password() {
        for url in [
            "host=localhost password=hunter",
            "postgres://app:x@hunter@localhost/work",
            "postgres://app:x?hunter@localhost/work",
            "postgres://app:hunter/work",
            "postgres://localhost/work?password=hunter@hunter",
            "postgres://localhost/work?password=x&hunter=2",
            "postgres://app:hunter@/work",
            "postgres://app:hunter@localhost/work?sslmode=yes",
            "postgres://app:hunter@localhost/work?sslmode=verify-ca",
            "postgres://app:hunter@localhost/work?sslmode=require&sslrootcert=system",
        ] {
            let error = Address::parse(url).err().expect(url);
            assert!(!format!("{error} {error:?}").contains("hunter"), "{error}");
        }
    }

    #[test]
    fn another_machine_is_verified_unless_the_url_says_otherwise() {
        for (rest, mode, verify) in [
            ("localhost/w", SslMode::Prefer, Verify::Nothing),
            ("[::1]/w", SslMode::Prefer, Verify::Nothing),
            ("localhost/w?sslrootcert=ca.pem", SslMode::Require, Verify::IssuerAndName),
            ("db.invalid/w", SslMode::Require, Verify::IssuerAndName),
            ("localhost,db.invalid/w", SslMode::Require, Verify::IssuerAndName),
            ("db.invalid/w?sslmode=disable", SslMode::Disable, Verify::Nothing),
            ("db.invalid/w?sslmode=require", SslMode::Require, Verify::Nothing),
            ("db.invalid/w?sslmode=require&sslrootcert=ca.pem", SslMode::Require, Verify::Issuer),
        ] {
            let address = Address::parse(&format!("postgres://{rest}")).unwrap();
            assert_eq!((address.config.get_ssl_mode(), address.verify), (mode, verify), "{rest}");
        }
    }
}
