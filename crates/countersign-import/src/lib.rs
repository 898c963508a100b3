//! Reads the plans that people already have. `docs/plans.md` describes each format.

mod ids;
mod markdown;
mod native;
mod notes;
mod order;
mod task_master;

use std::collections::BTreeSet;

use countersign_contract::input::{Document, decode};
use countersign_contract::{ErrorCode, Limits, Problem, Refusal, Step, StepId};

use self::notes::{Notes, clip};

/// Which part of a plan file to take.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct ImportOptions {
    only: Vec<String>,
    tag: Option<String>,
}

impl ImportOptions {
    /// Takes only the items with these ids, in any case. With none, it takes them all.
    pub fn only(self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { only: ids.into_iter().map(Into::into).collect(), ..self }
    }

    /// Takes this tag of a Task Master file. It is needed where the file has several.
    pub fn tag<'a>(self, tag: impl Into<Option<&'a str>>) -> Self {
        Self { tag: tag.into().map(str::to_owned), ..self }
    }
}

/// A plan that the caller supplies.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImportedPlan {
    /// What the file calls the plan.
    pub title: Option<String>,
    /// The steps, each after those that it depends on.
    pub steps: Vec<Step>,
    /// The steps that the file claims are done.
    pub ticked: BTreeSet<StepId>,
    /// What was left out, renamed or reordered, to show to the caller.
    pub notes: Vec<String>,
}

impl ImportedPlan {
    /// Reads a Markdown list, Task Master's `tasks.json`, or `steps` in JSON or TOML.
    ///
    /// The extension of `file_name` picks the format. Where it says nothing, or the name is empty,
    /// the content does.
    pub fn parse(
        file: impl AsRef<[u8]>,
        file_name: &str,
        options: &ImportOptions,
        limits: &Limits,
    ) -> Result<Self, Refusal> {
        let what = match file_name {
            "" => "the plan".to_owned(),
            name => format!("the plan `{}`", clip(name, 200)),
        };
        Limits::enforce(&what, file.as_ref().len(), limits.plan_file_bytes, "plan_file_bytes")?;
        let text = decode(file.as_ref(), &what)?;
        let source = Source { what: &what, options, limits };
        let format = Format::of(file_name, &text);
        source.admit_parts(&format, &text)?;
        let document = match format {
            Format::Markdown => return order::assemble(markdown::read(&text, &source)?, &source),
            Format::Json => Document::json(&text, &what, limits)?,
            Format::Toml => Document::toml(&text, &what, limits)?,
            Format::Yaml => {
                let hint = "Save it as JSON, TOML or a Markdown checklist.";
                return Err(source.refuse("is YAML, which is not a plan format", hint));
            }
        };
        let value = document.value();
        let draft = if task_master::recognises(value) {
            task_master::read(value, &source)
        } else {
            native::read(value, &source)
        };
        draft
            .and_then(|draft| order::assemble(draft, &source))
            .map_err(|refusal| document.locate(refusal))
    }

    /// A plan of these steps as they are, with none ticked. The start of a run checks them.
    pub fn from_steps(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { steps: steps.into_iter().collect(), ..Self::default() }
    }
}

enum Format {
    Markdown,
    Json,
    Toml,
    /// Its lists would pass for Markdown, and give nonsense.
    Yaml,
}

impl Format {
    fn of(file_name: &str, text: &str) -> Self {
        let extension = file_name.rsplit_once('.').map(|(_, end)| end.to_ascii_lowercase());
        match extension.as_deref() {
            Some("md" | "markdown" | "mdx") => Self::Markdown,
            Some("json") => Self::Json,
            Some("toml") => Self::Toml,
            Some("yaml" | "yml") => Self::Yaml,
            _ => Self::of_content(text),
        }
    }

