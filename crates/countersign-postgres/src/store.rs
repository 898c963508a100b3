//! The [`Store`] methods, as SQL.

use std::sync::Arc;
use std::{fmt, io};

use countersign_store::{
    Blob, Commit, Created, Head, LIVE, Listing, Location, MAX_RUN_ID_BYTES, Query, Record, Store,
    StoreError, check_blob_id, check_run_id, key_digest,
};
use postgres::Row;
use postgres::types::Type;

use crate::address::Address;
use crate::connection::{Connection, Parameters};
use crate::pool::Pool;
use crate::schema::Schema;

/// The schema that [`PostgresStore::connect`] keeps its tables in.
pub const DEFAULT_SCHEMA: &str = "countersign";

const HEAD: &str = "SELECT revision, hash FROM $schema.runs WHERE id = $1";

/// The run that has the key, and whether the id is taken.
const KEY_AND_ID_IN_USE: &str = "
    SELECT (SELECT id FROM $schema.runs WHERE key = $2),
           EXISTS (SELECT FROM $schema.runs WHERE id = $1)";

const CREATE: &str = "
    WITH run AS (
        INSERT INTO $schema.runs (id, revision, hash, labels, live, key)
        VALUES ($1, $2, $3, $4, $5, $7) ON CONFLICT DO NOTHING RETURNING id
    ), stored AS (
        INSERT INTO $schema.blobs
        SELECT run.id, blob.* FROM run, unnest($8::text[], $9::bytea[]) blob ON CONFLICT DO NOTHING
    )
    INSERT INTO $schema.records SELECT id, $2, $6 FROM run";

const APPEND: &str = "
    WITH run AS (
        UPDATE $schema.runs SET revision = $2, hash = $3, labels = $4, live = $5
        WHERE id = $1 AND revision = $2::bigint - 1 AND hash = $7 RETURNING id
    )
    INSERT INTO $schema.records SELECT id, $2, $6 FROM run";

const APPEND_WITH_BLOBS: &str = "
    WITH run AS (
        UPDATE $schema.runs SET revision = $2, hash = $3, labels = $4, live = $5
        WHERE id = $1 AND revision = $2::bigint - 1 AND hash = $7 RETURNING id
    ), stored AS (
        INSERT INTO $schema.blobs
        SELECT run.id, blob.* FROM run, unnest($8::text[], $9::bytea[]) blob ON CONFLICT DO NOTHING
    )
    INSERT INTO $schema.records SELECT id, $2, $6 FROM run";

const READ: &str = "
    SELECT runs.revision, runs.hash, records.line FROM $schema.runs
    LEFT JOIN $schema.records ON records.run = $1 AND records.revision > $2
    WHERE runs.id = $1 ORDER BY records.revision";

const LIST: &str = "
    SELECT id, revision, labels FROM $schema.runs
    WHERE id > $1 AND id >= $2 AND id < $3 AND labels @> $4 ORDER BY id LIMIT $5";

const LIST_LIVE: &str = "
    SELECT id, revision, labels FROM $schema.runs
    WHERE live AND id > $1 AND id >= $2 AND id < $3 AND labels @> $4 ORDER BY id LIMIT $5";

const BLOB: &str = "
    SELECT (SELECT bytes FROM $schema.blobs WHERE run = $1 AND id = $2)
    FROM $schema.runs WHERE id = $1";

/// A store on a PostgreSQL server. Clones share a pool of up to 16 connections.
#[derive(Clone)]
pub struct PostgresStore {
    pool: Arc<Pool>,
    schema: Schema,
    address: Arc<Address>,
    /// The address and the schema, as they may be shown.
    name: String,
}

impl PostgresStore {
    /// Connects to a `postgres://` URL, and creates or upgrades the schema `countersign`.
    ///
    /// What the URL leaves out comes from the service file, the `PG*` variables and the password
    /// file, as in libpq.
    pub fn connect(url: &str) -> Result<Self, StoreError> {
        Self::connect_in(url, DEFAULT_SCHEMA)
    }

