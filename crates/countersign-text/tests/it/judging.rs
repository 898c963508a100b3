//! What is said of baselines, exceptions, rulings and exams, and to whom.

use countersign_contract::ExceptionKind;
use countersign_graph::Flow;
use countersign_machine::{Exception, ExceptionOrigin};
use countersign_text::{DisclosureKind, delivery, disclosures, log};
use serde_json::{Value, json};

use crate::instructions::told;
use crate::support::scripted::{Scripted, Setup, passing};

fn found(kind: ExceptionKind, about: &str, detail: &str) -> Exception {
    Exception { check: Some("tests".parse().unwrap()), ..Exception::new(kind, about, detail) }
}

fn failed_in_exam(name: &str) -> Exception {
    Exception {
        origin: ExceptionOrigin::Engine,
        exam_text: format!("fn {name}() {{ body_of_{name}() }}"),
        ..Exception::new(ExceptionKind::ExamFailed, name, format!("The exam's {name} fails."))
    }
}

fn asking(run: &Scripted, about: &str, reason: &str) -> Value {
    let mut evidence = run.evidence("Folded");
    evidence["exceptions"] = json!([{ "about": about, "reason": reason }]);
    evidence
}

fn granting(about: &str, reason: &str) -> Value {
    json!({ "verdict": "pass", "summary": "Read it.", "rulings": [{ "about": about, "granted": true, "reason": reason }] })
}

fn kinds(run: &Scripted) -> Vec<&'static str> {
    disclosures(&run.state).iter().map(|one| one.kind.as_str()).collect()
}

/// Everything that an executor can read of the run.
fn readable(run: &Scripted) -> String {
    let (view, state) = (run.view(), &run.state);
    let exceptions = format!("{:?}", view.exceptions());
    let parts =
        json!([view, log(state), run.pages, disclosures(state), delivery(state, &run.storage)]);
    format!("{parts}{exceptions}{}", run.directive().prompt(100_000))
}

#[test]
fn a_changed_test_is_asked_for_ruled_on_and_disclosed() {
    let mut run = Setup::new(Flow::handoff()).start();
    let detail =
        "With the tests as they were, slug::drops_accents fails: left \"cafe\", right \"caf\".";
    let changed = || vec![found(ExceptionKind::TestChanged, "slug::drops_accents", detail)];
    let replayed = || json!({ "replayed": true });
    run.write("src/lib.rs", "new").hand_in("Folded").gate(passing(), replayed(), changed(), None);
    told("repair_exception", &run);
    run.reply(asking(&run, "x1", "c1 changes what it expects."));
    run.gate(passing(), replayed(), changed(), None);
    told("review_exception", &run);
    assert_eq!(run.directive().example()["rulings"][0]["granted"], false);
    run.reply(granting("x1", "The contract asks for cafe."));
    run.reply(json!({ "decision": "accept" }));
    let headline = run.view().result.unwrap().headline();
    assert_eq!(headline, [DisclosureKind::Exception, DisclosureKind::UntestedChange]);
    insta::assert_snapshot!("delivery_exception", run.pages["final/delivery.md"]);
    let said = "granted the exception `x1`: The contract asks for cafe.";
    assert!(log(&run.state).iter().any(|line| line.text.contains(said)));
    assert!(run.pages.values().any(|page| page.contains(said)));
}

#[test]
fn an_old_failure_is_told_left_to_a_user_and_never_reads_passed() {
    let mut setup = Setup { baseline: None, ..Setup::new(Flow::handoff()) };
    setup.config["exceptions"] = json!("user");
    let mut run = setup.start();
    told("baseline", &run);
    let counts = json!({ "passed": 10, "failed": 1 });
    run.baseline = Some(
        json!({ "outcome": "failed", "counts": counts, "failing": { "first": ["net::fetch fails"] } }),
    );
    run.take_baselines();
    told("execute_already_failing", &run);
    let evidence = asking(&run, "net::fetch", "It needs a network.");
    run.write("src/lib.rs", "new").reply(evidence);
    let meet_the_gate = |run: &mut Scripted| {
        let result = json!({ "outcome": "failed", "exit_status": 101, "counts": counts, "fails_as_at_start": true });
        let old = found(
            ExceptionKind::StillFailing,
            "net::fetch",
            "As on the starting files, net::fetch fails.",
        );
        run.gate(result, json!({}), vec![old], None);
    };
    meet_the_gate(&mut run);
    told("ruling", &run);
    run.reply(json!({ "decision": "grant", "about": "x1", "reason": "It is known." }));
    meet_the_gate(&mut run);
    assert!(run.directive().reply_schema()["properties"]["rulings"].is_null());
    run.pass().reply(json!({ "decision": "accept" }));
    assert!(run.pages["final/delivery.md"].contains("ada (user) granted it: It is known."));
    for text in run.pages.values().cloned().chain(log(&run.state).into_iter().map(|line| line.text))
    {
        assert!(!text.contains("`tests` passed") && !text.contains(": tests passed"), "{text}");
    }
}

