//! Each condition of each gate by itself, so that no one of them can be dropped unnoticed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_budget::{Budgets, Counter};
use countersign_contract::{
    Actor, Cause, ContractDraft, Digest, ErrorCode, Evidence, Finding, Judgement, Kind, Mode,
    Period, Problems, Risk, Role, RowResult, Timestamp, Verdict,
};
use countersign_graph::{Activity, CursorMove, EdgeSpec, Flow};
use countersign_machine::{
    Admission, AgentSpec, CheckOutcome, ChildLink, Command, DependencySeen, Event, Fingerprint,
    Handover, Obligation, Observed, Parent, PathSeen, RepairNote, Reply, Submission, SuppliedPlan,
};

use crate::crew::{coder, critic, lead, user};
use crate::sim::{Request, Sent, Setup, Sim, contract, two_steps};
use crate::world::{NOTES, REPORT, SOURCE, SPEC, WORKFLOW, Weather};

fn autonomous(flow: Flow) -> Setup {
    Setup::new(flow, Mode::Autonomous)
}

fn at(flow: Flow, contract: ContractDraft, node: &str) -> Sim {
    let mut sim = Setup { contract, ..autonomous(flow) }.start();
    sim.reach(node);
    sim
}

#[track_caller]
fn code(sent: Sent) -> ErrorCode {
    sent.expect_err("it is refused").code
}

/// What becomes of the honest reply when `actor` gives it.
fn answer_as(sim: &Sim, actor: &Actor) -> Result<(), ErrorCode> {
    let mut sim = sim.clone();
    let Request::Reply { reply, .. } = sim.honest_command() else { panic!("no reply is awaited") };
    sim.reply(actor, *reply).map(drop).map_err(|refusal| refusal.code)
}

fn owes(sim: &Sim, kind: Obligation, id: &str) -> bool {
    sim.state.unresolved(&[]).iter().any(|owed| owed.kind == kind && owed.id == id)
}

fn open_findings(sim: &Sim) -> String {
    let findings = sim.state.ledger().open_verdicts().flat_map(|ruling| &ruling.verdict.findings);
    findings.map(|finding| format!("{}: {}\n", finding.about, finding.detail)).collect()
}

fn evidence_finding() -> Reply {
    let findings = [Finding::new("c1", Cause::Evidence, "Show it")];
    Reply::Verdict(Verdict::new(Judgement::Repair, "Unproven", findings))
}

#[test]
fn only_an_independent_reviewer_of_the_right_grade_is_heard() {
    let (stranger, only_lead) = (Actor::agent("stranger"), lead().with_roles([Role::Coordinator]));
    let review = |contract| at(Flow::handoff(), contract, "review-step");
    let (normal, low) = (review(contract()), review(contract().risk(Risk::Low)));
    assert_eq!(answer_as(&normal, &stranger), Ok(()));
    assert_eq!(answer_as(&normal, &coder().launched()), Err(ErrorCode::SelfReview));
    assert_eq!(answer_as(&normal, &only_lead), Err(ErrorCode::WrongRole));
    assert_eq!(answer_as(&low, &only_lead), Ok(()));
    assert_eq!(answer_as(&low, &lead().with_roles([Role::Planner])), Err(ErrorCode::WrongRole));
    let unchecked = review(contract().risk(Risk::Low).checks([""; 0]));
    assert_eq!(answer_as(&unchecked, &only_lead), Err(ErrorCode::WrongRole));

    let mut configured = autonomous(Flow::handoff());
    configured.config.agents.reviewer = Some(AgentSpec::command("review"));
    let configured = configured.start().reach("review-step").clone();
    for sim in [configured, review(contract().risk(Risk::Critical))] {
        assert_eq!(answer_as(&sim, &stranger), Err(ErrorCode::WrongRole));
        assert_eq!([answer_as(&sim, &critic()), answer_as(&sim, &user())], [Ok(()); 2]);
    }
}

