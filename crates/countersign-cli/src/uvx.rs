//! Keeps the Python that `uvx` brings from hiding the project's.
//!
//! `uvx` installs this program in a virtual environment of its own, and puts that first on the `PATH`.
//! A check such as `python3 -m pytest` would then run on a Python that has no packages.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// If such an environment leads the `PATH`, starts this process again with it last, where agents still
/// find `countersign`. Changing the `PATH` of the running process would need `unsafe`.
pub fn restart_with_users_python() {
    let Ok(program) = env::current_exe() else { return };
    let Some(path) = reordered_path(&program) else { return };
    let error = Command::new(program).args(env::args_os().skip(1)).env("PATH", path).exec();
    tracing::warn!(%error, "checks will find the Python of uvx before your own");
}

fn reordered_path(program: &Path) -> Option<OsString> {
    let own_folder = program.parent()?;
    let environment = own_folder.parent()?;
    if !environment.join("pyvenv.cfg").is_file() || !holds_one_package(environment) {
        return None;
    }
    let is_activated = env::var_os("VIRTUAL_ENV").is_some_and(|it| is_same(&it, environment));
    let mut folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH")?).collect();
    if is_activated || !is_same(folders.first()?, own_folder) {
        return None;
    }
    folders.retain(|folder| !is_same(folder, own_folder));
    if folders.is_empty() {
        return None;
    }
    folders.push(own_folder.to_owned());
    env::join_paths(folders).ok()
}

/// An environment with further packages is one that the user set up, and whose Python they want.
fn holds_one_package(environment: &Path) -> bool {
    let mut packages = 0;
    for python in entries(&environment.join("lib")) {
        for entry in entries(&python.join("site-packages")) {
            if entry.extension().is_some_and(|extension| extension == "dist-info") {
                packages += 1;
            }
        }
    }
    packages == 1
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_same(one: impl AsRef<Path>, other: &Path) -> bool {
    matches!((fs::canonicalize(one), fs::canonicalize(other)), (Ok(one), Ok(other)) if one == other)
}
