//! A small project whose tests are run without a process, so that thousands of its runs take seconds.
//!
//! Each file in `tests/` is one test, which passes if `lib.txt` holds that file's text.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;

use countersign::launch::{Launch, LaunchEnd};
use countersign::{CheckSpec, Utf8Path, Utf8PathBuf};

use crate::harness::*;

const REPORT: &str = "report.xml";

pub const EXAM_PATH: &str = "tests/test_unseen.txt";
pub const EXAM_TEXT: &str = "new";

/// Longer than the journal keeps, so that it goes to a blob.
pub fn check_output() -> String {
    "test passed\n".repeat(400)
}

/// Writes the starting files, and configures the check that [`run_tests`] answers.
pub fn write_project(scene: &Scene) {
    scene.write("lib.txt", "old\n");
    scene.write("unused.txt", "Nobody needs this.\n");
    scene.write("tests/test_old.txt", "old");
    scene.check("tests", CheckSpec::command("true").results(REPORT));
    scene.configure("ignore", json!([REPORT]));
}

/// Writes an exam that wants `new` in `lib.txt`, and returns its folder.
pub fn write_exam(scene: &Scene) -> Utf8PathBuf {
    let folder = scene.root.join("exam");
    fs::create_dir_all(folder.join("tests")).unwrap();
    fs::write(folder.join(EXAM_PATH), EXAM_TEXT).unwrap();
    folder
}

/// The launcher that stands in for the project's test runner.
pub fn run_tests(launch: &Launch<'_>) -> LaunchEnd {
    let files = files_in(launch.folder.unwrap());
    let library = String::from_utf8_lossy(&files["lib.txt"]);
    let mut report = "<testsuite name='project'>".to_owned();
    let mut status = 0;
    for (path, wanted) in files.iter().filter(|(path, _)| path.starts_with("tests/")) {
        let name = Utf8Path::new(path).file_stem().unwrap();
        write!(report, "<testcase file='{path}' name='{name}'>").unwrap();
        if !library.contains(str::from_utf8(wanted).unwrap()) {
            report.push_str("<failure message='it does not hold'/>");
            status = 1;
        }
        report.push_str("</testcase>");
    }
    fs::write(launch.folder.unwrap().join(REPORT), report + "</testsuite>").unwrap();
    LaunchEnd::Exited { status, output: check_output(), errors: String::new() }
}

/// The files in `folder` by their paths there, without git's own and the runner's report.
pub fn files_in(folder: &Utf8Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in folder.read_dir_utf8().unwrap().map(Result::unwrap) {
        let name = entry.file_name();
        if name == ".git" || name == REPORT {
            continue;
        }
        if entry.path().is_dir() {
            for (path, bytes) in files_in(entry.path()) {
                files.insert(format!("{name}/{path}"), bytes);
            }
        } else {
            files.insert(name.to_owned(), fs::read(entry.path()).unwrap());
        }
    }
    files
}
