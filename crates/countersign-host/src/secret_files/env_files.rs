//! Finding the `.env` files of a project, at a cost that does not grow with its size.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use crate::git;

/// How far below the work folder they are sought: far enough for `apps/web/server/.env`.
const MOST_DEPTH: usize = 3;
/// Once this many entries have been listed, further folders are only asked for [`USUAL_NAMES`].
const MOST_ENTRIES: usize = 2000;
const MOST_FOLDERS: usize = 500;
const USUAL_NAMES: [&str; 2] = [".env", ".env.local"];
/// What is installed or built there is not the project's own.
const FOREIGN_FOLDERS: [&str; 7] =
    ["__pycache__", "build", "dist", "node_modules", "target", "vendor", "venv"];
/// Files with these in their names hold placeholders.
const TEMPLATES: [&str; 4] = ["dist", "example", "sample", "template"];

/// The paths that may be such files: in `top`, below it, and above it within its repository.
pub(super) fn around(top: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut waiting = VecDeque::from([(top.to_owned(), 0)]);
    let (mut entries, mut folders) = (0, 0);
    while let Some((folder, depth)) = waiting.pop_front() {
        if entries >= MOST_ENTRIES {
            found.extend(USUAL_NAMES.map(|name| folder.join(name)));
            continue;
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            entries += 1;
            if depth > 0 && entries >= MOST_ENTRIES {
                found.extend(USUAL_NAMES.map(|name| folder.join(name)));
                break;
            }
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if is_env_file(&name) {
                    found.push(entry.path());
                }
            } else if depth < MOST_DEPTH && folders < MOST_FOLDERS && !is_foreign(&name) {
                folders += 1;
                waiting.push_back((entry.path(), depth + 1));
            }
        }
    }
    if let Some(levels) = git::levels_to_top(top) {
        for folder in top.ancestors().skip(1).take(levels) {
            found.extend(USUAL_NAMES.map(|name| folder.join(name)));
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

fn is_env_file(name: &str) -> bool {
    countersign_engine::host::is_env_file(name)
        && !name.split(['.', '-', '_']).any(|part| TEMPLATES.contains(&part))
}

fn is_foreign(name: &str) -> bool {
    FOREIGN_FOLDERS.contains(&name) || (name.starts_with('.') && name != ".devcontainer")
}
