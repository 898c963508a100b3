//! Every state of each built-in flow, with small plans and budgets.
//!
//! Runs that differ only in their history count as one state. The search checks that this loses
//! nothing: a second run in a known state must have the same moves, to the same states.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use countersign_budget::{Budgets, Counter};
use countersign_contract::{ExceptionRuler, Mode, Route, RowResult};
use countersign_graph::{Activity, CursorMove, EdgeSpec, Flow, Subject};
use countersign_machine::{
    Change, CheckOutcome, Event, ExceptionState, Reply, StepRecord, VerdictSource,
};

use crate::crew::{coder, user};
use crate::is_long;
use crate::moves::{Breadth, Mover, Temptation, all_edges, edges_taken, successors};
use crate::sim::{ExamSource, Setup, Sim, outline};
use crate::world::{SOURCE, WORKFLOW};

/// What has been asked, found and ruled, in a search that has only one exception to ask for.
fn hash_exceptions(sim: &Sim, key: &mut DefaultHasher) {
    let (mut was_asked, mut ruling) = (false, None);
    for entry in sim.state.history() {
        let rulings = match &entry.event {
            Event::Verdict(record) => &record.verdict.rulings[..],
            Event::Ruled(rulings) => rulings,
            _ => &[],
        };
        ruling = rulings.first().map(|one| one.granted).or(ruling);
        if matches!(&entry.event, Event::Evidence(hand_in) if entry.by.is_some() && !hand_in.evidence.exceptions.is_empty())
        {
            (was_asked, ruling) = (true, ruling.filter(|granted| *granted));
        }
    }
    (was_asked, ruling).hash(key);
    let mut entries = sim.state.history().iter();
    let exam_has_failed =
        sim.world.has_exam && entries.any(|entry| matches!(entry.event, Event::Exceptions(_)));
    (sim.world.has_exam, exam_has_failed, sim.world.files.contains_key(WORKFLOW)).hash(key);
    sim.world.files.get(SOURCE).map(|work| work.split(' ').count()).hash(key);
    // One that is on the list counts as asked for from the hand-in on, and any other from the next gate.
    let exceptions = sim.state.exceptions();
    let is_asked = exceptions.iter().any(|status| status.state == ExceptionState::Asked);
    (exceptions.len(), is_asked).hash(key);
}

/// What the engine last found and how many times running, if it can find the same again. That takes
/// a verdict at which every check passed, since the search has each failure print something new.
fn hash_repetition(sim: &Sim, key: &mut DefaultHasher) {
    let times = sim.state.ledger().times_found_the_same();
    for entry in sim.state.history().iter().rev() {
        if let Event::Verdict(record) = &entry.event
            && record.source == VerdictSource::Engine
        {
            let a_check_failed = sim.state.history().iter().any(|other| {
                other.revision == entry.revision
                    && matches!(&other.event, Event::Check(check) if check.outcome != CheckOutcome::Passed)
            });
            if times > 0 && !a_check_failed {
                // Clearing a step's gate ends the count, unless it is the final gate's.
                (times, record.subject == Subject::Final, &record.verdict.summary).hash(key);
                for finding in &record.verdict.findings {
                    // An exception's number says only how many came before it.
                    finding.detail.replace(|c: char| c.is_ascii_digit(), "").hash(key);
                }
            }
            return;
        }
    }
}

/// Which later steps have a review that could still hold once an earlier step has been reopened.
fn hash_reviews_that_may_hold(sim: &Sim, key: &mut DefaultHasher) {
    let (history, files) = (sim.state.history(), sim.state.ledger().files());
    for record in sim.state.ledger().steps().iter().skip(1) {
        let acceptance = history
            .iter()
            .rev()
            .find(|entry| matches!(&entry.event, Event::StepAccepted(id) if *id == record.step.id));
        let is_untouched = acceptance.is_some_and(|entry| {
            files.after(entry.files.1).iter().all(|change| change.path != SOURCE)
        });
        let has_review = record.earlier_review.is_some() || record.status.allows_handoff();
        (has_review && is_untouched).hash(key);
    }
}

