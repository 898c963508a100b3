//! Report folders and scratch copies on this machine's disk.

mod copy;
mod places;
mod reports;

use std::io;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use countersign_engine::host::scratch::{CopyPlan, ReportFolder, ScratchCopy, ScratchSpace};

use self::copy::LocalCopy;
pub(crate) use self::places::Root;
use self::reports::LocalReports;

/// Scratch space in `$COUNTERSIGN_SCRATCH` or, without that, in the user's cache folder or the
/// temporary folder.
#[derive(Debug, Clone)]
pub(crate) struct LocalScratch {
    store_folder: Option<Utf8PathBuf>,
}

impl LocalScratch {
    /// Scratch space whose copies leave the file store at `store_folder` out.
    pub fn new(store_folder: Option<Utf8PathBuf>) -> Self {
        Self { store_folder }
    }
}

impl ScratchSpace for LocalScratch {
    fn report_folder(&self, work_folder: &Utf8Path) -> io::Result<Box<dyn ReportFolder>> {
        let place = Root::outside(work_folder)?.place_for_reports()?;
        Ok(Box::new(LocalReports::new(place)))
    }

    fn copy(&self, plan: &CopyPlan<'_>) -> io::Result<Box<dyn ScratchCopy>> {
        let place = Root::outside(plan.original)?.place_for_copy(plan.original)?;
        Ok(Box::new(LocalCopy::make(place, plan, self.store_folder.as_deref())?))
    }

    fn prune(&self, age: Duration) -> io::Result<()> {
        Root::existing().iter().try_for_each(|root| root.trim_caches(age))
    }
}
