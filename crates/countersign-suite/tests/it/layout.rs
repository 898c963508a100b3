use countersign_contract::{Globs, Problems};
use countersign_suite::{Layout, Role};

use crate::support::{Work, layout, shell, tree};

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

/// Whether the replay undoes an edit of `path`, in a project that has `files` and one more test.
fn goes_back(command: &str, files: &[(&str, &str)], path: &str) -> bool {
    let files = [files, &[("tests/test_other.py", "pass")]].concat();
    !Work::new(command, &files, &[(path, "edited")]).edits().is_empty()
}

#[test]
fn data_that_only_tests_read_is_a_fixture_wherever_it_lies() {
    for path in ["fixtures/a.txt", "src/golden/a.json", "slug.expected", "test_cases.json", "a.out"]
    {
        let reads = format!("open('{path}')");
        let files = [(path, "old"), ("test_a.py", &reads), ("slug.py", &reads)];
        assert!(goes_back("pytest", &files[..2], path), "{path}");
        assert!(!goes_back("pytest", &files, path), "the product reads {path} too");
        assert!(!goes_back("pytest", &files[..1], path), "nothing reads {path}");
    }
    let schema = [("schema.json", "old"), ("test_a.py", "open('schema.json')")];
    assert!(!goes_back("pytest", &schema, "schema.json"));
    let inline = ("src/lib.rs", "#[cfg(test)] mod t { include_str!(\"snapshots/a.txt\"); }");
    assert!(goes_back(
        "cargo test",
        &[inline, ("src/snapshots/a.txt", "old")],
        "src/snapshots/a.txt"
    ));
    assert!(goes_back("./slug a | diff - a.out", &[("a.out", "old")], "a.out"));
}

#[test]
fn a_helper_belongs_to_the_tests_unless_it_is_the_product() {
    let (helper, import) = (("helpers.py", "assert a == b"), "from helpers import same");
    assert!(goes_back("pytest", &[helper, ("test_a.py", import)], helper.0));
    assert!(!goes_back("pytest", &[helper, ("test_a.py", import), ("a.py", import)], helper.0));
    assert!(!goes_back("pytest", &[helper, ("test_helpers.py", import)], helper.0));
    assert!(!goes_back("pytest", &[(helper.0, "return 1"), ("test_a.py", import)], helper.0));
    let plugin = [("qa/plug.py", "old"), ("conftest.py", "pytest_plugins = [\n'qa.plug']")];
    assert!(goes_back("pytest", &plugin, "qa/plug.py"));
    assert!(goes_back("node --require=./boot --test", &[("boot.js", "old")], "boot.js"));
}

#[test]
fn a_module_that_the_product_imports_is_no_test_whatever_its_name() {
    let modules = [
        ("ab_test.py", ("slug.py", "from ab_test import pick")),
        ("lib/hit-test.js", ("slug.js", "require('./lib/hit-test')")),
    ];
    for (path, importer) in modules {
        assert!(!goes_back("pytest", &[(path, "old"), importer], path));
        assert!(goes_back("pytest", &[(path, "old")], path));
        assert!(goes_back("pytest", &[(path, "def test_a(): pass"), importer], path));
        let test = [("tests/test_a.py", "old"), (path, "old")];
        assert_eq!(Work::new("pytest", &test[..1], &[(path, "new"), importer]).edits(), []);
        // A new import does not make a starting test the product's.
        assert_eq!(Work::new("pytest", &test, &[(path, "new"), importer]).replayed()[path], "old");
    }
}

#[test]
fn a_new_file_does_not_switch_make_off() {
    let makefile = [("Makefile", "-include local.mk\ntest:\n\tfor t in t/*.sh; do sh $$t; done\n")];
    for path in ["test", "local.mk", "t/a.sh", "test_a.sh"] {
        assert!(goes_back("make test", &makefile, path), "{path}");
    }
    assert!(!goes_back("make test", &makefile, "slug.sh"));
}

#[test]
fn a_go_helper_may_stand_in_the_package_itself() {
    let helper = ("helpers.go", "import \"testing\"");
    assert!(goes_back("go test", &[helper], helper.0));
    assert!(!goes_back("go test", &[helper, ("helpers_test.go", "old")], helper.0));
    assert!(!goes_back("go test", &[(helper.0, "import \"os\"")], helper.0));
}

#[test]
fn the_examples_of_a_page_that_a_crate_includes_are_tests() {
    let page = ("README.md", "Old.\n```\nassert!(f());\n```\n");
    let files = [page, ("src/lib.rs", "#![doc = include_str!(\"../README.md\")]")];
    assert!(goes_back("cargo test", &files, page.0));
    assert!(!goes_back("cargo test", &[page, ("src/lib.rs", "fn f() {}")], page.0));
    let reworded = page.1.replace("Old", "New");
    assert_eq!(Work::new("cargo test", &files, &[(page.0, &reworded)]).edits(), []);
}
