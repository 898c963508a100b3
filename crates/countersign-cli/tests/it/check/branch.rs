//! A repository whose `main` has some files, and whose branch an agent has worked on.

use serde_json::Value;

use crate::project::{Project, Ran};

pub struct Branch(pub Project);

impl Branch {
    pub fn of(files: &[(&str, &str)]) -> Self {
        let branch = Self(Project::empty());
        branch.write(files);
        branch.sh(
            "git init -q -b main && git add -A && git commit -qm start && git checkout -qb work",
        );
        branch
    }

    pub fn write(&self, files: &[(&str, &str)]) -> &Self {
        for (path, text) in files {
            self.0.write(path, text);
        }
        self
    }

    /// A shell line that has its own scratch space and cargo build folder.
    pub fn shell(&self, line: &str) -> std::process::Command {
        let mut command = self.0.shell(line);
        command.env("COUNTERSIGN_SCRATCH", self.0.path("../scratch space"));
        command.env_remove("CARGO_TARGET_DIR").env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn try_sh(&self, line: &str) -> Ran {
        self.shell(line).output().unwrap().into()
    }

    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.try_sh(line).exits(0).out
    }

    /// What `check --base main` prints.
    #[track_caller]
    pub fn text(&self, status: i32) -> String {
        self.try_sh("countersign check --base main").exits(status).out
    }

    #[track_caller]
    pub fn json(&self, status: i32) -> Value {
        self.try_sh("countersign check --base main --json").exits(status).json()
    }

    /// Each exception that the branch would need, as its kind and what it is about.
    #[track_caller]
    pub fn exceptions(&self) -> Vec<String> {
        let checkup = self.json(1);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let exceptions = checkup["exceptions"].as_array().unwrap().iter();
        exceptions.map(|it| format!("{} {}", text(&it["kind"]), text(&it["about"]))).collect()
    }
}
