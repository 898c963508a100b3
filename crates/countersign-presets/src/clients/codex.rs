//! Codex.

use countersign_contract::Usage;
use serde_json::Value;

use super::{Client, sum, text};
use crate::strict::strict;
use crate::transcript::Facts;
use crate::{Access, Failure, Invocation, Request};

const SANDBOX_FLAGS: &[&str] = &[
    "--sandbox",
    "-s",
    "--approve-for-me",
    "--full-auto",
    "--dangerously-bypass-approvals-and-sandbox",
    "--yolo",
];

/// Settings that turn off what would run outside the sandbox.
const NOTHING_OUTSIDE: [&str; 5] = [
    "approval_policy=\"never\"",
    "features.hooks=false",
    "features.plugins=false",
    "features.apps=false",
    "notify=[]",
];

#[derive(Debug)]
pub(super) struct Codex;

impl Client for Codex {
    /// The sandbox does not cover MCP servers, and they can only be turned off by name.
    fn enquiry(&self, access: Access<'_>) -> Option<Vec<String>> {
        match access {
            Access::Read => {
                // The servers of plugins go with their plugins, and are not known by name then.
                let words =
                    ["codex", "mcp", "list", "--json", "--config", "features.plugins=false"];
                Some(words.map(str::to_owned).into())
            }
            Access::Write(_) => None,
        }
    }

    fn invoke(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<(), String> {
        invocation.add(["exec", "--json", "--skip-git-repo-check"]);
        match request.access {
            Access::Read => {
                // A command that a saved rule allows runs outside the sandbox.
                invocation.add(["--sandbox", "read-only"]);
                if !request.has_any(&["--ignore-rules"]) {
                    invocation.add(["--ignore-rules"]);
                }
                for setting in NOTHING_OUTSIDE {
                    invocation.add(["--config", setting]);
                }
                if let Some(setting) = servers_turned_off(request.enquired)? {
                    invocation.add(["--config", &setting]);
                }
            }
            Access::Write(_) if request.has_any(SANDBOX_FLAGS) => {}
            Access::Write(_) => invocation.add(["--sandbox", "workspace-write"]),
        }
        if let Some(schema) = strict(request.schema) {
            let path = invocation.add_file(request, "reply-schema.json", schema.to_string());
            invocation.add(["--output-schema", &path]);
            invocation.fills_in_nulls = true;
        }
        Ok(())
    }

    fn flags_that_grant(&self) -> &'static [&'static str] {
        SANDBOX_FLAGS
    }

    fn read(&self, event: &Value, facts: &mut Facts) {
        match text(&event["type"]) {
            "item.started" | "item.completed" => read_item(&event["item"], facts),
            // It tries again by itself after these, and `turn.failed` says when it has given up.
            "error" => facts.set_doing(text(&event["message"])),
            "turn.failed" => {
                facts.is_over = true;
                let words = text(&event["error"]["message"]);
                facts.failure = Some(Failure::with_status(status_in(words), words));
            }
            "turn.completed" => {
                facts.is_over = true;
                let usage = &event["usage"];
                facts.usage =
                    Usage::tokens(sum(usage, &["input_tokens"]), sum(usage, &["output_tokens"]));
                if facts.message.trim().is_empty() {
                    let words = "it ended with no message, as Codex does when its model refuses";
                    facts.failure = Some(Failure::lasting(words));
                }
            }
            _ => {}
        }
    }
}

/// The setting that turns off each server in the output of `codex mcp list --json`, if there is any.
fn servers_turned_off(listed: &str) -> Result<Option<String>, String> {
    let servers: Vec<Value> = serde_json::from_str(listed).map_err(|error| {
        format!("its list of MCP servers cannot be read, so they cannot be turned off: {error}")
    })?;
    if servers.is_empty() {
        return Ok(None);
    }
    let entries: Vec<String> =
        servers.iter().map(|server| format!("{}={{enabled=false}}", server["name"])).collect();
    Ok(Some(format!("mcp_servers={{{}}}", entries.join(","))))
}

/// The status in a message such as `unexpected status 404 Not Found`.
fn status_in(words: &str) -> Option<u64> {
    let (_, rest) = words.split_once("unexpected status ")?;
    rest.get(..3)?.parse().ok()
}

fn read_item(item: &Value, facts: &mut Facts) {
    match text(&item["type"]) {
        "agent_message" => facts.say(text(&item["text"])),
        "reasoning" => facts.set_doing(text(&item["text"])),
        // A command that was left running is reported as complete after the last message.
        _ if item["status"] != "in_progress" => {}
        "command_execution" => facts.use_tool("run", item),
        "file_change" => facts.use_tool("edit", &item["changes"][0]),
        "mcp_tool_call" => facts.use_tool(text(&item["tool"]), &item["arguments"]),
        _ => {}
    }
}
