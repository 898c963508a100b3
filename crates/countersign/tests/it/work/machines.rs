//! A run that passes between two machines, which share only a store. Each has a clone, and while
//! one is at work the other's folders are out of reach.

use std::fs;

use countersign::work::UndoTo;
use countersign::worker::{Summary, WorkerEvent};
use countersign::worktrees::{LandOptions, LandOutcome, WorktreeOptions, WorktreeState};
use countersign::{
    Agents, BundleOptions, CheckSpec, ReportFormat, StopSignal, Turn, Utf8Path, Utf8PathBuf,
};

use super::{begin, repository, sources};
use crate::harness::*;

/// A folder with a clone in it, and the worktrees beside that.
struct Machine<'a> {
    scene: &'a Scene,
    /// Where the folder is while the machine is at work, and where it is kept otherwise.
    path: Utf8PathBuf,
    parked: Utf8PathBuf,
}

impl<'a> Machine<'a> {
    fn new(scene: &'a Scene, name: &str, path: &str) -> Self {
        let (path, parked) = (scene.root.join(path), scene.root.join(format!("parked-{name}")));
        scene.shell(&format!(
            "git clone -q . '{parked}/clone'; cd '{parked}/clone'
             git config user.name Tester; git config user.email tester@example.com
             git config commit.gpgSign false; git config core.hooksPath .git/hooks"
        ));
        Self { scene, path, parked }
    }

    fn with<T>(&self, work: impl FnOnce(&Engine) -> T) -> T {
        fs::rename(&self.parked, &self.path).unwrap();
        let engine = self.scene.builder().work_folder(self.path.join("clone")).build().unwrap();
        let result = work(&engine);
        fs::rename(&self.path, &self.parked).unwrap();
        result
    }

    /// Opens the run here, and nothing more.
    fn open<T>(&self, task: &Task, work: impl FnOnce(&Task) -> T) -> T {
        self.with(|engine| work(&self.scene.task(engine.run(task.id()).unwrap())))
    }

    /// Takes the run up here, as someone who answers by hand does.
    fn take<T>(&self, task: &Task, work: impl FnOnce(&Task) -> T) -> T {
        self.open(task, |task| work(task.advanced()))
    }

    fn start(&self, options: StartOptions) -> Task {
        let start = |engine: &Engine| engine.start(Flow::fix(), draft(contract()), options);
        self.scene.task(self.with(start).unwrap())
    }

    /// Runs a worker for one role, whose agent does `meddle` in its folder before an honest reply.
    fn work(&self, role: Role, meddle: impl Fn(&Utf8Path) + Sync) -> Summary {
        let agent = |turn: &Turn| {
            meddle(turn.view().work_folder().unwrap());
            honest_reply(turn.view())
        };
        self.with(|engine| {
            let agents = |_: &_| Agents::new().executor(agent).reviewer(agent);
            engine.worker().roles([role]).agents(agents).run_until_idle().unwrap()
        })
    }

    /// Runs a line of shell in the clone.
    #[track_caller]
    fn shell(&self, line: &str) {
        self.with(|_| self.scene.shell(&format!("cd '{}/clone'; {line}", self.path)));
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.parked.join("clone").join(path)).unwrap_or_default()
    }

    #[track_caller]
    fn is_clean(&self) {
        self.shell(r#"test -z "$(git status --porcelain)""#);
    }
}

fn scene() -> Scene {
    let scene = Scene::new(Backend::memory());
    scene.write(".gitignore", "deps/\n.env\n");
    repository(&scene);
    scene.configure("worktree", json!({ "folder": "../trees" }));
    scene.check("tests", CheckSpec::command("test -f lib.txt"));
    scene
}

fn two(scene: &Scene) -> (Machine<'_>, Machine<'_>) {
    (Machine::new(scene, "a", "a"), Machine::new(scene, "b", "b"))
}

fn folder(task: &Task) -> Utf8PathBuf {
    task.now().work_folder().unwrap().to_owned()
}

fn write(task: &Task, path: &str, text: &str) {
    fs::write(folder(task).join(path), text).unwrap();
}