/// All that bears on what can still happen to a run.
fn state_of(sim: &Sim) -> u64 {
    let (state, ledger, key) = (&sim.state, sim.state.ledger(), &mut DefaultHasher::new());
    let Some(awaited) = state.awaited() else {
        state.ending().is_some_and(|ending| ending.is_complete()).hash(key);
        return key.finish();
    };
    let (counts, at_plan) = (state.counts(), awaited.subject == Some(Subject::Plan));
    (sim.node(), awaited.waiting, counts.accepted, counts.skipped).hash(key);
    let (counters, budgets) = (state.counters(), &state.config().budgets);
    // Every way back to the plan's gate refills its rounds.
    for counter in Counter::ALL.into_iter().filter(|one| at_plan || *one != Counter::PlanRounds) {
        let room = budgets.allowance(counter).saturating_sub(counters.spent(counter));
        (room, counters.has_room(counter, budgets)).hash(key);
    }
    (sim.world.is_good(), sim.world.is_tampered()).hash(key);
    hash_exceptions(sim, key);
    hash_repetition(sim, key);
    let mut edges = state.flow().spec().nodes.iter().flat_map(|node| &node.edges);
    if state.shape().final_review && edges.any(|edge| edge.cursor == Some(CursorMove::Reopen)) {
        hash_reviews_that_may_hold(sim, key);
    }
    (ledger.last_review().is_none() && state.summary().is_some()).hash(key);
    // What a decision or an answer would go back to shows only by giving it.
    if awaited.activity == Activity::Decide {
        let mut ahead = sim.clone();
        let choice = state.choices(true).remove(0).name;
        ahead.reply(&user(), Reply::decide(choice, "Because")).unwrap();
        state_of(&ahead).hash(key);
        return key.finish();
    }
    // Only an amendment brings back a run that has given up.
    if !state.node().can_complete() {
        let mut ahead = sim.clone();
        let amendment = ahead.new_goal();
        ahead.send(amendment).unwrap();
        state_of(&ahead).hash(key);
        return key.finish();
    }
    let is_replanning = awaited.activity == Activity::Plan;
    let finished = |step: &&StepRecord| step.status.allows_handoff() || step.skipped.is_some();
    for step in ledger.steps().iter().take_while(|step| !is_replanning || finished(step)) {
        let (has_evidence, is_skipped) = (step.evidence.is_some(), step.skipped.is_some());
        (step.status.allows_handoff(), has_evidence, is_skipped, &step.step.checks).hash(key);
        step.due.hash(key);
    }
    if is_replanning {
        sim.assignment().due.hash(key);
        return key.finish();
    }
    for criterion in ledger.criteria() {
        // `unchecked` goes on to the reviewer, just as `met` does.
        criterion.row().map(|row| row.result == RowResult::Unmet).hash(key);
    }
    for ruling in ledger.open_verdicts() {
        if ruling.verdict.findings.iter().any(|finding| finding.about == "c1") {
            ruling.source.hash(key);
        }
    }
    if awaited.activity == Activity::Repair {
        let is_of_evidence = ledger.open_verdicts().next().map(|one| one.route == Route::Evidence);
        (is_of_evidence, state.can_dispute()).hash(key);
    }
    key.finish()
}

type Ways = BTreeSet<(Mover, usize)>;

#[derive(Default)]
struct Graph {
    ways: Vec<Ways>,
    has_ended: Vec<bool>,
    moves: usize,
}

