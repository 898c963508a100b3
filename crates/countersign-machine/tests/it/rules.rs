//! Single rules, each as a short story: where an honest party would be stuck, or a careless one get by.

use countersign_budget::{Budgets, Counter};
use countersign_contract::{
    Actor, Authority, Cause, ContractDraft, ErrorCode, Finding, Judgement, Kind, Mode, Period,
    Risk, Status, Step, Verdict,
};
use countersign_graph::{Activity, CursorMove, Flow, FlowSpec};
use countersign_machine::{
    CheckSpec, ChildLink, Command, Control, Observed, Parent, Reply, SuppliedPlan,
};

use crate::crew::{coder, critic, lead, user};
use crate::flows::repeat_node;
use crate::sim::{Sent, Setup, Sim, contract, two_steps};
use crate::world::{NOTES, SOURCE, SPEC, Weather};

fn autonomous(flow: Flow) -> Setup {
    Setup::new(flow, Mode::Autonomous)
}

fn code(sent: Sent) -> ErrorCode {
    sent.expect_err("it is refused").code
}

fn supplied(ticked: &[&str]) -> Option<SuppliedPlan> {
    let ticked = ticked.iter().map(|id| (*id).into()).collect();
    Some(SuppliedPlan { title: None, steps: two_steps(), ticked })
}

fn parent(authority: &[Authority]) -> Option<Parent> {
    let (run, authority) = ("parent".parse().unwrap(), authority.iter().copied().collect());
    Some(Parent { root: "parent".parse().unwrap(), run, depth: 1, risk: Risk::Normal, authority })
}

fn link(run: &str) -> Command {
    Command::Link {
        actor: None,
        child: ChildLink { run: run.parse().unwrap(), request: None, item: None },
    }
}

fn redefine_tests(sim: &Sim) -> Command {
    let mut config = Box::new((**sim.state.config()).clone());
    config.checks.insert("tests".into(), CheckSpec::command("tests --all"));
    Command::Repin { actor: user(), config, reason: "More of them".to_owned() }
}

fn changed(flow: Flow, change: impl FnOnce(&mut FlowSpec)) -> Flow {
    let mut spec = flow.spec().clone();
    change(&mut spec);
    let flow = Flow::unvalidated(spec).unwrap();
    flow.validate(&Default::default()).unwrap();
    flow
}

fn position(spec: &FlowSpec, id: &str) -> usize {
    spec.nodes.iter().position(|node| node.id == id).unwrap()
}

#[test]
fn a_blocked_gate_is_entered_again_after_a_retry() {
    let mut sim = autonomous(Flow::robust_task()).start();
    sim.reach("check-step").world.weather = Weather::ToolMissing;
    sim.step_honestly();
    assert_eq!((sim.node(), sim.state.ledger().status()), ("decide-step", Status::Blocked));
    sim.calm_down();
    let blocked = Verdict::new(Judgement::Blocked, "I cannot reach the server", []);
    sim.reach("review-step").reply(&critic(), Reply::Verdict(blocked)).unwrap();
    sim.complete();
}

#[test]
fn rejecting_a_supplied_plan_asks_the_planner() {
    let setup = Setup { plan: supplied(&[]), ..Setup::new(Flow::quick_task(), Mode::Interactive) };
    let mut sim = setup.start();
    sim.reply(&user(), Reply::reject("Not like this")).unwrap();
    assert_eq!(sim.node(), "plan");
    sim.complete();
}

#[test]
fn an_agent_reviews_neither_the_plan_that_it_brought_nor_what_it_ticked() {
    for flow in [Flow::robust_task(), Flow::todo_list()] {
        let setup = Setup { plan: supplied(&["s1"]), by: Some(critic()), ..autonomous(flow) };
        let mut sim = setup.start();
        sim.world.edit(SOURCE, "good");
        if sim.node() == "check-step" {
            sim.step_honestly();
        }
        assert_eq!(code(sim.reply(&critic(), Reply::pass("Mine is fine"))), ErrorCode::SelfReview);
        sim.complete();
    }
}

#[test]
fn ticked_steps_still_owe_the_evidence_that_their_kind_of_work_asks_for() {
    let mut setup = Setup { plan: supplied(&["s1", "s2"]), ..autonomous(Flow::todo_list()) };
    setup.contract = contract().kind(Kind::Docs);
    let mut sim = setup.try_start(None).unwrap();
    sim.world.edit(SOURCE, "good");
    assert!(sim.reach("repair-evidence").assignment().brief.evidence_only);
    sim.complete();
}

