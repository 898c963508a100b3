//! One connection, which is either a server's session of its own or goes through a pooler.
//!
//! A pooler in transaction mode lends a server's session for one transaction at a time. There, nothing
//! may outlast a transaction: no prepared statement and no setting.

use std::collections::HashMap;
use std::io;

use postgres::types::{ToSql, Type};
use postgres::{Client, Row, Statement};

use crate::address::Address;
use crate::pool::describe;
use crate::schema::Schema;

/// Whether this session was started by our own start-up message. A pooler starts its sessions itself,
/// and gives them a client's name afterwards, with `SET`.
const IS_OWN_SESSION: &str = "
    SELECT source = 'client' AND reset_val = $1 FROM pg_settings WHERE name = 'application_name'";

/// The settings of a session of our own. Compare-and-append must see what others have committed, and a
/// change may be acknowledged only once the log is flushed. Sequential scans are off because every
/// query has an index, which a plan that was prepared while its table was small would never use.
const SESSION: &str = "
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

/// What a write needs of those settings, for one transaction.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'";

/// Each value comes with its type, so that a statement can be sent without being prepared first.
pub(crate) type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

pub(crate) struct Connection {
    pub(crate) client: Client,
    pub(crate) is_lost: bool,
    schema: Schema,
    /// There are none behind a pooler.
    prepared: Option<HashMap<&'static str, Statement>>,
}

impl Connection {
    pub(crate) fn open(address: &Address, schema: &Schema) -> io::Result<Self> {
        let mut client = address.connect()?;
        let mut prepared = None;
        if !address.is_pooled && is_own_session(&mut client, address).map_err(describe)? {
            client.batch_execute(SESSION).map_err(describe)?;
            prepared = Some(HashMap::new());
        }
        schema.migrate(&mut client)?;
        Ok(Self { client, is_lost: false, schema: schema.clone(), prepared })
    }

    /// The statement, unless this connection may prepare none.
    fn prepare(
        &mut self,
        sql: &'static str,
        parameters: Parameters,
    ) -> Result<Option<Statement>, postgres::Error> {
        let Some(prepared) = &mut self.prepared else { return Ok(None) };
        if !prepared.contains_key(sql) {
            let types: Vec<_> = parameters.iter().map(|(_, kind)| kind.clone()).collect();
            prepared.insert(sql, self.client.prepare_typed(&self.schema.qualify(sql), &types)?);
        }
        Ok(prepared.get(sql).cloned())
    }

    /// Runs a statement that only reads.
    pub(crate) fn query(
        &mut self,
        sql: &'static str,
        parameters: Parameters,
    ) -> Result<Vec<Row>, postgres::Error> {
        match self.prepare(sql, parameters)? {
            Some(statement) => self.client.query(&statement, &values_of(parameters)),
            None => self.client.query_typed(&self.schema.qualify(sql), parameters),
        }
    }

    /// Runs one statement as a transaction of its own, and counts the rows that it changed.
    pub(crate) fn execute(
        &mut self,
        sql: &'static str,
        parameters: Parameters,
    ) -> Result<u64, postgres::Error> {
        match self.prepare(sql, parameters)? {
            Some(statement) => self.client.execute(&statement, &values_of(parameters)),
            None => self.execute_then(sql, &[], parameters),
        }
    }

    /// Runs `first` and, if that changed a row, the `rest`, all in one transaction. It counts the rows
    /// that `first` changed.
    pub(crate) fn execute_then(
        &mut self,
        first: &str,
        rest: &[&str],
        parameters: Parameters,
    ) -> Result<u64, postgres::Error> {
        in_transaction(&mut self.client, |client| {
            let changed = client.execute_typed(&self.schema.qualify(first), parameters)?;
            if changed > 0 {
                for sql in rest {
                    client.execute_typed(&self.schema.qualify(sql), parameters)?;
                }
            }
            Ok(changed)
        })
    }
}

fn is_own_session(client: &mut Client, address: &Address) -> Result<bool, postgres::Error> {
    client.query_typed_one(IS_OWN_SESSION, &[(&address.application_name(), Type::TEXT)])?.try_get(0)
}

fn values_of<'a>(parameters: Parameters<'a>) -> Vec<&'a (dyn ToSql + Sync)> {
    parameters.iter().map(|(value, _)| *value).collect()
}

/// Does `work` in a transaction that is durable once it is acknowledged, whatever the session's settings.
pub(crate) fn in_transaction<T>(
    client: &mut Client,
    work: impl FnOnce(&mut Client) -> Result<T, postgres::Error>,
) -> Result<T, postgres::Error> {
    match client.batch_execute(BEGIN).and_then(|()| work(client)) {
        Ok(value) => client.batch_execute("COMMIT").map(|()| value),
        Err(error) => {
            // This fails only on a connection that is lost, which ends the transaction too.
            _ = client.batch_execute("ROLLBACK");
            Err(error)
        }
    }
}
