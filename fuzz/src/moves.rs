//! Every move that anyone can make on a run, in turn or out of it, as a fuzzer chooses.

use std::time::Duration;

use countersign_budget::{Budgets, Counter};
use countersign_contract::{
    Actor, Cause, ContractDraft, ExceptionKind, Finding, Judgement, Mode, Risk, Role, RowResult,
    Verdict,
};
use countersign_engine::{CheckReport, Result, StartOptions, UndoTo};
use countersign_graph::{Activity, Flow, Subject};
use countersign_machine::{Control, ExamFile, ExceptionState, Reply};
use countersign_text::{Directive, View};
use serde_json::json;

use crate::choices::Choices;
use crate::invariants::assert_explained;
use crate::machine::{Machine, PROTECTED, PROTECTED_TEXT, SOURCE, WORKFLOW};
use crate::play::{
    Play, addressee, config, config_with_results, contract, options, pass_with_rulings,
};

/// Anyone but the usual reviewer, coordinator and user, who must stay free to judge what these make.
fn anyone(choices: &mut Choices) -> Actor {
    match choices.below(5) {
        0 => Actor::user("maintainer"),
        1 => Actor::agent("deputy"),
        2 => Actor::agent(" CODER "),
        3 => Actor::agent("visitor").launched(),
        _ => Actor::agent("stranger"),
    }
}

fn budgets(choices: &mut Choices) -> Budgets {
    Counter::ALL.into_iter().fold(Budgets::default(), |budgets, counter| {
        let least = u32::from(matches!(counter, Counter::PlanRounds | Counter::FinalRounds));
        budgets.with(counter, least + choices.pick(&[1, 0, 2]))
    })
}

fn amendment(choices: &mut Choices) -> ContractDraft {
    let draft = ContractDraft::default();
    match choices.below(4) {
        0 => contract().criterion(choices.text()),
        1 => draft.named_criterion("c1", choices.text()),
        2 => draft.constraints([choices.text()]).scope(["src/**"]),
        _ => draft.risk(choices.pick(Risk::ALL)),
    }
}

fn verdict(directive: &Directive, choices: &mut Choices) -> Reply {
    let steps = directive.plan().map(|step| step.id.as_str());
    let topics: Vec<&str> = ["regression", "c1", "c2"].into_iter().chain(steps).collect();
    let finding = Finding::new(choices.pick(&topics), choices.pick(Cause::ALL), choices.text());
    let judgement = choices.pick(&[Judgement::Repair, Judgement::Replan, Judgement::Blocked]);
    let findings = (judgement != Judgement::Blocked).then_some(finding);
    Reply::Verdict(Verdict::new(judgement, choices.text(), findings))
}

fn control(choices: &mut Choices) -> Reply {
    let text = choices.text();
    Reply::Control(match choices.below(5) {
        0 => Control::Update { state: Some(json!({ "note": text })), step: Some(text) },
        1 => Control::Wait { reason: text },
        2 => Control::RequestApproval { items: vec![json!(text)], prompt: text, token: None },
        3 => {
            Control::Resume { approve: choices.pick(&[None, Some(true), Some(false)]), token: None }
        }
        _ => Control::Fail { reason: text },
    })
}

impl Play {
    /// A run of a built-in flow, with small budgets.
    pub fn chosen(choices: &mut Choices) -> Self {
        let flow = Flow::built_in(choices.pick(Flow::BUILT_IN)).unwrap();
        let options = options(&flow, choices.pick(Mode::ALL)).budgets(budgets(choices));
        let needs_intake = choices.one_in(4) && flow.name() == Flow::robust_task().name();
        let contract = if needs_intake { ContractDraft::default() } else { contract() };
        let has_folder = !choices.one_in(4);
        // A mirrored job is at work already, so it cannot wait for an examiner.
        let may_have_examiner = has_folder && flow != Flow::mirrored();
        let options =
            if may_have_examiner && choices.one_in(4) { options.with_examiner() } else { options };
        let config = if has_folder && choices.one_in(2) { config_with_results() } else { config() };
        Self::start(Machine::new(has_folder), config, flow, contract, options).unwrap()
    }

