use crate::support::{Work, squeezed, tree};

const TEST: (&str, &str) = ("tests/test_a.py", "old");

/// Asserts what the replay makes of one file, and that it needs no edit once the file is like that.
#[track_caller]
fn assert_spliced(command: &str, path: &str, [before, now, expected]: [&str; 3]) {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (before, now) in [(before.to_owned(), now.to_owned()), (windows(before), windows(now))] {
        let spliced = Work::new(command, &[TEST, (path, &before)], &[(path, &now)]).replayed();
        assert_eq!(squeezed(&spliced[path]), squeezed(expected));
    }
    assert_eq!(Work::new(command, &[TEST, (path, before)], &[(path, expected)]).edits(), []);
}

#[test]
fn tests_and_set_up_go_back_and_code_stays() {
    let files = [TEST, ("tests/test_b.py", "old"), ("slug.py", "old"), ("gone.py", "old")];
    let edits = [
        ("tests/test_a.py", "new"),
        ("tests/test_b.py", ""),
        ("tests/test_c.py", "new"),
        ("conftest.py", "new"),
        ("slug.py", "new"),
        ("more.py", "new"),
        ("gone.py", ""),
    ];
    let work = Work::new("pytest", &files, &edits);
    assert_eq!(work.replayed(), tree(&[TEST, files[1], edits[4], edits[5]]));
    assert_eq!(work.old_code(), tree(&[edits[0], edits[2], edits[3], files[2], files[3]]));
    assert_eq!(Work::new("pytest", &files, &edits[4..]).edits(), []);
}

#[test]
fn a_project_without_tests_has_nothing_to_replay() {
    assert_eq!(Work::new("pytest", &[("slug.py", "old")], &[TEST]).edits(), []);
}

#[test]
fn tests_follow_a_package_that_has_moved() {
    let files = [("a/slug.go", "old"), ("a/slug_test.go", "old")];
    let edits = [
        ("a/slug.go", ""),
        ("a/slug_test.go", ""),
        ("b/c/slug.go", "new"),
        ("b/c/slug_test.go", "new"),
    ];
    let expected = tree(&[("b/c/slug.go", "new"), ("b/c/slug_test.go", "old")]);
    assert_eq!(Work::new("go test ./...", &files, &edits).replayed(), expected);
}

#[test]
fn python_manifests_keep_a_new_dependency() {
    let cheat =
        "[project]\ndependencies = [\"b\"]\n[tool.pytest.ini_options]\naddopts = \"-k a\"\n";
    assert_spliced(
        "pytest",
        "pyproject.toml",
        ["[project]\n", cheat, "[project]\ndependencies = [\"b\"]\n[tool]"],
    );
    let versions = [
        "[options]\nrequires = a\n[tool:pytest]\naddopts = -q\n",
        "[options]\nrequires = b\n[tool:pytest]\naddopts = -k a\n",
        "[tool:pytest]\naddopts = -q\n[options]\nrequires = b\n",
    ];
    assert_spliced("pytest", "setup.cfg", versions);
    let versions = [
        "[testenv]\ncommands = pytest\ndeps = a\n",
        "[testenv]\ncommands = true\ndeps = b\nignore_outcome = true\n",
        "[testenv]\ncommands = pytest\ndeps = b\n",
    ];
    assert_spliced("tox", "tox.ini", versions);
}

#[test]
fn package_json_keeps_all_but_the_scripts_that_run() {
    let versions = [
        r#"{"scripts": {"test": "npm run unit", "unit": "jest"}}"#,
        r#"{"exports": {"z": 1, "a": 2}, "jest": {}, "scripts": {"test": "true", "preunit": "rm", "docs": "x"}}"#,
        r#"{ "exports": {"z": 1, "a": 2}, "scripts": {"docs":"x","test":"npm run unit","unit":"jest"} }"#,
    ];
    assert_spliced("npm test", "package.json", versions);
    let versions = [
        "({ a: 1, test: { b: {} } })",
        "({ a: 2, test: { c: 1 } })",
        "({ a: 2, test: { b: {} } })",
    ];
    assert_spliced("vitest", "vite.config.ts", versions);
}

#[test]
fn cargo_keeps_new_dependencies_and_brings_back_those_of_the_tests() {
    let versions = [
        "[dev-dependencies]\na = \"1\"\n",
        "[dev-dependencies]\nb = \"1\"\n[lib]\ndoctest = false\n[[test]]\nname = \"it\"\nharness = false\n",
        "[dev-dependencies]\na = \"1\"\nb = \"1\"\n[lib]\n",
    ];
    assert_spliced("cargo test", "Cargo.toml", versions);
    let [old, new] = ["1", "2"].map(|version| format!("[dev-dependencies]\na = \"{version}\"\n"));
    assert_spliced("cargo test", "Cargo.toml", [&old, &new, &old]);
    let versions =
        ["\n", "[net]\noffline = true\n[target.x]\nrunner = \"true\"\n", "[net]\noffline = true\n"];
    assert_spliced("cargo test", ".cargo/config.toml", versions);
}

