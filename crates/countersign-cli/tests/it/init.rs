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
fn it_finds_the_likely_checks() {
    let npm = r#"{"scripts": {"test": "node --test", "lint": "eslint ."}}"#;
    let cases: [(&[(&str, &str)], _); 11] = [
        (&[], json!({})),
        (
            &[("Cargo.toml", "[workspace]"), ("Makefile", "test:")],
            json!({ "tests": "cargo test --workspace" }),
        ),
        (&[("package.json", npm)], json!({ "tests": "npm test", "lint": "npm run lint" })),
        (
            &[(
                "package.json",
                r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
            )],
            json!({}),
        ),
        (
            &[("Cargo.toml", ""), ("package.json", npm), ("pnpm-lock.yaml", "")],
            json!({ "tests": "cargo test", "pnpm-tests": "pnpm run test", "lint": "pnpm run lint" }),
        ),
        (
            &[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")],
            json!({ "tests": "uv run python -m pytest" }),
        ),
        (&[("test_a.py", "def test_a(): pass")], json!({ "tests": "python3 -m pytest" })),
        (
            &[("tests/test_a.py", "import unittest")],
            json!({ "tests": "python3 -m unittest discover -s tests" }),
        ),
        (&[("go.mod", "")], json!({ "tests": "go test ./...", "vet": "go vet ./..." })),
        (
            &[("Makefile", "test := 1\n# test: no\nall check: a\n\ttrue")],
            json!({ "tests": "make check" }),
        ),
        (&[("Makefile", "all:")], json!({ "build": "make" })),
    ];
    for (files, checks) in cases {
        let project = with_files(files);
        assert_eq!(project.json("init")["checks"], checks);
        let config = config(&project);
        assert_eq!(
            (config.checks.len(), config.agents.iter().count()),
            (checks.as_object().unwrap().len(), 0)
        );
    }
}

#[test]
fn a_chosen_agent_writes_as_executor_and_only_reads_as_reviewer() {
    for (agent, writes, reads) in [
        ("claude", "acceptEdits --allowedTools 'Bash(cargo test:*)'", "--tools Read,Grep,Glob"),
        ("codex", "--sandbox workspace-write", "--sandbox read-only"),
        ("gemini", "--approval-mode auto_edit", "--approval-mode default"),
    ] {
        let project = with_files(&[("Cargo.toml", "")]);
        project.text(&format!("init --agent {agent}"));
        let agents = config(&project).agents;
        has(&agents.executor.unwrap().run.unwrap().to_string(), writes);
        has(&agents.reviewer.unwrap().run.unwrap().to_string(), reads);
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
    let project =
        with_files(&[("pytest.ini", ""), ("package.json", r#"{"scripts": {"test": "x"}}"#)]);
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
