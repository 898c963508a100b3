//! libpq's variables, files and parameters, against servers.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use countersign_postgres::PostgresStore;
use countersign_store::{Head, Store};

use crate::{admin, new_schema, next, setting, share_server, url};

fn connect(url: &str, variables: &[(&str, &str)]) -> Result<PostgresStore, String> {
    let variable = |name: &str| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned())
    };
    PostgresStore::connect_with_variables(url, &new_schema(), variable).map_err(|it| it.to_string())
}

fn port_and_password(url: &str) -> (String, String) {
    let config: postgres::Config = url.parse().unwrap();
    let password = str::from_utf8(config.get_password().unwrap()).unwrap();
    (config.get_ports()[0].to_string(), password.to_owned())
}

#[test]
fn the_variables_alone_can_say_everything() {
    let _server = share_server();
    let (port, password) = port_and_password(&url());
    let variables = [
        ("PGHOSTADDR", "127.0.0.1"),
        ("PGPORT", &port),
        ("PGUSER", "countersign"),
        ("PGPASSWORD", &password),
        ("PGDATABASE", "postgres"),
        ("PGAPPNAME", "by_variables"),
        ("PGCHANNELBINDING", "require"),
        ("PGSSLMAXPROTOCOLVERSION", "TLSv1.2"),
    ];
    let store = connect("postgres://", &variables).unwrap();
    assert_eq!(store.passwords(), [password.as_str()]);
    let sql = "SELECT version FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
               WHERE application_name = 'by_variables'";
    assert_eq!(admin().query_one(sql, &[]).unwrap().get::<_, &str>(0), "TLSv1.2");
}

#[test]
fn a_server_without_tls_is_refused_when_a_variable_requires_it() {
    let _server = share_server();
    let in_clear = setting("COUNTERSIGN_TEST_PGBOUNCER");
    connect(&in_clear, &[]).unwrap();
    let error = connect(&in_clear, &[("PGSSLMODE", "require")]).unwrap_err();
    assert!(error.contains("server does not support TLS"), "{error}");
}

#[test]
fn the_password_file_counts_only_while_it_is_private() {
    let _server = share_server();
    let (port, password) = port_and_password(&url());
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join(".pgpass");
    fs::write(&file, format!("*:1:*:*:wrong\n127.0.0.1:{port}:*:countersign:{password}\n"))
        .unwrap();
    let url = url().replace(&format!(":{password}"), "");
    let variables = [("HOME", home.path().to_str().unwrap())];

    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    assert_eq!(connect(&url, &variables).unwrap().passwords(), [password]);
    connect(&url, &[("PGPASSFILE", file.to_str().unwrap())]).unwrap();
    let error = connect(&url, &[variables[0], ("PGPASSWORD", "wrong")]).unwrap_err();
    assert!(error.contains("password authentication failed"), "{error}");

    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    let error = connect(&url, &variables).unwrap_err();
    assert!(error.contains("chmod 600"), "{error}");
}

#[test]
fn a_client_logs_in_with_its_certificate() {
    let _server = share_server();
    admin()
        .batch_execute("DROP ROLE IF EXISTS holder; CREATE ROLE holder LOGIN IN ROLE countersign")
        .unwrap();
    let url = format!("postgres://holder@127.0.0.1:{}/postgres", port_and_password(&url()).0);
    let certs = setting("COUNTERSIGN_TEST_POSTGRES_CERTS");
    let (certificate, key) = (format!("{certs}/holder.crt"), format!("{certs}/holder.key"));
    let error = connect(&url, &[]).unwrap_err();
    assert!(error.contains("certificate"), "{error}");
    let options = ("PGOPTIONS", "-c role=countersign");
    connect(&url, &[("PGSSLCERT", &certificate), ("PGSSLKEY", &key), options]).unwrap();
}

#[test]
fn several_hosts_are_tried_until_one_is_as_wanted() {
    let _server = share_server();
    let standby = |verb| {
        let done = Command::new(setting("COUNTERSIGN_TEST_POSTGRES_STANDBY")).arg(verb).output();
        let done = done.unwrap();
        assert!(done.status.success(), "{done:?}");
        String::from_utf8(done.stdout).unwrap()
    };
    let (store, schema) = crate::new_store();
    let (standby_port, password) = port_and_password(standby("start").trim());
    let primary_port = port_and_password(&url()).0;
    store.create("late", None, next(&Head::EMPTY, "x").into()).unwrap();
    let reaches_primary = |ports: &[&str], wanted: &str| {
        let hosts: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        let login = format!("postgres://countersign:{password}@{}", hosts.join(","));
        let url = format!("{login}/postgres?target_session_attrs={wanted}");
        let store = PostgresStore::connect_in(&url, &schema).map_err(|it| it.to_string())?;
        Ok::<_, String>(store.read("late", &Head::EMPTY).is_ok())
    };
    for wanted in ["", "read-write", "primary"] {
        assert_eq!(reaches_primary(&[&standby_port, &primary_port], wanted), Ok(true), "{wanted}");
    }
    for wanted in ["read-only", "standby", "prefer-standby"] {
        assert_eq!(reaches_primary(&[&primary_port, &standby_port], wanted), Ok(false), "{wanted}");
    }
    assert_eq!(reaches_primary(&[&standby_port, &primary_port], "any"), Ok(false));
    let error = reaches_primary(&[&standby_port], "primary").unwrap_err();
    assert!(error.contains("is not a primary"), "{error}");
    standby("stop");
    assert_eq!(reaches_primary(&[&standby_port, &primary_port], "prefer-standby"), Ok(true));
}
