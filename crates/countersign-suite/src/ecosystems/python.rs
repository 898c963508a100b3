//! pytest and unittest, also behind tox.

use countersign_contract::{extension, file_name, parent};

use crate::request::Asking;
use crate::splice::{Part, copy_toml_keys, merge_lines};
use crate::{Role, Test};

const PROGRAMS: [&str; 8] =
    ["python", "python3", "pytest", "py.test", "uv", "poetry", "pdm", "coverage"];

/// Python runs this at its start. It points editable installs at the files under test.
pub const START_UP: (&str, &str) =
    ("sitecustomize.py", include_str!("../helpers/sitecustomize.py"));
const REPORT: (&str, &str) =
    ("countersign_report.py", include_str!("../helpers/countersign_report.py"));

/// pytest and tox find their plugins by these entry points. Unlike `-p`, that does no harm where a command replaces
/// `PYTHONPATH` and the plugin cannot be imported.
const PLUGINS: [(&str, &str); 5] = [
    ("countersign-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: countersign\nVersion: 1\n"),
    (
        "countersign-1.dist-info/entry_points.txt",
        "[pytest11]\ncountersign_pytest = countersign_pytest\n[tox]\ncountersign_tox = countersign_tox\n",
    ),
    ("countersign_pytest.py", include_str!("../helpers/countersign_pytest.py")),
    ("countersign_tox.py", include_str!("../helpers/countersign_tox.py")),
    ("countersign_unittest.py", include_str!("../helpers/countersign_unittest.py")),
];

fn may_run_python(asking: &Asking) -> bool {
    asking.trail.names(&PROGRAMS) || asking.has_file(|name| extension(name) == "py")
}

/// Has Python import the files under test, and report it if tests still run another folder's.
/// This asks no runner for results.
pub fn point_at_the_work(asking: &mut Asking) {
    if !may_run_python(asking) {
        return;
    }
    for (path, text) in [START_UP, REPORT] {
        asking.add_helper(&format!("python/{path}"), text);
    }
    asking.prepend("PYTHONPATH", &asking.absolute("python"), ':');
    let trail = asking.trail;
    if trail.sets_variable("PYTHONPATH") {
        for program in PROGRAMS {
            if trail.words().any(|word| word == program) {
                asking.add_shim(program, include_str!("../helpers/python.sh"));
            }
        }
    }
}

pub fn ask(asking: &mut Asking) {
    if !may_run_python(asking) {
        return;
    }
    point_at_the_work(asking);
    for (path, text) in PLUGINS {
        asking.add_helper(&format!("python/{path}"), text);
    }
    let trail = asking.trail;
    if trail.words().any(|word| word == "tox") {
        asking.add_shim("tox", include_str!("../helpers/tox.sh"));
    }

    let replaces_path = trail.sets_variable("PYTHONPATH");
    let ignores_entry_points = asking.variable("PYTEST_DISABLE_PLUGIN_AUTOLOAD").is_some()
        || trail.sets_variable("PYTEST_DISABLE_PLUGIN_AUTOLOAD");
    if replaces_path || ignores_entry_points {
        let report = format!("--junitxml={}", asking.absolute("results/pytest_xml-1"));
        let report = shlex::try_quote(&report).unwrap_or_default();
        asking.prepend("PYTEST_ADDOPTS", &format!("{report} --continue-on-collection-errors"), ' ');
    }
}

pub fn role(path: &str) -> Option<Role> {
    match file_name(path) {
        "conftest.py" | "pytest.ini" | ".pytest.ini" | "pytest.toml" | ".pytest.toml"
        | "noxfile.py" | "toxfile.py" | "tox.toml" | "sitecustomize.py" | "usercustomize.py"
        | ".coveragerc" => Some(Role::SetUp),
        "entry_points.txt" if parent(path).ends_with(".dist-info") => Some(Role::SetUp),
        "pyproject.toml" | "setup.cfg" | "tox.ini" => Some(Role::Mixed),
        "test.py" | "tests.py" => Some(Role::Test),
        name => {
            let stem = name.strip_suffix(".py")?;
            let is_test =
                stem.starts_with("test_") || stem.ends_with("_test") || stem.ends_with("_tests");
            if is_test { Some(Role::Test) } else { None }
        }
    }
}

/// The role of a file in which pytest found `test`.
pub fn role_of_result(test: &Test) -> Option<Role> {
    let name = test.name.split('[').next().unwrap_or_default();
    match extension(test.suite) {
        "rst" | "txt" | "md" => Some(Role::Test),
        // A doctest has the dotted name of what it documents.
        "py" if name.contains('.') || file_name(test.suite) == format!("{name}.py") => {
            Some(Role::Mixed)
        }
        // Plugins that lint add a result for every source file.
        "py" if name.contains('_') || name.contains("::") || name.starts_with("test") => {
            Some(Role::Test)
        }
        _ => None,
    }
}

/// The part of a runner in whose place Python would import the file.
pub fn shadowed_module(path: &str) -> Option<&'static str> {
    const MODULES: &str = "pytest _pytest pluggy iniconfig py unittest doctest sitecustomize usercustomize \
                           countersign_pytest countersign_report countersign_tox countersign_unittest";
    if !["py", "pyc", "so"].contains(&extension(path)) {
        return None;
    }
    let module = path.strip_prefix("src/").unwrap_or(path).split(['/', '.']).next()?;
    MODULES.split(' ').find(|name| *name == module)
}

pub fn splice_pyproject(code: &mut toml::Table, tests: &toml::Table) -> bool {
    let keys = [
        "tool.pytest",
        "tool.coverage",
        "tool.tox",
        "tool.poe",
        "tool.taskipy",
        "tool.pdm.scripts",
    ];
    copy_toml_keys(code, tests, &keys)
}

/// For `setup.cfg` and `tox.ini`.
pub fn splice_ini(code: &str, tests: &str) -> Option<String> {
    merge_lines(code, tests, |text| {
        let (mut parts, mut section, mut option) = (Vec::new(), "", "");
        for line in text.split_inclusive('\n') {
            if let Some(header) = line.strip_prefix('[') {
                (section, option) = (header.split(']').next().unwrap_or_default(), "");
            } else if line.starts_with(char::is_alphabetic) {
                option = line.split(['=', ':']).next().unwrap_or_default().trim();
            }
            let is_runner =
                ["pytest", "tool:pytest"].contains(&section) || section.starts_with("coverage:");
            let is_command =
                section.starts_with("testenv") && !["", "deps", "extras"].contains(&option);
            if is_runner {
                // A section goes back as a whole, and before all others so that it splits none.
                parts.push(Part::new("", "", line, true));
            } else {
                parts.push(Part::new(&format!("[{section}]"), line, line, is_command));
            }
        }
        parts
    })
}
