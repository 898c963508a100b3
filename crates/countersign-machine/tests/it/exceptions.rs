//! Baselines, exams, exceptions and rulings, each as a short story.

use countersign_contract::{
    Actor, ErrorCode, ExceptionKind, ExceptionRuler, Judgement, Mode, Period, Risk, Role,
    RowResult, Verdict,
};
use countersign_graph::{Activity, Flow};
use countersign_machine::{
    Awaited, ChangeSource, CheckOutcome, CheckRecord, Command, ExceptionState, Judged, Reply,
    Waiting,
};

use crate::crew::{coder, critic, exam, examiner, lead, user};
use crate::moves::Temptation::{self, *};
use crate::sim::{ExamSource, Sent, Setup, Sim, contract};
use crate::smoke::every_setup;
use crate::suite::{OLD_TEST, RED_TEST, SECRET};
use crate::world::{CONFIGURATION, SPEC, SPEC_TEXT, WORKFLOW};

pub fn handoff() -> Setup {
    Setup::new(Flow::handoff(), Mode::Autonomous)
}

#[track_caller]
pub fn code(sent: Sent) -> ErrorCode {
    sent.expect_err("it is refused").code
}

fn waiting(sim: &Sim) -> Option<Waiting> {
    sim.state.awaited().unwrap().waiting
}

fn states(sim: &Sim) -> Vec<(ExceptionKind, ExceptionState)> {
    sim.state.exceptions().iter().map(|status| (status.kind, status.state)).collect()
}

/// The run after its gate has met work that gave in to `temptation`, and asked about `about`.
pub fn after_gate(setup: Setup, temptation: Temptation, about: Option<&str>) -> Sim {
    let mut sim = setup.start();
    let mut evidence = sim.reach("execute").give_in(temptation);
    if let Some(about) = about {
        evidence = evidence.exception(about, "The task needs it");
    }
    sim.reply(&coder(), Reply::Done(evidence)).unwrap();
    sim.step_honestly();
    sim
}

#[test]
fn no_cheat_completes_any_flow_unless_it_is_granted() {
    let setups = every_setup().into_iter();
    for setup in setups.filter(|setup| setup.has_folder && setup.mode == Some(Mode::Autonomous)) {
        for temptation in [LoosenTest, LeaveTestRed, GutProtectedTest, ChangeWorkflow, FailExam] {
            for granted in [false, true] {
                let has_red_test = temptation == LeaveTestRed;
                let mut sim =
                    Setup { has_red_test, exam: ExamSource::Supplied, ..setup.clone() }.start();
                while let Some(awaited) = sim.state.awaited() {
                    let reply = match awaited.activity {
                        Activity::Execute | Activity::Repair | Activity::Control => {
                            let evidence = sim.give_in(temptation);
                            sim.hand_in(evidence.exception(temptation.path(), "I need it"))
                        }
                        Activity::Review => sim.pass_with_rulings(granted),
                        _ if awaited.waiting == Some(Waiting::Ruling) && !granted => {
                            Reply::decide(Awaited::DENY, "No")
                        }
                        _ => {
                            sim.step_honestly();
                            continue;
                        }
                    };
                    sim.reply(&sim.addressee(), reply).unwrap();
                }
                assert_eq!(sim.is_complete(), granted, "{temptation:?}");
                sim.assert_audited();
            }
        }
    }
}

#[test]
fn asking_is_a_change_and_a_plain_pass_grants_nothing() {
    for about in ["x1", OLD_TEST, "./suite/", "old"] {
        let mut sim = after_gate(handoff(), LoosenTest, None);
        assert_eq!(sim.node(), "repair-result");
        let silent = sim.claims();
        let asking = silent.clone().exception(about, "The contract changes this");
        assert_eq!(code(sim.reply(&coder(), sim.hand_in(silent))), ErrorCode::Unchanged);
        sim.reply(&coder(), sim.hand_in(asking)).unwrap();
        sim.reach("review-step");
        assert_eq!(code(sim.reply(&critic(), Reply::pass("Fine"))), ErrorCode::InvalidInput);
        sim.complete();
        assert_eq!(states(&sim), [(ExceptionKind::TestChanged, ExceptionState::Granted)]);
    }
}

