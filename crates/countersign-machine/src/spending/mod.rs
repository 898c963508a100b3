//! What a run's calls on agents have taken, and the caps on that.
//!
//! A budget bounds the moves of a flow, and the machine enforces it. A cap bounds calls, which only a
//! driver makes, so the driver enforces it. An *allowance* is what the caps permit since the run
//! started, or since a user last renewed it.

mod caps;
mod facts;

use countersign_contract::{Actor, Refusal};

pub use self::caps::{ReachedCap, SpendCaps};
pub use self::facts::{CallEnd, CallRecord, Spent};
use crate::transition::Conclusion;
use crate::{Event, RunState};

/// The running totals of a run.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Spending {
    own: Spent,
    /// What the run and its descendants had spent when the allowance was last renewed.
    at_renewal: Spent,
    /// The calls since then that count against the default cap.
    launches: u64,
    is_capped: bool,
}

impl Spending {
    pub fn record(&mut self, event: &Event) {
        match event {
            Event::Called(call) => {
                self.own += Spent::from(&**call);
                self.is_capped = false;
                // Waiting out an outage takes many launches that cost nothing, and has a limit of its own.
                let was_free = call.end == CallEnd::Failed && call.reported.is_nothing();
                if call.launched && !was_free {
                    self.launches += 1;
                }
            }
            Event::AllowanceRenewed(spent) => {
                self.at_renewal = **spent;
                self.launches = 0;
                self.is_capped = false;
            }
            Event::Capped => self.is_capped = true,
            Event::Repinned { .. } => self.is_capped = false,
            _ => {}
        }
    }
}

impl RunState {
    /// What its own calls on agents have taken.
    pub fn spent(&self) -> Spent {
        self.spending.own
    }

    /// Whether a driver has stopped at one of its caps, and nothing has let it go on since.
    pub fn is_capped(&self) -> bool {
        self.spending.is_capped
    }

    /// The configured cap that the run has reached, when its descendants have spent `by_descendants`.
    pub fn reached_cap(&self, by_descendants: Spent) -> Option<ReachedCap> {
        let mut all = self.spending.own;
        all += by_descendants;
        self.config.spend.reached(&all, &self.spending.at_renewal)
    }

    /// The default cap on the run's own launches, if it applies and is reached.
    pub fn reached_default_cap(&self) -> Option<ReachedCap> {
        let most = SpendCaps::default_launches(self.ledger.steps().len());
        if self.config.spend.max_calls.is_none() && self.spending.launches >= most {
            Some(ReachedCap::DefaultCalls { most })
        } else {
            None
        }
    }

    pub(crate) fn renew_allowance(
        &self,
        actor: &Actor,
        by_descendants: Spent,
    ) -> Result<Conclusion, Refusal> {
        self.require_user(actor, "give a run a fresh allowance", "Ask the user to do it.")?;
        // Otherwise a run that is resumed often would never stop at a cap.
        if !self.is_capped() {
            return Ok(Conclusion::stay([]));
        }
        let mut all = self.spending.own;
        all += by_descendants;
        Ok(Conclusion::stay([Event::AllowanceRenewed(all.into())]))
    }
}
