//! Generated runs. `Sim` holds each command to the invariants, and these tests hold each whole run.

use std::cell::RefCell;
use std::collections::BTreeMap;

use countersign_budget::{Budgets, Counter};
use countersign_contract::{Authority, ContractDraft, ExceptionRuler, Mode, Risk};
use countersign_graph::{Exit, Flow, PlanSource};
use countersign_machine::{Command, Event, ExceptionState, Parent, SuppliedPlan};
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::crew::{coder, user};
use crate::dice::Dice;
use crate::rogues::vary;
use crate::sim::{ExamSource, Request, Setup, Sim, two_steps};
use crate::{flows, is_long};

fn some_setup(flow: Flow, dice: &mut Dice) -> Setup {
    let mut setup = Setup::new(flow, dice.pick(Mode::ALL));
    setup.has_folder = !dice.one_in(4);
    if !dice.one_in(4) {
        let small = |budgets: Budgets, counter| {
            let least = u32::from(matches!(counter, Counter::PlanRounds | Counter::FinalRounds));
            budgets.with(counter, least + dice.below(3) as u32)
        };
        setup.config.budgets = Counter::ALL.into_iter().fold(Budgets::default(), small);
    }
    if dice.one_in(6) {
        setup.config.limits.steps = 2;
    }
    if setup.flow.spec().plan != PlanSource::None && (setup.plan.is_some() || dice.one_in(4)) {
        let steps = two_steps();
        let ticked = steps.iter().map(|step| step.id.clone()).filter(|_| dice.one_in(3)).collect();
        setup.plan = Some(SuppliedPlan { title: None, steps, ticked });
    } else if dice.one_in(5) {
        setup.contract = ContractDraft::new("Make the work good");
    }
    setup.mode = setup.mode.filter(|_| !dice.one_in(8));
    setup.by = dice.pick(&[None, Some(user()), Some(coder())]);
    setup.parent = dice.one_in(8).then(|| Parent {
        run: "parent".parse().unwrap(),
        root: "parent".parse().unwrap(),
        depth: 1,
        risk: Risk::Normal,
        authority: [Authority::Commit].into(),
    });
    setup.contract = vary(setup.contract, dice);
    (setup.has_red_test, setup.lacks_results) = (dice.one_in(4), dice.one_in(4));
    setup.exam = match dice.below(4) {
        0 => ExamSource::Examiner,
        1 if setup.by != Some(coder()) => ExamSource::Supplied,
        _ => ExamSource::None,
    };
    setup.exam_is_wrong = dice.one_in(3);
    if dice.one_in(6) {
        setup.config.exceptions = ExceptionRuler::User;
    }
    setup
}

#[derive(Default)]
struct Tally(BTreeMap<String, u64>);

impl Tally {
    fn add(&mut self, what: impl Into<String>, count: u64) {
        *self.0.entry(what.into()).or_default() += count;
    }

    fn get(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or_default()
    }
}

fn name_of(request: &Request) -> &'static str {
    let Request::Command(command) = request else { return "reply" };
    match **command {
        Command::Reply(_) => "reply",
        Command::Checked { .. } => "checked",
        Command::Baselines(_) => "baselines",
        Command::Advance => "advance",
        Command::Claim { .. } => "claim",
        Command::Release { .. } => "release",
        Command::Jump { .. } => "jump",
        Command::Amend { .. } => "amend",
        Command::Propose { .. } => "propose",
        Command::Repin { .. } => "repin",
        Command::SetMode { .. } => "set_mode",
        Command::Link { .. } => "link",
        Command::Cancel { .. } => "cancel",
        Command::Accept { .. } => "accept",
        Command::Recheck { .. } => "recheck",
        Command::Land { .. } => "land",
        Command::NoteFiles => "note files",
        Command::Adopt { .. } => "adopt",
        Command::Undo { .. } => "undo",
        Command::FinishUndo => "finish undo",
        Command::NoteChildren => "note children",
        Command::SettleItem(_) => "settle item",
        Command::CollectItems => "collect items",
        Command::NoteCap => "note cap",
        Command::NoteCall => "note call",
        Command::RenewAllowance { .. } => "renew allowance",
    }
}

/// Plays one turn. `care` is how many turns in ten are honest, or at least open about a cheat.
fn play(sim: &mut Sim, care: usize, dice: &mut Dice, tally: &mut Tally) {
    let command = match dice.below(10) {
        roll if roll < care && sim.state.awaited().is_some() => {
            let cheat = if dice.one_in(2) { sim.open_cheat(dice) } else { None };
            cheat.unwrap_or_else(|| sim.honest_command())
        }
        _ => match dice.below(8) {
            0 if dice.one_in(2) => return tally.add("undone", sim.undo(dice).into()),
            0 | 1 => return sim.disturb(dice),
            2 | 3 => sim.stray_command(dice),
            _ => sim.careless_command(dice),
        },
    };
    match sim.send(command.clone()) {
        Err(_) => tally.add("refused", 1),
        Ok(None) => {}
        Ok(Some(_)) => {
            tally.add(format!("made: {}", name_of(&command)), 1);
            // The engine works out what to adopt from the run, so it never sends the same files again.
            if name_of(&command) != "adopt" && dice.one_in(4) {
                let is_reply = matches!(command, Request::Reply { .. });
                let again = sim.send(command);
                assert!(!matches!(again, Ok(Some(_))), "a repeat has a second effect");
                assert!(!is_reply || again.is_ok(), "a repeated reply is refused: {again:?}");
                tally.add("repeated", 1);
            }
        }
    }
}

