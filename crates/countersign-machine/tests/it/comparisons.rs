//! What the machine asks of baselines, of the examiner, and of the engine's comparison at a gate.

use countersign_contract::{Actor, ErrorCode, ExceptionKind, Mode};
use countersign_graph::Flow;
use countersign_machine::{
    AgentSpec, CheckComparison, CheckOutcome, CheckRecord, CheckSpec, Command, ExamFile, Exception,
    ExceptionOrigin, ExceptionState, Judged, OnOldCode, Reply, Sample, TestCounts, TestReport,
};

use crate::crew::{coder, exam, examiner, lead, user};
use crate::exceptions::{code, handoff};
use crate::sim::{ExamSource, Sent, Setup, Sim};
use crate::suite::{EXAM, RED_TEST};
use crate::world::NOTES;

/// The run at its gate, with work of this quality that asks to leave the red test red.
fn at_gate(setup: Setup, quality: &str) -> Sim {
    let mut sim = setup.start();
    let evidence = sim.work(quality).exception(RED_TEST, "It was red");
    sim.reply(&coder(), Reply::Done(evidence)).unwrap();
    sim
}

/// Sends the engine's report, as `edit` leaves it.
fn report(sim: &mut Sim, edit: impl Fn(&mut Vec<CheckRecord>, &mut Judged)) -> Sent {
    let mut command = sim.run_checks();
    if let Command::Checked { runs, judged, .. } = &mut command {
        edit(runs, judged);
    }
    sim.send(command)
}

#[test]
fn a_baseline_is_owed_once_and_only_where_it_can_be_compared() {
    let owed = |sim: &Sim| Vec::from_iter(sim.state.baselines_owed());
    let mut setup = handoff();
    setup.config.checks.insert("lint".into(), CheckSpec::command("lint").baseline(false));
    let mut sim = setup.try_start(None).unwrap();
    assert_eq!(owed(&sim), ["tests"]);
    let baselines = sim.take_baselines();
    sim.send(baselines.clone()).unwrap();
    assert!(owed(&sim).is_empty());
    assert_eq!(sim.send(baselines), Ok(None), "another process was quicker");

    let inline = Setup { has_folder: false, ..setup }.try_start(None).unwrap();
    assert!(owed(&inline).is_empty() && !inline.state.is_compared(&"tests".into()));
}

#[test]
fn it_is_too_late_for_a_baseline_in_the_folder_once_work_is_handed_in() {
    assert!(handoff().start().state.is_before_the_work());
    assert!(!at_gate(handoff(), "good").state.is_before_the_work());
}

#[test]
fn a_pull_needs_new_baselines_and_each_check_is_held_to_its_own() {
    let mut sim = at_gate(Setup { has_red_test: true, ..handoff() }, "good");
    sim.world.pull(NOTES, "good");
    assert_eq!(code(report(&mut sim, |_, judged| judged.baselines.clear())), ErrorCode::Stale);
    report(&mut sim, |_, _| {}).unwrap();
    assert_eq!(sim.node(), "review-step");
    assert!(!sim.state.exceptions()[0].needs_user, "`tests` has results, though `lint` has none");
}

#[test]
fn any_new_failure_spares_the_engine_the_rest_of_the_comparison() {
    let edits: [fn(&mut Vec<CheckRecord>, &mut Judged); 2] = [
        |runs, judged| (runs[0].outcome, *judged) = (CheckOutcome::Failed, Judged::default()),
        |_, judged| {
            judged.report.thorough = false;
            judged.report.checks.get_mut("tests").unwrap().failing = Sample::from_iter(["a test"]);
        },
    ];
    for edit in edits {
        let mut sim = at_gate(handoff(), "good");
        report(&mut sim, edit).unwrap();
        assert_eq!(sim.node(), "repair-result");
    }
}

#[test]
fn only_an_exception_for_an_old_failure_excuses_a_failing_check() {
    let mut sim = at_gate(Setup { has_red_test: true, ..handoff() }, "good");
    report(&mut sim, |_, judged| judged.exceptions[0].kind = ExceptionKind::TestChanged).unwrap();
    assert_eq!(sim.node(), "repair-result");
}

