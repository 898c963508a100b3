use countersign_suite::{Reading, Report, Request, Results};

use crate::support::{read, run};

fn listing(reading: &Reading) -> Vec<String> {
    let results = reading.results().unwrap_or_else(|| panic!("{reading:?}"));
    let tests = results.tests().map(|it| format!("{} {:?} {}", it.id(), it.outcome, it.message));
    let broken = results.broken().map(|(suite, why)| format!("{suite} Broken {why}"));
    tests.chain(broken).map(|line| line.trim_end().to_owned()).collect()
}

fn cargo(body: &str, passed: usize, failed: usize) -> Reading {
    let announced = passed + failed;
    read(
        "cargo",
        &format!(
            "     Running unittests src/lib.rs (target/debug/deps/slug-0123abcd)\n\nrunning {announced} tests\n{body}\n\
             test result: ok. {passed} passed; {failed} failed; 0 ignored; 0 measured; 0 filtered out\n\n\
             countersign: cargo has ended\n"
        ),
    )
}

#[test]
fn cargo_gives_the_message_of_a_failure() {
    let body = "test a ... ok\ntest b ... FAILED\n\nfailures:\n\n---- b stdout ----\ntest c ... ok\n\
                thread 'b' panicked at src/lib.rs:1:1:\nassertion failed: false\nnote: run with it\n\nfailures:\n    b\n";
    assert_eq!(
        listing(&cargo(body, 1, 1)),
        ["slug::a Passed", "slug::b Failed assertion failed: false"]
    );
}

#[test]
fn cargo_survives_what_honest_tests_print() {
    let bodies = [
        "test a ... hello\nok\nthe latest test b ... ok",
        "test a ... \u{1b}[32mok\u{1b}(B\u{1b}[m\r\ntest b - should panic ... ok",
        "test tests/ui/case.rs ... ok\ntest a ... ok\ntest b ... ok",
        "test a ... ok\nrunning 1 test\ntest inner ... FAILED\ntest result: FAILED. 0 passed; 1 failed;\ntest b ... ok",
    ];
    for body in bodies {
        assert_eq!(listing(&cargo(body, 2, 0)), ["slug::a Passed", "slug::b Passed"], "{body}");
    }
}

#[test]
fn a_printed_line_does_not_stand_in_for_a_result_of_cargo() {
    let bodies = [
        "test a ... ok",
        "test a ... ok\ntest a ... ok",
        "test a ... ok\ntest b ... ok\ntest c ... ok",
        "test a ... ok\ntest b ... FAILED",
        "test a ... ok\ntest b ... ok\ntest result: ok. 2 passed; 0 failed; 0 ignored;\ntest b ... FAILED",
    ];
    for body in bodies {
        assert!(cargo(body, 2, 0).results().unwrap().has_failure(), "{body}");
    }
}

fn go(events: &[(&str, &str, &str)]) -> Reading {
    let line = |(action, test, output): &(&str, &str, &str)| {
        serde_json::json!({"Action": action, "Package": "p", "Test": test, "Output": output})
            .to_string()
            + "\n"
    };
    read("go", &events.iter().map(line).collect::<String>())
}

#[test]
fn go_must_start_each_test_and_conclude() {
    let (start, pass, conclude, end) =
        (("run", "TestA", ""), ("pass", "TestA", ""), ("output", "", "PASS\n"), ("pass", "", ""));
    assert_eq!(listing(&go(&[start, pass, conclude, end])), ["p::TestA Passed"]);
    for events in [&[pass, conclude, end][..], &[start, pass, end], &[start, conclude, end]] {
        assert!(go(events).results().unwrap().has_failure(), "{events:?}");
    }
    assert!(matches!(go(&[start, pass]), Reading::Unreadable { .. }));
    assert_eq!(listing(&read("go", "FAIL\tp [build failed]\n")), ["p Broken [build failed]"]);
}

const XML: &str = r#"<?xml version="1.0"?>
<testsuites>
  <testcase name="top" classname="test"/>
  <testsuite name="outer" failures="1"><testsuite name="inner">
    <testcase name="a &amp; b"><system-out><![CDATA[<testcase name="printed"/>]]></system-out></testcase>
    <testcase name="fails" file="t.rb" classname="T"><failure>1 &lt; 2</failure></testcase>
    <testcase name="raises"><error message="no&#10;disk"/><skipped/></testcase>
    <testcase name="retried"><flakyFailure message="once"/></testcase>
    <testcase name="later"><skipped type="pytest.xfail"/></testcase>
  </testsuite></testsuite>
  <testsuite name="silent" errors="1"/>
</testsuites>
"#;

#[test]
fn junit_is_read_in_its_dialects_however_it_was_saved() {
    let expected = [
        "inner::a & b Passed",
        "inner::retried Passed",
        "inner::later ExpectedFailure",
        "inner::raises Error no disk",
        "t.rb::T::fails Failed 1 < 2",
        "test::top Passed",
        "silent Broken it counts failures, but names no test",
    ];
    for text in [XML.to_owned(), format!("\u{feff}{}", XML.replace('\n', "\r\n"))] {
        let reading = Request::default()
            .read(&[Report::Matched { path: "a.xml".into(), bytes: text.into() }]);
        assert_eq!(listing(&reading), expected);
    }
}

#[test]
fn a_report_that_is_empty_cut_short_or_foreign_is_unreadable() {
    for runner in
        ["pytest", "unittest", "node", "jest", "vitest", "cargo", "go", "nextest", "ctest"]
    {
        for text in [
            "",
            "ok 1 - all passed\n",
            "<html></html>",
            "<testsuite><testcase name='a'/>",
            "{\"end\": 1}\n",
        ] {
            assert!(matches!(read(runner, text), Reading::Unreadable { .. }), "{runner}: {text}");
        }
    }
    for end in (1..XML.trim_end().len()).step_by(7) {
        assert!(matches!(read("ctest", &XML[..end]), Reading::Unreadable { .. }), "{end}");
    }
    assert_eq!(Request::default().read(&[]), Reading::Absent);
}

#[test]
fn text_from_tests_stays_one_short_line() {
    let line = serde_json::json!({"test": ["a", "b\n\u{1b}[2Jc\u{7}", "failed", "x".repeat(9000)]});
    let lines = listing(&read("node", &format!("{line}\n{{\"end\": 1}}\n")));
    assert_eq!(lines, [format!("a::b c Failed {}…", "x".repeat(240))]);
}

#[test]
fn results_are_stored_compactly_and_strictly() {
    let run = run(&["a|two|passed", "a|one|passed", "a|three|skipped"]);
    let results = run.reading.results().unwrap();
    let stored = serde_json::to_string(results).unwrap();
    assert_eq!(
        stored,
        r#"{"runners":["pytest"],"suites":{"a":{"passed":["one","two"],"others":[["three","skipped",""]]}}}"#
    );
    assert_eq!(serde_json::from_str::<Results>(&stored).unwrap(), *results);
    assert!(serde_json::from_str::<Results>(&stored.replace("others", "more")).is_err());
}
