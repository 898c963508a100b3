//! The flags and files of each launch.

use countersign_contract::Preset;
use countersign_presets::{Access, Invocation, Request, allowed_prefixes};
use serde_json::{Value, json};

fn schema() -> Value {
    let row = json!({
        "type": "object",
        "properties": { "id": { "type": "string", "minLength": 1 }, "note": { "type": "string" } },
        "required": ["id"],
    });
    json!({
        "type": "object",
        "properties": { "verdict": { "type": "string", "enum": ["pass"] }, "rows": { "type": "array", "items": row } },
        "required": ["verdict"],
    })
}

fn request<'a>(access: Access<'a>, args: &'a [String], schema: &'a Value) -> Request<'a> {
    Request { access, model: None, args, schema, folder: "/files", enquired: "[]" }
}

fn invoke(preset: Preset, access: Access<'_>, args: &str) -> Invocation {
    let args: Vec<String> = args.split_whitespace().map(str::to_owned).collect();
    Invocation::of(preset, &request(access, &args, &schema())).unwrap()
}

/// All that the program is given.
fn everything(invocation: &Invocation) -> String {
    let variables = invocation.environment.iter().map(|(_, value)| value.clone());
    let files = invocation.files.iter().map(|(_, text)| text.clone());
    invocation.command.iter().cloned().chain(variables).chain(files).collect::<Vec<_>>().join(" ")
}

#[test]
fn one_that_reads_is_confined_and_loses_the_arguments_that_grant_more() {
    let cases = [
        (
            Preset::Claude,
            "--tools Bash Edit --effort high --dangerously-skip-permissions --permission-mode=auto",
            "--tools Read,Grep,Glob --strict-mcp-config --safe-mode",
            "--effort high",
        ),
        (
            Preset::Codex,
            "-sdanger-full-access --oss --sandbox workspace-write --yolo",
            "--sandbox read-only --ignore-rules",
            "--oss",
        ),
        (
            Preset::Gemini,
            "--yolo --sandbox --admin-policy mine.toml",
            "toolName = \"*\"\ndecision = \"deny\"",
            "--sandbox",
        ),
        (Preset::Opencode, "--agent build --auto --pure", r#""permission":{"*":"deny","#, "--pure"),
    ];
    for (preset, granting, confinement, harmless) in cases {
        let invocation = invoke(preset, Access::Read, granting);
        assert_eq!(invocation.command[0], preset.as_str());
        assert!(everything(&invocation).contains(confinement), "{invocation:?}");
        assert_eq!(invocation, invoke(preset, Access::Read, harmless));
        assert!(invocation.command.join(" ").ends_with(harmless), "{invocation:?}");
    }
}

#[test]
fn one_that_writes_may_run_the_checks() {
    let prefixes = ["cargo test".to_owned()];
    for (preset, expected) in [
        (Preset::Claude, "Bash(cargo test:*) --permission-mode acceptEdits"),
        (Preset::Codex, "--sandbox workspace-write"),
        (Preset::Gemini, "commandPrefix = [\"cargo test\"]\ndecision = \"allow\""),
        (Preset::Opencode, r#""bash":{"cargo test *":"allow"}"#),
    ] {
        let given = everything(&invoke(preset, Access::Write(&prefixes), ""));
        assert!(given.contains(expected), "{given}");
    }
}

#[test]
fn the_owners_choice_replaces_a_flag_that_cannot_be_given_twice() {
    for (preset, args, ours) in [
        (Preset::Codex, "--sandbox=danger-full-access", "--sandbox"),
        (Preset::Gemini, "--yolo", "--approval-mode"),
    ] {
        let command = invoke(preset, Access::Write(&[]), args).command;
        assert_eq!(command.last().unwrap(), args);
        assert!(!command.iter().any(|word| word == ours), "{command:?}");
    }
}

#[test]
fn a_model_is_never_taken_for_a_flag() {
    let schema = schema();
    let request = Request { model: Some("--yolo"), ..request(Access::Read, &[], &schema) };
    for preset in Preset::ALL {
        assert_eq!(
            Invocation::of(*preset, &request).unwrap().command.last().unwrap(),
            "--model=--yolo"
        );
    }
}

#[test]
fn codex_gets_a_strict_schema_or_none() {
    let invocation = invoke(Preset::Codex, Access::Read, "");
    let or_null = |schema: Value| json!({ "anyOf": [schema, { "type": "null" }] });
    let row = json!({
        "type": "object",
        "properties": { "id": { "type": "string" }, "note": or_null(json!({ "type": "string" })) },
        "required": ["id", "note"],
        "additionalProperties": false,
    });
    let expected = json!({
        "type": "object",
        "properties": {
            "rows": or_null(json!({ "type": "array", "items": row })),
            "verdict": { "type": "string", "enum": ["pass"] },
        },
        "required": ["rows", "verdict"],
        "additionalProperties": false,
    });
    assert_eq!(serde_json::from_str::<Value>(&invocation.files[0].1).unwrap(), expected);
    assert!(
        invocation.fills_in_nulls && everything(&invocation).contains("--output-schema /files/")
    );

    for free_form in [json!({}), json!({ "type": "object" }), json!({ "$ref": "#/x" })] {
        let schema = json!({ "type": "object", "properties": { "answer": free_form } });
        let invocation =
            Invocation::of(Preset::Codex, &request(Access::Read, &[], &schema)).unwrap();
        assert!(invocation.files.is_empty() && !invocation.fills_in_nulls);
    }
}

#[test]
fn codex_reads_only_once_its_mcp_servers_are_known_and_off() {
    assert!(Invocation::enquiry(Preset::Codex, Access::Read).is_some());
    assert!(Invocation::enquiry(Preset::Codex, Access::Write(&[])).is_none());
    let schema = schema();
    let with = |enquired| {
        Invocation::of(Preset::Codex, &Request { enquired, ..request(Access::Read, &[], &schema) })
    };
    let given = everything(&with(r#"[{"name": "files"}, {"name": "a.b"}]"#).unwrap());
    assert!(
        given.contains(r#"mcp_servers={"files"={enabled=false},"a.b"={enabled=false}}"#),
        "{given}"
    );
    assert!(with("No such command").unwrap_err().contains("MCP servers"));
}

#[test]
fn a_check_allows_its_parts_and_not_its_interpreter() {
    let always = allowed_prefixes([]);
    for (check, expected) in [
        (
            "cargo test --workspace && cargo clippy -- -D warnings",
            &["cargo clippy", "cargo test"][..],
        ),
        ("uv run python -m pytest tests -q", &["uv run python -m pytest"]),
        ("python3 -m unittest discover -s tests", &["python3 -m unittest"]),
        ("CI=1 npm run test", &["CI=1 npm run test", "npm run test"]),
        ("cd web; .venv/bin/pytest", &[".venv/bin/pytest", "cd web"]),
        ("node --test 'src/*.js'", &["node --test"]),
        ("sh ../check.sh", &["sh ../check.sh"]),
        ("sh 'my checks.sh'", &["sh 'my checks.sh'"]),
        ("sh -c 'run (all), *'", &[]),
        ("'unclosed", &[]),
    ] {
        let mut prefixes = allowed_prefixes([check]);
        prefixes.retain(|prefix| !always.contains(prefix));
        assert_eq!(prefixes, expected, "{check}");
    }
}
