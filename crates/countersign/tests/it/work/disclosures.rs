//! One list of disclosures reaches everyone who reads of a run.

use countersign::ReportFormat;

use super::*;

/// The kind and detail of each disclosure, a line each.
fn disclosed(task: &Task) -> String {
    let all = task.progress().unwrap().disclosures;
    all.iter().map(|one| format!("{}: {}\n", one.kind, one.detail)).collect()
}

fn a_run_that_changed_nothing_says_so_wherever_its_outcome_is_shown(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous(Flow::handoff());
    assert_eq!(disclosed(&task), "");
    task.claim_success().complete();

    let status = json!(task.progress().unwrap());
    let expected = json!({ "kind": "no_change", "detail": "The run changed no file." });
    assert_eq!(status["disclosures"][0], expected);
    assert_eq!(task.result()["headline"], json!(["no_change"]));
    assert_eq!(task.result()["disclosures"], status["disclosures"]);
    assert_eq!(json!(task.verify().unwrap())["disclosures"], status["disclosures"]);
    mentions(task.progress().unwrap().card(80), &["Complete (no change)"]);
    let opening = "accepted: 1 of 1.\n\n**No change.** The run changed no file.";
    mentions(task.delivered(), &[opening]);
    mentions(task.report(ReportFormat::Markdown).unwrap(), &[opening]);
    mentions(task.report(ReportFormat::Html).unwrap(), &["<strong>No change.</strong>"]);
    mentions(task.report(ReportFormat::Svg).unwrap(), &[">Note: no change<"]);
}

fn a_commit_is_disclosed_unless_the_contract_allows_it(scene: &Scene) {
    repository(scene);
    for (authority, headline) in [
        (json!([]), json!(["untested_change", "git_moved"])),
        (json!(["commit"]), json!(["untested_change"])),
    ] {
        let task = scene.autonomous_with(Flow::handoff(), json!({ "authority": authority }));
        scene.shell("echo more >> lib.txt; git commit -qam More");
        assert_eq!(task.complete().result()["headline"], headline);
    }
}

fn what_happened_to_the_files_meanwhile_is_disclosed(scene: &Scene) {
    scene.write(".gitignore", "local/\n");
    scene.write("README.md", "Old\n");
    repository(scene);
    let task = scene.autonomous(Flow::robust_task());
    task.go_to("review s1");
    scene.write("s1.txt", "Changed during the review");
    task.comply().go_to("execute s2");
    scene.write("README.md", "The user's words\n");
    scene.write("lib.txt", "Nobody's words\n");
    task.adopt(&user(), ["README.md"], Some("Mine")).unwrap();
    begin(&task);
    scene.shell("rm s1.txt; mkdir local; echo secret > local/setting");
    task.complete();
    mentions(
        disclosed(&task),
        &[
            "changed_during_review: `s1.txt` changed after the checks",
            "ignored_files: Appeared among the ignored files: `local",
            "adopted: owner (user) adopted `README.md`: Mine",
            "undone_step: Step `s1` was accepted, but its change to `s1.txt`",
        ],
    );
}

fn the_card_shows_others_changes_stale_evidence_and_by_products(scene: &Scene) {
    repository(scene);
    scene.check("tests", sh("echo line >> .coverage"));
    let task = scene.autonomous(Flow::handoff());
    scene.write("lib.txt", "The user's words\n");
    begin(&task).complete();
    mentions(
        disclosed(&task),
        &["others_changes: Changed while no executor was at work: `lib.txt`"],
    );
    omits(task.progress().unwrap().card(100), "stale");
    scene.write("task.txt", "Changed after the end");
    mentions(
        task.progress().unwrap().card(100),
        &["· stale evidence", "step task    `task.txt`", "check tests", "By-products: `.coverage`"],
    );
}

on_every_store!(
    a_run_that_changed_nothing_says_so_wherever_its_outcome_is_shown,
    a_commit_is_disclosed_unless_the_contract_allows_it,
    what_happened_to_the_files_meanwhile_is_disclosed,
    the_card_shows_others_changes_stale_evidence_and_by_products,
);
