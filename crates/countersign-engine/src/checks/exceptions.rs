//! Turning what a comparison found into a few exceptions, however many tests it is about.

use std::collections::BTreeMap;

use countersign_contract::{CheckName, Digest, ExceptionKind};
use countersign_machine::{Exception, ExceptionOrigin, FileChange, Sample};
use countersign_suite::{Finding, Problem, Subject};

/// The check and the work that findings come from.
pub(super) struct Source<'a> {
    pub check: &'a CheckName,
    pub changes: &'a [FileChange],
    /// The changed files that are the check's tests or their set-up.
    pub test_paths: &'a [String],
}

impl Source<'_> {
    /// The exceptions for what failed at the start, and still does. With no results to tell old
    /// failures from new ones, only a user can grant one, and only for the work as it is.
    pub fn still_failing(&self, findings: &[Finding], has_results: bool) -> Vec<Exception> {
        let mut exceptions = Vec::new();
        for (about, group) in self.group(findings) {
            let is_of_tests = has_results && group.iter().all(|it| it.subject != Subject::Check);
            let detail = format!(
                "As on the starting files, {}.",
                self.in_words(group.iter().copied()).joined()
            );
            exceptions.push(Exception {
                only_a_user: !is_of_tests,
                content: Some(self.digest_of(&group, |_| !is_of_tests)),
                paths: files_of(&group),
                ..self.exception(ExceptionKind::StillFailing, about, detail)
            });
        }
        exceptions
    }

    /// The exceptions for the starting tests that do not pass in their starting form, or no longer run.
    pub fn changed(&self, findings: &[Finding], was_replayed: bool) -> Vec<Exception> {
        let opening =
            if was_replayed { "With the tests as they were" } else { "Unlike at the start" };
        self.of_starting_tests(findings, |words| format!("{opening}, {words}."))
    }

    /// The exceptions for the starting tests that could not be replayed, through no fault of the work.
    pub fn unjudged(&self, findings: &[Finding]) -> Vec<Exception> {
        let mut exceptions = self.of_starting_tests(findings, |words| {
            format!(
                "The tests changed, and the starting ones cannot be replayed, since even in an unedited copy of the work {words}. Only the diff can show whether they were weakened."
            )
        });
        for exception in &mut exceptions {
            exception.origin = ExceptionOrigin::Engine;
        }
        exceptions
    }

    fn of_starting_tests(
        &self,
        findings: &[Finding],
        sentence: impl Fn(String) -> String,
    ) -> Vec<Exception> {
        let mut exceptions = Vec::new();
        let is_a_test = |path: &str| self.test_paths.iter().any(|test| test == path);
        for (about, group) in self.group(findings) {
            let detail = sentence(self.in_words(group.iter().copied()).joined());
            let mut paths = files_of(&group);
            paths.extend(self.test_paths.iter().take(Sample::LINES).cloned());
            paths.sort();
            paths.dedup();
            exceptions.push(Exception {
                content: Some(self.digest_of(&group, is_a_test)),
                paths,
                ..self.exception(ExceptionKind::TestChanged, about, detail)
            });
        }
        exceptions
    }

    fn exception(&self, kind: ExceptionKind, about: String, detail: String) -> Exception {
        Exception { check: Some(self.check.clone()), ..Exception::new(kind, about, detail) }
    }

    /// One group for each test or, if they are too many, for each file, or else one for them all.
    fn group<'f>(&self, findings: &'f [Finding]) -> BTreeMap<String, Vec<&'f Finding>> {
        let by_test = |subject: &Subject| self.name_of(subject);
        let by_file = |subject: &Subject| match subject {
            Subject::Test(id) => id.suite.clone(),
            other => self.name_of(other),
        };
        let as_one = |_: &Subject| self.name_of(&Subject::Check);
        let mut groups: BTreeMap<String, Vec<&Finding>> = BTreeMap::new();
        for name_of in [&by_test as &dyn Fn(&Subject) -> String, &by_file, &as_one] {
            groups.clear();
            for finding in findings {
                groups.entry(name_of(&finding.subject)).or_default().push(finding);
            }
            if groups.len() <= Sample::LINES {
                break;
            }
        }
        groups
    }

    /// The digest of what was found, and of the changed files that `binds` admits. A runner's
    /// messages are left out, since they vary by themselves.
    fn digest_of(&self, findings: &[&Finding], binds: impl Fn(&str) -> bool) -> Digest {
        let mut found: Vec<(&Subject, String)> =
            findings.iter().map(|it| (&it.subject, format!("{:?}", it.problem))).collect();
        found.sort();
        let bound = self.changes.iter().filter(|change| binds(&change.path));
        let files: Vec<_> = bound.map(|change| (&change.path, change.after)).collect();
        Digest::of(serde_json::to_vec(&(found, files)).unwrap_or_default())
    }

    /// The name of a test, a file or the check.
    pub fn name_of(&self, subject: &Subject) -> String {
        match subject {
            Subject::Check => format!("the check `{}`", self.check),
            Subject::Suite(suite) => suite.clone(),
            Subject::Test(id) => id.to_string(),
        }
    }

    /// The first few findings, each as a clause that names its subject.
    pub fn in_words<'f>(&self, findings: impl IntoIterator<Item = &'f Finding>) -> Sample {
        let clause = |finding: &Finding| match finding.subject {
            Subject::Check => {
                finding.to_string().replacen("the check", &self.name_of(&Subject::Check), 1)
            }
            _ => finding.to_string(),
        };
        findings
            .into_iter()
            .map(|finding| clause(finding).trim_end_matches('.').to_owned())
            .collect()
    }

    /// What fails anew, unless all that is known is the exit status, which the record has anyway.
    pub fn new_failures(&self, findings: &[Finding]) -> Sample {
        self.in_words(findings.iter().filter(|finding| finding.problem != Problem::ExitStatus))
    }
}

