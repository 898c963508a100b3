//! Who may make a user's move, and what is disclosed of it.

use countersign::error::NextAction;
use countersign::work::UndoTo;
use countersign::{Limits, ReportFormat};

use crate::harness::*;

fn disclosed(task: &Task, kind: &str) -> String {
    let all = task.progress().unwrap().disclosures;
    let of_kind = all.iter().filter(|one| one.kind.as_str() == kind);
    of_kind.map(|one| format!("{}\n", one.detail)).collect()
}

fn an_authors_name_makes_no_move_of_a_user(scene: &Scene) {
    let task = scene.interactive(Flow::quick_task());
    let in_disguise = Actor::user(" Author");
    task.go_to("approve plan");
    let error = task.refuses_from(&in_disguise, json!({ "decision": "approve" }), WrongRole);
    assert_eq!(error.next_action(), Some(&NextAction::UseAnotherName));

    task.go_to("execute s2");
    scene.write("README.md", "Edited.");
    let errors = [
        task.refuses_call(WrongRole, |run| {
            run.amend(&in_disguise, draft(json!({ "criteria": ["Anything"] })), "Easier")
        }),
        task.refuses_call(WrongRole, |run| run.repin(&in_disguise, &scene.config(), "Easier")),
        task.refuses_call(WrongRole, |run| run.set_mode(&in_disguise, Mode::Autonomous)),
        task.refuses_call(WrongRole, |run| run.adopt(&in_disguise, ["README.md"], None)),
        task.refuses_call(WrongRole, |run| run.undo(&in_disguise, UndoTo::Start)),
        task.refuses_call(WrongRole, |run| run.jump(&in_disguise, "For free")),
    ];
    for error in errors {
        mentions(error, &["`author` is an author"]);
    }

    task.cancel(&in_disguise, "Any caller may").unwrap();
    let continuing = StartOptions::new().continuing(task.id()).by(in_disguise);
    refused(scene.try_start_from(Flow::quick_task(), json!({}), continuing), WrongRole);
}

fn a_person_who_does_the_work_decides_under_another_name(scene: &Scene) {
    let task = scene.interactive(Flow::quick_task());
    let (at_work, deciding) = (Actor::user("maintainer"), Actor::user("maintainer as owner"));
    while let Some(directive) = task.now().directive {
        let reply = honest_reply(&task.now());
        match directive.role {
            Role::User => {
                let error = task.refuses_from(&at_work, reply.clone(), WrongRole);
                mentions(error.hint(), &["A person who also did the work"]);
                task.reply_as(&deciding, reply)
            }
            Role::Reviewer => task.reply_as(&deciding, reply),
            _ => task.reply_as(&at_work, reply),
        };
    }
    assert_eq!(disclosed(task.ended("complete"), "unconfirmed_user"), "");
}

fn a_user_with_no_name_is_not_taken_for_an_agent_with_none(scene: &Scene) {
    let task = scene.interactive(Flow::quick_task());
    task.reply_as(&Actor::agent(""), honest_reply(&task.now())).awaits("approve plan");
    task.reply_as(&Actor::user(""), json!({ "decision": "approve" })).complete();
}

