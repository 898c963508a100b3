//! Commands that answer no directive: interrupts, a user's changes, links and the engine's advance.

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_contract::{
    Actor, ContractDraft, ErrorCode, Limits, Mode, Problems, Refusal, Role, Writer,
};
use countersign_graph::{Activity, Exit, Interrupt, NodeId, Shape};

use crate::activity::setback;
use crate::ledger::STALLED;
use crate::transition::{Conclusion, NextMove};
use crate::{ChildLink, Config, DependencySeen, Event, Observed, RunState, SetbackKind, Waiting};

pub(crate) fn out_of_turn(message: impl Into<String>, hint: &str) -> Refusal {
    Refusal::new(ErrorCode::OutOfTurn, message, hint)
}

impl RunState {
    pub(crate) fn require_live(&self) -> Result<(), Refusal> {
        if self.ending.is_some() || self.cancelling.is_some() {
            Err(self.ended_refusal())
        } else {
            Ok(())
        }
    }

    pub(crate) fn enforce_reason_limit(&self, reason: Option<&str>) -> Result<(), Refusal> {
        let bytes = reason.map_or(0, str::len);
        Limits::enforce("the reason", bytes, self.config.limits.input_bytes, "input_bytes")
    }

    fn require_reason(&self, reason: &str) -> Result<(), Refusal> {
        self.enforce_reason_limit(Some(reason))?;
        let mut problems = Problems::new();
        problems.require_text(
            reason,
            "reason",
            "Say why. It is recorded, and whoever acts next reads it.",
        );
        problems.finish("the request")
    }

    /// Whether the last change already was this move by this actor, so that the call is a repeat.
    fn is_repeat_by(&self, actor: &Actor, is_same: impl Fn(&Event) -> bool) -> bool {
        let newest_first = self.history.iter().rev();
        let mut since_ticket =
            newest_first.take_while(|entry| entry.revision >= self.ticket.issued);
        since_ticket.any(|entry| entry.by.as_ref() == Some(actor) && is_same(&entry.event))
    }

    /// Whether a jump to replanning is open to an agent.
    pub fn can_jump(&self) -> bool {
        self.require_live().is_ok()
            && self.open_edge(self.node().interrupts(Interrupt::Jump), false).is_ok()
    }

    pub(crate) fn jump(&self, actor: &Actor, reason: String) -> Result<Conclusion, Refusal> {
        self.require_live()?;
        self.require_reason(&reason)?;
        self.require_no_item_under_way()?;
        let fact = setback(SetbackKind::Jump, reason);
        if self.is_repeat_by(actor, |event| *event == fact) {
            return Ok(Conclusion::stay([]));
        }
        let awaits_user = self.awaited().is_some_and(|awaited| awaited.role == Role::User);
        let has_the_role = actor.may_act_as(Role::Executor) || actor.may_act_as(Role::Coordinator);
        if !has_the_role || (awaits_user && !actor.is_user()) {
            let message = if awaits_user {
                "the run waits for the user, so only the user can jump now"
            } else {
                "only the executor, the coordinator or a user can jump"
            };
            return Err(Refusal::new(ErrorCode::WrongRole, message, "Leave the move to them."));
        }
        // A user's jump spends no budget.
        self.refuse_author_as_user(actor, "order a jump")?;
        if self.ledger.is_stalled() && !actor.is_user() {
            let hint = "Give up, or have a user order the jump.";
            return Err(Refusal::new(ErrorCode::LimitExceeded, STALLED, hint));
        }
        match self.open_edge(self.node().interrupts(Interrupt::Jump), actor.is_user()) {
            Ok(_) => {
                Ok(Conclusion { facts: vec![fact], next: NextMove::Interrupt(Interrupt::Jump) })
            }
            Err(Some(counter)) => Err(Refusal::new(
                ErrorCode::LimitExceeded,
                format!("`{}` is spent", counter.budget_name()),
                "Go on with the current plan, answer `blocked`, or have a user order the jump.",
            )),
            Err(None) => Err(out_of_turn(
                format!("this flow has no jump from the stage `{}`", self.node().stage().id),
                "Answer the current directive.",
            )),
        }
    }

