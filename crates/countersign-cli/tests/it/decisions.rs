//! `approve`, `reject`, `decide` and `accept`, with no terminal.

use serde_json::{Value, json};

use crate::project::*;

fn last_decider(project: &Project) -> Value {
    let log = project.json("log")["log"].take();
    log.as_array().unwrap().iter().rfind(|line| line["kind"] == "decision").unwrap()["by"].clone()
}

fn blocked(project: &Project, mode: &str) -> Value {
    let view = project.start("handoff", mode);
    project.submit(&view, "maker", &json!({ "outcome": "blocked", "reason": "The disk is full" }))
}

#[test]
fn an_approval_needs_its_ticket_and_can_be_repeated() {
    let project = Project::new();
    let view = project.until(project.start("robust-task", "interactive"), "approve");
    project.try_submit(&view, "maker", &json!({ "decision": "approve" })).refused("wrong_role");
    let error = project.refused("approve", "invalid_input");
    let command = format!("approve {}", at(&view));
    has(error["hint"].as_str().unwrap(), &format!("`countersign {command}`"));

    assert_eq!(project.json(&command)["directive"]["activity"], "execute");
    assert_eq!(project.json(&command)["replayed"], true);
    project.refused(&format!("reject {} --reason Late", at(&view)), "ticket_conflict");
    project.refused("approve", "out_of_turn");
}

#[test]
fn a_condition_is_a_rejection_and_a_rejection_needs_a_reason() {
    let project = Project::new();
    let view = project.until(project.start("robust-task", "interactive"), "approve");
    project.refused(&format!("reject {}", at(&view)), "invalid_input");
    let view = project.json(&format!("approve {} --condition 'Sign it'", at(&view)));
    assert_eq!(view["directive"]["role"], "planner");
    has(view["directive"]["instruction"].as_str().unwrap(), "Sign it");
}

#[test]
fn a_decision_is_the_users_or_the_coordinators_as_the_directive_says() {
    for (mode, flag, by) in [
        ("interactive", "", json!({ "name": "lead", "user": true, "unconfirmed": true })),
        ("autonomous", "", json!({ "name": "lead" })),
        ("autonomous", "--user", json!({ "name": "lead", "user": true, "unconfirmed": true })),
    ] {
        let project = Project::new();
        let view = blocked(&project, mode);
        has(project.refused("decide dance", "invalid_input")["hint"].as_str().unwrap(), "retry");
        let decide =
            format!("decide retry {} --as lead {flag} --reason 'There is room now'", at(&view));
        assert_eq!(project.json(&decide)["directive"]["role"], "executor");
        assert_eq!(last_decider(&project), by);
        assert_eq!(project.json(&decide)["replayed"], true);
    }
}

#[test]
fn a_handoff_is_accepted_or_sent_back_by_someone_who_is_no_author() {
    let project = Project::new();
    let view = project.until(project.start("handoff", "autonomous"), "accept");
    project.refused("accept --as lead", "invalid_input");
    project.refused(&format!("accept {} --as maker", at(&view)), "self_review");
    let accept = format!("accept {} --as lead", at(&view));
    assert_eq!(project.until(project.json(&accept), "end")["status"], "ACCEPTED_FOR_HANDOFF");
    assert_eq!(project.json(&accept)["replayed"], true);

    let view = project.until(project.start("handoff", "autonomous"), "accept");
    let view =
        project.json(&format!("reject {} --as lead --about c1 --reason 'Too curt'", at(&view)));
    assert_eq!(
        view["findings"],
        json!([{ "about": "c1", "cause": "artifact", "detail": "Too curt" }])
    );
}

#[test]
fn a_complete_run_is_accepted_with_no_ticket_while_its_evidence_is_fresh() {
    let project = Project::new();
    project.complete();
    project.write("greeting.txt", "hello there\n");
    project.refused("accept --as lead", "stale");
    let view = project.json("recheck");
    assert_eq!(view["directive"]["activity"], "review");
    project.submit(&view, "critic", &pass());
    assert_eq!(project.json("accept --as lead")["status"], "ACCEPTED_FOR_HANDOFF");
}
