//! `init --mcp`, and the plugin that carries the same settings. No client is launched here.

use std::fs;

use serde_json::{Value, json};

use crate::project::*;

const FILES: [(&str, &[&str]); 4] = [
    ("claude", &[".mcp.json", ".claude/settings.json"]),
    ("codex", &[".codex/config.toml", ".codex/hooks.json"]),
    ("gemini", &[".gemini/settings.json"]),
    ("opencode", &["opencode.json"]),
];

fn connect(project: &Project, client: &str) -> Ran {
    project.run(&format!("init --agent {client} --mcp"))
}

fn settings(project: &Project, path: &str) -> Value {
    serde_json::from_str(&project.read(path)).unwrap()
}

fn our_hook() -> Value {
    json!({ "hooks": [{ "type": "command", "command": "countersign hook" }] })
}

#[test]
fn each_client_gets_its_files_and_a_repeat_changes_nothing() {
    for (client, paths) in FILES {
        let project = Project::empty();
        let results = || {
            let made = project.json(&format!("init --agent {client} --mcp"));
            let files = made["mcp"]["files"].as_array().unwrap();
            assert!(files.iter().map(|file| &file["path"]).eq(paths.iter().copied()), "{made}");
            Vec::from_iter(files.iter().map(|file| file["result"].clone()))
        };
        let contents = || Vec::from_iter(paths.iter().map(|path| project.read(path)));
        assert_eq!(results(), vec!["created"; paths.len()]);
        let first = (contents(), project.read("countersign.toml"));
        assert!(first.0.iter().all(|text| text.contains("countersign") && text.ends_with('\n')));
        assert_eq!(results(), vec!["unchanged"; paths.len()]);
        assert_eq!((contents(), project.read("countersign.toml")), first);
    }
    let project = Project::new();
    project.run("init --mcp").exits(2);
    assert!(!connect(&project, "claude").out.contains("PATH"));
    project.sh(&format!("mkdir ../_npx; ln -s '{BINARY}' ../_npx/countersign"));
    let under_npx = project.sh("PATH=$PWD/../_npx countersign init --agent claude --mcp");
    has(&under_npx, "install it on your PATH");
}

