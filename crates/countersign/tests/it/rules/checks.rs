use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use countersign::{CheckReport, CheckRequest, CheckSpec};

use crate::harness::*;

fn checked(id: &str, covers: &[&str], check: &str) -> Value {
    with(step(id, covers), json!({ "checks": [check] }))
}

fn start_on(scene: &Scene, engine: &Engine) -> Task {
    scene
        .task(engine.start(Flow::handoff(), draft(contract()), StartOptions::autonomous()).unwrap())
}

fn a_false_done_is_turned_back_before_any_reviewer_sees_it(scene: &Scene) {
    scene.check("tests", sh("test -f task.txt || { echo 'slug test failed' >&2; exit 3; }"));
    let task = scene.autonomous(Flow::handoff());
    task.claim_success().awaits("repair task").is(Status::Rejected);
    mentions(task.instruction(), &["exit status 3", "slug test failed"]);
    task.refuses_from(&user(), pass(), InvalidInput);
    task.comply().awaits("review task").complete();
    omits(task.delivered(), "rerun");
}

fn admitting_a_gap_is_the_engines_verdict_and_no_refusal(scene: &Scene) {
    let task = scene.autonomous(Flow::handoff());
    task.comply_with(json!({ "criteria": [row("c1", "met"), row("c2", "unmet")] }));
    mentions(task.awaits("repair task").is(Status::Rejected).findings(), &["c2", "unmet"]);
}

fn a_promised_artifact_must_exist_at_its_step_and_at_the_end(scene: &Scene) {
    let task = scene.autonomous_with(Flow::quick_task(), json!({ "artifacts": ["report.md"] }));
    task.plan(&[
        with(step("s1", &["c1"]), json!({ "artifacts": ["s1.txt"] })),
        step("s2", &["c2"]),
    ]);
    mentions(task.claim_success().awaits("repair s1").findings(), &["s1.txt"]);
    task.comply().awaits("execute s2");
    scene.remove("s1.txt");
    mentions(task.comply().awaits("repair final").findings(), &["s1.txt", "report.md"]);
}

fn a_pass_is_reused_only_while_its_inputs_are_the_same(scene: &Scene) {
    scene.check("narrow", sh("true").inputs(["s1.txt"]));
    scene.check("wide", sh("true"));
    scene.check("blind", sh("true").inputs(["no-such-folder/**"]));
    let task = scene.autonomous(Flow::robust_task());
    let first = with(step("s1", &["c1"]), json!({ "checks": ["narrow", "wide", "blind"] }));
    let runs = || ["narrow", "wide", "blind"].map(|name| scene.times_run(name));
    task.plan(&[first, step("s2", &["c2"])]).go_to("review s2");
    assert_eq!(runs(), [1, 1, 1]);
    task.go_to("review final");
    assert_eq!(runs(), [1, 2, 2]);
    task.fault("c1", "evidence").claim_success();
    assert_eq!(runs(), [1, 3, 3], "with no declared inputs, a pass ends when an executor acts");
    mentions(task.logged("check").join("\n"), &["`narrow` passed at revision"]);
}

fn a_later_step_that_breaks_an_earlier_steps_check_is_caught_at_the_end(scene: &Scene) {
    scene.check("first", sh("grep -q Written s1.txt").inputs(["s1.txt"]));
    let task = scene.autonomous_with(Flow::robust_task(), json!({ "checks": [] }));
    task.plan(&[checked("s1", &["c1"], "first"), step("s2", &["c2"])]).go_to("execute s2");
    scene.write("s1.txt", "clobbered");
    mentions(
        task.comply().comply().awaits("repair final").findings(),
        &["s1: The check `first` failed"],
    );
}

fn a_flaky_check_is_disputed_and_the_delivery_says_so(scene: &Scene) {
    scene.check("flaky", sh("test $(wc -l < ../ran-flaky) -gt 1"));
    let task = scene.autonomous(Flow::handoff());
    task.comply()
        .awaits("repair task")
        .reply(setback("disputed", "The port was taken"))
        .awaits("review task");
    assert_eq!(task.left(Counter::Retries), 3);
    mentions(task.complete().delivered(), &["passed only on a rerun", "`flaky`"]);
}

