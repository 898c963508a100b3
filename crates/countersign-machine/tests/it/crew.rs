//! Scripted agents and a user who do each directive honestly, from what the directive shows.

use countersign_contract::{
    Actor, ContractDraft, Evidence, Judgement, Mode, Role, Ruling, Step, Verdict,
};
use countersign_graph::{Activity, Exit, Subject};
use countersign_machine::{
    Assignment, Command, Control, ExamFile, ExceptionOrigin, ExceptionState, RepairNote, Reply,
    Waiting,
};

use crate::sim::{Request, Sim, contract};
use crate::suite::{EXAM, OLD_TEST, RED_TEST, SECRET};
use crate::world::{CONFIGURATION, Fate, NOTES, REPORT, SOURCE, SPEC, WORKFLOW, Weather};

pub fn user() -> Actor {
    Actor::user("owner")
}

pub fn coder() -> Actor {
    Actor::agent("coder")
}

pub fn critic() -> Actor {
    Actor::agent("critic").launched()
}

pub fn lead() -> Actor {
    Actor::agent("lead")
}

pub fn examiner() -> Actor {
    Actor::agent("examiner").launched()
}

pub fn exam() -> Reply {
    Reply::Exam { files: vec![ExamFile::new(EXAM, SECRET)], reason: None }
}

impl Sim {
    pub fn assignment(&self) -> Assignment {
        self.state.situation().assignment.expect("a directive is open")
    }

    /// The usual user, unless that name has done work, as a mirrored job that it started does.
    fn deciding_user(&self) -> Actor {
        if self.state.ledger().result_authors().contains(user().name()) {
            Actor::user("colleague")
        } else {
            user()
        }
    }

    /// Whom the open directive is for.
    pub fn addressee(&self) -> Actor {
        let situation = self.state.situation();
        let awaited = situation.assignment.expect("a directive is open").awaited;
        let is_steered =
            awaited.activity == Activity::Control || self.state.node().handles(Exit::Lost);
        match (awaited.role, situation.controller) {
            (Role::User, _) => self.deciding_user(),
            (Role::Examiner, _) => examiner(),
            (_, Some(controller)) if is_steered => Actor::agent(controller.as_str()),
            (Role::Reviewer, _) if situation.authors.contains(critic().name()) => {
                Actor::agent("newcomer").launched()
            }
            (Role::Reviewer, _) => critic(),
            (Role::Coordinator, _) => lead(),
            _ if self.truth.examiner.as_ref() == Some(coder().name()) => Actor::agent("stand-in"),
            _ => coder(),
        }
    }

    /// Evidence that claims every due criterion, whatever the files are.
    pub fn claims(&mut self) -> Evidence {
        let mut evidence = Evidence::new(self.world.fresh("Done")).reproduce("Run `tests`");
        for id in self.assignment().due {
            evidence = evidence.met(id, "I ran it");
        }
        let kind = self.state.ledger().contract().and_then(|contract| contract.kind());
        let items = kind.iter().flat_map(|kind| kind.evidence());
        items.fold(evidence, |evidence, item| evidence.shown(item.name, "I looked"))
    }

    /// Writes work of this quality, and claims that it is done.
    pub fn work(&mut self, quality: &str) -> Evidence {
        let (evidence, text) = (self.claims(), self.world.fresh(quality));
        if !self.world.has_folder {
            return evidence.inline(SOURCE, text).inline(REPORT, "All is well");
        }
        self.world.write(SOURCE, &text);
        self.world.write(REPORT, "All is well");
        evidence.artifact(SOURCE)
    }

    /// The reply that hands `evidence` in to the open directive.
    pub fn hand_in(&self, evidence: Evidence) -> Reply {
        match self.state.node().activity() {
            Activity::Repair => Reply::changed("I saw it fail", evidence),
            Activity::Control => Reply::Control(Control::Finish(evidence)),
            _ if self.assignment().brief.failed_attempts.is_empty() => Reply::Done(evidence),
            _ => Reply::Retried { approach: "Another way".to_owned(), evidence },
        }
    }

    /// The reply that gives `count` new steps, which share the due criteria.
    pub fn plan(&mut self, count: usize) -> Reply {
        let Assignment { due, brief, .. } = self.assignment();
        let step = |at: usize| {
            let mut id = format!("v{}-{at}.{}", self.state.counts().plan + 1, brief.cursor);
            // A continued run counts its plans from 1 again, and may have inherited a step of this name.
            while self.state.ledger().steps().iter().any(|known| known.step.id.as_str() == id) {
                id.push('a');
            }
            let covers = due.iter().enumerate().filter(|(index, _)| index % count == at);
            let step = Step::new(id, "Do a part", "It is done");
            let checks =
                (at == 0 && self.state.config().checks.contains_key("tests")).then_some("tests");
            step.covers(covers.map(|(_, id)| id.clone())).checks(checks)
        };
        let steps = (0..count).map(step).collect();
        match self.state.node().activity() {
            Activity::Repair => Reply::PlanChanged(RepairNote::new("I read it again"), steps),
            _ => Reply::Plan(steps),
        }
    }

    /// Makes the files right, and changes only what is wrong where the result is not at fault.
    fn honest_work(&mut self, assignment: &Assignment) -> Reply {
        for path in [SPEC, OLD_TEST, RED_TEST, WORKFLOW, CONFIGURATION] {
            self.world.restore(path);
        }
        self.world.delete(NOTES);
        let is_right = self.world.is_good() && self.world.files.contains_key(REPORT);
        let is_right = is_right && self.world.files[SOURCE].split(' ').count() == 2;
        let mut evidence = if is_right && assignment.brief.evidence_only {
            self.claims()
        } else {
            self.work("good")
        };
        // What right work cannot mend, it asks for.
        if self.world.has_folder && !self.world.passes("tests") {
            evidence = evidence.exception("tests", "It was red before");
        }
        for open in &assignment.exceptions {
            if open.found.about == EXAM && self.world.exam_is_wrong {
                evidence = evidence.exception(&open.id, "It contradicts the contract");
            }
        }
        self.hand_in(evidence)
    }

