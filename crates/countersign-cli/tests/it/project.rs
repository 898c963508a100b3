//! A small project in a temporary folder, with a real check and scripted agents.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_countersign");
pub const TASK: &str = "--goal Greet --criterion Hello";
pub const CHECK: &str = "[checks.tests]\nrun = \"sh ../check.sh\"\n";
pub const AGENTS: &str = r#"
[agents.executor]
run = "sh ../agent.sh"
[agents.reviewer]
run = "sh ../agent.sh"
"#;

/// It notes each call, and a test changes what it does by defining these functions again.
const AGENT: &str = r#"
field() { sed -n "s/^ *\"$1\": \"\(.*\)\",*\$/\1/p" "$COUNTERSIGN_DIRECTIVE" | head -n 1; }
evidence='"summary":"Wrote it","reproduce":"cat greeting.txt","criteria":[{"id":"c1","evidence":"It reads hello","result":"met"}]'
say_done() { echo "{\"outcome\":\"done\",$evidence}"; }
on_plan() { echo '{"steps":[{"id":"s1","action":"Write the greeting","expected":"It exists","checks":["tests"]}]}'; }
on_execute() { echo hello > greeting.txt; say_done; }
on_review() { echo '{"verdict":"pass","summary":"It holds"}'; }
on_accept() { echo '{"decision":"accept"}'; }
on_decide() { echo '{"decision":"finish_incomplete","reason":"Nothing is new"}'; }
on_deliver() { echo '{"summary":"Greeted"}'; }
. ../changes.sh
echo "$COUNTERSIGN_RUN $(field activity)" >> ../calls
"on_$(field activity)"
"#;

/// The work folder is `work`. The scripts and what they note lie beside it, out of the evidence.
pub struct Project(TempDir);

impl Project {
    pub fn empty() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.0.path().join("work")).unwrap();
        project.write("../check.sh", "cat greeting.txt; grep -q hello greeting.txt");
        project.write("../agent.sh", AGENT);
        project.write("../changes.sh", "");
        project
    }

    /// A project whose directives are answered by hand.
    pub fn new() -> Self {
        Self::configured(CHECK)
    }

    pub fn configured(config: &str) -> Self {
        let project = Self::empty();
        project.write("countersign.toml", config);
        project
    }

    /// A project whose agents are honest, but for `changes`.
    pub fn with_agents(changes: &str) -> Self {
        let project = Self::configured(&format!("mode = \"autonomous\"\n{CHECK}{AGENTS}"));
        project.write("../changes.sh", changes);
        project
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("work").join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    /// How often an agent was called for `activity`.
    pub fn calls(&self, activity: &str) -> usize {
        self.read("../calls").lines().filter(|line| line.ends_with(activity)).count()
    }

    /// A shell line in the work folder, in which `countersign` is the binary under test.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        let folder = std::path::Path::new(BINARY).parent().unwrap().display();
        command.args(["-c", line]).current_dir(self.path("."));
        command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
        for name in ["STORE", "DIRECTIVE", "RUN", "LOG"] {
            command.env_remove(format!("COUNTERSIGN_{name}"));
        }
        command.env_remove("NO_COLOR");
        // Git must behave the same whatever the settings of whoever runs the tests.
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The output of a script in which every command must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Ran::from(self.shell(&format!("set -e; {script}")).output().unwrap()).exits(0).out
    }

    /// Makes the work folder a repository, with all its files in one commit on `main`.
    pub fn commit_all(&self) {
        self.sh("git init -q -b main; git add -A; git commit -qm Start");
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.shell(&format!("exec countersign {arguments}"))
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        Running(Some(self.command(arguments).spawn().unwrap()))
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.spawn(arguments).wait()
    }

    pub fn feed(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        // A command that refuses early does not read it.
        _ = child.stdin.take().unwrap().write_all(input.as_ref());
        Running(Some(child)).wait()
    }

    /// The JSON of a command that succeeds.
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("--json {arguments}")).exits(0).json()
    }

    /// The text of a command that succeeds.
    pub fn text(&self, arguments: &str) -> String {
        self.run(arguments).exits(0).out
    }

    /// The error of a command that is refused with `code`.
    pub fn refused(&self, arguments: &str, code: &str) -> Value {
        self.run(&format!("--json {arguments}")).refused(code)
    }

    pub fn start(&self, flow: &str, mode: &str) -> Value {
        self.json(&format!("start {flow} {TASK} --mode {mode}"))
    }

    pub fn try_submit(&self, view: &Value, name: &str, reply: &Value) -> Ran {
        self.feed(&format!("--json submit {} --as {name} --reply -", at(view)), reply.to_string())
    }

    pub fn submit(&self, view: &Value, name: &str, reply: &Value) -> Value {
        self.try_submit(view, name, reply).exits(0).json()
    }

    /// Answers honestly until the directive is for `activity`, or the run has ended.
    pub fn until(&self, mut view: Value, activity: &str) -> Value {
        while let Some(open) = view["directive"]["activity"].as_str().filter(|it| *it != activity) {
            view = match open {
                "plan" => self.submit(&view, "maker", &plan()),
                "review" => self.submit(&view, "critic", &pass()),
                "execute" => {
                    self.write("greeting.txt", "hello\n");
                    self.submit(&view, "maker", &done())
                }
                "approve" => self.json(&format!("approve {}", at(&view))),
                "deliver" => self.submit(&view, "maker", &json!({ "summary": "Greeted" })),
                _ => panic!("no honest answer to {view:#}"),
            };
        }
        view
    }

    pub fn complete(&self) -> Value {
        self.until(self.start("quick-task", "autonomous"), "end")
    }

    /// Waits until a script has noted its process id in `path`, and gives it.
    pub fn process_in(&self, path: &str) -> String {
        eventually(path, || self.read(path).ends_with('\n'));
        self.read(path).trim().to_owned()
    }
}

pub fn plan() -> Value {
    json!({ "steps": [{ "id": "s1", "action": "Write the greeting", "expected": "It exists", "checks": ["tests"] }] })
}

pub fn pass() -> Value {
    json!({ "verdict": "pass", "summary": "It holds" })
}

pub fn done() -> Value {
    let rows = json!([{ "id": "c1", "evidence": "It reads hello", "result": "met" }]);
    json!({ "outcome": "done", "summary": "Wrote it", "reproduce": "cat greeting.txt", "criteria": rows })
}

pub fn id(view: &Value) -> &str {
    view["run"].as_str().unwrap()
}

pub fn ticket(view: &Value) -> &str {
    view["directive"]["ticket"].as_str().unwrap()
}

/// The arguments that name the view's run and ticket.
pub fn at(view: &Value) -> String {
    format!("{} --ticket {}", id(view), ticket(view))
}

pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "never saw {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether the process is dead, collected or not.
pub fn is_gone(process: &str) -> bool {
    let found = Command::new("ps").args(["-o", "stat=", "-p", process]).output().unwrap();
    matches!(found.stdout.trim_ascii(), [] | [b'Z', ..])
}

/// A process that is killed if the test ends first.
pub struct Running(pub Option<Child>);

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
    }

    pub fn wait(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            _ = (child.kill(), child.wait());
        }
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    #[track_caller]
    pub fn refused(self, code: &str) -> Value {
        let error = self.exits(1).json()["error"].take();
        assert_eq!(error["code"], code, "{error:#}");
        error
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
