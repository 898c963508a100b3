//! `run` and `resume`: driving one run with the configured agents, and asking the user where needed.

use clap::Args;
use countersign::agents::{Spent, spent_in_words};
use countersign::{
    Actor, Agents, Directive, Error, ErrorCode, Mode, Result, Revision, Role, Run, Stop,
    StopReason, View,
};
use serde::Serialize;

use super::start::{Noted, Prepared, Started, Task};
use crate::cli::{AGENT_ROLES, Caller, Named, one_of};
use crate::context::Context;
use crate::exit::Exit;
use crate::live::Live;
use crate::next_action::with_command;
use crate::output::note;
use crate::present;
use crate::prompt::Terminal;

#[derive(Debug, Args)]
pub struct Drive {
    /// A built-in flow or a flow file [default: robust-task]
    flow: Option<String>,
    /// The same, as an option
    #[arg(long = "flow", value_name = "FLOW", conflicts_with = "flow")]
    named_flow: Option<String>,
    #[command(flatten)]
    task: Task,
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
}

impl Drive {
    pub fn run(self, context: &Context) -> Result<Exit> {
        context.refuse_if_launched()?;
        let user = self.task.caller.person();
        let mut task = self.task.prepare(context, self.flow.or(self.named_flow).as_deref())?;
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
        drive(context, &started, shown, &[], &user)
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
        note(format_args!("Run {}", run.id()));
        let shown = run.view()?.revision;
        let user = Caller { name: self.name, user: true }.person();
        if run.view()?.directive.is_some() {
            run.renew_allowance(&user)?;
        }
        let started = Started { run, replayed: false, notes: Vec::new() };
        drive(context, &started, shown, &self.role, &user)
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
}

/// Drives the run for the roles in `only`, or for all if that is empty, and shows what happens after
/// the revision `shown`.
fn drive(
    context: &Context,
    Started { run, replayed, notes }: &Started,
    shown: Revision,
    only: &[Role],
    user: &Actor,
) -> Result<Exit> {
    let live = Live::after(run, shown);
    // A driver that is limited to some roles leaves the user's directives alone too.
    let terminal = if only.is_empty() { Terminal::open(context) } else { None };
    let mut stop = loop {
        let agents =
            if only.is_empty() { Agents::new() } else { Agents::new().only(only.to_vec()) };
        let mut stop = live.drive(agents)?;
        let Some(terminal) = &terminal else { break stop };
        let Some(question) = question_for_the_user(&stop) else { break stop };
        if !ask(terminal, run, question, user)? {
            if context.stop().is_stopped() {
                stop.reason = StopReason::Interrupted;
            }
            break stop;
        }
    };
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
    let driven = Driven { view: Noted { view: &stop.view, notes }, gave_up, cap_reached, spent };
    context.out.show(&driven, || stopped(context, &stop, terminal.is_some()))?;
    Ok(Exit::from(&stop))
}

/// The directive at which the driver stopped, if the user answers it by choosing an option.
fn question_for_the_user(stop: &Stop) -> Option<&Directive> {
    let directive = stop.view.directive.as_ref()?;
    let waits_for_the_user =
        matches!(stop.reason, StopReason::Waiting) && directive.role == Role::User;
    if waits_for_the_user && !directive.options.is_empty() { Some(directive) } else { None }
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
fn stopped(context: &Context, Stop { reason, view, .. }: &Stop, was_asked: bool) -> String {
    let View { run, directive, .. } = view;
    let Some(open) = directive else { return present::next(context, view) };
    let program = context.program();
    let summary = open.summary();
    let resume = format!("`{program} resume {run}`");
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
