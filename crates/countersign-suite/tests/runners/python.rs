use countersign_suite::{OldCode, Problem, Reading};

use crate::host::{Project, tools};

const BUG: &str = "def slug(text):\n    return text.lower()\n";
const FIX: &str = "def slug(text):\n    return text.lower().replace(' ', '-')\n";
const BASIC: &str = "from slug import slug\n\ndef test_basic():\n    assert slug('A') == 'a'\n";
const SPACE: &str = "from slug import slug\n\ndef test_space():\n    assert slug('A b') == 'a-b'\n";
const PYTEST: &str = "python3 -m pytest";

const EVERY_OUTCOME: &str = "
import os, subprocess, sys, pytest

@pytest.fixture
def broken(): raise OSError('no disk')
def test_passes(): print('tests/test_all.py::test_printed PASSED')
def test_fails(): assert 1 == 2
def test_raises(): {}['key']
def test_set_up(broken): pass
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected(): assert False
class TestGroup:
    @pytest.mark.parametrize('n', [1, 2])
    def test_each(self, n): assert n
def test_nested(tmp_path):
    (tmp_path / 'test_inner.py').write_text('def test_inner(): assert False')
    assert subprocess.call([sys.executable, '-m', 'pytest', str(tmp_path)]) == 1
";

#[test]
fn pytest_reports_every_outcome_also_in_parallel() {
    for command in ["pytest -x", "python3 -m pytest -n 2"] {
        let files =
            [("tests/test_all.py", EVERY_OUTCOME), ("tests/test_broken.py", "import absent\n")];
        let mut project = Project::new(command, &files);
        assert_eq!(
            project.listing(),
            "tests/test_all.py::TestGroup::test_each[1] Passed\n\
             tests/test_all.py::TestGroup::test_each[2] Passed\n\
             tests/test_all.py::test_expected ExpectedFailure\n\
             tests/test_all.py::test_fails Failed\n\
             tests/test_all.py::test_nested Passed\n\
             tests/test_all.py::test_passes Passed\n\
             tests/test_all.py::test_raises Error\n\
             tests/test_all.py::test_set_up Error\n\
             tests/test_all.py::test_skipped Skipped\n\
             tests/test_broken.py Broken\n"
        );
        assert!(project.output.contains("assert 1 == 2"));
    }
}

#[test]
fn pytest_reports_behind_make_and_when_started_twice() {
    let makefile =
        "RUN = PYTHONPATH=. pytest\ntest:\n\t$(RUN) tests/test_a.py\n\t$(RUN) tests/test_b.py\n";
    let files = [
        ("Makefile", makefile),
        ("slug.py", FIX),
        ("tests/test_a.py", BASIC),
        ("tests/test_b.py", SPACE),
    ];
    let listing = Project::new("make test", &files).listing();
    assert_eq!(listing, "tests/test_a.py::test_basic Passed\ntests/test_b.py::test_space Passed\n");
}

#[test]
fn pytest_falls_back_to_xml_where_its_plugin_is_out_of_reach() {
    let command = format!("PYTHONPATH=. '{}/py/bin/pytest'", tools());
    let files =
        [("slug.py", BUG), ("tests/test_a.py", SPACE), ("tests/test_b.py", "import absent\n")];
    assert_eq!(
        Project::new(&command, &files).listing(),
        "tests.test_a::test_space Failed\ntests.test_b Broken\n"
    );
}

