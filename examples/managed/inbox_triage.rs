//! Inbox triage as a managed flow: route made-up messages, pause for approval, and finish in another
//! process. It reads no mail and sends none.

mod two_processes;

use countersign::{
    Actor, Agents, CheckReport, CheckRequest, ContractDraft, Control, Engine, Evidence, Flow,
    Reply, Run, StartOptions, Turn, View,
};
use serde_json::json;
use two_processes::Outcome;

const INBOX: [(&str, &str); 3] = [
    ("m1", "Invoice 2041 is overdue"),
    ("m2", "The site is down"),
    ("m3", "This week's newsletter"),
];

fn main() -> Outcome {
    two_processes::run("inbox", engine, pause, resume)
}

/// Both processes give the engine the same check, since a run pins its name and not its code.
fn engine(store: &str) -> Outcome<Engine> {
    let all_routed = |request: &CheckRequest<'_>| {
        let routes = request.artifacts.get("routes").map_or("", |text| text);
        match INBOX.iter().find(|(id, _)| !routes.contains(id)) {
            Some((id, _)) => CheckReport::Failed(format!("{id} has no route")),
            None => CheckReport::Passed("every message has a route".to_owned()),
        }
    };
    Ok(Engine::builder().store_folder(store).check("all-routed", all_routed).build()?)
}

fn route(subject: &str) -> &'static str {
    match subject {
        _ if subject.contains("down") => "on-call",
        _ if subject.contains("Invoice") => "billing",
        _ => "later",
    }
}

fn pause(engine: &Engine) -> Outcome<Run> {
    let contract =
        ContractDraft::new("Triage the inbox").criterion("Every message has an approved route");
    let run =
        engine.start(Flow::managed(), contract, StartOptions::autonomous().controller("triage"))?;
    let controller = Actor::agent("triage");

    // The saved state holds ids and routes, never the messages.
    let items: Vec<_> =
        INBOX.iter().map(|(id, subject)| json!({ "id": id, "route": route(subject) })).collect();
    let save = Control::Update {
        step: Some("routed".to_owned()),
        state: Some(json!({ "routes": items })),
    };
    let view = run.control(&controller, run.view()?.revision, save)?;
    run.control(
        &controller,
        view.revision,
        Control::RequestApproval { prompt: "Apply these routes?".to_owned(), items, token: None },
    )?;
    Ok(run)
}

fn resume(run: &Run) -> Outcome<View> {
    let view = run.view()?;
    let routes = view.managed().state.as_ref().ok_or("no saved state")?["routes"].to_string();
    println!("Resumed at the step `{}`", view.managed().step.as_deref().unwrap_or_default());
    let evidence = Evidence::new("Routed the inbox")
        .inline("routes", routes)
        .met("c1", "The user approved the routes");
    run.control(&Actor::agent("triage"), view.revision, Control::Finish(evidence))?;

    let reviewer = |turn: &Turn| match turn.inline_artifact("routes") {
        Some(routes) if routes.contains("on-call") => {
            Reply::pass("The outage goes to whoever is on call.")
        }
        _ => Reply::repair("c1", "Nobody is told of the outage."),
    };
    Ok(run.drive(Agents::new().reviewer(reviewer))?.view)
}