fn read(task: &Task, path: &str) -> String {
    fs::read_to_string(folder(task).join(path)).unwrap_or_default()
}

fn notice(task: &Task) -> String {
    task.folder_notice().unwrap().map(|notice| notice.to_string()).unwrap_or_default()
}

fn land(task: &Task) {
    assert_eq!(task.land(&user(), &LandOptions::new()).unwrap().outcome, LandOutcome::Landed);
}

fn states(engine: &Engine) -> Vec<WorktreeState> {
    engine.worktrees().unwrap().iter().map(|worktree| worktree.state).collect()
}

/// The executor is on `a` and the reviewer on `b`, who sends the work back once.
fn execute_review_and_repair(a: &Machine<'_>, b: &Machine<'_>, options: StartOptions) -> Task {
    let task = a.start(options);
    a.work(Role::Executor, |folder| {
        fs::write(folder.join("first.txt"), "1").unwrap();
        fs::write(folder.join("lib.txt"), "first").unwrap();
    });
    b.take(&task, |task| {
        assert!(folder(task).starts_with(b.path.join("trees")));
        assert_eq!([read(task, "first.txt"), read(task, "lib.txt")], ["1", "first"]);
        task.awaits("review task").fault("c1", "artifact");
    });
    a.work(Role::Executor, |folder| {
        fs::remove_file(folder.join("first.txt")).unwrap();
        fs::write(folder.join("lib.txt"), "second").unwrap();
    });
    let summary = b.work(Role::Reviewer, |folder| {
        assert!(!folder.join("first.txt").exists());
        assert_eq!(fs::read_to_string(folder.join("lib.txt")).unwrap(), "second");
    });
    assert!(summary.set_aside.is_empty(), "{summary:?}");
    for machine in [a, b] {
        machine.open(&task, |task| {
            assert_eq!(sources(task.ended("complete")), ["lib.txt executor", "task.txt executor"]);
            assert!(task.verify().unwrap().is_complete());
            mentions(task.diff().unwrap().patch().unwrap().escape_ascii(), &["-12", "+second"]);
            task.bundle(BundleOptions::new()).unwrap();
        });
    }
    b.is_clean();
    task
}

#[test]
fn a_run_in_a_checkout_is_reviewed_elsewhere_and_that_worktree_is_then_spare() {
    let scene = scene();
    let (a, b) = two(&scene);
    let task = execute_review_and_repair(&a, &b, StartOptions::autonomous());
    assert_eq!(a.read("lib.txt"), "second");
    assert_eq!(a.with(|engine| engine.current_run().unwrap().id().clone()), *task.id());
    assert_eq!(a.with(states), []);
    b.open(&task, |task| write(task, "notes.txt", "Mine"));
    assert_eq!(b.with(states), [WorktreeState::Unsaved]);
    b.open(&task, |task| fs::remove_file(folder(task).join("notes.txt")).unwrap());
    assert_eq!(b.with(|engine| engine.prune_worktrees(Duration::ZERO).unwrap().len()), 1);
}

#[test]
fn a_reports_diff_hides_the_starting_folder_after_the_run_has_moved() {
    let scene = scene();
    let (a, b) = two(&scene);
    let task = a.start(StartOptions::autonomous());
    a.work(Role::Executor, |folder| {
        fs::write(folder.join("lib.txt"), format!("read {folder} first")).unwrap();
    });
    b.take(&task, |task| {
        assert!(folder(task).starts_with(&b.path));
        mentions(task.complete().report(ReportFormat::Html).unwrap(), &["+read . first"]);
    });
}

#[test]
fn another_folder_at_the_same_path_is_not_taken_for_the_runs() {
    let scene = scene();
    let (a, b) = (Machine::new(&scene, "a", "same"), Machine::new(&scene, "b", "same"));
    execute_review_and_repair(&a, &b, StartOptions::autonomous());
}

