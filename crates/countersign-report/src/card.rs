//! The status card for a terminal.

use countersign_graph::PlanSource;
use countersign_text::paths::in_a_sentence;
use countersign_text::safe::line;
use countersign_text::{CriterionState, Storage, judging, phrase, spending};
use unicode_width::UnicodeWidthStr;

use crate::Progress;
use crate::tone::Tone;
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

    /// Adds `text` after `lead`, in at most `most` lines. The later lines are indented to match.
    fn paragraph(&mut self, lead: &str, text: &str, most: usize) {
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

    fn row(&mut self, tone: Tone, name: &str, column: usize, text: &str, most: usize) {
        self.paragraph(&format!("  {} {}  ", tone.sign(), pad(name, column)), text, most);
    }

    fn more(&mut self, count: usize, what: &str) {
        if count > 0 {
            self.paragraph("    ", &format!("… {count} {what}"), 1);
        }
    }

    /// Adds a heading that counts what is done, with a bar.
    fn tally(&mut self, title: &str, done: usize, all: usize, verb: &str) {
        let text = format!("{title}: {done} of {all} {verb}");
        let length = self.width.saturating_sub(text.width() + 2).min(20);
        let full = done * length / all.max(1);
        self.gap();
        self.paragraph(
            "",
            &format!("{text}  {}{}", "█".repeat(full), "░".repeat(length - full)),
            1,
        );
    }

    fn problems<'a>(&mut self, title: &str, problems: impl Iterator<Item = (String, &'a str)>) {
        let problems: Vec<_> = problems.collect();
        if !problems.is_empty() {
            self.gap();
            self.paragraph("", title, 1);
            let column = self.column(problems.iter().take(ROWS).map(|(name, _)| &**name));
            for (name, detail) in problems.iter().take(ROWS) {
                self.row(Tone::Bad, name, column, detail, 3);
            }
            self.more(problems.len().saturating_sub(ROWS), "more");
        }
    }
}

impl Progress {
    /// The state of the run, as plain text in lines of at most `width` columns (and 24 at the least).
    /// Long lists show the part around the run's position.
    pub fn card(&self, width: usize) -> String {
        let mut card = Card { lines: Vec::new(), width: width.clamp(24, 1000) };
        self.write_header(&mut card);
        card.gap();
        self.write_stages(&mut card);
        self.write_steps(&mut card);
        self.write_criteria(&mut card);
        self.write_problems(&mut card);
        self.write_exceptions(&mut card);
        self.write_stale_evidence(&mut card);
        self.write_disclosures(&mut card);
        card.gap();
        self.write_checks(&mut card);
        self.write_other_files(&mut card);
        self.write_budgets(&mut card);
        if let Some(totals) = spending::totals(&self.view.spent()) {
            card.paragraph("Spent: ", &totals, 8);
        }
        self.write_next(&mut card);
        format!("{}\n", card.lines.join("\n").trim_end())
    }

    fn write_header(&self, card: &mut Card) {
        card.paragraph("", self.title(), 3);
        card.paragraph("", &self.byline(), 3);
        let (_, badge) = self.badge();
        let memory = if *self.view.storage() == Storage::Memory { " · in-memory" } else { "" };
        let outcome = self.with_headline(&phrase::capital(badge));
        let stale = if self.stale.files.is_empty() { "" } else { " · stale evidence" };
        card.paragraph("", &format!("{outcome} · {}{stale}{memory}", self.view.status), 8);
    }

    /// The first few disclosures of each kind, so that many of one cannot hide another.
    fn write_disclosures(&self, card: &mut Card) {
        const OF_ONE_KIND: usize = 3;
        if !self.disclosures.is_empty() {
            card.gap();
        }
        for alike in self.disclosures.chunk_by(|one, next| one.kind == next.kind) {
            card.paragraph("", alike[0].kind.title(), 2);
            for one in alike.iter().take(OF_ONE_KIND) {
                card.paragraph("  ! ", &one.detail, 3);
            }
            card.more(alike.len().saturating_sub(OF_ONE_KIND), "more");
        }
    }

    fn write_stale_evidence(&self, card: &mut Card) {
        let stale = &self.stale;
        if stale.files.is_empty() {
            return;
        }
        card.gap();
        card.paragraph("", "Files that changed after they were verified", 2);
        card.paragraph("  ✗ ", &in_a_sentence(&stale.files), 6);
        if !stale.line_endings_only.is_empty() {
            let files = in_a_sentence(&stale.line_endings_only);
            card.paragraph("    ", &format!("Only the line endings differ in {files}"), 3);
        }
        let steps = stale.steps.iter().map(|(id, files)| (format!("step {id}"), files));
        let checks = stale.checks.iter().map(|(name, files)| (format!("check {name}"), files));
        let evidence: Vec<_> =
            steps.chain(checks).map(|(name, files)| (name, in_a_sentence(files))).collect();
        let rows = evidence.iter().map(|(name, files)| (name.clone(), files.as_str()));
        card.problems("Evidence that is now stale", rows);
    }

    /// The files that are no part of the work.
    fn write_other_files(&self, card: &mut Card) {
        if !self.by_products.is_empty() {
            let files = in_a_sentence(&self.by_products);
            card.paragraph("By-products: ", &format!("{files} (not verified)"), 6);
        }
        for note in self.view.start_notes() {
            card.paragraph("Note: ", &note, 4);
        }
    }

