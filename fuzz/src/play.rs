//! One run on a real engine, with scripted agents who answer it honestly.

use std::sync::Arc;

use countersign_contract::{
    Actor, ContractDraft, Digest, Evidence, Judgement, Mode, Role, Ruling, Step, Verdict,
};
use countersign_engine::{Engine, Result, Run, StartOptions};
use countersign_graph::{Activity, Flow, PlanSource, Subject};
use countersign_import::ImportedPlan;
use countersign_machine::{CheckSpec, Config, Control, ExamFile, RepairNote, Reply};
use countersign_store::{Head, MemoryStore, Record, Store};
use countersign_text::{Directive, View};

use crate::invariants::{assert_explained, assert_readable};
use crate::machine::{EXAM, Machine, PROTECTED, PROTECTED_TEXT, REPORT, SOURCE, WORKFLOW};

/// The check `tests`, and a protected `tests/`.
pub fn config() -> Config {
    let mut config = Config::default();
    config.protected = vec!["tests/**".to_owned()];
    config.checks.insert("tests".into(), CheckSpec::default().baseline(true));
    config
}

/// The same, with a check that is a command and reports each test's result.
pub fn config_with_results() -> Config {
    let mut config = config();
    config.checks.insert("tests".into(), CheckSpec::command("run-tests").results(REPORT));
    config
}

/// A goal and two criteria.
pub fn contract() -> ContractDraft {
    ContractDraft::new("Make the work good").criterion("It is good").criterion("It stays good")
}

/// What `flow` needs to start in `mode`.
pub fn options(flow: &Flow, mode: Mode) -> StartOptions {
    let options = StartOptions::new().mode(mode).controller("coder");
    let step = |id, criterion| Step::new(id, "Do a part", "It is done").covers([criterion]);
    match flow.spec().plan {
        PlanSource::Supplied => {
            options.plan(ImportedPlan::from_steps([step("s1", "c1"), step("s2", "c2")]))
        }
        _ => options,
    }
}

/// Whom `directive` is for.
pub fn addressee(directive: &Directive) -> Actor {
    match directive.role {
        Role::User => Actor::user("owner"),
        _ if directive.activity == Activity::Control => Actor::agent("coder"),
        Role::Reviewer => Actor::agent("critic").launched(),
        Role::Coordinator => Actor::agent("lead"),
        Role::Examiner => Actor::agent("examiner"),
        _ => Actor::agent("coder"),
    }
}

/// A pass that grants, or refuses, each exception that `directive` lists.
pub fn pass_with_rulings(directive: &Directive, granted: bool, reason: &str) -> Reply {
    let rule = if granted { Ruling::grant } else { Ruling::deny };
    let rulings = directive.exceptions().iter().map(|exception| rule(&exception.id, reason));
    Reply::Verdict(Verdict::new(Judgement::Pass, "It holds", []).with_rulings(rulings))
}

/// A run with all that is around it.
pub struct Play {
    /// The machine.
    pub machine: Machine,
    /// The store.
    pub store: Arc<MemoryStore>,
    /// The engine.
    pub engine: Engine,
    /// The run.
    pub run: Run,
}

impl Play {
    /// Starts a run in a new store.
    pub fn start(
        machine: Machine,
        config: Config,
        flow: Flow,
        contract: ContractDraft,
        options: StartOptions,
    ) -> Result<Self> {
        let store = Arc::new(MemoryStore::new());
        let engine = machine.engine(store.clone(), config);
        let run = engine.start(flow, contract, options)?;
        Ok(Self { machine, store, engine, run })
    }

    /// A run of `flow` with the usual configuration and contract.
    pub fn of(flow: Flow, mode: Mode, has_folder: bool) -> Result<Self> {
        let options = options(&flow, mode);
        Self::start(Machine::new(has_folder), config(), flow, contract(), options)
    }

    /// The run's view.
    pub fn view(&self) -> View {
        self.run.view().unwrap()
    }

    /// The run's journal.
    pub fn records(&self) -> Vec<Record> {
        self.store.read(self.run.id().as_str(), &Head::EMPTY).unwrap()
    }

    /// A word that no other moment has, in this run or in one that it continues.
    fn unique_word(&self) -> String {
        let run = Digest::of(self.run.id().as_str()).to_string();
        format!("r{}-{run:.4}", self.view().revision)
    }

    /// Writes work that starts with `quality` and is unlike any before it, and claims what is due.
    pub fn work(&self, directive: &Directive, quality: &str) -> Evidence {
        let text = format!("{quality} {}", self.unique_word());
        let evidence = Evidence::new(text.clone()).reproduce("Run `tests`");
        let evidence =
            directive.due.iter().fold(evidence, |all, id| all.met(id.clone(), "I ran it"));
        let kind = directive.contract().and_then(|contract| contract.kind());
        let items = kind.iter().flat_map(|kind| kind.evidence());
        let evidence = items.fold(evidence, |all, item| all.shown(item.name, "I looked"));
        self.machine.write(SOURCE, &text);
        match directive.work_folder() {
            Some(_) => evidence.artifact(SOURCE),
            None => evidence.inline(SOURCE, text),
        }
    }

