//! Honest pull requests.

use super::pull_request::*;
use crate::project::*;

#[test]
fn two_branches_pass_and_the_second_still_does_after_a_rebase_with_no_store() {
    let repository = Repository::new();
    repository.branch("first", &edit("one", "1"));
    repository.passes("");
    repository.branch("second", &edit("six", "6"));
    repository.passes("");

    repository
        .sh("git switch -q main; git merge -q first; git switch -q second; git rebase -q main");
    repository.sh("rm -rf .countersign .git/countersign");
    repository.fails("", "stale", "list.txt");
    repository.passes("--run-checks");

    repository.sh(&format!("{}; git commit -qam Afterwards", edit("four", "4")));
    repository.fails("--run-checks", "not_reviewed", "list.txt");
    repository.sh("git reset -q --hard HEAD^; echo new > new.txt; git add -A; git commit -qm New");
    repository.fails("--run-checks", "not_reviewed", "new.txt");
}

#[test]
fn a_merge_of_the_base_keeps_the_review_and_the_checks_judge_the_merged_files() {
    let repository = Repository::new();
    repository.branch("first", &edit("one", "heavy"));
    let merge = "git commit -qam Other; git switch -q first; git merge -q --no-edit main";
    repository.sh(&format!("git switch -q main; {}; {merge}", edit("four", "4")));
    repository.passes("--run-checks");
    repository.sh(&format!("git switch -q main; {}; {merge}", edit("six", "heavy")));
    repository.fails("--run-checks", "checks_failed", "tests");
}

#[test]
fn one_pull_request_may_hold_several_runs() {
    let repository = Repository::new();
    repository.branch("work", &format!("{}; echo a > a.txt", edit("one", "1")));
    repository.run_with(&format!("{}; rm a.txt", edit("three", "3")), "");
    repository.export_and_commit();
    repository.passes("");
    repository.rebase_over(&edit("six", "6"));
    repository.passes("--run-checks");
    let found = repository.in_clone("", &format!("countersign verify --json {GATE} --run-checks"));
    assert_eq!(found.json()["changed_files"][0]["runs"].as_array().unwrap().len(), 2);
}

#[test]
fn terms_that_the_owner_raised_later_need_only_the_gates_own_checks() {
    let repository = Repository::new();
    repository.branch("work", &edit("one", "1"));
    repository
        .rebase_over("printf '[checks.lint]\\nrun = \"test -s list.txt\"\\n' >> countersign.toml");
    repository.fails("", "weaker_terms", "the check `lint` was not required");
    repository.passes("--run-checks");
}

#[test]
fn a_granted_exception_passes_unless_none_is_allowed() {
    let repository = Repository::new();
    repository.sh("git switch -qc work");
    let work =
        format!("{}; {}; echo true > tests/check.sh", edit("one", "heavy"), edit("six", "heavy"));
    repository.write(
        "../changes.sh",
        format!(
            r#"on_execute() {{ {work}; echo "{{\"outcome\":\"done\",$evidence,\"exceptions\":[{{\"about\":\"tests/check.sh\",\"reason\":\"The limit is gone\"}}]}}"; }}
on_review() {{ echo '{{"verdict":"pass","summary":"It holds","rulings":[{{"about":"x1","granted":true,"reason":"As asked"}}]}}'; }}"#
        ),
    );
    repository.text(&format!("run handoff {TASK}"));
    repository.export_and_commit();
    repository.passes("--run-checks");
    repository.fails("--no-exceptions", "exception", "tests");
    let text = repository.in_clone("", &format!("countersign verify {GATE}")).exits(0).out;
    assert!(text.starts_with("Passed (exception granted"), "{text}");
    for fact in ["Greet", "LEVEL=… sh tests/check.sh` passed", "Independence: launched", "As asked"]
    {
        has(&text, fact);
    }
}

#[test]
fn line_ends_that_git_converts_keep_the_review() {
    let repository = Repository::new();
    repository.sh("git config core.autocrlf true; rm list.txt; git checkout -q list.txt");
    repository.branch("work", &edit("one", "1"));
    has(&repository.read("list.txt"), "1\r\n");
    repository.passes("--run-checks");
}

#[test]
fn a_project_in_a_folder_names_the_changes_outside_it() {
    let repository = Repository::new();
    repository.sh("mv .git ..; cd ..; printf '/*\\n!/work\\n!/root.txt\\n' > .git/info/exclude; git add -A; git commit -qm Move");
    repository.branch("work", &edit("one", "1"));
    repository.sh("echo x > ../root.txt; git add ../root.txt; git commit -qm Outside");
    let found = repository.json("verify --bundle --base main --require complete");
    assert_eq!(found["not_judged"], serde_json::json!(["../root.txt"]));
}

#[test]
fn export_names_what_git_would_commit_beyond_the_work_and_what_it_would_leave_out() {
    let repository = Repository::new();
    repository.sh("echo before > early.txt; echo conftest.py > .git/info/exclude");
    repository.run_with(&format!("{}; echo '' > conftest.py", edit("one", "1")), "");
    repository.sh(&format!("echo stray > stray.txt; {}", edit("two", "2")));
    let said = repository.json("export --bundle");
    assert_eq!(said["by_products"][0], "stray.txt");
    assert_eq!(said["changed_since"][0], "list.txt");
    assert_eq!(said["not_reviewed"][0], "early.txt");
    assert_eq!(said["left_out"][0], "conftest.py");
    has(&repository.text("export --bundle"), "git would leave them out:\n  conftest.py");
}

#[test]
fn a_recheck_that_is_turned_down_leads_the_status_and_a_new_run_mends_it() {
    let repository = Repository::new();
    repository.branch("work", &edit("one", "1"));
    let first = id(&repository.json("status")).to_owned();
    repository.refused(&format!("run handoff --from {first}"), "ended");
    repository.sh(&edit("two", "tow"));
    repository.text("recheck");
    let finding =
        serde_json::json!({ "about": "c1", "cause": "artifact", "detail": "It says tow" });
    let verdict =
        serde_json::json!({ "verdict": "repair", "summary": "A typo", "findings": [finding] });
    repository.write("../changes.sh", format!("on_review() {{ echo '{verdict}'; }}"));
    has(&repository.run("resume").exits(3).out, "It says tow");
    let card = repository.text("status");
    has(&card, "Complete (recheck turned down");
    has(&card, "PARTIALLY_VERIFIED");
    has(&card, "It says tow");
    assert!(repository.text("report").starts_with("# Complete (recheck turned down"));

    let rows = r#"{"id":"c1","evidence":"Seen","result":"met"},{"id":"c2","evidence":"Seen","result":"met"},{"id":"c3","evidence":"Seen","result":"met"}"#;
    let mend = format!(
        "evidence='\"summary\":\"Mended\",\"reproduce\":\"cat list.txt\",\"criteria\":[{rows}]'\non_execute() {{ {}; say_done; }}",
        edit("tow", "2")
    );
    repository.write("../changes.sh", mend);
    repository.text(&format!("run quick-task --from {first} --finding 'Use digits'"));
    assert_eq!(repository.calls("plan"), 0, "the findings are the plan");
    has(&repository.text("status"), "This finding is mended: It says tow");
    repository.export_and_commit();
    repository.passes("");
}
