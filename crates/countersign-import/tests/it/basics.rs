//! Checklists, Task Master and our own format, with ids, order, selection and limits.

use countersign_contract::{ErrorCode, Limits, Step, folder_name_fault};
use countersign_import::ImportedPlan;
use serde_json::{Value, json};

use crate::{assert_has, ids, outline, parse, plan, refusal};

const CHECKLIST: &str = "\
# Ship the exporter

## Core

Keep it small.

- [X] T001 [P] [US1] Write `export()` <!-- soon -->
  and its tests
  - in src/export.rs

  ```sh
  cargo test
  ```
  * [ ] T002 Quote commas (depends on T003)
- [ ] T003 Pick a dialect
- remember the docs
";

#[test]
fn a_checklist_gives_steps_with_their_context() {
    let plan = plan(CHECKLIST);
    assert_eq!(plan.title.as_deref(), Some("Ship the exporter"));
    assert_eq!(
        outline(&plan),
        [
            "+T001=Write `export()` and its tests",
            "T003=Pick a dialect",
            "T002<T003=Quote commas (depends on T003)"
        ]
    );
    assert_eq!(
        plan.steps[0].context.as_deref().unwrap(),
        "Section: Ship the exporter > Core\n\nKeep it small.\n\n- remember the docs\n\n\
         For this step:\n\n\
         It can be done in parallel with others. User story: US1.\n\n\
         - in src/export.rs\n\n```sh\ncargo test\n```"
    );
    assert_has(plan.steps[2].context.as_ref().unwrap(), &["Part of: T001"]);
    assert!(plan.steps.iter().all(|step| step.expected == step.action && step.covers.is_empty()));
    assert_has(
        &plan.notes.join("\n"),
        &["kept as text: line 16.", "comments were left out: line 7.", "Moved before `T002`"],
    );
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let utf16 = format!("\u{feff}{CHECKLIST}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved: [Vec<u8>; 6] = [
        CHECKLIST.replace("- [", "\u{1b}[1;32m- [").replace('\n', "\u{1b}[0m\n").into(),
        CHECKLIST.replace('\n', "\r\n").into(),
        CHECKLIST.replace('\n', "\r").into(),
        // Spaces at the end of a line of code are a part of that code.
        CHECKLIST
            .replace('\n', "  \n")
            .replace("sh  \n  cargo test  \n", "sh\n  cargo test\n")
            .into(),
        format!("\u{feff}{}", CHECKLIST.trim_end()).into(),
        utf16,
    ];
    for bytes in saved {
        let read = ImportedPlan::parse(bytes, "TASKS.MD", &Default::default(), &Limits::default());
        assert_eq!(read.unwrap(), plan(CHECKLIST));
    }
}

#[test]
fn a_box_counts_however_it_is_typed() {
    for start in [
        "- [ ] ",
        "* [ ] ",
        "+ [ ] ",
        "1. [ ] ",
        "7) [ ] ",
        "-[ ] ",
        "- [] ",
        "- [  ] ",
        "- [ ]",
        "[ ] ",
        "• [ ] ",
        "– [ ] ",
        "-\u{a0}[\u{a0}]\u{a0}",
        "        - [ ] ",
        "\t- [ ] ",
        "> - [ ] ",
        "- \\[ \\] ",
        "### [ ] ",
        "- - [ ] ",
        "- [ ]* ",
        "☐ ",
        "- [-] ",
        "- [~] ",
    ] {
        let plan = plan(&format!("Some prose\n{start}One\n- [ ] Two\n{start}Three\n"));
        assert_eq!(outline(&plan), ["s1=One", "s2=Two", "s3=Three"], "{start:?}");
    }
    for start in ["- [x] ", "- [X]", "- [ x] ", "- [✔️] ", "☑ "] {
        assert_eq!(outline(&plan(&format!("{start}One"))), ["+s1=One"], "{start:?}");
    }
    assert_has(&plan("- [~] One").notes[0], &["`[~]` (line 1)"]);
    assert_eq!(outline(&plan("<details>\n- [ ] One\n</details>\n")), ["s1=One"]);
    assert_eq!(outline(&plan("1.1 [ ] One\n1.2 [x] Two")), ["1.1=One", "+1.2=Two"]);
}

