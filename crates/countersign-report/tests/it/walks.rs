//! The reports of random walks through the built-in flows.

use countersign_report::{ReportFormat, report};
use proptest::prelude::*;
use unicode_width::UnicodeWidthStr;

use crate::support::hostile::{hostile_text, is_safe, run_with, structure};
use crate::support::moves::{make_move, setup};
use crate::support::scripted::cases;

/// The names of the tags in `markup`, less those whose number rightly depends on a text: the lines of a
/// picture's text, words that are set as code, and a diff's rows, their groups and their count.
fn tags(markup: &str) -> String {
    let names = markup.split('<').skip(1).filter_map(|rest| rest.split([' ', '>']).next());
    let names: Vec<_> = names.filter(|name| !name.ends_with("text")).collect();
    names
        .join(" ")
        .replace(" code /code", "")
        .replace(" div i /i i /i span /span /div", "")
        .replace(" /summary div div /div /div", " /summary div /div")
        .replace(" span ins /ins del /del /span", "")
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
    }
}

proptest! {
    #![proptest_config(cases(40))]

    #[test]
    fn only_a_complete_run_is_reported_complete(flow in 0..5usize, interactive: bool, rolls in prop::collection::vec(0..32u8, 20..70)) {
        let mut run = setup(flow, interactive).start();
        for roll in rolls {
            make_move(&mut run, roll, "text");
        }
        let complete = run.view().is_complete();
        for format in [ReportFormat::Markdown, ReportFormat::Html] {
            prop_assert_eq!(report(&run.state, run.view(), format).contains("Complete."), complete);
        }
    }
}
