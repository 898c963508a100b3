//! The start of a run: its pins, and as much of the contract and the plan as the starter gave.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use countersign_contract::{
    Actor, Contract, ContractDraft, CriterionDraft, CriterionId, ErrorCode, Mode, NextAction,
    Period, Problems, Refusal, RunId, Status, Step, StepId, Writer,
};
use countersign_graph::{Exit, PlanSource};

use crate::transition::{Conclusion, Transition};
use crate::{
    Adoption, Change, Claim, Event, Exam, FileChange, FilesVersion, Inheritance, InheritedStep,
    Observed, Pins, PlanVersion, RunState,
};

/// Everything that a run starts from.
#[derive(Debug, Clone)]
pub struct Start<'a> {
    /// What it fixes. The start writes out its budgets, and sets its draft.
    pub pins: Pins,
    /// Who starts it. An agent can only tighten the owner's defaults. `None` is the owner's own program.
    pub by: Option<Actor>,
    /// The contract, or the part of it that is known.
    pub contract: ContractDraft,
    /// The mode that the starter asks for.
    pub mode: Option<Mode>,
    /// The parent's mode, which is used if neither the starter nor the configuration names one.
    pub parent_mode: Option<Mode>,
    /// The caller's own plan.
    pub plan: Option<SuppliedPlan>,
    /// A run that has ended. If that was short of `complete`, its accepted steps are inherited.
    /// Otherwise the contract must gain a criterion, and all of it is owed again.
    pub from: Option<&'a RunState>,
    /// The exam that the starter supplies, or that a continued run had.
    pub exam: Option<Exam>,
    /// For a flow that mirrors a detached job: how long the job's first claim lasts.
    pub job_claim: Period,
}

/// A plan that came with the start.
#[derive(Debug, Clone, Default)]
pub struct SuppliedPlan {
    /// Its title, which is the goal if the contract has none.
    pub title: Option<String>,
    /// Its steps. Each that covers no criterion becomes its own.
    pub steps: Vec<Step>,
    /// The steps that the caller has ticked off.
    pub ticked: BTreeSet<StepId>,
}

impl RunState {
    /// Starts a run, and returns it with its first change.
    pub fn start(start: Start<'_>, observed: &Observed) -> Result<(Self, Change), Refusal> {
        let Start {
            mut pins,
            by,
            contract: mut draft,
            mode,
            parent_mode,
            mut plan,
            from,
            exam,
            job_claim,
        } = start;
        let writer =
            if by.as_ref().is_some_and(|by| !by.is_user()) { Writer::Agent } else { Writer::Owner };
        pin_budgets(&mut pins);
        check_mode(mode, pins.config.mode, writer)?;
        let mode = mode.or(pins.config.mode).or(parent_mode).or(from.and_then(RunState::mode));
        let mode = mode.or(pins.flow.default_mode());
        let earlier = from.map(|from| from.check_continuable(writer)).transpose()?;
        if let (Some(from), Some(by)) = (from, &by) {
            from.refuse_author_as_user(by, "continue the run")?;
        }
        check_plan_source(&pins, plan.is_some(), from.is_some())?;
        if let Some(plan) = &mut plan {
            plan.add_steps_as_criteria(&mut draft);
        }
        if writer == Writer::Agent {
            // Intake takes the starter's empty list for a user's lifting of the protection.
            draft.protected.take_if(|protected| protected.is_empty());
        }
        if earlier.is_none() {
            draft = pins.flow.with_implied_criterion(draft);
        }
        let is_whole = draft.is_whole() || earlier.is_some();
        let intake_completes_it = !is_whole && draft != ContractDraft::default();
        pins.draft = if intake_completes_it { Some(draft.clone()) } else { None };
        let mirrors_job = pins.flow.nodes().any(|node| node.handles(Exit::Lost));
        if mirrors_job && pins.asks_examiner {
            return Err(Refusal::new(
                ErrorCode::InvalidInput,
                "a run that mirrors a job cannot wait for an examiner, since the job is already at work",
                "Supply the exam with the start, or start the run with no examiner configured.",
            ));
        }
        if mirrors_job && pins.controller.is_none() {
            pins.controller = Some(by.as_ref().map_or_else(|| "".into(), |by| by.name().clone()));
        }

        let pins = Arc::new(pins);
        let mut state = Self::blank(pins.clone(), observed.now);
        let mut transition = Transition::new(&mut state, by, None, observed);
        transition.emit(Event::Started(pins));
        if let Some(mode) = mode {
            transition.emit(Event::Mode(mode));
        }
        if let (Some(from), Some(contract)) = (from, earlier) {
            transition.inherit(from, contract);
        }
        transition.record_files();
        if let Some(exam) = exam {
            transition.emit(Event::Exam(Arc::new(exam)));
        }
        transition.settle_first_contract(draft, is_whole, writer)?;
        if let (Some(from), Some(contract)) = (from, earlier)
            && from.has_ended_complete()
        {
            plan = transition.state.plan_to_mend(from.id(), contract)?;
        }
        transition.supply_plan(plan, from)?;
        let Some(mut change) = transition.run(Conclusion::stay([])) else {
            return Err(Refusal::new(
                ErrorCode::InvalidInput,
                "the run did not start",
                "Check its flow.",
            ));
        };
        if mirrors_job {
            state.claim_for_job(&mut change, job_claim)?;
        }
        Ok((state, change))
    }

