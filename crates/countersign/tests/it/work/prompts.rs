//! What agents and people are shown of the files.

use countersign::ReportFormat;

use super::*;

fn three_changed_lines_make_a_short_prompt_and_everyone_sees_the_same_diff(scene: &Scene) {
    let text: String =
        (0..100).map(|n| format!("    let value_{n:02} = compute(input, {n:02});  \n")).collect();
    let paths = ["src/a.rs", "src/b.rs", "tests/c.rs"];
    for path in paths {
        scene.write(path, &text);
    }
    repository(scene);
    scene.check("tests", sh("true"));
    let task = scene.autonomous(Flow::handoff());
    for path in paths {
        scene.write(path, &text.replace("value_50", "<b>changed"));
    }
    let prompt = task.claim_success().directive().prompt(100_000);
    assert!(prompt.len() <= 6000, "{} bytes:\n{prompt}", prompt.len());
    assert!(prompt.find("=== tests/c.rs").unwrap() < prompt.find("=== src/a.rs").unwrap());
    omits(&prompt, "value_40");

    let diff = task.diff().unwrap().pages(8000).next().unwrap().text;
    mentions(&prompt, &[&diff]);
    mentions(json!(task.now())["directive"]["instruction"].as_str().unwrap(), &[&diff]);
    mentions(task.comply().awaits("accept").directive().question(), &[&diff]);
    mentions(task.report(ReportFormat::Markdown).unwrap(), &[&diff]);
    mentions(task.report(ReportFormat::Html).unwrap(), &["+    let &lt;b&gt;changed"]);
}

fn a_follow_up_shows_the_repair_and_then_the_whole(scene: &Scene) {
    repository(scene);
    let task = scene.autonomous(Flow::handoff());
    scene.write("lib.txt", "first\n");
    mentions(task.claim_success().fault("c1", "artifact").instruction(), &["in `undo`"]);
    scene.write("lib.txt", "mended\n");
    let review = task.claim_success().instruction();
    assert!(review.find("-first\n+mended").unwrap() < review.find("-12\n+mended").unwrap());
}

fn a_reviewer_is_told_what_no_diff_shows(scene: &Scene) {
    scene.write(".gitignore", "local/\n");
    scene.write("README.md", "Old\n");
    scene.write("draft.md", "Old\n");
    repository(scene);
    scene.write("draft.md", "Not committed\n");
    let task = scene.autonomous_with(Flow::handoff(), json!({ "protected": ["missing/**"] }));
    for shown in [
        task.instruction(),
        json!(task.now())["start_notes"].to_string(),
        task.progress().unwrap().card(100),
    ] {
        mentions(shown, &["not the run's work: `draft.md`", "no file at the start: `missing/**`"]);
    }
    scene.write("README.md", "The user's words\n");
    scene.write("notes.txt", "From nowhere\n");
    mentions(begin(&task).instruction(), &["`notes.txt`. If one belongs to the work, name it"]);
    scene.write("local/setting", "hidden-text");
    let prompt = task
        .comply_with(json!({ "artifacts": ["lib.txt", "task.txt"] }))
        .directive()
        .prompt(100_000);
    mentions(
        &prompt,
        &[
            "so the executor does not answer for them: `README.md`\n",
            "Named as artifacts, but unchanged: `lib.txt`\n",
            "Appeared among the ignored files: `local",
            "are not verified: `notes.txt`",
            "`draft.md`",
        ],
    );
    omits(prompt, "hidden-text");
}

fn with_no_work_folder_a_reviewer_gets_the_diff_and_the_texts(scene: &Scene) {
    scene.without_work_folder();
    let task = scene.autonomous(Flow::handoff());
    let essay = |text| json!({ "artifacts": [{ "name": "essay", "text": text }] });
    let prompt = || task.directive().prompt(100_000);
    task.comply_with(essay("Title\nfirst draft\n"));
    assert_eq!(prompt().matches("first draft").count(), 1);
    mentions(task.instruction(), &["+first draft"]);
    task.fault("c1", "artifact");
    mentions(prompt(), &["Title\nfirst draft"]);
    task.comply_with(essay("Title\nsecond draft\n"));
    mentions(prompt(), &["-first draft\n+second draft", "Title\nsecond draft"]);
}

on_every_store!(
    three_changed_lines_make_a_short_prompt_and_everyone_sees_the_same_diff,
    a_follow_up_shows_the_repair_and_then_the_whole,
    a_reviewer_is_told_what_no_diff_shows,
    with_no_work_folder_a_reviewer_gets_the_diff_and_the_texts,
);
