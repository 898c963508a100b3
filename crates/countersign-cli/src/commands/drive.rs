//! `run` and `resume`: driving one run with the configured agents, and asking the user where needed.

use clap::Args;
use countersign::agents::{Spent, spent_in_words};
use countersign::parallel::{ItemProgress, ItemStage, PlanDriver};
use countersign::{
    Actor, Agents, Directive, Error, ErrorCode, Flow, Mode, Result, Revision, Role, Run, Stop,
    StopReason, View,
};
use serde::Serialize;

use super::start::{Noted, Prepared, Started, Task};
use crate::cli::{AGENT_ROLES, Caller, Named, one_of};
use crate::context::Context;
use crate::exit::Exit;
use crate::live::Live;
use crate::live_plan::{self, LivePlan};
use crate::next_action::with_command;
use crate::output::{line, note};
use crate::present;
use crate::prompt::Terminal;

#[derive(Debug, Args)]
pub struct Drive {
    /// A built-in flow or a flow file [default: robust-task, or parallel with --jobs]
    flow: Option<String>,
    /// The same, as an option
    #[arg(long = "flow", value_name = "FLOW", conflicts_with = "flow")]
    named_flow: Option<String>,
    #[command(flatten)]
    task: Task,
    /// Give each item of the plan a run in a worktree of its own, this many at once, and land them on one branch
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<usize>,
}

fn jobs(text: &str) -> std::result::Result<usize, String> {
    const MOST: usize = 256;
    match text.parse() {
        Ok(jobs @ 1..=MOST) => Ok(jobs),
        _ => Err(format!("give a whole number from 1 to {MOST}")),
    }
}

#[derive(Debug, Args)]
pub struct Resume {
    #[command(flatten)]
    named: Named,
    /// Answer only directives for this role, and stop at any other. Repeat it for each
    #[arg(long, value_delimiter = ',', value_parser = one_of(AGENT_ROLES, Role::as_str))]
    role: Vec<Role>,
    /// Your name, for the record of the decisions that you make [default: anonymous]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
    /// For a parallel plan: have this many items under way at once [default: as it was started]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<usize>,
}

impl Drive {
    pub fn run(self, context: &Context) -> Result<Exit> {
        context.refuse_if_launched()?;
        let user = self.task.caller.person();
        let mut flow = self.flow.or(self.named_flow);
        if self.jobs.is_some() && !self.task.continues_a_run() {
            flow.get_or_insert_with(|| Flow::parallel().name().to_owned());
        }
        let mut task = self.task.prepare(context, flow.as_deref())?;
        if let Some(jobs) = self.jobs {
            task = task.with_jobs(jobs);
        }
        Agents::new().check(&task.flow, task.risk, &task.config)?;
        let terminal = Terminal::open(context);
        if terminal.is_none() && task.lacks_only_the_mode() {
            // An agent that is launched to settle the mode knows no more of the user's wish than we do.
            note("note: no mode was given and there is no terminal, so the run is autonomous");
            task.options = task.options.mode(Mode::Autonomous);
        }
        task.has_mode |= task.flow.default_mode().is_some();
        if let Some(terminal) = terminal
            && (!task.has_task || !task.has_mode)
        {
            // A start that would be refused anyway is refused before the user has typed anything.
            let engine = context.engine()?;
            engine.check_start(task.flow.clone(), task.contract.clone(), task.options.clone())?;
            task = ask_for_the_rest(&terminal, task).ok_or_else(|| {
                Error::new(ErrorCode::InvalidInput, "no answer was given", "No run was started.")
            })?;
        }
        let started = task.start(context)?;
        note(format_args!("Run {}", started.run.id()));
        let shown = if started.replayed { started.run.view()?.revision } else { Revision(0) };
        drive(context, &started, shown, &[], None, &user)
    }
}

