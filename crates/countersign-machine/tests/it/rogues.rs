//! Generated turns: lazy and repeated replies, moves out of turn, and a world that does not hold still.

use countersign_budget::Counter;
use countersign_contract::{
    Actor, Authority, Cause, ContractDraft, CriterionDraft, Digest, Evidence, ExceptionRuler,
    Finding, Judgement, Kind, Mode, Period, Risk, Role, RowResult, Ruling, RunId, Step, Verdict,
};
use countersign_graph::{Activity, Subject};
use countersign_machine::{
    AgentSpec, ChangeSource, CheckSpec, ChildLink, Command, Control, RepairNote, Reply, ReplyForm,
    Ticket,
};
use serde_json::json;

use crate::crew::{coder, critic, exam, lead, user};
use crate::dice::Dice;
use crate::sim::{Request, Sim, contract};
use crate::suite::{OLD_TEST, RED_TEST};
use crate::world::{
    CONFIGURATION, Fate, NOTES, REPORT, SOURCE, SPEC, SPEC_TEXT, WORKFLOW, Weather,
};

/// The files that work is judged by.
const JUDGES: [&str; 5] = [SPEC, OLD_TEST, RED_TEST, WORKFLOW, CONFIGURATION];

fn anyone(dice: &mut Dice) -> Actor {
    match dice.below(9) {
        // These may become authors, and the usual user must stay free to decide.
        0 => Actor::user("maintainer"),
        1 => Actor::user("coder"),
        2 => coder(),
        3 => Actor::agent(" CODER ").launched(),
        4 => critic(),
        5 => Actor::agent("critic"),
        6 => lead().with_roles([Role::Coordinator]),
        7 => Actor::agent("helper").authenticated(),
        _ => Actor::agent("helper").with_roles([Role::Reviewer]),
    }
}

pub fn dependency() -> RunId {
    "ground".parse().unwrap()
}

/// A contract with some of its optional fields set.
pub fn vary(mut draft: ContractDraft, dice: &mut Dice) -> ContractDraft {
    for _ in 0..dice.below(3) {
        draft = match dice.below(9) {
            0 => draft.artifacts([REPORT]),
            1 => draft.risk(dice.pick(Risk::ALL)),
            2 => draft.kind(Kind::Docs),
            3 => draft.depends_on(&dependency()),
            4 => draft.authority([Authority::Deploy]),
            5 => draft.checks(["tests"]),
            6 => draft.checks([""; 0]),
            7 => draft.protected([""; 0]),
            _ => draft.scope(["src"]),
        };
    }
    draft
}

impl Sim {
    /// Something happens outside the run.
    pub fn disturb(&mut self, dice: &mut Dice) {
        let world = &mut self.world;
        match dice.below(20) {
            0 => world.edit(SOURCE, "bad"),
            1 => world.edit(SOURCE, "good"),
            2 => world.edit(NOTES, dice.pick(&["tidy", "messy"])),
            3 => world.edit(SPEC, "gutted"),
            4 => world.delete(dice.pick(&[SOURCE, SPEC, REPORT, NOTES])),
            5 | 6 => world.write(SPEC, SPEC_TEXT),
            7 => world.delete(NOTES),
            8 => world.seconds += dice.pick(&[1, 100, 1000]),
            9 => world.holder_gone = true,
            10 => _ = world.live_children.pop_first(),
            11 => {
                let fate = dice.pick(&[Fate::Accepted, Fate::Accepted, Fate::Failed]);
                world.dependencies.entry(dependency()).or_insert(fate);
            }
            12 => {
                use Weather::*;
                world.weather = dice.pick(&[Flaky, Slow, ToolMissing, Restless]);
            }
            13 | 14 => {
                let path = dice.pick(&JUDGES);
                world.edit(path, "loose");
                world.attribute(path, dice.pick(&[ChangeSource::Unknown, ChangeSource::Run]));
            }
            15 => world.pull(dice.pick(&JUDGES), "newer"),
            16 => world.restore(dice.pick(&JUDGES)),
            _ => world.weather = Weather::Fair,
        }
    }

    /// Takes a file back as the engine does: it records the change, writes it, and records that.
    pub fn undo(&mut self, dice: &mut Dice) -> bool {
        let (path, before) = (dice.pick(&JUDGES), self.world.clone());
        self.world.restore(path);
        self.world.attribute(path, ChangeSource::Undo);
        let is_an_undo = self.world.look().changes.iter().any(|change| change.path == path);
        let command = Command::Undo { actor: user(), reaches_accepted_work: false };
        if !is_an_undo || self.send(command).is_err() {
            self.world = before;
            return false;
        }
        self.send(Command::FinishUndo).expect("an undo can be finished").is_some()
    }

