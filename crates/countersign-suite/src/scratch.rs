//! What a scratch copy of the work needs in order to run.

use countersign_contract::{extension, file_name};

use crate::Environment;
use crate::files::is_listed;

/// How to give a copy something that is ignored, and so no part of the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provision {
    /// Link to the original.
    Link,
    /// Make a folder, and link to each entry of the original, except those in [`Scratch::CACHES`]. An
    /// entry whose name starts with `@` is such a folder in turn. An entry that is itself a relative link
    /// is made again with the same text, so that a package of the project is found in the copy.
    LinkEntries,
    /// Copy it, if it is not too large. The tests may write there.
    Copy,
    /// Leave it out. It is a cache, or is tied to the original's path.
    Omit,
}

/// A copy of the work, in which a check is to run.
///
/// Give every file that the copy gets or has edited the present as its modification time. Build tools
/// go by that time, and would otherwise take the cache of an earlier copy for this one's.
#[derive(Debug, Clone, Copy)]
pub struct Scratch<'a> {
    /// The user's work folder: absolute, with links resolved.
    pub original: &'a str,
    /// The copy: absolute, with links resolved. It is best kept out of the original, since runners look
    /// in parent folders for their configuration.
    pub copy: &'a str,
    /// An absolute folder for build caches that only copies use, one at a time. Keeping it, and the
    /// copy's path, from one copy to the next saves rebuilding the dependencies.
    pub cache: &'a str,
}

impl Scratch<'_> {
    /// The entries of `node_modules` that tools write to.
    pub const CACHES: [&'static str; 4] = [".cache", ".vite", ".vite-temp", ".tmp"];

    /// What to do with a topmost ignored file or folder of the original. A replay's edits come afterwards.
    pub fn provision(path: &str, is_folder: bool) -> Provision {
        const OMITTED: &str = "target build _build __pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox \
                               .nox .gradle .cache .next .turbo coverage htmlcov .nyc_output .coverage .git .countersign \
                               CMakeFiles CMakeCache.txt Testing .idea .vscode .worktrees .claude";
        let name = file_name(path.trim_end_matches('/'));
        if is_listed(OMITTED, name) || name.starts_with("cmake-build-") {
            Provision::Omit
        } else if !is_folder {
            let is_built =
                ["o", "a", "obj", "pyc", "class", "log", "tsbuildinfo"].contains(&extension(name));
            if is_built { Provision::Omit } else { Provision::Copy }
        } else if name == "node_modules" {
            Provision::LinkEntries
        } else if ["venv", "env", ".env", "vendor", ".yarn", ".pixi"].contains(&name)
            || name.starts_with(".venv")
        {
            Provision::Link
        } else {
            Provision::Copy
        }
    }

    /// The environment for the copy, made from the user's. Pass it on to
    /// [`Request::new`](crate::Request::new), whose helpers point Python's editable installs at the copy
    /// and report an [`original_import`](crate::Results::original_import).
    pub fn environment(&self, own: &Environment) -> Environment {
        let mut environment = own.clone();
        move_search_paths(&mut environment, self.original, self.copy);
        let cargo = format!("{}/cargo", self.cache);
        let settings = [
            ("PWD", self.copy),
            ("COUNTERSIGN_ORIGINAL", self.original),
            ("COUNTERSIGN_COPY", self.copy),
            ("CARGO_TARGET_DIR", &cargo),
            ("CARGO_BUILD_BUILD_DIR", &cargo),
            // These would reinstall the user's environment so that it points at the copy.
            ("UV_NO_SYNC", "1"),
            ("npm_config_verify_deps_before_run", "false"),
            ("pnpm_config_verify_deps_before_run", "false"),
            // Python's cache goes by size and by whole seconds, which an edit can leave the same.
            ("PYTHONDONTWRITEBYTECODE", "1"),
        ];
        environment.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
        environment
    }
}

/// Has the search paths that lead into the folder `from` lead into `to`, but for installed packages.
pub(crate) fn move_search_paths(environment: &mut Environment, from: &str, to: &str) {
    let below = |folder: &str, path: &str| {
        let rest = path.strip_prefix(folder)?;
        if rest.is_empty() || rest.starts_with('/') { Some(rest.to_owned()) } else { None }
    };
    let moved = |path: &str| match below(from, path) {
        Some(rest) if !rest.contains("site-packages") && below(to, path).is_none() => {
            format!("{to}{rest}")
        }
        _ => path.to_owned(),
    };
    for name in ["PYTHONPATH", "NODE_PATH"] {
        if let Some(paths) = environment.get_mut(name) {
            *paths = paths.split(':').map(moved).collect::<Vec<_>>().join(":");
        }
    }
}
