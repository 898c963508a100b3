//! Runs, their contents and bundles that were stored in format 2, which every later release must open
//! whole and continue. `fixture_writer.rs` says what a set of them holds.

use std::collections::BTreeSet;
use std::fs;

use countersign::store::{FORMAT_VERSION, Head, Query, Store};
use countersign::work::UndoTo;
use countersign::worktrees::{LandOptions, LandOutcome};
use countersign::{Agents, Bundle, Filter, Turn, Utf8Path, Utf8PathBuf};

use super::contents::{assert_contents_are_whole, patches};
use super::fixtures::{
    assert_unknown_fields_are_refused, complete_and_verify_every_run, copy_folder, file_store,
    fixtures_of, kinds_of_event_in, standings, start,
};
use super::project::{EXAM_PATH, files_in, run_tests, write_project};
use super::relocation::relocate;
use super::schema::kinds_of_event;
use crate::harness::*;

/// The name of a repository's history in its project's folder, as `git fast-export` writes it.
pub const HISTORY: &str = "history.git-export";

/// The folder that stands for a project's scene in stored runs. It need not exist.
pub fn neutral_root(project: &str) -> String {
    format!("/srv/{project}")
}

/// An engine for a scene that holds a project.
pub fn engine_of(scene: &Scene) -> Engine {
    scene.builder().launcher(run_tests).pages(false).build().unwrap()
}

/// Makes the commits of the engine and of the scene the same on every machine.
pub fn set_git_up(scene: &Scene) {
    scene.shell(
        "git init -q -b main; git config user.name Tester; git config user.email tester@example.com
        git config commit.gpgSign false; git config core.hooksPath .git/hooks",
    );
}

pub fn honest_pair<'a>() -> Agents<'a> {
    let agent = |turn: &Turn| honest_reply(turn.view());
    Agents::new().executor(agent).reviewer(agent)
}

/// What each of a project's runs gives back from beside its journal.
pub fn contents_of(engine: &Engine) -> Value {
    let mut contents = json!({});
    for listed in engine.list(&Filter::all()).unwrap() {
        let run = engine.run(&listed.run).unwrap();
        let exam = run.exam(&user()).unwrap_or_default().into_iter();
        let exam: Vec<_> =
            exam.map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())).collect();
        let output_bytes = run.check_output("tests").ok().map(|output| output.len());
        contents[listed.run.as_str()] =
            json!({ "patches": patches(&run), "exam": exam, "output_bytes": output_bytes });
    }
    contents
}

fn read_json(path: &Utf8Path) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// The folder of one format's fixtures.
pub struct FixtureSet(pub Utf8PathBuf);

impl FixtureSet {
    /// A scene with no work folder, whose store is a copy of the set's.
    fn restored(&self) -> Scene {
        let scene = Scene::new(Backend::Files);
        scene.without_work_folder();
        copy_folder(&self.0.join("store"), &scene.root.join("store"));
        scene
    }

    /// A scene with the project's files and runs. A run's own worktree is gone, as if it had been deleted.
    fn restored_project(&self, project: &str) -> Scene {
        let (folder, scene) = (self.0.join("projects").join(project), Scene::new(Backend::Files));
        if folder.join(HISTORY).exists() {
            set_git_up(&scene);
            let history = folder.join(HISTORY);
            scene.shell(&format!("git fast-import --quiet < '{history}'; git reset -q --hard"));
        } else {
            copy_folder(&folder.join("files"), &scene.work);
        }
        let expected = read_json(&folder.join("contents.json"));
        let stored = self.restored();
        for run in expected.as_object().unwrap().keys() {
            let (from, to) = (file_store(&stored), file_store(&scene));
            relocate(run, &from, &neutral_root(project), &to, scene.root.as_str());
        }
        assert_eq!(contents_of(&engine_of(&scene)), expected);
        scene
    }

    fn assert_opens_as_it_stood(&self, scene: &Scene, store: &dyn Store) {
        assert_eq!(standings(&scene.engine()), read_json(&self.0.join("standings.json")));
        for listing in store.list(&Query::default()).unwrap() {
            assert_contents_are_whole(store, &listing.run);
        }
    }

    /// Makes a check of each kind. A set that has just been written must pass them all.
    pub fn check_all(&self) {
        self.holds_each_flow_and_each_kind_of_event();
        self.opens_as_it_stood_and_goes_on();
        self.gives_a_finished_runs_work_back();
        self.goes_on_with_an_unfinished_runs_baseline_and_exam();
        self.verifies_landed_work();
        self.goes_on_with_a_parallel_plan();
        self.has_bundles_that_verify_against_their_files_and_no_others();
    }

    fn holds_each_flow_and_each_kind_of_event(&self) {
        let scene = self.restored();
        let mut stored = BTreeSet::new();
        for listed in scene.engine().list(&Filter::all()).unwrap() {
            let view = listed.view.unwrap();
            if view.result.is_none() || view.is_complete() {
                stored.insert((view.flow().name().to_owned(), view.is_complete()));
            }
        }
        for flow in Flow::BUILT_IN {
            for is_finished in [true, false] {
                assert!(stored.contains(&(flow.to_string(), is_finished)), "{flow}, {is_finished}");
            }
        }
        let (kinds, used) = (kinds_of_event(), kinds_of_event_in(&file_store(&scene)));
        let unused: Vec<_> = kinds.difference(&used).collect();
        assert!(unused.is_empty(), "no fixture holds {unused:?}; add them in `fixture_writer.rs`");
    }