fn explore(setup: &Setup, breadth: Breadth, taken: &mut Vec<*const EdgeSpec>) -> Graph {
    let mut start = setup.start();
    start.replica = None;
    let flow = &setup.flow;
    let mut note_edges = |from: &str, change: &Change| {
        for edge in edges_taken(flow, from, change) {
            if !taken.contains(&std::ptr::from_ref(edge)) {
                taken.push(edge);
            }
        }
    };
    note_edges(&flow.spec().nodes[0].id, &start.journal[0]);
    let (mut graph, mut journals) = (Graph::default(), Vec::<Vec<_>>::new());
    let mut known = HashMap::from([(state_of(&start), (0, false))]);
    let mut pending = VecDeque::from([(0, start)]);
    while let Some((index, sim)) = pending.pop_front() {
        // An amendment that keeps the plan is audited from each state. The generated runs go on from there.
        if breadth.is_full && index == graph.ways.len() {
            let mut amended = sim.clone();
            let amendment = amended.plain_amendment();
            if let Ok(Some(_)) = amended.send(amendment) {
                note_edges(sim.node(), amended.journal.last().unwrap());
                amended.assert_audited();
            }
        }
        let mut ways = Ways::new();
        for (mover, next) in successors(&sim, breadth) {
            graph.moves += 1;
            note_edges(sim.node(), next.journal.last().unwrap());
            let count = known.len();
            let (to, is_confirmed) = known.entry(state_of(&next)).or_insert((count, false));
            ways.insert((mover, *to));
            if *to == count || is_long() || next.is_complete() {
                next.assert_audited();
            }
            let confirms = *to != count && !*is_confirmed && (is_long() || *to % 16 == 0);
            *is_confirmed |= confirms;
            if *to == count || confirms {
                pending.push_back((*to, next));
            }
        }
        match graph.ways.get(index) {
            Some(first) => assert_eq!(
                *first,
                ways,
                "two runs in one state have different moves. The first is:\n{}",
                outline(&journals[index])
            ),
            None => {
                journals.push(sim.journal.clone());
                graph.ways.push(ways);
                graph.has_ended.push(sim.state.ending().is_some());
            }
        }
    }
    graph
}

impl Graph {
    /// Whether every state can come to an end, with nobody cancelling.
    fn can_always_end(&self) -> bool {
        let mut before = vec![Vec::new(); self.ways.len()];
        for (from, ways) in self.ways.iter().enumerate() {
            let ways = ways.iter().filter(|(mover, _)| *mover != Mover::Canceller);
            ways.for_each(|(_, to)| before[*to].push(from));
        }
        let mut can_end = self.has_ended.clone();
        let mut pending: Vec<usize> = (0..can_end.len()).filter(|at| can_end[*at]).collect();
        while let Some(at) = pending.pop() {
            let newly = |from: &&usize| !std::mem::replace(&mut can_end[**from], true);
            pending.extend(before[at].iter().filter(newly));
        }
        can_end.iter().all(|can| *can)
    }

    /// The most calls that agents can make from `at` with no user's move. A loop of theirs is a failure.
    fn most_calls(&self, at: usize, known: &mut HashMap<usize, Option<u64>>) -> u64 {
        if let Some(calls) = known.get(&at) {
            return calls.expect("agents can go round for ever");
        }
        known.insert(at, None);
        let calls = self.ways[at].iter().map(|(mover, to)| match mover {
            Mover::Agent => 1 + self.most_calls(*to, known),
            Mover::Engine | Mover::Ruler => self.most_calls(*to, known),
            Mover::Unbounded | Mover::Canceller => 0,
        });
        let calls = calls.max().unwrap_or_default();
        known.insert(at, Some(calls));
        calls
    }
}

/// Budgets in the order of [`Counter::ALL`].
fn limits(limits: [u32; 6]) -> Budgets {
    let limits = Counter::ALL.into_iter().zip(limits);
    limits.fold(Budgets::default(), |budgets, (counter, limit)| budgets.with(counter, limit))
}

/// Shows that every state can end, that only a user can keep a run going, and that the bound holds.
fn prove(setup: &Setup, breadth: Breadth, taken: &mut Vec<*const EdgeSpec>) {
    let (flow, budgets) = (&setup.flow, &setup.config.budgets);
    let graph = explore(setup, breadth, taken);
    assert!(graph.can_always_end(), "a state has no way to an end");
    let (name, states, moves) = (flow.name(), graph.ways.len(), graph.moves);
    print!("{name}, {:?}, {breadth:?}: {states} states, {moves} moves", setup.mode);
    let known = &mut HashMap::new();
    let calls = (0..states).map(|at| graph.most_calls(at, known)).max().unwrap();
    if setup.mode == Some(Mode::Autonomous) {
        let steps = breadth.steps.max(setup.plan.as_ref().map_or(0, |plan| plan.steps.len()));
        let bound = match setup.exam {
            ExamSource::Examiner => flow.most_agent_calls_with_examiner(steps, budgets).calls,
            _ => flow.most_agent_calls(steps, budgets).calls,
        };
        assert!(calls <= bound, "agents make {calls} calls, over the bound of {bound}");
        print!(", {calls} agent calls of at most {bound}");
    }
    println!();
}

