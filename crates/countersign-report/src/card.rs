//! The status card for a terminal.

use countersign_text::safe::line;
use countersign_text::{CriterionState, Storage, phrase};
use unicode_width::UnicodeWidthStr;

use crate::Progress;
use crate::look::Look;
use crate::wrap::{clip, pad, wrap};

/// The most rows of one list.
const ROWS: usize = 10;

struct Card {
    lines: Vec<String>,
    width: usize,
}

impl Card {
    fn gap(&mut self) {
        self.lines.push(String::new());
    }

    /// `text` after `lead`, with its later lines indented to match.
    fn hang(&mut self, lead: &str, text: &str, most: usize) {
        let lines = wrap(text, self.width.saturating_sub(lead.width()), most);
        if lines.is_empty() {
            self.lines.push(lead.trim_end().to_owned());
        }
        for (index, text) in lines.iter().enumerate() {
            let lead = if index == 0 { lead.to_owned() } else { " ".repeat(lead.width()) };
            self.lines.push(lead + text);
        }
    }

    /// The width of a column that holds `names`, within its share of the card.
    fn column<'a>(&self, names: impl Iterator<Item = &'a str>) -> usize {
        names.map(|name| line(name).width()).max().unwrap_or(0).clamp(2, self.width / 3)
    }

    fn row(&mut self, look: Look, name: &str, column: usize, text: &str, most: usize) {
        self.hang(&format!("  {} {}  ", look.sign(), pad(name, column)), text, most);
    }

    fn more(&mut self, count: usize, what: &str) {
        if count > 0 {
            self.hang("    ", &format!("… {count} {what}"), 1);
        }
    }

    fn tally(&mut self, title: &str, done: usize, all: usize, verb: &str) {
        let text = format!("{title}: {done} of {all} {verb}");
        let length = self.width.saturating_sub(text.width() + 2).min(20);
        let full = done * length / all.max(1);
        self.gap();
        self.hang("", &format!("{text}  {}{}", "█".repeat(full), "░".repeat(length - full)), 1);
    }

    fn problems<'a>(&mut self, title: &str, problems: impl Iterator<Item = (String, &'a str)>) {
        let problems: Vec<_> = problems.collect();
        if !problems.is_empty() {
            self.gap();
            self.hang("", title, 1);
            let column = self.column(problems.iter().take(ROWS).map(|(name, _)| &**name));
            problems
                .iter()
                .take(ROWS)
                .for_each(|(name, detail)| self.row(Look::Bad, name, column, detail, 3));
            self.more(problems.len().saturating_sub(ROWS), "more");
        }
    }
}

