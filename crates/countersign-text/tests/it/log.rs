//! How the log words a run.

use countersign_graph::Flow;
use countersign_text::log;

use crate::support::scripted::{Scripted, Setup};

fn lines(run: &Scripted) -> String {
    log(&run.state).into_iter().map(|line| line.text + "\n").collect()
}

#[test]
fn a_flow_with_no_plan_has_a_task_and_no_steps() {
    let mut run = Setup::new(Flow::fix()).start();
    run.work("src/slug.rs", "mended").pass();
    let lines = lines(&run);
    for said in ["claimed the work for the task, attempt 1", "the task passed", "accepted the task"]
    {
        assert!(lines.contains(said), "{said}: {lines}");
    }
    assert!(!lines.contains("step") && !lines.contains("plan"), "{lines}");
}

#[test]
fn a_plans_steps_go_by_their_ids() {
    let lines = lines(&Scripted::at_final_review());
    for said in
        ["wrote plan 1, with 2 steps to do", "for step fold, attempt 1", "accepted step fold"]
    {
        assert!(lines.contains(said), "{said}: {lines}");
    }
}
