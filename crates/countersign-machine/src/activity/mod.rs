//! One module for each activity. Each turns a reply, or the state alone, into facts and an exit.
//! None of them sees a node's id or where an exit leads.

mod ask;
mod check;
mod control;
mod decision;
mod end;
mod intake;
mod plan;
mod review;
mod void;
mod work;

use std::sync::Arc;

use countersign_contract::{Actor, Mode, Problems, Refusal};
use countersign_graph::{Activity, Exit, Subject};

pub(crate) use plan::single_step_plan;

use crate::ledger::Owed;
use crate::transition::Conclusion;
use crate::{
    Awaited, Event, Observed, Reply, ReplyForm, RunState, Setback, SetbackKind, Submission, Waiting,
};

/// Who gave a reply, what the engine observed, and what is wrong with the reply so far. Activities
/// add to the problems, so that one refusal reports them all.
pub(crate) struct ReplyContext<'a> {
    pub actor: &'a Actor,
    /// The directive that the reply answers.
    pub awaited: Awaited,
    pub observed: &'a Observed,
    pub problems: Problems,
}

impl ReplyContext<'_> {
    /// Refuses the reply if anything has been found wrong with it.
    pub fn refuse_if_faulty(&mut self) -> Result<(), Refusal> {
        std::mem::take(&mut self.problems).finish("the reply")
    }
}

pub(crate) fn setback(kind: SetbackKind, reason: impl Into<String>) -> Event {
    Event::Setback(Arc::new(Setback { kind, reason: reason.into() }))
}

impl RunState {
    /// Passes a reply to the activity that its form belongs to.
    pub(crate) fn answer(
        &self,
        submission: Submission,
        observed: &Observed,
    ) -> Result<Conclusion, Refusal> {
        use ReplyForm as Form;
        let Submission { admitted, reply, problems } = submission;
        let (form, awaited) = (admitted.form(), admitted.awaited());
        let context = &mut ReplyContext { actor: admitted.actor(), awaited, observed, problems };
        let is_at_checkpoint = awaited.waiting == Some(Waiting::Checkpoint);
        let awaits_ruling = awaited.waiting == Some(Waiting::Ruling);
        // The engine has worked the undo out, and its changes are among the observed ones.
        let reply = match reply {
            Reply::AfterUndo { reply, .. } => *reply,
            reply => reply,
        };
        match (form, reply) {
            (Form::Intake, Reply::Intake { contract, mode }) => {
                self.intake(contract.map(|draft| *draft), mode, context)
            }
            (Form::Plan, Reply::Plan(steps)) => self.plan(steps, None, context),
            (Form::PlanRepair, Reply::PlanChanged(note, steps)) => {
                self.plan(steps, Some(note), context)
            }
            (Form::Execute, Reply::Done(evidence)) => self.execute(evidence, None, context),
            (Form::Execute, Reply::Retried { approach, evidence }) => {
                self.execute(evidence, Some(approach), context)
            }
            (Form::Execute, Reply::Failed(reason)) => self.fail_attempt(reason, context),
            (Form::Repair, Reply::Changed(note, evidence)) => {
                self.hand_in(evidence, Some(note), context)
            }
            (Form::Review, Reply::Verdict(verdict)) => {
                // A user can grant what no other reviewer can.
                if !verdict.rulings.is_empty() {
                    self.refuse_author_as_user(context.actor, "rule on an exception")?;
                }
                self.review(verdict, context)
            }
            (Form::Exam, Reply::Exam { files, reason }) => self.take_exam(&files, reason, context),
            (Form::Decision, Reply::Decision { choice, reason, condition, about })
                if awaits_ruling =>
            {
                if condition.is_some_and(|condition| !condition.trim().is_empty()) {
                    let hint = "Answer `deny`, and give the condition as the reason.";
                    context.problems.add("condition", "a ruling takes no condition", hint);
                }
                self.rule_as_user(&choice, reason, about, context)
            }
            (Form::Decision, Reply::Decision { choice, reason, condition, about }) => {
                self.choose(choice, reason, condition, about, context)
            }
            (Form::Answer, Reply::Answer { exit, answer }) => {
                self.answer_node(exit, answer, context)
            }
            (_, Reply::Control(control)) if form == Form::Control || is_at_checkpoint => {
                self.control(control, context)
            }
            (Form::Deliver, Reply::Summary(summary)) => self.take_summary(summary, context),
            (
                Form::Intake | Form::Plan | Form::Execute | Form::Repair | Form::PlanRepair,
                Reply::Question(question),
            ) => self.ask_user(question, form, context),
            (
                Form::Plan | Form::Execute | Form::Repair | Form::PlanRepair,
                Reply::Blocked(reason),
            ) => {
                let hint = "Name the outside cause, and what would lift it.";
                context.problems.require_text(&reason, "reason", hint);
                context.refuse_if_faulty()?;
                Ok(Conclusion::exit([setback(SetbackKind::Blocked, reason)], Exit::Blocked))
            }
            (Form::Execute | Form::Repair | Form::PlanRepair, Reply::Reassess(reason)) => {
                let hint =
                    "Say what is wrong with the plan, the criterion or the way of proving it.";
                context.problems.require_text(&reason, "reason", hint);
                context.refuse_if_faulty()?;
                Ok(Conclusion::exit([setback(SetbackKind::Reassess, reason)], Exit::Reassess))
            }
            (Form::Repair | Form::PlanRepair, Reply::Disputed(reason)) => {
                self.dispute(reason, form == Form::Repair, context)
            }
            _ => {
                let activity = awaited.activity;
                context.problems.add(
                    "",
                    format!("this kind of reply does not answer a `{activity}` directive"),
                    "Follow the directive's example.",
                );
                Err(std::mem::take(&mut context.problems).refuse("the reply"))
            }
        }
    }

