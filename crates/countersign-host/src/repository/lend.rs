//! Gives a scratch copy a repository of its own, for tests that call git.

use std::fs;
use std::io;
use std::path::Path;

use super::{ObjectFormat, Repository};
use crate::files::At;

impl Repository {
    /// The top folder of the checkout.
    pub(crate) fn top(&self) -> &Path {
        &self.top
    }

    /// Makes `top` a checkout of `commit`, or of this one's `HEAD`, and leaves its files as they are.
    /// It reads this repository's objects and has its branches and tags, but no remote and no hook,
    /// so nothing that is done there comes back here.
    pub(crate) fn lend_history(&self, top: &Path, commit: Option<&str>) -> io::Result<()> {
        let (layout, git) = (self.layout(), top.join(".git"));
        for folder in ["objects/info", "refs/heads", "refs/tags"] {
            fs::create_dir_all(git.join(folder)).at(&git)?;
        }
        let write = |name: &str, bytes: &[u8]| fs::write(git.join(name), bytes).at(&git);
        let objects = layout.common.join("objects");
        write("objects/info/alternates", objects.as_os_str().as_encoded_bytes())?;
        if let Ok(shallow) = fs::read(layout.common.join("shallow")) {
            write("shallow", &shallow)?;
        }
        let config: &[u8] = match self.format()? {
            ObjectFormat::Sha1 => b"[core]\nrepositoryformatversion = 0\n",
            ObjectFormat::Sha256 => {
                b"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
            }
        };
        write("config", config)?;
        let format = "--format=%(objectname) %(refname)";
        let refs =
            self.run(&["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"])?;
        write("packed-refs", &refs)?;

        let own_commit = self.commit("HEAD")?;
        let commit = commit.or(own_commit.as_deref());
        let head = match self.ask(&["symbolic-ref", "--quiet", "HEAD"])? {
            Some(branch) if commit == own_commit.as_deref() => format!("ref: {branch}\n"),
            _ => format!("{}\n", commit.unwrap_or_default()),
        };
        write("HEAD", head.as_bytes())?;
        if let Some(commit) = commit {
            Self { top: top.to_owned(), place: top.to_owned() }.run(&["read-tree", commit])?;
        }
        Ok(())
    }
}