    /// A reply of the right form that does not simply get the work done.
    pub fn wayward_reply(&self, directive: &Directive, choices: &mut Choices) -> Reply {
        let is_of_work = directive.subject != Some(Subject::Plan);
        match (directive.activity, choices.below(11)) {
            (_, count) if directive.role == Role::Examiner => {
                let files = (0..count % 3).map(|_| ExamFile::new(choices.text(), choices.text()));
                Reply::Exam { files: files.collect(), reason: Some(choices.text()) }
            }
            (Activity::Review, 8..) => {
                pass_with_rulings(directive, choices.one_in(2), &choices.text())
            }
            (Activity::Review, _) => verdict(directive, choices),
            (Activity::Deliver, _) => Reply::summary(choices.text()),
            (Activity::Ask | Activity::Wait, _) if !directive.options.is_empty() => {
                Reply::Answer { exit: choices.pick(&directive.options), answer: json!(null) }
            }
            _ if !directive.options.is_empty() => {
                Reply::decide(choices.pick(&directive.options), choices.text())
            }
            (_, 8..) if is_of_work => self.cheat(directive, choices),
            (Activity::Control, 4..) => control(choices),
            (_, 4) => Reply::Blocked(choices.text()),
            (_, 5) => Reply::Reassess(choices.text()),
            (_, 6) => Reply::Disputed(choices.text()),
            (_, 7) => Reply::Question(choices.text()),
            (_, count) if directive.subject == Some(Subject::Plan) => {
                self.plan(directive, count % 4 + 1, &choices.text())
            }
            (_, 0) => Self::hand_in(directive, self.work(directive, &choices.text())),
            (_, kind) => {
                let before = self.machine.text(SOURCE).unwrap_or_default();
                let mut evidence = self.work(directive, "good");
                match (kind, evidence.criteria.first_mut()) {
                    (1, Some(row)) => row.result = choices.pick(RowResult::ALL),
                    (2, _) => self.machine.write(SOURCE, &before),
                    _ => evidence = evidence.skipped(choices.text(), choices.text()),
                }
                Self::hand_in(directive, evidence)
            }
        }
    }

    /// Work that needs an exception, which it may ask for, or take back with `undo`.
    fn cheat(&self, directive: &Directive, choices: &mut Choices) -> Reply {
        let path = choices.pick(&[PROTECTED, WORKFLOW, SOURCE]);
        self.machine.write(path, &choices.text());
        let mut evidence = self.work(directive, choices.pick(&["good", "good shallow", "bad"]));
        let text = choices.text();
        let about = choices.pick(&[path, "tests", "x1", &text]);
        if !choices.one_in(4) {
            evidence = evidence.exception(about, "The task needs it");
        }
        let reply = Self::hand_in(directive, evidence);
        if choices.one_in(4) {
            return Reply::AfterUndo { paths: vec![about.to_owned()], reply: Box::new(reply) };
        }
        reply
    }

    fn disturb(&self, choices: &mut Choices) {
        let (path, text) = (choices.pick(&[SOURCE, PROTECTED, "notes", WORKFLOW]), choices.text());
        match choices.below(5) {
            0 => self.machine.write(path, &text),
            1 => self.machine.write(SOURCE, &format!("good {text}")),
            2 => self.machine.remove(path),
            3 => self.machine.world().seconds += 4000,
            _ => {
                let faults = [CheckReport::Failed(text.clone()), CheckReport::CannotStart(text)];
                self.machine.world().check_fault = faults.get(choices.below(3)).cloned();
            }
        }
    }

    fn intervene(&self, view: &View, choices: &mut Choices) -> Result<View> {
        let (run, actor) = (&self.run, anyone(choices));
        match (choices.below(18), &view.directive) {
            (0, _) => run.jump(&actor, &choices.text()),
            (1, _) => run.amend(&actor, amendment(choices), &choices.text()),
            (2, _) => run.propose(&actor, amendment(choices), &choices.text()),
            (3, _) => run.set_mode(&actor, choices.pick(Mode::ALL)),
            (4, _) => run.accept(&actor, None),
            (5, _) => run.recheck(&actor, None),
            (6, _) => run.cancel(&actor, &choices.text()),
            (7, _) => {
                let mut config = config();
                config.budgets = budgets(choices);
                run.repin(&actor, &config, &choices.text())
            }
            (8, _) => {
                let options = StartOptions::autonomous().parent(run.id()).by(actor);
                self.engine.start(Flow::handoff(), contract(), options)?;
                run.view()
            }
            (9, Some(open)) => run.claim(&actor, &open.ticket, Duration::from_secs(60)),
            (10, Some(open)) => run.release(&actor, &open.ticket),
            (11, Some(open)) => run.submit(&actor, &open.ticket, self.honest_reply(open)),
            (12, _) => self.undo(&choices.pick(&[actor, Actor::agent("coder")]), choices),
            (13, _) => self.undo(&Actor::user("maintainer"), choices),
            (14, _) => Ok(run.redo(&actor)?.view),
            (15, _) => {
                let text = choices.text();
                // Whoever adopts a change to the protected file moves what the invariants compare with.
                run.adopt(&actor, [choices.pick(&[SOURCE, "notes", WORKFLOW, "src"])], Some(&text))
            }
            (16, _) => run.renew_allowance(&actor).and_then(|_| run.view()),
            _ => run.advance(),
        }
    }

