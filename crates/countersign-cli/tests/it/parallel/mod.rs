//! Plans that run in parallel, on real git.

mod items;
mod seeded;
mod stopping;

use serde_json::Value;

use crate::project::{Project, Ran, at, id};
use crate::repository::repository;

/// A scripted agent. It knows its item by its run's name, in which the parent is `plan`. By default
/// an item writes a file of its own. A test defines `execute_ITEM`, `repair_ITEM` or `review_ITEM`.
const AGENT: &str = r#"
item=${COUNTERSIGN_RUN%%-*}
echo "$item $activity" >> "$NOTES/calls"
cat > "$NOTES/prompt-$item-$activity"
blocked() { echo '{"outcome":"blocked","reason":"It cannot be done"}' >&3; exit; }
wait_for() { n=0; until [ -e "$NOTES/$1" ]; do n=$((n + 1)); [ $n -lt 2400 ] || exit 1; sleep 0.05; done; }
meet() { touch "$NOTES/$item-is-here"; for other; do wait_for "$other-is-here"; done; }
append() { grep -qx "$item" "$1" || echo "$item" >> "$1"; }
execute() { echo "$item" > "$item.txt"; }
repair() { for list in list*; do grep -v '^[<=>]\{7\}' "$list" > "$NOTES/$item"; cat "$NOTES/$item" > "$list"; done; }
review() { :; }
decide() { :; }
. "$NOTES/items.sh"
if command -v "${activity}_$item" > /dev/null; then "${activity}_$item"; else "$activity"; fi 3>&1 >&2
claim='"summary":"Did '$item'","criteria":[{"id":"'${criterion:-c1}'","evidence":"Saw it","result":"met"}]'$asks
case $activity in
execute) echo "{\"outcome\":\"done\",$claim}";;
repair) echo "{\"outcome\":\"changed\",\"reproduced\":\"Saw it\",$claim}";;
review) echo "${verdict:-{\"verdict\":\"pass\",\"summary\":\"It holds\"$rulings\}}";;
decide) echo '{"decision":"finish_incomplete","reason":"Nothing is new"}';;
esac
"#;

/// `fire` and `fuel` each pass alone, and no conflict may be left in a list.
const CHECK: &str = "[ ! -e fire ] || [ ! -e fuel ] || exit 1\n! grep -q '^<<<<<<<' list*\n";

repository! {
    /// A repository on `main` with a plan, whose worktrees go in `../trees`.
    struct Repository
}

impl Repository {
    fn new(items: &str, behaviour: &str) -> Self {
        Self::configured("", items, behaviour)
    }

    fn configured(settings: &str, items: &str, behaviour: &str) -> Self {
        let repository = Self(Project::empty());
        let start = format!("{settings}\n[checks.tests]\nrun = \"sh tests/check.sh\"");
        repository.configure_worktrees(&start, AGENT, "");
        repository.write("../items.sh", behaviour);
        repository.write("tasks.md", format!("# Plan\n\n{items}"));
        repository.write("tests/check.sh", CHECK);
        for list in ["list", "list2", "LICENSE"] {
            repository.write(list, "start\n");
        }
        repository.commit_all();
        repository
    }

    fn run_plan(&self, options: &str) -> Ran {
        self.run(&format!("--json run --plan tasks.md {options}"))
    }

    /// The calls on agents so far, in order, such as `t1 execute`.
    fn all_calls(&self) -> Vec<String> {
        self.read("../calls").lines().map(str::to_owned).collect()
    }

    fn decide(&self, run: &str, option: &str) {
        let view = self.json(&format!("next {run}"));
        self.text(&format!("decide {option} {} --reason Agreed", at(&view)));
    }

    fn branch_of(&self, run: &str) -> String {
        self.status(run)["worktree"]["branch"].as_str().unwrap().to_owned()
    }

    /// The items that have a commit on the run's branch, oldest first.
    fn commits_of(&self, run: &str) -> Vec<String> {
        let log = self.sh(&format!("git log --reverse --format=%s main..{}", self.branch_of(run)));
        log.lines().map(|line| line.split(':').next().unwrap().to_owned()).collect()
    }

    /// The records of a run and of its children keep every promise.
    #[track_caller]
    fn is_sound(&self, view: &Value) {
        let children = view["items"].as_array().unwrap().iter().filter_map(|it| it["run"].as_str());
        for run in children.chain([id(view)]) {
            self.0.is_sound(run);
        }
    }
}

/// Each item with its stage, such as `T1 landed`.
fn stages(view: &Value) -> String {
    let word = |value: &Value| value.as_str().unwrap().to_owned();
    let items = view["items"].as_array().unwrap().iter();
    let all: Vec<_> =
        items.map(|it| format!("{} {}", word(&it["id"]), word(&it["stage"]))).collect();
    all.join(", ")
}

fn child<'a>(view: &'a Value, item: &str) -> &'a str {
    let mut items = view["items"].as_array().unwrap().iter();
    items.find(|it| it["id"] == item).unwrap()["run"].as_str().unwrap()
}
