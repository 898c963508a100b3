//! The store's tables, and the steps that bring a database up to them.

use std::io;

use countersign_store::StoreError;
use postgres::Client;
use postgres::types::Type;

use crate::connection::in_transaction;
use crate::pool::describe;

/// A schema's version is the number of these that it has had. A released one is never edited.
///
/// There are no foreign keys, which would cost every append a check: records and blobs are only
/// written or deleted by a transaction that holds their run's row.
const MIGRATIONS: &[&str] = &[r#"
    CREATE TABLE $schema.runs (
        id text COLLATE "C" PRIMARY KEY,
        key text COLLATE "C",
        revision bigint NOT NULL,
        hash text NOT NULL,
        labels text[] NOT NULL,
        live boolean NOT NULL
    ) WITH (fillfactor = 70);
    CREATE UNIQUE INDEX runs_by_key ON $schema.runs (key) WHERE key IS NOT NULL;
    CREATE INDEX live_runs ON $schema.runs (id) WHERE live;
    CREATE TABLE $schema.records (
        run text COLLATE "C",
        revision bigint,
        line text NOT NULL,
        PRIMARY KEY (run, revision)
    );
    CREATE TABLE $schema.blobs (
        run text COLLATE "C",
        id text COLLATE "C",
        bytes bytea NOT NULL,
        PRIMARY KEY (run, id)
    );
"#];

/// A schema name that is safe to put into SQL.
#[derive(Clone)]
pub(crate) struct Schema(String);

impl Schema {
    pub(crate) fn new(name: &str) -> Result<Self, StoreError> {
        let is_plain = name.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        if is_plain && (1..=63).contains(&name.len()) {
            Ok(Self(name.into()))
        } else {
            Err(StoreError::invalid_name(name, "a schema name is 1 to 63 of a-z, 0-9 and _"))
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.0
    }

    /// Puts the name where `sql` says `$schema`.
    pub(crate) fn qualify(&self, sql: &str) -> String {
        sql.replace("$schema", &format!("\"{}\"", self.0))
    }

    /// Brings the schema up to date. One that is so already needs no right to create anything.
    pub(crate) fn migrate(&self, client: &mut Client) -> io::Result<()> {
        let mut version = self.version(client).map_err(describe)?;
        if version < MIGRATIONS.len() {
            let encoding = client.query_typed_one("SHOW server_encoding", &[]);
            let encoding: String = encoding.and_then(|row| row.try_get(0)).map_err(describe)?;
            if encoding != "UTF8" && encoding != "SQL_ASCII" {
                let problem = format!("the database's encoding is {encoding}; use one in UTF8");
                return Err(io::Error::new(io::ErrorKind::Unsupported, problem));
            }
            version = in_transaction(client, |client| self.upgrade(client)).map_err(describe)?;
        }
        if version > MIGRATIONS.len() {
            let problem = format!(
                "schema {} has version {version}, and this release knows up to version {}; \
                 upgrade Countersign",
                self.0,
                MIGRATIONS.len()
            );
            return Err(io::Error::new(io::ErrorKind::Unsupported, problem));
        }
        Ok(())
    }

    fn version(&self, client: &mut Client) -> Result<usize, postgres::Error> {
        let table = "SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'migrations'";
        if client.query_typed_opt(table, &[(&self.0, Type::TEXT)])?.is_none() {
            return Ok(0);
        }
        let latest = self.qualify("SELECT coalesce(max(version), 0) FROM $schema.migrations");
        let version: i32 = client.query_typed_one(&latest, &[])?.try_get(0)?;
        Ok(usize::try_from(version).unwrap_or(0))
    }

    /// Applies the missing migrations within a transaction, while others who would do so wait.
    fn upgrade(&self, client: &mut Client) -> Result<usize, postgres::Error> {
        let lock = "SELECT pg_advisory_xact_lock(hashtext('countersign'), hashtext($1))";
        client.execute_typed(lock, &[(&self.0, Type::TEXT)])?;
        let version = self.version(client)?;
        if version == 0 {
            // `IF NOT EXISTS` would ask for the right to create schemas even where it exists.
            let schema = "SELECT FROM pg_namespace WHERE nspname = $1";
            if client.query_typed_opt(schema, &[(&self.0, Type::TEXT)])?.is_none() {
                client.batch_execute(&self.qualify("CREATE SCHEMA $schema"))?;
            }
            let table = "CREATE TABLE $schema.migrations (version integer PRIMARY KEY)";
            client.batch_execute(&self.qualify(table))?;
        }
        for (migration, number) in MIGRATIONS.iter().zip(1..).skip(version) {
            let sql = format!("{migration} INSERT INTO $schema.migrations VALUES ({number})");
            client.batch_execute(&self.qualify(&sql))?;
        }
        Ok(version.max(MIGRATIONS.len()))
    }
}
