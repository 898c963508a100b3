//! Takes out of a record what belongs to the machine that made it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use camino::Utf8Path;
use countersign_machine::{Change, CommandLine, Config, Event};
use serde_json::Value;

use crate::host::Host;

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
    "excerpt",
    "expected",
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
                    pins.work_folder = pins.work_folder.take().map(|_| ".".into());
                    self.redact_config(Arc::make_mut(&mut pins.config));
                }
                Event::Repinned { config, .. } => self.redact_config(Arc::make_mut(config)),
                Event::Handover(handover) => Arc::make_mut(handover).work_folder = None,
                Event::Claimed(claim) => claim.holder = None,
                Event::Check(check) => {
                    let check = Arc::make_mut(check);
                    check.output = None;
                    check.excerpt.retain(|_| self.keeps_output);
                }
                _ => {}
            }
        }
        let mut value = serde_json::to_value(change)?;
        self.walk(&mut value, "", false);
        Ok(value)
    }

    /// A reader needs to see what the checks were. Nothing else that the owner runs is their concern.
    fn redact_config(&mut self, config: &mut Config) {
        let agents = &mut config.agents;
        for agent in [
            &mut agents.executor,
            &mut agents.reviewer,
            &mut agents.planner,
            &mut agents.coordinator,
        ]
        .into_iter()
        .flatten()
        {
            agent.run = LEFT_OUT.into();
        }
        config.notify = None;
        for command in config.checks.values_mut().filter_map(|check| check.run.as_mut()) {
            *command = CommandLine::Shell(self.scrub(&without_assignments(&command.to_string())));
        }
    }

    fn walk(&mut self, value: &mut Value, field: &str, is_free_form: bool) {
        match value {
            Value::String(text) if is_free_form || PROSE.contains(&field) => {
                *text = self.scrub(text)
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.walk(item, field, is_free_form))
            }
            Value::Object(fields) => {
                let is_event = field == "events";
                for (name, inner) in
                    fields.iter_mut().filter(|(name, _)| is_free_form || *name != "flow")
                {
                    self.walk(
                        inner,
                        name,
                        is_free_form || (!is_event && FREE_FORM.contains(&name.as_str())),
                    );
                }
            }
            _ => {}
        }
    }

    fn scrub(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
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
        let is_in_path =
            |c: char| !c.is_whitespace() && !c.is_control() && !"\"'`<>()[]{}|,;:=".contains(c);
        let (mut kept, mut rest) = (String::new(), text);
        while let Some(at) = rest.find('/') {
            kept.push_str(&rest[..at]);
            let tail = &rest[at..];
            let length = tail.find(|c| !is_in_path(c)).unwrap_or(tail.len());
            // After an option such as `-I`, or a colour code, a path starts too.
            let word = kept.rsplit(|c| !is_in_path(c)).next().unwrap_or_default();
            let starts_path = word.is_empty()
                || (word.len() <= 3 && word.starts_with(|c: char| c == '-' || c.is_ascii_digit()));
            let slashes = tail.len() - tail.trim_start_matches('/').len();
            let inside = self
                .work_folder
                .and_then(|folder| tail[slashes - 1..].strip_prefix(folder.as_str()));
            let inside = inside.filter(|after| {
                starts_path && !after.starts_with(|c: char| c != '/' && c != '.' && is_in_path(c))
            });
            rest = match inside {
                Some(after) => {
                    kept.push('.');
                    after
                }
                None => {
                    let is_local = starts_path
                        && slashes != 2
                        && self
                            .is_root(tail[slashes..length].split('/').next().unwrap_or_default());
                    kept.push_str(if is_local { "<path>" } else { &tail[..length] });
                    &tail[length..]
                }
            };
        }
        kept + rest
    }

    fn is_root(&mut self, name: &str) -> bool {
        let name = name.trim_end_matches('.');
        let exists = || self.host.work_folders.open(Utf8Path::new(&format!("/{name}"))).is_ok();
        !name.is_empty() && *self.roots.entry(name.to_owned()).or_insert_with(exists)
    }
}

/// `command` with the value of each `NAME=value` masked, quoted or not.
fn without_assignments(command: &str) -> String {
    let (mut kept, mut rest) = (String::new(), command);
    while let Some((before, after)) = rest.split_once('=') {
        let name = before
            .rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-')
            .next()
            .unwrap_or_default();
        kept.extend([before, "="]);
        rest = after;
        if name.is_empty() || name.starts_with('-') {
            continue;
        }
        // In a list of arguments the quote opens before the name.
        let mut quote = before[..before.len() - name.len()].ends_with('\'').then_some('\'');
        let end = after.find(|c: char| {
            quote = if quote == Some(c) {
                None
            } else {
                quote.or(matches!(c, '"' | '\'').then_some(c))
            };
            quote.is_none() && c.is_whitespace()
        });
        kept.push('…');
        rest = &after[end.unwrap_or(after.len())..];
    }
    kept + rest
}
