//! Intake, and the rules that any contract of a run is held to.

use std::sync::Arc;

use countersign_contract::{
    Contract, ContractDraft, Defaults, ErrorCode, Mode, Problems, Refusal, Revision, Writer,
};
use countersign_graph::PlanSource;

use super::{Hearing, single_step};
use crate::transition::Proposal;
use crate::{Event, RunState};

impl RunState {
    pub(super) fn intake(
        &self,
        draft: Option<ContractDraft>,
        mode: Option<Mode>,
        hearing: &mut Hearing<'_>,
    ) -> Result<Proposal, Refusal> {
        let mut facts = Vec::new();
        match (self.mode, mode) {
            (None, Some(mode)) => facts.push(Event::Mode(mode)),
            (None, None) => hearing.problems.add("mode", "this is missing", "Give `autonomous` or `interactive`. If the user has not said which, ask with `question`."),
            (Some(settled), Some(mode)) if mode != settled => {
                hearing.problems.add("mode", format!("the mode is already settled as `{settled}`"), "Leave `mode` out. Only a user can change it.");
            }
            _ => {}
        }
        match (&self.ledger.contract, draft) {
            (None, Some(draft)) => match self.complete_draft(
                draft,
                if hearing.actor.is_user() { Writer::Owner } else { Writer::Agent },
            ) {
                Ok(contract) => facts.extend(self.contract_facts(contract, None)),
                Err(problems) => hearing.problems.nest("contract", problems),
            },
            (None, None) => hearing.problems.add(
                "contract",
                "this is missing",
                "Give a `goal` and `criteria`, or ask the user with `question`.",
            ),
            (Some(_), Some(_)) => hearing.problems.add(
                "contract",
                "the run already has its contract",
                "Leave `contract` out. Only a user can amend it.",
            ),
            (Some(_), None) => {}
        }
        hearing.close().map(|()| Proposal::stay(facts))
    }

    /// Joins what intake wrote to what the starter gave, which stands.
    fn complete_draft(&self, written: ContractDraft, writer: Writer) -> Result<Contract, Problems> {
        fn both<T: Clone + PartialEq>(
            given: &Option<Vec<T>>,
            written: Option<Vec<T>>,
        ) -> Option<Vec<T>> {
            let added = written
                .into_iter()
                .flatten()
                .filter(|item| !given.iter().flatten().any(|one| one == item));
            Some(given.iter().flatten().cloned().chain(added).collect())
        }
        let given = self.pins.draft.clone().unwrap_or_default();
        let mut defaults = self.defaults();
        if given.protected.as_ref().is_some_and(Vec::is_empty) && self.pins.parent.is_none() {
            defaults.protected.clear();
        }
        defaults.protected.extend(given.protected.iter().flatten().cloned());
        defaults.checks = given.checks.clone().map_or(defaults.checks, FromIterator::from_iter);
        defaults.authority =
            given.authority.clone().map_or(defaults.authority, FromIterator::from_iter);
        defaults.risk = given.risk.unwrap_or(defaults.risk);

        let mut draft = written;
        draft.constraints = both(&given.constraints, draft.constraints);
        draft.artifacts = both(&given.artifacts, draft.artifacts);
        draft.blocked_when = both(&given.blocked_when, draft.blocked_when);
        draft.depends_on = both(&given.depends_on, draft.depends_on);
        (draft.goal, draft.criteria) =
            (given.goal.or(draft.goal), given.criteria.or(draft.criteria));
        (draft.scope, draft.kind) = (given.scope.or(draft.scope), given.kind.or(draft.kind));
        self.settle_contract(draft, defaults, writer)
    }

    /// What a contract starts from under the pinned configuration and the parent, if there is one.
    pub(crate) fn defaults(&self) -> Defaults {
        let (config, parent) = (&self.config, self.pins.parent.as_ref());
        Defaults {
            authority: parent.map_or_else(
                || config.authority.clone(),
                |parent| &config.authority & &parent.authority,
            ),
            risk: parent.map(|parent| parent.risk).unwrap_or_default(),
            ..config.defaults()
        }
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
            // What a continuation keeps of the earlier run's contract is held to the parent too.
            if let Some(previous) = previous {
                draft
                    .authority
                    .get_or_insert_with(|| previous.authority().iter().copied().collect());
                draft.risk.get_or_insert(previous.risk().max(parent.risk));
                if self.revision == Revision(1) {
                    draft.protected.get_or_insert_with(|| previous.protected().patterns().to_vec());
                }
            }
            if let Some(excess) =
                draft.authority.iter().flatten().find(|one| !parent.authority.contains(one))
            {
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
            let starter_chose = self.pins.draft.as_ref().is_some_and(|one| one.authority.is_some());
            if draft.authority.is_some() && !starter_chose {
                defaults.authority.clone_from(&parent.authority);
            }
            draft
                .protected
                .iter_mut()
                .for_each(|protected| protected.extend(self.config.protected.iter().cloned()));
        }
        match draft.settle(&defaults, writer, previous) {
            Ok(contract) if problems.is_empty() => return Ok(contract),
            Ok(_) => {}
            Err(more) => problems.nest("", more),
        }
        Err(problems)
    }

    /// The facts of a new contract version. In a flow with no plan, it comes with its one step.
    pub(crate) fn contract_facts(&self, contract: Contract, reason: Option<&str>) -> Vec<Event> {
        let step = (self.flow().spec().plan == PlanSource::None)
            .then(|| single_step(&contract, &self.ledger))
            .flatten();
        [Event::Contract { contract: Arc::new(contract), reason: reason.map(Into::into) }]
            .into_iter()
            .chain(step)
            .collect()
    }
}
