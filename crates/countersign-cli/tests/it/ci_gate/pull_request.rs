//! A repository in which scripted agents work on branches, and a CI job that has only a clone of it.

use crate::project::*;
use crate::repository::repository;

pub const GATE: &str = "--bundle --base origin/main --require complete";

const CONFIGURATION: &str = "mode = \"autonomous\"\nprotected = [\"LICENSE\"]\n";
const TESTS: &str = "[checks.tests]\nrun = \"LEVEL=2 sh tests/check.sh\"\n";
/// Each of two changes can pass alone, and fail with the other.
const CHECK: &str = "test \"$(grep -c heavy list.txt)\" -lt 2\n";

repository! {
    /// A repository on `main`, with a list to change and a check of it.
    pub struct Repository
}

impl Repository {
    pub fn new() -> Self {
        let project = Project::configured(&format!("{CONFIGURATION}{TESTS}{AGENTS}"));
        project.write("list.txt", "one\ntwo\nthree\nfour\nfive\nsix\n");
        project.write("tests/check.sh", CHECK);
        project.write("LICENSE", "Free\n");
        project.commit_all();
        Self(project)
    }

    /// Has a scripted executor do `work` in a run that must complete.
    #[track_caller]
    pub fn run_with(&self, work: &str, options: &str) {
        self.write("../changes.sh", format!("on_execute() {{ {work}; say_done; }}"));
        self.text(&format!("run handoff {TASK} {options}"));
    }

    pub fn export_and_commit(&self) {
        self.sh("countersign export --bundle; git add -A; git commit -qm Work");
    }

    /// A branch from `main` with one complete run and its bundle.
    #[track_caller]
    pub fn branch(&self, name: &str, work: &str) {
        self.sh(&format!("git switch -qc {name} main"));
        self.run_with(work, "");
        self.export_and_commit();
    }

    /// Commits `change` on `main`, and rebases the branch on that.
    pub fn rebase_over(&self, change: &str) {
        self.sh(&format!(
            "git switch -q main; {change}; git add -A; git commit -qm Other; git switch -q -; git rebase -q main"
        ));
    }

    /// Runs `script` in a fresh clone of the branch, which has no store and no commit that was rebased away.
    pub fn in_clone(&self, options: &str, script: &str) -> Ran {
        self.sh(&format!("rm -rf ../ci; git clone -q --no-local {options} . ../ci"));
        Ran::from(self.shell(&format!("cd ../ci && {script}")).output().unwrap())
    }

    /// The kinds of failure that the gate finds in a fresh clone, and all that it says of them.
    pub fn gate(&self, options: &str) -> (Vec<String>, String) {
        let ran = self.in_clone("", &format!("countersign verify --json {GATE} {options}"));
        let found = ran.json();
        let failures = found["failures"].as_array().unwrap_or_else(|| panic!("{found}"));
        ran.exits(if failures.is_empty() { 0 } else { 1 });
        let kinds = failures.iter().map(|one| one["kind"].as_str().unwrap().to_owned());
        (kinds.collect(), found["failures"].to_string())
    }

    #[track_caller]
    pub fn passes(&self, options: &str) {
        assert_eq!(self.gate(options).1, "[]");
    }

    #[track_caller]
    pub fn fails(&self, options: &str, kind: &str, about: &str) {
        let (kinds, said) = self.gate(options);
        assert!(kinds.iter().any(|found| found == kind), "no `{kind}` in {said}");
        has(&said, about);
    }
}

/// A line for the shell that replaces `old` in `file`.
pub fn replace(file: &str, old: &str, new: &str) -> String {
    format!("sed 's/{old}/{new}/' {file} > ../edited; cat ../edited > {file}")
}

pub fn edit(old: &str, new: &str) -> String {
    replace("list.txt", old, new)
}
