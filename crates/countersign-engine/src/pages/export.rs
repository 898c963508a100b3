//! Writing a run's pages into a folder of the caller's choice.

use std::path::Path;

use camino::Utf8Path;
use countersign_contract::ErrorCode;
use countersign_text::Storage;

use crate::host::utf8;
use crate::host::work::WorkFolder;
use crate::{Error, Result, Run};

/// Pages.
impl Run {
    /// Writes the run's pages into `folder` from the record, and returns how many. Given the folder
    /// of its own pages, this rebuilds them. It overwrites nothing but an earlier export of the same run.
    pub fn export(&self, folder: impl AsRef<Path>) -> Result<usize> {
        let (folder, pages) = (utf8(folder.as_ref())?, self.pages()?);
        let cannot = |error: std::io::Error| Error::io(format_args!("write to `{folder}`"), &error);
        let absolute = camino::absolute_utf8(folder).map_err(cannot)?;
        if !self.keeps_pages_in(&absolute)
            && let Ok(existing) = self.engine.host().work_folders.open(&absolute)
            && !self.was_exported_to(&*existing, &pages)
            && let Some((path, _)) = pages.iter().find(|page| would_overwrite(&*existing, page))
        {
            let message = format!("`{folder}` already holds a `{path}` that is not this run's");
            let hint = "Export to a new or empty folder.";
            return Err(Error::new(ErrorCode::InvalidInput, message, hint));
        }
        self.engine.host().pages.write(&absolute, &pages).map_err(cannot)?;
        Ok(pages.len())
    }

    fn keeps_pages_in(&self, folder: &Utf8Path) -> bool {
        let Storage::Folder { workspace, .. } = &*self.open.storage else { return false };
        folder.canonicalize_utf8().is_ok_and(|real| real == *workspace)
    }

    /// In every layout the first page begins by naming its run, and that much of it never changes.
    fn was_exported_to(&self, folder: &dyn WorkFolder, pages: &[(String, String)]) -> bool {
        let Some((path, text)) = pages.first() else { return false };
        let Some(named_at) = text.find(self.id().as_str()) else { return false };
        let Some(to_line_end) = text[named_at..].find('\n') else { return false };
        let opening = &text.as_bytes()[..=named_at + to_line_end];
        matches!(folder.read(path, opening.len()), Ok(Some(found)) if found == opening)
    }
}

fn would_overwrite(folder: &dyn WorkFolder, (path, text): &(String, String)) -> bool {
    matches!(folder.read(path, text.len() + 1), Ok(Some(found)) if found != text.as_bytes())
}
