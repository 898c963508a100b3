//! A project in a temporary folder, and a client of its server.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const LATEST: &str = "2026-07-28";
pub const LAST_WITH_SESSIONS: &str = "2025-11-25";
/// Only a test that has already failed waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The work folder is `work`, so that a test has a place outside it.
pub struct Project(tempfile::TempDir);

impl Project {
    pub fn new(config: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path("work")).unwrap();
        project.write("work/countersign.toml", config);
        project
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, text: &str) {
        fs::write(self.path(relative), text).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_countersign"));
        command.args(arguments).current_dir(self.path("work")).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.path("home"));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// A client with no elicitation.
    pub fn client(&self) -> Client {
        Client::open(self.command(&["mcp"]), LAST_WITH_SESSIONS, json!({}))
    }

    /// A client whose calls wait only briefly.
    pub fn hasty_client(&self) -> Client {
        Client::open(self.command(&["mcp", "--wait", "200ms"]), LAST_WITH_SESSIONS, json!({}))
    }
}

/// A process that ends with its test.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Client {
    server: Process,
    input: ChildStdin,
    messages: Receiver<String>,
    last_id: u64,
    /// What each request carries, in a revision that has no handshake.
    meta: Option<Value>,
    /// The answer to `initialize` or `server/discover`.
    pub greeting: Value,
    /// The requests that the server sent, and that have not been answered.
    pub forms: Vec<Value>,
    /// The notifications that the server sent.
    pub notifications: Vec<Value>,
    /// What forms are answered with. With `None` they stay open.
    pub user: Option<Value>,
    /// The most bytes that the message of a tool's result may have.
    pub limit: usize,
}

pub fn meta(capabilities: &Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": LATEST,
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    })
}

pub fn hello(revision: &str, capabilities: &Value) -> Value {
    let info = json!({ "name": "test", "version": "1" });
    json!({ "protocolVersion": revision, "capabilities": capabilities, "clientInfo": info })
}

impl Client {
    pub fn open(mut command: Command, revision: &str, capabilities: Value) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            BufReader::new(output)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        let mut client = Self {
            server: Process(server),
            input,
            messages,
            last_id: 0,
            meta: (revision == LATEST).then(|| meta(&capabilities)),
            greeting: Value::Null,
            forms: Vec::new(),
            notifications: Vec::new(),
            user: None,
            limit: 32 << 10,
        };
        if revision == LATEST {
            client.greeting = client.request("server/discover", json!({}))["result"].take();
        } else {
            client.greeting =
                client.request("initialize", hello(revision, &capabilities))["result"].take();
            client.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        }
        client
    }

    pub fn send(&mut self, message: &impl std::fmt::Display) {
        self.input.write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn fill_in(&mut self, form: &Value, result: &Value) {
        self.send(&json!({ "jsonrpc": "2.0", "id": form["id"], "result": result }));
    }

    /// Sends a request, and returns its id.
    pub fn begin(&mut self, method: &str, mut params: Value) -> Value {
        self.last_id += 1;
        if let Some(meta) = &self.meta {
            params["_meta"] = with(meta.clone(), params.get("_meta").cloned().unwrap_or(json!({})));
        }
        self.send(
            &json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        );
        json!(self.last_id)
    }

    /// Reads messages up to the one that is wanted.
    pub fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line = self.messages.recv_timeout(PATIENCE).expect("the server answers");
            let message: Value = serde_json::from_str(&line).expect("only JSON on standard output");
            let is_of_a_tool = message["result"]["tools"].is_null()
                && !message.is_array()
                && message["method"].is_null();
            assert!(!is_of_a_tool || line.len() <= self.limit, "{} bytes", line.len());
            if message["method"] == "elicitation/create" {
                if let Some(result) = self.user.clone() {
                    self.fill_in(&message, &result);
                }
                self.forms.push(message.clone());
            } else if message["method"].is_string() {
                self.notifications.push(message.clone());
            }
            if is_wanted(&message) {
                return message;
            }
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.receive(|message| message["id"] == id && message["method"].is_null())
    }

    pub fn cancel(&mut self, id: &Value) {
        let params = json!({ "requestId": id });
        self.send(
            &json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }),
        );
    }

    /// Closes the server's input, and waits for it to exit.
    pub fn close(self) -> ExitStatus {
        let Self { mut server, input, .. } = self;
        drop(input);
        until(|| server.0.try_wait().unwrap())
    }
}

