//! Asks git which paths it ignores, since no other reader of its rules agrees with it on all of them.

use std::io;
use std::sync::{Mutex, PoisonError};

use super::Repository;
use super::command::Conversation;
use crate::names;

/// A pipe holds at least this much, so we never wait to write while git waits for us to read.
const MOST_BYTES_AT_ONCE: usize = 4096;

pub(crate) struct Ignores {
    repository: Repository,
    /// Started by the first question.
    git: Mutex<Option<Conversation>>,
}

impl Ignores {
    pub(crate) fn new(repository: Repository) -> Self {
        Self { repository, git: Mutex::default() }
    }

    /// Says of each path whether the rules ignore it, whether or not it is tracked.
    pub(crate) fn check(&self, paths: &[&str]) -> io::Result<Vec<bool>> {
        let mut ignored = Vec::with_capacity(paths.len());
        if paths.is_empty() {
            return Ok(ignored);
        }
        let arguments = ["check-ignore", "--no-index", "--stdin", "-z", "-v", "--non-matching"];
        let mut git = self.git.lock().unwrap_or_else(PoisonError::into_inner);
        let git = match &mut *git {
            Some(git) => git,
            unstarted => unstarted.insert(self.repository.converse(&arguments)?),
        };
        let mut questions = Vec::new();
        for (index, path) in paths.iter().enumerate() {
            // Without `./`, git would give a leading `:` a meaning.
            questions.extend([b"./", names::original(path).as_encoded_bytes(), b"\0"].concat());
            let next = paths.get(index + 1);
            if next.is_some_and(|next| questions.len() + next.len() + 3 <= MOST_BYTES_AT_ONCE) {
                continue;
            }
            git.send(&questions)?;
            questions.clear();
            while ignored.len() <= index {
                let (_file, _line) = (git.receive(0)?, git.receive(0)?);
                let (pattern, _path) = (git.receive(0)?, git.receive(0)?);
                ignored.push(!pattern.is_empty() && !pattern.starts_with(b"!"));
            }
        }
        Ok(ignored)
    }
}
