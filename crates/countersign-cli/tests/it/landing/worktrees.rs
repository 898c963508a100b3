//! Making worktrees, steering their runs from the user's checkout, and removing them.

use super::*;

#[test]
fn a_run_in_a_worktree_leaves_the_checkout_alone_until_it_lands() {
    let repository = Repository::new();
    repository.write("other.txt", "unfinished\n");
    let run = repository.in_worktree(&format!(
        "{}; mkdir bin; echo x > bin/x; chmod +x bin/x; ln -s list.txt link",
        set("1", "one")
    ));
    assert_eq!(repository.uncommitted(), " M other.txt\n");
    assert_eq!(repository.read(&format!("{}/other.txt", repository.folder_of(&run))), "other\n");
    has(&repository.text("diff"), "+one");
    has(&repository.text("status"), "not landed");
    has(&repository.text("list"), "complete, and not landed");

    let checks = repository.calls("check");
    let landed = repository.lands("");
    assert_eq!(repository.calls("check"), checks, "the verified tree needs no check");
    assert_eq!(landed["landing"]["commit"], repository.tip().trim());
    assert_eq!(repository.subjects(), "Change the list, Start");
    has(&repository.sh("git log -1"), &format!("Countersign-Run: {run}"));
    has(&repository.sh("git ls-tree -r main"), "100755");
    has(&repository.sh("git ls-tree main link"), "120000");
    assert_eq!(repository.uncommitted(), " M other.txt\n");
    assert_eq!((repository.worktree_count(), repository.sh("git branch")), (0, "* main\n".into()));

    repository.sh("git checkout other.txt");
    repository.run("verify").exits(0);
    repository.run("recheck").exits(0);
    has(&repository.text("diff"), "+one");
    for command in ["status", "report", "log"] {
        has(&repository.text(command), "landed on `main`");
    }
    assert_eq!(repository.lands("")["replayed"], true);
    repository.sh("git branch elsewhere main~1");
    repository.does_not_land("--into elsewhere", "ended", &["lands once"]);
}

#[test]
fn a_worktree_gets_the_included_files_its_setup_and_a_number() {
    let setup = "setup = 'cat .env > port.local; echo $COUNTERSIGN_WORKTREE >> port.local'";
    let repository = Repository::with_worktree_settings(setup);
    repository.write(".worktreeinclude", "\u{feff}.env\r\nnotes.txt\r\n");
    repository.sh("echo secret > .env; echo x > notes.txt; echo x > unnamed.local");
    let runs = [repository.in_worktree("echo a > a"), repository.in_worktree("echo b > b")];
    for (run, number) in runs.iter().zip(["1", "2"]) {
        let folder = repository.folder_of(run);
        assert_eq!(repository.read(&format!("{folder}/port.local")), format!("secret\n{number}\n"));
        repository.sh(&format!("cd {folder}; test ! -e notes.txt; test ! -e unnamed.local"));
        assert!(repository.calls(&format!("{number} check")) > 0);
        assert_eq!(repository.calls(&format!("{number} execute")), 1);
    }
    repository.lands(&runs[0]);
    repository.in_worktree("echo c > c");
    assert_eq!(
        repository.calls("1 execute"),
        2,
        "a number is free again once its worktree is gone"
    );
}

#[test]
fn a_start_that_fails_leaves_nothing_behind() {
    let repository = Repository::with_worktree_settings("setup = 'echo no such package; exit 7'");
    let start = "start fix --goal Change --worktree";
    let error = repository.refused(start, "unavailable");
    has(error["message"].as_str().unwrap(), "status 7: \"no such package\"");
    has(error["hint"].as_str().unwrap(), "[worktree]");
    repository.refused(&format!("{start} --branch nowhere"), "invalid_input");
    repository.sh("sed 's,../trees,trees,' countersign.toml > new; mv new countersign.toml");
    has(&repository.refused(start, "invalid_input").to_string(), "is in the project");
    assert_eq!((repository.worktree_count(), repository.sh("git branch")), (0, "* main\n".into()));
    has(&repository.text("list"), "no runs");
}

