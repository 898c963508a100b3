//! `hook`: Claude Code's Stop and SubagentStop. It asks an agent to answer the directive that it holds.
//!
//! A hook is not told who holds what, so it goes by the agent's transcript. In any doubt, and on any
//! error, the agent may stop.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use clap::Args;
use countersign::store::Location;
use countersign::{
    Activity, Directive, Error, ErrorCode, Filter, Independence, Result, Role, Run, RunPhase,
    Utf8Path, Utf8PathBuf, View,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::submit::read_stdin;
use crate::context::Context;
use crate::exit::Exit;
use crate::output;

const MOST_BLOCKS: u32 = 3;
/// The input holds the agent's last message.
const MOST_INPUT_BYTES: usize = 16 << 20;

#[derive(Debug, Args)]
pub struct Hook {}

#[derive(Deserialize)]
struct Input {
    hook_event_name: Option<String>,
    cwd: Option<Utf8PathBuf>,
    transcript_path: Option<Utf8PathBuf>,
    agent_transcript_path: Option<Utf8PathBuf>,
    background_tasks: Option<Vec<Value>>,
}

impl Hook {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let bytes = read_stdin("the hook's input", MOST_INPUT_BYTES)?;
        let input: Input = serde_json::from_slice(&bytes).map_err(|error| {
            Error::new(
                ErrorCode::InvalidInput,
                format!("the hook's input is not what Claude Code sends: {error}"),
                "Set `countersign hook` as a Stop and a SubagentStop hook.",
            )
        })?;
        let folder = input.cwd.as_deref().filter(|folder| folder.is_dir());
        match reason_to_go_on(&context.in_folder(folder.unwrap_or(".".into())), &input)? {
            Some(reason) => output::json(&json!({ "decision": "block", "reason": reason }))?,
            None => context.out.show(&json!({}), String::new)?,
        }
        Ok(Exit::Done)
    }
}

fn reason_to_go_on(context: &Context, input: &Input) -> Result<Option<String>> {
    // A launched agent answers by stopping.
    if context.is_launched() {
        return Ok(None);
    }
    let (engine, project) = (context.engine()?, context.project()?);
    let live = engine.list(&Filter::live().work_folder(&project.work_folder))?;
    for view in live.iter().filter_map(|listed| listed.view.as_ref().ok()) {
        let Some(directive) = open_to_an_agent(view) else { continue };
        let holds = match input.hook_event_name.as_deref() {
            None | Some("Stop") => session_holds(input, directive, live.len() == 1),
            Some("SubagentStop") => subagent_holds(input, directive),
            Some(_) => false,
        };
        if !holds || is_driven(&engine.run(view.run.as_str())?, directive)? {
            continue;
        }
        let store = match engine.location() {
            Location::Folder(store) => store,
            _ => &project.store_folder,
        };
        let counted = count_block(store, directive);
        if counted.map_err(|error| Error::io(format_args!("write in `{store}`"), &error))? {
            let (program, run) = (context.program(), &view.run);
            return Ok(Some(format!(
                "The Countersign run {run} still awaits your answer: {}. Read it with `{program} next {run}`, and submit a reply. If you cannot do it, say that in the reply. Never claim work that is not done.",
                directive.summary()
            )));
        }
    }
    Ok(None)
}

/// The directive, if an agent that names itself could answer it now.
fn open_to_an_agent(view: &View) -> Option<&Directive> {
    view.directive.as_ref().filter(|directive| {
        view.state != RunPhase::Waiting
            && !matches!(directive.role, Role::User | Role::Engine)
            && directive.claim().is_none()
            && !directive.needs_known_reviewer()
    })
}

/// Whether the work is in the hands of a driver, which is between two launches or has given up.
fn is_driven(run: &Run, directive: &Directive) -> Result<bool> {
    let log = run.log()?;
    let mut actors = log.iter().rev().filter_map(|entry| entry.by.as_ref());
    // A session that does the work itself may still have its reviews launched.
    let worker =
        actors.find(|actor| !actor.is_user() && actor.name().as_str() != Role::Reviewer.as_str());
    Ok(directive.role != Role::Reviewer
        && worker.is_some_and(|actor| actor.independence() == Independence::Launched))
}

/// The session does the work, so it is an author, and judging is never its to do.
fn session_holds(input: &Input, directive: &Directive, is_only_run: bool) -> bool {
    let judges = directive.role == Role::Reviewer || directive.activity == Activity::Accept;
    // Background work wakes the session again, and may be the very thing that answers.
    let is_paused = input.background_tasks.as_ref().is_some_and(|tasks| !tasks.is_empty());
    if judges || is_paused {
        return false;
    }
    let mut transcript = lines(input.transcript_path.as_deref()).peekable();
    match transcript.peek() {
        Some(_) => transcript.any(|line| line.contains(directive.run().as_str())),
        None => is_only_run,
    }
}

/// A subagent is sent for one directive. If it has seen an earlier ticket of the run, it has
/// answered that one, and was merely shown the open one in return.
fn subagent_holds(input: &Input, directive: &Directive) -> bool {
    let ticket = directive.ticket.to_string();
    let Some(of_the_run) = ticket.find('-').map(|at| &ticket[at..]) else { return false };
    let first = lines(input.agent_transcript_path.as_deref()).find_map(|line| {
        let end = line.find(of_the_run)? + of_the_run.len();
        Some(line[..end].ends_with(&ticket))
    });
    first.unwrap_or(false)
}

/// The lines of a transcript, or none if it cannot be read.
fn lines(path: Option<&Utf8Path>) -> impl Iterator<Item = String> {
    let file = path.filter(|path| path.is_file()).and_then(|path| File::open(path).ok());
    let lines = file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines.map_while(|line| Some(String::from_utf8_lossy(&line.ok()?).into_owned()))
}

/// Counts one more block for the ticket, and says whether it is within the allowance.
fn count_block(store: &Utf8Path, directive: &Directive) -> io::Result<bool> {
    let folder = store.join(".cache/hook");
    fs::create_dir_all(&folder)?;
    // With a remote store, nothing else keeps this folder out of git.
    fs::write(folder.join(".gitignore"), "*\n")?;
    let path = folder.join(directive.run().as_str());
    let mut file =
        File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let mut saved = Vec::new();
    file.read_to_end(&mut saved)?;
    let ticket = format!("{} ", directive.ticket);
    let saved = String::from_utf8_lossy(&saved);
    let blocks =
        saved.strip_prefix(&ticket).map_or(0, |count| count.parse().unwrap_or(MOST_BLOCKS));
    if blocks >= MOST_BLOCKS {
        return Ok(false);
    }
    file.set_len(0)?;
    file.rewind()?;
    write!(file, "{ticket}{}", blocks + 1).map(|()| true)
}