    /// Like [`connect`](Self::connect), in another schema. Each schema is a store of its own.
    pub fn connect_in(url: &str, schema: &str) -> Result<Self, StoreError> {
        Self::connect_with_variables(url, schema, |name| match name {
            "HOME" => std::env::home_dir()?.into_os_string().into_string().ok(),
            _ => std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()),
        })
    }

    /// Like [`connect_in`](Self::connect_in), with `variables` in place of this process's `PG*`
    /// variables and `HOME`. With `|_| None`, the URL alone counts.
    pub fn connect_with_variables(
        url: &str,
        schema: &str,
        variables: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, StoreError> {
        let schema = Schema::new(schema)?;
        let address = Arc::new(Address::new(url, &variables)?);
        let mut name = address.public();
        if schema.name() != DEFAULT_SCHEMA {
            name = format!("{name} (schema {})", schema.name());
        }
        let pool = Pool::open(address.clone(), schema.clone())
            .map_err(|source| StoreError::io(format!("open the store at {name}"), source))?;
        Ok(Self { pool: Arc::new(pool), schema, address, name })
    }

    fn on_run<T>(
        &self,
        verb: &str,
        run: &str,
        work: impl FnMut(&mut Connection) -> Result<T, postgres::Error>,
    ) -> Result<T, StoreError> {
        check_run_id(run)?;
        self.pool.run(work).map_err(|source| self.failed(verb, run, source))
    }

    fn failed(&self, verb: &str, run: &str, source: io::Error) -> StoreError {
        StoreError::io(format!("{verb} run {run:?} at {}", self.name), source)
    }

    /// The error for a write that was refused after an earlier attempt lost its connection. That
    /// attempt may have succeeded and caused the refusal, so the outcome is unknown.
    fn in_doubt(&self, verb: &str, run: &str) -> StoreError {
        let problem = "the connection was lost, and the change may have been stored";
        self.failed(verb, run, io::Error::new(io::ErrorKind::ConnectionAborted, problem))
    }

    fn place(&self, revision: u64) -> String {
        format!("table {}.records, revision {revision}", self.schema.name())
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresStore").field(&self.name).finish()
    }
}

impl Store for PostgresStore {
    fn create(&self, run: &str, key: Option<&str>, first: Commit) -> Result<Created, StoreError> {
        if first.record.previous() != Head::EMPTY {
            return Err(StoreError::conflict(run, 0));
        }
        let new = Columns::of(&first);
        let key = key.map(key_digest);
        // Stays above zero if a write loses its connection before the server answers.
        let mut unanswered = 0;
        let created = self.on_run("create", run, |connection| {
            // A run that makes the insert fail may be removed before the next query, so try again.
            loop {
                for row in connection
                    .query(KEY_AND_ID_IN_USE, &[(&run, Type::TEXT), (&key, Type::TEXT)])?
                {
                    if let Some(existing) = row.try_get(0)? {
                        return Ok(Created::KeyUsed(existing));
                    } else if row.try_get(1)? {
                        return Ok(Created::IdTaken);
                    }
                }
                unanswered += 1;
                let inserted = new.write(connection, CREATE, run, &key)?;
                unanswered -= 1;
                if inserted {
                    return Ok(Created::New);
                }
            }
        })?;
        if created != Created::New && unanswered > 0 {
            return Err(self.in_doubt("create", run));
        }
        Ok(created)
    }