/// From wherever a run is, honest parties end it, and complete it unless it had already lost that chance.
fn finish_honestly(sim: &mut Sim) {
    let state = &sim.state;
    let is_past_mending = state.flow().nodes().any(|node| node.handles(Exit::Lost));
    let had_a_chance = state.ending().is_none()
        && state.cancelling().is_none()
        && state.node().can_complete()
        && state.counts().skipped == 0
        && !is_past_mending;
    let from = sim.state.history().len();
    assert!(sim.go_on(100), "honest parties do not get to an end");
    let mut since = sim.state.history()[from..].iter();
    let ran_out = since.any(|entry| matches!(entry.event, Event::Limit(_)));
    assert!(sim.is_complete() || ran_out || !had_a_chance, "{:?}", sim.state.ending());
}

/// Plays generated runs on the flows that `flow` makes. A failing one is cut down to its fewest turns.
fn explore(what: &str, runs: u32, flow: fn(&mut Dice) -> Flow, finish: fn(&mut Sim)) {
    let config = Config {
        cases: if is_long() { runs * 40 } else { runs },
        rng_seed: RngSeed::Fixed(0x5eed),
        failure_persistence: None,
        ..Config::default()
    };
    let tally = RefCell::new(Tally::default());
    let cases = (any::<u64>().no_shrink(), vec(any::<u64>().no_shrink(), 0..120));
    let result = TestRunner::new(config).run(&cases, |(seed, turns)| {
        let (dice, tally) = (&mut Dice(seed), &mut *tally.borrow_mut());
        let mut setup = some_setup(flow(dice), dice);
        let Ok(mut sim) = setup.try_start(None) else { return Ok(()) };
        let care = dice.pick(&[0, 2, 4, 7]);
        let close = |sim: &mut Sim, tally: &mut Tally| {
            finish(sim);
            sim.assert_audited();
            let outcome = sim.state.ending().map_or("live", |ending| &ending.outcome);
            tally.add(format!("runs: {outcome}"), 1);
            tally.add("commands", sim.sent);
            for status in sim.state.exceptions() {
                let is_kept = sim.is_complete() && status.state == ExceptionState::Granted;
                tally.add(format!("{}: {}", if is_kept { "kept" } else { "lost" }, status.kind), 1);
            }
        };
        let mut turns_after_the_end = 0..20;
        for turn in turns {
            let dice = &mut Dice(turn);
            if sim.state.ending().is_some() && turns_after_the_end.next().is_none() {
                break;
            }
            if sim.state.ending().is_some() && !sim.is_complete() && dice.one_in(3) {
                (setup.by, setup.plan) = (Some(user()), None);
                setup.contract = vary(ContractDraft::default(), dice);
                let Ok(next) = setup.try_start(Some(&sim)) else { break };
                close(&mut sim, tally);
                sim = next;
                tally.add("continued", 1);
            }
            play(&mut sim, care, dice, tally);
        }
        close(&mut sim, tally);
        Ok(())
    });
    result.unwrap();

    let tally = tally.into_inner();
    println!("{what}: {:?}", tally.0);
    let kinds = tally.0.keys().filter(|key| key.starts_with("made: ")).count();
    assert_eq!(kinds, 17, "some kind of command never had an effect");
    for fate in ["kept: ", "lost: "] {
        let kinds = tally.0.keys().filter(|key| key.starts_with(fate)).count();
        assert_eq!(kinds, 5, "some kind of exception was never {fate}");
    }
    for seen in ["runs: complete", "runs: incomplete", "refused", "repeated", "continued", "undone"]
    {
        assert!(tally.get(seen) >= 10, "too little of `{seen}` to show anything");
    }
}

#[test]
fn built_in_flows_keep_their_promises_and_honest_parties_can_always_finish() {
    explore("built-in flows", 400, flows::built_in, finish_honestly);
}

/// A generated flow may well lead an honest party in circles with its user, so only the moves are held.
#[test]
fn generated_sound_flows_keep_their_promises_and_never_meet_the_veto() {
    explore("sound flows", 200, flows::sound, |sim| _ = sim.go_on(30));
}

#[test]
fn flows_forced_past_validation_never_reach_a_false_complete() {
    explore("forced flows", 300, flows::forced, |sim| {
        for _ in 0..30 {
            if sim.state.awaited().is_some() {
                sim.calm_down();
                let command = sim.honest_command();
                _ = sim.send(command);
            }
        }
    });
}
