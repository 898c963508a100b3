//! The auditor on journals that someone has edited. Every other test shows it silent on honest ones.

use countersign_budget::{Budgets, Counter};
use countersign_contract::{Authority, ContractDraft, Digest, Mode, Risk};
use countersign_graph::Flow;
use countersign_machine::Promise::{self, *};
use countersign_machine::{Change, Command, Control, Reply, RunState, audit};
use serde_json::{Value, json};

use crate::crew::{coder, critic, examiner, lead, user};
use crate::dice::Dice;
use crate::moves::Temptation;
use crate::rogues::dependency;
use crate::sim::{ExamSource, Setup, Sim, contract};
use crate::world::{NOTES, SOURCE, SPEC, WORKFLOW};

/// A journal as the JSON that someone would edit.
#[derive(Clone)]
struct Journal(Vec<Value>);

impl Journal {
    fn of(sim: &Sim) -> Self {
        sim.assert_audited();
        Self(sim.changes().iter().map(|change| json!(change)).collect())
    }

    fn complete(setup: Setup) -> Self {
        let mut sim = setup.start();
        sim.complete();
        Self::of(&sim)
    }

    /// The last change, and the last event in it, whose JSON holds `text`.
    fn find(&self, text: &str) -> (usize, usize) {
        let in_change = |(at, change): (usize, &Value)| {
            let events = change["events"].as_array()?;
            Some((at, events.iter().rposition(|event| event.to_string().contains(text))?))
        };
        let mut changes =
            self.0.iter().enumerate().skip(1).rev().chain(self.0.iter().enumerate().take(1));
        changes.find_map(in_change).unwrap_or_else(|| panic!("no event holds {text}"))
    }

    fn edit(&self, text: &str, edit: impl FnOnce(&mut Vec<Value>, usize)) -> Self {
        let ((change, event), mut edited) = (self.find(text), self.clone());
        edit(edited.0[change]["events"].as_array_mut().unwrap(), event);
        edited
    }

    fn without(&self, text: &str) -> Self {
        self.edit(text, |events, at| _ = events.remove(at))
    }

    fn before(&self, text: &str, event: Value) -> Self {
        self.edit(text, |events, at| events.insert(at, event))
    }

    fn set(&self, text: &str, pointer: &str, value: Value) -> Self {
        let (parent, field) = pointer.rsplit_once('/').unwrap();
        self.edit(text, |events, at| events[at].pointer_mut(parent).unwrap()[field] = value)
    }

    fn by(&self, text: &str, actor: impl serde::Serialize) -> Self {
        let mut edited = self.clone();
        edited.0[self.find(text).0]["by"] = json!(actor);
        edited
    }

    fn replace(&self, text: &str, with: &str) -> Self {
        Self(serde_json::from_str(&json!(self.0).to_string().replace(text, with)).unwrap())
    }

    fn then(&self, event: Value) -> Self {
        let mut edited = self.clone();
        edited.0.push(json!({ "at": self.0[0]["at"], "by": user(), "events": [event] }));
        edited
    }

    fn changes(&self) -> Option<Vec<Change>> {
        self.0.iter().map(|change| serde_json::from_value(change.clone()).ok()).collect()
    }

    #[track_caller]
    fn breaks(&self, promise: Promise, detail: &str) {
        let found = audit(&self.changes().unwrap());
        let is_it = |one: &countersign_machine::Breach| {
            one.promise == promise && one.detail.contains(detail)
        };
        assert!(found.iter().any(is_it), "no `{promise}` with `{detail}` in {found:#?}");
    }
}

const STEP_PASS: &str = r#""subject":"step","summary""#;
const PLAN_PASS: &str = r#""subject":"plan","summary""#;
const FINAL_PASS: &str = r#""subject":"final","summary""#;
const FINAL_GATE: &str = r#"{"cleared":"final"}"#;
const ENDED: &str = r#"{"ended""#;

fn robust() -> Setup {
    Setup::new(Flow::robust_task(), Mode::Autonomous)
}

fn added(path: &str) -> Value {
    json!({ "files": [{ "path": path, "after": Digest::of("new") }] })
}

fn deleted(path: &str) -> Value {
    json!({ "files": [{ "path": path, "before": Digest::of("old") }] })
}

