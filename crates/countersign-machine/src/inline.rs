//! The artifacts of a run that has no work folder.

use std::collections::BTreeMap;
use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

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

    pub(crate) fn insert(&mut self, name: &str, text: Arc<str>) {
        self.0.insert_mut(name.into(), text);
    }
}
