//! What each client's settings in a project need, for the MCP server and the stop hook.

use countersign::agents::Preset;
use countersign::{Config, Utf8Path};
use serde_json::{Value, json};

use super::settings::{Addition, Content};

/// The command that the settings start, which is also the server's name.
pub const PROGRAM: &str = "countersign";
/// If the user sets this and the server does not get it, the two see different runs.
const STORE_VARIABLE: &str = "COUNTERSIGN_STORE";

/// A settings file of a client's.
pub struct SettingsFile {
    /// Its path in the project.
    pub path: &'static str,
    /// What it gets, in a few words.
    pub purpose: &'static str,
    /// What it needs, given the settings that it has and the presets that the server launches.
    pub needs: fn(&Value, &[Preset]) -> Vec<Addition>,
}

/// The files that `client` reads in `folder`.
pub fn settings_files(client: Preset, folder: &Utf8Path) -> Vec<SettingsFile> {
    let file = |path, purpose, needs| SettingsFile { path, purpose, needs };
    match client {
        Preset::Claude => vec![
            file(".mcp.json", "the server", claude_server),
            file(
                ".claude/settings.json",
                "permission to use its tools, and the stop hook",
                claude_settings,
            ),
        ],
        Preset::Codex => vec![
            file(".codex/config.toml", "the server, and permission to use its tools", codex_server),
            file(".codex/hooks.json", "the stop hook", codex_hooks),
        ],
        Preset::Gemini => vec![file(
            ".gemini/settings.json",
            "the server, permission to use its tools, and the stop hook",
            gemini_settings,
        )],
        Preset::Opencode => {
            let has_comments = folder.join("opencode.jsonc").exists();
            let path = if has_comments { "opencode.jsonc" } else { "opencode.json" };
            vec![file(path, "the server", opencode_server)]
        }
        _ => Vec::new(),
    }
}

/// What only the user can do, since no project may declare itself trusted.
pub fn left_to_the_user(client: Preset) -> &'static str {
    match client {
        Preset::Claude => "Start `claude` here, and trust the folder if it asks.",
        Preset::Codex => {
            "Start `codex` here, trust the folder, and trust the hook in `/hooks`. Add any variable that your checks need to `env_vars`."
        }
        Preset::Gemini => "Start `gemini` here, and trust the folder if it asks.",
        _ => "Start `opencode` here. It has no stop hook.",
    }
}

/// The presets that the server launches, and whose keys must therefore reach it.
pub fn launched_by_the_server(config: &Config) -> Vec<Preset> {
    let agents = [&config.agents.reviewer, &config.agents.examiner];
    agents.into_iter().flatten().filter_map(|agent| agent.preset).collect()
}

fn claude_server(settings: &Value, _: &[Preset]) -> Vec<Addition> {
    server(settings, &["mcpServers", PROGRAM])
}

fn claude_settings(settings: &Value, _: &[Preset]) -> Vec<Addition> {
    let mut additions = vec![
        item(&[], "enabledMcpjsonServers", json!(PROGRAM)),
        item(&["permissions"], "allow", json!("mcp__countersign")),
    ];
    additions.extend(hook(settings, "Stop"));
    additions.extend(hook(settings, "SubagentStop"));
    additions
}

/// Codex gives a server only a few variables besides those that are named.
fn codex_server(settings: &Value, launched: &[Preset]) -> Vec<Addition> {
    const SERVER: &[&str] = &["mcp_servers", PROGRAM];
    let mut additions = server(settings, SERVER);
    additions.push(value(SERVER, "default_tools_approval_mode", json!("approve")));
    if !is_remote(settings, SERVER) {
        additions.push(item(SERVER, "env_vars", json!(STORE_VARIABLE)));
        for preset in launched {
            let names = keys_of(*preset).iter().chain(other_variables_of(*preset));
            additions.extend(names.map(|name| item(SERVER, "env_vars", json!(name))));
        }
    }
    additions
}

fn codex_hooks(settings: &Value, _: &[Preset]) -> Vec<Addition> {
    Vec::from_iter(hook(settings, "Stop"))
}

