use std::collections::HashSet;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::{Problems, relative_path};

/// The matcher is built by recursion on nested groups, so their number must be bounded.
const MOST_GROUPS: usize = 64;

/// A set of patterns for paths in the work folder.
///
/// Patterns start at the work folder. `*` stays within one name and `**` crosses folders. A pattern
/// that matches a folder matches all that is in it, so `tests`, `tests/` and `tests/**` agree.
#[derive(Debug, Clone, Default)]
pub struct Globs(Option<Arc<Compiled>>);

#[derive(Debug)]
struct Compiled {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// The set that matches nothing.
    pub const NONE: Self = Self(None);

    /// Compiles `patterns`. Each bad one is left out and reported as an item of `place`.
    #[doc(hidden)]
    pub fn compile(patterns: &[String], place: &str, problems: &mut Problems) -> Self {
        let mut builder = GlobSetBuilder::new();
        let mut kept = Vec::new();
        let mut seen = HashSet::new();
        for (index, written) in patterns.iter().enumerate() {
            match add(&mut builder, written) {
                Ok(pattern) => {
                    if seen.insert(pattern.clone()) {
                        kept.push(pattern);
                    }
                }
                Err(fault) => problems.add(
                    format!("{place}[{index}]"),
                    format!("the pattern `{written}` {fault}"),
                    "Write a pattern that starts at the work folder, such as `tests/**` or `**/*.snap`.",
                ),
            }
        }
        match builder.build() {
            Ok(_) if kept.is_empty() => Self(None),
            Ok(set) => Self(Some(Arc::new(Compiled { patterns: kept, set }))),
            Err(error) => {
                problems.add(place, error.to_string(), "Use fewer or simpler patterns.");
                Self(None)
            }
        }
    }

    /// Compiles `patterns` that were checked when they were read. A bad one is left out.
    #[doc(hidden)]
    pub fn of(patterns: &[String]) -> Self {
        Self::compile(patterns, "", &mut Problems::new())
    }

    /// Whether any pattern matches `path`, which is relative and uses `/`.
    pub fn matches(&self, path: &str) -> bool {
        self.0.as_ref().is_some_and(|compiled| compiled.set.is_match(path))
    }

    /// The patterns, in their normal form.
    pub fn patterns(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |compiled| &compiled.patterns)
    }

    /// The patterns that are plain paths.
    #[doc(hidden)]
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.patterns()
            .iter()
            .map(String::as_str)
            .filter(|pattern| !pattern.contains(['*', '?', '[', '{']))
    }

    /// Whether there is no pattern.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

/// Adds a pattern, and another for all that lies below what it matches. Returns its normal form.
fn add(builder: &mut GlobSetBuilder, written: &str) -> Result<String, String> {
    let pattern = match written.trim() {
        "." | "./" => "**".to_owned(),
        other => relative_path(other)?,
    };
    if pattern.starts_with('!') {
        return Err("is negated, which is not supported".to_owned());
    } else if pattern.matches('{').count() > MOST_GROUPS {
        return Err(format!("has more than {MOST_GROUPS} groups in braces"));
    }
    for form in [pattern.clone(), format!("{pattern}/**")] {
        let glob = GlobBuilder::new(&form).literal_separator(true).backslash_escape(false).build();
        builder.add(glob.map_err(|error| format!("is not valid: {}", error.kind()))?);
    }
    Ok(pattern)
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns() == other.patterns()
    }
}

impl Eq for Globs {}

impl Serialize for Globs {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.patterns().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut problems = Problems::new();
        let globs = Self::compile(&Vec::deserialize(deserializer)?, "", &mut problems);
        problems.finish("the list of patterns").map_err(serde::de::Error::custom)?;
        Ok(globs)
    }
}
