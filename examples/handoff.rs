//! Two dependent tasks. The second does not start until a coordinator has accepted the first.

use std::error::Error;
use std::fs;

use countersign::{
    Actor, Agents, CheckSpec, ContractDraft, Engine, Evidence, Flow, Reply, Role, Run,
    StartOptions, Turn,
};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let engine = Engine::discover(&folder)?;
    let with_check =
        |command: &str| StartOptions::autonomous().check("content", CheckSpec::command(command));

    let schema = ContractDraft::new("Define the users table")
        .criterion("schema.sql has a users table with an email");
    let schema =
        engine.start(Flow::handoff(), schema, with_check("grep -q 'users.*email' schema.sql"))?;
    let query = ContractDraft::new("Query the users' emails")
        .criterion("query.sql selects the emails")
        .depends_on(schema.id());
    let query =
        engine.start(Flow::handoff(), query, with_check("grep -q 'select email' query.sql"))?;

    // Scripted agents that write one file and review it. Acceptance is left to this program.
    let work = |run: &Run, path: &'static str, text: &'static str| {
        let executor = |_: &Turn| {
            let evidence = Evidence::new(format!("Wrote {path}"))
                .artifact(path)
                .met("c1", text)
                .reproduce(format!("cat {path}"));
            fs::write(folder.path().join(path), text).map(|()| Reply::Done(evidence))
        };
        let reviewer = |_: &Turn| match fs::read_to_string(folder.path().join(path)) {
            Ok(found) if found.contains("email") => Reply::pass("Read the file."),
            _ => Reply::repair("c1", "The file says nothing of an email."),
        };
        run.drive(
            Agents::new()
                .executor(executor)
                .reviewer(reviewer)
                .only([Role::Executor, Role::Reviewer]),
        )
    };
    let show = |moment: &str| -> countersign::Result<()> {
        let (schema, query) = (schema.view()?, query.advance()?);
        println!(
            "{moment}: the schema is {}, and the query is {} ({})",
            schema.status, query.status, query.state
        );
        Ok(())
    };

    show("At the start")?;
    work(&schema, "schema.sql", "create table users (email text);")?;
    show("After the review")?;
    if let Err(refusal) = schema.accept(&Actor::agent("executor"), None) {
        println!("The executor tries to accept its own work: {}", refusal.code());
    }
    schema.accept(&Actor::agent("lead"), None)?;
    show("After the acceptance")?;
    work(&query, "query.sql", "select email from users;")?;
    query.accept(&Actor::agent("lead"), None)?;
    show("At the end")?;
    Ok(())
}