    /// Puts an agent's question to the user. Where no user is there to answer, the work is blocked.
    fn ask_user(
        &self,
        question: String,
        form: ReplyForm,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        let field = if form == ReplyForm::Intake { "question" } else { "reason" };
        context.problems.require_text(&question, field, "Write the question out.");
        context.refuse_if_faulty()?;
        let user_can_answer =
            self.mode == Some(Mode::Interactive) && !self.node().handles(Exit::Lost);
        // With no contract there is nothing to give up on, so intake waits for the user in either mode.
        if user_can_answer || form == ReplyForm::Intake {
            return Ok(Conclusion::stay([Event::Question(question.into())]));
        }
        let reason = format!("a question that only the user can answer: {question}");
        Ok(Conclusion::exit([setback(SetbackKind::Blocked, reason)], Exit::Blocked))
    }

    /// The move that the run makes by itself in place of the `awaited` one, if it makes one.
    pub(crate) fn move_unprompted(
        &self,
        awaited: Awaited,
        observed: &Observed,
    ) -> Option<Conclusion> {
        let exit = |exit| Some(Conclusion::exit([], exit));
        let ledger = &self.ledger;
        match (awaited.waiting, awaited.activity) {
            (Some(Waiting::Cancel), _) => self.finish_cancel(observed),
            (Some(Waiting::End), _) => self.end(observed),
            (Some(_), _) => None,
            (_, Activity::Intake) if ledger.contract.is_some() && self.mode.is_some() => {
                exit(Exit::Ready)
            }
            (_, Activity::Plan) if ledger.plan.supplied && ledger.is_plan_current() => {
                exit(Exit::Planned)
            }
            (_, Activity::Plan) if ledger.plan.holds && self.can_pass_a_kept_plan_on() => {
                exit(Exit::Unchanged)
            }
            (_, Activity::Review) => self.review_unprompted(),
            (_, Activity::Deliver) => self.deliver_unprompted(),
            (_, Activity::Execute) => self.hand_in_item().or_else(|| self.hand_in_unprompted()),
            (_, Activity::Repair) => self.reenter_gate(),
            (_, Activity::Check) => {
                self.check_items_unprompted().or_else(|| self.check_unprompted())
            }
            (_, Activity::Decide)
                if self.mode == Some(Mode::Autonomous)
                    && self.choices(false).iter().all(|choice| choice.gives_up) =>
            {
                exit(Exit::Exhausted)
            }
            (_, Activity::Ask) if !self.holds_authority_for_node() => exit(Exit::Unauthorized),
            (_, Activity::Mode) if self.mode == Some(Mode::Autonomous) => exit(Exit::Autonomous),
            (_, Activity::Mode) => exit(Exit::Interactive),
            (_, Activity::Cursor) if ledger.current_step().is_some() => exit(Exit::More),
            (_, Activity::Cursor)
                if ledger.last_review().is_some() && self.node().handles(Exit::Reviewed) =>
            {
                exit(Exit::Reviewed)
            }
            (_, Activity::Cursor) => exit(Exit::Done),
            (_, Activity::Resume) => exit(match (ledger.gate.owed, awaited.subject) {
                (_, Some(Subject::Plan)) if !ledger.is_plan_current() => Exit::Work,
                (Owed::Work, Some(Subject::Final)) | (Owed::Gate, _) => Exit::Gate,
                (Owed::Work, _) => Exit::Work,
                (Owed::Repair, _) | (Owed::Evidence, Some(Subject::Plan)) => Exit::Repair,
                (Owed::Evidence, _) => Exit::Evidence,
            }),
            _ => None,
        }
    }
}
