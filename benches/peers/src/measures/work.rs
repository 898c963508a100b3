//! What a run costs in a git repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use countersign_benches::Script;
use serde_json::{Value, json};

use super::{Taken, ratio_of_times, reading};
use crate::bench::{Bench, output};
use crate::child::Job;
use crate::timing::{medians, seconds};

const FILES: usize = 20_000;
const CHANGED_FILE: &str = "package-0/module-0/file-0.rs";

/// A clean checkout with one commit, and an empty configuration unless it is given one.
struct Repository {
    folder: PathBuf,
}

impl Repository {
    fn with(bench: &mut Bench, files: impl Iterator<Item = (String, String)>) -> Result<Self> {
        let repository = Self { folder: bench.folder()? };
        fs::write(repository.folder.join("countersign.toml"), "")?;
        for (path, text) in files {
            let place = repository.folder.join(path);
            fs::create_dir_all(place.parent().context("a file is in a folder")?)?;
            fs::write(place, text)?;
        }
        // Both sides distrust what they remember of a file that was written a moment ago.
        std::thread::sleep(Duration::from_secs(3));
        for arguments in ["init --quiet", "add .", "commit --quiet --message files"] {
            repository.git(arguments)?;
        }
        Ok(repository)
    }

    fn large(bench: &mut Bench) -> Result<Self> {
        let file = |number: usize| {
            let path =
                format!("package-{}/module-{}/file-{number}.rs", number / 500, number / 20 % 25);
            (path, format!("pub const NUMBER: usize = {number};\n").repeat(60))
        };
        Self::with(bench, (0..FILES).map(file))
    }

    /// Has a program run here, with git's default settings.
    fn here(&self, mut command: Command) -> Command {
        command.current_dir(&self.folder).env_remove("COUNTERSIGN_STORE");
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    fn git(&self, arguments: &str) -> Result<String> {
        let mut git = self.here(Command::new("git"));
        // A large commit would otherwise start git's upkeep in the background.
        for setting in ["user.name=bench", "user.email=bench@example.invalid", "gc.auto=0"] {
            git.args(["-c", setting]);
        }
        output(git.args(arguments.split(' ')))
    }

    fn time_status(&self, expected: &str) -> Result<f64> {
        seconds(|| {
            ensure!(self.git("status --porcelain")?.trim() == expected, "git saw another tree");
            Ok(())
        })
    }

    fn append(&self, path: &str, text: &str) -> Result<()> {
        let place = self.folder.join(path);
        Ok(fs::write(&place, fs::read_to_string(&place)? + text)?)
    }
}

/// A run of one step, which the command line advances.
struct Run<'a> {
    binary: &'a Path,
    repository: &'a Repository,
    view: Value,
}

impl<'a> Run<'a> {
    fn start(binary: &'a Path, repository: &'a Repository) -> Result<Self> {
        let mut run = Self { binary, repository, view: Value::Null };
        run.call(&["start", "robust-task"])?;
        Ok(run)
    }

    fn call(&mut self, arguments: &[&str]) -> Result<()> {
        let mut command = self.repository.here(Command::new(self.binary));
        self.view = output(command.args(arguments).arg("--json"))?.parse()?;
        Ok(())
    }

    fn text(&self, pointer: &str) -> Result<String> {
        let text = self.view.pointer(pointer).and_then(Value::as_str);
        Ok(text.with_context(|| format!("no {pointer} in {}", self.view))?.to_owned())
    }

    /// Hands in a reply, and returns the seconds that its process took.
    fn submit(&mut self, name: &str, reply: &str, next: &str) -> Result<f64> {
        let file = self.repository.folder.join(".git/reply.json");
        fs::write(&file, reply)?;
        let (run, ticket) = (self.text("/run")?, self.text("/directive/ticket")?);
        let file = file.to_string_lossy();
        let time = seconds(|| {
            self.call(&["submit", &run, "--ticket", &ticket, "--as", name, "--reply", &file])
        })?;
        // A run that has ended has no directive.
        let activity = self.text("/directive/activity").unwrap_or_default();
        ensure!(next.starts_with(&activity), "the run is not at {next}: {}", self.view);
        Ok(time)
    }

    /// Plays the first turns of the script: intake, the plan, and its review.
    fn play(&mut self, turns: usize) -> Result<()> {
        for turn in &Script::with_steps(1).turns[..turns] {
            self.submit(turn.actor.name().as_str(), &turn.reply, turn.next)?;
        }
        Ok(())
    }

    fn hand_in(&mut self) -> Result<f64> {
        let criteria = json!([{ "id": "c1", "evidence": "All counts match", "result": "met" }]);
        let reply =
            json!({ "outcome": "done", "summary": "Wrote the migration.", "criteria": criteria });
        self.submit("author", &reply.to_string(), "review-step")
    }

    fn launch_reviewer(&mut self) -> Result<()> {
        let mut command = self.repository.here(Command::new(self.binary));
        let ended = command.args(["resume", "--role", "reviewer"]).output()?;
        // The run then waits for the executor, which this status stands for.
        ensure!(ended.status.code() == Some(4), "the driver ended otherwise: {ended:?}");
        self.call(&["next"])
    }
}

pub fn digest_vs_git_status(bench: &mut Bench) -> Taken {
    let repository = Repository::large(bench)?;
    let job = Job::Digest { store: bench.folder()?, tree: repository.folder.clone() };
    let mut digest = repository.here(job.command()?);
    ratio_of_times(medians(21, || {
        let ours = seconds(|| {
            ensure!(output(&mut digest)?.trim() == "0", "the scan saw a change");
            Ok(())
        })?;
        Ok([ours, repository.time_status("")?])
    })?)
}

