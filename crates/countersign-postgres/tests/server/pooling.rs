//! Behind PgBouncer in transaction mode.

use countersign_postgres::PostgresStore;
use countersign_store::{Head, Query, Store, conformance};
use postgres::{Client, NoTls};

use crate::{admin, new_schema, new_store, next, setting, share_server, url};

fn pooler() -> String {
    setting("COUNTERSIGN_TEST_PGBOUNCER")
}

/// Has each append to the store note the value of `expression` in the table `noted`.
fn note_at_each_append(schema: &str, expression: &str) {
    let trigger = format!(
        "CREATE TABLE {schema}.noted (value text);
         CREATE FUNCTION {schema}.note() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN INSERT INTO {schema}.noted VALUES ({expression}); RETURN NEW; END $$;
         CREATE TRIGGER note AFTER INSERT ON {schema}.records
             FOR EACH ROW EXECUTE FUNCTION {schema}.note()"
    );
    admin().batch_execute(&trigger).unwrap();
}

fn noted(schema: &str) -> Vec<String> {
    let rows = admin().query(&format!("SELECT DISTINCT value FROM {schema}.noted"), &[]).unwrap();
    rows.iter().map(|row| row.get(0)).collect()
}

#[test]
fn the_store_conforms() {
    let _server = share_server();
    conformance::run(|| PostgresStore::connect_in(&pooler(), &new_schema()).unwrap());
}

#[test]
fn a_shared_session_is_left_as_it_was_and_its_settings_weaken_no_write() {
    let _server = share_server();
    let single = format!("{}single", pooler().strip_suffix("postgres").unwrap());
    let mut other = Client::connect(&single, NoTls).unwrap();
    other
        .batch_execute(
            "SET synchronous_commit = off; SET default_transaction_isolation = serializable",
        )
        .unwrap();
    let mut session = || -> String {
        let sql = "SELECT concat_ws(' ', pg_backend_pid(),
            (SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings
             WHERE source = 'session' AND name <> 'application_name'),
            (SELECT count(*) FROM pg_prepared_statements),
            (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
            (SELECT count(*) FROM pg_listening_channels()))";
        other.query_typed_one(sql, &[]).unwrap().get(0)
    };
    let before = session();

    let schema = new_schema();
    let store = PostgresStore::connect_in(&single, &schema).unwrap();
    let settings =
        "current_setting('synchronous_commit') || current_setting('transaction_isolation')";
    note_at_each_append(&schema, settings);
    let first = next(&Head::EMPTY, "one");
    store.create("a", None, first.clone().into()).unwrap();
    store.append("a", next(&first.head(), "two").into()).unwrap();
    assert_eq!(store.read("a", &first.head()).unwrap().len(), 1);
    assert_eq!(store.list(&Query::default()).unwrap().len(), 1);
    store.remove("a").unwrap();

    assert_eq!(session(), before);
    assert_eq!(noted(&schema), ["onread committed"]);
}

#[test]
fn only_a_session_of_its_own_has_prepared_statements() {
    let _server = share_server();
    for (parameters, has_prepared) in [("", "true"), ("?pgbouncer=true", "false")] {
        let (_, schema) = new_store();
        note_at_each_append(&schema, "(EXISTS (SELECT FROM pg_prepared_statements))::text");
        let store = PostgresStore::connect_in(&(url() + parameters), &schema).unwrap();
        store.create("a", None, next(&Head::EMPTY, "one").into()).unwrap();
        assert_eq!(noted(&schema), [has_prepared]);
    }
}
