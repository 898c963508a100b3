//! The engine's own pending work: checks, released dependencies, time-outs, a cancel, and the end.

use std::collections::BTreeSet;

use countersign_contract::{ErrorCode, Role};
use countersign_graph::Activity;
use countersign_machine::{Command, DependencySeen, Waiting};
use countersign_text::View;

use crate::commit::Prepared;
use crate::family::{children_of, note_lacking};
use crate::{Result, Run};

/// The engine's own moves.
impl Run {
    /// Does the engine's pending work: checks that were interrupted or deferred, dependencies that were
    /// accepted, waits that timed out, jobs that were lost, and a cancel that is unfinished.
    ///
    /// Nothing happens to a stored run until someone calls this or makes a move. Checks that
    /// another live process holds are left to it.
    pub fn advance(&self) -> Result<View> {
        let _span = tracing::info_span!("advance", run = %self.id()).entered();
        self.peek(|state| {
            self.check_revision(state).map_err(|error| error.with_current(self.view_of(state)))
        })??;
        let run = self.unconditional();
        run.settle()?;
        // This also writes any page that a killed process left out.
        let mut view = run.change(|_| Ok(None))?;
        view.replayed = false;
        Ok(view)
    }

    /// Follows a stored move with the engine's own work.
    pub(crate) fn then_settle(&self, view: View) -> Result<View> {
        if self.defers
            || view.directive.as_ref().is_none_or(|directive| directive.role != Role::Engine)
        {
            return Ok(view);
        }
        self.settle_quietly();
        let replayed = view.replayed;
        let mut next = self.view().unwrap_or(view);
        next.replayed = replayed;
        Ok(next)
    }

    /// The move itself is stored, so a failure after it must not read as a refusal. The view then
    /// shows the engine's directive, and `advance` reports the cause.
    pub(crate) fn settle_quietly(&self) {
        if let Err(error) = self.unconditional().settle() {
            tracing::warn!(run = %self.id(), %error, "the engine's next move is left pending");
        }
    }

    pub(crate) fn settle(&self) -> Result<()> {
        while !self.stop.is_stopped() {
            let now = self.engine.parts().clock.now();
            let (awaited, ticket, is_due) = self.peek(|state| {
                (
                    state.awaited(),
                    state.ticket(),
                    state.deadline().is_some_and(|deadline| deadline <= now),
                )
            })?;
            let Some(awaited) = awaited.filter(|awaited| awaited.role == Role::Engine || is_due)
            else {
                break;
            };
            if awaited.activity == Activity::Check {
                match self.pass_gate(ticket) {
                    Err(error) if error.code() == ErrorCode::Claimed => break,
                    Err(error)
                        if !matches!(
                            error.code(),
                            ErrorCode::TicketConflict | ErrorCode::Ended
                        ) =>
                    {
                        return Err(error);
                    }
                    _ => continue,
                }
            }
            if awaited.waiting == Some(Waiting::Cancel) {
                self.cancel_descendants()?;
            }
            if !self.advance_once()? {
                break;
            }
        }
        Ok(())
    }

    /// Tells the run what has become of other runs and of the time, and says whether to look again.
    pub(crate) fn advance_once(&self) -> Result<bool> {
        let (revision, waiting, children, dependencies) = self.peek(|state| {
            let waiting = state.awaited().and_then(|awaited| awaited.waiting);
            (
                state.revision(),
                waiting,
                children_of(state),
                state.ledger().pending_dependencies().cloned().collect(),
            )
        })?;
        let live_children = self.engine.live_among(children, waiting == Some(Waiting::Cancel))?;
        let dependencies = if waiting == Some(Waiting::Dependencies) {
            self.engine.see_dependencies(dependencies)?
        } else {
            Vec::new()
        };
        let view = self.change(|loaded| {
            if loaded.state.revision() != revision {
                return Ok(None);
            }
            let mut observed = self.observe(&loaded.state);
            observed.dependencies = dependencies.clone();
            if dependencies.iter().any(|seen| matches!(seen, DependencySeen::Accepted(_))) {
                let look =
                    self.look(&*self.engine.parts().reading_host, loaded, BTreeSet::new(), &[])?;
                note_lacking(&mut observed.dependencies, &look.files);
                observed.files = Some(look.seen);
            } else if waiting == Some(Waiting::End) && live_children.is_empty() {
                observed.files = self.glance(loaded, BTreeSet::new())?;
            }
            observed.live_children = Some(live_children.clone());
            Ok(Prepared::new(Command::Advance, observed))
        })?;
        Ok(view.revision != revision)
    }
}
