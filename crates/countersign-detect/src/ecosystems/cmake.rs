//! CMake and ctest.

use countersign_contract::{extension, file_name};

use super::{MOST_SOURCES, make};
use crate::CheckKind;
use crate::findings::{Draft, Findings};
use crate::project::Project;

const MANIFEST: &str = "CMakeLists.txt";

pub fn detect(project: &Project, findings: &mut Findings) {
    for folder in project.outermost_with(&[MANIFEST]) {
        let top = code(&project.text(folder, MANIFEST));
        if calls(&top, "project").next().is_none() {
            if folder.is_empty() {
                findings.leave_out(
                    "",
                    MANIFEST,
                    "it is a part of a larger CMake project, which must be built from its top",
                );
            }
            continue;
        }
        let scripts = project
            .below(folder)
            .filter(|path| file_name(path) == MANIFEST || extension(path) == "cmake");
        let all: String =
            scripts.take(MOST_SOURCES).map(|path| code(&project.text(folder, path))).collect();
        let lower = all.to_lowercase();
        let has_tests = ["add_test", "_discover_tests"].iter().any(|sign| lower.contains(sign))
            && (lower.contains("enable_testing")
                || calls(&lower, "include").any(|name| name.trim() == "ctest"));
        // With no tests of its own, it is often another project's native part, which that project builds.
        let is_only_sign = folder.is_empty()
            && !findings.has_check(CheckKind::Tests)
            && make::test_target(project).is_none();
        if !(has_tests || is_only_sign) || !findings.has_room_for(folder) {
            continue;
        }
        findings.found(folder, "a CMake project");

        // An output is no part of the work, so the build must not go to a folder that holds any of that.
        let is_taken = project.below(folder).any(|path| path.starts_with("build/"));
        let build = if is_taken { "cmake-build-checks" } else { "build" };
        let switch = test_option(&top).map(|name| format!(" -D{name}=ON")).unwrap_or_default();
        let mut run = format!("cmake -S . -B {build}{switch} && cmake --build {build}");
        if has_tests {
            run += &format!(" && ctest --test-dir {build} --output-on-failure --no-tests=error");
        }
        let draft = Draft::tests_or_build(has_tests, "cmake", run);
        findings.add(folder, draft.outputs([build]).compiles().needs("cmake"));
    }
}

/// The text without its lines of comments.
fn code(text: &str) -> String {
    text.lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .flat_map(|line| [line, "\n"])
        .collect()
}

/// The arguments of each call of `command`.
fn calls<'a>(code: &'a str, command: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(')').filter_map(move |statement| {
        let (name, arguments) = statement.split_once('(')?;
        if name.split_whitespace().last()?.eq_ignore_ascii_case(command) {
            Some(arguments)
        } else {
            None
        }
    })
}

/// The option that builds the tests, unless it is on already. Of several, the plainest name is the
/// main one, and the others are for such things as slow tests.
fn test_option(code: &str) -> Option<&str> {
    let mut options = Vec::new();
    for arguments in calls(code, "option") {
        let name = arguments.split_whitespace().next()?;
        let upper = name.to_uppercase();
        let is_about_tests = ["TEST", "TESTS", "TESTING"].iter().any(|end| upper.ends_with(end))
            && !["NO_", "SKIP", "DISABLE", "WITHOUT", "GTEST", "GOOGLETEST", "DOCTEST"]
                .iter()
                .any(|word| upper.contains(word));
        if is_about_tests
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        {
            options.push((name, arguments.trim_end().ends_with("ON")));
        }
    }
    match options.into_iter().min_by_key(|(name, _)| name.len())? {
        (name, false) => Some(name),
        (_, true) => None,
    }
}
