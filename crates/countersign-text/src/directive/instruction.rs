//! The instruction: a template for each activity, and what the templates are told.

use std::cell::Cell;

use countersign_budget::Counter;
use countersign_contract::Role;
use countersign_graph::{Activity, PlanSource, Subject};
use countersign_machine::{VerdictSource, Waiting};
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::Directive;
use super::quoter::Quoter;
use super::sections::Sections;
use crate::room::Room;
use crate::{Storage, phrase, templates};

/// How an instruction reaches its reader.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    /// They asked for it, and can run commands or pass it on.
    Caller,
    /// They were launched with it, and answer in their output.
    Launched,
    /// A person who is being asked, by a prompt or a form that takes the answer.
    Asked,
}

impl Directive {
    /// What to do, in Markdown that needs no other context, and no longer than the limit `view_bytes`.
    ///
    /// It does not say how to send the reply, which depends on how the reader is connected.
    pub fn instruction(&self) -> String {
        self.instruction_for(Audience::Caller)
    }

    /// The instruction for a person whom you ask directly: what is being decided, without the commands to answer with.
    pub fn question(&self) -> String {
        self.instruction_for(Audience::Asked)
    }

    fn instruction_for(&self, audience: Audience) -> String {
        let limit = self.limits().view_bytes;
        let fullest = Room::fit(limit, |room| {
            let text = self.instruction_in(room, audience);
            let size = text.len();
            (text, size)
        });
        fullest.unwrap_or_else(|| {
            Room(limit.saturating_sub(Room::LEAST.0))
                .text(&self.instruction_in(Room::LEAST, audience))
                .into_owned()
        })
    }

