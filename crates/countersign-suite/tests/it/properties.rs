use countersign_suite::Runs;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::support::{Work, read, run};

fn results() -> impl Strategy<Value = Vec<String>> {
    let names = select(&["t", "u", "t[1]", "t[2]", "m::t", "case 1", "case 2"][..]);
    let outcomes =
        select(&["passed", "passed", "failed", "error", "skipped", "expected_failure"][..]);
    let test = ("[ab]", names, outcomes)
        .prop_map(|(suite, name, outcome)| format!("{suite}|{name}|{outcome}"));
    prop::collection::vec(test, 0..10)
}

/// Text made of pieces that mean something to the readers.
fn text(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..16).prop_map(|pieces| pieces.concat())
}

const SYNTAX: &[&str] = &[
    "\n",
    "\t",
    " ",
    "é",
    "\\",
    "\"",
    "\"\"\"",
    "#",
    "$",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    ":",
    "=",
    ";",
    "test",
    "A",
    "$(A)",
    "fn t",
    "mod m",
    "impl",
    "#[test]",
    "#[cfg(test)]",
    "/// ```\n",
    "//! ```\n",
    "<project>",
    "</project>",
    "make ",
    "test:",
];
const REPORTS: &[&str] = &[
    "\n",
    "é",
    "\u{1b}[",
    "running 1 test\n",
    "test a ... ",
    "ok",
    "failures:\n",
    "     Running a (b/c-d)\n",
    "test result: ok. 1 passed; 0 failed; 0 ignored;\n",
    "countersign: cargo has ended\n",
    "<testsuite>",
    "</testsuite>",
    "<testcase>",
    "</testcase>",
    "<failure/>",
    "{\"end\":0}",
    "{\"Action\":\"pass\",\"Package\":\"p\"}",
];

/// A Rust file in which each function may have a test, and a number says which version each one is.
fn rust_file(items: &[(u8, Option<u8>)]) -> String {
    let item = |(index, (code, test)): (usize, &(u8, Option<u8>))| {
        let test =
            test.map(|test| format!("\n#[test] fn t{index}() {{ {test} }}")).unwrap_or_default();
        format!("\nmod m{index} {{ fn f() {{ {code} }}{test}\n}}")
    };
    items.iter().enumerate().map(item).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_run_differs_in_nothing_from_itself_in_another_order(tests in results()) {
        let reversed: Vec<_> = tests.iter().rev().collect();
        let comparison = Runs::new(&run(&tests), &run(&reversed)).compare();
        prop_assert!(comparison.failing.is_empty() && comparison.changed.is_empty());
        prop_assert!(comparison.added.is_empty() && comparison.fixed.is_empty());
    }

    #[test]
    fn fewer_passes_than_tests_that_ran_is_never_clean(before in results(), now in results(), replay in results()) {
        let (before, now, replay) = (run(&before), run(&now), run(&replay));
        let ran = before.reading.results().unwrap().counts();
        if Runs::new(&before, &now).replay(&replay, true).compare().is_clean() {
            prop_assert!(now.passed() && replay.passed());
            prop_assert!(replay.reading.results().unwrap().counts().passed >= ran.passed + ran.failed + ran.errors);
        }
    }

    #[test]
    fn rust_takes_code_from_one_version_and_tests_from_the_other(
        items in prop::collection::vec([(0..2_u8, prop::option::of(0..2_u8)), (0..2_u8, prop::option::of(0..2_u8))], 1..5),
    ) {
        let file = |code: usize, tests: usize| rust_file(&items.iter().map(|it| (it[code].0, it[tests].1)).collect::<Vec<_>>());
        let work = Work::new("cargo test", &[("src/lib.rs", &file(0, 0))], &[("src/lib.rs", &file(1, 1))]);
        prop_assert_eq!(&work.replayed()["src/lib.rs"], &file(1, 0));
        prop_assert_eq!(&work.old_code()["src/lib.rs"], &file(0, 1));
        prop_assert_eq!(work.edits().is_empty(), file(1, 0) == file(1, 1));
    }

    #[test]
    fn any_file_can_be_spliced_and_line_endings_alone_need_no_replay(before in text(SYNTAX), now in text(SYNTAX)) {
        for path in ["Makefile", "a.rs", "pom.xml", "build.gradle", "CMakeLists.txt", "tox.ini", "vite.config.js"] {
            let files = [(path, &*format!("{before}\n")), ("tests/a", "a")];
            Work::new("make test", &files, &[(path, &now)]).replayed();
            let windows = files[0].1.replace('\n', "\r\n");
            prop_assert_eq!(Work::new("make test", &files, &[(path, &windows)]).edits(), [], "{}", path);
        }
    }

    #[test]
    fn any_report_can_be_read_and_stored(report in text(REPORTS)) {
        for runner in ["cargo", "go", "ctest", "pytest"] {
            let reading = read(runner, &report);
            prop_assert_eq!(&reading, &serde_json::from_str(&serde_json::to_string(&reading).unwrap()).unwrap());
        }
    }
}