pub fn gate_vs_git_status(bench: &mut Bench) -> Taken {
    let (binary, repository) = (bench.binary()?, Repository::large(bench)?);
    ratio_of_times(medians(11, || {
        let mut run = Run::start(&binary, &repository)?;
        run.play(3)?;
        repository.append(CHANGED_FILE, "pub const ADDED: bool = true;\n")?;
        let times = [run.hand_in()?, repository.time_status(&format!("M {CHANGED_FILE}"))?];
        ensure!(
            run.view.to_string().contains(CHANGED_FILE),
            "the reviewer is not shown the change"
        );
        run.call(&["cancel"])?;
        repository.git("checkout --quiet .")?;
        Ok(times)
    })?)
}

pub fn store_kb_per_start(bench: &mut Bench) -> Taken {
    let (binary, repository) = (bench.binary()?, Repository::large(bench)?);
    Run::start(&binary, &repository)?;
    // The whole checkout is weighed, so that the pages, the caches and git's own files all count.
    let before = bytes_below(&repository.folder)?;
    Run::start(&binary, &repository)?;
    let added = bytes_below(&repository.folder)? - before;
    reading(added / 1e3, format!("{added} bytes"))
}

pub fn bundle_kb(bench: &mut Bench) -> Taken {
    let (binary, repository) = (bench.binary()?, Repository::large(bench)?);
    let mut run = Run::start(&binary, &repository)?;
    run.play(3)?;
    repository.append(CHANGED_FILE, "pub const ADDED: bool = true;\n")?;
    run.hand_in()?;
    for turn in &Script::with_steps(1).turns[4..] {
        run.submit(turn.actor.name().as_str(), &turn.reply, turn.next)?;
    }
    run.call(&["export", "--bundle"])?;
    let bytes = fs::metadata(run.text("/bundle")?)?.len();
    run.call(&["verify", "--bundle", "--base", "HEAD", "--require", "complete"])?;
    reading(bytes as f64 / 1e3, format!("{bytes} bytes"))
}

fn bytes_below(folder: &Path) -> Result<f64> {
    let mut bytes = 0.0;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let found = entry.metadata()?;
        bytes += if found.is_dir() { bytes_below(&entry.path())? } else { found.len() as f64 };
    }
    Ok(bytes)
}

/// A scripted reviewer, which passes everything and keeps the prompts that it was given.
const REVIEWER: &str = r#"[agents.reviewer]
run = '''cat > .git/prompt-$(ls .git | grep -c ^prompt-); echo '{"verdict": "pass", "summary": "Read it."}' '''
"#;

pub fn review_prompt_kb(bench: &mut Bench) -> Taken {
    let paths = ["src/one.rs", "src/two.rs", "src/three.rs"];
    // Each file has 100 lines of 40 bytes.
    let text: String =
        (0..100).map(|n| format!("pub const NUMBER_{n:03}: usize = {n:08};\n")).collect();
    let files = paths.map(|path| (path.to_owned(), text.clone()));
    let configuration = ("countersign.toml".to_owned(), REVIEWER.to_owned());
    let (binary, repository) =
        (bench.binary()?, Repository::with(bench, files.into_iter().chain([configuration]))?);

    let mut run = Run::start(&binary, &repository)?;
    run.play(2)?;
    run.launch_reviewer()?;
    for path in paths {
        fs::write(repository.folder.join(path), text.replace("00000050", "99999999"))?;
    }
    run.hand_in()?;
    run.launch_reviewer()?;
    // The plan's review came first, and the step's second.
    let prompt = fs::read_to_string(repository.folder.join(".git/prompt-1"))?;
    ensure!(prompt.matches("99999999").count() == 3, "the prompt lacks a change");
    reading(prompt.len() as f64 / 1e3, format!("{} bytes", prompt.len()))
}

/// A scripted executor that takes 3 s to write a file of its own, and a reviewer that passes at once.
const SLOW_AGENTS: &str = r#"mode = "autonomous"
[checks.tests]
run = "true"
[agents.executor]
run = """sleep 3; echo done > "$COUNTERSIGN_RUN.txt"
echo '{"outcome": "done", "summary": "Wrote it.", "criteria": [{"id": "c1", "evidence": "It is there.", "result": "met"}]}' """
[agents.reviewer]
run = """echo '{"verdict": "pass", "summary": "Read it."}' """
"#;

pub fn parallel_speedup(bench: &mut Bench) -> Taken {
    const ITEMS: usize = 8;
    let plan: String = (1..=ITEMS).map(|n| format!("- [ ] T{n} [P] Write a file\n")).collect();
    let files = [("tasks.md", plan), ("countersign.toml", SLOW_AGENTS.to_owned())];
    let files = files.into_iter().map(|(path, text)| (path.to_owned(), text));
    let (binary, repository) = (bench.binary()?, Repository::with(bench, files)?);
    repository.git("config user.name bench")?;
    repository.git("config user.email bench@example.invalid")?;
    let worktrees = bench.folder()?;

    let time_with = |jobs: &str| {
        let mut command = repository.here(Command::new(&binary));
        command.env("XDG_DATA_HOME", &worktrees);
        command.args(["run", "--plan", "tasks.md", "--json", "--jobs", jobs]);
        seconds(|| {
            let view: Value = output(&mut command)?.parse()?;
            let items = view["items"].as_array().into_iter().flatten();
            let landed = items.filter(|item| item["stage"] == "landed").count();
            ensure!(landed == ITEMS, "not every item landed: {view}");
            Ok(())
        })
    };
    ratio_of_times(medians(3, || Ok([time_with("1")?, time_with("4")?]))?)
}
