//! Which items run when, what lands, and what the parent makes of it.

use super::{Repository, child, stages};
use crate::project::{has, id};

#[test]
fn marked_neighbours_run_together_and_the_user_lands_one_branch() {
    let plan = "Add no dependency.\n\n## Work\n\n- [x] T0 Zero\n- [ ] T1 First\n\
                - [ ] T2 [P] Second\n  - in two.rs\n- [ ] T3 [P] Third\n- [ ] T4 Last\n";
    let repository = Repository::new(
        plan,
        "execute_t2() { meet t3; cat t1.txt > t2.txt; }; execute_t3() { meet t2; execute; }\n\
         execute_t4() { cat t2.txt t3.txt > t4.txt; }",
    );
    repository.write("list", "the user's own edit\n");
    let ran = repository.run_plan("--jobs 4").exits(0);
    let (view, run) = (ran.json(), id(&ran.json()).to_owned());
    assert_eq!(stages(&view), "T0 ticked, T1 landed, T2 landed, T3 landed, T4 landed");
    has(&ran.err, "T2  landed");
    assert_eq!(view["result"]["summary"], "T1: Did t1. T2: Did t2. T3: Did t3. T4: Did t4.");
    assert_eq!((repository.all_calls().len(), &view["spent"]["calls"]), (9, &9.into()));
    assert_eq!(repository.all_calls()[8], "plan review");
    for part in ["in two.rs", "Add no dependency."] {
        has(&repository.read("../prompt-t2-execute"), part);
        has(&repository.read("../prompt-t2-review"), part);
    }
    assert_eq!(repository.sh("git status --short; git log --format=%s"), " M list\nStart\n");
    assert_eq!(repository.sh("git worktree list").lines().count(), 2);
    repository.is_sound(&view);

    let status = repository.json("status");
    assert_eq!((id(&status), stages(&status)), (run.as_str(), stages(&view)));
    assert_eq!(status["authors"], serde_json::json!(["executor"]));
    let delivery = repository.read(&format!(".countersign/{run}/final/delivery.md"));
    for part in ["`T0` is ticked", "`T4` landed at", child(&view, "T4"), "9 agent calls", "Did t3"]
    {
        has(&delivery, part);
    }
    has(&delivery, "**Untested change.** In the items `T1`, `T2`, `T3`, `T4`");
    for needless in ["without authority", "Upstream", "Rechecks"] {
        assert!(!delivery.contains(needless), "{delivery}");
    }

    let commits = repository.commits_of(&run);
    repository.text("land");
    assert_eq!(repository.read("t4.txt"), "t1\nt3\n");
    assert_eq!(repository.sh("git log --oneline").lines().count(), commits.len() + 1);
    assert_eq!(repository.sh("git status --short; git branch"), " M list\n* main\n");
}

#[test]
fn a_failed_item_holds_back_only_its_dependants_and_a_continuation_does_the_rest() {
    let plan = "- [ ] T1 One\n- [ ] T2 Two (depends on T1)\n- [ ] T3 Three (depends on T2)\n- [ ] T4 Four\n";
    let repository = Repository::new(plan, "execute_t1() { execute; blocked; }");
    let view = repository.run_plan("--jobs 2").exits(3).json();
    assert_eq!(stages(&view), "T1 failed, T2 held_back, T3 held_back, T4 landed");
    has(view["result"]["reason"].as_str().unwrap(), "It cannot be done");
    assert_eq!(repository.commits_of(id(&view)), ["T4"]);
    assert_eq!(repository.sh("cat ../trees/t1-*/t1.txt"), "t1\n", "its work is kept");
    repository.refused("land", "ended");
    repository.is_sound(&view);

    repository.write("../items.sh", "");
    let again = repository.json(&format!("run --from {}", id(&view)));
    assert_eq!(stages(&again), "T1 landed, T2 landed, T3 landed");
    assert_eq!(repository.commits_of(id(&again)), ["T4", "T1", "T2", "T3"]);
    has(&again["result"].to_string(), "In the items `T1`, `T2`, `T3`, `T4`");
    repository.is_sound(&again);
    repository.text("land");
    assert_eq!(repository.sh("cat t?.txt"), "t1\nt2\nt3\nt4\n");

    let list = repository.text("list");
    has(&list, id(&view));
    for folder in list.lines().filter_map(|row| row.split_once(" (in ")?.1.strip_suffix(')')) {
        assert!(std::path::Path::new(folder).exists(), "{list}");
    }
}

