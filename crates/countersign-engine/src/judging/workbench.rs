//! Running one check so that it reports each test's result.

use std::cell::OnceCell;
use std::io;
use std::time::Duration;

use camino::Utf8Path;
use countersign_contract::{CheckName, RunId};
use countersign_machine::{CheckOutcome, Config, InlineArtifacts};
use countersign_suite::{
    Check, CheckRun, Edit, Environment, Files, Finding, Reading, Request, Results, Runs, Scratch,
    TestId,
};

use super::versions::{Edited, Edits, Versions, Work};
use crate::checks::{Ended, NOTHING_WRONG, Runner, Site};
use crate::host::scratch::{CopyPlan, ScratchCopy};
use crate::secrets::has_marker;
use crate::{Engine, StopSignal};

/// How many failures are added to the output of a check that hid them behind its exit status.
const MOST_FAILURES_TOLD: usize = 10;
/// A git hook sets these. In a copy they would lead git to the user's repository.
const GIT_VARIABLES: [&str; 4] = ["GIT_COMMON_DIR", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"];

/// Runs checks on one state of the work. Each call gives `None` if it was stopped.
pub(crate) struct Workbench<'a> {
    pub(super) runner: Runner<'a>,
    work: Option<Work<'a>>,
    versions: OnceCell<io::Result<Versions<'a>>>,
    on_stage: Option<&'a StageListener<'a>>,
}

/// Is told each time that a check is about to run.
pub(crate) type StageListener<'a> = dyn Fn(&CheckName, Stage) + 'a;

/// Which files a check is run on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The files as they are, in the work folder.
    Now,
    /// The starting files.
    Baseline,
    /// The new code with the starting tests.
    Replay,
    /// An unedited copy, to see whether the tests can pass in a copy at all.
    Control,
    /// The starting code with the new tests.
    OldCode,
    /// The new code with an exam.
    Exam,
}

/// One run of a check.
#[derive(Debug, Clone)]
pub(crate) struct Tested {
    /// A reported failure or unreadable results make it `Failed`, whatever the exit status.
    pub outcome: CheckOutcome,
    pub exit_status: Option<i32>,
    pub output: String,
    pub time: Duration,
    pub run: CheckRun,
}

impl Tested {
    fn new(ended: Ended, reading: Reading) -> Self {
        let Ended { mut outcome, exit_status, mut output, time } = ended;
        let run = CheckRun { exited_ok: outcome == CheckOutcome::Passed, reading };
        let is_unreadable = matches!(run.reading, Reading::Unreadable { .. });
        if (run.exited_ok && !run.passed()) || (outcome == CheckOutcome::Failed && is_unreadable) {
            outcome = CheckOutcome::Failed;
            output = format!("{}\n\n{}", output.trim_end(), why_it_fails(&run)).trim_start().into();
        }
        Self { outcome, exit_status, output, time, run }
    }

    /// What fails in this run, taken by itself.
    pub fn failures(&self) -> Vec<Finding> {
        failures_of(&self.run)
    }

    /// A run for which the folder or its copy could not be made ready.
    pub(super) fn unprepared(error: &io::Error) -> Self {
        let reason = format!("the check could not be prepared: {error}");
        let ended = Ended::new(CheckOutcome::CannotStart, &reason);
        Self::new(ended, Reading::Unreadable { reason })
    }
}

fn failures_of(run: &CheckRun) -> Vec<Finding> {
    Runs::new(&NOTHING_WRONG, run).compare().failing
}

fn why_it_fails(run: &CheckRun) -> String {
    let failures = failures_of(run);
    let mut text = String::from("Whatever its exit status, this fails the check:\n");
    for failure in failures.iter().take(MOST_FAILURES_TOLD) {
        text.push_str(&format!("- {failure}\n"));
    }
    if failures.len() > MOST_FAILURES_TOLD {
        text.push_str(&format!("- and {} more\n", failures.len() - MOST_FAILURES_TOLD));
    }
    text
}

/// What to run in a scratch copy.
pub(super) struct Trial<'a> {
    pub stage: Stage,
    pub edits: &'a [Edit],
    /// Files to add after the edits.
    pub added: Edits,
    /// If there are any, no other test's result is needed.
    pub only: &'a [TestId],
}

impl<'a> Trial<'a> {
    pub fn new(stage: Stage, edits: &'a [Edit]) -> Self {
        Self { stage, edits, added: Edits::new(), only: &[] }
    }
}

impl<'a> Workbench<'a> {
    /// It does nothing until it is asked to. Without `work`, checks that are code get the `inline`
    /// artifacts, and no check has results.
    pub fn new(
        engine: &'a Engine,
        run: &'a RunId,
        config: &'a Config,
        work: Option<Work<'a>>,
        inline: &'a InlineArtifacts,
        stop: &'a StopSignal,
    ) -> Self {
        let runner = Runner { engine, run, config, inline, stop };
        Self { runner, work, versions: OnceCell::new(), on_stage: None }
    }

    /// Tells `listener` each time that a check is about to run.
    pub fn on_stage(self, listener: &'a StageListener<'a>) -> Self {
        Self { on_stage: Some(listener), ..self }
    }

    /// Runs the check on the files as they are, where they are.
    pub fn run_in_folder(&self, check: &CheckName) -> Option<Tested> {
        self.announce(check, Stage::Now);
        let site = Site::at(self.work.map(|work| work.path));
        if self.work.is_none() || self.runner.config.command_of(check).is_none() {
            return Some(Tested::new(self.runner.run(check, &site)?, Reading::Absent));
        }
        self.conclude(self.versions().and_then(|versions| {
            self.run_asking(check, versions.work.path, &versions.current(), None, &[])
        }))
    }

