//! The parts of an instruction that quote the run's records. Each is empty where it does not apply.

mod files;
mod history;
mod judging;
mod remarks;
mod result;

use std::collections::HashSet;

use countersign_contract::{CheckName, Criterion, CriterionId, Status, Step};
use countersign_graph::Activity;
use countersign_machine::{Brief, Waiting};
use minijinja::{Value, context};

use super::Directive;
use super::quoter::Quoter;

pub(super) struct Sections<'a> {
    pub directive: &'a Directive,
    pub brief: &'a Brief,
    pub quote: Quoter<'a>,
}

/// Lines of `label: value`, for the values that are not empty.
fn labelled<'a>(indent: &str, fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let filled = fields.into_iter().filter(|(_, value)| !value.is_empty());
    let line = |(label, value): (&str, String)| {
        let space = if value.starts_with('\n') { "" } else { " " };
        format!("\n{indent}{label}:{space}{value}")
    };
    filled.map(line).collect()
}

impl Sections<'_> {
    pub fn contract(&self) -> Value {
        let Some(contract) = self.directive.contract() else { return Value::from(()) };
        let (quote, minor) = (self.quote, self.quote.part(4));
        let due: HashSet<&CriterionId> = self.directive.due.iter().collect();
        let step = match self.directive.activity {
            Activity::Execute | Activity::Repair | Activity::Review => {
                self.directive.current_step()
            }
            _ => None,
        };
        let covered: HashSet<&CriterionId> =
            step.iter().flat_map(|step| &step.covers).filter(|id| !due.contains(id)).collect();
        let all = || contract.criteria().iter();
        let show = |quote: Quoter<'_>, one: &Criterion| {
            format!("{}: {}", quote.name(&one.id), quote.text(&one.text))
        };
        let (due_list, due_cut) =
            quote.counted_list(all().filter(|one| due.contains(&one.id)), |one| show(quote, one));
        // Whoever decides on the whole needs every criterion. To others the rest are background.
        let is_on_whole = matches!(self.directive.activity, Activity::Approve | Activity::Accept)
            || matches!(self.directive.waiting(), Some(Waiting::Exam | Waiting::Ruling));
        let rest = if is_on_whole { quote } else { quote.aside() };
        let others = all().filter(|one| !due.contains(&one.id) && !covered.contains(&one.id));
        context! {
            goal => quote.text(contract.goal()),
            due => due_list,
            due_cut,
            covered => minor.list(all().filter(|one| covered.contains(&one.id)), |one| show(minor, one)),
            others => rest.list(others, |one| show(rest, one)),
            constraints => quote.numbered(contract.constraints(), |rule| quote.text(rule)),
            scope => minor.names(contract.scope().patterns()),
            protected => minor.names(contract.protected().patterns()),
            artifacts => minor.names(contract.artifacts()),
            checks => minor.names(contract.checks()),
            authority => crate::phrase::joined(contract.authority().iter().map(|one| format!("`{one}`")), ", "),
            blocked_when => minor.series(contract.blocked_when(), "; ", |when| minor.text(when.trim_end_matches('.'))),
            risk => contract.risk().as_str(),
        }
    }

    /// Checks with their commands, so that an agent can run them first.
    pub fn checks<'n>(&self, names: impl IntoIterator<Item = &'n CheckName>) -> String {
        let (quote, checks) = (self.quote.part(4), &self.directive.source.situation.config.checks);
        quote.series(names, ", ", |name| {
            match checks.get(name).and_then(|check| check.run.as_ref()) {
                Some(command) => format!("`{name}` ({})", quote.name(command)),
                None => format!("`{name}`"),
            }
        })
    }

    pub fn step(&self, step: &Step, quote: Quoter<'_>) -> String {
        let minor = quote.part(4);
        let fields = [
            ("expected", quote.text(&step.expected)),
            ("purpose", quote.optional(step.purpose.as_deref())),
            ("context", quote.passage(step.context.as_deref().unwrap_or_default())),
            ("covers", minor.names(&step.covers)),
            ("depends_on", minor.names(&step.depends_on)),
            ("checks", minor.names(&step.checks)),
            ("artifacts", minor.names(&step.artifacts)),
            ("needs", minor.names(&step.needs)),
        ];
        format!("`{}`: {}{}", step.id, quote.text(&step.action), labelled("  ", fields))
    }

    /// What the supplied plan says of the whole task. It gives way before the step does.
    pub fn plan_background(&self) -> String {
        let details = &self.directive.source.situation.pins.plan_details;
        match &details.background {
            Some(text) => self.quote.part(2).block(text),
            None => String::new(),
        }
    }

    fn outline<'s>(quote: Quoter<'_>, steps: impl IntoIterator<Item = &'s Step>) -> String {
        quote.list(steps, |step| format!("`{}`: {}", step.id, quote.part(4).text(&step.action)))
    }

    pub fn finished_steps(&self) -> String {
        Self::outline(self.quote.part(4), self.directive.plan().take(self.brief.cursor))
    }

    pub fn open_steps(&self) -> String {
        let open = self.directive.plan().skip(self.brief.cursor);
        self.quote.list(open, |step| self.step(step, self.quote.part(2)))
    }

    pub fn later_steps(&self) -> String {
        Self::outline(self.quote.aside(), self.directive.plan().skip(self.brief.cursor + 1))
    }

    /// The whole plan at the last gate, and otherwise the steps around the current one.
    pub fn plan_outline(&self) -> String {
        if self.brief.last_gate {
            return self.whole_plan();
        }
        if self.brief.plan.len() < 2 {
            return String::new();
        }
        let first = self.brief.cursor.saturating_sub(3);
        let steps = Self::outline(self.quote.aside(), self.directive.plan().skip(first));
        if first == 0 { steps } else { format!("- … {first} before these\n{steps}") }
    }

    fn whole_plan(&self) -> String {
        let quote = self.quote.part(2);
        quote.list(&self.brief.steps, |record| {
            let status = if record.skipped.is_some() {
                "skipped"
            } else if record.status == Status::InProgress {
                "no evidence"
            } else {
                crate::phrase::status(record.status)
            };
            let step = &record.step;
            let action = quote.part(4).text(&step.action);
            let expected = quote.part(4).text(&step.expected);
            // A step that had no review of its own has not been judged against its details yet.
            let is_to_be_judged = self.directive.activity == Activity::Review
                && record.review.is_none()
                && record.skipped.is_none();
            let is_shown_above = self.directive.step.as_ref() == Some(&step.id);
            let context = match &step.context {
                Some(text) if is_to_be_judged && !is_shown_above => quote.part(2).passage(text),
                _ => String::new(),
            };
            let fields = labelled("  ", [("expected", expected), ("context", context)]);
            format!("`{}` ({status}): {action}{fields}", step.id)
        })
    }

    pub fn skipped_steps(&self) -> String {
        let quote = self.quote.part(4);
        quote
            .list(&self.brief.skipped, |(step, reason)| format!("`{step}`: {}", quote.text(reason)))
    }

    pub fn earlier_work(&self) -> String {
        let quote = self.quote.aside();
        quote.list(&self.brief.earlier_evidence, |hand_in| {
            let evidence = &hand_in.evidence;
            let fields = [
                (
                    "artifacts",
                    quote.names(evidence.artifacts.iter().map(|artifact| artifact.name())),
                ),
                ("limitations", quote.series(&evidence.limitations, "; ", |text| quote.text(text))),
            ];
            let step = hand_in.step.as_ref().map_or("", |step| step.as_str());
            format!("`{step}`: {}{}", quote.part(2).text(&evidence.summary), labelled("  ", fields))
        })
    }

    pub fn handovers(&self) -> String {
        let quote = self.quote.part(4);
        quote.list(&self.brief.handovers, |handover| {
            let folder =
                if handover.lacking.is_empty() { None } else { handover.work_folder.as_ref() };
            let fields = [
                ("its own summary", quote.text(&handover.summary)),
                (
                    "its limitations",
                    quote.series(&handover.limitations, "; ", |text| quote.text(text)),
                ),
                ("files of its that this folder lacks", quote.names(&handover.lacking)),
                ("they are in", quote.names(folder)),
            ];
            format!("`{}`: {}{}", handover.run, quote.text(&handover.goal), labelled("  ", fields))
        })
    }

    pub fn dependencies(&self) -> String {
        self.quote.list(&self.brief.dependencies, |(run, outcome)| match outcome {
            Some(outcome) => format!("`{run}`, which ended {}", self.quote.name(outcome)),
            None => format!("`{run}`"),
        })
    }

    pub fn choices(&self) -> String {
        let quote = self.quote.part(2);
        let room = self.quote.room.max(crate::room::Room(1024));
        Quoter { room, ..quote }.list(self.directive.choices(), |choice| {
            let meaning = if choice.meaning.is_empty() {
                String::new()
            } else {
                format!(": {}", quote.text(&choice.meaning))
            };
            let end =
                if choice.gives_up { " (the run cannot end `complete` after this)" } else { "" };
            format!("{}{meaning}{end}", quote.name(&choice.name))
        })
    }

    pub fn managed(&self) -> Value {
        let (managed, quote) = (&self.directive.source.situation.managed, self.quote.part(2));
        let state = managed.state.as_ref().map(|state| state.to_string());
        let fields = [
            ("Step", quote.optional(managed.step.as_deref())),
            ("State", quote.optional(state.as_deref())),
        ];
        context! {
            waiting => managed.waiting.as_deref().map(|reason| quote.text(reason)),
            saved => labelled("", fields).trim_start(),
        }
    }

    pub fn checkpoint(&self) -> Value {
        let Some(checkpoint) = &self.directive.source.situation.managed.checkpoint else {
            return Value::from(());
        };
        let quote = self.quote;
        let items = quote.numbered(&checkpoint.items, |item| match item.as_str() {
            Some(text) => quote.text(text),
            None => quote.text(&item.to_string()),
        });
        context! { prompt => quote.text(&checkpoint.prompt), items }
    }
}