#[test]
fn what_is_not_a_step_is_reported() {
    let plan = plan(
        "---\ntags:\n- a\n---\n- [ ] Real\n\n~~~\n- [ ] fenced\n~~~\n<!--\n- [ ] hidden\n\n-->\n\
         - [x](http://example.invalid)\n- [P] means parallel\n- [ ]\n\n| a | [ ] |\nDone: [x] this\n",
    );
    assert_eq!(outline(&plan), ["s1=Real"]);
    assert_has(
        &plan.notes.join("\n"),
        &[
            "kept as text: lines 14, 15.",
            "lines 8, 11.",
            "lines 14, 18, 19.",
            "text are not steps: line 16.",
        ],
    );
    for text in ["", "# Title\n\nJust prose.", "```\n- [ ] fenced\n```", "{\"steps\": []}"] {
        assert_has(&refusal(text), &["has no steps"]);
    }
}

#[test]
fn a_plain_list_gives_its_outermost_items() {
    let plan = plan("*Plan*\n\n1. Read it\n   - slowly\n1. Write it\n\n* * *\n\n* T7: Ship it\n");
    assert_eq!(outline(&plan), ["s1=Read it", "s2=Write it", "T7=Ship it"]);
    assert_has(plan.steps[0].context.as_ref().unwrap(), &["- slowly"]);
}

#[test]
fn only_an_id_is_taken_for_an_id() {
    let read = |texts: &[&str]| outline(&plan(&format!("- [ ] {}", texts.join("\n- [ ] "))));
    let prose = [
        "3 retries at most",
        "1.5 seconds each",
        "2.5 GB",
        "S3 upload",
        "UTF-8 names",
        "2FA Login",
    ];
    let unchanged: Vec<_> = prose.iter().zip(1..).map(|(text, n)| format!("s{n}={text}")).collect();
    assert_eq!(read(&prose), unchanged);
    assert_eq!(read(&["3 retries", "5 seconds"]), ["s1=3 retries", "s2=5 seconds"]);
    assert_eq!(read(&["1 read", "2 write"]), ["1=read", "2=write"]);
    assert_eq!(read(&["1.1 read", "1.10 write", "Ship"]), ["1.1=read", "1.10=write", "s3=Ship"]);
    assert_eq!(
        read(&[
            "4. Do",
            "**T5** Do",
            "**2.1 Do it**",
            "[AB-12] Do",
            "AB-13 Do",
            "Task 9: Do",
            "T6 - Do"
        ]),
        ["4=Do", "T5=Do", "2.1=**Do it**", "AB-12=Do", "AB-13=Do", "9=Do", "T6=Do"]
    );
}

#[test]
fn ids_are_made_sound_and_unique() {
    let long = "é".repeat(200);
    let written = ["a", "A", "a-2", "", "s4", "scope", "../x y", "con", "nul.txt", "???", &long];
    let steps: Vec<Value> = written.iter().map(|id| json!({"id": id, "action": "Do"})).collect();
    let plan = plan(&json!({ "steps": steps }).to_string());
    let expected = format!("a A-3 a-2 s4-2 s4 scope-2 x-y con-2 s9 s10 {}", "é".repeat(22));
    assert_eq!(ids(&plan), expected);
    assert!(plan.steps.iter().all(|step| folder_name_fault(step.id.as_str()).is_none()));
    assert_eq!(plan.notes.len(), 7);
    assert_has(&plan.notes[0], &["`A` (steps[1])", "`A-3`"]);
}

#[test]
fn dependencies_are_read_from_the_text() {
    let needs = |aside: &str| {
        let plan = plan(&format!("- [ ] T1 A\n- [ ] T2 B\n- [ ] T3 C\n- [ ] T4 D ({aside})"));
        let needed: Vec<_> = plan.steps[3].depends_on.iter().map(ToString::to_string).collect();
        (needed.join(" "), plan.notes.len())
    };
    assert_eq!(needs("depends on T1, t3"), ("T1 T3".into(), 0));
    assert_eq!(needs("new; Depends on: T2 for its types and T1"), ("T1 T2".into(), 0));
    assert_eq!(needs("depends on T1–T3"), ("T1 T2 T3".into(), 0));
    assert_eq!(needs("depends on Python 3.12"), (String::new(), 1));
}

#[test]
fn faulty_dependencies_are_refused_by_name() {
    let text = "- [ ] T1 A (depends on T2)\n- [ ] T2 B (depends on T1)\n- [ ] T3 C (depends on T9)\n\
                - [ ] T4 D (depends on T4)\n- [ ] T5 E\n- [ ] T5 F\n- [ ] T6 G (depends on T5)";
    assert_has(
        &refusal(text),
        &["`T1` → `T2` → `T1`", "line 3: `T3` depends on `T9`", "`T4` → `T4`", "several items"],
    );
    assert_eq!(ids(&parse(text, &["t5"], None).unwrap()), "T5 T5-2");
}