    /// The contract that amending it with `draft` would give.
    pub fn settle_amendment(
        &self,
        draft: ContractDraft,
    ) -> Result<countersign_contract::Contract, Refusal> {
        if self.ledger.contract.is_none() {
            return Err(out_of_turn(
                "the run has no contract to amend yet",
                "Answer its intake with the contract.",
            ));
        }
        self.settle_contract(draft, self.defaults(), Writer::Owner)
            .map_err(|problems| problems.refuse("the amended contract"))
    }

    pub(crate) fn amend(
        &self,
        actor: &Actor,
        draft: ContractDraft,
        reason: &str,
    ) -> Result<Conclusion, Refusal> {
        self.require_live()?;
        self.require_user(
            actor,
            "amend the contract",
            "Propose the amendment, and ask the user to make it.",
        )?;
        self.require_reason(reason)?;
        let contract = self.settle_amendment(draft)?;
        if self.ledger.contract.as_deref() == Some(&contract) {
            let is_this_amendment = |event: &Event| match event {
                Event::Contract { reason: given, .. } => given.as_deref() == Some(reason),
                _ => false,
            };
            // Where the plan was kept, the engine's checks may have moved the run on since.
            let newest_first = self.history.iter().rev();
            let mut since_anyone_else =
                newest_first.take_while(|entry| entry.by.as_ref().is_none_or(|by| by == actor));
            if since_anyone_else.any(|entry| is_this_amendment(&entry.event)) {
                return Ok(Conclusion::stay([]));
            }
            return Err(Refusal::new(
                ErrorCode::Unchanged,
                "this is the contract as it already is",
                "Change a field first.",
            ));
        }
        self.amend_to(contract, reason)
    }

    pub(crate) fn propose(
        &self,
        draft: ContractDraft,
        reason: &str,
    ) -> Result<Conclusion, Refusal> {
        self.require_live()?;
        self.require_reason(reason)?;
        self.settle_amendment(draft.clone())?;
        let fact = Event::Proposed { contract: Arc::new(draft), reason: reason.into() };
        let is_repeat = self.notes.proposal.is_some_and(|at| self.history[at].event == fact);
        Ok(Conclusion::stay(if is_repeat { Vec::new() } else { vec![fact] }))
    }

    pub(crate) fn repin(
        &self,
        actor: &Actor,
        mut config: Config,
        reason: &str,
    ) -> Result<Conclusion, Refusal> {
        self.require_live()?;
        self.require_user(actor, "pin the configuration again", "Ask the user to do it.")?;
        self.require_reason(reason)?;
        config.budgets = config.budgets.or(self.flow().spec().budgets).pinned();
        if self.pins.parent.is_some() {
            // A child cannot shed the protection that it took from its parent.
            let mut dropped = self.config.protected.clone();
            dropped.retain(|pattern| !config.protected.contains(pattern));
            config.protected.extend(dropped);
        }
        if let Some(contract) = &self.ledger.contract
            && let Some(name) =
                contract.checks().iter().find(|name| !config.checks.contains_key(*name))
        {
            let hint = "Put the check back, or first amend the contract's `checks`.";
            return Err(Refusal::new(
                ErrorCode::InvalidInput,
                format!("the contract needs the check `{name}`, which the configuration lacks"),
                hint,
            ));
        }
        if config == *self.config {
            return Ok(Conclusion::stay([]));
        }
        let mut facts = Vec::new();
        if let Some(mode) = config.mode
            && config.mode != self.config.mode
        {
            facts = self.set_mode(actor, mode)?.facts;
        }
        let amendment = match self.contract_under(&config)? {
            Some(contract) => self.amend_to(contract, reason)?,
            None => Conclusion::stay([]),
        };
        facts.insert(0, Event::Repinned { config: Arc::new(config), reason: reason.into() });
        facts.extend(amendment.facts);
        Ok(Conclusion { facts, next: amendment.next })
    }

