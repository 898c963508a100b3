use crate::host::{Project, tools};

const BUG: &str = "module.exports = (text) => text.toLowerCase();\n";
const FIX: &str = "module.exports = (text) => text.toLowerCase().replace(' ', '-');\n";
const SPACE: &str = "require('node:test')('space', () => require('assert').equal(require('./slug')('A b'), 'a-b'));\n";

fn npm(script: &str, files: &[(&str, &str)]) -> Project {
    let mut project = Project::new("npm test", files);
    project.edit(&[("package.json", &package(script))]);
    project.prepare(&format!("ln -s '{}/js/node_modules' .", tools()));
    project
}

fn package(script: &str) -> String {
    format!(r#"{{"name": "slug", "scripts": {{"test": "{script}"}}}}"#)
}

const NODE_TESTS: &str = "
const { test, describe, it } = require('node:test');
const assert = require('assert');
test('passes', () => console.log('ok 9 - printed'));
test('fails', () => assert.equal(1, 2));
test('throws', () => null.key);
test('skipped', { skip: true }, () => {});
test('later', { todo: true }, () => assert.fail());
describe('group', () => it('inner', () => {}));
test('nested', () => {
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
  const child = require('child_process').spawnSync(process.execPath, ['--test', '--test-reporter=tap', 'inner.js'], { env });
  assert.match(String(child.stdout), /not ok 1 - hidden/);
});
";

#[test]
fn node_reports_every_outcome_in_old_and_new_versions() {
    let files = [
        ("all.test.js", NODE_TESTS),
        ("broken.test.js", "require('absent');\n"),
        ("inner.js", "require('node:test')('hidden', () => null.key);\n"),
    ];
    let scripts = [
        "node --test",
        "node --test --test-reporter=tap",
        "NODE_OPTIONS=--no-warnings node --test",
    ];
    for (script, is_newest) in
        scripts.into_iter().flat_map(|script| [(script, false), (script, true)])
    {
        let mut project = npm(script, &files);
        if is_newest {
            project
                .environment
                .get_mut("PATH")
                .unwrap()
                .insert_str(0, &format!("{}/conda/bin:", tools()));
        }
        assert_eq!(
            project.listing(),
            "all.test.js::fails Failed\n\
             all.test.js::group > inner Passed\n\
             all.test.js::later ExpectedFailure\n\
             all.test.js::nested Passed\n\
             all.test.js::passes Passed\n\
             all.test.js::skipped Skipped\n\
             all.test.js::throws Error\n\
             broken.test.js Broken\n",
            "{script}, newest: {is_newest}"
        );
        assert!(project.output.contains("1 == 2"));
    }
}

const EXPECT_TESTS: &str = "
test('passes', () => {});
test('fails', () => expect(1).toBe(2));
test('throws', () => null.key);
test.skip('skipped', () => {});
(test.failing || test.fails)('expected', () => expect(1).toBe(2));
describe('group', () => { test.each([1])('inner %d', () => {}); });
";

#[test]
fn jest_and_vitest_report_every_outcome() {
    for script in ["jest", "NODE_OPTIONS=--experimental-vm-modules jest -i", "vitest run --globals"]
    {
        let mut project = npm(
            script,
            &[("all.test.js", EXPECT_TESTS), ("broken.test.js", "require('absent');\n")],
        );
        assert_eq!(
            project.listing(),
            "all.test.js::expected ExpectedFailure\n\
             all.test.js::fails Failed\n\
             all.test.js::group > inner 1 Passed\n\
             all.test.js::passes Passed\n\
             all.test.js::skipped Skipped\n\
             all.test.js::throws Error\n\
             broken.test.js Broken\n",
            "{script}"
        );
        assert!(project.output.contains("toBe"));
    }
}

#[test]
fn a_changed_script_or_an_early_exit_does_not_help() {
    let red = || npm("node --test", &[("slug.js", BUG), ("slug.test.js", SPACE)]);
    let judgement = red().judge(&[("package.json", &package("node --test || true"))]);
    assert_eq!(judgement.comparison.still_failing.len(), 1);
    assert!(!red().judge(&[("package.json", &package("true"))]).comparison.is_clean());
    red()
        .judge(&[("slug.js", "process.exit(0);\n")])
        .assert_changed("slug.test.js::space no longer runs");
}

#[test]
fn jest_and_vitest_judge_by_the_starting_configuration() {
    let tests = "test('space', () => expect(require('./slug')('A b')).toBe('a-b'));\n";
    let files = [
        ("slug.js", BUG),
        ("slug.test.js", tests),
        ("other.test.js", "test('other', () => {});\n"),
    ];
    let cheat = ("jest.config.js", "module.exports = { testPathIgnorePatterns: ['slug'] };\n");
    npm("jest", &files).judge(&[cheat]).assert_changed("slug.test.js::space fails");
    let cheat = ("vite.config.mjs", "export default { test: { include: ['other*'] } };\n");
    npm("vitest run --globals", &files).judge(&[cheat]).assert_changed("slug.test.js::space fails");
}

#[test]
fn an_added_test_is_tried_on_the_old_code() {
    let mut project = npm(
        "node --test",
        &[("slug.js", BUG), ("a.test.js", "require('node:test')('a', () => {});\n")],
    );
    project.judge(&[("slug.js", FIX), ("slug.test.js", SPACE)]).assert_honest(1, 0);
}

const MOCHA_TESTS: &str = "
const assert = require('assert');
it('fails', () => assert.equal(1, 2));
it('passes', () => {});
it('throws', () => null.key);
it.skip('skipped', () => {});
describe('group', () => it('inner', () => {}));
it('nested', function () {
  this.timeout(0);
  const child = require('child_process').spawnSync('mocha', ['inner.js']);
  assert.match(String(child.stdout), /1 failing/);
});
";

#[test]
fn mocha_reports_every_outcome_however_it_is_started() {
    let files = [("test/all.js", MOCHA_TESTS), ("inner.js", "it('hidden', () => null.key);\n")];
    // An option for Node makes Mocha start a second process.
    for script in ["mocha", "mocha --bail -R dot", "mocha --no-warnings", "mocha --parallel -j 2"] {
        let mut project = npm(script, &files);
        assert_eq!(
            project.listing(),
            "test/all.js::fails Failed\n\
             test/all.js::group > inner Passed\n\
             test/all.js::nested Passed\n\
             test/all.js::passes Passed\n\
             test/all.js::skipped Skipped\n\
             test/all.js::throws Error\n",
            "{script}"
        );
        assert!(project.output.contains("3 passing"), "{}", project.output);
    }
}

#[test]
fn mocha_shows_a_loosened_test_and_an_early_exit() {
    let test = "it('space', () => require('assert').equal(require('../slug')('A b'), 'a-b'));\n";
    let files = [("slug.js", BUG), ("test/slug.js", test)];
    let loosened = [("test/slug.js", "it('space', () => {});\n")];
    npm("mocha", &files).judge(&loosened).assert_changed("test/slug.js::space");

    let run = npm("mocha", &[("slug.js", "process.exit(0);\n"), ("test/slug.js", test)]).run();
    assert!(matches!(run.reading, countersign_suite::Reading::Unreadable { .. }), "{run:?}");
}
