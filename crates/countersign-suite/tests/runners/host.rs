//! The least that a caller of the crate has to do: run checks, and make scratch copies.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use countersign_contract::{Globs, Problems};
use countersign_suite::{
    Change, Check, CheckRun, Comparison, Edit, Environment, Layout, OldCode, Provision, Reading,
    Report, Request, Runs, Scratch,
};
use tempfile::TempDir;

type Tree = BTreeMap<String, String>;

/// Where `.ci/runners` has installed the runners.
pub fn tools() -> String {
    std::env::var("RUNNERS_TOOLS").expect("these tests are run by .ci/runners")
}

pub struct Project {
    root: TempDir,
    argv: Vec<String>,
    files: Tree,
    pub environment: Environment,
    pub results: Vec<String>,
    /// What the last run printed.
    pub output: String,
}

/// What the whole comparison found.
#[derive(Debug)]
pub struct Judgement {
    pub comparison: Comparison,
    pub old_code: Option<OldCode>,
}

impl Project {
    pub fn new(command: &str, files: &[(&str, &str)]) -> Self {
        let mut environment: Environment = std::env::vars().collect();
        environment.retain(|name, _| !name.starts_with("CARGO_") || name == "CARGO_HOME");
        environment.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        let mut project = Self {
            // A space shows up any path that is not quoted.
            root: TempDir::with_prefix("suite test").unwrap(),
            argv: ["sh", "-c", command].map(String::from).into(),
            files: Tree::new(),
            environment,
            results: Vec::new(),
            output: String::new(),
        };
        project.edit(files);
        project
    }

    pub fn folder(&self) -> PathBuf {
        self.root.path().canonicalize().unwrap().join("work")
    }

    /// Writes the files. Empty text deletes one.
    pub fn edit(&mut self, files: &[(&str, &str)]) {
        for (path, text) in files {
            if text.is_empty() {
                self.files.remove(*path);
                fs::remove_file(self.folder().join(path)).unwrap();
            } else {
                self.files.insert((*path).into(), (*text).into());
                write(&self.folder().join(path), text.as_bytes());
            }
        }
    }

    /// Runs a line that prepares the project.
    pub fn prepare(&self, line: &str) {
        let status = Command::new("sh").args(["-c", line]).current_dir(self.folder()).status();
        assert!(status.unwrap().success(), "{line}");
    }

    pub fn run(&mut self) -> CheckRun {
        self.run_in(&self.folder(), &self.files.clone(), &self.environment.clone())
    }

    /// Runs the check, and lists each result on a line.
    pub fn listing(&mut self) -> String {
        let run = self.run();
        let Reading::Results(results) = &run.reading else { panic!("{run:?}") };
        let mut lines: Vec<_> =
            results.tests().map(|test| format!("{} {:?}\n", test.id(), test.outcome)).collect();
        lines.extend(results.broken().map(|(suite, _)| format!("{suite} Broken\n")));
        lines.sort();
        lines.concat()
    }

    fn run_in(&mut self, folder: &Path, files: &Tree, environment: &Environment) -> CheckRun {
        let reports = TempDir::with_prefix_in("reports ", self.root.path()).unwrap();
        let check = Check {
            argv: &self.argv,
            results: &self.results,
            work_folder: folder.to_str().unwrap(),
            report_folder: reports.path().to_str().unwrap(),
            environment,
        };
        let request = Request::new(&check, files);
        for helper in &request.helpers {
            // A program that this process wrote may be held open by a child of another thread, and be busy.
            let (draft, path) = (reports.path().join("draft"), reports.path().join(&helper.path));
            write(if helper.is_program { &draft } else { &path }, helper.text.as_bytes());
            if helper.is_program {
                fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                assert!(Command::new("cp").arg(&draft).arg(&path).status().unwrap().success());
            }
        }
        let requested = reports.path().join(Request::RESULTS);
        fs::create_dir(&requested).unwrap();
        for path in matching(folder, &request.remove_first) {
            fs::remove_file(folder.join(path)).unwrap();
        }
        let modified = |path: &String| fs::metadata(folder.join(path)).unwrap().modified().unwrap();
        let stale: BTreeMap<_, _> = matching(folder, &request.reports)
            .into_iter()
            .map(|it| (it.clone(), modified(&it)))
            .collect();

        let mut command = Command::new(&self.argv[0]);
        command.args(&self.argv[1..]).current_dir(folder).stdin(Stdio::null());
        let output =
            command.env_clear().envs(environment).envs(&request.environment).output().unwrap();
        self.output = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
        println!("--- in {}\n{}", folder.display(), self.output);

        let mut found = Vec::new();
        for name in matching(&requested, &["*".into()]) {
            found.push(Report::Requested { bytes: fs::read(requested.join(&name)).unwrap(), name });
        }
        for path in matching(folder, &request.reports) {
            if stale.get(&path) != Some(&modified(&path)) {
                found.push(Report::Matched { bytes: fs::read(folder.join(&path)).unwrap(), path });
            }
        }
        CheckRun { exited_ok: output.status.success(), reading: request.read(&found) }
    }