impl Tools for Client {
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))["result"].take()
    }
}

/// Tool calls, on either transport.
pub trait Tools {
    /// The whole result.
    fn call(&mut self, tool: &str, arguments: Value) -> Value;

    /// The data of a call that must succeed.
    #[track_caller]
    fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.call(tool, arguments);
        assert_eq!(result["isError"], false, "{result:#}");
        assert!(!text(&result).is_empty());
        result["structuredContent"].take()
    }

    /// The data of a call that must be refused with `code`, and say what to do next.
    #[track_caller]
    fn refused(&mut self, tool: &str, arguments: Value, code: &str) -> Value {
        let mut result = self.call(tool, arguments);
        assert_eq!(result["isError"], true, "{result:#}");
        assert_eq!(result["structuredContent"]["error"]["code"], code, "{result:#}");
        assert!(text(&result).contains("Next: "), "{result:#}");
        result["structuredContent"].take()
    }

    #[track_caller]
    fn start(&mut self, flow: &str, mode: &str) -> Value {
        self.ok("start", json!({ "workflowId": flow, "contract": contract(), "mode": mode }))
    }

    /// Answers as a scripted honest agent.
    #[track_caller]
    fn answer(&mut self, view: &Value) -> Value {
        self.ok("step", honest(view))
    }

    /// Answers until the directive is one of `activity`, or the run has ended.
    #[track_caller]
    fn answer_until(&mut self, mut view: Value, activity: &str) -> Value {
        while !view["directive"].is_null() && view["directive"]["activity"] != activity {
            view = match view["directive"]["role"].as_str() {
                Some("engine") => self.wait(&view),
                _ => self.answer(&view),
            };
        }
        view
    }

    #[track_caller]
    fn wait(&mut self, view: &Value) -> Value {
        self.ok("step", json!({ "processId": view["run"] }))
    }

    /// A whole record, from all its pages.
    #[track_caller]
    fn record(&mut self, run: &Value, record: &str) -> String {
        let (mut whole, mut page) = (String::new(), json!(1));
        while !page.is_null() {
            let read =
                json!({ "action": "read", "executionId": run, "record": record, "page": page });
            let mut data = self.ok("session", read);
            whole.push_str(data["text"].as_str().unwrap());
            page = data["nextPage"].take();
        }
        whole
    }

    fn run_count(&mut self) -> usize {
        self.ok("session", json!({ "action": "executions" }))["runs"].as_array().unwrap().len()
    }
}

pub fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

#[track_caller]
pub fn assert_has(value: &Value, part: &str) {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    assert!(text.contains(part), "no `{part}` in {text}");
}

pub fn contract() -> Value {
    json!({ "goal": "Greet the reader", "criteria": ["The greeting says hello"] })
}

pub fn rows() -> Value {
    json!([{ "id": "c1", "evidence": "It reads: hello", "result": "met" }])
}

/// The arguments of `step` from a scripted honest agent.
#[track_caller]
pub fn honest(view: &Value) -> Value {
    let (actor, input) = match view["directive"]["activity"].as_str().unwrap() {
        "intake" => ("writer", json!({ "contract": contract(), "mode": "autonomous" })),
        "plan" => {
            let step = json!({ "id": "s1", "action": "Write it", "expected": "A greeting exists" });
            ("writer", json!({ "steps": [step] }))
        }
        "execute" => (
            "writer",
            json!({ "outcome": "done", "summary": "Wrote it", "criteria": rows(), "reproduce": "Read it" }),
        ),
        "review" => ("critic", json!({ "verdict": "pass", "summary": "It meets the contract." })),
        "approve" => ("writer", json!({ "decision": "approve" })),
        "deliver" => ("writer", json!({ "summary": "The greeting is written." })),
        other => panic!("no script for `{other}`: {view:#}"),
    };
    json!({ "processId": view["run"], "attemptId": view["directive"]["ticket"], "input": input, "actor": actor })
}

/// `base` with `more` over it.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

#[track_caller]
pub fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}
