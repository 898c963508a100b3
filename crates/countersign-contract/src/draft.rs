use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::criteria::{name_criteria, retired_ids};
use crate::{
    Authority, CheckName, Contract, Criterion, CriterionId, ErrorCode, Globs, Kind, Problems, Risk,
    RunId, choose_from, relative_path,
};

/// A contract as someone writes it. Only the goal and the criteria are needed, and intake asks for
/// them if a run starts without.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ContractDraft {
    /// What the task is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    /// What must be true at the end. A bare text gets the id `c1`, `c2`, and so on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub criteria: Option<Vec<CriterionDraft>>,
    /// Rules that the work must keep to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constraints: Option<Vec<String>>,
    /// Patterns for where changes are expected. Default: the whole work folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<String>>,
    /// Paths that must exist at the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifacts: Option<Vec<String>>,
    /// Names of the checks that must pass. Default: every configured check.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<Vec<CheckName>>,
    /// Patterns for files that must not change, on top of the configured ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protected: Option<Vec<String>>,
    /// The side effects that the run may cause. Default: the configured ones, or none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authority: Option<Vec<Authority>>,
    /// Conditions under which the executor should report that it is blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_when: Option<Vec<String>>,
    /// Runs that must be accepted for handoff first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depends_on: Option<Vec<RunId>>,
    /// How much independence a review needs. Default: `normal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk: Option<Risk>,
    /// The kind of work, which adds the evidence that such work needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
}

/// A criterion as someone writes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum CriterionDraft {
    /// What must be true. The engine gives it an id.
    Text(String),
    /// A criterion with an id of the writer's choosing.
    Named {
        /// Its name.
        id: CriterionId,
        /// What must be true.
        text: String,
    },
}

/// What the owner set for every run, which a contract starts from.
#[derive(Debug, Clone, Default)]
pub struct Defaults {
    /// The checks that exist.
    pub known_checks: BTreeSet<CheckName>,
    /// The checks that a contract gets unless it names its own.
    pub checks: BTreeSet<CheckName>,
    /// Patterns that every contract protects.
    pub protected: Vec<String>,
    /// The authority that a contract gets unless it names its own.
    pub authority: BTreeSet<Authority>,
    /// The risk of a contract that names none.
    pub risk: Risk,
    /// The most criteria.
    pub most_criteria: usize,
}

/// Who wrote a contract, which decides whether it may loosen the [`Defaults`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    /// The owner or a user, who may.
    Owner,
    /// An agent, which can only tighten them.
    Agent,
}

fn texts(items: impl IntoIterator<Item = impl Into<String>>) -> Option<Vec<String>> {
    Some(items.into_iter().map(Into::into).collect())
}

impl ContractDraft {
    /// A contract for `goal`.
    pub fn new(goal: impl Into<String>) -> Self {
        Self { goal: Some(goal.into()), ..Self::default() }
    }

    /// Adds a criterion, which gets the next free id of `c1`, `c2`, and so on.
    pub fn criterion(mut self, text: impl Into<String>) -> Self {
        self.criteria.get_or_insert_default().push(CriterionDraft::Text(text.into()));
        self
    }

    /// Adds a criterion with an id of your own.
    pub fn named_criterion(mut self, id: impl Into<CriterionId>, text: impl Into<String>) -> Self {
        self.criteria
            .get_or_insert_default()
            .push(CriterionDraft::Named { id: id.into(), text: text.into() });
        self
    }

    /// Sets the rules that the work must keep to.
    pub fn constraints(self, rules: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { constraints: texts(rules), ..self }
    }

