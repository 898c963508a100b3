//! The card, the picture, the page and the Markdown.

use countersign_contract::Actor;
use countersign_graph::{Flow, StageState};
use countersign_machine::Command;
use countersign_report::{Progress, ReportFormat, report};
use countersign_text::log;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::support::scripted::{Scripted, Setup, WORK_FOLDER, long_run, two_steps};

/// Three steps, of which the second was repaired once and is under review.
fn three_steps() -> Scripted {
    let mut setup = Setup::new(Flow::robust_task());
    setup.contract["criteria"] = json!(["Café becomes cafe", { "id": "compat", "text": "Existing slugs stay the same" }, "The rules are documented"]);
    let mut run = setup.start();
    run.reply(json!({ "steps": [
        { "id": "fold", "action": "Fold accents in slugify", "expected": "Marks are dropped", "covers": ["c1"], "checks": ["tests"] },
        { "id": "redirect", "action": "Keep published slugs working", "expected": "None changes", "covers": ["compat"], "checks": ["tests"] },
        { "id": "docs", "action": "Document the rules", "expected": "A page has them", "covers": [run.directive().due[2]] },
    ] })).pass();
    run.write("src/lib.rs", "// wrong").hand_in("Done").checks(Some("cafe ... FAILED"));
    run.work("src/lib.rs", "slugify(\"Café\") returns \"cafe\"").pass();
    run.work("src/redirect.rs", "Looked at three slugs").fault(
        "compat",
        "artifact",
        "The slug of \"Straße\" changes from stra-e to strasse.",
    );
    run.work("src/redirect.rs", "All 412 published slugs compare equal");
    run
}

fn complete() -> Scripted {
    let mut run = three_steps();
    run.pass().work("docs/slugs.md", "docs/slugs.md lists the rules").pass().checks(None).pass();
    run.reply(json!({ "summary": "Accents are folded, and no published slug changed." }));
    run
}

fn two_hundred_steps() -> Scripted {
    let mut run = long_run(200);
    for step in 0..131 {
        if step % 17 == 5 {
            run.work("src/pages.rs", "Moved").fault(
                "regression",
                "artifact",
                "The old link is dead.",
            );
        }
        run.work("src/pages.rs", "The old link answers 301").pass();
    }
    run
}

fn incomplete() -> Scripted {
    let mut run = Scripted::planned();
    for attempt in 0..4 {
        let output = format!(
            "thread 'cafe' panicked at {WORK_FOLDER}/tests/slug.rs:4:5\n  left: \"caf\"\n right: \"cafe\""
        );
        // Fewer tests fail each time, so the run goes on until its retries are spent.
        let output = vec![output; 4 - attempt].join("\n");
        run.write("src/lib.rs", &format!("// try {attempt}"))
            .hand_in(&format!("See {WORK_FOLDER}/src/lib.rs"))
            .checks(Some(&output));
    }
    run.reply(
        json!({ "decision": "finish_incomplete", "reason": "Four attempts failed the same test." }),
    );
    run.reply(json!({ "summary": "All done, everything works!" }));
    run
}

fn japanese() -> Scripted {
    let contract = json!({
        "goal": "記事のスラッグで、アクセント付きの文字と日本語の見出しを読みやすいまま保ち、公開済みのリンクを一つも壊さないようにする",
        "criteria": ["「Café」は「cafe」になる", { "id": "互換性", "text": "公開済みのスラッグは、全角の記号を含むものも、すべて変わらない" }],
    });
    let mut run = Setup::new(Flow::task_breakdown()).interactive().contract(contract).start();
    run.reply(json!({ "steps": [
        { "id": "変換", "action": "アクセントを取り除く処理を追加する", "expected": "記号が消える", "covers": ["c1"], "checks": ["tests"] },
        { "id": "検証", "action": "公開済みのスラッグをすべて比較して、差がないことを確かめる", "expected": "差がない", "covers": ["互換性"] },
    ] })).pass().reply(json!({ "decision": "approve" }));
    run.work("src/lib.rs", "テストで「cafe」が返ることを確認した").pass();
    run.work("src/check.rs", "三件を目視で確認した").fault(
        "互換性",
        "artifact",
        "全角の括弧を含む見出しでは、スラッグが変わってしまう。",
    );
    run
}