    fn opens_as_it_stood_and_goes_on(&self) {
        let scene = self.restored();
        self.assert_opens_as_it_stood(&scene, &file_store(&scene));
        let engine = engine_of(&scene);
        complete_and_verify_every_run(&engine);
        let repeat = start(&engine, "fix", "fix finished", json!({}), StartOptions::new());
        assert!(repeat.was_started_before());
    }

    fn gives_a_finished_runs_work_back(&self) {
        let scene = self.restored_project("finished");
        let task = Task(engine_of(&scene).current_run().unwrap());
        assert!(task.verify().unwrap().is_complete());
        let with_work = files_in(&scene.work);
        task.undo(&user(), UndoTo::Step("s1".into())).unwrap();
        assert_eq!(scene.read("lib.txt"), "old, for the first step\n");
        task.undo(&user(), UndoTo::Start).unwrap();
        assert_eq!([scene.read("lib.txt"), scene.read("tests/test_old.txt")], ["old\n", "old"]);
        task.redo(&user()).unwrap();
        assert_eq!(files_in(&scene.work), with_work);
    }

    fn goes_on_with_an_unfinished_runs_baseline_and_exam(&self) {
        let scene = self.restored_project("unfinished");
        let task = Task(engine_of(&scene).current_run().unwrap());
        // The stored exam wants `new`, and the stored baseline knows that the old test passed.
        task.go_to("review final");
        assert_eq!(task.now().exceptions()[0].kind.as_str(), "exam_failed");
        let refusal = json!([{ "about": "x1", "granted": false, "reason": "The exam is right." }]);
        task.reply(with(pass(), json!({ "rulings": refusal })));
        scene.write("lib.txt", "new\n");
        mentions(task.comply().findings(), &["test_old"]);
        scene.write("lib.txt", "old and new\n");
        assert!(task.complete().verify().unwrap().is_complete());
        assert_eq!(task.exam(&user()).unwrap()[0].0, EXAM_PATH);

        task.undo(&user(), UndoTo::Start).unwrap();
        let fresh = Scene::new(Backend::memory());
        write_project(&fresh);
        assert_eq!(files_in(&scene.work), files_in(&fresh.work));
    }

    fn verifies_landed_work(&self) {
        for project in ["committed", "landed"] {
            let scene = self.restored_project(project);
            let engine = engine_of(&scene);
            for listed in engine.list(&Filter::all()).unwrap() {
                let found = engine.run(&listed.run).unwrap().verify().unwrap();
                assert_eq!(found.breaches, []);
                // Other items have landed on top of a child's work.
                let is_a_child = listed.view.unwrap().parent().is_some();
                assert!(is_a_child || found.is_complete(), "{found:?}");
            }
        }
    }

    fn goes_on_with_a_parallel_plan(&self) {
        let scene = self.restored_project("halfway");
        let task = Task(engine_of(&scene).run("halfway-20300102-0304").unwrap());
        task.plan_driver().agents(|_| honest_pair()).drive().unwrap();
        let landing = task.ended("complete").land(&user(), &LandOptions::new()).unwrap();
        assert_eq!(landing.outcome, LandOutcome::Landed);
        assert!(task.verify().unwrap().is_complete());
        assert!(scene.work.join("first.txt").exists());
    }

    fn has_bundles_that_verify_against_their_files_and_no_others(&self) {
        for project in ["finished", "committed", "landed"] {
            let scene = self.restored_project(project);
            let file = self.0.join("projects").join(project).join("bundle.json");
            let bundle = Bundle::parse(fs::read(file).unwrap()).unwrap();
            let verify = || scene.engine().verify_bundle(&bundle).unwrap();
            assert!(verify().is_complete(), "{:?}", verify());
            scene.write("lib.txt", "Something else\n");
            assert_eq!(verify().stale.files, ["lib.txt"]);
        }
    }
}

fn format_2() -> FixtureSet {
    FixtureSet(fixtures_of(2))
}

/// Makes a test of each check on the stored set.
macro_rules! on_format_2 {
    ($($check:ident),+ $(,)?) => {$(
        #[test]
        fn $check() {
            format_2().$check();
        }
    )+};
}

on_format_2!(
    opens_as_it_stood_and_goes_on,
    gives_a_finished_runs_work_back,
    goes_on_with_an_unfinished_runs_baseline_and_exam,
    verifies_landed_work,
    goes_on_with_a_parallel_plan,
    has_bundles_that_verify_against_their_files_and_no_others,
);

#[test]
fn the_set_of_this_releases_format_holds_each_flow_and_each_kind_of_event() {
    FixtureSet(fixtures_of(FORMAT_VERSION)).holds_each_flow_and_each_kind_of_event();
}

#[test]
fn an_unknown_field_anywhere_in_a_stored_change_is_refused() {
    let scene = format_2().restored();
    let store = file_store(&scene);
    let mut records = Vec::new();
    for listing in store.list(&Query::default()).unwrap() {
        records.extend(store.read(&listing.run, &Head::EMPTY).unwrap());
    }
    assert_unknown_fields_are_refused(&records);
}

#[cfg(feature = "server-tests")]
#[test]
fn opens_as_it_stood_and_goes_on_on_postgres() {
    let Backend::Shared(store) = Backend::postgres() else { unreachable!() };
    let stored = format_2().restored();
    for listing in file_store(&stored).list(&Query::default()).unwrap() {
        super::relocation::copy_run(&listing.run, &file_store(&stored), &*store);
    }
    let scene = Scene::new(Backend::Shared(store.clone()));
    scene.without_work_folder();
    format_2().assert_opens_as_it_stood(&scene, &*store);
    complete_and_verify_every_run(&scene.engine());
}
