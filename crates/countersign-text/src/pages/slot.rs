//! Which page a record goes on.

use countersign_graph::Subject;
use countersign_machine::{Entry, Event, Place};

/// The place of a page. When several records have the same place, the later pages get a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Slot<'a> {
    Contract,
    Plan(u32, &'static str),
    Attempt { step: &'a str, plan: u32, attempt: u32, name: &'static str },
    StepDecision(&'a str),
    FinalRound(u32, &'static str),
    FinalDecision,
    Recheck,
}

impl<'a> Slot<'a> {
    /// The page of the entry at `at`, if it has one.
    pub fn of(history: &'a [Entry], at: usize) -> Option<Self> {
        let (event, place) = (&history[at].event, &history[at].place);
        let is_of_plan = place.subject == Some(Subject::Plan);
        Some(match event {
            Event::Contract { .. } => Self::Contract,
            Event::Planned(_) => Self::Plan(place.plan, "plan"),
            Event::Verdict(_) if is_of_plan => Self::Plan(place.plan, "review"),
            Event::Setback(_) if is_of_plan => Self::Plan(place.plan, "repair"),
            Event::Decision(_) if is_of_plan => Self::Plan(place.plan, "decision"),
            Event::Evidence(_) => Self::beside(place, place.attempt, "evidence"),
            Event::Verdict(_) => Self::beside(place, place.attempt, "verdict"),
            Event::Setback(_) => Self::beside(place, place.attempt, "repair"),
            // Where a flow has no step review, the engine's clearance is the step's verdict.
            Event::StepAccepted(_) if is_unreviewed(&history[..at]) => {
                Self::beside(place, place.attempt, "verdict")
            }
            Event::Decision(_) => place
                .step
                .as_ref()
                .map_or(Self::FinalDecision, |step| Self::StepDecision(step.as_str())),
            Event::Rechecked { .. } => Self::Recheck,
            _ => return None,
        })
    }

    /// What a repair says of itself goes beside the attempt that it mends.
    pub fn of_repair_note(entry: &'a Entry) -> Option<Self> {
        match &entry.event {
            Event::Evidence(hand_in) if hand_in.repair.is_some() => {
                let mended_attempt = entry.place.attempt.saturating_sub(1);
                Some(Self::beside(&entry.place, mended_attempt, "repair"))
            }
            _ => None,
        }
    }

    fn beside(place: &'a Place, attempt: u32, name: &'static str) -> Self {
        match &place.step {
            Some(step) => Self::Attempt { step: step.as_str(), plan: place.plan, attempt, name },
            None => Self::FinalRound(attempt, name),
        }
    }

    /// How many of the entries before `end` have this slot. The search stops at the first page of the
    /// same folder, an attempt's evidence or a plan, so that its cost does not grow with the run.
    pub fn uses_before(self, history: &'a [Entry], end: usize) -> usize {
        let first = match self {
            Self::Attempt { name: "evidence", .. } | Self::Plan(_, "plan") => return 0,
            Self::Attempt { step, plan, attempt, .. } => {
                Some(Self::Attempt { step, plan, attempt, name: "evidence" })
            }
            Self::Plan(version, _) => Some(Self::Plan(version, "plan")),
            _ => None,
        };
        let slots = (0..end)
            .rev()
            .flat_map(|at| [Self::of(history, at), Self::of_repair_note(&history[at])]);
        slots.flatten().take_while(|slot| Some(*slot) != first).filter(|slot| *slot == self).count()
    }

    /// The path of the `number`th page in this slot, counted from 1.
    pub fn path(self, number: usize) -> String {
        let repeat = if number == 1 { String::new() } else { format!("-{number}") };
        match self {
            Self::Contract => format!("task-requirements{repeat}.md"),
            Self::Plan(version, name) => format!("plans/{version:03}/{name}{repeat}.md"),
            Self::Attempt { step, plan, attempt, name } => {
                format!("steps/{step}/plans/{plan:03}/attempts/{attempt:03}/{name}{repeat}.md")
            }
            Self::StepDecision(step) => format!("steps/{step}/decisions/{number:03}.md"),
            Self::FinalRound(round, name) => format!("final/reviews/{round:03}/{name}{repeat}.md"),
            Self::FinalDecision => format!("final/decisions/{number:03}.md"),
            Self::Recheck => format!("final/rechecks/{number:03}.md"),
        }
    }
}

/// Whether the latest work passed its gate on the checks alone.
fn is_unreviewed(earlier: &[Entry]) -> bool {
    let is_gate = |entry: &&Entry| {
        matches!(entry.event, Event::Verdict(_) | Event::Cleared(_) | Event::Evidence(_))
    };
    earlier.iter().rfind(is_gate).is_some_and(|last| matches!(last.event, Event::Cleared(_)))
}
