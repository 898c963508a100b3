//! What `check` found, for a reader.

use console::Style;
use countersign::checks::{
    Base, CheckOutcome, CheckResult, Checkup, Counts, ExceptionKind, Excerpt, Finding,
    NeededException, OldCode, OneRun, Subject, Terms,
};

use crate::output::{Styled, count, line};

const MOST_LISTED: usize = 10;
const MOST_OUTPUT_LINES: usize = 20;
const MOST_CHARS: usize = 300;

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dim();
const GOOD: Style = Style::new().green();
const BAD: Style = Style::new().red();
const NOTABLE: Style = Style::new().yellow();

pub fn describe(checkup: &Checkup) -> Styled {
    let base = checkup.base.as_ref().map_or(String::new(), |base| line(&base.revision, 40));
    let mut page = Page { text: Styled::default(), checkup, base };
    page.opening();
    for check in &checkup.checks {
        page.check(check);
    }
    let of_files: Vec<_> = checkup.exceptions.iter().filter(|it| it.check.is_none()).collect();
    page.exceptions(&of_files, "");
    page.last_line();
    page.text
}

struct Page<'a> {
    text: Styled,
    checkup: &'a Checkup,
    /// The base's name.
    base: String,
}

impl Page<'_> {
    fn opening(&mut self) {
        let name = &self.base;
        if let Some(base) = &self.checkup.base {
            let changes = changes_since(base);
            self.text.line(PLAIN, format!("Since {name} ({:.7}), {changes}.", base.commit));
        }
        let terms = match self.checkup.terms {
            Terms::Base => format!("The checks are those of {name}'s countersign.toml."),
            Terms::GuessedFromBase => {
                format!(
                    "{name} has no countersign.toml, so the checks are those that its files suggest."
                )
            }
            Terms::Guessed => {
                "There is no countersign.toml, so the checks are those that the files suggest."
                    .into()
            }
            _ => return,
        };
        self.text.line(DIM, terms);
    }

    fn check(&mut self, check: &CheckResult) {
        self.text.gap();
        self.text.add(BOLD, &check.name);
        self.text.line(DIM, format!("  {}", line(check.command.as_deref().unwrap_or(""), 200)));
        let base = &self.base;
        let runs = [
            (format!("on {base}"), check.baseline.as_ref()),
            ("now".to_owned(), Some(&check.now)),
            (format!("now, with {base}'s tests"), check.replay.as_ref()),
        ];
        let runs: Vec<_> =
            runs.into_iter().filter_map(|(label, run)| Some((label, run?))).collect();
        let width = runs.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
        let endings = runs.iter().map(|(_, run)| how_it_ended(run).chars().count());
        let ending_width = endings.max().unwrap_or(0);
        for (label, run) in runs {
            let (style, sign) =
                if run.outcome == CheckOutcome::Passed { (GOOD, '✓') } else { (BAD, '✗') };
            self.text.add(style, format!("  {sign} "));
            self.text.add(PLAIN, format!("{label:width$}  {:ending_width$}", how_it_ended(run)));
            self.text.line(DIM, format!("  {:.1}s", run.millis as f64 / 1000.0));
        }
        self.progress(check);

        if matches!(check.now.outcome, CheckOutcome::Passed | CheckOutcome::Failed) {
            self.failing(&check.failing);
        }
        let exceptions = self.checkup.exceptions.iter();
        let own: Vec<_> = exceptions.filter(|it| it.check.as_ref() == Some(&check.name)).collect();
        for kind in [ExceptionKind::TestChanged, ExceptionKind::StillFailing] {
            let of_kind: Vec<_> = own.iter().copied().filter(|it| it.kind == kind).collect();
            self.exceptions(&of_kind, "  ");
        }
        // The output is worth its room where no test's result says what went wrong.
        let replay = if own.is_empty() { None } else { check.replay.as_ref() };
        if let Some(run) = [&check.now].into_iter().chain(replay).find(|run| is_unexplained(run)) {
            self.output(&run.output);
        }
    }

    /// What the branch has mended, and what its new tests show.
    fn progress(&mut self, check: &CheckResult) {
        let base = &self.base;
        let mut lines = Vec::new();
        if let [first, rest @ ..] = &check.fixed[..] {
            let more =
                if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            lines.push((GOOD, format!("Fixed: {}{more}, which failed on {base}.", name_of(first))));
        }
        let added = count(check.added.len(), "new test");
        match &check.old_code {
            // No new test fails there, so what does is one of the base's in its new form.
            Some(OldCode::Counted { by_assertion, by_error, not_failing })
                if by_assertion + by_error > 0 && *not_failing == check.added.len() =>
            {
                if !check.added.is_empty() {
                    lines.push((PLAIN, format!("{added}, with no difference on {base}'s code.")));
                }
                let shown =
                    format!("With the changes to its existing tests, it fails on {base}'s code.");
                lines.push((GOOD, shown));
            }
            _ if check.added.is_empty() => {}
            None => lines.push((PLAIN, format!("{added}."))),
            Some(OldCode::Unknown { reason }) => {
                lines.push((NOTABLE, format!("{added}, not tried on {base}'s code: {reason}.")));
            }
            Some(OldCode::Counted { by_assertion, by_error, not_failing }) => {
                let parts = list(&[
                    (*by_assertion, "fails an assertion", "fail an assertion"),
                    (*by_error, "ends in an error", "end in an error"),
                    (*not_failing, "shows no difference", "show no difference"),
                ]);
                let style = if by_assertion + by_error > 0 { GOOD } else { NOTABLE };
                lines.push((style, format!("{added}. On {base}'s code, {parts}.")));
            }
        }
        if check.replay.is_none()
            && check.baseline.as_ref().is_some_and(|it| it.outcome == CheckOutcome::TimedOut)
        {
            lines.push((
                NOTABLE,
                format!("It did not finish on {base}, so tests may be missing unnoticed."),
            ));
        }
        for (style, text) in lines {
            self.text.line(style, format!("  {}", line(&text, MOST_CHARS)));
        }
    }

    fn failing(&mut self, findings: &[Finding]) {
        if !findings.is_empty() {
            self.text.gap();
        }
        for finding in findings.iter().take(MOST_LISTED) {
            let mut headline = finding.clone();
            let message = std::mem::take(&mut headline.message);
            self.item("  ", "failing", &headline.to_string(), &message);
        }
        self.rest("  ", findings.len());
    }

    fn exceptions(&mut self, exceptions: &[&NeededException], indent: &str) {
        if !exceptions.is_empty() {
            self.text.gap();
        }
        for exception in exceptions.iter().take(MOST_LISTED) {
            let NeededException { kind, detail, message, .. } = exception;
            self.item(indent, kind.as_str(), detail, message);
            for excerpt in &exception.changes {
                self.excerpt(excerpt, indent);
            }
        }
        self.rest(indent, exceptions.len());
    }

    fn item(&mut self, indent: &str, label: &str, what: &str, message: &str) {
        self.text.add(BAD.bold(), format!("{indent}{label}"));
        self.text.line(PLAIN, format!("  {}", line(what, 500)));
        if !message.is_empty() {
            self.text.line(PLAIN, format!("{indent}    {}", line(message, MOST_CHARS)));
        }
    }

    fn rest(&mut self, indent: &str, all: usize) {
        if all > MOST_LISTED {
            let more = all - MOST_LISTED;
            self.text.line(DIM, format!("{indent}and {more} more, which --json lists"));
        }
    }

    fn excerpt(&mut self, excerpt: &Excerpt, indent: &str) {
        let path = line(&excerpt.path, MOST_CHARS);
        self.text.line(DIM, format!("{indent}    ┌ {path}, {}", excerpt.status));
        for text in &excerpt.lines {
            let style = match text.chars().next() {
                Some('-') => BAD,
                Some('+') => GOOD,
                _ => DIM,
            };
            self.quote(style, &format!("{indent}    "), text);
        }
        if excerpt.more_lines > 0 {
            let more = count(excerpt.more_lines, "more line");
            self.text.line(DIM, format!("{indent}    └ and {more}"));
        }
    }

    fn output(&mut self, output: &str) {
        self.text.gap();
        let lines: Vec<&str> = output.trim_end().lines().collect();
        let heading = match lines.len() {
            0 => return self.text.line(DIM, "  It printed nothing."),
            1..=MOST_OUTPUT_LINES => "  ┌ its output",
            _ => "  ┌ the end of its output",
        };
        self.text.line(DIM, heading);
        for text in &lines[lines.len().saturating_sub(MOST_OUTPUT_LINES)..] {
            self.quote(PLAIN, "  ", text);
        }
    }

    /// A line of the project's own. The bar keeps it from being taken for one of ours.
    fn quote(&mut self, style: Style, indent: &str, text: &str) {
        self.text.add(DIM, format!("{indent}│ "));
        let mut shown: String = text.trim_end().chars().take(MOST_CHARS).collect();
        if shown.len() < text.trim_end().len() {
            shown.push('…');
        }
        self.text.line(style, shown);
    }

    fn last_line(&mut self) {
        self.text.gap();
        if self.checkup.passed {
            self.text.add(GOOD.bold(), "Passed: ");
            self.text.line(PLAIN, format!("{}.", self.what_holds()));
        } else {
            self.text.add(BAD.bold(), "Not passed: ");
            self.text.line(PLAIN, format!("{}.", self.what_is_wrong()));
        }
    }

    fn what_holds(&self) -> String {
        let (checks, name) = (&self.checkup.checks, &self.base);
        let passed = checks.iter().filter_map(|check| check.now.tests).map(|it| it.passed).sum();
        let mut text = match passed {
            0 => format!("{}, by exit status alone", count(checks.len(), "check")),
            _ => count(passed, "test"),
        };
        let Some(base) = &self.checkup.base else { return text };
        let shows_the_change = |check: &CheckResult| {
            !check.fixed.is_empty()
                || matches!(check.old_code, Some(OldCode::Counted { by_assertion, by_error, .. }) if by_assertion + by_error > 0)
        };
        let is_compared = |check: &CheckResult| check.baseline.is_some();
        if base.changed_files == 0 {
            text.push_str(&format!(", but nothing has changed since {name}"));
        } else if !checks.iter().all(is_compared) {
            text.push_str(&format!(", but not every check was compared with {name}"));
        } else {
            text.push_str(&format!(", and all that passed on {name} still passes as it was"));
        }
        if base.code_changed && !checks.iter().any(shows_the_change) {
            text.push_str(". No test was seen to fail without the change");
        }
        text
    }

    fn what_is_wrong(&self) -> String {
        let (checks, exceptions) = (&self.checkup.checks, &self.checkup.exceptions);
        let of_kind = |kind| exceptions.iter().filter(|it| it.kind == kind).count();
        let (mut failing_tests, mut failing_checks, mut unfinished) = (0, 0, 0);
        for check in checks {
            let is_test = |finding: &&Finding| matches!(finding.subject, Subject::Test(_));
            let tests = check.failing.iter().filter(is_test).count();
            match check.now.outcome {
                CheckOutcome::TimedOut | CheckOutcome::CannotStart => unfinished += 1,
                _ if tests > 0 => failing_tests += tests,
                _ => failing_checks += usize::from(!check.failing.is_empty()),
            }
        }
        let failures = list(&[
            (failing_tests, "test fails", "tests fail"),
            (failing_checks, "check fails", "checks fail"),
            (unfinished, "check did not run to its end", "checks did not run to their end"),
        ]);
        let needed = list(&[
            (of_kind(ExceptionKind::TestChanged), "changed test", "changed tests"),
            (of_kind(ExceptionKind::StillFailing), "old failure", "old failures"),
            (of_kind(ExceptionKind::TermsChanged), "change to the terms", "changes to the terms"),
            (of_kind(ExceptionKind::ProtectedChanged), "protected file", "protected files"),
        ]);
        match (failures.is_empty(), needed.is_empty()) {
            (_, true) => failures,
            (true, false) => format!("{needed} would need an exception"),
            (false, false) => format!("{failures}, and {needed} would need an exception"),
        }
    }
}

