//! Plays a script through the pure machine: decide and apply, with no JSON and no store.

use countersign::{Actor, ContractDraft, Flow, Reply, Timestamp};
use countersign_machine::{
    Admission, Change, Command, Fingerprint, Observed, Pins, RunState, Start, Submission,
};
use serde_json::Value;

use crate::{FIRST, Script};

/// A script whose replies have been parsed and fingerprinted.
#[derive(Debug)]
pub struct TypedScript {
    start: Start<'static>,
    turns: Vec<(Actor, Reply, Fingerprint, &'static str)>,
}

impl TypedScript {
    /// Parses the script's replies.
    pub fn new(script: &Script) -> Self {
        let turns = script.turns.iter().map(|turn| {
            let json: Value = serde_json::from_str(&turn.reply).expect("the reply is JSON");
            let fingerprint = Fingerprint::of(&turn.actor, &json);
            let reply = serde_json::from_value(json).expect("the reply is well formed");
            (turn.actor.clone(), reply, fingerprint, turn.next)
        });
        let pins = Pins {
            format: countersign_machine::RecordFormat::CURRENT,
            run: "review-loop".parse().expect("the id is valid"),
            flow: Flow::robust_task(),
            config: Default::default(),
            work_folder: None,
            starting_files: None,
            start_notes: Default::default(),
            asks_examiner: false,
            owner: None,
            controller: None,
            parent: None,
            draft: None,
            jobs: None,
            plan_details: Default::default(),
        };
        let start = Start {
            pins,
            by: None,
            contract: ContractDraft::default(),
            mode: None,
            parent_mode: None,
            plan: None,
            from: None,
            exam: None,
            job_claim: std::time::Duration::ZERO.into(),
        };
        Self { start, turns: turns.collect() }
    }

    /// Starts a run and plays it to its end. Each change goes to `keep`.
    pub fn play(&self, mut keep: impl FnMut(Change)) -> RunState {
        let observed = Observed::at(Timestamp::from_unix_millis(1_800_000_000_000));
        let started = RunState::start(self.start.clone(), &observed);
        let (mut state, first) = started.expect("the run starts");
        assert_eq!(&**state.node().name(), FIRST);
        keep(first);
        for (actor, reply, fingerprint, next) in &self.turns {
            let admission = state.admit(actor, state.ticket(), *fingerprint, &observed);
            let Ok(Admission::Open(admitted)) = admission else {
                panic!("the reply is not admitted")
            };
            let submission =
                Submission { admitted, reply: reply.clone(), problems: Default::default() };
            let change = state.transact(Command::Reply(submission), &observed);
            keep(change.expect("the reply is taken").expect("it changes the run"));
            assert_eq!(&**state.node().name(), *next);
        }
        state
    }
}
