//! A complete run that is live again, because its merge with the target needs more work.

use super::Ledger;

impl Ledger {
    /// Forgets that the run has ended. The verdict that follows takes back what it had passed.
    pub(crate) fn take_back_the_end(&mut self) {
        self.is_complete = None;
        self.ended_at = None;
        self.result.recheck_refused_at = None;
        self.result.rechecked_by = None;
        self.result.rechecks = Default::default();
        self.judging.take_back_delivery();
    }
}
