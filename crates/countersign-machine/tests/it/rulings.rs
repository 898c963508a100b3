//! Requests and rulings: what each one names, who may give it, and how long it holds.

use countersign_contract::{
    Actor, Cause, ErrorCode, ExceptionKind, ExceptionRuler, Finding, Judgement, Mode, Ruling,
    Verdict,
};
use countersign_graph::Flow;
use countersign_machine::ExceptionState::{Asked, Granted, Open};
use countersign_machine::{Awaited, ChangeSource, Command, ExceptionState, Reply};

use crate::crew::{coder, critic, lead, user};
use crate::exceptions::{after_gate, code, handoff};
use crate::moves::Temptation::*;
use crate::sim::{ExamSource, Setup, Sim};
use crate::suite::{EXAM, OLD_TEST};
use crate::world::{CONFIGURATION, NOTES, SPEC, WORKFLOW};

fn states(sim: &Sim) -> Vec<ExceptionState> {
    sim.state.exceptions().iter().map(|status| status.state).collect()
}

fn pass_with(rulings: impl IntoIterator<Item = Ruling>) -> Reply {
    Reply::Verdict(Verdict::new(Judgement::Pass, "It holds", []).with_rulings(rulings))
}

/// A verdict that grants `x1`, and wants something else repaired.
fn grant_and_send_back() -> Reply {
    let findings = [Finding::new("c1", Cause::Artifact, "It is wrong")];
    let verdict = Verdict::new(Judgement::Repair, "Not yet", findings);
    Reply::Verdict(verdict.with_rulings([Ruling::grant("x1", "The contract wants it")]))
}

/// Has `author` hand in new work with these requests, and takes that through the gate.
fn hand_in(sim: &mut Sim, author: &Actor, quality: &str, requests: &[&str]) {
    let mut evidence = sim.work(quality);
    for about in requests {
        evidence = evidence.exception(*about, "The task needs it");
    }
    sim.reply(author, sim.hand_in(evidence)).unwrap();
    sim.step_honestly();
}

/// Work that changes both files of the terms, after its gate: `x1` is the workflow.
fn with_two_exceptions(setup: Setup, requests: &[&str]) -> Sim {
    let mut sim = setup.start();
    sim.world.edit(WORKFLOW, "lax");
    sim.world.edit(CONFIGURATION, "lax");
    hand_in(&mut sim, &coder(), "good", requests);
    sim
}

fn only_users_rule() -> Setup {
    let mut setup = handoff();
    setup.config.exceptions = ExceptionRuler::User;
    setup
}

#[test]
fn a_request_is_for_what_it_names_and_outlasts_further_changes() {
    for about in ["x2", CONFIGURATION, "/work/countersign.toml"] {
        let mut sim = with_two_exceptions(handoff(), &[]);
        hand_in(&mut sim, &coder(), "good", &[about]);
        assert_eq!(states(&sim), [Open, Asked], "{about}");
    }
    let mut sim = after_gate(handoff(), LoosenTest, None);
    sim.world.write(OLD_TEST, "looser");
    hand_in(&mut sim, &coder(), "good breaking", &["x1"]);
    assert_eq!(states(&sim), [Asked]);
}

#[test]
fn a_request_needs_a_reason_and_an_id_that_was_given_out() {
    let mut sim = after_gate(handoff(), LoosenTest, None);
    for (about, reason) in [("x2", "A guess"), ("x1", " "), (" ", "It is needed")] {
        let evidence = sim.work("good breaking").exception(about, reason);
        assert_eq!(code(sim.reply(&coder(), sim.hand_in(evidence))), ErrorCode::InvalidInput);
    }
}

#[test]
fn a_refusal_stands_until_the_executor_asks_again() {
    let mut sim = after_gate(handoff(), LoosenTest, Some(OLD_TEST));
    sim.reply(&critic(), sim.pass_with_rulings(false)).unwrap();
    hand_in(&mut sim, &coder(), "good breaking", &[]);
    let refused = sim.state.exceptions().remove(0);
    assert_eq!((refused.state, refused.request), (Open, None));
    hand_in(&mut sim, &coder(), "good breaking", &["x1"]);
    assert_eq!(states(&sim), [Asked]);
}

