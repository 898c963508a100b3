//! `session`: reading runs, undoing changes, and cancelling.

use std::fmt::Write;

use countersign::work::{UndoTo, Undone};
use countersign::{Actor, ErrorCode, Filter, Listed, Result, Run, RunResult};
use serde_json::{Value, json};

use super::records::{self, Page};
use super::{Outcome, Receipt, refused};
use crate::arguments::{Arguments, missing};
use crate::caller::Caller;
use crate::standing::Standing;
use crate::tool_result::{ToolResult, clip, whole_within};

pub fn call(mut arguments: Arguments, actor: &Actor, caller: &Caller) -> Result<Outcome> {
    let action = arguments.text("action").unwrap_or_else(|| "current_step".to_owned());
    let id = arguments.text("executionId");
    let number = arguments.position("page");
    let record = if action == "read" { arguments.text("record") } else { None };
    let reason = if action == "cancel" { arguments.text("reason") } else { None };
    arguments.finish(&format!("`{action}`"))?;

    let run = match (&*action, id) {
        ("executions" | "live", _) => {
            return executions(&action, number, caller).map(Outcome::Done);
        }
        ("cancel" | "undo" | "redo", None) => {
            return Err(missing("executionId", &format!("`{action}` needs the run's id.")));
        }
        (_, Some(id)) => caller.engine.run(id)?,
        (_, None) => match caller.engine.current_run() {
            Err(error) if error.code() == ErrorCode::Ambiguous => {
                let refusal = ToolResult::refusal(&error, caller, 4096);
                let mut live = executions("live", 1, caller)?;
                live.text = format!("Several runs are live.\n{}", live.text);
                live.data["error"] = refusal.data["error"].clone();
                return Ok(Outcome::Done(ToolResult { is_error: true, ..live }));
            }
            run => run?,
        },
    };
    let result = match &*action {
        "cancel" => {
            caller.check_may_move()?;
            return match run.cancel(actor, reason.as_deref().unwrap_or("no reason was given")) {
                Ok(view) => Ok(Outcome::Moved(run, Receipt::of(&view))),
                Err(error) => refused(&error, &run, caller),
            };
        }
        "undo" | "redo" => {
            caller.check_may_move()?;
            let run = run.deferring_checks();
            let undone = match &*action {
                "undo" => run.undo(actor, UndoTo::LastAccepted),
                _ => run.redo(actor),
            };
            return match undone {
                Ok(undone) => Ok(Outcome::Moved(run, receipt_of_undo(&action, &undone))),
                Err(error) => refused(&error, &run, caller),
            };
        }
        "read" => records::read(&run, record.as_deref(), number, caller),
        "progress" => progress(&run, number, caller),
        "execution_context" => context(&run, caller),
        _ => current_step(&run, caller),
    };
    match result {
        Ok(result) => Ok(Outcome::Done(result)),
        Err(error) => refused(&error, &run, caller),
    }
}

/// Says what an undo or a redo has changed, and how to reverse that.
fn receipt_of_undo(action: &str, Undone { files, .. }: &Undone) -> Receipt {
    const MOST_NAMED: usize = 20;
    if files.is_empty() {
        return Receipt {
            notes: vec![format!("There was nothing to {action}.")],
            ..Receipt::default()
        };
    }
    let reverse = if action == "undo" { "redo" } else { "undo" };
    let paths: Vec<&str> = files.iter().take(MOST_NAMED).map(|file| file.path.as_str()).collect();
    let mut changed = format!("It changed {}", json!(paths));
    if files.len() > MOST_NAMED {
        _ = write!(changed, " and {} more", files.len() - MOST_NAMED);
    }
    let done = format!("The {action} is done. The action `{reverse}` reverses it.");
    Receipt { notes: vec![done, changed + "."], ..Receipt::default() }
}

fn current_step(run: &Run, caller: &Caller) -> Result<ToolResult> {
    let standing = Standing::of(run)?;
    Ok(ToolResult::fitted(standing.limit, |room| standing.result(caller, room)))
}

