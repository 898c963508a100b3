//! Ctrl-C, SIGTERM and `kill -9`.

use rustix::process::Signal;
use serde_json::json;

use crate::project::*;

const HANG: &str = "sleep 600 & echo $! > ../child; wait";

#[test]
fn a_signal_ends_the_agents_group_and_the_run_can_be_resumed() {
    // The last is a signal that a launcher repeats. Two of one kind might be merged by the system.
    for signals in [&[Signal::INT][..], &[Signal::TERM], &[Signal::INT, Signal::TERM]] {
        let project = Project::with_agents(&format!("on_execute() {{ {HANG}; }}"));
        let driver = project.spawn(&format!("run handoff {TASK} --json"));
        let child = project.process_in("../child");
        for signal in signals {
            driver.signal(*signal);
        }
        let directive = driver.wait().exits(130).json()["directive"].take();
        assert!(is_gone(&child));
        assert_eq!((&directive["interrupted"], &directive["claim"]), (&json!(true), &json!(null)));
        project.write("../changes.sh", "");
        project.text("resume");
    }
}

#[test]
fn a_check_that_was_interrupted_or_killed_is_run_by_advance() {
    for (signal, status) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let project = Project::new();
        let view = project.start("handoff", "autonomous");
        project.write("../check.sh", HANG);
        project.write("../reply.json", done().to_string());
        let submit = format!("submit {} --reply ../reply.json", at(&view));
        for line in [&*submit, "advance"] {
            project.write("../child", "");
            let running = project.spawn(line);
            let child = project.process_in("../child");
            running.signal(signal);
            assert_eq!(running.wait().status, status);
            eventually("the check's end", || is_gone(&child));
            assert_eq!(project.json("next")["directive"]["activity"], "check");
        }
        project.write("../check.sh", "true");
        assert_eq!(project.json("advance")["directive"]["activity"], "review");
        assert_eq!(project.json(&submit)["replayed"], true);
        project.text("verify");
    }
}
