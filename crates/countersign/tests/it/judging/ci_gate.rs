//! The CI gate through the library. No commit here has a `countersign.toml` at its top, so the
//! owner's terms are the scene's.

use std::cell::Cell;

use countersign::ci_gate::{GateOptions, GateReport, Signers};
use countersign::{BundleOptions, Result, StopSignal};

use super::*;

fn try_gate(
    scene: &Scene,
    tasks: &[&Task],
    mut options: GateOptions<'_>,
) -> Result<Option<GateReport>> {
    for task in tasks {
        let bundle = task.bundle(BundleOptions::new()).unwrap();
        options = options.bundle(format!("{}.json", task.id()), bundle);
    }
    scene.engine().ci_gate(&options)
}

/// Each failure's kind, with what it is about. It is empty if the gate passes.
fn failures(scene: &Scene, task: &Task, options: GateOptions<'_>) -> String {
    let report = try_gate(scene, &[task], options).unwrap().unwrap();
    let failures =
        report.failures.iter().map(|one| format!("{}: {}", one.kind, one.items.join(", ")));
    failures.collect::<Vec<_>>().join("; ")
}

fn with_checks<'a>() -> GateOptions<'a> {
    GateOptions::new().base("main").require_complete().run_checks()
}

/// A complete run of `work`, on a branch of a repository that has no checks.
fn on_a_branch(scene: &Scene, work: &str) -> Task {
    scene.shell("git init -q -b main; git add -A; git commit -qm Start; git switch -qc work");
    let task = another_run(scene, work);
    scene.shell("git add -A; git commit -qm Work");
    task
}

fn another_run(scene: &Scene, work: &str) -> Task {
    scene.let_pass(MINUTE);
    let task = scene.autonomous(Flow::handoff());
    scene.shell(work);
    task.claim_success().complete();
    task
}

#[test]
fn a_check_may_be_stricter_than_the_owners_and_no_weaker() {
    let scene = &Scene::new(Backend::memory());
    let check = || CheckSpec::command("true").baseline(false);
    scene.check("lint", check().inputs(["*.md", "*.txt"]));
    scene.check("whole", check().baseline(true));
    let task = another_run(scene, "echo new > lib.txt");
    let against = |lint: CheckSpec| {
        scene.check("lint", lint);
        failures(scene, &task, GateOptions::new())
    };
    scene.check("whole", check().inputs(["*.md"]));
    assert_eq!(against(check().inputs(["*.md", "*.txt"])), "");
    assert_eq!(against(check().inputs(["*.md"])), "");
    for wider in [check(), check().inputs(["*.md", "*.py"])] {
        assert_eq!(against(wider), "weaker_terms: the check `lint` had narrower `inputs`");
    }
    mentions(against(check().results("report.xml")), &["`lint` had other `results`"]);
    mentions(against(check().baseline(true)), &["`lint` had no baseline"]);
    scene.configure("tests", json!(["*.md"]));
    mentions(against(check()), &["`*.md` was not among the `tests`"]);
}

#[test]
fn a_protected_file_needs_a_users_grant_whatever_the_run_protected() {
    let scene = &Scene::new(Backend::memory());
    scene.shell("echo old > granted.txt; echo old > other.txt; echo old > Jenkinsfile");
    scene.configure("protected", json!(["granted.txt"]));
    let task = scene.autonomous(Flow::handoff());
    scene.shell(
        "for file in granted.txt other.txt added.txt Jenkinsfile; do echo new > $file; done",
    );
    let requests =
        ["granted.txt", "Jenkinsfile"].map(|about| json!({ "about": about, "reason": "Needed" }));
    task.reply(with(claim_of_success(&task.now()), json!({ "exceptions": requests })));
    task.decide("grant", "As agreed").reply(ruling("Jenkinsfile", true)).complete();
    assert_eq!(failures(scene, &task, GateOptions::new()), "");

    scene.configure("protected", json!(["*.txt", "Jenkinsfile"]));
    let found = failures(scene, &task, GateOptions::new());
    mentions(&found, &["`other.txt` changed with no user's grant", "`Jenkinsfile` changed"]);
    omits(&found, "granted.txt");
    omits(&found, "added.txt");

    scene.configure("protected", json!([]));
    scene.configure("exceptions", json!("user"));
    let found = failures(scene, &task, GateOptions::new());
    assert_eq!(found, "weaker_terms: no user granted the exception `x2`");
}

#[test]
fn a_grant_does_not_excuse_a_test_that_has_failed_on_the_base_since() {
    let scene = &Scene::new(Backend::memory());
    project_with_a_failing_test(scene);
    scene.shell("git switch -qc work");
    let task = scene.autonomous(Flow::handoff());
    scene.write("lib.txt", "old, and tidied\n");
    ask(&task, "test_new").reply(ruling("x1", true)).complete();
    scene.shell("git commit -qam Work");
    let report = try_gate(scene, &[&task], with_checks()).unwrap().unwrap();
    assert!(report.passed(), "{report:#?}");
    mentions(report.markdown(), &["Checks that the gate ran", "failed (1 test passed, 1 failed)"]);
    assert_eq!(report.markdown().matches("Exception granted").count(), 1);

    scene.shell(
        "git switch -q main; echo false > tests/test_red.sh; git add tests; git commit -qm Red",
    );
    scene.shell("git switch -q work; git rebase -q main");
    mentions(
        failures(scene, &task, with_checks()),
        &["checks_failed", "test_red", "no run was granted"],
    );
}

