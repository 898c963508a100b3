//! Presets, behind a launcher that plays the program. No agent's program is launched here.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use countersign::launch::{Launch, LaunchEnd, OutputStream};
use countersign::{Activity, Agents, DriveEvent, StopReason, StopSignal, Turn};

use crate::harness::*;

fn honest(turn: &Turn) -> Value {
    honest_reply(turn.view())
}

/// Starts a run whose `role` is the `preset`, and whose every launch goes to `program`.
fn start(
    scene: &Scene,
    flow: Flow,
    (role, preset): (&str, &str),
    program: impl Fn(&Launch<'_>) -> LaunchEnd + Send + Sync + 'static,
) -> Task {
    scene.configure("agents", json!({ role: { "preset": preset } }));
    let engine = scene.builder().launcher(program).build().unwrap();
    scene.task(engine.start(flow, draft(contract()), StartOptions::autonomous()).unwrap())
}

fn exits_after(output: impl ToString) -> LaunchEnd {
    LaunchEnd::Exited { status: 0, output: output.to_string(), errors: String::new() }
}

fn prints(launch: &Launch<'_>, event: &Value) {
    launch.watcher.unwrap().printed(OutputStream::Output, format!("{event}\n").as_bytes());
}

fn hangs(launch: &Launch<'_>) -> LaunchEnd {
    assert!(launch.stop.wait(MINUTE), "it was never ended");
    LaunchEnd::Stopped
}

fn claude_result(reply: &Value) -> Value {
    json!({ "type": "result", "is_error": false, "structured_output": reply, "total_cost_usd": 0.5 })
}

fn play(scenario: fn(&Scene)) {
    Scene::play(Backend::Files, scenario);
}

#[test]
fn the_executor_writes_only_when_its_directive_is_work() {
    play(|scene| {
        let (reply, launches) =
            (Arc::new(Mutex::new(Value::Null)), Arc::new(Mutex::new(Vec::new())));
        let task = start(scene, Flow::quick_task(), ("executor", "claude"), {
            let (reply, launches) = (reply.clone(), launches.clone());
            move |launch| {
                launches
                    .lock()
                    .unwrap()
                    .push(launch.arguments().contains(&"acceptEdits".to_owned()));
                exits_after(claude_result(&reply.lock().unwrap()))
            }
        });
        let activities = RefCell::new(Vec::new());
        let agents = Agents::new().reviewer(honest).on_event(|event| {
            if let DriveEvent::Calling { agent: Role::Executor, directive } = event {
                activities.borrow_mut().push(directive.activity);
                *reply.lock().unwrap() = honest_reply(&task.now());
            }
        });
        assert!(task.drive(agents).unwrap().is_complete());
        assert_eq!(
            activities.take(),
            [Activity::Plan, Activity::Execute, Activity::Execute, Activity::Deliver]
        );
        assert_eq!(*launches.lock().unwrap(), [false, true, true, false]);
        assert_eq!(task.now().spent().cost.unwrap().dollars(), 2.0);
    });
}

#[test]
fn what_an_agent_does_is_an_event_and_can_be_read_from_elsewhere() {
    play(|scene| {
        let was_seen = StopSignal::new();
        let task = start(scene, Flow::handoff(), ("reviewer", "claude"), {
            let was_seen = was_seen.clone();
            move |launch| {
                let path = format!("{}/src/\u{1b}[2Ja.rs", launch.folder.unwrap());
                let block =
                    json!({ "type": "tool_use", "name": "Read", "input": { "file_path": path } });
                prints(launch, &json!({ "type": "assistant", "message": { "content": [block] } }));
                assert!(was_seen.wait(MINUTE));
                prints(launch, &claude_result(&pass()));
                exits_after("")
            }
        });
        let agents = Agents::new().executor(honest).coordinator(honest).on_event(|event| {
            if let DriveEvent::Working(call) = event {
                assert_eq!((call.agent, &*call.doing), (Role::Reviewer, "Read src/a.rs"));
                assert_eq!(scene.reopen(&task).live_call().unwrap(), Some(call));
                was_seen.stop();
            }
        });
        assert!(task.drive(agents).unwrap().is_complete());
        assert_eq!(task.live_call().unwrap(), None);
        omits(scene.read(&format!("../store/{}/journal.jsonl", task.id())), "a.rs");
    });
}

#[test]
fn a_program_that_hangs_after_its_result_is_ended_and_its_reply_used() {
    play(|scene| {
        let task = start(scene, Flow::handoff(), ("reviewer", "claude"), |launch| {
            prints(launch, &claude_result(&pass()));
            hangs(launch)
        });
        assert!(
            task.drive(Agents::new().executor(honest).coordinator(honest)).unwrap().is_complete()
        );
    });
}

#[test]
fn a_failure_that_will_not_pass_ends_the_program_and_the_driving() {
    play(|scene| {
        let task = start(scene, Flow::handoff(), ("executor", "opencode"), |launch| {
            let data = json!({ "message": "This key was revoked", "statusCode": 401 });
            prints(launch, &json!({ "type": "error", "error": { "data": data } }));
            hangs(launch)
        });
        let stop = task.drive(Agents::new().reviewer(honest)).unwrap();
        let StopReason::GaveUp(error) = stop.reason else { panic!("{:?}", stop.reason) };
        mentions(error, &["This key was revoked"]);
        assert_eq!(stop.view.spent().calls, 1);
    });
}

#[test]
fn a_limit_is_waited_for_until_the_time_that_it_names_on_the_agents_clock() {
    play(|scene| {
        let task = start(scene, Flow::handoff(), ("executor", "codex"), |launch| {
            if launch.arguments()[0] == "date" {
                return exits_after("-0130\n");
            }
            let error = json!({ "message": "The usage limit is reached. Try again at 2:33 AM." });
            exits_after(json!({ "type": "turn.failed", "error": error }))
        });
        let (stop, waits) = (StopSignal::new(), RefCell::new(Vec::new()));
        let agents = Agents::new().reviewer(honest).on_event(|event| {
            if let DriveEvent::Retrying { after, .. } = event {
                waits.borrow_mut().push(after);
                stop.stop();
            }
        });
        task.stopping_on(&stop).drive(agents).unwrap();
        // The scene's clock shows 03:04 UTC.
        assert_eq!(waits.take(), [60 * MINUTE]);
    });
}

#[test]
fn a_cut_prompt_names_a_file_outside_the_work_that_has_the_rest() {
    play(|scene| {
        let task = start(scene, Flow::handoff(), ("reviewer", "gemini"), |launch| {
            let prompt = std::str::from_utf8(launch.input).unwrap();
            let (folder, file) =
                (launch.other_folders[0], launch.other_folders[0].join("directive.md"));
            assert!(prompt.len() <= 128 << 10 && !folder.starts_with(launch.folder.unwrap()));
            mentions(prompt, &[file.as_str()]);
            omits(prompt, "line 29999");
            mentions(std::fs::read_to_string(file).unwrap(), &["line 29999"]);
            mentions(launch.command, &[&format!("--include-directories {folder}")]);
            mentions(std::fs::read_to_string(folder.join("policy.toml")).unwrap(), &["deny"]);
            exits_after(
                json!({ "type": "message", "role": "assistant", "content": pass().to_string() }),
            )
        });
        let executor = |turn: &Turn| {
            scene.write(
                "long.txt",
                &(0..30_000).map(|number| format!("line {number}\n")).collect::<String>(),
            );
            honest(turn)
        };
        assert!(
            task.drive(Agents::new().executor(executor).coordinator(honest)).unwrap().is_complete()
        );
    });
}
