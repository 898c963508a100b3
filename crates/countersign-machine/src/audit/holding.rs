//! A plan or a review that is said to hold still, so that nobody is asked for a new one.

use std::collections::HashSet;
use std::mem::take;

use countersign_contract::StepId;

use super::steps::Progress;
use super::{Auditor, Promise};

impl<'a> Auditor<'a> {
    pub(super) fn keep_plan(&mut self, dropped: &[StepId]) {
        if !take(&mut self.work.was_planned_before_amendment) {
            self.breach(
                Promise::PinnedFlow,
                "a plan is kept with no amendment that put it in doubt",
            );
        }
        let dropped: HashSet<&StepId> = dropped.iter().collect();
        let (mut kept, mut authors) = (Vec::new(), HashSet::new());
        for state in self.work.take_unfinished() {
            let covers = &state.step.covers;
            if !dropped.contains(&state.step.id) {
                kept.push(state);
                continue;
            }
            if covers.is_empty() || covers.iter().any(|id| self.work.criteria.contains_key(id)) {
                let detail =
                    format!("the step `{}` is dropped, and still has a purpose", state.step.id);
                self.breach(Promise::ImmutableRecord, detail);
            }
            authors.extend(state.authors);
        }
        let steps: Vec<_> = kept.iter().map(|state| state.step).collect();
        self.check_plan(&steps);
        for mut state in kept {
            state.authors.extend(take(&mut authors));
            state.reviewed_after = None;
            self.work.push(state);
        }
        self.work.is_planned = true;
        self.work.plan_holds = true;
    }

    pub(super) fn keep_review(&mut self) {
        let Some(state) = self.work.current() else { return };
        let fault = match state.reviewed_after {
            None => Some("it has passed none on this evidence".to_owned()),
            Some(_) if !self.shape().final_review => Some("no final review follows".to_owned()),
            Some(changes) => {
                let changed =
                    state.own_files.iter().find(|path| self.files.has_changed_after(path, changes));
                changed.map(|path| format!("`{path}` has changed since"))
            }
        };
        if let Some(fault) = fault {
            let detail = format!("the step `{}` keeps its review, although {fault}", state.step.id);
            self.breach(Promise::BoundToContent, detail);
        }
        if let Some(state) = self.work.current_mut()
            && state.progress == Progress::Checked
        {
            state.progress = Progress::Reviewed;
        }
    }
}
