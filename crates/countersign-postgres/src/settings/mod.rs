//! libpq's connection parameters: from the URL, else from a service file, else from `PG*` variables.

mod service_file;
mod url;

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_store::StoreError;

/// Gives the value of an environment variable.
pub(crate) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The parameters that a variable can give.
const WITH_VARIABLE: [(&str, &str); 31] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("client_encoding", "PGCLIENTENCODING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("min_protocol_version", "PGMINPROTOCOLVERSION"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("service", "PGSERVICE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("user", "PGUSER"),
    // Older than `sslmode`, which overrides it.
    ("requiressl", "PGREQUIRESSL"),
];

/// The other parameters that have an effect. `keepalives_retries` is the driver's name for
/// `keepalives_count`, and `pgbouncer` is in the URLs that hosted poolers hand out.
const WITHOUT_VARIABLE: &str = "fallback_application_name keepalives keepalives_count \
    keepalives_idle keepalives_interval keepalives_retries pgbouncer replication sslpassword \
    tcp_user_timeout";

/// These only tune what is never used here, so nothing is lost by passing over them.
const WITHOUT_EFFECT: &str =
    "gssdelegation gsslib krbsrvname max_protocol_version sslcompression sslkeylogfile";

/// The error for settings that cannot be used. It never quotes the URL, since a malformed one hides
/// its password anywhere.
pub(crate) fn refuse(reason: impl Into<String>) -> StoreError {
    StoreError::invalid_name("the PostgreSQL URL, with the PG* variables", reason)
}

fn is_known(name: &str) -> bool {
    WITH_VARIABLE.iter().any(|(known, _)| *known == name)
        || WITHOUT_VARIABLE.split(' ').chain(WITHOUT_EFFECT.split(' ')).any(|known| known == name)
}

/// The value of each parameter that was given in any way.
pub(crate) struct Settings {
    values: BTreeMap<String, String>,
    home: Option<PathBuf>,
}

impl Settings {
    pub(crate) fn gather(url: &str, variables: Variables<'_>) -> Result<Self, StoreError> {
        let variables = |name: &str| variables(name).filter(|value| !value.is_empty());
        let home = variables("HOME").map(PathBuf::from);
        let mut settings = Self { values: BTreeMap::new(), home };

        let in_url = url::parameters(url)?;
        let has_password = url.contains("password=");
        for (name, value) in in_url.into_iter().rev() {
            if name == "ssl" && value == "true" {
                settings.add("sslmode", "require");
            } else if is_known(&name) {
                settings.add(&name, &value);
            } else if has_password {
                // The name could be the tail of a password that holds a `&`.
                return Err(refuse("a parameter is unknown; inside a password, write & as %26"));
            } else {
                return Err(refuse(format!("the parameter `{name}` is unknown, or not supported")));
            }
        }
        if let Some(service) = settings.get("service").map(str::to_owned).or(variables("PGSERVICE"))
        {
            let home = settings.home.as_deref();
            for (name, value) in service_file::parameters(&service, &variables, home)? {
                settings.add(&name, &value);
            }
        }
        for (name, variable) in WITH_VARIABLE {
            if let Some(value) = variables(variable) {
                settings.add(name, &value);
            }
        }
        Ok(settings)
    }

    /// Sets a parameter, unless a source that comes first has done so.
    fn add(&mut self, name: &str, value: &str) {
        let (name, value) = match (name, value) {
            ("requiressl", "0") => return,
            ("requiressl", _) => ("sslmode", "require"),
            ("keepalives_count", _) => ("keepalives_retries", value),
            _ => (name, value),
        };
        self.values.entry(name.to_owned()).or_insert_with(|| value.to_owned());
    }

    /// A parameter's value. An empty one asks for the default.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A parameter's value, which must be one of `choices`.
    pub(crate) fn choice(&self, name: &str, choices: &[&str]) -> Result<Option<&str>, StoreError> {
        match self.get(name) {
            Some(value) if !choices.contains(&value) => {
                Err(refuse(format!("{name} must be one of {}", choices.join(", "))))
            }
            value => Ok(value),
        }
    }

    /// The file that a parameter names or, if there is one, the file at `default` in the home folder.
    pub(crate) fn file(&self, name: &str, default: &str) -> Option<PathBuf> {
        if let Some(named) = self.get(name) {
            return Some(named.into());
        }
        self.home.as_ref().map(|home| home.join(default)).filter(|path| path.exists())
    }
}
