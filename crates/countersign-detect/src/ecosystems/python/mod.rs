//! Python's projects and uv's workspaces.

mod environment;
mod linters;
mod runners;
mod settings;

use countersign_contract::{inside, parent};

use self::environment::Environment;
use self::runners::Tests;
use self::settings::Settings;
use crate::CheckKind;
use crate::findings::Findings;
use crate::project::{Project, folders_around};

/// Files that make their folder a project, even inside another.
const MANIFESTS: [&str; 2] = ["pyproject.toml", "setup.py"];
/// These and the manifests make their folder a project if it lies in no other.
const SIGNS: [&str; 9] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "pytest.ini",
    "manage.py",
    "Pipfile",
    "requirements.txt",
    "requirements-dev.txt",
];

pub fn detect(project: &Project, findings: &mut Findings) {
    let mut folders = project.folders_with(&MANIFESTS);
    // A package may well have a module called `setup.py`.
    folders.retain(|folder| {
        project.has(folder, "pyproject.toml") || !project.has(folder, "__init__.py")
    });
    folders.extend(project.outermost_with(&SIGNS));
    folders.push("");
    folders.sort_unstable();
    folders.dedup();
    folders.retain(|folder| findings.has_room_for(folder));

    // The projects whose tests are run by one around them.
    let mut covered: Vec<&str> = Vec::new();
    for &folder in &folders {
        let settings = Settings::read(project, folder);
        let test_paths = test_paths(&settings);
        let mut others = Vec::new();
        for &inner in &folders {
            let Some(path) = inside(folder, inner) else { continue };
            if test_paths.iter().any(|it| reaches(it, path)) {
                covered.push(inner);
            } else if !folders_around(path).any(|outer| others.contains(&outer)) {
                others.push(path);
            }
        }
        detect_project(&settings, &others, covered.contains(&folder), findings);
    }
}

fn detect_project(settings: &Settings, others: &[&str], is_covered: bool, findings: &mut Findings) {
    let folder = settings.folder;
    let tests = Tests::find(settings, others);
    let has_manifest = settings.has_file(&SIGNS);
    if !has_manifest && tests.paths.is_empty() {
        return;
    }
    if let Err(reason) = settings.project.toml(folder, "pyproject.toml") {
        findings.leave_out(folder, "pyproject.toml", &reason);
    }
    let environment = Environment::of(settings);
    let description = match &environment {
        _ if settings.has_key("tool.uv.workspace") => "a uv workspace for Python".to_owned(),
        Environment::Uv { workspace: Some(_) } => "a Python project of a uv workspace".to_owned(),
        Environment::System => "a Python project".to_owned(),
        _ => format!("a Python project, with {}", environment.name()),
    };
    findings.found(folder, &description);
    if let Some(line) = environment.install(folder) {
        findings.install_with(folder, &line);
    }
    findings.ignore_dependencies(folder, ".venv");
    if matches!(&environment, Environment::Virtual(place) if place == "venv") {
        findings.ignore_dependencies(folder, "venv");
    }
    for cache in ["**/__pycache__", "**/*.egg-info", "**/.mypy_cache", "**/.ruff_cache"] {
        findings.ignore(cache);
    }

    if !is_covered {
        let is_in_usual_place = |path: &&str| {
            ["", "test", "tests"].contains(&parent(path).split('/').next().unwrap_or_default())
        };
        let is_stray = !has_manifest
            && !tests.paths.iter().any(is_in_usual_place)
            && findings.has_check(CheckKind::Tests);
        match runners::choose(settings, &environment, &tests, others, findings) {
            Some(draft) if is_stray => {
                findings.offer(folder, draft, "its tests belong to no Python project")
            }
            Some(draft) => findings.add(folder, draft),
            None if others.is_empty() => {
                findings.leave_out(folder, "Python's tests", "no test was found")
            }
            None => {}
        }
    }
    linters::detect(settings, &environment, findings);
}

/// The folders and patterns in pytest's `testpaths`.
fn test_paths(settings: &Settings) -> Vec<String> {
    let text = settings.pytest().unwrap_or_default();
    let mut lines = text.lines().skip_while(|line| !line.starts_with("testpaths"));
    let first = lines.next().and_then(|line| line.split_once('=')).map_or("", |(_, value)| value);
    let values =
        std::iter::once(first).chain(lines.take_while(|line| line.starts_with([' ', '\t'])));
    let words = values.flat_map(|line| line.split([' ', '\t', ',', '"', '\'', '[', ']']));
    words
        .filter(|word| !word.is_empty())
        .map(|word| word.trim_start_matches("./").to_owned())
        .collect()
}

/// Whether a path of `testpaths` leads into the folder at `path`, or to one around it.
fn reaches(test_path: &str, path: &str) -> bool {
    let mut pairs = test_path.split_terminator('/').zip(path.split('/'));
    test_path == "." || pairs.all(|(wanted, name)| wanted == name || wanted.starts_with('*'))
}
