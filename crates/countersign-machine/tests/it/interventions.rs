//! Moves that answer no directive, and questions that a flow adds: who may make them, and how often.

use countersign_contract::{Actor, ContractDraft, ErrorCode, Mode, Role};
use countersign_graph::{Activity, CursorMove, Flow};
use countersign_machine::{Command, Event, HandInSource, Reply};

use crate::crew::{coder, critic, lead, user};
use crate::rogues::dependency;
use crate::sim::{Request, Setup, Sim};

fn robust_at(mode: Mode, node: &str) -> Sim {
    Setup::new(Flow::robust_task(), mode).start().reach(node).clone()
}

/// Whether `command` changes the run, or why it is refused.
fn effect(sim: &mut Sim, command: impl Into<Request>) -> Result<bool, ErrorCode> {
    sim.send(command).map(|change| change.is_some()).map_err(|refusal| refusal.code)
}

fn jump(actor: Actor, reason: &str) -> Command {
    Command::Jump { actor, reason: reason.into() }
}

#[test]
fn a_jump_is_the_executors_or_the_coordinators_unless_the_user_is_asked() {
    let sim = robust_at(Mode::Autonomous, "execute");
    assert!(sim.state.can_jump());
    for (role, expected) in [
        (Role::Executor, Ok(true)),
        (Role::Coordinator, Ok(true)),
        (Role::Reviewer, Err(ErrorCode::WrongRole)),
    ] {
        assert_eq!(effect(&mut sim.clone(), jump(lead().with_roles([role]), "No")), expected);
    }
    let mut asked = robust_at(Mode::Interactive, "execute");
    asked.reply(&coder(), Reply::Blocked("No access".into())).unwrap();
    assert_eq!(effect(&mut asked, jump(lead(), "No")), Err(ErrorCode::WrongRole));
    assert_eq!(effect(&mut asked, jump(user(), "No")), Ok(true));
}

#[test]
fn only_the_same_move_by_the_same_party_is_a_repeat() {
    let mut sim = robust_at(Mode::Autonomous, "execute");
    let propose = |goal: &str| {
        let contract = Box::new(ContractDraft::new(goal));
        Command::Propose { actor: coder(), contract, reason: "Too much".into() }
    };
    let effects = ["Less", "Less", "Least"].map(|goal| effect(&mut sim, propose(goal)));
    assert_eq!(effects, [Ok(true), Ok(false), Ok(true)]);

    assert_eq!(effect(&mut sim, jump(coder(), "No")), Ok(true));
    assert_eq!(effect(&mut sim, jump(coder(), "No")), Ok(false));
    for other in [jump(lead(), "No"), jump(coder(), "Never")] {
        assert_eq!(effect(&mut sim, other), Err(ErrorCode::OutOfTurn));
    }
    assert_eq!(effect(sim.reach("execute"), jump(coder(), "No")), Ok(true));
}

#[test]
fn a_reason_says_something_and_is_bounded() {
    let mut sim = robust_at(Mode::Autonomous, "execute");
    let long = "x".repeat(sim.state.config().limits.input_bytes + 1);
    assert_eq!(effect(&mut sim, jump(coder(), " ")), Err(ErrorCode::InvalidInput));
    assert_eq!(effect(&mut sim, jump(coder(), &long)), Err(ErrorCode::LimitExceeded));
    sim.complete();
    for late in [
        Command::Recheck { actor: lead(), reason: Some(long.clone()) },
        Command::Accept { actor: lead(), reason: Some(long) },
    ] {
        assert_eq!(effect(&mut sim, late), Err(ErrorCode::LimitExceeded));
    }
}

#[test]
fn an_author_answers_no_question_that_is_put_to_the_reviewer() {
    for (role, by_author) in
        [(Role::Reviewer, Err(ErrorCode::SelfReview)), (Role::Coordinator, Ok(true))]
    {
        let mut spec = Flow::robust_task().spec().clone();
        let node = spec.nodes.iter_mut().find(|node| node.id == "deliver").unwrap();
        (node.activity, node.role) = (Activity::Ask, Some(role));
        let mut sim = Setup::new(Flow::unvalidated(spec).unwrap(), Mode::Autonomous).start();
        let ticket = sim.reach("deliver").state.ticket();
        let answer = Reply::Answer { exit: "delivered".into(), answer: serde_json::Value::Null };
        assert_eq!(effect(&mut sim, Sim::submission(&coder(), ticket, answer)), by_author);
    }
}

#[test]
fn a_step_after_a_reopened_one_meets_its_gate_again_on_its_own_evidence() {
    let mut sim = Setup::new(Flow::task_breakdown(), Mode::Autonomous).start();
    sim.reach("review-final").reply(&critic(), Reply::repair("c1", "It is bad")).unwrap();
    let from = sim.state.history().len();
    sim.complete();
    let sources = sim.state.history()[from..].iter().filter_map(|entry| match &entry.event {
        Event::Evidence(hand_in) => Some(hand_in.source),
        _ => None,
    });
    assert_eq!(Vec::from_iter(sources), [HandInSource::Executor, HandInSource::Carried]);
}

#[test]
fn an_amendment_at_intake_that_drops_every_supplied_step_does_not_end_the_run() {
    let setup = Setup::new(Flow::todo_list(), Mode::Autonomous);
    let mut first = setup.start();
    while first.state.counts().accepted == 0 {
        first.step_honestly();
    }
    first.send(Command::Cancel { actor: user(), reason: "Later".to_owned() }).unwrap();

    let contract = ContractDraft::default().depends_on(&dependency());
    let setup = Setup { by: Some(user()), plan: None, contract, ..setup };
    let mut sim = setup.try_start(Some(&first)).unwrap();
    assert_eq!(sim.node(), "intake");
    let contract = Box::new(ContractDraft::default().criterion("It is good"));
    sim.send(Command::Amend { actor: user(), contract, reason: "Less".to_owned() }).unwrap();
    sim.complete();
}

#[test]
fn a_finding_that_a_repair_has_answered_reopens_no_step() {
    let mut spec = Flow::parallel().spec().clone();
    let repair = spec.nodes.iter_mut().find(|node| node.id == "repair-final").unwrap();
    repair.edges[0].cursor = Some(CursorMove::Reopen);
    let flow = serde_json::from_value(serde_json::json!(spec)).unwrap();
    let mut sim = Setup::new(flow, Mode::Autonomous).start();
    sim.reach("review-final").reply(&critic(), Reply::repair("c2", "It is wrong")).unwrap();
    sim.step_honestly();
    assert_eq!(sim.state.counts().accepted, 2);
    sim.assert_audited();
}

#[test]
fn a_kept_plan_whose_edge_leads_back_to_planning_goes_to_the_planner() {
    let mut spec = Flow::quick_task().spec().clone();
    let plan = spec.nodes.iter_mut().find(|node| node.id == "plan").unwrap();
    plan.edges.iter_mut().find(|edge| edge.on == ["unchanged"]).unwrap().to = "plan".into();
    let flow = serde_json::from_value(serde_json::json!(spec)).unwrap();
    let mut sim = Setup::new(flow, Mode::Autonomous).start();
    let amendment = sim.reach("execute").plain_amendment();
    sim.send(amendment).unwrap();
    assert_eq!(sim.node(), "plan");
    sim.complete();
}
