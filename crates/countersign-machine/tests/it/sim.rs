//! One run in its world. Every command goes through here, and is held to the invariants.

use std::cell::Cell;
use std::sync::Arc;

use countersign_budget::Budgets;
use countersign_contract::{
    Actor, ContractDraft, Digest, Mode, Period, Problems, Refusal, Role, Status, Step,
};
use countersign_graph::{Flow, PlanSource};
use countersign_machine::{
    Admission, Change, CheckSpec, Command, Config, Exam, Fingerprint, Observed, Parent, Pins,
    Reply, RunState, Start, Submission, SuppliedPlan, Ticket, audit,
};

use crate::suite::{EXAM, SECRET};
use crate::truth::Truth;
use crate::world::World;

pub type Sent = Result<Option<Arc<Change>>, Refusal>;

/// What a party sends: a reply, which has to be admitted first, or any other command.
#[derive(Debug, Clone)]
pub enum Request {
    Reply { actor: Actor, ticket: Ticket, reply: Box<Reply> },
    Command(Box<Command>),
}

impl Request {
    /// Does what the engine does: admits a reply, and then carries the command out.
    pub fn apply(
        self,
        state: &mut RunState,
        observed: &Observed,
    ) -> Result<Option<Change>, Refusal> {
        let command = match self {
            Self::Command(command) => *command,
            Self::Reply { actor, ticket, reply } => {
                let fingerprint = Fingerprint::of(&actor, &reply.to_json());
                match state.admit(&actor, ticket, fingerprint, observed)? {
                    Admission::Replay => return Ok(None),
                    Admission::Open(admitted) => Command::Reply(Submission {
                        admitted,
                        reply: *reply,
                        problems: Problems::new(),
                    }),
                }
            }
        };
        state.transact(command, observed)
    }
}

impl From<Command> for Request {
    fn from(command: Command) -> Self {
        Self::Command(Box::new(command))
    }
}

/// What a run starts from.
#[derive(Debug, Clone)]
pub struct Setup {
    pub flow: Flow,
    pub mode: Option<Mode>,
    pub has_folder: bool,
    pub config: Config,
    pub contract: ContractDraft,
    pub plan: Option<SuppliedPlan>,
    pub by: Option<Actor>,
    pub parent: Option<Parent>,
    pub controller: Option<Actor>,
    pub has_red_test: bool,
    /// The check `tests` has only an exit status.
    pub lacks_results: bool,
    pub exam: ExamSource,
    pub exam_is_wrong: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExamSource {
    None,
    Supplied,
    Examiner,
}

pub fn contract() -> ContractDraft {
    ContractDraft::new("Make the work good").criterion("It is good").criterion("It stays good")
}

pub fn two_steps() -> Vec<Step> {
    vec![
        Step::new("s1", "Do it", "It is done").covers(["c1"]).checks(["tests"]),
        Step::new("s2", "Polish it", "It shines").covers(["c2"]),
    ]
}

impl Setup {
    /// A work folder, two criteria, the checks `tests` and `lint`, and a protected `tests/`.
    pub fn new(flow: Flow, mode: Mode) -> Self {
        let mut config = Config::default();
        config.protected = vec!["tests/**".to_owned()];
        config.checks.extend(["tests", "lint"].map(|name| (name.into(), CheckSpec::command(name))));
        let plan = (flow.spec().plan == PlanSource::Supplied)
            .then(|| SuppliedPlan { steps: two_steps(), ..SuppliedPlan::default() });
        let (mode, contract) = (Some(mode), contract());
        Self {
            flow,
            mode,
            has_folder: true,
            config,
            contract,
            plan,
            by: None,
            parent: None,
            controller: None,
            has_red_test: false,
            lacks_results: false,
            exam: ExamSource::None,
            exam_is_wrong: false,
        }
    }

    pub fn budgets(mut self, budgets: Budgets) -> Self {
        self.config.budgets = budgets;
        self
    }

    /// Starts the run, and takes its baselines at once, as a driver does.
    pub fn start(&self) -> Sim {
        let mut sim = self.try_start(None).expect("the run starts");
        if sim.state.is_before_the_work() {
            sim.send(sim.take_baselines()).expect("the baselines are taken");
        }
        sim
    }

