//! `start`, `next`, `submit` and the commands that read.

use serde_json::json;

use crate::project::*;

#[test]
fn a_false_done_is_sent_back_and_a_real_one_completes() {
    let project = Project::new();
    let view = project.until(project.start("robust-task", "autonomous"), "execute");
    project.write("greeting.txt", "goodbye\n");
    let view = project.submit(&view, "maker", &done());
    assert_eq!(
        (&view["status"], &view["directive"]["activity"]),
        (&json!("REJECTED"), &json!("repair"))
    );
    assert_eq!(project.text("log --check tests"), "goodbye\n");

    project.write("greeting.txt", "hello\n");
    let mut repair = done();
    (repair["outcome"], repair["reproduced"]) = (json!("changed"), json!("Ran the check"));
    let view = project.submit(&view, "maker", &repair);
    project.try_submit(&view, "MAKER", &pass()).refused("self_review");
    assert_eq!(project.until(view, "end")["result"]["outcome"], "complete");

    has(&project.text("next"), "ended complete (VERIFIED)");
    has(&project.text("status"), "Write the greeting");
    assert_eq!(project.json("status")["steps"][0]["id"], "s1");
    has(&project.text("log"), "the check `tests` passed");
    assert_eq!(project.json("log")["log"][0]["kind"], "started");
    for (format, part) in [("md", "Greet"), ("html", "<html"), ("svg", "<svg")] {
        has(&project.text(&format!("report --format {format}")), part);
    }
    assert_eq!(project.json("report")["report"], project.text("report"));
}

#[test]
fn the_command_that_next_prints_works_as_it_stands() {
    let project = Project::new();
    let globals = "--store '../my store' --owner \"o'hara\"";
    project.text(&format!("{globals} start quick-task {TASK} --mode autonomous"));
    let text = project.text(&format!("next {globals}"));
    let command = text.split("```sh\n").last().unwrap().split("\n```").next().unwrap();
    let (head, example) = command.split_once('\n').unwrap();
    let filled = format!("{}\n{}", head.replace("NAME", "maker"), example.replace(['<', '>'], ""));
    let ran = Ran::from(project.shell(&filled).output().unwrap()).exits(0);
    has(&ran.out, "maker: wrote plan 1");
    has(&ran.out, "for the executor");
    assert!(!project.path(".countersign").exists());
}

#[test]
fn a_repeated_reply_is_a_replay_and_another_one_a_conflict() {
    let project = Project::new();
    let view = project.start("robust-task", "autonomous");
    project.write("../reply.json", plan().to_string());
    let submit = format!("submit {} --reply ../reply.json", at(&view));
    let (first, second) = (project.json(&submit), project.json(&submit));
    assert_eq!((&first["replayed"], &second["replayed"]), (&json!(false), &json!(true)));
    assert_eq!(
        (&first["revision"], &first["authors"]),
        (&second["revision"], &json!(["anonymous"]))
    );
    has(&project.text(&submit), "already done");
    project.refused(&format!("{submit} --as other"), "ticket_conflict");
    project.refused("submit --ticket nonsense --reply ../reply.json", "ticket_conflict");
}

#[test]
fn a_wrong_reply_gets_all_its_problems_and_changes_nothing() {
    let project = Project::new();
    let view = project.start("robust-task", "autonomous");
    let wrong = json!({ "steps": [{ "id": "s1", "acton": "Write", "covers": ["c1"] }] });
    let error = project.try_submit(&view, "maker", &wrong).refused("invalid_input");
    assert!(error["problems"].as_array().unwrap().len() >= 2, "{error:#}");
    let submit = format!("--json submit {} --reply", at(&view));
    project.feed(&format!("{submit} -"), b"\xff\x00{").refused("invalid_input");
    project.run(&format!("{submit} - < /dev/zero")).refused("limit_exceeded");
    project.run(&format!("{submit} absent.json")).refused("not_found");
    assert_eq!(project.json("next"), project.json(&format!("next {}", &id(&view)[..4])));
    assert_eq!(project.json("next")["revision"], view["revision"]);
}

#[test]
fn a_start_with_a_key_is_safe_to_repeat() {
    let project = Project::new();
    let start = format!("start handoff {TASK} --mode autonomous --key nightly");
    let (first, second) = (project.json(&start), project.json(&start));
    assert_eq!((&first["replayed"], &second["replayed"]), (&json!(false), &json!(true)));
    assert_eq!(first["run"], second["run"]);
}

