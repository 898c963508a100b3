//! A plan that waits, is stopped or is cancelled, and goes on.

use rustix::process::Signal;

use super::{Repository, child, stages};
use crate::project::{eventually, has, id, is_gone};
use crate::terminal::Terminal;

const THREE: &str = "- [ ] T1 [P] One\n- [ ] T2 [P] Two\n- [ ] T3 [P] Three\n";
const HANGS: &str = "execute_t2() { echo $$ > $NOTES/process; wait_for never; }";

#[test]
fn the_parents_cap_covers_the_children_and_a_resume_renews_it() {
    let repository = Repository::configured("[spend]\nmax_calls = 4", THREE, "");
    let view = repository.run_plan("--jobs 1").exits(4).json();
    assert_eq!(stages(&view), "T1 landed, T2 landed, T3 waiting");
    assert_eq!((repository.all_calls().len(), &view["spent"]["calls"]), (4, &4.into()));
    has(&view["cap_reached"].to_string(), &format!("resume {}", id(&view)));
    let view = repository.json("resume");
    assert_eq!(view["spent"]["calls"], 7);
    repository.is_sound(&view);
}

#[test]
fn an_item_that_waits_for_the_user_gives_its_job_to_the_next() {
    let stuck_once = "execute_t1() { [ -e $NOTES/lifted ] || blocked; execute; }";
    let repository = Repository::new(THREE, stuck_once);
    let ran = repository.run("run --plan tasks.md --jobs 1 --mode interactive").exits(4);
    let view = repository.json("status");
    assert_eq!(stages(&view), "T1 needs_user, T2 landed, T3 landed");
    has(&ran.out, &format!("next {}", child(&view, "T1")));
    repository.refused("amend --criterion More --reason Why", "out_of_turn");

    repository.write("../lifted", "");
    repository.decide(child(&view, "T1"), "retry");
    repository.is_sound(&repository.json("resume"));
}

#[test]
fn a_terminal_shows_each_item_and_asks_for_the_one_that_is_stuck() {
    let repository = Repository::new(THREE, "execute_t2() { blocked; }");
    let mut terminal =
        Terminal::open(&repository, "run --plan tasks.md --jobs 2 --mode interactive");
    let shown = terminal.answer("finish_incomplete", "2");
    for part in ["T3  waiting", "T1  landed", "of 3 items finished", "The item T2 needs you"] {
        has(&shown, part);
    }
    terminal.answer("Why", "It is not needed");
    has(&terminal.ends(3), "2 of 3 items landed");
}

#[test]
fn a_hook_that_refuses_an_item_loses_nothing() {
    let repository = Repository::new(THREE, "");
    repository.write(".git/hooks/commit-msg", "#!/bin/sh\n! grep T2 \"$1\"\n");
    repository.sh("chmod +x .git/hooks/commit-msg");
    let view = repository.run_plan("--jobs 2").exits(4).json();
    assert_eq!(stages(&view), "T1 landed, T2 landing, T3 landed");
    has(&view["gave_up"].to_string(), "hook refused");

    repository.text(&format!("land {} --message Second", child(&view, "T2")));
    let view = repository.json("resume");
    assert_eq!(repository.commits_of(id(&view))[2], "Second");
    assert_eq!(repository.all_calls().len(), 7);
    repository.is_sound(&view);
}

#[test]
fn a_broken_agent_stops_no_more_items_than_there_are_jobs_and_a_repin_reaches_them() {
    let repository = Repository::new(THREE, "execute() { meet t1 t2 t3; echo $item > $item.txt; }");
    let config = repository.read("countersign.toml");
    repository
        .write("countersign.toml", config.replacen("run = \"sh /", "run = \"no-such-agent /", 1));
    let view = repository.run_plan("--jobs 2").exits(4).json();
    has(&view["gave_up"].to_string(), "2 items cannot go on");
    assert!(view["items"][2]["run"].is_null());

    repository.write("countersign.toml", config);
    repository.text("repin --reason Mended");
    // The three meet only if they are all under way at once.
    repository.is_sound(&repository.json("resume --jobs 3"));
}

#[test]
fn an_interrupt_ends_the_agents_and_loses_nothing() {
    let repository = Repository::new(THREE, HANGS);
    let running = repository.spawn("run --plan tasks.md --jobs 1");
    let agent = repository.process_in("../process");
    running.signal(Signal::INT);
    running.wait().exits(130);
    eventually("the agent's end", || is_gone(&agent));

    repository.write("../items.sh", "");
    repository.sh("rm -r ../trees/plan-* ../trees/t2-*");
    let view = repository.json("resume");
    assert_eq!(repository.commits_of(id(&view)), ["T1", "T2", "T3"]);
    repository.text("land");
    assert_eq!(repository.sh("cat t?.txt"), "t1\nt2\nt3\n");
}

#[test]
fn a_cancel_ends_the_children_and_a_continuation_keeps_what_has_landed() {
    let repository = Repository::new(THREE, HANGS);
    let running = repository.spawn("--json run --plan tasks.md --jobs 1");
    let agent = repository.process_in("../process");
    repository.text("cancel --reason Enough");
    let view = running.wait().exits(3).json();
    eventually("the agent's end", || is_gone(&agent));
    assert_eq!(view["result"]["outcome"], "cancelled");
    assert_eq!(stages(&view), "T1 landed, T2 failed, T3 waiting");
    repository.is_sound(&view);

    repository.write("../items.sh", "");
    let again = repository.json(&format!("run --from {}", id(&view)));
    assert_eq!(repository.commits_of(id(&again)), ["T1", "T2", "T3"]);
    assert!(!again["result"].to_string().contains("others_changes"), "{again:#}");
    repository.is_sound(&again);
}

#[test]
fn an_item_under_way_counts_in_the_spending_and_is_at_work_only_while_an_agent_is() {
    let hangs = "review_t2() { echo $$ > $NOTES/process; wait_for never; }";
    let repository = Repository::new(THREE, hangs);
    let running = repository.spawn("run --plan tasks.md --jobs 1");
    repository.process_in("../process");
    let status = repository.json("status");
    assert_eq!(stages(&status), "T1 landed, T2 reviewing, T3 waiting");
    assert_eq!(status["spent"]["calls"], 3);
    for command in ["status", "report", "report --format html"] {
        has(&repository.text(command), "3 agent calls");
    }

    running.signal(Signal::INT);
    running.wait().exits(130);
    let status = repository.json("status");
    assert_eq!(stages(&status), "T1 landed, T2 waiting, T3 waiting");
    assert_eq!(status["items"][1]["detail"], "for the reviewer");
}

#[test]
fn a_cap_counts_the_calls_of_an_item_that_has_not_landed() {
    let repository = Repository::configured("[spend]\nmax_calls = 3", THREE, "");
    let view = repository.run_plan("--jobs 1").exits(4).json();
    assert_eq!(repository.all_calls(), ["t1 execute", "t1 review", "t2 execute"]);
    assert_eq!(view["spent"]["calls"], 3);
}
