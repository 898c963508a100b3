use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};

use super::batches;
use super::client::*;
use super::flow::{after, create, pause};

struct Server {
    _process: Process,
    address: String,
}

struct Reply {
    status: u16,
    session: Option<String>,
    /// The last of `messages`.
    message: Value,
    messages: Vec<Value>,
}

/// A client of the latest revision that says it has elicitation, unless that is turned off.
struct Bearer<'a> {
    server: &'a Server,
    token: String,
    capabilities: Value,
}

fn add_token(project: &Project, arguments: &str) -> String {
    let arguments: Vec<_> = ["token", "add"].into_iter().chain(arguments.split(' ')).collect();
    let output = project.run(&arguments);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

impl Server {
    fn start(project: &Project, more: &[&str]) -> Self {
        let mut command = project.command(&["serve", "--listen", "127.0.0.1:0"]);
        let mut process = Process(command.args(more).stdout(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self { address: line.split('/').nth(2).expect("a URL").to_owned(), _process: process }
    }

    /// In HTTP/1.0, whose answer is not chunked.
    fn post(&self, headers: &[(&str, &str)], body: &str) -> Reply {
        let mut request = format!(
            "POST /mcp HTTP/1.0\r\nAccept: application/json, text/event-stream\r\nContent-Type: application/json\r\nContent-Length: {}\r\n",
            body.len()
        );
        let host =
            headers.iter().all(|(name, _)| *name != "Host").then_some(("Host", &*self.address));
        for (name, value) in headers.iter().copied().chain(host) {
            request.push_str(&format!("{name}: {value}\r\n"));
        }
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        // A server that refuses may close before it has read the body.
        _ = stream.write_all(format!("{request}\r\n{body}").as_bytes());
        let mut bytes = Vec::new();
        _ = stream.read_to_end(&mut bytes);
        let answer = String::from_utf8(bytes).unwrap();
        let lines = answer.lines().map(|line| line.trim_start_matches("data:"));
        let messages: Vec<Value> =
            lines.filter_map(|line| serde_json::from_str(line).ok()).collect();
        Reply {
            status: answer.split(' ').nth(1).unwrap().parse().unwrap(),
            session: answer
                .lines()
                .find_map(|line| line.strip_prefix("mcp-session-id: "))
                .map(str::to_owned),
            message: messages.last().cloned().unwrap_or_default(),
            messages,
        }
    }

    fn initialize(&self, token: &str, headers: &[(&str, &str)]) -> Reply {
        let params = hello(LAST_WITH_SESSIONS, &json!({}));
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params });
        self.post(
            &[&[("Authorization", &*format!("Bearer {token}"))], headers].concat(),
            &body.to_string(),
        )
    }

    fn open_session(&self, token: &str, revision: &str) -> Session<'_> {
        let bearer = format!("Bearer {token}");
        let hello = batches::request("hello", "initialize", hello(revision, &json!({})));
        let id = self.post(&[("Authorization", &bearer)], &hello.to_string()).session.unwrap();
        let session = Session { server: self, bearer, id };
        session.post(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }), &[]);
        session
    }

    fn bearer(&self, token: String) -> Bearer<'_> {
        Bearer { server: self, token, capabilities: json!({ "elicitation": {} }) }
    }
}

struct Session<'a> {
    server: &'a Server,
    bearer: String,
    id: String,
}

impl Session<'_> {
    fn post(&self, body: &Value, more: &[(&str, &str)]) -> Reply {
        let headers = [("Authorization", &*self.bearer), ("Mcp-Session-Id", &self.id)];
        self.server.post(&[&headers, more].concat(), &body.to_string())
    }

    fn ping(&self) -> u16 {
        self.post(&batches::request("ping", "ping", json!({})), &[]).status
    }

    /// Opens the stream on which a client listens for the server's own messages.
    fn listen(&self) -> TcpStream {
        let Self { server: Server { address, .. }, bearer, id } = self;
        let mut stream = TcpStream::connect(address).unwrap();
        write!(stream, "GET /mcp HTTP/1.1\r\nHost: {address}\r\nAccept: text/event-stream\r\nAuthorization: {bearer}\r\nMcp-Session-Id: {id}\r\n\r\n").unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        stream
    }
}

