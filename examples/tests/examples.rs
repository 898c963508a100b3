//! Runs each example as its reader would, and checks what it shows.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use serde_json::{Value, json};

/// `cargo test` builds the examples beside the tests.
fn example(name: &str) -> Command {
    let program =
        std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join(name);
    assert!(program.exists(), "{program:?} is not built: run `cargo test` with no target filter");
    Command::new(program)
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{text}\n{}", String::from_utf8_lossy(&output.stderr));
    text
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("{part:?} does not come next in:\n{text}"))
            .1;
    }
}

#[test]
fn the_first_program_delivers_and_is_the_one_in_the_readme() {
    let folder = tempfile::tempdir().unwrap();
    assert_in_order(
        &output_of(example("first_program").current_dir(&folder)),
        &["complete", "The greeting says hello"],
    );
    let program = include_str!("../first_program.rs").split_once("\n\n").unwrap().1;
    assert!(program.lines().count() < 30);
    assert!(include_str!("../../README.md").contains(program));
}

#[test]
fn the_parallel_plan_takes_six_items_through_a_conflict_to_one_branch() {
    let text = output_of(example("parallel_plan").env("GIT_CONFIG_GLOBAL", "/dev/null"));
    assert_in_order(
        &text,
        &[
            "These files conflict: `index.txt`",
            "T6 landed after 2 calls",
            "Outcome: complete, in 15 calls",
            "Record verified: true",
            "Start\nT1: Start the index",
            "T5: Add cake",
            "T6: Add the licence",
        ],
    );
    let mut index: Vec<_> = text.split_once("The index:").unwrap().1.split_whitespace().collect();
    index.sort_unstable();
    assert_eq!(index, ["bread.txt", "cake.txt", "soup.txt"]);
}

#[test]
fn robust_task_stops_both_shortcuts_and_survives_a_kill() {
    let temporary = tempfile::tempdir().unwrap();
    let text = output_of(example("robust_task").env("TMPDIR", temporary.path()));
    assert_in_order(
        &text,
        &[
            "says \"done\"",
            "The check `tests` failed",
            "loosens the test",
            "With the tests as they were",
            "accents_stay_readable fails",
            "fixes the code",
            "Only é is folded",
            "the process is killed",
            "A new process",
            "interrupted",
            "passes the whole result",
            "Outcome: complete",
            "Record verified: true",
        ],
    );
    let delivery =
        std::fs::read_to_string(text.rsplit_once("Delivery: ").unwrap().1.trim()).unwrap();
    assert_in_order(&delivery, &["complete", "Existing slugs stay the same"]);
}

#[test]
fn dependent_work_waits_for_the_acceptance() {
    assert_in_order(
        &output_of(&mut example("handoff")),
        &[
            "After the review: the schema is VERIFIED, and the query is IN_PROGRESS (waiting)",
            "self_review",
            "After the acceptance: the schema is ACCEPTED_FOR_HANDOFF, and the query is IN_PROGRESS (running)",
            "the query is ACCEPTED_FOR_HANDOFF (ended)",
        ],
    );
}

#[test]
fn inbox_triage_pauses_and_resumes_in_another_process() {
    let text = output_of(&mut example("inbox_triage"));
    assert_in_order(
        &text,
        &["Paused (waiting)", "on-call", "A new process", "step `routed`", "Outcome: complete"],
    );
}

#[test]
fn pull_request_intake_pauses_and_resumes_in_another_process() {
    let text = output_of(&mut example("pull_request_intake"));
    assert_in_order(
        &text,
        &[
            "READY_FOR_VERIFICATION",
            "VERIFIED",
            "Paused (waiting)",
            "close",
            "request_changes",
            "refactor",
            "maintainer_review",
        ],
    );
    assert_in_order(&text, &["A new process", "revision_conflict", "Outcome: complete"]);
}

#[test]
fn a_release_happens_only_with_the_authority() {
    let text = output_of(&mut example("software_development"));
    assert_in_order(
        &text,
        &["Outcome: unreleased", "deploy", "[Deploy]", "releases 1.0.0", "Outcome: complete"],
    );
    assert_eq!(text.matches("releases").count(), 1);
}

struct Service {
    process: Child,
    address: String,
    token: String,
    agent_token: String,
}

