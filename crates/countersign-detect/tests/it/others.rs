use countersign_detect::Trial;

use crate::support::*;

#[test]
fn cargo_covers_a_workspace_with_one_check() {
    let files = [
        ("Cargo.toml", "[workspace]\nexclude = ['tool']\n[workspace.lints.clippy]\n"),
        ("a/Cargo.toml", ""),
        ("a/src/lib.rs", "#[test] fn a() {}"),
        ("fuzz/Cargo.toml", "[workspace]"),
        ("tool/Cargo.toml", ""),
        ("tool/tests/a.rs", ""),
    ];
    let clippy = "clippy: cargo clippy --workspace --all-targets -- -D warnings";
    let detection = checks(
        &files,
        &["tests: cargo test --workspace", clippy, "tool-tests: cd tool && cargo test"],
    );
    assert_eq!(detection.checks[2].outputs, ["tool/target"]);
    says(
        &checks(&[("Cargo.toml", ""), ("src/lib.rs", "")], &["build: cargo test"]),
        "no test was found",
    );
    says(&checks(&[("Cargo.toml", "[")], &[]), "not valid TOML");
}

#[test]
fn go_names_each_module_of_a_workspace() {
    let files = [
        ("go.work", "go 1.22\nuse .\nuse (\n\t./a // the first\n\t../out\n)\n"),
        ("go.mod", "module root"),
        ("a/go.mod", "module a"),
        ("a/a_test.go", ""),
        ("b/go.mod", "module b"),
        ("b/b_test.go", ""),
    ];
    checks(
        &files,
        &[
            "tests: go test ./... ./a/...",
            "vet: go vet ./... ./a/...",
            "b-tests: cd b && GOWORK=off go test ./...",
            "b-vet: cd b && GOWORK=off go vet ./...",
        ],
    );
    let member = [
        ("../go.work", "use ./a"),
        ("../a/go.mod", "module a"),
        ("go.mod", "module a"),
        ("a_test.go", ""),
        ("../.golangci.yml", ""),
    ];
    checks(
        &member,
        &["tests: go test ./...", "vet: go vet ./...", "lint: golangci-lint run --fix=false ./..."],
    );
}

#[test]
fn maven_and_gradle_use_their_wrappers() {
    let test = ("src/test/java/ATest.java", "");
    let maven = "--batch-mode --fail-at-end";
    checks(&[("pom.xml", ""), test], &[&format!("tests: mvn {maven} test")]);
    let both = [("pom.xml", ""), ("mvnw", ""), ("build.gradle", ""), test];
    says(&checks(&both, &[&format!("tests: ./mvnw {maven} test")]), "the same tests");
    assert!(without(&["./mvnw"], &both).checks[0].run.starts_with("sh mvnw "));

    let module =
        ("pom.xml", "<parent><artifactId>all</artifactId></parent><artifactId>a</artifactId>");
    let run = format!("tests: mvn {maven} --file ../pom.xml --projects :a --also-make test");
    checks(&[module, ("../pom.xml", "<module>a</module>"), test], &[&run]);

    let gradle = [("build.gradle.kts", ""), ("a/build.gradle.kts", ""), ("../gradlew", ""), test];
    let detection = checks(&gradle, &["tests: ../gradlew --no-daemon --continue test"]);
    assert_eq!(detection.checks[0].outputs[..2], ["build", "a/build"]);
}

#[test]
fn cmake_turns_its_tests_on_and_keeps_out_of_the_sources() {
    let lists = "project(a)\noption(A_SLOW_TESTS \"\" OFF)\noption(A_TESTS \"Tests\" OFF)\ninclude(CTest)\nadd_test(a a)\n";
    for (other, build) in [("a.c", "build"), ("build/release.sh", "cmake-build-checks")] {
        let run = format!(
            "tests: cmake -S . -B {build} -DA_TESTS=ON && cmake --build {build} && \
             ctest --test-dir {build} --output-on-failure --no-tests=error"
        );
        checks(&[("CMakeLists.txt", lists), (other, "")], &[&run]);
    }
    checks(
        &[("CMakeLists.txt", "project(a)\n# add_test(a a)\n")],
        &["build: cmake -S . -B build && cmake --build build"],
    );
    says(&checks(&[("CMakeLists.txt", "add_library(a a.c)")], &[]), "larger CMake project");
}

#[test]
fn make_fills_in_for_what_nothing_else_gives() {
    checks(&[("Makefile", "test := 1\n# test: no\nall check: a\n\t./a\n")], &["tests: make check"]);
    checks(&[("Makefile", "all:\n\tcc a.c\n"), ("a.c", "")], &["build: make"]);
    checks(&[("Makefile", "deploy:\n\t./deploy\n.PHONY: test\n")], &[]);
    checks(
        &[("Makefile", "test:\n\tpytest\n"), ("test_a.py", "def test_a(): pass")],
        &["tests: python3 -m pytest"],
    );
    says(&checks(&[("Makefile", "lint: fmt\nfmt:\n\tgofmt -w .\n")], &[]), "rewrites");
    says(&checks(&[("Makefile", "test:\n\t@echo none\n")], &[]), "placeholder");
    says(
        &without(&["docker"], &[("Makefile", "test:\n\tdocker run tests\n")]),
        "`docker` is not on the PATH",
    );
}

#[test]
fn a_folders_name_stays_text() {
    let detection = checks(
        &[("-a $(b)[c]/Cargo.toml", ""), ("-a $(b)[c]/tests/a.rs", "")],
        &["a-b-c-tests: cd './-a $(b)[c]' && cargo test"],
    );
    assert_eq!(detection.checks[0].outputs, ["-a $(b)[[]c[]]/target"]);
}

#[test]
fn too_many_projects_and_unknown_ones_are_named() {
    let paths: Vec<String> = (10..45).map(|number| format!("p{number}/Cargo.toml")).collect();
    let detection = detected(&paths.iter().map(|path| (path.as_str(), "")).collect::<Vec<_>>());
    assert_eq!(
        (detection.checks.len(), &*detection.left_out[0].what),
        (30, "p40 and 4 more folders")
    );
    says(&checks(&[("Gemfile", "")], &[]), "no check is known for Ruby");
}

#[test]
fn a_linter_stays_if_it_passes_or_else_if_ci_enforces_it_and_it_was_not_seen_to_fail() {
    let failed = Trial::Failed { last_words: "2 faults".into() };
    for (workflow, trial, stays) in [
        ("", Trial::Passed, true),
        ("run: go vet ./...", failed, false),
        ("run: go vet ./...", Trial::Unfinished, true),
        ("run: go vet ./...", Trial::NotTried, true),
        ("# run: go vet ./...", Trial::NotTried, false),
        ("", Trial::Unfinished, false),
    ] {
        let mut detection = detected(&[
            ("go.mod", ""),
            ("a_test.go", ""),
            ("../.github/workflows/ci.yml", workflow),
        ]);
        detection.settle_linters(|_| trial.clone());
        assert_eq!(
            (detection.checks.len(), detection.left_out.len()),
            if stays { (2, 0) } else { (1, 1) },
            "{trial:?}"
        );
    }
}
