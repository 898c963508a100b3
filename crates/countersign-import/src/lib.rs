//! Reads the plans that people already have. `docs/plans.md` describes each format.

mod backlog;
mod beads;
mod context;
mod draft;
mod family;
mod fields;
mod ids;
mod markdown;
mod native;
mod notes;
mod order;
mod ralph;
mod task_master;

use std::collections::BTreeSet;

use countersign_contract::input::{Document, decode};
use countersign_contract::{ErrorCode, Limits, PlanDetails, Refusal, Step, StepId};

use self::notes::clip;

/// Which part of a plan file to take.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct ImportOptions {
    only: Vec<String>,
    tag: Option<String>,
}

impl ImportOptions {
    /// Takes only the items with these ids, in any case. With none, it takes them all.
    /// In beads and Backlog.md, a parent brings its open children.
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
    /// What the file says of the plan as a whole.
    pub details: PlanDetails,
    /// What was left out, renamed or reordered, to show to the caller.
    pub notes: Vec<String>,
}

impl ImportedPlan {
    /// Reads a Markdown plan, Task Master's `tasks.json`, beads' `issues.jsonl`, Ralph's `prd.json`,
    /// a task file of Backlog.md, or `steps` in JSON or TOML.
    ///
    /// The extension of `file_name` picks the format. Where it says nothing, or the name is empty,
    /// the content does.
    pub fn parse(
        file: impl AsRef<[u8]>,
        file_name: &str,
        options: &ImportOptions,
        limits: &Limits,
    ) -> Result<Self, Refusal> {
        let what = describe(file_name);
        Limits::enforce(&what, file.as_ref().len(), limits.plan_file_bytes, "plan_file_bytes")?;
        let text = decode(file.as_ref(), &what)?;
        let source = Source { what: &what, options, limits };
        let format = Format::of(file_name, &text);
        source.admit_parts(&format, &text)?;
        let document = match format {
            Format::Markdown => {
                let text = markdown::normalise(&text);
                let draft = if backlog::recognises(&text) {
                    backlog::read_file(&text, &source)?
                } else {
                    markdown::read(&text, &source)?
                };
                return order::assemble(draft, &source);
            }
            Format::JsonLines => return order::assemble(beads::read(&text, &source)?, &source),
            Format::Json => Document::json(&text, &what, limits)?,
            Format::Toml => Document::toml(&text, &what, limits)?,
            Format::Yaml => {
                let hint = "Save it as JSON, TOML or a Markdown checklist.";
                return Err(source.refuse("is YAML, which is not a plan format", hint));
            }
        };
        let value = document.value();
        let draft = if ralph::recognises(value) {
            ralph::read(value, &source)
        } else if task_master::recognises(value) {
            task_master::read(value, &source)
        } else {
            native::read(value, &source)
        };
        draft
            .and_then(|draft| order::assemble(draft, &source))
            .map_err(|refusal| document.locate(refusal))
    }

    /// Reads a folder of Backlog.md's task files, given as the name and the content of each.
    /// A file that is not a task is named in a note.
    pub fn parse_folder(
        files: &[(String, Vec<u8>)],
        folder_name: &str,
        options: &ImportOptions,
        limits: &Limits,
    ) -> Result<Self, Refusal> {
        let what = describe(folder_name);
        let size = files.iter().map(|(_, content)| content.len()).sum();
        Limits::enforce(&what, size, limits.plan_file_bytes, "plan_file_bytes")?;
        let source = Source { what: &what, options, limits };
        order::assemble(backlog::read_folder(files, &source)?, &source)
    }

    /// A plan of these steps as they are, with none ticked. The start of a run checks them.
    pub fn from_steps(steps: impl IntoIterator<Item = Step>) -> Self {
        let mut plan = Self { steps: steps.into_iter().collect(), ..Self::default() };
        plan.details.states_dependencies =
            plan.steps.iter().any(|step| !step.depends_on.is_empty());
        plan
    }
}

/// What a refusal calls the plan.
fn describe(name: &str) -> String {
    match name {
        "" => "the plan".to_owned(),
        name => format!("the plan `{}`", clip(name, 200)),
    }
}

enum Format {
    Markdown,
    Json,
    JsonLines,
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
            Some("jsonl" | "ndjson") => Self::JsonLines,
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
        if beads::recognises(line) {
            Self::JsonLines
        } else if start.starts_with('{') || opens(start, "[", &['{', '"']) {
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

    /// Refuses a file with far too many lines, list items or tables before it is parsed, because
    /// parsing such a file can take a hundred times its size in memory.
    fn admit_parts(&self, format: &Format, text: &str) -> Result<(), Refusal> {
        let steps = self.limits.steps;
        let most = steps.max(Limits::default().steps).saturating_mul(2 * Self::SELECTION_FACTOR);
        if matches!(format, Format::Markdown) {
            let most_lines = most.saturating_mul(5);
            if text.lines().nth(most_lines).is_some() {
                let what = format!("{}, with more than {most_lines} lines,", self.what);
                return Limits::enforce(&what, usize::MAX, steps, "steps");
            }
        }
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
            Format::Json | Format::JsonLines => {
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

    /// The same for a file of `count` tasks, many of which their status may keep out of the plan.
    fn admit_tasks(&self, count: usize) -> Result<(), Refusal> {
        self.admit_steps(count.div_ceil(Self::SELECTION_FACTOR))
    }
}
