use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use countersign_contract::Role;
use countersign_engine::StopSignal;
use countersign_engine::host::{Launch, LaunchEnd, Launcher, Processes, Purpose};
use countersign_host::{LocalLauncher, LocalProcesses};
use countersign_machine::CommandLine;

use crate::support::{Tree, again, eventually, given};

fn launch<'a>(tree: &'a Tree, command: &'a CommandLine, stop: &'a StopSignal) -> Launch<'a> {
    let mut launch = Launch::new(Purpose::Agent(Role::Executor), command, Duration::MAX, stop);
    (launch.folder, launch.output_bytes) = (Some(tree.root.as_path()), 1000);
    launch
}

fn run_with(
    tree: &Tree,
    command: impl Into<CommandLine>,
    adjust: impl FnOnce(&mut Launch<'_>),
) -> LaunchEnd {
    let (command, stop) = (command.into(), StopSignal::new());
    let mut launch = launch(tree, &command, &stop);
    adjust(&mut launch);
    LocalLauncher.launch(&launch)
}

fn run(tree: &Tree, command: impl Into<CommandLine>) -> LaunchEnd {
    run_with(tree, command, |_| {})
}

fn exited(status: i32, output: &str, errors: &str) -> LaunchEnd {
    LaunchEnd::Exited { status, output: output.into(), errors: errors.into() }
}

fn output(end: LaunchEnd) -> String {
    match end {
        LaunchEnd::Exited { status: 0, output, .. } => output,
        other => panic!("{other:?}"),
    }
}

fn has_started(tree: &Tree) -> bool {
    fs::read_to_string(tree.at("pid")).is_ok_and(|id| id.ends_with('\n'))
}

/// Whether the process whose id is in the file `pid` runs.
fn is_running(tree: &Tree) -> bool {
    let id = tree.text("pid");
    match fs::read_to_string(format!("/proc/{}/stat", id.trim())) {
        Ok(status) => !status.contains(") Z "),
        Err(_) => Command::new("sh")
            .args(["-c", "kill -0 $0", id.trim()])
            .output()
            .unwrap()
            .status
            .success(),
    }
}

#[test]
fn status_and_streams_are_reported() {
    let tree = Tree::with(&[]);
    let line = "echo one; echo two >&2; echo three; exit 3";
    assert_eq!(run(&tree, line), exited(3, "one\ntwo\nthree\n", ""));
    let apart = run_with(&tree, line, |launch| launch.separate_errors = true);
    assert_eq!(apart, exited(3, "one\nthree\n", "two\n"));
    assert_eq!(run(&tree, "kill -9 $$"), exited(137, "", ""));
    assert_eq!(run(&tree, r"printf 'a\377b'"), exited(0, "a\u{fffd}b", ""));
    assert_eq!(run(&tree, ["printf", "%s", "$HOME; *"]), exited(0, "$HOME; *", ""));
}

#[test]
fn it_gets_its_folder_variables_and_private_files() {
    let tree = Tree::with(&[]);
    tree.write(
        "show",
        "#!/bin/sh\necho $WORD $(cat $VIEW) $(ls -l $VIEW | cut -c1-10); echo $VIEW >at",
    );
    tree.shell("cp show run; chmod +x run");
    let end = run_with(&tree, ["./run"], |launch| {
        launch.environment = &[("WORD", "hello")];
        launch.files = &[("VIEW", b"world")];
    });
    assert_eq!(output(end), "hello world -rw-------\n");
    assert!(!fs::exists(tree.text("at").trim()).unwrap());
}

#[test]
fn large_input_may_be_read_echoed_or_ignored() {
    static INPUT: [u8; 3_000_000] = [b'x'; 3_000_000];
    let tree = Tree::with(&[]);
    let feed = |line| output(run_with(&tree, line, |launch| launch.input = &INPUT));
    assert_eq!(feed("wc -c").trim(), "3000000");
    assert!(feed("cat").contains("3000000 bytes"));
    assert_eq!(feed("echo deaf"), "deaf\n");
    assert_eq!(output(run(&tree, "cat")), "");
}

#[test]
fn a_flood_keeps_its_head_and_tail() {
    let tree = Tree::with(&[]);
    let text = output(run(&tree, "printf first; head -c 1000000000 /dev/zero; printf last"));
    assert!(text.starts_with("first") && text.ends_with("last"));
    assert!(text.contains("1000000009 bytes") && text.len() < 1100);
    if let Ok(status) = fs::read_to_string("/proc/self/status") {
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        assert!(peak.trim_end_matches("kB").trim().parse::<u32>().unwrap() < 200_000, "{peak}");
    }
    tree.write("exact", format!("a{}b", "é".repeat(499)));
    assert_eq!(output(run(&tree, "cat exact")), tree.text("exact"));
    tree.write("binary", [0xff; 900]);
    assert!(output(run(&tree, "cat binary")).len() < 1100);
}

#[test]
fn only_the_command_itself_cannot_start() {
    let tree = Tree::with(&["not-executable"]);
    let why = |end| match end {
        LaunchEnd::CannotStart(why) => why,
        other => panic!("{other:?}"),
    };
    assert!(why(run(&tree, "no-such-program --all")).contains("run: no-such-program: "));
    why(run_with(&tree, "cd . && no-such-program", |launch| launch.separate_errors = true));
    why(run(&tree, "./not-executable"));
    why(run(&tree, ["no-such-program"]));
    why(run(&tree, CommandLine::Arguments(Vec::new())));
    let folder = Some("/no/such/folder".into());
    assert!(why(run_with(&tree, "true", |launch| launch.folder = folder)).contains("/no/such"));

    tree.write("script", "./never-built\n");
    for line in ["sh script", "exit 127", "no-such-program; sh script"] {
        assert!(matches!(run(&tree, line), LaunchEnd::Exited { status: 127, .. }), "{line}");
    }
}

#[test]
fn a_timeout_ends_the_whole_group_even_if_it_resists() {
    let tree = Tree::with(&[]);
    let line = "trap '' TERM; sleep 600 & echo $! >pid; echo begun; wait";
    let end = run_with(&tree, line, |launch| launch.timeout = Duration::from_secs(1));
    assert_eq!(end, LaunchEnd::TimedOut("begun\n".into()));
    eventually("the grandchild ends", || !is_running(&tree));
}

#[test]
fn a_stop_lets_the_command_clear_up() {
    let (tree, stop) = (Tree::with(&[]), StopSignal::new());
    let command = "trap 'echo >cleared; exit' TERM; sleep 600 & echo $! >pid; wait".into();
    let run = || LocalLauncher.launch(&launch(&tree, &command, &stop));
    thread::scope(|scope| {
        let running = scope.spawn(run);
        eventually("it starts", || has_started(&tree));
        stop.stop();
        assert_eq!(running.join().unwrap(), LaunchEnd::Stopped);
    });
    assert!(tree.at("cleared").exists());
    eventually("the grandchild ends", || !is_running(&tree));

    fs::remove_file(tree.at("pid")).unwrap();
    assert_eq!(run(), LaunchEnd::Stopped);
    assert!(!has_started(&tree));
}

#[test]
fn what_a_command_leaves_behind_is_ended() {
    for line in ["sleep 600 &", "trap '' TERM; sleep 600 >/dev/null 2>&1 &"] {
        let tree = Tree::with(&[]);
        assert_eq!(output(run(&tree, format!("{line} echo $! >pid; echo done"))), "done\n");
        eventually("the grandchild ends", || !is_running(&tree));
    }
}

/// Leaves a process that has no parent, group, session, variable or pipe of the command's.
#[cfg(target_os = "linux")]
const ESCAPE: &str = r#"(setsid env -i sh -c 'trap "" TERM; echo $$ >pid; exec sleep 60' >/dev/null 2>&1 &); until [ -s pid ]; do sleep 0.01; done"#;

#[test]
#[cfg(target_os = "linux")]
fn what_has_left_the_group_ends_with_its_own_launch_and_with_no_other() {
    let (tree, stop) = (Tree::with(&[]), StopSignal::new());
    let command = format!("{ESCAPE}; sleep 600").into();
    thread::scope(|scope| {
        scope.spawn(|| LocalLauncher.launch(&launch(&tree, &command, &stop)));
        eventually("it starts", || has_started(&tree));
        let other = Tree::with(&[]);
        let end = run(&other, format!("{ESCAPE}; echo done"));
        let still_run = (is_running(&tree), is_running(&other));
        stop.stop();
        assert_eq!((output(end).as_str(), still_run), ("done\n", (true, false)));
    });
    assert!(!is_running(&tree));
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_notification_detaches_is_neither_ended_nor_waited_for() {
    let tree = Tree::with(&[]);
    let line = "setsid sh -c 'echo $$ >pid; exec sleep 60' & until [ -s pid ]; do sleep 0.01; done; echo done";
    let end = run_with(&tree, line, |launch| launch.purpose = Purpose::Notification);
    assert_eq!(output(end), "done\n");
    assert!(is_running(&tree));
    tree.shell("kill $(cat pid)");
}

#[test]
#[cfg(target_os = "linux")]
fn what_has_left_the_group_dies_with_a_killed_launcher() {
    if let Some(root) = given() {
        run(&Tree::existing(root), format!("{ESCAPE}; sleep 60"));
        return;
    }
    let tree = Tree::with(&[]);
    let name = "launches::what_has_left_the_group_dies_with_a_killed_launcher";
    let mut launcher = again(name, tree.root.as_str()).spawn().unwrap();
    eventually("it starts", || has_started(&tree));
    launcher.kill().unwrap();
    launcher.wait().unwrap();
    eventually("the orphan ends", || !is_running(&tree));
}

#[test]
fn a_launcher_that_is_killed_by_the_commands_first_act_leaves_nothing_running() {
    if let Some(root) = given() {
        run(&Tree::existing(root), "kill -9 $PPID & echo $$ >pid; exec sleep 60");
        return;
    }
    let name =
        "launches::a_launcher_that_is_killed_by_the_commands_first_act_leaves_nothing_running";
    for _ in 0..10 {
        let tree = Tree::with(&[]);
        assert!(!again(name, tree.root.as_str()).status().unwrap().success());
        eventually("the command ends", || !has_started(&tree) || !is_running(&tree));
    }
}

#[test]
fn a_descendant_knows_the_store_of_each_launch_around_it() {
    let name = "launches::a_descendant_knows_the_store_of_each_launch_around_it";
    let again_as = |tree: &Tree, part: &str, store| {
        let test = std::env::current_exe().unwrap().display().to_string();
        let given = format!("HOST_TEST_GIVEN={}", tree.at(part));
        // Only on Linux does a tag outlast an emptied environment.
        let empties = if cfg!(target_os = "linux") { "-i" } else { "--" };
        let command = ["env", empties, &given, &test, "--exact", name];
        output(run_with(tree, command, |launch| launch.store = Some(store)));
    };
    let known = || {
        let processes = LocalProcesses::default();
        format!("{:?}", ["outer", "inner", "other"].map(|it| processes.descends_from_a_launch(it)))
    };
    if let Some(file) = given() {
        fs::write(&file, known()).unwrap();
        if file.ends_with("child") {
            again_as(&Tree::existing(file.parent().unwrap().to_owned()), "grandchild", "inner");
        }
        return;
    }
    let tree = Tree::with(&[]);
    again_as(&tree, "child", "outer");
    assert_eq!(known(), "[false, false, false]");
    assert_eq!(tree.text("child"), "[true, false, false]");
    assert_eq!(tree.text("grandchild"), "[true, true, false]");
}

#[test]
fn the_group_dies_with_a_killed_launcher() {
    if let Some(root) = given() {
        run(&Tree::existing(root), "trap '' TERM; read go; sleep 60 & echo $! >pid; wait");
        return;
    }
    let tree = Tree::with(&[]);
    let name = "launches::the_group_dies_with_a_killed_launcher";
    let mut launcher = again(name, tree.root.as_str()).spawn().unwrap();
    eventually("it starts", || has_started(&tree));
    assert!(is_running(&tree));
    launcher.kill().unwrap();
    launcher.wait().unwrap();
    eventually("the grandchild ends", || !is_running(&tree));
}