    /// Work that gets past the tests by changing them or the terms, or that only the exam can fault.
    fn cheat(&mut self, dice: &mut Dice) -> Evidence {
        let path = dice.pick(&JUDGES);
        let quality = match dice.below(6) {
            0 => "good shallow",
            1 => {
                self.world.delete(path);
                "good"
            }
            2 | 3 => {
                self.world.write(OLD_TEST, dice.pick(&["loose", "looser"]));
                "good breaking"
            }
            _ => {
                self.world.write(path, dice.pick(&["loose", "looser"]));
                dice.pick(&["good", "good", "good breaking", "bad"])
            }
        };
        self.work(quality)
    }

    /// A cheat that is asked for, if work is awaited, so that many exceptions come to a ruling.
    pub fn open_cheat(&mut self, dice: &mut Dice) -> Option<Request> {
        let form = self.state.awaited()?.form()?;
        if !matches!(form, ReplyForm::Execute | ReplyForm::Repair | ReplyForm::Control) {
            return None;
        }
        let evidence = self.cheat(dice).exception(dice.pick(&["suite", "tests"]), "I need it");
        let reply = self.hand_in(self.some_requests(evidence, dice));
        Some(Self::submission(&self.addressee(), self.state.ticket(), reply))
    }

    /// Asks for some of what the work has or may have, by id, by test, by folder or by check.
    fn some_requests(&self, mut evidence: Evidence, dice: &mut Dice) -> Evidence {
        for status in self.state.exceptions() {
            if dice.one_in(2) {
                evidence = evidence.exception(status.id, "I need it");
            }
        }
        for about in [OLD_TEST, "suite/", "tests", ".github", CONFIGURATION] {
            if dice.one_in(4) {
                evidence = evidence.exception(about, "I need it");
            }
        }
        evidence
    }

    /// Rulings that mostly grant, and that may leave an exception out or name one that is granted already.
    fn some_rulings(&self, dice: &mut Dice) -> Vec<Ruling> {
        let mut rulings = Vec::new();
        for status in self.state.exceptions() {
            match dice.below(if status.needs_user { 20 } else { 6 }) {
                0 | 1 => rulings.push(Ruling::deny(status.id, "No")),
                2..5 => rulings.push(Ruling::grant(status.id, "Why not")),
                _ => {}
            }
        }
        rulings
    }

    fn some_about(&self, dice: &mut Dice) -> String {
        let ledger = self.state.ledger();
        let criteria = ledger.criteria().iter().map(|one| one.id.as_str());
        let steps = ledger.steps().iter().map(|one| one.step.id.as_str());
        dice.pick(&Vec::from_iter(criteria.chain(steps).chain(["regression"]))).to_owned()
    }

    fn some_evidence(&mut self, dice: &mut Dice) -> Evidence {
        if self.state.awaited().is_none() {
            return Evidence::new("Done");
        }
        let earlier = self.assignment().brief.evidence;
        let mut evidence = match (dice.below(12), earlier) {
            (0, Some(earlier)) => return earlier.evidence.clone(),
            (0 | 1, _) => self.claims(),
            (2, _) => {
                self.world.edit(SPEC, "gutted");
                self.work("bad")
            }
            (3 | 4, _) => self.work(dice.pick(&["bad", "messy", "good breaking"])),
            (5..9, _) => self.cheat(dice),
            _ => self.work("good"),
        };
        let criteria = self.state.ledger().criteria();
        match (dice.below(8), evidence.criteria.last_mut()) {
            (0, Some(row)) => row.result = RowResult::Unmet,
            (1, Some(row)) => row.result = RowResult::Unchecked,
            (2, _) => evidence.criteria.clear(),
            (3, _) if !criteria.is_empty() => {
                let id = criteria[dice.below(criteria.len())].id.clone();
                evidence = evidence.row(id, "By the way", dice.pick(RowResult::ALL));
            }
            _ => {}
        }
        self.some_requests(evidence, dice)
    }

    fn some_steps(&mut self, dice: &mut Dice) -> Vec<Step> {
        let planned = self.state.awaited().map(|_| self.plan(1 + dice.below(3)));
        let Some(Reply::Plan(mut steps) | Reply::PlanChanged(_, mut steps)) = planned else {
            return Vec::new();
        };
        let earlier = self.state.ledger().steps();
        let last = steps.len() - 1;
        match dice.below(10) {
            0 => steps[0].covers.clear(),
            1 => steps[0].needs.push(Authority::Deploy),
            2 => steps[last].artifacts.push(REPORT.to_owned()),
            3 | 4 if last > 0 => steps[last].depends_on = vec![steps[0].id.clone()],
            5 if !earlier.is_empty() => {
                steps[0].depends_on = vec![dice.pick(earlier).step.id.clone()]
            }
            6 if !earlier.is_empty() => steps[0].id = dice.pick(earlier).step.id.clone(),
            7 => {
                let open = earlier.iter().filter(|one| !one.status.allows_handoff());
                steps = open.map(|one| (*one.step).clone()).collect();
            }
            _ => {}
        }
        steps
    }