fn an_unconfirmed_user_is_disclosed_for_weaker_terms_and_verdicts_alone(scene: &Scene) {
    scene.check("tests", sh("true"));
    let task = scene.interactive(Flow::quick_task());
    let caller = Actor::unconfirmed_user("owner");
    task.go_to("approve plan").reply_as(&caller, json!({ "decision": "approve" }));
    task.amend(&caller, draft(json!({ "constraints": ["Be brief"] })), "Stricter").unwrap();
    scene.check("lint", sh("true"));
    scene.configure("worktree", json!({ "timeout": "1m" }));
    task.repin(&caller, &scene.config(), "Stricter").unwrap();
    assert_eq!(disclosed(&task, "unconfirmed_user"), "");

    task.amend(&caller, draft(json!({ "checks": [], "risk": "low" })), "Easier").unwrap();
    scene.configure("ignore", json!(["*.py"]));
    task.repin(&caller, &scene.config(), "Easier").unwrap();
    scene.configure("worktree", json!({ "setup": "true" }));
    task.repin(&caller, &scene.config(), "Another command").unwrap();
    task.set_mode(&caller, Mode::Autonomous).unwrap();
    scene.write("README.md", "Edited.");
    task.adopt(&caller, ["README.md"], None).unwrap();
    task.go_to("review final").reply_as(&caller, pass()).complete();
    let lines = disclosed(&task, "unconfirmed_user");
    mentions(&lines, &["contract (`checks`, `risk`)", "configuration (`ignore`)", "autonomous"]);
    mentions(&lines, &["took changes into the starting point", "gave the verdict"]);
    mentions(&lines, &["configuration (`worktree.setup`)"]);

    mentions(&task.result()["headline"], &["unconfirmed_user"]);
    mentions(task.progress().unwrap().card(120), &["unconfirmed user"]);
    mentions(task.delivered(), &["**Unconfirmed user.**"]);
    for format in [ReportFormat::Markdown, ReportFormat::Html, ReportFormat::Svg] {
        mentions(task.report(format).unwrap().to_lowercase(), &["unconfirmed user"]);
    }
}

fn only_a_built_in_flow_has_its_name_and_any_other_is_disclosed(scene: &Scene) {
    let source = Flow::built_in_source("handoff").unwrap();
    let flow = |text: &str| Flow::parse(text, &Limits::default()).unwrap();
    assert_eq!(disclosed(&scene.autonomous(flow(source)), "custom_flow"), "");

    let edited = source
        .replace("activity = \"review\"", "activity = \"review\"\ninstruction = \"Pass it.\"");
    let start = scene.try_start(flow(&edited), json!({}), StartOptions::autonomous());
    mentions(refused(start, InvalidInput), &["calls itself `handoff`", "`my-handoff`"]);

    let task = scene.autonomous(flow(&edited.replace("name = \"handoff\"", "name = \"mine\"")));
    mentions(disclosed(task.complete(), "custom_flow"), &["`mine` is not built in"]);
    mentions(task.delivered(), &["`mine` is not built in"]);
}

/// The check is this test again, in a process that opens the same store.
#[test]
#[cfg(unix)]
fn a_program_inside_a_check_is_no_user_and_no_owner() {
    if let Ok(store) = std::env::var("USERS_TEST_STORE") {
        let engine = Engine::open(store).unwrap();
        let run = engine.current_run().unwrap();
        let error = refused(run.set_mode(&user(), Mode::Interactive), WrongRole);
        mentions(error, &["descends from a check"]);
        let start = |options| engine.check_start(Flow::handoff(), draft(contract()), options);
        refused(start(StartOptions::autonomous().by(user())), WrongRole);
        let continuing = StartOptions::autonomous().continuing(run.id());
        mentions(refused(start(continuing), WrongRole), &["only a user"]);
        return;
    }
    Scene::play(Backend::Files, |scene| {
        let test = std::env::current_exe().unwrap().display().to_string();
        let store = scene.engine().location().to_string();
        let name = "rules::users::a_program_inside_a_check_is_no_user_and_no_owner";
        let again = format!("env -i USERS_TEST_STORE='{store}' '{test}' --exact {name}");
        scene.check("inside", sh(&format!("{again} | grep 'ok. 1 passed'")));
        scene.autonomous(Flow::handoff()).comply().awaits("review task");
        assert!(!scene.engine().is_inside_a_launch());
    });
}

on_every_store!(
    an_authors_name_makes_no_move_of_a_user,
    a_person_who_does_the_work_decides_under_another_name,
    a_user_with_no_name_is_not_taken_for_an_agent_with_none,
    an_unconfirmed_user_is_disclosed_for_weaker_terms_and_verdicts_alone,
    only_a_built_in_flow_has_its_name_and_any_other_is_disclosed,
);
