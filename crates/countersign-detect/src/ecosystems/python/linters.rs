//! The linters and type checkers that a Python project has configured, or depends on.

use super::environment::{Environment, has_source_folder};
use super::settings::Settings;
use crate::findings::{Draft, Findings};
use crate::project::{is_aside, quoted};

pub fn detect(settings: &Settings, environment: &Environment, findings: &mut Findings) {
    let mut add = |tool: &'static str, arguments: &str| {
        let run = format!("{} {arguments}", environment.program(settings, Some(tool), tool));
        let mut draft = Draft::linter(tool, "python", run.trim_end(), &[tool]);
        if run.starts_with(tool) {
            draft = draft.needs(tool);
        } else if run.contains(" --with ") {
            // Each release of a linter finds new faults, so one that is not pinned may fail any day.
            return findings.offer(
                settings.folder,
                draft,
                &format!("{tool} is not among the project's dependencies"),
            );
        } else {
            draft = environment.with_needs(settings, Some(tool), draft);
        }
        findings.add(settings.folder, draft);
    };
    let depends_on = |tool: &str| settings.declared(tool).is_some();
    if has_ruff(settings) || depends_on("ruff") {
        // Its settings can turn fixing on.
        add("ruff", "check --no-fix .");
    }
    if settings.section(&[".flake8", "setup.cfg", "tox.ini"], "[flake8]").is_some() {
        add("flake8", "--extend-exclude .venv,venv");
    }
    let in_pyproject =
        || Some(settings.pyproject.get("tool")?.get("mypy")?.as_table()?.to_string());
    let mypy = settings.section(&["mypy.ini", ".mypy.ini"], "[mypy]").or_else(in_pyproject);
    if let Some(mypy) = mypy.or_else(|| settings.section(&["setup.cfg"], "[mypy]")) {
        let mut keys = mypy.lines().filter_map(|line| line.split(['=', ':']).next());
        let names_its_files =
            keys.any(|key| ["files", "packages", "modules"].contains(&key.trim()));
        add("mypy", &if names_its_files { String::new() } else { sources(settings) });
    } else if depends_on("mypy") {
        add("mypy", &sources(settings));
    }
    if settings.has_key("tool.basedpyright") {
        add("basedpyright", "");
    } else if settings.has_key("tool.pyright")
        || settings.has_file(&["pyrightconfig.json"])
        || depends_on("pyright")
    {
        add("pyright", "");
    }
}

/// Ruff inherits settings from the folders above. If those are inside the work, their own check covers this one.
fn has_ruff(settings: &Settings) -> bool {
    let is_set =
        |it: &Settings| it.has_key("tool.ruff") || it.has_file(&["ruff.toml", ".ruff.toml"]);
    let mut above = settings.project.ways_up("").skip(1);
    is_set(settings)
        || (settings.folder.is_empty()
            && above.any(|up| is_set(&Settings::read(settings.project, &up))))
}

/// The product's own code, as arguments.
fn sources(settings: &Settings) -> String {
    if has_source_folder(settings) {
        return "src".to_owned();
    }
    let files = settings.project.below(settings.folder).filter(|path| !is_aside(path));
    let packages = files.filter_map(|path| path.strip_suffix("/__init__.py"));
    let packages: Vec<String> = packages
        .filter(|name| !name.contains('/') && !name.starts_with("test"))
        .map(quoted)
        .collect();
    if packages.is_empty() { ".".to_owned() } else { packages.join(" ") }
}
