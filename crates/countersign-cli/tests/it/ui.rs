//! When `ui` does not start. `.ci/browser` tests the page that it serves.

use std::net::TcpListener;

use crate::project::{Project, has};

#[test]
fn a_port_that_is_taken_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let error = Project::new().refused(&format!("ui --no-open --port {port}"), "io");
    has(&error.to_string(), &format!("cannot listen on port {port}"));
}

#[test]
fn a_launched_agent_gets_no_token() {
    let project = Project::new();
    let output =
        project.command("ui --no-open").env("COUNTERSIGN_DIRECTIVE", "view.json").output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty());
    has(&String::from_utf8_lossy(&output.stderr), "inside a launched agent");
}
