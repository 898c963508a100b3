//! The moves that answer no directive.

use std::io::{self, ErrorKind};

use clap::Args;
use countersign::{
    ContractDraft, CriterionDraft, Error, ErrorCode, Mode, Result, Run, Ticket, Utf8Path,
    Utf8PathBuf, View, files,
};

use crate::cli::{Caller, Target, one_of};
use crate::context::Context;
use crate::exit::Exit;
use crate::present;

#[derive(Debug, Args)]
struct Move {
    #[command(flatten)]
    target: Target,
    /// Change nothing unless this is still the open directive's ticket
    #[arg(long)]
    ticket: Option<String>,
    #[command(flatten)]
    caller: Caller,
}

#[derive(Debug, Args)]
struct Reason {
    /// Why. It is recorded, and whoever acts next reads it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Reason {
    fn or<'a>(&'a self, default: &'a str) -> &'a str {
        self.reason.as_deref().unwrap_or(default)
    }
}

impl Move {
    fn make(&self, context: &Context, act: impl Fn(&Run) -> Result<View>) -> Result<Exit> {
        self.make_on(context, &self.target.open(context)?, act)
    }

    fn make_on(
        &self,
        context: &Context,
        run: &Run,
        act: impl Fn(&Run) -> Result<View>,
    ) -> Result<Exit> {
        let Some(ticket) = &self.ticket else { return present::moved(context, run, act) };
        let ticket: Ticket = ticket.parse()?;
        present::moved(context, run, |run| {
            loop {
                let view = run.view()?;
                if view.directive.as_ref().is_none_or(|open| open.ticket != ticket) {
                    return Err(Error::new(
                        ErrorCode::TicketConflict,
                        format!("the ticket `{ticket}` is not the open directive's"),
                        format!("See where the run stands with `countersign next {}`.", view.run),
                    ));
                }
                // The move is tied to the revision at which the ticket was seen. A renewed claim raises
                // the revision and keeps the ticket, so that conflict is tried again.
                match act(&self.target.expecting(run.at_revision(view.revision))) {
                    Err(error)
                        if error.code() == ErrorCode::RevisionConflict
                            && self.target.revision.is_none() => {}
                    done => return done,
                }
            }
        })
    }
}

#[derive(Debug, Args)]
pub struct Advance {
    #[command(flatten)]
    target: Target,
}

impl Advance {
    pub fn run(self, context: &Context) -> Result<Exit> {
        present::moved(context, &self.target.open(context)?, Run::advance)
    }
}

#[derive(Debug, Args)]
pub struct Amend {
    #[command(flatten)]
    on: Move,
    /// The fields to change, in TOML or JSON. Each replaces the field of that name
    #[arg(long, value_name = "FILE", required_unless_present = "criterion")]
    contract: Option<Utf8PathBuf>,
    /// Add something that must be true at the end, and keep the other criteria. Repeat it for each
    #[arg(long, value_name = "TEXT")]
    criterion: Vec<String>,
    /// Only propose the change, for the user to consider
    #[arg(long)]
    propose: bool,
    #[command(flatten)]
    reason: Reason,
}

impl Amend {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let Move { target, caller, .. } = &self.on;
        // A proposal decides nothing, so a launched agent may make one.
        let run = if self.propose && !caller.user {
            target.expecting(target.named.open(context)?)
        } else {
            target.open(context)?
        };
        let config = run.config()?;
        let (changes, reason) = match &self.contract {
            Some(file) => (files::read_contract(file, &config)?, self.reason.or("")),
            None => (ContractDraft::default(), self.reason.or("The contract lacked a criterion.")),
        };
        self.on.make_on(context, &run, |run| {
            let changes = with_criteria(changes.clone(), &self.criterion, &run.view()?);
            if self.propose {
                run.propose(&caller.agent_by_default(), changes, reason)
            } else {
                run.amend(&caller.person(), changes, reason)
            }
        })
    }
}

/// `changes`, with `added` after its own criteria or else after the contract's. One that is there
/// already is not added again, so the command is safe to repeat.
fn with_criteria(mut changes: ContractDraft, added: &[String], view: &View) -> ContractDraft {
    if !added.is_empty() && changes.criteria.is_none() {
        changes.criteria =
            view.contract().and_then(|contract| ContractDraft::from(contract).criteria);
    }
    for text in added {
        let is_there = changes.criteria.iter().flatten().any(|criterion| {
            let (CriterionDraft::Text(other) | CriterionDraft::Named { text: other, .. }) =
                criterion;
            other.trim() == text.trim()
        });
        if !is_there {
            changes = changes.criterion(text);
        }
    }
    changes
}

