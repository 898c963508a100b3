//! Pooled connections, replaced when they are lost.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use postgres::error::Severity;

use crate::address::Address;
use crate::connection::Connection;
use crate::schema::Schema;

const CONNECTIONS: u32 = 16;
/// How long a call waits for a connection, and so for a server that is restarting.
const WAIT_FOR_CONNECTION: Duration = Duration::from_secs(15);

struct Connector {
    address: Arc<Address>,
    schema: Schema,
    /// The connection that [`Pool::open`] made to test the address. The pool gets it first.
    first: Mutex<Option<Connection>>,
}

impl r2d2::ManageConnection for Connector {
    type Connection = Connection;
    type Error = io::Error;

    fn connect(&self) -> io::Result<Connection> {
        if let Some(first) = self.first.lock().ok().and_then(|mut first| first.take()) {
            return Ok(first);
        }
        Connection::open(&self.address, &self.schema)
    }

    fn is_valid(&self, connection: &mut Connection) -> io::Result<()> {
        connection.client.check_connection().map_err(describe)
    }

    fn has_broken(&self, connection: &mut Connection) -> bool {
        connection.is_lost || connection.client.is_closed()
    }
}

/// The connections to one server. The option is empty only while this is being dropped.
pub(crate) struct Pool(Option<r2d2::Pool<Connector>>);

impl Pool {
    /// Connects once, so that a wrong address or password is reported at once and in full.
    pub(crate) fn open(address: Arc<Address>, schema: Schema) -> io::Result<Self> {
        let mut connector = Connector { address, schema, first: Mutex::new(None) };
        connector.first = Mutex::new(Some(r2d2::ManageConnection::connect(&connector)?));
        let pool = r2d2::Pool::builder()
            .max_size(CONNECTIONS)
            .min_idle(Some(0))
            .test_on_check_out(false)
            .connection_timeout(WAIT_FOR_CONNECTION)
            .error_handler(Box::new(r2d2::NopErrorHandler))
            .build_unchecked(connector);
        Ok(Self(Some(pool)))
    }

    /// Does `work`, and does it again on another connection if its own turns out to be lost.
    pub(crate) fn run<T>(
        &self,
        mut work: impl FnMut(&mut Connection) -> Result<T, postgres::Error>,
    ) -> io::Result<T> {
        let pool = self.0.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        // A restart leaves every idle connection dead.
        let mut retries = CONNECTIONS;
        loop {
            let mut connection = pool.get().map_err(io::Error::other)?;
            let error = match work(&mut connection) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            connection.is_lost = connection.client.is_closed() || ends_session(&error);
            if !connection.is_lost || retries == 0 {
                return Err(describe(error));
            }
            retries -= 1;
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // Closing a connection blocks on a runtime, which panics on a thread that is driving
        // another, and a caller cannot always choose where the last clone is dropped.
        let pool = self.0.take();
        let _ = thread::Builder::new().spawn(move || drop(pool)).map(thread::JoinHandle::join);
    }
}

fn ends_session(error: &postgres::Error) -> bool {
    match error.as_db_error() {
        Some(error) => matches!(error.parsed_severity(), Some(Severity::Fatal | Severity::Panic)),
        None => error.is_closed() || error.source().is_some_and(|cause| cause.is::<io::Error>()),
    }
}

/// The error with its cause in its message. The driver's own message gives only the kind of failure.
pub(crate) fn describe(error: postgres::Error) -> io::Error {
    let mut text = match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    };
    if text.contains("TLS handshake") {
        text += "; name the server's authority with sslrootcert=FILE, or choose another sslmode";
    }
    io::Error::other(text)
}