#[test]
fn nor_is_a_copy_that_was_made_after_the_start() {
    let scene = scene();
    let (a, b) = (Machine::new(&scene, "a", "same"), Machine::new(&scene, "b", "same"));
    let task = a.start(StartOptions::autonomous());
    scene.shell("rm -rf ../parked-b; cp -Rp ../parked-a ../parked-b");
    a.work(Role::Executor, |_| ());
    b.open(&task, |task| {
        assert!(task.progress().unwrap().stale.files.is_empty());
        assert_eq!(sources(task), ["task.txt executor"]);
        mentions(task.verify().unwrap_err(), &["no folder on this machine"]);
        task.comply().ended("complete");
    });
    b.is_clean();
}

#[test]
fn a_run_with_a_worktree_lands_from_either_machine() {
    for lands_on_a in [true, false] {
        let scene = scene();
        let (a, b) = two(&scene);
        let options = StartOptions::autonomous().worktree(WorktreeOptions::new());
        let task = execute_review_and_repair(&a, &b, options);
        assert_eq!([a.with(states), b.with(states)], [[WorktreeState::Unlanded]; 2]);
        let (lander, other) = if lands_on_a { (&a, &b) } else { (&b, &a) };
        lander.shell("echo more > more.txt; git add -A; git commit -qm More");
        lander.open(&task, land);
        assert_eq!(lander.read("lib.txt"), "second");
        lander.is_clean();
        assert_eq!(lander.with(states), []);
        assert_eq!(other.with(states), [WorktreeState::Spare]);
    }
}