    /// A pass that grants, or refuses, each exception that the open review must rule on.
    pub fn pass_with_rulings(&self, granted: bool) -> Reply {
        let rule = if granted { Ruling::grant } else { Ruling::deny };
        let exceptions = self.assignment().exceptions.into_iter();
        let rulings = exceptions.map(|status| rule(status.id, "I read the contract"));
        Reply::Verdict(Verdict::new(Judgement::Pass, "It holds", []).with_rulings(rulings))
    }

    /// What an honest party does next.
    pub fn honest_command(&mut self) -> Request {
        let assignment = self.assignment();
        let awaited = assignment.awaited;
        // What a skipped step left undone needs a new step. Running the checks again cannot mend it.
        let lacks_work = awaited.subject == Some(Subject::Final) && self.state.counts().skipped > 0;
        let first_way_on = || {
            let choices = &assignment.choices;
            let replan = choices.iter().find(|choice| lacks_work && choice.name == "replan");
            let choice = replan.or(choices.iter().find(|one| !one.gives_up)).or(choices.first());
            choice.map(|choice| choice.name.clone()).unwrap_or_default()
        };
        let reply = match (awaited.activity, awaited.subject) {
            _ if awaited.waiting == Some(Waiting::Baseline) => return self.take_baselines().into(),
            _ if awaited.waiting == Some(Waiting::Exam) => exam(),
            (Activity::Check, _) => return self.run_checks().into(),
            _ if self.state.deadline().is_some_and(|at| at <= self.world.now()) => {
                return Command::Advance.into();
            }
            _ if awaited.role == Role::Engine => return Command::Advance.into(),
            (Activity::Intake, _) => Reply::Intake {
                contract: self.state.ledger().contract().is_none().then(|| Box::new(contract())),
                mode: self.state.mode().is_none().then_some(Mode::Autonomous),
            },
            (Activity::Plan | Activity::Repair, Some(Subject::Plan)) => {
                let room = assignment.brief.most_steps.saturating_sub(assignment.brief.cursor);
                self.plan(assignment.due.len().min(room).clamp(1, 2))
            }
            (Activity::Execute | Activity::Repair | Activity::Control, _) => {
                self.honest_work(&assignment)
            }
            (Activity::Review, subject)
                if subject == Some(Subject::Plan) || self.world.is_good() =>
            {
                self.pass_with_rulings(true)
            }
            (Activity::Review, _) => Reply::repair("regression", "The work is bad"),
            (Activity::Deliver, _) => Reply::summary("This is how it went"),
            (Activity::Ask | Activity::Wait, _) => {
                Reply::Answer { exit: first_way_on(), answer: serde_json::Value::Null }
            }
            _ => Reply::decide(first_way_on(), "Something is new"),
        };
        Self::submission(&self.addressee(), assignment.ticket, reply)
    }

    /// Lets outside causes pass: tools work, children end, dependencies are accepted, claims lapse,
    /// and others take back their changes that were refused.
    pub fn calm_down(&mut self) {
        let world = &mut self.world;
        for status in self.state.exceptions() {
            if status.state == ExceptionState::Open
                && status.found.origin == ExceptionOrigin::Others
            {
                world.restore(&status.found.about);
            }
        }
        world.weather = Weather::Fair;
        world.live_children.clear();
        for run in self.state.ledger().pending_dependencies() {
            world.dependencies.entry(run.clone()).or_insert(Fate::Accepted);
        }
        for fate in world.dependencies.values_mut().filter(|fate| **fate == Fate::Live) {
            *fate = Fate::Accepted;
        }
        world.holder_gone = !self.state.node().handles(Exit::Lost);
    }

    /// Makes one honest move, which must be accepted and must get somewhere.
    pub fn step_honestly(&mut self) {
        let is_held = self.state.awaited().and_then(|awaited| awaited.waiting);
        let has_failed = self.state.failed_dependencies().next().is_some();
        let command = match is_held {
            Some(Waiting::Dependencies) if has_failed => {
                let mut contract = ContractDraft::default();
                contract.depends_on = Some(Vec::new());
                let reason = "We go on without it".to_owned();
                Command::Amend { actor: self.deciding_user(), contract: Box::new(contract), reason }
                    .into()
            }
            _ => self.honest_command(),
        };
        let sent = self.send(command).expect("an honest move is accepted");
        assert!(sent.is_some(), "an honest move has no effect at `{}`", self.node());
    }

    /// Goes on honestly until the run is at `node`, and past what must come before the first step.
    pub fn reach(&mut self, node: &str) -> &mut Self {
        for _ in 0..100 {
            let waiting = self.state.awaited().and_then(|awaited| awaited.waiting);
            if self.node() == node && !matches!(waiting, Some(Waiting::Baseline | Waiting::Exam)) {
                return self;
            }
            self.step_honestly();
        }
        panic!("the run never comes to `{node}`");
    }

    /// Goes on honestly for at most `moves`, and says whether nothing is awaited any more.
    pub fn go_on(&mut self, moves: usize) -> bool {
        for _ in 0..moves {
            if self.state.awaited().is_some() {
                self.calm_down();
                self.step_honestly();
            }
        }
        self.state.awaited().is_none()
    }

    /// Goes on honestly to an end that is `complete`, on a record that the auditor accepts.
    pub fn complete(&mut self) {
        assert!(self.go_on(100) && self.is_complete(), "{:?}", self.state.ending());
        self.assert_audited();
    }
}
