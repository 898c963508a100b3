//! The grounds that the record gives: why a run stopped, what a finding is about, what a pass rests on.

use countersign_budget::Budgets;
use countersign_contract::{ErrorCode, Mode, Revision};
use countersign_graph::{Activity, Flow};
use countersign_machine::{Command, Event, FileStatus, FilesVersion, Reply};

use crate::crew::{coder, critic, lead, user};
use crate::sim::{Setup, Sim};
use crate::world::{NOTES, REPORT, SOURCE, Weather};

fn robust_at(node: &str) -> Sim {
    Setup::new(Flow::robust_task(), Mode::Autonomous).start().reach(node).clone()
}

fn reason(sim: &Sim) -> &str {
    sim.state.ending().and_then(|ending| ending.reason.as_deref()).expect("it has ended short")
}

fn first_step_owed(sim: &Sim) -> String {
    sim.state.unresolved(&[]).into_iter().find(|owed| owed.id == "v1-0.0").unwrap().detail
}

#[test]
fn an_unresolved_step_says_how_far_it_came() {
    let mut sim = robust_at("execute");
    assert_eq!(first_step_owed(&sim), "Do a part (no evidence)");
    assert_eq!(
        first_step_owed(sim.clone().reach("review-step")),
        "Do a part (READY_FOR_VERIFICATION)"
    );
    sim.reply(&coder(), Reply::Blocked("No access".into())).unwrap();
    assert_eq!(first_step_owed(&sim), "Do a part (BLOCKED)");
}

#[test]
fn a_short_end_gives_what_stopped_the_run() {
    let no_repairs = Budgets::default().max_retries(0).max_replans(0).max_extensions(0);
    let start = Setup::new(Flow::robust_task(), Mode::Autonomous).budgets(no_repairs).start();

    let mut blocked = start.clone();
    blocked.reach("execute").reply(&coder(), Reply::Blocked("No access".into())).unwrap();
    assert_eq!(reason(&blocked), "the work stopped as `blocked`: No access");

    let mut rejected = start;
    rejected.reach("review-step").reply(&critic(), Reply::repair("c1", "It is bad")).unwrap();
    assert_eq!(reason(&rejected), "`max_retries` (0) is spent; the last verdict stands: It is bad");
}

#[test]
fn a_complete_that_the_ledger_turns_down_takes_the_flows_own_word() {
    for (otherwise, outcome) in
        [(None, "incomplete"), (Some("limited"), "limited"), (Some("complete"), "incomplete")]
    {
        let mut spec = Flow::robust_task().spec().clone();
        spec.nodes[0].edges[0].to = "complete".into();
        let end = spec.nodes.iter_mut().find(|node| node.id == "complete").unwrap();
        end.otherwise = otherwise.map(Into::into);
        let mut sim = Setup::new(Flow::unvalidated(spec).unwrap(), Mode::Autonomous).start();
        assert!(sim.go_on(2));
        assert_eq!(sim.state.ending().unwrap().outcome, outcome);
    }
}

#[test]
fn work_that_was_turned_down_meets_no_gate_before_it_is_repaired() {
    let forced = |from: &str, to: &str| {
        let mut spec = Flow::robust_task().spec().clone();
        spec.nodes.iter_mut().find(|node| node.id == from).unwrap().edges[1].to = to.into();
        Setup::new(Flow::unvalidated(spec).unwrap(), Mode::Autonomous).start().reach(from).clone()
    };
    let mut reviewed = forced("review-step", "check-step");
    reviewed.reply(&critic(), Reply::repair("c1", "It is bad")).unwrap();
    assert!(reason(&reviewed).ends_with("the step has no new evidence"));

    let mut checked = forced("check-step", "review-step");
    checked.world.weather = Weather::Flaky;
    checked.step_honestly();
    assert!(reason(&checked).ends_with("the checks have not passed"));
}

#[test]
fn a_finding_is_about_a_criterion_a_step_or_a_topic() {
    let sim = robust_at("review-step");
    let answer = |about| {
        let mut sim = sim.clone();
        sim.reply(&critic(), Reply::repair(about, "It is bad")).map_err(|refusal| refusal.code)?;
        Ok(sim.state.ledger().open_verdicts().next().unwrap().step.as_ref().unwrap().to_string())
    };
    for about in ["c2", "v1-0.0", "v1-1.0", "scope"] {
        assert_eq!(answer(about), Ok("v1-0.0".to_owned()), "{about}");
    }
    assert_eq!(answer("style"), Err(ErrorCode::InvalidInput));
}