#[test]
fn the_users_checkout_is_left_as_it_is_until_the_run_lands() {
    for (lands_on_a, has_moved) in [(true, false), (true, true), (false, false)] {
        let scene = scene();
        let (a, b) = two(&scene);
        let task = a.start(StartOptions::autonomous());
        a.work(Role::Executor, |folder| fs::write(folder.join("lib.txt"), "from a").unwrap());
        b.take(&task, |task| _ = task.fault("c1", "artifact"));
        b.work(Role::Executor, |folder| fs::write(folder.join("lib.txt"), "from b").unwrap());
        a.shell("echo mine > README.md");
        a.open(&task, |task| {
            mentions(notice(task), &["No folder on this machine"]);
            assert_eq!(sources(task), ["lib.txt executor", "task.txt executor"]);
        });
        a.work(Role::Reviewer, |folder| assert!(folder.starts_with(a.path.join("trees"))));
        assert_eq!(a.read("lib.txt"), "from a");
        a.with(|engine| {
            assert_eq!(states(engine), [WorktreeState::Unlanded]);
            assert_eq!(engine.current_run().unwrap().id(), task.id());
        });
        assert!(scene.builder().build().unwrap().prunable(Duration::ZERO).unwrap().is_empty());

        let lander = if lands_on_a { &a } else { &b };
        if has_moved {
            lander.shell("echo more > more.txt; git add more.txt; git commit -qm More");
        }
        lander.open(&task, land);
        lander.shell(r#"test "$(git show main:lib.txt)" = "from b""#);
        assert_eq!([lander.read("lib.txt"), a.read("README.md")], ["from b", "mine\n"]);
        assert_eq!(b.with(states), [WorktreeState::Spare]);
    }
}

#[test]
fn a_reply_is_not_judged_by_other_files_than_its_author_had() {
    let scene = scene();
    let (a, b) = two(&scene);
    let task = a.start(StartOptions::autonomous());
    b.shell("echo work > lib.txt");
    b.open(&task, |task| {
        let refusal = task.refuses(claim_of_success(&task.now()), Unavailable);
        mentions(refusal, &["no folder on this machine"]);
    });
}

#[test]
fn uncommitted_starting_files_travel() {
    let scene = scene();
    let (a, b) = two(&scene);
    a.shell("echo draft > lib.txt; rm README.md; echo new > 'new one.sh'; chmod +x 'new one.sh'; ln -s lib.txt link");
    let task = a.start(StartOptions::autonomous());
    b.take(&task, |task| {
        let folder = folder(task);
        scene.shell(&format!(
            r#"cd '{folder}'; test "$(cat link)" = draft; test ! -e README.md; test -x 'new one.sh'"#
        ));
        assert_eq!(sources(task.comply().awaits("review task")), ["task.txt executor"]);
    });
}

#[test]
fn a_missing_commit_is_named_and_the_worker_goes_on_once_it_is_fetched() {
    let scene = scene();
    let (a, b) = two(&scene);
    a.shell(
        "echo more > more.txt; git add -A; git commit -qm More; git rev-parse HEAD > ../../commit",
    );
    let commit = fs::read_to_string(scene.root.join("commit")).unwrap();
    let task = a.start(StartOptions::autonomous());
    let summary = b.work(Role::Executor, |_| panic!("there are no files to work on"));
    mentions(&summary.set_aside[0].1, &[commit.trim(), "the run started from", "Fetch", "push"]);
    assert_eq!(b.with(states), []);

    a.shell("git push -q origin main:shared");
    let (stop, origin) = (StopSignal::new(), scene.work.clone());
    b.with(|engine| {
        let agent = |turn: &Turn| honest_reply(turn.view());
        let worker = engine.worker().agents(|_| Agents::new().executor(agent).reviewer(agent));
        let worker = worker.stopping_on(&stop).on_event(|event| match event {
            WorkerEvent::SetAside { .. } => {
                let mut git = std::process::Command::new("git");
                git.args(["fetch", "-q", origin.as_str(), "shared:shared"]);
                assert!(git.current_dir(engine.work_folder().unwrap()).status().unwrap().success());
            }
            WorkerEvent::Ended { .. } => stop.stop(),
            _ => {}
        });
        assert_eq!(worker.run().ended, 1);
    });
    b.open(&task, |task| assert_eq!(read(task.ended("complete"), "more.txt"), "more\n"));
}

#[test]
fn upstreams_changes_travel_once_their_commit_is_fetched() {
    let scene = scene();
    let (a, b) = two(&scene);
    let task = a.start(StartOptions::autonomous());
    b.take(&task, |_| ());
    scene.shell("echo theirs > lib.txt; git commit -qam Theirs");
    a.shell("git pull -q");
    a.work(Role::Executor, |_| ());
    b.open(&task, |task| mentions(task.advance().unwrap_err(), &["the run has taken in"]));
    b.shell("git fetch -q");
    b.take(&task, |task| {
        assert_eq!(read(task, "lib.txt"), "theirs\n");
        assert_eq!(sources(task.comply().ended("complete")), ["task.txt executor"]);
    });
}

#[test]
fn a_content_that_was_too_large_to_keep_is_asked_for() {
    for has_a_worktree_already in [false, true] {
        let scene = scene();
        scene.configure("limits", json!({ "kept_file_bytes": 100 }));
        let (a, b) = two(&scene);
        let task = a.start(StartOptions::autonomous());
        if has_a_worktree_already {
            b.take(&task, |_| ());
        }
        a.work(Role::Executor, |folder| fs::write(folder.join("big"), [b'x'; 200]).unwrap());
        for _ in 0..2 {
            b.open(&task, |task| {
                mentions(task.advance().unwrap_err(), &["big`", "same path in this checkout"]);
                task.awaits("review task");
            });
            b.shell("echo 'something else' > big");
        }
        b.shell("cp ../../parked-a/clone/big big");
        b.take(&task, |task| assert_eq!(read(task.comply().ended("complete"), "big").len(), 200));
    }
}

#[test]
fn the_setup_runs_on_each_machine_and_what_it_makes_is_nobodys_change() {
    let scene = scene();
    let setup = "mkdir -p deps; echo installed >> deps/list";
    scene.configure("worktree", json!({ "folder": "../trees", "setup": setup }));
    scene.check("tests", CheckSpec::command("test -f deps/list"));
    let (a, b) = two(&scene);
    a.shell(&format!("{setup}; echo KEY=of-a > .env"));
    let task = a.start(StartOptions::autonomous());
    b.take(&task, |task| {
        assert_eq!([read(task, "deps/list"), read(task, ".env")], ["installed\n", ""])
    });
    a.work(Role::Executor, |folder| fs::write(folder.join("poetry.lock"), "new").unwrap());
    b.take(&task, |task| {
        assert_eq!(read(task, "deps/list"), "installed\ninstalled\n");
        task.fault("c1", "artifact").comply().comply().ended("complete");
        omits(json!(task.verify().unwrap().disclosures), "ignored_files");
    });
}

#[test]
fn what_happened_among_one_machines_ignored_files_stays_disclosed() {
    let scene = scene();
    let (a, b) = two(&scene);
    let task = a.start(StartOptions::autonomous());
    a.work(Role::Executor, |folder| fs::write(folder.join(".env"), "SKIP=1").unwrap());
    b.take(&task, |task| {
        task.fault("c1", "artifact").comply().comply().ended("complete");
        mentions(json!(task.verify().unwrap().disclosures), &["ignored_files", ".env"]);
    });
}

#[test]
fn a_dead_workers_half_done_work_is_set_aside_and_is_blamed_on_nobody() {
    let scene = scene();
    let (a, b) = two(&scene);
    let task = a.start(StartOptions::autonomous());
    b.take(&task, |task| {
        write(begin(task), "lib.txt", "half");
        write(task, "half.txt", "half");
    });
    // What the user does meanwhile is not the doing of an executor on another machine.
    a.shell("echo mine > README.md");
    a.open(&task, |task| assert_eq!(sources(task), ["README.md unknown"]));
    scene.let_pass(MINUTE * 2);
    a.work(Role::Executor, |_| ());
    b.take(&task, |task| {
        assert!(!folder(task).join("half.txt").exists());
        assert_eq!(read(task, "lib.txt"), super::TWELVE_LINES);
        let aside = format!("{}-set-aside-1", folder(task));
        mentions(notice(task), &[&aside]);
        for path in ["lib.txt", "half.txt"] {
            assert_eq!(fs::read_to_string(format!("{aside}/{path}")).unwrap(), "half");
        }
        task.comply().ended("complete");
        assert_eq!(sources(task), ["README.md unknown", "task.txt executor"]);
    });
}

#[test]
fn half_done_work_in_the_users_checkout_stays_there_and_out_of_the_run() {
    let scene = scene();
    let (a, b) = two(&scene);
    let task = a.start(StartOptions::autonomous());
    a.take(&task, |task| write(begin(task), "lib.txt", "half"));
    scene.let_pass(MINUTE * 2);
    b.work(Role::Executor, |_| ());
    a.work(Role::Reviewer, |_| ());
    a.open(&task, |task| assert_eq!(sources(task.ended("complete")), ["task.txt executor"]));
    assert_eq!(a.read("lib.txt"), "half");
}

#[test]
fn work_under_way_survives_a_change_that_another_machine_records() {
    let scene = scene();
    let (a, b) = two(&scene);
    let task = a.start(StartOptions::autonomous());
    b.take(&task, |task| write(begin(task), "lib.txt", "under way"));
    a.shell("echo mine > README.md");
    a.open(&task, |task| task.adopt(&user(), ["README.md"], None).unwrap());
    b.open(&task, |task| {
        task.comply().awaits("review task");
        assert_eq!([read(task, "lib.txt"), read(task, "README.md")], ["under way", "mine\n"]);
        assert_eq!(sources(task), ["lib.txt executor", "task.txt executor"]);
    });
}

#[test]
fn a_recheck_and_an_exam_are_made_on_the_other_machine() {
    let scene = scene();
    scene.check("tests", CheckSpec::command("for one in tests/*.sh; do sh -e $one || exit; done"));
    scene.shell("mkdir -p ../exam/tests; echo 'grep -q right lib.txt' > ../exam/tests/unseen.sh");
    let (a, b) = two(&scene);
    let task = a.start(StartOptions::autonomous().exam(scene.root.join("exam")));
    b.work(Role::Executor, |folder| fs::write(folder.join("lib.txt"), "right").unwrap());
    b.work(Role::Reviewer, |_| ());
    a.open(&task, |task| {
        assert_eq!(task.ended("complete").copy_exam(&user()).unwrap(), ["tests/unseen.sh"]);
        assert!(!task.verify().unwrap().ok);
        task.recheck(&user(), None).unwrap();
    });
    a.is_clean();
    b.work(Role::Reviewer, |folder| assert!(folder.join("tests/unseen.sh").exists()));
    b.open(&task, |task| assert!(task.verify().unwrap().is_complete()));
}

#[test]
fn a_parallel_plan_is_driven_where_it_started_and_its_result_travels() {
    let scene = scene();
    let (a, b) = two(&scene);
    let options = StartOptions::autonomous().plan(checklist("- [ ] One\n- [ ] Two\n")).jobs(2);
    let start = |engine: &Engine| engine.start(Flow::parallel(), draft(contract()), options);
    let task = scene.task(a.with(start).unwrap());
    let agent = |turn: &Turn| honest_reply(turn.view());
    let drive = |task: &Task| {
        task.plan_driver().agents(|_| Agents::new().executor(agent).reviewer(agent)).drive()
    };
    mentions(b.open(&task, drive).unwrap_err(), &["its children"]);
    a.open(&task, drive).unwrap();
    let changed = a.open(&task, |task| sources(task.ended("complete")));
    assert!(!changed.is_empty());
    b.take(&task, |task| {
        assert!(task.verify().unwrap().is_complete());
        assert_eq!(sources(task), changed);
        land(task);
    });
    b.shell("test $(git rev-list --count main) = 2");
}

#[test]
fn a_run_waits_for_its_dependency_in_the_folder_that_they_share() {
    let scene = scene();
    let (a, b) = two(&scene);
    let first = a.start(StartOptions::autonomous());
    let terms = draft(with(contract(), json!({ "depends_on": [first.id()] })));
    let start = |engine: &Engine| engine.start(Flow::fix(), terms, StartOptions::autonomous());
    let second = scene.task(a.with(start).unwrap());
    a.take(&first, |task| task.complete().accept(&lead(), None).unwrap());
    b.work(Role::Executor, |_| panic!("the dependency's work is not here"));
    a.take(&second, |_| ());
    b.take(&second, |task| mentions(read(task, "task.txt"), &["Written for"]));
}

#[test]
fn a_deleted_worktree_is_made_again_and_an_undo_reaches_the_other_machine() {
    let scene = scene();
    let (a, b) = two(&scene);
    let task = a.start(StartOptions::autonomous().worktree(WorktreeOptions::new()));
    a.work(Role::Executor, |_| ());
    b.take(&task, |task| _ = task.fault("c1", "artifact"));
    scene.shell("rm -rf ../parked-a/trees");
    a.take(&task, |task| {
        mentions(read(task, "task.txt"), &["Written for"]);
        task.undo(&user(), UndoTo::Start).unwrap();
    });
    b.take(&task, |task| {
        assert!(!folder(task).join("task.txt").exists());
        task.redo(&user()).unwrap();
        mentions(read(task, "task.txt"), &["Written for"]);
    });
}

#[test]
fn a_worker_leaves_alone_what_it_cannot_build() {
    let scene = scene();
    let (a, b) = two(&scene);
    let parent = a.start(StartOptions::autonomous());
    a.start(StartOptions::autonomous().parent(parent.id()));
    let summary = b.work(Role::Executor, |_| panic!("a child shares its parent's folder"));
    assert!(summary.set_aside.is_empty());
    b.open(&parent, |task| mentions(task.advance().unwrap_err(), &["its children"]));

    let alone = a.start(StartOptions::autonomous());
    scene.without_work_folder();
    let engine = scene.engine();
    let agent = |_: &Turn| -> Value { panic!("there is no clone") };
    let worker = engine.worker().agents(|_| Agents::new().executor(agent));
    assert!(worker.run_until_idle().unwrap().set_aside.is_empty());
    engine.run(alone.id()).unwrap().cancel(&user(), "Not needed").unwrap();
}
