//! `start`, and the options that `run` shares with it.

use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use countersign::worktrees::{Worktree, WorktreeOptions};
use countersign::{
    Config, ContractDraft, Error, ErrorCode, Flow, ImportOptions, Mode, Result, Risk, Run,
    StartOptions, Utf8PathBuf, View, files,
};
use serde::Serialize;

use crate::cli::{Caller, one_of, period};
use crate::context::Context;
use crate::exit::Exit;
use crate::next_action::with_command;
use crate::output::{line, note};
use crate::present;

#[derive(Debug, Args)]
pub struct Start {
    /// A built-in flow, such as robust-task, or a flow file
    flow: String,
    #[command(flatten)]
    task: Task,
}

// What a run starts with.
#[derive(Debug, Args)]
pub struct Task {
    /// The contract, in TOML or JSON
    #[arg(long, value_name = "FILE")]
    contract: Option<Utf8PathBuf>,
    /// What the task is for, in place of the contract's goal
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// Something that must be true at the end. Repeat it for each
    #[arg(long, value_name = "TEXT")]
    criterion: Vec<String>,
    /// A plan that you already have: Markdown, JSON or TOML, a file of Task Master, beads or Ralph, or a task or folder of Backlog.md
    #[arg(long, value_name = "FILE")]
    plan: Option<Utf8PathBuf>,
    /// Take only these items of the plan, separated by commas
    #[arg(long, value_name = "IDS", value_delimiter = ',', requires = "plan")]
    only: Vec<String>,
    /// Take this tag of a Task Master file
    #[arg(long, requires = "plan")]
    tag: Option<String>,
    /// Whether the run waits for you to approve and decide
    #[arg(long, value_parser = one_of(Mode::ALL, Mode::as_str))]
    mode: Option<Mode>,
    /// Start from the merge base with this branch or commit, so that what has changed since is the run's work
    #[arg(long, value_name = "REF", conflicts_with = "from", value_parser = NonEmptyStringValueParser::new())]
    base: Option<String>,
    /// Work on a new branch, in a git worktree outside the project, and leave this checkout as it is
    #[arg(long, conflicts_with = "from")]
    worktree: bool,
    /// Make the worktree from this branch or commit. With --base, what it has changed is verified
    #[arg(long, value_name = "REF", requires = "worktree", value_parser = NonEmptyStringValueParser::new())]
    branch: Option<String>,
    /// Tests that the executor never sees, and that the result must pass: a folder outside the project, laid out as it is
    #[arg(long, value_name = "DIR")]
    exam: Option<Utf8PathBuf>,
    /// Make the start safe to repeat: the same key gives the same run
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    key: Option<String>,
    /// Make it a child of this run
    #[arg(long, value_name = "RUN")]
    parent: Option<String>,
    /// Continue this run, which has ended, keeping its changes
    #[arg(long, value_name = "RUN")]
    from: Option<String>,
    /// What is wrong with that run's result. A complete run is continued only with one. May be repeated
    #[arg(long, value_name = "TEXT", requires = "from")]
    finding: Vec<String>,
    /// For a mirrored run: the job is lost unless it reports or claims within this time [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = period)]
    job_time: Option<Duration>,
    #[command(flatten)]
    pub caller: Caller,
}

/// A start whose files have been read.
pub struct Prepared {
    pub flow: Flow,
    pub contract: ContractDraft,
    pub options: StartOptions,
    /// The configuration that the run will pin.
    pub config: std::sync::Arc<Config>,
    /// The highest risk that its contract, its parent or its predecessor names.
    pub risk: Risk,
    /// Whether anything says what the task is.
    pub has_task: bool,
    /// Whether anything gives the mode.
    pub has_mode: bool,
    has_plan: bool,
    /// Its plan has several items, and nothing in it lets two of them run together.
    is_plan_a_sequence: bool,
    worktree: Option<WorktreeOptions>,
    notes: Vec<String>,
}

/// A run that was just started.
pub struct Started {
    pub run: Run,
    pub replayed: bool,
    pub notes: Vec<String>,
}

/// A view, with what was noted of the plan's import and of the starting files.
#[derive(Serialize)]
pub struct Noted<'a> {
    #[serde(flatten)]
    pub view: &'a View,
    pub notes: &'a [String],
}

impl Task {
    /// Whether the flow and the plan come from an earlier run.
    pub fn continues_a_run(&self) -> bool {
        self.from.is_some()
    }

