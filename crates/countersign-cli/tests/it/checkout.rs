//! A driven run in a checkout that others use too.

use serde_json::json;

use crate::project::*;

#[test]
fn the_drivers_own_output_costs_no_call_and_is_named_as_a_by_product() {
    for (redirection, file) in [("> run.log 2>&1", "run.log"), ("--json > out.json", "out.json")] {
        let project = Project::with_agents("");
        project.commit_all();
        project.run(&format!("run quick-task {TASK} {redirection}")).exits(0);
        assert_eq!((project.calls("execute"), project.calls("review")), (1, 1));

        assert_eq!(project.json("verify --require complete")["by_products"], json!([file]));
        for command in ["verify", "export", "export --bundle delivery.json"] {
            has(&project.text(command), &format!("should not be committed:\n  {file}\n"));
        }
        assert!(!project.text("diff").contains(file));
    }
}

#[test]
fn the_driver_tells_of_a_void_pass_a_pull_and_a_file_that_is_set_aside() {
    let project = Project::with_agents(
        r#"on_execute() { git pull -q >&2; echo hello > greeting.txt; say_done; }
        on_review() {
            echo edited > lib.txt; echo notes > scratch.txt
            echo '{"verdict":"pass","summary":"It holds"}'
        }"#,
    );
    project.write("lib.txt", "old\n");
    project.commit_all();
    project.sh("git clone -q . ../theirs; git remote add origin ../theirs; git fetch -q
        git branch -q -u origin/main
        cd ../theirs; echo theirs > theirs.txt; git add -A; git commit -qm Theirs");
    let said = project.run(&format!("run quick-task {TASK}")).exits(0).err;
    has(&said, "took upstream's changes to theirs.txt into the starting point");
    has(&said, "set aside as no part of the work: scratch.txt");
    has(&said, "void");
    assert_eq!((project.calls("execute"), project.calls("review")), (1, 2));
}

#[test]
fn a_commit_without_authority_stands_beside_the_outcome_wherever_that_is_shown() {
    let project = Project::with_agents(
        "on_execute() { echo hello > greeting.txt; git add -A; git commit -qm Greet; say_done; }",
    );
    project.commit_all();
    let ended = project.text(&format!("run quick-task {TASK}"));
    has(ended.lines().nth(1).unwrap(), "! Commits or pushes without authority: ");
    project.run("export --bundle ../bundle.json").exits(0);
    for command in ["next", "verify", "verify --bundle ../bundle.json"] {
        has(&project.text(command), "\n! Commits or pushes without authority: ");
    }
    let outcome = "complete (commits or pushes without authority)";
    has(&project.text("list"), outcome);
    let listed = project.json("list")["runs"][0].take();
    assert_eq!(listed["headline"], json!(["git_moved"]));

    let stop = || project.feed("hook", r#"{"transcript_path":"../transcript"}"#).exits(0);
    project.write("../transcript", "A session about something else");
    assert_eq!(stop().out, "");
    project.write("../transcript", id(&listed));
    has(stop().json()["systemMessage"].as_str().unwrap(), outcome);
    assert_eq!(stop().out, "");
}

#[test]
fn without_git_a_scan_is_refused_by_name_and_the_pages_can_still_be_exported() {
    let project = Project::new();
    project.commit_all();
    project.start("handoff", "autonomous");
    let without_git = |arguments: &str| {
        let line = format!("PATH=/nowhere '{BINARY}' {arguments}");
        Ran::from(project.shell(&line).output().unwrap())
    };
    has(&without_git("diff").exits(1).err, "`git` is not on the PATH");
    has(&without_git("export --to ../pages").exits(0).err, "what git would commit is not known");
}