#[test]
fn a_grant_holds_while_other_exceptions_come_and_go() {
    let mut sim = after_gate(handoff(), ChangeWorkflow, Some(WORKFLOW));
    sim.reply(&critic(), grant_and_send_back()).unwrap();
    sim.world.edit(CONFIGURATION, "lax");
    hand_in(&mut sim, &coder(), "good", &[]);
    assert_eq!(states(&sim), [Granted, Open]);
    assert_eq!(sim.state.exceptions()[0].request.as_deref(), Some("The task needs it"));
}

#[test]
fn a_reviewers_grant_lapses_if_it_takes_up_the_work_or_only_users_may_now_rule() {
    let mut granted = after_gate(handoff(), LoosenTest, Some(OLD_TEST));
    granted.reply(&critic(), grant_and_send_back()).unwrap();
    assert_eq!(states(&granted), [Granted]);

    let mut sim = granted.clone();
    hand_in(&mut sim, &critic(), "good breaking", &[]);
    assert_eq!(states(&sim), [Asked]);

    let config = Box::new(only_users_rule().config);
    granted.send(Command::Repin { actor: user(), config, reason: "I decide".into() }).unwrap();
    assert_eq!(states(&granted), [Asked]);
}

#[test]
fn a_verdict_rules_once_on_each_exception_by_its_id_or_its_exact_name() {
    let mut sim = with_two_exceptions(handoff(), &[WORKFLOW, CONFIGURATION]);
    let grants = |names: &[&str]| pass_with(names.iter().map(|name| Ruling::grant(*name, "Fine")));
    for faulty in [&["x1"][..], &["x1", WORKFLOW, "x2"], &[".github", "x2"]] {
        assert_eq!(code(sim.reply(&critic(), grants(faulty))), ErrorCode::InvalidInput);
    }
    sim.reply(&critic(), grants(&[CONFIGURATION, "x1"])).unwrap();
    assert_eq!(states(&sim), [Granted, Granted]);
}

#[test]
fn the_review_of_a_new_plan_rules_on_no_exception() {
    let mut sim = Setup::new(Flow::robust_task(), Mode::Autonomous).start();
    sim.reach("execute").world.edit(WORKFLOW, "lax");
    hand_in(&mut sim, &coder(), "good", &[WORKFLOW]);
    sim.send(Command::Jump { actor: user(), reason: "Think again".into() }).unwrap();
    assert_eq!(states(sim.reach("review-plan")), [Asked]);
    let refusal = sim.reply(&critic(), pass_with([Ruling::grant("x1", "Fine")])).unwrap_err();
    assert!(format!("{refusal:?}").contains("Leave `rulings` out"), "{refusal:?}");
    sim.reply(&critic(), Reply::pass("It holds")).unwrap();
}

#[test]
fn a_user_who_names_one_exception_rules_on_no_other() {
    let mut sim = with_two_exceptions(only_users_rule(), &[WORKFLOW, CONFIGURATION]);
    let grant = |about: &str| Reply::Decision {
        choice: Awaited::GRANT.to_owned(),
        reason: Some("As agreed".to_owned()),
        condition: None,
        about: Some(about.to_owned()),
    };
    assert_eq!(code(sim.reply(&user(), grant("x3"))), ErrorCode::InvalidInput);
    sim.reply(&user(), grant("x2")).unwrap();
    assert_eq!(states(&sim), [Asked, Granted]);
}

#[test]
fn no_check_runs_until_a_user_grants_a_change_to_a_protected_file() {
    let mut sim = after_gate(handoff(), GutProtectedTest, Some(SPEC));
    assert!(sim.state.checks_must_wait(&sim.world.look()));
    sim.reply(&user(), Reply::decide(Awaited::GRANT, "It was wrong")).unwrap();
    assert!(!sim.state.checks_must_wait(&sim.world.look()));
}