    fn append(&self, run: &str, commit: Commit) -> Result<(), StoreError> {
        let new = Columns::of(&commit);
        let previous = Some(commit.record.previous().hash_hex());
        let sql = if commit.blobs.is_empty() { APPEND } else { APPEND_WITH_BLOBS };
        let mut unanswered = 0;
        let refusal = self.on_run("append to", run, |connection| {
            unanswered += 1;
            let appended = new.write(connection, sql, run, &previous)?;
            unanswered -= 1;
            if appended {
                return Ok(None);
            }
            Ok(Some(match connection.query(HEAD, &[(&run, Type::TEXT)])?.first() {
                Some(row) => StoreError::conflict(run, revision_in(row, 0)?),
                None => StoreError::not_found(run),
            }))
        })?;
        match refusal {
            None => Ok(()),
            Some(_) if unanswered > 0 => Err(self.in_doubt("append to", run)),
            Some(refusal) => Err(refusal),
        }
    }

    fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, StoreError> {
        let found = self.on_run("read", run, |connection| {
            // Most reads find nothing new. The run's own row shows that, without a join.
            if after.revision > 0
                && let Some(row) = connection.query(HEAD, &[(&run, Type::TEXT)])?.first()
                && head_in(row)? == Some(*after)
            {
                return Ok(Some((Some(*after), Vec::new())));
            }
            let revision = bigint(after.revision);
            let rows = connection.query(READ, &[(&run, Type::TEXT), (&revision, Type::INT8)])?;
            let Some(first) = rows.first() else { return Ok(None) };
            let lines = rows.iter().filter_map(|row| row.try_get(2).transpose());
            Ok(Some((head_in(first)?, lines.collect::<Result<Vec<String>, _>>()?)))
        })?;
        let (stored, lines) = found.ok_or_else(|| StoreError::not_found(run))?;
        let mut head = *after;
        let mut records = Vec::with_capacity(lines.len());
        for line in lines {
            let record = Record::parse(line, &head)
                .map_err(|damage| damage.at(run, self.place(head.revision + 1)))?;
            head = record.head();
            records.push(record);
        }
        if stored != Some(head) {
            let place = self.place(head.revision.max(stored.map_or(0, |head| head.revision)));
            let detail = "the journal no longer holds the record that was here before";
            return Err(StoreError::corrupt(run, place, detail));
        }
        Ok(records)
    }

    fn list(&self, query: &Query) -> Result<Vec<Listing>, StoreError> {
        // SQL text cannot hold a NUL. Nor can an id, so what follows one makes no difference.
        let after = query.after.as_deref().and_then(|id| id.split('\0').next()).unwrap_or_default();
        let prefix = query.prefix.as_deref().unwrap_or_default();
        if prefix.contains('\0') {
            return Ok(Vec::new());
        }
        // This sorts after every id that has the prefix, so that the index can be read as a range.
        let past_prefix =
            format!("{prefix}{}", char::MAX.to_string().repeat(MAX_RUN_ID_BYTES / 4 + 1));
        let labels = quote(&query.labels);
        let limit = query.limit.map(bigint);
        let sql = if query.labels.iter().any(|label| label == LIVE) { LIST_LIVE } else { LIST };
        let listings = self.pool.run(|connection| {
            let parameters: Parameters = &[
                (&after, Type::TEXT),
                (&prefix, Type::TEXT),
                (&past_prefix, Type::TEXT),
                (&labels, Type::TEXT_ARRAY),
                (&limit, Type::INT8),
            ];
            connection.query(sql, parameters)?.iter().map(listing_in).collect()
        });
        listings.map_err(|source| StoreError::io(format!("list the runs at {}", self.name), source))
    }

    fn blob(&self, run: &str, id: &str) -> Result<Vec<u8>, StoreError> {
        check_blob_id(id)?;
        let found: Option<Option<Vec<u8>>> = self.on_run("read a blob of", run, |connection| {
            let rows = connection.query(BLOB, &[(&run, Type::TEXT), (&id, Type::TEXT)])?;
            rows.first().map(|row| row.try_get(0)).transpose()
        })?;
        let detail = match found.ok_or_else(|| StoreError::not_found(run))?.map(Blob::new) {
            Some(blob) if blob.id() == id => return Ok(blob.into_bytes()),
            Some(_) => "the blob does not match its digest",
            None => "the blob is missing",
        };
        Err(StoreError::corrupt(
            run,
            format!("table {}.blobs, id {id}", self.schema.name()),
            detail,
        ))
    }

