//! The user's moves. Those that need real checks or git are made in the browser's tests.

use std::time::Duration;

use axum::http::StatusCode;
use countersign::{
    Activity, Actor, Agents, Engine, Evidence, Flow, Independence, Limits, Reply, StartOptions,
    StopSignal, Turn,
};
use countersign_ui::LivePage;
use serde_json::{Value, json};

use crate::site::*;

fn comment() -> Value {
    json!({ "path": "greeting", "line": 2, "is_removed": false, "code": "world", "text": "Name the reader" })
}

#[tokio::test]
async fn an_approval_is_recorded_as_the_visitors() {
    let engine = Engine::in_memory();
    let run = up_for_approval(&engine, "Greet");
    Site::of(&engine).make(&run, json!({ "move": "answer", "choice": "approve" })).await;
    let decision = run.log().unwrap().into_iter().rfind(|line| line.kind == "decision").unwrap();
    let by = decision.by.unwrap();
    assert!(by.is_user() && !by.is_unconfirmed_user());
    assert_eq!(by.independence(), Independence::Authenticated);
}

#[tokio::test]
async fn comments_on_lines_reach_the_executor_and_are_never_dropped() {
    let engine = Engine::in_memory();
    let run = up_for_approval(&engine, "Greet");
    let site = Site::of(&engine);
    let approve = json!({ "move": "answer", "choice": "approve", "comments": [comment()] });
    let (status, _) = site.post_as("operator", &site.screen_of(&run).await, approve).await;
    assert_eq!(status, StatusCode::BAD_REQUEST);

    let reject =
        json!({ "move": "answer", "choice": "reject", "text": "Nearly.", "comments": [comment()] });
    site.make(&run, reject).await;
    let repair = run.view().unwrap().directive.unwrap();
    assert_eq!(repair.activity, Activity::Repair);
    let prompt = repair.prompt(100_000);
    assert!(prompt.contains("Nearly."), "{prompt}");
    assert!(prompt.contains("On `greeting`, line 2 (`world`): Name the reader"), "{prompt}");
}

#[tokio::test]
async fn a_complete_run_is_sent_back_as_a_new_one() {
    let engine = Engine::in_memory();
    let run = start_fix(&engine, "Greet");
    complete(&run);
    let made =
        Site::of(&engine).make(&run, json!({ "move": "send_back", "comments": [comment()] })).await;
    let next = engine.run(made["run"].as_str().unwrap()).unwrap();
    assert_ne!(next.id(), run.id());
    assert!(next.view().unwrap().directive.unwrap().prompt(100_000).contains("Name the reader"));
}

#[tokio::test]
async fn a_question_is_answered_and_a_block_is_decided() {
    let engine = Engine::in_memory();
    let site = Site::of(&engine);
    let run = start_fix(&engine, "Greet");
    reply_json(&run, json!({ "outcome": "question", "reason": "In which language?" }));
    assert!(
        site.screen_of(&run).await.between("data-decides", "<form").contains("In which language?")
    );
    site.make(&run, json!({ "move": "answer", "choice": "answer", "text": "In Welsh" })).await;
    assert!(run.view().unwrap().directive.unwrap().prompt(100_000).contains("In Welsh"));

    reply_json(&run, json!({ "outcome": "blocked", "reason": "There is no dictionary" }));
    let screen = site.screen_of(&run).await;
    assert!(screen.between("What stopped it", "</details>").contains("There is no dictionary"));
    let stop = |text| json!({ "move": "answer", "choice": "finish_incomplete", "text": text });
    assert_eq!(site.post_as("operator", &screen, stop(" ")).await.0, StatusCode::BAD_REQUEST);
    site.make(&run, stop("Leave it")).await;
    assert_eq!(run.view().unwrap().result.unwrap().outcome, "incomplete");
}

