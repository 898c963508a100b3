//! The text of `cargo test`, which is all that stable Rust offers.
//!
//! Tests print into the same stream. So a program's results are believed only if its lines agree with
//! the number that it announced and with its summary, and name no test twice.

use std::collections::{HashMap, HashSet};

use crate::Outcome;
use crate::results::{Collector, without_colours};

/// The shim's last line, without which cargo was cut short.
const END: &str = "countersign: cargo has ended";
const KEPT_BYTES: usize = 1000;

/// One test program, from "running 3 tests" to its summary.
#[derive(Default)]
struct Block<'a> {
    announced: usize,
    /// The outcome is unknown where other output came between the name and its result.
    tests: Vec<(&'a str, Option<Outcome>)>,
    /// Whether the part with the output of failed tests has begun. No result can follow.
    is_reporting: bool,
    failed: HashSet<&'a str>,
    output: HashMap<&'a str, String>,
    speaker: Option<&'a str>,
    /// How many runners that a test started are printing into this one's output.
    nested: usize,
}

pub fn read(text: &str, collector: &mut Collector) -> Result<(), String> {
    let text = without_colours(text);
    let Some(text) = text.trim_end().strip_suffix(END) else {
        return Err("has no end: cargo was cut short".into());
    };
    let mut suite: Option<String> = None;
    let mut block: Option<Block> = None;
    let mut first_error = None;
    let mut has_begun = false;
    for line in text.lines() {
        if let (Some(open), Some(name)) = (&mut block, &suite) {
            if line.starts_with("error: test failed, to rerun")
                && open.nested == 0
                && !open.is_reporting
            {
                collector.add_broken(name, "the test program crashed");
                block = None;
            } else if let Some(summary) = open.take_line(line) {
                open.conclude(summary, name, collector);
                block = None;
            }
        } else if let Some(name) = suite_name(line) {
            suite = Some(name);
            has_begun = true;
        } else if let (Some(announced), Some(_)) = (announcement(line), &suite) {
            block = Some(Block { announced, ..Block::default() });
        } else if line.starts_with("error") && !has_begun {
            first_error.get_or_insert(line);
        } else if let (true, Some(name)) = (line.starts_with("test result: "), &suite) {
            collector.add_broken(name, "it printed more summaries than it ran programs");
        }
    }
    if let (Some(_), Some(name)) = (block, &suite) {
        collector.add_broken(name, "the test program exited before its summary");
    }
    if let (Some(error), false) = (first_error, has_begun) {
        collector.results.build_failure = Some(collector.message(error));
    }
    Ok(())
}

/// The suite that one of cargo's own lines introduces.
fn suite_name(line: &str) -> Option<String> {
    if let Some(name) = line.strip_prefix("   Doc-tests ") {
        return Some(format!("{name} (doc)"));
    }
    let rest = line.strip_prefix("     Running ")?;
    let (source, program) = match rest.strip_prefix('`') {
        // With `--verbose` there is only a command, which may also be the compiler's.
        Some(command) => {
            let program =
                command.split([' ', '`']).find(|it| it.contains('/') && !it.contains('='))?;
            if !program.contains("/deps/") {
                return None;
            }
            ("unittests ", program)
        }
        None => rest.strip_suffix(')')?.split_once(" (")?,
    };
    let (target, _hash) = program.rsplit('/').next()?.rsplit_once('-')?;
    Some(if source.starts_with("unittests ") { target } else { source }.to_owned())
}

fn announcement(line: &str) -> Option<usize> {
    let (count, noun) = line.strip_prefix("running ")?.split_once(' ')?;
    if noun == "test" || noun == "tests" { count.parse().ok() } else { None }
}

