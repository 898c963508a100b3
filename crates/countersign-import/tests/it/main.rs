//! Plan import, through its public API.

mod basics;
mod markdown_text;
mod trackers;

use countersign_contract::{Limits, Refusal, Step};
use countersign_import::{ImportOptions, ImportedPlan};

fn parse(text: &str, only: &[&str], tag: Option<&str>) -> Result<ImportedPlan, Refusal> {
    let options = ImportOptions::default().only(only.iter().copied()).tag(tag);
    ImportedPlan::parse(text, "", &options, &Limits::default())
}

fn plan(text: &str) -> ImportedPlan {
    parse(text, &[], None).unwrap()
}

fn refusal(text: &str) -> String {
    parse(text, &[], None).unwrap_err().to_string()
}

/// Each step as `id=action`, with `+` before a ticked one and `<id` for each dependency.
fn outline(plan: &ImportedPlan) -> Vec<String> {
    let line = |step: &Step| {
        let tick = if plan.ticked.contains(&step.id) { "+" } else { "" };
        let needs: String = step.depends_on.iter().map(|id| format!("<{id}")).collect();
        format!("{tick}{}{needs}={}", step.id, step.action)
    };
    plan.steps.iter().map(line).collect()
}

fn ids(plan: &ImportedPlan) -> String {
    plan.steps.iter().map(|step| step.id.as_str()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

fn step<'a>(plan: &'a ImportedPlan, id: &str) -> &'a Step {
    plan.steps.iter().find(|step| step.id.as_str() == id).unwrap()
}

fn context<'a>(plan: &'a ImportedPlan, id: &str) -> &'a str {
    step(plan, id).context.as_deref().unwrap_or_default()
}