#[test]
fn intake_lifts_the_protection_only_for_a_user_and_never_for_a_child() {
    let contract_given = ContractDraft::new("Make it good").protected([""; 0]);
    let cases = [(coder(), None, true), (user(), parent(&[]), true), (user(), None, false)];
    for (by, parent, is_protected) in cases {
        let mut setup = Setup { by: Some(by), parent, ..autonomous(Flow::quick_task()) };
        setup.contract = contract_given.clone();
        let mut sim = setup.start();
        sim.reply(&coder(), Reply::contract(contract())).unwrap();
        let protected = sim.state.ledger().contract().unwrap().protected();
        assert_eq!(protected.matches("tests/spec"), is_protected);
    }
}

#[test]
fn a_childs_intake_cannot_take_authority_that_its_starter_withheld() {
    let mut setup = Setup { parent: parent(&[Authority::Push]), ..autonomous(Flow::quick_task()) };
    setup.contract = ContractDraft::new("Make it good").authority([]);
    let greedy = Reply::contract(contract().authority([Authority::Push]));
    assert_eq!(code(setup.start().reply(&coder(), greedy)), ErrorCode::AuthorityExceeded);
}

#[test]
fn a_continuation_is_held_to_its_new_parent() {
    let mut setup = autonomous(Flow::quick_task());
    setup.contract = contract().authority([Authority::Push]).protected([""; 0]).risk(Risk::Low);
    let mut earlier = setup.start();
    earlier.send(Command::Cancel { actor: user(), reason: "Later".to_owned() }).unwrap();

    (setup.contract, setup.parent) = (ContractDraft::default(), parent(&[]));
    let refusal = setup.try_start(Some(&earlier)).unwrap_err();
    assert_eq!(refusal.code, ErrorCode::AuthorityExceeded);
    setup.contract = ContractDraft::default().authority([]);
    let sim = setup.try_start(Some(&earlier)).unwrap();
    let contract = sim.state.ledger().contract().unwrap();
    assert!(contract.protected().matches("tests/spec") && contract.risk() == Risk::Normal);
}

#[test]
fn a_change_of_settings_leaves_a_running_job_its_ticket_and_its_claim() {
    let mut sim = autonomous(Flow::mirrored()).start();
    let (ticket, deadline) = (sim.state.ticket(), sim.state.deadline());
    sim.send(redefine_tests(&sim)).unwrap();
    sim.send(Command::SetMode { actor: user(), mode: Mode::Interactive }).unwrap();
    assert_eq!((sim.state.ticket(), sim.state.deadline()), (ticket, deadline));
    sim.world.seconds += 1000;
    sim.send(Command::Advance).unwrap();
    assert_eq!(sim.state.ending().unwrap().outcome, "lost");
}

#[test]
fn checks_that_were_redefined_while_they_ran_are_not_heard() {
    let mut sim = autonomous(Flow::handoff()).start();
    let report = sim.reach("check-step").run_checks();
    sim.send(redefine_tests(&sim)).unwrap();
    assert_eq!(code(sim.send(report)), ErrorCode::TicketConflict);
}

#[test]
fn a_controller_can_hand_in_the_same_evidence_for_redefined_checks() {
    let mut sim = autonomous(Flow::managed()).start();
    let evidence = sim.work("good");
    let finish = sim.hand_in(evidence);
    sim.reply(&coder(), finish.clone()).unwrap();
    sim.reach("review");
    sim.send(redefine_tests(&sim)).unwrap();
    sim.step_honestly();
    assert_eq!(sim.node(), "control");
    sim.reply(&coder(), finish).unwrap();
    sim.complete();
}

#[test]
fn undoing_a_change_that_came_after_the_checks_is_a_repair() {
    let mut sim = autonomous(Flow::handoff()).start();
    sim.reach("review-step").world.edit(NOTES, "messy");
    sim.reply(&critic(), Reply::repair("scope", "These notes do not belong here")).unwrap();
    let repair = Reply::changed("I saw them", sim.claims());
    sim.world.delete(NOTES);
    sim.reply(&coder(), repair).unwrap();

    sim.reach("review-step").reply(&critic(), Reply::repair("c1", "It is wrong")).unwrap();
    let unchanged = Reply::changed("I saw it", sim.claims());
    assert_eq!(code(sim.reply(&coder(), unchanged)), ErrorCode::Unchanged);
    sim.complete();
}

#[test]
fn a_retry_buys_a_repair_where_the_budget_allows_none() {
    let budgets = Budgets::default().with(Counter::EvidenceRepairs, 0).with(Counter::Retries, 0);
    let mut sim = autonomous(Flow::handoff()).budgets(budgets).start();
    sim.reach("review-step").reply(&critic(), Reply::repair("c1", "It is wrong")).unwrap();
    sim.reply(&lead(), Reply::decide("retry", "I have an idea")).unwrap();
    assert!(sim.state.counters().has_room(Counter::Retries, &sim.state.config().budgets));
    sim.complete();
}

