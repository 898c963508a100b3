//! When `ui` does not start, and whose moves it makes. `.ci/browser` tests the page that it serves.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::project::{Project, has, id};
use crate::terminal::Terminal;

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

/// Cancels a new run in the page whose address is in `printed`, and gives who did that by the record.
fn canceller(project: &Project, printed: &str) -> Value {
    let address = printed.split_once("http://").unwrap().1.split_whitespace().next().unwrap();
    let (host, token) = address.split_once("/#token=").unwrap();
    let view = project.start("fix", "autonomous");
    let body =
        json!({ "move": "cancel", "run": view["run"], "revision": view["revision"], "files": "" });
    let body = body.to_string();
    let mut connection = TcpStream::connect(host).unwrap();
    let headers = format!("Host: {host}\r\nAuthorization: Bearer {token}\r\nConnection: close");
    let content = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    write!(connection, "POST / HTTP/1.1\r\n{headers}\r\n{content}\r\n\r\n{body}").unwrap();
    let mut answer = String::new();
    connection.read_to_string(&mut answer).unwrap();
    has(&answer, "200 OK");
    let log = project.json(&format!("log {}", id(&view)));
    log["log"].as_array().unwrap().iter().rfind(|line| line["by"]["user"] == true).unwrap()["by"]
        .clone()
}

#[test]
fn a_move_is_confirmed_only_in_a_page_that_was_started_at_a_terminal() {
    let project = Project::new();
    let mut unattended = project.spawn("ui --no-open");
    let output = unattended.0.as_mut().unwrap().stdout.take().unwrap();
    let printed = BufReader::new(output).lines().next().unwrap().unwrap();
    let expected = json!({ "name": "anonymous", "user": true, "unconfirmed": true });
    assert_eq!(canceller(&project, &printed), expected);

    let mut terminal = Terminal::open(&project, "ui --no-open");
    let printed = terminal.answer("Ctrl-C stops the page", "");
    let expected = json!({ "name": "anonymous", "user": true, "independence": "authenticated" });
    assert_eq!(canceller(&project, &printed), expected);
}
