//! `approve`, `reject`, `decide` and `accept`: the answers that are one of a directive's options.

use clap::Args;
use countersign::{
    Activity, CommandLine, Directive, Error, ErrorCode, Reply, Result, Role, Ticket, View,
};

use crate::cli::{Caller, Target};
use crate::context::Context;
use crate::exit::Exit;
use crate::output::line;
use crate::present;
use crate::prompt::Terminal;

#[derive(Debug, Args)]
struct Decision {
    #[command(flatten)]
    target: Target,
    /// The ticket of the directive that this answers. Without it, you confirm on a terminal
    #[arg(long)]
    ticket: Option<String>,
    /// Why. It is recorded, and whoever acts next reads it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    caller: Caller,
}

#[derive(Debug, Args)]
pub struct Approve {
    #[command(flatten)]
    decision: Decision,
    /// Something that must change first, which makes this a rejection
    #[arg(long, value_name = "TEXT")]
    condition: Option<String>,
}

#[derive(Debug, Args)]
pub struct Reject {
    #[command(flatten)]
    decision: Decision,
    /// For a result: the criterion or step at fault [default: the last step]
    #[arg(long, value_name = "ID")]
    about: Option<String>,
}

#[derive(Debug, Args)]
pub struct Decide {
    /// One of the directive's options, such as retry, replan, grant, deny or answer
    option: String,
    #[command(flatten)]
    decision: Decision,
    /// For grant and deny: one exception [default: all that wait for you]
    #[arg(long, value_name = "ID")]
    about: Option<String>,
}

#[derive(Debug, Args)]
pub struct Accept {
    #[command(flatten)]
    decision: Decision,
}

impl Approve {
    pub fn run(mut self, context: &Context) -> Result<Exit> {
        self.decision.caller.user = true;
        let choice = Choice { condition: self.condition, ..Choice::of("approve") };
        self.decision.give(context, choice, "approve")
    }
}

impl Reject {
    pub fn run(self, context: &Context) -> Result<Exit> {
        self.decision.give(context, Choice { about: self.about, ..Choice::of("reject") }, "reject")
    }
}

impl Decide {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut command = format!("decide {}", line(&self.option, 60));
        if let Some(about) = &self.about {
            let words = vec!["--about".to_owned(), line(about, 200)];
            command = format!("{command} {}", CommandLine::Arguments(words));
        }
        let choice = Choice { about: self.about, ..Choice::of(&self.option) };
        self.decision.give(context, choice, &command)
    }
}

impl Accept {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let Decision { target, ticket, reason, caller } = &self.decision;
        let run = target.open(context)?;
        let view = run.view()?;
        if ticket.is_some() || view.result.is_none() {
            return self.decision.give(context, Choice::of("accept"), "accept");
        }
        present::moved(context, &run, |run| {
            run.accept(&caller.agent_by_default(), reason.as_deref())
        })
    }
}

struct Choice<'a> {
    option: &'a str,
    condition: Option<String>,
    about: Option<String>,
}

impl<'a> Choice<'a> {
    fn of(option: &'a str) -> Self {
        Self { option, condition: None, about: None }
    }
}

impl Decision {
    /// Submits `choice`. `command` is how the user typed it, for questions and hints.
    fn give(mut self, context: &Context, choice: Choice<'_>, command: &str) -> Result<Exit> {
        let run = self.target.open(context)?;
        let view = run.view()?;
        let ticket = match &self.ticket {
            Some(ticket) => ticket.parse()?,
            None => self.confirm(context, open_decision(&view)?, &choice, command)?,
        };
        let is_current = view.directive.as_ref().is_some_and(|open| open.ticket == ticket);
        let is_users = is_current && open_decision(&view)?.role == Role::User;
        let Choice { option, condition, about } = choice;
        let reply =
            Reply::Decision { choice: option.to_owned(), reason: self.reason, condition, about };
        let person = self.caller.person();
        let actor = if is_users { person.clone() } else { self.caller.agent_by_default() };
        present::moved(context, &run, |run| {
            let answered = run.submit(&actor, &ticket, reply.clone());
            if answered.is_ok() || is_current {
                return answered;
            }
            // This may repeat an earlier command. Its directive is gone, so there is no telling whether
            // that was the user's, and the engine knows a repeat only if it comes from the same actor.
            match run.submit(&person, &ticket, reply) {
                Ok(view) if view.replayed => Ok(view),
                _ => answered,
            }
        })
    }

    /// Shows the directive on a terminal, and gives its ticket if the person confirms.
    fn confirm(
        &mut self,
        context: &Context,
        directive: &Directive,
        choice: &Choice<'_>,
        command: &str,
    ) -> Result<Ticket> {
        let program = context.program();
        let run = directive.run();
        let ticket = directive.ticket;
        if !directive.options.iter().any(|option| option == choice.option) {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                format!("`{}` is not an option here", line(choice.option, 60)),
                format!("Choose from: {}.", directive.options.join(", ")),
            ));
        }
        let lacks_reason = self.reason.is_none()
            && (directive.activity == Activity::Decide || choice.option == "reject");
        let Some(terminal) = Terminal::open(context) else {
            let reason = if lacks_reason { " --reason \"WHY\"" } else { "" };
            return Err(Error::new(
                ErrorCode::InvalidInput,
                "with no terminal to confirm on, a decision must name the ticket that it answers",
                format!(
                    "Read what is being decided with `{program} next {run}`, then run `{program} {command} {run} --ticket {ticket}{reason}`, with any other options that you gave."
                ),
            ));
        };
        terminal.show(directive);
        if lacks_reason {
            self.reason = terminal.ask("Your reason or answer:");
        }
        let question = match &choice.condition {
            Some(_) => "A condition makes this a rejection. Send it back?".to_owned(),
            None => format!("Confirm `{command}`?"),
        };
        if (lacks_reason && self.reason.is_none()) || !terminal.confirm(&question) {
            let message = "the decision was not confirmed";
            return Err(Error::new(ErrorCode::InvalidInput, message, "Nothing was changed."));
        }
        Ok(ticket)
    }
}

fn open_decision(view: &View) -> Result<&Directive> {
    let hint = format!("`countersign next {}` shows where it stands.", view.run);
    match &view.directive {
        Some(open)
            if matches!(open.activity, Activity::Approve | Activity::Accept | Activity::Decide) =>
        {
            Ok(open)
        }
        Some(open) => Err(Error::new(
            ErrorCode::OutOfTurn,
            format!(
                "the run awaits no decision: its directive is \"{}\", for the {}",
                open.summary(),
                open.role
            ),
            hint,
        )),
        None => {
            Err(Error::new(ErrorCode::Ended, format!("the run `{}` has ended", view.run), hint))
        }
    }
}
