//! The report to paste in a pull request.

use countersign_machine::RunState;
use countersign_text::markdown::Markdown;
use countersign_text::{Diff, delivery, phrase, spending};

use crate::Progress;
use crate::tone::Tone;
use crate::wrap::clip;

/// The most columns of a text in a table. The delivery has the whole of it.
const CELL: usize = 300;

pub(super) fn report(state: &RunState, progress: &Progress) -> String {
    let headline = progress.with_headline(&phrase::capital(progress.badge().1));
    let mut page =
        Markdown::titled(state, &format!("{headline}: {}", clip(progress.title(), CELL)));
    delivery::write_outcome(&mut page, state, &progress.criteria, &progress.disclosures);
    write_overview(&mut page, state, progress);
    write_problems(&mut page, progress);
    write_criteria(&mut page, state, progress);
    countersign_text::items::write_items(&mut page, state);
    delivery::write_checks(&mut page, state);
    delivery::write_tests(&mut page, state);
    delivery::write_disclosures(&mut page, &progress.disclosures);
    write_steps(&mut page, progress);
    write_changes(&mut page, state, progress);
    delivery::summary(&mut page, state);
    page.finish()
}

fn write_overview(page: &mut Markdown, state: &RunState, progress: &Progress) {
    let stages = progress.stages.iter().map(|stage| {
        let (tone, _) = progress.stage_tone(stage);
        format!("{} {}", tone.sign(), stage.title)
    });
    page.paragraph(&phrase::joined(stages, " → "));
    page.start_list();
    page.item(0, &format!("Run: {}", progress.byline()));
    page.item(0, &format!("Status: `{}`", progress.view.status));
    page.item(0, &format!("Independence: {}", delivery::independence(state)));
    if let Some(totals) = spending::totals(&progress.view.spent()) {
        page.item(0, &format!("Spent: {totals}"));
    }
    if let Some(directive) = &progress.view.directive {
        page.item(0, &format!("Next: {} ({})", directive.summary(), directive.role));
    }
}

fn write_problems(page: &mut Markdown, progress: &Progress) {
    if let Some(result) = &progress.view.result {
        page.section(2, "Unresolved", result.unresolved.iter().map(phrase::unresolved));
    } else {
        let findings = progress.view.findings();
        let lines = findings.iter().map(|one| format!("About `{}`: {}", one.about, one.detail));
        page.section(2, "Open findings", lines);
    }
}

fn write_criteria(page: &mut Markdown, state: &RunState, progress: &Progress) {
    if progress.criteria.is_empty() {
        return;
    }
    page.heading(2, "Criteria");
    let rows = progress.criteria.iter().map(|one| {
        [
            format!("{} {}", Tone::of_criterion(one.state).sign(), one.state),
            format!("`{}` {}", one.id, clip(&one.text, CELL)),
            clip(one.evidence.as_deref().unwrap_or_default(), CELL),
            one.checks_in_words(state),
            one.reviewer.as_ref().map(|by| phrase::reviewer(Some(by))).unwrap_or_default(),
        ]
    });
    page.table(["State", "Criterion", "Executor's claim", "Checks", "Reviewer"], rows);
}

fn write_steps(page: &mut Markdown, progress: &Progress) {
    if progress.steps.len() < 2 {
        return;
    }
    page.heading(2, "Steps");
    let rows = progress.steps.iter().map(|step| {
        [
            format!("{} {}", progress.step_tone(step).sign(), step.standing()),
            format!("`{}` {}", step.id, clip(&step.action, CELL)),
            step.attempts.to_string(),
        ]
    });
    page.table(["Status", "Step", "Attempts"], rows);
}

/// The changed files, and the first page of their diff.
fn write_changes(page: &mut Markdown, state: &RunState, progress: &Progress) {
    let diff = progress.view.recorded_diff(state);
    if diff.files().is_empty() {
        return;
    }
    let Some(first) = diff.pages(Diff::PAGE_BYTES).next() else { return };
    delivery::write_changed_files(page, diff.files());
    page.heading(2, "Changes");
    page.diff(&first.text);
    if !first.is_last {
        page.paragraph(&format!("The rest starts at `countersign diff {} --page 2`.", state.id()));
    }
}
