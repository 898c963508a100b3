use countersign_contract::{Limits, Mode};
use countersign_graph::{Flow, Shape};

#[test]
fn every_built_in_flow_is_sound_and_so_is_its_pinned_copy() {
    for name in Flow::BUILT_IN {
        let flow = Flow::parse(Flow::built_in_source(name).unwrap(), &Limits::default())
            .unwrap_or_else(|refusal| panic!("{name}: {refusal}"));
        assert_eq!(flow.name(), *name);
        let json = serde_json::to_string(&flow).unwrap();
        let pinned: Flow = serde_json::from_str(&json).unwrap();
        assert_eq!(pinned.validate(&Limits::default()), Ok(()));
        assert_eq!(Flow::parse(json, &Limits::default()), Ok(flow));
    }
    assert_eq!(Flow::built_in("robust"), None);
}

#[test]
fn each_mode_has_the_gates_that_the_flow_promises() {
    let gates = |shape: Shape| {
        let all = [
            (shape.plan_review, "plan"),
            (shape.plan_approval, "plan-approval"),
            (shape.step_review, "step"),
            (shape.final_review, "final"),
            (shape.result_approval, "approval"),
            (shape.acceptance, "acceptance"),
        ];
        all.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect::<Vec<_>>().join(" ")
    };
    for (name, autonomous, interactive) in [
        ("robust-task", "plan step final", "plan plan-approval step final"),
        ("task-breakdown", "plan step final", "plan plan-approval step final approval"),
        ("quick-task", "final", "plan-approval final"),
        ("fix", "step", "step"),
        ("todo-list", "step", "step"),
        ("parallel", "final", "final"),
        ("handoff", "step acceptance", "step acceptance"),
        ("managed", "step", "step"),
        ("mirrored", "step", "step"),
    ] {
        let flow = Flow::built_in(name).unwrap();
        assert_eq!(gates(flow.shape(Mode::Autonomous)), autonomous, "{name}");
        assert_eq!(gates(flow.shape(Mode::Interactive)), interactive, "{name}");
    }
}
