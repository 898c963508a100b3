//! What a Python project's files say about its tools.

use countersign_contract::file_name;

use crate::project::{Project, strings, value_at};

/// How a tool comes to be installed.
pub enum Declared {
    /// With the project's usual dependencies.
    Always,
    Group(String),
    Extra(String),
}

pub struct Settings<'a> {
    pub project: &'a Project<'a>,
    pub folder: &'a str,
    pub pyproject: toml::Table,
}

impl<'a> Settings<'a> {
    /// A `pyproject.toml` that cannot be read counts as empty.
    pub fn read(project: &'a Project<'a>, folder: &'a str) -> Self {
        Self {
            project,
            folder,
            pyproject: project.toml(folder, "pyproject.toml").unwrap_or_default(),
        }
    }

    pub fn has_key(&self, key: &str) -> bool {
        value_at(&self.pyproject, key).is_some()
    }

    pub fn has_file(&self, names: &[&str]) -> bool {
        self.project.has_any(self.folder, names)
    }

    /// The lines of a section in the first of these INI files that has it.
    pub fn section(&self, files: &[&str], header: &str) -> Option<String> {
        files.iter().find_map(|file| {
            let text = self.project.text(self.folder, file);
            let mut lines = text.lines().skip_while(|line| line.trim_end() != header);
            lines.next()?;
            Some(
                lines
                    .take_while(|line| !line.starts_with('['))
                    .flat_map(|line| [line, "\n"])
                    .collect(),
            )
        })
    }

    /// pytest's own settings as lines of `key = value`, wherever they are kept.
    pub fn pytest(&self) -> Option<String> {
        let in_pyproject = value_at(&self.pyproject, "tool.pytest.ini_options")
            .or(value_at(&self.pyproject, "tool.pytest"));
        self.section(&["pytest.toml", "pytest.ini", ".pytest.ini", "tox.ini"], "[pytest]")
            .or_else(|| Some(in_pyproject?.as_table()?.to_string()))
            .or_else(|| self.section(&["setup.cfg"], "[tool:pytest]"))
    }

    /// The settings of tox's default environment, if it has commands.
    pub fn tox(&self) -> Option<String> {
        let text = self
            .section(&["tox.ini", "setup.cfg"], "[testenv]")
            .or_else(|| self.section(&["tox.toml"], "[env_run_base]"))
            .or_else(|| Some(value_at(&self.pyproject, "tool.tox.env_run_base")?.to_string()))
            .or_else(|| Some(value_at(&self.pyproject, "tool.tox.legacy_tox_ini")?.to_string()))?;
        if text.contains("commands") { Some(text) } else { None }
    }

    /// Whether any manifest or list of requirements has `word` in it.
    pub fn mentions(&self, word: &str) -> bool {
        let is_list = |path: &&str| {
            let is_near = file_name(path) == *path || path.starts_with("requirements/");
            is_near && path.contains("requirements")
        };
        let manifests = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "Pipfile"];
        let mut files =
            manifests.into_iter().chain(self.project.below(self.folder).filter(is_list));
        files.any(|path| self.project.text(self.folder, path).contains(word))
    }

    /// Where `pyproject.toml` lists `tool` for uv.
    pub fn declared(&self, tool: &str) -> Option<Declared> {
        let lists_it = |list: Option<&toml::Value>| {
            strings(list).any(|requirement| {
                let name = requirement
                    .split(|it: char| !it.is_alphanumeric() && it != '-' && it != '_')
                    .next();
                // A plugin brings pytest with it.
                name.is_some_and(|name| {
                    name == tool || (tool == "pytest" && name.starts_with("pytest-"))
                })
            })
        };
        let names_listing_it = |key: &str| -> Vec<&String> {
            let lists = value_at(&self.pyproject, key)
                .and_then(toml::Value::as_table)
                .into_iter()
                .flatten();
            let mut names: Vec<_> =
                lists.filter(|(_, list)| lists_it(Some(list))).map(|(name, _)| name).collect();
            names.sort_by_key(|name| !name.starts_with("test"));
            names
        };
        let groups = names_listing_it("dependency-groups");
        let is_default = |group: &&String| match value_at(&self.pyproject, "tool.uv.default-groups")
        {
            None => *group == "dev",
            Some(defaults) => {
                defaults.as_str() == Some("all") || strings(Some(defaults)).any(|it| it == *group)
            }
        };
        if ["project.dependencies", "tool.uv.dev-dependencies"]
            .iter()
            .any(|key| lists_it(value_at(&self.pyproject, key)))
            || groups.iter().any(is_default)
        {
            Some(Declared::Always)
        } else if let Some(group) = groups.first() {
            Some(Declared::Group((*group).clone()))
        } else {
            names_listing_it("project.optional-dependencies")
                .first()
                .map(|extra| Declared::Extra((*extra).clone()))
        }
    }
}
