//! Whatever users and agents write stays text.

use countersign_text::{log, plain};
use proptest::prelude::*;

use crate::support::hostile::{hostile_text, is_safe, run_with, structure};
use crate::support::moves::make_move;
use crate::support::scripted::cases;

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
        prop_assert!(hostile.pages.keys().eq(tame.pages.keys()));
        for (path, page) in &hostile.pages {
            prop_assert!(is_safe(page));
            prop_assert_eq!(structure(page), structure(&tame.pages[path]), "{}", page);
        }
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
