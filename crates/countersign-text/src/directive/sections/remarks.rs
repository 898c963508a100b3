//! What reviewers and the user said earlier, for those who come after them.

use countersign_contract::Role;
use countersign_graph::Activity;
use countersign_machine::{Entry, Event, UserReason};

use super::Sections;
use crate::phrase;

impl Sections<'_> {
    /// The notes of earlier reviews, the latest first.
    pub fn reviewers_notes(&self) -> String {
        let quote = self.quote.part(4);
        // The review that passed the result is shown whole.
        let last_review = self.brief.last_review.as_ref().map(|review| review.revision);
        let mut notes = Vec::new();
        for entry in self.brief.reviews_with_notes.iter().rev() {
            if let Event::Verdict(record) = &entry.event
                && Some(entry.revision) != last_review
            {
                notes.extend(record.verdict.notes.iter().map(|note| (entry, note)));
            }
        }
        quote.list(notes, |(entry, note)| {
            format!("On {}: {}", phrase::subject(&entry.place), quote.part(2).text(note))
        })
    }

    /// What a user said, the latest first, less what another section shows.
    pub fn user_reasons(&self) -> String {
        if self.directive.role == Role::User {
            return String::new();
        }
        let quote = self.quote.part(2);
        let reasons = self.brief.user_reasons.iter().rev();
        let unshown = reasons.filter(|reason| !self.is_shown_elsewhere(&reason.entry));
        quote.list(unshown, |UserReason { entry, question }| match (&entry.event, question) {
            (Event::Clarified(answer), Some(question)) => {
                format!(
                    "Question: {}\n  Answer: {}",
                    quote.part(2).text(question),
                    quote.text(answer)
                )
            }
            _ => self.describe(entry),
        })
    }

    fn is_shown_elsewhere(&self, entry: &Entry) -> bool {
        let (brief, activity) = (self.brief, self.directive.activity);
        let is_it =
            |other: Option<&Entry>| other.is_some_and(|other| other.revision == entry.revision);
        let shows_cause =
            matches!(activity, Activity::Plan | Activity::Execute | Activity::Control);
        let shows_decision =
            !matches!(activity, Activity::Review | Activity::Accept | Activity::Ask);
        let is_an_open_rejection =
            self.directive.source.situation.open.iter().any(|open| open.revision == entry.revision);
        (shows_cause && is_it(brief.cause.as_deref()) && !self.cause().is_empty())
            || (shows_decision && is_it(brief.decision.as_deref()))
            || is_an_open_rejection
            || brief.dialogue.iter().any(|said| is_it(Some(said)))
    }

    /// The attempts at this step that were reported as failed, the latest first.
    pub fn failed_attempts(&self) -> String {
        self.quote.list(self.brief.failed_attempts.iter().rev(), |entry| self.describe(entry))
    }
}
