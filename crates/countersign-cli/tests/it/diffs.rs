//! `diff`, `--base`, and what a start says of its files.

use serde_json::json;

use crate::project::*;
use crate::terminal::Terminal;

/// Text with CRLF, text that is not UTF-8, binary content, a new mode, a link and a deletion.
const EVERY_KIND_OF_CHANGE: &str = r"
    printf 'one\r\ntwo' > lib.txt; printf 'caf\351\n' > 'old café.txt'; printf '\0\1\2' > data.bin
    echo true > run.sh; chmod +x run.sh; ln -s lib.txt link; rm gone.txt";

#[test]
fn git_applies_the_patch_at_the_top_of_the_checkout_and_in_a_work_folder_below_it() {
    let project = Project::empty();
    project.write("app/countersign.toml", "");
    project.write("app/lib.txt", "one\n");
    project.write("app/gone.txt", "gone\n");
    project.commit_all();
    project.sh(&format!(
        "cd app; countersign start handoff {TASK} --mode autonomous
        {EVERY_KIND_OF_CHANGE}
        countersign diff > ../../patch"
    ));
    for (clone, folder) in [("top", "."), ("below", "app")] {
        project.sh(&format!(
            "cd ..; patch=$PWD/patch; git clone -q work {clone}
            git -C {clone}/{folder} apply \"$patch\"
            diff -r -x .countersign work/app {clone}/app
            test -x {clone}/app/run.sh; test -L {clone}/app/link"
        ));
    }
}

#[test]
fn escape_codes_are_kept_in_the_patch_and_spelled_out_on_a_terminal() {
    let project = Project::new();
    project.start("handoff", "autonomous");
    project.write("note.txt", "plain\x1b]0;title\x07\n");
    has(&project.text("diff"), "+plain\x1b]0;title\x07\n");
    has(project.json("diff")["patch"].as_str().unwrap(), "+plain\x1b]0;title\x07\n");

    let screen = Terminal::open(&project, "diff").ends(0);
    has(&screen, "\x1b[32m+plain");
    has(&screen, "title");
    assert!(!screen.contains("\x1b]") && !screen.contains('\x07'), "{screen:?}");
    assert!(!project.text("diff --page 1").contains('\x1b'));
}

#[test]
fn a_long_diff_comes_in_pages_that_lose_no_line_and_a_closed_pipe_is_no_failure() {
    let project = Project::new();
    project.start("handoff", "autonomous");
    project.write("long.txt", (1..=12_000).map(|n| format!("line {n}\n")).collect::<String>());
    let (mut whole, mut number) = (String::new(), 1);
    loop {
        let page = project.json(&format!("diff --page {number}"));
        whole.push_str(page["text"].as_str().unwrap());
        number += 1;
        if page["next_page"].is_null() {
            break;
        }
    }
    assert!(number > 2);
    assert_eq!(whole.matches("\n+line ").count(), 12_000);
    project.refused(&format!("diff --page {number}"), "invalid_input");
    has(&project.run("diff --page 1").exits(0).err, "`--page 2` has more");

    project.sh("{ countersign diff 2> ../said; echo $? > ../status; } | head -n 1");
    assert_eq!((&*project.read("../status"), &*project.read("../said")), ("0\n", ""));
}

#[test]
fn the_count_of_lines_serves_where_there_is_no_patch() {
    let project = Project::configured("[limits]\nkept_file_bytes = 4096\n");
    project.start("handoff", "autonomous");
    project.write("latin.txt", b"caf\xe9\nau lait\n");
    has(project.refused("diff", "unavailable")["hint"].as_str().unwrap(), "Leave out `--json`");

    project.write("huge.txt", "x".repeat(5000));
    let refused = project.run("diff").exits(1);
    assert_eq!(refused.out, "");
    has(&refused.err, "`huge.txt`");
    has(&refused.err, "`--stat`");
    has(&project.text("diff --stat"), "2 files changed, +2 -0");
    let stat = project.json("diff --stat");
    assert_eq!(stat["files"][1]["path"], "latin.txt");
    assert_eq!(stat["files"][1]["added"], 2);
}

#[test]
fn a_steps_diff_leaves_out_what_came_after_it() {
    let project = Project::new();
    let view = project.until(project.start("robust-task", "autonomous"), "execute");
    project.until(view, "deliver");
    project.write("later.txt", "later\n");
    let step = project.text("diff --step s1");
    has(&step, "+hello\n");
    assert!(!step.contains("later"), "{step}");
    project.refused("diff --step s2", "not_found");
}

#[test]
fn with_a_base_the_branchs_commits_are_the_runs_work() {
    let project = Project::with_agents(
        "on_review() { cat > ../prompt; echo '{\"verdict\":\"pass\",\"summary\":\"It holds\"}'; }",
    );
    project.commit_all();
    project.sh("git checkout -qb feature; echo 'Written earlier' > earlier.txt; git add -A; git commit -qm Earlier");
    project.refused(&format!("run handoff {TASK} --base no-such-branch"), "invalid_input");
    project.run(&format!("run handoff {TASK} --base main")).exits(0);
    has(&project.text("diff"), "+Written earlier\n");
    has(&project.read("../prompt"), "Written earlier");
}

#[test]
fn a_start_notes_uncommitted_changes_idle_patterns_and_a_plan_for_a_protected_file() {
    let project = Project::configured("protected = [\"spec.txt\", \"fixtures/**\"]\n");
    project.write("spec.txt", "The terms\n");
    project.commit_all();
    let start = format!("start robust-task {TASK} --mode autonomous");
    assert_eq!(project.json(&start)["notes"].as_array().unwrap().len(), 1);

    project.write("draft.txt", "Mine\n");
    let step =
        json!({ "id": "s1", "action": "Edit", "expected": "Edited", "artifacts": ["spec.txt"] });
    project.write("../plan.json", json!({ "steps": [step] }).to_string());
    let said = project.run(&format!("{start} --plan ../plan.json")).exits(0).err;
    for named in ["`draft.txt`", "`fixtures/**`", "`spec.txt`"] {
        has(&said, named);
    }
}
