//! Real runs, which the targets damage or answer.

use countersign_contract::{Actor, Mode};
use countersign_graph::{Activity, Flow};
use countersign_machine::{Reply, ReplyForm};
use countersign_text::Directive;

use crate::choices::Choices;
use crate::machine::Machine;
use crate::play::{Play, config, contract, options};

/// Bytes that look random, and are the same for the same `seed`.
pub fn noise(seed: usize) -> Vec<u8> {
    let digest = |part: usize| countersign_contract::Digest::of(format!("{seed} {part}"));
    (0..6).flat_map(|part| digest(part).as_bytes().to_vec()).collect()
}

/// Runs of every built-in flow: one complete and rechecked, and three with setbacks of all kinds.
pub fn runs() -> Vec<Play> {
    let mut runs = Vec::new();
    for (index, name) in Flow::BUILT_IN.iter().enumerate() {
        let play = Play::of(Flow::built_in(name).unwrap(), Mode::Interactive, true).unwrap();
        assert!(play.go_on(50).unwrap().is_complete());
        play.machine.write(crate::machine::SOURCE, "good, and formatted");
        play.run.recheck(&Actor::user("owner"), None).unwrap();
        play.go_on(5).unwrap();
        runs.push(play);
        for seed in 0..3 {
            let bytes = [vec![index as u8], noise(index * 3 + seed)].concat();
            let mut choices = Choices(&bytes);
            let play = Play::chosen(&mut choices);
            (0..30).for_each(|_| play.make_move(&mut choices));
            runs.push(play);
        }
    }
    runs
}

/// Each form of reply that a built-in flow asks for.
pub const FORMS: [ReplyForm; 10] = [
    ReplyForm::Intake,
    ReplyForm::Plan,
    ReplyForm::PlanRepair,
    ReplyForm::Execute,
    ReplyForm::Review,
    ReplyForm::Repair,
    ReplyForm::Decision,
    ReplyForm::Deliver,
    ReplyForm::Control,
    ReplyForm::Exam,
];

/// A run that awaits a reply of this form, and its directive.
pub fn awaiting(form: ReplyForm) -> (Play, Directive) {
    let (flow, activity) = match form {
        ReplyForm::Intake => (Flow::robust_task(), Activity::Intake),
        ReplyForm::Control => (Flow::managed(), Activity::Control),
        ReplyForm::Execute => (Flow::handoff(), Activity::Execute),
        ReplyForm::Exam => (Flow::handoff(), Activity::Ask),
        ReplyForm::Review | ReplyForm::Repair => (Flow::todo_list(), Activity::Review),
        ReplyForm::PlanRepair => (Flow::robust_task(), Activity::Review),
        ReplyForm::Decision => (Flow::robust_task(), Activity::Approve),
        ReplyForm::Deliver => (Flow::robust_task(), Activity::Deliver),
        _ => (Flow::robust_task(), Activity::Plan),
    };
    let mode = if form == ReplyForm::Decision { Mode::Interactive } else { Mode::Autonomous };
    let play = match form {
        ReplyForm::Intake => {
            let options = options(&flow, mode);
            Play::start(Machine::new(true), config(), flow, Default::default(), options)
        }
        ReplyForm::Exam => {
            let options = options(&flow, mode).with_examiner();
            Play::start(Machine::new(true), config(), flow, contract(), options)
        }
        _ => Play::of(flow, mode, form != ReplyForm::Repair),
    };
    let play = play.unwrap();
    while play.view().directive.expect("the run comes to this form").activity != activity {
        play.go_on(1).unwrap();
    }
    if matches!(form, ReplyForm::Repair | ReplyForm::PlanRepair) {
        play.answer(|_| Reply::repair("c1", "It is not so")).unwrap();
    }
    let directive = play.view().directive.unwrap();
    form.parse(&directive.example()).expect("the run awaits this form");
    (play, directive)
}