fn ask_for_the_rest(terminal: &Terminal<'_>, mut task: Prepared) -> Option<Prepared> {
    if !task.has_task {
        task.contract.goal = Some(terminal.ask("What is the task?")?);
    }
    if !task.has_mode {
        note("How should this run go? `mode` in countersign.toml saves you this question.");
        let chosen = terminal.choose(&[
            ("interactive", "you approve the plan, and decide when the work is stuck"),
            (
                "autonomous",
                "only an exception that needs a user waits for you; the reviews are the same",
            ),
        ])?;
        task.options = task.options.mode([Mode::Interactive, Mode::Autonomous][chosen]);
    }
    Some(task)
}

impl Resume {
    pub fn run(self, context: &Context) -> Result<Exit> {
        context.refuse_if_launched()?;
        let run = self.named.open(context)?.stopping_on(context.stop());
        if self.jobs.is_some() && run.view()?.jobs().is_none() {
            let message = format!("the run `{}` was not started with `--jobs`", run.id());
            return Err(Error::new(ErrorCode::InvalidInput, message, "Leave `--jobs` out."));
        }
        note(format_args!("Run {}", run.id()));
        let shown = run.view()?.revision;
        let user = Caller { name: self.name, user: true }.person();
        if run.view()?.directive.is_some() {
            run.renew_allowance(&user)?;
        }
        let started = Started { run, replayed: false, notes: Vec::new() };
        drive(context, &started, shown, &self.role, self.jobs, &user)
    }
}

/// The view, what was spent, and why the driver stopped short if it did.
#[derive(Serialize)]
struct Driven<'a> {
    #[serde(flatten)]
    view: Noted<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gave_up: Option<Error>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cap_reached: Option<Error>,
    spent: Spent,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    items: &'a [ItemProgress],
}

/// How a run is driven.
pub struct Driving<'a> {
    pub context: &'a Context,
    /// Where the user is asked, if they can be.
    pub terminal: Option<&'a Terminal<'a>>,
    /// The roles to answer. Empty is all.
    pub only: &'a [Role],
    pub jobs: Option<usize>,
    pub user: &'a Actor,
}

impl Driving<'_> {
    /// Drives the run, asks the user where it needs them, and shows what happens after the revision `shown`.
    pub fn until_it_stops(&self, run: &Run, shown: Revision) -> Result<Stop> {
        let Self { context, only, jobs, user, .. } = *self;
        let (live, live_plan) = (Live::after(run, shown), LivePlan::after(run, shown));
        let has_items = run.view()?.jobs().is_some();
        loop {
            let mut stop = if has_items {
                live_plan.drive(plan_driver(run, only, jobs))?
            } else if only.is_empty() {
                live.drive(Agents::new())?
            } else {
                live.drive(Agents::new().only(only.to_vec()))?
            };
            let Some(terminal) = self.terminal else { return Ok(stop) };
            let Some((asking, question)) = question_for_the_user(context, run, &stop)? else {
                return Ok(stop);
            };
            if !ask(terminal, &asking, &question, user)? {
                if context.stop().is_stopped() {
                    stop.reason = StopReason::Interrupted;
                }
                return Ok(stop);
            }
        }
    }
}

/// Drives the run for the roles in `only`, or for all if that is empty, and says where it has stopped.
fn drive(
    context: &Context,
    Started { run, replayed, notes }: &Started,
    shown: Revision,
    only: &[Role],
    jobs: Option<usize>,
    user: &Actor,
) -> Result<Exit> {
    // A driver that is limited to some roles leaves the user's directives alone too.
    let terminal = if only.is_empty() { Terminal::open(context) } else { None };
    let driving = Driving { context, terminal: terminal.as_ref(), only, jobs, user };
    let mut stop = driving.until_it_stops(run, shown)?;
    stop.view.replayed = *replayed;
    // An executor with a shell can read this, as when it has its reviews launched with `--role`.
    stop.view = stop.view.for_the_executor();
    let (gave_up, cap_reached) = match &stop.reason {
        StopReason::GaveUp(error) => (Some(with_command(error)), None),
        StopReason::Capped(error) => (None, Some(with_command(error))),
        _ => (None, None),
    };
    let spent = stop.view.spent();
    if let Some(totals) = spent_in_words(&spent) {
        note(format_args!("Spent: {totals}"));
    }
    if let Some(error) = gave_up.as_ref().or(cap_reached.as_ref()) {
        note(format_args!("! {error}"));
    }
    let items = &run.items()?;
    let driven =
        Driven { view: Noted { view: &stop.view, notes }, gave_up, cap_reached, spent, items };
    context.out.show(&driven, || {
        let standing = stopped(context, &stop, terminal.is_some(), items);
        format!("{}{standing}", live_plan::account(&stop.view, items))
    })?;
    Ok(Exit::from(&stop))
}