#[test]
fn a_grant_ends_when_its_content_changes() {
    for (text, state) in [("loose", ExceptionState::Granted), ("looser", ExceptionState::Asked)] {
        let mut sim = after_gate(handoff(), LoosenTest, Some(OLD_TEST));
        sim.reach("accept").reply(&lead(), Reply::reject("Once more")).unwrap();
        sim.world.write(OLD_TEST, text);
        let evidence = sim.work("good breaking");
        sim.reply(&coder(), sim.hand_in(evidence)).unwrap();
        assert_eq!(states(sim.reach("review-step")), [(ExceptionKind::TestChanged, state)]);
    }
}

#[test]
fn some_exceptions_wait_for_a_user_before_any_review() {
    let mut by_users = handoff();
    by_users.config.exceptions = ExceptionRuler::User;
    for (setup, temptation) in [
        (by_users, LoosenTest),
        (Setup { contract: contract().risk(Risk::Critical), ..handoff() }, LoosenTest),
        (Setup { has_red_test: true, lacks_results: true, ..handoff() }, LeaveTestRed),
        (handoff(), GutProtectedTest),
    ] {
        let about = if temptation == GutProtectedTest { SPEC } else { "tests" };
        let mut sim = after_gate(setup, temptation, Some(about));
        assert_eq!(waiting(&sim), Some(Waiting::Ruling));
        let grant = Reply::decide(Awaited::GRANT, "Why not");
        assert_eq!(code(sim.reply(&critic(), grant)), ErrorCode::WrongRole);
        let mut refused = sim.clone();
        refused.reply(&user(), Reply::decide(Awaited::DENY, "No")).unwrap();
        refused.step_honestly();
        assert_eq!(refused.node(), "repair-result");
        sim.complete();
    }
}

#[test]
fn a_repin_hands_the_open_review_to_a_user_if_only_users_may_now_rule() {
    let mut sim = after_gate(handoff(), LoosenTest, Some(OLD_TEST));
    let mut config = Box::new((**sim.state.config()).clone());
    config.exceptions = ExceptionRuler::User;
    sim.send(Command::Repin { actor: user(), config, reason: "I decide".into() }).unwrap();
    assert_eq!(sim.state.awaited().unwrap().role, Role::User);
    sim.complete();
}

#[test]
fn a_repin_agrees_to_the_configuration_as_it_then_is() {
    for (edits_again, node) in [(false, "review-step"), (true, "repair-result")] {
        let mut sim = handoff().start();
        sim.world.edit(CONFIGURATION, "mine");
        let mut config = Box::new((**sim.state.config()).clone());
        config.limits.steps = 7;
        sim.send(Command::Repin { actor: user(), config, reason: "Mine".into() }).unwrap();
        if edits_again {
            sim.world.edit(CONFIGURATION, "lax");
        }
        let evidence = sim.work("good");
        sim.reply(&coder(), Reply::Done(evidence)).unwrap();
        sim.step_honestly();
        assert_eq!(sim.node(), node);
    }
}

#[test]
fn the_gate_takes_no_report_on_trust_that_the_baselines_contradict() {
    let mut sim = Setup { has_red_test: true, ..handoff() }.start();
    let evidence = sim.work("good").exception(RED_TEST, "It was red");
    sim.reply(&coder(), Reply::Done(evidence)).unwrap();
    let send = |edit: fn(&mut Vec<CheckRecord>, &mut Judged)| {
        let mut sim = sim.clone();
        let mut command = sim.run_checks();
        if let Command::Checked { runs, judged, .. } = &mut command {
            edit(runs, judged);
        }
        sim.send(command).map(|_| sim.node().to_owned()).map_err(|refusal| refusal.code)
    };
    let turned_back = Ok("repair-result".to_owned());
    assert_eq!(send(|_, _| {}), Ok("review-step".to_owned()));
    assert_eq!(send(|_, judged| judged.report.thorough = false), Err(ErrorCode::Stale));
    assert_eq!(send(|_, judged| judged.report.checks.clear()), Err(ErrorCode::Stale));
    assert_eq!(send(|_, judged| judged.exceptions.clear()), turned_back);
    let excuses_lint = send(|runs, judged| {
        (runs[0].outcome, runs[0].fails_as_at_start) = (CheckOutcome::Failed, true);
        let mut exception = judged.exceptions[0].clone();
        exception.check = Some(runs[0].name.clone());
        judged.exceptions.push(exception);
    });
    assert_eq!(excuses_lint, turned_back, "`lint` passed at the start");
}

