//! Worktrees and landing, on real git.

mod checkouts;
mod faults;
mod merges;
mod repairs;
mod worktrees;

use serde_json::Value;

use crate::project::{Project, Ran, has, id};
use crate::repository::repository;

/// A scripted agent whose work is the shell line in `$WORK`. With `ask`, it asks for an exception and grants it.
const AGENT: &str = r#"
echo "$COUNTERSIGN_WORKTREE $activity" >> "$NOTES/calls"
claim='"summary":"Did it","criteria":[{"id":"c1","evidence":"Saw it","result":"met"}]'
[ ! -e "$NOTES/ask" ] || claim="$claim"',"exceptions":[{"about":"tests/check.sh","reason":"The goal"}]'
[ ! -e "$NOTES/ask" ] || ruling=',"rulings":[{"about":"x1","granted":true,"reason":"It is the goal"}]'
case $activity in
execute) eval "$WORK" >&2; echo "{\"outcome\":\"done\",$claim}";;
repair) eval "$WORK" >&2; echo "{\"outcome\":\"changed\",\"reproduced\":\"Saw it\",$claim}";;
review) echo '{"verdict":"pass","summary":"It holds"'"$ruling"'}';;
decide) echo '{"decision":"finish_incomplete","reason":"Nothing is new"}';;
*) echo '{"summary":"Done"}';;
esac
"#;

/// `fire` and `fuel` each pass alone. A test can act during a check through `during-check`.
const CHECK: &str = r#"
echo "$COUNTERSIGN_WORKTREE check" >> "$NOTES/calls"
[ ! -e "$NOTES/during-check" ] || . "$NOTES/during-check"
[ ! -e fire ] || [ ! -e fuel ]
"#;

repository! {
    /// A repository on `main`, whose worktrees go in `../trees`.
    struct Repository
}

impl Repository {
    fn new() -> Self {
        Self::with_worktree_settings("")
    }

    fn with_worktree_settings(settings: &str) -> Self {
        let project = Project::empty();
        let notes = project.notes();
        let start = format!("mode = \"autonomous\"\n[checks.tests]\nrun = \"sh {notes}/check.sh\"");
        project.configure_worktrees(&start, AGENT, settings);
        project.write("../check.sh", format!("NOTES={notes}{CHECK}"));
        project.write(".gitignore", ".env\n*.local\n");
        project.write("list.txt", "1\n2\n3\n4\n5\n6\n7\n8\n9\n");
        project.write("other.txt", "other\n");
        project.commit_all();
        Self(project)
    }

    /// A command in which the scripted agent's work is `work`.
    fn working(&self, work: &str, arguments: &str) -> Ran {
        self.command(&format!("--json {arguments}")).env("WORK", work).output().unwrap().into()
    }

    /// The id of a complete run that was started with `options`.
    #[track_caller]
    fn finished(&self, options: &str, work: &str) -> String {
        let start = format!("run fix --goal 'Change the list' --criterion Changed {options}");
        id(&self.working(work, &start).exits(0).json()).to_owned()
    }

    #[track_caller]
    fn in_worktree(&self, work: &str) -> String {
        self.finished("--worktree", work)
    }

    fn folder_of(&self, run: &str) -> String {
        self.status(run)["worktree"]["folder"].as_str().unwrap().to_owned()
    }

    /// Makes a commit of the user's on the branch that is checked out.
    fn commit(&self, work: &str) {
        self.sh(&format!("{work}; git add -A; git commit -qm Theirs"));
    }

    fn tip(&self) -> String {
        self.sh("git rev-parse main")
    }

    /// A file on `main`, with spaces for its line ends.
    fn on_main(&self, path: &str) -> String {
        self.sh(&format!("git show main:{path}")).trim().replace('\n', " ")
    }

    fn subjects(&self) -> String {
        self.sh("git log --topo-order --format=%s main").trim().replace('\n', ", ")
    }

    fn uncommitted(&self) -> String {
        self.sh("git status --short")
    }

    fn worktree_count(&self) -> usize {
        self.sh("git worktree list").lines().count() - 1
    }

    #[track_caller]
    fn lands(&self, arguments: &str) -> Value {
        let landed = self.json(&format!("land {arguments}"));
        assert_eq!(landed["land"], "landed");
        landed
    }

    /// Lands a run whose merge must go back to it, and gives what is printed.
    #[track_caller]
    fn returns(&self, run: &str) -> String {
        let before = self.tip();
        let text = self.run(&format!("land {run} --no-repair")).exits(4).out;
        assert_eq!(self.tip(), before);
        self.is_sound(run);
        text
    }

    /// A landing that must be refused with these words, and leave `main` where it is.
    #[track_caller]
    fn does_not_land(&self, arguments: &str, code: &str, parts: &[&str]) {
        let before = self.tip();
        let error = self.refused(&format!("land {arguments}"), code);
        for part in parts {
            has(&format!("{} {}", error["message"], error["hint"]), part);
        }
        assert_eq!(self.tip(), before);
    }

    fn script(&self, path: &str, text: &str) {
        self.write(path, format!("#!/bin/sh\n{text}\n"));
        self.sh(&format!("chmod +x {path}"));
    }
}

/// A shell line that replaces the line `old` of the list.
fn set(old: &str, new: &str) -> String {
    format!("sed 's/^{old}$/{new}/' list.txt > new; mv new list.txt")
}
