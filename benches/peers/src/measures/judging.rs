//! What it costs to judge work by the tests as they were.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Taken, ratio_of_times};
use crate::bench::{Bench, output};
use crate::timing::{medians, seconds};

/// About 5 s of tests.
const SUITE: &str = "import time, pytest\nimport slug\n\n\
    @pytest.mark.parametrize('number', range(100))\n\
    def test_lower(number):\n    time.sleep(0.045)\n    assert slug.lower('Hi') == 'hi'\n";
const CODE: &str = "def lower(text):\n    return text.lower()\n";
const NEW_TEST: &str = "\ndef test_dash():\n    assert slug.dash('a b') == 'a-b'\n";
const NEW_CODE: &str = "\ndef dash(text):\n    return text.replace(' ', '-')\n";

pub fn judging_vs_tests(bench: &mut Bench) -> Taken {
    let tools = bench.folder()?;
    output(Command::new("python3").args(["-m", "venv"]).arg(&tools))?;
    let python = tools.join("bin/python");
    output(Command::new(&python).args(["-m", "pip", "install", "--quiet", "pytest"]))?;

    ratio_of_times(medians(3, || {
        let project = Project::new(bench, &python)?;
        let start = "start quick-task --goal Dash --criterion Dashes --mode autonomous";
        let view = project.call(start.split(' '))?;
        let step =
            json!({ "id": "s1", "action": "Add it", "expected": "It works", "checks": ["tests"] });
        let view = project.submit(&view, &json!({ "steps": [step] }))?;

        fs::write(project.work.join("slug.py"), [CODE, NEW_CODE].concat())?;
        fs::write(project.work.join("test_slug.py"), [SUITE, NEW_TEST].concat())?;
        let criteria = json!([{ "id": "c1", "evidence": "test_dash passes", "result": "met" }]);
        let done = json!({ "outcome": "done", "summary": "Added", "reproduce": "pytest", "criteria": criteria });
        let gate = seconds(|| {
            let view = project.submit(&view, &done)?;
            ensure!(view["directive"]["activity"] == "review", "the gate did not pass: {view}");
            Ok(())
        })?;
        let mut pytest = Command::new(&python);
        Ok([gate, seconds(|| output(pytest.args(["-m", "pytest"]).current_dir(&project.work)))?])
    })?)
}

struct Project {
    binary: PathBuf,
    work: PathBuf,
    /// For the files that are no part of the work.
    beside: PathBuf,
}

impl Project {
    fn new(bench: &mut Bench, python: &Path) -> Result<Self> {
        let work = bench.folder()?;
        let config = format!("[checks.tests]\nrun = {}\n", json!([python, "-m", "pytest"]));
        for (name, text) in
            [("countersign.toml", &*config), ("slug.py", CODE), ("test_slug.py", SUITE)]
        {
            fs::write(work.join(name), text)?;
        }
        for arguments in ["init --quiet", "add .", "commit --quiet --message files"] {
            let mut git = Command::new("git");
            git.current_dir(&work).env("GIT_CONFIG_GLOBAL", "/dev/null");
            git.args(["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]);
            output(git.args(arguments.split(' ')))?;
        }
        Ok(Self { binary: bench.binary()?, work, beside: bench.folder()? })
    }

    fn call<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<Value> {
        let mut command = Command::new(&self.binary);
        command.current_dir(&self.work).env("COUNTERSIGN_SCRATCH", &self.beside);
        Ok(output(command.args(arguments).arg("--json"))?.parse()?)
    }

    fn submit(&self, view: &Value, reply: &Value) -> Result<Value> {
        let file = self.beside.join("reply.json");
        fs::write(&file, reply.to_string())?;
        let ticket = view["directive"]["ticket"].as_str().context("the run has ended")?;
        let file = file.to_str().context("the path is not UTF-8")?;
        self.call(["submit", "--ticket", ticket, "--as", "maker", "--reply", file])
    }
}
