use postgres::config::SslMode;

use super::{Address, Wanted};

fn address(url: &str, variables: &[(&str, &str)]) -> Result<Address, String> {
    let variable = |name: &str| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned())
    };
    Address::new(url, &variable).map_err(|error| format!("{error} {error:?}"))
}

#[test]
fn the_public_form_has_no_password() {
    for url in [
        "postgres://app:s3/cret@localhost/work",
        " postgresql://app:s3%2Fcret@localhost:5432/work?sslmode=require\n",
        "postgres://localhost/work?user=app&password=s3/cret",
    ] {
        let address = address(url, &[]).unwrap();
        assert_eq!(address.public(), "postgres://app@localhost:5432/work");
        assert_eq!(address.passwords(), ["s3/cret"]);
    }
}

#[test]
fn a_malformed_url_is_refused_without_its_password() {
    for url in [
        "host=localhost password=hunter",
        "postgres://app:x@hunter@localhost/work",
        "postgres://app:x?hunter@localhost/work",
        "postgres://app:hunter/work",
        "postgres://localhost/work?password=hunter@hunter",
        "postgres://localhost/work?password=x&hunter=2",
        "postgres://app:hunter@localhost/work?sslmode=yes",
        "postgres://app:hunter@localhost/work?sslmode=verify-ca",
        "postgres://app:hunter@localhost/work?sslmode=require&sslrootcert=system",
        "postgres://app:hunter@a,b/work?port=1,2,3",
    ] {
        let error = address(url, &[]).err().expect(url);
        assert!(!error.contains("hunter"), "{error}");
    }
}

#[test]
fn the_url_comes_before_the_service_and_the_service_before_the_variables() {
    let folder = tempfile::tempdir().unwrap();
    let services =
        "\u{feff}[other]\r\nbad line\r\n[work]\r\n# Ours\r\n port=1\r\nuser=service\r\n[next]\r\n";
    std::fs::write(folder.path().join(".pg_service.conf"), services).unwrap();
    let variables = [
        ("HOME", folder.path().to_str().unwrap()),
        ("PGHOST", "variable.invalid"),
        ("PGPORT", "2"),
        ("PGUSER", "variable"),
        ("PGDATABASE", "data"),
        ("PGAPPNAME", ""),
    ];
    for (url, public) in [
        ("postgres://", "postgres://variable@variable.invalid:2/data"),
        ("postgres://[::1]/x", "postgres://variable@[::1]:2/x"),
        ("postgres://?service=work", "postgres://service@variable.invalid:1/data"),
        ("postgres://u@h:3?service=work&port=4", "postgres://u@h:4/data"),
        ("postgres://a:7,b/x", "postgres://variable@a:7,b:5432/x"),
        ("postgres:///x?host=/run/db", "postgres://variable@%2Frun%2Fdb:2/x"),
    ] {
        assert_eq!(address(url, &variables).unwrap().public(), public);
    }
    for (service, fault) in [("other", "line 2 of"), ("absent", "defines [absent]")] {
        let error = address(&format!("postgres://?service={service}"), &variables).err().unwrap();
        assert!(error.contains(fault), "{error}");
    }
}

#[test]
fn another_machine_needs_tls_unless_a_setting_says_otherwise() {
    for (rest, variables, mode) in [
        ("localhost/w", &[][..], SslMode::Prefer),
        ("[::1]/w", &[], SslMode::Prefer),
        ("db.invalid/w", &[], SslMode::Require),
        ("localhost,db.invalid/w", &[], SslMode::Require),
        ("db.invalid/w?sslmode=disable", &[], SslMode::Disable),
        ("localhost/w?ssl=true", &[], SslMode::Require),
        ("localhost/w", &[("PGSSLMODE", "require")], SslMode::Require),
        ("localhost/w", &[("PGREQUIRESSL", "1")], SslMode::Require),
        ("localhost/w", &[("PGREQUIRESSL", "1"), ("PGSSLMODE", "disable")], SslMode::Disable),
        ("localhost/w?sslmode=require", &[("PGSSLMODE", "disable")], SslMode::Require),
    ] {
        let address = address(&format!("postgres://u@{rest}"), variables).unwrap();
        assert_eq!(address.tls.mode, mode, "{rest} {variables:?}");
    }
}

#[test]
fn valid_parameters_are_taken_and_a_demand_that_cannot_be_met_is_refused() {
    let taken = "gssencmode=prefer&target_session_attrs=primary&keepalives_count=3&sslsni=0\
        &client_encoding=auto&krbsrvname=x&sslcompression=0&fallback_application_name=mine\
        &require_auth=scram-sha-256&channel_binding=require&ssl_min_protocol_version=TLSv1.3\
        &options=-c%20a%3D'b%5C'";
    let taken = address(&format!("postgres://u@localhost/w?{taken}"), &[]).unwrap();
    assert_eq!((taken.wanted, taken.application_name()), (&[Wanted::Primary][..], "mine"));
    assert_eq!(taken.config.get_options(), Some(r"-c a='b\'"));

    for (variable, value, fault) in [
        ("PGGSSENCMODE", "require", "needs GSSAPI"),
        ("PGREQUIREAUTH", "scram-sha-256", "require_auth"),
        ("PGSSLCRL", "revoked.pem", "revocation"),
        ("PGSSLCERTMODE", "require", "sslcertmode"),
        ("PGSSLMAXPROTOCOLVERSION", "TLSv1.1", "TLS 1.2"),
        ("PGTARGETSESSIONATTRS", "master", "must be one of"),
        ("PGCHANNELBINDING", "yes", "channel_binding"),
    ] {
        let error = address("postgres://u@db.invalid/w", &[(variable, value)]).err().expect(value);
        assert!(error.contains(fault), "{error}");
    }
}
