//! The git-ignore rules that hold in one folder.

use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// The `.gitignore` files of a folder and of those above it, as they were at one moment.
#[derive(Clone, Default)]
pub(super) struct Rules {
    innermost: Option<Arc<Layer>>,
    /// The folder itself is ignored, and so no rule can bring back anything in it.
    ignore_all: bool,
}

struct Layer {
    /// How much of a path is the folder of this file, with its `/`.
    prefix_length: usize,
    patterns: Arc<Gitignore>,
    outer: Option<Arc<Layer>>,
}

/// Like git, this passes over a line that is no pattern.
pub(super) fn compile(text: &str) -> Arc<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    for line in text.trim_start_matches('\u{feff}').lines() {
        if let Err(error) = builder.add_line(None, line) {
            tracing::debug!(%error, "a git-ignore rule was passed over");
        }
    }
    Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()))
}

impl Rules {
    /// Adds the `.gitignore` of `folder`.
    pub(super) fn add(&mut self, folder: &str, patterns: Arc<Gitignore>) {
        let prefix_length = if folder.is_empty() { 0 } else { folder.len() + 1 };
        let outer = self.innermost.take();
        self.innermost = Some(Arc::new(Layer { prefix_length, patterns, outer }));
    }

    /// Whether an entry of this folder is ignored. `path` starts at the work folder.
    pub(super) fn ignore(&self, path: &str, is_folder: bool) -> bool {
        let mut layers =
            std::iter::successors(self.innermost.as_deref(), |layer| layer.outer.as_deref());
        let ruling =
            |layer: &Layer| match layer.patterns.matched(&path[layer.prefix_length..], is_folder) {
                Match::None => None,
                found => Some(found.is_ignore()),
            };
        self.ignore_all || layers.find_map(ruling).unwrap_or(false)
    }

    /// The rules in the subfolder at `path`, before its own are added.
    pub(super) fn inside(&self, path: &str) -> Self {
        Self { innermost: self.innermost.clone(), ignore_all: self.ignore(path, true) }
    }
}
