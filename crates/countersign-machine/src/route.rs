//! Routing: from an exit to an edge, its effects, and the next node. It never sees a reply.

use countersign_budget::{Charge, Counter};
use countersign_contract::Status;
use countersign_graph::{Activity, CursorMove, Edge, Exit, PlanSource, Subject};

use crate::transition::{Conclusion, NextMove, Transition};
use crate::{Event, RunState};

impl RunState {
    /// The budget that closes `edge`, if one does.
    fn closed_by(&self, edge: Edge<'_>, by_user: bool) -> Option<Counter> {
        edge.spec.guard.iter().copied().find(|counter| {
            let is_lifted = by_user && counter.is_run_wide();
            !is_lifted && !self.counters.has_room(*counter, &self.config.budgets)
        })
    }

    /// Whether `edge` only has the whole result tried again, though that lacks a skipped step which
    /// nothing here could plan anew. The run would end short whatever came of it.
    fn is_dead_end(&self, edge: Edge<'_>) -> bool {
        let node = self.node();
        if self.ledger.skipped.is_empty() || node.activity() != Activity::Decide {
            return false;
        }
        let mut edges = node.named_exits().into_iter().flat_map(|name| node.edges_on(name));
        edge.to.activity() == Activity::Resume
            && edge.to.subject() == Some(Subject::Final)
            && !edges.any(|other| other.to.activity() == Activity::Plan)
    }

    /// The first of `edges` whose guard has room, or else the budget that closes the first of them.
    ///
    /// Every loop has a guard, so a stalled run is stopped by treating all of those as closed.
    pub(crate) fn open_edge<'a>(
        &self,
        edges: impl Iterator<Item = Edge<'a>>,
        by_user: bool,
    ) -> Result<Edge<'a>, Option<Counter>> {
        let mut first_closed = None;
        for edge in edges {
            if self.is_dead_end(edge) {
                continue;
            }
            match self.closed_by(edge, by_user) {
                None if !by_user && !edge.spec.guard.is_empty() && self.ledger.is_stalled() => {}
                None => return Ok(edge),
                closed => first_closed = first_closed.or(closed),
            }
        }
        Err(first_closed)
    }
}

