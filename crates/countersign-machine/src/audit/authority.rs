//! What only a user may do, and how far an agent's contract may go.

use std::collections::BTreeSet;

use countersign_contract::{Actor, Authority, Contract, Globs, Mode, Role};
use countersign_graph::Activity;

use super::{Auditor, Promise};
use crate::{Answer, Config, RecordFormat};

impl<'a> Auditor<'a> {
    /// A start that names nobody is the owner's own program.
    fn is_by_the_owner(&self) -> bool {
        self.by.map_or(self.is_start(), Actor::is_user)
    }

    pub(super) fn require_user(&mut self, does: &str) {
        if !self.is_by_the_owner() {
            let who = self.who();
            self.breach(Promise::UserAuthority, format!("{who}, who is not a user, {does}"));
        }
        self.forbid_author_as_user(does);
    }

    /// Format 1 allowed an author's name on a user's move, and its records must still verify.
    pub(super) fn forbid_author_as_user(&mut self, does: &str) {
        let Some(by) = self.by else { return };
        let name = by.name();
        if self.pins.format == RecordFormat::FIRST || !by.is_user() || name.is_anonymous() {
            return;
        }
        if self.work.plan_authors.contains(name) || self.work.result_authors.contains(name) {
            self.breach(Promise::UserAuthority, format!("`{name}`, who is an author, {does}"));
        }
    }

    pub(super) fn who(&self) -> String {
        self.by.map_or("someone unnamed".to_owned(), |by| format!("`{}`", by.name()))
    }

    pub(super) fn set_mode(&mut self, mode: Mode) {
        if self.mode.or(self.config.mode).is_some_and(|settled| settled != mode) {
            self.require_user("changes the mode");
        }
        self.mode = Some(mode);
        self.gates.modes.insert(mode);
    }

    pub(super) fn repin(&mut self, config: &'a Config) {
        self.require_user("pins the configuration again");
        let before = self.config;
        let is_redefined = |name: &_| before.checks.get(name) != config.checks.get(name);
        self.gates.forget_checks(is_redefined);
        self.judging.baselines.retain(|name, _| !is_redefined(name));
        self.pin_configuration_files();
        self.config = config;
    }

    pub(super) fn set_contract(&mut self, contract: &'a Contract) {
        if self.contract.is_some() {
            self.require_user("amends the contract");
            self.user_is_asked = false;
        } else if !self.is_by_the_owner() {
            self.check_only_tightens(contract);
        }
        // A continuation opens with the earlier run's contract, which had no such parent.
        if !self.is_start()
            && let Some(parent) = &self.pins.parent
            && let Some(excess) = contract.authority().difference(&parent.authority).next()
        {
            let detail = format!("the contract holds `{excess}`, which its parent does not");
            self.breach(Promise::UserAuthority, detail);
        }
        let awaited = contract.depends_on().iter().filter(|run| !self.handed_over.contains(run));
        self.awaited_runs = awaited.collect();
        self.files.protect(contract.protected());
        self.work.adopt(contract);
        self.gates.reset_result();
        self.contract = Some(contract);
    }

    /// An agent's contract may ask for more than the owner's terms, and never for less.
    fn check_only_tightens(&mut self, contract: &Contract) {
        let (config, parent) = (self.config, self.pins.parent.as_ref());
        // The draft that came with the start sets the terms only if the owner gave it.
        let owner_started = self.starter.is_none_or(Actor::is_user);
        let given = if owner_started { self.pins.draft.as_ref() } else { None };
        let granted: BTreeSet<Authority> = match given.and_then(|given| given.authority.as_ref()) {
            Some(authority) => authority.iter().copied().collect(),
            None => parent.map_or(&config.authority, |parent| &parent.authority).clone(),
        };
        let checks = given.and_then(|given| given.checks.clone());
        let checks = checks.unwrap_or_else(|| config.checks.keys().cloned().collect());
        let protected = match given.and_then(|given| given.protected.as_deref()) {
            Some([]) if parent.is_none() => Vec::new(),
            more => [&config.protected[..], more.unwrap_or_default()].concat(),
        };
        let protected = Globs::of(&protected);
        let kept: BTreeSet<&String> = contract.protected().patterns().iter().collect();
        let risk = given.and_then(|given| given.risk).or(parent.map(|parent| parent.risk));

        let mut faults = Vec::new();
        if let Some(excess) = contract.authority().difference(&granted).next() {
            faults.push(format!("holds the authority for `{excess}`, which nobody gave"));
        }
        if let Some(name) = checks.iter().find(|name| !contract.checks().contains(*name)) {
            faults.push(format!("drops the check `{name}`"));
        }
        if let Some(pattern) = protected.patterns().iter().find(|pattern| !kept.contains(pattern)) {
            faults.push(format!("lifts the protection of `{pattern}`"));
        }
        if contract.risk() < risk.unwrap_or_default() {
            faults.push("lowers the risk".to_owned());
        }
        for fault in faults {
            self.breach(Promise::UserAuthority, format!("an agent's contract {fault}"));
        }
    }

    /// What the node needs and the contract does not hold.
    pub(super) fn lacking_authority(&self) -> Option<Authority> {
        let holds =
            |need| self.contract.is_some_and(|contract| contract.authority().contains(need));
        self.node().spec().needs.iter().find(|need| !holds(need)).copied()
    }

    pub(super) fn check_answer(&mut self, answer: &Answer) {
        let node = self.node();
        if node.activity() == Activity::Wait && answer.exit == "timeout" {
            return;
        }
        match node.role(Mode::Autonomous) {
            Role::User => self.require_user("gives an answer that is the user's"),
            Role::Reviewer => self.require_outsider("answers as the reviewer"),
            _ => {}
        }
        if node.activity() == Activity::Ask
            && let Some(need) = self.lacking_authority()
        {
            let detail = format!("`{}` is done with no authority for `{need}`", node.name());
            self.breach(Promise::UserAuthority, detail);
        }
    }
}
