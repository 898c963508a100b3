//! Task Master's `tasks.json`, with tags or from before them.

use std::collections::{HashMap, HashSet};

use countersign_contract::{NextAction, Refusal, Step, choose_from};
use serde_json::Value;

use crate::Source;
use crate::draft::{Draft, Item, Origin, labelled, paragraphs};
use crate::fields::Fields;
use crate::ids::key;
use crate::notes::{clip, list, quote};

/// The texts of a task or a subtask.
const TEXTS: [&str; 5] = ["id", "title", "description", "details", "testStrategy"];

/// The tag that Task Master gives to the tasks of a file that has none.
const DEFAULT_TAG: &str = "master";

pub(super) fn recognises(file: &Value) -> bool {
    file.get("steps").is_none() && !tags(file).is_empty()
}

/// Each tag's name, and the object that holds its tasks.
fn tags(file: &Value) -> Vec<(&str, &Value)> {
    let tagged = file.as_object().into_iter().flatten().map(|(name, tag)| (name.as_str(), tag));
    let all = [(DEFAULT_TAG, file)].into_iter().chain(tagged);
    all.filter(|(_, tag)| tag.get("tasks").is_some()).collect()
}

fn choose_tag<'a>(file: &'a Value, source: &Source<'_>) -> Result<&'a Value, Refusal> {
    let tags = tags(file);
    match (source.options.tag.as_deref().map(str::trim), tags.as_slice()) {
        (None, [(_, only)]) => Ok(only),
        (None, _) => {
            let names = list(tags.iter().map(|(name, _)| quote(name)));
            Err(source
                .refuse(&format!("has several tags: {names}"), "Choose one of them.")
                .with_next_action(NextAction::ChooseTag))
        }
        (Some(wanted), _) => {
            let found = tags.iter().find(|(name, _)| *name == wanted);
            found.map(|(_, tag)| *tag).ok_or_else(|| {
                let names: Vec<String> = tags.iter().map(|(name, _)| clip(name, 100)).collect();
                let hint = choose_from(wanted, names.iter().map(String::as_str));
                source.refuse(&format!("has no tag {}", quote(wanted)), hint)
            })
        }
    }
}

pub(super) fn read(file: &Value, source: &Source<'_>) -> Result<Draft, Refusal> {
    let tag = choose_tag(file, source)?;
    let mut reader = Reader::default();
    let tasks = reader.fields.list(tag, "", "tasks");
    source.admit_tasks(tasks.len())?;
    let mut items: Vec<Item> = tasks
        .iter()
        .enumerate()
        .map(|(at, task)| reader.task(task, format!("tasks[{at}]")))
        .collect();
    redirect_subtask_dependencies(&mut items, &reader.subtasks);
    let about = [&tag["metadata"], &tag["meta"]];
    let mut titles = about.iter().flat_map(|about| [&about["projectName"], &about["description"]]);
    let title = titles.find_map(|title| paragraphs(title.as_str().map(str::trim)));
    let background = paragraphs(about.map(|about| reader.fields.rest(about, &[])));
    let notes = reader.fields.finish(source)?;
    Ok(Draft { title, background, items, is_from_tracker: false, notes })
}

/// A subtask is part of its task's step, so a dependency on it becomes one on that step. A task's
/// dependency on its own subtask is dropped.
fn redirect_subtask_dependencies(items: &mut [Item], subtasks: &HashMap<String, HashSet<String>>) {
    let task_ids: HashSet<String> = items.iter().map(|item| key(&item.step.id)).collect();
    for Item { step, .. } in items {
        let own_id = key(&step.id);
        for needed in std::mem::take(&mut step.depends_on) {
            let name = key(&needed);
            if !task_ids.contains(&name)
                && let Some((task, subtask)) = name.rsplit_once('.')
                && subtasks.get(task).is_some_and(|known| known.contains(subtask))
            {
                if task != own_id {
                    step.depends_on.push(task.into());
                }
            } else {
                step.depends_on.push(needed);
            }
        }
    }
}