fn samples() -> [(&'static str, Scripted); 5] {
    [
        ("three", three_steps()),
        ("complete", complete()),
        ("long", two_hundred_steps()),
        ("incomplete", incomplete()),
        ("japanese", japanese()),
    ]
}

/// It also leaves each report in Cargo's temporary folder, to be looked at.
#[test]
fn every_report_stands_alone_and_every_card_fits() {
    for (name, run) in samples() {
        for format in ReportFormat::ALL {
            let text = report(&run.state, run.view(), *format);
            for foreign in [WORK_FOLDER, "<script", "href=", "src=", "url(", "@import"] {
                assert!(!text.contains(foreign), "{name}.{format} holds {foreign}");
            }
            std::fs::write(format!("{}/{name}.{format}", env!("CARGO_TARGET_TMPDIR")), text)
                .unwrap();
        }
        let progress = run.progress();
        for width in [24, 31, 40, 80, 200] {
            let card = progress.card(width);
            assert!(card.lines().all(|line| line.width() <= width), "{name} at {width}:\n{card}");
        }
        insta::assert_snapshot!(format!("card_{name}"), progress.card(80));
    }
}

#[test]
fn the_page_sets_code_and_times_for_a_reader() {
    for (name, run) in samples() {
        let page = report(&run.state, run.view(), ReportFormat::Html);
        assert!(!page.contains('`') && !page.contains(" style="), "{name}");
        assert!(page.contains(">31 Dec 2026, 11:47 UTC</time>"), "{name}");
    }
    let html = countersign_report::html::prose("`a<b>` & ```sh\nls\n```");
    assert_eq!(html, "<code>a&lt;b&gt;</code> &amp; ```sh\nls\n```");
}

#[test]
fn a_runs_time_stops_at_its_end() {
    let time_of = |run: &Scripted| {
        let page = report(&run.state, run.view(), ReportFormat::Html);
        let (_, rest) = page.split_once("<dt>Time</dt>").unwrap();
        rest.split_once("</dd>").unwrap().0.to_owned()
    };
    let mut run = complete();
    let (time, ended_at) = (time_of(&run), run.state.updated_at());
    run.write("src/later.rs", "later")
        .command(Command::Recheck { actor: Actor::user("owner"), reason: None });
    assert!(run.state.updated_at() > ended_at);
    assert_eq!((time_of(&run), run.view().ended_at()), (time, Some(ended_at)));
}

#[test]
fn the_picture_in_the_docs_is_current() {
    let run = three_steps();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/progress.svg");
    let picture = report(&run.state, run.view(), ReportFormat::Svg);
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(path, &picture).unwrap();
    }
    let kept = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(
        kept == picture,
        "run the tests with INSTA_UPDATE=always to draw docs/progress.svg again"
    );
}

#[test]
fn the_picture_labels_every_return_of_every_flow() {
    for flow in [
        Flow::robust_task(),
        Flow::task_breakdown(),
        Flow::quick_task(),
        Flow::handoff(),
        Flow::managed(),
    ] {
        let run = Setup::new(flow).start();
        let svg = report(&run.state, run.view(), ReportFormat::Svg);
        let returns = run.progress().links.iter().filter(|link| link.is_return).count();
        assert_eq!(svg.matches(">Back to ").count(), returns);
        assert!(!svg.contains('…'), "a label of {} is cut", run.state.flow().name());
    }
}

#[test]
fn markdown_and_the_log() {
    let run = incomplete();
    insta::assert_snapshot!(
        "markdown_incomplete",
        report(&run.state, run.view(), ReportFormat::Markdown)
    );
    let lines = log(&complete().state)
        .into_iter()
        .map(|line| format!("{} {} {}\n", line.revision, line.kind, line.text));
    insta::assert_snapshot!("log", lines.collect::<String>());
}