impl Transition<'_> {
    /// Records the facts of `conclusion`, then takes the first open edge for its move.
    pub fn follow(&mut self, conclusion: Conclusion, by_user: bool) {
        for fact in conclusion.facts {
            self.emit(fact);
        }
        if matches!(conclusion.next, NextMove::Stay) {
            return;
        }
        let flow = self.state.flow().clone();
        let node = flow.node(self.state.node);
        // Only a user's order lifts a run-wide budget. A user who stands in for an agent is held to it.
        let by_user = by_user
            && (node.activity().has_named_exits()
                || node.activity() == Activity::Approve
                || matches!(conclusion.next, NextMove::Interrupt(_)));
        match conclusion.next {
            NextMove::Stay => {}
            // A flow with no edge for a repair of the evidence alone treats it as any other repair.
            NextMove::Exit(Exit::Evidence)
                if node.activity() == Activity::Repair && !node.handles(Exit::Evidence) =>
            {
                self.take_exit(node.edges_for(Exit::Changed), by_user);
            }
            NextMove::Exit(exit) => self.take_exit(node.edges_for(exit), by_user),
            NextMove::Chosen(name) => self.take_exit(node.edges_on(&name), by_user),
            NextMove::Interrupt(interrupt) => {
                self.take_first_open(node.interrupts(interrupt), by_user);
            }
        }
    }

    /// Leaves the node by one of the `edges` of an exit.
    fn take_exit<'a>(&mut self, edges: impl Iterator<Item = Edge<'a>>, by_user: bool) {
        let mut edges = edges.peekable();
        // The record says when a spent budget turned the run away from its usual edge.
        if let Some(counter) = edges.peek().and_then(|usual| self.state.closed_by(*usual, by_user))
        {
            self.emit(Event::Limit(counter));
        }
        self.take_first_open(edges, by_user);
    }

    fn take_first_open<'a>(&mut self, edges: impl Iterator<Item = Edge<'a>>, by_user: bool) {
        match self.state.open_edge(edges, by_user) {
            Ok(edge) => self.take(edge, by_user),
            Err(_) => self.veto(&format!("it has no way on from `{}`", self.state.node().name())),
        }
    }

    /// Applies the edge's charges and cursor move, and goes to its node unless the ledger vetoes that.
    fn take(&mut self, edge: Edge<'_>, by_user: bool) {
        for charge in edge.charges() {
            let has_effect = match charge {
                Charge::Spend(counter) => !(by_user && counter.is_run_wide()),
                Charge::Grant(_) | Charge::Reset(_) => {
                    let mut after = self.state.counters;
                    after.apply(charge, &self.state.config.budgets);
                    after != self.state.counters
                }
            };
            if has_effect {
                self.emit(Event::Budget(charge));
            }
        }
        if let Some(cursor) = edge.spec.cursor
            && let Err(why) = self.move_cursor(cursor)
        {
            return self.veto(why);
        }
        if let Some(why) =
            self.state.ledger.veto_reason(edge.to.activity(), edge.to.subject(), self.state.flow())
        {
            // With its last step skipped, a flow that has no final review has no result to approve.
            let judges_the_result =
                matches!(edge.to.activity(), Activity::Approve | Activity::Accept);
            if judges_the_result && let Some(reason) = self.state.first_skip_reason() {
                return self.end_short(&reason);
            }
            return self.veto(&format!("it leads to `{}` while {why}", edge.to.name()));
        }
        if let Some(name) = &edge.spec.notify {
            self.emit(Event::Notice(name.as_str().into()));
        }
        self.emit(Event::Moved(edge.to.name().clone()));
    }

    fn move_cursor(&mut self, cursor: CursorMove) -> Result<(), &'static str> {
        let ledger = &self.state.ledger;
        let event = match (cursor, ledger.current_step()) {
            (CursorMove::Advance, Some(record)) if record.status == Status::Verified => {
                Event::StepAccepted(record.step.id.clone())
            }
            (CursorMove::Advance, _) => return Err("it advances past a step that is not verified"),
            (CursorMove::Skip, Some(record)) => Event::StepSkipped {
                step: record.step.id.clone(),
                reason: self.state.reason_to_stop().into(),
            },
            (CursorMove::Skip, None) => return Err("it skips when no step is left"),
            (CursorMove::Reopen, None) if self.has_unanswered_finding() => {
                // With no plan, the last step is the whole task, and has taken the place of any before it.
                let record = match self.state.flow().spec().plan {
                    PlanSource::None => ledger.steps.last(),
                    _ => ledger.step_to_reopen(),
                };
                let record = record.ok_or("it reopens a step when there is none")?;
                Event::StepReopened(record.step.id.clone())
            }
            (CursorMove::Reopen, _) => {
                return Err("it reopens a step with no finding against the finished result");
            }
        };
        self.emit(event);
        while let Some(event) = self.skip_of_dependant() {
            self.emit(event);
        }
        Ok(())
    }

    /// Whether a verdict is open, and the work has not been handed to its gate again since.
    fn has_unanswered_finding(&self) -> bool {
        for entry in self.state.history().iter().rev() {
            match entry.event {
                Event::Evidence(_) | Event::GateReentered => return false,
                Event::Verdict(_) => break,
                _ => {}
            }
        }
        self.state.ledger.gate.open_verdict.is_some()
    }

    /// The event that skips the current step, if it depends on one that was skipped.
    fn skip_of_dependant(&self) -> Option<Event> {
        let ledger = &self.state.ledger;
        let step = &ledger.current_step()?.step;
        let skipped = step.depends_on.iter().find(|id| ledger.skipped.contains(*id))?;
        Some(Event::StepSkipped {
            step: step.id.clone(),
            reason: format!("it depends on `{skipped}`, which was skipped").into(),
        })
    }

    /// Ends a run whose flow has led it somewhere that the ledger does not allow.
    pub fn veto(&mut self, why: &str) {
        self.end_short(&format!("the flow cannot go on: {why}"));
    }

    fn end_short(&mut self, reason: &str) {
        for event in self.state.end_short(self.state.fallback_outcome(), reason, self.observed) {
            self.emit(event);
        }
    }
}
