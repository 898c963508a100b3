//! Users' own flows.

use countersign::Limits;

use crate::harness::*;

fn shipped() -> Value {
    json!({ "exit": "shipped", "answer": { "version": "1.4.0" } })
}

fn may_deploy(scene: &Scene) -> Task {
    scene.autonomous_with(release_flow(), json!({ "authority": ["deploy"] }))
}

fn questions_and_waits_take_named_exits_and_answers_that_fit_their_schema(scene: &Scene) {
    let task = may_deploy(scene);
    mentions(task.instruction(), &["Keep the change small."]);
    task.comply().offers(Role::Executor, &["updated", "not_needed"]);
    task.go_to("wait").offers(Role::User, &["open"]);
    task.refuses_from(&lead(), json!({ "exit": "open" }), WrongRole);
    task.refuses(json!({ "exit": "timeout" }), InvalidInput);
    task.comply().offers(Role::Coordinator, &["shipped", "failed"]);
    let error =
        task.refuses(json!({ "exit": "shiped", "answer": { "version": 1.4 } }), InvalidInput);
    assert_eq!(places(&error), ["answer.version", "exit"]);
    task.reply(shipped()).ended("complete");
    assert_eq!(scene.notices(), ["window_wanted"]);
}

fn a_verified_result_grants_no_authority_to_release_it(scene: &Scene) {
    let task = scene.autonomous(release_flow());
    task.go_to("wait").comply().ended("unreleased");
    mentions(task.reason(), &["deploy"]);
}

fn a_wait_times_out_when_someone_advances_the_run(scene: &Scene) {
    let task = may_deploy(scene);
    task.go_to("wait");
    scene.let_pass(MINUTE * 119);
    task.advanced().awaits("wait");
    scene.let_pass(MINUTE);
    task.awaits("wait").advanced().ended("unreleased");
    mentions(task.reason(), &["timeout"]);
}

fn an_executors_answer_is_work_that_the_review_covers(scene: &Scene) {
    let task = may_deploy(scene);
    task.comply();
    scene.write("docs.md", "New docs");
    task.reply_as(&lead(), json!({ "exit": "updated" })).refuses_from(&lead(), pass(), SelfReview);
    assert_eq!(task.changed_files(), ["docs.md", "task.txt"]);
    task.go_to("wait").comply();
    scene.write("docs.md", "Edited while shipping");
    task.reply(shipped()).ended("unreleased");
    mentions(task.reason(), &["docs.md"]);
}

fn a_run_keeps_its_own_copy_of_the_flow(scene: &Scene) {
    let path = scene.root.join("flow.toml");
    std::fs::write(&path, RELEASE_FLOW).unwrap();
    let task =
        scene.autonomous(countersign::files::read_flow(path.as_str(), &Limits::default()).unwrap());
    std::fs::remove_file(path).unwrap();
    scene.reopen(&task).go_to("wait");
}

fn a_built_in_flow_under_another_name_behaves_the_same(scene: &Scene) {
    let source = Flow::built_in_source("task-breakdown").unwrap().replace("task-breakdown", "mine");
    let [mine, built_in] =
        [Flow::parse(source, &Limits::default()).unwrap(), Flow::task_breakdown()].map(|flow| {
            let task = scene.interactive(flow);
            (task.route_to("ended complete"), task.page_paths(), task.left(Counter::Retries))
        });
    assert_eq!(mine, built_in);
}

fn a_flow_that_skips_the_review_is_refused_even_if_it_was_never_validated(scene: &Scene) {
    let skipping =
        RELEASE_FLOW.replace(r#"on = "pass", to = "review""#, r#"on = "pass", to = "complete""#);
    mentions(Flow::parse(skipping, &Limits::default()).unwrap_err(), &["review"]);

    let mut spec = release_flow().spec().clone();
    spec.nodes[3].edges[0].to = "complete".into();
    let forced = Flow::unvalidated(spec).unwrap();
    refused(scene.try_start(forced, json!({}), StartOptions::autonomous()), InvalidInput);
}

on_every_store!(
    questions_and_waits_take_named_exits_and_answers_that_fit_their_schema,
    a_verified_result_grants_no_authority_to_release_it,
    a_wait_times_out_when_someone_advances_the_run,
    an_executors_answer_is_work_that_the_review_covers,
    a_run_keeps_its_own_copy_of_the_flow,
    a_built_in_flow_under_another_name_behaves_the_same,
    a_flow_that_skips_the_review_is_refused_even_if_it_was_never_validated,
);

#[test]
fn a_loop_with_no_budget_is_refused_with_its_line_and_a_way_to_mend_it() {
    let looping = RELEASE_FLOW.replace(
        r#"["reassess", "blocked"], to = "unreleased""#,
        r#"["reassess", "blocked"], to = "execute""#,
    );
    let refusal = Flow::parse(looping, &Limits::default()).unwrap_err();
    assert!(refusal.problems.iter().all(|problem| problem.line.is_some()), "{refusal}");
    mentions(refusal, &["execute", "guard"]);
}
