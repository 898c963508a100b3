//! What `run` shows of an agent's work and its cost, and the caps.

use serde_json::json;

use crate::project::*;

const REPORTS: &str =
    r#"echo 'countersign-usage {"input_tokens": 900, "output_tokens": 40, "cost": 0.75}' >&2"#;

fn with_caps(changes: &str, caps: &str) -> Project {
    let project = Project::with_agents(changes);
    project
        .write("countersign.toml", format!("{}[spend]\n{caps}", project.read("countersign.toml")));
    project
}

#[test]
fn at_a_cap_run_exits_4_work_stays_put_and_resume_goes_on() {
    let project = with_caps(REPORTS, "max_cost = 1");
    let ran = project.run(&format!("run handoff {TASK} --json")).exits(4);
    has(&ran.err, "report a cost of $1.50, and `max_cost` is $1.00");
    has(ran.json()["cap_reached"]["hint"].as_str().unwrap(), "`countersign resume ");
    has(&project.text("work --until-idle"), "used up its allowance");
    assert_eq!(project.json("status")["capped"], true);

    has(&project.run("resume").exits(0).err, "3 agent calls");
    let spent = &project.json("status")["spent"];
    assert_eq!(
        [&spent["calls"], &spent["input_tokens"], &spent["output_tokens"], &spent["cost"]],
        [&json!(3), &json!(2700), &json!(120), &json!(2.25)]
    );
    project.text("verify");
}

#[test]
fn a_cap_on_a_cost_that_nobody_reports_is_pointed_out_once() {
    let ran = with_caps("", "max_cost = 0.5").run(&format!("run handoff {TASK}")).exits(0);
    assert_eq!(ran.err.matches("reports no cost").count(), 1);
}

#[test]
fn run_shows_what_the_agent_is_doing_and_the_cost_so_far() {
    let project = Project::with_agents(&format!(
        r"on_execute() {{ {REPORTS}; echo hello > greeting.txt; say_done; }}
        on_review() {{
            printf '\033[2JWeighing it\n' >&2
            until grep -q Weighing ../shown; do sleep 0.05; done
            echo '{}'
        }}",
        json!({ "verdict": "pass", "summary": "It holds" })
    ));
    project.sh(&format!("countersign run handoff {TASK} 2> ../shown"));
    has(&project.read("../shown"), "s · $0.75] reviewer: Weighing it\n");
}

#[test]
fn a_wrong_agent_or_cap_is_refused_with_its_place() {
    for (config, said) in [
        ("[agents.executor]\npreset = 'cluade'", "claude"),
        ("[agents.executor]\npreset = 'codex'\nrun = 'x'", "has both"),
        ("[agents.executor]\nmodel = 'x'", "neither `preset` nor `run`"),
        ("[agents.executor]\nrun = 'x'\nargs = ['y']", "agents.executor.args"),
        ("[spend]\nmax_cost = -1", "spend.max_cost"),
        ("[spend]\nmax_cost = '$5'", "spend.max_cost"),
        ("[spend]\nmax_calls = 0", "allows no call"),
    ] {
        has(&Project::configured(config).run(&format!("start handoff {TASK}")).exits(1).err, said);
    }
}
