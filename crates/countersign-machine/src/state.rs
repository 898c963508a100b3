//! A run's state, and the replay of changes onto it.

use std::sync::Arc;

use countersign_budget::Counters;
use countersign_contract::{
    Actor, ActorName, ErrorCode, Mode, Refusal, Revision, Role, RunId, Timestamp,
};
use countersign_graph::{Activity, Flow, Node, NodeId, Shape, Subject};

use crate::notes::Notes;
use crate::spending::Spending;
use crate::{
    Change, Claim, Config, Ending, Entry, Event, FilesVersion, Fingerprint, HandInSource, Ledger,
    Managed, Pins, Place, RecordFormat, Ticket,
};

/// Everything about one run, as its journal has built it.
#[derive(Debug, Clone, PartialEq)]
pub struct RunState {
    pub(crate) pins: Arc<Pins>,
    pub(crate) config: Arc<Config>,
    pub(crate) revision: Revision,
    pub(crate) started_at: Timestamp,
    pub(crate) updated_at: Timestamp,
    pub(crate) mode: Option<Mode>,
    pub(crate) node: NodeId,
    pub(crate) arrived_at: Timestamp,
    /// The change that moved the run to its node.
    pub(crate) arrived_in: Revision,
    /// The node at which the run gave up.
    pub(crate) stopped_at: Option<NodeId>,
    pub(crate) ticket: Ticket,
    pub(crate) claim: Option<Claim>,
    /// Someone began the open directive and did not finish it.
    pub(crate) interrupted: bool,
    pub(crate) counters: Counters,
    pub(crate) spending: Spending,
    pub(crate) ledger: Ledger,
    pub(crate) notes: Notes,
    pub(crate) managed: Arc<Managed>,
    pub(crate) controller: Option<ActorName>,
    pub(crate) cancelling: Option<Arc<str>>,
    pub(crate) ending: Option<Arc<Ending>>,
    /// While an ended run is rechecked: whether it awaits the checks or the review.
    pub(crate) recheck: Option<Activity>,
    pub(crate) landing: crate::LandingState,
    /// The fingerprint of the answer to each ticket, in order of issue.
    pub(crate) receipts: Vec<(Revision, Fingerprint)>,
    pub(crate) history: Vec<Entry>,
}

/// When a change was made, and by whom. All of its events share this.
#[derive(Debug, Clone)]
pub(crate) struct Provenance {
    pub at: Timestamp,
    pub by: Option<Actor>,
}

impl RunState {
    /// The state that a run's first change makes.
    pub fn from_first(change: &Change) -> Result<Self, Refusal> {
        let Some(Event::Started(pins)) = change.events.first() else {
            return Err(damaged("the first record does not start a run"));
        };
        let mut state = Self::blank(pins.clone(), change.at);
        state.apply(change)?;
        Ok(state)
    }

    pub(crate) fn blank(pins: Arc<Pins>, at: Timestamp) -> Self {
        Self {
            config: pins.config.clone(),
            revision: Revision(0),
            started_at: at,
            updated_at: at,
            mode: None,
            node: NodeId::default(),
            arrived_at: at,
            arrived_in: Revision(0),
            stopped_at: None,
            ticket: Ticket { issued: Revision(0), salt: Ticket::salt_for(&pins.run) },
            claim: None,
            interrupted: false,
            counters: Counters::default(),
            spending: Spending::default(),
            ledger: Ledger::default(),
            notes: Notes::default(),
            managed: Arc::default(),
            controller: pins.controller.clone(),
            cancelling: None,
            ending: None,
            recheck: None,
            landing: Default::default(),
            receipts: Vec::new(),
            history: Vec::new(),
            pins,
        }
    }

    /// Replays the next change. It decides nothing, and fails only on a record that no engine wrote.
    pub fn apply(&mut self, change: &Change) -> Result<(), Refusal> {
        for event in &change.events {
            if let Event::Moved(node) = event
                && self.flow().find(node).is_none()
            {
                return Err(damaged(&format!(
                    "the run moves to `{node}`, which its flow does not have"
                )));
            }
        }
        let provenance = Provenance { at: change.at, by: change.by.clone() };
        self.begin(&provenance, change.reply);
        for event in &change.events {
            self.record(&provenance, event);
        }
        Ok(())
    }

    /// Opens the next revision.
    pub(crate) fn begin(&mut self, provenance: &Provenance, reply: Option<Fingerprint>) {
        if let Some(fingerprint) = reply {
            self.receipts.push((self.ticket.issued, fingerprint));
            if let Some(by) = &provenance.by {
                self.note_author(by.name(), by.is_user());
            }
        }
        self.revision.0 += 1;
        self.updated_at = provenance.at;
    }

