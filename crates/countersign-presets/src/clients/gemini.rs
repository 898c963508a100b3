//! Gemini CLI.

use countersign_contract::Usage;
use serde_json::{Value, json};

use super::{Client, sum, text};
use crate::transcript::Facts;
use crate::{Access, Failure, Invocation, Request};

const APPROVAL_FLAGS: &[&str] = &["--approval-mode", "--yolo", "-y"];

/// A message comes in pieces, and no reply is this long.
const LONGEST_MESSAGE: usize = 16 << 20;

/// No mode of its own only reads: a model can enter plan mode and leave it, which turns all approvals off.
const ONLY_READING: &str = r#"[[rule]]
toolName = ["glob", "grep_search", "list_directory", "read_file", "read_many_files"]
decision = "allow"
priority = 999

[[rule]]
toolName = "*"
decision = "deny"
priority = 998
denyMessage = "This directive only lets you read."
"#;

const NO_PLAN_MODE: &str = r#"[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999
"#;

#[derive(Debug)]
pub(super) struct Gemini;

impl Client for Gemini {
    fn invoke(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<(), String> {
        invocation.add(["--output-format", "stream-json", "--skip-trust"]);
        invocation.add(["--include-directories", request.folder]);
        // A policy outranks all of the user's settings only as an administrator's.
        match request.access {
            Access::Read => {
                let policy = invocation.add_file(request, "policy.toml", ONLY_READING.to_owned());
                // Where the machine has policies of its own it ignores that flag, but not `--policy`.
                invocation.add(["--admin-policy", &policy, "--policy", &policy]);
                invocation.add(["--approval-mode", "default"]);
            }
            Access::Write(prefixes) => {
                let rules = format!(
                    "{NO_PLAN_MODE}\n[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = {}\ndecision = \"allow\"\npriority = 1\n",
                    json!(prefixes)
                );
                let policy = invocation.add_file(request, "policy.toml", rules);
                invocation.add(["--admin-policy", &policy]);
                if !request.has_any(APPROVAL_FLAGS) {
                    invocation.add(["--approval-mode", "auto_edit"]);
                }
            }
        }
        // This is added to what it reads on standard input, and keeps it from being interactive.
        invocation.add(["--prompt", "Follow the directive above."]);
        Ok(())
    }

    fn flags_that_grant(&self) -> &'static [&'static str] {
        &["--approval-mode", "--yolo", "-y", "--allowed-tools", "--policy", "--admin-policy"]
    }

    fn read(&self, event: &Value, facts: &mut Facts) {
        match text(&event["type"]) {
            "message" if event["role"] == "assistant" && facts.message.len() < LONGEST_MESSAGE => {
                let piece = text(&event["content"]);
                if facts.message.is_empty() {
                    facts.say(piece);
                } else {
                    facts.message.push_str(piece);
                }
            }
            "tool_use" => facts.use_tool(text(&event["tool_name"]), &event["parameters"]),
            // Only the result says whether this was the end.
            "error" => facts.set_doing(text(&event["message"])),
            "result" => read_result(event, facts),
            _ => {}
        }
    }
}

fn read_result(event: &Value, facts: &mut Facts) {
    facts.is_over = true;
    let stats = &event["stats"];
    let read = sum(stats, &["input_tokens"]);
    // `output_tokens` leaves out the model's thoughts, and the total does not.
    let written =
        sum(stats, &["total_tokens"]).saturating_sub(read).max(sum(stats, &["output_tokens"]));
    facts.usage = Usage::tokens(read, written);
    if event["status"] == "error" {
        // After a refusal, only the event before this one has the cause.
        let mut failure =
            Failure::from_words(event["error"]["message"].as_str().unwrap_or(&facts.doing));
        failure.is_lasting |= text(&event["error"]["type"]).starts_with("Fatal");
        facts.failure = Some(failure);
    }
}
