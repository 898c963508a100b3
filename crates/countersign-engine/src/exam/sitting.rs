//! Running the exam at the last gate, and saying what failed.

use std::collections::BTreeMap;

use countersign_contract::ExceptionKind;
use countersign_machine::{
    CheckOutcome, CheckRecord, Exam, Exception, ExceptionOrigin, Sample, TestCounts,
};
use countersign_suite::Outcome;

use crate::checks::head_and_tail;
use crate::judging::{ExamTest, Workbench};
use crate::{Result, Run};

/// How much of a failing test's text is shown.
const TEXT_BYTES: usize = 3000;
/// How much is shown of the output of a check that reports no tests.
const OUTPUT_BYTES: usize = 1000;

impl Run {
    /// Runs `exam` with each of `checks`, and gives its counts and its failures. `None` means that it was stopped.
    pub(crate) fn sit_exam(
        &self,
        bench: &Workbench<'_>,
        exam: &Exam,
        checks: &[&CheckRecord],
    ) -> Result<Option<(TestCounts, Vec<Exception>)>> {
        let files = self.files_of_exam(exam)?;
        let texts: BTreeMap<&str, _> =
            files.iter().map(|(path, bytes)| (&**path, String::from_utf8_lossy(bytes))).collect();
        let text_of = |path: &str| texts.get(path).map_or("", |text| text);
        let no_check = "the last gate has no check to run it with";
        let mut not_run: BTreeMap<String, String> =
            exam.files.keys().map(|path| (path.clone(), no_check.to_owned())).collect();
        let (mut tests, mut failures) = (BTreeMap::new(), Vec::new());
        for check in checks {
            let Some(examined) = bench.run_exam(&check.name, &files) else { return Ok(None) };
            // In a project of several languages, it is enough that one check runs a file.
            let reasons: BTreeMap<String, String> = examined.not_run.into_iter().collect();
            not_run.retain(|path, _| reasons.contains_key(path));
            for (path, why) in &mut not_run {
                why.clone_from(&reasons[path]);
            }
            let tested = examined.tested;
            if tested.run.reading.results().is_none() && tested.outcome != CheckOutcome::Passed {
                let detail = format!(
                    "With the exam's files, the check `{}` fails: {}",
                    check.name,
                    head_and_tail(tested.output.trim(), OUTPUT_BYTES)
                );
                let all: Vec<&str> = texts.values().map(|text| &**text).collect();
                failures.push(failure(check.name.to_string(), detail, &all.join("\n\n")));
            }
            tests.extend(examined.tests.into_iter().map(|test| (test.id.clone(), test)));
        }

        let failed: Vec<&ExamTest> = tests.values().filter(|it| it.outcome.is_failure()).collect();
        let passed = tests.values().filter(|test| test.outcome == Outcome::Passed).count();
        let counts = TestCounts {
            passed,
            failed: failed.len(),
            skipped: tests.len() - passed - failed.len(),
            broken: not_run.len(),
        };
        failures.extend(failures_of_tests(&failed, text_of));
        for (path, why) in not_run.iter().take(Sample::LINES) {
            let detail = format!("The exam's `{path}` did not run: {}.", why.trim_end_matches('.'));
            failures.push(failure(path.clone(), detail, text_of(path)));
        }
        Ok(Some((counts, failures)))
    }
}

fn failure(about: String, detail: String, text: &str) -> Exception {
    Exception {
        origin: ExceptionOrigin::Engine,
        exam_text: head_and_tail(text, TEXT_BYTES),
        ..Exception::new(ExceptionKind::ExamFailed, about, detail)
    }
}

/// One failure for each test. Past the first few, the rest are one, which is bound to their names.
fn failures_of_tests<'a>(
    failed: &[&ExamTest],
    text_of: impl Fn(&str) -> &'a str,
) -> Vec<Exception> {
    let (first, rest) = failed.split_at(failed.len().min(Sample::LINES));
    let mut failures = Vec::new();
    for test in first {
        let detail = match test.message.trim_end_matches('.') {
            "" => format!("The exam's {} fails.", test.id),
            message => format!("The exam's {} fails: {message}.", test.id),
        };
        let text = text_of_test(text_of(&test.file), &test.id.name);
        failures.push(failure(test.id.to_string(), detail, &text));
    }
    if !rest.is_empty() {
        let names = || rest.iter().map(|test| test.id.to_string());
        let detail =
            format!("More tests of the exam fail: {}.", names().collect::<Sample>().joined());
        let content = Some(countersign_contract::Digest::of_parts(names()));
        failures.push(Exception { content, ..failure("the exam".to_owned(), detail, "") });
    }
    failures
}

/// The lines of `file` that define the test called `name`, so that the others stay unseen. If they
/// cannot be told, it is the whole file.
fn text_of_test(file: &str, name: &str) -> String {
    let name = name.split(['[', '/', '(']).next().unwrap_or(name);
    let own_name = name.rsplit(['>', ':']).next().unwrap_or(name).trim();
    let is_part_of_a_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let defines_it = |line: &&str| {
        line.split_once(own_name).is_some_and(|(before, after)| {
            !before.ends_with(is_part_of_a_name) && !after.starts_with(is_part_of_a_name)
        })
    };
    let mut lines = file.lines().skip_while(|line| !defines_it(line));
    let Some(first) = lines.next() else { return file.to_owned() };
    let depth_of = |line: &str| line.len() - line.trim_start().len();
    let mut kept = vec![first];
    for line in lines {
        let is_inside = line.trim().is_empty() || depth_of(line) > depth_of(first);
        if !is_inside && !line.trim_start().starts_with(['{', '}', ')']) {
            break;
        }
        kept.push(line);
    }
    kept.join("\n").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_failing_test_is_shown() {
        let python = "import m\n\ndef test_ab():\n    assert 1\n\ndef test_a():\n    assert 2\n\n\ndef test_c():\n    assert 3\n";
        assert_eq!(text_of_test(python, "test_a[1]"), "def test_a():\n    assert 2");
        let script = "test('one', () => {\n  a();\n});\ntest('keeps two', () => {\n  b();\n});\ntest('three', c);\n";
        assert_eq!(text_of_test(script, "keeps two"), "test('keeps two', () => {\n  b();\n});");
        assert_eq!(text_of_test(python, "generated"), python);
    }
}
