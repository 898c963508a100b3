//! Gives a new worktree the ignored files that it needs from the user's checkout.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use countersign_contract::parent;
use countersign_diff::{NOTICE_BYTES, has_generator_notice};

use super::LocalCheckout;
use super::git::{Git, items};
use super::trees::{is_behind_link, path_list};
use crate::files::At;
use crate::folder::conventions::{is_made_by_installing, is_source_file};
use crate::names;

const INCLUDE_FILE: &str = ".worktreeinclude";

impl LocalCheckout {
    /// Copies the generated code of `origin`, and the files that its include file names, if git
    /// ignores them here.
    pub(super) fn copy_included_files(&self, origin: &Path) -> io::Result<()> {
        let top: &Path = self.top.as_ref();
        let mut wanted = generated_code(origin, top)?;
        wanted.extend(named_files(origin)?);
        // A link could lead anywhere.
        wanted.retain(|path| !is_behind_link(top, path));
        wanted.retain(|path| !path.split('/').any(|name| name == crate::STORE_NAME));
        if wanted.is_empty() {
            return Ok(());
        }
        let mut git = self.git("check-ignore -z --stdin").input(path_list(&wanted));
        let ignored = git.output()?;
        if !matches!(ignored.status.code(), Some(0 | 1)) {
            return Err(git.failure(&ignored));
        }
        for path in items(&ignored.stdout).map(names::from_bytes) {
            let copy = top.join(&path);
            fs::create_dir_all(copy.parent().unwrap_or(top)).at(&copy)?;
            copy_file(&origin.join(&path), &copy)?;
        }
        Ok(())
    }
}

/// The files that the include file of `origin` names.
fn named_files(origin: &Path) -> io::Result<Vec<String>> {
    let patterns = origin.join(INCLUDE_FILE);
    if !patterns.is_file() {
        return Ok(Vec::new());
    }
    files_listed_by(Git::new(origin, "ls-files -z --others --ignored --exclude-from").arg(patterns))
}

/// The ignored files of `origin` that a tool wrote for the code to use, in the folders that `worktree`
/// has. Any other folder is left to the setup, which could take a part of one for the whole.
fn generated_code(origin: &Path, worktree: &Path) -> io::Result<Vec<String>> {
    let git = Git::new(origin, "ls-files -z --others --ignored --exclude-standard --directory");
    let mut paths = files_listed_by(git)?;
    paths.retain(|path| {
        let place = origin.join(names::original(path));
        worktree.join(names::original(parent(path))).is_dir()
            && place.symlink_metadata().is_ok_and(|found| found.is_file())
            && (is_made_by_installing(path) || (is_source_file(path) && has_notice(&place)))
    });
    Ok(paths)
}

/// Git ends a path with a slash if it is a folder or another repository.
fn files_listed_by(git: Git) -> io::Result<Vec<String>> {
    let output = git.run()?;
    Ok(items(&output).map(names::written_bytes).filter(|path| !path.ends_with('/')).collect())
}

fn has_notice(place: &Path) -> bool {
    let mut start = Vec::new();
    let read =
        File::open(place).and_then(|it| it.take(NOTICE_BYTES as u64).read_to_end(&mut start));
    read.is_ok() && has_generator_notice(&start)
}

fn copy_file(source: &Path, copy: &Path) -> io::Result<()> {
    // A killed process may have left a part of it.
    _ = fs::remove_file(copy);
    #[cfg(unix)]
    if let Ok(target) = fs::read_link(source) {
        return std::os::unix::fs::symlink(target, copy).at(copy);
    }
    fs::copy(source, copy).at(source)?;
    // It may have been made from other sources than the worktree's. With its old time, it is older
    // than they are, so a build tool makes it again.
    let modified = source.metadata().and_then(|found| found.modified()).at(source)?;
    File::open(copy).and_then(|file| file.set_modified(modified)).at(copy)
}