fn disputing_a_check_that_keeps_failing_never_passes_it(scene: &Scene) {
    // It prints something new each time, so only the budget ends this.
    scene.check("tests", sh("echo more | tee -a ../output; cat ../output; false"));
    let task = scene.autonomous(Flow::handoff());
    task.comply();
    for _ in 0..5 {
        task.reply(setback("disputed", "It is flaky")).awaits("repair task");
    }
    task.refuses(setback("disputed", "It is flaky"), InvalidInput);
    assert_eq!(scene.times_run("tests"), 6);
}

fn a_check_that_cannot_start_blocks_the_work_and_spends_no_retry(scene: &Scene) {
    scene.check("shell", sh("../tool"));
    scene.check("direct", CheckSpec::command([scene.root.join("tool").as_str()]));
    let task = scene.autonomous(Flow::handoff());
    task.comply().awaits("decide task").is(Status::Blocked);
    mentions(task.instruction(), &["`shell` could not start", "`direct` could not start"]);
    scene.shell("ln -s /bin/sh ../tool");
    task.decide("retry", "The tool is installed").awaits("review task");
    assert_eq!(task.left(Counter::Retries), 3);
    task.complete();
}

fn a_time_out_fails_the_check_and_ends_its_whole_process_group(scene: &Scene) {
    let beating = "(while :; do echo >> ../beats; sleep 0.02; done) & wait";
    scene.check("slow", sh(beating).timeout(Duration::from_millis(300)));
    let task = scene.autonomous(Flow::handoff());
    mentions(task.comply().awaits("repair task").findings(), &["`slow` timed out"]);
    let beats = || std::fs::read(scene.root.join("beats")).unwrap_or_default();
    let at_the_end = beats();
    std::thread::sleep(Duration::from_millis(150));
    assert_eq!(beats(), at_the_end);
}

fn a_check_that_rewrites_its_inputs_runs_once_more(scene: &Scene) {
    scene.check("format", sh("echo formatted > task.txt"));
    let task = scene.autonomous(Flow::handoff());
    task.comply().awaits("review task").comply().awaits("accept").complete();
    assert_eq!(scene.times_run("format"), 2);
    assert!(task.verify().unwrap().ok);
}

fn a_check_that_never_settles_blocks_until_its_outputs_are_declared(scene: &Scene) {
    // It was there at the start, so it is no by-product.
    scene.write("history.txt", "");
    let check = sh("echo run >> history.txt");
    scene.check("tests", check.clone());
    let task = scene.autonomous(Flow::handoff());
    task.comply().awaits("decide task").is(Status::Blocked);
    mentions(task.instruction(), &["history.txt", "`outputs`"]);

    scene.check("tests", check.outputs(["history.txt"]));
    task.repin(&user(), &scene.config(), "Declared the log").unwrap();
    task.decide("retry", "The log is declared").complete();
    assert_eq!(scene.times_run("tests"), 3);
    scene.write("history.txt", "anything");
    assert!(task.verify().unwrap().ok);
}

fn a_check_that_changes_anothers_inputs_makes_it_run_again(scene: &Scene) {
    scene.check("a-tests", sh("grep -q Written task.txt").inputs(["task.txt"]));
    scene.check("b-format", sh("echo broken > task.txt").inputs(["README.md"]));
    let task = scene.autonomous(Flow::handoff());
    mentions(task.comply().awaits("repair task").findings(), &["`a-tests` failed"]);
}

fn a_long_output_keeps_its_head_and_its_tail(scene: &Scene) {
    scene.check("noisy", sh("echo FIRST; yes | head -c 3000000; echo LAST; false"));
    let task = scene.autonomous(Flow::handoff());
    mentions(task.comply().instruction(), &["LAST"]);
    assert!(json!(task.now()).to_string().len() <= 32 << 10);
    let output = scene.reopen(&task).check_output("noisy").unwrap();
    assert!(output.starts_with("FIRST") && output.trim_end().ends_with("LAST"));
    assert!(output.len().abs_diff(1 << 20) < 1000, "{}", output.len());
}

