//! Pull-request intake as a managed flow: sort made-up pull requests, pause for approval, and finish
//! in another process, with a child run that mirrors a detached job. It touches no forge.

mod two_processes;

use std::time::Duration;

use countersign::{
    Actor, Agents, ContractDraft, Control, Engine, Evidence, Flow, Reply, Run, StartOptions, Turn,
    View,
};
use serde_json::json;
use two_processes::Outcome;

struct PullRequest {
    number: u32,
    is_duplicate: bool,
    has_tests: bool,
    lines: u32,
}

const OPEN: [PullRequest; 4] = [
    PullRequest { number: 11, is_duplicate: true, has_tests: true, lines: 8 },
    PullRequest { number: 12, is_duplicate: false, has_tests: false, lines: 40 },
    PullRequest { number: 13, is_duplicate: false, has_tests: true, lines: 2400 },
    PullRequest { number: 14, is_duplicate: false, has_tests: true, lines: 90 },
];

fn main() -> Outcome {
    two_processes::run("maintainers", |store| Ok(Engine::open(store)?), pause, resume)
}

fn intent(request: &PullRequest) -> &'static str {
    match request {
        PullRequest { is_duplicate: true, .. } => "close",
        PullRequest { has_tests: false, .. } => "request_changes",
        PullRequest { lines: 1000.., .. } => "refactor",
        _ => "maintainer_review",
    }
}

/// A scripted reviewer that wants to see every pull request in the artifact.
fn review(turn: &Turn) -> Reply {
    let text = turn.inline_artifact("intents").unwrap_or_default();
    match OPEN.iter().find(|request| !text.contains(&request.number.to_string())) {
        Some(request) => {
            Reply::repair("c1", format!("Pull request {} has no intent.", request.number))
        }
        None => Reply::pass("Each pull request has an intent."),
    }
}

fn pause(engine: &Engine) -> Outcome<Run> {
    let contract = ContractDraft::new("Take in the open pull requests")
        .criterion("Each pull request has an approved intent");
    let run =
        engine.start(Flow::managed(), contract, StartOptions::autonomous().controller("intake"))?;

    // The sorting is a detached job. Its success is only a claim until it is reviewed.
    let job =
        ContractDraft::new("Sort the pull requests").criterion("Each pull request has an intent");
    let job = engine.start(
        Flow::mirrored(),
        job,
        StartOptions::new().parent(run.id()).job("sorter", Duration::from_secs(60)),
    )?;
    let items: Vec<_> = OPEN
        .iter()
        .map(|request| json!({ "number": request.number, "intent": intent(request) }))
        .collect();
    let evidence = Evidence::new("Sorted them")
        .inline("intents", json!(items).to_string())
        .met("c1", "Four of four");
    let ticket = job.view()?.directive.ok_or("no directive")?.ticket;
    println!(
        "The job reports success: {}",
        job.submit(&Actor::agent("sorter"), &ticket, Reply::Done(evidence))?.status
    );
    println!("The job is reviewed: {}", job.drive(Agents::new().reviewer(review))?.view.status);

    // The child's end does not end the flow. Its controller decides what follows.
    let controller = Actor::agent("intake");
    let save = Control::Update {
        step: Some("sorted".to_owned()),
        state: Some(json!({ "intents": items })),
    };
    let view = run.control(&controller, run.view()?.revision, save)?;
    run.control(
        &controller,
        view.revision,
        Control::RequestApproval { prompt: "Record these intents?".to_owned(), items, token: None },
    )?;
    Ok(run)
}

fn resume(run: &Run) -> Outcome<View> {
    let (controller, view) = (Actor::agent("intake"), run.view()?);
    let intents = view.managed().state.as_ref().ok_or("no saved state")?["intents"].to_string();
    let finish = Control::Finish(
        Evidence::new("Recorded the intents")
            .inline("intents", intents)
            .met("c1", "The user approved them"),
    );

    // A move at an old revision applies nothing, and the error holds the current state.
    let conflict = run
        .control(&controller, countersign::Revision(1), finish.clone())
        .err()
        .ok_or("no conflict")?;
    println!("A move at an old revision: {}", conflict.code());
    run.control(&controller, conflict.current().ok_or("no current state")?.revision, finish)?;
    Ok(run.drive(Agents::new().reviewer(review))?.view)
}
