//! A flow of your own: build, tests, docs, review, and a release that needs authority.
//!
//! The same scripted agents run it twice. Only the contract that holds `deploy` is released.

use std::error::Error;
use std::fs;
use std::path::Path;

use countersign::{
    Activity, Agents, Authority, CheckSpec, ContractDraft, Engine, Evidence, Flow, Limits, Reply,
    StartOptions, Turn,
};
use serde_json::json;

fn main() -> Result<(), Box<dyn Error>> {
    let flow = Flow::parse(include_str!("flows/software-development.toml"), &Limits::default())?;
    for authority in [vec![], vec![Authority::Deploy]] {
        let folder = tempfile::tempdir()?;
        let contract = ContractDraft::new("Add a greeting command")
            .criterion("greet.sh prints hello")
            .authority(authority.clone());
        let options = StartOptions::autonomous().check("tests", CheckSpec::command("sh test.sh"));
        let run = Engine::discover(&folder)?.start(flow.clone(), contract, options)?;

        let agents = Agents::new()
            .executor(|turn: &Turn| develop(folder.path(), turn))
            .reviewer(|turn: &Turn| match turn.changed_files().len() {
                3 => Reply::pass("The code, its test and its docs agree."),
                _ => Reply::repair("c1", "The code, its test or its docs are missing."),
            })
            .coordinator(|_: &Turn| {
                println!("  The coordinator releases 1.0.0");
                json!({ "exit": "released", "answer": { "version": "1.0.0" } })
            });
        println!("With the authority {authority:?}:");
        let result = run.drive(agents)?.view.result.ok_or("the run did not end")?;
        println!(
            "  Outcome: {}{}",
            result.outcome,
            result.reason.map_or(String::new(), |reason| format!(" ({reason})"))
        );
    }
    Ok(())
}

fn develop(folder: &Path, turn: &Turn) -> std::io::Result<Reply> {
    let answer = |exit: &str, answer| Reply::Answer { exit: exit.to_owned(), answer };
    let (path, text, reply) = match turn.activity {
        Activity::Execute => (
            "greet.sh",
            "echo hello\n",
            Reply::Done(Evidence::new("Wrote greet.sh").met("c1", "It prints hello")),
        ),
        _ if turn.options.iter().any(|exit| exit == "written") => {
            ("test.sh", "test \"$(sh greet.sh)\" = hello\n", answer("written", json!(["test.sh"])))
        }
        _ => ("README.md", "Run `sh greet.sh`.\n", answer("updated", json!("Added a README."))),
    };
    fs::write(folder.join(path), text).map(|()| reply)
}