fn a_closure_checks_inline_artifacts(scene: &Scene) {
    scene.without_work_folder();
    let greets =
        |request: &CheckRequest<'_>| match request.artifacts.get("greeting").map(|text| &**text) {
            Some("hello") => CheckReport::Passed(String::new()),
            Some(other) => CheckReport::Failed(format!("it says {other}")),
            None => panic!("a faulty check"),
        };
    let engine = scene.builder().check("greets", greets).build().unwrap();
    let task = start_on(scene, &engine);
    let greeting = |text| json!({ "artifacts": [{ "name": "greeting", "text": text }] });
    task.refuses(
        with(claim_of_success(&task.now()), json!({ "artifacts": ["README.md"] })),
        InvalidInput,
    );
    mentions(task.comply().instruction(), &["panicked"]);
    mentions(task.comply_with(greeting("bye")).instruction(), &["it says bye"]);

    let without_the_code = scene.reopen(&task);
    without_the_code.comply_with(greeting("hello")).awaits("check task");
    without_the_code.refuses_call(Unavailable, |run| run.advance());
    assert_eq!(task.advanced().directive().inline_artifact("greeting"), Some("hello"));
    task.complete();
}

fn a_command_needs_a_work_folder_to_run_in(scene: &Scene) {
    scene.without_work_folder();
    let task = scene.autonomous(Flow::quick_task());
    scene.check("tests", CheckSpec::command("true"));
    refused(scene.try_start(Flow::handoff(), json!({}), StartOptions::autonomous()), InvalidInput);
    task.refuses_call(InvalidInput, |run| run.repin(&user(), &scene.config(), "Add a check"));
}

fn nobody_can_answer_for_the_engine(scene: &Scene) {
    scene.check("tests", sh("false"));
    let task = Task(scene.autonomous(Flow::handoff()).deferring_checks());
    task.comply().awaits("check task").refuses_from(&user(), pass(), WrongRole);
    assert_eq!(scene.times_run("tests"), 0);
    scene.reopen(&task).advanced().awaits("repair task");
}

fn an_engine_runs_a_bounded_number_of_checks_at_once(scene: &Scene) {
    scene.without_work_folder();
    let running = Arc::new(AtomicUsize::new(0));
    let alone = move |_: &CheckRequest<'_>| {
        let others = running.fetch_add(1, SeqCst);
        std::thread::sleep(Duration::from_millis(20));
        running.fetch_sub(1, SeqCst);
        if others == 0 {
            CheckReport::Passed(String::new())
        } else {
            CheckReport::Failed(String::new())
        }
    };
    let engine = scene.builder().check("alone", alone).checks_at_once(1).build().unwrap();
    let tasks = [(); 4].map(|()| start_on(scene, &engine));
    std::thread::scope(|threads| {
        for task in &tasks {
            threads.spawn(|| _ = task.comply().awaits("review task"));
        }
    });
}

on_every_store!(
    a_false_done_is_turned_back_before_any_reviewer_sees_it,
    admitting_a_gap_is_the_engines_verdict_and_no_refusal,
    a_promised_artifact_must_exist_at_its_step_and_at_the_end,
    a_pass_is_reused_only_while_its_inputs_are_the_same,
    a_later_step_that_breaks_an_earlier_steps_check_is_caught_at_the_end,
    a_flaky_check_is_disputed_and_the_delivery_says_so,
    disputing_a_check_that_keeps_failing_never_passes_it,
    a_check_that_cannot_start_blocks_the_work_and_spends_no_retry,
    a_time_out_fails_the_check_and_ends_its_whole_process_group,
    a_check_that_rewrites_its_inputs_runs_once_more,
    a_check_that_never_settles_blocks_until_its_outputs_are_declared,
    a_check_that_changes_anothers_inputs_makes_it_run_again,
    a_long_output_keeps_its_head_and_its_tail,
    a_closure_checks_inline_artifacts,
    a_command_needs_a_work_folder_to_run_in,
    nobody_can_answer_for_the_engine,
    an_engine_runs_a_bounded_number_of_checks_at_once,
);
