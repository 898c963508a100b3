//! JUnit XML, in the many dialects that runners write.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::Outcome;
use crate::results::Collector;

struct Case {
    suite: String,
    name: String,
    outcome: Outcome,
    message: String,
}

/// An open `<testsuite>`.
struct Group {
    name: String,
    declares_failures: bool,
    failures_before: usize,
}

pub fn read(text: &str, collector: &mut Collector) -> Result<(), String> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut groups: Vec<Group> = Vec::new();
    let mut case: Option<Case> = None;
    let (mut depth, mut failures, mut has_root) = (0_usize, 0_usize, false);
    loop {
        match reader.read_event().map_err(|error| format!("is not valid XML: {error}"))? {
            Event::Start(element) => {
                let name = element.name().0;
                if depth == 0 && name != "testsuites" && name != "testsuite" {
                    return Err(format!("is not JUnit XML: it starts with <{name}>"));
                }
                (depth, has_root) = (depth + 1, true);
                match (name, &mut case) {
                    ("testsuite", None) => groups.push(open_group(&element, failures)?),
                    ("testcase", None) => case = Some(open_case(&element, groups.last())?),
                    ("testcase", Some(_)) => return Err("has a test inside a test".into()),
                    ("failure" | "error", Some(case)) => {
                        read_failure(case, &element, &mut reader)?;
                        depth -= 1;
                    }
                    ("skipped", Some(case)) if !case.outcome.is_failure() => {
                        case.outcome = match &*attribute(&element, "type")? {
                            "pytest.xfail" | "todo" => Outcome::ExpectedFailure,
                            _ => Outcome::Skipped,
                        };
                    }
                    ("failure" | "error", None) => {
                        let suite = groups.last().map_or("", |group| &group.name);
                        collector.add_broken(suite, &attribute(&element, "message")?);
                        failures += 1;
                    }
                    _ => {}
                }
            }
            Event::End(element) => {
                depth = depth.saturating_sub(1);
                if element.name().0 == "testcase"
                    && let Some(case) = case.take()
                {
                    failures += usize::from(case.outcome.is_failure());
                    if case.message == "collection failure" {
                        collector.add_broken(&case.name, &case.message);
                    } else {
                        collector.add_test(&case.suite, &case.name, case.outcome, &case.message);
                    }
                } else if element.name().0 == "testsuite"
                    && case.is_none()
                    && let Some(group) = groups.pop()
                    && group.declares_failures
                    && group.failures_before == failures
                {
                    collector.add_broken(&group.name, "it counts failures, but names no test");
                    failures += 1;
                }
            }
            Event::Eof if !has_root => return Err("is empty".into()),
            Event::Eof if depth > 0 => return Err("is cut short".into()),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

/// An attribute's value, which is empty if there is none.
fn attribute(element: &BytesStart, name: &str) -> Result<String, String> {
    let invalid = |error: &dyn std::fmt::Display| format!("is not valid XML: {error}");
    match element.try_get_attribute(name).map_err(|error| invalid(&error))? {
        Some(attribute) => match attribute.normalized_value(XmlVersion::Implicit1_0) {
            Ok(value) => Ok(value.into_owned()),
            Err(error) => Err(invalid(&error)),
        },
        None => Ok(String::new()),
    }
}

fn open_group(element: &BytesStart, failures_before: usize) -> Result<Group, String> {
    let mut declares_failures = false;
    for count in ["failures", "errors"] {
        declares_failures |= attribute(element, count)?.parse().is_ok_and(|count: u64| count > 0);
    }
    // Every test copies this name, so a long one would cost more than the report's size.
    let name = attribute(element, "name")?.chars().take(400).collect();
    Ok(Group { name, declares_failures, failures_before })
}

fn open_case(element: &BytesStart, group: Option<&Group>) -> Result<Case, String> {
    let mut name = attribute(element, "name")?;
    let (file, class) = (attribute(element, "file")?, attribute(element, "classname")?);
    let suite = if !file.is_empty() {
        if !class.is_empty() && class != name && class != file {
            name = format!("{class}::{name}");
        }
        file
    } else if class.is_empty() {
        group.map(|group| group.name.clone()).unwrap_or_default()
    } else if class == name {
        // ctest repeats the name here, and may name the group after the machine.
        String::new()
    } else {
        class
    };
    let outcome = match &*attribute(element, "status")? {
        "disabled" | "notrun" | "skipped" => Outcome::Skipped,
        "fail" | "failed" => Outcome::Failed,
        _ => Outcome::Passed,
    };
    Ok(Case { suite, name, outcome, message: String::new() })
}

/// Reads a `<failure>` or an `<error>` to its end.
fn read_failure(
    case: &mut Case,
    element: &BytesStart,
    reader: &mut Reader<&[u8]>,
) -> Result<(), String> {
    let body =
        reader.read_text(element.name()).map_err(|error| format!("is not valid XML: {error}"))?;
    // Gradle calls every exception a failure.
    let kind = attribute(element, "type")?;
    let is_exception = kind.ends_with("Exception") && !kind.contains("Assert");
    let is_error = element.name().0 == "error" || is_exception;
    case.outcome = if is_error { Outcome::Error } else { Outcome::Failed };
    case.message = attribute(element, "message")?;
    if case.message.is_empty() {
        case.message = match body.trim().strip_prefix("<![CDATA[") {
            Some(literal) => literal.trim_end_matches("]]>").to_owned(),
            None => quick_xml::escape::unescape(&body).unwrap_or_default().into_owned(),
        };
    }
    Ok(())
}