#[test]
fn progress_is_the_view_and_more() {
    let run = three_steps();
    let (view, progress) = (json!(run.view()), json!(run.progress()));
    for (key, value) in view.as_object().unwrap().iter().filter(|(key, _)| *key != "criteria") {
        assert_eq!(&progress[key], value, "{key}");
    }
    assert_eq!(progress["steps"][1]["status"], "READY_FOR_VERIFICATION");
    assert_eq!(progress["steps"][1]["attempts"], 2);
    let states: Vec<_> = progress["criteria"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["state"].as_str().unwrap())
        .collect();
    assert_eq!(states, ["verified", "claimed", "open"]);
    assert_eq!(json!(japanese().progress())["criteria"][1]["state"], "rejected");
    assert_eq!(progress["stages"][2]["state"], "underway");
    assert_eq!(progress["budgets"][0], json!({ "counter": "plan_rounds", "left": 5, "limit": 5 }));
    jsonschema::validate(&schemars::schema_for!(Progress).to_value(), &progress).unwrap();
}

#[test]
fn a_new_plan_replaces_what_the_old_one_showed() {
    let mut run = Scripted::at_final_review();
    run.fault("regression", "artifact", "Broken.");
    run.command(Command::Jump { actor: Actor::agent("coder"), reason: "Start again.".into() });
    let mut steps = two_steps();
    steps["steps"] = json!([{ "id": "mend", "action": "Mend it", "expected": "It works" }]);
    run.reply(steps);
    let stages = run.progress().stages;
    let shown: Vec<_> = stages.iter().map(|stage| (stage.state, stage.result.as_deref())).collect();
    assert_eq!(
        shown[1..],
        [
            (StageState::Current, Some("Plan 2: 3 steps")),
            (StageState::Underway, Some("Evidence for docs, attempt 1")),
            (StageState::Underway, Some("2 of 3 accepted")),
            (StageState::Pending, None),
            (StageState::Pending, None),
        ]
    );
}

#[test]
fn a_result_has_its_flows_fields_and_no_false_summary() {
    let result = &json!(incomplete().view())["result"];
    assert_eq!(result["delivery_status"], "incomplete");
    assert_eq!(result["delivery_file"], "final/delivery.md");
    assert_eq!(result["workspace_path"], "/home/ada/slugs/.countersign/slugs-20261231-1147");
    assert_eq!(
        result["summary"],
        "The run ended incomplete, with 0 of 2 steps accepted. An agent's own account: All done, everything works!"
    );

    let cancel = || Command::Cancel {
        actor: crate::support::scripted::user(),
        reason: "No longer needed.".into(),
    };
    let on_disk = json!(Setup::new(Flow::task_breakdown()).start().command(cancel()).view());
    assert_eq!(on_disk["result"]["artifact_location"], ".countersign/slugs-20261231-1147");
    assert_eq!(on_disk["result"]["operating_mode"], "autonomous");
    let in_memory =
        json!(Setup::new(Flow::task_breakdown()).in_memory().start().command(cancel()).view());
    assert_eq!(in_memory["workspace"], json!(null));
    assert_eq!(in_memory["result"]["storage_mode"], "in-memory");
    assert_eq!(in_memory["result"]["artifact_location"], "in-memory");
}

#[test]
fn two_hundred_thousand_changed_files_are_counted_by_folder() {
    let mut run = Setup::new(Flow::handoff()).start();
    for number in 0..200_000 {
        run.write(&format!("bulk/package{}/file{number}.js", number % 1000), "bulk\n");
    }
    run.write("src/lib.rs", "the real change\n").hand_in("Done").checks(None);
    let prompt = run.directive().prompt(20_000);
    assert!(prompt.contains("+the real change") && prompt.contains("`bulk/` (200000 files)"));
    run.pass().reply(json!({ "decision": "accept" }));

    for (path, page) in &run.pages {
        assert!(page.len() < 10_000, "{path} has {} bytes", page.len());
    }
    assert!(
        run.pages["final/delivery.md"]
            .contains("- `bulk/` (200000 files)\n- `src/lib.rs`: modified")
    );
    let progress = run.progress();
    let card = progress.card(80);
    assert!(card.len() < 3000 && card.contains("`bulk/` (200000 files)"), "{card}");
    for (format, most) in [(ReportFormat::Markdown, 20_000), (ReportFormat::Html, 100_000)] {
        let text = report(&run.state, progress.view.clone(), format);
        assert!(text.len() < most && text.contains("+the real change"), "{format}: {}", text.len());
    }
}