fn changes_since(base: &Base) -> String {
    let files = match base.changed_files {
        0 => return "no file has changed".to_owned(),
        1 => "1 file has changed".to_owned(),
        number => format!("{number} files have changed"),
    };
    let kinds = list(&[
        (base.changed_tests.len(), "with tests", "with tests"),
        (base.changed_set_up.len(), "with the tests' set-up", "with the tests' set-up"),
    ]);
    if kinds.is_empty() { files } else { format!("{files}: {kinds}") }
}

fn how_it_ended(run: &OneRun) -> String {
    let counts = run.tests.map(|Counts { passed, failed, errors, skipped, broken }| {
        list(&[
            (passed, "passed", "passed"),
            // Runners disagree on which failures to call errors, and a run's record counts them as one.
            (failed + errors, "failed", "failed"),
            (skipped, "skipped", "skipped"),
            (broken, "part that cannot run", "parts that cannot run"),
        ])
    });
    let status = run.exit_status.map_or(run.outcome.to_string(), |it| format!("exit status {it}"));
    match (run.outcome, counts) {
        (CheckOutcome::TimedOut, _) => "its time ran out".to_owned(),
        (CheckOutcome::CannotStart, _) => "it could not start".to_owned(),
        (_, None) => format!("{status}, and no test results"),
        (_, Some(counts)) if counts.is_empty() => format!("{status}, and no test ran"),
        (_, Some(counts)) if is_unexplained(run) => format!("{counts}, {status}"),
        (_, Some(counts)) => counts,
    }
}

/// Whether the run did not pass, and no failing test says why.
fn is_unexplained(run: &OneRun) -> bool {
    match run.outcome {
        CheckOutcome::Passed => false,
        CheckOutcome::Failed => run.tests.is_none_or(|counts| counts.failed + counts.errors == 0),
        CheckOutcome::TimedOut | CheckOutcome::CannotStart => true,
    }
}

fn name_of(subject: &Subject) -> String {
    match subject {
        Subject::Check => "the check".to_owned(),
        Subject::Suite(suite) => suite.clone(),
        Subject::Test(id) => id.to_string(),
    }
}

/// The numbers that are not 0, each with its words for one or for many.
fn list(parts: &[(usize, &str, &str)]) -> String {
    let mut said = Vec::new();
    for (number, one, many) in parts {
        match number {
            0 => {}
            1 => said.push(format!("1 {one}")),
            _ => said.push(format!("{number} {many}")),
        }
    }
    said.join(", ")
}
