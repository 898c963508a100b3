//! What a person sees and types, on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::fs::{Mode, OFlags};
use rustix::process::Signal;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use crate::project::*;

pub struct Terminal {
    running: Running,
    keys: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
    seen: usize,
}

impl Terminal {
    pub fn open(project: &Project, arguments: &str) -> Self {
        let near = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&near).and_then(|()| unlockpt(&near)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let far = File::from(
            rustix::fs::open(ptsname(&near, []).unwrap(), flags, Mode::empty()).unwrap(),
        );
        let stream = || far.try_clone().unwrap();
        let child = project
            .command(arguments)
            .env("TERM", "xterm")
            .stdin(stream())
            .stdout(stream())
            .stderr(stream())
            .spawn();
        let (keys, screen) = (File::from(near), Arc::<Mutex<Vec<u8>>>::default());
        let (mut output, shown) = (keys.try_clone().unwrap(), screen.clone());
        let reader = std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                shown.lock().unwrap().extend(&bytes[..length]);
            }
        });
        Self { running: Running(Some(child.unwrap())), keys, screen, reader, seen: 0 }
    }

    /// Waits for `text`, and gives all that has come since the last wait.
    fn wait_for(&mut self, text: &str) -> String {
        let fresh =
            || String::from_utf8_lossy(&self.screen.lock().unwrap()[self.seen..]).into_owned();
        eventually(text, || fresh().contains(text) || self.reader.is_finished());
        let shown = fresh();
        has(&shown, text);
        self.seen = self.screen.lock().unwrap().len();
        shown
    }

    pub fn answer(&mut self, question: &str, answer: &str) -> String {
        let shown = self.wait_for(question);
        writeln!(self.keys, "{answer}").unwrap();
        shown
    }

    pub fn ends(self, status: i32) -> String {
        let ran = self.running.wait();
        self.reader.join().unwrap();
        let shown = String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned();
        assert_eq!(ran.status, Some(status), "{shown}");
        shown
    }
}

/// `handoff`, with a question to the user before the work.
pub fn asking_flow(project: &Project) -> String {
    project.text("flow show handoff").replace("name = \"handoff\"", "name = \"asking\"").replacen(
        "on = \"ready\", to = \"execute\"",
        "on = \"ready\", to = \"size\"",
        1,
    ) + r#"
[[nodes]]
id = "size"
stage = "execute"
activity = "ask"
role = "user"
instruction = "How many greetings?"
schema = { type = "integer" }
edges = [{ on = "go", to = "execute", label = "that many" }]
"#
}

#[test]
fn run_asks_for_the_mode_shows_the_plan_and_takes_a_rejection_and_an_approval() {
    let project = Project::configured(&format!("{CHECK}{AGENTS}"));
    project.write(
        "../changes.sh",
        r#"on_plan() { echo "{\"steps\":[{\"id\":\"s1\",\"action\":\"Write greeting $$\",\"expected\":\"It exists\"}]}"; }"#,
    );
    let mut terminal = Terminal::open(&project, "run quick-task --criterion Hello --as lead");
    terminal.answer("What is the task?", "Greet");
    has(&terminal.answer("Your choice", "i"), "autonomous");
    let shown = terminal.answer("Your choice", "");
    has(&shown, "Write greeting");
    assert!(!shown.contains("--ticket") && !shown.contains("An agent shows it"), "{shown}");
    terminal.answer("Your choice", "maybe");
    terminal.answer("Your choice", "2");
    terminal.answer("Why?", "Make it warmer");
    terminal.answer("Your choice", "approve");
    has(&terminal.ends(0), "ended complete");
    has(&project.text("log"), "Make it warmer");
    assert_eq!(project.calls("plan"), 2);
}

#[test]
fn run_puts_an_agents_question_and_a_flows_own_to_the_user() {
    let project = Project::with_agents(
        r#"on_execute() {
            grep -q 'In English' || { echo '{"outcome":"question","reason":"Which language?"}'; return; }
            echo hello > greeting.txt; say_done
        }"#,
    );
    project.write("../asking.toml", asking_flow(&project));
    let mut terminal =
        Terminal::open(&project, &format!("run ../asking.toml {TASK} --mode interactive"));
    has(&terminal.answer("Your choice", "go"), "How many greetings?");
    terminal.answer("as JSON", "\"two\"");
    terminal.answer("Your choice", "go");
    terminal.answer("as JSON", "2");
    has(&terminal.answer("Your answer (", "In English"), "Which language?");
    terminal.ends(0);
}

#[test]
fn a_question_can_be_left_for_later() {
    let project = Project::with_agents("");
    let mut terminal =
        Terminal::open(&project, &format!("run quick-task {TASK} --mode interactive"));
    terminal.answer("Your choice", "\u{4}");
    has(&terminal.ends(4), "countersign resume");

    let mut terminal = Terminal::open(&project, "resume");
    terminal.wait_for("Your choice");
    terminal.running.signal(Signal::INT);
    terminal.ends(130);
    assert_eq!(project.json("next")["directive"]["activity"], "approve");
}

#[test]
fn a_confirmation_holds_only_for_what_was_shown() {
    let project = Project::new();
    let view = project.until(project.start("quick-task", "interactive"), "approve");
    let mut terminal = Terminal::open(&project, "approve");
    has(&terminal.answer("[y/N]", ""), "Write the greeting");
    terminal.ends(1);

    let mut terminal = Terminal::open(&project, "approve");
    terminal.wait_for("[y/N]");
    let view = project.json(&format!("reject {} --reason Colder", at(&view)));
    let other = json!({ "steps": [{ "id": "s1", "action": "Scowl", "expected": "A scowl" }] });
    project.submit(&view, "maker", &other);
    writeln!(terminal.keys, "y").unwrap();
    has(&terminal.ends(1), "ticket_conflict");

    let mut terminal = Terminal::open(&project, "approve");
    has(&terminal.answer("[y/N]", "yes"), "Scowl");
    has(&terminal.ends(0), "for the executor");
}