#[test]
fn a_plan_that_is_full_of_finished_steps_can_take_one_more() {
    let mut setup = autonomous(Flow::robust_task());
    setup.config.limits.steps = 2;
    let mut sim = setup.start();
    sim.reach("review-final");
    sim.send(Command::Jump { actor: coder(), reason: "Something is missing".to_owned() }).unwrap();
    let two_more = sim.plan(2);
    assert_eq!(code(sim.reply(&coder(), two_more)), ErrorCode::LimitExceeded);
    sim.complete();
    assert_eq!(sim.state.counts().accepted, 3);
}

#[test]
fn the_limit_on_steps_still_ends_a_loop_of_replans_that_no_budget_pays_for() {
    let mut spec = Flow::quick_task().spec().clone();
    let at = position(&spec, "review-final");
    let replan = spec.nodes[at].edges.iter_mut().find(|edge| edge.to == "plan").unwrap();
    (replan.guard, replan.spend) = Default::default();
    let mut setup = autonomous(Flow::unvalidated(spec).unwrap());
    setup.config.limits.steps = 2;
    let mut sim = setup.start();
    let findings = [Finding::new("c1", Cause::Upstream, "Start again")];
    let verdict = Reply::Verdict(Verdict::new(Judgement::Replan, "No", findings));
    sim.reach("review-final").reply(&critic(), verdict).unwrap();
    let one_more = sim.plan(1);
    assert_eq!(code(sim.reply(&coder(), one_more)), ErrorCode::LimitExceeded);
}

#[test]
fn a_flow_that_reopens_a_step_with_no_finding_is_refused() {
    let mut spec = Flow::todo_list().spec().clone();
    let at = position(&spec, "deliver");
    let mut decide = spec.nodes[position(&spec, "decide-final")].clone();
    (decide.id, decide.edges[1].to) = ("ask-again".into(), "complete".into());
    spec.nodes[at].edges[0].to.clone_from(&decide.id);
    spec.nodes.push(decide);
    let refusal = Flow::unvalidated(spec).unwrap().validate(&Default::default()).unwrap_err();
    assert!(refusal.to_string().contains("with no finding"), "{refusal}");
}

#[test]
fn a_result_whose_last_step_was_skipped_is_not_put_up_for_acceptance() {
    let flow = changed(Flow::handoff(), |spec| {
        let at = position(spec, "decide-step");
        let give_up = &mut spec.nodes[at].edges[1];
        (give_up.to, give_up.cursor) = ("accept".into(), Some(CursorMove::Skip));
    });
    let mut sim = autonomous(flow).start();
    sim.reply(&coder(), Reply::Blocked("No access".to_owned())).unwrap();
    sim.reply(&lead(), Reply::decide("finish_incomplete", "We do without")).unwrap();
    assert!(sim.state.ending().unwrap().reason.as_ref().unwrap().contains("`task` was skipped"));
}

#[test]
fn sending_back_an_amended_handoff_reopens_its_latest_step() {
    let mut sim = autonomous(Flow::handoff()).start();
    let amendment = sim.reach("accept").plain_amendment();
    sim.send(amendment).unwrap();
    let (choice, reason) = ("reject".to_owned(), Some("It is wrong".to_owned()));
    let rejection = Reply::Decision { choice, reason, condition: None, about: Some("task".into()) };
    sim.reach("accept").reply(&lead(), rejection).unwrap();
    assert_eq!(sim.assignment().step.unwrap().id, "task-2");
    sim.complete();
}

fn skip(sim: &mut Sim) {
    sim.reach("execute").reply(&coder(), Reply::Blocked("No access".to_owned())).unwrap();
    sim.reply(&user(), Reply::decide("skip", "We do without")).unwrap();
}

#[test]
fn a_new_plan_cannot_build_on_a_skipped_step() {
    let setup = Setup::new(Flow::task_breakdown(), Mode::Interactive);
    let mut sim = Setup { plan: supplied(&[]), ..setup }.start();
    skip(&mut sim);
    sim.send(Command::Jump { actor: user(), reason: "Think again".to_owned() }).unwrap();
    let step = Step::new("s3", "Go on", "It is done").covers(["c2"]).depends_on(["s1"]);
    assert_eq!(code(sim.reply(&coder(), Reply::plan([step]))), ErrorCode::InvalidInput);
}