    /// Whoever answers or claims a directive to plan, execute or repair is an author from then on.
    fn note_author(&mut self, name: &ActorName, is_user: bool) {
        let Some(awaited) = self.awaited() else { return };
        let is_work = match awaited.activity {
            Activity::Plan => false,
            Activity::Execute | Activity::Repair | Activity::Control => true,
            Activity::Ask if awaited.role == Role::Executor => true,
            _ => return,
        };
        if awaited.activity == Activity::Control && !is_user {
            self.controller.get_or_insert_with(|| name.clone());
        }
        // Repairing a plan or answering a question leaves time for the baselines and the exam.
        if is_work && awaited.activity != Activity::Ask && awaited.subject != Some(Subject::Plan) {
            self.ledger.judging.work_has_begun = true;
        }
        self.ledger.add_author(name, awaited.subject.unwrap_or(Subject::Step), is_work);
    }

    /// Applies one event of the revision that [`Self::begin`] opened.
    pub(crate) fn record(&mut self, provenance: &Provenance, event: &Event) {
        if !self.keeps_the_ticket(event) {
            self.retire_ticket(matches!(event, Event::TakenOver));
            return self.record_fact(provenance, event);
        }
        // Even such an event may begin or end a hold, and the directive is then another one.
        let hold = self.hold_for_judging();
        self.record_fact(provenance, event);
        if self.hold_for_judging() != hold {
            self.retire_ticket(false);
        }
    }

    fn retire_ticket(&mut self, was_interrupted: bool) {
        self.ticket.issued = self.revision;
        self.claim = None;
        self.interrupted = was_interrupted;
    }

    fn record_fact(&mut self, provenance: &Provenance, event: &Event) {
        let is_renewal = self.claim.is_some();
        match event {
            Event::Budget(charge) => return self.counters.apply(*charge, &self.config.budgets),
            Event::Moved(name) => return self.move_to(name, provenance.at),
            Event::Claimed(claim) => {
                self.note_author(&claim.by, provenance.by.as_ref().is_some_and(Actor::is_user));
                self.claim = Some(Claim::clone(claim));
                if is_renewal {
                    return;
                }
            }
            // Inline artifacts count as files. They go in first, so that the entry is bound to them.
            Event::Evidence(hand_in)
                if hand_in.source != HandInSource::Carried && self.ending.is_none() =>
            {
                self.ledger.inline.take_in(&hand_in.evidence, &mut self.ledger.files);
            }
            // A step usually adds five entries. Making room now spares a copy of the history later.
            Event::Planned(version) => self.history.reserve(5 * version.steps.steps().len()),
            _ => {}
        }
        let place = self.place_of(event);
        let since = if self.recheck.is_some() {
            self.ledger.result.verified_at
        } else if place.subject == Some(Subject::Step) {
            self.ledger.accepted_at
        } else {
            FilesVersion::default()
        };
        let entry = Entry {
            revision: self.revision,
            at: provenance.at,
            by: if event.is_from_the_engine() { None } else { provenance.by.clone() },
            files: (since, self.ledger.files.version()),
            place,
            event: event.clone(),
        };
        match self.ending {
            None => self.ledger.record(&entry, self.mode, self.shape()),
            Some(_) => self.ledger.record_after_end(&entry),
        }
        self.note(&entry);
        self.note_landing(&entry);
        self.spending.record(event);
        if matches!(event, Event::Ended(_) | Event::Rechecked { renewed: true }) {
            self.ledger.deliver_judging(&self.config);
        }
        self.history.push(entry);
    }

    /// Whether the open directive stays the same one, under the same ticket and claim. A user's
    /// change of the settings retires only a directive whose answer depends on them.
    fn keeps_the_ticket(&self, event: &Event) -> bool {
        let is_at = |activities: [Activity; 2]| activities.contains(&self.node().activity());
        match event {
            Event::Claimed(_) | Event::Released | Event::Proposed { .. } | Event::Linked(_) => true,
            Event::Baseline(_) | Event::Child(_) | Event::Item(_) => true,
            Event::Mode(_) => !is_at([Activity::Intake, Activity::Decide]),
            Event::Repinned { .. } => !is_at([Activity::Check, Activity::Decide]),
            _ => event.is_about_files() || event.is_about_spending(),
        }
    }

