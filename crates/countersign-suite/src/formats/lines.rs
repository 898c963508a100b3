//! The lines of JSON that our own helpers write for Python's and Node's runners.

use serde::Deserialize;

use crate::Outcome;
use crate::results::Collector;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    /// The suite, the name, the outcome and a message.
    Test(String, String, Outcome, String),
    /// A suite that was loaded.
    Suite(String),
    /// A suite that could not be loaded, and why.
    Broken(String, String),
    /// The runner has finished, and this many lines came before.
    End(usize),
}

pub fn read(text: &str, collector: &mut Collector) -> Result<(), String> {
    let mut lines = text.lines().enumerate();
    while let Some((index, line)) = lines.next() {
        match serde_json::from_str(line) {
            Ok(Line::Test(suite, name, outcome, message)) => {
                collector.add_test(&suite, &name, outcome, &message);
            }
            Ok(Line::Suite(suite)) => collector.add_suite(&suite),
            Ok(Line::Broken(suite, message)) => collector.add_broken(&suite, &message),
            Ok(Line::End(count)) if count == index && lines.next().is_none() => return Ok(()),
            Ok(Line::End(_)) => return Err("has lines that the runner did not write".into()),
            Err(error) => return Err(format!("is damaged in line {}: {error}", index + 1)),
        }
    }
    Err("has no end: the runner crashed, or something made it exit early".into())
}
