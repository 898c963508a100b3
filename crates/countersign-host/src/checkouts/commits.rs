//! Makes a commit as `git commit` would, with its hooks and its signature, but moves no branch.

use std::fs;
use std::io;
use std::path::Path;

use countersign_engine::host::checkouts::{Checkout, HookOutcome};

use super::LocalCheckout;
use super::git::{Git, text};
use super::trees::PrivateIndex;
use crate::files::At;

const HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];

impl LocalCheckout {
    pub(super) fn consult_hooks(&self, tree: &str, message: &str) -> io::Result<HookOutcome> {
        let top: &Path = self.top.as_ref();
        let folder = top.join(Git::with_hooks(top, "rev-parse --git-path hooks").line()?);
        if !HOOKS.iter().any(|hook| folder.join(hook).exists()) {
            return Ok(HookOutcome::Accepted(message.to_owned()));
        }
        let index = PrivateIndex::of(self, tree)?;
        // Hooks ask git which files are not staged, and without this it would name them all.
        index.git("update-index -q --refresh").output()?;
        let message_file = index.files().join("COMMIT_EDITMSG");
        fs::write(&message_file, message).at(&message_file)?;
        for hook in HOOKS {
            let git = Git::with_hooks(top, "hook run --ignore-missing").args([hook, "--"]);
            let git = git.env("GIT_INDEX_FILE", index.path()).env("GIT_EDITOR", ":");
            let mut git = match hook {
                "prepare-commit-msg" => git.arg(&message_file).arg("message"),
                "commit-msg" => git.arg(&message_file),
                _ => git,
            };
            let output = git.output()?;
            if !output.status.success() {
                let output = text(&[output.stdout, output.stderr].concat());
                return Ok(HookOutcome::Refused { hook: hook.to_owned(), output });
            }
        }
        let rewritten = self.changed_paths(tree, &index.write()?)?;
        if !rewritten.is_empty() {
            return Ok(HookOutcome::Rewrote(rewritten));
        }
        let message = fs::read(&message_file).at(&message_file)?;
        Ok(HookOutcome::Accepted(String::from_utf8_lossy(&message).into_owned()))
    }

    pub(super) fn commit_tree(
        &self,
        tree: &str,
        parents: &[&str],
        message: &str,
    ) -> io::Result<String> {
        let mut git = self.git("commit-tree").arg(tree);
        for parent in parents {
            git = git.args(["-p", parent]);
        }
        // Unlike `git commit`, this command does not read the setting itself.
        if self.repository.switch("commit.gpgSign")? == Some(true) {
            git = git.arg("-S");
        }
        git.input(message).line()
    }
}
