use countersign_budget::{Budgets, Counter};
use countersign_graph::Flow;

use crate::fields::ring;
use crate::model::most_calls;
use crate::support::File;

/// Review rounds, retries, evidence repairs, replans and extensions.
pub fn budgets(limits: [u32; 5]) -> Budgets {
    let counters = Counter::ALL[1..].iter();
    counters.zip(limits).fold(Budgets::default(), |all, (counter, limit)| all.with(*counter, limit))
}

#[test]
fn no_run_of_a_built_in_flow_exceeds_its_bound_and_the_longest_comes_near() {
    let mut ratios = Vec::new();
    for name in Flow::BUILT_IN {
        let flow = Flow::built_in(name).unwrap();
        for (steps, limits) in [
            (1, [0, 0, 0, 0, 0]),
            (3, [1, 1, 0, 0, 0]),
            (2, [2, 0, 1, 1, 1]),
            (2, [1, 1, 1, 0, 2]),
            (3, [3, 2, 1, 1, 1]),
            (2, [5, 3, 5, 5, 3]),
        ] {
            let bound = flow.most_agent_calls(steps, &budgets(limits));
            let exact = most_calls(&flow, steps, budgets(limits));
            println!("{name}, {steps} steps, {limits:?}: bound {}, exact {exact}", bound.calls);
            assert!(exact <= bound.calls, "{name} {limits:?}: {bound}, but a run makes {exact}");
            ratios.push(bound.calls as f64 / exact as f64);
            assert!(!bound.between_waits);
            assert_eq!(bound.besides_control, *name == "managed");
        }
    }
    ratios.sort_by(f64::total_cmp);
    let (median, worst) = (ratios[ratios.len() / 2], ratios[ratios.len() - 1]);
    println!("built-in flows: bound / exact: median {median:.2}, worst {worst:.2}");
    assert!(worst <= 2.0);
}

#[test]
fn simple_flows_have_their_exact_bound() {
    let none = Budgets::default();
    // The intake, the job and the review.
    assert_eq!(Flow::mirrored().most_agent_calls(9, &none).to_string(), "at most 3 agent calls");
    assert_eq!(ring(10).sound().most_agent_calls(1, &none).calls, 3 + 10 * 4);
    // The intake, the plan and its review, two calls for each step, the final review and the delivery.
    assert_eq!(most_calls(&Flow::robust_task(), 3, budgets([0; 5])), 3 + 2 * 3 + 2);
}

#[test]
fn the_flows_own_limits_apply_where_the_caller_sets_none() {
    let calls = |steps, budgets| Flow::task_breakdown().most_agent_calls(steps, &budgets).calls;
    let none = Budgets::default();
    assert_eq!(calls(5, none), calls(5, none.with(Counter::Retries, 2)));
    assert!(calls(5, none) < calls(5, none.with(Counter::Retries, 3)));
    // 32 items, and one more for each of the 5 replans.
    assert!(calls(36, none) < calls(37, none));
    assert_eq!(calls(37, none), calls(2000, none));
}

#[test]
fn an_examiner_adds_one_call_unless_the_work_is_a_detached_job() {
    for name in Flow::BUILT_IN {
        let (flow, none) = (Flow::built_in(name).unwrap(), Budgets::default());
        let added = flow.most_agent_calls_with_examiner(3, &none).calls
            - flow.most_agent_calls(3, &none).calls;
        assert_eq!(added, u64::from(*name != "mirrored"), "{name}");
    }
}

#[test]
fn the_bound_saturates() {
    let bound = Flow::task_breakdown().most_agent_calls(usize::MAX, &budgets([u32::MAX; 5]));
    assert_eq!((bound.calls, bound.between_waits), (u64::MAX, false));
    assert_eq!(bound.to_string(), "too many agent calls to count");
}

#[test]
fn only_a_wait_that_can_repeat_makes_the_bound_partial() {
    let waiting = |after_timeout: &str| {
        let wait = format!(
            "activity = 'wait'\ninstruction = 'CI'\ntimeout = '1h'\n\
             edges = [{{ on = 'green', to = 'job' }}, {{ on = 'timeout', to = '{after_timeout}' }}]"
        );
        let file =
            File::of("mirrored").edit("to = \"job\"", "to = \"wait\"").node("wait", "job", &wait);
        file.sound().most_agent_calls(1, &Budgets::default()).to_string()
    };
    assert_eq!(waiting("job"), "at most 3 agent calls");
    assert_eq!(waiting("wait"), "at most 2 agent calls between a user's moves or outside waits");
}