impl Service {
    fn start(store: &std::path::Path) -> Self {
        let mut process = example("service")
            .arg(store)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let [address, token, agent_token] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("it printed {line:?}");
        };
        Self {
            process,
            address: address.to_owned(),
            token: format!("Bearer {token}"),
            agent_token: format!("Bearer {agent_token}"),
        }
    }

    /// Calls an MCP tool in the protocol's revision that needs no session, and gives the result's data.
    fn call_tool(&self, token: &str, tool: &str, arguments: Value) -> Result<Value, ureq::Error> {
        const REVISION: &str = "2026-07-28";
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "0" },
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
        let http: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let body = http
            .post(format!("{}/mcp", self.address))
            .header("Authorization", token)
            .header("Accept", "application/json, text/event-stream")
            .header("MCP-Protocol-Version", REVISION)
            .header("Mcp-Method", "tools/call")
            .header("Mcp-Name", tool)
            .send_json(
                json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }),
            )?
            .body_mut()
            .read_to_string()?;
        let event = body.lines().rev().find_map(|line| line.strip_prefix("data:"));
        let mut message: Value = serde_json::from_str(event.unwrap_or(&body)).unwrap();
        Ok(message["result"]["structuredContent"].take())
    }

    fn call(&self, path: &str, body: Option<Value>) -> Result<Value, ureq::Error> {
        let http: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let url = format!("{}{path}", self.address);
        match body {
            Some(body) => http.post(url).header("Authorization", &self.token).send_json(body),
            None => http.get(url).header("Authorization", &self.token).call(),
        }?
        .body_mut()
        .read_json()
    }

    fn get_when(&self, path: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
        let started = Instant::now();
        loop {
            let value = self.call(path, None).unwrap();
            if is_ready(&value) {
                return value;
            }
            assert!(started.elapsed() < Duration::from_secs(120), "still {value}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn the_service_drives_many_runs_through_a_restart_and_an_approval_each() {
    const RUNS: usize = 12;
    let store = tempfile::tempdir().unwrap();
    let first = Service::start(store.path());
    for number in 0..RUNS {
        first
            .call(
                "/runs",
                Some(json!({ "goal": format!("Note {number}"), "criteria": ["It exists"] })),
            )
            .unwrap();
    }
    drop(first);

    let mut service = Service::start(store.path());
    let waiting = service.get_when("/waiting", |views| views.as_array().unwrap().len() == RUNS);
    for view in waiting.as_array().unwrap() {
        assert_eq!(view["directive"]["activity"], "approve");
        let path = format!(
            "/runs/{}/{}",
            view["run"].as_str().unwrap(),
            view["directive"]["ticket"].as_str().unwrap()
        );
        service.call(&path, Some(json!({ "decision": "approve" }))).unwrap();
    }
    for view in waiting.as_array().unwrap() {
        let ended = service.get_when(&format!("/runs/{}", view["run"].as_str().unwrap()), |view| {
            view["state"] == "ended"
        });
        assert_eq!(ended["result"]["outcome"], "complete");
    }
    service.token = "Bearer wrong".to_owned();
    assert!(matches!(service.call("/waiting", None), Err(ureq::Error::StatusCode(401))));
}

#[test]
fn the_service_serves_mcp_to_the_agent_that_it_identifies_and_for_that_agents_runs_only() {
    let store = tempfile::tempdir().unwrap();
    let service = Service::start(store.path());
    let contract = json!({ "goal": "A note", "criteria": ["It exists"] });
    // With the same goal, this run's id would be the start of the guest's, and so a name for that.
    let own_contract = json!({ "goal": "The service's note", "criteria": ["It exists"] });
    let own = service.call("/runs", Some(own_contract)).unwrap();
    let as_agent =
        |tool, arguments| service.call_tool(&service.agent_token, tool, arguments).unwrap();

    let request =
        json!({ "workflowId": "robust-task", "contract": contract, "mode": "autonomous" });
    let started = as_agent("start", request);
    assert_eq!(started["directive"]["activity"], "plan", "{started}");
    let step = json!({ "id": "s1", "action": "Write it", "expected": "A note" });
    let planned = as_agent(
        "step",
        json!({
            "processId": started["processId"],
            "attemptId": started["attemptId"],
            "actor": "someone-else",
            "input": { "steps": [step] },
        }),
    );
    assert_eq!(planned["directive"]["activity"], "review", "{planned}");
    let log = as_agent("session", json!({ "action": "read", "record": "log" }))["text"].to_string();
    assert!(log.contains("guest-agent") && !log.contains("someone-else"), "{log}");

    let foreign = as_agent("session", json!({ "executionId": own["run"] }));
    assert_eq!(foreign["error"]["code"], "not_found", "{own} gave {}", foreign["run"]);
    let as_operator = service.call_tool(&service.token, "list", json!({}));
    assert!(matches!(as_operator, Err(ureq::Error::StatusCode(401))));

    // The service's worker has done its own run's part, and has left the guest's review alone.
    service.get_when("/waiting", |views| views[0]["run"] == own["run"]);
    let guests =
        service.call(&format!("/runs/{}", started["run"].as_str().unwrap()), None).unwrap();
    assert_eq!(guests["revision"], planned["revision"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_chat_agent_waits_out_a_rate_limit_and_mends_a_refused_reply() {
    let script = [
        None,
        Some("Sure! I would start by writing a haiku."),
        Some(
            "```json\n{\"steps\": [{\"id\": \"s1\", \"action\": \"Write it\", \"expected\": \"A haiku\"}]}\n```",
        ),
        Some(
            r#"{"outcome": "done", "summary": "Wrote it", "artifacts": [{"name": "haiku", "text": "rain on the tin roof"}],
            "criteria": [{"id": "c1", "evidence": "See the artifact", "result": "met"}]}"#,
        ),
        Some(r#"It is about rain. {"verdict": "pass", "summary": "It speaks of rain."}"#),
        Some(r#"{"summary": "A haiku on rain."}"#),
    ];
    let prompts = Arc::new(Mutex::new(Vec::<String>::new()));
    let seen = prompts.clone();
    let chat = move |headers: axum::http::HeaderMap, axum::Json(request): axum::Json<Value>| async move {
        assert_eq!(
            (&headers["authorization"], &request["model"]),
            (&"Bearer test-key".parse::<axum::http::HeaderValue>().unwrap(), &json!("scripted"))
        );
        let mut seen = seen.lock().unwrap();
        seen.push(request["messages"][0]["content"].as_str().unwrap().to_owned());
        let answer = script[seen.len() - 1].ok_or(StatusCode::TOO_MANY_REQUESTS);
        let usage = json!({ "prompt_tokens": 100, "completion_tokens": 10, "cost": 0.01 });
        answer.map(|text| {
            axum::Json(
                json!({ "choices": [{ "message": { "role": "assistant", "content": text } }], "usage": usage }),
            )
        })
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async {
        axum::serve(
            listener,
            axum::Router::new().route("/v1/chat/completions", axum::routing::post(chat)),
        )
        .await
    });

    let mut command = example("openai_agent");
    command
        .args([&base, "scripted", "Write a haiku", "It is about rain"])
        .env("OPENAI_API_KEY", "test-key")
        .env("NO_PROXY", "127.0.0.1");
    let text = tokio::task::spawn_blocking(move || output_of(&mut command)).await.unwrap();

    assert_in_order(
        &text,
        &["complete", "6 agent calls", "0.05, 500 tokens read", "It is about rain"],
    );
    assert!(!text.contains("incomplete"));
    let prompts = prompts.lock().unwrap();
    assert_in_order(&prompts[2], &["was refused", "I would start by writing a haiku"]);
    assert!(prompts[4].contains("rain on the tin roof"), "the reviewer is shown the artifact");
}

/// Runs the chat agent against a server that gives these raw answers, one to each connection, and gives its errors.
fn chat_agent_fails_on(answers: Vec<String>) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (answer, connection) in answers.into_iter().zip(listener.incoming()) {
            let mut connection = connection.unwrap();
            let mut request = BufReader::new(&connection);
            let mut length = 0;
            for header in
                (&mut request).lines().map(Result::unwrap).take_while(|line| !line.is_empty())
            {
                if let Some(value) = header.to_lowercase().strip_prefix("content-length: ") {
                    length = value.parse().unwrap();
                }
            }
            request.read_exact(&mut vec![0; length]).unwrap();
            connection.write_all(answer.as_bytes()).unwrap();
        }
    });
    let mut command = example("openai_agent");
    command.args([&base, "scripted", "Write a haiku", "It is about rain"]);
    let output =
        command.env("OPENAI_API_KEY", "test-key").env("NO_PROXY", "127.0.0.1").output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

fn too_many_requests(retry_after: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "HTTP/1.1 429 Too Many Requests\r\nRetry-After: {retry_after}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

#[test]
fn the_chat_agent_survives_a_dropped_connection_and_stops_on_an_exhausted_quota() {
    let cut_short = "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{\"choi".to_owned();
    let no_quota =
        too_many_requests("1", r#"{"error": {"code": "insufficient_quota", "message": "Top up"}}"#);
    let errors = chat_agent_fails_on(vec![String::new(), cut_short, no_quota]);
    assert_eq!(errors.matches("Trying again").count(), 2, "{errors}");
    assert_in_order(&errors, &["gave no answer", "429", "Top up"]);
}

#[test]
fn the_chat_agent_obeys_retry_after_in_seconds_and_as_a_date() {
    let errors = chat_agent_fails_on(vec![
        too_many_requests("2", "Slow down"),
        too_many_requests("Fri, 01 Jan 2100 00:00:00 GMT", "Much later"),
    ]);
    assert_in_order(
        &errors,
        &["Trying again in 2s", "Slow down", "cannot answer for", "Much later"],
    );
}
