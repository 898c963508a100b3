use countersign_contract::{Globs, Problems, relative_path};
use proptest::prelude::*;
use serde_json::json;

use crate::assert_problems;

fn compile(patterns: &[&str]) -> (Globs, Problems) {
    let mut problems = Problems::new();
    let patterns: Vec<String> = patterns.iter().map(|pattern| (*pattern).to_owned()).collect();
    (Globs::compile(&patterns, "scope", &mut problems), problems)
}

#[test]
fn patterns_start_at_the_work_folder_and_take_in_whole_folders() {
    let paths = ["a.rs", "tests/a.rs", "tests/deep/.b", "src/tests/a.rs", "tests2/a.rs"];
    for (patterns, expected) in [
        (&["tests", "tests/", "tests/**", "./tests", " tests\\** ", "tests/*"][..], "-xx--"),
        (&[".", "./", "**", "*"], "xxxxx"),
        (&["*.rs", "?.rs", "{a,b}.rs", "[ab].rs"], "x----"),
        (&["**/*.rs"], "xx-xx"),
        (&["**/tests"], "-xxx-"),
        (&["Tests", "test"], "-----"),
    ] {
        for pattern in patterns {
            let (globs, _) = compile(&[pattern]);
            let matched = paths.map(|path| if globs.matches(path) { "x" } else { "-" });
            assert_eq!(matched.concat(), expected, "{pattern}");
        }
    }
    assert!(compile(&[]).0.is_empty() && !compile(&[]).0.matches("a"));
}

#[test]
fn bad_patterns_are_reported_and_the_rest_kept_once() {
    let (globs, problems) = compile(&["a/", "!b", "./!b", "../c", "", "{d", "./a", "e*"]);
    assert_eq!(globs.patterns(), ["a", "e*"]);
    assert_eq!(globs.literals().collect::<Vec<_>>(), ["a"]);
    assert_ne!(globs, compile(&["a"]).0);
    assert_problems(
        &problems,
        &[
            ("scope[1]", "negated"),
            ("scope[2]", "negated"),
            ("scope[3]", "outside"),
            ("scope[4]", "nothing"),
            ("scope[5]", "not valid"),
        ],
    );
    assert!(serde_json::from_value::<Globs>(json!(["../c"])).is_err());
}

#[test]
fn a_path_stays_inside_the_work_folder_on_every_system() {
    assert_eq!(relative_path(" .\\my docs//./a..b.md ").as_deref(), Ok("my docs/a..b.md"));
    assert_eq!(relative_path("1:/a").as_deref(), Ok("1:/a"));
    for path in [
        "/a",
        "\\\\host\\a",
        "C:\\a",
        "c:/",
        "./C:/a",
        "..",
        "a/../b",
        "a\\..",
        "./ ..",
        ".",
        "a\0",
    ] {
        assert!(relative_path(path).is_err(), "{path}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn what_was_accepted_reads_back_the_same(written in r"(\./|[./\\ !a*]|C:){1,6}") {
        if let Ok(normal) = relative_path(&written) {
            prop_assert_eq!(relative_path(&normal), Ok(normal));
        }
        let (globs, _) = compile(&[&written]);
        prop_assert_eq!(serde_json::from_value::<Globs>(json!(globs)).unwrap(), globs);
    }
}
