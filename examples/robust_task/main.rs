//! A real project with a real failing test, carried to a `complete` delivery.
//!
//! With nothing configured but the check, the engine stops a scripted executor's false "done", and
//! then a loosened test that the reviewer has missed. The reviewer finds a defect in the real fix, the
//! process is killed during its repair, and a new one picks the run up.

mod agents;
mod project;

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use countersign::{Activity, Agents, ContractDraft, DriveEvent, Engine, Flow, StartOptions, Turn};

fn main() -> Result<(), Box<dyn Error>> {
    if let Some(folder) = std::env::args_os().nth(1) {
        return drive(folder.as_ref());
    }
    let folder = tempfile::Builder::new().prefix("countersign-example-").tempdir()?.keep();
    project::create(&folder)?;
    let contract = ContractDraft::new("Slugs keep accented letters readable")
        .criterion("Accented Latin-1 letters become plain ones: Café becomes cafe")
        .criterion("Existing slugs stay the same");
    let run = Engine::discover(&folder)?.start(
        Flow::robust_task(),
        contract,
        StartOptions::autonomous(),
    )?;
    println!("Started {} in {}", run.id(), folder.display());

    let driver = || {
        std::env::current_exe().and_then(|program| {
            Command::new(program).arg(&folder).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
        })
    };
    for name in [
        "A first process drives the run.",
        "A new process picks it up, with nothing but the journal.",
    ] {
        println!("\n{name}");
        let mut process = driver()?;
        for line in BufReader::new(process.stdout.take().ok_or("no pipe")?).lines() {
            let line = line?;
            println!("  {line}");
            if line == agents::BUSY {
                process.kill()?;
                println!("  (the process is killed)");
            }
        }
        process.wait()?;
    }

    let result = run.view()?.result.ok_or("the run did not end")?;
    println!("\nOutcome: {}", result.outcome);
    println!("Record verified: {}", run.verify()?.ok);
    println!("Delivery: {}", result.delivery_path().ok_or("no delivery")?);
    Ok(())
}

/// Drives the folder's run until it ends, or until this process is killed.
fn drive(folder: &Path) -> Result<(), Box<dyn Error>> {
    let show_findings = |event| {
        let DriveEvent::Calling { directive, .. } = event else { return };
        if let (Activity::Repair, Some(finding)) =
            (directive.activity, directive.findings().first())
        {
            println!("engine:   asks for a repair: {}", finding.detail);
        }
    };
    let agents = Agents::new()
        .executor(|turn: &Turn| agents::executor(folder, turn))
        .reviewer(|turn: &Turn| agents::reviewer(folder, turn))
        .on_event(show_findings);
    Engine::discover(folder)?.current_run()?.drive(agents)?;
    Ok(())
}
