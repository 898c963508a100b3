use std::sync::Barrier;
use std::thread;

use countersign_postgres::PostgresStore;
use countersign_store::{Created, Head, Store, StoreError};

use crate::{admin, new_schema, new_store, next, setting, share_server, url};

#[test]
fn many_may_start_at_once_on_an_empty_database() {
    let _server = share_server();
    let (schema, barrier) = (new_schema(), Barrier::new(8));
    let start = || {
        barrier.wait();
        let store = PostgresStore::connect_in(&url(), &schema).unwrap();
        store.create("a", None, next(&Head::EMPTY, "x").into()).unwrap()
    };
    let outcomes = thread::scope(|s| [(); 8].map(|()| s.spawn(start)).map(|t| t.join().unwrap()));
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Created::New).count(), 1);
}

#[test]
fn a_newer_schema_is_refused() {
    let _server = share_server();
    let (_, schema) = new_store();
    admin().batch_execute(&format!("INSERT INTO {schema}.migrations VALUES (99)")).unwrap();
    let error = PostgresStore::connect_in(&url(), &schema).unwrap_err().to_string();
    assert!(error.contains("version 99") && error.contains("upgrade Countersign"), "{error}");
}

#[test]
fn a_schema_name_is_never_sql() {
    let error = PostgresStore::connect_in(&url(), "a\"; SELECT 1; --").unwrap_err();
    assert!(matches!(error, StoreError::InvalidName { .. }), "{error}");
}

#[test]
fn the_password_is_shown_nowhere() {
    let _server = share_server();
    let config: postgres::Config = url().parse().unwrap();
    let password = str::from_utf8(config.get_password().unwrap()).unwrap();
    let (store, _) = new_store();
    let wrong = PostgresStore::connect(&url().replace(password, &format!("{password}x")));
    let absent = PostgresStore::connect(&format!("{}_absent", url()));
    let (wrong, absent) = (wrong.unwrap_err(), absent.unwrap_err());
    assert!(wrong.to_string().contains("password authentication failed"), "{wrong}");
    assert!(absent.to_string().contains("does not exist"), "{absent}");
    let shown = format!("{store:?} {:?} {wrong} {wrong:?} {absent} {absent:?}", store.location());
    assert!(!shown.contains(password), "{shown}");
}

#[test]
fn sslmode_decides_what_is_encrypted_and_verified() {
    let _server = share_server();
    let (certs, schema) = (setting("COUNTERSIGN_TEST_POSTGRES_CERTS"), new_schema());
    // The certificate names `localhost`, and not the address.
    let cases = [
        ("127.0.0.1", "", Ok(true)),
        ("127.0.0.1", "sslmode=disable", Ok(false)),
        ("127.0.0.1", "sslmode=require", Ok(true)),
        ("127.0.0.1", "sslmode=require&sslrootcert=$/other.crt", Err("UnknownIssuer")),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=$/ca.crt", Ok(true)),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=$/other.crt", Err("UnknownIssuer")),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=$/ca.crt", Err("not valid for name")),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=$/server.crt", Err("not valid for name")),
        ("localhost", "sslmode=verify-full&sslrootcert=$/ca.crt", Ok(true)),
        ("localhost", "sslmode=verify-full&sslrootcert=$/server.crt", Ok(true)),
        ("localhost", "sslmode=verify-full&sslrootcert=$/other.crt", Err("UnknownIssuer")),
        ("localhost", "sslmode=verify-full", Err("sslrootcert=FILE")),
        ("localhost", "sslmode=verify-full&sslrootcert=$/absent", Err("cannot be read")),
    ];
    for (index, (host, parameters, expected)) in cases.into_iter().enumerate() {
        let name = format!("{schema}_{index}");
        let (base, parameters) =
            (url().replace("127.0.0.1", host), parameters.replace('$', &certs));
        let url = format!("{base}?hostaddr=127.0.0.1&application_name={name}&{parameters}");
        match (PostgresStore::connect_in(&url, &schema), expected) {
            (Ok(_store), Ok(encrypted)) => {
                let sql = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                           WHERE application_name = $1";
                let ssl: bool = admin().query_one(sql, &[&name]).unwrap().get(0);
                assert_eq!(ssl, encrypted, "{host} {parameters}");
            }
            (Err(error), Err(cause)) if error.to_string().contains(cause) => {}
            (outcome, _) => panic!("{host} {parameters}: {outcome:?}"),
        }
    }
}
