//! A run that has been worked out, but has no id yet.

use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use countersign_contract::{ContractDraft, Digest, Limits, Mode, PlanDetails, RunId};
use countersign_graph::Flow;
use countersign_machine::{
    Change, Config, Observed, Parent, Pins, RecordFormat, RunState, Start, SuppliedPlan,
};

use super::naming::name_for;
use crate::exam::ExamAtStart;
use crate::files::FilesAtStart;
use crate::secrets::RealCommands;
use crate::{Result, StartOptions};

/// How long a detached job has to report, unless its start says otherwise.
const JOB_CLAIM: Duration = Duration::from_secs(3600);

pub(crate) struct NewRun {
    pub(super) flow: Flow,
    pub(super) contract: ContractDraft,
    pub options: StartOptions,
    /// With its commands masked.
    pub(super) config: Arc<Config>,
    pub(super) real_commands: RealCommands,
    pub(super) work_folder: Option<Utf8PathBuf>,
    pub(super) owner: Option<String>,
    pub(super) parent: Option<Parent>,
    pub(super) parent_mode: Option<Mode>,
    /// The run that this one continues.
    pub(super) earlier: Option<RunState>,
    pub(super) files: Option<FilesAtStart>,
    pub(super) exam: Option<ExamAtStart>,
    pub(super) observed: Observed,
}

impl NewRun {
    /// Has the machine start the run as `id`. Nothing is stored.
    pub fn begin(&self, id: &RunId) -> Result<(RunState, Change)> {
        let options = &self.options;
        let pins = Pins {
            format: self.files.as_ref().map_or(RecordFormat::CURRENT, |files| files.format),
            run: id.clone(),
            flow: self.flow.clone(),
            config: self.config.clone(),
            work_folder: self.work_folder.clone(),
            starting_files: self.files.as_ref().map(|files| files.id),
            start_notes: self.files.as_ref().map(|files| files.notes.clone()).unwrap_or_default(),
            asks_examiner: self.work_folder.is_some()
                && self.exam.is_none()
                && options.item.is_none()
                && (options.asks_examiner || self.config.agents.examiner.is_some()),
            owner: self.owner.clone(),
            controller: options.controller.clone(),
            parent: self.parent.clone(),
            draft: None,
            jobs: self.jobs(),
            plan_details: self.plan_details(),
        };
        let start = Start {
            pins,
            by: options.by.clone(),
            contract: self.contract.clone(),
            mode: options.mode,
            parent_mode: self.parent_mode,
            plan: options.plan.clone().map(|plan| SuppliedPlan {
                title: plan.title,
                steps: plan.steps,
                ticked: plan.ticked,
            }),
            from: self.earlier.as_ref(),
            exam: self.exam.as_ref().map(|supplied| supplied.exam.clone()),
            job_claim: options.job_claim.unwrap_or(JOB_CLAIM).into(),
        };
        Ok(RunState::start(start, &self.observed)?)
    }

    fn plan_details(&self) -> PlanDetails {
        match (&self.options.item, &self.options.plan, &self.earlier) {
            (Some(item), ..) => item.details.clone(),
            (None, Some(plan), _) => plan.details.clone(),
            (None, None, Some(earlier)) => earlier.pins().plan_details.clone(),
            (None, None, None) => PlanDetails::default(),
        }
    }

    /// A run goes on with the jobs of the one that it continues, unless that only needs mending.
    fn jobs(&self) -> Option<usize> {
        match &self.earlier {
            Some(earlier) if earlier.ending().is_some_and(|ending| ending.is_complete()) => None,
            Some(earlier) => self.options.jobs.or(earlier.pins().jobs),
            None => self.options.jobs,
        }
    }

    /// Says whether the machine would refuse to start it.
    pub(super) fn check(&self) -> Result<()> {
        self.begin(&self.name().parse()?)?;
        Ok(())
    }

    /// The idempotency key, which one owner cannot use to reach another's run.
    pub(super) fn key(&self) -> Option<String> {
        let key = self.options.key.as_deref()?;
        let owner = self.owner.as_deref().unwrap_or_default();
        let parent = self.options.parent.as_ref().map_or("", RunId::as_str);
        Some(Digest::of_parts([owner, parent, key]).to_string())
    }

    /// Identifies this call among a parent's links.
    pub fn request(&self) -> Digest {
        match self.key() {
            Some(key) => Digest::of(key),
            None => Digest::of(format!("{}\n{:?}", self.flow.name(), self.contract)),
        }
    }

    pub fn parent(&self) -> Option<&Parent> {
        self.parent.as_ref()
    }

    pub fn limits(&self) -> &Limits {
        &self.config.limits
    }

    /// The run's id without a suffix.
    pub fn name(&self) -> String {
        let plan_title = self.options.plan.as_ref().and_then(|plan| plan.title.as_deref());
        let earlier_contract =
            self.earlier.as_ref().and_then(|earlier| earlier.ledger().contract());
        let earlier_goal = earlier_contract.map(|contract| contract.goal());
        let title = self.contract.goal.as_deref().or(plan_title).or(earlier_goal);
        name_for(title.into_iter().chain([self.flow.name()]), self.observed.now)
    }
}
