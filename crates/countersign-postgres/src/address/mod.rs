//! Where a store is and how to get in. Its password goes to the server and nowhere else.

mod server;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use countersign_store::StoreError;
use postgres::config::SslMode;
use postgres::{Client, Config};

use self::server::Server;
use crate::password_file;
use crate::pool::describe;
use crate::settings::{Settings, Variables, refuse};
use crate::tls::Tls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may be silent on the network before its connection counts as lost.
const SILENCE: Duration = Duration::from_secs(30);

/// The parameters that the driver reads as libpq does.
const FOR_THE_DRIVER: [&str; 10] = [
    "channel_binding",
    "connect_timeout",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "options",
    "sslnegotiation",
    "tcp_user_timeout",
];

pub(crate) struct Address {
    servers: Vec<Server>,
    is_shuffled: bool,
    /// What a server must be. Each is tried on every server before the next is.
    wanted: &'static [Wanted],
    /// All but the server.
    config: Config,
    password_file: Option<PathBuf>,
    tls: Tls,
    /// Whether the URL says that a pooler is in between.
    pub(crate) is_pooled: bool,
}

/// The values of `target_session_attrs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Wanted {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

impl Address {
    pub(crate) fn new(url: &str, variables: Variables<'_>) -> Result<Self, StoreError> {
        let settings = Settings::gather(url, variables)?;
        let servers = Server::all_in(&settings)?;
        refuse_what_cannot_be_kept(&settings, &servers)?;
        Ok(Self {
            is_shuffled: settings.get("load_balance_hosts") == Some("random"),
            wanted: Wanted::list(&settings, servers.len())?,
            config: driver_config(&settings)?,
            password_file: settings.file("passfile", ".pgpass"),
            tls: Tls::new(&settings, servers.iter().all(Server::is_local))?,
            is_pooled: settings.choice("pgbouncer", &["true", "false"])? == Some("true"),
            servers,
        })
    }

    /// A URL for it, without its password and parameters.
    pub(crate) fn public(&self) -> String {
        let servers: Vec<_> = self.servers.iter().map(Server::to_string).collect();
        format!("postgres://{}@{}/{}", self.user(), servers.join(","), self.database())
    }

    /// The password for each server that has one.
    pub(crate) fn passwords(&self) -> Vec<String> {
        self.servers.iter().filter_map(|server| self.password_for(server).ok()?).collect()
    }

    pub(crate) fn application_name(&self) -> &str {
        self.config.get_application_name().unwrap_or_default()
    }

    fn user(&self) -> &str {
        self.config.get_user().unwrap_or_default()
    }

    fn database(&self) -> &str {
        self.config.get_dbname().unwrap_or_default()
    }

    /// The file is read each time, since passwords are rotated.
    fn password_for(&self, server: &Server) -> Result<Option<String>, String> {
        match (self.config.get_password(), &self.password_file) {
            (Some(password), _) => Ok(Some(String::from_utf8_lossy(password).into_owned())),
            (None, None) => Ok(None),
            (None, Some(path)) => {
                let port = server.port.to_string();
                let wanted = [server.name_in_password_file(), &port, self.database(), self.user()];
                password_file::look_up(path, wanted)
                    .map_err(|error| format!("the password file {path:?} is not used: {error}"))
            }
        }
    }

    /// Connects to the first server that answers and is as wanted.
    pub(crate) fn connect(&self) -> io::Result<Client> {
        let mut servers = self.servers.clone();
        if self.is_shuffled {
            let random = RandomState::new();
            servers.sort_by_key(|server| random.hash_one((&server.host, server.port)));
        }
        let mut faults = Vec::new();
        'search: for wanted in self.wanted {
            faults.clear();
            for server in &servers {
                let password = self.password_for(server);
                let attempt = self.connect_to(server, password.clone().unwrap_or_default());
                let error = match attempt.and_then(|client| wanted.admit(client)) {
                    Ok(Some(client)) => return Ok(client),
                    Ok(None) => {
                        faults.push(format!("{server} is not {}", wanted.in_words()));
                        continue;
                    }
                    Err(error) => error,
                };
                // As in libpq, a server that refuses the user ends the search.
                let is_refused = error.code().is_some_and(|code| code.code().starts_with("28"));
                faults.push(format!("{server}: {}", describe(error)));
                faults.extend(password.err());
                if is_refused {
                    break 'search;
                }
            }
        }
        Err(io::Error::other(faults.join("; ")))
    }

    fn connect_to(
        &self,
        server: &Server,
        password: Option<String>,
    ) -> Result<Client, postgres::Error> {
        let mut config = self.config.clone();
        config.host(&server.host).port(server.port);
        // A Unix socket has no TLS, and libpq ignores `sslmode` there.
        config.ssl_mode(if server.is_socket() { SslMode::Disable } else { self.tls.mode });
        if let Some(address) = server.address {
            config.hostaddr(address);
        }
        if let Some(password) = password {
            config.password(password);
        }
        config.connect(self.tls.connector.clone())
    }
}