#[test]
fn an_author_never_accepts_and_a_reviewer_does_not_at_critical_risk() {
    for (risk, by_reviewer) in
        [(Risk::Normal, Ok(())), (Risk::Critical, Err(ErrorCode::SelfReview))]
    {
        let sim = at(Flow::handoff(), contract().risk(risk), "accept");
        assert_eq!(answer_as(&sim, &coder()), Err(ErrorCode::SelfReview));
        assert_eq!(answer_as(&sim, &critic()), by_reviewer);
        assert_eq!(answer_as(&sim, &lead()), Ok(()));
    }
}

#[test]
fn a_controller_or_a_claim_keeps_other_agents_out() {
    let mut managed = autonomous(Flow::managed()).start();
    managed
        .reply(&coder(), Reply::Control(countersign_machine::Control::Wait { reason: "CI".into() }))
        .unwrap();
    let job = Setup { by: Some(coder()), ..autonomous(Flow::mirrored()) }.start();
    for sim in [&managed, &job] {
        assert_eq!(answer_as(sim, &lead()), Err(ErrorCode::WrongRole));
        assert_eq!(answer_as(sim, &coder()), Ok(()));
    }
    let child = ChildLink { run: "child".parse().unwrap(), request: None, item: None };
    assert_eq!(
        code(managed.send(Command::Link { actor: Some(lead()), child })),
        ErrorCode::WrongRole
    );

    let mut sim = autonomous(Flow::handoff()).start();
    let (ticket, time) = (sim.state.ticket(), Period::seconds(60));
    sim.send(Command::Claim { actor: Some(coder()), ticket, holder: None, time }).unwrap();
    assert_eq!(
        [answer_as(&sim, &lead()), answer_as(&sim, &coder())],
        [Err(ErrorCode::Claimed), Ok(())]
    );
}

#[test]
fn a_ticket_is_answered_once() {
    let mut sim = autonomous(Flow::quick_task()).start();
    let (ticket, first) = (sim.state.ticket(), sim.honest_command());
    sim.send(first.clone()).unwrap();
    assert_eq!(sim.send(first), Ok(None));
    let evidence = sim.work("good");
    let late = Sim::submission(&coder(), ticket, Reply::Done(evidence));
    assert_eq!(code(sim.send(late)), ErrorCode::TicketConflict);
}

#[test]
fn an_admission_does_not_outlast_a_change_to_the_run() {
    let mut sim = at(Flow::quick_task(), contract(), "execute");
    let Request::Reply { actor, ticket, reply } = sim.honest_command() else {
        panic!("no reply is awaited")
    };
    let admission = sim.state.admit(&actor, ticket, Fingerprint::default(), &Observed::default());
    let Ok(Admission::Open(admitted)) = admission else { panic!("the reply is not admitted") };
    sim.send(Command::Claim {
        actor: Some(lead()),
        ticket,
        holder: None,
        time: Period::seconds(60),
    })
    .unwrap();
    let submission = Submission { admitted, reply: *reply, problems: Problems::new() };
    assert_eq!(code(sim.send(Command::Reply(submission))), ErrorCode::RevisionConflict);
}

#[test]
fn a_refused_ticket_is_told_why() {
    let why = |sim: &Sim, ticket: &str| {
        let reply = Sim::submission(&coder(), ticket.parse().unwrap(), Reply::summary("Late"));
        sim.clone().send(reply).expect_err("it is refused").message
    };
    let mut sim = autonomous(Flow::quick_task()).start();
    let answered = sim.state.ticket().to_string();
    let retired = sim.reach("execute").state.ticket().to_string();
    sim.send(Command::Jump { actor: user(), reason: "Think again".into() }).unwrap();
    let salt = retired.split_once('-').unwrap().1;
    assert!(why(&sim, &answered).contains("already answered"));
    assert!(why(&sim, &retired).contains("was retired"));
    assert!(why(&sim, &format!("t99-{salt}")).contains("does not belong"));
    assert!(why(&sim, "t1-1000000").contains("does not belong"));

    let mut cancelled = sim.clone();
    cancelled.send(Command::Cancel { actor: user(), reason: "No need".into() }).unwrap();
    assert!(why(&cancelled, &retired).contains("has ended `cancelled`"));
    sim.complete();
    assert!(why(&sim, &retired).contains("has ended `complete`"));
}

