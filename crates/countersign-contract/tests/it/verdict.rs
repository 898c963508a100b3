use countersign_contract::{Cause, Finding, Judgement, Problems, Route, Verdict};

use crate::assert_problems;

fn verdict(judgement: Judgement, causes: &[Cause]) -> Verdict {
    Verdict::new(
        judgement,
        "looked",
        causes.iter().map(|cause| Finding::new("c1", *cause, "wrong")),
    )
}

#[test]
fn every_set_of_causes_takes_the_route_of_its_gravest() {
    // Each cause alone: its route at the plan's gate, and at a step's or the final one.
    let alone = [
        (Cause::Artifact, Route::Repair, Route::Repair),
        (Cause::Validation, Route::Replan, Route::Repair),
        (Cause::Evidence, Route::Replan, Route::Evidence),
        (Cause::Projection, Route::Replan, Route::Evidence),
        (Cause::Criterion, Route::Replan, Route::Replan),
        (Cause::Upstream, Route::Replan, Route::Replan),
    ];
    assert_eq!(alone.len(), Cause::ALL.len());
    let gravest = |routes: Vec<Route>| {
        [Route::Replan, Route::Repair, Route::Evidence]
            .into_iter()
            .find(|r| routes.contains(r))
            .unwrap()
    };
    for set in 1..1 << alone.len() {
        let rows = alone.iter().enumerate().filter(|(at, _)| set >> at & 1 == 1);
        let (causes, plan, work): (Vec<_>, Vec<_>, Vec<_>) = rows.map(|(_, row)| *row).collect();
        let routes = |judgement| {
            let verdict = verdict(judgement, &causes);
            [verdict.route_for_plan(), verdict.route_for_work()]
        };
        assert_eq!(routes(Judgement::Repair), [gravest(plan), gravest(work)], "{causes:?}");
        assert_eq!(routes(Judgement::Replan), [Route::Replan; 2]);
        assert_eq!(routes(Judgement::Blocked), [Route::Blocked; 2]);
    }
    let pass = verdict(Judgement::Pass, &[]);
    assert_eq!([pass.route_for_plan(), pass.route_for_work()], [Route::Pass; 2]);
}

#[test]
fn findings_agree_with_the_judgement() {
    let problems = |verdict: Verdict| {
        let mut problems = Problems::new();
        verdict.check(&mut problems);
        problems
    };
    for (judgement, without, with) in [
        (Judgement::Pass, true, false),
        (Judgement::Repair, false, true),
        (Judgement::Replan, false, true),
        (Judgement::Blocked, true, true),
    ] {
        assert_eq!(problems(verdict(judgement, &[])).is_empty(), without, "{judgement}");
        assert_eq!(
            problems(verdict(judgement, &[Cause::Artifact])).is_empty(),
            with,
            "{judgement}"
        );
    }
    assert_problems(
        &problems(Verdict::new(Judgement::Pass, " ", [Finding::new("c1", Cause::Artifact, "")])),
        &[
            ("summary", "is empty"),
            ("findings[0].detail", "is empty"),
            ("findings", "move them to `notes`"),
        ],
    );
}

#[test]
fn a_finding_with_no_cause_faults_the_artifact() {
    let finding: Finding = serde_json::from_str(r#"{"about": "c1", "detail": "wrong"}"#).unwrap();
    assert_eq!(finding.cause, Cause::Artifact);
}

#[test]
fn evidence_is_built_as_an_agent_would_write_it() {
    let built =
        countersign_contract::Evidence::new("Did it").command("make", "ok").limitation("Slow");
    let written = serde_json::json!({
        "summary": "Did it",
        "commands": [{ "command": "make", "result": "ok" }],
        "limitations": ["Slow"],
    });
    assert_eq!(serde_json::json!(built), written);
}
