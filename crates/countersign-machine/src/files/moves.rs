//! The commands that are about files alone: noting changes, adopting them, and taking them back.

use std::sync::Arc;

use countersign_contract::{Actor, ErrorCode, Independence, Refusal, Role, StepId, choose_from};
use countersign_graph::{Activity, Subject};

use super::{AdoptedFile, Adoption, ChangeSource, FilesVersion};
use crate::moves::out_of_turn;
use crate::transition::Conclusion;
use crate::{Event, Observed, RunState};

impl RunState {
    /// Whether the open directive is one whose holder is expected to change files.
    pub fn awaits_an_author(&self) -> bool {
        self.ending.is_none()
            && self.awaited().is_some_and(|awaited| match awaited.activity {
                Activity::Intake | Activity::Plan | Activity::Execute => true,
                Activity::Repair | Activity::Control | Activity::Deliver => true,
                Activity::Ask => awaited.role == Role::Executor,
                _ => false,
            })
    }

    /// Whose doing the changes are that have been made since the files were last recorded, as far as
    /// someone can tell who neither answers nor claims the directive.
    pub fn source_of_new_changes(&self) -> ChangeSource {
        let is_check = self.awaited().is_some_and(|awaited| awaited.activity == Activity::Check);
        if is_check && self.claim.is_some() {
            return ChangeSource::Check;
        }
        if self.awaits_items() {
            // Its children's work is its own.
            return ChangeSource::Executor;
        }
        // An agent that a driver launches always claims first. Any other may be at work unannounced.
        let may_be_at_work = !self.interrupted && !self.was_last_author_launched();
        if self.awaits_an_author() && (self.claim.is_some() || may_be_at_work) {
            ChangeSource::Executor
        } else {
            ChangeSource::Unknown
        }
    }

    fn was_last_author_launched(&self) -> bool {
        let last_author = self.history.iter().rev().find_map(|entry| match entry.event {
            Event::Planned(_) | Event::Evidence(_) => entry.by.as_ref(),
            _ => None,
        });
        last_author.is_some_and(|author| author.independence() == Independence::Launched)
    }

    /// Records what was observed. A review of files that are no longer the checked ones could only be
    /// void, so the work goes back to its gate before a reviewer spends time on it.
    pub(crate) fn note_files(&self, observed: &Observed) -> Conclusion {
        let subject = match self.awaited() {
            Some(awaited) if awaited.activity == Activity::Review && awaited.waiting.is_none() => {
                awaited.subject.unwrap_or(Subject::Plan)
            }
            _ => return Conclusion::stay([]),
        };
        if subject == Subject::Plan || self.live_claim(observed).is_some() {
            return Conclusion::stay([]);
        }
        self.void_before_review(subject, observed.file_changes()).unwrap_or(Conclusion::stay([]))
    }

    pub(crate) fn adopt(
        &self,
        actor: &Actor,
        files: Vec<AdoptedFile>,
        reason: Option<String>,
    ) -> Result<Conclusion, Refusal> {
        self.require_live()?;
        self.require_user(
            actor,
            "adopt a change",
            "Leave the change as it is, and tell the user of it.",
        )?;
        self.enforce_reason_limit(reason.as_deref())?;
        if files.is_empty() {
            return Ok(Conclusion::stay([]));
        }
        Ok(Conclusion::stay([Event::Adopted(Arc::new(Adoption { files, upstream: None, reason }))]))
    }

    /// The files as they were when `step` was accepted or, with none given, the last step that was.
    pub fn files_when_accepted(&self, step: Option<&StepId>) -> Result<FilesVersion, Refusal> {
        let Some(step) = step else {
            let is_complete = self.ending.as_ref().is_some_and(|ending| ending.is_complete());
            return Ok(if is_complete {
                self.ledger.verified_at()
            } else {
                self.ledger.accepted_at
            });
        };
        let accepted = self.ledger.steps().iter().filter(|record| record.accepted_at.is_some());
        match accepted.clone().find(|record| record.step.id == *step) {
            Some(record) => Ok(record.accepted_at.unwrap_or_default()),
            None => Err(Refusal::new(
                ErrorCode::NotFound,
                format!("the run has accepted no step `{step}`"),
                choose_from(step.as_str(), accepted.map(|record| record.step.id.as_str())),
            )),
        }
    }

    /// Refuses an undo or a redo that `actor` may not make now. Only a user may go back further than
    /// the last accepted step.
    pub fn check_may_undo(
        &self,
        actor: &Actor,
        reaches_accepted_work: bool,
        observed: &Observed,
    ) -> Result<(), Refusal> {
        if self.pins.work_folder.is_none() {
            let hint = "Hand in the earlier text of the artifact again.";
            return Err(out_of_turn(
                "the run has no work folder, so there are no files to undo",
                hint,
            ));
        }
        if self.ending.is_none() && self.cancelling.is_some() {
            return Err(self.ended_refusal());
        }
        if let Some(claim) = self.live_claim(observed)
            && claim.by != *actor.name()
        {
            return Err(claim.refusal());
        }
        let is_at_work = self.awaits_an_author()
            && (actor.may_act_as(Role::Executor) || actor.may_act_as(Role::Planner));
        if reaches_accepted_work || !is_at_work {
            let what = "take back accepted work, or undo while no author has the move";
            self.require_user(actor, what, "Ask the user to do it.")?;
        }
        Ok(())
    }
}