impl Wanted {
    fn list(settings: &Settings, servers: usize) -> Result<&'static [Self], StoreError> {
        let choices = ["any", "read-write", "read-only", "primary", "standby", "prefer-standby"];
        Ok(match settings.choice("target_session_attrs", &choices)? {
            Some("read-write") => &[Self::ReadWrite],
            Some("read-only") => &[Self::ReadOnly],
            Some("primary") => &[Self::Primary],
            Some("standby") => &[Self::Standby],
            Some("prefer-standby") => &[Self::Standby, Self::Any],
            // libpq would take a standby, which shows old runs and stores nothing.
            None if servers > 1 => &[Self::ReadWrite],
            _ => &[Self::Any],
        })
    }

    /// Gives `client` back if its server is such a one.
    fn admit(self, mut client: Client) -> Result<Option<Client>, postgres::Error> {
        let sql = match self {
            Self::Any => return Ok(Some(client)),
            Self::ReadWrite => "SELECT current_setting('transaction_read_only') = 'off'",
            Self::ReadOnly => "SELECT current_setting('transaction_read_only') = 'on'",
            Self::Primary => "SELECT NOT pg_is_in_recovery()",
            Self::Standby => "SELECT pg_is_in_recovery()",
        };
        let is_wanted = client.query_typed_one(sql, &[])?.try_get(0)?;
        Ok(if is_wanted { Some(client) } else { None })
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::Any => "usable",
            Self::ReadWrite => "writable",
            Self::ReadOnly => "read-only",
            Self::Primary => "a primary",
            Self::Standby => "a standby",
        }
    }
}

/// Refuses each demand that this store cannot meet, since going on would give less than was asked.
fn refuse_what_cannot_be_kept(settings: &Settings, servers: &[Server]) -> Result<(), StoreError> {
    let has_socket = servers.iter().any(Server::is_socket);
    let has_network = !servers.iter().all(Server::is_socket);
    let gss = settings.choice("gssencmode", &["disable", "prefer", "require"])?;
    // Only SCRAM can bind the channel, so requiring that requires SCRAM.
    let requires_scram = settings.get("channel_binding") == Some("require");
    let is_auth_kept = settings.get("require_auth").is_none_or(|methods| {
        requires_scram && methods.split(',').any(|method| method == "scram-sha-256")
    });
    let fault = if gss == Some("require") && has_network {
        "gssencmode=require needs GSSAPI, which this store lacks; use gssencmode=disable with \
         sslmode=verify-full"
    } else if !is_auth_kept {
        "require_auth can be enforced only as scram-sha-256 with channel_binding=require"
    } else if settings.get("requirepeer").is_some() && has_socket {
        "requirepeer is not supported; put the socket in a folder that only the server can write to"
    } else if settings.get("min_protocol_version").is_some_and(|version| version != "3.0") {
        "min_protocol_version must be 3.0, which is the one that this store speaks"
    } else if settings.choice("replication", &["0", "false", "no", "off"]).is_err() {
        "a replication connection cannot serve a store; leave `replication` out"
    } else {
        return Ok(());
    };
    Err(refuse(fault))
}

fn driver_config(settings: &Settings) -> Result<Config, StoreError> {
    let mut text = String::new();
    for name in FOR_THE_DRIVER {
        if let Some(value) = settings.get(name) {
            text += &format!("{name}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        }
    }
    let mut config = text.parse::<Config>().map_err(|error| match error.source() {
        Some(cause) => refuse(cause.to_string()),
        None => refuse(error.to_string()),
    })?;

    let user = match settings.get("user") {
        Some(user) => user.to_owned(),
        None => whoami::username().map_err(|_| refuse("it names no user"))?,
    };
    config.user(&user).dbname(settings.get("dbname").unwrap_or(&user));
    if let Some(password) = settings.get("password") {
        config.password(password);
    }
    let name = settings.get("application_name").or(settings.get("fallback_application_name"));
    config.application_name(name.unwrap_or("countersign"));
    if settings.get("connect_timeout").is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if settings.get("tcp_user_timeout").is_none() {
        config.tcp_user_timeout(SILENCE);
    }
    if settings.get("keepalives_idle").is_none() {
        config.keepalives_idle(SILENCE);
    }
    Ok(config)
}