    /// Reads the files and finds the runs that the options name. With no flow, it is the continued
    /// run's, or else `robust-task`.
    pub fn prepare(self, context: &Context, flow: Option<&str>) -> Result<Prepared> {
        let engine = context.engine()?;
        let open = |id: Option<&str>| id.map(|id| context.run(Some(id))).transpose();
        let parent = open(self.parent.as_deref())?;
        let earlier = open(self.from.as_deref())?;
        let config = match &parent {
            Some(parent) => parent.config()?,
            None => engine.config()?,
        };
        let flow = match (flow, &earlier) {
            (Some(flow), _) => {
                files::read_flow(flow, &config.limits).map_err(|it| as_a_goal(it.into(), flow))?
            }
            (None, Some(earlier)) => earlier.view()?.flow().clone(),
            (None, None) => Flow::robust_task(),
        };
        let mut contract = match &self.contract {
            Some(file) => files::read_contract(file, &config)?,
            None => ContractDraft::default(),
        };
        contract.goal = self.goal.or(contract.goal);
        for criterion in self.criterion {
            contract = contract.criterion(criterion);
        }

        let mut options = StartOptions::new();
        let mut notes = Vec::new();
        let mut is_plan_a_sequence = false;
        if let Some(file) = &self.plan {
            let only = self.only.iter().map(|id| id.trim());
            let plan = files::read_plan(
                file,
                &ImportOptions::default().only(only).tag(self.tag.as_deref()),
                &config.limits,
            )?;
            notes.clone_from(&plan.notes);
            is_plan_a_sequence = plan.steps.len() > 1
                && !plan.details.states_dependencies
                && plan.details.parallel.is_empty();
            options = options.plan(plan);
        }
        for finding in &self.finding {
            options = options.finding(finding);
        }
        if self.caller.name.is_some() || self.caller.user || parent.is_some() {
            options = options.by(self.caller.agent_by_default());
        }
        if let Some(mode) = self.mode {
            options = options.mode(mode);
        }
        if let Some(base) = self.base {
            options = options.base(base);
        }
        let mut worktree = None;
        if self.worktree {
            worktree = Some(match self.branch {
                Some(branch) => WorktreeOptions::new().from_branch(branch),
                None => WorktreeOptions::new(),
            });
        }
        if let Some(folder) = &self.exam {
            options = options.exam(folder);
        }
        if let Some(key) = self.key {
            options = options.key(key);
        }
        if let Some(parent) = &parent {
            options = options.parent(parent.id());
        }
        if let Some(earlier) = &earlier {
            options = options.continuing(earlier.id());
        }
        if let Some(time) = self.job_time {
            options = options.job(self.caller.name(), time);
        }
        let mut risk = contract.risk;
        for related in parent.iter().chain(&earlier) {
            if let Some(theirs) = related.view()?.contract() {
                risk = risk.max(Some(theirs.risk()));
            }
        }
        Ok(Prepared {
            risk: risk.unwrap_or_default(),
            has_task: contract.goal.is_some() || self.plan.is_some() || earlier.is_some(),
            has_mode: self.mode.or(config.mode).is_some() || parent.is_some() || earlier.is_some(),
            has_plan: self.plan.is_some(),
            is_plan_a_sequence,
            flow,
            contract,
            options,
            config,
            worktree,
            notes,
        })
    }
}

impl Prepared {
    /// Has child runs do the plan's items, this many at once.
    pub fn with_jobs(mut self, jobs: usize) -> Self {
        if jobs > 1 && self.is_plan_a_sequence {
            let why = "The plan states no dependency and marks no item `[P]`, so its items run one at a time.";
            self.notes.push(why.to_owned());
        }
        Self { options: self.options.jobs(jobs), ..self }
    }

    /// Whether the contract is whole, and nothing but the flow's default could give the mode.
    pub fn lacks_only_the_mode(&self) -> bool {
        let is_whole =
            self.has_plan || self.flow.with_implied_criterion(self.contract.clone()).is_whole();
        is_whole && !self.has_mode
    }

    /// Creates the run without running any check. The handle that it returns runs them, and stops on Ctrl-C.
    pub fn start(self, context: &Context) -> Result<Started> {
        let engine = context.engine()?;
        let mut options = self.options;
        if let Some(worktree) = self.worktree {
            options = options.worktree(worktree.stopping_on(context.stop()));
        }
        let created = engine.start_deferring_checks(self.flow, self.contract, options)?;
        let mut notes = self.notes;
        if let Some(Worktree { folder, branch, .. }) = created.view()?.worktree() {
            notes.push(format!(
                "The work is done in {folder}, on the branch `{branch}`. Uncommitted changes in other checkouts are no part of it."
            ));
        }
        notes.extend(created.view()?.start_notes());
        for text in &notes {
            note(format_args!("note: {}", line(text, 2000)));
        }
        let run = engine.run(created.id().as_str())?.stopping_on(context.stop());
        Ok(Started { run, replayed: created.was_started_before(), notes })
    }
}

impl Start {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let task = &self.task;
        if context.is_launched()
            && (task.parent.is_none() || task.caller.user || task.exam.is_some())
        {
            return Err(Error::new(
                ErrorCode::WrongRole,
                "a launched agent can start only a child run, and only as an agent",
                "Give `--parent \"$COUNTERSIGN_RUN\"`, and neither `--user` nor `--exam`.",
            ));
        }
        let Started { run, replayed, notes } =
            self.task.prepare(context, Some(&self.flow))?.start(context)?;
        // The run exists by now, so a failure here must not read as a refusal.
        let mut view = run.advance().or_else(|error| {
            tracing::warn!(error = %with_command(&error), "the engine's next move is left pending");
            run.view()
        })?;
        view.replayed = replayed;
        context.out.show(&Noted { view: &view, notes: &notes }, || {
            let again = if replayed { "This key has already started a run.\n\n" } else { "" };
            format!("{again}{}", present::next(context, &view))
        })?;
        Ok(context.done())
    }
}

/// `error` with the advice for someone who gave a sentence where the flow's name goes.
fn as_a_goal(error: Error, flow: &str) -> Error {
    if error.code() == ErrorCode::NotFound && flow.contains(' ') && !flow.contains('/') {
        return error.with_hint("If that is the task, put `--goal` before it.");
    }
    error
}
