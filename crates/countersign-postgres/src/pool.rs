//! Pooled connections, each with its prepared statements, replaced when they are lost.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Mutex;
use std::time::Duration;
use std::{io, thread};

use postgres::error::Severity;
use postgres::types::ToSql;
use postgres::{Client, Config, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::schema::Schema;

const CONNECTIONS: u32 = 16;
/// How long a call waits for a connection, and so for a server that is restarting.
const WAIT_FOR_CONNECTION: Duration = Duration::from_secs(15);

/// The settings of every connection. Compare-and-append must see what others have committed, and a
/// change may be acknowledged only once the log is flushed. Sequential scans are off because every
/// query has an index, which a plan that was prepared while its table was small would never use.
const SESSION: &str = "
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

pub(crate) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub(crate) struct Connection {
    client: Client,
    schema: Schema,
    statements: HashMap<&'static str, Statement>,
    is_lost: bool,
}

impl Connection {
    fn prepared(&mut self, sql: &'static str) -> Result<Statement, postgres::Error> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(&self.schema.qualify(sql))?;
        self.statements.insert(sql, statement.clone());
        Ok(statement)
    }

    pub(crate) fn query(
        &mut self,
        sql: &'static str,
        parameters: Parameters,
    ) -> Result<Vec<Row>, postgres::Error> {
        let statement = self.prepared(sql)?;
        self.client.query(&statement, parameters)
    }

    /// Runs one statement as a transaction of its own, and counts the rows that it changed.
    pub(crate) fn execute(
        &mut self,
        sql: &'static str,
        parameters: Parameters,
    ) -> Result<u64, postgres::Error> {
        let statement = self.prepared(sql)?;
        self.client.execute(&statement, parameters)
    }

    /// Runs `first` and, if that changed a row, the `rest`, all in one transaction.
    pub(crate) fn execute_then(
        &mut self,
        first: &str,
        rest: &[&str],
        parameters: Parameters,
    ) -> Result<(), postgres::Error> {
        let mut transaction = self.client.transaction()?;
        if transaction.execute(&self.schema.qualify(first), parameters)? > 0 {
            for sql in rest {
                transaction.execute(&self.schema.qualify(sql), parameters)?;
            }
        }
        transaction.commit()
    }
}

struct Connector {
    config: Config,
    tls: MakeRustlsConnect,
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
        let mut client = self.config.connect(self.tls.clone()).map_err(describe)?;
        client.batch_execute(SESSION).map_err(describe)?;
        self.schema.migrate(&mut client)?;
        let schema = self.schema.clone();
        Ok(Connection { client, schema, statements: HashMap::new(), is_lost: false })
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
    pub(crate) fn open(config: Config, tls: MakeRustlsConnect, schema: Schema) -> io::Result<Self> {
        let mut connector = Connector { config, tls, schema, first: Mutex::new(None) };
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
