//! A run's history, a line for each thing that happened.

use countersign_contract::{Actor, Contract, Revision, Ruling, StepId, Timestamp};
use countersign_graph::PlanSource;
use countersign_machine::{
    Baseline, ChangeSource, Entry, Event, FileChange, HandIn, HandInSource, Managed, RunState,
    TestReport, VerdictRecord,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::disclosures::amendment;
use crate::judging;
use crate::phrase::{self, count, some_of};
use crate::safe::line;

/// One thing that happened in a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LogLine {
    /// The change that recorded it.
    pub revision: Revision,
    /// When.
    pub at: Timestamp,
    /// Who did it. `None` is the engine, or the program that embeds it.
    pub by: Option<Actor>,
    /// What kind of thing: a stable word such as `evidence`, `check`, `verdict` or `decision`.
    pub kind: &'static str,
    /// The step that it concerns, if any.
    pub step: Option<StepId>,
    /// What happened, on one line that is safe for a terminal.
    pub text: String,
}

/// Everything that happened in the run, in order.
pub fn log(state: &RunState) -> Vec<LogLine> {
    log_after(state, Revision(0))
}

/// What happened in the changes after `revision`.
pub fn log_after(state: &RunState, revision: Revision) -> Vec<LogLine> {
    let first = state.history().partition_point(|entry| entry.revision <= revision);
    let lines = state.history()[first..].iter().filter_map(|entry| {
        let (kind, text) = describe(entry, state)?;
        let step = match &entry.event {
            Event::StepReopened(step) => Some(step.clone()),
            _ => entry.place.step.clone(),
        };
        Some(LogLine {
            revision: entry.revision,
            at: entry.at,
            by: entry.by.clone(),
            kind,
            step,
            text: line(&text).into_owned(),
        })
    });
    lines.collect()
}

/// The contract that the one in `entry` replaced.
fn contract_before<'a>(entry: &Entry, history: &'a [Entry]) -> Option<&'a Contract> {
    let until = history.partition_point(|other| other.revision <= entry.revision);
    let earlier = history[..until].iter().rev().skip_while(|other| !std::ptr::eq(*other, entry));
    earlier.skip(1).find_map(|other| match &other.event {
        Event::Contract { contract, .. } => Some(&**contract),
        _ => None,
    })
}

