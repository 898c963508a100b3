//! The commands, and the options that several of them share.

use std::str::FromStr;
use std::time::Duration;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use countersign::{Actor, Period, Refusal, Result, Revision, Role, Run};

use crate::commands::{
    check, claim, decide, diff, doctor, drive, editor, exam, export, flow, hook, init, land, list,
    mcp, moves, prune, read, start, submit, token, ui, undo, verify, work,
};
use crate::context::Context;
use crate::exit::Exit;

const AFTER_HELP: &str = "\
To judge an agent's branch:      countersign check --base main
To hand a task to your agents:   countersign init --agent claude
                                 countersign run --goal \"...\"
To go step by step:              countersign start robust-task --goal \"...\"

RUN is an id or the start of one. Left out, it is this folder's only live run, or else its latest.

Exit status: 0 done; 1 refused, or check, doctor or verify found a fault; 2 usage; 3 the driven run
ended short of complete; 4 it waits for someone; 130 interrupted.";

/// Carries an AI agent's task from contract to a verified delivery, on a durable record
#[derive(Debug, Parser)]
#[command(name = "countersign", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(flatten)]
    pub globals: Globals,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Print one JSON value, for a failure too
    #[arg(long, global = true)]
    pub json: bool,
    /// Keep runs in this folder, or at this postgres:// URL
    #[arg(long, global = true, env = "COUNTERSIGN_STORE", hide_env_values = true)]
    pub store: Option<String>,
    /// See only this owner's runs, and start new ones as theirs
    #[arg(long, global = true, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub owner: Option<String>,
}

// Agents start a process for each reply, so only the arguments of the command that is used are set up.
// A doc comment on a struct of arguments would then replace the command's description.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run the checks now, and with --base judge a branch by the tests as they were
    Check(check::Check),
    /// Write a countersign.toml with the project's likely checks and agent commands
    Init(init::Init),
    /// Try the configuration, each check and each agent, and say what to mend
    Doctor(doctor::Diagnose),
    /// Start a run and drive it with the configured agents
    Run(drive::Drive),
    /// Drive a run on from where it stands
    Resume(drive::Resume),
    /// Start a run, to go through step by step
    Start(start::Start),
    /// Show what is to be done now, and how to answer
    Next(read::Next),
    /// Answer the directive, run any checks that follow, and show the next one
    Submit(submit::Submit),
    /// Do the engine's pending work: interrupted checks, released dependencies, a cancel
    Advance(moves::Advance),
    /// Approve a plan, a result or a checkpoint
    Approve(decide::Approve),
    /// Send a plan, a result or a checkpoint back
    Reject(decide::Reject),
    /// Choose how a stopped run goes on, grant or deny an exception, or answer an agent's question
    Decide(decide::Decide),
    /// Accept a verified result, so that other work may build on it
    Accept(decide::Accept),
    /// Change the contract, or propose a change
    Amend(moves::Amend),
    /// Take your own changes into the run's starting point, so that they are no part of its work
    Adopt(moves::Adopt),
    /// Take back the run's own changes to the files, or bring them back
    Undo(undo::Undo),
    /// Leave execution for replanning
    Jump(moves::Jump),
    /// Cancel a run and its children
    Cancel(moves::Cancel),
    /// Renew a complete run's evidence after its files have changed
    Recheck(moves::Recheck),
    /// Commit a complete run's work, check its merge with a branch, and then move the branch
    Land(land::Land),
    /// Have a run take the current countersign.toml
    Repin(moves::Repin),
    /// Change a run's mode
    Mode(moves::SetMode),
    /// Record one run as a child of another
    Link(moves::Link),
    /// Hold the directive for a time, or renew the hold
    Claim(claim::Claim),
    /// Let go of a claim without an answer
    Release(claim::Release),
    /// Show how far a run has come
    Status(read::Status),
    /// Watch every run live in your browser, and decide there
    Ui(ui::Ui),
    /// Show what a run has changed. Piped or redirected, it is a patch that `git apply` takes
    Diff(diff::Diff),
    /// Print a run's exam, or copy a passed one into the project
    Exam(exam::Exam),
    /// List the runs, the latest first
    List(list::List),
    /// Show what has happened in a run, or a check's output
    Log(read::Log),
    /// Print a report for a pull request, as a page or as a picture
    Report(read::Report),
    /// Check a run's record, and that its evidence still speaks of the files
    Verify(verify::Verify),
    /// Write a run's pages or its bundle, or rebuild the pages in its store
    Export(export::Export),
    /// Delete the records of old, ended runs
    Prune(prune::Prune),
    /// List, show, check and draw flows
    #[command(subcommand)]
    Flow(flow::FlowCommand),
    /// Serve the MCP tools to one client, on standard input and output
    Mcp(mcp::Mcp),
    /// Serve the MCP tools over HTTP, to callers that have a token
    Serve(mcp::Serve),
    /// Add, list and remove the tokens of `serve`
    Token(token::Tokens),
    /// Drive whichever runs in the store are ready
    Work(work::Work),
    /// Keep a client's agent from stopping while it holds a directive
    Hook(hook::Hook),
    /// Print a shell's completion script
    Completions(editor::Completions),
    /// Print the JSON Schema of a contract, a configuration or a flow, for an editor
    Schema(editor::Schema),
}

