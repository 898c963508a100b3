//! An executor's requests for exceptions, and which exceptions each one is about.

use std::collections::HashSet;

use countersign_contract::{Evidence, ExceptionKind, Problems, choose_from};

use super::{Exception, ExceptionState};
use crate::{RunState, is_within};

/// Whether a request about `name` asks for `exception`. The match is generous, since a request only
/// takes the exception to someone who sees all of it before ruling.
pub(super) fn covers(name: &str, exception: &Exception) -> bool {
    if name == exception.id {
        return true;
    }
    if exception.kind == ExceptionKind::ExamFailed || is_an_id(name) {
        return false;
    }
    let folder = name.trim_start_matches("./").trim_end_matches('/');
    if exception.files.keys().chain(&exception.paths).any(|path| is_within(path, folder)) {
        return true;
    }
    if exception.check.as_ref().is_some_and(|check| check.as_str() == name) {
        return true;
    }
    // Runners and people join a test's file, class and name in many ways.
    let (asked, found) = (words_of(name), words_of(&exception.about));
    let names_a_test = exception.files.is_empty() && !asked.is_empty() && !found.is_empty();
    names_a_test && (asked.is_subset(&found) || found.is_subset(&asked))
}

fn words_of(name: &str) -> HashSet<&str> {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).collect()
}

fn is_an_id(name: &str) -> bool {
    name.strip_prefix('x').is_some_and(|number| number.parse::<u32>().is_ok())
}

impl RunState {
    /// Puts each request's subject in its normal form, and reports those that cannot be understood.
    pub(crate) fn check_requests(&self, evidence: &mut Evidence, problems: &mut Problems) {
        for (index, request) in evidence.exceptions.iter_mut().enumerate() {
            let written = request.about.trim();
            let is_absolute = written.starts_with('/');
            request.about = match self.artifact_path(written) {
                Ok(inside) if is_absolute => inside,
                _ => written.to_owned(),
            };
            problems.require_text(
                &request.about,
                format_args!("exceptions[{index}].about"),
                "Give the exception's id, the test or the path.",
            );
            problems.require_text(
                &request.reason,
                format_args!("exceptions[{index}].reason"),
                "Say why the task needs it.",
            );
            if is_an_id(&request.about) && !self.ledger.judging.knows(&request.about) {
                let ids = self.ledger.judging.current().map(|exception| exception.id.as_str());
                problems.add(
                    format!("exceptions[{index}].about"),
                    format!("there is no exception `{}`", request.about),
                    format!(
                        "{} You can also name the test or the path.",
                        choose_from(&request.about, ids)
                    ),
                );
            }
        }
    }

    /// Whether `evidence` asks for an exception that nobody has asked for, which makes it a change.
    pub(crate) fn asks_for_an_open_exception(&self, evidence: &Evidence) -> bool {
        if evidence.exceptions.is_empty() {
            return false;
        }
        let current = self.ledger.current_exceptions(&self.config);
        let mut open = current.iter().filter(|status| status.state == ExceptionState::Open);
        open.any(|status| {
            evidence.exceptions.iter().any(|request| covers(&request.about, &status.found))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_names_an_exception_by_its_id_its_test_or_its_file() {
        let about = "tests/test_slug.py::TestSlug::test_accent";
        let exception = Exception {
            id: "x2".into(),
            paths: vec!["tests/conftest.py".into()],
            ..Exception::new(ExceptionKind::TestChanged, about, "")
        };
        let names = ["x2", about, "test_accent", "TestSlug.test_accent", "tests/test_slug.py"];
        for name in names.into_iter().chain(["./tests/", "tests/conftest.py"]) {
            assert!(covers(name, &exception), "{name}");
        }
        for name in ["x1", "test_basic", "tests/test_other.py", "src", "::"] {
            assert!(!covers(name, &exception), "{name}");
        }
    }
}