    /// A detached job holds its run from the first record, so that a job that never reports is found lost.
    fn claim_for_job(&mut self, change: &mut Change, time: Period) -> Result<(), Refusal> {
        let awaits_the_job = self.ending.is_none() && self.node().handles(Exit::Lost);
        let by = match &self.controller {
            Some(controller) if awaits_the_job => controller.clone(),
            _ => {
                return Err(Refusal::new(
                    ErrorCode::InvalidInput,
                    "a run that mirrors a job must be ready to start at once",
                    "Give it a goal, criteria and a mode, and no dependencies.",
                ));
            }
        };
        let claim = Claim { by, holder: None, until: change.at.after(time) };
        let event = Event::Claimed(Arc::new(claim));
        self.record(&crate::state::Provenance { at: change.at, by: change.by.clone() }, &event);
        change.events.push(event);
        Ok(())
    }

    fn has_ended_complete(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.is_complete())
    }

    /// For a run that continues the complete run `earlier`: one step that meets what its `contract`
    /// lacked, if the flow has a plan at all.
    fn plan_to_mend(
        &self,
        earlier: &RunId,
        contract: &Contract,
    ) -> Result<Option<SuppliedPlan>, Refusal> {
        let known: HashSet<&str> = contract.criteria().iter().map(|one| &*one.text).collect();
        let criteria = self.ledger.contract().into_iter().flat_map(|now| now.criteria());
        let added: Vec<&str> =
            criteria.map(|one| &*one.text).filter(|text| !known.contains(text)).collect();
        if added.is_empty() {
            return Err(Refusal::new(
                ErrorCode::Ended,
                format!(
                    "the run `{earlier}` is complete, so it can be continued only with a finding"
                ),
                "Say what is wrong with its result.",
            )
            .with_next_action(NextAction::SupplyFinding));
        }
        if self.flow().spec().plan == PlanSource::None {
            return Ok(None);
        }
        let action = format!("Mend the result of the run `{earlier}`, whose changes are in place");
        let step = Step::new("mend", action, added.join("\n"));
        Ok(Some(SuppliedPlan { steps: vec![step], ..SuppliedPlan::default() }))
    }

    /// The contract that a continuation of this run starts from.
    fn check_continuable(&self, writer: Writer) -> Result<&Arc<Contract>, Refusal> {
        let refuse = |code, fault: &str, hint| {
            Err(Refusal::new(
                code,
                format!("the run `{}` cannot be continued: {fault}", self.id()),
                hint,
            ))
        };
        match (&self.ending, self.ledger.contract()) {
            _ if writer == Writer::Agent => refuse(
                ErrorCode::WrongRole,
                "only a user can give it new budgets",
                "Ask the user to do it.",
            ),
            (None, _) => {
                refuse(ErrorCode::OutOfTurn, "it is still live", "Resume it, or cancel it first.")
            }
            (_, None) => {
                refuse(ErrorCode::InvalidInput, "it never had a contract", "Start a new run.")
            }
            (_, Some(contract)) => Ok(contract),
        }
    }
}

