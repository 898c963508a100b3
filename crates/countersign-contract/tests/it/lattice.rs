use countersign_contract::{Role, Status};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

const ORDER: [&str; 7] = [
    "BLOCKED",
    "REJECTED",
    "IN_PROGRESS",
    "READY_FOR_VERIFICATION",
    "PARTIALLY_VERIFIED",
    "VERIFIED",
    "ACCEPTED_FOR_HANDOFF",
];

/// Who may move from a row's status to a column's: e(x)ecutor, (r)eviewer, (c)oordinator, (u)ser, (e)ngine.
const TABLE: &str = "
               blocked  rejected  progress  ready  partial  verified  accepted
    blocked    -        -         cue       -      -        -         -
    rejected   xcue     -         x         -      -        -         -
    progress   xcue     -         -         xe     -        -         -
    ready      rcue     re        e         -      re       re        -
    partial    xcue     -         x         -      -        -         -
    verified   -        cu        e         -      e        -         cue
    accepted   -        e         e         -      e        -         -";

#[test]
fn every_move_of_every_role_is_as_the_table_says() {
    let roles = [
        ('p', Role::Planner),
        ('x', Role::Executor),
        ('r', Role::Reviewer),
        ('c', Role::Coordinator),
        ('u', Role::User),
        ('e', Role::Engine),
        ('m', Role::Examiner),
    ];
    let statuses = ORDER.map(|word| word.parse::<Status>().unwrap());
    let mut tried = 0;
    for (row, from) in TABLE.lines().skip(2).zip(statuses) {
        for (cell, to) in row.split_whitespace().skip(1).zip(statuses) {
            for (letter, role) in roles {
                assert_eq!(
                    from.may_move(to, role),
                    cell.contains(letter),
                    "{role}: {from} to {to}"
                );
                tried += 1;
            }
        }
    }
    assert_eq!(tried, Status::ALL.len().pow(2) * Role::ALL.len());
}

#[test]
fn the_order_is_fixed_and_only_its_top_allows_a_handoff() {
    let statuses = ORDER.map(|word| serde_json::from_value::<Status>(word.into()).unwrap());
    assert!(statuses.is_sorted_by(|a, b| a < b));
    assert_eq!(
        statuses.map(Status::allows_handoff),
        [false, false, false, false, false, false, true]
    );
}

fn status() -> impl Strategy<Value = Status> {
    select(Status::ALL)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn meet_obeys_the_lattice_laws(a in status(), b in status(), c in status()) {
        prop_assert_eq!(a.meet(a), a);
        prop_assert_eq!(a.meet(b), b.meet(a));
        prop_assert_eq!(a.meet(b).meet(c), a.meet(b.meet(c)));
        prop_assert_eq!(a.meet(b) == a, a <= b);
        prop_assert_eq!(c <= a.meet(b), c <= a && c <= b);
        prop_assert_eq!(a.meet(Status::Blocked), Status::Blocked);
        prop_assert_eq!(a.meet(Status::AcceptedForHandoff), a);
    }

    #[test]
    fn no_sequence_of_moves_skips_a_rung_or_lets_an_executor_verify(tries in vec((status(), select(Role::ALL)), 0..400)) {
        use Status::*;
        let mut history = vec![(InProgress, Role::Engine)];
        for (next, role) in tries {
            if history[history.len() - 1].0.may_move(next, role) {
                history.push((next, role));
            }
            if let [.., (before, _), (now @ (ReadyForVerification | Verified | AcceptedForHandoff), by)] = history[..] {
                let rungs = [(InProgress, ReadyForVerification), (ReadyForVerification, Verified), (Verified, AcceptedForHandoff)];
                prop_assert!(rungs.contains(&(before, now)));
                prop_assert!(now == ReadyForVerification || by != Role::Executor);
            }
        }
    }
}
