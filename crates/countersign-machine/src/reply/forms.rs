//! The JSON forms of replies. Each is one flat object, since models fail at long strict forms.

use countersign_contract::input::{read, schema_of};
use countersign_contract::{
    Artifact, CommandRun, ContractDraft, Evidence, ExceptionRequest, Mode, Problems, Refusal, Row,
    Shown, Skipped, Step, Verdict, words,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Control, Reply};
use crate::{ExamFile, RepairNote};

/// The form that a directive's reply takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReplyForm {
    /// A contract and a mode, or a question.
    Intake,
    /// Steps.
    Plan,
    /// An outcome with evidence.
    Execute,
    /// A repair's outcome with evidence.
    Repair,
    /// A repair's outcome with steps.
    PlanRepair,
    /// A verdict.
    Review,
    /// An option and a reason.
    Decision,
    /// A summary.
    Deliver,
    /// A named exit and an answer.
    Answer,
    /// A controller's move.
    Control,
    /// An exam's files.
    Exam,
}

/// Evaluates `$body` with `$type` standing for the struct that `$form` is read into.
macro_rules! with_form {
    ($form:expr, $type:ident => $body:expr) => {
        with_form!(@ $form, $type, $body, Intake: IntakeReply, Plan: PlanReply, Execute: ExecuteReply, Repair: RepairReply,
            PlanRepair: PlanRepairReply, Review: Verdict, Decision: DecisionReply, Deliver: DeliverReply,
            Answer: AnswerReply, Control: ControlReply, Exam: ExamReply)
    };
    (@ $form:expr, $type:ident, $body:expr, $($variant:ident: $actual:ty),+) => {
        match $form {
            $(ReplyForm::$variant => {
                type $type = $actual;
                $body
            })+
        }
    };
}

impl ReplyForm {
    /// The JSON Schema of this form.
    pub fn schema(self) -> Value {
        with_form!(self, Form => schema_of::<Form>())
    }

    /// Reads `value` and adds what is wrong with its shape to `problems`. If there are any, the reply
    /// is only good for finding the problems of meaning.
    pub fn read(self, value: &Value, problems: &mut Problems) -> Option<Reply> {
        let reply =
            with_form!(self, Form => read::<Form>(value, problems).map(IntoReply::into_reply));
        if let Some(Reply::Control(control)) = &reply
            && !matches!(control, Control::Update { .. })
        {
            for field in ["step", "state"].into_iter().filter(|field| !value[field].is_null()) {
                problems.add(
                    field,
                    "only `update` saves this",
                    "Send an `update` first, then this move.",
                );
            }
        }
        reply
    }

    /// Reads `value`, and refuses it if its shape is wrong.
    pub fn parse(self, value: &Value) -> Result<Reply, Refusal> {
        let mut problems = Problems::new();
        match self.read(value, &mut problems) {
            Some(reply) if problems.is_empty() => Ok(reply),
            _ => Err(problems.refuse("the reply")),
        }
    }

    /// The form that `value` seems to have, from its fields.
    pub(super) fn guess(value: &Value) -> Self {
        let has = |field: &str| value.get(field).is_some();
        match value["outcome"].as_str() {
            Some("changed") if has("steps") => Self::PlanRepair,
            Some("changed" | "disputed") => Self::Repair,
            _ if has("steps") => Self::Plan,
            Some(_) => Self::Execute,
            None if has("verdict") => Self::Review,
            None if has("decision") => Self::Decision,
            None if has("exit") => Self::Answer,
            None if has("action") => Self::Control,
            None if has("files") => Self::Exam,
            None if has("summary") => Self::Deliver,
            None => Self::Intake,
        }
    }
}

trait IntoReply {
    fn into_reply(self) -> Reply;
}