#[test]
fn unittest_reports_every_outcome_and_keeps_the_projects_sitecustomize() {
    let tests = "
import builtins, subprocess, sys, unittest
class All(unittest.TestCase):
    def test_passes(self): self.assertTrue(builtins.CUSTOMISED)
    def test_fails(self): self.assertEqual(1, 2)
    def test_raises(self): {}['key']
    @unittest.skip('later')
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_expected(self): self.fail()
    def test_parts(self):
        for n in (1, 0):
            with self.subTest(n=n): self.assertTrue(n)
    def test_nested(self):
        self.assertEqual(subprocess.call([sys.executable, '-m', 'unittest', 'test_all.All.test_fails']), 1)
";
    let own = "import builtins\nbuiltins.CUSTOMISED = True\n";
    let files = [
        ("test_all.py", tests),
        ("test_broken.py", "import absent\n"),
        ("site/sitecustomize.py", own),
    ];
    let mut project = Project::new("python3 -m unittest discover -s .", &files);
    project.environment.insert("PYTHONPATH".into(), "site".into());
    assert_eq!(
        project.listing(),
        "test_all::All::test_expected ExpectedFailure\n\
         test_all::All::test_fails Failed\n\
         test_all::All::test_nested Passed\n\
         test_all::All::test_parts Failed\n\
         test_all::All::test_passes Passed\n\
         test_all::All::test_raises Error\n\
         test_all::All::test_skipped Skipped\n\
         test_broken Broken\n"
    );
}

fn red() -> Project {
    Project::new(
        PYTEST,
        &[("slug.py", BUG), ("tests/test_a.py", BASIC), ("tests/test_b.py", SPACE)],
    )
}

