//! Where each line of a Markdown plan goes.

use countersign_contract::ErrorCode;

use crate::{assert_has, context, ids, outline, parse, plan, step};

#[test]
fn what_follows_a_box_is_its_own_and_code_is_exact() {
    let code = "```diff\n a\n \n-\tb  \n\n\n# [ ] c\n```";
    let plan = plan(&format!(
        "---\nowner: docs team\n---\n# Dates\n\nUse no new crate.\n\n## Task 1: Parse\n\nFiles: `date.rs`\n\n\
         - [ ] **Step 1: Test**\n\nCover leap years.\n\n{code}\n\n- one\n- two\n\n**Expected: it fails.**\n\n\
         - [ ] **Step 2: Mend**\n| in | out |\n|---|---|\n\n    indented(code)\n\n\
         ## Task 2: Print\n\n- [ ] **Step 1: Test**\n  ### Cases\n  All of them.\n\n## Risks\n\n- Time zones\n"
    ));
    assert_eq!(outline(&plan), ["1.1=**Test**", "1.2=**Mend**", "2.1=**Test**"]);
    let section = "Section: Dates > Task 1: Parse\n\nFiles: `date.rs`\n\nFor this step:";
    assert_eq!(
        context(&plan, "1.1"),
        format!(
            "{section}\n\nCover leap years.\n\n{code}\n\n- one\n- two\n\n**Expected: it fails.**"
        )
    );
    assert_eq!(
        context(&plan, "1.2"),
        format!("{section}\n\n| in | out |\n|---|---|\n\n    indented(code)")
    );
    assert_eq!(context(&plan, "2.1"), "Section: Dates > Task 2: Print\n\n### Cases\nAll of them.");
    assert_eq!(
        plan.details.background.unwrap(),
        "---\nowner: docs team\n---\n\nUse no new crate.\n\n## Risks\n\n- Time zones"
    );
}

#[test]
fn a_sections_text_reaches_all_its_items_and_no_others() {
    let plan = plan(
        "## One\nGoal A.\n### Hints\nHint A.\n### Work\n\n**Parser:**\n- [ ] T1 A\n\n**Printer**\n\n- [ ] T2 B\n\n\
         Checkpoint A.\n\n## Two\n- [ ] T3 C\n",
    );
    let common = "Section: One > Work\n\nGoal A.\n\n### Hints\n\nHint A.\n\nCheckpoint A.";
    assert_eq!(context(&plan, "T1"), format!("{common}\n\n**Parser:**"));
    assert_eq!(context(&plan, "T2"), format!("{common}\n\n**Printer**"));
    assert_eq!(context(&plan, "T3"), "Section: Two");
    assert_eq!(plan.details.background, None);
}

#[test]
fn task_headings_are_steps_and_other_lists_are_background() {
    for (first, second, expected) in [
        ("Task 1: Cache", "Task 2: Expire", "1 2"),
        ("Step 1 - Cache", "Step 2 - Expire", "1 2"),
        ("1. Cache", "2. Expire", "1 2"),
        ("Phase 1: Cache", "Phase 2: Expire", "1 2"),
        ("T1 Cache", "T2 Expire", "T1 T2"),
    ] {
        let plan = plan(&format!(
            "# Lookups\n## {first}\n- a map\n\n---\n### Why\nSpeed.\n## {second}\nSoon.\n## 3. Risks\n- Memory\n"
        ));
        assert_eq!(ids(&plan), expected, "{first}");
        assert_eq!(plan.steps[0].action, "Cache");
        assert_has(plan.steps[0].context.as_ref().unwrap(), &["- a map\n\n---\n### Why\nSpeed."]);
        assert_eq!(plan.details.background.unwrap(), "## 3. Risks\n\n- Memory");
    }
    let mixed =
        plan("## Task 1: Cache\nA map.\n## Task 2: Expire\n- [ ] Timer\n## Done when\n- [ ] Fast");
    assert_eq!(outline(&mixed), ["1=Cache", "s2=Timer", "s3=Fast"]);
    let listed = plan("## 1. Read\n- Open it\n## 2. Write\n- Save it\n## Risks and cures\n- Disks");
    assert_eq!(outline(&listed), ["s1=Open it", "s2=Save it"]);
    assert_eq!(
        outline(&plan("# Task 7: Save\n- Open it\n- Write it")),
        ["s1=Open it", "s2=Write it"]
    );
    assert_eq!(outline(&plan("# Notes\n- Call back")), ["s1=Call back"]);
}

#[test]
fn a_line_below_an_item_can_state_its_dependencies() {
    let plan = plan(
        "## Task 1: Use\n**Depends on:** Task 2\n## Task 2: Make\nDependencies: none\n## Task 3: Tell\n- Depends on Task 9",
    );
    assert_eq!(outline(&plan), ["2=Make", "1<2=Use", "3=Tell"]);
    assert_has(&plan.notes.join("\n"), &["only kept as text: line 5."]);
}