#[test]
fn a_selection_keeps_ids_and_order() {
    let text =
        "- [ ] T1 A (depends on T2)\n- [ ] T2 B (depends on T3)\n- [ ] T3 C\n- [x] D\n- [x] E";
    let plan = parse(text, &["s5", " t1", "T3"], None).unwrap();
    assert_eq!(outline(&plan), ["T3=C", "T1=A (depends on T2)", "+s5=E"]);
    assert_eq!(plan.ticked.len(), 1);
    assert_has(&plan.notes.join("\n"), &["Not selected: `T2`, `s4`.", "`T1` will run without"]);
    assert_has(&parse(text, &["T8"], None).unwrap_err().to_string(), &["no item `T8`", "`T1`"]);
    assert_has(&parse(text, &[], Some("x")).unwrap_err().message, &["has no tags"]);
}

#[test]
fn our_own_json_and_toml_agree() {
    let toml = "# Mine\ntitle = \"Export\"\n[[steps]]\nid = 2\naction = \"Use\"\nexpected = \"Works\"\n\
                depends_on = [\"lib\"]\ncovers = [\"c1\"]\n[[steps]]\nid = \"lib\"\naction = \"Make\"\ndone = true\n\
                [[steps]]\naction = \"Tell\"";
    let json = json!({"title": "Export", "steps": [
        {"id": "2", "action": "Use", "expected": "Works", "depends_on": ["lib"], "covers": ["c1"]},
        {"id": "lib", "action": "Make", "expected": null, "done": true},
        "Tell",
    ]});
    let read = plan(toml);
    assert_eq!(read, plan(&json.to_string()));
    assert_eq!(read.steps, plan(&json["steps"].to_string()).steps);
    assert_eq!(outline(&read), ["+lib=Make", "2<lib=Use", "s3=Tell"]);
    assert_eq!(read.steps[1], Step::new("2", "Use", "Works").depends_on(["lib"]).covers(["c1"]));
    assert_eq!(ImportedPlan::from_steps(read.steps.clone()).steps, read.steps);

    let faulty = "[[steps]]\naction = \" \"\ndone = \"yes\"\nexpectd = \"x\"\n";
    assert_has(
        &refusal(faulty),
        &["line 2: steps[0].action", "line 3: steps[0].done", "`expected`"],
    );
    assert_has(&refusal("[[steps]]\naction = \"A\"\ndepends_on = [\"b\"]"), &["line 1", "`b`"]);
}

#[test]
fn the_extension_overrules_the_content() {
    let named =
        |name| ImportedPlan::parse("- [ ] A", name, &Default::default(), &Limits::default());
    assert!(named("v1.2/TODO").is_ok() && named("todo.txt").is_ok());
    assert_has(&named("plan.json").unwrap_err().to_string(), &["`plan.json`", "not valid JSON"]);
    assert_has(&named("plan.yml").unwrap_err().message, &["YAML"]);
}

fn tasks() -> Value {
    json!({"metadata": {"description": "Exporter"}, "tasks": [
        {"id": 1, "title": "Use", "description": "Why", "details": "How", "testStrategy": "It runs",
         "status": "in-progress", "dependencies": ["2.1", 3, 1.1], "priority": "high", "subtasks": [
            {"id": 1, "title": "Part", "status": "done"},
            {"id": 2, "title": "Dropped", "status": "cancelled"}]},
        {"id": "2", "title": "Make", "description": "A library", "testStrategy": "", "status": "done",
         "subtasks": [{"id": "1", "title": "Half"}]},
        {"id": 3, "title": "Later", "status": "deferred", "dependencies": [1]},
        {"id": 4.0, "title": "Odd", "status": "parked", "dependencies": null},
    ]})
}

