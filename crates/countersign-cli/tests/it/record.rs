//! `verify`, `export` and `prune`.

use serde_json::json;

use crate::project::*;

#[test]
fn verify_names_what_is_stale_and_can_require_the_outcome() {
    let project = Project::new();
    let view = project.start("quick-task", "autonomous");
    has(&project.text("verify"), "It has not ended");
    assert_eq!(project.run("verify --require complete --json").exits(1).json()["ok"], false);
    project.until(view, "end");
    assert_eq!(project.json("verify --require complete")["ok"], true);

    project.write("greeting.txt", "goodbye\n");
    let text = project.run("verify").exits(1).out;
    has(&text, "check tests: greeting.txt");
    has(&text, "countersign recheck");
}

#[test]
fn export_rebuilds_edited_pages_or_copies_them() {
    let project = Project::new();
    let page = format!(".countersign/{}/final/delivery.md", id(&project.complete()));
    let delivery = project.read(&page);
    project.write(&page, "All is well");
    has(&project.run("verify").exits(1).out, "final/delivery.md (edited)");
    project.text("export");
    project.text("verify");
    project.json("export --to ../copy");
    assert_eq!(project.read("../copy/final/delivery.md"), delivery);
    has(&delivery, "Greet");
}

#[test]
fn the_export_of_a_bundle_says_if_its_run_is_not_complete() {
    let project = Project::new();
    project.start("handoff", "autonomous");
    has(&project.text("export --bundle ../run.json"), "The run has not ended");
    project.json("cancel");
    has(&project.text("export --bundle ../run.json"), "The run ended cancelled, not complete.");
}

#[test]
fn a_bundle_is_verified_in_another_folder_with_no_store() {
    let project = Project::new();
    project.write("../check.sh", "echo printed-by-the-check");
    project.complete();
    project.refused("export --bundle greeting.txt", "invalid_input");
    project.text("export --bundle ci/run.json --with-output");
    has(&project.read("ci/run.json"), "printed-by-the-check");
    project.text("export --bundle ci/run.json");
    assert!(!project.read("ci/run.json").contains("printed-by-the-check"));
    project.text("verify");

    let checkout = Project::new();
    ["greeting.txt", "ci/run.json"]
        .iter()
        .for_each(|file| checkout.write(file, project.read(file)));
    let verify = "verify --bundle ci/run.json --require complete";
    assert_eq!(checkout.json(verify)["outcome"], "complete");
    assert!(!checkout.path(".countersign").exists());
    checkout.write("greeting.txt", "hello\r\n");
    has(&checkout.run(verify).exits(1).out, "greeting.txt (only its line endings differ)");
    checkout.write("ci/run.json", project.read("ci/run.json").replace("It holds", "It shines"));
    checkout.refused(verify, "corrupt");
}

#[test]
fn prune_deletes_only_ended_runs_of_the_age_that_is_named() {
    let project = Project::new();
    let (ended, live) = (project.complete(), project.start("handoff", "autonomous"));
    assert_eq!(project.json("prune")["runs"], json!([]));
    assert_eq!(project.json("prune --older-than 0s --dry-run")["runs"], json!([id(&ended)]));
    has(&project.text("prune --older-than 0s"), id(&ended));
    let runs = project.json("list")["runs"].take();
    assert_eq!((runs.as_array().unwrap().len(), &runs[0]["run"]), (1, &live["run"]));
}

#[test]
fn prune_with_no_age_deletes_nothing_unconfirmed() {
    struct LongAgo;
    impl countersign::Clock for LongAgo {
        fn now(&self) -> countersign::Timestamp {
            "2020-01-01T00:00:00Z".parse().unwrap()
        }
    }
    let project = Project::new();
    let engine = countersign::Engine::builder().store_folder(project.path(".countersign"));
    let run = engine.clock(LongAgo).build().unwrap();
    let run =
        run.start(countersign::Flow::handoff(), Default::default(), Default::default()).unwrap();
    run.cancel(&countersign::Actor::user("lead"), "Too old").unwrap();

    project.refused("prune", "invalid_input");
    let mut terminal = crate::terminal::Terminal::open(&project, "prune");
    terminal.answer("Delete them?", "y");
    has(&terminal.ends(0), "Deleted 1 run");
}