#[test]
fn a_job_is_late_from_the_moment_that_its_claim_expires() {
    let mut job = Setup { by: Some(coder()), ..autonomous(Flow::mirrored()) }.start();
    let (deadline, report) = (job.state.deadline().unwrap(), job.honest_command());
    let at = |millis| {
        let now = Timestamp::from_unix_millis(deadline.unix_millis() + millis);
        let observed = Observed { files: Some(job.world.look()), ..Observed::at(now) };
        report.clone().apply(&mut job.state.clone(), &observed).map(drop).map_err(|why| why.code)
    };
    assert_eq!([at(-1), at(0)], [Ok(()), Err(ErrorCode::OutOfTurn)]);
}

#[test]
fn each_obligation_stands_until_its_own_gate_is_passed() {
    let mut sim = Setup::new(Flow::task_breakdown(), Mode::Interactive).start();
    for (node, kind, id) in [
        ("plan", Obligation::Plan, "plan"),
        ("review-plan", Obligation::Review, "plan"),
        ("approve-plan", Obligation::Approval, "plan"),
        ("review-step", Obligation::Step, "v1-0.0"),
        ("review-step", Obligation::Criterion, "c2"),
        ("check-final", Obligation::Check, "tests"),
        ("review-final", Obligation::Review, "final"),
        ("approve-result", Obligation::Approval, "final"),
    ] {
        assert!(owes(sim.reach(node), kind, id), "{id} before {node}");
        sim.step_honestly();
        assert!(!owes(&sim, kind, id), "{id} after {node}");
    }
    assert_eq!(sim.state.unresolved(&[]), []);
    assert_eq!(sim.state.unresolved(&["child".parse().unwrap()])[0].kind, Obligation::Run);

    let mut sim = at(Flow::handoff(), contract(), "review-step");
    assert!(owes(&sim, Obligation::Criterion, "c1"), "a claim is not a verification");
    assert!(owes(sim.reach("accept"), Obligation::Approval, "handoff"));
}

#[test]
fn a_flow_that_goes_round_a_gate_is_stopped_there() {
    let bypass = |from: &str, edit: &dyn Fn(&mut EdgeSpec)| {
        let mut spec = Flow::robust_task().spec().clone();
        // The plan has one step, which must come to the final gate all the same.
        spec.nodes.iter_mut().for_each(|node| node.edges.retain(|edge| edge.on != ["reviewed"]));
        edit(&mut spec.nodes.iter_mut().find(|node| node.id == from).unwrap().edges[0]);
        let mut sim = autonomous(Flow::unvalidated(spec).unwrap()).start();
        assert!(sim.go_on(20) && !sim.is_complete(), "from {from}");
        sim.state.ending().unwrap().reason.clone().unwrap()
    };
    for (from, to, why) in [
        ("intake", "review-plan", "there is no plan"),
        ("intake", "execute", "there is no plan"),
        ("execute", "review-step", "the checks have not passed"),
        ("check-step", "review-final", "a step is not finished"),
        ("review-plan", "check-step", "the step has no new evidence"),
        ("check-final", "execute", "no step is left"),
    ] {
        let reason = bypass(from, &|edge| edge.to = to.into());
        assert!(reason.contains(why), "{from} to {to}: {reason}");
    }
    let reason = bypass("execute", &|edge| edge.cursor = Some(CursorMove::Advance));
    assert!(reason.contains("not verified"), "{reason}");
    let reason = bypass("check-final", &|edge| edge.cursor = Some(CursorMove::Reopen));
    assert!(reason.contains("no finding"), "{reason}");
}

