//! beads, Ralph and Backlog.md.

use countersign_contract::{Limits, Refusal};
use countersign_import::{ImportOptions, ImportedPlan};
use serde_json::{Value, json};

use crate::{assert_has, context, ids, outline, parse, plan, refusal, step};

fn lines(issues: &[Value]) -> String {
    issues.iter().map(|issue| format!("{issue}\n")).collect()
}

fn link(kind: &str, target: &str) -> Value {
    json!({"depends_on_id": target, "type": kind})
}

fn issues() -> String {
    lines(&[
        json!({"_schema": "beads-jsonl/1"}),
        json!({"id": "x-e", "title": "Export", "description": "For audits.", "priority": 1,
               "acceptance_criteria": "All of it", "dependencies": [link("blocks", "x-s")]}),
        json!({"id": "x-e.1", "title": "Quote", "priority": 2, "description": "a\n  b", "design": "A table",
               "notes": "Mind CRLF", "acceptance_criteria": "Commas survive", "labels": ["csv"],
               "comments": [{"author": "bot", "text": "And quotes"}], "created_at": "2026-01-01",
               "dependencies": [link("parent-child", "x-e"), link("blocks", "x-old"), link("related", "x-u")]}),
        json!({"id": "x-s", "title": "Schema", "priority": 3, "dependencies": [link("blocks", "y-1")]}),
        json!({"id": "x-u", "title": "Urgent", "status": "in_progress"}),
        json!({"id": "x-old", "title": "Old", "status": "closed"}),
        json!({"id": "x-t", "title": "Gone", "status": "tombstone"}),
        json!({"id": "x-m", "title": "Hello", "issue_type": "message"}),
        json!({"_type": "memory", "key": "k", "value": "v"}),
    ])
}

#[test]
fn open_issues_come_by_priority_with_children_before_their_parent() {
    let plan = plan(&issues());
    assert_eq!(
        outline(&plan),
        ["x-u=Urgent", "x-s=Schema", "x-e.1<x-s=Quote", "x-e<x-e.1<x-s=Export"]
    );
    assert_eq!(step(&plan, "x-e.1").expected, "Commas survive");
    assert_has(
        context(&plan, "x-e.1"),
        &[
            "Part of x-e: Export\n\nFor audits.",
            "All of it",
            "a\n  b",
            "Design: A table",
            "Notes: Mind CRLF",
            "Comment by bot: And quotes",
            "related: x-u",
            "labels: csv",
            "priority: 2",
        ],
    );
    let notes = plan.notes.join("\n");
    assert_has(
        &notes,
        &[
            "`x-old` is closed",
            "`x-t` is deleted",
            "`x-m` is of the type",
            "line 9.",
            "`created_at`",
            "without `y-1`",
        ],
    );
    assert!(!notes.contains("`x-e.1` will run without"), "{notes}");
}

#[test]
fn a_selected_parent_brings_its_children_and_a_closed_issue_is_a_claim() {
    let plan = parse(&issues(), &["x-e", "x-old"], None).unwrap();
    assert_eq!(outline(&plan), ["+x-old=Old", "x-e.1<x-old=Quote", "x-e<x-e.1=Export"]);
}

#[test]
fn a_stated_dependency_overrules_an_implied_one() {
    let links = [link("parent-child", "a"), link("blocks", "a")];
    let plan = plan(&lines(&[
        json!({"id": "b", "title": "Child", "dependencies": links}),
        json!({"id": "a", "title": "Parent"}),
    ]));
    assert_eq!(outline(&plan), ["a=Parent", "b<a=Child"]);
    assert_has(&plan.notes.join("\n"), &["overrule"]);
}

#[test]
fn a_faulty_issue_is_refused_by_its_line() {
    let first = "{\"id\": \"a\", \"title\": \"A\"}\n\n";
    assert_has(&refusal(&format!("{first}<<<<<<< HEAD")), &["line 3", "not valid JSON"]);
    assert_has(&refusal(&format!("{first}{{\"id\": \"b\"}}")), &["line 3", "no title"]);
    let own_parent = json!({"id": "a", "title": "A", "dependencies": [link("parent-child", "a")]});
    assert_has(&refusal(&own_parent.to_string()), &["cycle of parents above `a`"]);
}

