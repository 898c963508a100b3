//! A run as its caller sees it.

pub(crate) mod json;
mod result;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use camino::Utf8Path;
use countersign_budget::Counter;
use countersign_contract::{
    ActorName, Contract, ContractDraft, Finding, Mode, Revision, RunId, Status, Timestamp,
};
use countersign_graph::{Flow, Node};
use countersign_machine::{
    Counts, Event, ExceptionStatus, FilesSeen, Managed, RunPhase, RunState, Situation, Spent,
};

pub use result::RunResult;

use crate::judging::unless_secret;
use crate::{Diff, Directive, FileContents, Storage};

/// Where a run stands, and what it needs next. It is a snapshot, and cheap to clone.
///
/// Its JSON holds all that a reader with no memory needs to go on, within the limit `view_bytes`.
/// What does not fit there is cut, and says so. The methods here always give the whole.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct View {
    /// The run's id.
    pub run: RunId,
    /// How many changes it has had.
    pub revision: Revision,
    /// Whether the call that returned this was a repeat, and changed nothing.
    pub replayed: bool,
    /// Whether the run can go on.
    pub state: RunPhase,
    /// Its place in the status lattice.
    pub status: Status,
    /// What is to be done next. An ended run has none, except during a recheck.
    pub directive: Option<Directive>,
    /// How it ended, if it has.
    pub result: Option<RunResult>,
    spent: Spent,
    pub(crate) source: Arc<Source>,
}

/// What a view and its directive are written from.
pub(crate) struct Source {
    pub situation: Situation,
    pub storage: Arc<Storage>,
    /// `None` if the run has no work folder.
    pub files: Option<Arc<dyn FileContents>>,
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Source {
    pub fn flow(&self) -> &Flow {
        &self.situation.pins.flow
    }

    pub fn node(&self) -> Node<'_> {
        self.flow().node(self.situation.node)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.situation.open.iter().flat_map(|record| &record.verdict.findings)
    }

    pub fn left(&self, counter: Counter) -> u32 {
        self.situation.counters.left(counter, &self.situation.config.budgets)
    }

    /// The counters that guard an edge of the flow. The others bound nothing in it.
    pub fn counters(&self) -> impl Iterator<Item = Counter> {
        let spec = self.flow().spec();
        let guards = move |counter: &Counter| {
            let edges = spec.nodes.iter().flat_map(|node| &node.edges);
            let mut all = edges.chain(spec.interrupts.iter().map(|interrupt| &interrupt.edge));
            all.any(|edge| edge.guard.contains(counter))
        };
        Counter::ALL.into_iter().filter(guards)
    }

    /// Where to read the run's progress, in which nothing is cut.
    pub fn progress_reference(&self) -> String {
        match *self.storage {
            Storage::Memory => {
                "the run's progress, which the program that holds it can give".to_owned()
            }
            _ => format!("`countersign status {} --json`", self.situation.pins.run),
        }
    }

    /// Where to read what was cut.
    pub fn reference(&self) -> String {
        let progress = self.progress_reference();
        match self.storage.pages() {
            Some(folder) => format!(
                "{progress}, and in the pages under `{}`",
                crate::safe::line(folder.as_str())
            ),
            None => progress,
        }
    }
}

impl View {
    #[doc(hidden)]
    pub fn new(
        state: &RunState,
        storage: &Arc<Storage>,
        files: Option<Arc<dyn FileContents>>,
    ) -> Self {
        let mut situation = state.situation();
        if situation.ending.is_none() {
            situation.exceptions = situation.exceptions.into_iter().map(unless_secret).collect();
        }
        let source = Arc::new(Source { situation, storage: storage.clone(), files });
        let situation = &source.situation;
        Self {
            run: situation.pins.run.clone(),
            revision: situation.revision,
            replayed: false,
            state: situation.phase,
            status: situation.status,
            directive: Directive::new(&source),
            result: RunResult::new(&source, state),
            spent: situation.spent,
            source,
        }
    }

    /// This view as the executor may see it. The directive of whoever rules on a failure in the exam
    /// shows the failing test, and here it does not. Any other view is already fit for the executor.
    #[must_use]
    pub fn for_the_executor(&self) -> Self {
        let in_hand = self.directive.as_ref().map_or(&[][..], Directive::exceptions);
        if self.result.is_some() || !in_hand.iter().any(ExceptionStatus::is_secret) {
            return self.clone();
        }
        let mut situation = self.source.situation.clone();
        if let Some(open) = &mut situation.assignment {
            open.exceptions = in_hand.iter().cloned().map(unless_secret).collect();
        }
        let (storage, files) = (self.source.storage.clone(), self.source.files.clone());
        let source = Arc::new(Source { situation, storage, files });
        Self { directive: Directive::new(&source), source, ..self.clone() }
    }

    /// What the run has changed, as far as its record tells. `state` is what this view was made from.
    #[doc(hidden)]
    pub fn recorded_diff(&self, state: &RunState) -> Diff {
        let ledger = state.ledger();
        let files = ledger.changes_of_run(&FilesSeen::default());
        match &self.source.files {
            Some(contents) => Diff::new(files, contents.clone()),
            None => Diff::new(files, Arc::new(ledger.inline_artifacts().clone())),
        }
    }

    /// The id of the stage that the run is in.
    pub fn stage(&self) -> &str {
        &self.source.node().stage().id
    }