impl<'a> Block<'a> {
    /// Takes in a line, and returns it if it is this program's summary.
    fn take_line(&mut self, line: &'a str) -> Option<&'a str> {
        if announcement(line).is_some() {
            self.nested += 1;
        } else if let Some(summary) = line.strip_prefix("test result: ") {
            if self.nested == 0 {
                return Some(summary);
            }
            self.nested -= 1;
        } else if self.nested > 0 {
            return None;
        } else if line == "failures:" || line == "successes:" {
            self.is_reporting = true;
            self.speaker = None;
            self.failed.clear();
        } else if !self.is_reporting {
            self.take_result(line);
        } else if let Some(name) =
            line.strip_prefix("---- ").and_then(|it| it.strip_suffix(" stdout ----"))
        {
            self.speaker = Some(name);
        } else if let Some(name) = self.speaker {
            let output = self.output.entry(name).or_default();
            if line.starts_with("thread '") && line.contains(" panicked at ") {
                output.clear();
            } else if output.len() < KEPT_BYTES && !line.starts_with("note: run with") {
                output.extend([line, "\n"]);
            }
        } else if let Some(name) = line.strip_prefix("    ") {
            self.failed.insert(name);
        }
        None
    }

    fn take_result(&mut self, line: &'a str) {
        let Some((head, result)) = line.split_once(" ... ") else { return };
        // What a test's child process printed without a line break comes first.
        let Some(name) = head.strip_prefix("test ").or_else(|| Some(head.rsplit_once("test ")?.1))
        else {
            return;
        };
        let outcome = match result.split([',', ' ']).next() {
            Some("ok") => Some(Outcome::Passed),
            Some("FAILED") => Some(Outcome::Failed),
            Some("ignored") => Some(Outcome::Skipped),
            _ => None,
        };
        let modes = [" - should panic", " - compile fail", " - compile"];
        let name = modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name);
        self.tests.push((name.trim_end(), outcome));
    }

    fn conclude(&mut self, summary: &str, suite: &str, collector: &mut Collector) {
        if self.tests.len() > self.announced {
            // A test that runs cases of its own, as trybuild does, prints their files in the same form.
            self.tests.retain(|(name, _)| !name.contains('/') || name.contains("(line "));
        }
        let stated = |label: &str| -> Option<usize> {
            summary.split_once(label)?.0.rsplit(' ').next()?.parse().ok()
        };
        let has_failures = stated(" failed;") != Some(0);
        let outcome = |(name, printed): &(&str, Option<Outcome>)| match printed {
            _ if has_failures && self.failed.contains(name) => Outcome::Failed,
            Some(outcome) => *outcome,
            None => Outcome::Passed,
        };
        let count = |wanted| Some(self.tests.iter().filter(|it| outcome(it) == wanted).count());
        let names: HashSet<&str> = self.tests.iter().map(|(name, _)| *name).collect();
        if names.len() != self.tests.len()
            || names.len() != self.announced
            || count(Outcome::Passed) != stated(" passed;")
            || count(Outcome::Failed) != stated(" failed;")
            || count(Outcome::Skipped) != stated(" ignored;")
        {
            collector.add_broken(suite, "its lines of results disagree with its own counts");
            return;
        }
        collector.add_suite(suite);
        for test in &self.tests {
            let message = self.output.get(test.0).map_or("", String::as_str);
            let message = message.split("stack backtrace:").next().unwrap_or_default();
            let is_error = ["called `", "Error: ", "not implemented", "not yet impl", "error["]
                .iter()
                .any(|start| message.trim_start().starts_with(start));
            let outcome = match outcome(test) {
                Outcome::Failed if is_error => Outcome::Error,
                outcome => outcome,
            };
            // A doctest is called `src/lib.rs - slug (line 3)`, and its line moves with every edit.
            match test.0.rsplit_once("(line ").and_then(|(name, _)| name.split_once(" - ")) {
                Some((file, item)) => {
                    collector.add_test(file, &format!("{item}(doctest)"), outcome, message);
                }
                None => collector.add_test(suite, test.0, outcome, message),
            }
        }
    }
}
