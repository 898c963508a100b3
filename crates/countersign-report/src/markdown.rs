//! The report to paste in a pull request.

use countersign_machine::RunState;
use countersign_text::markdown::Markdown;
use countersign_text::{delivery, phrase};

use crate::Progress;
use crate::look::Look;
use crate::wrap::clip;

/// The most columns of a text in a table. The delivery has the whole of it.
const CELL: usize = 300;

pub(super) fn report(state: &RunState, progress: &Progress) -> String {
    let mut page = Markdown::titled(state, &clip(progress.title(), CELL));
    let (verdict, tally) = delivery::headline(state, &progress.criteria);
    page.lead(verdict, &tally);
    let stages = progress
        .stages
        .iter()
        .map(|stage| format!("{} {}", progress.stage_look(stage).0.sign(), stage.title));
    page.paragraph(&phrase::joined(stages, " → "));
    page.start_list();
    page.item(0, &format!("Run: {}", progress.byline()));
    page.item(0, &format!("Status: `{}`", progress.view.status));
    page.item(0, &format!("Independence: {}", delivery::independence(state)));
    progress.view.directive.iter().for_each(|directive| {
        page.item(0, &format!("Next: {} ({})", directive.summary(), directive.role))
    });
    match &progress.view.result {
        Some(result) => {
            page.section(2, "Unresolved", result.unresolved.iter().map(phrase::unresolved))
        }
        None => page.section(
            2,
            "Open findings",
            progress
                .view
                .findings()
                .iter()
                .map(|one| format!("About `{}`: {}", one.about, one.detail)),
        ),
    }
    if !progress.criteria.is_empty() {
        page.heading(2, "Criteria");
        let rows = progress.criteria.iter().map(|one| {
            [
                format!("{} {}", Look::of_criterion(one.state).sign(), one.state),
                format!("`{}` {}", one.id, clip(&one.text, CELL)),
                clip(one.evidence.as_deref().unwrap_or_default(), CELL),
                one.checks_in_words(state),
                one.reviewer.as_ref().map(|by| phrase::reviewer(Some(by))).unwrap_or_default(),
            ]
        });
        page.table(["State", "Criterion", "Executor's claim", "Checks", "Reviewer"], rows);
    }
    page.section(
        2,
        "Checks that the engine ran",
        progress.checks.iter().map(|check| format!("`{}` {}", check.name, check.summary)),
    );
    for disclosure in delivery::disclosures(state) {
        page.section(2, disclosure.title, disclosure.items);
    }
    if progress.steps.len() > 1 {
        page.heading(2, "Steps");
        let rows = progress.steps.iter().map(|step| {
            [
                format!("{} {}", progress.step_look(step).sign(), step.standing()),
                format!("`{}` {}", step.id, clip(&step.action, CELL)),
                step.attempts.to_string(),
            ]
        });
        page.table(["Status", "Step", "Attempts"], rows);
    }
    delivery::summary(&mut page, state);
    page.finish()
}