impl Progress {
    /// The run at a glance, as plain text in lines of at most `width` columns (and 24 at the least).
    /// Long lists show the part around the run's position.
    pub fn card(&self, width: usize) -> String {
        let mut card = Card { lines: Vec::new(), width: width.clamp(24, 1000) };
        let view = &self.view;
        card.hang("", self.title(), 3);
        card.hang("", &self.byline(), 3);
        let memory = if *view.storage() == Storage::Memory { " · in-memory" } else { "" };
        card.hang("", &format!("{} · {}{memory}", phrase::capital(self.badge().1), view.status), 2);

        card.gap();
        let column = card.column(self.stages.iter().map(|stage| &*stage.title));
        for stage in &self.stages {
            let said = phrase::joined(stage.responsibility.iter().chain(&stage.result), " · ");
            card.row(self.stage_look(stage).0, &stage.title, column, &said, 2);
        }
        self.steps_on(&mut card);
        self.criteria_on(&mut card);
        match &view.result {
            Some(result) => card.problems(
                "Unresolved",
                result
                    .unresolved
                    .iter()
                    .map(|one| (format!("{} {}", one.kind, one.id), &*one.detail)),
            ),
            None => card.problems(
                "Open findings",
                view.findings().into_iter().map(|one| (one.about.clone(), &*one.detail)),
            ),
        }

        card.gap();
        if !self.checks.is_empty() {
            card.hang(
                "Checks: ",
                &phrase::joined(
                    self.checks.iter().map(|check| format!("{} {}", check.name, check.summary)),
                    "; ",
                ),
                3,
            );
        }
        let spent = self.budgets.iter().filter(|budget| budget.left < budget.limit);
        let spent = phrase::joined(
            spent.map(|budget| {
                format!("{} of {} {}", budget.left, budget.limit, phrase::budget(budget.counter).1)
            }),
            ", ",
        );
        if !spent.is_empty() && view.result.is_none() {
            card.hang("Left: ", &spent, 3);
        }
        view.proposal().iter().for_each(|(_, reason)| {
            card.hang("Proposed: ", &format!("an amendment, for the user to make: {reason}"), 3)
        });
        view.managed().waiting.iter().for_each(|reason| card.hang("Waits for: ", reason, 3));
        view.result
            .iter()
            .filter_map(|result| result.reason.as_ref())
            .for_each(|reason| card.hang("Why: ", reason, 4));
        if let Some(directive) = &view.directive {
            let options = if directive.options.len() > 1 {
                format!(": {}", directive.options.join(", "))
            } else {
                String::new()
            };
            card.hang(
                "Next: ",
                &format!("{} ({}){options}", directive.summary(), directive.role),
                3,
            );
        }
        format!("{}\n", card.lines.join("\n").trim_end())
    }

    fn steps_on(&self, card: &mut Card) {
        if self.steps.len() < 2
            && self.view.flow().spec().plan == countersign_graph::PlanSource::None
            || self.steps.is_empty()
        {
            return;
        }
        card.tally("Steps", self.view.progress().accepted, self.steps.len(), "accepted");
        let current = self.steps.iter().position(|step| step.current).unwrap_or(self.steps.len());
        let first = current.saturating_sub(3).min(self.steps.len().saturating_sub(ROWS));
        let shown = &self.steps[first..self.steps.len().min(first + ROWS)];
        let column = card.column(shown.iter().map(|step| step.id.as_str()));
        card.more(first, "earlier");
        for step in shown {
            let look = self.step_look(step);
            let note = match (look, step.attempts) {
                (Look::Idle, _) | (Look::Good, 0 | 1) => String::new(),
                (Look::Good, attempts) => format!(" ({attempts} attempts)"),
                (_, 0 | 1) => format!(" ({})", step.standing()),
                (_, attempts) => format!(" ({}, attempt {attempts})", step.standing()),
            };
            let action = clip(
                &step.action,
                card.width.saturating_sub(column + 6 + note.width()).max(card.width / 3),
            );
            card.row(look, step.id.as_str(), column, &(action + &note), 2);
        }
        card.more(self.steps.len() - first - shown.len(), "later");
    }

    fn criteria_on(&self, card: &mut Card) {
        if self.criteria.is_empty() {
            return;
        }
        card.tally("Criteria", self.verified(), self.criteria.len(), "verified");
        let fits = self.criteria.len() <= ROWS;
        let shown: Vec<_> = self
            .criteria
            .iter()
            .filter(|one| fits || one.state != CriterionState::Verified)
            .take(if fits { ROWS } else { ROWS / 2 })
            .collect();
        let column = card.column(shown.iter().map(|one| one.id.as_str()));
        for one in &shown {
            let is_plain = matches!(one.state, CriterionState::Open | CriterionState::Verified);
            let note = if is_plain { String::new() } else { format!(" ({})", one.state) };
            let text = clip(
                &one.text,
                card.width.saturating_sub(column + 6 + note.width()).max(card.width / 3),
            );
            card.row(Look::of_criterion(one.state), one.id.as_str(), column, &(text + &note), 2);
        }
        if !fits {
            card.more(self.criteria.len() - self.verified() - shown.len(), "more to verify");
        }
    }
}
