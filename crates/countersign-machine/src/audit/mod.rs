//! A second opinion on a journal, for a record whose hash chain anyone could have computed again.
//!
//! The auditor keeps its own small model of a run, built from the events and the pinned flow and
//! configuration. It calls nothing in the ledger, the activities or the routing, so one mistake
//! cannot be in both. Where a record cannot show something, such as whether a child had ended, it
//! says nothing.

mod authority;
mod end;
mod exceptions;
mod family;
mod files;
mod gates;
mod holding;
mod landing;
mod moves;
mod repeats;
mod steps;

use std::collections::{BTreeSet, HashSet};

use countersign_contract::{Actor, Contract, Mode, Revision, RunId, words};
use countersign_graph::{Activity, Node, NodeId, Shape};
use serde::Serialize;

use crate::{Change, Config, Event, Pins, SetbackKind};

words! {
    /// Something that every run keeps to.
    #[non_exhaustive]
    pub enum Promise {
        /// `complete` needs every step, criterion, check, review and approval.
        ComputedOutcome = "computed_outcome",
        /// Nobody verifies their own work.
        IndependentReview = "independent_review",
        /// Evidence, verdicts and approvals speak of exact content, and protected files stay as they are.
        BoundToContent = "bound_to_content",
        /// No agent goes past a budget, or tries again after the same finding three times running.
        BoundedBudgets = "bounded_budgets",
        /// Accepted steps are not rewritten, no criterion is dropped, and an ended run stays as it ended.
        ImmutableRecord = "immutable_record",
        /// Dependent work starts only after a handoff.
        HandoffFirst = "handoff_first",
        /// Only a user grants authority, amends the contract and makes a user's decisions.
        UserAuthority = "user_authority",
        /// A run goes only where its flow leads.
        PinnedFlow = "pinned_flow",
        /// Work is judged by the tests and the terms as they were, unless an independent party grants an exception.
        JudgedAsAtStart = "judged_as_at_start",
    }
}

/// A place where a journal breaks a promise.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Breach {
    /// The change that breaks it.
    pub revision: Revision,
    /// The promise.
    pub promise: Promise,
    /// What the record shows.
    pub detail: String,
}

/// Finds where a run's changes, from its first, break a promise. It reads each change once.
pub fn audit(changes: &[Change]) -> Vec<Breach> {
    let Some(first) = changes.first() else { return Vec::new() };
    let Some(Event::Started(pins)) = first.events.first() else {
        let detail = "the first record does not start a run".to_owned();
        return vec![Breach { revision: Revision(1), promise: Promise::ImmutableRecord, detail }];
    };
    let mut auditor = Auditor::new(pins, first.by.as_ref());
    for change in changes {
        auditor.read_change(change);
    }
    auditor.breaches
}

struct Auditor<'a> {
    pins: &'a Pins,
    config: &'a Config,
    starter: Option<&'a Actor>,
    revision: Revision,
    /// Who made the change in hand.
    by: Option<&'a Actor>,
    mode: Option<Mode>,
    node: NodeId,
    contract: Option<&'a Contract>,
    handed_over: HashSet<&'a RunId>,
    awaited_runs: BTreeSet<&'a RunId>,
    /// A question or a checkpoint waits for the user, whatever node the run is at.
    user_is_asked: bool,
    cancelling: bool,
    since_move: moves::SinceLastMove<'a>,
    files: files::Files<'a>,
    work: steps::Work<'a>,
    gates: gates::GatesPassed<'a>,
    judging: exceptions::Judging<'a>,
    children: family::Children<'a>,
    end: Option<end::End<'a>>,
    landings: landing::Landings<'a>,
    repeats: repeats::Repeats<'a>,
    breaches: Vec<Breach>,
}

impl<'a> Auditor<'a> {
    fn new(pins: &'a Pins, starter: Option<&'a Actor>) -> Self {
        Self {
            pins,
            config: &pins.config,
            starter,
            revision: Revision(0),
            by: None,
            mode: None,
            node: NodeId::default(),
            contract: None,
            handed_over: HashSet::new(),
            awaited_runs: BTreeSet::new(),
            user_is_asked: false,
            cancelling: false,
            since_move: moves::SinceLastMove::default(),
            files: files::Files::default(),
            work: steps::Work::default(),
            gates: gates::GatesPassed::default(),
            judging: exceptions::Judging::default(),
            children: family::Children::default(),
            end: None,
            landings: landing::Landings::default(),
            repeats: repeats::Repeats::default(),
            breaches: Vec::new(),
        }
    }

    fn breach(&mut self, promise: Promise, detail: impl Into<String>) {
        self.breaches.push(Breach { revision: self.revision, promise, detail: detail.into() });
    }