/// Declares a form that has the fields of [`Evidence`] beside its own. They are not flattened in,
/// because here all of them are optional, and their descriptions address the agent.
macro_rules! form_with_evidence {
    (struct $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)+ }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct $name {
            $($(#[$meta])* $field: $type,)+
            /// What was done. Required with evidence.
            #[serde(default)]
            summary: String,
            /// A row for each criterion that is due.
            #[serde(default)]
            criteria: Vec<Row>,
            /// What was made: paths in the work folder, or `{name, text}` if the run has none.
            #[serde(default)]
            artifacts: Vec<Artifact>,
            /// Commands that you ran.
            #[serde(default)]
            commands: Vec<CommandRun>,
            /// Behaviour that you observed.
            #[serde(default)]
            behaviour: Vec<String>,
            /// Evidence that the contract's kind of work asks for.
            #[serde(default)]
            shown: Vec<Shown>,
            /// What you did not check.
            #[serde(default)]
            skipped: Vec<Skipped>,
            /// Known limitations and residual risk.
            #[serde(default)]
            limitations: Vec<String>,
            /// How to reproduce the key check.
            reproduce: Option<String>,
            /// The exceptions that you ask for.
            #[serde(default)]
            exceptions: Vec<ExceptionRequest>,
        }

        impl $name {
            fn take_evidence(&mut self) -> Evidence {
                use std::mem::take;
                let mut evidence = Evidence::new(take(&mut self.summary));
                evidence.criteria = take(&mut self.criteria);
                evidence.artifacts = take(&mut self.artifacts);
                evidence.commands = take(&mut self.commands);
                evidence.behaviour = take(&mut self.behaviour);
                evidence.shown = take(&mut self.shown);
                evidence.skipped = take(&mut self.skipped);
                evidence.limitations = take(&mut self.limitations);
                evidence.reproduce = take(&mut self.reproduce);
                evidence.exceptions = take(&mut self.exceptions);
                evidence
            }
        }
    };
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct IntakeReply {
    /// The contract, if the run lacks one.
    contract: Option<Box<ContractDraft>>,
    /// The mode, if the run lacks one.
    mode: Option<Mode>,
    /// A question for the user, in place of the other fields.
    question: Option<String>,
}

impl IntoReply for IntakeReply {
    fn into_reply(self) -> Reply {
        self.question
            .map_or(Reply::Intake { contract: self.contract, mode: self.mode }, Reply::Question)
    }
}

words! {
    enum PlanOutcome {
        Done = "done",
        Blocked = "blocked",
        Question = "question",
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PlanReply {
    /// The unfinished steps, in order.
    #[serde(default)]
    steps: Vec<Step>,
    /// Only needed if you cannot give steps.
    outcome: Option<PlanOutcome>,
    /// For `blocked`, the cause. For `question`, the question.
    #[serde(default)]
    reason: String,
    /// Files or folders for the engine to put back first, as they were at the last accepted step. "." is all of them.
    #[serde(default)]
    undo: Vec<String>,
}

impl IntoReply for PlanReply {
    fn into_reply(self) -> Reply {
        let reply = match self.outcome {
            None | Some(PlanOutcome::Done) => Reply::Plan(self.steps),
            Some(PlanOutcome::Blocked) => Reply::Blocked(self.reason),
            Some(PlanOutcome::Question) => Reply::Question(self.reason),
        };
        reply.after_undoing(self.undo)
    }
}

words! {
    enum ExecuteOutcome {
        Done = "done",
        Failed = "failed",
        Blocked = "blocked",
        Reassess = "reassess",
        Question = "question",
    }
}

form_with_evidence! {
    struct ExecuteReply {
        /// `done` comes with evidence, and the others with a `reason`.
        outcome: ExecuteOutcome,
        /// Why the step is not done, or the question.
        #[serde(default)]
        reason: String,
        /// What you did differently from the attempts that failed.
        approach: Option<String>,
    }
}

impl IntoReply for ExecuteReply {
    fn into_reply(mut self) -> Reply {
        match self.outcome {
            ExecuteOutcome::Done => match self.approach.take() {
                Some(approach) => Reply::Retried { approach, evidence: self.take_evidence() },
                None => Reply::Done(self.take_evidence()),
            },
            ExecuteOutcome::Failed => Reply::Failed(self.reason),
            ExecuteOutcome::Blocked => Reply::Blocked(self.reason),
            ExecuteOutcome::Reassess => Reply::Reassess(self.reason),
            ExecuteOutcome::Question => Reply::Question(self.reason),
        }
    }
}

words! {
    enum RepairOutcome {
        Changed = "changed",
        Reassess = "reassess",
        Blocked = "blocked",
        Disputed = "disputed",
        Question = "question",
    }
}

impl RepairOutcome {
    fn setback(self, reason: String) -> Option<Reply> {
        match self {
            Self::Changed => None,
            Self::Reassess => Some(Reply::Reassess(reason)),
            Self::Blocked => Some(Reply::Blocked(reason)),
            Self::Disputed => Some(Reply::Disputed(reason)),
            Self::Question => Some(Reply::Question(reason)),
        }
    }
}

form_with_evidence! {
    struct RepairReply {
        /// `changed` comes with `reproduced` and evidence, and the others with a `reason`.
        outcome: RepairOutcome,
        /// Why nothing was changed, or the question.
        #[serde(default)]
        reason: String,
        /// How you reproduced the defect before mending it.
        #[serde(default)]
        reproduced: String,
        /// What you did differently this time.
        approach: Option<String>,
        /// What changed outside the files, if no file did.
        outside_change: Option<String>,
        /// Files or folders for the engine to put back first, as they were at the last accepted step. "." is all of them.
        #[serde(default)]
        undo: Vec<String>,
    }
}

impl IntoReply for RepairReply {
    fn into_reply(mut self) -> Reply {
        let evidence = self.take_evidence();
        let note = RepairNote {
            reproduced: self.reproduced,
            approach: self.approach,
            outside_change: self.outside_change,
        };
        self.outcome
            .setback(self.reason)
            .unwrap_or(Reply::Changed(note, evidence))
            .after_undoing(self.undo)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PlanRepairReply {
    /// `changed` comes with `reproduced` and `steps`, and the others with a `reason`.
    outcome: RepairOutcome,
    /// Why nothing was changed, or the question.
    #[serde(default)]
    reason: String,
    /// How you confirmed the defect before mending it.
    #[serde(default)]
    reproduced: String,
    /// What you did differently this time.
    approach: Option<String>,
    /// All the unfinished steps, in order.
    #[serde(default)]
    steps: Vec<Step>,
    /// Files or folders for the engine to put back first, as they were at the last accepted step. "." is all of them.
    #[serde(default)]
    undo: Vec<String>,
}

impl IntoReply for PlanRepairReply {
    fn into_reply(self) -> Reply {
        let note = RepairNote {
            reproduced: self.reproduced,
            approach: self.approach,
            outside_change: None,
        };
        self.outcome
            .setback(self.reason)
            .unwrap_or(Reply::PlanChanged(note, self.steps))
            .after_undoing(self.undo)
    }
}

impl IntoReply for Verdict {
    fn into_reply(self) -> Reply {
        Reply::Verdict(self)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DecisionReply {
    /// One of the directive's options.
    decision: String,
    /// Why. Only `approve` and `accept` need none.
    reason: Option<String>,
    /// A condition on an approval, which makes it a rejection.
    condition: Option<String>,
    /// For a rejected result: the criterion or step at fault. For a ruling: one exception, in place of all.
    about: Option<String>,
}

impl IntoReply for DecisionReply {
    fn into_reply(self) -> Reply {
        Reply::Decision {
            choice: self.decision,
            reason: self.reason,
            condition: self.condition,
            about: self.about,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DeliverReply {
    /// A short, truthful summary for the user.
    summary: String,
}

impl IntoReply for DeliverReply {
    fn into_reply(self) -> Reply {
        Reply::Summary(self.summary)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AnswerReply {
    /// One of the directive's options.
    exit: String,
    /// The answer.
    #[serde(default)]
    answer: Value,
}

impl IntoReply for AnswerReply {
    fn into_reply(self) -> Reply {
        Reply::Answer { exit: self.exit, answer: self.answer }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExamReply {
    /// New files of tests.
    files: Vec<ExamFile>,
    /// Only if `files` is empty: why no test can be written.
    reason: Option<String>,
}

impl IntoReply for ExamReply {
    fn into_reply(self) -> Reply {
        Reply::Exam { files: self.files, reason: self.reason }
    }
}

words! {
    enum ControlAction {
        Update = "update",
        Wait = "wait",
        RequestApproval = "request_approval",
        Resume = "resume",
        Finish = "finish",
        Fail = "fail",
    }
}

form_with_evidence! {
    struct ControlReply {
        /// The move. `finish` comes with evidence.
        action: ControlAction,
        /// For `update`: your name for the current step.
        step: Option<String>,
        /// For `update`: your own state, which replaces the saved one.
        state: Option<Value>,
        /// For `wait` and `fail`: why.
        #[serde(default)]
        reason: String,
        /// For `request_approval`: what the user is asked.
        #[serde(default)]
        prompt: String,
        /// For `request_approval`: what the user is shown.
        #[serde(default)]
        items: Vec<Value>,
        /// For `resume` at a checkpoint: the user's decision. A denial cancels the run.
        approve: Option<bool>,
        /// Names the checkpoint.
        token: Option<String>,
    }
}

impl IntoReply for ControlReply {
    fn into_reply(mut self) -> Reply {
        Reply::Control(match self.action {
            ControlAction::Update => Control::Update { step: self.step, state: self.state },
            ControlAction::Wait => Control::Wait { reason: self.reason },
            ControlAction::RequestApproval => Control::RequestApproval {
                prompt: self.prompt,
                items: self.items,
                token: self.token,
            },
            ControlAction::Resume => Control::Resume { approve: self.approve, token: self.token },
            ControlAction::Finish => Control::Finish(self.take_evidence()),
            ControlAction::Fail => Control::Fail { reason: self.reason },
        })
    }
}
