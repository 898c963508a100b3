//! The work that is to be judged: what the engine saw, and what the executor claims.

use countersign_contract::{EvidenceItem, Row};
use countersign_machine::{HandInSource, ItemState};

use super::{Sections, labelled};
use crate::directive::quoter::Quoter;
use crate::phrase;

fn claim(quote: Quoter<'_>, row: &Row) -> String {
    format!("{}, claimed {}: {}", quote.name(&row.id), row.result, quote.text(&row.evidence))
}

impl Sections<'_> {
    pub fn check_results(&self) -> String {
        self.quote.part(4).list(&self.brief.checks, |(name, state)| {
            let check = self.checks([name]);
            let Some(state) = state else { return format!("{check} has not run") };
            let mut line = format!("{check} {}", phrase::check(&state.latest));
            if state.passed_on_rerun {
                line.push_str(", but once failed with nothing changed");
            }
            if state.latest.counts.is_none() && state.latest.exit_status.is_some() {
                line.push_str(". It reports no tests, so only its exit status was judged.");
            }
            line
        })
    }

    pub fn claims(&self) -> String {
        let Some(hand_in) = &self.brief.evidence else { return String::new() };
        let (evidence, quote, minor) = (&hand_in.evidence, self.quote.part(2), self.quote.part(8));
        let source = match hand_in.source {
            HandInSource::Executor => format!("From {}", phrase::who(hand_in.by.as_ref())),
HandInSource::Child => "From the child run that landed it".to_owned(),
            HandInSource::Ticked => "Only a tick".to_owned(),
            HandInSource::Carried => {
                "From before an amendment or the rework of an earlier step, so it may no longer hold".to_owned()
            }
        };
        // Whoever judges the whole is shown every criterion's claim together.
        let shown_apart = !self.brief.criteria.is_empty()
            && self.directive.activity != countersign_graph::Activity::Repair;
        let rows = if shown_apart {
            String::new()
        } else {
            quote.list(&evidence.criteria, |row| claim(quote, row))
        };
        let fields = [
            ("Artifacts", minor.names(evidence.artifacts.iter().map(|artifact| artifact.name()))),
            (
                "Ran",
                minor.series(&evidence.commands, "; ", |run| {
                    format!("{} ({})", minor.name(&run.command), minor.text(&run.result))
                }),
            ),
            ("Observed", minor.series(&evidence.behaviour, "; ", |seen| minor.text(seen))),
            ("To reproduce", minor.optional(evidence.reproduce.as_deref())),
        ];
        let rows = if rows.is_empty() { rows } else { format!("\n{rows}") };
        format!("{source}: {}{rows}{}", quote.text(&evidence.summary), labelled("- ", fields))
    }

    pub fn criterion_claims(&self) -> String {
        let quote = self.quote.part(2);
        quote.list(self.brief.criteria.iter().filter_map(|record| record.row()), |row| {
            claim(quote.part(2), row)
        })
    }

    /// Limitations and skipped checks: at the last gate, those of every step.
    pub fn gaps(&self) -> String {
        let (brief, quote) = (self.brief, self.quote.part(2));
        let own = brief
            .evidence
            .iter()
            .filter(|hand_in| brief.steps.is_empty() || hand_in.step.is_none());
        let all = brief.steps.iter().filter_map(|record| record.evidence.as_ref()).chain(own);
        let mut gaps = Vec::new();
        for hand_in in all {
            for limitation in &hand_in.evidence.limitations {
                gaps.push((hand_in, None, limitation));
            }
            for skipped in &hand_in.evidence.skipped {
                gaps.push((hand_in, Some(&skipped.check), &skipped.impact));
            }
        }
        quote.list(gaps, |(hand_in, check, text)| {
            let what = check
                .map_or("Limitation".to_owned(), |check| format!("Skipped {}", quote.name(check)));
            format!("{what} ({}): {}", phrase::subject(&hand_in.place), quote.part(2).text(text))
        })
    }

    pub fn items(&self, asked: &[EvidenceItem]) -> String {
        let quote = self.quote.part(8);
        let states = asked.iter().filter_map(|item| {
            let state = match self.brief.items.get(item.name) {
                Some(ItemState::Shown(evidence)) => {
                    format!("claimed as shown: {}", quote.text(evidence))
                }
                Some(ItemState::Skipped(impact)) => format!("skipped: {}", quote.text(impact)),
                None if self.brief.last_gate => "not accounted for".to_owned(),
                None => return None,
            };
            Some(format!("- `{}` ({}) is {state}", item.name, item.meaning))
        });
        phrase::joined(states, "\n")
    }
}