#[test]
fn an_optional_item_says_so() {
    let plan = plan("- [ ] 1.1 Validate\n- [ ]* 1.2 Test more\n");
    assert_eq!(outline(&plan), ["1.1=Validate", "1.2=Test more"]);
    assert_eq!(
        [context(&plan, "1.1"), context(&plan, "1.2")],
        ["", "The plan marks it as optional."]
    );
    assert_has(&plan.notes[0], &["Optional", "line 2."]);
}

#[test]
fn parallel_marks_and_stated_dependencies_are_kept() {
    let text =
        "## A\n- [ ] T1 [P] A\n- [ ] T2 B\n- [ ] T3 [P] C\n- [ ] T4 [P] D\n## B\n- [ ] T5 [P] E\n";
    let groups = |plan: &countersign_import::ImportedPlan| {
        serde_json::json!(plan.details.parallel).to_string()
    };
    assert_eq!(groups(&plan(text)), r#"[["T1"],["T3","T4"],["T5"]]"#);
    assert!(!plan(text).details.states_dependencies);

    let selected =
        parse(&format!("{text}- [ ] T6 F (depends on T1)"), &["T1", "T3"], None).unwrap();
    assert_eq!(groups(&selected), r#"[["T1"],["T3"]]"#);
    assert!(selected.details.states_dependencies);

    let own = plan(r#"{"background": "Why", "steps": [{"action": "A", "parallel": true}, "B"]}"#);
    assert_eq!(groups(&own), r#"[["s1"]]"#);
    assert_eq!(own.details.background.unwrap(), "Why");
}

#[test]
fn a_long_text_that_many_items_share_is_kept_once() {
    let prose = "word ".repeat(20_000) + "end";
    let plan = plan(&format!("## A\n{prose}\n\n{}", "- [ ] Do\n".repeat(500)));
    assert_eq!(context(&plan, "s500"), "Section: A\n\nSee shared text 1 in the plan's background.");
    assert_eq!(plan.details.background.unwrap(), format!("Shared text 1:\n{prose}"));
    assert_has(&plan.notes.join("\n"), &["too long to repeat", "`view_bytes`"]);
    assert_eq!(
        parse(&"\n".repeat(1_000_001), &[], None).unwrap_err().code,
        ErrorCode::LimitExceeded
    );
}

#[test]
fn no_word_of_any_mixture_of_blocks_is_lost() {
    let blocks = [
        "- [ ] W",
        "  - [ ] W",
        "- W",
        "    W",
        "W",
        "",
        "",
        "# W",
        "## W",
        "### Task 1: W",
        "## 2. W",
        "#### [ ] W",
        "  ## W",
        "```\nW\n```",
        "  ```\n  W\n  ```",
        "| W |",
        "---",
        "**W:**",
        "> W",
        "- [ ]",
    ];
    let mut seed = 7_u64;
    let mut plans = 0;
    for _ in 0..3000 {
        let (mut text, mut words) = (String::new(), Vec::new());
        for letter in 'a'..='n' {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let block = blocks[(seed >> 33) as usize % blocks.len()];
            if block.contains('W') {
                words.push(format!("word{letter}"));
            }
            text += &(block.replace('W', &format!("word{letter}")) + "\n");
        }
        let Ok(plan) = parse(&text, &[], None) else { continue };
        plans += 1;
        let kept = format!("{:?} {:?}", plan.steps, plan.details);
        for word in words {
            assert!(kept.contains(&word), "{word} is lost from:\n{text}");
        }
    }
    assert!(plans > 2000);
}

#[test]
fn any_kind_of_space_gives_the_plan_that_a_plain_one_does() {
    let boxes = "# Ship it\n\n## Core ##\n\n- [x] T1 [P] One\n- [ ]* T2 [P] Two\n    1. [ ] T3 Three\n\n\
                 ## Later\n\n> - [ ] T4 Four (depends on T2)\n";
    let headings = "# Ship it\n\n### Task 1: One\n\nIts text.\n\n### Task 2: Two\n\n* Its point\n";
    let lists = "Ship it\n\n## Steps\n\n1. One\n2. Two\n\n## Risks\n\n- No step\n";
    for clean in [boxes, headings, lists] {
        let expected = format!("{:?}", plan(clean));
        for space in ["\u{a0}", "\u{202f}", "\u{2003}", "\u{3000}", "\u{200b} ", " \u{feff}"] {
            assert_eq!(format!("{:?}", plan(&clean.replace(' ', space))), expected, "{space:?}");
        }
        assert_eq!(format!("{:?}", plan(&clean.replace("\n#", "\n\u{200b}#"))), expected);
    }
}

#[test]
fn code_keeps_its_own_spaces() {
    let text = "- [ ] T1 Print `5_€`\n\n__```\n__a_=_1\n__```\n".replace('_', "\u{a0}");
    let plan = plan(&text);
    assert_eq!(step(&plan, "T1").action, "Print `5\u{a0}€`");
    assert_eq!(context(&plan, "T1"), "```\na\u{a0}=\u{a0}1\n```");
}