    pub(crate) fn set_mode(&self, actor: &Actor, mode: Mode) -> Result<Conclusion, Refusal> {
        self.require_live()?;
        self.require_user(actor, "change the mode", "Ask the user to do it.")?;
        if self.mode == Some(mode) {
            return Ok(Conclusion::stay([]));
        }
        // Some decisions exist only in interactive mode, and would be left with nobody to make them.
        if self.mode.is_some() && self.awaited().is_some_and(|awaited| awaited.role == Role::User) {
            return Err(out_of_turn(
                "the run is waiting for your answer",
                "Answer first, then change the mode.",
            ));
        }
        if self.mode.is_some() && !self.is_on_a_path_of(mode) {
            return Err(out_of_turn(
                format!("the run is on a path that its flow does not have in {mode} mode"),
                "Change the mode later, or cancel the run and continue it in that mode.",
            ));
        }
        Ok(Conclusion::stay([Event::Mode(mode)]))
    }

    /// Whether the run could have come to where it is in `mode`, by the same reviews. A flow is
    /// only known to be sound for each mode by itself.
    fn is_on_a_path_of(&self, mode: Mode) -> bool {
        let flow = self.flow();
        let reviews = |shape: Shape| (shape.step_review, shape.final_review);
        let mut reached = BTreeSet::from([NodeId::default()]);
        let mut pending = vec![flow.node(NodeId::default())];
        while let Some(node) = pending.pop() {
            let exits = node.edges().filter(|edge| node.can_take(*edge, mode));
            let interrupts =
                Interrupt::ALL.iter().flat_map(|interrupt| node.interrupts(*interrupt));
            for edge in exits.chain(interrupts) {
                if reached.insert(edge.to.id()) {
                    pending.push(edge.to);
                }
            }
        }
        reached.contains(&self.node) && reviews(flow.shape(mode)) == reviews(self.shape())
    }

    pub(crate) fn link(
        &self,
        actor: Option<&Actor>,
        child: ChildLink,
    ) -> Result<Conclusion, Refusal> {
        self.require_live()?;
        if self.ledger.children.iter().any(|linked| linked.run == child.run) {
            return Ok(Conclusion::stay([]));
        }
        if self.node().handles(Exit::Lost) && child.request.is_none() {
            return Err(out_of_turn(
                "a run that mirrors a job takes no changes from a controller",
                "Link the child to a managed run.",
            ));
        }
        if let (Some(actor), None) = (actor, child.request) {
            self.check_controller(actor)?;
        }
        Ok(Conclusion::stay([Event::Linked(child.into())]))
    }

    pub(crate) fn cancel(&self, reason: &str) -> Result<Conclusion, Refusal> {
        if self.cancelling.is_some() {
            return Ok(Conclusion::stay([]));
        }
        self.require_live()?;
        self.require_reason(reason)?;
        Ok(Conclusion::stay([Event::Cancelling(reason.into())]))
    }

    /// Records what has happened with nobody's reply: news of dependencies, or a missed deadline.
    pub(crate) fn advance(&self, observed: &Observed) -> Conclusion {
        if self.awaited().is_some_and(|awaited| awaited.waiting == Some(Waiting::Dependencies)) {
            return self.record_dependencies(observed);
        }
        if self.missed_deadline(observed.now).is_none() {
            return Conclusion::stay([]);
        }
        if self.node().activity() == Activity::Wait {
            return self.leave_by(Exit::Timeout.to_string(), serde_json::Value::Null);
        }
        let Some(claim) = &self.claim else { return Conclusion::stay([]) };
        let reason = format!("the claim of `{}` expired at {}", claim.by, claim.until);
        Conclusion::exit([setback(SetbackKind::Lost, reason)], Exit::Lost)
    }

    fn record_dependencies(&self, observed: &Observed) -> Conclusion {
        let ledger = &self.ledger;
        let is_pending = |run| ledger.pending_dependencies().any(|pending| pending == run);
        let mut facts = Vec::new();
        for seen in &observed.dependencies {
            match seen {
                DependencySeen::Accepted(handover) if is_pending(&handover.run) => {
                    facts.push(Event::Handover(handover.clone()));
                }
                DependencySeen::Failed(run, outcome)
                    if is_pending(run) && !ledger.failed_dependencies.contains_key(run) =>
                {
                    let outcome = outcome.as_str().into();
                    facts.push(Event::DependencyFailed { run: run.clone(), outcome });
                }
                _ => {}
            }
        }
        Conclusion::stay(facts)
    }
}
