//! `land`: putting a complete run's work on a branch.

use std::fmt::Write;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use countersign::worktrees::{
    LandOptions, LandOutcome, LandReport, Landing, PullRequest, WorktreeState, WorktreeStatus,
};
use countersign::{Actor, Agents, Result, Run, StopReason, View};
use serde::Serialize;

use super::drive::Driving;
use crate::cli::{Caller, Target};
use crate::context::Context;
use crate::exit::Exit;
use crate::next_action::with_command;
use crate::output::{line, listed, note};
use crate::present;
use crate::prompt::Terminal;

#[derive(Debug, Args)]
pub struct Land {
    #[command(flatten)]
    target: Target,
    /// The local branch to land on [default: the one that the run was made from]
    #[arg(long, value_name = "BRANCH", value_parser = NonEmptyStringValueParser::new())]
    into: Option<String>,
    /// Stop at the run's own branch, with its bundle, and print the text for a pull request
    #[arg(long)]
    branch_only: bool,
    /// Commit the run's bundle with its work
    #[arg(long)]
    bundle: bool,
    /// The commit's message [default: the goal and the summary]
    #[arg(long, short, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    message: Option<String>,
    /// Run none of the repository's commit hooks. The checks run all the same
    #[arg(long)]
    no_hooks: bool,
    /// Leave the run's worktree in place
    #[arg(long)]
    keep_worktree: bool,
    /// If the merge needs a repair, stop there, and launch no agent
    #[arg(long)]
    no_repair: bool,
    #[command(flatten)]
    caller: Caller,
}

/// The view, with what came of the landing.
#[derive(Serialize)]
struct Landed<'a> {
    #[serde(flatten)]
    view: &'a View,
    land: LandOutcome,
    landing: Option<&'a Landing>,
    kept_worktree: &'a Option<WorktreeStatus>,
    pull_request: &'a Option<PullRequest>,
}

impl Land {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.target.open(context)?.stopping_on(context.stop());
        let (user, options) = (self.caller.person_by_default(), self.options());
        let report = if self.no_repair || !has_agents(&run)? {
            run.land(&user, &options)?
        } else {
            run.land_with_repairs(&user, &options, |run| repair(context, run, &user))?
        };
        let LandReport { outcome, view, kept_worktree, pull_request, .. } = &report;
        let value =
            Landed { view, land: *outcome, landing: view.landing(), kept_worktree, pull_request };
        context.out.show(&value, || describe(context, &report))?;
        Ok(match outcome {
            LandOutcome::Landed => Exit::Done,
            LandOutcome::Returned if view.result.is_some() => Exit::EndedShort,
            LandOutcome::Returned | LandOutcome::Weakened => Exit::Waiting,
            _ => Exit::Interrupted,
        })
    }

    fn options(&self) -> LandOptions {
        let mut options = LandOptions::new();
        if let Some(branch) = &self.into {
            options = options.into_branch(branch);
        }
        if let Some(message) = &self.message {
            options = options.message(message);
        }
        if self.branch_only {
            options = options.branch_only();
        }
        if self.bundle {
            options = options.with_bundle();
        }
        if self.no_hooks {
            options = options.without_hooks();
        }
        if self.keep_worktree {
            options = options.keeping_worktree();
        }
        options
    }
}

/// Whether the run has an agent to launch for each role that a repair may need.
fn has_agents(run: &Run) -> Result<bool> {
    let (view, config) = (run.view()?, run.config()?);
    let risk = view.contract().map(|contract| contract.risk()).unwrap_or_default();
    Ok(Agents::new().check(view.flow(), risk, &config).is_ok())
}

/// Drives a run that its merge has gone back to.
fn repair(context: &Context, run: &Run, user: &Actor) -> Result<()> {
    let view = run.view()?;
    note(format_args!("The merge needs a repair, which your agents now make:{}", findings(&view)));
    let terminal = Terminal::open(context);
    let driving = Driving { context, terminal: terminal.as_ref(), only: &[], jobs: None, user };
    let stop = driving.until_it_stops(run, view.revision)?;
    if let StopReason::GaveUp(error) | StopReason::Capped(error) = &stop.reason {
        note(format_args!("! {}", with_command(error)));
    }
    Ok(())
}

/// The open findings, each on a new line.
fn findings(view: &View) -> String {
    let mut text = String::new();
    for finding in view.findings() {
        _ = write!(text, "\n- {}", line(&finding.detail, 1000));
    }
    text
}

fn describe(context: &Context, report: &LandReport) -> String {
    let (view, program) = (&report.view, context.program());
    let run = &view.run;
    match (report.outcome, view.landing()) {
        (LandOutcome::Landed, Some(landing)) => landed(report, landing),
        (LandOutcome::Returned, _) if view.result.is_some() => {
            format!("Nothing has landed.\n{}", present::next(context, view))
        }
        (LandOutcome::Returned, _) => format!(
            "Nothing has landed. The merge has gone back to run {run}.{}\n\
             `{program} next {run}` shows what is to be done, and `{program} resume {run}` has your \
             agents do it. Then land it again.",
            findings(view)
        ),
        (LandOutcome::Weakened, _) => format!(
            "Nothing has landed. The merge is repaired, but run {run} now has more to disclose.\n{}\
             `{program} diff {run}` shows the work, and `{program} land {run}` lands it as it is.",
            present::headline(view.result.as_ref().map_or(&[], |result| &result.disclosures))
        ),
        _ => format!("Nothing has landed, and nothing is lost. `{program} land {run}` goes on."),
    }
}

fn landed(report: &LandReport, landing: &Landing) -> String {
    let view = &report.view;
    let already = if view.replayed { "already " } else { "" };
    let mut text = format!("Run {} is {already}{landing}. Nothing was pushed.\n", view.run);
    if let Some(result) = &view.result {
        text.push_str(&present::headline(&result.disclosures));
    }
    if let Some(WorktreeStatus { folder, state, unsaved, .. }) = &report.kept_worktree {
        _ = match state {
            WorktreeState::Unsaved => {
                writeln!(text, "Its worktree, {folder}, is kept for:\n{}", listed(unsaved))
            }
            _ => writeln!(text, "Its worktree, {folder}, is kept."),
        };
    }
    if let Some(PullRequest { title, body, .. }) = &report.pull_request {
        _ = write!(text, "\nFor the pull request:\n\n{title}\n\n{body}");
    }
    text
}

/// What to do with a complete run whose work is still only in its worktree.
pub fn reminder(view: &View) -> String {
    match view.worktree() {
        Some(worktree) if view.is_complete() && view.landing().is_none() => format!(
            "The work is in {}. `countersign land {}` lands it.\n",
            worktree.folder, view.run
        ),
        _ => String::new(),
    }
}

/// A paragraph that names the worktrees which hold work that has not landed, if there are any.
pub fn unlanded(worktrees: &[WorktreeStatus]) -> String {
    let mut text = String::new();
    for WorktreeStatus { folder, run, state, .. } in worktrees {
        let why = match state {
            WorktreeState::Spare => continue,
            WorktreeState::Unlanded => "complete, and not landed",
            WorktreeState::Unsaved => "has files or commits that no branch has",
            _ => "in use",
        };
        let run = run.as_ref().map_or("no run", |run| run.as_str());
        _ = write!(text, "\n  {} ({run}): {why}", line(folder.as_str(), 300));
    }
    if text.is_empty() {
        text
    } else {
        format!("\n\nWorktrees with work that has not landed:{text}")
    }
}