/// Writes out every budget, so that a later change of the defaults cannot alter the run.
fn pin_budgets(pins: &mut Pins) {
    let budgets = pins.config.budgets.or(pins.flow.spec().budgets).pinned();
    if budgets != pins.config.budgets {
        Arc::make_mut(&mut pins.config).budgets = budgets;
    }
}

fn check_mode(
    asked: Option<Mode>,
    configured: Option<Mode>,
    writer: Writer,
) -> Result<(), Refusal> {
    if writer == Writer::Agent
        && let (Some(asked), Some(configured)) = (asked, configured)
        && asked != configured
    {
        let message = format!(
            "the configuration sets the mode to `{configured}`, and an agent cannot override it"
        );
        return Err(Refusal::new(ErrorCode::WrongRole, message, "Leave the mode out."));
    }
    Ok(())
}

fn check_plan_source(pins: &Pins, has_plan: bool, continues: bool) -> Result<(), Refusal> {
    let refuse = |fault: &str, hint: &str| {
        Refusal::new(
            ErrorCode::InvalidInput,
            format!("the flow `{}` {fault}", pins.flow.name()),
            hint,
        )
    };
    match (pins.flow.spec().plan, has_plan, continues) {
        (PlanSource::None, true, _) => {
            Err(refuse("has no plan", "Leave the plan out, or choose `todo-list`."))
        }
        (PlanSource::Supplied, false, false) => {
            Err(refuse("needs the caller's plan", "Give one, such as a Markdown checklist.")
                .with_next_action(NextAction::SupplyPlan))
        }
        (_, true, true) => Err(refuse(
            "cannot take a new plan and continue a run at once",
            "Leave the plan out. The unfinished steps are planned again.",
        )),
        _ => Ok(()),
    }
}

impl SuppliedPlan {
    /// Makes each item that covers nothing its own criterion. The last item covers whatever else the contract asks.
    fn add_steps_as_criteria(&mut self, draft: &mut ContractDraft) {
        draft.goal.get_or_insert_with(|| {
            self.title.clone().unwrap_or_else(|| "Carry out the supplied plan".to_owned())
        });
        let criteria = draft.criteria.get_or_insert_default();
        for step in self.steps.iter_mut().filter(|step| step.covers.is_empty()) {
            step.covers.push(step.id.as_str().into());
            criteria.push(CriterionDraft::Named {
                id: step.id.as_str().into(),
                text: step.expected.clone(),
            });
        }
    }
}

