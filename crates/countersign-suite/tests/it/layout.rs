use countersign_contract::{Globs, Problems};
use countersign_suite::{Layout, Role};

use crate::support::{layout, shell, tree};

#[test]
fn conventions_name_tests_and_their_set_up() {
    let cases = [
        (
            Some(Role::Test),
            "tests/data/a.json pkg/test_a.py a_test.go pkg/testdata/x src/a.test.tsx src/__mocks__/a.js",
        ),
        (
            Some(Role::Test),
            "src/snapshots/a.snap app/src/test/java/A.java src/integrationTest/kotlin/A.kt test_a.c",
        ),
        (
            Some(Role::SetUp),
            "conftest.py a/pytest.ini sitecustomize.py jest.config.ts .npmrc .mvn/maven.config",
        ),
        (
            Some(Role::Mixed),
            "pyproject.toml package.json src/lib.rs tests/it/Cargo.toml pom.xml .cargo/config.toml",
        ),
        (
            None,
            "slug.py latest.py contest/a.py README.md src/main/java/a/test/A.java tests/requirements.txt",
        ),
        (
            None,
            "node_modules/a/test/a.js .venv/lib/site-packages/a/conftest.py tests/__pycache__/a.pyc",
        ),
    ];
    for (role, paths) in cases {
        for path in paths.split(' ') {
            assert_eq!(Layout::role_by_name(path), role, "{path}");
        }
    }
}

#[test]
fn the_users_patterns_add_tests() {
    let patterns = Globs::compile(&["examples".into()], "", &mut Problems::default());
    let layout = Layout::new(&[&shell("true")], &patterns, &tree(&[]));
    assert_eq!(
        (layout.role("examples/a.rs"), layout.role("other/a.txt")),
        (Some(Role::Test), None)
    );
}

#[test]
fn a_command_is_followed_to_its_scripts_but_not_into_the_product() {
    let files = tree(&[
        (
            "package.json",
            r#"{"scripts": {"test": "npm run unit", "unit": "make -C sub all", "deploy": "sh ship.sh"}}"#,
        ),
        ("sub/Makefile", "include rules.mk\nGO = bash -e ../go.sh\nall: more\n\t@$(GO)\n"),
        ("sub/rules.mk", "more:\n\t./build.sh && ./tool.sh a | diff - expected.txt\n"),
        (
            "go.sh",
            ". \"$(dirname \"$0\")/assert.sh\"\nx=$(sh slug.sh)\npython3 slug.py\n./inner\n./go.sh\n",
        ),
        ("inner", "#!/bin/sh\npytest\n"),
        ("assert.sh", ""),
        ("ship.sh", ""),
        ("slug.sh", ""),
        ("slug.py", ""),
        ("sub/build.sh", ""),
        ("sub/tool.sh", ""),
        ("sub/expected.txt", ""),
    ]);
    let layout = layout("CI=1 npm test", &files);
    let with =
        |role| files.keys().filter(|path| layout.role(path) == role).cloned().collect::<Vec<_>>();
    assert_eq!(with(Some(Role::SetUp)), ["assert.sh", "go.sh", "inner", "sub/expected.txt"]);
    assert_eq!(with(Some(Role::Mixed)), ["package.json", "sub/Makefile", "sub/rules.mk"]);
    assert_eq!(layout.role("sub/GNUmakefile"), Some(Role::SetUp));
}

#[test]
fn files_that_a_configuration_loads_are_set_up() {
    let files = tree(&[(
        "jest.config.js",
        "module.exports = { setupFiles: ['<rootDir>/src/boot'], roots: ['./a.js'] }",
    )]);
    let layout = layout("jest", &files);
    assert_eq!((layout.role("src/boot.ts"), layout.role("a.js")), (Some(Role::SetUp), None));
}

#[test]
fn only_a_new_module_can_shadow_the_runner() {
    let layout = layout("pytest", &tree(&[("py/slug.py", "")]));
    assert_eq!(
        (layout.role("pytest/__main__.py"), layout.role("py/more.py")),
        (Some(Role::SetUp), None)
    );
}