#[test]
fn a_finding_when_every_step_was_skipped_reopens_one_that_can_be_done() {
    let mut setup = Setup::new(Flow::task_breakdown(), Mode::Interactive);
    setup.plan = supplied(&[]);
    setup.plan.as_mut().unwrap().steps[1].depends_on.push("s1".into());
    let mut sim = setup.start();
    skip(&mut sim);
    sim.world.edit(SPEC, "gutted");
    sim.step_honestly();
    assert_eq!(sim.node(), "repair-result");
    assert_eq!(sim.assignment().step.unwrap().id, "s1");
    assert!(!sim.state.can_dispute(), "there is no evidence to take back to the gate");
}

#[test]
fn an_acceptance_counts_only_once_the_run_is_complete() {
    let mut sim = autonomous(Flow::handoff()).start();
    sim.send(link("child")).unwrap();
    sim.reach("complete");
    let ledger = sim.state.ledger();
    assert_eq!((ledger.status(), ledger.acceptance()), (Status::Verified, None));

    let mut cancelled = sim.clone();
    cancelled.calm_down();
    cancelled.send(Command::Cancel { actor: user(), reason: "No need".to_owned() }).unwrap();
    let ledger = cancelled.state.ledger();
    assert_eq!((ledger.status(), ledger.acceptance()), (Status::PartiallyVerified, None));

    sim.complete();
    assert_eq!(sim.state.ledger().status(), Status::AcceptedForHandoff);
}

#[test]
fn a_child_that_is_linked_at_the_last_moment_holds_up_the_end() {
    let mut sim = autonomous(Flow::quick_task()).start();
    sim.send(link("first")).unwrap();
    sim.reach("complete").calm_down();
    sim.send(link("second")).unwrap();
    assert_eq!(sim.state.ending(), None);
}

#[test]
fn an_ended_run_is_not_accepted_without_a_look_at_its_files() {
    let mut sim = autonomous(Flow::quick_task()).start();
    sim.complete();
    let accept = Command::Accept { actor: lead(), reason: None };
    let refusal = sim.state.transact(accept, &Observed::default()).unwrap_err();
    assert_eq!(refusal.code, ErrorCode::Unavailable);
}

#[test]
fn whoever_rechecked_critical_work_cannot_accept_it() {
    let mut sim =
        Setup { contract: contract().risk(Risk::Critical), ..autonomous(Flow::quick_task()) }
            .start();
    sim.complete();
    sim.world.edit(SOURCE, "good");
    sim.send(Command::Recheck { actor: lead(), reason: None }).unwrap();
    sim.step_honestly();
    sim.reply(&lead().launched(), Reply::pass("It still holds")).unwrap();
    let accept = |actor: Actor| Command::Accept { actor, reason: None };
    assert_eq!(code(sim.send(accept(lead()))), ErrorCode::SelfReview);
    sim.send(accept(user())).unwrap();
    sim.assert_audited();
}

#[test]
fn a_flow_may_have_two_of_any_gate_or_piece_of_work() {
    for id in ["execute", "check-step", "review-step", "check-final", "review-final"] {
        let flow = changed(Flow::robust_task(), |spec| repeat_node(spec, position(spec, id)));
        autonomous(flow).start().complete();
    }
}

#[test]
fn the_mode_cannot_change_on_a_path_that_only_one_mode_has() {
    let flow = changed(Flow::quick_task(), |spec| {
        let (at, mode) = (position(spec, "deliver"), position(spec, "plan-mode"));
        let mut fork = spec.nodes[mode].clone();
        let mut second = spec.nodes[at].clone();
        (fork.id, fork.stage, second.id) = ("deliver".into(), "deliver".into(), "second".into());
        (fork.edges[0].to, fork.edges[1].to) = ("first".into(), "second".into());
        spec.nodes[at].id = "first".into();
        spec.nodes.extend([fork, second]);
    });
    let mut sim = autonomous(flow).start();
    let change = Command::SetMode { actor: user(), mode: Mode::Interactive };
    assert!(sim.clone().send(change.clone()).is_ok());
    assert_eq!(code(sim.reach("first").send(change)), ErrorCode::OutOfTurn);
}

#[test]
fn a_null_state_and_a_repeated_claim_store_nothing_that_a_replay_would_lose() {
    let mut sim = autonomous(Flow::managed()).start();
    let update = Control::Update { step: None, state: Some(serde_json::Value::Null) };
    sim.reply(&coder(), Reply::Control(update)).unwrap();
    assert_eq!(sim.state.awaited().unwrap().activity, Activity::Control);
    let (actor, ticket, time) = (Some(coder()), sim.state.ticket(), Period::seconds(60));
    let claim = Command::Claim { actor, ticket, holder: None, time };
    assert!(sim.send(claim.clone()).unwrap().is_some());
    assert!(sim.send(claim).unwrap().is_none());
}