impl Transition<'_> {
    fn inherit(&mut self, from: &RunState, contract: &Arc<Contract>) {
        let ledger = &from.ledger;
        self.emit(Event::Contract { contract: contract.clone(), reason: None });
        // Mending a complete result can break any of its criteria, so none of them stays verified.
        let kept = if from.has_ended_complete() { &[][..] } else { &ledger.steps };
        let accepted = kept.iter().filter(|record| record.status == Status::AcceptedForHandoff);
        let owed: HashSet<CriterionId> = ledger.owed_criteria().into_iter().collect();
        let steps = accepted.map(|record| InheritedStep {
            step: record.step.clone(),
            due: record
                .due
                .iter()
                .filter(|id| !owed.contains(*id) && ledger.criterion(id.as_str()).is_some())
                .cloned()
                .collect(),
            authors: record.authors.clone(),
            evidence: record.evidence.clone(),
            review: record.review.clone(),
        });
        let inheritance = Inheritance {
            from: from.id().clone(),
            steps: steps.collect(),
            result_authors: ledger.result_authors.clone(),
            inline: Arc::new(ledger.inline.to_map()),
        };
        // The new run keeps the old one's starting files, so that starting again hides no change.
        // The accepted changes are recorded before the inheritance, and the rest after it.
        self.emit_files(ledger.files.between(FilesVersion::default(), ledger.accepted_at));
        self.emit(Event::Inherited(Arc::new(inheritance)));
        self.emit_files(ledger.files.since(ledger.accepted_at, &[]));
        if !ledger.kept_contents().is_empty() {
            self.emit(Event::Kept(ledger.kept_contents().into()));
        }
        if !ledger.by_products().is_empty() {
            self.emit(Event::ByProducts(ledger.by_products().values().cloned().collect()));
        }
        for adoption in ledger.adoptions() {
            let mut adoption = Adoption::clone(adoption);
            // The changes since the adoption are on record by now, so it must speak of the present.
            // Only the earlier log has a file that has changed back to what it was before any run.
            let log = ledger.files.after(FilesVersion::default());
            let now: HashMap<&String, _> =
                log.iter().map(|change| (&change.path, change.after)).collect();
            for file in &mut adoption.files {
                file.now = now.get(&file.path).copied().unwrap_or(file.now);
            }
            self.emit(Event::Adopted(Arc::new(adoption)));
        }
        for item in ledger.item_records().values() {
            if item.has_landed() && !from.has_ended_complete() {
                self.emit(Event::Item(item.clone()));
            }
        }
        if !ledger.git_moves().is_empty() {
            self.emit(Event::GitMoved(ledger.git_moves().into()));
        }
    }

    fn emit_files(&mut self, changes: Vec<FileChange>) {
        if !changes.is_empty() {
            self.emit(Event::Files(changes.into()));
        }
    }

    fn settle_first_contract(
        &mut self,
        mut draft: ContractDraft,
        is_whole: bool,
        writer: Writer,
    ) -> Result<(), Refusal> {
        let state = &*self.state;
        if !is_whole {
            // What the starter did give is checked now, while the starter can still mend it.
            draft = draft.or(ContractDraft::new("stand-in").criterion("stand-in"));
        }
        let contract = state
            .settle_contract(draft, state.defaults(), writer)
            .map_err(|problems| problems.refuse("the contract"))?;
        if !is_whole {
            return Ok(());
        }
        let inherited = state.ledger.contract().cloned();
        let reason =
            if inherited.is_some() { Some("changed when the run was continued") } else { None };
        for fact in state.contract_facts(contract, reason) {
            match &fact {
                // A continuation has recorded the contract that it inherits already.
                Event::Contract { contract, .. } if Some(contract) == inherited.as_ref() => {}
                _ => self.emit(fact),
            }
        }
        Ok(())
    }

    fn supply_plan(
        &mut self,
        plan: Option<SuppliedPlan>,
        from: Option<&RunState>,
    ) -> Result<(), Refusal> {
        let state = &*self.state;
        let (mut plan, is_required) = match (plan, from) {
            (Some(plan), _) => (plan, true),
            (None, Some(from)) if state.flow().spec().plan == PlanSource::Supplied => {
                (rest_of_plan(from), false)
            }
            _ => return Ok(()),
        };
        let covered: HashSet<CriterionId> =
            plan.steps.iter().flat_map(|step| step.covers.clone()).collect();
        if let Some(last) = plan.steps.last_mut() {
            last.covers.extend(
                state.ledger.owed_criteria().into_iter().filter(|id| !covered.contains(id)),
            );
        }
        match state.check_plan(plan.steps) {
            Ok(steps) => self.emit(Event::Planned(Arc::new(PlanVersion {
                steps,
                supplied: true,
                ticked: plan.ticked,
                repair: None,
            }))),
            Err(problems) if is_required => return Err(Problems::refuse(problems, "the plan")),
            // What is left of the old list no longer fits the contract, so a planner is asked.
            Err(_) => {}
        }
        Ok(())
    }
}

fn rest_of_plan(from: &RunState) -> SuppliedPlan {
    let rest =
        || from.ledger.steps.iter().filter(|record| record.status != Status::AcceptedForHandoff);
    SuppliedPlan {
        title: None,
        steps: rest().map(|record| (*record.step).clone()).collect(),
        ticked: rest()
            .filter(|record| record.ticked && record.attempts == 0)
            .map(|record| record.step.id.clone())
            .collect(),
    }
}