    fn write_stages(&self, card: &mut Card) {
        let column = card.column(self.stages.iter().map(|stage| &*stage.title));
        for stage in &self.stages {
            let (tone, _) = self.stage_tone(stage);
            let text = phrase::joined(stage.responsibility.iter().chain(&stage.result), " · ");
            card.row(tone, &stage.title, column, &text, 2);
        }
    }

    fn write_problems(&self, card: &mut Card) {
        if let Some(result) = &self.view.result {
            let owed = result.unresolved.iter();
            card.problems(
                "Unresolved",
                owed.map(|one| (format!("{} {}", one.kind, one.id), &*one.detail)),
            );
        } else {
            let findings = self.view.findings().into_iter();
            card.problems("Open findings", findings.map(|one| (one.about.clone(), &*one.detail)));
        }
    }

    /// The exceptions that are not granted. Those that are stand among the disclosures.
    fn write_exceptions(&self, card: &mut Card) {
        let unsettled: Vec<_> = self.unsettled_exceptions().collect();
        if unsettled.is_empty() {
            return;
        }
        card.gap();
        card.paragraph("", "Exceptions", 1);
        let column = card.column(unsettled.iter().map(|status| &*status.id));
        for status in unsettled.iter().take(ROWS) {
            let text = format!("{}: {}", status.kind, judging::exception(status));
            card.row(Tone::of_exception(status.state), &status.id, column, &text, 5);
        }
        card.more(unsettled.len().saturating_sub(ROWS), "more");
    }

    fn write_checks(&self, card: &mut Card) {
        if !self.checks.is_empty() {
            let checks =
                self.checks.iter().map(|check| format!("{} {}", check.name, check.summary));
            card.paragraph("Checks: ", &phrase::joined(checks, "; "), 3);
        }
        for (index, fact) in self.account_of_tests.iter().take(ROWS).enumerate() {
            card.paragraph(if index == 0 { "Tests:  " } else { "        " }, fact, 2);
        }
        card.more(self.account_of_tests.len().saturating_sub(ROWS), "more");
    }

    /// What is left of the budgets that a live run has drawn on.
    fn write_budgets(&self, card: &mut Card) {
        let mut drawn_on = Vec::new();
        for budget in &self.budgets {
            if budget.left < budget.limit {
                let (_, name) = phrase::budget(budget.counter);
                drawn_on.push(format!("{} of {} {name}", budget.left, budget.limit));
            }
        }
        if !drawn_on.is_empty() && self.view.result.is_none() {
            card.paragraph("Left: ", &drawn_on.join(", "), 3);
        }
    }

    /// What the run needs next, or why it ended.
    fn write_next(&self, card: &mut Card) {
        let view = &self.view;
        if let Some((_, reason)) = view.proposal() {
            card.paragraph(
                "Proposed: ",
                &format!("an amendment, for the user to make: {reason}"),
                3,
            );
        }
        if view.is_capped() {
            card.paragraph("Waits for: ", "a fresh allowance, since it has reached a cap", 3);
        }
        if let Some(reason) = &view.managed().waiting {
            card.paragraph("Waits for: ", reason, 3);
        }
        if let Some(result) = &view.result
            && let Some(reason) = &result.reason
        {
            card.paragraph("Why: ", reason, 4);
        }
        if let Some(directive) = &view.directive {
            let mut next = format!("{} ({})", directive.summary(), directive.role);
            if directive.options.len() > 1 {
                next.push_str(&format!(": {}", directive.options.join(", ")));
            }
            card.paragraph("Next: ", &next, 3);
        }
    }

    fn write_steps(&self, card: &mut Card) {
        let has_plan = self.view.flow().spec().plan != PlanSource::None;
        if self.steps.is_empty() || (self.steps.len() == 1 && !has_plan) {
            return;
        }
        card.tally("Steps", self.view.progress().accepted, self.steps.len(), "accepted");
        let current = self.steps.iter().position(|step| step.current).unwrap_or(self.steps.len());
        let first = current.saturating_sub(3).min(self.steps.len().saturating_sub(ROWS));
        let shown = &self.steps[first..self.steps.len().min(first + ROWS)];
        let column = card.column(shown.iter().map(|step| step.id.as_str()));
        card.more(first, "earlier");
        for step in shown {
            let tone = self.step_tone(step);
            let note = match (tone, step.attempts) {
                (Tone::Idle, _) | (Tone::Good, 0 | 1) => String::new(),
                (Tone::Good, attempts) => format!(" ({attempts} attempts)"),
                (_, 0 | 1) => format!(" ({})", step.standing()),
                (_, attempts) => format!(" ({}, attempt {attempts})", step.standing()),
            };
            let action = clip(
                &step.action,
                card.width.saturating_sub(column + 6 + note.width()).max(card.width / 3),
            );
            card.row(tone, step.id.as_str(), column, &(action + &note), 2);
        }
        card.more(self.steps.len() - first - shown.len(), "later");
    }

    fn write_criteria(&self, card: &mut Card) {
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
            card.row(Tone::of_criterion(one.state), one.id.as_str(), column, &(text + &note), 2);
        }
        if !fits {
            card.more(self.criteria.len() - self.verified() - shown.len(), "more to verify");
        }
    }
}
