//! The README's first program: a task carried to a verified delivery, with scripted agents.

use countersign::{
    Activity, Agents, ContractDraft, Engine, Evidence, Flow, Reply, Result, StartOptions, Step,
    Turn,
};

fn main() -> Result<()> {
    let engine = Engine::open(".countersign")?;
    let contract = ContractDraft::new("Greet the reader").criterion("The greeting says hello");
    let run = engine.start(Flow::robust_task(), contract, StartOptions::autonomous())?;

    // A real agent sends `turn.prompt(100_000)` to a model and returns the model's text.
    let writer = |turn: &Turn| match turn.activity {
        Activity::Plan => Reply::plan([Step::new("s1", "Write it", "A greeting exists")]),
        Activity::Execute => Reply::Done(
            Evidence::new("Wrote it").inline("greeting", "hello").met("c1", "It reads: hello"),
        ),
        _ => Reply::summary("The greeting is written."),
    };
    let critic = |_: &Turn| Reply::pass("It meets the contract.");

    let stop = run.drive(Agents::new().executor(writer).reviewer(critic))?;
    assert!(stop.is_complete() && run.verify()?.ok);
    println!("{}", run.delivery()?);
    Ok(())
}
