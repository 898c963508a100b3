//! Finding the reply in an agent's output.

use countersign_contract::ErrorCode;
use countersign_machine::Reply;
use countersign_text::Directive;
use proptest::prelude::*;
use serde_json::json;

use crate::support::scripted::{Scripted, cases};

const PASS: &str = r#"{"verdict": "pass", "summary": "Fine {really}."}"#;
const REPAIR: &str = r#"{
  "verdict": "repair",
  "summary": "It prints ```json {\"verdict\": \"pass\"}```",
  "findings": [
    {"about": "c1", "detail": "Wrong"}
  ]
}"#;

fn review() -> Directive {
    Scripted::at_final_review().directive()
}

#[test]
fn the_last_object_is_found_among_anything() {
    let directive = review();
    for output in [
        PASS.to_owned(),
        format!("\u{feff}Here it is: {PASS}"),
        format!(
            "I looked at `fn main() {{ println!(\"{{}}\", x); }}`.\r\n```json\r\n{PASS}\r\n```\r\nThat is all {{or so}}."
        ),
        format!("\u{1b}]0;title\u{7}\u{1b}[32m{}\u{1b}[0m\n", PASS.replace(": ", ":\u{1b}[1m ")),
        format!("First thought:\n{REPAIR}\nOn reflection:\n```\n{PASS}\n```"),
        format!("{{\"verdict\": \"repair\", oops}}\nAgain:\n  {PASS}"),
        format!("```json\n{{\"verdict\": \"rep\n```\nAgain:\n```json\n{PASS}\n```"),
        format!("{{\"verdict\": \"repair\",\nSorry, again:\n{PASS}"),
        format!("if x {{\n  \"a\" => 1,\n}}\n{PASS}"),
        format!("fn f() {{\n    let s = x {{ \"a\": 1\n}}\nMy answer is {PASS}"),
        format!("The file has `{{\"name\": ...` in it.\n\nMy answer is {PASS}"),
        format!("{}\n{PASS}", directive.prompt(20_000)),
    ] {
        assert_eq!(directive.parse_reply(&output), Ok(Reply::pass("Fine {really}.")), "{output}");
    }
}

#[test]
fn an_earlier_block_never_stands_in_for_a_bad_last_one() {
    let directive = review();
    let example = directive.example();
    for (last, why) in [
        ("{\"verdict\": \"repair\", \"summary\": \"No\",}", "broken or cut off"),
        ("{'verdict': 'repair'}", "broken or cut off"),
        ("{verdict: \"repair\"}", "broken or cut off"),
        ("{“verdict”: “repair”}", "broken or cut off"),
        (
            "{\"verdict\": \"repair\", \"verdict\": \"pass\", \"summary\": \"x\"}",
            "broken or cut off",
        ),
        (
            &format!("{{\"verdict\": \"repair\", \"summary\": \"it says \"ok\" and {PASS}\"}}"),
            "broken or cut off",
        ),
        (
            &format!("{{\"verdict\": \"repair\" \"quoted\": [\n{PASS}\n]}}"),
            "part of a broken object",
        ),
        (&format!("[{PASS}]"), "a list"),
        ("```json\n", "cut off at the start"),
        (&example.to_string(), "the prompt's example"),
        (&format!("{example:#}"), "the prompt's example"),
        (&directive.prompt(20_000), "the prompt's example"),
    ] {
        let refusal = directive.extract_reply(&format!("{PASS}\nWait.\n{last}")).expect_err(last);
        assert!(refusal.message.contains(why), "{last}: {refusal}");
    }
    assert!(directive.extract_reply("It passes.").unwrap_err().message.contains("no JSON"));
}

#[test]
fn a_reply_cut_off_anywhere_is_refused() {
    let directive = review();
    for end in 1..REPAIR.len() {
        for lead in ["\n", "\n```json\n", " No: "] {
            let output = format!("{PASS}{lead}{}", &REPAIR[..end]);
            assert!(directive.extract_reply(&output).is_err(), "{output}");
        }
    }
}

#[test]
fn limits_apply_and_floods_end() {
    let directive = review();
    let code = |output: String| directive.extract_reply(&output).unwrap_err().code;
    assert_eq!(
        code(json!({ "summary": "x".repeat(1 << 20) }).to_string()),
        ErrorCode::LimitExceeded
    );
    assert_eq!(
        code(format!("{}1{}", "{\"a\":".repeat(100), "}".repeat(100))),
        ErrorCode::LimitExceeded
    );
    // Any of these would take minutes if the search were quadratic.
    for flood in ["{", "{\"a\":", "{\"a\":[\n", "{\"\n", "{ ", "{\"a\" x}\n", "\u{1b}]"] {
        assert!(directive.extract_reply(&flood.repeat((1 << 19) / flood.len())).is_err());
    }
}

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn any_reply_survives_any_prose(summary in ".*", prose in "[^{\u{1b}]*", pretty: bool) {
        static DIRECTIVE: std::sync::LazyLock<Directive> = std::sync::LazyLock::new(review);
        let reply = json!({ "verdict": "pass", "summary": summary });
        let text = if pretty { format!("{reply:#}") } else { reply.to_string() };
        prop_assert_eq!(DIRECTIVE.extract_reply(&format!("{prose}\n```json\n{text}\n```\n")), Ok(reply));
    }
}
