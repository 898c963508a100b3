//! The engine's own pending work: checks, released dependencies, time-outs, a cancel, and the end.

use std::collections::BTreeSet;

use countersign_contract::{ErrorCode, Role, RunId};
use countersign_graph::Activity;
use countersign_machine::{Awaited, Command, DependencySeen, Ticket, Waiting};
use countersign_text::View;

use crate::commit::Intent;
use crate::family::{Damaged, children_of, note_lacking};
use crate::files::{Attribution, Need, Neighbours, Observation};
use crate::host::work::CacheUse;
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
        self.with_loaded(|loaded| self.check_revision(&loaded.state))?;
        if self.travels()? {
            // A cancel needs no files, so it must not wait for a commit or a setup.
            if self.with_state(|state| state.cancelling().is_none())? {
                self.bring_files_here()?;
            }
        } else if self
            .with_state(|state| state.worktree().is_some() && state.landing().is_none())?
        {
            self.restore_worktree()?;
        }
        self.unconditional().settle_and_prepare()?;
        self.write_missing_pages()
    }

    /// Follows the stored move that led to `view` with the engine's own work, and returns the view after that.
    pub(crate) fn then_settle(&self, view: View) -> View {
        if view.work_folder().is_some() {
            self.finish_undo_quietly();
        }
        let is_engines_turn = view.directive.as_ref().is_some_and(|next| next.role == Role::Engine);
        let is_planning = view.directive.as_ref().is_some_and(|next| next.role == Role::Planner);
        let may_lack_baselines = is_planning && view.work_folder().is_some();
        if self.defers_checks || !(is_engines_turn || may_lack_baselines) {
            return view;
        }
        self.settle_quietly();
        let Ok(mut next) = self.view() else { return view };
        next.replayed = view.replayed;
        next
    }

    /// The move itself is stored, so a failure after it must not read as a refusal. The view then
    /// shows the engine's directive, and `advance` reports the cause.
    pub(crate) fn settle_quietly(&self) {
        if let Err(error) = self.unconditional().settle_and_prepare() {
            tracing::warn!(run = %self.id(), %error, "the engine's next move is left pending");
        }
    }

    /// Writes the undo that a stored reply asked for. After a failure, the engine's next move tries again.
    fn finish_undo_quietly(&self) {
        if let Err(error) = self.finish_undo() {
            tracing::warn!(run = %self.id(), %error, "an undo is left unfinished");
        }
    }

    /// Settles, and then takes the baselines ahead of the plan, so that the planner is told what fails.
    fn settle_and_prepare(&self) -> Result<()> {
        self.settle()?;
        let is_unclaimed = self.with_state(|state| state.claim().is_none())?;
        if is_unclaimed && self.could_take_baselines()? {
            self.bring_files_here()?;
            self.take_baselines(&self.stop)?;
        }
        Ok(())
    }

    /// Makes the engine's moves until the run awaits someone or something else.
    pub(crate) fn settle(&self) -> Result<()> {
        if self.pins_and_start()?.0.work_folder.is_some() {
            self.restore_worktree_if_awaited()?;
            self.finish_undo()?;
        }
        while !self.stop.is_stopped()
            && let Some((awaited, ticket)) = self.engines_move()?
        {
            if awaited.role == Role::Engine && awaited.waiting != Some(Waiting::Cancel) {
                self.bring_files_here()?;
            }
            if awaited.activity == Activity::Check {
                let checked = match awaited.waiting {
                    Some(Waiting::Baseline) => self.take_baselines_under_claim(ticket),
                    _ => self.run_gate(ticket),
                };
                match checked {
                    Ok(()) => continue,
                    Err(error) if error.code() == ErrorCode::Claimed => break,
                    Err(error) if error.means_run_moved_on() => continue,
                    Err(error) => return Err(error),
                }
            }
            if awaited.waiting == Some(Waiting::Items) {
                break;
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

    /// The open directive, if it is the engine's own or its time has run out.
    fn engines_move(&self) -> Result<Option<(Awaited, Ticket)>> {
        let now = self.engine.parts().clock.now();
        self.with_state(|state| {
            let awaited = state.awaited()?;
            let is_overdue = state.deadline().is_some_and(|deadline| deadline <= now);
            if awaited.role == Role::Engine || is_overdue {
                Some((awaited, state.ticket()))
            } else {
                None
            }
        })
    }

    /// Tells the run what has become of other runs and of the time, and says whether it has changed.
    pub(crate) fn advance_once(&self) -> Result<bool> {
        let (revision, waiting, children, pending) = self.with_state(|state| {
            let waiting = state.awaited().and_then(|awaited| awaited.waiting);
            let pending: Vec<RunId> = state.ledger().pending_dependencies().cloned().collect();
            (state.revision(), waiting, children_of(state), pending)
        })?;
        let children = match waiting {
            Some(Waiting::Cancel) => self.engine.read_children(children, Damaged::IsOver)?,
            _ => self.engine.read_children(children, Damaged::MayBeLive)?,
        };
        let dependencies = match waiting {
            Some(Waiting::Dependencies) => self.engine.see_dependencies(pending)?,
            _ => Vec::new(),
        };
        let neighbours = Neighbours::of(self)?;
        let view = self.commit(|loaded| {
            if loaded.state.revision() != revision {
                // Someone else has moved the run meanwhile, so what was read may be beside the point.
                return Ok(Intent::AlreadyDone);
            }
            let mut observed = self.observe(&loaded.state);
            observed.live_children = Some(children.live.clone());
            observed.children.clone_from(&children.reports);
            observed.dependencies = dependencies.clone();
            let is_handed_over =
                dependencies.iter().any(|seen| matches!(seen, DependencySeen::Accepted(_)));
            let may_end = waiting == Some(Waiting::End) && children.live.is_empty();
            let mut files = None;
            if is_handed_over || may_end {
                let scanned =
                    self.scan(loaded, &BTreeSet::new(), Need::Required, CacheUse::Read)?;
                note_lacking(&mut observed.dependencies, &loaded.state, scanned.as_ref())?;
                if let Some(scanned) = scanned {
                    files = Some(scanned.observe(
                        &loaded.state,
                        &Attribution::by_onlooker(&loaded.state, &neighbours),
                    )?);
                }
            }
            Ok(Observation::intent(files, Command::Advance, observed))
        })?;
        Ok(view.revision != revision)
    }
}