#[test]
fn the_executor_sees_only_the_exams_tests_that_were_upheld() {
    let mut run = Setup { asks_examiner: true, ..Setup::new(Flow::handoff()) }.start();
    told("exam", &run);
    run.reply(
        json!({ "files": [{ "path": "exam/secret_file.rs", "text": "fn secret_text() {}" }] }),
    );
    assert!(run.directive().instruction().contains("must also pass an exam"));
    let meet_the_gate = |run: &mut Scripted, failed: &[&str]| {
        let counts = json!({ "passed": 5 - failed.len(), "failed": failed.len() });
        let failures = failed.iter().map(|name| failed_in_exam(name)).collect();
        run.gate(passing(), json!({}), failures, Some(counts));
    };
    run.write("src/lib.rs", "new").hand_in("Folded");
    meet_the_gate(&mut run, &["upheld", "secret_dropped", "secret_unruled"]);
    told("review_exam", &run);
    let shown = json!(run.view().for_the_executor()).to_string();
    assert!(shown.contains("`x3` (exam_failed)") && !shown.contains("secret"), "{shown}");
    run.reply(json!({ "verdict": "repair", "summary": "One stands.", "rulings": [
        { "about": "x1", "granted": false, "reason": "c1 says so." },
        { "about": "x2", "granted": true, "reason": "A secret reason." },
    ] }));
    told("repair_exam", &run);
    assert!(readable(&run).contains("body_of_upheld"));
    assert!(!readable(&run).contains("secret"), "{}", readable(&run));

    run.write("src/lib.rs", "mended").hand_in("Mended");
    meet_the_gate(&mut run, &["secret_dropped"]);
    run.pass().reply(json!({ "decision": "accept" }));
    let delivery = &run.pages["final/delivery.md"];
    assert!(
        delivery
            .contains("secret_dropped fails. critic dropped the test as wrong: A secret reason.")
    );
    assert!(
        delivery.contains("In the exam, 4 tests passed, 1 failed.")
            && !delivery.contains("body_of")
    );
}

#[test]
fn what_the_tests_cannot_vouch_for_is_disclosed() {
    let mut setup = Setup { asks_examiner: true, ..Setup::new(Flow::handoff()) };
    setup.config["checks"]["tests"]["baseline"] = json!(false);
    let mut run = setup.start();
    run.reply(json!({ "files": [], "reason": "No interface is named." }));
    let directive = run.directive();
    assert!(!directive.instruction().contains("## Tests"));
    let mut evidence = run.evidence("I cannot run commands");
    evidence["criteria"][0]["result"] = json!("unchecked");
    run.write("src/lib.rs", "new").reply(evidence);
    run.gate(json!({ "outcome": "passed", "exit_status": 0 }), json!({}), Vec::new(), None);
    let instruction = run.directive().instruction();
    assert!(instruction.contains("The executor did not check `c1`."));
    assert!(instruction.contains("only its exit status was judged"));
    run.pass();
    assert_eq!(
        kinds(&run),
        ["untested_change", "no_results", "no_baseline", "reviewer_only", "no_exam"]
    );
    assert!(delivery(&run.state, &run.storage).contains("Criteria verified: 2 of 2."));
}

#[test]
fn a_run_with_no_work_folder_is_told_nothing_of_tests() {
    let mut run = Setup::new(Flow::handoff()).in_memory().start();
    let prompt = run.directive().prompt(20_000);
    assert!(!prompt.contains("## Tests") && !prompt.contains("\"exceptions\""));
    let mut evidence = run.evidence("Written");
    evidence["artifacts"] = json!([{ "name": "a", "text": "b" }]);
    assert!(!run.reply(evidence).directive().prompt(20_000).contains("ruling"));
}

#[test]
fn a_hundred_thousand_failing_tests_are_told_in_a_few_lines() {
    let first: Vec<String> = (0..10).map(|n| format!("t{n} fails:\n# FORGED")).collect();
    let baseline = json!({ "outcome": "failed", "counts": { "passed": 0, "failed": 100_000 }, "failing": { "first": first, "more": 99_990 } });
    let run = Setup { baseline: Some(baseline), ..Setup::new(Flow::handoff()) }.start();
    let instruction = run.directive().instruction();
    assert!(instruction.len() < 5000 && instruction.contains("… and 99990 more"));
    assert!(!instruction.contains("\n# FORGED"));
}