#[derive(Default)]
struct Reader {
    fields: Fields,
    /// The ids of the subtasks of each task.
    subtasks: HashMap<String, HashSet<String>>,
}

enum Progress {
    Open,
    Done,
    Shelved(String),
}

impl Reader {
    fn task(&mut self, task: &Value, place: String) -> Item {
        let [id, title, description, details, test] = self.texts(task, &place);
        let action = paragraphs([&title]).or_else(|| paragraphs([&description]));
        if action.is_none() {
            self.fields.problems.add(&place, "the task has no title", "Give it a `title`.");
        }
        let progress = self.progress(task, &place);
        let mut context = vec![details, self.rest(task)];
        let mut subtask_ids = Vec::new();
        for (at, subtask) in self.fields.list(task, &place, "subtasks").iter().enumerate() {
            let (own_id, text) = self.subtask(subtask, &format!("{place}.subtasks[{at}]"), &id);
            subtask_ids.push(key(own_id));
            context.push(text);
        }
        self.subtasks.entry(key(&id)).or_default().extend(subtask_ids);

        let expected = if test.is_empty() { &description } else { &test };
        let mut step = Step::new(id, action.unwrap_or_default(), expected);
        step.purpose = paragraphs([description]).filter(|purpose| *purpose != step.action);
        step.context = paragraphs(context);
        let step = step.depends_on(self.fields.texts(task, &place, "dependencies"));
        let ticked = matches!(progress, Progress::Done);
        let shelved = if let Progress::Shelved(status) = progress { Some(status) } else { None };
        Item { ticked, shelved, ..Item::new(step, Origin::place(place)) }
    }

    /// A subtask's id within its task, and what the executor is told of it.
    fn subtask(&mut self, subtask: &Value, place: &str, task_id: &str) -> (String, String) {
        if let Some(text) = subtask.as_str() {
            return (String::new(), format!("Subtask: {text}"));
        }
        let [id, title, description, details, test] = self.texts(subtask, place);
        let id = id.rsplit('.').next().unwrap_or_default().to_owned();
        let name = format!("{}.{id}", clip(task_id, 100));
        let claim = match self.progress(subtask, place) {
            Progress::Open => "",
            Progress::Done => " (marked as done)",
            Progress::Shelved(status) => {
                let name = quote(name);
                self.fields
                    .notes
                    .add(format_args!("The subtask {name} is {status}, and was left out."));
                return (id, String::new());
            }
        };
        let needs = self.fields.texts(subtask, place, "dependencies").join(", ");
        let mut lines = vec![
            format!("Subtask {name}{claim}: {title}"),
            description,
            details,
            labelled("Test", &test),
            labelled("Depends on", &needs),
            self.fields.rest(subtask, &[&TEXTS[..], &["status", "dependencies"]].concat()),
        ];
        lines.retain(|line| !line.is_empty());
        (id, lines.join("\n"))
    }

    fn texts(&mut self, task: &Value, place: &str) -> [String; 5] {
        if !task.is_object() {
            self.fields.problems.add(place, "this is not a task", "Give an object with a `title`.");
        }
        TEXTS.map(|field| self.fields.text(task, place, field))
    }

    fn progress(&mut self, task: &Value, place: &str) -> Progress {
        let status = self.fields.text(task, place, "status").to_lowercase();
        match status.as_str() {
            "done" | "completed" => Progress::Done,
            "cancelled" | "canceled" | "deferred" => Progress::Shelved(status),
            "" | "pending" | "in-progress" | "review" | "blocked" => Progress::Open,
            other => {
                let other = quote(other);
                self.fields
                    .notes
                    .add(format_args!("The status {other} ({place}) was read as pending."));
                Progress::Open
            }
        }
    }

    /// The fields that have no place of their own in a step, such as `priority`.
    fn rest(&mut self, task: &Value) -> String {
        self.fields.rest(task, &[&TEXTS[..], &["status", "dependencies", "subtasks"]].concat())
    }
}
