//! A run's view as text, for a reader with no other context.

use std::fmt::Write;

use countersign::disclosures::Disclosure;
use countersign::{Activity, Directive, LogLine, Result, Role, Run, RunResult, View};

use crate::context::Context;
use crate::exit::Exit;
use crate::output::{count, line, listed};

/// The longest list that is shown here. `status` and `log` have the rest.
const MOST_LINES: usize = 20;

/// Makes a move, and prints what came of it and what is next.
pub fn moved(context: &Context, run: &Run, act: impl FnOnce(&Run) -> Result<View>) -> Result<Exit> {
    // Whoever has just moved the run may be its executor.
    moved_in_full(context, run, |run| Ok(act(run)?.for_the_executor()))
}

/// Like [`moved`], for a move that only the next directive's holder can make. It withholds nothing.
pub fn moved_in_full(
    context: &Context,
    run: &Run,
    act: impl FnOnce(&Run) -> Result<View>,
) -> Result<Exit> {
    let before = run.view()?.revision;
    let after = act(&run.stopping_on(context.stop()))?;
    context.out.show(&after, || {
        let log = run.log_after(before).unwrap_or_default();
        let news: Vec<&LogLine> =
            log.iter().filter(|entry| entry.revision <= after.revision && is_news(entry)).collect();
        let skipped = news.len().saturating_sub(MOST_LINES);
        let mut text = String::new();
        if after.replayed {
            text.push_str("This was already done, so nothing changed.\n");
        } else if skipped > 0 {
            _ = writeln!(text, "- ({} in `countersign log`)", count(skipped, "earlier event"));
        }
        for entry in &news[skipped..] {
            _ = writeln!(text, "- {}", happened(entry));
        }
        if !text.is_empty() {
            text.push('\n');
        }
        text + &next(context, &after)
    })?;
    Ok(context.done())
}

/// Whether a line of the log tells more than who held the directive when.
pub fn is_news(entry: &LogLine) -> bool {
    !matches!(entry.kind, "call" | "claimed" | "released" | "cleared" | "notice")
}

/// A line of the log, in brief.
pub fn happened(entry: &LogLine) -> String {
    let by = entry.by.as_ref().map_or("engine", |actor| actor.name().as_str());
    // These lines are lists, whose end matters as much as their start.
    let most = if matches!(entry.kind, "baseline" | "tests" | "exceptions" | "amendment") {
        900
    } else {
        300
    };
    format!("{by}: {}", line(&entry.text, most))
}

/// The open directive with the way to answer it, or how the run ended.
pub fn next(context: &Context, view: &View) -> String {
    let Some(directive) = &view.directive else {
        return view.result.as_ref().map(|result| ended(view, result)).unwrap_or_default();
    };
    let mut text =
        format!("Run {}, ticket {}, for the {}\n", view.run, directive.ticket, directive.role);
    if let Some(claim) = directive.claim()
        && directive.role != Role::Engine
    {
        _ = writeln!(text, "Claimed by {} until {}", claim.by, claim.until);
    }
    if let Some((_, reason)) = view.proposal() {
        let reason = line(reason, 300);
        _ = writeln!(text, "An amendment is proposed, and only the user can make it: {reason}");
    }
    _ = write!(
        text,
        "\n{}\n{}",
        directive.instruction().trim_end(),
        how_to_reply(context, directive)
    );
    let program = context.program();
    if directive.claim().is_none() && directive.exceptions().iter().any(|status| status.is_secret())
    {
        let user = if directive.role == Role::User { " --user" } else { "" };
        let claim =
            format!("{program} claim {} --ticket {} --as NAME{user}", view.run, directive.ticket);
        _ = writeln!(
            text,
            "\nTo read the exam's test, claim this directive, as no author can: `{claim}`"
        );
    }
    if program != "countersign" {
        _ = writeln!(text, "\nBegin every command for this run with `{program}`.");
    }
    text
}