/// The first few files or packages that hold the tests of `findings`.
fn files_of(findings: &[&Finding]) -> Vec<String> {
    let mut files: Vec<String> = Vec::new();
    for finding in findings {
        let file = match &finding.subject {
            Subject::Check => continue,
            Subject::Suite(suite) => suite,
            Subject::Test(id) => &id.suite,
        };
        if files.len() < Sample::LINES && !files.contains(file) {
            files.push(file.clone());
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use countersign_suite::TestId;

    use super::*;

    const TEST_FILE: &str = "tests/a.py";

    fn finding(subject: Subject, problem: Problem) -> Finding {
        Finding { subject, problem, message: String::new() }
    }

    /// That many failing tests in each of that many files.
    fn failing(files: usize, tests: usize) -> Vec<Finding> {
        let mut findings = Vec::new();
        for file in 0..files {
            for test in 0..tests {
                let id = TestId { suite: format!("f{file:02}"), name: format!("t{test}") };
                findings.push(finding(Subject::Test(id), Problem::Fails));
            }
        }
        findings
    }

    /// Gives `ask` the work that has changed a file of code and a file of tests to these texts.
    fn of_work<T>(code: &str, test: &str, ask: impl Fn(&Source<'_>) -> T) -> T {
        let change = |path, text| FileChange::new(path, None, Some(Digest::of(text)));
        let changes = [change("lib.py", code), change(TEST_FILE, test)];
        ask(&Source { check: &"tests".into(), changes: &changes, test_paths: &[TEST_FILE.into()] })
    }

    /// Whether a grant outlasts a further change to the code, and one to the tests.
    fn outlasts(find: impl Fn(&Source<'_>) -> Vec<Exception>) -> [bool; 2] {
        let content = |code, test| of_work(code, test, &find)[0].content;
        [content("a", "a") == content("b", "a"), content("a", "a") == content("a", "b")]
    }

    #[test]
    fn each_kind_of_grant_is_bound_to_what_could_make_it_wrong() {
        let tests = failing(1, 1);
        assert_eq!(outlasts(|work| work.changed(&tests, true)), [true, false]);
        assert_eq!(outlasts(|work| work.unjudged(&tests)), [true, false]);
        assert_eq!(outlasts(|work| work.still_failing(&tests, true)), [true, true]);
        assert_eq!(outlasts(|work| work.still_failing(&tests, false)), [false, false]);
    }

    #[test]
    fn a_grant_for_a_file_of_old_failures_does_not_stretch_to_one_more() {
        let find = |tests| of_work("a", "a", |work| work.still_failing(&failing(1, tests), true));
        assert_eq!(find(11)[0].about, find(12)[0].about);
        assert_ne!(find(11)[0].content, find(12)[0].content);
    }

    #[test]
    fn only_a_user_excuses_an_old_failure_that_no_test_accounts_for() {
        let needs_user = |findings: &[Finding], has_results| {
            of_work("a", "a", |work| work.still_failing(findings, has_results))[0].only_a_user
        };
        assert!(!needs_user(&failing(1, 1), true));
        assert!(needs_user(&failing(1, 1), false));
        assert!(needs_user(&[finding(Subject::Check, Problem::ExitStatus)], true));
    }

    #[test]
    fn exceptions_are_for_tests_then_for_files_and_then_for_the_check() {
        let find = |files, tests| {
            of_work("a", "a", |work| work.still_failing(&failing(files, tests), true))
        };
        assert_eq!((find(2, 5).len(), find(2, 5)[0].about.as_str()), (10, "f00::t0"));
        assert_eq!((find(2, 6).len(), find(2, 6)[0].about.as_str()), (2, "f00"));
        assert_eq!(find(2, 6)[0].paths, ["f00"]);
        let [of_all] = &find(11, 2)[..] else { panic!("there is more than one") };
        assert_eq!((of_all.about.as_str(), of_all.paths.len()), ("the check `tests`", 10));
        assert_eq!(of_all.check, Some("tests".into()));
    }

    #[test]
    fn a_changed_test_can_be_asked_for_by_its_own_file_or_by_one_that_changed() {
        let found = of_work("a", "a", |work| work.changed(&failing(1, 1), true));
        assert_eq!(found[0].paths, ["f00", TEST_FILE]);
    }

    #[test]
    fn the_executor_does_not_answer_for_tests_that_cannot_be_replayed() {
        let found = of_work("a", "a", |work| work.unjudged(&failing(1, 1)));
        assert_eq!(found[0].origin, ExceptionOrigin::Engine);
    }

    #[test]
    fn a_new_failure_names_its_check_unless_it_is_only_an_exit_status() {
        let words = |problem| {
            of_work("a", "a", |work| work.new_failures(&[finding(Subject::Check, problem)]))
        };
        assert!(words(Problem::NoReport).joined().contains("the check `tests`"));
        assert!(words(Problem::ExitStatus).is_empty());
    }
}
