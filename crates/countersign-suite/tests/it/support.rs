use std::collections::BTreeMap;

use countersign_contract::Globs;
use countersign_suite::{Change, CheckRun, Edit, Layout, Reading, Report, Request};
use serde_json::json;

pub type Tree = BTreeMap<String, String>;

pub fn tree(files: &[(&str, &str)]) -> Tree {
    files.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())).collect()
}

pub fn shell(line: &str) -> Vec<String> {
    ["sh", "-c", line].map(String::from).into()
}

pub fn layout(command: &str, files: &Tree) -> Layout {
    Layout::new(&[&shell(command)], &Globs::default(), files)
}

/// Reads one report of a runner.
pub fn read(runner: &str, text: &str) -> Reading {
    Request::default()
        .read(&[Report::Requested { name: format!("{runner}-1"), bytes: text.into() }])
}

/// A run with the tests in `lines`, each `suite|name|outcome`. `suite|broken` could not be loaded.
pub fn run<Line: AsRef<str>>(lines: &[Line]) -> CheckRun {
    let mut report = String::new();
    for line in lines {
        let value = match line.as_ref().split('|').collect::<Vec<_>>()[..] {
            [suite, name, outcome] => json!({"test": [suite, name, outcome, ""]}),
            [suite, "broken"] => json!({"broken": [suite, ""]}),
            _ => panic!("not a result"),
        };
        report += &format!("{value}\n");
    }
    let reading = read("pytest", &format!("{report}{}\n", json!({"end": lines.len()})));
    CheckRun { exited_ok: !reading.results().unwrap().has_failure(), reading }
}

/// A change to a project. Empty text deletes a file.
pub struct Work {
    pub layout: Layout,
    pub starting: Tree,
    pub current: Tree,
    pub changed: Vec<String>,
}

impl Work {
    pub fn new(command: &str, files: &[(&str, &str)], edits: &[(&str, &str)]) -> Self {
        let starting = tree(files);
        let mut current = starting.clone();
        current.extend(tree(edits));
        current.retain(|_, text| !text.is_empty());
        let changed: Vec<String> = tree(edits).into_keys().collect();
        let mut layout = layout(command, &starting);
        layout.consider(&changed, &starting, &current);
        Self { layout, starting, current, changed }
    }

    pub fn edits(&self) -> Vec<Edit> {
        self.layout.replay(&self.changed, &self.starting, &self.current).edits
    }

    pub fn replayed(&self) -> Tree {
        self.apply(self.edits())
    }

    pub fn old_code(&self) -> Tree {
        self.apply(self.layout.old_code(&self.changed, &self.starting, &self.current))
    }

    fn apply(&self, edits: Vec<Edit>) -> Tree {
        let mut files = self.current.clone();
        for Edit { path, change } in edits {
            match change {
                Change::Restore => files.insert(path.clone(), self.starting[&path].clone()),
                Change::Remove => files.remove(&path),
                Change::Write(bytes) => files.insert(path, String::from_utf8(bytes).unwrap()),
            };
        }
        files
    }
}

pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
