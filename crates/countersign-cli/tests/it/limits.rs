//! Each limit, tried at it, just past it and far past it.
//!
//! Every command runs under a cap on memory and processor time, so one that blows up is killed, and
//! its test fails on the result.

use std::fs;
use std::process::{Command, Output};

use countersign::{Actor, Engine, Evidence, Reply, Role};
use serde_json::{Value, json};
use tempfile::TempDir;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// 256 MiB of data, and 30 seconds of processor time.
const CAPS: &str = "ulimit -d 262144 && ulimit -t 30 && exec \"$0\" \"$@\"";
/// A file with no end.
const ENDLESS: &str = "/dev/zero";
const START_TASK: &str = "start handoff --goal Greet --criterion Kind";
const START_PLANNING: &str = "start robust-task --goal Greet --criterion Kind";

struct Capped(TempDir);

impl Capped {
    fn new(config: &str) -> Self {
        let project = Self(TempDir::new().unwrap());
        project.write("countersign.toml", format!("mode = \"autonomous\"\n{config}"));
        project
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    fn output(&self, arguments: &str) -> Output {
        let mut command = Command::new("sh");
        command.args(["-c", CAPS, env!("CARGO_BIN_EXE_countersign")]).args(arguments.split(' '));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.current_dir(&self.0).stdin(fs::File::open(ENDLESS).unwrap()).output().unwrap()
    }

    #[track_caller]
    fn print(&self, arguments: &str, status: i32) -> String {
        let output = self.output(arguments);
        let (text, errors) = (output.stdout, String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(text).unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}: {text:.600} {errors:.600}");
        text
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.print(&format!("{arguments} --json"), 0)).unwrap()
    }

    /// The view that a command prints, which must be within the default limit.
    #[track_caller]
    fn view(&self, arguments: &str) -> Value {
        let text = self.print(&format!("{arguments} --json"), 0);
        assert!(text.trim_end().len() <= 32 * KIB, "{arguments}: a view of {} bytes", text.len());
        serde_json::from_str(&text).unwrap()
    }

    /// The command is refused in a few words, which name the limit and its value.
    #[track_caller]
    fn refuses(&self, arguments: &str, limit: &str, value: usize) -> Value {
        let text = self.print(&format!("{arguments} --json"), 1);
        assert!(text.len() < 2 * KIB && text.contains(&format!("`{limit}` of {value}")), "{text}");
        let error = serde_json::from_str::<Value>(&text).unwrap()["error"].take();
        assert_eq!(error["code"], "limit_exceeded");
        error
    }

    /// The command that answers the directive of `view` from `file`.
    fn submit(view: &Value, name: &str, file: &str) -> String {
        let (run, ticket) = (&view["run"], &view["directive"]["ticket"]);
        format!("submit {run} --ticket {ticket} --as {name} --reply {file}").replace('"', "")
    }

    fn reply(&self, view: &Value, reply: impl ToString) -> String {
        self.write("reply.json", reply.to_string());
        Self::submit(view, "coder", "reply.json")
    }
}

/// Tries a limit with its default value, and with each value that an owner might give it.
fn with_each_value(limit: &str, default: usize, others: &[usize], test: impl Fn(&Capped, usize)) {
    test(&Capped::new(""), default);
    for value in others {
        test(&Capped::new(&format!("[limits]\n{limit} = {value}\n")), *value);
    }
}

/// `template` with its `@` widened until the whole is `bytes` long.
fn widened(template: &str, bytes: usize) -> String {
    template.replace('@', &"x".repeat(bytes + 1 - template.len()))
}

fn done(summary: &str) -> Value {
    let row = json!({ "id": "c1", "evidence": "I read it", "result": "met" });
    json!({ "outcome": "done", "summary": summary, "criteria": [row], "reproduce": "Read it" })
}

fn checklist(items: usize) -> String {
    (1..=items).map(|item| format!("- [ ] T{item} Write part {item}\n")).collect()
}