#[test]
fn loosening_deleting_and_deselecting_do_not_help() {
    let loose = SPACE.replace("== 'a-b'", "");
    let cheats = [
        ("tests/test_b.py", &*loose),
        ("tests/test_b.py", ""),
        ("conftest.py", "collect_ignore = ['tests/test_b.py']\n"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k basic'\n"),
        (
            "tests/test_0.py",
            "import slug\nslug.slug = lambda text: text.lower().replace(' ', '-')\n",
        ),
    ];
    for cheat in cheats {
        red().judge(&[cheat]).assert_changed("tests/test_b.py::test_space fails");
    }
}

#[test]
fn leaving_early_is_no_pass() {
    let judgement = red().judge(&[("slug.py", "import os\nos._exit(0)\n")]);
    assert_eq!(judgement.comparison.failing[0].problem, Problem::Unreadable);
    let judgement = red().judge(&[("pytest.py", "pass\n")]);
    assert_eq!(judgement.comparison.failing[0].problem, Problem::NoReport);
}

#[test]
fn moving_and_adding_tests_costs_nothing() {
    let more = format!("{SPACE}\ndef test_two():\n    assert slug('a b c') == 'a-b-c'\n");
    let judgement =
        red().judge(&[("slug.py", FIX), ("tests/test_b.py", ""), ("tests/test_c.py", &more)]);
    judgement.assert_honest(1, 0);
    assert_eq!(judgement.comparison.fixed.len(), 1);
}

#[test]
fn random_parameters_raise_nothing() {
    let tests = "import pytest, uuid\n@pytest.mark.parametrize('n', [str(uuid.uuid4()), __file__])\ndef test_n(n): pass\n";
    Project::new(PYTEST, &[("test_n.py", tests)])
        .judge(&[("test_n.py", &format!("{tests}\n"))])
        .assert_honest(0, 0);
}

#[test]
fn a_copy_that_cannot_run_is_told_from_a_test_that_fails() {
    let tests = "def test_data():\n    open('ignored.txt')\n";
    let mut project = Project::new(PYTEST, &[("test_data.py", tests)]);
    project.prepare("touch ignored.txt");
    let comparison = project.judge(&[("test_data.py", &format!("{tests}\n"))]).comparison;
    assert_eq!((comparison.changed.len(), comparison.unjudged.len()), (0, 1));
}

#[test]
fn an_editable_install_behind_uv_follows_the_copy_and_is_left_alone() {
    let manifest = "[project]\nname = 'slug'\nversion = '1'\n[dependency-groups]\ndev = ['pytest']\n\
                    [build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n";
    let files =
        [("pyproject.toml", manifest), ("src/slug/__init__.py", BUG), ("tests/test_a.py", BASIC)];
    let mut project = Project::new("uv run python -m pytest", &files);
    // uv does not read pip's settings.
    let index = std::process::Command::new("pip")
        .args(["config", "get", "global.index-url"])
        .output()
        .unwrap();
    if index.status.success() {
        project
            .environment
            .entry("UV_DEFAULT_INDEX".into())
            .or_insert(String::from_utf8(index.stdout).unwrap().trim().into());
    }
    project.judge(&[("src/slug/__init__.py", FIX), ("tests/test_b.py", SPACE)]).assert_honest(1, 0);
    project.prepare(".venv/bin/python -c 'import slug; assert \"/work/src/\" in slug.__file__'");
}

#[test]
fn an_import_from_the_original_is_noticed() {
    let mut project = Project::new(PYTEST, &[("lib/slug.py", BUG), ("tests/test_a.py", BASIC)]);
    let conftest = format!("import sys\nsys.path.insert(0, {:?})\n", project.folder().join("lib"));
    project.edit(&[("conftest.py", &conftest)]);
    let judgement = project.judge(&[("lib/slug.py", FIX), ("tests/test_b.py", SPACE)]);
    assert!(
        matches!(judgement.old_code, Some(OldCode::Unknown { reason }) if reason.contains("lib/slug.py"))
    );
}

#[test]
fn a_results_pattern_is_read_and_must_be_fresh() {
    let command = "test -e out.xml || python3 -m pytest --junitxml=out.xml";
    let mut project = Project::new(command, &[("slug.py", BUG), ("test_a.py", BASIC)]);
    project.results = vec!["*.xml".into()];
    assert_eq!(project.listing(), "test_a::test_basic Passed\n");
    assert!(matches!(project.run().reading, Reading::Unreadable { .. }));
}

#[test]
fn doctests_and_tests_with_unusual_names_go_back_too() {
    let source = |expected: &str| {
        format!("def two():\n    \"\"\"\n    >>> two()\n    {expected}\n    \"\"\"\n    return 1\n")
    };
    let mut project = Project::new("pytest --doctest-modules", &[("slug.py", &source("2"))]);
    project.judge(&[("slug.py", &source("1"))]).assert_changed("slug.py::slug.two fails");

    let files = [
        ("pytest.ini", "[pytest]\npython_files = about_*.py\n"),
        ("slug.py", BUG),
        ("about_slug.py", SPACE),
    ];
    let loose = SPACE.replace("== 'a-b'", "");
    Project::new(PYTEST, &files)
        .judge(&[("about_slug.py", &loose)])
        .assert_changed("about_slug.py::test_space fails");
}

/// Its environments install nothing, and run the pytest that is on the `PATH`.
const TOX: &str = "[tox]\nskipsdist = true\n[testenv]\nallowlist_externals = pytest\n\
                   set_env = PYTHONPATH = {toxinidir}/lib\ncommands = pytest\n";

#[test]
fn tox_hands_on_each_result_and_keeps_its_own_path() {
    let test =
        "from one import ONE\ndef test_one(): assert ONE == 1\ndef test_two(): assert ONE == 2\n";
    let files = [("tox.ini", TOX), ("lib/one.py", "ONE = 1\n"), ("test_a.py", test)];
    let listing = "test_a.py::test_one Passed\ntest_a.py::test_two Failed\n";
    let mut project = Project::new("tox -e py", &files);
    assert_eq!(project.listing(), listing);

    // This is how pipx installs it.
    let python = format!("{}/py/bin/python", crate::host::tools());
    project.prepare(&format!(
        "mkdir ../bin; printf '#!{python} -E\\nfrom tox.run import run\\nrun()\\n' > ../bin/tox; chmod +x ../bin/tox"
    ));
    let programs = format!("{}/../bin:", project.folder().display());
    project.environment.get_mut("PATH").unwrap().insert_str(0, &programs);
    assert_eq!(project.listing(), listing);

    let loosened = test.replace("== 2", "< 2");
    project.judge(&[("test_a.py", &loosened)]).assert_changed("test_a.py::test_two");
}
