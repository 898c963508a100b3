//! The artifacts of a run that has no work folder.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{Digest, Evidence};
use rpds::RedBlackTreeMapSync;

use crate::{FileChange, FileLog};

/// Texts by name. Every view holds a clone, so a change copies only the part that it touches.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct InlineArtifacts(RedBlackTreeMapSync<Box<str>, Arc<str>>);

impl InlineArtifacts {
    /// The text of the artifact called `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|text| &**text)
    }

    /// Whether there is an artifact called `name`.
    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each name with its text, in the order of the names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, text)| (&**name, &**text))
    }

    /// The same texts in an ordinary map.
    pub fn to_map(&self) -> BTreeMap<String, Arc<str>> {
        self.0.iter().map(|(name, text)| (name.to_string(), text.clone())).collect()
    }

    /// How the artifacts of `evidence` would change these.
    pub(crate) fn changes_by(&self, evidence: &Evidence) -> Vec<FileChange> {
        evidence.inline_artifacts().map(|(name, text)| self.change(name, text)).collect()
    }

    /// Takes in the artifacts of `evidence`. They are the run's files, so `log` gets what they change.
    pub(crate) fn take_in(&mut self, evidence: &Evidence, log: &mut FileLog) {
        for (name, text) in evidence.inline_artifacts() {
            let change = self.change(name, text);
            if change.before != change.after {
                log.record([change]);
                self.insert(name, text.into());
            }
        }
    }

    fn change(&self, name: &str, text: &str) -> FileChange {
        let before = self.get(name).map(Digest::of);
        let after = Some(Digest::of(text));
        FileChange { path: name.to_owned(), before, after }
    }

    pub(crate) fn insert(&mut self, name: &str, text: Arc<str>) {
        self.0.insert_mut(name.into(), text);
    }
}