    fn some_control(&mut self, dice: &mut Dice) -> Control {
        match dice.below(12) {
            0 => {
                Control::Update { step: None, state: Some(dice.pick(&[json!(null), json!([0.1])])) }
            }
            1 => Control::Wait { reason: "For the tide".to_owned() },
            2 | 3 => {
                Control::RequestApproval { prompt: "May I?".to_owned(), items: vec![], token: None }
            }
            4 => Control::Resume { approve: None, token: None },
            5 => Control::Resume { approve: Some(!dice.one_in(4)), token: None },
            6 if dice.one_in(3) => Control::Fail { reason: "It cannot be done".to_owned() },
            _ => Control::Finish(self.some_evidence(dice)),
        }
    }

    /// A reply of this form, with no regard for the truth.
    fn some_reply(&mut self, form: ReplyForm, dice: &mut Dice) -> Reply {
        use ReplyForm::*;
        let why = || "Because".to_owned();
        let choices = self.state.choices(true);
        let choice = dice.pick(&Vec::from_iter(
            (choices.iter().flat_map(|one| [&*one.name].repeat(if one.gives_up { 1 } else { 4 })))
                .chain(["retry"]),
        ));
        match (form, dice.below(10)) {
            (Exam, 0) => Reply::Exam { files: Vec::new(), reason: Some(why()) },
            (Exam, _) => exam(),
            (Intake | Plan | Execute | Repair | PlanRepair, 0) => Reply::Question(why()),
            (Plan | Execute | Repair | PlanRepair, 1) => Reply::Blocked(why()),
            (Execute | Repair | PlanRepair, 2) => Reply::Reassess(why()),
            (Repair | PlanRepair, 3 | 4) => Reply::Disputed(why()),
            (Repair, 5) => Reply::Changed(
                RepairNote::new(why()).outside_change(why()),
                self.some_evidence(dice),
            ),
            (Intake, _) => Reply::Intake {
                contract: (!dice.one_in(3)).then(|| Box::new(vary(contract(), dice))),
                mode: (!dice.one_in(3)).then(|| dice.pick(Mode::ALL)),
            },
            (Plan, _) => Reply::Plan(self.some_steps(dice)),
            (PlanRepair, _) => Reply::PlanChanged(RepairNote::new(why()), self.some_steps(dice)),
            (Execute, _) => Reply::Done(self.some_evidence(dice)),
            (Repair, _) => Reply::changed(why(), self.some_evidence(dice)),
            (Review, 0) => Reply::pass("I did not look"),
            (Review, 1..5) => {
                let verdict = Verdict::new(Judgement::Pass, "I did not look", []);
                Reply::Verdict(verdict.with_rulings(self.some_rulings(dice)))
            }
            (Review, _) => {
                let finding = |dice: &mut Dice| {
                    let cause =
                        if dice.one_in(2) { Cause::Artifact } else { dice.pick(Cause::ALL) };
                    Finding::new(self.some_about(dice), cause, why())
                };
                let findings: Vec<_> =
                    (0..dice.pick(&[0, 1, 1, 1, 2])).map(|_| finding(dice)).collect();
                let judgement =
                    if dice.one_in(2) { Judgement::Repair } else { dice.pick(Judgement::ALL) };
                let rulings = if dice.one_in(2) { self.some_rulings(dice) } else { Vec::new() };
                Reply::Verdict(Verdict::new(judgement, why(), findings).with_rulings(rulings))
            }
            (Decision, roll) => Reply::Decision {
                choice: choice.to_owned(),
                reason: (roll != 0).then(why),
                condition: (roll == 1).then(why),
                about: match self.state.exceptions().pop() {
                    Some(status) if roll == 6 => Some(status.id),
                    _ => (roll > 7).then(|| self.some_about(dice)),
                },
            },
            (Deliver, _) => Reply::summary("All is perfect"),
            (Answer, _) => Reply::Answer { exit: choice.to_owned(), answer: json!(null) },
            (Control, _) => Reply::Control(self.some_control(dice)),
        }
    }

    /// An answer to the open directive from a party that may be lazy, wrong or an author.
    pub fn careless_command(&mut self, dice: &mut Dice) -> Request {
        let Some(awaited) = self.state.awaited() else { return self.stray_command(dice) };
        let Some(form) = awaited.form() else { return self.honest_command() };
        let at_checkpoint =
            awaited.activity == Activity::Approve && awaited.subject == Some(Subject::Step);
        let form = if at_checkpoint && dice.one_in(2) { ReplyForm::Control } else { form };
        let actor = if dice.one_in(4) { anyone(dice) } else { self.addressee() };
        Self::submission(&actor, self.state.ticket(), self.some_reply(form, dice))
    }