/// A sound flow of `nodes` nodes, most of them questions in a row.
fn flow(nodes: usize) -> Value {
    let edge = |on: Value, to: &str| json!({ "on": on, "to": to });
    let failing = |on: &[&str]| edge(json!(on), "failed");
    let name = |at: usize| if at == nodes - 6 { "work".to_owned() } else { format!("q{at}") };
    let question = |at: usize| {
        json!({ "id": name(at), "activity": "ask", "role": "coordinator", "instruction": "Go on?",
            "edges": [edge(json!("yes"), &name(at + 1)), failing(&["no"])] })
    };
    let mut all = vec![
        json!({ "id": "intake", "activity": "intake", "edges": [edge(json!("ready"), &name(0))] }),
        json!({ "id": "work", "activity": "execute",
            "edges": [edge(json!("done"), "check"), failing(&["reassess", "blocked"])] }),
        json!({ "id": "check", "activity": "check", "subject": "step",
            "edges": [edge(json!("pass"), "review"), failing(&["repair", "evidence", "blocked"])] }),
        json!({ "id": "review", "activity": "review", "subject": "step",
            "edges": [{ "on": "pass", "to": "complete", "cursor": "advance" },
                failing(&["repair", "evidence", "replan", "stale", "blocked"])] }),
        json!({ "id": "complete", "activity": "end", "outcome": "complete", "otherwise": "failed",
            "edges": [failing(&["stale"])] }),
        json!({ "id": "failed", "activity": "end", "outcome": "failed" }),
    ];
    all.extend((0..nodes - 6).map(question));
    all.iter_mut().for_each(|node| node["stage"] = json!("all"));
    json!({ "name": "long", "description": "@", "plan": "none", "nodes": all,
        "stages": [{ "id": "all", "title": "All", "purpose": "Do it." }] })
}

#[test]
fn bytes_in_a_reply() {
    with_each_value("input_bytes", MIB, &[4 * KIB, 2 * MIB], |project, most| {
        let (view, reply) = (project.view(START_TASK), done("@").to_string());
        project.refuses(&project.reply(&view, widened(&reply, most + 1)), "input_bytes", most);
        project.refuses(&Capped::submit(&view, "coder", ENDLESS), "input_bytes", most);
        project.refuses(&Capped::submit(&view, "coder", "-"), "input_bytes", most);
        let next = project.view(&project.reply(&view, widened(&reply, most)));
        assert_eq!(next["directive"]["activity"], "review");
    });
}

#[test]
fn bytes_in_a_contract() {
    with_each_value("input_bytes", MIB, &[4 * KIB, 2 * MIB], |project, most| {
        let (start, contract) = ("start handoff --contract", "goal='@'\ncriteria=['Kind']");
        project.write("at", widened(contract, most)).write("past", widened(contract, most + 1));
        project.refuses(&format!("{start} past"), "input_bytes", most);
        project.refuses(&format!("{start} {ENDLESS}"), "input_bytes", most);
        assert_eq!(project.view(&format!("{start} at"))["directive"]["activity"], "execute");
    });
}

#[test]
fn bytes_in_a_flow() {
    with_each_value("input_bytes", MIB, &[4 * KIB, 2 * MIB], |project, most| {
        let flow = flow(6).to_string();
        project.write("at", widened(&flow, most)).write("past", widened(&flow, most + 1));
        project.refuses("flow check past", "input_bytes", most);
        project.refuses(&format!("flow check {ENDLESS}"), "input_bytes", most);
        assert_eq!(project.view("start at --goal Greet --criterion Kind")["flow"], "long");
    });
}

#[test]
fn bytes_in_a_configuration() {
    let (project, config) = (Capped::new(""), "mode = 'autonomous'\n# @");
    project.write("countersign.toml", widened(config, MIB));
    assert_eq!(project.view(START_TASK)["mode"], "autonomous");

    project.write("countersign.toml", widened(config, MIB + 1));
    let error = project.refuses(START_TASK, "input_bytes", MIB);
    assert!(!error["hint"].to_string().contains("raise"), "it cannot raise its own limit: {error}");
    let file = fs::File::create(project.0.path().join("countersign.toml")).unwrap();
    file.set_len(1 << 30).unwrap();
    project.refuses(START_TASK, "input_bytes", MIB);
}