    fn move_to(&mut self, name: &str, at: Timestamp) {
        let Some(next) = self.pins.flow.find(name) else { return };
        if next.can_complete() {
            self.stopped_at = None;
        } else if self.stopped_at.is_none() {
            self.stopped_at = Some(self.node);
        }
        if self.node().activity() == Activity::Plan {
            self.ledger.plan.supplied = false;
        }
        if self.node().activity() == Activity::Deliver {
            self.notes.has_met_gate_again = false;
        }
        self.node = next.id();
        self.ledger.judging.awaits_ruling = false;
        self.arrived_at = at;
        self.arrived_in = self.revision;
        self.ledger.arrive(next.activity(), next.subject());
    }

    fn place_of(&self, event: &Event) -> Place {
        let ledger = &self.ledger;
        let subject = match event {
            Event::Planned(_) => {
                return Place {
                    subject: Some(Subject::Plan),
                    plan: ledger.plan.version + 1,
                    ..Place::default()
                };
            }
            _ if self.ending.is_some() => Some(Subject::Final),
            Event::Verdict(record) => Some(record.subject),
            Event::StepAccepted(_) | Event::StepSkipped { .. } => Some(Subject::Step),
            _ => self.node().subject(),
        };
        let step = ledger.step_under(subject);
        let mut attempt = match subject {
            Some(Subject::Final) => ledger.result.round,
            _ => step.map_or(0, |step| step.attempts),
        };
        if matches!(event, Event::Evidence(_)) {
            // Evidence opens a new attempt, which the ledger has not counted yet.
            attempt += 1;
        }
        Place {
            subject,
            step: step.map(|step| step.step.id.clone()),
            plan: ledger.plan.version,
            attempt,
        }
    }

    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.pins.run
    }

    /// What the run fixed at its start.
    pub fn pins(&self) -> &Arc<Pins> {
        &self.pins
    }

    /// The pins as they were recorded, before any [`bind_to_work_folder`](Self::bind_to_work_folder).
    /// Pages are made with these, so that they read the same wherever the project is.
    pub fn pins_at_start(&self) -> &Arc<Pins> {
        match self.history().first().map(|entry| &entry.event) {
            Some(Event::Started(pins)) => pins,
            _ => &self.pins,
        }
    }

    /// Makes `folder` the work folder, because the project is now there. The record does not change.
    pub fn bind_to_work_folder(&mut self, folder: camino::Utf8PathBuf) {
        if self.pins.work_folder.as_ref().is_some_and(|pinned| *pinned != folder) {
            Arc::make_mut(&mut self.pins).work_folder = Some(folder);
        }
    }

    /// The format that it started in. A run lacks whatever later formats record at the start.
    pub fn starting_format(&self) -> RecordFormat {
        self.pins.format
    }

    /// Its flow.
    pub fn flow(&self) -> &Flow {
        &self.pins.flow
    }

    /// The configuration in force.
    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    /// How many changes it has had.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// When it started.
    pub fn started_at(&self) -> Timestamp {
        self.started_at
    }

    /// When it last changed.
    pub fn updated_at(&self) -> Timestamp {
        self.updated_at
    }

    /// When it ended, if it has. A recheck or a landing changes it later still.
    pub fn ended_at(&self) -> Option<Timestamp> {
        self.ending.as_ref()?;
        let ending = self.history.iter().rfind(|entry| matches!(entry.event, Event::Ended(_)))?;
        Some(ending.at)
    }

    /// Its mode, once that is settled.
    pub fn mode(&self) -> Option<Mode> {
        self.mode
    }

    /// The node that it is at.
    pub fn node(&self) -> Node<'_> {
        self.flow().node(self.node)
    }

    /// The ticket of the open directive.
    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// The hold on the open directive, expired or not.
    pub fn claim(&self) -> Option<&Claim> {
        self.claim.as_ref()
    }

    /// What it has spent.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// What is true of it.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Why it is being cancelled, if it is or was.
    pub fn cancelling(&self) -> Option<&str> {
        self.cancelling.as_deref()
    }

    /// How it ended, if it has.
    pub fn ending(&self) -> Option<&Arc<Ending>> {
        self.ending.as_ref()
    }

    /// Every event but the moves, the counters and the renewals of claims, in order.
    pub fn history(&self) -> &[Entry] {
        &self.history
    }

    /// The gates of its flow in its mode.
    pub fn shape(&self) -> Shape {
        self.flow().shape(self.effective_mode())
    }

    /// Until the mode is settled, a run behaves as if a user decides.
    pub(crate) fn effective_mode(&self) -> Mode {
        self.mode.unwrap_or(Mode::Interactive)
    }
}

fn damaged(what: &str) -> Refusal {
    Refusal::new(
        ErrorCode::Corrupt,
        what,
        "Restore the journal from a backup. Other runs are not affected.",
    )
}