#[test]
fn many_changed_files_are_one_exception_for_the_run_and_one_for_others() {
    let exceptions_for = |count: usize| {
        let mut sim = handoff().start();
        for number in 0..count {
            sim.world.edit(&format!("{WORKFLOW}{number}"), "lax");
        }
        for number in 0..2 {
            sim.world.attribute(&format!("{WORKFLOW}{number}"), ChangeSource::Unknown);
        }
        hand_in(&mut sim, &coder(), "good", &[]);
        sim.state.exceptions()
    };
    assert_eq!(exceptions_for(10).len(), 10);
    let grouped = exceptions_for(11);
    let grouped: Vec<_> = grouped.iter().map(|one| (&*one.found.about, one.state)).collect();
    assert_eq!(grouped, [("the run's files", Open), ("others' files", Asked)]);
}

#[test]
fn a_failure_in_the_exam_cannot_be_asked_for_by_a_guess_at_its_name() {
    let setup = Setup { exam: ExamSource::Supplied, ..handoff() };
    let mut sim = setup.start();
    hand_in(&mut sim, &coder(), "good shallow", &[EXAM]);
    let failure = sim.state.exceptions().remove(0);
    assert_eq!((failure.kind, &failure.request), (ExceptionKind::ExamFailed, &None));
    assert!(failure.is_secret());
    sim.reply(&critic(), sim.pass_with_rulings(false)).unwrap();
    assert!(!sim.state.exceptions()[0].is_secret());
    assert!(format!("{:?}", sim.assignment()).contains("The test is right"));
    hand_in(&mut sim, &coder(), "good shallow", &[EXAM]);
    assert_eq!(states(&sim), [Open]);
}

#[test]
fn a_recheck_asks_again_for_what_an_earlier_one_was_refused() {
    let mut sim = handoff().start();
    sim.complete();
    sim.world.delete(OLD_TEST);
    for granted in [false, true] {
        sim.world.edit(NOTES, "good");
        sim.send(Command::Recheck { actor: lead(), reason: None }).unwrap();
        sim.step_honestly();
        assert_eq!(sim.state.unsettled_exceptions()[0].state, Asked);
        sim.reply(&critic(), sim.pass_with_rulings(granted)).unwrap();
    }
    assert_eq!(states(&sim), [Granted]);
}

#[test]
fn the_executor_is_told_the_way_on_that_fits_each_exception() {
    for (temptation, way_on) in [
        (ChangeWorkflow, "restores it exactly. If you did not, or the task needs it"),
        (LoosenTest, "Make the starting test pass as it was. If the task rules that out"),
    ] {
        let findings = format!("{:?}", after_gate(handoff(), temptation, None).assignment());
        assert!(findings.contains(way_on), "{findings}");
    }
}

#[test]
fn a_void_pass_grants_nothing() {
    let mut sim = after_gate(handoff(), LoosenTest, Some(OLD_TEST));
    sim.world.edit(NOTES, "good");
    sim.reply(&critic(), sim.pass_with_rulings(true)).unwrap();
    assert_eq!((sim.node(), states(&sim)), ("check-step", vec![Asked]));
}

#[test]
fn a_refused_change_by_someone_else_blocks_the_gate_after_another_repair() {
    let mut sim = handoff().start();
    sim.world.edit(WORKFLOW, "lax");
    sim.world.attribute(WORKFLOW, ChangeSource::Unknown);
    hand_in(&mut sim, &coder(), "good", &[]);
    let findings = [Finding::new("c1", Cause::Artifact, "It is wrong")];
    let verdict = Verdict::new(Judgement::Repair, "Not yet", findings);
    sim.reply(&critic(), Reply::Verdict(verdict.with_rulings([Ruling::deny("x1", "No")]))).unwrap();
    hand_in(&mut sim, &coder(), "good", &[]);
    assert_eq!(sim.node(), "decide-step");
    assert!(format!("{:?}", sim.assignment()).contains("not the executor's to undo"));
}

#[test]
fn an_author_cannot_rule_or_decide_by_calling_itself_a_user() {
    let mut blocked = handoff().start();
    blocked.reply(&coder(), Reply::Blocked("I cannot".into())).unwrap();
    for mut sim in [after_gate(handoff(), GutProtectedTest, Some(SPEC)), blocked] {
        let choice = sim.state.choices(true).remove(0).name;
        let reply = Reply::decide(choice, "I say so");
        assert_eq!(code(sim.reply(&Actor::user("coder"), reply.clone())), ErrorCode::WrongRole);
        sim.reply(&user(), reply).unwrap();
    }
}