/// Gemini CLI keeps from a server each variable that looks like a secret, unless it is named.
fn gemini_settings(settings: &Value, launched: &[Preset]) -> Vec<Addition> {
    const SERVER: &[&str] = &["mcpServers", PROGRAM];
    let mut additions = server(settings, SERVER);
    additions.push(value(SERVER, "trust", json!(true)));
    if !is_remote(settings, SERVER) {
        let keys = launched.iter().flat_map(|preset| keys_of(*preset));
        for name in keys.chain(&[STORE_VARIABLE]) {
            additions.push(value(&["mcpServers", PROGRAM, "env"], name, json!(format!("${name}"))));
        }
    }
    additions.extend(hook(settings, "AfterAgent"));
    additions
}

fn opencode_server(settings: &Value, _: &[Preset]) -> Vec<Addition> {
    const SERVER: &[&str] = &["mcp", PROGRAM];
    // It would add this itself at its next start, which may be in the middle of a run.
    let mut additions = vec![value(&[], "$schema", json!("https://opencode.ai/config.json"))];
    if !at(settings, SERVER).is_object() {
        additions.push(value(SERVER, "type", json!("local")));
        additions.push(value(SERVER, "command", json!([PROGRAM, "mcp"])));
    }
    additions
}

/// The server's command, unless the user has said already how to reach it.
fn server(settings: &Value, place: &'static [&'static str]) -> Vec<Addition> {
    if is_remote(settings, place) || !at(settings, place)["command"].is_null() {
        return Vec::new();
    }
    vec![value(place, "command", json!(PROGRAM)), value(place, "args", json!(["mcp"]))]
}

fn is_remote(settings: &Value, place: &[&str]) -> bool {
    let server = at(settings, place);
    server["url"].is_string() || server["httpUrl"].is_string()
}

/// The hook for `event`, unless it is there, be it with a path or with options.
fn hook(settings: &Value, event: &'static str) -> Option<Addition> {
    for group in items_of(&settings["hooks"][event]) {
        for hook in items_of(&group["hooks"]) {
            let command = hook["command"].as_str().unwrap_or_default();
            if let Some((_, arguments)) = command.split_once(PROGRAM)
                && arguments.split_whitespace().any(|word| word == "hook")
            {
                return None;
            }
        }
    }
    let group = json!({ "hooks": [{ "type": "command", "command": "countersign hook" }] });
    Some(item(&["hooks"], event, group))
}

/// The variables by which a preset's program signs in.
fn keys_of(preset: Preset) -> &'static [&'static str] {
    match preset {
        Preset::Claude => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
        Preset::Codex => &["CODEX_API_KEY", "OPENAI_API_KEY"],
        Preset::Gemini => &[
            "GEMINI_API_KEY",
            "GOOGLE_API_KEY",
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GOOGLE_CLOUD_PROJECT",
        ],
        _ => &["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"],
    }
}

/// The variables that say where a preset's program finds its settings and its model.
fn other_variables_of(preset: Preset) -> &'static [&'static str] {
    match preset {
        Preset::Claude => &["ANTHROPIC_BASE_URL", "CLAUDE_CONFIG_DIR"],
        Preset::Codex => &["CODEX_HOME"],
        Preset::Gemini => &["GOOGLE_CLOUD_LOCATION", "GOOGLE_GEMINI_BASE_URL"],
        _ => &["OPENCODE_CONFIG", "XDG_CONFIG_HOME", "XDG_DATA_HOME"],
    }
}

fn value(tables: &'static [&'static str], key: &'static str, value: Value) -> Addition {
    Addition { tables, key, content: Content::Value(value) }
}

fn item(tables: &'static [&'static str], key: &'static str, item: Value) -> Addition {
    Addition { tables, key, content: Content::Item(item) }
}

fn at<'a>(settings: &'a Value, place: &[&str]) -> &'a Value {
    place.iter().fold(settings, |table, key| &table[key])
}

fn items_of(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
