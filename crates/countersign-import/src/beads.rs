//! beads' `issues.jsonl`: one issue on each line.

use countersign_contract::input::Document;
use countersign_contract::{Problems, Refusal, Step};
use serde_json::Value;

use crate::draft::{Draft, Item, Origin, labelled, paragraphs};
use crate::fields::Fields;
use crate::notes::{clip, quote};
use crate::{Source, family};

/// The types of issue by which agents coordinate. They are not work to be done.
const NOT_WORK: [&str; 7] = ["message", "event", "gate", "molecule", "agent", "role", "rig"];

/// The fields that have a place of their own in a step.
const USED: [&str; 10] = [
    "_type",
    "id",
    "title",
    "description",
    "design",
    "notes",
    "acceptance_criteria",
    "status",
    "dependencies",
    "comments",
];

/// Whether a file that starts with `line` is an export of beads.
pub(crate) fn recognises(line: &str) -> bool {
    // Only the names are of interest, so the values are not built.
    type Names = std::collections::HashMap<String, serde::de::IgnoredAny>;
    let Ok(names) = serde_json::from_str::<Names>(line) else { return false };
    let has = |name: &str| names.contains_key(name);
    let is_issue =
        has("id") && has("title") && !has("steps") && !has("tasks") && !has("userStories");
    is_issue || has("_type") || has("_schema")
}

pub(crate) fn read(text: &str, source: &Source<'_>) -> Result<Draft, Refusal> {
    source.refuse_any_tag()?;
    let lines = || text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    source.admit_tasks(lines().count())?;
    let (mut fields, mut problems) = (Fields::default(), Problems::new());
    let (mut ranked, mut other_records) = (Vec::new(), Vec::new());
    for (line, number) in lines() {
        let what = format!("line {number} of {}", source.what);
        let issue = Document::json(line, &what, source.limits)
            .map_err(|mut refusal| {
                for problem in &mut refusal.problems {
                    problem.line = Some(number);
                }
                refusal
            })?
            .into_value();
        if issue.get("_schema").is_some() {
            continue;
        }
        if issue.get("_type").is_some_and(|kind| kind != "issue") {
            other_records.push(number);
            continue;
        }
        // Some releases of beads write no priority where it is 0, which is the highest.
        let priority = fields.number(&issue, "", "priority").unwrap_or(0.0);
        ranked.push((priority, item(&issue, number, &mut fields)));
        for problem in std::mem::take(&mut fields.problems).as_slice() {
            problems.push(problem.clone().on_line(number));
        }
    }
    fields.problems = problems;
    let mut notes = fields.finish(source)?;
    notes.add_lines("Records that are not issues, such as memories, were left out", &other_records);
    ranked.sort_by(|(one, _), (other, _)| one.total_cmp(other));
    let mut items: Vec<Item> = ranked.into_iter().map(|(_, item)| item).collect();
    family::link(&mut items, source, &mut notes)?;
    Ok(Draft { items, is_from_tracker: true, notes, ..Draft::default() })
}

fn item(issue: &Value, line: usize, fields: &mut Fields) -> Item {
    let title = fields.title(issue, "");
    let [id, description, design, notes, criteria] =
        ["id", "description", "design", "notes", "acceptance_criteria"]
            .map(|name| fields.text(issue, "", name));
    let mut item = Item::new(Step::new(id, title, criteria), Origin::line(line));
    let mut context = vec![description, labelled("Design", &design), labelled("Notes", &notes)];
    for (at, comment) in fields.list(issue, "", "comments").iter().enumerate() {
        let [author, text] =
            ["author", "text"].map(|name| fields.text(comment, &format!("comments[{at}]"), name));
        let label =
            if author.is_empty() { "Comment".into() } else { format!("Comment by {author}") };
        context.push(labelled(&label, &text));
    }
    context.push(read_links(issue, &mut item, fields));
    context.push(fields.rest(issue, &USED));
    item.step.context = paragraphs(context);
    read_status(issue, &mut item, fields);
    item
}

/// Gives `item` its dependencies and its parent. Returns the links that say more, as text.
fn read_links(issue: &Value, item: &mut Item, fields: &mut Fields) -> String {
    let mut others = Vec::new();
    for (at, link) in fields.list(issue, "", "dependencies").iter().enumerate() {
        let place = format!("dependencies[{at}]");
        let [target, kind] = ["depends_on_id", "type"].map(|name| fields.text(link, &place, name));
        if target.is_empty() {
            let hint = "Give an object with `depends_on_id` and `type`.";
            fields.problems.add(place, "this names no issue", hint);
            continue;
        }
        match kind.as_str() {
            "" | "blocks" | "waits-for" => item.step.depends_on.push(target.into()),
            "conditional-blocks" => {
                others.push(format!("It is to be done only if {target} fails."));
                let (id, name) = (quote(&item.step.id), quote(&target));
                fields.notes.add(format_args!(
                    "{id} is meant only for when {name} fails, but is taken like any other issue."
                ));
                item.step.depends_on.push(target.into());
            }
            "parent-child" if item.parent.is_none() => item.parent = Some(target),
            _ => others.push(format!("{kind}: {target}")),
        }
    }
    others.join("\n")
}

fn read_status(issue: &Value, item: &mut Item, fields: &mut Fields) {
    let [status, kind] =
        ["status", "issue_type"].map(|name| fields.text(issue, "", name).to_lowercase());
    item.ticked = status == "closed";
    item.shelved = match status.as_str() {
        "closed" | "deferred" | "pinned" => Some(status.clone()),
        "tombstone" => Some("deleted".to_owned()),
        _ if NOT_WORK.contains(&kind.as_str()) => Some(format!("of the type `{kind}`")),
        _ if fields.flag(issue, "", "pinned") => Some("pinned".to_owned()),
        _ if fields.flag(issue, "", "is_template") => Some("part of a template".to_owned()),
        _ if fields.flag(issue, "", "ephemeral") => Some("ephemeral".to_owned()),
        "" | "open" | "in_progress" | "blocked" | "hooked" => None,
        other => {
            let (other, id) = (quote(other), clip(item.step.id.as_str(), 100));
            fields.notes.add(format_args!("The status {other} of `{id}` was read as open."));
            None
        }
    };
}