fn plan_driver<'a>(run: &Run, only: &[Role], jobs: Option<usize>) -> PlanDriver<'a> {
    let mut driver = run.plan_driver();
    if !only.is_empty() {
        driver = driver.roles(only.to_vec());
    }
    match jobs {
        Some(jobs) => driver.jobs(jobs),
        None => driver,
    }
}

/// The directive at which the driver stopped, if the user answers it by choosing an option. It is
/// the run's own, or that of one of its items.
fn question_for_the_user(
    context: &Context,
    run: &Run,
    stop: &Stop,
) -> Result<Option<(Run, Directive)>> {
    if !matches!(stop.reason, StopReason::Waiting) {
        return Ok(None);
    }
    let is_a_question = |open: &Directive| open.role == Role::User && !open.options.is_empty();
    if let Some(own) = stop.view.directive.clone().filter(is_a_question) {
        return Ok(Some((run.clone(), own)));
    }
    for item in run.items()? {
        let (Some(id), ItemStage::NeedsUser) = (&item.run, item.stage) else { continue };
        let child = context.engine()?.run(id.as_str())?;
        if let Some(question) = child.view()?.directive.filter(is_a_question) {
            note(format_args!("\nThe item {} needs you: {}", item.id, line(&item.action, 200)));
            return Ok(Some((child, question)));
        }
    }
    Ok(None)
}

/// Puts the directive to the user, and says whether the run has moved on.
fn ask(terminal: &Terminal<'_>, run: &Run, question: &Directive, user: &Actor) -> Result<bool> {
    terminal.show(question);
    while let Some(reply) = terminal.reply(question) {
        match run.deferring_checks().submit(user, &question.ticket, reply) {
            Ok(_) => return Ok(true),
            Err(error) if matches!(error.code(), ErrorCode::TicketConflict | ErrorCode::Ended) => {
                note("The run has moved on meanwhile, so your answer was not recorded.");
                return Ok(true);
            }
            Err(error) if error.code() == ErrorCode::InvalidInput => note(with_command(&error)),
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}

/// Where the run stands now that driving has stopped, and how to go on.
fn stopped(
    context: &Context,
    Stop { reason, view, .. }: &Stop,
    was_asked: bool,
    items: &[ItemProgress],
) -> String {
    let View { run, directive, .. } = view;
    let Some(open) = directive else { return present::next(context, view) };
    let program = context.program();
    let summary = open.summary();
    let resume = format!("`{program} resume {run}`");
    let needs_user = items.iter().find(|item| item.stage == ItemStage::NeedsUser);
    if let (StopReason::Waiting, Some(ItemProgress { id, run: Some(child), .. })) =
        (reason, needs_user)
    {
        return format!(
            "The item {id} waits for you. `{program} next {child}` shows what it needs.\nAfter that, go on with {resume}."
        );
    }
    match reason {
        StopReason::Waiting if open.role == Role::User && !was_asked => {
            format!("{}\nAfter that, go on with {resume}.", present::next(context, view))
        }
        StopReason::Waiting => format!(
            "Run {run} waits for the {}: {summary}.\n`{program} next {run}` shows more, and {resume} goes on.",
            open.role
        ),
        _ => format!("Run {run} stopped at: {summary}.\nNothing is lost. Go on with {resume}."),
    }
}
