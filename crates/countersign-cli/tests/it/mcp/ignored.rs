//! No route gives the text of a file that is ignored, or is outside the work folder.

use serde_json::json;

use super::client::*;

/// A checklist, so that a plan which is read from it shows it.
const SECRET: &str = "- [ ] hunter2";

const CONFIG: &str = "mode = 'autonomous'\nignore = ['private']\n\
                      [checks.tests]\nrun = 'true'\ninputs = ['.env', 'to-*', 'away/*']";

/// Each leads to a secret.
const PATHS: [&str; 9] = [
    ".env",
    "keys/key.md",
    "keys/inner/key.md",
    "private/notes.md",
    "to-env",
    "to-outside",
    "here/.env",
    "shortcut/key.md",
    "away/outside.md",
];

fn shell(project: &Project, script: &str) {
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", script]).current_dir(project.path("work"));
    shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env("SECRET", SECRET);
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn with_secrets(is_in_git: bool) -> Project {
    let project = Project::new(CONFIG);
    shell(
        &project,
        r#"
        printf '.env\nkeys/\ntoken.txt\n' > .gitignore
        mkdir -p keys/inner private ../elsewhere
        git init -q keys/inner
        for file in .env token.txt keys/key.md keys/inner/key.md private/notes.md ../elsewhere/outside.md; do
            echo "$SECRET" > $file
        done
        ln -s .env to-env; ln -s ../elsewhere/outside.md to-outside
        ln -s . here; ln -s keys shortcut; ln -s ../elsewhere away"#,
    );
    if is_in_git {
        shell(
            &project,
            r#"
            git init -q; git add .gitignore countersign.toml
            git -c user.name=test -c user.email=test@example.invalid commit -qm Start
            echo "$SECRET" > .git/notes.md"#,
        );
    }
    project
}

#[test]
fn no_secret_is_read_as_a_plan_or_a_flow() {
    for is_in_git in [true, false] {
        let project = with_secrets(is_in_git);
        project.write("work/plan.md", "- [ ] Greet");
        let mut client = project.client();
        client.ok("start", json!({ "workflowId": "todo-list", "plan": "here/plan.md" }));
        project.write("work/.countersign/notes.md", SECRET);
        for path in PATHS.into_iter().chain([".git/notes.md", ".countersign/notes.md"]) {
            let as_plan = json!({ "workflowId": "todo-list", "plan": path });
            assert_has(&client.refused("start", as_plan, "invalid_input"), "names no file");
            client.refused("start", json!({ "workflowId": path }), "not_found");
        }
    }
}

#[test]
fn no_secret_is_shown_by_being_named_watched_linked_to_or_no_longer_ignored() {
    for is_in_git in [true, false] {
        let project = with_secrets(is_in_git);
        let mut client = project.client();
        let promising = with(contract(), json!({ "artifacts": ["keys/key.md"] }));
        let view =
            client.ok("start", json!({ "workflowId": "robust-task", "contract": promising }));
        let step = json!({ "id": "s1", "action": "Write it", "expected": "It exists", "artifacts": ["private"] });
        let view = client.ok("step", with(honest(&view), json!({ "input": { "steps": [step] } })));
        let view = client.answer_until(view, "execute");
        shell(
            &project,
            r#"
            for file in .env keys/key.md ../elsewhere/outside.md; do echo "$SECRET too" >> $file; done
            printf '.env\nkeys/\n' > .gitignore
            echo 'hello, reader' > greeting.txt"#,
        );
        let mut shown = vec![client.call("diff", json!({})).to_string()];
        let mut reply = honest(&view);
        reply["input"]["artifacts"] = json!(PATHS);
        shown.push(client.refused("step", reply.clone(), "invalid_input").to_string());
        let inside = PATHS.into_iter().filter(|path| !path.contains("outside"));
        reply["input"]["artifacts"] = inside.chain(["keys"]).collect();
        let review = client.ok("step", reply);
        assert_eq!(review["directive"]["activity"], "review");
        for part in ["+hello, reader", "token.txt", "private/notes.md", "keys/inner/key.md"] {
            assert_has(&review["directive"]["instruction"], part);
        }
        shown.push(review.to_string());
        shown.push(client.record(&view["run"], "directive"));
        assert_eq!(client.answer_until(review, "")["result"]["outcome"], "complete");

        for arguments in [json!({}), json!({ "step": "s1" }), json!({ "stat": true })] {
            shown.push(client.ok("diff", arguments).to_string());
        }
        for line in client.record(&view["run"], "").lines() {
            shown.push(client.record(&view["run"], line.split(':').next().unwrap()));
        }
        for command in
            ["diff", "report --format html", "report --format md", "export --bundle ../bundle.json"]
        {
            let output = project.run(&command.split(' ').collect::<Vec<_>>());
            assert!(output.status.success(), "{output:?}");
            shown.push(format!("{output:?}"));
        }
        shown.push(project.read("bundle.json"));
        for text in shown {
            assert!(!text.contains("hunter2"), "in git: {is_in_git}: {text}");
        }
    }
}

#[test]
fn an_exam_takes_no_file_through_a_link() {
    let project = with_secrets(false);
    shell(&project, "mkdir ../exam; ln -s ../work/.env ../exam/test_env.sh");
    let output = project.run(&["start", "handoff", "--exam", "../exam"]);
    assert_has(&json!(format!("{output:?}")), "is a link that leads out of");
    assert_eq!(project.client().run_count(), 0);
}
