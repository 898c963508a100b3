//! Intake, and the rules that any contract of a run is held to.

use std::sync::Arc;

use countersign_contract::{
    Contract, ContractDraft, Defaults, ErrorCode, Mode, Problems, Refusal, Revision, Writer,
};
use countersign_graph::PlanSource;

use super::{ReplyContext, single_step_plan};
use crate::transition::Conclusion;
use crate::{Config, Event, Parent, RunState};

impl RunState {
    pub(super) fn intake(
        &self,
        draft: Option<ContractDraft>,
        mode: Option<Mode>,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        let mut facts = Vec::new();
        match (self.mode, mode) {
            (None, Some(mode)) => facts.push(Event::Mode(mode)),
            (None, None) => {
                let hint = "Give `autonomous` or `interactive`. If the user has not said which, ask with `question`.";
                context.problems.add("mode", "this is missing", hint);
            }
            (Some(settled), Some(mode)) if mode != settled => {
                let message = format!("the mode is already settled as `{settled}`");
                context.problems.add(
                    "mode",
                    message,
                    "Leave `mode` out. Only a user can change it.",
                );
            }
            (Some(_), _) => {}
        }
        let writer = if context.actor.is_user() { Writer::Owner } else { Writer::Agent };
        match (&self.ledger.contract, draft) {
            (None, Some(draft)) => match self.complete_draft(draft, writer) {
                Ok(contract) => facts.extend(self.contract_facts(contract, None)),
                Err(problems) => context.problems.nest("contract", problems),
            },
            (None, None) => context.problems.add(
                "contract",
                "this is missing",
                "Give a `goal` and `criteria`, or ask the user with `question`.",
            ),
            (Some(_), Some(_)) => context.problems.add(
                "contract",
                "the run already has its contract",
                "Leave `contract` out. Only a user can amend it.",
            ),
            (Some(_), None) => {}
        }
        context.refuse_if_faulty()?;
        Ok(Conclusion::stay(facts))
    }

    /// Joins what intake wrote to what the starter gave. Where they differ, the starter's fields win.
    fn complete_draft(&self, written: ContractDraft, writer: Writer) -> Result<Contract, Problems> {
        let given = self.pins.draft.clone().unwrap_or_default();
        let mut defaults = self.defaults();
        // An empty list from the starter lifts the configured protection, except in a child.
        if given.protected.as_ref().is_some_and(Vec::is_empty) && self.pins.parent.is_none() {
            defaults.protected.clear();
        }
        defaults.protected.extend(given.protected.unwrap_or_default());
        if let Some(checks) = given.checks {
            defaults.checks = checks.into_iter().collect();
        }
        if let Some(authority) = given.authority {
            defaults.authority = authority.into_iter().collect();
        }
        if let Some(risk) = given.risk {
            defaults.risk = risk;
        }

        let mut draft = written;
        draft.constraints = Some(join_lists(given.constraints, draft.constraints));
        draft.artifacts = Some(join_lists(given.artifacts, draft.artifacts));
        draft.blocked_when = Some(join_lists(given.blocked_when, draft.blocked_when));
        draft.depends_on = Some(join_lists(given.depends_on, draft.depends_on));
        draft.goal = given.goal.or(draft.goal);
        draft.criteria = given.criteria.or(draft.criteria);
        draft.scope = given.scope.or(draft.scope);
        draft.kind = given.kind.or(draft.kind);
        self.settle_contract(self.flow().with_implied_criterion(draft), defaults, writer)
    }

    /// What a contract starts from under the pinned configuration and the parent, if there is one.
    pub(crate) fn defaults(&self) -> Defaults {
        self.defaults_under(&self.config)
    }

    /// The same under another configuration.
    pub(crate) fn defaults_under(&self, config: &Config) -> Defaults {
        let mut defaults = config.defaults();
        if let Some(parent) = &self.pins.parent {
            defaults.authority.retain(|authority| parent.authority.contains(authority));
            defaults.risk = parent.risk;
        }
        defaults
    }

    /// Settles `draft` as the run's next contract, within what its parent allows.
    pub(crate) fn settle_contract(
        &self,
        mut draft: ContractDraft,
        mut defaults: Defaults,
        writer: Writer,
    ) -> Result<Contract, Problems> {
        let previous = self.ledger.contract.as_deref();
        let mut problems = Problems::new();
        if let Some(parent) = &self.pins.parent {
            self.limit_to_parent(parent, &mut draft, &mut defaults, &mut problems);
        }
        match draft.settle(&defaults, writer, previous) {
            Ok(contract) if problems.is_empty() => return Ok(contract),
            Ok(_) => {}
            Err(more) => problems.nest("", more),
        }
        Err(problems)
    }

    /// Reports where a child's draft goes beyond its parent, and fills in what it takes from the parent.
    fn limit_to_parent(
        &self,
        parent: &Parent,
        draft: &mut ContractDraft,
        defaults: &mut Defaults,
        problems: &mut Problems,
    ) {
        // What a continuation keeps of the earlier run's contract must fit the parent too.
        if let Some(previous) = self.ledger.contract.as_deref() {
            draft.authority.get_or_insert_with(|| previous.authority().iter().copied().collect());
            draft.risk.get_or_insert(previous.risk().max(parent.risk));
            if self.revision == Revision(1) {
                draft.protected.get_or_insert_with(|| previous.protected().patterns().to_vec());
            }
        }
        let mut wanted = draft.authority.iter().flatten();
        if let Some(excess) = wanted.find(|authority| !parent.authority.contains(authority)) {
            problems.classify(ErrorCode::AuthorityExceeded);
            problems.add(
                "authority",
                format!("the parent `{}` has no authority for `{excess}`", parent.run),
                "A child can hold only what its parent holds.",
            );
        }
        if draft.risk.is_some_and(|risk| risk < parent.risk) {
            problems.add(
                "risk",
                format!("the parent's risk is `{}`", parent.risk),
                "Leave `risk` out, or raise it.",
            );
        }
        // An agent may pass on what the parent holds, and nobody may lift what the parent protects.
        let starter_chose = self.pins.draft.as_ref().is_some_and(|given| given.authority.is_some());
        if draft.authority.is_some() && !starter_chose {
            defaults.authority.clone_from(&parent.authority);
        }
        if let Some(protected) = &mut draft.protected {
            protected.extend(self.config.protected.iter().cloned());
        }
    }

    /// The facts of a new contract version. In a flow with no plan, it comes with its one step.
    pub(crate) fn contract_facts(&self, contract: Contract, reason: Option<&str>) -> Vec<Event> {
        let contract = Arc::new(contract);
        let mut facts =
            vec![Event::Contract { contract: contract.clone(), reason: reason.map(Into::into) }];
        if self.flow().spec().plan == PlanSource::None {
            facts.extend(single_step_plan(&contract, &self.ledger));
        }
        facts
    }
}

/// The starter's items, followed by those that intake added.
fn join_lists<T: PartialEq>(given: Option<Vec<T>>, written: Option<Vec<T>>) -> Vec<T> {
    let mut items = given.unwrap_or_default();
    let mut added = written.unwrap_or_default();
    added.retain(|item| !items.contains(item));
    items.extend(added);
    items
}