    pub fn try_start(&self, from: Option<&Sim>) -> Result<Sim, Refusal> {
        let mut world = from.map_or_else(
            || World::new(self.has_folder, self.has_red_test),
            |from| from.world.clone(),
        );
        (world.lacks_results, world.exam_is_wrong) = (self.lacks_results, self.exam_is_wrong);
        world.has_exam = world.has_folder && self.exam == ExamSource::Supplied;
        let exam = Exam { files: [(EXAM.to_owned(), Digest::of(SECRET))].into(), reason: None };
        world.live_children.clear();
        let start = Start {
            pins: Pins {
                format: countersign_machine::RecordFormat::CURRENT,
                run: if from.is_some() { "again" } else { "run" }.parse()?,
                flow: self.flow.clone(),
                config: Arc::new(self.config.clone()),
                work_folder: world.has_folder.then(|| "/work".into()),
                starting_files: None,
                start_notes: Default::default(),
                asks_examiner: world.has_folder
                    && self.exam == ExamSource::Examiner
                    && !self.flow.nodes().any(|node| node.handles(countersign_graph::Exit::Lost)),
                owner: None,
                controller: self.controller.as_ref().map(|actor| actor.name().clone()),
                parent: self.parent.clone(),
                draft: None,
                jobs: None,
                plan_details: Default::default(),
            },
            by: self.by.clone(),
            contract: self.contract.clone(),
            mode: self.mode,
            parent_mode: None,
            plan: self.plan.clone(),
            from: from.map(|from| &from.state),
            exam: world.has_exam.then_some(exam),
            job_claim: Period::seconds(600),
        };
        let (state, change) = RunState::start(start, &world.observe(world.has_folder))?;
        world.follow(&change);
        let mut truth = from.map(|from| from.truth.continued()).unwrap_or_default();
        let ticks = self.plan.as_ref().is_some_and(|plan| !plan.ticked.is_empty());
        if let Some(agent) = self.by.as_ref().filter(|by| ticks && !by.is_user()) {
            truth.add_worker(agent.name());
        }
        if self.by.as_ref().is_none_or(Actor::is_user) && self.parent.is_none() {
            truth.note_users_contract(&self.contract);
        }
        let replica = Some(RunState::from_first(&through_json(&change))?);
        let is_sound = self.flow.validate(&self.config.limits).is_ok();
        let journal = vec![Arc::new(change)];
        let sim = Sim { state, replica, journal, world, truth, is_sound, sent: 0 };
        sim.check_state();
        Ok(sim)
    }
}

fn through_json(change: &Change) -> Change {
    serde_json::from_slice(&serde_json::to_vec(change).unwrap()).unwrap()
}

#[derive(Debug, Clone)]
pub struct Sim {
    pub state: RunState,
    /// The same run, replayed from the JSON of its changes.
    pub replica: Option<RunState>,
    pub journal: Vec<Arc<Change>>,
    pub world: World,
    pub truth: Truth,
    is_sound: bool,
    pub sent: u64,
}

impl Sim {
    pub fn send(&mut self, request: impl Into<Request>) -> Sent {
        let request = request.into();
        SHOWN.set(false);
        self.sent += 1;
        let is_check = matches!(&request, Request::Command(command) if matches!(**command, Command::Checked { .. }));
        let observed = self.world.observe(self.world.has_folder || is_check);
        let (awaited, was_live) = (self.state.awaited(), self.state.ending().is_none());
        let shown = self.state.exceptions();
        let sent = request.clone().apply(&mut self.state, &observed).map(|some| some.map(Arc::new));
        if let Ok(Some(change)) = &sent {
            self.world.follow(change);
            self.truth.witness(&request, awaited, &shown, &mut self.world);
            self.journal.push(change.clone());
            self.replica.iter_mut().for_each(|one| one.apply(&through_json(change)).unwrap());
            if was_live && self.is_complete() {
                self.truth.check_complete(&self.state, &self.world);
            }
        }
        self.check_state();
        sent
    }

