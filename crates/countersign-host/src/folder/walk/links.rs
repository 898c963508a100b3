//! Watched files behind links.

use std::io;
use std::path::Path;

use super::{Cover, Found, Visit, Walk};
use crate::folder::listing::Reason;
use crate::folder::stat::FileStat;

/// The name, below a watched link, that the file which it leads to is listed by.
const LINK_TARGET: &str = "(target)";

impl Walk<'_> {
    /// Lists the watched files behind a link, since its own digest says nothing of their contents.
    pub(super) fn follow_link(
        &self,
        visit: &Visit,
        path: &str,
        link: &Path,
        found: &mut Found,
    ) -> io::Result<()> {
        let (is_watched, may_hold_watched) = (self.watch.covers(path), self.watch.follows(path));
        if !is_watched && !may_hold_watched {
            return Ok(());
        }
        let Ok(place) = link.canonicalize() else { return Ok(()) };
        let metadata = place.metadata()?;
        if self.folder.is_within_private(&place) {
            return Ok(());
        }
        if metadata.is_file() && is_watched {
            let path = format!("{path}/{LINK_TARGET}");
            return self.add_file(visit, path, || place, &metadata, Reason::BehindLink, found);
        }
        let links_from = [visit.links_from.as_slice(), std::slice::from_ref(&visit.place)].concat();
        let is_circle = links_from.iter().any(|from| from.starts_with(&place));
        if metadata.is_dir() && may_hold_watched && !is_circle {
            found.subfolders.push(Visit {
                path: path.to_owned(),
                place,
                stat: FileStat::of(&metadata),
                cover: Cover::OnlyAskedFor,
                reason: Some(Reason::BehindLink),
                rules: visit.rules.clone(),
                links_from,
            });
        }
        Ok(())
    }
}