/// The kind of an entry and what happened, or `None` for bookkeeping that a reader has no use for.
fn describe(entry: &Entry, state: &RunState) -> Option<(&'static str, String)> {
    let (place, history) = (&entry.place, state.history());
    // A flow with no plan keeps its task as one step, which its user never wrote.
    let has_plan = state.flow().spec().plan != PlanSource::None;
    let name_of =
        |step: &StepId| if has_plan { format!("step {step}") } else { "the task".to_owned() };
    let subject = match &place.step {
        Some(step) => name_of(step),
        None => phrase::subject(place),
    };
    Some(match &entry.event {
        Event::Started(pins) => ("started", format!("started the flow `{}`", pins.flow.name())),
        Event::Mode(mode) => ("mode", format!("set the mode to {mode}")),
        Event::Contract { contract, reason: Some(reason) } => {
            let changes = match contract_before(entry, history) {
                Some(old) => format!(" ({})", amendment(old, contract)),
                None => String::new(),
            };
            ("amendment", format!("amended the contract{changes}: {reason}"))
        }
        Event::PlanHolds { dropped } if dropped.is_empty() => {
            ("plan_holds", "kept the plan, which still meets the contract".to_owned())
        }
        Event::PlanHolds { dropped } => {
            let steps = phrase::joined(dropped.iter().map(|step| format!("`{step}`")), ", ");
            (
                "plan_holds",
                format!("kept the plan, less what covers only removed criteria: {steps}"),
            )
        }
        Event::ReviewHolds => {
            ("review_holds", format!("kept the review of {subject}, whose files are untouched"))
        }
        Event::Contract { contract, .. } => {
            let criteria = count(contract.criteria().len(), "criterion", "criteria");
            ("contract", format!("settled the contract, with {criteria}: {}", contract.goal()))
        }
        Event::Proposed { reason, .. } => ("proposal", format!("proposed an amendment: {reason}")),
        Event::Repinned { reason, .. } => {
            ("repin", format!("pinned the configuration again: {reason}"))
        }
        Event::Inherited(from) => (
            "inherited",
            format!(
                "took over {} from {}",
                count(from.steps.len(), "accepted step", "accepted steps"),
                from.from
            ),
        ),
        Event::Planned(_) if !has_plan => return None,
        Event::Planned(version) => {
            let verb = if version.supplied { "supplied" } else { "wrote" };
            (
                "plan",
                format!(
                    "{verb} plan {}, with {} to do",
                    place.plan,
                    count(version.steps.steps().len(), "step", "steps")
                ),
            )
        }
        Event::Files(changes) => ("files", files(changes)),
        Event::ByProducts(files) => (
            "by_products",
            format!(
                "set aside as no part of the work: {}",
                some_of(files.iter().map(|file| file.path.clone()))
            ),
        ),
        Event::Adopted(adoption) => {
            let paths = some_of(adoption.files.iter().map(|file| file.path.clone()));
            let whose = if adoption.upstream.is_some() { "upstream's changes to " } else { "" };
            let why = phrase::after_colon(adoption.reason.as_ref());
            ("adopted", format!("took {whose}{paths} into the starting point{why}"))
        }
        Event::Ignored(files) if !files.is_empty() => {
            let paths = some_of([&files.appeared[..], &files.edited[..]].concat().into_iter());
            ("ignored", format!("saw changes among the ignored files: {paths}"))
        }
        Event::GitMoved(moves) => {
            let each = moves.iter().map(|one| format!("a {} of {:.10}", one.kind, one.commit));
            ("git", format!("saw {}", some_of(each)))
        }
        Event::Undoing { redo: false } => ("undo", "took those changes back".to_owned()),
        Event::Undoing { redo: true } => ("redo", "brought back what was undone".to_owned()),
        Event::GateReentered => ("reentered", format!("took {subject} back to its gate as it is")),
        Event::Evidence(hand_in) => ("evidence", evidence(hand_in, &subject, place.attempt)),
        Event::Check(check) => {
            ("check", format!("the check `{}` {}", check.name, phrase::check(check)))
        }
        Event::Baseline(taken) => ("baseline", baseline(taken)),
        Event::Exam(exam) if exam.files.is_empty() => {
            ("exam", format!("wrote no exam{}", phrase::after_colon(exam.reason.as_ref())))
        }
        Event::Exam(exam) => {
            ("exam", format!("set an exam of {}", count(exam.files.len(), "file", "files")))
        }
        Event::Judged(report) => ("tests", comparison(report, entry, history)?),
        Event::Exceptions(found) if found.is_empty() => {
            ("exceptions", "found that no exception remains".to_owned())
        }
        Event::Exceptions(found) => {
            let number = count(found.len(), "exception", "exceptions");
            let each = phrase::joined(found.iter().map(judging::found), " ");
            ("exceptions", format!("found {number}: {each}"))
        }
        Event::RulingAwaited => ("ruling_awaited", "stopped for a user's ruling".to_owned()),
        Event::Ruled(given) => ("ruling", rulings(given, entry, history)),
        Event::Cleared(_) => ("cleared", format!("found nothing against {subject}")),
        Event::Verdict(record) => {
            let mut text = verdict(record, &subject);
            if !record.verdict.rulings.is_empty() {
                text = format!(
                    "{text} [rulings] {}",
                    rulings(&record.verdict.rulings, entry, history)
                );
            }
            ("verdict", text)
        }
        Event::Setback(setback) => {
            ("setback", format!("{}: {}", phrase::setback(setback.kind), setback.reason))
        }
        Event::Question(question) => ("question", format!("asked the user: {question}")),
        Event::Clarified(answer) => ("clarified", format!("answered: {answer}")),
        Event::Decision(decision) => {
            ("decision", format!("on {subject}, {}", phrase::decision(decision)))
        }
        Event::Answer(answer) => {
            let value = if answer.answer.is_null() {
                String::new()
            } else {
                format!(": {}", answer.answer)
            };
            ("answer", format!("left `{}` by `{}`{value}", answer.node, answer.exit))
        }
        Event::Managed(saved) => ("control", control(saved)),
        Event::Summary(summary) => ("summary", format!("summarised: {summary}")),
        Event::Limit(counter) => ("limit", format!("`{}` is spent", counter.budget_name())),
        Event::StepAccepted(step) => ("accepted", format!("accepted {}", name_of(step))),
        Event::StepSkipped { step, reason } => {
            ("skipped", format!("skipped {}: {reason}", name_of(step)))
        }
        Event::StepReopened(step) => ("reopened", format!("reopened {}", name_of(step))),
        Event::Notice(name) => ("notice", format!("raised the notice `{name}`")),
        Event::Claimed(claim) => {
            ("claimed", format!("took up the directive, until {}", claim.until))
        }
        Event::Released => ("released", "let go of the directive without an answer".to_owned()),
        Event::TakenOver => ("taken_over", "took over a claim that had lapsed".to_owned()),
        Event::Called(call) => ("call", crate::spending::call(call)),
        Event::Capped => ("capped", "stopped at a cap on what agents may spend".to_owned()),
        Event::AllowanceRenewed(_) => ("allowance", "gave the run a fresh allowance".to_owned()),
        Event::Linked(child) => ("linked", format!("linked the child {}", child.run)),
        Event::Child(report) => ("child", crate::items::report(report)),
        Event::Item(item) => {
            ("item", format!("the item {} {}", item.step, crate::items::end(item)))
        }
        Event::ItemsCollected => ("collected", "took in what the items have landed".to_owned()),
        Event::Handover(handover) => {
            ("handover", format!("the dependency {} was accepted", handover.run))
        }
        Event::DependencyFailed { run, outcome } => {
            ("dependency_failed", format!("the dependency {run} ended {outcome}"))
        }
        Event::Cancelling(reason) => ("cancelling", format!("cancelled the run: {reason}")),
        Event::Ended(ending) => {
            let reason = phrase::after_colon(ending.reason.as_ref());
            ("ended", format!("the run ended {}{reason}", ending.outcome))
        }
        Event::Landing(step) => crate::landing::step(step)?,
        Event::Rechecking { reason: None } => ("rechecking", "began a recheck".to_owned()),
        Event::Rechecking { reason: Some(why) } => {
            ("rechecking", format!("began a recheck: {why}"))
        }
        Event::Rechecked { renewed } => {
            ("rechecked", format!("the evidence was {}renewed", if *renewed { "" } else { "not " }))
        }
        Event::Budget(_) | Event::Moved(_) | Event::Kept(_) | Event::Ignored(_) | Event::Undone => {
            return None;
        }
    })
}