#[test]
fn in_a_plain_list_a_failure_holds_back_what_follows_unless_it_is_optional() {
    let plan = "- [ ]* T1 One\n- [ ] T2 Two\n- [ ] T3 Three\n- [ ] T4 Four\n- [ ] T5 Five\n";
    let repository = Repository::new(plan, "execute_t1() { blocked; }; execute_t3() { blocked; }");
    let view = repository.run_plan("--jobs 4 --only T1,T2,T3,T5").exits(3).json();
    assert_eq!(stages(&view), "T1 failed, T2 landed, T3 failed, T5 held_back");
    has(&view["notes"].to_string(), "one at a time");
    repository.is_sound(&view);

    let view = repository.run_plan("--jobs 4 --only T3,T4").exits(3).json();
    assert_eq!(repository.all_calls().last().unwrap(), "t3 decide", "there is nothing to review");
    repository.is_sound(&view);
}

#[test]
fn a_ticked_item_does_not_part_two_that_may_overlap() {
    let plan = "- [ ] T1 [P] One\n- [x] T2 Two\n- [ ] T3 [P] Three\n";
    let repository = Repository::new(plan, "execute_t1() { blocked; }");
    let view = repository.run_plan("--jobs 2").exits(3).json();
    assert_eq!(stages(&view), "T1 failed, T2 ticked, T3 landed");
}

#[test]
fn two_items_that_pass_alone_and_fail_together_do_not_both_land() {
    let repository = Repository::new(
        "- [ ] T1 [P] Light it\n- [ ] T2 [P] Fill it\n",
        "execute_t1() { meet t2; touch fire; }; execute_t2() { meet t1; touch fuel; }\nrepair() { blocked; }",
    );
    let view = repository.run_plan("--jobs 2").exits(3).json();
    let files =
        repository.sh(&format!("git ls-tree --name-only {}", repository.branch_of(id(&view))));
    let expected =
        if files.contains("fire") { "T1 landed, T2 failed" } else { "T1 failed, T2 landed" };
    assert_eq!(stages(&view), expected);
    assert_ne!(files.contains("fire"), files.contains("fuel"));
    repository.is_sound(&view);
}

#[test]
fn items_that_all_conflict_need_one_repair_each() {
    let plan: String = (1..=4).map(|n| format!("- [ ] T{n} [P] Add a line\n")).collect();
    let behaviour = "execute() { meet t1 t2 t3 t4; append list; }\n\
                     repair() { grep -v '^[<=>]' list > new; mv new list; item=merging; }";
    let repository = Repository::new(&plan, behaviour);
    let view = repository.run_plan("--jobs 4").exits(0).json();
    let summary = view["result"]["summary"].as_str().unwrap();
    has(summary, "T4: Did t4");
    assert_eq!(summary.matches("(To merge it: Did merging)").count(), 3, "{summary}");
    assert_eq!((repository.calls("repair"), repository.calls("review")), (3, 8));
    repository.text("land");
    assert_eq!(repository.sh("sort list"), "start\nt1\nt2\nt3\nt4\n");
    repository.is_sound(&view);
}

#[test]
fn what_the_children_were_granted_costs_the_parent_no_call_and_no_second_question() {
    let repository = Repository::configured(
        "protected = [\"LICENSE\"]",
        "- [ ] T1 [P] Relicense\n- [ ] T2 [P] Allow both\n- [ ] T3 Test more\n",
        r#"ask() { asks=',"exceptions":[{"about":"'$1'","reason":"It is the goal"}]'; }
           execute_t1() { echo Free > LICENSE; ask LICENSE; }
           execute_t2() { touch fire fuel; echo true > tests/check.sh; ask tests/check.sh; }
           execute_t3() { echo true > tests/test_more.sh; }
           review() { id=$(awk -F '"' '$2 == "id" { id = $4 } $4 == "asked" { print id; exit }' "$COUNTERSIGN_DIRECTIVE")
                      [ -z "$id" ] || rulings=',"rulings":[{"about":"'$id'","granted":true,"reason":"Asked for"}]'; }"#,
    );
    let view = repository.run_plan("--jobs 2").exits(4).json();
    assert_eq!(stages(&view), "T1 needs_user, T2 landed, T3 waiting");
    repository.decide(child(&view, "T1"), "grant");
    let view = repository.json("resume");
    assert_eq!(repository.calls("repair"), 0, "{:?}", repository.all_calls());
    for part in
        ["In the item `T1`: `x1` (protected_changed)", "In the item `T2`: `x1` (test_changed)"]
    {
        has(&view["result"].to_string(), part);
    }
    repository.is_sound(&view);
}