#[test]
fn the_users_settings_order_and_comments_stay() {
    let project = Project::new();
    let before = "\u{feff}// Ours.\r\n{\r\n\t\"z\": 1.50, // Last.\r\n\t\"permissions\": { \"allow\": [\"Read\"] },\r\n\t/* Lint. */\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [{ \"hooks\": [{ \"command\": \"./lint\" }] }],\r\n\t},\r\n}\r\n";
    project.write(".claude/settings.json", before);
    project.sh("chmod 640 .claude/settings.json");
    has(&connect(&project, "claude").exits(0).out, "Kept countersign.toml as it is.");
    assert_eq!(project.read("countersign.toml"), CHECK);

    let after = project.read(".claude/settings.json");
    let mut rest = after.chars();
    let is_kept = |kept: char| kept == ' ' || rest.any(|other| other == kept);
    assert!(before.chars().all(is_kept), "{after}");
    assert!(!after.replace("\r\n", "").contains('\n'), "{after:?}");
    has(&after, r#"["Read", "mcp__countersign"]"#);
    assert_eq!(after.matches("countersign hook").count(), 2);
    has(&project.sh("ls -l .claude/settings.json"), "-rw-r-----");
}

#[test]
fn toml_is_merged_in_each_of_its_forms() {
    let forms = [
        "# Mine.\r\nmodel = 'm' # Fast.\r\n\r\n[mcp_servers.docs]\r\ncommand = \"docs\"\r\n",
        "mcp_servers = { docs = { command = \"docs\" } }\n",
        "mcp_servers.docs.command = \"docs\"",
        "[mcp_servers.countersign]\ncommand = \"/opt/countersign\"\nenv_vars = [\"MINE\"]\n[mcp_servers.docs]\ncommand = \"docs\"\n",
    ];
    for before in forms {
        let project = Project::empty();
        project.write(".codex/config.toml", before);
        connect(&project, "codex").exits(0);
        let after = project.read(".codex/config.toml");
        let read: Value = toml_edit::de::from_str(&after).unwrap();
        let ours = &read["mcp_servers"]["countersign"];
        assert_eq!(read["mcp_servers"]["docs"], json!({ "command": "docs" }), "{after}");
        assert_eq!(ours["default_tools_approval_mode"], "approve", "{after}");
        has(&ours["env_vars"].to_string(), "OPENAI_API_KEY");
        if before.contains("MINE") {
            assert_eq!(ours["command"], "/opt/countersign");
            assert_eq!((&ours["args"], &ours["env_vars"][0]), (&Value::Null, &json!("MINE")));
        }
        if before.contains('\r') {
            assert!(after.starts_with(before) && !after.replace("\r\n", "").contains('\n'));
        }
        has(&connect(&project, "codex").exits(0).out, ".codex/config.toml needs no change");
    }
}

#[test]
fn the_configured_reviewers_key_is_passed_by_name_and_the_users_choices_stand() {
    let project = Project::configured("[agents.reviewer]\npreset = \"codex\"\n");
    let hooks =
        json!({ "AfterAgent": [{ "hooks": [{ "command": "/opt/countersign --owner a hook" }] }] });
    let own = json!({ "mcpServers": { "countersign": { "trust": false } }, "hooks": hooks });
    project.write(".gemini/settings.json", own.to_string());
    project.sh("OPENAI_API_KEY=made-up countersign init --agent gemini --mcp");
    let env = json!({ "CODEX_API_KEY": "$CODEX_API_KEY", "OPENAI_API_KEY": "$OPENAI_API_KEY", "COUNTERSIGN_STORE": "$COUNTERSIGN_STORE" });
    let server = json!({ "trust": false, "command": "countersign", "args": ["mcp"], "env": env });
    assert_eq!(
        settings(&project, ".gemini/settings.json"),
        json!({ "mcpServers": { "countersign": server }, "hooks": hooks })
    );

    let remote =
        r#"{"mcpServers": {"countersign": {"type": "http", "url": "http://127.0.0.1:7447/mcp"}}}"#;
    project.write(".mcp.json", remote);
    connect(&project, "claude").exits(0);
    assert_eq!(project.read(".mcp.json"), remote);

    project.write("opencode.jsonc", "// Nothing yet.\n");
    connect(&project, "opencode").exits(0);
    has(&project.read("opencode.jsonc"), "// Nothing yet.\n{");
    assert!(!project.path("opencode.json").exists());
}

#[test]
fn a_file_that_cannot_be_merged_is_left_as_it_is() {
    let deep = "[".repeat(100_000);
    let long = " ".repeat(2 << 20);
    let cases: [(&str, &[u8], &str); 10] = [
        (".mcp.json", b"{\n\"a\": 1\n\"b\": 2}", "not valid JSON"),
        (".mcp.json", b"[]", "not a JSON object"),
        (".mcp.json", br#"{"mcpServers": []}"#, "its `mcpServers` is not an object"),
        (".mcp.json", br#"{"mcpServers": {}, "mcpServers": {}}"#, "`mcpServers` twice"),
        (".mcp.json", b"\xff\xfe{\0}\0", "not UTF-8"),
        (".mcp.json", deep.as_bytes(), "not valid JSON"),
        (".mcp.json", long.as_bytes(), "larger than 1 MB"),
        (".claude/settings.json", br#"{"hooks": {"Stop": "x"}}"#, "its `Stop` is not a list"),
        (".codex/config.toml", b"a = 1\nb = \n", "on line 2"),
        (".codex/config.toml", b"mcp_servers = 1\n", "its `mcp_servers` is not a table"),
    ];
    for (path, content, reason) in cases {
        let (client, paths) = FILES.iter().find(|(_, paths)| paths.contains(&path)).unwrap();
        let project = Project::new();
        project.write(path, content);
        let told = connect(&project, client).exits(1).out;
        for part in [&format!("{path} was left as it is"), reason, "add by hand"] {
            has(&told, part);
        }
        assert_eq!(fs::read(project.path(path)).unwrap(), content);
        assert!(paths.iter().all(|other| project.path(other).exists()), "the rest is written");
    }
}

#[test]
fn a_link_is_followed_only_within_the_project() {
    let project = Project::new();
    project.write("shared.json", "{}");
    project.sh("mkdir ../elsewhere; ln -s ../elsewhere .claude; ln -s shared.json .mcp.json");
    has(&connect(&project, "claude").exits(1).out, "a link leads out of the project");
    assert_eq!(project.sh("ls ../elsewhere"), "");
    assert!(project.path(".mcp.json").is_symlink());
    has(&project.read("shared.json"), "countersign");
}

#[test]
fn the_plugin_has_the_server_and_the_hooks_that_init_writes() {
    let shipped = |path: &str| -> Value {
        let path = format!("{}/../../plugin/{path}", env!("CARGO_MANIFEST_DIR"));
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    };
    let project = Project::empty();
    connect(&project, "claude").exits(0);
    let hooks = json!({ "Stop": [our_hook()], "SubagentStop": [our_hook()] });
    assert_eq!(settings(&project, ".claude/settings.json")["hooks"], hooks);
    assert_eq!(shipped("hooks/hooks.json")["hooks"], hooks);
    assert_eq!(shipped(".mcp.json"), settings(&project, ".mcp.json"));
    assert_eq!(shipped(".claude-plugin/plugin.json")["version"], env!("CARGO_PKG_VERSION"));
}
