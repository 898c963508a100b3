//! The servers that the settings list.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;

use countersign_store::StoreError;

use crate::settings::{Settings, refuse};

const DEFAULT_PORT: u16 = 5432;
/// Where the builds of PostgreSQL put their socket: those of Linux distributions, and its own.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

#[derive(Clone)]
pub(super) struct Server {
    /// A name, an address, or the folder of a Unix socket.
    pub host: String,
    /// The address to connect to, in place of the host's.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Server {
    pub fn all_in(settings: &Settings) -> Result<Vec<Self>, StoreError> {
        let list = |name| settings.get(name).map_or(Vec::new(), |it| it.split(',').collect());
        let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
        let count = hosts.len().max(addresses.len()).max(1);
        if ![0, count].contains(&hosts.len()) || ![0, count].contains(&addresses.len()) {
            return Err(refuse("host and hostaddr must list the same number of servers"));
        }
        if ports.len() > 1 && ports.len() != count {
            return Err(refuse("port must be one number, or one for each host"));
        }
        let mut servers = Vec::new();
        for index in 0..count {
            let address = match addresses.get(index).copied().unwrap_or_default() {
                "" => None,
                text => Some(text.parse().map_err(|_| refuse("hostaddr must be an IP address"))?),
            };
            let port = match ports.get(index).or(ports.first()).copied().unwrap_or_default() {
                "" => DEFAULT_PORT,
                text => text.parse().map_err(|_| refuse("a port must be a number up to 65535"))?,
            };
            let host = match (hosts.get(index).copied().unwrap_or_default(), address) {
                ("", Some(address)) => IpAddr::to_string(&address),
                ("", None) => default_host().to_owned(),
                (host, _) => host.to_owned(),
            };
            servers.push(Self { host, address, port });
        }
        Ok(servers)
    }

    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.host.starts_with('/')
    }

    /// Whether a connection to it stays on this machine.
    pub fn is_local(&self) -> bool {
        let is_local_host = self.host.starts_with('/')
            || self.host.eq_ignore_ascii_case("localhost")
            || self.host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        is_local_host && self.address.is_none_or(|address| address.is_loopback())
    }

    /// The host under which the password file lists it.
    pub fn name_in_password_file(&self) -> &str {
        if self.is_socket() && self.host == default_host() { "localhost" } else { &self.host }
    }
}

fn default_host() -> &'static str {
    SOCKET_FOLDERS.into_iter().find(|folder| Path::new(folder).is_dir()).unwrap_or("localhost")
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') {
            write!(f, "[{host}]:{port}")
        } else {
            write!(f, "{}:{port}", host.replace('/', "%2F"))
        }
    }
}
