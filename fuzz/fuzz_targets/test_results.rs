//! A test runner's report, in each of the formats that are read.

#![no_main]

use countersign_suite::{CheckRun, Reading, Report, Request, Runs};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for runner in ["pytest", "cargo", "go", "ctest"] {
        let report = Report::Requested { name: format!("{runner}-1"), bytes: input.to_vec() };
        let reading = Request::default().read(&[report]);
        let stored = serde_json::to_string(&reading).unwrap();
        assert_eq!(serde_json::from_str::<Reading>(&stored).unwrap(), reading);
        assert_ne!(reading, Reading::Absent, "a report is either read or unreadable");

        for test in reading.results().iter().flat_map(|results| results.tests()) {
            assert!(![test.suite, test.name, test.message].concat().contains(char::is_control));
        }
        let run = CheckRun { exited_ok: true, reading };
        let comparison = Runs::new(&run, &run).replay(&run, true).compare();
        assert!(comparison.failing.is_empty() && comparison.changed.is_empty(), "{comparison:?}");
        assert!(comparison.added.is_empty() && comparison.fixed.is_empty(), "{comparison:?}");
        assert_eq!(comparison.is_clean(), run.passed());
    }
});