    /// The id of the flow's node that the run is at.
    pub fn node(&self) -> &str {
        self.source.node().name()
    }

    /// The flow that it pinned at its start.
    pub fn flow(&self) -> &Flow {
        self.source.flow()
    }

    /// Its mode, once that is settled.
    pub fn mode(&self) -> Option<Mode> {
        self.source.situation.mode
    }

    /// Whose it is.
    pub fn owner(&self) -> Option<&str> {
        self.source.situation.pins.owner.as_deref()
    }

    /// What it is for. Before intake ends, this is the goal that the starter gave, if any.
    pub fn goal(&self) -> Option<&str> {
        let given = || self.source.situation.pins.draft.as_ref()?.goal.as_deref();
        self.contract().map(Contract::goal).or_else(given)
    }

    /// Its contract, once that is settled.
    pub fn contract(&self) -> Option<&Contract> {
        self.source.situation.contract.as_deref()
    }

    /// Where it is kept.
    pub fn storage(&self) -> &Storage {
        &self.source.storage
    }

    /// The folder that holds its journal and its pages, if its store has folders.
    pub fn workspace(&self) -> Option<&Utf8Path> {
        self.source.storage.folder()
    }

    /// The folder that the work is done in, if it has one.
    pub fn work_folder(&self) -> Option<&Utf8Path> {
        self.source.situation.pins.work_folder.as_deref()
    }

    /// The worktree that the engine made for it. That may be gone once the run has landed.
    pub fn worktree(&self) -> Option<&countersign_machine::Worktree> {
        self.source.situation.worktree.as_ref()
    }

    /// Where its work went, if it has landed.
    pub fn landing(&self) -> Option<&countersign_machine::Landing> {
        self.source.situation.landing.as_ref()
    }

    /// What a reader should know of the files that it started from, in a line each.
    pub fn start_notes(&self) -> Vec<String> {
        crate::phrase::start_notes(&self.source.situation.pins.start_notes)
    }

    /// How far its plan has come.
    pub fn progress(&self) -> Counts {
        self.source.situation.counts
    }

    /// The findings that have not been shown to be mended, the latest first.
    pub fn findings(&self) -> Vec<&Finding> {
        self.source.findings().collect()
    }

    /// The exceptions that the work has, and what has become of each. Until the run ends, one for a
    /// test of the exam names that test only if a ruling has upheld it.
    pub fn exceptions(&self) -> &[ExceptionStatus] {
        &self.source.situation.exceptions
    }

    /// Who may not review what is in hand.
    pub fn authors(&self) -> &[ActorName] {
        &self.source.situation.authors
    }

    /// What is left of each budget that its flow uses.
    pub fn budgets_left(&self) -> BTreeMap<Counter, u32> {
        self.source.counters().map(|counter| (counter, self.source.left(counter))).collect()
    }

    /// What its calls on agents have taken. Its children's are included as far as it has recorded
    /// them, which it does whenever it moves or one of its items is settled.
    /// The view in a run's progress has them up to the moment.
    pub fn spent(&self) -> Spent {
        self.spent
    }

    /// This view with a total that was read from the children themselves.
    #[doc(hidden)]
    #[must_use]
    pub fn with_spent(self, spent: Spent) -> Self {
        Self { spent, ..self }
    }

    /// Whether a driver has stopped at one of its caps, so that it waits for a fresh allowance.
    pub fn is_capped(&self) -> bool {
        self.source.situation.is_capped && self.directive.is_some()
    }

    /// What its controller has saved. It is empty in a run that has none.
    pub fn managed(&self) -> &Managed {
        &self.source.situation.managed
    }

    /// The one agent that steers it, if there is one.
    pub fn controller(&self) -> Option<&ActorName> {
        self.source.situation.controller.as_ref()
    }

    /// The run that it is a child of.
    pub fn parent(&self) -> Option<&RunId> {
        self.source.situation.pins.parent.as_ref().map(|parent| &parent.run)
    }

    /// If child runs do the steps of its plan: how many of them are under way at once.
    pub fn jobs(&self) -> Option<usize> {
        self.source.situation.pins.jobs
    }

    /// Its children.
    pub fn children(&self) -> &[RunId] {
        &self.source.situation.children
    }

    /// An amendment that an agent has proposed, and why. It changes nothing until a user makes it.
    pub fn proposal(&self) -> Option<(&ContractDraft, &str)> {
        match &self.source.situation.proposal.as_ref()?.event {
            Event::Proposed { contract, reason } => Some((contract, reason)),
            _ => None,
        }
    }

    /// Why it is being cancelled, if it is or was.
    pub fn cancelling(&self) -> Option<&str> {
        self.source.situation.cancelling.as_deref()
    }

    /// When it started.
    pub fn started_at(&self) -> Timestamp {
        self.source.situation.started_at
    }

    /// When it last changed.
    pub fn updated_at(&self) -> Timestamp {
        self.source.situation.updated_at
    }

    /// When the run ended, if it has. A recheck or a landing changes it later still.
    pub fn ended_at(&self) -> Option<Timestamp> {
        self.source.situation.ended_at
    }

    /// Whether it has ended with every obligation met.
    pub fn is_complete(&self) -> bool {
        self.result.as_ref().is_some_and(RunResult::is_complete)
    }
}
