//! The events of `go test -json`.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use crate::Outcome;
use crate::results::Collector;

/// How much of a test's output is kept for its message.
const KEPT_BYTES: usize = 1000;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    import_path: String,
    failed_build: String,
    test: String,
    output: String,
}

#[derive(Default)]
struct Package {
    /// The output of each test that has started and not ended.
    running: BTreeMap<String, String>,
    output: String,
    has_failed_test: bool,
    /// Whether the test program printed its own last word, as it does unless it exits early.
    has_concluded: bool,
    has_tests: bool,
}

pub fn read(text: &str, collector: &mut Collector) -> Result<(), String> {
    let mut packages: BTreeMap<String, Package> = BTreeMap::new();
    let mut build_output: HashMap<String, String> = HashMap::new();
    let mut has_ended_any = false;
    for line in text.lines() {
        let Ok(event) = serde_json::from_str::<Event>(line) else {
            // Before Go 1.24, a package that does not build gets only a line of text.
            if let Some((package, why)) =
                line.strip_prefix("FAIL\t").and_then(|it| it.split_once(' '))
            {
                collector.add_broken(package, why);
                has_ended_any = true;
            }
            continue;
        };
        if event.action == "build-output" {
            keep(build_output.entry(event.import_path).or_default(), &event.output);
        } else if event.package.is_empty() {
            continue;
        } else if event.test.is_empty() && ["pass", "fail", "skip"].contains(&&*event.action) {
            let package = packages.remove(&event.package).unwrap_or_default();
            end_package(&event, &package, build_output.get(&event.failed_build), collector);
            has_ended_any = true;
        } else {
            apply(&event, packages.entry(event.package.clone()).or_default(), collector);
        }
    }
    match packages.keys().next() {
        Some(package) => Err(format!("ends in the middle of {package}")),
        None if has_ended_any => Ok(()),
        None => Err("names no package".into()),
    }
}

fn keep(kept: &mut String, line: &str) {
    let is_framing = ["=== ", "--- ", "# "].iter().any(|it| line.trim_start().starts_with(it));
    if !is_framing && kept.len() < KEPT_BYTES {
        kept.push_str(&line[..line.floor_char_boundary(KEPT_BYTES)]);
    }
}

fn apply(event: &Event, package: &mut Package, collector: &mut Collector) {
    // A benchmark starts, but has no result.
    if event.test.starts_with("Benchmark") {
        return;
    }
    match &*event.action {
        "output" if event.test.is_empty() => {
            package.has_concluded |= event.output == "PASS\n" || event.output == "FAIL\n";
            keep(&mut package.output, &event.output);
        }
        "output" => {
            if let Some(output) = package.running.get_mut(&event.test) {
                keep(output, &event.output);
            }
        }
        "run" => {
            package.has_tests = true;
            package.running.insert(event.test.clone(), String::new());
        }
        "pass" | "fail" | "skip" => {
            // Go makes these events from printed text, so a test can print one.
            let Some(output) = package.running.remove(&event.test) else {
                let message = format!("{} has a result, but was not running", event.test);
                collector.add_broken(&event.package, &message);
                return;
            };
            let outcome = match &*event.action {
                "pass" => Outcome::Passed,
                "skip" => Outcome::Skipped,
                _ if output.contains("panic: ") => Outcome::Error,
                _ => Outcome::Failed,
            };
            package.has_failed_test |= outcome.is_failure();
            collector.add_test(&event.package, &event.test, outcome, &output);
        }
        _ => {}
    }
}

fn end_package(
    event: &Event,
    package: &Package,
    build: Option<&String>,
    collector: &mut Collector,
) {
    let name = &event.package;
    for (test, output) in &package.running {
        collector.add_test(name, test, Outcome::Error, &format!("it never ended. {output}"));
    }
    if event.action == "fail" && !package.has_failed_test && package.running.is_empty() {
        collector.add_broken(name, build.unwrap_or(&package.output));
    } else if package.has_tests && !package.has_concluded && event.action == "pass" {
        collector.add_broken(name, "its tests exited before their end");
    } else if package.has_concluded || event.action == "skip" {
        collector.add_suite(name);
    }
}