impl Command {
    /// Carries the command out.
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Check(command) => command.run(context),
            Self::Init(command) => command.run(context),
            Self::Doctor(command) => command.run(context),
            Self::Run(command) => command.run(context),
            Self::Resume(command) => command.run(context),
            Self::Start(command) => command.run(context),
            Self::Next(command) => command.run(context),
            Self::Submit(command) => command.run(context),
            Self::Advance(command) => command.run(context),
            Self::Approve(command) => command.run(context),
            Self::Reject(command) => command.run(context),
            Self::Decide(command) => command.run(context),
            Self::Accept(command) => command.run(context),
            Self::Amend(command) => command.run(context),
            Self::Adopt(command) => command.run(context),
            Self::Undo(command) => command.run(context),
            Self::Jump(command) => command.run(context),
            Self::Cancel(command) => command.run(context),
            Self::Recheck(command) => command.run(context),
            Self::Land(command) => command.run(context),
            Self::Repin(command) => command.run(context),
            Self::Mode(command) => command.run(context),
            Self::Link(command) => command.run(context),
            Self::Claim(command) => command.run(context),
            Self::Release(command) => command.run(context),
            Self::Status(command) => command.run(context),
            Self::Diff(command) => command.run(context),
            Self::Exam(command) => command.run(context),
            Self::List(command) => command.run(context),
            Self::Log(command) => command.run(context),
            Self::Report(command) => command.run(context),
            Self::Verify(command) => command.run(context),
            Self::Export(command) => command.run(context),
            Self::Prune(command) => command.run(context),
            Self::Flow(command) => command.run(context),
            Self::Mcp(command) => command.run(context),
            Self::Serve(command) => command.run(context),
            Self::Token(command) => command.run(context),
            Self::Ui(command) => command.run(context),
            Self::Work(command) => command.run(context),
            Self::Hook(command) => command.run(context),
            Self::Completions(command) => command.run(context),
            Self::Schema(command) => command.run(context),
        }
    }
}

// The run that a command reads.
#[derive(Debug, Args)]
pub struct Named {
    /// The run: its id, or the start of it [default: this folder's]
    pub run: Option<String>,
}

impl Named {
    /// Opens the run.
    pub fn open(&self, context: &Context) -> Result<Run> {
        context.run(self.run.as_deref())
    }
}

// The run that a command moves.
#[derive(Debug, Args)]
pub struct Target {
    #[command(flatten)]
    pub named: Named,
    /// Change nothing unless the run is still at this revision
    #[arg(long, value_name = "N")]
    pub revision: Option<u64>,
}

impl Target {
    /// Opens the run for a move, which a launched agent may not make.
    pub fn open(&self, context: &Context) -> Result<Run> {
        context.refuse_if_launched()?;
        Ok(self.expecting(self.named.open(context)?))
    }

    /// The handle whose moves apply only at `--revision`.
    pub fn expecting(&self, run: Run) -> Run {
        match self.revision {
            Some(revision) => run.at_revision(Revision(revision)),
            None => run,
        }
    }
}

// Who makes a move.
#[derive(Debug, Args)]
pub struct Caller {
    /// Your name, for the record. An author of the work cannot review it [default: anonymous]
    #[arg(long = "as", value_name = "NAME")]
    pub name: Option<String>,
    /// You are a person, not an agent
    #[arg(long)]
    pub user: bool,
}

impl Caller {
    /// The name that was given. An empty one is recorded as `anonymous`.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// The caller of a move that only people make. With no terminal, only its own word says that it is one.
    pub fn person(&self) -> Actor {
        if crate::prompt::is_at_a_terminal() {
            Actor::user(self.name())
        } else {
            Actor::unconfirmed_user(self.name())
        }
    }

    /// An agent, unless `--user` says otherwise.
    pub fn agent_by_default(&self) -> Actor {
        if self.user { self.person() } else { Actor::agent(self.name()) }
    }

    /// A person, unless `--as` comes without `--user`.
    pub fn person_by_default(&self) -> Actor {
        if self.name.is_some() { self.agent_by_default() } else { self.person() }
    }
}

/// The roles that agents fill.
pub const AGENT_ROLES: &[Role] =
    &[Role::Planner, Role::Executor, Role::Reviewer, Role::Coordinator, Role::Examiner];

/// Parses one of `values`, and lists them in help and completions.
pub fn one_of<T>(
    values: &[T],
    word: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> + use<T>
where
    T: FromStr<Err = Refusal> + Copy + Send + Sync + 'static,
{
    PossibleValuesParser::new(values.iter().copied().map(word)).try_map(|word| word.parse::<T>())
}

/// Parses a length of time such as `90s`.
pub fn period(text: &str) -> Result<Duration, &'static str> {
    match text.parse::<Period>() {
        Ok(period) => Ok(period.0),
        Err(_) => Err("write a number with its unit, such as 90s, 10m or 30d"),
    }
}
