//! Replies, as programs build them and as agents write them.

mod forms;

use countersign_contract::{
    Cause, ContractDraft, Evidence, Finding, Judgement, Mode, Ruling, Step, Verdict,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use forms::ReplyForm;

use crate::{ExamFile, RepairNote};

/// An answer to a directive. As JSON it has the form that the directive's schema describes.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Reply {
    /// For `intake`: what the run still lacks.
    Intake {
        /// The contract.
        contract: Option<Box<ContractDraft>>,
        /// The mode.
        mode: Option<Mode>,
    },
    /// For `plan`: the unfinished steps.
    Plan(Vec<Step>),
    /// For `execute`: the step is done, and this shows it.
    Done(Evidence),
    /// For `execute`, where the flow allows it: the attempt failed, for this reason.
    Failed(String),
    /// For `execute` after a failed attempt: the step is now done.
    Retried {
        /// What was done differently.
        approach: String,
        /// What shows that the step is done.
        evidence: Evidence,
    },
    /// For `repair`: the findings are mended, and this shows it.
    Changed(RepairNote, Evidence),
    /// For a plan's `repair`: the mended steps.
    PlanChanged(RepairNote, Vec<Step>),
    /// An outside cause stops the work.
    Blocked(String),
    /// The plan is at fault, so the work cannot be done or mended here.
    Reassess(String),
    /// For `repair`: the finding is wrong, or the check is flaky.
    Disputed(String),
    /// Only the user can settle this question.
    Question(String),
    /// For `review`.
    Verdict(Verdict),
    /// For `approve`, `accept` and `decide`.
    Decision {
        /// One of the directive's options.
        choice: String,
        /// Why. Only approving and accepting need none.
        reason: Option<String>,
        /// A condition on an approval, which makes it a rejection.
        condition: Option<String>,
        /// For a rejected result: the criterion or step at fault, or `summary`. Default: the last step.
        /// For a ruling: the exception. Default: all that wait for one.
        about: Option<String>,
    },
    /// For `deliver`: a summary.
    Summary(String),
    /// For `ask` and `wait`.
    Answer {
        /// One of the directive's options.
        exit: String,
        /// The answer, which must fit the node's schema.
        answer: Value,
    },
    /// For `control`.
    Control(Control),
    /// For the examiner's `ask`.
    Exam {
        /// New files of tests.
        files: Vec<ExamFile>,
        /// If there are none: why no test can be written.
        reason: Option<String>,
    },
    /// Another reply, for which the engine first takes changes back. [`after_undoing`](Self::after_undoing) makes one.
    AfterUndo {
        /// The files and folders to put back as they were at the last accepted step. `.` is all of them.
        paths: Vec<String>,
        /// A repair, or a plan.
        reply: Box<Reply>,
    },
}

/// A move by the controller of a managed run.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Control {
    /// Saves the current step and state. What is left out stays as it is.
    Update {
        /// The controller's name for the current step.
        step: Option<String>,
        /// Its own state, which replaces the saved one.
        state: Option<Value>,
    },
    /// Waits for something outside. Nothing wakes the run: the controller resumes it.
    Wait {
        /// What it waits for.
        reason: String,
    },
    /// Pauses for the user's approval.
    RequestApproval {
        /// What the user is asked.
        prompt: String,
        /// What the user is shown.
        items: Vec<Value>,
        /// Names the checkpoint. The engine makes one if this is `None`.
        token: Option<String>,
    },
    /// Goes on after a wait, or passes on the user's decision at a checkpoint.
    Resume {
        /// The user's decision, which is recorded as relayed. A denial cancels the run.
        approve: Option<bool>,
        /// If given, it must be the saved checkpoint's.
        token: Option<String>,
    },
    /// Hands in evidence for every criterion, which leads to the checks and a review.
    Finish(Evidence),
    /// Gives the goal up.
    Fail {
        /// Why.
        reason: String,
    },
}

impl Reply {
    /// Supplies the contract at intake.
    pub fn contract(contract: ContractDraft) -> Self {
        Self::Intake { contract: Some(Box::new(contract)), mode: None }
    }

    /// Gives a plan.
    pub fn plan(steps: impl IntoIterator<Item = Step>) -> Self {
        Self::Plan(steps.into_iter().collect())
    }

    /// Reports a repair: how the defect was reproduced, and the new evidence.
    pub fn changed(reproduced: impl Into<String>, evidence: Evidence) -> Self {
        Self::Changed(RepairNote::new(reproduced), evidence)
    }

    /// Passes a review.
    pub fn pass(summary: impl Into<String>) -> Self {
        Self::Verdict(Verdict::new(Judgement::Pass, summary, []))
    }

    /// Passes a review of work that has exceptions. A ruling that refuses one makes it a repair.
    pub fn pass_with_rulings(
        summary: impl Into<String>,
        rulings: impl IntoIterator<Item = Ruling>,
    ) -> Self {
        Self::Verdict(Verdict::new(Judgement::Pass, summary, []).with_rulings(rulings))
    }

    /// Hands in an exam.
    pub fn exam(files: impl IntoIterator<Item = ExamFile>) -> Self {
        Self::Exam { files: files.into_iter().collect(), reason: None }
    }

    /// Asks for the repair of one defect in the thing under review.
    pub fn repair(about: impl Into<String>, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        Self::Verdict(Verdict::new(
            Judgement::Repair,
            detail.clone(),
            [Finding::new(about, Cause::Artifact, detail)],
        ))
    }