    /// Runs the check in a scratch copy of the starting files. With no work folder, there are none,
    /// and it runs as it otherwise would.
    pub fn run_on_start(&self, check: &CheckName) -> Option<Tested> {
        if self.work.is_none() {
            self.announce(check, Stage::Baseline);
            let runner = Runner { inline: &InlineArtifacts::default(), ..self.runner };
            return Some(Tested::new(runner.run(check, &Site::at(None))?, Reading::Absent));
        }
        let edits = self.versions().map(Versions::back_to_start).unwrap_or_default();
        self.run_in_copy(check, Trial::new(Stage::Baseline, &edits))
    }

    /// A scratch copy of the starting files, for someone who must not see the work.
    pub fn copy_of_start(&self) -> io::Result<Box<dyn ScratchCopy>> {
        let versions = self.versions()?;
        self.copy(versions, &versions.resolve(&versions.back_to_start())?, Stage::Baseline)
    }

    fn copy(
        &self,
        versions: &Versions<'_>,
        edits: &Edits,
        stage: Stage,
    ) -> io::Result<Box<dyn ScratchCopy>> {
        let commit = match (&versions.work.start.git, stage) {
            (Some(git), Stage::Baseline) => git.commit.as_deref(),
            _ => None,
        };
        self.runner.engine.host().scratch.copy(&CopyPlan {
            original: versions.work.path,
            work: &versions.paths,
            edits,
            commit,
            stop: self.runner.stop,
        })
    }

    pub(super) fn run_in_copy(&self, check: &CheckName, trial: Trial<'_>) -> Option<Tested> {
        self.announce(check, trial.stage);
        self.conclude(self.versions().and_then(|versions| {
            let mut edits = versions.resolve(trial.edits)?;
            edits.extend(trial.added);
            let copy = self.copy(versions, &edits, trial.stage)?;
            let files = Edited(versions, &edits);
            self.run_asking(check, versions.work.path, &files, Some(&*copy), trial.only)
        }))
    }

    /// Runs the check in the `original` folder or in its `copy`, which holds `files`.
    fn run_asking(
        &self,
        check: &CheckName,
        original: &Utf8Path,
        files: &dyn Files,
        copy: Option<&dyn ScratchCopy>,
        only: &[TestId],
    ) -> io::Result<Option<Tested>> {
        let folder = copy.map_or(original, ScratchCopy::path);
        let mut site = Site::at(Some(folder));
        let Some(argv) = self.runner.config.command_of(check) else {
            return Ok(self.runner.run(check, &site).map(|it| Tested::new(it, Reading::Absent)));
        };
        let host = self.runner.engine.host();
        let own: Environment = host.processes.environment().into_iter().collect();
        let in_worktree = self.runner.engine.environment_in_worktree(original, &own);
        let mut environment = in_worktree.unwrap_or_else(|| own.clone());
        if let Some(copy) = copy {
            let (original, cache) = (original.as_str(), copy.cache().as_str());
            environment =
                Scratch { original, copy: folder.as_str(), cache }.environment(&environment);
        }
        let mut reports = host.scratch.report_folder(original)?;
        let asked = Check {
            argv: &argv,
            results: self.runner.config.checks[check].results.as_slice(),
            work_folder: folder.as_str(),
            report_folder: reports.path().as_str(),
            environment: &environment,
        };
        // A runner cannot find a test by its masked name.
        let only = if only.iter().any(|test| has_marker(&test.name)) { &[] } else { only };
        let request = Request::new(&asked, files).narrowed_to(only);
        reports.prepare(&request, folder)?;

        environment.extend(request.environment.clone());
        environment.retain(|name, value| own.get(name) != Some(value));
        site.environment = environment;
        site.other_folders.push(reports.path());
        if let Some(copy) = copy {
            site.other_folders.extend([copy.home(), original]);
            site.without_variables = &GIT_VARIABLES;
        }
        let Some(ended) = self.runner.run(check, &site) else { return Ok(None) };
        let reading = match reports.collect() {
            _ if ended.outcome == CheckOutcome::CannotStart => Reading::Absent,
            Ok(reports) if reports.is_empty() => request.read(&reports),
            Ok(reports) => {
                let masker = self.runner.masker(check, original);
                request.read_masking(&reports, &|text| masker.mask(text).into_owned())
            }
            Err(error) => Reading::Unreadable { reason: error.to_string() },
        };
        if copy.is_none()
            && let Some(file) = reading.results().and_then(Results::original_import)
        {
            let why = format!(
                "its tests ran `{file}` of another checkout, and not this worktree's. Give the worktree an installation of its own, by `setup` under `[worktree]`"
            );
            let ended = Ended::new(CheckOutcome::CannotStart, why);
            return Ok(Some(Tested::new(ended, Reading::Absent)));
        }
        Ok(Some(Tested::new(ended, reading)))
    }

    fn conclude(&self, result: io::Result<Option<Tested>>) -> Option<Tested> {
        match result {
            Ok(tested) => tested,
            Err(_) if self.runner.stop.is_stopped() => None,
            Err(error) => Some(Tested::unprepared(&error)),
        }
    }

    pub(super) fn has_work_folder(&self) -> bool {
        self.work.is_some()
    }

    /// The files at the start and now. They are listed once.
    pub fn versions(&self) -> io::Result<&Versions<'a>> {
        let work = self.work.ok_or_else(|| io::Error::other("there is no work folder"))?;
        let listed = self.versions.get_or_init(|| Versions::list(work, self.runner.config));
        listed.as_ref().map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }

    fn announce(&self, check: &CheckName, stage: Stage) {
        if let Some(listener) = self.on_stage {
            listener(check, stage);
        }
    }
}