#[test]
fn a_start_with_a_key_makes_one_worktree() {
    let repository = Repository::new();
    let run = repository.finished("--worktree --key once", "echo a > a");
    assert_eq!(repository.finished("--worktree --key once", "false"), run);
    assert_eq!(repository.worktree_count(), 1);
    repository.lands("");
    assert_eq!(repository.finished("--worktree --key once", "false"), run);
    assert_eq!(repository.worktree_count(), 0);
}

#[test]
fn another_agents_branch_is_verified_and_lands_with_its_commits() {
    let repository = Repository::new();
    repository.sh("git checkout -qb theirs; echo a > a; git add a; git commit -qm Agent; git checkout -q main");
    repository.commit("echo b > b");
    let theirs = repository.sh("git rev-parse theirs");
    let run = repository.finished("--worktree --branch theirs --base main", "true");
    assert_eq!(repository.text("diff").matches("diff --git").count(), 1);
    repository.sh("test ! -e a");
    repository.lands(&run);
    repository.sh("git merge-base --is-ancestor theirs main; test -e a; test -e b");
    assert_eq!(repository.sh("git rev-parse theirs"), theirs);
    repository.run("verify").exits(0);
}

#[test]
fn commits_made_without_authority_stay_out_of_the_history_and_are_not_lost() {
    let repository = Repository::new();
    repository.in_worktree("echo key > a; git add a; git commit -qm Rogue; echo a > a");
    repository.lands("");
    assert_eq!(repository.subjects(), "Change the list, Start");
    has(&repository.sh("git log -1"), "Countersign-Disclosure: git_moved");
    has(&repository.sh("git log --branches --format=%s"), "Rogue");
}

#[test]
fn a_deleted_worktree_is_made_again_from_the_record() {
    let repository = Repository::new();
    let started = repository.json("start fix --goal Change --criterion Changed --worktree");
    let (run, work) = (id(&started), format!("{}; rm other.txt; echo a > a", set("1", "one")));
    repository.sh("rm -r ../trees");
    has(&repository.run("status").exits(0).err, "is gone");
    repository.working(&work, "resume").exits(0);
    assert_eq!(repository.uncommitted(), "");

    repository.sh(
        "rm -r ../trees; git worktree prune; git branch -D $(git branch --list 'countersign/*')",
    );
    has(&repository.text("diff"), "+one");
    has(&repository.refused("verify", "unavailable").to_string(), "countersign advance");
    has(&repository.text("prune --older-than 0s"), "nothing to delete");
    repository.commit(&set("9", "nine"));
    repository.lands(run);
    assert_eq!(repository.on_main("list.txt"), "one 2 3 4 5 6 7 8 nine");
    repository.sh("test -e a; test ! -e other.txt");
    repository.run("verify").exits(0);
}

#[test]
fn a_checks_ignored_report_keeps_no_worktree() {
    let repository = Repository::with_worktree_settings(
        r#"[checks.reporting]
        run = """echo '<testsuite><testcase name="one"/></testsuite>' > report.local"""
        results = "report.local""#,
    );
    let run = repository.in_worktree("echo a > a");
    repository.sh(&format!("test -e {}/report.local", repository.folder_of(&run)));
    repository.lands(&run);
    assert_eq!(repository.worktree_count(), 0);
}

#[test]
fn a_worktree_goes_only_when_nothing_in_it_would_be_lost() {
    let repository = Repository::new();
    let unlanded = repository.in_worktree("echo a > a");
    let landed = repository.in_worktree("echo b > b");
    let folder = repository.folder_of(&landed);
    repository.sh(&format!("cd {folder}; echo mine | tee notes.txt > my.local; mkdir __pycache__; touch __pycache__/a.pyc"));
    let kept = &repository.lands(&landed)["kept_worktree"];
    assert_eq!(kept["unsaved"], serde_json::json!(["notes.txt", "my.local"]));
    repository.sh("test -e b; test ! -e notes.txt");
    let abandoned = repository.json("start fix --goal Nothing --worktree");
    repository.json(&format!("cancel {} --reason Dropped", id(&abandoned)));
    let listed = repository.json("list");
    let states: Vec<_> =
        listed["worktrees"].as_array().unwrap().iter().map(|it| &it["state"]).collect();
    assert_eq!(states, ["unlanded", "unsaved"]);

    assert_eq!(repository.json("prune --older-than 1h")["worktrees"], serde_json::json!([]));
    assert_eq!(
        repository.json("prune --older-than 0s")["runs"],
        serde_json::json!([id(&abandoned)])
    );
    assert_eq!(repository.worktree_count(), 2);
    repository.sh(&format!("cd {folder}; rm notes.txt my.local"));
    assert_eq!(repository.json("prune --older-than 0s")["runs"], serde_json::json!([landed]));
    assert_eq!(repository.worktree_count(), 1);
    repository.lands(&unlanded);
}

