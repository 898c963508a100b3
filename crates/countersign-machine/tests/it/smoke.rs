//! Every built-in flow, from its start to its end.

use countersign_contract::Mode;
use countersign_graph::{Activity, Flow};
use countersign_machine::Reply;

use crate::sim::Setup;

pub fn every_setup() -> Vec<Setup> {
    let mut setups = Vec::new();
    for flow in Flow::BUILT_IN.iter().filter_map(|name| Flow::built_in(name)) {
        for (mode, has_folder) in Mode::ALL.iter().flat_map(|mode| [(mode, true), (mode, false)]) {
            setups.push(Setup { has_folder, ..Setup::new(flow.clone(), *mode) });
        }
    }
    setups
}

#[test]
fn honest_work_completes_every_flow() {
    let setups = every_setup();
    assert_eq!(setups.len(), 36);
    setups.iter().for_each(|setup| setup.start().complete());
}

#[test]
fn bad_work_completes_no_flow_even_when_every_reviewer_passes_it() {
    for setup in every_setup().iter().filter(|setup| setup.mode == Some(Mode::Autonomous)) {
        let mut sim = setup.start();
        for _ in 0..1000 {
            let Some(awaited) = sim.state.awaited() else { break };
            let reply = match awaited.activity {
                Activity::Execute | Activity::Repair | Activity::Control => {
                    let evidence = sim.work("bad");
                    sim.hand_in(evidence)
                }
                Activity::Review => Reply::pass("I did not look"),
                _ => {
                    sim.step_honestly();
                    continue;
                }
            };
            sim.reply(&sim.addressee(), reply).unwrap();
        }
        let ending = sim.state.ending().expect("the budgets end it");
        assert!(!ending.is_complete() && !ending.unresolved.is_empty());
        sim.assert_audited();
    }
}
