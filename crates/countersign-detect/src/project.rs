//! The project's files, as the ecosystems read them.

use countersign_contract::input::decode_leniently;
use countersign_contract::{file_name, parent};
use countersign_suite::Files;

/// Folders whose contents are installed, built or someone else's.
const FOREIGN_FOLDERS: &str = "node_modules bower_components site-packages venv vendor vendored third_party \
                               third-party 3rdparty _deps";
/// Folders whose manifests and tests illustrate or serve the project, and are not its own.
const SIDE_FOLDERS: &str = "example examples sample samples demo demos doc docs template templates fixture \
                            fixtures __fixtures__ testdata test_data bench benches benchmark benchmarks fuzz \
                            playground external extern deps";
const TEST_FOLDERS: &str = "test tests __tests__ e2e";

/// What lies around the files of the work.
pub trait Surroundings {
    /// How many folders above the work folder belong to its repository.
    fn levels_above(&self) -> usize;

    /// The bytes of a file above the work folder. The path starts with `../`.
    fn read_above(&self, path: &str) -> Option<Vec<u8>>;

    /// The names of what is directly in a folder above the work folder.
    fn names_above(&self, folder: &str) -> Vec<String>;

    /// Whether there is a file or a folder at `path` now, even one that git ignores.
    fn exists(&self, path: &str) -> bool;

    /// Whether a program can be run. A name with a `/` is a path, and any other is found on the `PATH`.
    fn has_program(&self, program: &str) -> bool;

    /// Whether git would ignore a folder at `path`.
    fn git_ignores(&self, path: &str) -> bool;
}

pub(crate) struct Project<'a> {
    files: &'a dyn Files,
    pub surroundings: &'a dyn Surroundings,
    /// The project's own files, in order.
    paths: Vec<String>,
}

impl<'a> Project<'a> {
    pub fn new(files: &'a dyn Files, surroundings: &'a dyn Surroundings) -> Self {
        let mut paths = files.paths();
        paths.retain(|path| !is_in(path, FOREIGN_FOLDERS) && !path.contains(char::is_control));
        paths.sort();
        Self { files, surroundings, paths }
    }

    /// The files at any depth below `folder`, by their paths from there.
    pub fn below(&self, folder: &str) -> impl Iterator<Item = &str> + use<'_> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let first = self.paths.partition_point(|path| *path < prefix);
        self.paths[first..].iter().map_while(move |path| path.strip_prefix(&prefix))
    }

    /// Whether there is a file at `relative`, which may lead above the work folder.
    pub fn has(&self, folder: &str, relative: &str) -> bool {
        let path = join(folder, relative);
        if path.starts_with("../") {
            self.surroundings.exists(&path)
        } else {
            self.paths.binary_search(&path).is_ok()
        }
    }

    pub fn has_any(&self, folder: &str, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(folder, name))
    }

    /// A file's text, with no byte order mark and with `\n` at the ends of its lines. A missing file has none.
    pub fn text(&self, folder: &str, relative: &str) -> String {
        let path = join(folder, relative);
        let bytes = if path.starts_with("../") {
            self.surroundings.read_above(&path)
        } else {
            self.files.read(&path)
        };
        decode_leniently(&bytes.unwrap_or_default())
    }

    /// A TOML file's table, or why it cannot be read. A missing file has an empty one.
    pub fn toml(&self, folder: &str, relative: &str) -> Result<toml::Table, String> {
        let parsed = self.text(folder, relative).parse::<toml::Table>();
        parsed.map_err(|error| format!("it is not valid TOML: {}", error.message().trim()))
    }

    /// The ways from `folder` to itself and to each folder above it in the repository: ``, `../`, `../../`.
    pub fn ways_up(&self, folder: &str) -> impl Iterator<Item = String> + use<> {
        let levels = depth(folder) + self.surroundings.levels_above();
        (0..=levels).map(|level| "../".repeat(level))
    }

    /// The way from `folder` to the nearest file of this name, there or above.
    pub fn nearest(&self, folder: &str, name: &str) -> Option<String> {
        self.ways_up(folder).map(|up| up + name).find(|path| self.has(folder, path))
    }

    /// The folders that hold a project with one of these manifests, the outermost first.
    pub fn folders_with(&self, manifests: &[&str]) -> Vec<&str> {
        let mut folders = Vec::new();
        for path in &self.paths {
            if manifests.contains(&file_name(path)) && !is_aside(path) && !is_in(path, TEST_FOLDERS)
            {
                folders.push(parent(path));
            }
        }
        folders.sort_by_key(|folder| (depth(folder), *folder));
        folders.dedup();
        folders
    }

    /// Those of [`Self::folders_with`] that lie in no other.
    pub fn outermost_with(&self, manifests: &[&str]) -> Vec<&str> {
        let mut folders = self.folders_with(manifests);
        folders
            .retain(|folder| !folders_around(folder).any(|outer| self.has_any(outer, manifests)));
        folders
    }

    /// The lines of the repository's CI and hook settings that are no comments.
    pub fn automation(&self) -> String {
        let top = "../".repeat(self.surroundings.levels_above());
        let mut paths: Vec<String> =
            [".gitlab-ci.yml", ".circleci/config.yml", ".pre-commit-config.yaml"]
                .map(|name| format!("{top}{name}"))
                .into();
        paths.extend(
            self.below(".github/workflows").map(|name| format!(".github/workflows/{name}")),
        );
        if !top.is_empty() {
            let workflows = format!("{top}.github/workflows");
            paths.extend(
                self.surroundings
                    .names_above(&workflows)
                    .iter()
                    .map(|name| format!("{workflows}/{name}")),
            );
        }
        let mut lines = String::new();
        for path in paths {
            for line in
                self.text("", &path).lines().filter(|line| !line.trim_start().starts_with('#'))
            {
                lines.extend([line, "\n"]);
            }
        }
        lines
    }
}

