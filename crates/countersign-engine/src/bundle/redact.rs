//! Takes out of a record what belongs to the machine that made it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use camino::Utf8Path;
use countersign_machine::{Change, CommandLine, Config, Event};
use serde_json::Value;

use crate::host::Host;
use crate::{Masker, mask_command};

const LEFT_OUT: &str = "(left out)";

/// The fields that hold what people, agents and commands wrote. The others are names and digests,
/// which must stay as they are for the record to mean the same.
const PROSE: &[&str] = &[
    "action",
    "answer",
    "approach",
    "behaviour",
    "blocked_when",
    "cancelling",
    "clarified",
    "command",
    "constraints",
    "context",
    "detail",
    "evidence",
    "exam_text",
    "excerpt",
    "expected",
    "first",
    "goal",
    "impact",
    "items",
    "limitations",
    "notes",
    "outside_change",
    "prompt",
    "purpose",
    "question",
    "reason",
    "reproduce",
    "reproduced",
    "result",
    "state",
    "summary",
    "text",
    "waiting",
];
/// Of those, the ones whose whole content is someone's own JSON.
const FREE_FORM: &[&str] = &["answer", "items", "state"];

pub(super) struct Redactor<'a> {
    host: &'a Host,
    work_folder: Option<&'a Utf8Path>,
    keeps_output: bool,
    /// Environment values with their names, the longest first.
    environment: Vec<(String, String)>,
    /// Whether this machine has a top-level folder of each name, which tells `/home/x` from `/api/users`.
    roots: HashMap<String, bool>,
}

impl<'a> Redactor<'a> {
    pub fn new(host: &'a Host, work_folder: Option<&'a Utf8Path>, keeps_output: bool) -> Self {
        // A short value or a plain word, such as `true` or `development`, is also ordinary prose.
        let is_telling =
            |value: &String| value.len() >= 8 && !value.chars().all(|c| c.is_ascii_lowercase());
        let mut environment: Vec<_> = host
            .processes
            .environment()
            .into_iter()
            .filter(|(_, value)| is_telling(value))
            .collect();
        environment.sort_by_key(|(name, value)| (Reverse(value.len()), name.clone()));
        Self { host, work_folder, keeps_output, environment, roots: HashMap::new() }
    }

    pub fn redact(&mut self, mut change: Change) -> serde_json::Result<Value> {
        for event in &mut change.events {
            match event {
                Event::Started(pins) => {
                    let pins = Arc::make_mut(pins);
                    if pins.work_folder.is_some() {
                        pins.work_folder = Some(".".into());
                    }
                    if let Some(worktree) = &mut pins.start_notes.worktree {
                        worktree.folder = ".".into();
                    }
                    self.redact_config(Arc::make_mut(&mut pins.config));
                }
                Event::Repinned { config, .. } => self.redact_config(Arc::make_mut(config)),
                Event::Handover(handover) => Arc::make_mut(handover).work_folder = None,
                Event::Landing(step) => {
                    if let countersign_machine::LandingStep::Relocated(worktree) =
                        Arc::make_mut(step)
                    {
                        worktree.folder = ".".into();
                    }
                }
                Event::Claimed(claim) => Arc::make_mut(claim).holder = None,
                Event::Check(check) => {
                    let check = Arc::make_mut(check);
                    (check.output, check.results) = (None, None);
                    if !self.keeps_output {
                        check.excerpt.clear();
                    }
                }
                Event::Baseline(baseline) => {
                    let baseline = Arc::make_mut(baseline);
                    (baseline.results, baseline.setting) = (None, None);
                    if !self.keeps_output {
                        baseline.excerpt.clear();
                    }
                }
                _ => {}
            }
        }
        let mut value = serde_json::to_value(change)?;
        self.scrub_prose(&mut value, "", false);
        Ok(value)
    }

    /// Keeps the checks' commands, which a reader needs in order to judge the run, and no other command.
    fn redact_config(&mut self, config: &mut Config) {
        let agents = &mut config.agents;
        let roles = [
            &mut agents.executor,
            &mut agents.reviewer,
            &mut agents.planner,
            &mut agents.coordinator,
            &mut agents.examiner,
        ];
        for agent in roles.into_iter().flatten() {
            if agent.run.is_some() {
                agent.run = Some(LEFT_OUT.into());
            }
            agent.args.clear();
        }
        config.notify = None;
        config.worktree = Default::default();
        for command in config.checks.values_mut().filter_map(|check| check.run.as_mut()) {
            *command = super::commands::with_digest(&self.mask_command(command), command);
        }
    }

    pub fn mask_command(&mut self, command: &CommandLine) -> String {
        // Release 0.1.0 pinned commands with their secrets.
        self.scrub(&without_assignments(&mask_command(command).to_string()))
    }