#[test]
fn a_task_master_task_is_one_step() {
    let text = tasks().to_string();
    let plan = plan(&text);
    assert_eq!(plan.title.as_deref(), Some("Exporter"));
    assert_eq!(outline(&plan), ["+2=Make", "1<2=Use", "4=Odd"]);
    let expected: Vec<_> = plan.steps.iter().map(|step| step.expected.as_str()).collect();
    assert_eq!(expected, ["A library", "It runs", "Odd"]);
    assert_eq!(plan.steps[1].purpose.as_deref(), Some("Why"));
    assert_eq!(
        plan.steps[1].context.as_deref(),
        Some("How\n\npriority: high\n\nSubtask 1.1 (marked as done): Part")
    );
    assert_has(
        &plan.notes.join("\n"),
        &["`1.2` is cancelled", "`parked`", "`3` is deferred", "`1` will run without"],
    );
    let mut file = tasks();
    file["tasks"][2]["dependencies"] = json!([]);
    assert_eq!(ids(&parse(&file.to_string(), &["3"], None).unwrap()), "3");
    file["tasks"][3]["dependencies"] = json!(["2.9"]);
    assert_has(&refusal(&file.to_string()), &["`4` depends on `2.9`"]);
    let faulty = json!({"tasks": [{"id": 1}, 7, {"title": "A", "dependencies": 1}]}).to_string();
    assert_has(&refusal(&faulty), &["tasks[0]: the task has no title", "tasks[1]", "not a list"]);
    let shelved = json!({"tasks": [{"title": "A", "status": "cancelled"}]}).to_string();
    assert_has(&refusal(&shelved), &["only tasks that are cancelled"]);
}

#[test]
fn one_of_several_tags_must_be_chosen() {
    let legacy = plan(&tasks().to_string());
    assert_eq!(plan(&json!({"only": tasks()}).to_string()), legacy);
    let file = json!({"master": {"tasks": []}, "export": tasks()}).to_string();
    assert_has(&refusal(&file), &["several tags", "`master`", "`export`"]);
    assert_eq!(parse(&file, &[], Some("export")).unwrap(), legacy);
    assert_has(&parse(&file, &[], Some("exprot")).unwrap_err().hint, &["Did you mean `export`?"]);
}

#[test]
fn limits_hold_and_a_long_chain_is_ordered() {
    let link = |n| format!("- [ ] T{n} Do (depends on T{})\n", n + 1);
    let chain = (1..2000).map(link).collect::<String>() + "- [ ] T2000 Do\n";
    let read = plan(&chain);
    assert!(
        read.steps.iter().map(|s| s.id.to_string()).eq((1..=2000).rev().map(|n| format!("T{n}")))
    );

    let over = chain + "- [ ] One more";
    let steps = json!({"steps": vec!["Do"; 2001]}).to_string();
    let tasks = json!({"tasks": vec![json!({"title": "Do"}); 2001]}).to_string();
    for text in [&over, &steps, &tasks] {
        assert_eq!(parse(text, &[], None).unwrap_err().code, ErrorCode::LimitExceeded);
        assert_eq!(ids(&parse(text, &["s2001"], None).unwrap()), "s2001");
    }
    assert_eq!(
        parse(&"- [ ] Do\n".repeat(1_500_000), &[], None).unwrap_err().code,
        ErrorCode::LimitExceeded
    );
    assert_has(&refusal(&" ".repeat((16 << 20) + 1)), &["plan_file_bytes"]);

    let heavy =
        plan(&format!("# {0}\n\n{0}\n\n{1}", "x".repeat(50_000), "- [ ] T1 Do\n".repeat(500)));
    assert!(heavy.notes.len() < 102);
    assert!(heavy.steps.iter().all(|step| step.context.as_ref().unwrap().len() < 1300));
}

#[test]
fn any_mixture_of_markup_gives_a_sound_plan_or_a_refusal() {
    let pieces = [
        "- ",
        "[ ]",
        "[x] ",
        "\n",
        "\n",
        "\n- [ ] ",
        "  ",
        "\t",
        "```",
        "<!--",
        "-->",
        "# ",
        "---",
        "é",
        "T1 ",
        "1.",
        "2 ",
        "(depends on ",
        ")",
        "**",
        "> ",
        "[P] ",
        "\\",
        "\r",
        "<a>",
        "\u{a0}",
        "-",
        ":",
    ];
    let mut seed = 1_u64;
    let mut piece = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        pieces[(seed >> 33) as usize % pieces.len()]
    };
    let mut plans = 0;
    for _ in 0..5000 {
        let text: String = (0..30).map(|_| piece()).collect();
        let Ok(plan) = parse(&text, &[], None) else { continue };
        plans += 1;
        let mut earlier = std::collections::HashSet::new();
        for step in &plan.steps {
            assert!(!step.action.trim().is_empty() && !step.action.contains('\0'), "{text:?}");
            assert!(step.depends_on.iter().all(|id| earlier.contains(id)), "{text:?}");
            assert!(folder_name_fault(step.id.as_str()).is_none() && earlier.insert(&step.id));
        }
    }
    assert!(plans > 1000);
}
