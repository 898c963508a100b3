use serde_json::json;

use crate::support::*;

const TEST: (&str, &str) = ("a.test.js", "");
const JEST: &str = r#"{"scripts": {"test": "jest"}}"#;

#[track_caller]
fn scripts(scripts: serde_json::Value, expected: &[&str]) -> countersign_detect::Detection {
    checks(&[("package.json", &json!({ "scripts": scripts }).to_string()), TEST], expected)
}

#[test]
fn the_manager_is_the_nearest_that_is_named_or_has_a_lock_file() {
    let package = ("package.json", JEST);
    checks(&[package, TEST], &["tests: npm test"]);
    checks(&[package, TEST, ("bun.lock", "")], &["tests: bun run test"]);
    checks(&[package, TEST, ("../../yarn.lock", "")], &["tests: yarn run test"]);
    let above = ("../package.json", r#"{"packageManager": "pnpm@10.1.0"}"#);
    checks(&[package, TEST, above, ("../package-lock.json", "")], &["tests: pnpm run test"]);
}

#[test]
fn a_script_that_checks_nothing_is_left_out() {
    for placeholder in
        ["echo \"Error: no test specified\" && exit 1", "echo none yet", "exit 0", ""]
    {
        says(&scripts(json!({ "test": placeholder }), &[]), "placeholder");
    }
    says(&checks(&[("package.json", JEST)], &[]), "no test file");
    says(&scripts(json!({ "test": "eslint ." }), &[]), "only runs a linter");
    says(&scripts(json!({ "test": "playwright test" }), &[]), "browser");
}

#[test]
fn no_check_watches() {
    scripts(json!({ "test": "vitest" }), &["tests: CI=true npm test"]);
    scripts(json!({ "test": "react-scripts test" }), &["tests: CI=true npm test"]);
    scripts(json!({ "test": "TZ=UTC jest --watchAll -i" }), &["tests: TZ=UTC npx --no -- jest -i"]);
    scripts(json!({ "test": "node --test --watch" }), &["tests: node --test"]);
    scripts(json!({ "test": "nodemon -x mocha", "test:ci": "mocha" }), &["tests: npm run test:ci"]);
    says(&scripts(json!({ "test": "npm run inner", "inner": "mocha -w" }), &[]), "never end");
}

#[test]
fn no_check_rewrites_files() {
    scripts(json!({ "test": "jest -u" }), &["tests: npx --no -- jest"]);
    scripts(
        json!({ "lint": "eslint --fix 'src/**' && prettier -w ." }),
        &["lint: npx --no -- eslint 'src/**' && npx --no -- prettier . --check"],
    );
    scripts(json!({ "lint": "biome check --write --unsafe" }), &["lint: npx --no -- biome check"]);
    for lint in ["vue-cli-service lint", "eslint --fix . | tee log", "./tidy --write"] {
        says(&scripts(json!({ "lint": lint }), &[]), "rewrites");
    }
}

#[test]
fn a_linter_cannot_hide_the_tests_but_their_build_stays() {
    let expected = ["tests: npx --no -- mocha", "lint: npm run lint"];
    scripts(json!({ "test": "npm run lint && mocha", "lint": "eslint ." }), &expected);
    scripts(json!({ "pretest": "npm run lint", "test": "mocha", "lint": "eslint ." }), &expected);
    scripts(json!({ "test": "tsc && mocha" }), &["tests: npm test"]);
}

#[test]
fn configured_tools_need_no_script() {
    let package = r#"{"devDependencies": {"vitest": "3", "typescript": "5", "eslint": "9"}}"#;
    let mut files =
        vec![("package.json", package), TEST, ("tsconfig.json", "{}"), ("eslint.config.js", "")];
    let uninstalled = checks(&files, &["tests: npx --no -- vitest run"]);
    assert!(uninstalled.checks[0].warnings[0].contains("`npm install`"));
    assert_eq!(uninstalled.left_out.len(), 2);
    files.push(("node_modules", ""));
    checks(
        &files,
        &[
            "tests: npx --no -- vitest run",
            "types: npx --no -- tsc --noEmit",
            "lint: npx --no -- eslint .",
        ],
    );
}

#[test]
fn a_workspace_runs_its_root_script_or_else_its_members() {
    let members = [
        ("p/a/package.json", JEST),
        ("p/a/a.test.js", ""),
        ("p/b/package.json", JEST),
        ("p/b/b.test.js", ""),
    ];
    let with = |more: Listing<'static>| [&members[..], more].concat();
    checks(
        &with(&[("package.json", r#"{"workspaces": ["p/*"], "scripts": {"test": "jest"}}"#)]),
        &["tests: npm test"],
    );
    checks(
        &with(&[("package.json", r#"{"workspaces": ["./p/*"]}"#)]),
        &["tests: npm run test --workspaces --if-present"],
    );
    let pnpm = &[(
        "pnpm-workspace.yaml",
        "catalog:\n  packages: 1\npackages:\n  # all\n  - 'p/**'\nother: [x]\n",
    )];
    checks(&with(pnpm), &["tests: pnpm --recursive --no-bail run test"]);
    let yarn = &[("package.json", r#"{"workspaces": {"packages": ["p/*"]}}"#), ("yarn.lock", "")];
    checks(&with(yarn), &["a-tests: cd p/a && yarn run test", "b-tests: cd p/b && yarn run test"]);

    let one_placeholder = &[
        (
            "package.json",
            r#"{"workspaces": ["p/*"], "scripts": {"test": "npm test --workspaces"}}"#,
        ),
        (
            "p/c/package.json",
            r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
        ),
    ];
    checks(&with(one_placeholder), &["a-tests: cd p/a && npm test", "b-tests: cd p/b && npm test"]);
}

#[test]
fn a_member_whose_tests_run_from_the_root_says_so() {
    let files = [("package.json", "{}"), TEST, ("../../pnpm-workspace.yaml", "packages: [p/*]")];
    says(&checks(&files, &[]), "the workspace's root, ../../");
}

#[test]
fn a_broken_manifest_is_named() {
    says(&checks(&[("package.json", "{,}")], &[]), "not valid JSON");
}

#[test]
fn a_manifest_that_only_guides_imports_is_no_project() {
    let files = [("package.json", JEST), TEST, ("esm/package.json", r#"{"type": "module"}"#)];
    let detection = checks(&files, &["tests: npm test"]);
    assert_eq!((detection.found.len(), detection.left_out.len()), (1, 0));
}