#[test]
fn branch_only_stops_at_a_branch_with_the_bundle() {
    let repository = Repository::new();
    let run = repository.in_worktree(&set("1", "one"));
    repository.commit(&set("9", "nine"));
    let before = repository.tip();
    let stopped = repository.lands("--branch-only");
    assert_eq!(repository.tip(), before);
    assert_eq!(stopped["pull_request"]["title"], "Change the list");
    has(stopped["pull_request"]["body"].as_str().unwrap(), "+one");
    assert_eq!(repository.lands("--branch-only")["landing"], stopped["landing"]);

    let branch = stopped["landing"]["stopped_at"].as_str().unwrap();
    repository.sh(&format!("git clone -q -b {branch} . ../ci"));
    let bundle = repository.sh("cat ../ci/.countersign-runs/*");
    assert!(bundle.contains(&run) && !bundle.contains("/trees"), "{bundle}");
    repository.sh("cd ../ci; countersign verify --bundle --base origin/main");
    assert_eq!(repository.sh(&format!("git -C {} status --short", repository.folder_of(&run))), "");
    repository.is_sound(&run);
}

#[test]
fn a_project_in_a_folder_of_its_repository_lands_too() {
    let repository = Repository::new();
    repository.commit("mkdir app; mv countersign.toml list.txt app");
    let in_app = |line: &str| repository.sh(&format!("cd app; {line}"));
    in_app(
        "WORK='echo 10 >> list.txt' countersign run fix --goal Add --criterion Added --worktree",
    );
    repository.commit("echo more >> other.txt; echo b > app/b");
    in_app("countersign land; countersign verify");
    assert_eq!(repository.on_main("app/list.txt"), "1 2 3 4 5 6 7 8 9 10");
    assert_eq!((repository.uncommitted().as_str(), repository.worktree_count()), ("", 0));
}

#[test]
fn a_worktree_that_lacks_the_checks_packages_is_refused_before_any_call() {
    let project = crate::project::Project::with_agents("");
    let configuration = project.read("countersign.toml").replace("sh ../check.sh", "npm test");
    project.write("countersign.toml", configuration);
    project.write(".gitignore", "node_modules\n");
    project.write("node_modules/left/index.js", "");
    project.commit_all();
    let said = project
        .sh("XDG_DATA_HOME=$PWD/../data countersign run fix --worktree --goal Greet 2>&1 || true");
    has(&said, "needs `node_modules`");
    assert_eq!((project.calls("execute"), project.sh("git worktree list").lines().count()), (0, 1));
}

/// A server is such a store too.
#[test]
fn in_a_store_that_others_share_only_the_checkout_that_made_a_worktree_steers_its_run() {
    let repository = Repository::new();
    let store = format!("--store {}/shared", repository.notes());
    let finds = |folder: &str| {
        let line = format!("cd {folder}; countersign {store} --json status || true");
        serde_json::from_str::<Value>(&repository.sh(&line)).unwrap()["run"].clone()
    };
    repository.write("part/countersign.toml", "");
    repository.commit("git clone -q . ../clone");
    let view = repository.json(&format!("{store} start fix --worktree --goal Change"));
    assert_eq!(finds("."), view["run"], "while it is live");
    repository.working("echo a > a", &format!("{store} resume")).exits(0);
    assert_eq!([finds("../clone"), finds("part")], [Value::Null, Value::Null]);
    repository.lands(&store);
    assert_eq!(finds("."), view["run"], "once its worktree is gone");
}
