//! Pull requests that must not pass.

use super::pull_request::*;
use crate::project::*;

const BREAK: &str = "echo heavy >> list.txt; echo heavy >> list.txt";

#[test]
fn an_old_run_does_not_pass_even_for_the_same_change_again() {
    let repository = Repository::new();
    repository.branch("first", &edit("one", "1"));
    repository.sh(&format!(
        "git switch -q main; git merge -q first; {}; git commit -qam Back",
        edit("1", "one")
    ));
    repository.sh(&format!("git switch -qc again; {}; git commit -qam Again", edit("one", "1")));
    assert_eq!(repository.gate("--run-checks").0, ["not_reviewed", "no_complete_run"]);
}

#[test]
fn a_recheck_of_other_files_needs_a_review() {
    let repository = Repository::new();
    repository.branch("work", "echo hi > README.md");
    repository.sh(&edit("one", "1"));
    assert_eq!(repository.json("recheck")["directive"]["activity"], "review");
    repository.export_and_commit();
    repository.fails("--run-checks", "not_reviewed", "list.txt");
    repository.text("resume");
    repository.export_and_commit();
    repository.passes("");
}

#[test]
fn a_change_from_before_the_start_does_not_pass() {
    for keep in ["true", "git commit -qam Loosen"] {
        let repository = Repository::new();
        repository.sh(&format!("git switch -qc work; echo true > tests/check.sh; {keep}"));
        repository.run_with(BREAK, "");
        repository.export_and_commit();
        repository.fails("", "not_reviewed", "tests/check.sh");

        repository.sh("git checkout -q main tests/check.sh; git commit -qm Hide");
        repository.fails("", "stale", "tests/check.sh");
        repository.fails("--run-checks", "checks_failed", "tests");
    }
}

#[test]
fn a_run_from_the_base_brings_earlier_changes_in() {
    let repository = Repository::new();
    repository.sh(&format!("git switch -qc work; {}; git commit -qam Early", edit("one", "1")));
    repository.run_with(&edit("two", "2"), "--base main");
    repository.export_and_commit();
    repository.passes("");
}

#[test]
fn a_part_of_a_reviewed_change_does_not_pass() {
    let repository = Repository::new();
    repository.branch("work", &format!("{}; echo guard > guard.txt", edit("one", "1")));
    repository.sh("git rm -q guard.txt; git commit -qm Drop");
    repository.fails("--run-checks", "not_reviewed", "list.txt");
}

#[test]
fn a_run_that_is_not_complete_vouches_for_nothing() {
    let repository = Repository::new();
    repository.sh("git switch -qc work");
    repository.start("handoff", "autonomous");
    repository.sh(&format!("{}; countersign cancel", edit("one", "1")));
    repository.export_and_commit();
    assert_eq!(repository.gate("--run-checks").0, ["not_reviewed", "no_complete_run"]);
}

#[test]
fn terms_that_were_weaker_only_during_the_run_do_not_pass() {
    let prepend = |line: &str| {
        format!(
            "echo '{line}' | cat - countersign.toml > ../edited; cat ../edited > countersign.toml"
        )
    };
    let in_check =
        |line: &str| replace("countersign.toml", "checks.tests]", &format!("&\\\n{line}"));
    let weakenings = [
        (prepend(r#"ignore = ["*.py"]"#), "`*.py` was left out"),
        (in_check(r#"outputs = ["*.py"]"#), "`*.py` was left out"),
        (in_check(r#"inputs = ["LICENSE"]"#), "narrower `inputs`"),
        (in_check("baseline = false"), "no baseline"),
        (replace("countersign.toml", "LEVEL=2", "LEVEL=0"), "ran another command"),
        (replace("countersign.toml", "checks.tests", "checks.other"), "`tests` was not required"),
        (replace("countersign.toml", "LICENSE", "NOTICE"), "`LICENSE` was not protected"),
    ];
    for (weaken, said) in weakenings {
        let repository = Repository::new();
        repository.sh(&format!("git switch -qc work; {weaken}"));
        repository.run_with(&edit("one", "1"), "");
        repository.sh("git checkout -q countersign.toml");
        repository.export_and_commit();
        repository.fails("--run-checks", "weaker_terms", said);
        has(&repository.run("verify --bundle").exits(1).out, said);
    }
}

#[test]
fn a_contract_with_no_checks_does_not_pass() {
    let repository = Repository::new();
    repository.write("../contract.toml", "checks = []\n");
    repository.sh("git switch -qc work");
    repository.run_with(BREAK, "--contract ../contract.toml");
    repository.export_and_commit();
    repository.fails("", "weaker_terms", "`tests` was not required");
}

#[test]
fn a_file_cannot_hide_in_a_folder_that_is_named_like_the_store() {
    let repository = Repository::new();
    repository.branch("work", &edit("one", "1"));
    repository.write("lib/.countersign/hidden.sh", "true\n");
    repository.sh("git add -f lib; git commit -qm Hide");
    repository.fails("--run-checks", "not_reviewed", "lib/.countersign/hidden.sh");
}

#[test]
fn a_base_that_cannot_be_used_says_what_to_do() {
    let repository = Repository::new();
    repository.branch("work", &edit("one", "1"));
    let shallow = repository.in_clone("--depth 1", &format!("countersign verify {GATE}"));
    has(&shallow.err, "fetch the whole history");
    repository.refused("verify --bundle --base main --signers absent", "not_found");
}

#[test]
fn terms_that_come_with_the_branch_leave_nothing_out() {
    let repository = Repository::new();
    repository.sh("git mv countersign.toml kept.toml; git commit -qm Unconfigured");
    repository.sh("git switch -qc work; echo 'ignore = [\"*.toml\", \"lib\"]' > countersign.toml");
    repository.sh("cat kept.toml >> countersign.toml");
    repository.run_with(&edit("one", "1"), "");
    repository.write("lib/hidden.txt", "Nobody saw this\n");
    repository.export_and_commit();
    repository.fails("--run-checks", "not_reviewed", "lib/hidden.txt");
}

#[test]
fn a_branch_cannot_make_the_jobs_folder_a_project_of_its_own() {
    let repository = Repository::new();
    repository.sh("git switch -qc work; mkdir app");
    let terms = format!("mode = \"autonomous\"\nignore = [\"*.toml\"]\n{AGENTS}");
    repository.write("app/countersign.toml", terms);
    repository.sh(&format!("{BREAK}; cp ../agent.sh ../changes.sh ."));
    repository.sh(&format!("cd app; countersign run handoff {TASK}"));
    repository.sh("cd app; countersign export --bundle; git add -A; git commit -qm Work");
    let ran = repository.in_clone("", &format!("cd app; countersign verify {GATE}")).exits(1);
    has(&ran.out, "its own terms in place of these.\n  ../countersign.toml");
}
