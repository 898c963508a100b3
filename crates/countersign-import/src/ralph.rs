//! Ralph's `prd.json`: user stories, which are done from the lowest `priority` up.

use countersign_contract::{Refusal, Step};
use serde_json::Value;

use crate::Source;
use crate::draft::{Draft, Item, Origin, labelled, paragraphs};
use crate::fields::{Fields, bullets};
use crate::notes::quote;

/// Ralph itself has no dependencies between stories. Its variants add them under these names.
const DEPENDENCY_FIELDS: [&str; 2] = ["dependsOn", "dependencies"];

pub(crate) fn recognises(file: &Value) -> bool {
    file.get("userStories").is_some()
}

pub(crate) fn read(file: &Value, source: &Source<'_>) -> Result<Draft, Refusal> {
    source.refuse_any_tag()?;
    let mut fields = Fields::default();
    let stories = fields.list(file, "", "userStories");
    source.admit_items(stories.len())?;
    let mut ranked = Vec::new();
    for (at, story) in stories.iter().enumerate() {
        let place = format!("userStories[{at}]");
        let priority = fields.number(story, &place, "priority").unwrap_or(f64::INFINITY);
        ranked.push((priority, item(story, place, &mut fields)));
    }
    if !ranked.is_sorted_by(|(one, _), (other, _)| one <= other) {
        ranked.sort_by(|(one, _), (other, _)| one.total_cmp(other));
        fields.notes.add("The stories were put in the order of their priorities.");
    }

    let [project, description, branch] =
        ["project", "description", "branchName"].map(|name| fields.text(file, "", name));
    if !branch.is_empty() {
        let branch = quote(branch);
        fields
            .notes
            .add(format_args!("The branch {branch} was left out: a run changes no branch."));
    }
    let rest = fields.rest(file, &["project", "description", "branchName", "userStories"]);
    Ok(Draft {
        title: paragraphs([&description]).or_else(|| paragraphs([&project])),
        background: paragraphs([labelled("Project", &project), description, rest]),
        items: ranked.into_iter().map(|(_, item)| item).collect(),
        is_from_tracker: false,
        notes: fields.finish(source)?,
    })
}

fn item(story: &Value, place: String, fields: &mut Fields) -> Item {
    let id = fields.text(story, &place, "id");
    let title = fields.title(story, &place);
    let criteria = bullets(fields.texts(story, &place, "acceptanceCriteria"));
    let mut step = Step::new(id, title, criteria);
    step.purpose = paragraphs([fields.text(story, &place, "description")]);
    for name in DEPENDENCY_FIELDS {
        step.depends_on.extend(fields.texts(story, &place, name).into_iter().map(Into::into));
    }
    let used = ["id", "title", "description", "acceptanceCriteria", "priority", "passes"];
    step.context = paragraphs([fields.rest(story, &[&used[..], &DEPENDENCY_FIELDS].concat())]);
    let ticked = fields.flag(story, &place, "passes");
    Item { ticked, ..Item::new(step, Origin::place(place)) }
}
