//! A supplied plan's text, on its way from the file to the agents.

use crate::project::*;

const CODE: &str = "```python\nif leap:\n\tdays = 29\n```";

#[test]
fn executor_and_reviewer_get_the_text_as_it_was_at_the_start() {
    let project = Project::new();
    project
        .write("plan.md", format!("# Dates\n\nUse no new crate.\n\n- [ ] c1: Parse\n\n{CODE}\n"));
    let view = project.json("start todo-list --plan plan.md --mode autonomous");
    project.write("plan.md", "- [x] Something else\n");
    let to_executor = project.text("next");
    project.until(view, "review");
    for text in [to_executor, project.text("next")] {
        has(&text, CODE);
        has(&text, "Use no new crate.");
    }
}

#[test]
fn what_a_directive_cuts_is_whole_where_it_points() {
    let project = Project::new();
    let [background, body] =
        ["why", "how"].map(|word| format!("{word}\n  so\n").repeat(5000) + "end");
    project.write("plan.md", format!("{background}\n\n- [ ] Parse\n\n{body}\n"));
    let view = project.json("start todo-list --plan plan.md --mode autonomous");
    has(
        &project.text("next"),
        &format!("The rest is in `countersign status {} --json`", id(&view)),
    );
    let status = project.json("status");
    assert_eq!(status["plan_background"], background);
    assert_eq!(status["steps"][0]["planned"]["context"], body);
    let pages = project.sh("find .countersign -name plan.md -exec cat {} +");
    assert!(pages.contains(&background) && pages.contains(&body));
}

#[test]
fn a_folder_of_task_files_is_a_plan() {
    let project = Project::new();
    project.sh("mkdir -p backlog/tasks");
    for (number, status) in [(1, "Done"), (2, "To Do")] {
        let task = format!(
            "---\nid: task-{number}\ntitle: Do\nstatus: {status}\ncreated_date: 2026-01-01\n---\n"
        );
        project.write(&format!("backlog/tasks/task-{number} - Do.md"), task);
    }
    project.write("backlog/tasks/sketch.png", [0xff]);
    let view = project.json("start todo-list --plan backlog --mode autonomous");
    assert_eq!(view["directive"]["step"], "task-2");
    has(&view["notes"].to_string(), "`task-1` is done");
    has(&view["notes"].to_string(), "not `.md` files were left out: 1.");
}
