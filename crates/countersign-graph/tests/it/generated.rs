//! Whatever validation accepts keeps its promises in the model, and nothing makes it panic.

use std::cell::RefCell;

use countersign_budget::Counter;
use countersign_contract::{Limits, Mode};
use countersign_graph::{Activity, CursorMove, Flow, FlowSpec};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};

use crate::bound::budgets;
use crate::model::{can_cheat, most_calls};
use crate::support::{File, runner};

/// Holds a flow that validation accepts to the model, and returns its bound over its exact figure.
fn hold_to_model(flow: &Flow, steps: usize, limits: [u32; 5]) -> Option<f64> {
    let bound = flow.most_agent_calls(steps, &budgets(limits));
    flow.validate(&Limits::default()).ok()?;
    let exact = most_calls(flow, steps, budgets(limits));
    assert!(exact <= bound.calls && bound.calls < u64::MAX, "{bound}, but a run makes {exact}");
    assert!(Mode::ALL.iter().all(|mode| !can_cheat(flow, *mode)), "a path skips a gate");
    Some(bound.calls as f64 / exact as f64)
}

/// Prints how tight the bounds were, and makes sure that both verdicts were common.
fn summarise(what: &str, ratios: Vec<Option<f64>>) {
    let mut sound: Vec<f64> = ratios.iter().flatten().copied().collect();
    sound.sort_by(f64::total_cmp);
    let (accepted, all) = (sound.len(), ratios.len());
    assert!(accepted * 10 > all && accepted * 10 < all * 9, "{accepted} of {all} were accepted");
    let (median, worst) = (sound[accepted / 2], sound[accepted - 1]);
    println!(
        "{what}: {accepted} of {all} sound; bound / exact: median {median:.2}, worst {worst:.2}"
    );
}

#[test]
fn random_loops_that_are_accepted_end_within_their_bound() {
    let some = |most| subsequence(vec!["retries", "plan_rounds", "replans"], 0..=most);
    let refill =
        || prop_oneof![5 => Just(vec![]), 1 => subsequence(vec!["retries", "plan_rounds"], 1)];
    let edge = (0..4_usize, some(2), some(2), any::<bool>(), refill(), refill());
    let ratios = RefCell::new(Vec::new());
    let cases = (vec(vec(edge, 0..=2), 4), [0..4_u32, 0..3, 0..1, 0..3, 0..1]);
    let result = runner(600).run(&cases, |(nodes, limits)| {
        let mut file = File::of("mirrored").edit("to = \"job\"", "to = \"q0\"");
        for (at, edges) in nodes.iter().enumerate() {
            let onward = if at == 3 { "job".to_owned() } else { format!("q{}", at + 1) };
            let mut text = "activity = 'ask'\nrole = 'planner'\ninstruction = '?'\nedges = [".to_owned();
            for (exit, (to, guard, spend, paired, grant, reset)) in edges.iter().enumerate() {
                let spend = if *paired { guard } else { spend };
                text += &format!(
                    "{{ on = 'e{exit}', to = 'q{to}', guard = {guard:?}, spend = {spend:?}, grant = {grant:?}, reset = {reset:?} }},"
                );
                if !guard.is_empty() {
                    text += &format!("{{ on = 'e{exit}', to = '{onward}' }},");
                }
            }
            file = file.node(&format!("q{at}"), "job", &format!("{text} {{ on = 'on', to = '{onward}' }}]"));
        }
        let flow = Flow::parse(&file.0, &Limits::default());
        let about_loops = |p: &countersign_contract::Problem| p.message.contains(" loop");
        prop_assert!(flow.as_ref().err().is_none_or(|refusal| refusal.problems.iter().all(about_loops)));
        ratios.borrow_mut().push(flow.ok().and_then(|flow| hold_to_model(&flow, 1, limits)));
        Ok(())
    });
    result.unwrap();
    summarise("random loops", ratios.into_inner());
}