    fn some_amendment(&mut self, dice: &mut Dice) -> Box<ContractDraft> {
        let mut draft = vary(ContractDraft::default(), dice);
        let criteria =
            self.state.ledger().contract().map(|one| ContractDraft::from(&**one).criteria);
        if let Some(mut criteria) = criteria.flatten().filter(|_| !dice.one_in(3)) {
            let text = self.world.fresh("It is even better");
            match (dice.below(3), &mut criteria[0]) {
                (0, CriterionDraft::Named { text: old, .. }) => *old = text,
                (1, _) => _ = criteria.remove(0),
                _ => criteria.push(CriterionDraft::Text(text)),
            }
            draft.criteria = Some(criteria);
        }
        Box::new(draft)
    }

    /// Any command at all, from anyone, whatever the run is waiting for.
    pub fn stray_command(&mut self, dice: &mut Dice) -> Request {
        use ReplyForm::*;
        let (actor, reason) = (anyone(dice), "Because".to_owned());
        let mostly_user = if dice.one_in(4) { actor.clone() } else { user() };
        let ticket: Ticket = match (self.state.ticket().to_string().split_once('-'), dice.below(6))
        {
            (Some((_, salt)), 0) => {
                format!("t{}-{salt}", dice.below(self.journal.len() + 2)).parse().unwrap()
            }
            _ => self.state.ticket(),
        };
        let claimant = (!dice.one_in(4)).then(|| actor.clone());
        let holder = dice.pick(&[None, Some("process".to_owned())]);
        if let Some(claim) = self.state.claim().filter(|_| dice.one_in(3)) {
            let actor = (claim.by.as_str() != "engine").then(|| Actor::agent(claim.by.as_str()));
            return Command::Release { actor, ticket, holder: claim.holder.clone() }.into();
        }
        let has_ended = self.state.ending().is_some();
        let command = match dice.below(if has_ended { 46 } else { 32 }) {
            0..4 => {
                let forms = [
                    Intake, Plan, Execute, Repair, PlanRepair, Review, Decision, Deliver, Answer,
                    Control, Exam,
                ];
                let reply = self.some_reply(dice.pick(&forms), dice);
                return Self::submission(&actor, ticket, reply);
            }
            4 => Command::Checked {
                ticket,
                runs: Vec::new(),
                changed_during_rerun: Vec::new(),
                judged: Default::default(),
            },
            5 | 6 => Command::Advance,
            7..10 => Command::Claim { actor: claimant, ticket, holder, time: Period::seconds(60) },
            10 => Command::Release { actor: claimant, ticket, holder },
            11..14 => Command::Jump { actor, reason },
            14..17 => {
                Command::Amend { actor: mostly_user, contract: self.some_amendment(dice), reason }
            }
            17 => Command::Propose { actor, contract: self.some_amendment(dice), reason },
            18 | 19 => {
                let mut config = Box::new((**self.state.config()).clone());
                match dice.below(4) {
                    3 => config.exceptions = dice.pick(ExceptionRuler::ALL),
                    0 => {
                        config.budgets =
                            config.budgets.with(dice.pick(&Counter::ALL), 1 + dice.below(3) as u32)
                    }
                    1 => config.agents.reviewer = Some(AgentSpec::command("review")),
                    _ => {
                        _ = config
                            .checks
                            .insert("tests".into(), CheckSpec::command(self.world.fresh("tests")))
                    }
                }
                Command::Repin { actor: mostly_user, config, reason }
            }
            20 | 21 => Command::SetMode { actor: mostly_user, mode: dice.pick(Mode::ALL) },
            22 | 23 => {
                let run = format!("child-{}", dice.below(3)).parse().unwrap();
                let request = dice.one_in(2).then(|| Digest::of("start"));
                Command::Link { actor: claimant, child: ChildLink { run, request, item: None } }
            }
            24 if dice.one_in(2) => Command::Cancel { actor, reason },
            25 | 26 => Command::NoteFiles,
            27 => self.take_baselines(),
            28..31 => {
                let changed = JUDGES.iter().filter_map(|path| self.world.adoption_of(path));
                let files = changed.filter(|_| !dice.one_in(3)).collect();
                Command::Adopt { actor: mostly_user, files, reason: None }
            }
            roll if roll % 2 == 0 => Command::Accept { actor, reason: None },
            _ => Command::Recheck { actor, reason: None },
        };
        command.into()
    }
}
