//! What a run is waiting for, and from whom.

use std::collections::BTreeSet;

use countersign_contract::{CheckName, Role, RunId, Status, Timestamp, words};
use countersign_graph::{Activity, Exit, Subject};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{CheckState, FilesSeen, ReplyForm, RunState, VerdictSource};

words! {
    /// Whether a run can go on.
    pub enum RunPhase {
        /// An agent or the engine has the next move.
        Running = "running",
        /// It waits for a user, another run, or something outside.
        Waiting = "waiting",
        /// An outside cause stops the work, and someone must decide.
        Blocked = "blocked",
        /// It has an outcome.
        Ended = "ended",
    }
}

words! {
    /// Something that holds a run up, whatever node it is at.
    #[non_exhaustive]
    pub enum Waiting {
        /// Its children must end before the cancel does.
        Cancel = "cancel",
        /// An agent asked the user a question.
        Question = "question",
        /// A run that it depends on is not accepted yet.
        Dependencies = "dependencies",
        /// Its controller paused for an approval.
        Checkpoint = "checkpoint",
        /// Its checks must run on the starting files before the first step.
        Baseline = "baseline",
        /// An examiner must write the exam before the first step.
        Exam = "exam",
        /// Child runs must land the items of its plan.
        Items = "items",
        /// Its gate waits for a user to rule on exceptions.
        Ruling = "ruling",
        /// It is at its end, where the files must be fresh and no child live.
        End = "end",
        /// It has ended, and its evidence is being renewed.
        Recheck = "recheck",
    }
}

/// The open directive, in brief.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Awaited {
    /// What is to be done.
    pub activity: Activity,
    /// To what.
    pub subject: Option<Subject>,
    /// By whom.
    pub role: Role,
    /// What holds the run up, if this is not its node's own directive.
    pub waiting: Option<Waiting>,
}

/// An option of a directive.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Choice {
    /// The word to answer with.
    pub name: String,
    /// What choosing it does.
    pub meaning: String,
    /// Whether it abandons the rest of the work.
    pub gives_up: bool,
}

impl Awaited {
    /// The option that answers an agent's question.
    pub const ANSWER: &'static str = "answer";
    /// The option with which a user grants exceptions.
    pub const GRANT: &'static str = "grant";
    /// The option with which a user refuses them.
    pub const DENY: &'static str = "deny";

    /// The form of its reply. The engine's own directives have none.
    pub fn form(self) -> Option<ReplyForm> {
        Some(match (self.activity, self.subject) {
            _ if self.role == Role::Engine => return None,
            _ if self.waiting == Some(Waiting::Exam) => ReplyForm::Exam,
            (Activity::Intake, _) => ReplyForm::Intake,
            (Activity::Plan, _) => ReplyForm::Plan,
            (Activity::Execute, _) => ReplyForm::Execute,
            (Activity::Repair, Some(Subject::Plan)) => ReplyForm::PlanRepair,
            (Activity::Repair, _) => ReplyForm::Repair,
            (Activity::Review, _) => ReplyForm::Review,
            (Activity::Approve | Activity::Accept | Activity::Decide, _) => ReplyForm::Decision,
            (Activity::Deliver, _) => ReplyForm::Deliver,
            (Activity::Control, _) => ReplyForm::Control,
            _ => ReplyForm::Answer,
        })
    }
}