#[test]
fn an_item_takes_its_baselines_from_its_relatives_unless_a_check_leaves_a_file() {
    let plan = "- [ ] T1 [P] One\n- [ ] T2 [P] Two\n- [ ] T3 Three\n";
    let together = "execute_t1() { meet t2; execute; }; execute_t2() { meet t1; execute; }";
    for (check, baselines_taken) in [("true", 0), ("echo $$ > stamp", 4)] {
        let repository = Repository::new(plan, together);
        repository.write("tests/check.sh", check);
        repository.sh("git commit -qam Check");
        let view = repository.run_plan("--jobs 2").exits(0).json();
        let logs =
            ["T1", "T2", "T3"].map(|item| repository.text(&format!("log {}", child(&view, item))));
        let logs = logs.concat();
        let baselines: Vec<_> =
            logs.lines().filter(|it| it.contains("on the starting files")).collect();
        assert_eq!(baselines.len(), 4, "one for each start, and one for the merge: {logs}");
        let is_lent = |line: &&&str| line.contains("as the run");
        assert_eq!(4 - baselines.iter().filter(is_lent).count(), baselines_taken, "{logs}");
        repository.text("land");
        assert_eq!(repository.sh("git ls-files stamp"), "");
    }
}

#[test]
fn a_false_tick_is_found_in_the_merged_whole_and_mended_there() {
    let repository = Repository::new(
        "- [x] T1 One\n- [ ] T2 Two\n",
        r#"review_plan() { [ -e t1.txt ] || verdict='{"verdict":"repair","summary":"No","findings":[{"about":"T1","cause":"artifact","detail":"It is not done"}]}'; }
           repair_plan() { echo t1 > t1.txt; criterion=T1; }"#,
    );
    let view = repository.run_plan("--jobs 2").exits(0).json();
    assert_eq!(repository.all_calls()[2..], ["plan review", "plan repair", "plan review"]);
    repository.is_sound(&view);
    repository.text("land");
    assert_eq!(repository.sh("git log --format=%s; cat t?.txt"), "Plan\nT2: Two\nStart\nt1\nt2\n");
}

#[test]
fn a_plan_that_conflicts_with_the_users_branch_is_repaired_in_the_parent() {
    let repository = Repository::new(
        "- [ ] T1 [P] One\n- [ ] T2 [P] Two\n",
        "execute_t1() { append list; }; repair_plan() { repair; criterion=T1; }",
    );
    let run = id(&repository.run_plan("--jobs 2").exits(0).json()).to_owned();
    repository.sh("echo mine >> list; git commit -qam Mine");
    repository.text("land");
    repository.is_sound(&repository.status(&run));
    assert_eq!(repository.all_calls()[5..], ["plan repair", "plan review"]);
    assert_eq!(repository.sh("sort list; cat t2.txt"), "mine\nstart\nt1\nt2\n");
    assert_eq!(repository.sh("git log --format=%s | grep -c '^T[12]:'"), "2\n");
}

#[test]
fn jobs_are_refused_where_they_make_no_sense() {
    let repository = Repository::new("- [ ] T1 One\n", "");
    repository.run("run --plan tasks.md --jobs 0").exits(2);
    has(
        &repository.refused("run fix --goal Greet --jobs 2", "invalid_input").to_string(),
        "no plan",
    );
    has(&repository.refused("run --goal Greet --jobs 2", "invalid_input").to_string(), "--plan");
    assert_eq!(repository.sh("git branch"), "* main\n");
    repository.text("start fix --goal Greet");
    repository.refused("resume --jobs 2", "invalid_input");
    repository.sh("rm -rf .git");
    has(&repository.run_plan("--jobs 2").refused("unavailable").to_string(), "no git repository");
}

#[test]
fn no_retry_is_offered_for_a_whole_that_lacks_an_item() {
    let plan = "- [ ] T1 [P] One\n- [ ] T2 [P] Two\n";
    let lacking =
        r#"review_plan() { verdict='{"verdict":"blocked","summary":"It cannot be judged"}'; }"#;
    let options = |repository: &Repository| repository.json("next")["directive"]["options"].clone();
    let whole = Repository::new(plan, lacking);
    whole.run_plan("--jobs 2 --mode interactive").exits(4);
    assert_eq!(options(&whole), serde_json::json!(["retry", "finish_incomplete"]));

    let repository = Repository::new(plan, &format!("{lacking}; execute_t2() {{ blocked; }}"));
    let view = repository.run_plan("--jobs 2 --mode interactive").exits(4).json();
    repository.decide(child(&view, "T2"), "finish_incomplete");
    repository.run("resume").exits(4);
    assert_eq!(options(&repository), serde_json::json!(["finish_incomplete"]));
    repository.decide(id(&view), "finish_incomplete");
    has(&repository.text("status"), &format!("run --from {}", id(&view)));

    repository.write("../items.sh", "");
    assert_eq!(stages(&repository.json(&format!("run --from {}", id(&view)))), "T2 landed");
}