fn how_to_reply(context: &Context, directive: &Directive) -> String {
    // The instruction itself gives the commands for a user's decision and for the engine's work.
    let is_decision =
        !matches!(directive.activity, Activity::Ask | Activity::Wait | Activity::Review);
    if directive.role == Role::Engine || (directive.role == Role::User && is_decision) {
        return String::new();
    }
    let example = directive.example_text();
    if context.is_launched() {
        return format!(
            "\n## Reply\nEnd your output with one JSON object of this shape:\n\n```json\n{example}\n```\n"
        );
    }
    let program = context.program();
    let run = directive.run();
    let ticket = directive.ticket;
    let user = if directive.role == Role::User { " --user" } else { "" };
    format!(
        "
## Reply
Send it with this command. Replace each <placeholder>, choose your own values, and put your own name for NAME, the same one all through the run.

```sh
{program} submit {run} --ticket {ticket} --as NAME{user} --reply - <<'JSON'
{example}
JSON
```

Do not save the reply in the work folder, where it would count as a change. `{program} next {run} --json` has its full schema.
"
    )
}

/// How a run ended.
pub fn ended(view: &View, result: &RunResult) -> String {
    let mut text = format!("Run {} ended {} ({}).\n", view.run, result.outcome, view.status);
    text.push_str(&headline(&result.disclosures));
    if let Some(reason) = &result.reason {
        _ = writeln!(text, "Reason: {}", line(reason, 1000));
    }
    let caveat = if result.summary_is_unreviewed { " (not reviewed)" } else { "" };
    _ = writeln!(text, "Summary{caveat}: {}", line(&result.summary, 1000));
    if !result.unresolved.is_empty() {
        text.push_str("Unresolved:\n");
    }
    for owed in result.unresolved.iter().take(MOST_LINES) {
        _ = writeln!(text, "  {} {}: {}", owed.kind, line(&owed.id, 80), line(&owed.detail, 300));
    }
    if result.unresolved.len() > MOST_LINES {
        _ = writeln!(text, "  and {} more", result.unresolved.len() - MOST_LINES);
    }
    text.push_str(&also_disclosed(&result.disclosures));
    text.push_str(&crate::commands::land::reminder(view));
    _ = match result.delivery_path() {
        Some(path) => writeln!(text, "Delivery: {path}"),
        None => writeln!(text, "`countersign report {}` prints the delivery.", view.run),
    };
    text
}

/// The outcome in a few words, with whatever weakens it.
pub fn outcome(result: &RunResult) -> String {
    let outcome = line(&result.outcome, 24);
    match Disclosure::headline(&result.disclosures) {
        Some(headline) => format!("{outcome} ({headline})"),
        None => outcome,
    }
}

/// A line for each disclosure that stands beside the outcome.
pub fn headline(disclosures: &[Disclosure]) -> String {
    let mut text = String::new();
    for Disclosure { kind, detail, .. } in disclosures {
        if kind.is_headline() {
            _ = writeln!(text, "! {}: {}", kind.title(), line(detail, 400));
        }
    }
    text
}

/// A line that names the other kinds of disclosure, if there are any. The delivery has their details.
pub fn also_disclosed(disclosures: &[Disclosure]) -> String {
    let kinds = disclosures.iter().map(|one| one.kind).filter(|kind| !kind.is_headline());
    let mut titles: Vec<String> = kinds.map(|kind| kind.title().to_lowercase()).collect();
    titles.dedup();
    if titles.is_empty() {
        return String::new();
    }
    format!("Disclosed in the delivery: {}.\n", titles.join("; "))
}

/// A paragraph that names the by-products, if there are any.
pub fn by_products(paths: &[String]) -> String {
    if paths.is_empty() {
        return String::new();
    }
    format!(
        "\nBy-products, which are not verified and should not be committed:\n{}\n",
        listed(paths)
    )
}
