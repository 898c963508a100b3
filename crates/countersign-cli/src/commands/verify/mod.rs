//! `verify`.

mod gate;

use std::fmt::Write;

use clap::Args;
use countersign::{Flow, Result, Verification};
use serde::Serialize;

use self::gate::Gate;
use crate::cli::Named;
use crate::context::Context;
use crate::exit::Exit;
use crate::output::{count, line, listed};
use crate::present;

#[derive(Debug, Args)]
pub struct Verify {
    #[command(flatten)]
    named: Named,
    /// Also fail unless the run ended with this outcome
    #[arg(long, value_name = "OUTCOME", value_parser = [Flow::COMPLETE])]
    require: Option<String>,
    #[command(flatten)]
    gate: Gate,
}

#[derive(Serialize)]
struct Verified<'a> {
    #[serde(flatten)]
    found: &'a Verification,
    #[serde(skip_serializing_if = "Option::is_none")]
    required: Option<&'a str>,
}

impl Verify {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let required = self.require.as_deref();
        if let Some(bundles) = &self.gate.bundle {
            return self.gate.run(context, bundles.as_deref(), required);
        }
        let mut found = self.named.open(context)?.verify()?;
        let unmet = if required == found.outcome.as_deref() { None } else { required };
        if unmet.is_some() {
            found.ok = false;
        }
        context.out.show(&Verified { found: &found, required }, || {
            text(&found, unmet) + &present::by_products(&found.by_products)
        })?;
        Ok(if found.ok { Exit::Done } else { Exit::Refused })
    }
}

fn text(found: &Verification, unmet: Option<&str>) -> String {
    let Verification { run, stale, .. } = found;
    let mut standing = match &found.outcome {
        Some(outcome) => format!("It ended {} ({}).\n", line(outcome, 80), found.status),
        None => format!("It has not ended ({}).\n", found.status),
    };
    standing.push_str(&present::headline(&found.disclosures));
    standing.push_str(&present::also_disclosed(&found.disclosures));
    let records = count(found.revision.0 as usize, "record");
    if found.ok {
        return format!(
            "Run {run} is in order: {records}, no broken promise, no stale evidence.\n{standing}"
        );
    }
    let mut text = format!("Run {run} does not verify. {standing}");
    if let Some(outcome) = unmet {
        _ = writeln!(text, "\nThe outcome `{outcome}` is required.");
    }
    let breaches = found.breaches.iter().map(|breach| {
        format!("{}, at revision {}: {}", breach.promise, breach.revision, breach.detail)
    });
    section(&mut text, "Broken promises:", breaches);
    let changed = stale.files_in_words().into_iter();
    section(&mut text, "Files that changed after they were verified:", changed);
    let steps = stale.steps.iter().map(|(id, files)| format!("step {id}: {}", files.join(", ")));
    let checks = stale.checks.iter().map(|(id, files)| format!("check {id}: {}", files.join(", ")));
    section(&mut text, "Evidence that is now stale:", steps.chain(checks));
    if !stale.files.is_empty() && found.outcome.as_deref() == Some(Flow::COMPLETE) {
        _ = writeln!(text, "Renew it with `countersign recheck {run}`.");
    }
    let pages = found.pages.iter().map(|page| format!("{} ({})", page.path, page.state));
    section(&mut text, "Pages that differ from the record:", pages);
    if !found.pages.is_empty() {
        _ = writeln!(
            text,
            "The record is unharmed. `countersign export {run}` writes its pages again. Move any unrecorded file elsewhere."
        );
    }
    text
}

/// Adds a titled list, unless it is empty.
fn section(text: &mut String, title: &str, items: impl Iterator<Item = String>) {
    let items: Vec<String> = items.collect();
    if !items.is_empty() {
        _ = writeln!(text, "\n{title}\n{}", listed(&items));
    }
}