/// Changes one thing of a flow, and leaves no fault of mere wording behind.
fn mutate(spec: &mut FlowSpec, (kind, node, edge, other): (u8, Index, Index, Index)) {
    let (target, counter) = (other.get(&spec.nodes).id.clone(), *other.get(&Counter::ALL));
    spec.nodes.iter_mut().for_each(|node| node.until = Some("later".into()));
    let node = node.get_mut(&mut spec.nodes);
    if kind == 9 {
        node.activity = *other.get(Activity::ALL);
    }
    if node.edges.is_empty() {
        return;
    }
    let edge = edge.get_mut(&mut node.edges);
    edge.label = Some("why".into());
    match kind {
        0..=2 => edge.to = target,
        3 => edge.guard.clear(),
        4 => edge.spend.clear(),
        5 => edge.reset.push(counter),
        6 => edge.grant.push(counter),
        7 => edge.cursor = None,
        _ => edge.cursor = Some(*other.get(CursorMove::ALL)),
    }
}

#[test]
fn changed_built_in_flows_that_are_accepted_keep_their_gates_and_their_bound() {
    let change = (0..10_u8, any::<Index>(), any::<Index>(), any::<Index>());
    let cases = (select(Flow::BUILT_IN), vec(change, 1..=2), [0..3_u32, 0..2, 0..2, 0..2, 0..2]);
    let ratios = RefCell::new(Vec::new());
    let result = runner(800).run(&cases, |(name, changes, limits)| {
        let mut spec = Flow::built_in(name).unwrap().spec().clone();
        changes.into_iter().for_each(|change| mutate(&mut spec, change));
        ratios.borrow_mut().push(hold_to_model(&Flow::unvalidated(spec).unwrap(), 2, limits));
        Ok(())
    });
    result.unwrap();
    summarise("changed built-in flows", ratios.into_inner());
}

#[test]
fn misspelling_any_one_name_that_a_flow_refers_to_is_one_problem_on_that_line() {
    let fields = ["to", "on", "stage", "activity", "subject", "guard", "spend", "cursor"];
    let mut tried = 0;
    for name in ["task-breakdown", "handoff"] {
        let source = File::of(name).0;
        for (at, opening) in source.match_indices(" = \"") {
            let field = source[..at].rsplit([' ', '\n']).next().unwrap();
            // A decision's options are the author's to name.
            let activity = source[..at].rsplit("activity = ").next().unwrap();
            if fields.contains(&field) && !(field == "on" && activity.starts_with("\"decide")) {
                let mut slip = source.clone();
                slip.insert(at + opening.len() + 2, 'x');
                let lines: Vec<_> =
                    File(slip).problems().into_iter().map(|p| (p.line, p.message)).collect();
                let line = Some(source[..at].lines().count());
                assert!(
                    matches!(&lines[..], [(only, _)] if *only == line),
                    "{name} {line:?}: {lines:#?}"
                );
                tried += 1;
            }
        }
    }
    assert!(tried > 300, "{tried}");
}

#[test]
fn a_file_with_lines_lost_or_words_garbled_is_read_or_refused_with_hints() {
    let cases = (select(Flow::BUILT_IN), vec((any::<Index>(), any::<Option<Index>>()), 1..4));
    let result = runner(300).run(&cases, |(name, slips)| {
        let mut lines: Vec<String> = File::of(name).0.lines().map(str::to_owned).collect();
        for (line, word) in slips {
            let line = line.get_mut(&mut lines);
            let quotes: Vec<usize> =
                line.match_indices('"').map(|(at, _)| at + 1).step_by(2).collect();
            match word.filter(|_| !quotes.is_empty()) {
                Some(word) => line.insert_str(*word.get(&quotes), "zzz"),
                None => line.clear(),
            }
        }
        for problem in File(lines.join("\n")).problems() {
            prop_assert!(!problem.hint.is_empty() && !problem.message.is_empty(), "{}", problem);
        }
        Ok(())
    });
    result.unwrap();
}
