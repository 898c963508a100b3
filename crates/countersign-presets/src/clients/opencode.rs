//! opencode.

use std::time::Duration;

use countersign_contract::{Cost, Digest, Usage};
use serde_json::{Map, Value, json};

use super::{Client, sum, text};
use crate::transcript::Facts;
use crate::{Access, Failure, Invocation, Request, Wait};

#[derive(Debug)]
pub(super) struct Opencode;

impl Client for Opencode {
    fn invoke(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<(), String> {
        let in_folder = json!({ format!("{}/*", request.folder): "allow" });
        // An agent's rules come after the user's own, and the last rule that matches decides.
        let permission = match request.access {
            Access::Read => json!({
                "*": "deny",
                "external_directory": in_folder,
                "glob": "allow",
                "grep": "allow",
                "list": "allow",
                "read": { "*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow" },
            }),
            Access::Write(prefixes) => {
                let allowed = prefixes.iter().map(|prefix| (format!("{prefix} *"), "allow".into()));
                json!({ "bash": Map::from_iter(allowed), "external_directory": in_folder })
            }
        };
        // Settings for an agent of the same name would be merged with these, so the name cannot be foreseen.
        let agent = format!("countersign-{:.8}", Digest::of(request.folder));
        let settings = json!({
            "agent": { &agent: { "mode": "primary", "permission": permission } },
            // With nobody to ask it denies, and would otherwise end there with no reply.
            "experimental": { "continue_loop_on_deny": true },
        });
        invocation.environment.push(("OPENCODE_CONFIG_CONTENT", settings.to_string()));
        invocation.add(["run", "--format", "json"]);
        if request.access == Access::Read || !request.has_any(&["--agent"]) {
            invocation.add(["--agent", &agent]);
        }
        // With no title, it would call a model to make one.
        if !request.has_any(&["--title"]) {
            invocation.add(["--title", "Countersign"]);
        }
        Ok(())
    }

    fn flags_that_grant(&self) -> &'static [&'static str] {
        // A server that is attached to does not have the agent.
        &["--agent", "--auto", "--attach", "--command"]
    }

    fn read(&self, event: &Value, facts: &mut Facts) {
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => {
                facts.is_over = false;
                facts.failure = None;
            }
            "text" => facts.say(text(&part["text"])),
            "tool_use" => facts.use_tool(text(&part["tool"]), &part["state"]["input"]),
            "step_finish" => {
                facts.is_over = part["reason"] == "stop";
                let tokens = &part["tokens"];
                let read = sum(tokens, &["input"])
                    .saturating_add(sum(&tokens["cache"], &["read", "write"]));
                let mut step = Usage::tokens(read, sum(tokens, &["output", "reasoning"]));
                step.cost = part["cost"].as_f64().and_then(Cost::from_dollars);
                facts.usage += step;
            }
            "error" => facts.failure = Some(failure_in(&event["error"])),
            _ => {}
        }
    }
}

fn failure_in(error: &Value) -> Failure {
    let (name, data) = (text(&error["name"]), &error["data"]);
    let words = data["message"].as_str().unwrap_or(name);
    let mut failure = Failure::with_status(data["statusCode"].as_u64(), words);
    failure.is_lasting |= matches!(name, "ProviderAuthError" | "ContentFilterError");
    if let Ok(seconds) = text(&data["responseHeaders"]["retry-after"]).parse() {
        failure.wait = Some(Wait::For(Duration::from_secs(seconds)));
    }
    failure
}