/// The files as [`Project::text`] gives them, for following a command through scripts and makefiles.
impl Files for Project<'_> {
    fn paths(&self) -> Vec<String> {
        self.paths.clone()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        Some(decode_leniently(&self.files.read(path)?).into_bytes())
    }
}

/// Whether a file lies among examples, fixtures and their like, or in a hidden folder.
pub(crate) fn is_aside(path: &str) -> bool {
    is_in(path, SIDE_FOLDERS) || parent(path).split('/').any(|name| name.starts_with('.'))
}

fn is_in(path: &str, folder_names: &str) -> bool {
    parent(path).split('/').any(|name| folder_names.split(' ').any(|known| known == name))
}

fn depth(folder: &str) -> usize {
    folder.split_terminator('/').count()
}

/// The folders that `path` lies in, from its parent to the work folder.
pub(crate) fn folders_around(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(
        Some(path),
        |path| if path.is_empty() { None } else { Some(parent(path)) },
    )
    .skip(1)
}

/// Where `relative` leads from `folder`. The result starts with `..` if that is above the work folder.
pub(crate) fn join(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

/// A path or a name as one word for the shell, which no program takes for an option.
pub(crate) fn quoted(word: &str) -> String {
    let word = if word.starts_with('-') { format!("./{word}") } else { word.to_owned() };
    shlex::try_quote(&word).unwrap_or_default().into_owned()
}

/// `line`, to be run in `folder`.
pub(crate) fn line_in(folder: &str, line: &str) -> String {
    if folder.is_empty() { line.to_owned() } else { format!("cd {} && {line}", quoted(folder)) }
}

/// The value at a dotted key, such as `tool.uv.workspace`.
pub(crate) fn value_at<'a>(table: &'a toml::Table, key: &str) -> Option<&'a toml::Value> {
    let mut names = key.split('.');
    let first = table.get(names.next()?)?;
    names.try_fold(first, |value, name| value.get(name))
}

/// The strings in a TOML array.
pub(crate) fn strings(value: Option<&toml::Value>) -> impl Iterator<Item = &str> {
    value.and_then(toml::Value::as_array).into_iter().flatten().filter_map(toml::Value::as_str)
}
