//! A checklist of six items, taken through a conflict to one branch.
//!
//! Three of the items are marked to run together, and two of those edit the same lines. Whichever
//! lands second gets the conflict back as a repair, which is reviewed. The agents are scripted.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Barrier;

use countersign::worktrees::LandOptions;
use countersign::{
    Activity, Actor, Agents, ContractDraft, Engine, Evidence, Flow, ImportOptions, Limits, Reply,
    StartOptions, Turn, Utf8PathBuf, files,
};

const PLAN: &str = "\
# Write the cookbook

- [ ] T1 Start the index
- [ ] T2 [P] Add soup, and list it in the index
- [ ] T3 [P] Add bread, and list it in the index
- [ ] T4 [P] Add the preface
- [ ] T5 Add cake, and list it in the index
- [ ] T6 Add the licence
";

const CONFIGURATION: &str = r#"
[checks.index]
run = "test ! -e index.txt || (while read -r page; do test -e \"$page\" || exit 1; done < index.txt)"

[worktree]
folder = "../worktrees"
"#;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::Builder::new().prefix("countersign-example-").tempdir()?;
    let project = folder.path().join("cookbook");
    create_repository(&project)?;

    let plan_file = Utf8PathBuf::try_from(project.join("tasks.md"))?;
    let plan = files::read_plan(plan_file, &ImportOptions::default(), &Limits::default())?;
    let options = StartOptions::autonomous().plan(plan).jobs(3);
    let run =
        Engine::discover(&project)?.start(Flow::parallel(), ContractDraft::default(), options)?;

    // Soup and bread wait for each other, so that they conflict on any machine.
    let both_have_started = Barrier::new(2);
    let agents = |_: &_| {
        Agents::new()
            .executor(|turn: &Turn| executor(turn, &both_have_started))
            .reviewer(|_: &Turn| Reply::pass("It is as the plan says."))
    };
    let stop = run.plan_driver().agents(agents).drive()?;

    println!();
    for item in run.items()? {
        println!("{} {} after {} calls", item.id, item.stage, item.spent.calls);
    }
    let calls = stop.view.spent().calls;
    println!(
        "Outcome: {}, in {calls} calls",
        stop.view.result.ok_or("the run did not end")?.outcome
    );
    println!("Record verified: {}", run.verify()?.ok);

    run.land(&Actor::user("owner"), &LandOptions::new())?;
    println!("\nOn main:\n{}", git(&project, "log --reverse --format=%s")?);
    println!("The index:\n{}", fs::read_to_string(project.join("index.txt"))?);
    Ok(())
}

/// Does an item in the worktree of its run. The run's goal starts with the item's id.
fn executor(turn: &Turn, both_have_started: &Barrier) -> Reply {
    let view = turn.view();
    let (Some(folder), Some(goal)) = (view.work_folder(), view.goal()) else {
        return Reply::Blocked("The run has no worktree.".to_owned());
    };
    let write = |path: &str, text: &str| fs::write(folder.join(path), text);
    let index = fs::read_to_string(folder.join("index.txt")).unwrap_or_default();
    let add_recipe =
        |page: &str| write(page, "Cook it.\n").and(write("index.txt", &format!("{index}{page}\n")));
    let evidence = Evidence::new("Wrote it").met("c1", "The files show it");

    let written = match (turn.activity, &goal[..2]) {
        (Activity::Repair, item) => {
            println!("{item} is sent back: {}", turn.findings()[0].detail);
            let pages = index.lines().filter(|line| line.ends_with(".txt"));
            write("index.txt", &pages.map(|page| format!("{page}\n")).collect::<String>())
        }
        (_, "T1") => write("index.txt", ""),
        (_, item @ ("T2" | "T3")) => {
            both_have_started.wait();
            add_recipe(if item == "T2" { "soup.txt" } else { "bread.txt" })
        }
        (_, "T4") => write("preface.txt", "Eat well.\n"),
        (_, "T5") => add_recipe("cake.txt"),
        _ => write("LICENSE", "Share it.\n"),
    };
    match (written, turn.activity) {
        (Err(error), _) => Reply::Blocked(error.to_string()),
        (Ok(()), Activity::Repair) => Reply::changed("The index had conflict markers", evidence),
        (Ok(()), _) => Reply::Done(evidence),
    }
}

fn create_repository(project: &Path) -> Result<(), Box<dyn Error>> {
    fs::create_dir(project)?;
    fs::write(project.join("tasks.md"), PLAN)?;
    fs::write(project.join("countersign.toml"), CONFIGURATION)?;
    let identity = ["config user.name Example", "config user.email example@example.com"];
    for arguments in
        ["init -q -b main"].into_iter().chain(identity).chain(["add -A", "commit -qm Start"])
    {
        git(project, arguments)?;
    }
    Ok(())
}

fn git(project: &Path, arguments: &str) -> Result<String, Box<dyn Error>> {
    let output = Command::new("git").current_dir(project).args(arguments.split(' ')).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
