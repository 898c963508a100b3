//! libpq's service files, which give a name to a set of parameters.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use countersign_store::StoreError;

use super::{Variables, is_known, refuse};

/// Where Debian's packages keep the system's file. libpq has this built in.
const SYSTEM_FOLDER: &str = "/etc/postgresql-common";

/// The parameters of `service`, from the user's file or else the system's.
pub(super) fn parameters(
    service: &str,
    variables: Variables<'_>,
    home: Option<&Path>,
) -> Result<Vec<(String, String)>, StoreError> {
    let named = variables("PGSERVICEFILE").map(PathBuf::from);
    let own = named.clone().or(home.map(|home| home.join(".pg_service.conf")));
    let system = PathBuf::from(variables("PGSYSCONFDIR").unwrap_or(SYSTEM_FOLDER.to_owned()));
    for path in own.into_iter().chain([system.join("pg_service.conf")]) {
        let text = match std::fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound && Some(&path) != named.as_ref() => {
                continue;
            }
            Err(error) => {
                return Err(refuse(format!("the service file {path:?} cannot be read: {error}")));
            }
        };
        if let Some(parameters) = section(&text, service, &path)? {
            return Ok(parameters);
        }
    }
    Err(refuse(format!("no service file defines [{service}]; name the file in PGSERVICEFILE")))
}

fn section(
    text: &str,
    service: &str,
    path: &Path,
) -> Result<Option<Vec<(String, String)>>, StoreError> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    let heading = format!("[{service}]");
    if !lines.any(|(line, _)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let mut parameters = Vec::new();
    for (line, number) in lines.take_while(|(line, _)| !line.starts_with('[')) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        match line.split_once('=') {
            Some((name, value)) if is_known(name) && name != "service" => {
                parameters.push((name.to_owned(), value.to_owned()));
            }
            // The line may be a password, so it is not quoted.
            _ => {
                let fault =
                    "is not `parameter=value`, with one of libpq's parameters and no spaces";
                return Err(refuse(format!("line {number} of {path:?} {fault}")));
            }
        }
    }
    Ok(Some(parameters))
}
