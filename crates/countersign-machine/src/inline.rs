//! The artifacts of a run that has no work folder.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{Digest, Evidence};
use rpds::{ListSync, RedBlackTreeMapSync};

use crate::{FileChange, FileLog};

/// Texts by name. Every view holds a clone, so a change copies only the part that it touches.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct InlineArtifacts {
    current: RedBlackTreeMapSync<Box<str>, Text>,
    /// The texts that were replaced, the latest first. Diffs need them.
    replaced: ListSync<Text>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Text {
    digest: Digest,
    text: Arc<str>,
}

impl InlineArtifacts {
    /// The text of the artifact called `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.current.get(name).map(|current| &*current.text)
    }

    /// The text that the artifact called `name` has or once had, by its digest.
    pub fn text_with(&self, name: &str, digest: Digest) -> Option<&str> {
        let mut known = self.current.get(name).into_iter().chain(&self.replaced);
        known.find(|known| known.digest == digest).map(|known| &*known.text)
    }

    /// Whether there is an artifact called `name`.
    pub fn contains(&self, name: &str) -> bool {
        self.current.contains_key(name)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.current.is_empty()
    }

    /// Each name with its text, in the order of the names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.current.iter().map(|(name, current)| (&**name, &*current.text))
    }

    /// The same texts in an ordinary map.
    pub fn to_map(&self) -> BTreeMap<String, Arc<str>> {
        self.current.iter().map(|(name, it)| (name.to_string(), it.text.clone())).collect()
    }

    /// How the artifacts of `evidence` would change these.
    pub(crate) fn changes_by(&self, evidence: &Evidence) -> Vec<FileChange> {
        evidence.inline_artifacts().map(|(name, text)| self.change(name, text)).collect()
    }

    /// Takes in the artifacts of `evidence`. They are the run's files, so `log` gets what they change.
    pub(crate) fn take_in(&mut self, evidence: &Evidence, log: &mut FileLog) {
        for (name, text) in evidence.inline_artifacts() {
            let (old, digest) = (self.current.get(name), Digest::of(text));
            let before = old.map(|old| old.digest);
            if before == Some(digest) {
                continue;
            }
            if let Some(old) = old {
                self.replaced.push_front_mut(old.clone());
            }
            log.record([FileChange::new(name, before, Some(digest))]);
            self.current.insert_mut(name.into(), Text { digest, text: text.into() });
        }
    }

    fn change(&self, name: &str, text: &str) -> FileChange {
        let before = self.current.get(name).map(|current| current.digest);
        FileChange::new(name, before, Some(Digest::of(text)))
    }

    /// Adds an artifact that the run starts with.
    pub(crate) fn insert(&mut self, name: &str, text: Arc<str>) {
        self.current.insert_mut(name.into(), Text { digest: Digest::of(&*text), text });
    }
}
