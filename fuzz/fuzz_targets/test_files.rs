//! Two versions of a script, a manifest or a source file, of which the parts about tests are spliced.
//!
//! The input is the file's name, a line break, the starting text, a line `=====`, and the current text.

#![no_main]

use std::collections::BTreeMap;

use countersign_contract::Globs;
use countersign_suite::{Layout, Report, Request};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((path, versions)) = input.split_once('\n') else { return };
    let Some((before, now)) = versions.split_once("\n=====\n") else { return };
    let tree = |text| BTreeMap::from([(path.to_owned(), text), ("tests/a".to_owned(), "")]);
    let (starting, current) = (tree(before), tree(now));

    let argv = ["sh", "-c", "make test && npm test && sh check.sh"].map(String::from);
    let mut layout = Layout::new(&[&argv], &Globs::default(), &starting);
    let doctest = "{\"test\": [\"a.py\", \"a.f\", \"passed\", \"\"]}\n{\"end\": 1}";
    let baseline = Request::default()
        .read(&[Report::Requested { name: "pytest-1".into(), bytes: doctest.into() }]);
    layout.learn(baseline.results().unwrap(), &starting);

    let changed = [path.to_owned()];
    assert_eq!(layout.replay(&changed, &starting, &starting).edits, []);
    let replay = layout.replay(&changed, &starting, &current).edits;
    let old_code = layout.old_code(&changed, &starting, &current);
    assert!(replay.iter().chain(&old_code).all(|edit| edit.path == path));
});
