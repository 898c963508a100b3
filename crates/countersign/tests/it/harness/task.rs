use std::ops::Deref;

use countersign::{Directive, Error, ErrorCode, Result, Run, Ticket};

use super::*;

/// A run, with the moves and the assertions that scenarios chain.
pub struct Task(pub Run);

impl Deref for Task {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.0
    }
}

/// Reading.
impl Task {
    pub fn now(&self) -> View {
        self.view().unwrap()
    }

    #[track_caller]
    pub fn directive(&self) -> Directive {
        self.now().directive.expect("the run has ended")
    }

    pub fn ticket(&self) -> Ticket {
        self.directive().ticket
    }

    pub fn instruction(&self) -> String {
        json!(self.directive())["instruction"].as_str().unwrap().to_owned()
    }

    pub fn due(&self) -> Vec<String> {
        self.directive().due.iter().map(ToString::to_string).collect()
    }

    pub fn changed_files(&self) -> Vec<String> {
        self.directive().changed_files().iter().map(|file| file.path.clone()).collect()
    }

    /// The open findings, one a line.
    pub fn findings(&self) -> String {
        let line = |one: &&countersign::Finding| format!("{}: {}\n", one.about, one.detail);
        self.now().findings().iter().map(line).collect()
    }

    /// Each step's id and status.
    pub fn steps(&self) -> Vec<String> {
        let steps = self.progress().unwrap().steps;
        steps.iter().map(|step| format!("{} {}", step.id, step.status)).collect()
    }

    pub fn left(&self, counter: Counter) -> u32 {
        self.now().budgets_left()[&counter]
    }

    pub fn result(&self) -> Value {
        json!(self.now().result.expect("the run has not ended"))
    }

    pub fn reason(&self) -> String {
        self.now().result.unwrap().reason.unwrap()
    }

    /// The kind and id of each thing that the ended run still owes.
    pub fn unresolved(&self) -> Vec<String> {
        let owed = self.now().result.unwrap().unresolved;
        owed.iter().map(|one| format!("{} {}", one.kind, one.id)).collect()
    }

    pub fn delivered(&self) -> String {
        self.delivery().unwrap()
    }

    pub fn page_paths(&self) -> Vec<String> {
        let mut paths: Vec<_> = self.pages().unwrap().into_iter().map(|(path, _)| path).collect();
        paths.sort();
        paths
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        let page = self.pages().unwrap().into_iter().find(|(one, _)| one == path);
        page.unwrap_or_else(|| panic!("no {path} among {:#?}", self.page_paths())).1
    }

    /// The log's lines of one kind.
    pub fn logged(&self, kind: &str) -> Vec<String> {
        let lines = self.log().unwrap().into_iter().filter(|line| line.kind == kind);
        lines.map(|line| line.text).collect()
    }
}

/// Assertions.
impl Task {
    #[track_caller]
    pub fn awaits(&self, expected: &str) -> &Self {
        let view = self.now();
        assert_eq!(
            position(&view),
            expected,
            "{}{:?}",
            self.findings(),
            view.result.as_ref().map(|result| &result.reason)
        );
        self
    }

    #[track_caller]
    pub fn ended(&self, outcome: &str) -> &Self {
        self.awaits(&format!("ended {outcome}"))
    }

    /// The latest verdict is a pass that a change to `path` made void.
    #[track_caller]
    pub fn voided_by(&self, path: &str) -> &Self {
        mentions(self.logged("verdict").last().unwrap(), &["void", path]);
        self
    }

    #[track_caller]
    pub fn is(&self, status: Status) -> &Self {
        assert_eq!(self.now().status, status);
        self
    }

    #[track_caller]
    pub fn offers(&self, role: Role, options: &[&str]) -> &Self {
        let directive = self.directive();
        assert_eq!(directive.options, options);
        assert_eq!(directive.role, role);
        self
    }

    /// Makes a call that must be refused with `code`, and change nothing.
    #[track_caller]
    pub fn refuses_call<T>(&self, code: ErrorCode, call: impl FnOnce(&Run) -> Result<T>) -> Error {
        let before = json!(self.now());
        let error = refused(call(self), code);
        assert_eq!(json!(self.now()), before);
        assert!(!error.hint().is_empty(), "{error}");
        error
    }

    #[track_caller]
    pub fn refuses_from(&self, actor: &Actor, reply: Value, code: ErrorCode) -> Error {
        self.refuses_call(code, |run| run.submit_json(actor, &self.ticket(), &reply))
    }

    #[track_caller]
    pub fn refuses(&self, reply: Value, code: ErrorCode) -> Error {
        self.refuses_from(&actor_for(&self.now()), reply, code)
    }
}

/// Moves. Unless an actor is named, each is made by the scripted agent for the directive's role.
impl Task {
    #[track_caller]
    pub fn reply_as(&self, actor: &Actor, reply: Value) -> &Self {
        self.submit_json(actor, &self.ticket(), &reply).unwrap();
        self
    }

    #[track_caller]
    pub fn reply(&self, reply: Value) -> &Self {
        self.reply_as(&actor_for(&self.now()), reply)
    }

    /// Does what the directive asks, honestly.
    #[track_caller]
    pub fn comply(&self) -> &Self {
        self.comply_with(json!({}))
    }

    #[track_caller]
    pub fn comply_with(&self, fields: Value) -> &Self {
        self.reply(with(honest_reply(&self.now()), fields))
    }

    /// Claims success without touching a file.
    #[track_caller]
    pub fn claim_success(&self) -> &Self {
        self.reply(claim_of_success(&self.now()))
    }

    #[track_caller]
    pub fn plan(&self, steps: &[Value]) -> &Self {
        self.reply(json!({ "steps": steps }))
    }

    /// Gives a `repair` verdict with one finding.
    #[track_caller]
    pub fn fault(&self, about: &str, cause: &str) -> &Self {
        self.reply(verdict("repair", &[(about, cause)]))
    }

    #[track_caller]
    pub fn decide(&self, choice: &str, reason: &str) -> &Self {
        self.reply(json!({ "decision": choice, "reason": reason }))
    }

    /// Has the work faulted and repaired `times` times.
    #[track_caller]
    pub fn fault_and_repair(&self, times: usize, about: &str) -> &Self {
        let review = position(&self.now());
        for _ in 0..times {
            self.fault(about, "artifact").awaits(&review.replace("review", "repair"));
            self.comply().awaits(&review);
        }
        self
    }

    /// Complies until the run awaits `wanted`, and returns what it awaited on the way.
    #[track_caller]
    pub fn route_to(&self, wanted: &str) -> Vec<String> {
        let mut route = Vec::new();
        while position(&self.now()) != wanted {
            route.push(position(&self.now()));
            let is_lost = self.now().directive.is_none() || route.len() > 100;
            assert!(!is_lost, "it never came to `{wanted}`: {route:?}\n{}", self.findings());
            self.comply();
        }
        route
    }

    #[track_caller]
    pub fn go_to(&self, wanted: &str) -> &Self {
        self.route_to(wanted);
        self
    }

    #[track_caller]
    pub fn complete(&self) -> &Self {
        self.go_to("ended complete")
    }

    #[track_caller]
    pub fn advanced(&self) -> &Self {
        self.advance().unwrap();
        self
    }

    #[track_caller]
    pub fn amended(&self, changes: Value, reason: &str) -> &Self {
        self.amend(&user(), draft(changes), reason).unwrap();
        self
    }
}
