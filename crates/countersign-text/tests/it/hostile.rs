//! Whatever users and agents write stays text.

use countersign_text::{ReportFormat, log, plain, report};
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::scripted::{Scripted, cases};
use crate::walks::{make_move, setup};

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

fn hostile_text() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(PIECES), 1..8)
        .prop_map(|pieces| pieces.concat() + " x x")
}

fn is_safe(text: &str) -> bool {
    !text.contains(|c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202e}' | '\u{2028}' | '\u{ffff}')
    })
}

/// The structure that a renderer finds in `markdown`, less what is within a paragraph's text.
fn structure(markdown: &str) -> Vec<String> {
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

/// The names of the tags in `markup`, but for the lines of a picture's text, whose number may differ.
fn tags(markup: &str) -> Vec<&str> {
    let names = markup.split('<').skip(1).filter_map(|rest| rest.split([' ', '>']).next());
    names.filter(|name| !name.ends_with("text")).collect()
}

fn run_with(text: &str, flow: usize) -> Scripted {
    setup(flow, true).contract(json!({ "goal": text, "criteria": [text], "constraints": [text], "blocked_when": [text] })).start()
}

proptest! {
    #![proptest_config(cases(30))]

    /// The same run with harmless text has the same structure.
    #[test]
    fn text_adds_no_structure(text in hostile_text(), flow in 0..5usize, rolls in prop::collection::vec(0..32u8, 10..40)) {
        let (mut hostile, mut tame) = (run_with(&text, flow), run_with("x", flow));
        for roll in rolls {
            make_move(&mut hostile, roll, &text);
            make_move(&mut tame, roll, "x");
            if let (Some(one), Some(other)) = (hostile.view().directive, tame.view().directive) {
                let (one, other) = (one.prompt(100_000), other.prompt(100_000));
                let headings = |prompt: &str| structure(prompt).into_iter().filter(|event| event.contains("Heading")).count();
                prop_assert!(is_safe(&one));
                prop_assert_eq!(headings(&one), headings(&other), "{}", one);
            }
        }
        prop_assert!(hostile.workspace.keys().eq(tame.workspace.keys()));
        for (path, page) in &hostile.workspace {
            prop_assert!(is_safe(page));
            prop_assert_eq!(structure(page), structure(&tame.workspace[path]), "{}", page);
        }
        for format in ReportFormat::ALL {
            let [one, other] = [&hostile, &tame].map(|run| report(&run.state, run.view(), *format));
            prop_assert!(is_safe(&one));
            match format {
                ReportFormat::Markdown => prop_assert_eq!(structure(&one), structure(&other), "{}", one),
                _ => prop_assert_eq!(tags(&one), tags(&other)),
            }
        }
        let card = hostile.progress().card(40);
        prop_assert!(is_safe(&card) && card.lines().all(|line| line.width() <= 40), "{}", card);
        prop_assert!(log(&hostile.state).iter().all(|line| is_safe(&line.text) && !line.text.contains('\n')));
    }

    #[test]
    fn plain_text_is_safe_and_stays_as_it_is(text in prop_oneof![hostile_text(), any::<String>()]) {
        let once = plain(&text);
        prop_assert!(is_safe(&once));
        prop_assert_eq!(&plain(&once), &once);
    }
}

#[test]
fn plain_keeps_the_words_around_escape_codes() {
    assert_eq!(
        plain(
            "\u{1b}[1;31merror\u{1b}(B\u{1b}[m: é\r\n\u{1b}]8;;http://x\u{1b}\\link\u{1b}]8;;\u{7}\tend"
        ),
        "error: é\nlink\tend"
    );
    assert_eq!(plain("👩\u{200d}💻 שלום"), "👩\u{200d}💻 שלום");
}
