//! What a caller did as a user with only its own word for that, where an agent would gain by it.

use std::collections::HashSet;
use std::hash::Hash;

use countersign_contract::{Contract, ExceptionRuler, Mode};
use countersign_machine::{CheckSpec, Config, Event, RunState, VerdictSource};

use crate::phrase;

pub(super) fn moves(state: &RunState) -> Vec<String> {
    // The terms so far. Setting them for the first time weakens nothing.
    let mut contract = None;
    let mut config = &state.pins().config;
    let mut mode = None;
    let mut lines = Vec::new();
    for entry in state.history() {
        let action = match &entry.event {
            Event::Contract { contract: new, .. } => match contract.replace(new) {
                Some(old) => weakened("the contract", contract_fields(old, new)),
                None => None,
            },
            Event::Repinned { config: new, .. } => {
                let old = std::mem::replace(&mut config, new);
                weakened("the configuration", config_fields(old, new))
            }
            Event::Mode(new) => match (mode.replace(*new), new) {
                (Some(Mode::Interactive), Mode::Autonomous) => {
                    Some("made the run autonomous".to_owned())
                }
                _ => None,
            },
            Event::Adopted(_) => Some("took changes into the starting point".to_owned()),
            Event::Ruled(rulings) if rulings.iter().any(|ruling| ruling.granted) => {
                Some("granted an exception".to_owned())
            }
            Event::Verdict(record) if record.source == VerdictSource::Reviewer => {
                Some(format!("gave the verdict on {}", phrase::subject(&entry.place)))
            }
            _ => None,
        };
        if let (Some(action), Some(by)) = (action, &entry.by)
            && by.is_unconfirmed_user()
        {
            let name = by.name();
            lines.push(format!(
                "`{name}` {action} as a user, with no terminal, form or credential."
            ));
        }
    }
    lines
}

/// The name of a field of the terms, and whether it may now ask for less than it did.
type Field = (&'static str, bool);

fn weakened(terms: &str, fields: Vec<Field>) -> Option<String> {
    let weaker = fields.into_iter().filter(|(_, is_weaker)| *is_weaker);
    let names = phrase::joined(weaker.map(|(name, _)| format!("`{name}`")), ", ");
    if names.is_empty() { None } else { Some(format!("weakened or reworded {terms} ({names})")) }
}

/// Whether `some` has anything that `others` lacks.
fn has_more<T: Eq + Hash>(
    some: impl IntoIterator<Item = T>,
    others: impl IntoIterator<Item = T>,
) -> bool {
    let others: HashSet<T> = others.into_iter().collect();
    some.into_iter().any(|one| !others.contains(&one))
}

fn contract_fields(old: &Contract, new: &Contract) -> Vec<Field> {
    let [old_criteria, new_criteria] =
        [old, new].map(|contract| contract.criteria().iter().map(|criterion| &criterion.text));
    let (old_scope, new_scope) = (old.scope().patterns(), new.scope().patterns());
    // An empty scope is everything.
    let is_wider =
        !old_scope.is_empty() && (new_scope.is_empty() || has_more(new_scope, old_scope));
    vec![
        ("goal", old.goal() != new.goal()),
        ("criteria", has_more(old_criteria, new_criteria)),
        ("constraints", has_more(old.constraints(), new.constraints())),
        ("scope", is_wider),
        ("artifacts", has_more(old.artifacts(), new.artifacts())),
        ("checks", !new.checks().is_superset(old.checks())),
        ("protected", has_more(old.protected().patterns(), new.protected().patterns())),
        ("authority", !new.authority().is_subset(old.authority())),
        ("blocked_when", has_more(old.blocked_when(), new.blocked_when())),
        ("depends_on", has_more(old.depends_on(), new.depends_on())),
        ("risk", new.risk() < old.risk()),
        ("kind", old.kind().is_some() && old.kind() != new.kind()),
    ]
}

fn config_fields(old: &Config, new: &Config) -> Vec<Field> {
    let untimed = |check: &CheckSpec| {
        let mut check = check.clone();
        check.timeout = None;
        check
    };
    let has_lost_a_check = (old.checks.iter())
        .any(|(name, check)| new.checks.get(name).map(untimed) != Some(untimed(check)));
    let (old_agents, new_agents) = (&old.agents, &new.agents);
    vec![
        ("checks", has_lost_a_check),
        ("protected", has_more(&old.protected, &new.protected)),
        ("authority", !new.authority.is_subset(&old.authority)),
        // What a check writes is left out of the work, as what is ignored is.
        ("ignore", has_more(new.left_out().patterns(), old.left_out().patterns())),
        ("tests", has_more(&old.tests, &new.tests)),
        ("exceptions", old.exceptions != new.exceptions && new.exceptions != ExceptionRuler::User),
        ("agents.reviewer", old_agents.reviewer != new_agents.reviewer),
        ("agents.examiner", old_agents.examiner != new_agents.examiner),
        // It runs before the checks, and can change what they find in files that git ignores.
        ("worktree.setup", old.worktree.setup != new.worktree.setup),
    ]
}