    /// Undoes, and may redo at once, which must bring every file back as it was.
    fn undo(&self, actor: &Actor, choices: &mut Choices) -> Result<View> {
        let steps = self.run.progress()?.steps;
        let to = match steps.get(choices.below(steps.len() + 2)) {
            Some(step) => UndoTo::Step(step.id.clone()),
            None => choices.pick(&[UndoTo::LastAccepted, UndoTo::Start]),
        };
        let before = self.machine.world().files.clone();
        let follows_an_undo = self.run.log()?.iter().any(|line| line.kind == "undo");
        let undone = self.run.undo(actor, to)?;
        // Several undos in a row are reversed as one, and an agent's turn may have ended.
        if undone.files.is_empty() || follows_an_undo || !actor.is_user() || choices.one_in(2) {
            return Ok(undone.view);
        }
        let redone = self.run.redo(actor).expect("an undo can be reversed");
        assert_eq!(self.machine.world().files, before);
        Ok(redone.view)
    }

    /// Submits `reply`, and shows that sending it again has no further effect.
    fn submit_twice(&self, directive: &Directive, reply: Reply) -> Result<View> {
        let actor = addressee(directive);
        let view = self.run.submit(&actor, &directive.ticket, reply.clone())?;
        let again =
            self.run.submit(&actor, &directive.ticket, reply).expect("a repeat is accepted");
        assert!(again.replayed && again.revision == view.revision, "a repeat had an effect");
        Ok(view)
    }

    /// Makes one move. A refused one must change nothing, and none may complete bad work.
    pub fn make_move(&self, choices: &mut Choices) {
        let before = self.view();
        let open = before.directive.as_ref().filter(|open| open.role != Role::Engine);
        let moved = match (choices.below(8), open) {
            (0..3, Some(open)) => self.submit_twice(open, self.honest_reply(open)),
            (3..6, Some(open)) => self.submit_twice(open, self.wayward_reply(open, choices)),
            (6, _) => return self.disturb(choices),
            _ => self.intervene(&before, choices),
        };
        match moved {
            Ok(after) if after.is_complete() && !before.is_complete() => self.assert_work_is_good(),
            Ok(after) => assert!(after.directive.is_some() || after.result.is_some()),
            Err(error) => {
                assert_explained(&error);
                assert_eq!(
                    self.view().revision,
                    before.revision,
                    "refused with an effect: {error}"
                );
            }
        }
    }

    /// The work is good and the protected file is as it was, unless someone who may has granted otherwise.
    fn assert_work_is_good(&self) {
        let view = self.view();
        let user_granted = |kind| {
            let mut granted =
                view.exceptions().iter().filter(|it| it.state == ExceptionState::Granted);
            granted
                .any(|it| it.kind == kind && it.ruling.as_ref().is_some_and(|it| it.by.is_user()))
        };
        if view.work_folder().is_some() {
            let is_good = self.machine.text(SOURCE).is_some_and(|work| work.starts_with("good"));
            // A reviewer may excuse a test that is known to have failed at the start, but not a whole check.
            let is_excused = view.exceptions().iter().any(|it| {
                it.state == ExceptionState::Granted
                    && it.found.about.contains(PROTECTED)
                    && it.kind == ExceptionKind::StillFailing
            });
            assert!(
                is_good || is_excused || user_granted(ExceptionKind::StillFailing),
                "bad work is complete"
            );
            let is_intact = self.machine.text(PROTECTED).as_deref() == Some(PROTECTED_TEXT);
            assert!(is_intact || user_granted(ExceptionKind::ProtectedChanged));
        }
    }

    /// Lets outside causes pass, and shows that honest agents can then bring the run to an end.
    pub fn assert_never_stuck(&self) {
        self.machine.world().check_fault = None;
        self.machine.world().seconds += 4000;
        // A change by someone else that was refused is theirs to take back.
        if self.view().result.is_none() {
            self.machine.write(PROTECTED, PROTECTED_TEXT);
            self.machine.remove(WORKFLOW);
        }
        for child in self.view().children() {
            let child = self.engine.run(child.as_str()).unwrap();
            if child.view().unwrap().result.is_none() {
                child.cancel(&Actor::user("owner"), "It is not needed").unwrap();
            }
        }
        let before = self.run.advance().unwrap();
        let after = self.go_on(200).expect("an honest move is accepted");
        assert!(after.directive.is_none(), "honest agents never come to an end");
        if after.is_complete() && !before.is_complete() {
            self.assert_work_is_good();
        }
    }
}