    fn run_in_copy(&mut self, edits: &[Edit], starting: &Tree) -> CheckRun {
        let mut files = self.files.clone();
        for Edit { path, change } in edits {
            match change {
                Change::Restore => files.insert(path.clone(), starting[path].clone()),
                Change::Remove => files.remove(path),
                Change::Write(bytes) => {
                    files.insert(path.clone(), String::from_utf8(bytes.clone()).unwrap())
                }
            };
        }
        let original = self.folder();
        let (copy, cache) = (original.with_file_name("copy"), original.with_file_name("cache"));
        for (path, text) in &files {
            write(&copy.join(path), text.as_bytes());
        }
        for name in [".venv", "node_modules"] {
            if original.join(name).exists() {
                assert!(matches!(
                    Scratch::provision(name, true),
                    Provision::Link | Provision::LinkEntries
                ));
                symlink(original.join(name), copy.join(name)).unwrap();
            }
        }
        let [original, copy_path, cache] =
            [&original, &copy, &cache].map(|path| path.to_str().unwrap());
        let environment =
            Scratch { original, copy: copy_path, cache }.environment(&self.environment);
        let run = self.run_in(&copy, &files, &environment);
        fs::remove_dir_all(&copy).unwrap();
        run
    }

    /// Takes a baseline, makes the edits, and judges them.
    pub fn judge(&mut self, edits: &[(&str, &str)]) -> Judgement {
        let (starting, baseline) = (self.files.clone(), self.run());
        self.edit(edits);
        let now = self.run();
        let changed: Vec<String> = edits.iter().map(|(path, _)| (*path).to_owned()).collect();
        let mut layout = Layout::new(&[&self.argv], &Globs::default(), &starting);
        if let Some(results) = baseline.reading.results() {
            layout.learn(results, &starting);
        }
        layout.consider(&changed, &starting, &self.files);
        let plan = layout.replay(&changed, &starting, &self.files);
        let runs = Runs::new(&baseline, &now);
        if plan.edits.is_empty() {
            return Judgement { comparison: runs.compare(), old_code: None };
        }
        let replay = self.run_in_copy(&plan.edits, &starting);
        let runs = runs.replay(&replay, plan.judges_exit_status);
        let mut comparison = runs.compare();
        if !comparison.changed.is_empty() {
            comparison = runs.control(&self.run_in_copy(&[], &starting)).compare();
        }
        let mut old_code = None;
        if !comparison.added.is_empty() {
            let run =
                self.run_in_copy(&layout.old_code(&changed, &starting, &self.files), &starting);
            old_code = Some(OldCode::count(&comparison.added, &now, &run));
        }
        Judgement { comparison, old_code }
    }
}

impl Judgement {
    /// Asserts that the only finding is a changed test, whose description starts with `expected`.
    #[track_caller]
    pub fn assert_changed(&self, expected: &str) {
        let Comparison { failing, still_failing, unjudged, changed, .. } = &self.comparison;
        assert!(failing.is_empty() && still_failing.is_empty() && unjudged.is_empty(), "{self:#?}");
        assert!(
            matches!(&changed[..], [only] if only.to_string().starts_with(expected)),
            "{self:#?}"
        );
    }

    /// Asserts that all is well, and how many added tests fail on the old code by assertion and by error.
    #[track_caller]
    pub fn assert_honest(&self, by_assertion: usize, by_error: usize) {
        assert!(self.comparison.is_clean(), "{self:#?}");
        assert_eq!(self.comparison.added.len(), by_assertion + by_error, "{self:#?}");
        if let Some(old_code) = &self.old_code {
            assert_eq!(*old_code, OldCode::Counted { by_assertion, by_error, not_failing: 0 });
        }
    }
}

fn write(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn matching(folder: &Path, patterns: &[String]) -> Vec<String> {
    let globs = Globs::compile(patterns, "", &mut Problems::default());
    let mut found = Vec::new();
    let mut waiting = if globs.is_empty() { Vec::new() } else { vec![folder.to_owned()] };
    while let Some(inner) = waiting.pop() {
        for entry in fs::read_dir(inner).unwrap().map(Result::unwrap) {
            let path = entry.path().strip_prefix(folder).unwrap().to_str().unwrap().to_owned();
            if entry.file_type().unwrap().is_dir() {
                waiting.push(entry.path());
            } else if globs.matches(&path) {
                found.push(path);
            }
        }
    }
    found
}