    /// Scrubs each text in `value` that someone wrote. `field` is the name that `value` stands under.
    fn scrub_prose(&mut self, value: &mut Value, field: &str, is_free_form: bool) {
        match value {
            Value::String(text) if is_free_form || PROSE.contains(&field) => {
                *text = self.scrub(text);
            }
            Value::Array(items) => {
                for item in items {
                    self.scrub_prose(item, field, is_free_form);
                }
            }
            Value::Object(fields) => {
                // An event's one key is its kind. The kind `answer` is not the free-form field `answer`.
                let is_event = field == "events";
                for (name, inner) in fields {
                    // The pinned flow stays exactly as it is.
                    if name == "flow" && !is_free_form {
                        continue;
                    }
                    let opens_free_form = !is_event && FREE_FORM.contains(&name.as_str());
                    self.scrub_prose(inner, name, is_free_form || opens_free_form);
                }
            }
            _ => {}
        }
    }

    /// Replaces each value of the environment with its variable's name, and masks paths. Values that
    /// are paths come last, so that a path in the work folder is first made relative.
    fn scrub(&mut self, text: &str) -> String {
        let mut text = Masker::default().mask(text).into_owned();
        for (name, value) in self.environment.iter().filter(|(_, value)| !value.starts_with('/')) {
            if text.contains(value) {
                text = text.replace(value, &format!("${name}"));
            }
        }
        let mut text = self.without_paths(&text);
        for (name, value) in self.environment.iter().filter(|(_, value)| value.starts_with('/')) {
            text = text.replace(value, &format!("${name}"));
        }
        text
    }

    /// Makes paths in the work folder relative, and masks every other absolute path of this machine.
    fn without_paths(&mut self, text: &str) -> String {
        let mut kept = String::new();
        let mut rest = text;
        while let Some(slash) = rest.find('/') {
            kept.push_str(&rest[..slash]);
            rest = &rest[slash..];
            let starts_path = path_can_start_after(&kept);
            if starts_path && let Some(after) = self.strip_work_folder(rest) {
                kept.push('.');
                rest = after;
                continue;
            }
            let (path, after) =
                rest.split_at(rest.find(|c| !is_path_char(c)).unwrap_or(rest.len()));
            if starts_path && self.is_local_path(path) {
                kept.push_str("<path>");
            } else {
                kept.push_str(path);
            }
            rest = after;
        }
        kept + rest
    }

    /// What follows the work folder's path, if `text` starts with that. `text` starts with a slash.
    fn strip_work_folder<'t>(&self, text: &'t str) -> Option<&'t str> {
        // A `file:///` URL has more slashes than the path in it.
        let last_slash = leading_slashes(text) - 1;
        let after = text[last_slash..].strip_prefix(self.work_folder?.as_str())?;
        let is_longer_name = after.starts_with(|c: char| c != '/' && c != '.' && is_path_char(c));
        if is_longer_name { None } else { Some(after) }
    }

    /// Whether this machine has the top-level folder that `path` starts with.
    fn is_local_path(&mut self, path: &str) -> bool {
        let slashes = leading_slashes(path);
        let name = path[slashes..].split('/').next().unwrap_or_default().trim_end_matches('.');
        // Exactly two slashes start the host of a URL.
        if slashes == 2 || name.is_empty() {
            return false;
        }
        let exists = || self.host.work_folders.open(Utf8Path::new(&format!("/{name}"))).is_ok();
        *self.roots.entry(name.to_owned()).or_insert_with(exists)
    }
}

/// Whether `c` can be part of a path that stands in prose.
fn is_path_char(c: char) -> bool {
    !c.is_whitespace() && !c.is_control() && !"\"'`<>()[]{}|,;:=".contains(c)
}

fn leading_slashes(text: &str) -> usize {
    text.len() - text.trim_start_matches('/').len()
}

/// Whether a slash after `text` starts a path: at the start of a word, or after a short option such
/// as `-I`, or after the end of a colour code such as `31m`.
fn path_can_start_after(text: &str) -> bool {
    let word = text.rsplit(|c| !is_path_char(c)).next().unwrap_or_default();
    word.is_empty()
        || (word.len() <= 3 && word.starts_with(|c: char| c == '-' || c.is_ascii_digit()))
}

/// `command` with the value of each `NAME=value` masked, quoted or not.
fn without_assignments(command: &str) -> String {
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let mut kept = String::new();
    let mut rest = command;
    while let Some((before, after)) = rest.split_once('=') {
        kept.push_str(before);
        kept.push('=');
        rest = after;
        let (before_name, name) = before.split_at(before.trim_end_matches(is_name_char).len());
        // An option such as `--color=never` is no assignment.
        if name.is_empty() || name.starts_with('-') {
            continue;
        }
        // In a list of arguments the quote opens before the name.
        let open_quote = if before_name.ends_with('\'') { Some('\'') } else { None };
        kept.push('…');
        rest = after_shell_word(after, open_quote);
    }
    kept + rest
}

/// `text` from its first white space that is outside quotes.
fn after_shell_word(text: &str, mut open_quote: Option<char>) -> &str {
    for (index, c) in text.char_indices() {
        match open_quote {
            Some(quote) if c == quote => open_quote = None,
            Some(_) => {}
            None if c == '"' || c == '\'' => open_quote = Some(c),
            None if c.is_whitespace() => return &text[index..],
            None => {}
        }
    }
    ""
}