#[test]
fn a_reused_pass_names_the_run_of_the_check_that_it_rests_on() {
    let mut sim = Setup::new(Flow::handoff(), Mode::Autonomous).start();
    sim.reach("review-step");
    let ran_at = sim.state.revision();
    sim.complete();
    let checks = |sim: &Sim| -> Vec<(String, Option<Revision>, u64)> {
        let events = sim.changes().pop().unwrap().events;
        let checks = events.iter().filter_map(|event| match event {
            Event::Check(check) => Some((check.name.to_string(), check.reused, check.millis)),
            _ => None,
        });
        checks.collect()
    };
    // The notes are an input of `lint`, and none of `tests`.
    for text in ["once", "twice"] {
        sim.world.edit(NOTES, text);
        sim.send(Command::Recheck { actor: lead(), reason: None }).unwrap();
        sim.step_honestly();
        assert_eq!(checks(&sim), [("tests".into(), Some(ran_at), 0), ("lint".into(), None, 1)]);
    }
}

#[test]
fn a_recheck_renews_the_evidence_only_if_its_checks_pass() {
    for (quality, renewed) in [("good", true), ("messy", false)] {
        let mut sim = Setup::new(Flow::quick_task(), Mode::Autonomous).start();
        sim.complete();
        sim.world.edit(NOTES, quality);
        sim.send(Command::Recheck { actor: lead(), reason: None }).unwrap();
        sim.step_honestly();
        if renewed {
            // This is the review of the difference, which only passing checks lead to.
            sim.step_honestly();
        }
        assert_eq!(sim.changes().pop().unwrap().events.pop(), Some(Event::Rechecked { renewed }));
    }
}

#[test]
fn a_gate_with_nothing_to_look_at_needs_no_turn_of_the_engines() {
    let activity_after_work = |has_folder, has_checks: bool| {
        let mut setup = Setup { has_folder, ..Setup::new(Flow::handoff(), Mode::Autonomous) };
        setup.contract.checks = (!has_checks).then(Vec::new);
        let mut sim = setup.start();
        sim.step_honestly();
        sim.state.awaited().unwrap().activity
    };
    assert_eq!(activity_after_work(false, false), Activity::Review);
    assert_eq!(
        [(true, false), (false, true)].map(|(folder, checks)| activity_after_work(folder, checks)),
        [Activity::Check; 2]
    );
}

#[test]
fn a_promised_artifact_must_be_among_the_inline_ones() {
    for (promised, activity) in [(REPORT, Activity::Review), ("absent", Activity::Repair)] {
        let mut setup =
            Setup { has_folder: false, ..Setup::new(Flow::handoff(), Mode::Autonomous) };
        setup.contract = setup.contract.artifacts([promised]);
        let mut sim = setup.start();
        sim.reach("check-step").step_honestly();
        assert_eq!(sim.state.awaited().unwrap().activity, activity, "{promised}");
    }
}

#[test]
fn what_a_run_inherited_is_no_change_by_its_first_step() {
    let mut first = robust_at("review-step");
    first.step_honestly();
    first.send(Command::Cancel { actor: user(), reason: "Later".into() }).unwrap();
    let setup = Setup { by: Some(user()), ..Setup::new(Flow::robust_task(), Mode::Autonomous) };
    let mut sim = setup.try_start(Some(&first)).unwrap();
    sim.reach("review-step").world.delete(REPORT);
    sim.step_honestly();
    assert_eq!(sim.node(), "check-final");
    sim.assert_audited();
}

#[test]
fn changes_are_told_apart_by_kind_scope_and_step() {
    let mut setup = Setup::new(Flow::handoff(), Mode::Autonomous);
    setup.contract = setup.contract.scope(["src/**"]);
    let mut sim = setup.start();
    sim.complete();
    let verified_at = sim.state.ledger().verified_at();
    sim.world.delete(REPORT);
    sim.world.edit(SOURCE, "good");
    sim.world.edit(NOTES, "good");
    sim.send(Command::Recheck { actor: lead(), reason: None }).unwrap();
    sim.step_honestly();

    let ledger = sim.state.ledger();
    let span = (verified_at, ledger.files().version());
    let changed = ledger.changed_files(span, ledger.contract().unwrap());
    let changed = changed.iter().map(|file| (&*file.path, file.status, file.out_of_scope));
    assert_eq!(
        Vec::from_iter(changed),
        [
            (NOTES, FileStatus::Added, true),
            (REPORT, FileStatus::Deleted, true),
            (SOURCE, FileStatus::Modified, false)
        ]
    );
    assert_ne!(verified_at, FilesVersion::default());
    let drift = ledger.files().since(verified_at, &[]);
    let [(step, files)] = &ledger.steps_touching(&drift)[..] else { panic!("one step is stale") };
    assert_eq!((step.as_str(), files.len()), ("task", 2));
}