#[derive(Debug, Args)]
#[command(mut_arg("run", |run| run.long("run")))]
pub struct Adopt {
    /// The files or folders whose changes are yours
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<Utf8PathBuf>,
    #[command(flatten)]
    on: Move,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Adopt {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut paths = Vec::new();
        for path in &self.paths {
            let cannot_find = |error| Error::io(format_args!("find `{path}`"), &error);
            paths.push(absolute(path).map_err(cannot_find)?);
        }
        self.on.make(context, |run| {
            run.adopt(&self.on.caller.person(), paths.clone(), self.reason.as_deref())
        })
    }
}

/// The path from the root, with the links among its folders followed, as they are in a work folder's.
/// The file itself may be a link, and it may have been deleted together with its folders.
fn absolute(path: &Utf8Path) -> io::Result<Utf8PathBuf> {
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        return path.canonicalize_utf8();
    };
    let folder = if folder == "" { Utf8Path::new(".") } else { folder };
    match folder.canonicalize_utf8() {
        Ok(folder) => Ok(folder.join(name)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(absolute(folder)?.join(name)),
        Err(error) => Err(error),
    }
}

#[derive(Debug, Args)]
pub struct Jump {
    #[command(flatten)]
    on: Move,
    #[command(flatten)]
    reason: Reason,
}

impl Jump {
    pub fn run(self, context: &Context) -> Result<Exit> {
        self.on
            .make(context, |run| run.jump(&self.on.caller.person_by_default(), self.reason.or("")))
    }
}

#[derive(Debug, Args)]
pub struct Cancel {
    #[command(flatten)]
    on: Move,
    #[command(flatten)]
    reason: Reason,
}

impl Cancel {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let reason =
            self.reason.or("It was cancelled from the command line, with no reason given.");
        self.on.make(context, |run| run.cancel(&self.on.caller.person_by_default(), reason))
    }
}

#[derive(Debug, Args)]
pub struct Recheck {
    #[command(flatten)]
    on: Move,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Recheck {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.on.target.open(context)?;
        let exit = self.on.make_on(context, &run, |run| {
            run.recheck(&self.on.caller.person_by_default(), self.reason.as_deref())
        })?;
        let view = run.view()?;
        // With a directive open, the recheck has not had its answer yet.
        Ok(if exit == Exit::Done && view.directive.is_none() {
            Exit::of_ended(&view)
        } else {
            exit
        })
    }
}

#[derive(Debug, Args)]
pub struct Repin {
    #[command(flatten)]
    on: Move,
    #[command(flatten)]
    reason: Reason,
}

impl Repin {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.on.target.open(context)?;
        // The run's own project, so that naming a run from elsewhere cannot give it another's checks.
        let project = match run.view()?.work_folder() {
            Some(folder) => context.in_folder(folder).project()?,
            None => context.project()?,
        };
        let config = project.config()?;
        let reason = self.reason.or("countersign.toml has changed.");
        self.on.make_on(context, &run, |run| run.repin(&self.on.caller.person(), &config, reason))
    }
}

#[derive(Debug, Args)]
pub struct SetMode {
    /// Whether the run waits for you to approve and decide
    #[arg(value_parser = one_of(Mode::ALL, Mode::as_str))]
    mode: Mode,
    #[command(flatten)]
    on: Move,
}

impl SetMode {
    pub fn run(self, context: &Context) -> Result<Exit> {
        self.on.make(context, |run| run.set_mode(&self.on.caller.person(), self.mode))
    }
}

#[derive(Debug, Args)]
#[command(mut_arg("run", |run| run.index(1).required(true).help("The parent")))]
pub struct Link {
    #[command(flatten)]
    on: Move,
    /// The child, which must exist already
    #[arg(index = 2)]
    child: String,
}

impl Link {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let child = context.run(Some(&self.child))?;
        self.on.make(context, |run| run.link(&self.on.caller.person_by_default(), child.id()))
    }
}