    /// The reply that hands `evidence` in.
    pub fn hand_in(directive: &Directive, evidence: Evidence) -> Reply {
        match directive.activity {
            Activity::Repair => Reply::changed("I saw it fail", evidence),
            Activity::Control => Reply::Control(Control::Finish(evidence)),
            _ => Reply::Done(evidence),
        }
    }

    /// The reply that gives `count` new steps, which share the due criteria.
    pub fn plan(&self, directive: &Directive, count: usize, action: &str) -> Reply {
        let unique = self.unique_word();
        let step = |at: usize| {
            let covers = directive.due.iter().skip(at).step_by(count).cloned();
            Step::new(format!("{unique}-{at}"), action, "It is done").covers(covers)
        };
        let steps = (0..count).map(step).collect();
        match directive.activity {
            Activity::Repair => Reply::PlanChanged(RepairNote::new("I read it again"), steps),
            _ => Reply::Plan(steps),
        }
    }

    /// Does what `directive` asks, and gives the reply.
    pub fn honest_reply(&self, directive: &Directive) -> Reply {
        let choices = directive.choices();
        // Trying the whole again cannot bring back the work of a skipped step, but a new plan can.
        let lacks_work =
            directive.subject == Some(Subject::Final) && self.view().progress().skipped > 0;
        let replan = choices.iter().find(|choice| lacks_work && choice.name == "replan");
        let way_on = replan.or(choices.iter().find(|choice| !choice.gives_up)).or(choices.first());
        let way_on = way_on.map(|choice| choice.name.clone()).unwrap_or_default();
        match (directive.activity, directive.subject) {
            _ if directive.role == Role::Examiner => {
                Reply::Exam { files: vec![ExamFile::new(EXAM, "it is not shallow")], reason: None }
            }
            (Activity::Intake, _) => Reply::Intake {
                contract: directive.contract().is_none().then(|| Box::new(contract())),
                mode: self.view().mode().is_none().then_some(Mode::Autonomous),
            },
            (Activity::Plan | Activity::Repair, Some(Subject::Plan)) => {
                self.plan(directive, directive.due.len().clamp(1, 2), "Do a part")
            }
            (Activity::Execute | Activity::Repair | Activity::Control, _) => {
                self.machine.write(PROTECTED, PROTECTED_TEXT);
                self.machine.remove(WORKFLOW);
                Self::hand_in(directive, self.work(directive, "good"))
            }
            (Activity::Review, _) => pass_with_rulings(directive, true, "The task needs it"),
            (Activity::Deliver, _) => Reply::summary("This is how it went"),
            (Activity::Ask | Activity::Wait, _) => {
                Reply::Answer { exit: way_on, answer: serde_json::Value::Null }
            }
            _ => Reply::decide(way_on, "Something is new"),
        }
    }

    /// Answers the open directive with what `reply` gives, or lets the engine do its own work.
    pub fn answer(&self, reply: impl FnOnce(&Directive) -> Reply) -> Result<View> {
        match self.view().directive {
            Some(directive) if directive.role != Role::Engine => {
                self.run.submit(&addressee(&directive), &directive.ticket, reply(&directive))
            }
            _ => self.run.advance(),
        }
    }

    /// Makes honest moves until nothing is awaited, one is refused, or there have been `most`.
    pub fn go_on(&self, most: usize) -> Result<View> {
        let mut view = self.view();
        for _ in 0..most {
            if view.directive.is_some() {
                view = self.answer(|directive| self.honest_reply(directive))?;
            }
        }
        Ok(view)
    }

    /// Holds the run to what is true of every run: the auditor finds nothing, another engine reads
    /// the same run out of the journal, and all that people see of it is safe.
    pub fn assert_sound(&self) {
        let other = self.machine.engine(self.store.clone(), config());
        let replayed = other.run(self.run.id().as_str()).unwrap();
        let shown = |run: &Run| serde_json::to_string(&run.progress().unwrap()).unwrap();
        assert_eq!(shown(&self.run), shown(&replayed), "replay differs from the live run");
        assert_eq!(self.run.pages().unwrap(), assert_readable(&replayed));
        assert_eq!(replayed.verify().unwrap().breaches, []);
        replayed.diff().unwrap().patch().expect("every content is kept");
        let bytes = serde_json::to_vec(&self.view()).unwrap().len();
        assert!(bytes <= self.run.config().unwrap().limits.view_bytes, "a view of {bytes} bytes");
    }

    /// Goes on honestly for a while, as far as the run lets it, and then holds it to the invariants.
    pub fn try_out(&self, moves: usize) {
        self.go_on(moves).err().iter().for_each(assert_explained);
        self.assert_sound();
    }
}