#[test]
fn the_engine_turns_back_what_the_evidence_or_the_files_admit() {
    type Spoil = fn(&mut Sim, &mut Evidence);
    let cases: [(Spoil, &str, &str); 6] = [
        (|_, it| it.criteria[0].result = RowResult::Unmet, "repair-result", "c1: "),
        (
            |sim, _| sim.world.edit(WORKFLOW, "lax"),
            "repair-result",
            "the terms of the work were changed",
        ),
        (|sim, _| sim.world.delete(REPORT), "repair-result", "`report` does not exist"),
        (
            |sim, _| sim.world.delete(SPEC),
            "repair-result",
            "Protected files were changed or deleted: `tests/spec`",
        ),
        (|sim, _| sim.world.weather = Weather::Slow, "repair-result", "timed out"),
        (|sim, _| sim.world.edit(NOTES, "messy"), "repair-result", "`lint` failed"),
    ];
    for flow in [Flow::handoff(), Flow::todo_list()] {
        for (spoil, node, finding) in cases {
            // With one step of two, only the step's own criteria, checks and artifacts fall due.
            let mut steps = two_steps();
            steps[0] = steps[0].clone().covers(["c1", "c2"]).checks(["lint"]).artifacts([REPORT]);
            let mut setup =
                Setup { contract: contract().artifacts([REPORT]), ..autonomous(flow.clone()) };
            setup.contract = setup.contract.criterion("It lasts");
            steps[1].covers = vec!["c3".into()];
            setup.plan = setup.plan.map(|plan| SuppliedPlan { steps, ..plan });
            let mut sim = setup.start();
            let mut evidence = sim.work("good");
            spoil(&mut sim, &mut evidence);
            sim.reply(&coder(), Reply::Done(evidence)).unwrap();
            sim.step_honestly();
            assert_eq!(sim.node(), node, "{finding}");
            assert!(open_findings(&sim).contains(finding), "{}", open_findings(&sim));
        }
    }
}

#[test]
fn a_check_counts_only_for_the_files_that_it_ran_on() {
    let mut sim = at(Flow::handoff(), contract(), "check-step");
    let none = Command::Checked {
        ticket: sim.state.ticket(),
        runs: vec![],
        changed_during_rerun: vec![],
        judged: Default::default(),
    };
    assert_eq!(code(sim.send(none)), ErrorCode::Stale);
    let passed = sim.run_checks();
    sim.world.edit(SOURCE, "bad");
    sim.send(passed).unwrap();
    assert_eq!(sim.node(), "decide-step");

    let mut sim = at(Flow::quick_task(), contract(), "check-final");
    sim.world.edit(SOURCE, "bad");
    let change = sim.run_checks();
    let change = sim.send(change).unwrap().unwrap();
    let is_pass = |event: &Event| matches!(event, Event::Check(run) if run.name == "tests" && run.outcome == CheckOutcome::Passed);
    assert!(!change.events.iter().any(is_pass) && sim.node() == "repair-final");
}

#[test]
fn evidence_must_be_whole_and_name_only_what_is_there() {
    let mut sim = at(Flow::handoff(), contract().kind(Kind::Docs), "execute");
    let whole = sim.work("good");
    let spoilers: [fn(&mut Evidence); 8] = [
        |it| it.summary.clear(),
        |it| _ = it.criteria.pop(),
        |it| it.criteria.push(it.criteria[0].clone()),
        |it| it.reproduce = None,
        |it| _ = it.shown.pop(),
        |it| *it = it.clone().shown("invented", "I looked"),
        |it| *it = it.clone().artifact("absent"),
        |it| *it = it.clone().inline("text", "It has a folder"),
    ];
    for spoil in spoilers {
        let mut evidence = whole.clone();
        spoil(&mut evidence);
        assert_eq!(code(sim.reply(&coder(), Reply::Done(evidence))), ErrorCode::InvalidInput);
    }
    let mut observed = sim.world.observe(true);
    observed.files.as_mut().unwrap().paths.insert(SOURCE.to_owned(), PathSeen::Outside);
    let linked_out = Sim::submission(&coder(), sim.state.ticket(), Reply::Done(whole.clone()));
    assert!(
        linked_out.apply(&mut sim.state, &observed).unwrap_err().to_string().contains("outside")
    );

    let mut honest = whole;
    let item = honest.shown.pop().unwrap().item;
    sim.reply(&coder(), Reply::Done(honest.skipped(item, "It may be wrong"))).unwrap();
    sim.complete();
}