impl Bearer<'_> {
    fn request(&self, mut params: Value) -> Reply {
        params["_meta"] = meta(&self.capabilities);
        let headers = [
            ("Authorization", &*format!("Bearer {}", self.token)),
            ("MCP-Protocol-Version", LATEST),
            ("Mcp-Method", "tools/call"),
            ("Mcp-Name", params["name"].as_str().unwrap()),
        ];
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        self.server.post(&headers, &body.to_string())
    }
}

impl Tools for Bearer<'_> {
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request(json!({ "name": tool, "arguments": arguments })).message["result"].take()
    }
}

#[test]
fn tokens_are_kept_hashed_and_private_and_none_means_no_server() {
    let project = Project::new("");
    let refusal = |arguments: &[&str], part: &str| {
        let output = project.run(arguments);
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(part), "{output:?}");
    };
    refusal(&["serve", "--listen", "127.0.0.1:0"], "countersign token add");
    refusal(
        &["token", "add", "a", "--role", "user", "--tokens", "new/tokens.json"],
        "in the work folder",
    );
    refusal(&["token", "remove", "coder"], "has no token");
    let (first, second) =
        (add_token(&project, "coder --role executor"), add_token(&project, "b --role user"));
    assert!(first != second && first.len() > 64);
    refusal(&["token", "add", "Coder", "--role", "user"], "already has a token");

    let files = project.path("home/.config/countersign/tokens").read_dir().unwrap();
    let file = files
        .map(|entry| entry.unwrap().path())
        .find(|path| path.extension().unwrap() == "json")
        .unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let listed = String::from_utf8(project.run(&["token", "list"]).stdout).unwrap();
    for text in [std::fs::read_to_string(&file).unwrap(), listed] {
        assert!(text.contains("coder") && !text.contains(&first[3..]), "{text}");
    }
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o666)).unwrap();
    refusal(&["serve", "--listen", "127.0.0.1:0"], "chmod 600");
}

#[test]
fn host_origin_size_and_token_are_checked() {
    let project = Project::new("[limits]\ninput_bytes = 16384");
    let token = add_token(&project, "coder --role executor");
    let allowed = ["--allow-host", "runs.example", "--allow-origin", "https://app.example"];
    let server = Server::start(&project, &allowed);
    assert_eq!(server.post(&[], "{}").status, 401);
    assert_eq!(server.initialize(&format!("{token}0"), &[]).status, 401);
    for (header, status) in [
        (("Host", "other.example"), 403),
        (("Host", "runs.example"), 200),
        (("Origin", "https://other.example"), 403),
        (("Origin", "null"), 403),
        (("Origin", "https://app.example:8443"), 403),
        (("Origin", "https://app.example"), 200),
    ] {
        assert_eq!(server.initialize(&token, &[header]).status, status, "{header:?}");
    }
    let large = json!({ "name": "help", "arguments": { "topic": "x".repeat(65 << 10) } });
    assert_eq!(server.bearer(token.clone()).request(large).status, 413);
    let by_default = Server::start(&project, &[]);
    assert_eq!(by_default.initialize(&token, &[("Origin", "http://localhost")]).status, 403);
}