#[test]
fn a_recheck_of_a_pull_needs_a_review_if_it_finds_an_exception() {
    let mut sim = handoff().start();
    sim.complete();
    sim.world.pull(NOTES, "good");
    sim.send(Command::Recheck { actor: lead(), reason: None }).unwrap();
    let found = Exception::new(ExceptionKind::TestChanged, "a test", "It no longer runs.");
    report(&mut sim, |_, judged| judged.exceptions.push(found.clone())).unwrap();
    assert_eq!(sim.assignment().exceptions.len(), 1);
}

#[test]
fn the_exam_must_be_run_and_its_failure_stays_hidden_whatever_the_engine_says() {
    let mut sim = at_gate(Setup { exam: ExamSource::Supplied, ..handoff() }, "good shallow");
    assert_eq!(code(report(&mut sim, |_, judged| judged.report.exam = None)), ErrorCode::Stale);
    report(&mut sim, |_, judged| judged.exceptions[0].origin = ExceptionOrigin::Work).unwrap();
    let failure = sim.state.exceptions().remove(0);
    assert!(failure.is_secret() && failure.state == ExceptionState::Asked);
    let counts = sim.state.ledger().test_report().and_then(|report| report.exam);
    assert_eq!(counts, Some(TestCounts { failed: 1, ..TestCounts::default() }));
}

#[test]
fn a_configured_examiner_must_be_launched_and_gives_each_file_once() {
    let mut setup = Setup { exam: ExamSource::Examiner, ..handoff() };
    setup.config.agents.examiner = Some(AgentSpec::command("examine"));
    let mut sim = setup.start();
    assert_eq!(code(sim.reply(&Actor::agent("examiner"), exam())), ErrorCode::WrongRole);
    let files = vec![ExamFile::new(EXAM, "One"), ExamFile::new(EXAM, "Another")];
    let twice = Reply::Exam { files, reason: None };
    assert_eq!(code(sim.reply(&examiner(), twice)), ErrorCode::InvalidInput);
    sim.reply(&examiner(), exam()).unwrap();
}

#[test]
fn an_examiner_does_none_of_the_work_even_as_a_user() {
    let setup = Setup::new(Flow::handoff(), Mode::Interactive);
    let mut sim = Setup { exam: ExamSource::Examiner, ..setup }.start();
    sim.reply(&examiner(), exam()).unwrap();
    let work = Reply::Done(sim.work("good"));
    for actor in [examiner(), Actor::user("examiner")] {
        assert_eq!(code(sim.reply(&actor, work.clone())), ErrorCode::WrongRole);
    }
    sim.reply(&user(), work).unwrap();
}

#[test]
fn a_change_to_code_is_untested_until_something_fails_without_it() {
    let report = |comparison: CheckComparison| TestReport {
        thorough: true,
        changes_code: true,
        checks: [("tests".into(), comparison)].into(),
        ..TestReport::default()
    };
    let with_new_tests = |by_assertion, by_error| {
        let on_old_code = Some(OnOldCode::Counted { by_assertion, by_error, not_failing: 1 });
        report(CheckComparison { on_old_code, ..CheckComparison::default() })
    };
    let untested = with_new_tests(0, 0);
    assert!(untested.is_untested_change());
    for other in [
        with_new_tests(1, 0),
        with_new_tests(0, 1),
        report(CheckComparison { fixed: Sample::from_iter(["a test"]), ..Default::default() }),
        TestReport { thorough: false, ..untested.clone() },
        TestReport { changes_code: false, ..untested },
    ] {
        assert!(!other.is_untested_change(), "{other:?}");
    }
}

#[test]
fn a_sample_counts_the_lines_that_it_drops() {
    let sample = Sample::from_iter(0..12);
    assert_eq!(sample.len(), 12);
    assert_eq!(sample.joined(), "0; 1; 2; 3; 4; 5; 6; 7; 8; 9; and 2 more");
}