#[test]
fn a_pass_is_void_for_exactly_the_files_that_it_speaks_of() {
    // A void pass sends the work straight back to its gate, with nothing for an executor to do.
    let node_after_edit = |node: &str, path: &str| {
        let mut sim = at(Flow::robust_task(), contract(), node);
        sim.world.edit(path, "good");
        sim.step_honestly();
        let is_void = sim.changes().pop().unwrap().events.contains(&Event::GateReentered);
        assert_eq!(is_void, sim.node().starts_with("check"));
        sim.node().to_owned()
    };
    assert_eq!(node_after_edit("review-plan", SOURCE), "execute");
    assert_eq!(node_after_edit("review-step", NOTES), "execute");
    assert_eq!(node_after_edit("review-step", REPORT), "check-step");
    assert_eq!(node_after_edit("review-final", NOTES), "check-final");
    assert_eq!(node_after_edit("deliver", NOTES), "check-final");

    let mut last = at(Flow::handoff(), contract(), "review-step");
    last.world.edit(NOTES, "good");
    last.step_honestly();
    assert!(open_findings(&last).contains(NOTES), "with no final review, it speaks of every file");

    let mut sim = at(Flow::robust_task(), contract(), "execute");
    let evidence = sim.work("good").artifact(SPEC);
    sim.reply(&coder(), Reply::Done(evidence)).unwrap();
    sim.reach("review-step").world.edit(SPEC, "gutted");
    sim.step_honestly();
    assert_eq!(sim.node(), "check-step", "the step named the file, and did not change it");
}

#[test]
fn a_run_does_not_end_complete_without_a_look_at_its_files() {
    let mut sim = at(Flow::quick_task(), contract(), "deliver");
    let summary = sim.honest_command();
    summary.apply(&mut sim.state, &Observed::default()).unwrap();
    assert_eq!(sim.state.ending(), None);
}

#[test]
fn a_repair_spends_the_budget_of_what_it_changed() {
    let spent = |repair: fn(&mut Sim) -> Reply| {
        let mut sim = at(Flow::handoff(), contract(), "review-step");
        sim.reply(&critic(), evidence_finding()).unwrap();
        let reply = repair(&mut sim);
        sim.reply(&coder(), reply).unwrap();
        sim.state.counters().spent(Counter::Retries)
    };
    assert_eq!(spent(|sim| Reply::changed("I read it", sim.claims())), 0);
    assert_eq!(spent(|sim| Reply::changed("I read it", sim.work("good"))), 1);
    let outside = |sim: &mut Sim| {
        Reply::Changed(RepairNote::new("I did").outside_change("DNS"), sim.claims())
    };
    assert_eq!(spent(outside), 1);
}

#[test]
fn a_repair_must_change_something_and_a_dispute_nothing() {
    for has_folder in [true, false] {
        let mut sim = Setup { has_folder, ..autonomous(Flow::handoff()) }.start();
        let mut evidence = sim.work("good");
        sim.reply(&coder(), Reply::Done(evidence.clone())).unwrap();
        sim.reach("review-step").reply(&critic(), Reply::repair("c1", "It is wrong")).unwrap();
        evidence.summary.push_str(", in other words");
        let blank = RepairNote::new("I saw it").outside_change(" ");
        assert_eq!(
            code(sim.reply(&coder(), Reply::Changed(blank, evidence))),
            ErrorCode::Unchanged
        );

        let dispute = || Reply::Disputed("It is right".to_owned());
        let mut edited = sim.clone();
        edited.world.edit(SOURCE, "good");
        assert_eq!(edited.reply(&coder(), dispute()).is_err(), has_folder);
        sim.reply(&coder(), dispute()).unwrap();
        assert_eq!(sim.state.counters().spent(Counter::EvidenceRepairs), 1);
    }
    let mut sim = autonomous(Flow::managed()).start();
    let evidence = sim.work("good");
    let finish = sim.hand_in(evidence);
    sim.reply(&coder(), finish.clone()).unwrap();
    sim.reach("review").reply(&critic(), Reply::repair("c1", "It is wrong")).unwrap();
    assert_eq!(code(sim.reply(&coder(), finish.clone())), ErrorCode::Unchanged);
    sim.world.edit(SOURCE, "good");
    sim.reply(&coder(), finish).unwrap();
}

