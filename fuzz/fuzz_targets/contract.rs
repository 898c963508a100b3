//! A file, read as a contract and as a configuration.

#![no_main]

use countersign_contract::input::Document;
use countersign_contract::{Actor, Contract, ContractDraft, Limits, Mode, Refusal, Risk};
use countersign_engine::StartOptions;
use countersign_fuzz::invariants::{assert_explained, read_however_saved};
use countersign_fuzz::machine::{Machine, PROTECTED};
use countersign_fuzz::play::{Play, config, contract, options};
use countersign_graph::Flow;
use countersign_machine::Config;

fn read_contract(file: &[u8]) -> Result<ContractDraft, Refusal> {
    Document::parse(file, "it", &Limits::default())?.read(|draft: ContractDraft, problems| {
        config().check_draft(&draft, problems);
        draft
    })
}

fn read_config(file: &[u8]) -> Result<Config, Refusal> {
    Document::parse(file, "it", &Limits::default())?.read(|config: Config, problems| {
        config.check(|_| false, problems);
        config
    })
}

/// An agent starts the run, so the contract can only tighten the owner's defaults.
fn try_contract(draft: ContractDraft) {
    assert_eq!(read_contract(&serde_json::to_vec(&draft).unwrap()).as_ref(), Ok(&draft));
    let options = StartOptions::autonomous().by(Actor::agent("coder"));
    let play = match Play::start(Machine::new(true), config(), Flow::handoff(), draft, options) {
        Ok(play) => play,
        Err(error) => return assert_explained(&error),
    };
    play.try_out(4);
    if let Some(settled) = play.view().contract() {
        assert!(!settled.goal().trim().is_empty() && !settled.criteria().is_empty());
        assert!(settled.checks().contains("tests") && settled.protected().matches(PROTECTED));
        assert!(settled.authority().is_empty() && settled.risk() != Risk::Low);
        let stored = serde_json::to_vec(settled).unwrap();
        assert_eq!(&serde_json::from_slice::<Contract>(&stored).unwrap(), settled);
    }
}

fn try_config(config: Config) {
    assert_eq!(read_config(&serde_json::to_vec(&config).unwrap()).as_ref(), Ok(&config));
    let flow = Flow::todo_list();
    let options = options(&flow, Mode::Autonomous);
    match Play::start(Machine::new(true), config, flow, contract(), options) {
        Ok(play) => play.try_out(4),
        Err(error) => assert_explained(&error),
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let draft = read_however_saved(input, read_contract);
    draft.filter(|draft| *draft != ContractDraft::default()).into_iter().for_each(try_contract);
    let config = read_however_saved(input, read_config);
    config.filter(|config| *config != Config::default()).into_iter().for_each(try_config);
});
