//! `init`. The agents that it offers are never launched here.

use serde_json::json;

use crate::project::*;

fn with_files(files: &[(&str, &str)]) -> Project {
    let project = Project::empty();
    files.iter().for_each(|(path, content)| project.write(path, content));
    project
}

fn config(project: &Project) -> countersign::Config {
    let folder = countersign::Utf8PathBuf::try_from(project.path(".")).unwrap();
    countersign::Project::discover(&folder).unwrap().config().unwrap()
}

#[test]
fn it_writes_what_it_found_and_says_what_it_left_out() {
    let project = with_files(&[
        ("Cargo.toml", "[workspace]"),
        ("tests/a.rs", ""),
        (
            "web/package.json",
            r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
        ),
        ("my api/pyproject.toml", ""),
        ("my api/test_a.py", "def test_a(): pass"),
        (".gitignore", "old\n"),
        ("old/pom.xml", ""),
    ]);
    let text = project.text("init");
    has(&text, "found a Cargo workspace\n");
    has(&text, "check `my-api-tests`: cd 'my api' && python3 -m pytest\n");
    has(&text, "left out the script `test`, in web: it is a placeholder");
    let config = config(&project);
    let names: Vec<&str> = config.checks.keys().map(|name| name.as_str()).collect();
    assert_eq!((names, config.agents.iter().count()), (vec!["my-api-tests", "tests"], 0));

    assert_eq!(Project::empty().json("init")["checks"], json!({}));
}

/// A project whose linter notes that it ran, and exits with `status`.
fn with_linter(status: u8) -> Project {
    let project = with_files(&[("Makefile", "test:\n\ttrue\nlint:\n\t@sh lint.sh\n")]);
    project
        .write("lint.sh", format!("touch ../linted; printf '\\033[31m3 faults\\n'; exit {status}"));
    // The project's own stand-in, since these tests need no make.
    project.write("../bin/make", "#!/bin/sh\n[ \"$1\" = test ] || exec sh lint.sh\n");
    project.sh("chmod +x ../bin/make");
    project
}

fn with_make(project: &Project, arguments: &str) -> String {
    project.sh(&format!("PATH=$PWD/../bin:$PATH countersign {arguments}"))
}

#[test]
fn a_linter_that_fails_already_is_only_offered_and_holds_up_no_run() {
    let project = with_linter(1);
    has(&with_make(&project, "init"), "left out `make lint`: it fails already (3 faults)\n");
    let written = project.read("countersign.toml");
    has(&written, "# [checks.lint]\n# run = \"make lint\"\n");
    project.write("countersign.toml", written + AGENTS);
    with_make(&project, &format!("run handoff {TASK} --mode autonomous"));

    has(&with_make(&with_linter(0), "init"), "check `lint`: make lint\n");
}

#[test]
fn no_run_runs_nothing_and_goes_by_ci() {
    for (workflow, said) in
        [("run: make lint", "check `lint`"), ("", "left out `make lint`: it was not tried")]
    {
        let project = with_linter(0);
        project.write(".github/workflows/ci.yml", workflow);
        has(&with_make(&project, "init --no-run"), said);
        assert!(!project.path("../linted").exists());
    }
}

#[test]
fn a_chosen_agent_is_the_executors_and_the_reviewers_preset() {
    for preset in countersign::agents::Preset::ALL {
        let project = with_files(&[("Cargo.toml", "")]);
        project.text(&format!("init --agent {preset}"));
        let agents = config(&project).agents;
        let expected = Some(countersign::AgentSpec::preset(*preset));
        assert_eq!((&agents.executor, &agents.reviewer), (&expected, &expected));
    }
}

#[test]
fn it_never_overwrites() {
    let project = Project::configured("# mine");
    project.refused("init", "invalid_input");
    assert_eq!(project.read("countersign.toml"), "# mine");
}

#[test]
fn a_first_run_in_a_cargo_project_with_no_gitignore_completes() {
    let manifest =
        "[package]\nname = \"greet\"\nedition = \"2021\"\n[lib]\ndoctest = false\n[workspace]";
    let test =
        "#[test] fn greets() { assert_eq!(include_str!(\"../greeting.txt\"), \"hello\\n\"); }";
    let project = with_files(&[("Cargo.toml", manifest), ("src/lib.rs", test)]);
    project.text("init");
    project.write("countersign.toml", project.read("countersign.toml") + AGENTS);
    let mut run = project.command(&format!("run handoff {TASK} --mode autonomous"));
    Ran::from(run.env("CARGO_TARGET_DIR", project.path("target")).output().unwrap()).exits(0);
    assert!(project.path("Cargo.lock").exists() && project.path("target").exists());
    assert!(!project.text("log").contains("target/"));
}

#[test]
fn what_python_and_node_tools_leave_behind_is_no_change() {
    let project = with_files(&[
        ("test_a.py", "def test_a(): pass"),
        ("package.json", r#"{"scripts": {"test": "x"}}"#),
    ]);
    project.text("init");
    project.write(
        "../check.sh",
        "for folder in __pycache__ app/__pycache__ .pytest_cache/v node_modules/.cache coverage; do mkdir -p $folder; echo $$ > $folder/x; done",
    );
    let config = project.read("countersign.toml").replace("python3 -m pytest", "sh ../check.sh");
    project.write("countersign.toml", config.replace("npm test", "true") + AGENTS);
    project.text(&format!("run handoff {TASK} --mode autonomous"));
    assert!(project.path("app/__pycache__/x").exists());
    project.text("verify");
}

#[test]
fn a_package_takes_the_tool_of_the_nearest_lock_file_in_its_repository() {
    for (above, check) in [
        ("pnpm-lock.yaml", "pnpm run test"),
        ("pnpm-workspace.yaml", "pnpm run test"),
        ("yarn.lock", "yarn run test"),
        ("../yarn.lock", "npm test"),
    ] {
        let project = Project::empty();
        project.write("apps/web/package.json", r#"{"scripts":{"test":"vitest run"}}"#);
        project.write("apps/web/a.test.js", "");
        project.write(above, "");
        project.commit_all();
        has(&project.sh("cd apps/web; countersign init"), &format!("`tests`: {check}\n"));
    }
}

#[test]
fn dependencies_that_git_ignores_stay_out_of_ignore_so_that_edits_to_them_are_disclosed() {
    for (git_ignores, is_listed) in [("node_modules/\n.venv\n", false), ("", true)] {
        let project = Project::empty();
        project.write("package.json", "{}");
        project.write("pyproject.toml", "");
        project.write(".gitignore", git_ignores);
        project.commit_all();
        project.run("init").exits(0);
        for folder in ["node_modules", ".venv"] {
            assert_eq!(project.read("countersign.toml").contains(folder), is_listed, "{folder}");
        }
    }
}

#[test]
fn the_variables_of_a_git_hook_do_not_hide_what_git_ignores() {
    let project = Project::empty();
    project.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    project.write(".gitignore", "node_modules\n");
    project.commit_all();
    let found = project.sh("GIT_DIR=../elsewhere countersign --json init --no-run");
    has(&found, r#""ignore":[]"#);
}