/// A page of the runs that `action` lists.
fn executions(action: &str, number: usize, caller: &Caller) -> Result<ToolResult> {
    let filter = if action == "live" { Filter::live() } else { Filter::all() };
    let limit = caller.limits().view_bytes;
    // A row is sent as text and as data, which together take less than 2,000 bytes.
    let size = limit / 2000;
    let earlier = number.saturating_sub(1).saturating_mul(size);
    let mut listed = caller.engine.list_each(&filter.skip(earlier))?;
    let runs: Vec<Value> = listed.by_ref().take(size).map(|listed| row(&listed)).collect();
    if number == 0 || (number > 1 && runs.is_empty()) {
        return Err(records::no_such_page(number));
    }
    let next_page = listed.next().map(|_| number + 1);
    let read = "Call `session` with a run as executionId for its directive";
    let next = match next_page {
        Some(next_page) => {
            format!("{read}, or with the action `{action}` and page {next_page} for older runs.")
        }
        None if runs.is_empty() => "There are no such runs. Call `start` to make one.".to_owned(),
        None => format!("{read}."),
    };
    let mut text = format!("Next: {next}\n");
    for run in &runs {
        _ = writeln!(text, "- {run}");
    }
    Ok(ToolResult::new(
        text,
        json!({ "runs": runs, "page": number, "nextPage": next_page, "next": next }),
    ))
}

fn row(listed: &Listed) -> Value {
    match &listed.view {
        Ok(view) => json!({
            "run": view.run,
            "flow": clip(view.flow().name(), 40),
            "state": view.state,
            "status": view.status,
            "goal": view.goal().map(|goal| clip(goal, 160)),
            "awaits": view.directive.as_ref().map(|directive| directive.role),
            "outcome": view.result.as_ref().map(|result| clip(&result.outcome, 40)),
            "headline": view.result.as_ref().map(RunResult::headline).unwrap_or_default(),
        }),
        Err(error) => json!({ "run": listed.run, "error": clip(error.message(), 300) }),
    }
}

fn context(run: &Run, caller: &Caller) -> Result<ToolResult> {
    let standing = Standing::of(run)?;
    let log = run.log()?;
    Ok(ToolResult::fitted(standing.limit, |room| {
        let mut result = standing.result(caller, room);
        let latest = &log[log.len().saturating_sub((room / 1024).min(12))..];
        let latest: Vec<_> =
            latest.iter().map(|line| clip(&records::log_line(line), 240).into_owned()).collect();
        _ = write!(result.text, "\n## The latest events\n{}\n", latest.join("\n"));
        result.data["events"] = json!(latest);
        result.data["contract"] = whole_within(json!(standing.view.contract()), room / 4)
            .unwrap_or_else(|| json!("Too long for here: read the record `contract`."));
        _ = write!(result.text, "\n## The whole contract\n{}\n", result.data["contract"]);
        result
    }))
}

fn progress(run: &Run, number: usize, caller: &Caller) -> Result<ToolResult> {
    let mut standing = Standing::of(run)?;
    let progress = run.progress()?;
    standing.view = progress.view.clone();
    let page = Page::of(&progress.steps, standing.limit / 1600, number)?;
    Ok(ToolResult::fitted(standing.limit, |room| {
        let short = |text: &str| json!(clip(text, (room / 64).min(200)));
        let most = (room / 512).min(20);
        let stages = progress.stages.iter().take(most).map(|stage| {
            json!({
                "id": short(&stage.id),
                "title": short(&stage.title),
                "state": stage.state,
                "purpose": short(&stage.purpose),
                "responsibility": stage.responsibility.as_deref().map(short),
                "result": stage.result.as_deref().map(short),
                "next": stage.next.as_deref().map(short),
            })
        });
        let steps = page.items.iter().map(|step| {
            json!({ "id": step.id, "action": short(&step.action), "status": step.status, "current": step.current })
        });
        let checks = progress.checks.iter().take(most);
        let checks = checks.map(|check| {
            json!({ "name": check.name, "summary": short(&check.summary), "counts": check.counts })
        });

        let mut result = standing.heading(caller, room);
        if let Some(next_page) = page.next_number() {
            _ = writeln!(result.text, "The steps go on in page {next_page}, of {}.", page.count);
        }
        let lists: [(_, Vec<Value>, _); 3] = [
            ("stages", stages.collect(), progress.stages.len()),
            ("steps", steps.collect(), page.items.len()),
            ("checks", checks.collect(), progress.checks.len()),
        ];
        for (name, items, all) in lists {
            _ = writeln!(result.text, "\n## {name}");
            for item in &items {
                _ = writeln!(result.text, "- {item}");
            }
            if all > items.len() {
                _ = writeln!(result.text, "- {} more, in the record `status`", all - items.len());
                result.data["omitted"][name] = json!(all - items.len());
            }
            result.data[name] = json!(items);
        }
        result.data["page"] = json!(number);
        result.data["pages"] = json!(page.count);
        result
    }))
}
