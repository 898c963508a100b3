//! The instruction: a template for each activity, and what the templates are told.

use std::cell::Cell;

use countersign_budget::Counter;
use countersign_contract::{CheckName, EvidenceItem, ExceptionKind, Role};
use countersign_graph::{Activity, Exit, PlanSource, Subject};
use countersign_machine::{VerdictSource, Waiting};
use minijinja::value::{Serde, merge_maps};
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
        if self.role == Role::Engine {
            return "engine.md";
        }
        match self.waiting() {
            Some(Waiting::Question) => return "question.md",
            Some(Waiting::Exam) => return "exam.md",
            Some(Waiting::Ruling) => return "ruling.md",
            _ => {}
        }
        let is_of_plan = self.subject == Some(Subject::Plan);
        match self.activity {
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
        let was_cut = Cell::new(false);
        let quote = Quoter { room, was_cut: &was_cut };
        let sections = Sections { directive: self, brief: self.brief(), quote };
        let groups = [
            self.header_context(audience),
            self.task_context(&sections),
            self.plan_context(&sections),
            self.history_context(&sections),
            self.work_context(&sections),
            self.tests_context(&sections),
            self.files_context(&sections, audience),
            self.waiting_context(&sections),
            // This comes last, because writing any of the others can set it.
            context! { was_cut => was_cut.get() },
        ];
        templates::render("directive.md", merge_maps(groups))
    }

    /// Whether the template shows the plan in full.
    fn shows_plan(&self) -> bool {
        match self.template() {
            "plan.md" | "repair_plan.md" | "review_plan.md" => true,
            "approve.md" => self.subject == Some(Subject::Plan),
            _ => false,
        }
    }

    /// Whether the reader does, plans or judges the work, and so needs what the whole plan says of it.
    fn shows_plan_background(&self) -> bool {
        self.shows_plan() || matches!(self.template(), "execute.md" | "repair.md" | "review.md")
    }

    /// Whether the template shows the work that is to be judged.
    fn shows_result(&self) -> bool {
        match self.template() {
            "review.md" | "accept.md" | "deliver.md" | "ruling.md" => true,
            "approve.md" => self.subject == Some(Subject::Final),
            _ => false,
        }
    }

    /// Which directive this is, and how its reader is connected.
    fn header_context(&self, audience: Audience) -> Value {
        let has_command_line = *self.source.storage != Storage::Memory;
        let reader_runs_commands = match audience {
            Audience::Caller => true,
            Audience::Launched => self.role == Role::User,
            Audience::Asked => false,
        };
        context! {
            title => self.summary(),
            body => self.template(),
            run => self.run().as_str(),
            ticket => self.ticket.to_string(),
            activity => self.activity.as_str(),
            subject => self.subject.map(Subject::as_str),
            role => self.role.as_str(),
            mode => self.source.situation.mode.map(|mode| mode.as_str()),
            interrupted => self.interrupted,
            launched => audience == Audience::Launched,
            asked => audience == Audience::Asked,
            has_command_line,
            commands => has_command_line && reader_runs_commands,
            reference => self.source.reference(),
            progress_reference => self.source.progress_reference(),
        }
    }

    /// What is asked for: the contract, the checks and the evidence that is owed.
    fn task_context(&self, sections: &Sections<'_>) -> Value {
        let (brief, situation) = (self.brief(), &self.source.situation);
        let (quote, minor) = (sections.quote, sections.quote.part(4));
        let template = self.template();

        // A path that is cut leads nowhere, so it gets room enough.
        let for_path = Quoter { room: quote.room.max(Room(1024)), ..quote };
        let own_instruction = match (&self.source.node().spec().instruction, self.waiting()) {
            (Some(text), None) => Some(quote.verbatim(text)),
            _ => None,
        };
        let draft = match (&situation.pins.draft, &situation.contract) {
            (Some(draft), None) => Some(quote.text(&serde_json::json!(draft).to_string())),
            _ => None,
        };
        let drafted_authority =
            situation.pins.draft.as_ref().and_then(|draft| draft.authority.as_ref());
        let granted = match drafted_authority {
            Some(authority) => minor.names(authority),
            None => minor.names(&situation.config.authority),
        };
        let is_at_this_gate = |name: &CheckName| brief.checks.iter().any(|(now, _)| now == name);
        let contract_checks = self.contract().into_iter().flat_map(|contract| contract.checks());
        let describe = |item: &EvidenceItem| format!("`{}` ({})", item.name, item.meaning);
        let shows_checks = self.shows_plan() || matches!(template, "intake.md" | "exam.md");
        context! {
            work_folder => self.work_folder().map(|path| for_path.name(path)),
            own_instruction,
            contract => if template == "engine.md" { Value::from(()) } else { sections.contract() },
            due_count => self.due.len(),
            draft,
            granted,
            known_checks => if_shown(shows_checks, || sections.checks(situation.config.checks.keys())),
            gate_checks => sections.checks(brief.checks.iter().map(|(name, _)| name)),
            later_checks => sections.checks(contract_checks.filter(|name| !is_at_this_gate(name))),
            promised => minor.names(&brief.artifacts),
            needs_reproduce => self.source.flow().spec().require_reproduce,
            items_owed => phrase::joined(self.items_owed().map(describe), ", "),
            items_owed_by_plan => phrase::joined(self.items_asked().iter().map(describe), ", "),
        }
    }

    /// The plan, and the run's place in it.
    fn plan_context(&self, sections: &Sections<'_>) -> Value {
        let brief = self.brief();
        context! {
            has_plan => self.source.flow().spec().plan != PlanSource::None,
            step => self.current_step().map(|step| sections.step(step, sections.quote)),
            plan_background => if_shown(self.shows_plan_background(), || sections.plan_background()),
            step_number => brief.cursor + 1,
            step_count => brief.plan.len(),
            steps_allowed => brief.most_steps.saturating_sub(brief.cursor),
            finished_steps => if_shown(self.shows_plan(), || sections.finished_steps()),
            open_steps => if_shown(self.shows_plan(), || sections.open_steps()),
            later_steps => if_shown(self.template() == "execute.md", || sections.later_steps()),
            plan_outline => if_shown(self.shows_result(), || sections.plan_outline()),
            skipped_steps => sections.skipped_steps(),
            earlier_work => sections.earlier_work(),
            handovers => sections.handovers(),
        }
    }

    /// What led to this directive, and what is left of the budgets.
    fn history_context(&self, sections: &Sections<'_>) -> Value {
        let (brief, situation) = (self.brief(), &self.source.situation);
        let limit = brief.limit.map(|counter| {
            format!("`{}` ({})", counter.budget_name(), situation.config.budgets.limit(counter))
        });
        context! {
            cause => sections.cause(),
            decision => sections.decision(),
            stop => sections.stop(),
            limit,
            findings => sections.findings(),
            repeated => sections.quote.part(4).names(&brief.repeated),
            failures => sections.failures(),
            response => sections.response(),
            is_void => situation.open.first().is_some_and(|open| open.source == VerdictSource::Void),
            evidence_only => brief.evidence_only,
            can_dispute => brief.can_dispute,
            gave_up => brief.gave_up,
            budgets => self.budgets_that_apply(),
            answers => sections.answers(),
            dialogue => sections.dialogue(),
            reviewers_notes => sections.reviewers_notes(),
            user_reasons => sections.user_reasons(),
            failed_attempts => sections.failed_attempts(),
            can_fail => self.can_fail(),
            is_last_chance => brief.times_found_the_same == 2,
            is_stalled => brief.is_stalled,
            is_rejection => situation.open.first().is_some_and(|open| open.source == VerdictSource::Rejection),
        }
    }

    /// The work that was handed in, and who may judge it.
    fn work_context(&self, sections: &Sections<'_>) -> Value {
        let (brief, minor) = (self.brief(), sections.quote.part(4));
        let shows_result = self.shows_result();
        let shows_hand_in = shows_result || self.template() == "repair.md";
        context! {
            last_gate => brief.last_gate,
            authors => minor.names(self.authors()),
            needs_known_reviewer => brief.needs_known_reviewer,
            earlier_reviewer => brief.reviewer.as_ref().map(|name| minor.name(name)),
            check_results => if_shown(shows_result, || sections.check_results()),
            claims => if_shown(shows_hand_in, || sections.claims()),
            criterion_claims => if_shown(shows_result, || sections.criterion_claims()),
            gaps => if_shown(shows_result, || sections.gaps()),
            items => if_shown(shows_result, || sections.items(self.items_asked())),
            last_review => sections.last_review(),
            summary => brief.summary.as_deref().map(|summary| sections.quote.text(summary)),
            can_reword => self.can_fault_the_summary(),
            flow_rewords => self.source.flow().nodes().any(|node| node.handles(Exit::Reword)),
            unresolved => sections.unresolved(),
        }
    }

    /// What is known of the tests, and the exceptions.
    fn tests_context(&self, sections: &Sections<'_>) -> Value {
        let (template, shows_result) = (self.template(), self.shows_result());
        let is_work = matches!(template, "execute.md" | "repair.md" | "control.md");
        let is_judged = shows_result && template != "deliver.md";
        let has_kind = |kind| self.exceptions().iter().any(|status| status.kind == kind);
        context! {
            judges_by_starting_tests => self.judges_by_starting_tests(),
            has_exam => self.brief().has_exam,
            already_failing => if_shown(is_work || is_judged || self.shows_plan(), || sections.already_failing()),
            test_facts => if_shown(shows_result, || sections.test_facts()),
            passing_output => if_shown(is_judged, || sections.passing_output()),
            unchecked => if_shown(template == "review.md", || sections.unchecked()),
            exceptions => if_shown(is_work || is_judged || template == "decide.md", || sections.exceptions()),
            granted_exceptions => if_shown(is_work || shows_result, || sections.granted_exceptions()),
            has_changed_test => has_kind(ExceptionKind::TestChanged),
            has_old_failure => has_kind(ExceptionKind::StillFailing),
            has_changed_terms => has_kind(ExceptionKind::TermsChanged) || has_kind(ExceptionKind::ProtectedChanged),
            has_exam_failure => has_kind(ExceptionKind::ExamFailed),
        }
    }

    /// The files. Whoever judges them gets diffs, and others get their names.
    fn files_context(&self, sections: &Sections<'_>, audience: Audience) -> Value {
        let (brief, template) = (self.brief(), self.template());
        let shows_changes = self.shows_result() || template == "repair.md";
        let shows_diffs = self.shows_result() && template != "deliver.md";
        let step_option = match &self.step {
            Some(step) if !brief.last_gate => format!(" --step {step}"),
            _ => String::new(),
        };
        context! {
            diffs => if shows_diffs { sections.diffs(audience) } else { Value::from(()) },
            diff_command => format!("countersign diff {}{step_option}", self.run()),
            changed_files => if_shown(shows_changes && !shows_diffs, || sections.changed_files()),
            notes_on_changes => if_shown(shows_changes, || sections.notes_on_changes()),
            by_products => sections.by_products(),
            start_notes => if_shown(brief.cursor == 0 || shows_diffs, || sections.start_notes()),
        }
    }

    /// What the run is waiting for: a choice, an answer, a controller or other runs.
    fn waiting_context(&self, sections: &Sections<'_>) -> Value {
        let (brief, situation) = (self.brief(), &self.source.situation);
        context! {
            waiting => self.waiting().map(Waiting::as_str),
            options => Value::from(Serde(&self.options)),
            choices => sections.choices(),
            has_answer_schema => self.source.node().spec().schema.is_some(),
            question => sections.question(),
            managed => sections.managed(),
            checkpoint => sections.checkpoint(),
            children => sections.quote.part(4).names(&situation.children),
            dependencies => sections.dependencies(),
            dependency_failed => brief.dependencies.iter().any(|(_, outcome)| outcome.is_some()),
            cancelling => situation.cancelling.as_deref().map(|reason| sections.quote.text(reason)),
            deadline => brief.deadline.map(|deadline| deadline.to_string()),
            holder => self.claim().is_some(),
        }
    }

    fn budgets_that_apply(&self) -> String {
        // The gate's own subject, which a directive may present as the whole result.
        let subject = self.assignment().awaited.subject;
        let applies = |counter: &Counter| match counter {
            Counter::PlanRounds => subject == Some(Subject::Plan),
            Counter::FinalRounds => subject == Some(Subject::Final),
            Counter::Retries | Counter::EvidenceRepairs => subject == Some(Subject::Step),
            Counter::Replans => subject != Some(Subject::Plan),
            Counter::Extensions => self.activity == Activity::Decide,
        };
        let left = self.source.counters().filter(applies).map(|counter| {
            let (one, many) = phrase::budget(counter);
            phrase::count(self.source.left(counter) as usize, one, many)
        });
        phrase::joined(left, ", ")
    }
}

/// Writes a section only if the template shows it. Otherwise cutting a section that nobody sees
/// would make the instruction say that something was cut.
fn if_shown(is_shown: bool, write: impl FnOnce() -> String) -> String {
    if is_shown { write() } else { String::new() }
}
