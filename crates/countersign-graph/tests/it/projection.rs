use countersign_graph::StageState::{Current, Done, Pending, Stopped, Underway};
use countersign_graph::{Flow, Position, StageProgress, StageState};

fn project(
    node: &str,
    ended: bool,
    stopped_at: Option<&str>,
    with_results: &[&str],
) -> Vec<StageProgress> {
    let flow = Flow::robust_task();
    let id = |name: &str| flow.find(name).unwrap().id();
    let responsibility = Some("at work".to_owned());
    let position =
        Position { node: id(node), ended, stopped_at: stopped_at.map(id), responsibility };
    flow.project(&position, |node| {
        with_results.contains(&&**node.name()).then(|| node.name().to_string())
    })
}

fn states(stages: &[StageProgress]) -> Vec<StageState> {
    stages.iter().map(|stage| stage.state).collect()
}

#[test]
fn a_run_at_its_second_step_has_the_step_review_underway() {
    let stages = project("execute", false, None, &["plan", "review-plan", "review-step"]);
    let titles: Vec<&str> = stages.iter().map(|stage| &*stage.title).collect();
    assert_eq!(titles, ["Intake", "Plan", "Execute", "Step Review", "Final Review", "Deliver"]);
    assert_eq!(states(&stages), [Done, Done, Current, Underway, Pending, Pending]);
    assert_eq!(stages[1].result.as_deref(), Some("plan"));
    assert_eq!(stages[1].next, None);
    assert_eq!(stages[2].next.as_deref(), Some("Moves on with: evidence for the step"));
    assert_eq!(stages[4].next.as_deref(), Some("Starts with: every step accepted"));
    let busy: Vec<bool> = stages.iter().map(|stage| stage.responsibility.is_some()).collect();
    assert_eq!(busy, [false, false, true, false, false, false]);
}

#[test]
fn a_stage_still_to_come_starts_with_the_way_from_the_stage_before_it() {
    let stages = project("intake", false, None, &[]);
    assert_eq!(stages[5].next.as_deref(), Some("Starts with: a verified result"));
}

#[test]
fn a_run_that_gave_up_shows_where_and_claims_no_later_stage() {
    let stages = project("incomplete", true, Some("decide-step"), &["review-final"]);
    assert_eq!(states(&stages), [Done, Done, Done, Stopped, Pending, Done]);
    assert!(stages.iter().all(|stage| stage.next.is_none()));
    assert_eq!(states(&project("complete", true, None, &[])), [Done; 6]);
}

#[test]
fn every_node_of_every_built_in_flow_makes_exactly_its_own_stage_current() {
    for flow in Flow::BUILT_IN.iter().filter_map(|name| Flow::built_in(name)) {
        for node in flow.nodes() {
            let stages =
                flow.project(&Position { node: node.id(), ..Position::default() }, |_| None);
            let current: Vec<_> =
                stages.iter().filter(|s| s.state == Current).map(|s| &s.id).collect();
            assert_eq!(current, [&node.spec().stage]);
        }
    }
}

#[test]
fn every_link_has_its_reasons_and_every_return_its_exit_condition() {
    for flow in Flow::BUILT_IN.iter().filter_map(|name| Flow::built_in(name)) {
        for link in flow.stage_links() {
            assert!(!link.labels.is_empty() && link.from != link.to, "{link:?}");
            assert_eq!(link.is_return, !link.until.is_empty(), "{link:?}");
        }
    }
    let links = Flow::robust_task().stage_links();
    let back = links.iter().find(|link| link.from == "execute" && link.to == "plan").unwrap();
    assert_eq!(back.labels, ["a faulty plan", "a jump to replanning", "an amended contract"]);
    assert_eq!(back.until, ["a new plan passes its review"]);
}