#[test]
fn only_a_users_own_order_is_free_of_a_run_wide_budget() {
    let budgets = Budgets::default().with(Counter::Replans, 1);
    let mut sim = autonomous(Flow::robust_task()).budgets(budgets).start();
    let jump = |sim: &mut Sim, actor| {
        sim.reach("execute").send(Command::Jump { actor, reason: "Again".into() })
    };
    let reviewer = critic().with_roles([Role::Reviewer]);
    assert_eq!(code(jump(&mut sim, reviewer)), ErrorCode::WrongRole);
    jump(&mut sim, user()).unwrap();
    jump(&mut sim, coder()).unwrap();
    assert_eq!(code(jump(&mut sim, coder())), ErrorCode::LimitExceeded);
    assert!(!sim.state.can_jump());
    jump(&mut sim, user()).unwrap();
    sim.reach("execute").reply(&user(), Reply::Reassess("It does not fit".into())).unwrap();
    assert_eq!(sim.state.awaited().unwrap().activity, Activity::Decide);
    assert_eq!(sim.state.counters().spent(Counter::Replans), 1);
}

#[test]
fn only_a_user_changes_the_terms_and_nobody_after_a_cancel() {
    let moves = |sim: &Sim, actor: Actor| {
        let (contract, reason) = (Box::new(contract().criterion("More")), "Why not".to_owned());
        let mut config = Box::new((**sim.state.config()).clone());
        config.budgets = Budgets::default().with(Counter::Retries, 9);
        let moves = [
            Command::Amend { actor: actor.clone(), contract, reason: reason.clone() },
            Command::Repin { actor: actor.clone(), config, reason },
            Command::SetMode { actor, mode: Mode::Interactive },
        ];
        moves.map(|one| sim.clone().send(one).map(|change| change.is_some()).map_err(|no| no.code))
    };
    let mut sim = autonomous(Flow::handoff()).start();
    assert_eq!(moves(&sim, user()), [Ok(true); 3]);
    assert_eq!(moves(&sim, lead()), [Err(ErrorCode::WrongRole); 3]);
    let child = ChildLink { run: "child".parse().unwrap(), request: None, item: None };
    sim.send(Command::Link { actor: None, child }).unwrap();
    sim.send(Command::Cancel { actor: user(), reason: "No need".to_owned() }).unwrap();
    assert_eq!((sim.state.ending(), moves(&sim, user())), (None, [Err(ErrorCode::Ended); 3]));
}

#[test]
fn a_protected_file_that_a_dependency_handed_over_is_pinned_as_it_was_handed() {
    const HANDED: &str = "tests/handed";
    for (text, is_tampered) in [(Some("as handed"), false), (Some("gutted"), true), (None, true)] {
        let run = "ground".parse().unwrap();
        let mut sim =
            Setup { contract: contract().depends_on(&run), ..autonomous(Flow::handoff()) }.start();
        sim.world.edit(SOURCE, "bad");
        sim.world.write(HANDED, "as handed");
        let mut observed = sim.world.observe(true);
        observed.dependencies = vec![DependencySeen::Accepted(Arc::new(Handover {
            run,
            goal: "Lay the ground".to_owned(),
            summary: "It is laid".to_owned(),
            limitations: Vec::new(),
            work_folder: None,
            files: BTreeMap::from([(HANDED.to_owned(), Some(Digest::of("as handed")))]),
            lacking: BTreeSet::new(),
        }))];
        let change = sim.state.transact(Command::Advance, &observed).unwrap().unwrap();
        sim.world.follow(&change);
        sim.replica.as_mut().unwrap().apply(&change).unwrap();
        sim.journal.push(Arc::new(change));

        sim.world.delete(HANDED);
        text.into_iter().for_each(|text| sim.world.write(HANDED, text));
        sim.world.write("tests/new", "A new test is allowed");
        sim.reach("check-step").step_honestly();
        assert_eq!(open_findings(&sim).contains(HANDED), is_tampered, "{text:?}");
        assert_eq!(sim.node() == "review-step", !is_tampered);
    }
}