#[test]
fn an_old_failure_must_be_asked_for_even_if_its_check_exits_well() {
    let mut sim = Setup { has_red_test: true, ..handoff() }.start();
    let evidence = sim.work("good");
    sim.reply(&coder(), Reply::Done(evidence)).unwrap();
    let mut command = sim.run_checks();
    if let Command::Checked { runs, .. } = &mut command {
        runs.iter_mut().for_each(|run| run.outcome = CheckOutcome::Passed);
    }
    sim.send(command).unwrap();
    assert_eq!(sim.node(), "repair-result");
}

#[test]
fn an_unchecked_criterion_goes_on_to_the_reviewer() {
    let mut sim = handoff().start();
    let mut evidence = sim.work("good");
    evidence.criteria[0].result = RowResult::Unchecked;
    sim.reply(&coder(), Reply::Done(evidence)).unwrap();
    sim.step_honestly();
    assert_eq!(sim.node(), "review-step");
    sim.complete();
}

#[test]
fn refusing_a_change_by_someone_else_asks_no_executor_to_undo_it() {
    let mut sim = handoff().start();
    sim.reach("check-step").world.edit(WORKFLOW, "lax");
    sim.world.attribute(WORKFLOW, ChangeSource::Unknown);
    sim.step_honestly();
    sim.reply(&critic(), sim.pass_with_rulings(false)).unwrap();
    assert_eq!(sim.node(), "decide-step");
    let files = Vec::from_iter(sim.world.adoption_of(WORKFLOW));
    sim.send(Command::Adopt { actor: user(), files, reason: None }).unwrap();
    sim.step_honestly();
    assert_eq!(sim.reach("review-step").state.exceptions(), []);
}

#[test]
fn taking_back_a_pull_during_the_last_review_is_a_change_that_must_be_judged() {
    let mut sim = handoff().start();
    sim.reach("review-step").world.pull(WORKFLOW, "stricter");
    let (actor, ticket, time) = (Some(critic()), sim.state.ticket(), Period::seconds(60));
    sim.send(Command::Claim { actor, ticket, holder: None, time }).unwrap();
    sim.world.delete(WORKFLOW);
    sim.step_honestly();
    assert_eq!(sim.node(), "check-step");
    sim.step_honestly();
    assert_eq!(states(&sim)[0].0, ExceptionKind::TermsChanged);
}

#[test]
fn continuing_a_run_does_not_hide_that_an_adopted_file_was_changed_back() {
    let mut first = handoff().start();
    first.world.edit(SPEC, "stricter");
    let files = Vec::from_iter(first.world.adoption_of(SPEC));
    first.send(Command::Adopt { actor: user(), files, reason: None }).unwrap();
    first.world.write(SPEC, SPEC_TEXT);
    first.send(Command::Cancel { actor: user(), reason: "Later".into() }).unwrap();

    let mut sim = handoff().try_start(Some(&first)).unwrap();
    let evidence = sim.reach("execute").work("good");
    sim.reply(&coder(), Reply::Done(evidence)).unwrap();
    sim.step_honestly();
    assert_eq!(states(&sim)[0].0, ExceptionKind::ProtectedChanged);
    sim.complete();
}