#[tokio::test]
async fn a_flows_own_question_takes_json_that_fits_its_schema() {
    let engine = Engine::in_memory();
    let flow = Flow::parse(include_str!("asking.toml"), &Limits::default()).unwrap();
    let run = engine.start(flow, contract("Release"), StartOptions::interactive()).unwrap();
    let site = Site::of(&engine);
    let screen = site.screen_of(&run).await;
    let card = screen.between("data-decides", "</section>");
    assert!(card.contains("Which version goes out?") && card.contains("As JSON"), "{card}");
    assert!(!card.contains("Choose an"), "{card}");

    let chosen = |text| json!({ "move": "answer", "choice": "chosen", "text": text });
    for wrong in ["two", r#"{"major": "two"}"#] {
        assert_eq!(
            site.post_as("operator", &screen, chosen(wrong)).await.0,
            StatusCode::BAD_REQUEST
        );
    }
    site.make(&run, chosen(r#"{"major": 2}"#)).await;
    assert_eq!(run.view().unwrap().directive.unwrap().activity, Activity::Execute);
}

#[tokio::test]
async fn a_move_on_a_run_that_has_moved_is_refused() {
    let engine = Engine::in_memory();
    let run = start_fix(&engine, "Greet");
    let site = Site::of(&engine);
    reply_json(&run, json!({ "outcome": "question", "reason": "Keep the old file?" }));
    let first_question = site.screen_of(&run).await;
    reply(&run, Reply::decide("answer", "Yes"));
    reply_json(&run, json!({ "outcome": "question", "reason": "Drop the table?" }));

    let revision = run.view().unwrap().revision;
    for stale in [
        json!({ "move": "answer", "choice": "answer", "text": "Yes" }),
        json!({ "move": "cancel" }),
    ] {
        let (status, answer) = site.post_as("operator", &first_question, stale).await;
        assert_eq!((status, &answer["code"]), (StatusCode::CONFLICT, &json!("revision_conflict")));
    }
    assert_eq!(run.view().unwrap().revision, revision);
}

#[tokio::test]
async fn an_agents_claim_does_not_keep_a_user_from_cancelling() {
    let engine = Engine::in_memory();
    let run = start_fix(&engine, "Greet");
    let site = Site::of(&engine);
    let shown = site.screen_of(&run).await;
    let ticket = run.view().unwrap().directive.unwrap().ticket;
    run.claim(&Actor::agent("coder"), &ticket, Duration::from_secs(3600)).unwrap();
    let (status, answer) = site.post_as("operator", &shown, json!({ "move": "cancel" })).await;
    assert_eq!(status, StatusCode::OK, "{answer}");
    assert_eq!(run.view().unwrap().result.unwrap().outcome, "cancelled");
}

#[tokio::test]
async fn an_undo_takes_back_only_files_that_were_shown() {
    let work = tempfile::tempdir().unwrap();
    let greeting = work.path().join("greeting");
    let engine = Engine::in_memory();
    let options = StartOptions::interactive().work_folder(work.path().to_str().unwrap());
    let run = engine.start(Flow::fix(), contract("Greet"), options).unwrap();
    let site = Site::of(&engine);
    std::fs::write(&greeting, "hullo\n").unwrap();
    let shown = site.screen_of(&run).await;
    std::fs::write(&greeting, "hello\n").unwrap();
    let (status, answer) = site.post_as("operator", &shown, json!({ "move": "undo_all" })).await;
    assert_eq!((status, &answer["code"]), (StatusCode::CONFLICT, &json!("stale")));

    complete(&run);
    site.make(&run, json!({ "move": "undo_all" })).await;
    assert!(!greeting.exists());
    let again = site.make(&run, json!({ "move": "undo_all" })).await;
    assert_eq!(again["html"], "There was nothing to change.");
    site.make(&run, json!({ "move": "redo" })).await;
    assert_eq!(std::fs::read_to_string(&greeting).unwrap(), "hello\n");
}

#[tokio::test]
async fn a_request_that_is_no_move_is_refused() {
    let site = Site::of(&Engine::in_memory());
    let too_large = format!("{{\"text\":\"{}\"}}", "x".repeat(3 << 20));
    for body in ["", "[]", r#"{"run":"a","revision":1,"files":"","move":"merge"}"#, &too_large] {
        assert!(site.send(post().header("who", "operator"), body).await.status().is_client_error());
    }
}

#[tokio::test]
async fn the_worker_takes_a_run_up_or_the_page_says_why_not() {
    let engine = Engine::in_memory();
    let (staffed, unstaffed) = (start_fix(&engine, "Staffed"), start_fix(&engine, "Unstaffed"));
    let stop = StopSignal::new();
    let worker = engine.worker().only_when_woken().stopping_on(&stop).agents(|run| {
        if !run.id().as_str().starts_with("staffed") {
            return Agents::new();
        }
        let evidence =
            Evidence::new("Wrote it").inline("greeting", "hello").met("c1", "It reads: hello");
        let executor = move |_: &Turn| Reply::Done(evidence.clone());
        Agents::new().executor(executor).reviewer(|_: &Turn| Reply::pass("It holds."))
    });
    let site = Site::serving(LivePage::new(engine.clone(), login).worker(worker.waker()));
    let working = std::thread::spawn(move || worker.run());

    let mut stream = site.follow(&format!("run={}", staffed.id())).await;
    stream.until("Have the agents go on").await;
    site.make(&staffed, json!({ "move": "go_on" })).await;
    stream.until("<h2>Complete</h2>").await;

    site.make(&unstaffed, json!({ "move": "go_on" })).await;
    site.follow(&format!("run={}", unstaffed.id()))
        .await
        .until("no executor that can be launched")
        .await;
    stop.stop();
    working.join().unwrap();
}