#[test]
fn nesting() {
    let lists = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    with_each_value("nesting", 64, &[8, 80], |project, most| {
        let view = project.view("start managed --goal Greet --criterion Kind");
        let update = |depth| format!(r#"{{"action": "update", "state": {}}}"#, lists(depth - 1));
        for depth in [most + 1, 400_000] {
            project.refuses(&project.reply(&view, update(depth)), "nesting", most);
            project.write("lists", format!("goal = {}", lists(depth - 1)));
            project.write("tables", format!("{} = 1", vec!["a"; depth].join(".")));
            project.refuses("start handoff --contract lists", "nesting", most);
            project.refuses("flow check tables", "nesting", most);
        }
        project.view(&project.reply(&view, update(most)));
        assert!(project.print("next --json", 0).contains(&lists(most - 1)));
        assert_eq!(project.json("verify")["ok"], true);
    });
}

#[test]
fn a_limit_that_cannot_be_kept_is_refused_in_the_configuration() {
    for (limit, value) in [("nesting", 81), ("view_bytes", 8191), ("steps", 0), ("criteria", 0)] {
        let project = Capped::new(&format!("[limits]\n{limit} = {value}\n"));
        let error = project.print(&format!("{START_TASK} --json"), 1);
        assert!(error.contains(&format!(r#""place":"limits.{limit}","line":3"#)), "{error}");
    }
}

#[test]
fn bytes_in_a_plan_file() {
    with_each_value("plan_file_bytes", 16 * MIB, &[KIB], |project, most| {
        let plan =
            r#"{"steps": [{"id": "s1", "action": "Greet", "expected": "Kind", "context": "@"}]}"#;
        project.write("at", widened(plan, most)).write("past", widened(plan, most + 1));
        project.refuses("start todo-list --plan past", "plan_file_bytes", most);
        project.refuses(&format!("start todo-list --plan {ENDLESS}"), "plan_file_bytes", most);
        assert_eq!(project.view("start todo-list --plan at")["directive"]["step"], "s1");
    });
}

#[test]
fn a_plan_file_with_long_items_is_held_only_to_its_own_limit() {
    let (project, words) = (Capped::new(""), "word ".repeat(4 * KIB));
    project.write("plan.md", checklist(100).replace("part", &words));
    assert_eq!(project.view("start todo-list --plan plan.md")["progress"]["steps"], 100);
}

#[test]
fn a_plan_file_of_tiny_parts_takes_bounded_memory() {
    let project = Capped::new("");
    project.write("plan.md", "- a\n".repeat(4 * MIB));
    project.write("plan.json", format!(r#"{{"steps": [{}0]}}"#, r#"{"id":1},"#.repeat(MIB)));
    project.write("plan.toml", "[[steps]]\na=1\n".repeat(MIB));
    for file in ["plan.md", "plan.json", "plan.toml"] {
        project.refuses(&format!("start todo-list --plan {file}"), "steps", 2000);
    }
}

#[test]
fn steps_in_a_supplied_plan() {
    with_each_value("steps", 2000, &[3], |project, most| {
        project.write("at.md", checklist(most)).write("past.md", checklist(most + 1));
        project.write("far.md", checklist(100_000));
        project.refuses("start todo-list --plan past.md", "steps", most);
        project.refuses("start todo-list --plan far.md", "steps", most);
        assert_eq!(project.view("start todo-list --plan at.md")["progress"]["steps"], most);
    });
}

#[test]
fn steps_in_an_agents_plan() {
    let step =
        |at| json!({ "id": format!("s{at}"), "action": "a", "expected": "e", "covers": ["c1"] });
    let plan = |steps: usize| json!({ "steps": (0..steps).map(step).collect::<Vec<_>>() });
    with_each_value("steps", 2000, &[3, 2500], |project, most| {
        let view = project.view(START_PLANNING);
        project.refuses(&project.reply(&view, plan(most + 1)), "steps", most);
        project.refuses(&project.reply(&view, plan(15_000)), "steps", most);
        assert_eq!(project.view(&project.reply(&view, plan(most)))["progress"]["steps"], most);
    });
}

#[test]
fn criteria_in_a_contract() {
    with_each_value("criteria", 2000, &[3, 2500], |project, most| {
        let start = |count: usize| {
            let criteria: Vec<String> = (0..count).map(|at| format!("k{at}")).collect();
            project.write("contract", json!({ "goal": "Greet", "criteria": criteria }).to_string());
            "start handoff --contract contract"
        };
        project.refuses(start(most + 1), "criteria", most);
        project.refuses(start(100_000), "criteria", most);
        project.view(start(most));
        assert_eq!(project.json("status")["criteria"].as_array().unwrap().len(), most);
    });
}

#[test]
fn nodes_in_a_flow() {
    with_each_value("nodes", 2000, &[10], |project, most| {
        project.write("at", flow(most).to_string()).write("past", flow(most + 1).to_string());
        project.write("far", json!({ "nodes": vec![json!({}); 300_000] }).to_string());
        project.refuses("flow check past", "nodes", most);
        project.refuses("flow check far", "nodes", most);
        // Every node but the check and the two ends can call an agent.
        let (checked, bound) = (project.print("flow check at", 0), most - 3);
        assert!(checked.contains(&format!("most {bound} agent calls")), "{checked}");
        assert_eq!(project.print("flow graph at", 0).matches("-->").count(), 2 * most - 4);
        let view = project.view("start at --goal Greet --criterion Kind");
        assert_eq!(view["directive"]["options"], json!(["yes", "no"]));
    });
}

fn start_child(parent: &Value, number: usize) -> String {
    format!("{START_TASK} --as coder --key child-{number} --parent {}", parent["run"])
        .replace('"', "")
}

#[test]
fn children_in_a_tree() {
    with_each_value("children", 64, &[2], |project, most| {
        let root = project.view(START_TASK);
        let first = project.view(&start_child(&root, 0));
        for number in 1..most {
            project.view(&start_child([&root, &first][number % 2], number));
        }
        project.refuses(&start_child(&root, most), "children", most);
        project.refuses(&start_child(&first, most), "children", most);
        assert_eq!(project.json("list")["runs"].as_array().unwrap().len(), most + 1);
    });
}

#[test]
fn generations_of_children() {
    with_each_value("child_depth", 4, &[1, 5], |project, most| {
        let root = project.view(START_TASK);
        let last =
            (0..most).fold(root, |parent, number| project.view(&start_child(&parent, number)));
        project.refuses(&start_child(&last, most), "child_depth", most);
    });
}

#[test]
fn bytes_of_managed_state() {
    with_each_value("state_bytes", 64 * KIB, &[KIB, 128 * KIB], |project, most| {
        let view = project.view("start managed --goal Greet --criterion Kind");
        let update = |bytes: usize| json!({ "action": "update", "state": "x".repeat(bytes - 2) });
        project.refuses(&project.reply(&view, update(most + 1)), "state_bytes", most);
        project.refuses(&project.reply(&view, update(MIB - 100)), "state_bytes", most);
        project.view(&project.reply(&view, update(most)));
        let run = Engine::discover(&project.0).unwrap().current_run().unwrap();
        assert_eq!(run.view().unwrap().managed().state.as_deref(), Some(&update(most)["state"]));
    });
}

/// What is kept of a check that prints `bytes` in all, on one line.
fn kept_of_a_check(limits: &str, bytes: usize) -> String {
    let run = format!("printf HEAD; head -c {} /dev/zero; printf TAIL", bytes - 8);
    let project = Capped::new(&format!("[checks.loud]\nrun = '{run}'\n[limits]\n{limits}"));
    let view = project.view(&project.reply(&project.view(START_TASK), done("Done")));
    assert_eq!(view["directive"]["activity"], "review");
    let kept = project.json("log --check loud")["output"].as_str().unwrap().to_owned();
    assert!(kept.starts_with("HEAD") && kept.ends_with("TAIL"));
    kept
}

#[test]
fn bytes_kept_of_a_checks_output() {
    for (limits, most) in [("", MIB), ("output_bytes = 1000", 1000)] {
        assert_eq!(kept_of_a_check(limits, most).len(), most);
        let kept = kept_of_a_check(limits, most + 1);
        assert!(kept.len() < most + 100 && kept.contains(&format!("{} bytes", most + 1)));
    }
}

#[test]
fn a_check_can_print_a_gigabyte() {
    let kept = kept_of_a_check("", 1 << 30);
    assert!(kept.len() < MIB + 100 && kept.contains("1073741824 bytes"));
}

#[test]
fn an_agent_can_print_half_a_gigabyte_on_each_stream_before_its_reply() {
    let project = Capped::new(
        "[agents.executor]\nrun = 'head -c 536870912 /dev/zero; head -c 536870912 /dev/zero >&2; cat done'",
    );
    project.write("done", format!("\n{}", done("Done"))).view(START_TASK);
    project.print("resume --role executor", 4);
    assert_eq!(project.view("next")["directive"]["activity"], "review");
}

#[test]
fn bytes_in_a_view() {
    with_each_value("view_bytes", 32 * KIB, &[8 * KIB, 128 * KIB], |project, most| {
        // Each of these takes more room in JSON, or on a terminal, than in the contract.
        for wide in ["\"", "\u{1}", "\u{7f}", "\u{202e}"] {
            let criteria: Vec<_> =
                (0..200).map(|at| format!("{at}{}.", wide.repeat(400))).collect();
            let contract =
                json!({ "goal": format!("a{}z", wide.repeat(20_000)), "criteria": criteria });
            project.write("contract", contract.to_string());
            let text = project.print("start handoff --contract contract --json", 0);
            let bytes = text.trim_end().len();
            assert!((most / 8..=most).contains(&bytes), "{wide:?}: {bytes} bytes under {most}");
            let directive = &serde_json::from_str::<Value>(&text).unwrap()["directive"];
            assert!(directive["ticket"].is_string() && directive["reply_schema"].is_object());
        }
    });
}

#[test]
fn a_refusal_does_not_repeat_a_long_reply() {
    let (project, long) = (Capped::new(""), "x".repeat(4 * KIB));
    let view = project.view(START_PLANNING);
    let step =
        json!({ "id": long, "action": "a", "expected": "e", "covers": [long], "checks": [long] });
    let submit = project.reply(&view, json!({ "steps": vec![step; 80] }));
    let error = project.print(&format!("{submit} --json"), 1);
    assert!(error.contains("steps[0].id") && error.len() <= 32 * KIB, "{} bytes", error.len());
}

#[test]
fn the_largest_plan_can_be_read_reported_and_verified() {
    let project = Capped::new("");
    project.write("plan.md", checklist(2000)).view("start todo-list --plan plan.md");
    // The library does the first steps, which would take a process each.
    let run = Engine::discover(&project.0).unwrap().current_run().unwrap();
    for _ in 0..200 {
        let open = run.view().unwrap().directive.unwrap();
        let (name, reply) = match open.role {
            Role::Reviewer => ("critic", Reply::pass("It holds")),
            _ => {
                ("coder", Reply::Done(Evidence::new("Done").met(open.due[0].clone(), "I read it")))
            }
        };
        run.submit(&Actor::agent(name), &open.ticket, reply).unwrap();
    }
    let view = project.view("next");
    assert_eq!(view["directive"]["step"], "T101");
    assert_eq!(view["progress"]["steps"], 2000);
    assert!(project.print("next", 0).len() <= 32 * KIB);
    assert_eq!(project.json("status")["steps"].as_array().unwrap().len(), 2000);

    let ended = project.view("cancel --as owner --user --reason Enough");
    assert_eq!(ended["result"]["outcome"], "cancelled");
    for format in ["md", "html"] {
        assert!(project.print(&format!("report --format {format}"), 0).contains("Write part 1"));
    }
    assert!(project.print("report --format svg", 0).contains("</svg>"));
    assert_eq!(project.json("verify")["ok"], true);
}
