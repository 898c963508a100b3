use std::sync::Arc;

use countersign_contract::{
    Authority, ContractDraft, CriterionId, ErrorCode, Plan, PlanRules, Problems, Step, Writer,
};
use serde_json::json;

use crate::{assert_problems, defaults};

fn step(id: &str) -> Step {
    Step::new(id, "do it", "it is done")
}

/// A plan of at most four steps for a contract with `c1` and `c2`.
fn plan(finished: &[&str], owed: &[&str], steps: Vec<Step>) -> Result<Plan, Problems> {
    let defaults = defaults();
    let contract = ContractDraft::new("g")
        .criterion("a")
        .criterion("b")
        .settle(&defaults, Writer::Owner, None)
        .unwrap();
    let finished: Vec<_> = finished.iter().map(|id| Arc::new(step(id))).collect();
    let owed: Vec<CriterionId> = owed.iter().map(|id| (*id).into()).collect();
    let known_checks = &defaults.known_checks;
    Plan::new(
        steps,
        &PlanRules {
            contract: &contract,
            finished: &finished,
            owed: &owed,
            known_checks,
            most_steps: 4,
            steps_limit: "steps",
        },
    )
}

#[test]
fn a_plan_covers_all_that_is_owed_and_a_lone_step_does_so_unasked() {
    let both = ["c1", "c2"];
    assert_eq!(plan(&[], &both, vec![step("only")]).unwrap().steps()[0].covers, both);
    let split = plan(&[], &both, vec![step("a").covers(["c2"]), step("b").covers(["c1"])]).unwrap();
    assert_eq!(split.steps()[0].covers, ["c2"]);
    let missed = plan(&[], &both, vec![step("a").covers(["c1"]), step("b")]);
    assert_problems(&missed.unwrap_err(), &[("steps", "no step covers `c2`.")]);
}

#[test]
fn a_replan_covers_only_what_is_owed_and_cannot_rewrite_a_finished_step() {
    assert!(plan(&["s1"], &["c2"], vec![step("s2").covers(["c2"]).depends_on(["s1"])]).is_ok());
    assert_problems(
        &plan(&["s1"], &["c2"], vec![step("s2")]).unwrap_err(),
        &[("steps", "covers `c2`")],
    );
    assert_problems(
        &plan(&["s1"], &[], vec![step("S1")]).unwrap_err(),
        &[("steps[0].id", "a finished step")],
    );
    assert_problems(&plan(&["s1"], &[], vec![]).unwrap_err(), &[("steps", "there is no step")]);
}

#[test]
fn finished_steps_count_towards_the_limit() {
    assert!(plan(&["a", "b", "c"], &[], vec![step("d")]).is_ok());
    let refusal = plan(&["a", "b", "c"], &[], vec![step("d"), step("e")]).unwrap_err().refuse("it");
    assert_eq!(
        (refusal.code, &*refusal.problems[0].message),
        (ErrorCode::LimitExceeded, "5 steps are over the limit `steps` of 4")
    );
}

#[test]
fn a_step_depends_only_on_earlier_ones_by_their_exact_id() {
    let steps = vec![step("a").depends_on(["a", "b"]), step("b").depends_on(["a", "A", "z"])];
    let places = [
        "steps[0].depends_on[0]",
        "steps[0].depends_on[1]",
        "steps[1].depends_on[1]",
        "steps[1].depends_on[2]",
    ];
    assert_problems(
        &plan(&[], &[], steps).unwrap_err(),
        &places.map(|place| (place, "not an earlier step")),
    );
}

#[test]
fn all_that_is_wrong_with_a_plan_is_reported_at_once() {
    let steps = vec![
        Step::new("../x", " ", ""),
        step("a").covers(["c1", "c22"]).checks(["lint", "rm -rf ."]),
        step("A").needs([Authority::Commit, Authority::Deploy]).artifacts(["ok", "/etc/passwd"]),
    ];
    let problems = plan(&[], &["c1", "c2"], steps).unwrap_err();
    assert_problems(
        &problems,
        &[
            ("steps[0].id", "It names a folder"),
            ("steps[2].id", "is used twice"),
            ("steps[0].action", "is empty"),
            ("steps[0].expected", "is empty"),
            ("steps[1].covers[1]", "Did you mean `c2`?"),
            ("steps[1].checks[1]", "cannot give a command"),
            ("steps[2].needs[1]", "no authority for `deploy`"),
            ("steps[2].artifacts[1]", "is absolute"),
            ("steps", "no step covers `c2`"),
        ],
    );
    assert_eq!(problems.refuse("it").code, ErrorCode::AuthorityExceeded);
}

#[test]
fn a_stored_plan_reads_back_unless_it_is_empty_or_names_an_unsafe_folder() {
    let made = plan(&[], &[], vec![step("a").artifacts(["./out\\a.md"])]).unwrap();
    assert_eq!(made.steps()[0].artifacts, ["out/a.md"]);
    assert_eq!(serde_json::from_value::<Plan>(json!(made)).unwrap(), made);
    assert!(serde_json::from_value::<Plan>(json!([])).is_err());
    assert!(serde_json::from_value::<Plan>(json!([step("..")])).is_err());
}