    fn template(&self) -> &'static str {
        let is_of_plan = self.subject == Some(Subject::Plan);
        match self.activity {
            _ if self.role == Role::Engine => "engine.md",
            _ if self.waiting() == Some(Waiting::Question) => "question.md",
            Activity::Intake => "intake.md",
            Activity::Plan => "plan.md",
            Activity::Execute => "execute.md",
            Activity::Repair if is_of_plan => "repair_plan.md",
            Activity::Repair => "repair.md",
            Activity::Review if is_of_plan => "review_plan.md",
            Activity::Review => "review.md",
            Activity::Approve => "approve.md",
            Activity::Accept => "accept.md",
            Activity::Decide => "decide.md",
            Activity::Deliver => "deliver.md",
            Activity::Control => "control.md",
            _ => "ask.md",
        }
    }

    pub(crate) fn instruction_in(&self, room: Room, audience: Audience) -> String {
        let (source, brief) = (&self.source, self.brief());
        let (situation, node) = (&source.situation, source.node().spec());
        let was_cut = Cell::new(false);
        let quote = Quoter { room, was_cut: &was_cut };
        let minor = quote.part(4);
        let has_command_line = *source.storage != Storage::Memory;
        let launched = audience == Audience::Launched;
        let of = Sections { directive: self, brief, quote };
        let (template, step) = (self.template(), self.current_step());
        let is = |templates: &[&str]| templates.contains(&template);
        // Only what a template shows is written, so that nothing unseen counts as cut.
        let when =
            |shown: bool, write: &dyn Fn() -> String| if shown { write() } else { String::new() };
        let plans = is(&["plan.md", "repair_plan.md", "review_plan.md"])
            || (is(&["approve.md"]) && self.subject == Some(Subject::Plan));
        let shows_result = is(&["review.md", "accept.md", "deliver.md"])
            || (is(&["approve.md"]) && self.subject == Some(Subject::Final));
        let kind_items = self
            .contract()
            .and_then(|contract| contract.kind())
            .map_or(&[][..], |kind| kind.evidence());
        let item = |item: &countersign_contract::EvidenceItem| {
            format!("`{}` ({})", item.name, item.meaning)
        };

        let context = context! {
            title => self.summary(),
            body => template,
            run => self.run().as_str(),
            ticket => self.ticket.to_string(),
            activity => self.activity.as_str(),
            subject => self.subject.map(Subject::as_str),
            role => self.role.as_str(),
            waiting => self.waiting().map(Waiting::as_str),
            mode => situation.mode.map(|mode| mode.as_str()),
            interrupted => self.interrupted,
            launched,
            has_command_line,
            asked => audience == Audience::Asked,
            commands => has_command_line && audience != Audience::Asked && (!launched || self.role == Role::User),
            reference => source.reference(),
            progress_reference => source.progress_reference(),
            has_plan => source.flow().spec().plan != PlanSource::None,
            work_folder => self.work_folder().map(|path| Quoter { room: room.max(Room(1024)), ..quote }.name(path)),
            own_instruction => node.instruction.as_deref().filter(|_| self.waiting().is_none()).map(|text| quote.verbatim(text)),
            contract => if is(&["engine.md"]) { Value::from(()) } else { of.contract() },
            due_count => self.due.len(),
            draft => situation.pins.draft.as_ref().filter(|_| situation.contract.is_none()).map(|draft| quote.text(&serde_json::json!(draft).to_string())),
            granted => minor.names(situation.pins.draft.as_ref().and_then(|draft| draft.authority.clone()).unwrap_or_else(|| situation.config.authority.iter().copied().collect())),
            known_checks => when(plans || is(&["intake.md"]), &|| of.checks(situation.config.checks.keys())),
            gate_checks => of.checks(brief.checks.iter().map(|(name, _)| name)),
            later_checks => of.checks(self.contract().iter().flat_map(|contract| contract.checks()).filter(|name| brief.checks.iter().all(|(now, _)| now != *name))),
            promised => minor.names(&brief.artifacts),
            needs_reproduce => source.flow().spec().require_reproduce,
            items_owed => phrase::joined(self.items_owed().map(item), ", "),
            items_owed_by_plan => phrase::joined(kind_items.iter().map(item), ", "),
            step => step.map(|step| of.step(step, quote)),
            step_number => brief.cursor + 1,
            step_count => brief.plan.len(),
            steps_allowed => brief.most_steps.saturating_sub(brief.cursor),
            finished_steps => when(plans, &|| of.finished_steps()),
            open_steps => when(plans, &|| of.open_steps()),
            later_steps => when(is(&["execute.md"]), &|| of.later_steps()),
            plan_outline => when(shows_result, &|| of.plan_outline()),
            skipped_steps => of.skipped_steps(),
            earlier_work => of.earlier_work(),
            handovers => of.handovers(),
            cause => of.cause(),
            decision => of.decision(),
            stop => of.stop(),
            limit => brief.limit.map(|counter| format!("`{}` ({})", counter.budget_name(), situation.config.budgets.limit(counter))),
            findings => of.findings(),
            repeated => minor.names(&brief.repeated),
            failures => of.failures(),
            response => of.response(),
            is_void => situation.open.first().is_some_and(|open| open.source == VerdictSource::Void),
            evidence_only => brief.evidence_only,
            can_dispute => brief.can_dispute,
            last_gate => brief.last_gate,
            gave_up => brief.gave_up,
            budgets => self.budgets_that_apply(),
            authors => minor.names(self.authors()),
            needs_known_reviewer => brief.needs_known_reviewer,
            earlier_reviewer => brief.reviewer.as_ref().map(|name| minor.name(name)),
            changes => when(shows_result || is(&["repair.md"]), &|| of.changes()),
            check_results => when(shows_result, &|| of.check_results()),
            claims => when(shows_result || is(&["repair.md"]), &|| of.claims()),
            criterion_claims => when(shows_result, &|| of.criterion_claims()),
            gaps => when(shows_result, &|| of.gaps()),
            items => when(shows_result, &|| of.items(kind_items)),
            last_review => of.last_review(),
            unresolved => of.unresolved(),
            options => Value::from(Serde(&self.options)),
            choices => of.choices(),
            has_answer_schema => node.schema.is_some(),
            answers => of.answers(),
            dialogue => of.dialogue(),
            question => of.question(),
            managed => of.managed(),
            checkpoint => of.checkpoint(),
            children => minor.names(&situation.children),
            dependencies => of.dependencies(),
            dependency_failed => brief.dependencies.iter().any(|(_, outcome)| outcome.is_some()),
            cancelling => situation.cancelling.as_deref().map(|reason| quote.text(reason)),
            deadline => brief.deadline.map(|deadline| deadline.to_string()),
            holder => self.claim().is_some(),
            was_cut => was_cut.get(),
        };
        templates::render("directive.md", context)
    }

    fn budgets_that_apply(&self) -> String {
        let applies = |counter: &Counter| match counter {
            Counter::PlanRounds => self.subject == Some(Subject::Plan),
            Counter::FinalRounds => self.subject == Some(Subject::Final),
            Counter::Retries | Counter::EvidenceRepairs => self.subject == Some(Subject::Step),
            Counter::Replans => self.subject != Some(Subject::Plan),
            Counter::Extensions => self.activity == Activity::Decide,
        };
        let left = self.source.counters().filter(applies).map(|counter| {
            let (one, many) = phrase::budget(counter);
            phrase::count(self.source.left(counter) as usize, one, many)
        });
        phrase::joined(left, ", ")
    }
}
