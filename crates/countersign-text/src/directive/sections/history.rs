//! What led to a directive: causes, decisions, findings and answers.

use countersign_contract::{Actor, Route};
use countersign_machine::{CheckOutcome, Entry, Event, VerdictRecord, VerdictSource, Waiting};

use super::{Sections, labelled};
use crate::phrase;

impl Sections<'_> {
    fn verdict(&self, by: Option<&Actor>, ruling: &VerdictRecord) -> String {
        if ruling.source == VerdictSource::Engine && ruling.route != Route::Blocked {
            return format!(
                "{} by the engine, before any review.",
                phrase::capital(phrase::ruling(ruling))
            );
        }
        let summary = self.quote.part(4).text(&ruling.verdict.summary);
        format!("{} by {}: {summary}", phrase::capital(phrase::ruling(ruling)), phrase::who(by))
    }

    fn is_open(&self, ruling: &VerdictRecord) -> bool {
        self.directive.source.situation.open.iter().any(|open| std::ptr::eq(&*open.record, ruling))
    }

    fn tell(&self, entry: &Entry) -> String {
        let (who, quote) = (phrase::who(entry.by.as_ref()), self.quote);
        let subject = phrase::subject(&entry.place);
        match &entry.event {
            Event::Verdict(ruling) if self.is_open(ruling) => {
                format!("The verdict on {subject}, whose findings are below.")
            }
            Event::Verdict(ruling) => {
                let findings = self.findings_of(ruling);
                format!("{}\n{findings}", self.verdict(entry.by.as_ref(), ruling))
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
                    "The contract was amended by {who}, and is shown below as it now stands: {}",
                    quote.text(reason.as_deref().unwrap_or_default())
                )
            }
            _ => String::new(),
        }
    }

    /// The one record that calls for this directive. A decision is told on its own.
    pub fn cause(&self) -> String {
        let is_plan = self.directive.activity == countersign_graph::Activity::Plan;
        let applies = |cause: &&Entry| is_plan || matches!(cause.event, Event::Contract { .. });
        self.brief
            .cause
            .as_deref()
            .filter(applies)
            .map(|cause| self.tell(cause))
            .unwrap_or_default()
    }

    pub fn decision(&self) -> String {
        let is_plan = self.directive.activity == countersign_graph::Activity::Plan;
        let is_new = |decision: &&Entry| !is_plan || self.brief.cause.as_deref() != Some(*decision);
        self.brief
            .decision
            .as_deref()
            .filter(is_new)
            .map(|decision| self.tell(decision))
            .unwrap_or_default()
    }

    pub fn stop(&self) -> String {
        let shows_findings = self.directive.activity == countersign_graph::Activity::Decide;
        match self.brief.stop.as_deref().map(|stop| (stop, &stop.event)) {
            Some((_, Event::Verdict(ruling))) if self.is_open(ruling) && shows_findings => {
                String::new()
            }
            Some((stop, Event::Verdict(ruling))) if self.is_open(ruling) => {
                self.verdict(stop.by.as_ref(), ruling)
            }
            Some((stop, _)) => self.tell(stop),
            None => String::new(),
        }
    }

    fn findings_of(&self, ruling: &VerdictRecord) -> String {
        self.quote.list(&ruling.verdict.findings, |finding| {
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

    pub fn failures(&self) -> String {
        let latest =
            self.brief.checks.iter().filter_map(|(_, state)| Some(&state.as_ref()?.latest));
        let failed: Vec<_> = latest.filter(|check| check.outcome != CheckOutcome::Passed).collect();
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

    pub fn response(&self) -> String {
        let Some(entry) = &self.brief.response else { return String::new() };
        let quote = self.quote.part(2);
        let note = match &entry.event {
            Event::Evidence(hand_in) => hand_in.repair.as_ref(),
            Event::Planned(version) => version.repair.as_ref(),
            _ => return self.tell(entry),
        };
        let optional = |text: &Option<String>| {
            text.as_deref().map(|text| quote.text(text)).unwrap_or_default()
        };
        let fields = note.into_iter().flat_map(|note| {
            [
                ("Reproduced", quote.text(&note.reproduced)),
                ("Approach", optional(&note.approach)),
                ("Changed outside the files", optional(&note.outside_change)),
            ]
        });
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
