//! Random walks through the built-in flows.

use std::collections::BTreeMap;

use countersign_text::pages;
use proptest::prelude::*;

use crate::support::moves::{make_move, setup};
use crate::support::scripted::cases;

proptest! {
    #![proptest_config(cases(40))]

    #[test]
    fn pages_written_change_by_change_are_those_written_at_once(flow in 0..5usize, interactive: bool, rolls in prop::collection::vec(0..32u8, 20..70)) {
        let mut run = setup(flow, interactive).start();
        for roll in rolls {
            make_move(&mut run, roll, "text");
            let at_once = pages(&run.state, 0);
            prop_assert_eq!(at_once.len(), run.pages.len());
            prop_assert_eq!(&BTreeMap::from_iter(at_once), &run.pages);
            // Every state can be put into words.
            run.view().directive.iter().for_each(|directive| assert!(directive.instruction().starts_with(&format!("# {}\n", directive.summary()))));
        }
    }
}