impl RunState {
    /// The open directive. An ended run has none, except during a recheck.
    pub fn awaited(&self) -> Option<Awaited> {
        let node = self.node();
        let held = |waiting, activity, subject, role| {
            Some(Awaited { activity, subject, role, waiting: Some(waiting) })
        };
        let asks_for_mode = self.mode.is_none() && node.activity() == Activity::Intake;
        if self.ending.is_some() {
            let activity = self.recheck?;
            let role =
                if activity == Activity::Check { Role::Engine } else { self.reviewing_role() };
            held(Waiting::Recheck, activity, Some(Subject::Final), role)
        } else if self.cancelling.is_some() {
            held(Waiting::Cancel, Activity::Wait, None, Role::Engine)
        } else if self.notes.question.is_some() {
            held(Waiting::Question, Activity::Decide, node.subject(), Role::User)
        } else if !asks_for_mode && self.ledger.pending_dependencies().next().is_some() {
            held(Waiting::Dependencies, Activity::Wait, None, Role::Engine)
        } else if self.managed.checkpoint.is_some() && node.activity() == Activity::Control {
            held(Waiting::Checkpoint, Activity::Approve, node.subject(), Role::User)
        } else if node.activity() == Activity::End {
            held(Waiting::End, Activity::Wait, None, Role::Engine)
        } else if let Some(hold) = self.hold_for_judging() {
            match hold {
                Waiting::Baseline => held(hold, Activity::Check, None, Role::Engine),
                Waiting::Exam => held(hold, Activity::Ask, None, Role::Examiner),
                _ => held(hold, Activity::Decide, node.subject(), Role::User),
            }
        } else if self.is_held_for_items() {
            held(Waiting::Items, Activity::Wait, None, Role::Engine)
        } else {
            let (activity, subject) = (node.activity(), node.subject());
            let role = match activity {
                Activity::Review if subject != Some(Subject::Plan) => self.reviewing_role(),
                _ => node.role(self.effective_mode()),
            };
            Some(Awaited { activity, subject, role, waiting: None })
        }
    }

    /// A gate gets a user's rulings before any review. Where it could not, as in a recheck, the user reviews.
    fn reviewing_role(&self) -> Role {
        let needs_user = self.ledger.judging.current().next().is_some()
            && self.unsettled_exceptions().iter().any(|status| status.needs_user);
        if needs_user { Role::User } else { Role::Reviewer }
    }

    /// Whether the run can go on.
    pub fn phase(&self) -> RunPhase {
        if self.ending.is_some() {
            return RunPhase::Ended;
        }
        let Some(awaited) = self.awaited() else { return RunPhase::Ended };
        let blocked = match awaited.waiting {
            Some(Waiting::Dependencies) => self.ledger.status() == Status::Blocked,
            _ => awaited.activity == Activity::Decide && self.ledger.gate.blocked,
        };
        if blocked {
            RunPhase::Blocked
        } else if awaited.role == Role::User
            || (awaited.activity == Activity::Wait && awaited.waiting != Some(Waiting::Items))
            || self.managed.waiting.is_some()
        {
            RunPhase::Waiting
        } else {
            RunPhase::Running
        }
    }

    /// The options that remain for the open directive. A user is not held to the run-wide budgets.
    pub fn choices(&self, for_user: bool) -> Vec<Choice> {
        let Some(awaited) = self.awaited() else { return Vec::new() };
        let choice = |name: &str, meaning: &str, gives_up| Choice {
            name: name.to_owned(),
            meaning: meaning.to_owned(),
            gives_up,
        };
        match (awaited.waiting, awaited.activity) {
            (Some(Waiting::Question), _) => {
                vec![choice(Awaited::ANSWER, "answer the question, in `reason`", false)]
            }
            (Some(Waiting::Ruling), _) => vec![
                choice(Awaited::GRANT, "let the work keep it, as it now is", false),
                choice(Awaited::DENY, "send the work back", false),
            ],
            (Some(Waiting::Checkpoint), _) => vec![
                choice("approve", "let the controller go on", false),
                choice("reject", "cancel the run", true),
            ],
            (None, Activity::Approve) => vec![
                choice("approve", "approve it exactly as it is", false),
                choice("reject", "send it back", false),
            ],
            (None, Activity::Accept) => vec![
                choice("accept", "let other work build on it", false),
                choice("reject", "send it back", false),
            ],
            (None, activity) if activity.has_named_exits() => {
                let mut choices = Vec::new();
                for name in self.node().named_exits() {
                    if let Ok(edge) = self.open_edge(self.node().edges_on(name), for_user) {
                        let meaning = edge.spec.label.as_deref().unwrap_or_default();
                        choices.push(choice(name, meaning, !edge.to.can_complete()));
                    }
                }
                choices
            }
            _ => Vec::new(),
        }
    }

