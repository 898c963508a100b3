//! A flow file. An input that starts with a zero byte is a list of edits to a built-in flow.

#![no_main]

use std::sync::LazyLock;

use countersign_budget::{Budgets, Counter};
use countersign_contract::{Limits, Mode, Role};
use countersign_fuzz::choices::Choices;
use countersign_fuzz::edits::edit;
use countersign_fuzz::invariants::{assert_explained, assert_plain, read_however_saved};
use countersign_fuzz::machine::Machine;
use countersign_fuzz::play::{Play, config, contract, options};
use countersign_fuzz::samples::noise;
use countersign_graph::Flow;
use serde_json::{Value, json};

static BUILT_IN: LazyLock<Vec<Value>> = LazyLock::new(|| {
    Flow::BUILT_IN.iter().map(|name| json!(Flow::built_in(name).unwrap().spec())).collect()
});

fn edited(mut choices: Choices) -> Vec<u8> {
    let mut flow = choices.pick(&BUILT_IN);
    let donor = &BUILT_IN[choices.below(BUILT_IN.len())];
    for _ in 0..8 {
        if !choices.is_spent() {
            edit(&mut flow, donor, &mut choices);
        }
    }
    flow.to_string().into_bytes()
}

/// The author's text stays inside its labels, so it adds no arrow and leaves no quote open.
fn assert_drawn(flow: &Flow) {
    let edges = flow.nodes().flat_map(|node| node.edges()).count() + flow.spec().interrupts.len();
    for diagram in [flow.to_mermaid(), flow.to_dot().replace("\\\\", "").replace("\\\"", "")] {
        assert_plain(&diagram);
        assert!(diagram.lines().all(|line| line.matches('"').count() % 2 == 0));
        let unquoted: String = diagram.split('"').step_by(2).collect();
        assert_eq!(unquoted.matches("->").count(), edges);
    }
}

/// Agents who mostly fail get no more calls than the flow's bound.
fn assert_bounded(flow: &Flow, choices: &mut Choices) {
    let budgets = Counter::ALL.into_iter().fold(Budgets::default(), |all, one| all.with(one, 1));
    let options = options(flow, Mode::Autonomous).budgets(budgets);
    let play = match Play::start(Machine::new(true), config(), flow.clone(), contract(), options) {
        Ok(play) => play,
        Err(error) => return assert_explained(&error),
    };
    let (mut calls, mut steps) = (0, 1);
    for _ in 0..30 {
        let Some(open) = play.view().directive.filter(|open| open.role != Role::User) else {
            break;
        };
        steps = steps.max(open.plan().len());
        let answered = play.answer(|open| match choices.one_in(2) {
            true => play.honest_reply(open),
            false => play.wayward_reply(open, choices),
        });
        calls += u64::from(answered.is_ok() && open.role != Role::Engine);
    }
    let bound = flow.most_agent_calls(steps, &budgets);
    assert!(calls <= bound.calls || bound.between_waits || bound.besides_control, "{calls} calls");
    play.assert_sound();
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let file = match input {
        [0, edits @ ..] => edited(Choices(edits)),
        text => text.to_vec(),
    };
    let parse = |file: &[u8]| Flow::parse(file, &Limits::default());
    let Some(flow) = read_however_saved(&file, parse) else { return };
    assert_eq!(parse(json!(flow.spec()).to_string().as_bytes()).as_ref(), Ok(&flow));
    assert_drawn(&flow);

    let script = noise(input.iter().copied().map(usize::from).sum());
    let mut choices = Choices(&script);
    if choices.one_in(2) {
        assert_bounded(&flow, &mut choices);
    } else if let Ok(play) = Play::of(flow, choices.pick(Mode::ALL), true) {
        (0..choices.below(12)).for_each(|_| play.make_move(&mut choices));
        play.try_out(20);
    }
});
