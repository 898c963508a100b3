use std::collections::{HashMap, HashSet};

use countersign_contract::Authority::{Commit, Deploy, Push};
use countersign_contract::{Contract, ContractDraft, ErrorCode, Kind, Problems, Risk, Writer};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use crate::{assert_problems, defaults};

const NONE: [&str; 0] = [];

fn draft() -> ContractDraft {
    ContractDraft::new(" Readable slugs ").criterion("accents")
}

fn settle(draft: ContractDraft, writer: Writer) -> Result<Contract, Problems> {
    draft.settle(&defaults(), writer, None)
}

fn amend(previous: &Contract, change: Value) -> Result<Contract, Problems> {
    let draft: ContractDraft = serde_json::from_value(change).unwrap();
    draft.settle(&defaults(), Writer::Owner, Some(previous))
}

fn with_criteria(criteria: Value) -> Contract {
    let draft = serde_json::from_value(json!({ "goal": "g", "criteria": criteria })).unwrap();
    settle(draft, Writer::Owner).unwrap()
}

fn ids(contract: &Contract) -> Vec<&str> {
    contract.criteria().iter().map(|criterion| criterion.id.as_str()).collect()
}

#[test]
fn a_goal_and_a_criterion_are_enough_and_the_rest_is_the_owners() {
    assert!(draft().is_whole() && !ContractDraft::new("g").is_whole());
    assert!(!ContractDraft::default().criterion("c").is_whole());
    let contract = settle(draft(), Writer::Agent).unwrap();
    let expected = json!({
        "goal": "Readable slugs", "criteria": [{ "id": "c1", "text": "accents" }],
        "checks": ["lint", "tests"], "protected": ["tests/**"], "authority": ["commit"], "risk": "normal",
    });
    assert_eq!(json!(contract), expected);
    assert!(contract.is_in_scope("any/file"));
}

#[test]
fn every_field_survives_settling_storing_and_an_amendment_of_another() {
    let run = "base-1".parse().unwrap();
    let mut full = draft()
        .constraints(["no deps"])
        .scope(["src"])
        .artifacts([".\\out//a.md"])
        .checks(["slow"]);
    full = full.protected(["Cargo.lock"]).authority([Push]).risk(Risk::Low).kind(Kind::Docs);
    full.blocked_when = Some(vec!["offline".into()]);
    let contract = settle(full.depends_on(&run).depends_on(&run), Writer::Owner).unwrap();
    assert_eq!(contract.goal(), "Readable slugs");
    assert_eq!(
        [contract.constraints(), contract.artifacts(), contract.blocked_when()],
        [["no deps"], ["out/a.md"], ["offline"]]
    );
    assert_eq!(contract.scope().patterns(), ["src"]);
    assert!(contract.is_in_scope("src/lib.rs") && !contract.is_in_scope("README.md"));
    assert_eq!(
        (contract.checks(), contract.authority()),
        (&["slow".into()].into(), &[Push].into())
    );
    assert_eq!(contract.protected().patterns(), ["Cargo.lock", "tests/**"]);
    assert_eq!(
        (contract.depends_on(), contract.risk(), contract.kind()),
        (&[run][..], Risk::Low, Some(Kind::Docs))
    );

    let mut stored = json!(contract);
    assert_eq!(serde_json::from_value::<Contract>(stored.clone()).unwrap(), contract);
    stored["goal"] = "Another".into();
    assert_eq!(json!(amend(&contract, json!({ "goal": "Another" })).unwrap()), stored);
    stored["criteria"] = json!([]);
    assert!(serde_json::from_value::<Contract>(stored).is_err());
}

#[test]
fn all_that_is_wrong_with_a_draft_is_reported_at_once() {
    let wrong = ContractDraft::new(" ")
        .criterion("")
        .named_criterion("a/b", "x")
        .named_criterion("scope", "x")
        .named_criterion("same", "x")
        .named_criterion("SAME", "x")
        .checks(["test"])
        .scope(["[a"])
        .artifacts(["../out"])
        .protected(["/etc"]);
    assert_problems(
        &settle(wrong, Writer::Owner).unwrap_err(),
        &[
            ("goal", "is empty"),
            ("criteria[0]", "is empty"),
            ("criteria[1].id", "holds a character"),
            ("criteria[2].id", "a word that findings use"),
            ("criteria[4].id", "is used twice"),
            ("checks[0]", "Did you mean `tests`?"),
            ("scope[0]", "is not valid"),
            ("artifacts[0]", "outside the work folder"),
            ("protected[0]", "is absolute"),
        ],
    );
    assert_problems(
        &settle(ContractDraft::new("g"), Writer::Owner).unwrap_err(),
        &[("criteria", "no criterion")],
    );
}