#[test]
fn what_the_owner_leaves_out_is_listed_and_what_git_ignores_is_not_missed() {
    let scene = &Scene::new(Backend::memory());
    scene.write(".gitignore", "conftest.py\n");
    let task = on_a_branch(scene, "echo new | tee lib.txt notes.txt conftest.py");
    scene.shell("rm conftest.py; echo later > notes.txt; git commit -qam Notes");
    scene.configure("ignore", json!(["notes.txt"]));
    let report = try_gate(scene, &[&task], with_checks()).unwrap().unwrap();
    assert!(report.passed(), "{report:#?}");
    mentions(report.markdown(), &["outside this gate\n\n- `notes.txt`"]);
}

#[test]
fn what_a_job_leaves_in_its_checkout_counts_only_if_it_can_steer_a_check() {
    let scene = &Scene::new(Backend::memory());
    let task = on_a_branch(scene, "echo new > lib.txt");
    scene.write("job.txt", "Left by an earlier step");
    assert_eq!(failures(scene, &task, with_checks()), "");
    scene.write("conftest.py", "");
    assert_eq!(failures(scene, &task, with_checks()), "not_reviewed: conftest.py");
    let report = try_gate(scene, &[&task], with_checks()).unwrap().unwrap();
    assert_eq!(report.changed_files[0].line(), "`conftest.py` (added, not reviewed)");
}

#[test]
fn a_commit_that_the_checkout_has_taken_back_needs_no_review() {
    let scene = &Scene::new(Backend::memory());
    let task = on_a_branch(scene, "echo new > lib.txt");
    scene.shell("echo edited > README.md; git commit -qam Edit; git checkout -q main README.md");
    assert_eq!(failures(scene, &task, with_checks()), "");
}

#[test]
fn a_run_still_counts_if_the_base_has_taken_one_of_its_files() {
    let scene = &Scene::new(Backend::memory());
    let task = on_a_branch(scene, "echo new | tee lib.txt README.md");
    scene.shell("git switch -q main; echo new > README.md; git commit -qam Same");
    scene.shell("git switch -q work; git rebase -q main");
    assert_eq!(failures(scene, &task, with_checks()), "");
}

#[test]
fn a_version_that_is_too_large_to_merge_is_passed_over() {
    let scene = &Scene::new(Backend::memory());
    let task = on_a_branch(scene, "echo new > lib.txt");
    scene.shell("head -c 17000000 /dev/zero > lib.txt; git commit -qam Large");
    scene.shell("echo other > lib.txt; git commit -qam Small");
    mentions(failures(scene, &task, with_checks()), &["not_reviewed: lib.txt"]);
}

#[test]
fn a_branch_cannot_remove_the_terms_of_a_project_below() {
    let scene = &Scene::new(Backend::memory());
    for path in ["app/countersign.toml", "lib/countersign.toml", "app/main.txt"] {
        scene.write(path, "");
    }
    let task = on_a_branch(scene, "rm app/main.txt");
    scene.shell("rm app/countersign.toml; echo '# Edited' > lib/countersign.toml");
    let found = failures(scene, &task, with_checks());
    assert!(found.ends_with("; weaker_terms: app/countersign.toml"), "{found}");
}

#[test]
fn the_latest_complete_run_of_these_files_is_the_one_that_counts() {
    let scene = &Scene::new(Backend::memory());
    let first = another_run(scene, "echo one > lib.txt");
    let second = another_run(scene, "echo two > lib.txt");
    let third = another_run(scene, "echo one > lib.txt");
    let chosen = |tasks: &[&Task]| {
        let report = try_gate(scene, tasks, GateOptions::new()).unwrap().unwrap();
        report.verification.unwrap().run
    };
    assert_eq!(chosen(&[&first, &second]), *first.id());
    assert_eq!(chosen(&[&first, &second, &third]), *third.id());

    scene.let_pass(MINUTE);
    let cancelled = scene.autonomous(Flow::handoff());
    scene.write("lib.txt", "four\n");
    cancelled.cancel(&user(), "No need").unwrap();
    assert_eq!(chosen(&[&first, &second, &cancelled]), *second.id());
    assert_eq!(failures(scene, &cancelled, GateOptions::new()), "");
    let found = failures(scene, &cancelled, GateOptions::new().require_complete());
    assert_eq!(found, "no_complete_run: ");
}

#[test]
fn no_demand_is_dropped_for_want_of_a_base_or_a_signature() {
    let scene = &Scene::new(Backend::memory());
    let task = another_run(scene, "echo new > lib.txt");
    let of_the_base = GateOptions::new().signers(Signers::InBase("signers".into()));
    for options in [GateOptions::new().run_checks(), of_the_base] {
        refused(try_gate(scene, &[&task], options), InvalidInput);
    }
    let signed = GateOptions::new().signers(Signers::Text(String::new()));
    assert_eq!(failures(scene, &task, signed), "unsigned: ");
}

#[test]
fn a_gate_that_is_stopped_passes_nothing() {
    let scene = &Scene::new(Backend::memory());
    scene.check("tests", CheckSpec::command("true"));
    let task = on_a_branch(scene, "echo new > lib.txt");
    let (stop, has_begun) = (StopSignal::default(), Cell::new(false));
    let options = with_checks().stopping_on(&stop).on_stage(|_, _| {
        has_begun.set(true);
        stop.stop();
    });
    assert!(try_gate(scene, &[&task], options).unwrap().is_none() && has_begun.get());
}
