//! Reading what each program prints.

use std::time::Duration;

use countersign_contract::{Preset, Timestamp, Usage};
use countersign_presets::{Answer, Transcript, Wait};
use serde_json::{Value, json};

/// Prints the events a few bytes at a time, so that lines and characters are split.
fn print(transcript: &mut Transcript, events: &[Value]) {
    let text: String = events.iter().map(|event| format!("{event}\r\n")).collect();
    text.as_bytes().chunks(7).for_each(|bytes| transcript.read_output(bytes));
}

fn after(preset: Preset, events: &[Value]) -> Transcript {
    let mut transcript = Transcript::of_preset(preset, true);
    print(&mut transcript, events);
    transcript
}

fn text(text: &str) -> Option<Answer> {
    Some(Answer::Text(text.to_owned()))
}

#[test]
fn claude_tells_its_tools_its_reply_and_its_cost() {
    let message = |block: Value| {
        let usage =
            json!({ "input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 1 });
        json!({ "type": "assistant", "message": { "id": "m1", "usage": usage, "content": [block] } })
    };
    let mut transcript = after(
        Preset::Claude,
        &[
            message(json!({ "type": "text", "text": "First the café." })),
            message(
                json!({ "type": "tool_use", "name": "Bash", "input": { "command": "cargo test\ntrue" } }),
            ),
        ],
    );
    assert_eq!(
        (transcript.doing(), transcript.usage()),
        ("Bash cargo test", Usage::tokens(100, 1))
    );
    assert_eq!((transcript.is_over(), transcript.answer()), (false, None));

    let models = json!({
        "large": { "inputTokens": 20, "cacheReadInputTokens": 180, "outputTokens": 30 },
        "small": { "inputTokens": 5, "outputTokens": 2 },
    });
    let result = json!({
        "type": "result", "is_error": false, "result": "Done.", "structured_output": { "summary": "s" },
        "total_cost_usd": 0.25, "modelUsage": models,
    });
    let mut from_a_subagent = message(json!({ "type": "tool_use", "name": "Read" }));
    from_a_subagent["parent_tool_use_id"] = json!("t1");
    print(&mut transcript, &[result, from_a_subagent]);
    assert!(transcript.is_over() && transcript.failure().is_none());
    assert_eq!(transcript.answer(), Some(Answer::Json(json!({ "summary": "s" }))));
    assert_eq!(transcript.usage(), Usage::tokens(205, 32).with_cost(0.25));
}

#[test]
fn claude_is_not_waited_for_while_it_tries_a_bad_key() {
    let retry = |attempt: u32, error: &str| json!({ "type": "system", "subtype": "api_retry", "attempt": attempt, "error": error, "error_status": 401 });
    assert_eq!(after(Preset::Claude, &[retry(1, "authentication_failed")]).failure(), None);
    assert_eq!(after(Preset::Claude, &[retry(9, "server_error")]).failure(), None);
    let transcript = after(Preset::Claude, &[retry(3, "authentication_failed")]);
    let failure = transcript.failure().unwrap();
    assert_eq!((&*failure.words, failure.is_lasting), ("authentication_failed (status 401)", true));
}

#[test]
fn codex_gives_its_last_message_without_the_nulls() {
    let item = |kind: &str, item: Value| json!({ "type": kind, "item": item });
    let mut transcript = after(
        Preset::Codex,
        &[
            json!({ "type": "error", "message": "Reconnecting... 1/5" }),
            item(
                "item.started",
                json!({ "type": "file_change", "status": "in_progress", "changes": [{ "path": "a.rs" }] }),
            ),
        ],
    );
    assert_eq!(transcript.doing(), "edit a.rs");
    let reply = json!({ "verdict": "pass", "notes": null, "rows": [{ "id": "c1", "note": null }] });
    print(
        &mut transcript,
        &[
            item("item.completed", json!({ "type": "agent_message", "text": reply.to_string() })),
            item("item.completed", json!({ "type": "command_execution", "status": "completed" })),
            json!({ "type": "turn.completed", "usage": { "input_tokens": 70, "output_tokens": 8 } }),
        ],
    );
    assert_eq!(
        transcript.answer(),
        Some(Answer::Json(json!({ "verdict": "pass", "rows": [{ "id": "c1" }] })))
    );
    assert_eq!((transcript.usage(), transcript.failure()), (Usage::tokens(70, 8), None));
}

#[test]
fn gemini_gives_the_pieces_of_its_last_message() {
    let says =
        |role: &str, piece: &str| json!({ "type": "message", "role": role, "content": piece });
    let stats = json!({ "total_tokens": 100, "input_tokens": 80, "output_tokens": 5 });
    let transcript = after(
        Preset::Gemini,
        &[
            says("user", "The prompt"),
            says("assistant", "A draft: {}"),
            json!({ "type": "tool_use", "tool_name": "read_file", "parameters": { "file_path": "a.rs" } }),
            says("assistant", "{\"summ"),
            says("assistant", "ary\": 1} Bye"),
            json!({ "type": "result", "status": "success", "stats": stats }),
        ],
    );
    assert_eq!(
        (transcript.doing(), transcript.answer()),
        ("read_file a.rs", text("{\"summary\": 1} Bye"))
    );
    assert_eq!((transcript.usage(), transcript.is_over()), (Usage::tokens(80, 20), true));
}

#[test]
fn opencode_adds_up_its_steps() {
    let step = |reason: &str| {
        let tokens = json!({ "input": 1, "output": 2, "reasoning": 3, "cache": { "read": 10, "write": 20 } });
        json!({ "type": "step_finish", "part": { "reason": reason, "tokens": tokens, "cost": 0.1 } })
    };
    let mut transcript = after(Preset::Opencode, &[step("tool-calls"), step("tool-calls")]);
    assert!(!transcript.is_over());
    print(&mut transcript, &[json!({ "type": "text", "part": { "text": "Here." } }), step("stop")]);
    assert_eq!((transcript.is_over(), transcript.answer()), (true, text("Here.")));
    assert_eq!(transcript.usage(), Usage::tokens(93, 15).with_cost(0.3));
}

#[test]
fn each_programs_failures_are_told_apart_and_keep_their_words() {
    let claude = |fields: Value| {
        let mut event = json!({ "type": "result", "is_error": true, "result": "Its words" });
        event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        event
    };
    let limit = json!({ "type": "rate_limit_event", "rate_limit_info": { "status": "rejected", "resetsAt": 7 } });
    let codex = |words: &str| json!({ "type": "turn.failed", "error": { "message": words } });
    let gemini = |error: Value| json!({ "type": "result", "status": "error", "error": error });
    let opencode = |name: &str, status: Value| {
        let data = json!({ "message": "Its words", "statusCode": status, "responseHeaders": { "retry-after": "9" } });
        json!({ "type": "error", "error": { "name": name, "data": data } })
    };
    let lasting = [
        (Preset::Claude, vec![claude(json!({ "api_error_status": 403 }))]),
        (Preset::Claude, vec![claude(json!({ "stop_reason": "refusal" }))]),
        (Preset::Claude, vec![claude(json!({ "subtype": "error_max_turns" }))]),
        (
            Preset::Claude,
            vec![json!({ "type": "assistant", "error": "billing_error" }), claude(json!({}))],
        ),
        (Preset::Codex, vec![codex("unexpected status 404 Not Found: Its words")]),
        (
            Preset::Gemini,
            vec![gemini(json!({ "type": "FatalTurnLimitedError", "message": "Its words" }))],
        ),
        (
            Preset::Gemini,
            vec![
                json!({ "type": "error", "message": "Its words on safety settings" }),
                gemini(Value::Null),
            ],
        ),
        (Preset::Opencode, vec![opencode("APIError", json!(401))]),
        (Preset::Opencode, vec![opencode("ContentFilterError", Value::Null)]),
    ];
    for (preset, events) in lasting {
        let failure = after(preset, &events).failure().cloned().unwrap();
        assert!(
            failure.is_lasting && failure.words.contains("Its words"),
            "{events:?}: {failure:?}"
        );
    }
    let seconds = |seconds| Some(Wait::For(Duration::from_secs(seconds)));
    let passing = [
        (Preset::Claude, vec![claude(json!({ "api_error_status": 529 }))], None),
        (
            Preset::Claude,
            vec![limit, claude(json!({ "api_error_status": 429 }))],
            Some(Wait::Until(Timestamp::from_unix_millis(7000))),
        ),
        (Preset::Codex, vec![codex("unexpected status 503: Its words")], None),
        (
            Preset::Gemini,
            vec![gemini(json!({ "message": "Its words. Please retry in 4s." }))],
            seconds(4),
        ),
        (Preset::Opencode, vec![opencode("APIError", json!(429))], seconds(9)),
    ];
    for (preset, events, wait) in passing {
        let failure = after(preset, &events).failure().cloned().unwrap();
        assert_eq!((failure.is_lasting, failure.wait), (false, wait), "{events:?}");
    }
    assert!(
        after(Preset::Codex, &[json!({ "type": "turn.completed" })]).failure().unwrap().is_lasting
    );
}

#[test]
fn what_is_no_event_spoils_nothing() {
    for preset in Preset::ALL {
        let mut transcript = after(*preset, &[json!(null), json!([1]), json!({ "type": 3 })]);
        transcript.read_output(b"{\"type\": \"resu\n\xff\xfe no config\n");
        transcript.read_errors(b"Error: it broke\n    at main (a.js:1)\n\nno line end");
        transcript.close();
        assert_eq!((transcript.answer(), transcript.failure()), (None, None));
        assert_eq!(
            transcript.remarks(),
            "\u{fffd}\u{fffd} no config\nError: it broke\nno line end"
        );
    }
}

#[test]
fn a_command_reports_on_standard_error_and_only_its_tail_is_kept() {
    let mut transcript = Transcript::of_command(10);
    transcript.read_errors(b"countersign-usage {\"input_tokens\": 1}\nReading\n");
    transcript.read_errors(
        b"countersign-usage {\"input_tokens\": 5, \"output_tokens\": 2, \"cost\": 1}\r\n",
    );
    assert_eq!(
        (transcript.doing(), transcript.usage()),
        ("Reading", Usage::tokens(5, 2).with_cost(1.0))
    );
    transcript.read_errors(b"countersign-usage {\"cost\": -1}\n");
    assert_eq!(transcript.usage(), Usage::tokens(5, 2).with_cost(1.0));

    transcript.read_output(&[b'x'; 1000]);
    transcript.read_output(b"end");
    assert_eq!(transcript.answer(), text("xxxxxxxxxxend"));
}
