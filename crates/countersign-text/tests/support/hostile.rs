//! Text that tries to become markup, and ways to tell whether it did.

use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::json;

use super::moves::setup;
use super::scripted::Scripted;

const PIECES: &[&str] = &[
    "\n# FORGED\n",
    "\nFORGED\n===\n",
    "\n---\n",
    "\n| a | b |\n|---|---|\n",
    "<script>x</script>",
    "<img src=x>",
    "</text></svg>",
    "\"><b onload='x'>",
    "![x](y)",
    "[x](y)",
    "\n[x]: y\n",
    "<http://x.test>",
    "\n```\n",
    "\n````text\n",
    "`",
    " `<b>` ",
    "``",
    "\\",
    "\n~~~\n",
    "\n- [ ] x",
    "\n1. x",
    "\n> x",
    "\n    x",
    "**x**",
    "_x_",
    "&lt;",
    "&",
    "$x$",
    "\u{1b}[2J",
    "\u{1b}]0;x\u{7}",
    "\u{1b}",
    "\u{9b}",
    "\u{202e}",
    "\r",
    "\u{2028}",
    "\0",
    "\u{ffff}",
    "日本語",
    "❤\u{fe0f}",
    "e\u{301}",
    "{{ x }}",
    " ",
    "x",
];

pub fn hostile_text() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(PIECES), 1..8)
        .prop_map(|pieces| pieces.concat() + " x x")
}

pub fn is_safe(text: &str) -> bool {
    !text.contains(|c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202e}' | '\u{2028}' | '\u{ffff}')
    })
}

/// The structure that a renderer finds in `markdown`, less what is within a paragraph's text.
pub fn structure(markdown: &str) -> Vec<String> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_MATH
        | Options::ENABLE_FOOTNOTES;
    let events = Parser::new_ext(markdown, options).filter_map(|event| match event {
        Event::Start(Tag::Paragraph)
        | Event::End(_)
        | Event::Text(_)
        | Event::Code(_)
        | Event::SoftBreak => None,
        other => Some(format!("{other:?}")),
    });
    events.collect()
}

pub fn run_with(text: &str, flow: usize) -> Scripted {
    setup(flow, true).contract(json!({ "goal": text, "criteria": [text], "constraints": [text], "blocked_when": [text] })).start()
}
