//! What the names of files and folders mean by convention.

use std::path::Path;

use countersign_contract::{extension, file_name, folders_above};

const CACHE_FOLDERS: &[&str] = &[
    ".cache",
    ".dart_tool",
    ".gradle",
    ".hypothesis",
    ".ipynb_checkpoints",
    ".mypy_cache",
    ".nyc_output",
    ".parcel-cache",
    ".pytest_cache",
    ".pytype",
    ".ruff_cache",
    ".sass-cache",
    ".turbo",
    ".vite",
    ".vite-temp",
    ".vitest",
    "__pycache__",
    "htmlcov",
    "lcov-report",
];

const CACHE_FILES: &[&str] = &[
    ".DS_Store",
    ".aider.chat.history.md",
    ".aider.input.history",
    ".aider.llm.history",
    ".bash_history",
    ".coverage",
    ".eslintcache",
    ".node_repl_history",
    ".phpunit.result.cache",
    ".python_history",
    ".rspec_status",
    ".stylelintcache",
    ".testmondata",
    "Thumbs.db",
    "coverage-final.json",
    "coverage.out",
    "coverage.xml",
    "lcov.info",
    "nohup.out",
];

const CACHE_EXTENSIONS: &[&str] = &["gcda", "profraw", "tsbuildinfo"];

const DEPENDENCY_FOLDERS: &[&str] = &[
    ".bundle",
    ".nox",
    ".pixi",
    ".tox",
    ".venv",
    ".yarn",
    "Pods",
    "__pypackages__",
    "bower_components",
    "dist-packages",
    "node_modules",
    "site-packages",
    "vendor",
    "venv",
];

const BUILD_FOLDERS: &[&str] = &[
    ".build",
    ".next",
    ".nuxt",
    ".output",
    ".svelte-kit",
    "_build",
    "build",
    "coverage",
    "dist",
    "obj",
    "out",
    "target",
];

const SOURCE_EXTENSIONS: &[&str] = &[
    "bash", "c", "cc", "cjs", "cpp", "cs", "dart", "ex", "exs", "go", "h", "hpp", "java", "js",
    "jsx", "kt", "lua", "mjs", "php", "pl", "pth", "py", "rb", "rs", "scala", "sh", "sql", "swift",
    "ts", "tsx",
];

/// Whether the folder at `path`, below `root`, is one that a tool fills and can fill again.
pub(super) fn is_cache_folder(root: &Path, path: &str) -> bool {
    match file_name(path) {
        "target" => {
            let place = root.join(path);
            place.join("CACHEDIR.TAG").is_file() && place.with_file_name("Cargo.toml").is_file()
        }
        name => CACHE_FOLDERS.contains(&name) || name.starts_with(".aider.tags.cache"),
    }
}

/// Whether this is a coverage report's folder. A test runner searches it, as it does no other cache.
pub(super) fn is_report_folder(name: &str) -> bool {
    matches!(name, "htmlcov" | "lcov-report")
}

pub(super) fn is_cache_file(name: &str) -> bool {
    let extension = extension(name);
    let is_vim_swap = name.starts_with('.') && matches!(extension, "swp" | "swo" | "swn");
    let is_emacs_save = name.len() > 2 && name.starts_with('#') && name.ends_with('#');
    // Not `.coveragerc`, which is configuration.
    let is_coverage_part = name.starts_with(".coverage.") && !is_source_file(name);
    CACHE_FILES.contains(&name)
        || CACHE_EXTENSIONS.contains(&extension)
        || name.ends_with('~')
        || is_vim_swap
        || is_emacs_save
        || is_coverage_part
}

/// Whether the file at `path` is a cache or a tool's report. Source code is not, wherever it is put,
/// but for what those tools themselves are known to generate.
pub(super) fn is_cached(root: &Path, path: &str) -> bool {
    let name = file_name(path);
    let Some(folder) = folders_above(path).find(|folder| is_cache_folder(root, folder)) else {
        return is_cache_file(name);
    };
    let is_generated = match file_name(folder) {
        "htmlcov" => name.starts_with("coverage_html"),
        "lcov-report" => matches!(name, "block-navigation.js" | "prettify.js" | "sorter.js"),
        "target" => ["/build/", "/doc/"].iter().any(|part| path[folder.len()..].contains(part)),
        _ => false,
    };
    is_generated || !is_source_file(name)
}

pub(crate) fn is_source_file(path: &str) -> bool {
    SOURCE_EXTENSIONS.contains(&extension(path))
}

/// Whether installing a project is known to write such a file among its sources: the code that holds
/// its version, a Python extension module, or a compiled translation.
pub(crate) fn is_made_by_installing(path: &str) -> bool {
    let words: Vec<&str> = file_name(path).split(['_', '-', '.']).collect();
    match extension(path) {
        "mo" => true,
        "so" => words.contains(&"cpython") || words.contains(&"abi3"),
        _ => is_source_file(path) && words.contains(&"version"),
    }
}

pub(super) fn is_log(path: &str) -> bool {
    extension(path) == "log"
}

pub(super) fn is_dependency_folder(name: &str) -> bool {
    DEPENDENCY_FOLDERS.contains(&name)
}

pub(super) fn is_build_folder(name: &str) -> bool {
    BUILD_FOLDERS.contains(&name) || name.ends_with(".egg-info")
}