fn files(changes: &[FileChange]) -> String {
    let describe = |change: &FileChange| match change.source {
        ChangeSource::Executor => format!("{} {}", change.path, change.status()),
        other => format!("{} {} {}", change.path, change.status(), other.phrase()),
    };
    format!("saw {}", some_of(changes.iter().map(describe)))
}

fn evidence(hand_in: &HandIn, subject: &str, attempt: u32) -> String {
    let verb = match (hand_in.source, &hand_in.repair) {
        (HandInSource::Carried, _) => "brought back the earlier claim",
        (HandInSource::Child, _) => "took over a child's claim",
        (_, Some(_)) => "claimed a repair",
        (_, None) => "claimed the work",
    };
    let evidence = &hand_in.evidence;
    let mut text = format!("{verb} for {subject}, attempt {attempt}: {}", evidence.summary);
    for request in &evidence.exceptions {
        text.push_str(&format!(" [asks for an exception: {}] {}", request.about, request.reason));
    }
    text
}

fn baseline(taken: &Baseline) -> String {
    let (check, ending) = (&taken.check, judging::baseline(taken));
    let mut text = format!("on the starting files, the check `{check}` {ending}");
    if let Some(run) = &taken.reused_from {
        text.push_str(&format!(", as the run {run} found"));
    }
    if !taken.failing.is_empty() {
        text.push_str(&format!(": {}", taken.failing.joined()));
    } else if let Some(why) = judging::why_it_did_not_start(taken) {
        text.push_str(&format!(": {why}"));
    }
    text
}

/// What a gate learned by comparing, unless the checks' own lines say it all.
fn comparison(report: &TestReport, entry: &Entry, history: &[Entry]) -> Option<String> {
    let has_fixed = report.checks.values().any(|check| !check.fixed.is_empty());
    let has_changed_tests = !report.checks.is_empty() && !report.changed_tests.is_empty();
    if !has_fixed && !has_changed_tests && report.exam.is_none() {
        return None;
    }
    Some(judging::comparison_at(report, history, entry.revision).join(" "))
}

fn rulings(rulings: &[Ruling], entry: &Entry, history: &[Entry]) -> String {
    let found = judging::found_by(history, entry.revision);
    phrase::joined(rulings.iter().map(|ruling| judging::ruling(ruling, found)), " ")
}

fn verdict(record: &VerdictRecord, subject: &str) -> String {
    let mut text = format!("{subject} {}: {}", phrase::verdict(record), record.verdict.summary);
    for finding in &record.verdict.findings {
        text.push_str(&format!(" [{}] {}", finding.about, finding.detail));
    }
    text
}

fn control(saved: &Managed) -> String {
    match (&saved.checkpoint, &saved.waiting, &saved.step) {
        (Some(checkpoint), ..) => format!("paused for approval: {}", checkpoint.prompt),
        (_, Some(reason), _) => format!("began to wait: {reason}"),
        (.., Some(step)) => format!("went on, at {step}"),
        _ => "went on".to_owned(),
    }
}