    fn remove(&self, run: &str) -> Result<(), StoreError> {
        // These are separate statements, so that they see an append that the first had to wait for.
        let rest = [
            "DELETE FROM $schema.records WHERE run = $1",
            "DELETE FROM $schema.blobs WHERE run = $1",
        ];
        self.on_run("remove", run, |connection| {
            let first = "DELETE FROM $schema.runs WHERE id = $1";
            connection.execute_then(first, &rest, &[(&run, Type::TEXT)]).map(drop)
        })
    }

    fn location(&self) -> Location {
        Location::Remote(self.name.clone())
    }

    fn passwords(&self) -> Vec<String> {
        self.address.passwords()
    }
}

/// A commit, as the parameters that `CREATE` and the two `APPEND`s share.
struct Columns<'a> {
    revision: i64,
    hash: String,
    labels: Vec<String>,
    live: bool,
    line: &'a str,
    blob_ids: Vec<&'a str>,
    blobs: Vec<&'a [u8]>,
}

impl<'a> Columns<'a> {
    fn of(Commit { record, blobs }: &'a Commit) -> Self {
        let labels = record.labels();
        Self {
            revision: bigint(record.revision()),
            hash: record.head().hash_hex(),
            live: labels.iter().any(|label| label == LIVE),
            labels: quote(&labels),
            line: record.line(),
            blob_ids: blobs.iter().map(Blob::id).collect(),
            blobs: blobs.iter().map(Blob::bytes).collect(),
        }
    }

    /// Whether the record was stored. The `guard` is the key, or the hash to compare.
    fn write(
        &self,
        connection: &mut Connection,
        sql: &'static str,
        run: &str,
        guard: &Option<String>,
    ) -> Result<bool, postgres::Error> {
        let Self { revision, hash, labels, live, line, blob_ids, blobs } = self;
        let all: Parameters = &[
            (&run, Type::TEXT),
            (revision, Type::INT8),
            (hash, Type::TEXT),
            (labels, Type::TEXT_ARRAY),
            (live, Type::BOOL),
            (line, Type::TEXT),
            (guard, Type::TEXT),
            (blob_ids, Type::TEXT_ARRAY),
            (blobs, Type::BYTEA_ARRAY),
        ];
        // `APPEND` has no parameters for blobs.
        let parameters = if sql == APPEND { &all[..7] } else { all };
        Ok(connection.execute(sql, parameters)? == 1)
    }
}

/// Labels are stored as JSON strings, since they may hold a NUL.
fn quote(labels: &[String]) -> Vec<String> {
    labels.iter().map(|label| serde_json::Value::from(label.as_str()).to_string()).collect()
}

fn bigint(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn revision_in(row: &Row, column: usize) -> Result<u64, postgres::Error> {
    Ok(u64::try_from(row.try_get::<_, i64>(column)?).unwrap_or(0))
}

fn head_in(row: &Row) -> Result<Option<Head>, postgres::Error> {
    Ok(Head::from_hex(revision_in(row, 0)?, row.try_get(1)?))
}

fn listing_in(row: &Row) -> Result<Listing, postgres::Error> {
    let run = row.try_get(0)?;
    match labels_in(row) {
        Some(labels) => Ok(Listing { run, revision: revision_in(row, 1)?, labels }),
        // A run whose labels are damaged is still listed, so that it can be found and removed.
        None => Ok(Listing { run, revision: 0, labels: Vec::new() }),
    }
}

fn labels_in(row: &Row) -> Option<Vec<String>> {
    let quoted: Vec<&str> = row.try_get(2).ok()?;
    quoted.into_iter().map(|label| serde_json::from_str(label).ok()).collect()
}
