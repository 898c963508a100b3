//! A plan file in any of the formats that can be imported.

#![no_main]

use std::collections::HashSet;

use countersign_contract::{ContractDraft, Limits, Step, folder_name_fault};
use countersign_engine::StartOptions;
use countersign_fuzz::invariants::{assert_explained, read_however_saved};
use countersign_fuzz::machine::Machine;
use countersign_fuzz::play::{Play, config};
use countersign_graph::Flow;
use countersign_import::{ImportOptions, ImportedPlan};

fn assert_well_formed(plan: &ImportedPlan) {
    let mut earlier = HashSet::new();
    for step in &plan.steps {
        assert_eq!(folder_name_fault(step.id.as_str()), None, "{:?}", step.id);
        assert!(step.depends_on.iter().all(|id| earlier.contains(&id.as_str().to_lowercase())));
        assert!(earlier.insert(step.id.as_str().to_lowercase()), "{:?} twice", step.id);
    }
    assert!(!plan.steps.is_empty());
    let mut parallel = plan.details.parallel.iter().flatten();
    assert!(parallel.all(|id| earlier.remove(&id.as_str().to_lowercase())));
    assert!(plan.ticked.iter().all(|id| plan.steps.iter().any(|step| step.id == *id)));
}

/// Whether the step names nothing that only a run can know to be wrong.
fn stands_alone(step: &Step) -> bool {
    step.covers.is_empty()
        && step.checks.is_empty()
        && step.artifacts.is_empty()
        && step.needs.is_empty()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let limits = Limits::default();
    let read = |file: &[u8], only: Vec<String>| {
        ImportedPlan::parse(file, "", &ImportOptions::default().only(only), &limits)
    };
    let Some(plan) = read_however_saved(input, |file| read(file, Vec::new())) else { return };
    assert_well_formed(&plan);

    let last = plan.steps.last().unwrap();
    let selected = read(input, vec![last.id.to_string()]).expect("an item can be selected");
    assert_well_formed(&selected);
    assert!(selected.steps.iter().any(|step| step.id == last.id && step.action == last.action));

    let (count, must_start) = (plan.steps.len(), plan.steps.iter().all(stands_alone));
    let (flow, options) = (Flow::todo_list(), StartOptions::autonomous().plan(plan));
    match Play::start(Machine::new(true), config(), flow, ContractDraft::default(), options) {
        Ok(play) => {
            assert_eq!(play.view().directive.unwrap().plan().len(), count, "an item was dropped");
            // Rendering a run costs far more than reading a plan, so only some are tried.
            if input.len().is_multiple_of(8) {
                play.try_out(2);
            }
        }
        Err(error) => {
            assert!(!must_start, "an imported plan cannot start: {error}");
            assert_explained(&error);
        }
    }
});
