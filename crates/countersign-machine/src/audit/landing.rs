//! Only verified work lands, a merge brings in only the target's changes, and only a merge reopens a run.

use std::collections::HashSet;
use std::mem::take;

use super::{Auditor, Promise};
use crate::{Event, Landing, LandingStep, TargetMerge};

/// The auditor's own account of a landing.
#[derive(Default)]
pub(super) struct Landings<'a> {
    merging: Option<&'a TargetMerge>,
    /// The files that have changed since that merge was announced, and were not the target's.
    unexplained: HashSet<&'a str>,
    /// A merge is written, and has neither passed its gate nor reopened the run.
    is_unchecked: bool,
    has_conflicts: bool,
    changed_after_merge: bool,
    moving: Option<&'a Landing>,
    has_landed: bool,
    pub has_reopened: bool,
}

impl<'a> Auditor<'a> {
    /// Notes what any other event means for a landing, before the event is read.
    pub(super) fn watch_landing(&mut self, event: &'a Event) {
        let landings = &mut self.landings;
        match event {
            Event::Files(changes) if landings.merging.is_some() => {
                landings.unexplained.extend(changes.iter().map(|change| change.path.as_str()));
            }
            Event::Files(_) => landings.changed_after_merge = true,
            Event::Adopted(adoption) if self.end.is_some() && adoption.upstream.is_some() => {
                for file in &adoption.files {
                    landings.unexplained.remove(file.path.as_str());
                }
                // The run may be reopened, and is then judged from this starting point.
                self.adopt(adoption);
            }
            Event::Rechecking { .. } => {
                landings.merging = None;
                landings.is_unchecked = false;
            }
            Event::Rechecked { renewed: true } if landings.is_unchecked => {
                landings.is_unchecked = false;
                if !landings.has_conflicts && !landings.changed_after_merge {
                    // A clean merge keeps the review.
                    take(&mut self.files.since_verified);
                } else if landings.has_conflicts {
                    self.breach(Promise::IndependentReview, "a conflict is settled with no review");
                }
            }
            _ => {}
        }
    }

    pub(super) fn read_landing(&mut self, step: &'a LandingStep) {
        if !self.has_ended_complete() {
            return self.breach(Promise::ComputedOutcome, "a run that is not complete lands");
        }
        if self.landings.has_landed {
            self.breach(Promise::ImmutableRecord, "a run that has landed lands again");
        }
        match step {
            LandingStep::Relocated(worktree) => self.require_lander(worktree.target.as_deref()),
            LandingStep::Merging(merge) => {
                self.require_lander(Some(&merge.branch));
                if !self.landings.is_unchecked {
                    self.require_verified_files("a merge begins");
                    self.landings.changed_after_merge = false;
                }
                self.landings.merging = Some(merge);
                self.landings.unexplained.clear();
            }
            LandingStep::Merged(merge) => self.finish_merge(merge),
            LandingStep::Reopened => {
                if !take(&mut self.landings.is_unchecked) {
                    self.breach(Promise::ImmutableRecord, "the run is reopened with no merge");
                }
                self.gates.reset_result();
                self.landings.has_reopened = true;
                self.end = None;
            }
            LandingStep::Moving(landing) => {
                self.require_lander(Some(&landing.into));
                if self.landings.is_unchecked || self.landings.merging.is_some() {
                    self.breach(Promise::BoundToContent, "a merge lands without passing its gate");
                }
                self.landings.moving = Some(landing);
            }
            LandingStep::Landed(landing) => {
                if self.landings.moving.take() != Some(landing) {
                    self.breach(Promise::BoundToContent, "a commit lands that was not announced");
                }
                self.landings.has_landed = landing.stopped_at.is_none();
            }
        }
    }

    fn finish_merge(&mut self, merge: &'a TargetMerge) {
        if self.landings.merging.take() != Some(merge) {
            self.breach(Promise::BoundToContent, "a merge is made that was not announced");
        }
        // After a conflict the whole work is reviewed again, so it does not matter what changed.
        self.landings.has_conflicts = !merge.conflicts.is_empty();
        let unexplained = take(&mut self.landings.unexplained).into_iter().min();
        if let Some(path) = unexplained
            && !self.landings.has_conflicts
        {
            let detail = format!("a merge changes `{path}`, which the target did not");
            self.breach(Promise::BoundToContent, detail);
        }
        self.landings.is_unchecked = true;
        self.begin_gate_after_end();
    }

    /// A landing is a user's move, or the engine's for a child on the branch that it started from.
    fn require_lander(&mut self, into: Option<&str>) {
        let own_target =
            self.pins.start_notes.worktree.as_ref().and_then(|it| it.target.as_deref());
        let is_the_engines =
            self.by.is_none() && self.pins.parent.is_some() && into.is_some() && into == own_target;
        if !is_the_engines {
            self.require_user("lands the run");
        }
    }
}