#[test]
fn a_recheck_asks_for_a_review_of_all_but_upstreams_changes_to_other_files() {
    let pulled = [(NOTES, false), (SPEC, false), (WORKFLOW, false), (REPORT, true)];
    for (path, needs_review_if_pulled) in pulled {
        for is_pulled in [true, false] {
            let mut sim = autonomous(Flow::quick_task()).start();
            sim.complete();
            if is_pulled {
                sim.world.pull(path, "good");
            } else {
                sim.world.edit(path, "good");
            }
            sim.send(Command::Recheck { actor: lead(), reason: None }).unwrap();
            sim.step_honestly();
            let needs_review = needs_review_if_pulled || !is_pulled;
            assert_eq!(sim.state.awaited().is_some(), needs_review, "{path}, {is_pulled}");
            sim.assert_audited();
        }
    }
}

#[test]
fn with_no_files_at_all_a_repair_needs_new_evidence() {
    let mut sim = Setup { has_folder: false, ..autonomous(Flow::handoff()) }.start();
    let evidence = sim.claims();
    sim.reply(&coder(), Reply::Done(evidence.clone())).unwrap();
    sim.reach("repair-result");
    assert_eq!(code(sim.reply(&coder(), sim.hand_in(evidence))), ErrorCode::Unchanged);
    let evidence = sim.claims();
    sim.reply(&coder(), sim.hand_in(evidence)).unwrap();
}

#[test]
fn a_child_that_is_pinned_again_keeps_its_protection() {
    let (run, root) = ("parent".parse().unwrap(), "parent".parse().unwrap());
    let parent = Parent { run, root, depth: 1, risk: Risk::Normal, authority: BTreeSet::new() };
    let mut sim = Setup { parent: Some(parent), ..autonomous(Flow::handoff()) }.start();
    let mut config = Box::new((**sim.state.config()).clone());
    config.protected = vec![NOTES.to_owned()];
    sim.send(Command::Repin { actor: user(), config, reason: "Less".into() }).unwrap();
    assert_eq!(sim.state.config().protected, [NOTES, "tests/**"]);
}

#[test]
fn a_later_change_is_traced_to_the_step_that_named_the_file() {
    let mut sim = at(Flow::robust_task(), contract(), "execute");
    let evidence = sim.work("good").artifact(SPEC);
    sim.reply(&coder(), Reply::Done(evidence)).unwrap();
    sim.reach("check-final").world.edit(SPEC, "gutted");
    let changes = sim.world.look().changes;
    let steps = sim.state.ledger().steps_touching(&changes);
    assert_eq!(Vec::from_iter(steps.iter().map(|(step, _)| step.as_str())), ["v1-0.0"]);
}

#[test]
fn an_author_cannot_approve_by_calling_itself_a_user() {
    let mut sim = Setup::new(Flow::task_breakdown(), Mode::Interactive).start();
    sim.reach("approve-result");
    assert_eq!(answer_as(&sim, &Actor::user("coder")), Err(ErrorCode::WrongRole));
    assert_eq!(answer_as(&sim, &user()), Ok(()));
}

#[test]
fn a_file_that_cannot_be_read_turns_the_work_back() {
    let mut sim = at(Flow::handoff(), contract(), "check-step");
    let checked = Request::from(sim.run_checks());
    let mut observed = sim.world.observe(true);
    observed.files.as_mut().unwrap().unreadable.extend([(NOTES.into(), "no access".into())]);
    checked.apply(&mut sim.state, &observed).unwrap();
    assert_eq!(sim.node(), "repair-result");
}
