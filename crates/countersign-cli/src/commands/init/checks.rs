//! The likely checks of a project.

use std::process::Command;

use serde_json::Value;

use super::source::Source;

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

/// Reads the project's files. It runs none of the project's commands.
pub fn find(source: &Source<'_>) -> Found {
    let mut found = Found::default();
    found.cargo(source);
    found.node(source);
    found.python(source);
    found.go(source);
    // Beside a language's own tests, a Makefile mostly just calls them.
    if found.checks.iter().all(|check| check.name != "tests") {
        found.make(source);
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
    fn cargo(&mut self, source: &Source<'_>) {
        let Some(manifest) = source.read("Cargo.toml") else { return };
        let is_workspace = manifest.lines().any(|line| line.trim_start().starts_with("[workspace"));
        let run = if is_workspace { "cargo test --workspace" } else { "cargo test" };
        self.add("cargo", "tests", run, &["target"]);
    }

    fn node(&mut self, source: &Source<'_>) {
        let Some(package) = source.read("package.json") else { return };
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

    fn python(&mut self, source: &Source<'_>) {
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
        let tests = [".", "tests", "test"].map(|folder| (folder, python_tests(source, folder)));
        let tests = tests.into_iter().find(|(_, files)| !files.is_empty());
        if tests.is_none() && !SETTINGS.into_iter().any(|path| source.exists(path)) {
            return;
        }
        self.ignore_dependencies(".venv/", ".venv");
        self.ignore.extend(["**/__pycache__", "**/*.egg-info", ".mypy_cache", ".ruff_cache"]);
        let python = if source.exists("uv.lock") {
            "uv run python"
        } else if source.exists("poetry.lock") {
            "poetry run python"
        } else if source.exists(".venv/bin/python") {
            ".venv/bin/python"
        } else {
            "python3"
        };
        let names_pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"]
            .into_iter()
            .any(|path| source.exists(path))
            || SETTINGS
                .into_iter()
                .filter_map(|path| source.read(path))
                .any(|text| text.contains("pytest"));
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
            None if !names_pytest && !source.exists("tests") && !source.exists("test") => {}
            _ => {
                let outputs = &["**/.pytest_cache", ".coverage", ".hypothesis"];
                self.add("python", "tests", &format!("{python} -m pytest"), outputs);
            }
        }
    }

    fn go(&mut self, source: &Source<'_>) {
        if source.exists("go.mod") {
            self.add("go", "tests", "go test ./...", &[]);
            self.add("go", "vet", "go vet ./...", &[]);
        }
    }

    fn make(&mut self, source: &Source<'_>) {
        let Some(rules) =
            ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(|path| source.read(path))
        else {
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
fn python_tests(source: &Source<'_>, folder: &str) -> Vec<String> {
    let mut names = source.names_in(folder);
    names.retain(|name| {
        name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
    });
    names.sort();
    names.iter().take(20).filter_map(|name| source.read(&format!("{folder}/{name}"))).collect()
}
