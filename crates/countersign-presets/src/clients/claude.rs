//! Claude Code.

use countersign_contract::{Cost, Usage};
use serde_json::Value;

use super::{Client, sum, text};
use crate::transcript::Facts;
use crate::{Access, Failure, Invocation, Request, Wait};

/// The schema is one argument, and Linux takes none above 128 KB.
const LONGEST_SCHEMA: usize = 64 << 10;
/// The tool by which the model gives a reply that was asked for by schema.
const REPLY_TOOL: &str = "StructuredOutput";
/// Its words for the errors that waiting will not mend.
const LASTING_ERRORS: [&str; 3] = ["authentication_failed", "billing_error", "invalid_request"];

#[derive(Debug)]
pub(super) struct Claude;

impl Client for Claude {
    fn invoke(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<(), String> {
        invocation.add(["--print", "--output-format", "stream-json", "--verbose"]);
        invocation.add(["--add-dir", request.folder]);
        match request.access {
            // `--tools` covers neither MCP servers nor hooks, and both can write.
            Access::Read => {
                invocation.add(["--tools", "Read,Grep,Glob", "--strict-mcp-config", "--safe-mode"]);
                invocation.add(["--permission-mode", "dontAsk"]);
            }
            Access::Write(prefixes) => {
                invocation.add(["--allowedTools"]);
                invocation.add(prefixes.iter().map(|prefix| format!("Bash({prefix}:*)")));
                invocation.add(["--permission-mode", "acceptEdits"]);
            }
        }
        let schema = request.schema.to_string();
        // A flow's own schema can have references, which might keep the program from starting.
        if schema.len() <= LONGEST_SCHEMA && !schema.contains("\"$ref\"") {
            invocation.add(["--json-schema", &schema]);
        }
        Ok(())
    }

    fn flags_that_grant(&self) -> &'static [&'static str] {
        &[
            "--tools",
            "--allowedTools",
            "--allowed-tools",
            "--permission-mode",
            "--dangerously-skip-permissions",
            "--mcp-config",
            "--plugin-dir",
            "--plugin-url",
            "--chrome",
        ]
    }

    fn read(&self, event: &Value, facts: &mut Facts) {
        match text(&event["type"]) {
            "assistant" => read_message(event, facts),
            "system" if event["subtype"] == "api_retry" => read_retry(event, facts),
            "rate_limit_event" => {
                let limit = &event["rate_limit_info"];
                facts.limit_ends = match limit["resetsAt"].as_i64() {
                    Some(second) if limit["status"] == "rejected" => {
                        Some(Wait::until_unix_second(second))
                    }
                    _ => None,
                };
            }
            "result" => read_result(event, facts),
            _ => {}
        }
    }
}

fn tokens(usage: &Value) -> Usage {
    let read = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
    Usage::tokens(sum(usage, &read), sum(usage, &["output_tokens"]))
}

fn read_message(event: &Value, facts: &mut Facts) {
    let message = &event["message"];
    let is_a_subagents = !event["parent_tool_use_id"].is_null();
    // A task in the background can wake it again after a result, which is then not its last word.
    if facts.is_over && is_a_subagents {
        return;
    }
    facts.is_over = false;
    facts.reply = None;
    // Each block of a message is an event of its own, and repeats the message's tokens.
    let id = message["id"].as_str();
    if facts.counted.as_deref() != id {
        facts.counted = id.map(str::to_owned);
        facts.usage += tokens(&message["usage"]);
    }
    for block in message["content"].as_array().into_iter().flatten() {
        match text(&block["type"]) {
            "text" if !is_a_subagents => facts.say(text(&block["text"])),
            "tool_use" if block["name"] == REPLY_TOOL => facts.message = block["input"].to_string(),
            "tool_use" => facts.use_tool(text(&block["name"]), &block["input"]),
            _ => {}
        }
    }
    facts.failure = None;
    if !is_a_subagents && LASTING_ERRORS.contains(&text(&event["error"])) {
        facts.failure = Some(Failure::lasting(&facts.message));
    }
}

/// It would try a bad key for three minutes. Its first tries may renew a sign-in, so those are waited for.
fn read_retry(event: &Value, facts: &mut Facts) {
    let error = text(&event["error"]);
    let words = match event["error_status"].as_u64() {
        Some(status) => format!("{error} (status {status})"),
        None => error.to_owned(),
    };
    facts.set_doing(&format!("trying again after {words}"));
    if LASTING_ERRORS.contains(&error) && sum(event, &["attempt"]) >= 3 {
        facts.failure = Some(Failure::lasting(&words));
    }
}

fn read_result(event: &Value, facts: &mut Facts) {
    facts.is_over = true;
    // `usage` leaves out the subagents, and `modelUsage` does not.
    facts.usage = match event["modelUsage"].as_object() {
        Some(models) => {
            let mut all = Usage::default();
            for model in models.values() {
                let read = ["inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens"];
                all += Usage::tokens(sum(model, &read), sum(model, &["outputTokens"]));
            }
            all
        }
        None => tokens(&event["usage"]),
    };
    facts.usage.cost = event["total_cost_usd"].as_f64().and_then(Cost::from_dollars);

    let subtype = text(&event["subtype"]);
    // A reply that never met the schema is the engine's to refuse, since it can say what is wrong.
    if event["is_error"] != true || subtype == "error_max_structured_output_retries" {
        facts.failure = None;
        if event["structured_output"].is_object() {
            facts.reply = Some(event["structured_output"].clone());
        } else if !text(&event["result"]).is_empty() {
            facts.say(text(&event["result"]));
        }
        return;
    }
    let words = [&event["result"], &event["errors"][0], &event["subtype"]]
        .into_iter()
        .find_map(Value::as_str);
    let mut failure =
        Failure::with_status(event["api_error_status"].as_u64(), words.unwrap_or_default());
    failure.is_lasting |= event["stop_reason"] == "refusal"
        || matches!(subtype, "error_max_turns" | "error_max_budget_usd")
        || facts.failure.is_some();
    failure.wait = facts.limit_ends.or(failure.wait);
    facts.failure = Some(failure);
}