#[test]
fn options_add_to_a_contract_file() {
    let project = Project::new();
    project.write("../task.toml", "goal = \"Old\"\ncriteria = [\"One\"]\n");
    let view = project.json("start handoff --contract ../task.toml --goal New --criterion Two --criterion Three --mode autonomous");
    assert_eq!(view["goal"], "New");
    assert_eq!(view["criteria"][2], json!({ "id": "c3", "text": "Three" }));

    project.write("../task.toml", "goal = \"Old\"\ncriterai = [\"One\"]\nrisk = \"huge\"\n");
    let error = project.refused("start handoff --contract ../task.toml", "invalid_input");
    assert_eq!(
        (&error["problems"][0]["line"], &error["problems"][1]["line"]),
        (&json!(2), &json!(3))
    );
}

#[test]
fn files_copied_from_a_page_are_read_or_their_fault_is_named() {
    let project = Project::new();
    let start = "start quick-task --contract ../task --mode autonomous";
    for (file, named) in [
        ("\u{feff}\r\n", "is empty"),
        ("goal =\u{a0}\"Greet\"", "no-break"),
        ("// A note\n{\"goal\": \"Greet\"}", "no comments"),
        ("\n```toml\ngoal = \"Greet\"\nrisk = \"huge\"\n```\n", "line 4: risk"),
    ] {
        project.write("../task", file);
        has(&project.run(start).exits(1).err, named);
    }
    project
        .write("../task", "```json\r\n{\"goal\": \"Greet\", \"criteria\": [\"Hello\"]}\r\n```\r\n");
    let view = project.json(start);
    assert_eq!(view["criteria"], json!([{ "id": "c1", "text": "Hello" }]));
    let submit = format!("--json submit {} --reply -", at(&view));
    project.feed(&submit, format!("```json\n{}\n```", plan())).exits(0);
    assert_eq!(project.feed(&submit, plan().to_string()).json()["replayed"], true);
}

#[test]
fn what_a_plan_import_leaves_out_is_noted() {
    let project = Project::new();
    project
        .write("../tasks.md", "# Greet\n- [ ] T1 Write it\n- [ ] T2 Sign it\n- [ ] T3 Send it\n");
    let ran =
        project.run("--json start todo-list --plan ../tasks.md --only T1,t3 --mode autonomous");
    let ran = ran.exits(0);
    has(&ran.err, ran.json()["notes"][0].as_str().unwrap());
    assert_eq!(project.json("status")["steps"][1]["id"], "T3");
}

#[test]
fn list_filters_and_survives_a_damaged_run() {
    let project = Project::new();
    assert_eq!(project.json("list"), json!({ "runs": [] }));
    let (ended, claimed) = (project.complete(), project.start("handoff", "autonomous"));
    let ready = project.start("robust-task", "autonomous");
    project.json(&format!("claim {} --as maker", at(&claimed)));
    let length =
        |options: &str| project.json(&format!("list {options}"))["runs"].as_array().unwrap().len();
    assert_eq!(
        [length(""), length("--live"), length("--limit 1"), length("--owner other")],
        [3, 2, 1, 0]
    );
    let row = json!({
        "run": id(&ready), "flow": "robust-task", "goal": "Greet", "state": "running",
        "status": "IN_PROGRESS", "stage": "plan", "role": "planner", "outcome": null,
        "headline": [], "work_folder": project.path(".").canonicalize().unwrap(),
    });
    assert_eq!(project.json("list --ready"), json!({ "runs": [row] }));
    project.refused("next", "ambiguous");

    let journal = format!(".countersign/{}/journal.jsonl", id(&ended));
    project.write(&journal, project.read(&journal).replacen("Greet", "Great", 1));
    let runs = project.json("list")["runs"].take();
    let damaged = runs.as_array().unwrap().iter().find(|row| row["run"] == ended["run"]).unwrap();
    assert_eq!(damaged["error"]["code"], "corrupt");
    has(&project.text("list"), "corrupt");
    project.json(&format!("next {}", id(&ready)));
}

#[test]
fn reading_writes_nothing() {
    let project = Project::empty();
    project.refused("status", "not_found");
    project.text("list");
    project.text("prune");
    assert_eq!(std::fs::read_dir(project.path(".")).unwrap().count(), 0);
}