#[test]
fn there_may_be_as_many_criteria_as_the_limit_and_no_more() {
    let many =
        |n| settle((0..n).fold(ContractDraft::new("g"), |d, _| d.criterion("x")), Writer::Owner);
    assert_eq!(many(8).unwrap().criteria().len(), 8);
    assert_eq!(many(9).unwrap_err().refuse("it").code, ErrorCode::LimitExceeded);
}

#[test]
fn an_agent_cannot_loosen_what_an_owner_can() {
    let loose =
        || draft().checks(["lint"]).authority([Commit, Deploy]).risk(Risk::Low).protected(NONE);
    let problems = settle(loose(), Writer::Agent).unwrap_err();
    assert_problems(
        &problems,
        &[("authority", "for `deploy`."), ("checks", ": `tests`."), ("risk", "from `normal`")],
    );
    assert_eq!(problems.refuse("it").code, ErrorCode::AuthorityExceeded);

    let lifted = settle(loose(), Writer::Owner).unwrap();
    assert!(lifted.protected().is_empty());
    assert!(amend(&lifted, json!({ "goal": "g" })).unwrap().protected().is_empty());
    assert!(
        amend(&lifted, json!({ "protected": ["x"] })).unwrap().protected().matches("tests/a.rs")
    );
}

#[test]
fn bare_criteria_take_the_ids_that_nobody_chose() {
    assert_eq!(
        ids(&with_criteria(json!(["a", { "id": "C1", "text": "b" }, "c"]))),
        ["c2", "C1", "c3"]
    );
}

#[test]
fn an_amendment_keeps_ids_by_text_and_never_gives_one_out_again() {
    let first = with_criteria(json!(["a", "b", "c"]));
    let second = amend(
        &first,
        json!({ "criteria": [" c ", "new", { "id": "c1", "text": "reworded" }, "a"] }),
    )
    .unwrap();
    assert_eq!(ids(&second), ["c3", "c4", "c1", "c5"]);
    let third = amend(&second, json!({ "criteria": ["b"] })).unwrap();
    assert_eq!(ids(&third), ["c6"]);
    let again = amend(&third, json!({ "criteria": [{ "id": "C2", "text": "b" }] }));
    assert_problems(&again.unwrap_err(), &[("criteria[0].id", "was removed")]);
}

#[test]
fn criteria_with_one_text_keep_their_ids_and_so_does_an_id_in_another_case() {
    let first = with_criteria(json!(["same", "same"]));
    assert_eq!(amend(&first, json!({ "criteria": ["same", "same"] })).unwrap(), first);
    let second =
        amend(&first, json!({ "criteria": [{ "id": "C1", "text": "reworded" }] })).unwrap();
    assert_eq!(ids(&amend(&second, json!({ "goal": "later" })).unwrap()), ["c1"]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_agents_contract_is_accepted_exactly_when_it_is_no_looser(
        checks in subsequence(vec!["lint", "slow", "tests"], 0..=3),
        authority in subsequence(vec![Commit, Push], 0..=2),
        protected in subsequence(vec!["docs", "tests/a.rs"], 0..=2),
        risk in select(Risk::ALL),
    ) {
        let tight = checks.contains(&"lint") && checks.contains(&"tests") && !authority.contains(&Push) && risk != Risk::Low;
        let settled = settle(draft().checks(checks).authority(authority).protected(protected).risk(risk), Writer::Agent);
        prop_assert_eq!(settled.is_ok(), tight);
        prop_assert!(settled.ok().is_none_or(|contract| contract.protected().matches("tests/b.rs")));
    }

    #[test]
    fn no_series_of_amendments_moves_an_id_to_another_criterion(versions in vec(vec("[a-e]", 1..5), 1..8)) {
        let mut contract = with_criteria(json!(["a"]));
        let (mut texts, mut dropped) = (HashMap::new(), HashSet::new());
        for criteria in versions {
            let next = amend(&contract, json!({ "criteria": criteria })).unwrap();
            prop_assert_eq!(ids(&next).into_iter().collect::<HashSet<_>>().len(), criteria.len());
            for criterion in next.criteria().iter().chain(contract.criteria()) {
                prop_assert_eq!(&*texts.entry(criterion.id.clone()).or_insert(criterion.text.clone()), &criterion.text);
                prop_assert!(!dropped.contains(&criterion.id));
            }
            dropped.extend(contract.criteria().iter().filter(|c| !next.criteria().contains(c)).map(|c| c.id.clone()));
            contract = serde_json::from_value(json!(next)).unwrap();
        }
    }
}