    /// Whether a repair may still dispute the open verdict.
    pub fn can_dispute(&self) -> bool {
        let gate = &self.ledger.gate;
        let contestable = gate.open_verdict.as_ref().is_some_and(|open| {
            matches!(open.source, VerdictSource::Reviewer | VerdictSource::Engine)
        });
        let has_work_to_defend = gate.subject == Some(Subject::Plan)
            || self.ledger.current_step().is_none_or(|step| step.evidence.is_some());
        contestable
            && has_work_to_defend
            && !gate.disputed
            && self.open_edge(self.node().edges_for(Exit::Disputed), false).is_ok()
    }

    /// Whether the gate that the run is at, or is working towards, judges the whole contract.
    pub fn is_at_last_gate(&self) -> bool {
        self.awaited()
            .and_then(|awaited| awaited.subject)
            .is_some_and(|subject| self.ledger.is_last_gate(subject, self.shape()))
    }

    /// The checks that this gate needs.
    pub fn checks_at_gate(&self) -> Vec<CheckName> {
        let needed = self.ledger.checks_at_gate(self.is_at_last_gate()).into_keys();
        needed.filter(|name| self.config.checks.contains_key(*name)).cloned().collect()
    }

    /// The paths that this gate was promised.
    pub fn artifacts_at_gate(&self) -> BTreeSet<String> {
        self.ledger.artifacts_at_gate(self.is_at_last_gate()).into_keys().cloned().collect()
    }

    /// The checks that must run at this gate, given the files as they are: those with no pass to reuse.
    pub fn checks_to_run(&self, files: &FilesSeen) -> Vec<CheckName> {
        if self.checks_must_wait(files) {
            return Vec::new();
        }
        self.checks_at_gate().into_iter().filter(|name| !self.has_pass_for(name, files)).collect()
    }

    /// Whether the check's latest result is for the inputs as they are, and shows no new failure.
    pub fn has_pass_for(&self, name: &CheckName, files: &FilesSeen) -> bool {
        let Some(CheckState { latest, .. }) = self.ledger.checks.get(name) else { return false };
        // A check that declares no inputs may read anything, such as ignored files or the network,
        // and an executor may have changed those.
        let declares_inputs =
            self.config.checks.get(name).is_some_and(|spec| !spec.inputs.is_empty());
        let may_be_outdated = self.pins.work_folder.is_some()
            && !declares_inputs
            && self.ledger.last_act_of_executor > latest.revision;
        // A failure is an old one only by the baseline that it was compared with.
        let has_baseline = self.ledger.baselines().contains_key(name) && files.pulled.is_none();
        latest.has_no_new_failure()
            && (has_baseline || !latest.fails_as_at_start)
            && !may_be_outdated
            && latest.inputs.is_some()
            && latest.inputs.as_ref() == files.inputs.get(name)
    }

    /// Whether an answer to the open directive cannot be judged without the work folder.
    pub fn reply_needs_files(&self) -> bool {
        let Some(awaited) = self.awaited() else { return false };
        awaited.activity != Activity::Intake
            && awaited.subject != Some(Subject::Plan)
            && self.pins.work_folder.is_some()
    }

    /// When the engine has work of its own to do at the latest: a wait's time-out, or a job's expiry.
    pub fn deadline(&self) -> Option<Timestamp> {
        let node = self.node();
        let deadline = if node.activity() == Activity::Wait {
            self.arrived_at.after(node.spec().timeout?)
        } else if node.handles(Exit::Lost) {
            self.claim.as_ref()?.until
        } else {
            return None;
        };
        if self.awaited()?.waiting.is_some() { None } else { Some(deadline) }
    }

    /// The deadline, once it has come. From then on no answer is taken, and `advance` moves the run.
    pub(crate) fn missed_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        self.deadline().filter(|deadline| *deadline <= now)
    }

    /// The dependencies that ended short, with their outcomes.
    pub fn failed_dependencies(&self) -> impl Iterator<Item = (&RunId, &str)> {
        self.ledger
            .pending_dependencies()
            .filter_map(|run| Some((run, &**self.ledger.failed_dependencies.get(run)?)))
    }
}
