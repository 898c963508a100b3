//! What the managed examples share: one process pauses a run, and another resumes it.

use std::error::Error;
use std::process::Command;

use countersign::{Actor, Engine, Reply, Run, View};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Runs `pause` here, approves its checkpoint as the user, and runs `resume` in a new process.
pub fn run(
    owner: &str,
    engine: fn(&str) -> Outcome<Engine>,
    pause: fn(&Engine) -> Outcome<Run>,
    resume: fn(&Run) -> Outcome<View>,
) -> Outcome {
    if let Some(store) = std::env::args().nth(1) {
        // An owner's one live run is found with no id.
        let view = resume(&engine(&store)?.for_owner(owner).current_run()?)?;
        println!("Outcome: {}", view.result.ok_or("the run did not end")?.outcome);
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let store = folder.path().to_str().ok_or("the folder's name is not UTF-8")?;
    let run = pause(&engine(store)?.for_owner(owner))?;

    let view = run.view()?;
    let checkpoint = view.managed().checkpoint.as_ref().ok_or("the run is not paused")?;
    println!("Paused ({}): {}", view.state, checkpoint.prompt);
    checkpoint.items.iter().for_each(|item| println!("  {item}"));
    run.submit(
        &Actor::user("user"),
        &view.directive.as_ref().ok_or("no directive")?.ticket,
        Reply::approve(),
    )?;
    println!("The user approves. A new process goes on.");

    let status = Command::new(std::env::current_exe()?).arg(store).status()?;
    if status.success() { Ok(()) } else { Err("the second process failed".into()) }
}
