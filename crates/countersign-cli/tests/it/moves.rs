//! The moves that answer no directive.

use serde_json::json;

use crate::project::*;

#[test]
fn an_agents_jump_spends_a_replan_and_a_users_does_not() {
    for (caller, left) in [("--as maker", 4), ("--as lead --user", 5), ("", 5)] {
        let project = Project::new();
        project.until(project.start("robust-task", "autonomous"), "execute");
        project.refused(&format!("jump {caller}"), "invalid_input");
        let view = project.json(&format!("jump {caller} --reason 'The plan is wrong'"));
        assert_eq!(
            (&view["stage"], &view["budgets_left"]["replans"]),
            (&json!("plan"), &json!(left))
        );
    }
}

#[test]
fn a_move_applies_only_at_the_ticket_and_revision_that_it_names() {
    let project = Project::new();
    let first = project.start("robust-task", "autonomous");
    let view = project.submit(&first, "maker", &plan());
    project.refused(&format!("cancel {}", at(&first)), "ticket_conflict");
    let error =
        project.refused(&format!("cancel --revision {}", first["revision"]), "revision_conflict");
    assert_eq!(error["current"]["revision"], view["revision"]);
    project.refused(&format!("cancel {} --revision 1", at(&view)), "revision_conflict");
    let view = project.json(&format!("cancel {} --revision {}", at(&view), view["revision"]));
    assert_eq!(view["result"]["outcome"], "cancelled");
}

#[test]
fn an_agent_proposes_an_amendment_and_the_user_makes_it() {
    let project = Project::new();
    project.start("robust-task", "autonomous");
    project.write("../change.toml", "goal = \"Greet warmly\"");
    let amend = "amend --contract ../change.toml --reason 'It is cold'";
    let view = project.json(&format!("{amend} --propose --as maker"));
    assert_eq!(
        (&view["goal"], &view["proposal"]["reason"]),
        (&json!("Greet"), &json!("It is cold"))
    );
    has(&project.text("next"), "An amendment is proposed");
    assert_eq!(project.json(amend)["goal"], "Greet warmly");
}

#[test]
fn amend_adds_a_criterion_and_says_what_a_file_removed() {
    let project = Project::new();
    project.start("robust-task", "autonomous");
    has(&project.text("amend --criterion 'It says goodbye'"), "amended the contract (added `c2`)");
    assert_eq!(project.json("amend --criterion 'It says goodbye'")["replayed"], true);
    project.write("../change.toml", "criteria = [\"It says goodbye\"]");
    has(&project.text("amend --contract ../change.toml --reason Less"), "removed `c1`, which was");
}

#[test]
fn a_run_keeps_its_checks_until_it_is_repinned() {
    let project = Project::configured("[checks.tests]\nrun = \"false\"");
    let view = project.start("handoff", "interactive");
    project.write("countersign.toml", CHECK);
    assert_eq!(project.json("mode autonomous")["mode"], "autonomous");
    // From another project's folder, it is still the run's own configuration that is pinned.
    let elsewhere = Project::configured("[checks.tests]\nrun = \"exit 7\"");
    let store = project.path(".countersign");
    let view = elsewhere.json(&format!("repin {} --store '{}'", id(&view), store.display()));
    assert_eq!(project.until(view, "review")["status"], "READY_FOR_VERIFICATION");
}

#[test]
fn a_repin_discloses_the_table_that_it_changed() {
    let project = Project::new();
    project.start("handoff", "autonomous");
    project.write("countersign.toml", format!("{CHECK}\n[worktree]\nsetup = \"true\""));
    project.json("repin");
    has(&project.json("cancel").to_string(), "changed `worktree`");
}

#[test]
fn cancelling_a_parent_cancels_its_started_and_its_linked_children() {
    let project = Project::new();
    let parent = project.start("managed", "autonomous");
    let started = project
        .json(&format!("start handoff --goal Child --criterion Hello --parent {}", id(&parent)));
    let linked = project.json("start handoff --goal Other --criterion Hello --mode autonomous");
    assert_eq!(project.json("log child")["log"][0]["by"], json!({ "name": "anonymous" }));
    let view = project.json(&format!("link {} other", id(&parent)));
    assert_eq!(view["children"], json!([id(&started), id(&linked)]));
    project.json(&format!("cancel {} --reason 'No longer wanted'", id(&parent)));
    assert_eq!(project.json("list --live"), json!({ "runs": [] }));
    assert_eq!(project.json(&format!("start handoff --from {}", id(&linked)))["goal"], "Other");
}

#[test]
fn a_claim_keeps_others_out_until_it_is_released() {
    let project = Project::new();
    let view = project.start("robust-task", "autonomous");
    project.json(&format!("claim {} --as first --time 1h", at(&view)));
    project.try_submit(&view, "second", &plan()).refused("claimed");
    let released = project.json(&format!("release {} --as first", at(&view)));
    assert_eq!(released["directive"]["interrupted"], true);
    project.submit(&released, "second", &plan());
}

#[test]
fn a_mirrored_job_is_lost_without_a_heartbeat() {
    let project = Project::new();
    let view =
        project.json(&format!("start mirrored {TASK} --mode autonomous --as job --job-time 1h"));
    assert_eq!(project.json("advance")["state"], "running");
    project.json(&format!("claim {} --as job --time 1ms", at(&view)));
    eventually("the loss", || project.json("advance")["result"]["outcome"] == "lost");
}
