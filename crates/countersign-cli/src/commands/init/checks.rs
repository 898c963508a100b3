//! The likely checks of the project in the current folder.

use std::fs;
use std::path::Path;
use std::process::Command;

use countersign::{Limits, files};
use serde_json::Value;

/// What the project's files suggest.
#[derive(Default)]
pub struct Found {
    pub checks: Vec<Check>,
    /// Installed dependencies and the caches of tools that an agent may run.
    pub ignore: Vec<&'static str>,
}

pub struct Check {
    pub name: String,
    pub run: String,
    pub outputs: &'static [&'static str],
}

fn exists(path: &str) -> bool {
    Path::new(path).exists()
}

fn read(path: &str) -> Option<String> {
    if !Path::new(path).is_file() {
        return None;
    }
    let bytes = files::read_input(path.into(), path, Limits::default().input_bytes, "").ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// Reads the files in the current folder. It runs none of the project's commands.
pub fn find() -> Found {
    let mut found = Found::default();
    found.cargo();
    found.node();
    found.python();
    found.go();
    // Beside a language's own tests, a Makefile mostly just calls them.
    if found.checks.iter().all(|check| check.name != "tests") {
        found.make();
    }
    found
}

impl Found {
    fn add(&mut self, tool: &str, name: &str, run: &str, outputs: &'static [&'static str]) {
        let is_taken = self.checks.iter().any(|check| check.name == name);
        let name = if is_taken { format!("{tool}-{name}") } else { name.to_owned() };
        self.checks.push(Check { name, run: run.to_owned(), outputs });
    }

    /// Leaves a folder of installed dependencies out of the work, unless git does. Edits to what git
    /// ignores are disclosed, and `ignore` would silence that.
    fn ignore_dependencies(&mut self, folder: &str, pattern: &'static str) {
        let asked = Command::new("git").args(["check-ignore", "--quiet", folder]).output();
        if !asked.is_ok_and(|output| output.status.success()) {
            self.ignore.push(pattern);
        }
    }

    /// `Cargo.lock` stays in the evidence, since it decides what is built. Creating it costs one rerun.
    fn cargo(&mut self) {
        let Some(manifest) = read("Cargo.toml") else { return };
        let is_workspace = manifest.lines().any(|line| line.trim_start().starts_with("[workspace"));
        let run = if is_workspace { "cargo test --workspace" } else { "cargo test" };
        self.add("cargo", "tests", run, &["target"]);
    }

    fn node(&mut self) {
        let Some(package) = read("package.json") else { return };
        self.ignore_dependencies("node_modules/", "**/node_modules");
        let tool = package_manager();
        let package: Value = serde_json::from_str(&package).unwrap_or_default();
        let scripts: [(_, _, &[&str]); 3] = [
            ("test", "tests", &["coverage", ".nyc_output"]),
            ("typecheck", "types", &["**/*.tsbuildinfo"]),
            ("lint", "lint", &[".eslintcache"]),
        ];
        for (script, name, outputs) in scripts {
            // `npm init` writes a test script that only fails.
            if let Some(command) = package["scripts"][script].as_str()
                && !command.contains("no test specified")
            {
                let run = match (tool, script) {
                    ("npm", "test") => "npm test".to_owned(),
                    _ => format!("{tool} run {script}"),
                };
                self.add(tool, name, &run, outputs);
            }
        }
    }

    fn python(&mut self) {
        const SETTINGS: [&str; 8] = [
            "pyproject.toml",
            "setup.py",
            "setup.cfg",
            "tox.ini",
            "pytest.ini",
            "conftest.py",
            "requirements.txt",
            "requirements-dev.txt",
        ];
        let tests = [".", "tests", "test"].map(|folder| (folder, python_tests(folder)));
        let tests = tests.into_iter().find(|(_, files)| !files.is_empty());
        if tests.is_none() && !SETTINGS.into_iter().any(exists) {
            return;
        }
        self.ignore_dependencies(".venv/", ".venv");
        self.ignore.extend(["**/__pycache__", "**/*.egg-info", ".mypy_cache", ".ruff_cache"]);
        let python = if exists("uv.lock") {
            "uv run python"
        } else if exists("poetry.lock") {
            "poetry run python"
        } else if exists(".venv/bin/python") {
            ".venv/bin/python"
        } else {
            "python3"
        };
        let names_pytest =
            ["pytest.ini", "conftest.py", "tests/conftest.py"].into_iter().any(exists)
                || SETTINGS.into_iter().filter_map(read).any(|text| text.contains("pytest"));
        let is_unittest = |text: &String| text.contains("unittest") && !text.contains("pytest");
        match tests {
            Some((folder, files)) if !names_pytest && files.iter().all(is_unittest) => {
                self.add(
                    "python",
                    "tests",
                    &format!("{python} -m unittest discover -s {folder}"),
                    &[],
                );
            }
            None if !names_pytest && !exists("tests") && !exists("test") => {}
            _ => {
                let outputs = &["**/.pytest_cache", ".coverage", ".hypothesis"];
                self.add("python", "tests", &format!("{python} -m pytest"), outputs);
            }
        }
    }

    fn go(&mut self) {
        if exists("go.mod") {
            self.add("go", "tests", "go test ./...", &[]);
            self.add("go", "vet", "go vet ./...", &[]);
        }
    }

    fn make(&mut self) {
        let Some(rules) = ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(read) else {
            return;
        };
        let outputs = &["**/*.o", "**/*.a"];
        match ["test", "check", "tests"].into_iter().find(|name| has_target(&rules, name)) {
            Some(target) => self.add("make", "tests", &format!("make {target}"), outputs),
            None if self.checks.is_empty() => self.add("make", "build", "make", outputs),
            None => {}
        }
    }
}

/// The tool that the nearest lock file belongs to. In a monorepo that lies above the package.
fn package_manager() -> &'static str {
    const SIGNS: [(&str, &str); 6] = [
        ("pnpm-lock.yaml", "pnpm"),
        ("pnpm-workspace.yaml", "pnpm"),
        ("yarn.lock", "yarn"),
        ("bun.lock", "bun"),
        ("bun.lockb", "bun"),
        ("package-lock.json", "npm"),
    ];
    for folder in std::env::current_dir().unwrap_or_default().ancestors() {
        if let Some((_, tool)) = SIGNS.into_iter().find(|(file, _)| folder.join(file).exists()) {
            return tool;
        }
        // What lies above the repository is another project's.
        if folder.join(".git").exists() {
            break;
        }
    }
    "npm"
}

/// Whether a rule of this Makefile has `name` among its targets.
fn has_target(makefile: &str, name: &str) -> bool {
    for line in makefile.lines() {
        let Some((targets, rest)) = line.split_once(':') else { continue };
        let is_recipe_or_comment = line.starts_with(['\t', '#']);
        let is_assignment = rest.starts_with('=') || targets.contains('=');
        if !is_recipe_or_comment
            && !is_assignment
            && targets.split_whitespace().any(|target| target == name)
        {
            return true;
        }
    }
    false
}

/// The text of a few of the Python test files in `folder`.
fn python_tests(folder: &str) -> Vec<String> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> =
        names.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| {
        name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
    });
    names.sort();
    names.iter().take(20).filter_map(|name| read(&format!("{folder}/{name}"))).collect()
}
