use countersign_suite::{Check, Provision, Request, Scratch};

use crate::support::{shell, tree};

fn request(command: &str, files: &[(&str, &str)], environment: &[(&str, &str)]) -> Request {
    let (argv, environment) = (shell(command), tree(environment));
    let check = Check {
        argv: &argv,
        results: &[],
        work_folder: "/w",
        report_folder: "/r",
        environment: &environment,
    };
    Request::new(&check, &tree(files))
}

#[test]
fn the_users_own_values_are_kept() {
    let own = [("PATH", "/bin"), ("PYTHONPATH", "src"), ("NODE_OPTIONS", "--no-warnings")];
    let environment = request("pytest && npx jest && cargo test && go test", &[], &own).environment;
    assert_eq!(environment["PATH"], "/r/bin:/bin");
    assert_eq!(environment["PYTHONPATH"], "/r/python:src");
    assert_eq!(environment["NODE_OPTIONS"], "--require=\"/r/node/preload.cjs\" --no-warnings");
}

#[test]
fn nothing_is_asked_of_an_ecosystem_that_is_not_there() {
    let request = request("sh check.sh", &[("check.sh", "true")], &[("PATH", "/bin")]);
    assert!(
        request.environment.is_empty() && request.helpers.is_empty() && request.reports.is_empty()
    );
}

#[test]
fn nodes_reporters_are_left_alone_where_one_choice_would_break_a_command() {
    let options = |command| request(command, &[], &[]).environment["NODE_OPTIONS"].clone();
    assert!(options("node --test a && node --test b").contains("node_test.cjs"));
    assert!(
        !options("node --test a && node --test --test-reporter=tap b").contains("node_test.cjs")
    );
}

#[test]
fn a_copy_shares_dependencies_but_no_build_cache() {
    let own = tree(&[("PYTHONPATH", "/w/src:/work:lib"), ("CARGO_TARGET_DIR", "/mine")]);
    let environment = Scratch { original: "/w", copy: "/c", cache: "/cache" }.environment(&own);
    assert_eq!(environment["PYTHONPATH"], "/c/src:/work:lib");
    assert_eq!(environment["CARGO_TARGET_DIR"], "/cache/cargo");
    let folders =
        ["a/node_modules", ".venv", "target", "data"].map(|path| Scratch::provision(path, true));
    assert_eq!(
        folders,
        [Provision::LinkEntries, Provision::Link, Provision::Omit, Provision::Copy]
    );
    assert_eq!(
        ["a/_version.py", "a.o"].map(|path| Scratch::provision(path, false)),
        [Provision::Copy, Provision::Omit]
    );
}