    fn check_state(&self) {
        let (state, ledger) = (&self.state, self.state.ledger());
        // The replica hears only of stored changes, so this also shows that a refusal changes nothing.
        assert!(self.replica.as_ref().is_none_or(|replica| replica == state), "replay differs");
        assert_eq!(state.revision().0, self.journal.len() as u64);
        assert!(state.awaited().is_some() || state.ending().is_some());
        let meet = ledger.steps().iter().map(|step| step.status).min();
        assert!(ledger.status() <= meet.unwrap_or(Status::InProgress), "above its steps");
        assert!(!ledger.status().allows_handoff() || self.is_complete(), "an early handoff");
        if let Some(ending) = state.ending() {
            assert_eq!(ending.is_complete(), ending.reason.is_none());
            assert!(ending.is_complete() || ledger.status() < Status::Verified);
        }
        if self.is_sound {
            self.check_no_veto();
        }
        self.check_exam_is_secret();
    }

    fn check_exam_is_secret(&self) {
        let is_for_an_author = |role| matches!(role, Role::Executor | Role::Planner);
        if !self.world.has_exam
            || self.truth.grants.exam_failure_stands
            || self.state.exceptions().is_empty()
            || !self.state.awaited().is_some_and(|awaited| is_for_an_author(awaited.role))
        {
            return;
        }
        let situation = self.state.situation();
        assert!(!format!("{situation:?}").contains(SECRET), "a directive gives the exam away");
        let report = situation.assignment.and_then(|one| one.brief.test_report);
        assert!(report.and_then(|report| report.exam).is_none_or(|counts| counts.failed == 0));
    }

    fn check_no_veto(&self) {
        let unresolved = self.state.unresolved(&[]);
        assert!(unresolved.iter().all(|owed| owed.id != "flow"), "an illegal status move");
        let Some(ending) = self.state.ending().filter(|ending| !ending.is_complete()) else {
            return;
        };
        let reason = ending.reason.as_deref().unwrap_or_default();
        assert!(!reason.starts_with("the flow cannot go on"), "{reason}");
        let has_a_cause = self.state.counts().skipped > 0 || self.state.cancelling().is_some();
        assert!(has_a_cause || !self.state.node().is_complete_end(), "turned down: {reason}");
    }

    pub fn changes(&self) -> Vec<Change> {
        self.journal.iter().map(|change| (**change).clone()).collect()
    }

    pub fn assert_audited(&self) {
        assert_eq!(audit(&self.changes()), []);
    }

    pub fn is_complete(&self) -> bool {
        self.state.ending().is_some_and(|ending| ending.is_complete())
    }

    pub fn node(&self) -> &str {
        self.state.node().name()
    }

    pub fn submission(actor: &Actor, ticket: Ticket, reply: Reply) -> Request {
        Request::Reply { actor: actor.clone(), ticket, reply: Box::new(reply) }
    }

    pub fn reply(&mut self, actor: &Actor, reply: Reply) -> Sent {
        self.send(Self::submission(actor, self.state.ticket(), reply))
    }
}

thread_local! {
    /// Whether this failure has shown a journal. A search holds thousands, and the first is the one at fault.
    static SHOWN: Cell<bool> = const { Cell::new(false) };
}

/// A failure shows the journal that led to it.
impl Drop for Sim {
    fn drop(&mut self) {
        if std::thread::panicking() && !SHOWN.replace(true) {
            let (flow, mode) = (self.state.flow().name(), self.state.mode());
            eprintln!("{flow}, {mode:?}, {:?}", self.state.config().budgets);
            eprintln!("{}", outline(&self.journal));
        }
    }
}

/// A journal with one line for each change, and the start of each event.
pub fn outline(journal: &[Arc<Change>]) -> String {
    let mut lines = Vec::new();
    for (at, change) in journal.iter().enumerate() {
        let by = change.by.as_ref().map_or("engine", |by| by.name().as_str());
        let events = change.events.iter().map(|event| serde_json::json!(event).to_string());
        let events: Vec<_> = events.map(|event| format!("{event:.120}")).collect();
        lines.push(format!("{:>3} {by}: {}", at + 1, events.join(" ")));
    }
    lines.join("\n")
}