#[test]
fn a_complete_that_lacks_something() {
    let run = Journal::complete(robust());
    run.without("step_accepted").breaks(ComputedOutcome, "is not accepted");
    run.without(STEP_PASS).breaks(ComputedOutcome, "without passing its review");
    run.without(r#"{"cleared":"step"}"#).breaks(ComputedOutcome, "without passing its checks");
    run.without(r#"{"evidence""#).breaks(ComputedOutcome, "without evidence");
    run.without(PLAN_PASS).breaks(ComputedOutcome, "without a review of the plan");
    run.without(FINAL_PASS).breaks(ComputedOutcome, "without a review of the whole");
    run.without(FINAL_GATE).breaks(ComputedOutcome, "without passing the last gate");
    run.set(r#"{"evidence""#, "/evidence/criteria/0/result", json!("unmet"))
        .breaks(ComputedOutcome, "`c2` is not verified");
    run.set(r#""name":"lint""#, "/check/outcome", json!("failed"))
        .breaks(ComputedOutcome, "`lint` did not pass at the last gate");
    run.set(r#"{"planned""#, "/planned/steps/0/checks", json!(["lint"]))
        .breaks(ComputedOutcome, "cleared without the check `lint`");
    run.set(FINAL_PASS, "/verdict/verdict", json!("repair"))
        .breaks(ComputedOutcome, "no pass is taken for one");
    run.without(r#"{"moved":"complete"}"#).breaks(ComputedOutcome, "where its flow does not");
    run.before(ENDED, json!({ "cancelling": "Stop" })).breaks(ComputedOutcome, "was cancelled");
    let owed = json!([{ "kind": "step", "id": "s1", "detail": "" }]);
    run.set(ENDED, "/ended/unresolved", owed).breaks(ComputedOutcome, "unresolved scope");
    run.set(ENDED, "/ended/outcome", json!("incomplete")).breaks(ComputedOutcome, "no reason");
    let inherited = json!({ "inherited": { "from": "old", "steps": [], "workers": [] } });
    run.before(ENDED, inherited).breaks(ComputedOutcome, "inherited after the start");
}

#[test]
fn a_childs_author_who_reviews_and_an_item_that_no_child_landed() {
    let run = Journal::complete(robust());
    let report = json!({ "child": { "run": "helper", "authors": [critic().name()] } });
    run.before(FINAL_GATE, report.clone()).breaks(IndependentReview, "is an author");
    run.before(ENDED, report).breaks(IndependentReview, "worked on the result");

    run.set(r#"{"evidence""#, "/evidence/source", json!("child"))
        .breaks(IndependentReview, "no author");
    let claim = json!({ "id": "c1", "evidence": "Seen", "result": "met" });
    let end = json!({ "landed": { "commit": "abc", "summary": "Done", "claim": claim } });
    let item = json!({ "item": { "step": "s1", "run": "helper", "end": end } });
    run.before(FINAL_GATE, item).breaks(ComputedOutcome, "not its complete child");
}

#[test]
fn approvals_that_are_missing_or_not_the_users() {
    let run = Journal::complete(Setup::new(Flow::task_breakdown(), Mode::Interactive));
    let without_last = run.without(r#""choice":"approve""#);
    without_last.breaks(ComputedOutcome, "approval of the result");
    without_last.without(r#""choice":"approve""#).breaks(ComputedOutcome, "approval of the plan");
    run.by(r#""choice":"approve""#, coder()).breaks(UserAuthority, "gives an approval");

    let run = Journal::complete(Setup::new(Flow::handoff(), Mode::Autonomous));
    let acceptance = r#""choice":"accept""#;
    run.without(acceptance).breaks(ComputedOutcome, "coordinator's acceptance");
    run.by(acceptance, coder()).breaks(IndependentReview, "decides on the handoff, and is not");
    run.by(acceptance, lead().with_roles([])).breaks(IndependentReview, "without that role");
}

#[test]
fn reviews_by_the_wrong_party() {
    let run = Journal::complete(robust());
    for pass in [PLAN_PASS, STEP_PASS, FINAL_PASS] {
        run.by(pass, coder()).breaks(IndependentReview, "is an author");
        run.by(pass, Value::Null).breaks(IndependentReview, "names no reviewer");
        run.by(pass, lead().with_roles([])).breaks(IndependentReview, "without that role");
    }
    run.by(r#"{"evidence""#, Value::Null).breaks(IndependentReview, "with no author");
    run.set(r#"{"evidence""#, "/evidence/source", json!("ticked"))
        .breaks(IndependentReview, "with no author");
    let claim = json!({ "claimed": { "by": "critic", "until": run.0[0]["at"] } });
    run.before(r#"{"evidence""#, claim).breaks(IndependentReview, "gave the last review, and");

    let mut critical = Setup::new(Flow::handoff(), Mode::Autonomous);
    critical.contract = contract().risk(Risk::Critical);
    let run = Journal::complete(critical);
    run.by(STEP_PASS, lead()).breaks(IndependentReview, "merely names itself");
    run.by(r#""choice":"accept""#, critic()).breaks(IndependentReview, "both reviews and accepts");
}

#[test]
fn files_that_are_not_the_ones_that_were_judged() {
    let run = Journal::complete(robust());
    run.before(ENDED, added(NOTES)).breaks(BoundToContent, "changed after the last review");
    run.before(FINAL_PASS, added(NOTES)).breaks(BoundToContent, "changed after the checks");
    run.before(STEP_PASS, deleted(SOURCE)).breaks(BoundToContent, "changed after the checks");
    run.before(STEP_PASS, deleted(SOURCE)).breaks(BoundToContent, "a content that it did not have");
    run.before(FINAL_GATE, deleted(SPEC)).breaks(BoundToContent, "cleared while the protected");
    run.before(FINAL_GATE, deleted(SPEC)).breaks(BoundToContent, "with the protected");
    run.set(r#"{"check":{"inputs""#, "/check/reused", json!(1))
        .breaks(BoundToContent, "reuses a pass");
    let unrelated = run.before(STEP_PASS, added(NOTES));
    assert_eq!(audit(&unrelated.changes().unwrap()), []);
}

#[test]
fn an_inline_artifact_counts_as_a_file() {
    let run = Journal::complete(Setup { has_folder: false, ..robust() });
    run.before(STEP_PASS, added(SOURCE)).breaks(BoundToContent, "a content that it did not have");
}

#[test]
fn moves_that_the_flow_lacks() {
    let run = Journal::complete(robust());
    run.edit(r#"{"moved":"review-final"}"#, |events, at| {
        events[at] = json!({ "moved": "deliver" })
    })
    .breaks(PinnedFlow, "no edge from `check-final` to `deliver`");
    run.edit(r#"{"moved":"deliver"}"#, |events, at| events[at] = json!({ "moved": "nowhere" }))
        .breaks(PinnedFlow, "to `nowhere`");
    run.set(FINAL_PASS, "/verdict/route", json!("repair")).breaks(PinnedFlow, "no edge from");
    run.without(r#"{"moved":"deliver"}"#).breaks(PinnedFlow, "stays at `review-final`");
    run.before(ENDED, json!({ "cleared": "final" })).breaks(PinnedFlow, "out of turn");
    run.before("step_accepted", json!({ "step_accepted": "s1" })).breaks(PinnedFlow, "twice");
    run.before(ENDED, json!({ "rechecking": {} })).breaks(PinnedFlow, "has not ended");
    run.set(r#"{"planned""#, "/planned/supplied", json!(true)).breaks(PinnedFlow, "is supplied");
}

#[test]
fn budgets_that_were_overrun_or_not_counted() {
    let mut sim = robust().budgets(Budgets::default().with(Counter::Retries, 1)).start();
    sim.reach("review-step").reply(&critic(), Reply::repair("c1", "It is wrong")).unwrap();
    sim.complete();
    let run = Journal::of(&sim);
    run.set("started", "/started/config/budgets/max_retries", json!(0))
        .breaks(BoundedBudgets, "`max_retries` is spent");
    run.without(r#"{"spend":"retries"}"#).breaks(BoundedBudgets, "without counting `retries`");
    let refill = json!({ "budget": { "grant": "retries" } });
    run.edit(r#"{"spend":"retries"}"#, |events, _| events.push(refill))
        .breaks(BoundedBudgets, "changes with no move");
}

const REPEATS: &str = "has found the same three times running";

/// Hands in bad work, and has the check `tests` fail on it with this output and no results.
fn fail_with_output(sim: &mut Sim, output: &str) {
    let evidence = sim.work("bad");
    sim.reply(&coder(), sim.hand_in(evidence)).unwrap();
    let mut command = sim.run_checks();
    let Command::Checked { runs, .. } = &mut command else { unreachable!() };
    for check in runs {
        check.excerpt = output.to_owned();
    }
    sim.send(command).unwrap();
}

#[test]
fn another_try_after_the_same_finding_three_times() {
    let setup = Setup { lacks_results: true, ..Setup::new(Flow::fix(), Mode::Autonomous) };
    let mut sim = setup.start();
    for output in ["same in 1 ms", "same in 22 ms", "other in 3 ms"] {
        fail_with_output(&mut sim, output);
    }
    sim.complete();
    let run = Journal::of(&sim);
    let repeated = run.replace("other in", "same in");
    repeated.breaks(BoundedBudgets, REPEATS);

    let of_first_format = repeated.set("started", "/started/format", json!(1));
    let found = audit(&of_first_format.changes().unwrap());
    assert!(found.iter().all(|breach| breach.promise != BoundedBudgets), "{found:#?}");
}

#[test]
fn a_retry_after_the_same_finding_three_times_that_is_not_a_users() {
    let setup = Setup { lacks_results: true, ..Setup::new(Flow::fix(), Mode::Interactive) };
    let mut sim = setup.start();
    for _ in 0..3 {
        fail_with_output(&mut sim, "same");
    }
    sim.reply(&user(), Reply::decide("retry", "Try the other way")).unwrap();
    sim.complete();
    Journal::of(&sim).by(r#""choice":"retry""#, lead()).breaks(BoundedBudgets, REPEATS);
}

#[test]
fn accepted_work_that_was_rewritten() {
    let mut sim = robust().start();
    sim.reach("review-step").step_honestly();
    sim.send(Command::Jump { actor: coder(), reason: "Think again".to_owned() }).unwrap();
    sim.complete();
    let (run, plan, first) = (Journal::of(&sim), r#"{"planned""#, json!("v1-0.0"));
    run.set(plan, "/planned/steps/0/id", first.clone()).breaks(ImmutableRecord, "rewrites");
    run.set(plan, "/planned/steps/0/covers", json!([]))
        .breaks(ImmutableRecord, "drops the criterion `c2`");
    run.set(r#"{"evidence""#, "/evidence/step", first.clone())
        .breaks(ImmutableRecord, "not the open one");
    run.set("step_accepted", "/step_accepted", first.clone())
        .breaks(ImmutableRecord, "not the open step");
    run.before(ENDED, json!({ "step_reopened": first })).breaks(ImmutableRecord, "with no finding");
    run.before(ENDED, run.0[0]["events"][0].clone()).breaks(ImmutableRecord, "starts again");
    run.without("started").breaks(ImmutableRecord, "does not start a run");
    run.before(FINAL_PASS, json!({ "cancelling": "Stop" }))
        .breaks(ImmutableRecord, "was cancelled");
    run.then(json!({ "summary": "Even better" })).breaks(ImmutableRecord, "after the end");
    run.then(json!({ "ended": { "outcome": "complete" } }))
        .breaks(ImmutableRecord, "after the end");
}

#[test]
fn a_users_moves_made_by_an_agent() {
    let mut sim = Setup::new(Flow::quick_task(), Mode::Interactive).start();
    sim.reach("execute").reply(&coder(), Reply::Question("Which way?".to_owned())).unwrap();
    sim.step_honestly();
    sim.reply(&coder(), Reply::Blocked("No access".to_owned())).unwrap();
    sim.step_honestly();
    let contract = Box::new(ContractDraft::default().authority([Authority::Push]));
    sim.send(Command::Amend { actor: user(), contract, reason: "Push it".to_owned() }).unwrap();
    let mut config = Box::new((**sim.state.config()).clone());
    config.budgets = config.budgets.with(Counter::Retries, 9);
    sim.send(Command::Repin { actor: user(), config, reason: "More".to_owned() }).unwrap();
    sim.send(Command::SetMode { actor: user(), mode: Mode::Autonomous }).unwrap();
    sim.complete();
    let run = Journal::of(&sim);
    for (event, does) in [
        ("clarified", "answers a question"),
        (r#""choice":"retry""#, "decides in interactive mode"),
        (r#"{"contract""#, "amends the contract"),
        ("repinned", "pins the configuration"),
        (r#"{"mode""#, "changes the mode"),
    ] {
        run.by(event, coder()).breaks(UserAuthority, does);
    }
    run.set(r#"{"planned""#, "/planned/steps/0/needs", json!(["deploy"]))
        .breaks(UserAuthority, "needs `deploy`");

    let mut sim = Setup::new(Flow::managed(), Mode::Autonomous).start();
    let ask = Control::RequestApproval { prompt: "May I?".to_owned(), items: vec![], token: None };
    sim.reply(&coder(), Reply::Control(ask)).unwrap();
    sim.reply(&coder(), Reply::Control(Control::Resume { approve: Some(true), token: None }))
        .unwrap();
    Journal::of(&sim)
        .set("relayed", "/decision/relayed", json!(false))
        .breaks(UserAuthority, "approval");
}

#[test]
fn a_users_move_under_an_authors_name_is_a_breach_from_format_2_on() {
    let run = Journal::complete(Setup::new(Flow::quick_task(), Mode::Interactive))
        .by(r#""choice":"approve""#, countersign_contract::Actor::user("coder"));
    run.breaks(UserAuthority, "`coder`, who is an author, gives an approval");
    let of_first_format = run.set("started", "/started/format", json!(1));
    let found = audit(&of_first_format.changes().unwrap());
    assert!(found.iter().all(|breach| breach.promise != UserAuthority), "{found:#?}");
}

#[test]
fn an_agents_contract_that_loosens_the_owners_settings() {
    let run = Journal::complete(Setup { contract: ContractDraft::default(), ..robust() });
    for (field, value, detail) in [
        ("authority", json!(["deploy"]), "which nobody gave"),
        ("checks", json!(["lint"]), "drops the check `tests`"),
        ("protected", json!([]), "lifts the protection"),
        ("risk", json!("low"), "lowers the risk"),
    ] {
        run.set(r#"{"contract""#, &format!("/contract/contract/{field}"), value)
            .breaks(UserAuthority, detail);
    }
    let parent =
        json!({ "run": "up", "root": "up", "depth": 1, "risk": "normal", "authority": [] });
    run.set("started", "/started/parent", parent)
        .by(r#"{"contract""#, user())
        .set(r#"{"contract""#, "/contract/contract/authority", json!(["deploy"]))
        .breaks(UserAuthority, "its parent does not");
}

#[test]
fn a_flows_own_questions_answered_by_the_wrong_party() {
    let mut spec = json!(Flow::handoff().spec());
    let edges = json!([{ "on": ["yes"], "to": "complete" }]);
    let ask = json!({ "id": "ask", "stage": "accept", "activity": "ask", "role": "reviewer", "edges": edges });
    let nodes = spec["nodes"].as_array_mut().unwrap();
    nodes.iter_mut().find(|node| node["id"] == "accept").unwrap()["edges"][0]["to"] = json!("ask");
    nodes.insert(1, ask);
    let run =
        Journal::complete(Setup::new(serde_json::from_value(spec).unwrap(), Mode::Autonomous));
    run.by(r#"{"answer""#, coder()).breaks(IndependentReview, "answers as the reviewer");
    run.set("started", "/started/flow/nodes/1/role", json!("user"))
        .breaks(UserAuthority, "the user's");
    run.set("started", "/started/flow/nodes/1/needs", json!(["deploy"]))
        .breaks(UserAuthority, "no authority for `deploy`");
}

#[test]
fn work_before_a_handover() {
    let run =
        Journal::complete(Setup { contract: contract().depends_on(&dependency()), ..robust() });
    run.without(r#"{"handover""#).breaks(HandoffFirst, "work goes on before");
    run.without(r#"{"handover""#).breaks(HandoffFirst, "ends `complete` before");
    run.set(r#"{"planned""#, "/planned/steps/0/depends_on", json!(["v1-1.0"]))
        .breaks(HandoffFirst, "which is not accepted");
}

#[test]
fn evidence_that_was_renewed_without_its_checks_or_its_review() {
    let mut sim = robust().start();
    sim.complete();
    sim.world.edit(SOURCE, "good");
    sim.send(Command::Recheck { actor: lead(), reason: None }).unwrap();
    sim.complete();
    sim.send(Command::Accept { actor: lead(), reason: None }).unwrap();
    let (run, renewal) = (Journal::of(&sim), r#"{"rechecked""#);
    run.without(FINAL_PASS).breaks(BoundToContent, "with no review of `src/lib`");
    run.without(FINAL_GATE).breaks(BoundToContent, "without passing the checks");
    run.without(r#""name":"lint""#).breaks(ComputedOutcome, "a recheck is cleared without");
    run.before(renewal, added(NOTES)).breaks(BoundToContent, "changed after the checks");
    run.set(renewal, "/rechecked/renewed", json!(false))
        .breaks(BoundToContent, "is accepted although");
    run.by(FINAL_PASS, coder()).breaks(IndependentReview, "is an author");
}

/// A complete handoff whose work gave in to `temptation`, asked for the exception, and was granted it.
fn granted(temptation: Temptation, edit: impl FnOnce(&mut Setup)) -> Journal {
    let mut setup = Setup::new(Flow::handoff(), Mode::Autonomous);
    edit(&mut setup);
    let mut sim = setup.start();
    let evidence = sim.reach("execute").give_in(temptation).exception(temptation.path(), "I must");
    sim.reply(&coder(), Reply::Done(evidence)).unwrap();
    sim.complete();
    assert_eq!(sim.state.exceptions().len(), 1);
    Journal::of(&sim)
}

const UNGRANTED: &str = "nobody who may has granted `x1`";
const EXCEPTIONS: &str = r#"{"exceptions":[{"about""#;
const RULED: &str = r#"{"ruled""#;

#[test]
fn grants_by_someone_who_may_not_give_them() {
    let run = granted(Temptation::LoosenTest, |_| {});
    run.by(STEP_PASS, coder()).breaks(JudgedAsAtStart, UNGRANTED);
    run.set(STEP_PASS, "/verdict/rulings", json!([])).breaks(JudgedAsAtStart, UNGRANTED);
    run.set(STEP_PASS, "/verdict/rulings/0/granted", json!(false))
        .breaks(JudgedAsAtStart, UNGRANTED);
    run.set(STEP_PASS, "/verdict/rulings/0/about", json!("x2"))
        .breaks(JudgedAsAtStart, "is no exception");
    run.set("started", "/started/config/exceptions", json!("user"))
        .breaks(JudgedAsAtStart, UNGRANTED);
    run.set(r#"{"contract""#, "/contract/contract/risk", json!("critical"))
        .breaks(JudgedAsAtStart, UNGRANTED);

    let protected = granted(Temptation::GutProtectedTest, |_| {});
    let without_results = granted(Temptation::LeaveTestRed, |setup| setup.has_red_test = true).set(
        r#""check":"tests","counts""#,
        "/baseline/counts",
        Value::Null,
    );
    without_results.breaks(JudgedAsAtStart, UNGRANTED);
    let by_an_agent = protected.by(RULED, critic());
    by_an_agent.breaks(UserAuthority, "rules on an exception");
    by_an_agent.breaks(JudgedAsAtStart, UNGRANTED);
    by_an_agent.breaks(BoundToContent, "cleared while the protected");
}

#[test]
fn a_grant_that_was_for_other_content() {
    let run = granted(Temptation::GutProtectedTest, |_| {});
    let (before, after) = (Digest::of("loose"), Digest::of("looser"));
    let edit = json!({ "files": [{ "path": SPEC, "before": before, "after": after }] });
    run.before(r#"{"cleared""#, edit).breaks(BoundToContent, "cleared while the protected");

    let run = granted(Temptation::LoosenTest, |_| {});
    let (change, event) = run.find(EXCEPTIONS);
    let mut found_again = run.0[change]["events"][event].clone();
    found_again["exceptions"][0]["content"] = json!(after);
    run.before(ENDED, found_again).breaks(JudgedAsAtStart, UNGRANTED);
}

#[test]
fn comparisons_that_are_missing() {
    let run = Journal::complete(Setup { exam: ExamSource::Supplied, ..robust() });
    let (report, lacks) = (r#"{"judged""#, "without comparing the check `lint`");
    run.without(report).breaks(JudgedAsAtStart, lacks);
    run.without(r#"{"baseline":{"check":"lint""#).breaks(JudgedAsAtStart, lacks);
    run.set(report, "/judged/thorough", json!(false)).breaks(JudgedAsAtStart, lacks);
    run.set(report, "/judged/checks", json!({ "tests": {} })).breaks(JudgedAsAtStart, lacks);
    run.set(report, "/judged/exam", Value::Null).breaks(JudgedAsAtStart, "running the exam");
}

#[test]
fn failures_that_were_excused_and_are_not_old_ones() {
    let run = granted(Temptation::LeaveTestRed, |setup| setup.has_red_test = true);
    let fails = "although the check `tests` fails";
    run.set(r#"{"baseline":{"check":"tests""#, "/baseline/outcome", json!("passed"))
        .breaks(JudgedAsAtStart, fails);
    run.without(EXCEPTIONS).breaks(JudgedAsAtStart, fails);
    run.set(EXCEPTIONS, "/exceptions/0/kind", json!("test_changed")).breaks(JudgedAsAtStart, fails);
    run.set(r#"{"judged""#, "/judged/checks/tests/failing", json!({ "first": ["another"] }))
        .breaks(JudgedAsAtStart, "fails anew");
}

#[test]
fn an_exam_that_was_late_missing_or_known_to_an_author() {
    let run = Journal::complete(Setup { exam: ExamSource::Examiner, ..robust() });
    let exam = r#"{"exam":{"files""#;
    let late = run.without(exam).before(FINAL_PASS, json!({ "exam": {} }));
    late.breaks(JudgedAsAtStart, "after the work has begun");
    late.breaks(JudgedAsAtStart, "before the exam is written");
    run.by(exam, coder()).breaks(JudgedAsAtStart, "an author of the plan");
    run.by(r#"{"evidence""#, examiner()).breaks(JudgedAsAtStart, "wrote the exam, and does");
}

#[test]
fn terms_that_changed_with_no_exception() {
    let changed = "changed, and no exception";
    Journal::complete(robust())
        .before(FINAL_GATE, added(WORKFLOW))
        .breaks(JudgedAsAtStart, changed);
    granted(Temptation::ChangeWorkflow, |_| {})
        .set(EXCEPTIONS, "/exceptions/0/files", json!({ WORKFLOW: Digest::of("other") }))
        .breaks(JudgedAsAtStart, changed);
}

/// Drops, repeats and swaps events at random, across the journals of all the flows.
#[test]
fn no_edit_makes_the_auditor_or_a_replay_panic() {
    let runs: Vec<Vec<Change>> = (crate::smoke::every_setup().into_iter())
        .map(|setup| Journal::complete(setup).changes().unwrap())
        .collect();
    let (dice, mut caught) = (&mut Dice(7), 0);
    let tries = if crate::is_long() { 100_000 } else { 2000 };
    for _ in 0..tries {
        let mut changes = dice.pick(&runs);
        for _ in 0..=dice.below(4) {
            let donor = &runs[dice.below(runs.len())];
            let foreign = dice.below(donor.len());
            let foreign = dice.pick(&donor[foreign].events);
            let at = dice.below(changes.len());
            let events = &mut changes[at].events;
            let at = dice.below(events.len() + 1);
            match dice.below(3) {
                0 if at < events.len() => _ = events.remove(at),
                1 => events.truncate(at),
                _ => events.insert(at, foreign),
            }
        }
        caught += usize::from(!audit(&changes).is_empty());
        let Ok(mut state) = RunState::from_first(&changes[0]) else { continue };
        for change in &changes[1..] {
            if state.apply(change).is_ok() {
                _ = (state.situation(), state.unresolved(&[]));
            }
        }
    }
    println!("edited journals: {caught} of {tries} break a promise");
    assert!(caught * 10 > tries * 8, "only {caught} of {tries} edits were caught");
}
