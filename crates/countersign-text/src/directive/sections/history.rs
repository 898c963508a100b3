//! What led to a directive: causes, decisions, findings and answers.

use countersign_contract::{Actor, Route};
use countersign_graph::Activity;
use countersign_machine::{
    CheckRecord, Entry, Event, ExceptionState, VerdictRecord, VerdictSource, Waiting,
};

use super::{Sections, labelled};
use crate::{judging, phrase};

impl Sections<'_> {
    fn verdict(&self, by: Option<&Actor>, record: &VerdictRecord) -> String {
        if record.source == VerdictSource::Engine && record.route != Route::Blocked {
            return format!(
                "{} by the engine, before any review.",
                phrase::capital(phrase::verdict(record))
            );
        }
        let summary = self.quote.part(4).text(&record.verdict.summary);
        format!("{} by {}: {summary}", phrase::capital(phrase::verdict(record)), phrase::who(by))
    }

    fn is_open(&self, record: &VerdictRecord) -> bool {
        self.directive.source.situation.open.iter().any(|open| std::ptr::eq(&*open.record, record))
    }

    pub(super) fn describe(&self, entry: &Entry) -> String {
        let (who, quote) = (phrase::who(entry.by.as_ref()), self.quote);
        let subject = phrase::subject(&entry.place);
        match &entry.event {
            Event::Verdict(record) if self.is_open(record) => {
                format!("The verdict on {subject}, whose findings are below.")
            }
            Event::Verdict(record) => {
                let findings = self.findings_of(record);
                format!("{}\n{findings}", self.verdict(entry.by.as_ref(), record))
                    .trim_end()
                    .to_owned()
            }
            Event::Setback(setback) => format!(
                "On {subject}, {who} {}: {}",
                phrase::setback(setback.kind),
                quote.text(&setback.reason)
            ),
            Event::Decision(decision) => {
                format!("On {subject}, {who} {}", quote.text(&phrase::decision(decision)))
            }
            Event::Contract { reason, .. } => {
                format!(
                    "The contract was amended by {who}, and is shown as it now stands: {}",
                    quote.text(reason.as_deref().unwrap_or_default())
                )
            }
            _ => String::new(),
        }
    }

    /// The one record that calls for this directive. A decision has a section of its own.
    pub fn cause(&self) -> String {
        let Some(cause) = self.brief.cause.as_deref() else { return String::new() };
        let is_amendment = matches!(cause.event, Event::Contract { .. });
        if self.directive.activity == Activity::Plan || is_amendment {
            self.describe(cause)
        } else {
            String::new()
        }
    }

    /// The latest decision, unless it is already shown as the cause.
    pub fn decision(&self) -> String {
        let Some(decision) = self.brief.decision.as_deref() else { return String::new() };
        let is_shown_as_cause = self.directive.activity == Activity::Plan
            && self.brief.cause.as_deref() == Some(decision);
        if is_shown_as_cause { String::new() } else { self.describe(decision) }
    }

    /// What stopped the run.
    pub fn stop(&self) -> String {
        let Some(stop) = self.brief.stop.as_deref() else { return String::new() };
        let shows_findings = self.directive.activity == Activity::Decide;
        match &stop.event {
            Event::Verdict(record) if self.is_open(record) && shows_findings => String::new(),
            Event::Verdict(record) if self.is_open(record) => {
                self.verdict(stop.by.as_ref(), record)
            }
            _ => self.describe(stop),
        }
    }

    fn findings_of(&self, record: &VerdictRecord) -> String {
        self.quote.list(&record.verdict.findings, |finding| {
            format!(
                "About {} (cause: {}): {}",
                self.quote.name(&finding.about),
                finding.cause,
                self.quote.text(&finding.detail)
            )
        })
    }

    pub fn findings(&self) -> String {
        let open = self.directive.source.situation.open.iter();
        phrase::joined(
            open.map(|open| {
                format!("{}\n{}", self.verdict(open.by.as_ref(), open), self.findings_of(open))
            }),
            "\n\n",
        )
    }

    /// The checks of this gate that did not pass, with their output.
    pub fn failures(&self) -> String {
        let latest =
            self.brief.checks.iter().filter_map(|(_, state)| Some(&state.as_ref()?.latest));
        // An old failure is of no concern to someone who need not answer for it.
        let is_to_be_answered = |check: &CheckRecord| {
            let mut exceptions = self.directive.exceptions().iter();
            exceptions.any(|one| {
                one.state == ExceptionState::Open && one.found.check.as_ref() == Some(&check.name)
            })
        };
        let failed: Vec<_> = latest
            .filter(|check| {
                !check.has_no_new_failure() || (check.fails_as_at_start && is_to_be_answered(check))
            })
            .collect();
        let each = self.quote.part(failed.len().max(1) + 1);
        self.quote.series(failed, "\n", |check| {
            let output = if check.excerpt.trim().is_empty() {
                " It printed nothing.".to_owned()
            } else {
                format!("\n{}", each.output(&check.excerpt))
            };
            format!("`{}` {}.{output}", check.name, phrase::check(check))
        })
    }

    /// What the author said in answer to the findings.
    pub fn response(&self) -> String {
        let Some(entry) = &self.brief.response else { return String::new() };
        let quote = self.quote.part(2);
        let note = match &entry.event {
            Event::Evidence(hand_in) => hand_in.repair.as_ref(),
            Event::Planned(version) => version.repair.as_ref(),
            _ => return self.describe(entry),
        };
        let Some(note) = note else { return String::new() };
        let fields = [
            ("Reproduced", quote.text(&note.reproduced)),
            ("Approach", quote.optional(note.approach.as_deref())),
            ("Changed outside the files", quote.optional(note.outside_change.as_deref())),
        ];
        labelled("- ", fields).trim_start().to_owned()
    }

    pub fn last_review(&self) -> String {
        let Some(review) = &self.brief.last_review else { return String::new() };
        let quote = self.quote.part(4);
        let notes = quote.list(&review.verdict.notes, |note| format!("Note: {}", quote.text(note)));
        let by = phrase::reviewer(review.by.as_ref());
        format!("Passed by {by}: {}\n{notes}", quote.text(&review.verdict.summary))
            .trim_end()
            .to_owned()
    }

    pub fn unresolved(&self) -> String {
        let quote = self.quote.part(4);
        quote.list(&self.brief.unresolved, |one| {
            let one = judging::as_readable(one, &self.directive.source.situation.exceptions);
            format!("{} {}: {}", one.kind, quote.name(&one.id), quote.part(4).text(&one.detail))
        })
    }

    pub fn answers(&self) -> String {
        let quote = self.quote.part(4);
        let answers = self.brief.answers.iter().filter_map(|entry| match &entry.event {
            Event::Answer(answer) => Some((entry, answer)),
            _ => None,
        });
        quote.list(answers, |(entry, answer)| {
            let value = if answer.answer.is_null() {
                String::new()
            } else {
                format!(": {}", quote.text(&answer.answer.to_string()))
            };
            format!(
                "At {}, {} chose {}{value}",
                quote.name(&answer.node),
                phrase::who(entry.by.as_ref()),
                quote.name(&answer.exit)
            )
        })
    }

    /// The questions that have their answers. When not all fit, the latest are kept.
    pub fn dialogue(&self) -> String {
        let said = &self.brief.dialogue;
        let pairs =
            said.windows(2).rev().filter_map(|pair| match (&pair[0].event, &pair[1].event) {
                (Event::Question(question), Event::Clarified(answer)) => Some((question, answer)),
                _ => None,
            });
        let quote = self.quote.part(2);
        quote.list(pairs, |(question, answer)| {
            format!(
                "Question: {}\n  The user's answer: {}",
                quote.part(2).text(question),
                quote.text(answer)
            )
        })
    }

    pub fn question(&self) -> String {
        match (self.directive.waiting(), self.brief.dialogue.last().map(|entry| &entry.event)) {
            (Some(Waiting::Question), Some(Event::Question(question))) => self.quote.text(question),
            _ => String::new(),
        }
    }
}