#[test]
fn a_session_and_an_attempt_belong_to_one_token_until_it_is_removed() {
    let project = Project::new("");
    let first = add_token(&project, "first --role planner");
    let server = Server::start(&project, &[]);
    let second = add_token(&project, "second --role planner");
    let session = server.initialize(&first, &[]).session.unwrap();
    let in_session = |token: &str| {
        let headers =
            [("Authorization", &*format!("Bearer {token}")), ("Mcp-Session-Id", &session)];
        server.post(&headers, r#"{"jsonrpc": "2.0", "id": 2, "method": "tools/list"}"#).status
    };
    assert_eq!((in_session(&first), in_session(&second)), (200, 404));

    let (mut one, mut other) = (server.bearer(first.clone()), server.bearer(second));
    let prepared = one.ok("start", json!({ "action": "prepare", "workflowId": "robust-task" }));
    let execute = json!({ "action": "execute", "startAttemptId": prepared["startAttemptId"] });
    other.refused("start", execute.clone(), "not_found");
    one.ok("start", execute.clone());
    other.refused("start", execute, "not_found");

    assert!(project.run(&["token", "remove", "first"]).status.success());
    assert_eq!((in_session(&first), server.initialize(&first, &[]).status), (401, 401));
    assert_eq!(other.run_count(), 1);
}

#[test]
fn a_token_fixes_name_roles_and_owner_and_only_a_users_approves() {
    let project = Project::new("");
    let tokens = [
        "coder --role planner,executor,reviewer --owner red",
        "judge --role reviewer --owner red",
        "lead --role user --owner red",
        "stranger --role user",
        "admin --role user --all-owners",
    ]
    .map(|arguments| add_token(&project, arguments));
    let server = Server::start(&project, &[]);
    let [mut coder, mut judge, mut lead, mut stranger, mut admin] =
        tokens.map(|token| server.bearer(token));

    let view = coder.start("robust-task", "interactive");
    judge.refused("step", honest(&view), "wrong_role");
    stranger.refused("step", honest(&view), "not_found");
    assert_eq!((stranger.run_count(), admin.run_count()), (0, 1));
    let review = coder.answer(&view);
    assert_eq!((&review["authors"], &review["owner"]), (&json!(["coder"]), &json!("red")));
    coder.refused("step", honest(&review), "self_review");
    let approval = judge.answer(&review);
    assert_eq!(
        coder.wait(&approval)["directive"]["role"],
        "user",
        "an agent's token is shown no form"
    );
    coder.refused("step", with(honest(&approval), json!({ "actor": "lead" })), "wrong_role");

    let wait = json!({ "processId": view["run"] });
    let state = lead.call("step", wait.clone())["requestState"].take();
    let filled =
        json!({ "decision": { "action": "accept", "content": { "decision": "approve" } } });
    let retry = json!({ "name": "step", "arguments": wait, "requestState": state, "inputResponses": filled });
    for other in [&coder, &admin] {
        assert_eq!(other.request(retry.clone()).message["result"]["isError"], true);
    }
    assert_eq!(coder.wait(&approval)["revision"], approval["revision"]);
    let view = lead.request(retry).message["result"]["structuredContent"].take();

    let view = coder.answer(&view);
    let view = judge.answer_until(view, "deliver");
    assert_eq!(lead.answer(&view)["result"]["outcome"], "complete");
    assert!(lead.record(&view["run"], "delivery").contains("authenticated"));

    let flow = create(&mut coder);
    let flow = pause(&mut coder, &flow);
    let resume = after(&flow, json!({ "action": "resume", "approve": true }));
    coder.refused("flow", resume.clone(), "wrong_role");
    assert_eq!(lead.ok("flow", resume)["flow"]["status"], "running");
}

#[test]
fn a_batch_is_taken_only_in_a_session_whose_revision_has_them() {
    let project = Project::new("");
    let token = add_token(&project, "coder --role executor");
    let server = Server::start(&project, &[]);
    let old = server.open_session(&token, "2025-03-26");
    assert_eq!(old.post(&json!([batches::notification()]), &[]).status, 202);
    batches::assert_each_is_answered(&old.post(&batches::mixed_batch(), &[]).messages);

    let start = json!([batches::start("again")]);
    assert_eq!(old.post(&start, &[("Origin", "https://other.example")]).status, 403);
    let refusal = server.open_session(&token, "2025-06-18").post(&start, &[]);
    assert_eq!((refusal.status, &refusal.message["error"]["code"]), (400, &json!(-32600)));
    assert_eq!(server.post(&[("Authorization", &old.bearer)], &start.to_string()).status, 400);
    assert_eq!(Session { id: "gone".to_owned(), ..old }.post(&start, &[]).status, 404);
    assert_eq!(server.bearer(token).run_count(), 1);
}

#[test]
fn a_callers_idlest_session_makes_room_and_nobody_elses() {
    let project = Project::new("");
    let (token, other) =
        (add_token(&project, "a --role user"), add_token(&project, "b --role user"));
    let server = Server::start(&project, &[]);
    let open = |token| server.open_session(token, LAST_WITH_SESSIONS);
    let (others, listening, active) = (open(&other), open(&token), open(&token));
    let _stream = listening.listen();
    let abandoned: Vec<_> = (0..126).map(|_| open(&token)).collect();
    assert_eq!(active.ping(), 200);
    let newest = open(&token);
    let sessions = [&abandoned[0], &abandoned[1], &others, &listening, &active, &newest];
    assert_eq!(sessions.map(Session::ping), [404, 200, 200, 200, 200, 200]);
}

#[test]
fn a_session_with_no_request_and_no_stream_expires() {
    let project = Project::new("");
    let token = add_token(&project, "coder --role executor");
    let server = Server::start(&project, &["--idle", "1ms"]);
    let session = server.open_session(&token, LAST_WITH_SESSIONS);
    until(|| (session.ping() == 404).then_some(()));
}
