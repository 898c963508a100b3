//! The arithmetic of budgets and counters.

use countersign_budget::Charge::{Grant, Reset, Spend};
use countersign_budget::Counter::{self, *};
use countersign_budget::{Budgets, Charge, Counters};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

fn counter() -> impl Strategy<Value = Counter> {
    select(Counter::ALL.to_vec())
}

fn budgets() -> impl Strategy<Value = Budgets> {
    vec((counter(), 0..6_u32), 0..8).prop_map(|set| {
        set.into_iter().fold(Budgets::default(), |all, (c, limit)| all.with(c, limit))
    })
}

fn charges() -> impl Strategy<Value = Vec<Charge>> {
    let charge = prop_oneof![6 => counter().prop_map(Spend), 1 => counter().prop_map(Grant), 1 => counter().prop_map(Reset)];
    vec(charge, 0..60)
}

fn after(charges: &[Charge], budgets: &Budgets) -> Counters {
    let mut counters = Counters::default();
    charges.iter().for_each(|charge| counters.apply(*charge, budgets));
    counters
}

/// How often an edge that guards and spends `counter` can still be taken, up to 100.
fn passes(mut counters: Counters, counter: Counter, budgets: &Budgets) -> u32 {
    let pass = |_: &u32| {
        let open = counters.has_room(counter, budgets);
        counters.apply(Spend(counter), budgets);
        open
    };
    (0..100).take_while(pass).count() as u32
}

#[test]
fn each_counter_has_its_name_budget_default_and_scope() {
    let table = [
        (PlanRounds, "plan_rounds", "max_review_rounds", 5, 4, false),
        (FinalRounds, "final_rounds", "max_review_rounds", 5, 4, false),
        (Retries, "retries", "max_retries", 3, 3, false),
        (EvidenceRepairs, "evidence_repairs", "max_evidence_repairs", 5, 5, false),
        (Replans, "replans", "max_replans", 5, 5, true),
        (Extensions, "extensions", "max_extensions", 3, 3, true),
    ];
    assert_eq!(table.map(|row| row.0), Counter::ALL);
    let none = Budgets::default();
    for (counter, name, budget, limit, allowed, run_wide) in table {
        assert_eq!((counter.to_string(), json!(counter)), (name.to_owned(), json!(name)));
        assert_eq!((counter.budget_name(), counter.is_run_wide()), (budget, run_wide));
        assert_eq!(
            (none.limit(counter), passes(Counters::default(), counter, &none)),
            (limit, allowed)
        );
        assert_eq!(json!(none.with(counter, 9)), json!({ budget: 9 }));
        assert_eq!(json!(none.pinned())[budget], limit);
    }
    assert!(serde_json::from_value::<Budgets>(json!({ "max_retry": 1 })).is_err());
}

#[test]
fn a_grant_buys_one_repair_even_where_the_budget_allows_none() {
    let budgets = Budgets::default().with(Retries, 0);
    let granted = after(&[Grant(Retries), Grant(Retries)], &budgets);
    assert_eq!(passes(granted, Retries, &budgets), 1);
    assert_eq!((granted.spent(Retries), granted.left(Retries, &budgets)), (0, 1));
}

#[test]
fn the_largest_budget_overflows_nothing() {
    let budgets = Budgets::default().with(Retries, u32::MAX);
    let counters = after(&[Spend(Retries), Grant(Retries)], &budgets);
    assert_eq!(counters.left(Retries, &budgets), u32::MAX - 1);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn spending_counts_one_and_what_is_left_is_the_rest(budgets in budgets(), counter in counter(), n in 0..9_u32) {
        let counters = after(&vec![Spend(counter); n as usize], &budgets);
        prop_assert_eq!(counters.spent(counter), n);
        prop_assert_eq!(counters.left(counter, &budgets), budgets.limit(counter).saturating_sub(n));
        prop_assert_eq!(passes(counters, counter, &budgets), budgets.allowance(counter).saturating_sub(n));
    }

    #[test]
    fn nothing_refills_a_run_wide_counter(budgets in budgets(), charges in charges()) {
        for counter in [Replans, Extensions] {
            let spends = charges.iter().filter(|charge| **charge == Spend(counter)).count() as u32;
            let counters = after(&charges, &budgets);
            prop_assert_eq!(counters.spent(counter), spends);
            prop_assert_eq!(counters.has_room(counter, &budgets), spends < budgets.limit(counter));
        }
    }

    #[test]
    fn a_grant_makes_room_for_one_and_a_reset_for_all(budgets in budgets(), charges in charges()) {
        for counter in [PlanRounds, FinalRounds, Retries, EvidenceRepairs] {
            let room = |more: &[Charge]| passes(after(&[&charges, more].concat(), &budgets), counter, &budgets);
            prop_assert_eq!(room(&[Grant(counter)]), room(&[]).max(1));
            prop_assert_eq!(room(&[Grant(counter); 3]), room(&[]).max(1));
            prop_assert_eq!(room(&[Reset(counter)]), budgets.allowance(counter));
        }
    }

    #[test]
    fn a_charge_touches_only_its_own_counter(budgets in budgets(), charges in charges(), counter in counter()) {
        let own = [Spend(counter), Grant(counter), Reset(counter)];
        let alone: Vec<Charge> = charges.iter().copied().filter(|charge| own.contains(charge)).collect();
        prop_assert_eq!(after(&charges, &budgets).spent(counter), after(&alone, &budgets).spent(counter));
    }

    #[test]
    fn the_first_budget_that_is_set_wins(first in budgets(), second in budgets(), counter in counter()) {
        let is_set = json!(first).get(counter.budget_name()).is_some();
        prop_assert_eq!(first.or(second).limit(counter), if is_set { first } else { second }.limit(counter));
    }

    #[test]
    fn pinned_budgets_keep_their_limits_and_take_no_others(budgets in budgets(), other in budgets(), counter in counter()) {
        prop_assert_eq!(budgets.pinned().limit(counter), budgets.limit(counter));
        prop_assert_eq!(budgets.pinned().or(other), budgets.pinned());
        prop_assert_eq!(serde_json::from_value::<Budgets>(json!(budgets)).unwrap(), budgets);
    }
}

#[test]
fn each_setter_sets_the_key_of_its_name_and_keeps_the_others() {
    let budgets = Budgets::default().max_review_rounds(1).max_retries(2);
    let budgets = budgets.max_evidence_repairs(3).max_replans(4).max_extensions(5);
    let expected = json!({
        "max_review_rounds": 1,
        "max_retries": 2,
        "max_evidence_repairs": 3,
        "max_replans": 4,
        "max_extensions": 5,
    });
    assert_eq!(json!(budgets), expected);
}