    fn of_content(text: &str) -> Self {
        let opens = |text: &str, first: &str, next: &[char]| {
            text.strip_prefix(first).is_some_and(|rest| rest.trim_start().starts_with(next))
        };
        // `#` opens a heading in Markdown and a comment in TOML, so it tells nothing.
        let mut lines = text.lines().map(str::trim);
        let line = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or("");
        let start = text.trim_start();
        if start.starts_with('{') || opens(start, "[", &['{', '"']) {
            Self::Json
        } else if opens(line, "[[", &['s'])
            || ["title", "steps"].iter().any(|key| opens(line, key, &['=']))
        {
            Self::Toml
        } else {
            Self::Markdown
        }
    }
}

/// The file that is being read, and what is asked of it.
struct Source<'a> {
    what: &'a str,
    options: &'a ImportOptions,
    limits: &'a Limits,
}

impl Source<'_> {
    /// A file that items are picked from may hold this many times the steps of one plan.
    const SELECTION_FACTOR: usize = 50;

    fn refuse(&self, fault: &str, hint: impl Into<String>) -> Refusal {
        Refusal::new(ErrorCode::InvalidInput, format!("{} {fault}", self.what), hint)
    }

    fn refuse_any_tag(&self) -> Result<(), Refusal> {
        if self.options.tag.is_some() {
            return Err(
                self.refuse("has no tags", "Leave out the tag. Only Task Master files have them.")
            );
        }
        Ok(())
    }

    fn admit_steps(&self, count: usize) -> Result<(), Refusal> {
        if count <= self.limits.steps {
            return Ok(());
        }
        let what = format!("the number of steps in {}", self.what);
        Limits::enforce(&what, count, self.limits.steps, "steps")
    }

    /// Refuses a file with far too many list items or tables before it is parsed, because parsing
    /// such a file can take a hundred times its size in memory.
    fn admit_parts(&self, format: &Format, text: &str) -> Result<(), Refusal> {
        let steps = self.limits.steps;
        let most = steps.max(Limits::default().steps).saturating_mul(2 * Self::SELECTION_FACTOR);
        let too_many_lines_start_with = |firsts: &[char]| {
            let lines = text
                .lines()
                .map(|line| line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()));
            lines.filter(|line| line.starts_with(firsts)).nth(most).is_some()
        };
        let has_too_many = match format {
            Format::Markdown | Format::Yaml => {
                too_many_lines_start_with(&['-', '*', '+', '.', ')'])
            }
            Format::Toml => too_many_lines_start_with(&['[', '{']),
            Format::Json => {
                let mut objects = text.split('{').filter(|rest| rest.trim_start().starts_with('"'));
                objects.nth(most).is_some()
            }
        };
        if !has_too_many {
            return Ok(());
        }
        let what = format!("{}, with more than {most} list items or tables,", self.what);
        Limits::enforce(&what, usize::MAX, steps, "steps")
    }

    /// Lets a reader give up early on a file of `count` items.
    fn admit_items(&self, count: usize) -> Result<(), Refusal> {
        let factor = if self.options.only.is_empty() { 1 } else { Self::SELECTION_FACTOR };
        self.admit_steps(count.div_ceil(factor))
    }
}

/// What a reader found, in the file's order.
#[derive(Default)]
struct Draft {
    title: Option<String>,
    items: Vec<Item>,
    notes: Notes,
}

struct Item {
    /// Its id, which may be empty or unusable, and its dependencies are as the file wrote them.
    step: Step,
    ticked: bool,
    /// The status that keeps it out of the plan, unless the caller names it.
    shelved: Option<String>,
    origin: Origin,
}

/// Where an item stands in its file.
#[derive(Default)]
struct Origin {
    place: String,
    line: Option<usize>,
}

impl Origin {
    fn problem(&self, message: impl Into<String>, hint: impl Into<String>) -> Problem {
        let problem = Problem::new(&self.place, message, hint);
        match self.line {
            Some(line) => problem.on_line(line),
            None => problem,
        }
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}"),
            None => f.write_str(&self.place),
        }
    }
}

/// The parts that are not blank, as paragraphs.
fn paragraphs(parts: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let mut text = String::new();
    for part in parts {
        let part = part.as_ref().trim();
        if !part.is_empty() && !text.is_empty() {
            text.push_str("\n\n");
        }
        text.push_str(part);
    }
    if text.is_empty() { None } else { Some(text) }
}