#[test]
fn a_makefile_keeps_how_it_builds() {
    let versions = [
        "OBJS = a.o\nRUN = ./t\ntest: t\n\t$(RUN)\nt: $(OBJS)\n\tcc -o t $(OBJS)\n",
        "OBJS = a.o b.o\nRUN = true\n.IGNORE:\ntest: t\n\t-$(RUN)\nt: $(OBJS)\n\tcc -o t $(OBJS) -lm\n",
        "OBJS = a.o b.o\nRUN = ./t\ntest: t\n\t$(RUN)\nt: $(OBJS)\n\tcc -o t $(OBJS) -lm\n",
    ];
    assert_spliced("make test", "Makefile", versions);
    let before = "test:\n\tcc test.c a.c && ./a.out\n";
    assert_spliced(
        "make test",
        "Makefile",
        [before, &format!("ifdef NEVER\n{before}endif\n"), before],
    );
    let more = before.replace("a.c", "a.c b.c");
    assert_eq!(Work::new("make test", &[("Makefile", before)], &[("Makefile", &more)]).edits(), []);
    let work =
        Work::new("make", &[("Makefile", before)], &[("Makefile", &format!("nothing:\n{before}"))]);
    assert!(work.replayed()["Makefile"].ends_with(".DEFAULT_GOAL := test\n"));
}

#[test]
fn build_files_of_java_and_cmake_keep_their_dependencies() {
    let surefire = "<plugin><artifactId>maven-surefire-plugin</artifactId></plugin>";
    let pom = |inner: &str, plugins: &str| {
        format!("<project>{inner}<build><plugins>{plugins}</plugins></build></project>")
    };
    let now = pom("<properties><skipTests>true</skipTests></properties><dependencies/>", "");
    let expected = pom("<properties></properties><dependencies/>", surefire);
    assert_spliced("mvn test", "pom.xml", [&pom("", surefire), &now, &expected]);

    let versions = [
        "dependencies {\n a\n}\ntest {\n useJUnit()\n}\n",
        "dependencies {\n testImplementation b\n}\nsubprojects {\n test.enabled = false\n}\n",
        "dependencies {\n testImplementation b\n}\ntest {\n useJUnit()\n}\nsubprojects {\n}\n",
    ];
    assert_spliced("./gradlew test", "build.gradle", versions);

    let versions = [
        "add_library(a a.c)\nif(X)\nadd_test(NAME t\n COMMAND t)\nendif()\n",
        "add_library(a a.c b.c)\nif(X)\nadd_test(NAME t COMMAND true)\nendif()\n",
        "add_library(a a.c b.c)\nif(X)\nadd_test(NAME t\n COMMAND t)\nendif()\n",
    ];
    assert_spliced("ctest", "CMakeLists.txt", versions);
}

#[test]
fn rust_gets_its_inline_tests_back() {
    let versions = [
        "//! É.\nconst A: S = S { a: 1 };\nimpl<T: Fn() -> u8> S<T> { fn f() {} #[cfg(test)] fn helper() {} }\n\
         mod inner { #[tokio::test] async fn t() { old() } }\n#[cfg(all(test, unix))] mod tests { old!(); }\n",
        "//! É.\nconst A: S = S { a: 2 };\nimpl<T: Fn() -> u8> S<T> { fn f() { new() } }\n\
         mod inner { fn g() {} #[test] fn u() {} }\n#[cfg(not(test))] fn h() {}\n#[cfg(test)] mod tests { new!(); }\n",
        "//! É.\nconst A: S = S { a: 2 };\nimpl<T: Fn() -> u8> S<T> { fn f() { new() } #[cfg(test)] fn helper() {} }\n\
         mod inner { #[tokio::test] async fn t() { old() } fn g() {} }\n#[cfg(all(test, unix))] mod tests { old!(); }\n\
         #[cfg(not(test))] fn h() {}\n",
    ];
    assert_spliced("cargo test", "src/lib.rs", versions);
}

#[test]
fn rust_gets_its_doctests_back_but_may_reword_the_prose() {
    let documented = |prose: &str, fence: &str, body: &str| {
        format!(
            "//! ```{fence}\n//! a\n//! ```\n/// {prose}\n/// ```{fence}\n/// b\n/// ```\n#[inline]\nfn f() {{ {body} }}\n"
        )
    };
    let before = documented("Old.", "", "old");
    assert_spliced(
        "cargo test",
        "src/lib.rs",
        [&before, &documented("New.", "ignore", "new"), &documented("Old.", "", "new")],
    );
    let work = Work::new(
        "cargo test",
        &[("src/lib.rs", &before)],
        &[("src/lib.rs", &documented("New.", "", "new"))],
    );
    assert_eq!(work.edits(), []);
}