    /// Approves the plan, the result or a checkpoint.
    pub fn approve() -> Self {
        Self::Decision { choice: "approve".to_owned(), reason: None, condition: None, about: None }
    }

    /// Accepts the result for handoff.
    pub fn accept() -> Self {
        Self::Decision { choice: "accept".to_owned(), reason: None, condition: None, about: None }
    }

    /// Rejects what was up for approval or acceptance.
    pub fn reject(reason: impl Into<String>) -> Self {
        Self::decide("reject", reason)
    }

    /// Chooses one of the directive's options.
    pub fn decide(choice: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Decision {
            choice: choice.into(),
            reason: Some(reason.into()),
            condition: None,
            about: None,
        }
    }

    /// Summarises the delivery.
    pub fn summary(summary: impl Into<String>) -> Self {
        Self::Summary(summary.into())
    }

    /// Has the engine take back the run's own changes to `paths` since the last accepted step, before
    /// it judges this repair or plan. `.` stands for every file. Others' changes stay.
    #[must_use]
    pub fn after_undoing(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let paths: Vec<String> = paths.into_iter().map(Into::into).collect();
        if paths.is_empty() { self } else { Self::AfterUndo { paths, reply: Box::new(self) } }
    }

    /// The steps that it carries.
    pub fn steps(&self) -> &[Step] {
        match self {
            Self::Plan(steps) | Self::PlanChanged(_, steps) => steps,
            Self::AfterUndo { reply, .. } => reply.steps(),
            _ => &[],
        }
    }

    /// The evidence that it carries.
    pub fn evidence(&self) -> Option<&Evidence> {
        match self {
            Self::Done(evidence)
            | Self::Retried { evidence, .. }
            | Self::Changed(_, evidence)
            | Self::Control(Control::Finish(evidence)) => Some(evidence),
            Self::AfterUndo { reply, .. } => reply.evidence(),
            _ => None,
        }
    }

    /// The reply as an agent would write it.
    pub fn to_json(&self) -> Value {
        let setback =
            |outcome: &str, reason: &String| json!({ "outcome": outcome, "reason": reason });
        let parts = match self {
            Self::Intake { contract, mode } => vec![json!({ "contract": contract, "mode": mode })],
            Self::AfterUndo { paths, reply } => vec![reply.to_json(), json!({ "undo": paths })],
            Self::Plan(steps) => vec![json!({ "steps": steps })],
            Self::Done(evidence) => vec![json!({ "outcome": "done" }), json!(evidence)],
            Self::Failed(reason) => vec![setback("failed", reason)],
            Self::Retried { approach, evidence } => {
                vec![json!({ "outcome": "done", "approach": approach }), json!(evidence)]
            }
            Self::Changed(note, evidence) => {
                vec![json!({ "outcome": "changed" }), json!(note), json!(evidence)]
            }
            Self::PlanChanged(note, steps) => {
                vec![json!({ "outcome": "changed", "steps": steps }), json!(note)]
            }
            Self::Blocked(reason) => vec![setback("blocked", reason)],
            Self::Reassess(reason) => vec![setback("reassess", reason)],
            Self::Disputed(reason) => vec![setback("disputed", reason)],
            Self::Question(reason) => vec![setback("question", reason)],
            Self::Verdict(verdict) => vec![json!(verdict)],
            Self::Decision { choice, reason, condition, about } => {
                vec![
                    json!({ "decision": choice, "reason": reason, "condition": condition, "about": about }),
                ]
            }
            Self::Exam { files, reason } => vec![json!({ "files": files, "reason": reason })],
            Self::Summary(summary) => vec![json!({ "summary": summary })],
            Self::Answer { exit, answer } => vec![json!({ "exit": exit, "answer": answer })],
            Self::Control(Control::Update { step, state }) => {
                vec![json!({ "action": "update", "step": step, "state": state })]
            }
            Self::Control(Control::Wait { reason }) => {
                vec![json!({ "action": "wait", "reason": reason })]
            }
            Self::Control(Control::RequestApproval { prompt, items, token }) => {
                vec![
                    json!({ "action": "request_approval", "prompt": prompt, "items": items, "token": token }),
                ]
            }
            Self::Control(Control::Resume { approve, token }) => {
                vec![json!({ "action": "resume", "approve": approve, "token": token })]
            }
            Self::Control(Control::Finish(evidence)) => {
                vec![json!({ "action": "finish" }), json!(evidence)]
            }
            Self::Control(Control::Fail { reason }) => {
                vec![json!({ "action": "fail", "reason": reason })]
            }
        };
        let mut object = serde_json::Map::new();
        for part in parts {
            if let Value::Object(fields) = part {
                object.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
            }
        }
        Value::Object(object)
    }
}

impl RepairNote {
    /// A note that says how the defect was reproduced.
    pub fn new(reproduced: impl Into<String>) -> Self {
        Self { reproduced: reproduced.into(), ..Self::default() }
    }

    /// Says what changed outside the files, for a repair that changed none of them.
    pub fn outside_change(self, what: impl Into<String>) -> Self {
        Self { outside_change: Some(what.into()), ..self }
    }
}

impl Serialize for Reply {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

/// Reads a reply without its directive, telling its form from its fields.
impl<'de> Deserialize<'de> for Reply {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        ReplyForm::guess(&value).parse(&value).map_err(serde::de::Error::custom)
    }
}