    fn node(&self) -> Node<'a> {
        self.pins.flow.node(self.node)
    }

    fn shape(&self) -> Shape {
        self.pins.flow.shape(self.mode.unwrap_or(Mode::Interactive))
    }

    fn is_start(&self) -> bool {
        self.revision == Revision(1)
    }

    fn read_change(&mut self, change: &'a Change) {
        self.revision.0 += 1;
        self.by = change.by.as_ref();
        self.since_move.begin_change();
        // The first event of a run is its pins, which the auditor was made from.
        let events = if self.is_start() { &change.events[1..] } else { &change.events[..] };
        for event in events {
            self.watch_landing(event);
            self.watch_repeats(event);
            if event.is_about_spending() {
                // A call may outlast its directive and even its run, so these can come at any time.
                self.read(event);
            } else if self.end.is_some() {
                self.read_after_end(event);
            } else {
                self.check_timing(event);
                self.note_exit(event);
                self.note_author(event);
                self.read(event);
            }
        }
        self.check_no_move_is_pending();
        self.work.was_planned_before_amendment = false;
        self.gates.passed_now.clear();
        self.judging.excused_now.clear();
        self.judging.report_now = None;
        self.repeats.failures_now.clear();
    }

    fn read(&mut self, event: &'a Event) {
        match event {
            Event::Started(_) => self.breach(Promise::ImmutableRecord, "the run starts again"),
            Event::Mode(mode) => self.set_mode(*mode),
            Event::Contract { contract, .. } => self.set_contract(contract),
            Event::Repinned { config, .. } => self.repin(config),
            Event::Inherited(inheritance) => self.inherit(inheritance),
            Event::Planned(version) => self.plan(version),
            Event::PlanHolds { dropped } => self.keep_plan(dropped),
            Event::ReviewHolds => self.keep_review(),
            Event::Summary(_) => self.gates.has_summary = true,
            Event::Files(changes) => self.change_files(changes),
            Event::Adopted(adoption) => self.adopt(adoption),
            Event::GateReentered => self.reenter_gate(),
            Event::Evidence(hand_in) => self.hand_in(hand_in),
            Event::Check(check) => self.note_check(check),
            Event::Baseline(_) | Event::Judged(_) | Event::Exceptions(_) => {
                self.note_comparison(event);
            }
            Event::Exam(exam) => self.take_exam(exam),
            Event::Ruled(rulings) => {
                self.require_user("rules on an exception at a gate");
                self.rule(rulings);
            }
            Event::Cleared(subject) => self.clear(*subject),
            Event::Verdict(record) => self.note_verdict(record),
            Event::Question(_) => self.user_is_asked = true,
            Event::Clarified(_) => {
                self.require_user("answers a question that was put to the user");
                self.user_is_asked = false;
            }
            Event::Decision(decision) => self.decide(decision),
            Event::Answer(answer) => self.check_answer(answer),
            Event::Managed(saved) => self.user_is_asked = saved.checkpoint.is_some(),
            Event::Budget(charge) => self.since_move.charge(*charge, &self.config.budgets),
            Event::StepAccepted(step) => self.accept_step(step),
            Event::StepSkipped { step, .. } => self.skip_step(step),
            Event::StepReopened(step) => self.reopen_step(step),
            Event::Moved(node) => self.move_to(node),
            Event::Handover(handover) => {
                self.handed_over.insert(&handover.run);
                self.awaited_runs.remove(&handover.run);
                self.files.hand_over(handover);
                self.judging.baselines.clear();
            }
            Event::Setback(setback) if setback.kind == SetbackKind::Jump => {
                self.forbid_author_as_user("orders a jump as a user");
            }
            Event::Landing(step) => self.read_landing(step),
            Event::Linked(_) | Event::Child(_) | Event::Item(_) => self.read_of_children(event),
            Event::Cancelling(_) => self.cancelling = true,
            Event::Ended(ending) => self.finish(ending),
            Event::Rechecking { .. } | Event::Rechecked { .. } => {
                self.breach(Promise::PinnedFlow, "a run that has not ended is rechecked");
            }
            Event::AllowanceRenewed(_) => self.require_user("renews the allowance"),
            Event::Kept(_)
            | Event::Called(_)
            | Event::Capped
            | Event::ByProducts(_)
            | Event::Ignored(_)
            | Event::GitMoved(_)
            | Event::Undoing { .. }
            | Event::Undone
            | Event::RulingAwaited
            | Event::Proposed { .. }
            | Event::Setback(_)
            | Event::Limit(_)
            | Event::Notice(_)
            | Event::Claimed(_)
            | Event::Released
            | Event::TakenOver
            | Event::ItemsCollected
            | Event::DependencyFailed { .. } => {}
        }
    }

    /// Work waits for every dependency, and stops at a cancel.
    fn check_timing(&mut self, event: &Event) {
        let is_work = match event {
            Event::Planned(version) => !version.supplied,
            Event::Claimed(_) => self.node().activity() != Activity::Intake,
            Event::Evidence(_)
            | Event::Cleared(_)
            | Event::Verdict(_)
            | Event::Managed(_)
            | Event::Answer(_) => true,
            _ => false,
        };
        if is_work && let Some(run) = self.awaited_runs.first() {
            let detail = format!("work goes on before the dependency `{run}` was handed over");
            self.breach(Promise::HandoffFirst, detail);
        }
        let ends_it = matches!(
            event,
            Event::Ended(_) | Event::Claimed(_) | Event::Released | Event::Child(_)
        );
        if self.cancelling && !ends_it && !event.is_about_files() {
            self.breach(Promise::ImmutableRecord, "the run goes on after it was cancelled");
        }
    }
}