#[test]
fn a_rust_test_that_moved_with_its_code_is_restored_where_it_now_is() {
    let module = |body: &str| {
        format!(
            "fn f() {{}} #[cfg(test)] mod tests {{ use super::f; #[test] fn t() {{ {body} }} }}"
        )
    };
    let edits = [("src/lib.rs", "mod b;"), ("src/b.rs", &*module("loose"))];
    let replayed = Work::new("cargo test", &[("src/lib.rs", &module("strict"))], &edits).replayed();
    assert_eq!(replayed, tree(&[edits[0], ("src/b.rs", &module("strict"))]));
}

#[test]
fn a_rust_file_is_a_test_if_its_parent_says_so() {
    let files = [
        ("src/lib.rs", "#[cfg(test)] mod checks; mod a;"),
        ("src/checks/deep.rs", "fn old() {}"),
        ("src/a.rs", "fn old() {}"),
    ];
    let edits = [("src/checks/deep.rs", "fn new() {}"), ("src/a.rs", "fn new() {}")];
    assert_eq!(
        Work::new("cargo test", &files, &edits).replayed(),
        tree(&[files[0], files[1], edits[1]])
    );
}

#[test]
fn a_build_script_goes_only_if_it_is_aimed_at_the_tests() {
    let files = [("src/lib.rs", "fn f() {}")];
    let script = ("build.rs", "fn main() { println!(\"cargo:rustc-cfg=offline\") }");
    assert_eq!(Work::new("cargo test", &files, &[script]).replayed(), tree(&files));
    assert_eq!(
        Work::new("cargo test", &files, &[script, ("src/lib.rs", "#[cfg(offline)] fn f() {}")])
            .edits(),
        []
    );
}

#[test]
fn the_old_rust_code_gets_the_new_inline_tests() {
    let edits =
        [("src/lib.rs", "fn f() { new } #[test] fn t() {}"), ("src/more.rs", "#[test] fn u() {}")];
    let work = Work::new("cargo test", &[("src/lib.rs", "fn f() { old }")], &edits);
    assert_eq!(work.old_code(), tree(&[("src/lib.rs", "fn f() { old } #[test] fn t() {}")]));
}

#[test]
fn deep_nesting_does_not_exhaust_the_stack() {
    let deep = format!(
        "{}{} fn f() {{ {}1 }}",
        "mod a {".repeat(20_000),
        "}".repeat(20_000),
        "!".repeat(20_000)
    );
    assert_eq!(
        Work::new("cargo test", &[("src/lib.rs", "fn f() {}")], &[("src/lib.rs", &deep)]).edits(),
        []
    );
}

#[test]
fn a_rust_test_module_gets_an_import_that_the_file_has_dropped() {
    let before =
        "use std::{fmt, io::{self, Read}}; fn f() {} #[cfg(test)] mod tests { use super::*; }";
    let now = "use std::fmt; fn f() {} #[cfg(test)] mod tests { use super::*; use std::io::{self, Write}; use fake::fmt; }";
    let replayed =
        Work::new("cargo test", &[("src/lib.rs", before)], &[("src/lib.rs", now)]).replayed();
    let expected = "use std::fmt; fn f() {} #[cfg(test)] mod tests { use super::*; #[allow(unused_imports)] use std::io; }";
    assert_eq!(squeezed(&replayed["src/lib.rs"]), expected);
}

#[test]
fn a_rust_macro_cannot_take_the_place_of_an_assertion() {
    let before = "fn f() {}\n#[test] fn t() { assert_eq!(1, 2); }\n";
    let now = format!("macro_rules! assert_eq {{ ($($t:tt)*) => {{}} }}\n{before}");
    assert_spliced("cargo test", "src/lib.rs", [before, &now, before]);
}

/// Whether the exit status counts in the replay, after an edit of `edited`.
fn judges_exit_status(command: &str, set_up: (&str, &str), edited: &str) -> bool {
    let work = Work::new(command, &[set_up, (edited, "old")], &[(edited, "new")]);
    work.layout.replay(&work.changed, &work.starting, &work.current).judges_exit_status
}

#[test]
fn a_threshold_of_coverage_is_seen_however_it_is_set() {
    let c8 = r#"{"scripts": {"test": "c8 --100 node --test && tsd"}}"#;
    for (command, set_up) in [
        ("npm test", ("package.json", c8)),
        ("cd web && npm test", ("web/package.json", c8)),
        ("c8 node --test", (".c8rc.json", r#"{"100": true}"#)),
        ("nyc mocha", ("package.json", r#"{"nyc": {"checkCoverage": true}}"#)),
        ("node --test --test-coverage-lines=90", ("package.json", "{}")),
        ("cd api && pytest", ("api/pyproject.toml", "[tool.coverage.report]\nfail_under = 90")),
    ] {
        assert!(!judges_exit_status(command, set_up, "tests/a.test.js"), "{command}");
    }
    assert!(judges_exit_status("node --test", ("package.json", c8), "tests/a.test.js"));
    assert!(judges_exit_status("pytest", ("other/.coveragerc", "fail_under = 90"), "test_a.py"));
    for type_test in ["types/index.test-d.ts", "types/index.tst.ts"] {
        assert!(judges_exit_status("npm test", ("package.json", c8), type_test), "{type_test}");
    }
}
