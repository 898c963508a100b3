//! Which entries of a folder are tracked, and which are ignored.

use std::io;

use countersign_contract::file_name;
use countersign_engine::host::work::{ContentKind, Coverage};

use super::{Cover, Entry, Found, IgnoreRules, Visit, Walk, has_at_or_below};
use crate::folder::conventions;
use crate::folder::listing::{Basis, Listing, Reason};
use crate::folder::rules;
use crate::repository::TreeEntry;
use crate::{files, names};

/// A larger `.gitignore` is not applied, which can only bring more files in.
const MOST_RULE_BYTES: usize = 1 << 20;

/// A name that only a pattern for everything in a folder matches.
const ANY_NAME: &str = "\u{1}\u{1}\u{1}\u{1}\u{1}\u{1}\u{1}";

impl Walk<'_> {
    /// Outside git, adds the folder's own `.gitignore` to its rules.
    pub(super) fn add_ignore_file(
        &self,
        visit: &mut Visit,
        entries: &[Entry],
        found: &mut Found,
    ) -> io::Result<()> {
        let (IgnoreRules::Files { current, starting }, Cover::Usual) =
            (&mut visit.rules, visit.cover)
        else {
            return Ok(());
        };
        let file = names::join(&visit.path, ".gitignore".as_ref());
        let mut now = None;
        if let Ok(index) = entries.binary_search_by(|entry| entry.path.cmp(&file))
            && let Some(bytes) =
                files::read_regular(&entries[index].inner.path(), MOST_RULE_BYTES + 1)?
            && bytes.len() <= MOST_RULE_BYTES
        {
            now = Some(String::from_utf8_lossy(&bytes).into_owned());
        }
        let then = match self.basis {
            Basis::IgnoreFiles { starting_rules: Some(rules) }
            | Basis::Format1 { starting_rules: Some(rules) } => rules.get(&file),
            _ => now.as_ref(),
        };
        if let Some(text) = &now {
            let patterns = rules::compile(text);
            if then == Some(text) {
                starting.add(&visit.path, patterns.clone());
            }
            current.add(&visit.path, patterns);
        }
        if let Some(text) = then
            && then != now.as_ref()
        {
            starting.add(&visit.path, rules::compile(text));
        }
        found.listing.rules.extend(now.map(|text| (file, text)));
        Ok(())
    }

    /// Finds out which entries are tracked, and which of the others are ignored.
    pub(super) fn find_reasons(&self, visit: &Visit, entries: &mut [Entry]) -> io::Result<()> {
        if visit.reason.is_some() {
            return Ok(());
        }
        match &visit.rules {
            IgnoreRules::Files { current, starting } => {
                for Entry { path, is_folder, reason, .. } in entries {
                    if let Basis::Archive { tracked } = self.basis
                        && has_at_or_below(tracked, path)
                    {
                        *reason = Reason::Tracked;
                    } else if current.ignore(path, *is_folder) && starting.ignore(path, *is_folder)
                    {
                        *reason = Reason::Ignored;
                    }
                }
            }
            IgnoreRules::Git(checkout) => {
                let prefix = names::join(&visit.path, "".as_ref());
                let mut tracked = checkout.index.starting_with(&prefix);
                let mut untracked = Vec::new();
                for entry in entries {
                    // Both lists are in order, so what has been passed is not searched again.
                    tracked = skip_to(tracked, &entry.path);
                    let is_tracked = match tracked.first() {
                        Some(first) if first.path == entry.path => {
                            !entry.is_folder || first.kind == ContentKind::Submodule
                        }
                        _ if entry.is_folder => {
                            !checkout.index.starting_with(&format!("{}/", entry.path)).is_empty()
                        }
                        _ => false,
                    };
                    if is_tracked {
                        entry.reason = Reason::Tracked;
                    } else {
                        untracked.push(entry);
                    }
                }
                let paths: Vec<&str> = untracked.iter().map(|entry| entry.path.as_str()).collect();
                let ignored = checkout.ignores(&paths)?;
                for (entry, is_ignored) in untracked.into_iter().zip(ignored) {
                    if is_ignored {
                        entry.reason = Reason::Ignored;
                    }
                }
            }
        }
        Ok(())
    }

    /// `dist/*` is as good as `dist`: either would leave a named folder with nothing in it.
    pub(super) fn hides_everything(&self, visit: &Visit) -> io::Result<bool> {
        let any = names::join(&visit.path, ANY_NAME.as_ref());
        if visit.cover != Cover::Usual || self.coverage.leave_out.matches(&any) {
            return Ok(true);
        }
        Ok(match &visit.rules {
            IgnoreRules::Git(checkout) => checkout.ignores(&[&any])? == [true],
            IgnoreRules::Files { current, starting } => {
                current.ignore(&any, false) && starting.ignore(&any, false)
            }
        })
    }
}

pub(super) fn note_ignored(
    visit: &Visit,
    entries: &[Entry],
    coverage: &Coverage<'_>,
    listing: &mut Listing,
) {
    listing.folders.push((visit.place.clone(), visit.stat));
    let is_ignored = |entry: &Entry| entry.reason == Reason::Ignored;
    // A folder can ignore itself, with `*` in its own `.gitignore`.
    if !visit.path.is_empty()
        && entries.iter().all(is_ignored)
        && entries.iter().any(|entry| file_name(&entry.path) == ".gitignore")
    {
        return listing.ignored.push(format!("{}/", visit.path));
    }
    // Installed packages decide what the tests show, so leaving them out must not hide edits to them.
    let holds_left_out_packages = |entry: &Entry| {
        entry.is_folder
            && conventions::is_dependency_folder(file_name(&entry.path))
            && super::leaves_out_folder(coverage, &entry.path)
    };
    for entry in entries.iter().filter(|entry| is_ignored(entry) || holds_left_out_packages(entry))
    {
        listing.ignored.push(format!("{}{}", entry.path, if entry.is_folder { "/" } else { "" }));
    }
}

/// Drops the entries that come before `path`. Most often that is one.
fn skip_to<'t>(entries: &'t [TreeEntry], path: &str) -> &'t [TreeEntry] {
    match entries {
        [_, next, ..] if next.path == path => &entries[1..],
        _ => &entries[entries.partition_point(|entry| entry.path.as_str() < path)..],
    }
}