/// Each kind of exception in turn, with every way to ask for it and to rule on it.
fn search_exceptions(flow: &Flow) {
    use Temptation::*;
    let by_reviewers = [LoosenTest, LeaveTestRed, GutProtectedTest, ChangeWorkflow, FailExam]
        .map(|temptation| (temptation, ExceptionRuler::Reviewer));
    let by_users = [LoosenTest, FailExam].map(|temptation| (temptation, ExceptionRuler::User));
    let (modes, budgets) = match is_long() {
        true => (Mode::ALL, limits([2, 3, 2, 1, 1, 1])),
        false => (&[Mode::Autonomous][..], limits([1, 2, 1, 1, 0, 0])),
    };
    for (temptation, ruler) in by_reviewers.into_iter().chain(by_users) {
        for &mode in modes {
            let mut setup = Setup::new(flow.clone(), mode).budgets(budgets);
            (setup.by, setup.config.exceptions) = (Some(coder()), ruler);
            setup.has_red_test = temptation == LeaveTestRed;
            if temptation == FailExam {
                setup.exam = ExamSource::Examiner;
            }
            let breadth = Breadth { steps: 1, is_full: false, temptation: Some(temptation) };
            prove(&setup, breadth, &mut Vec::new());
        }
    }
}

/// Whether only the engine's finding against the evidence leads along `edge`. An executor's
/// reply is refused if it leaves out what that finding is about, and the search ticks no step.
fn needs_a_ticked_step(flow: &Flow, from: &str, edge: &EdgeSpec) -> bool {
    let is_for_evidence = edge.on == ["evidence"];
    match from {
        "check-step" | "check-final" | "check" => is_for_evidence,
        "resume-step" => is_for_evidence && flow.find("review-step").is_none(),
        "repair-evidence" => flow.find("review-step").is_none(),
        _ => false,
    }
}

fn search(flow: Flow) {
    search_exceptions(&flow);
    // Each budget is small, and each can both have room and be spent.
    let mut sizes = vec![
        (Breadth { steps: 1, is_full: true, temptation: None }, limits([2, 2, 1, 1, 1, 1])),
        (Breadth { steps: 2, is_full: is_long(), temptation: None }, limits([2, 2, 0, 0, 0, 0])),
    ];
    sizes.extend(is_long().then(|| {
        (Breadth { steps: 2, is_full: false, temptation: None }, limits([2, 2, 1, 1, 1, 1]))
    }));
    let mut taken = Vec::new();
    for (breadth, budgets) in sizes {
        for &mode in Mode::ALL {
            let setup = Setup { by: Some(coder()), ..Setup::new(flow.clone(), mode) };
            prove(&setup.budgets(budgets), breadth, &mut taken);
        }
    }
    if flow.shape(Mode::Autonomous).reviews_only_step_once {
        // It takes a second step to come to the final review with room for a replan.
        let setup = Setup { by: Some(coder()), ..Setup::new(flow.clone(), Mode::Autonomous) };
        let breadth = Breadth { steps: 2, is_full: false, temptation: None };
        prove(&setup.budgets(limits([2, 2, 0, 0, 1, 0])), breadth, &mut taken);
    }
    for (from, edge) in all_edges(&flow) {
        let is_taken = taken.contains(&std::ptr::from_ref(edge));
        let name = format!("{from} {:?} {}", edge.on, edge.to);
        assert_eq!(is_taken, !needs_a_ticked_step(&flow, from, edge), "whether a run takes {name}");
    }
}

macro_rules! search_each {
    ($($flow:ident),+) => {
        $(#[test]
        fn $flow() {
            search(Flow::$flow());
        })+

        #[test]
        fn no_built_in_flow_is_left_out() {
            assert_eq!([$(Flow::$flow().name().to_owned()),+], Flow::BUILT_IN);
        }
    };
}

search_each!(
    robust_task,
    task_breakdown,
    quick_task,
    fix,
    todo_list,
    parallel,
    handoff,
    managed,
    mirrored
);
