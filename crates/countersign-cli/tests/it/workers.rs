//! `work`.

use rustix::process::Signal;
use serde_json::json;

use crate::project::*;

/// Starts a run in the first project's store.
fn start_in(store: &Project, project: &Project) -> String {
    let store = store.path(".countersign");
    id(&project.json(&format!("start handoff {TASK} --store '{}'", store.display()))).to_owned()
}

#[test]
fn several_workers_share_the_runs_and_repeat_nothing() {
    let projects: Vec<Project> = (0..6).map(|_| Project::with_agents("")).collect();
    projects.iter().for_each(|project| _ = start_in(&projects[0], project));
    let workers = [(); 3].map(|()| projects[0].spawn("work --jobs 2 --until-idle"));
    workers.into_iter().for_each(|worker| _ = worker.wait().exits(0));
    let runs = projects[0].json("list")["runs"].take();
    assert!(runs.as_array().unwrap().iter().all(|run| run["outcome"] == "complete"), "{runs:#}");
    assert!(
        projects
            .iter()
            .all(|project| [project.calls("execute"), project.calls("review")] == [1, 1])
    );
}

#[test]
fn a_worker_takes_only_its_roles() {
    let project = Project::with_agents("");
    project.start("handoff", "autonomous");
    project.text("work --role reviewer --until-idle");
    assert_eq!(project.read("../calls"), "");
    project.text("work --role executor,planner --until-idle");
    assert_eq!(project.json("next")["directive"]["role"], "reviewer");
    project.text("work --role reviewer --until-idle");
    assert_eq!(project.json("next")["directive"]["role"], "coordinator");
}

#[test]
fn bad_runs_neither_stop_a_worker_nor_spin_it() {
    let good = Project::with_agents("");
    let (prose, failing) = (
        Project::with_agents("on_execute() { echo Done.; }"),
        Project::with_agents("on_execute() { exit 1; }"),
    );
    let patient = failing
        .read("countersign.toml")
        .replace("[agents.reviewer]", "retry_for = \"2s\"\n[agents.reviewer]");
    failing.write("countersign.toml", patient);
    let (by_hand, absent) =
        (Project::configured("mode = \"autonomous\""), Project::with_agents(""));
    let [good_id, prose_id, failing_id, _, absent_id, damaged_id] =
        [&good, &prose, &failing, &by_hand, &absent, &Project::with_agents("")]
            .map(|project| start_in(&good, project));
    let at_start = good.json(&format!("next {absent_id}"))["revision"].take();
    drop(absent);
    let journal = format!(".countersign/{damaged_id}/journal.jsonl");
    good.write(&journal, good.read(&journal).replacen("Greet", "Great", 1));

    let report = good.json("work --until-idle");
    assert_eq!(report["ended"], 1);
    let is_aside =
        |id: &String| report["set_aside"].as_array().unwrap().iter().any(|row| row["run"] == **id);
    assert_eq!(
        [&good_id, &prose_id, &failing_id, &absent_id].map(is_aside),
        [false, true, true, false]
    );
    has(&report["set_aside"].to_string(), &format!("`countersign resume {prose_id}`"));
    assert_eq!(prose.calls("execute"), 4);
    assert!((2..=6).contains(&failing.calls("execute")), "{}", failing.read("../calls"));
    assert_eq!(good.json(&format!("next {absent_id}"))["revision"], at_start);
}

#[test]
fn a_failing_agent_does_not_keep_other_runs_waiting() {
    let (failing, good) =
        (Project::with_agents("on_execute() { exit 1; }"), Project::with_agents(""));
    start_in(&failing, &failing);
    let worker = failing.spawn("work");
    eventually("a failure", || failing.calls("execute") > 0);
    let run = start_in(&failing, &good);
    eventually("the other run's end", || failing.json(&format!("next {run}"))["state"] == "ended");
    worker.signal(Signal::TERM);
    worker.wait().exits(130);
}

#[test]
fn an_expired_claim_is_taken_over_and_its_late_reply_refused() {
    let project = Project::with_agents("");
    let view = project.start("handoff", "autonomous");
    project.json(&format!("claim {} --as slow --time 1h", at(&view)));
    assert_eq!(project.json("work --until-idle")["ended"], 0);
    project.json(&format!("claim {} --as slow --time 0s", at(&view)));
    assert_eq!(project.json("work --until-idle")["ended"], 1);
    has(&project.text("log"), "took over a claim");
    project.try_submit(&view, "slow", &done()).exits(1);
}

#[test]
fn a_worker_stays_while_another_holds_a_directive_and_takes_over_when_that_one_dies() {
    let project = Project::with_agents("on_execute() { echo $$ > ../child; sleep 600; }");
    project.start("handoff", "autonomous");
    let first = project.spawn("work --claim-time 1h");
    let child = project.process_in("../child");
    project.write("../changes.sh", "");
    let second = project.spawn("work --until-idle --json 2> ../log");
    eventually("the second worker", || !project.read("../log").is_empty());
    std::thread::sleep(std::time::Duration::from_millis(300));
    first.signal(Signal::KILL);
    first.wait();
    assert_eq!(second.wait().exits(0).json(), json!({ "ended": 1, "set_aside": [] }));
    eventually("the first agent's end", || is_gone(&child));
    project.text("verify --require complete");
}

#[test]
fn a_worker_waits_for_a_store_that_is_away() {
    let project = Project::with_agents("");
    project.start("handoff", "autonomous");
    let _worker = project.spawn("work --role reviewer 2> ../log");
    eventually("the start", || !project.read("../log").is_empty());
    let (store, away) = (project.path(".countersign"), project.path("../away"));
    std::fs::rename(&store, &away).unwrap();
    std::os::unix::fs::symlink(&store, &store).unwrap();
    eventually("the outage", || project.read("../log").contains("waiting for the store"));
    std::fs::remove_file(&store).and_then(|()| std::fs::rename(&away, &store)).unwrap();
    project.run("resume --role executor").exits(4);
    eventually("the review", || project.json("next")["directive"]["activity"] == "accept");
}