#[test]
fn stories_come_by_priority_with_their_criteria() {
    let mut file = json!({"project": "Shop", "branchName": "ralph/cart", "description": "A cart", "userStories": [
        {"id": "US-2", "title": "Show", "description": "To see it", "acceptanceCriteria": ["A list", "A sum"],
         "priority": 10, "passes": false, "notes": "Reuse the table", "dependsOn": ["US-1"]},
        {"id": "US-1", "title": "Store", "priority": 2, "passes": true, "notes": ""},
        {"id": "US-3", "title": "Empty", "priority": 3},
    ]});
    let plan = plan(&file.to_string());
    assert_eq!(outline(&plan), ["+US-1=Store", "US-3=Empty", "US-2<US-1=Show"]);
    let show = step(&plan, "US-2");
    assert_eq!(
        (&*show.expected, show.purpose.as_deref()),
        ("- A list\n- A sum", Some("To see it"))
    );
    assert_eq!(context(&plan, "US-2"), "notes: Reuse the table");
    assert_eq!(plan.title.as_deref(), Some("A cart"));
    assert_eq!(plan.details.background.as_deref(), Some("Project: Shop\n\nA cart"));
    assert_has(&plan.notes.join("\n"), &["`ralph/cart`", "priorities"]);
    file["userStories"][1]["passes"] = json!("false");
    assert_has(&refusal(&file.to_string()), &["userStories[1].passes"]);
}

const TASK: &str = "\
---
id: APP-2.01
title: >-
  Quote: commas
  and quotes
status: To Do
assignee: @someone
created_date: '2026-01-01'
labels: [csv, export]
dependencies:
  - task-10
parent_task_id: task-2
---

## Description

<!-- SECTION:DESCRIPTION:BEGIN -->
```sh
## Acceptance Criteria
```
<!-- SECTION:DESCRIPTION:END -->

## Acceptance Criteria
<!-- AC:BEGIN -->
- [ ] #1 Commas survive
- [x] #2 Quotes survive
<!-- AC:END -->

## Definition of Done
- [ ] #1 Lint passes
";

#[test]
fn a_task_file_is_one_step() {
    let read = plan(TASK);
    assert_eq!(outline(&read), ["APP-2.01=Quote: commas and quotes"]);
    assert_eq!(read.title.as_deref(), Some("Quote: commas and quotes"));
    assert_eq!(read.steps[0].expected, "- #1 Commas survive\n- #2 Quotes survive");
    assert_eq!(
        context(&read, "APP-2.01"),
        "## Description\n\n```sh\n## Acceptance Criteria\n```\n\n## Definition of Done\n- [ ] #1 Lint passes\n\n\
         Criteria that are ticked, which is only a claim: #2\n\nlabels:\n- csv\n- export"
    );
    assert_has(&read.notes.join("\n"), &["without `task-10`", "parents are not in the plan"]);
    assert_eq!(plan(&format!("\u{feff}{}", TASK.replace('\n', "\r\n"))), read);
    assert_eq!(plan(&TASK.replace("To Do", "Done")).ticked.len(), 1);
    assert_has(&refusal(&TASK.replace("To Do", "To: Do")), &["line 6", "not valid YAML"]);
    assert_eq!(ids(&plan("---\nid: a\ntitle: A\nstatus: new\n---\n- [ ] One\n- [ ] Two")), "s1 s2");
}

fn folder(texts: &[&str]) -> Result<ImportedPlan, Refusal> {
    let files: Vec<_> = texts
        .iter()
        .zip(1..)
        .map(|(text, n)| (format!("{n}.md"), text.as_bytes().to_vec()))
        .collect();
    ImportedPlan::parse_folder(&files, "tasks", &ImportOptions::default(), &Limits::default())
}

#[test]
fn a_folder_gives_its_open_tasks() {
    let task = |id: &str, status: &str, more: &str| {
        format!(
            "---\nid: APP-{id}\ntitle: Do\nstatus: {status}\ncreated_date: 2026-01-01\n{more}\n---\nText {id}"
        )
    };
    let plan = folder(&[
        &task("10", "To Do", ""),
        &task("11", "In Progress", "priority: high"),
        &task("12", "To Do", "ordinal: 5"),
        &task("1", "Done", ""),
        &task("2", "To Do", ""),
        &task("9", "To Do", ""),
        TASK,
        "# Read me",
    ])
    .unwrap();
    assert_eq!(ids(&plan), "APP-11 APP-12 APP-10 APP-2.01 APP-2 APP-9");
    assert_eq!(step(&plan, "APP-2.01").depends_on, ["APP-10"]);
    assert_has(context(&plan, "APP-2.01"), &["Part of APP-2: Do\n\nText 2"]);
    assert_has(&plan.notes.join("\n"), &["`APP-1` is done", "not tasks were left out: `8.md`"]);
    assert_has(&folder(&["- [ ] One"]).unwrap_err().message, &["no task file"]);
}
