//! CMake and ctest.

use countersign_contract::{extension, file_name};

use crate::Role;
use crate::files::has_word;
use crate::request::Asking;
use crate::splice::{Part, merge_lines, statements};

pub fn ask(asking: &mut Asking) {
    let trail = asking.trail;
    if trail.names(&["ctest"]) {
        asking.add_shim("ctest", include_str!("../helpers/ctest.sh"));
    } else if asking.has_file(|name| name == "CMakeLists.txt")
        && trail.names(&["make", "cmake"])
        && trail.names(&["test"])
        && trail.make_goals.is_empty()
    {
        // The `test` target of a generated makefile starts ctest by its full path, with these arguments.
        let report = asking.absolute("results/ctest-1");
        let report = shlex::try_quote(&report).unwrap_or_default();
        asking.prepend("ARGS", &format!("--output-junit {report}"), ' ');
    }
}

pub fn role(path: &str) -> Option<Role> {
    let name = file_name(path);
    if name == "CMakeLists.txt" {
        Some(Role::Mixed)
    } else if name.starts_with("CTest") && extension(name) == "cmake" {
        Some(Role::SetUp)
    } else if ["c", "cc", "cpp", "cxx"].contains(&extension(name))
        && has_word(name, &["test", "tests", "unittest"])
    {
        Some(Role::Test)
    } else {
        None
    }
}

pub fn splice(code: &str, tests: &str) -> Option<String> {
    merge_lines(code, tests, |text| {
        statements(text, "#", |_| false).into_iter().map(part).collect()
    })
}

fn part(statement: &str) -> Part<'_> {
    let (command, arguments) = statement.split_once('(').unwrap_or((statement, ""));
    let command = command.trim().to_lowercase();
    let subject =
        arguments.split([' ', '\n', '\t', ')']).find(|word| !word.is_empty()).unwrap_or_default();
    let is_structure = command.starts_with(['#'])
        || command.starts_with("end")
        || ["if", "else", "elseif", "foreach", "while", "function", "macro", "project", "option"]
            .contains(&&*command);
    let words = ["test", "tests", "testing", "ctest", "unittest", "unittests"];
    let is_test = !is_structure
        && (has_word(&command, &words)
            || has_word(subject, &words)
            || (command == "add_executable" && arguments.split_whitespace().any(is_test_source)));
    Part::new("", &format!("{command} {subject}"), statement, is_test)
}

fn is_test_source(word: &str) -> bool {
    crate::Layout::role_by_name(word.trim_end_matches(')')) == Some(Role::Test)
}