    /// Sets where changes are expected.
    pub fn scope(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scope: texts(patterns), ..self }
    }

    /// Sets the paths that must exist at the end.
    pub fn artifacts(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { artifacts: texts(paths), ..self }
    }

    /// Sets the checks that must pass, in place of every configured one.
    pub fn checks(self, names: impl IntoIterator<Item = impl Into<CheckName>>) -> Self {
        Self { checks: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets the files that must not change.
    pub fn protected(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { protected: texts(patterns), ..self }
    }

    /// Sets the side effects that the run may cause.
    pub fn authority(self, authority: impl IntoIterator<Item = Authority>) -> Self {
        Self { authority: Some(authority.into_iter().collect()), ..self }
    }

    /// Adds a run that must be accepted for handoff first.
    pub fn depends_on(mut self, run: &RunId) -> Self {
        self.depends_on.get_or_insert_default().push(run.clone());
        self
    }

    /// Sets how much independence a review needs.
    pub fn risk(self, risk: Risk) -> Self {
        Self { risk: Some(risk), ..self }
    }

    /// Sets the kind of work.
    pub fn kind(self, kind: Kind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Whether it has a goal and criteria, so that intake need not ask for them.
    #[doc(hidden)]
    pub fn is_whole(&self) -> bool {
        self.goal.is_some() && self.criteria.is_some()
    }

    /// This draft, with the fields that it leaves out taken from `other`.
    #[doc(hidden)]
    pub fn or(self, other: Self) -> Self {
        Self {
            goal: self.goal.or(other.goal),
            criteria: self.criteria.or(other.criteria),
            constraints: self.constraints.or(other.constraints),
            scope: self.scope.or(other.scope),
            artifacts: self.artifacts.or(other.artifacts),
            checks: self.checks.or(other.checks),
            protected: self.protected.or(other.protected),
            authority: self.authority.or(other.authority),
            blocked_when: self.blocked_when.or(other.blocked_when),
            depends_on: self.depends_on.or(other.depends_on),
            risk: self.risk.or(other.risk),
            kind: self.kind.or(other.kind),
        }
    }

    /// Makes the contract, as an amendment of `previous` if there is one: fields that are left out
    /// then keep their value, and criteria keep their ids.
    #[doc(hidden)]
    pub fn settle(
        self,
        defaults: &Defaults,
        writer: Writer,
        previous: Option<&Contract>,
    ) -> Result<Contract, Problems> {
        let mut problems = Problems::new();
        let keeps_protected = previous.is_some() && self.protected.is_none();
        let draft = match previous {
            Some(previous) => self.or(previous.into()),
            None => self,
        };
        let goal = draft.goal.unwrap_or_default().trim().to_owned();
        problems.require_text(&goal, "goal", "Say in a sentence what the task is for.");
        let criteria =
            name_criteria(draft.criteria.unwrap_or_default(), previous, defaults, &mut problems);

        // Only a user's explicit empty list lifts the configured protection.
        let lifted = writer == Writer::Owner && draft.protected.as_ref().is_some_and(Vec::is_empty);
        let mut protected = draft.protected.unwrap_or_default();
        if !lifted && !keeps_protected {
            protected.extend(defaults.protected.iter().cloned());
        }
        report_unknown_checks(draft.checks.as_deref().unwrap_or_default(), defaults, &mut problems);
        let mut depends_on = draft.depends_on.unwrap_or_default();
        depends_on.sort();
        depends_on.dedup();
        let contract = Contract {
            retired: retired_ids(previous, &criteria),
            goal,
            criteria,
            constraints: draft.constraints.unwrap_or_default(),
            scope: Globs::compile(&draft.scope.unwrap_or_default(), "scope", &mut problems),
            artifacts: normal_paths(
                &draft.artifacts.unwrap_or_default(),
                "artifacts",
                &mut problems,
            ),
            checks: draft.checks.map_or_else(|| defaults.checks.clone(), BTreeSet::from_iter),
            protected: Globs::compile(&protected, "protected", &mut problems),
            authority: draft
                .authority
                .map_or_else(|| defaults.authority.clone(), BTreeSet::from_iter),
            blocked_when: draft.blocked_when.unwrap_or_default(),
            depends_on,
            risk: draft.risk.unwrap_or(defaults.risk),
            kind: draft.kind,
        };
        if writer == Writer::Agent {
            refuse_loosening(&contract, defaults, &mut problems);
        }
        if problems.is_empty() { Ok(contract) } else { Err(problems) }
    }
}

impl From<&Contract> for ContractDraft {
    fn from(contract: &Contract) -> Self {
        let named =
            |c: &Criterion| CriterionDraft::Named { id: c.id.clone(), text: c.text.clone() };
        Self {
            goal: Some(contract.goal.clone()),
            criteria: Some(contract.criteria.iter().map(named).collect()),
            constraints: Some(contract.constraints.clone()),
            scope: Some(contract.scope.patterns().to_vec()),
            artifacts: Some(contract.artifacts.clone()),
            checks: Some(contract.checks.iter().cloned().collect()),
            protected: Some(contract.protected.patterns().to_vec()),
            authority: Some(contract.authority.iter().copied().collect()),
            blocked_when: Some(contract.blocked_when.clone()),
            depends_on: Some(contract.depends_on.clone()),
            risk: Some(contract.risk),
            kind: contract.kind,
        }
    }
}

/// The normal form of each path. One that has none is reported as an item of `place`, and kept as it is.
pub(crate) fn normal_paths(paths: &[String], place: &str, problems: &mut Problems) -> Vec<String> {
    let mut normal = Vec::with_capacity(paths.len());
    for (index, path) in paths.iter().enumerate() {
        match relative_path(path) {
            Ok(path) => normal.push(path),
            Err(fault) => {
                let hint = "Give a path inside the work folder, relative to it.";
                problems.add(
                    format!("{place}[{index}]"),
                    format!("the path `{path}` {fault}"),
                    hint,
                );
                normal.push(path.clone());
            }
        }
    }
    normal
}

fn report_unknown_checks(names: &[CheckName], defaults: &Defaults, problems: &mut Problems) {
    for (index, name) in names.iter().enumerate() {
        if !defaults.known_checks.contains(name) && !problems.is_full() {
            let choices =
                choose_from(name.as_str(), defaults.known_checks.iter().map(CheckName::as_str));
            let hint = format!(
                "{choices} Only the owner defines checks, under [checks] in countersign.toml."
            );
            problems.add(
                format!("checks[{index}]"),
                format!("there is no check named `{name}`"),
                hint,
            );
        }
    }
}

fn refuse_loosening(contract: &Contract, defaults: &Defaults, problems: &mut Problems) {
    let excess: Vec<&str> =
        contract.authority.difference(&defaults.authority).map(|a| a.as_str()).collect();
    if !excess.is_empty() {
        problems.classify(ErrorCode::AuthorityExceeded);
        let message = format!("nobody gave this run the authority for `{}`", excess.join("`, `"));
        problems.add(
            "authority",
            message,
            "Leave it out. Only a user can grant authority, by an amendment.",
        );
    }
    let dropped: Vec<&str> =
        defaults.checks.difference(&contract.checks).map(CheckName::as_str).collect();
    if !dropped.is_empty() {
        let message =
            format!("an agent cannot drop the owner's checks: `{}`", dropped.join("`, `"));
        problems.add("checks", message, "Leave `checks` out to keep them all.");
    }
    if contract.risk < defaults.risk {
        let message = format!("an agent cannot lower the risk from `{}`", defaults.risk);
        problems.add("risk", message, "Leave `risk` out, or raise it.");
    }
}
