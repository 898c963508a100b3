//! `init --mcp`: writing a client's settings, and telling what became of each file.

use std::env;
use std::fmt::Write as _;
use std::path::Path;

use countersign::agents::Preset;
use countersign::{Config, Utf8Path};
use serde::Serialize;
use serde_json::Value;

use super::clients::{PROGRAM, launched_by_the_server, left_to_the_user, settings_files};
use super::settings::{self, Addition, Content, Merged};
use crate::output::line;

/// A client's settings in the project, after they were merged.
#[derive(Debug, Serialize)]
pub struct Connection {
    files: Vec<File>,
    /// What is left for the user to do.
    next: &'static str,
    #[serde(skip)]
    has_reviewer: bool,
}

#[derive(Debug, Serialize)]
struct File {
    path: &'static str,
    #[serde(flatten)]
    merged: Merged,
    #[serde(skip)]
    purpose: &'static str,
    /// For a file that was left, what to add by hand.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    needs: Vec<String>,
}

impl Connection {
    /// Merges what `client` needs into its settings in `folder`. One file's fault does not stop the others.
    pub fn make(client: Preset, folder: &Utf8Path, config: &Config) -> Self {
        let launched = launched_by_the_server(config);
        let mut files = Vec::new();
        for file in settings_files(client, folder) {
            let needs = |settings: &Value| (file.needs)(settings, &launched);
            let merged = settings::merge(folder, file.path, &needs);
            let needs = match merged {
                Merged::Left { .. } => needs(&Value::Null).iter().map(in_words).collect(),
                _ => Vec::new(),
            };
            files.push(File { path: file.path, merged, purpose: file.purpose, needs });
        }
        let has_reviewer = config.agents.reviewer.is_some();
        Self { files, next: left_to_the_user(client), has_reviewer }
    }

    /// Whether every file has what it needs.
    pub fn is_whole(&self) -> bool {
        self.files.iter().all(|file| !matches!(file.merged, Merged::Left { .. }))
    }

    pub fn summary(&self) -> String {
        let mut text = String::new();
        for File { path, merged, purpose, needs } in &self.files {
            _ = match merged {
                Merged::Created => writeln!(text, "Wrote {path}, with {purpose}."),
                Merged::Updated => writeln!(text, "Added to {path}, which now has {purpose}."),
                Merged::Unchanged => writeln!(text, "{path} needs no change."),
                Merged::Left { reason } => writeln!(
                    text,
                    "! {path} was left as it is, since {}.\n  Mend that and run this again, or add by hand:",
                    line(reason, 400)
                ),
            };
            for need in needs {
                _ = writeln!(text, "    {need}");
            }
        }
        if !self.has_reviewer {
            text.push_str("No reviewer is set, so subagents will review. To have one launched, set [agents.reviewer] and run this again.\n");
        }
        if !is_on_the_path() {
            _ = writeln!(
                text,
                "! The client starts `{PROGRAM}` by name, so install it on your PATH."
            );
        }
        if self.is_whole() {
            _ = writeln!(
                text,
                "{} Then ask:\n  Use Countersign to ..., and follow its directives.",
                self.next
            );
        }
        text
    }
}

/// Whether the client will find the command. `npx` and `uvx` put it on the `PATH` for one launch only.
fn is_on_the_path() -> bool {
    const CACHES_OF_LAUNCHERS: [&str; 2] = ["_npx", "archive-v0"];
    let is_cache = |folder: &Path| {
        folder.iter().any(|part| CACHES_OF_LAUNCHERS.iter().any(|cache| part == *cache))
    };
    let path = env::var_os("PATH").unwrap_or_default();
    let name = format!("{PROGRAM}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&path).any(|folder| folder.join(&name).is_file() && !is_cache(&folder))
}

fn in_words(addition: &Addition) -> String {
    match &addition.content {
        Content::Value(value) => format!("{} = {value}", addition.place()),
        Content::Item(item) => format!("{item} in the list {}", addition.place()),
    }
}
