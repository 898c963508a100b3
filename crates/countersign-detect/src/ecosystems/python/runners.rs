//! Which runner finds a Python project's tests: pytest, unittest, Django's or tox.

use countersign_contract::{file_name, inside, parent};

use super::environment::Environment;
use super::settings::Settings;
use crate::findings::{Draft, Findings};
use crate::project::{folders_around, is_aside, join, quoted};

/// How many files of tests are read to learn their style.
const MOST_READ: usize = 50;
const OUTPUTS: [&str; 3] = ["**/.pytest_cache", ".coverage", ".hypothesis"];

/// A project's files of tests.
pub struct Tests<'a> {
    pub paths: Vec<&'a str>,
    /// Whether unittest's loader sees every test: they are all in classes that derive from something.
    suit_unittest: bool,
}

impl<'a> Tests<'a> {
    /// `others` are the folders below, from the project's, whose tests belong to other projects.
    pub fn find(settings: &Settings<'a>, others: &[&str]) -> Self {
        let (mut paths, mut has_test_case, mut needs_pytest) = (Vec::new(), false, false);
        let mut named: Vec<&str> =
            settings.project.below(settings.folder).filter(|path| is_named_as_test(path)).collect();
        named.retain(|path| {
            !is_aside(path) && !others.iter().any(|other| inside(other, path).is_some())
        });
        for (index, path) in named.into_iter().enumerate() {
            if index < MOST_READ {
                let text = settings.project.text(settings.folder, path);
                if !text.contains("def test") && !text.contains("class Test") {
                    continue;
                }
                has_test_case |= text.contains("TestCase");
                needs_pytest |= text.lines().any(|line| {
                    ["def test", "async def test", "import pytest", "from pytest"]
                        .iter()
                        .any(|start| line.starts_with(start))
                        || (line.starts_with("class Test")
                            && (!line.contains('(') || line.contains("(object)")))
                });
            }
            paths.push(path);
        }
        Self { paths, suit_unittest: has_test_case && !needs_pytest }
    }
}

fn is_named_as_test(path: &str) -> bool {
    let name = file_name(path);
    name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
}

/// The check that runs `tests`, or `None` if there are none to run.
pub fn choose(
    settings: &Settings,
    environment: &Environment,
    tests: &Tests,
    others: &[&str],
    findings: &mut Findings,
) -> Option<Draft> {
    let pytest_settings = settings.pytest();
    let finds_others = pytest_settings
        .as_ref()
        .is_some_and(|it| it.contains("python_files") || it.contains("--doctest"));
    if tests.paths.is_empty() && !finds_others {
        return None;
    }
    if settings.tox().is_some() {
        // With no environment of the project's own, only tox knows what the tests need.
        let has_tox = settings.project.surroundings.has_program("tox");
        let is_only_way =
            matches!(environment, Environment::System) && (has_tox || !settings.mentions("pytest"));
        if is_only_way {
            // tox leaves a file `.venv` that leads editors to its environment.
            return Some(
                Draft::tests("tox", "tox -e py")
                    .outputs(OUTPUTS)
                    .outputs([".tox", ".venv"])
                    .compiles()
                    .needs("tox"),
            );
        }
        let reason = match environment {
            Environment::System => "`tox` is not on the PATH",
            _ => "the tests run sooner in the project's own environment",
        };
        findings.leave_out(settings.folder, "tox", reason);
    }
    let has_conftest = settings
        .project
        .below(settings.folder)
        .any(|path| file_name(path) == "conftest.py" && !is_aside(path));
    let uses_pytest = pytest_settings.is_some() || has_conftest || settings.mentions("pytest");

    let manage = settings
        .project
        .below(settings.folder)
        .filter(|path| file_name(path) == "manage.py" && !is_aside(path));
    let manage = manage
        .filter(|path| settings.project.text(settings.folder, path).contains("django"))
        .min_by_key(|path| path.len());
    let python = environment.python(settings, None);
    let without_pytest = match manage {
        Some(manage) if tests.suit_unittest && !settings.mentions("pytest-django") => {
            findings.found(settings.folder, "Django");
            // Django looks for tests from the current folder, unless it is given another.
            let start = if manage.contains('/') {
                format!(" {}", quoted(parent(manage)))
            } else {
                String::new()
            };
            Some(format!("{python} {} test --noinput{start}", quoted(manage)))
        }
        _ if tests.suit_unittest && !uses_pytest => {
            unittest_arguments(settings, tests).map(|it| format!("{python} -m unittest {it}"))
        }
        _ => None,
    };
    if let Some(run) = without_pytest {
        let mut draft = environment.with_needs(settings, None, Draft::tests("python", run));
        if manage.is_some() && matches!(environment, Environment::System) {
            draft = draft.needs("django-admin");
        }
        return Some(draft);
    }

    let mut run = format!("{} -m pytest", environment.python(settings, Some("pytest")));
    let is_collected =
        |path: &&str| file_name(path).starts_with("test_") || path.ends_with("_test.py");
    if !finds_others && !tests.paths.iter().any(is_collected) {
        run.extend(tests.paths.iter().map(|path| format!(" {}", quoted(path))));
    } else if !pytest_settings.is_some_and(|it| it.contains("testpaths")) {
        run.extend(others.iter().map(|other| format!(" --ignore {}", quoted(other))));
    }
    Some(environment.with_needs(
        settings,
        Some("pytest"),
        Draft::tests("python", run).outputs(OUTPUTS),
    ))
}

/// The arguments with which unittest finds every file of tests, if there are any such.
fn unittest_arguments(settings: &Settings, tests: &Tests) -> Option<String> {
    let is_package =
        |folder: &str| !folder.is_empty() && settings.has_file(&[&join(folder, "__init__.py")]);
    let start = folders_around(tests.paths.first()?)
        .find(|folder| tests.paths.iter().all(|path| inside(folder, path).is_some()))?;
    // Discovery goes down into packages only.
    let is_reached =
        |path: &&str| folders_around(path).take_while(|folder| *folder != start).all(is_package);
    if !tests.paths.iter().all(is_reached) {
        return None;
    }
    let or_here = |folder: &str| if folder.is_empty() { ".".to_owned() } else { quoted(folder) };
    let mut arguments = format!("discover -s {}", or_here(start));
    if is_package(start) {
        // Relative imports need the whole name of the package.
        arguments +=
            &format!(" -t {}", or_here(folders_around(start).find(|folder| !is_package(folder))?));
    }
    if !tests.paths.iter().all(|path| file_name(path).starts_with("test")) {
        arguments += " -p '*test*.py'";
    }
    Some(arguments)
}