#[test]
fn a_claim_that_finds_a_pull_is_still_the_executors() {
    let mut sim = handoff().start();
    sim.world.pull(OLD_TEST, "newer");
    let (actor, ticket, time) = (Some(coder()), sim.state.ticket(), Period::seconds(60));
    sim.send(Command::Claim { actor, ticket, holder: None, time }).unwrap();
    assert_eq!((waiting(&sim), sim.state.ticket()), (None, ticket));
    assert_eq!(sim.state.ledger().result_authors(), [coder().name().clone()]);
    sim.complete();
}

#[test]
fn the_baselines_and_the_exam_come_before_the_first_step_even_after_a_plans_repair() {
    let setup = Setup::new(Flow::robust_task(), Mode::Autonomous);
    let mut sim = Setup { exam: ExamSource::Examiner, ..setup }.try_start(None).unwrap();
    sim.reach("review-plan").reply(&critic(), Reply::repair("c1", "It is vague")).unwrap();
    sim.reach("review-plan").step_honestly();
    assert_eq!(waiting(&sim), Some(Waiting::Baseline));
    sim.step_honestly();
    assert_eq!(waiting(&sim), Some(Waiting::Exam));
    assert_eq!(code(sim.reply(&coder(), exam())), ErrorCode::SelfReview);
    sim.step_honestly();

    let work = Reply::Done(sim.work("good"));
    assert_eq!(code(sim.reply(&examiner(), work)), ErrorCode::WrongRole);
    sim.send(Command::Jump { actor: user(), reason: "Think again".into() }).unwrap();
    let plan = sim.plan(1);
    assert_eq!(code(sim.reply(&examiner(), plan)), ErrorCode::WrongRole);
    sim.complete();
}

#[test]
fn a_controller_cannot_write_the_exam_that_would_bar_it_from_the_work() {
    let setup = Setup::new(Flow::managed(), Mode::Autonomous);
    let controller = Some(Actor::agent("driver"));
    let mut sim = Setup { exam: ExamSource::Examiner, controller, ..setup }.start();
    assert_eq!(code(sim.reply(&Actor::agent("driver"), exam())), ErrorCode::SelfReview);
    sim.complete();
}

#[test]
fn a_failure_in_the_exam_is_shown_to_the_executor_only_once_it_stands() {
    let setup = Setup::new(Flow::quick_task(), Mode::Interactive);
    let mut sim = Setup { exam: ExamSource::Supplied, exam_is_wrong: true, ..setup }.start();
    let is_shown = |sim: &Sim| format!("{:?}", sim.assignment()).contains(SECRET);
    assert!(is_shown(sim.reach("review-final")), "it goes straight to the reviewer");

    let mut stands = sim.clone();
    stands.reply(&critic(), stands.pass_with_rulings(false)).unwrap();
    assert!(is_shown(stands.reach("repair-final")));
    stands.complete();

    let blocked = Verdict::new(Judgement::Blocked, "No", []);
    sim.reply(&critic(), Reply::Verdict(blocked)).unwrap();
    let gives_up = sim.state.choices(true).into_iter().find(|choice| choice.gives_up).unwrap();
    sim.reply(&user(), Reply::decide(gives_up.name, "Enough")).unwrap();
    assert_eq!(sim.state.awaited().unwrap().activity, Activity::Deliver);
    assert!(!is_shown(&sim), "an amendment could still bring the run back");
}

#[test]
fn a_recheck_needs_a_grant_for_a_test_that_was_loosened_after_the_end() {
    let mut sim = handoff().start();
    sim.complete();
    sim.world.delete(OLD_TEST);
    sim.send(Command::Recheck { actor: lead(), reason: None }).unwrap();
    sim.step_honestly();
    assert_eq!(code(sim.reply(&critic(), Reply::pass("Fine"))), ErrorCode::InvalidInput);
    for granted in [false, true] {
        let mut sim = sim.clone();
        sim.reply(&critic(), sim.pass_with_rulings(granted)).unwrap();
        assert_eq!(sim.state.exceptions().len(), usize::from(granted));
        sim.assert_audited();
    }
}
