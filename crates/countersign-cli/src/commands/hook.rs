//! `hook`: the stop hook of Claude Code, Codex and Gemini CLI. It asks an agent to answer the directive
//! that it holds, and tells the user of an outcome that falls short.
//!
//! A hook is not told who holds what, so it goes by the agent's transcript. In any doubt, and on any
//! error, the agent may stop.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use clap::Args;
use countersign::{
    Activity, Directive, Error, ErrorCode, Filter, Independence, Listed, Result, Role, Run, RunId,
    RunPhase, Utf8Path, Utf8PathBuf, View,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::submit::read_stdin;
use crate::context::Context;
use crate::exit::Exit;
use crate::{output, present};

/// How often an agent is kept from stopping for one directive.
const MOST_BLOCKS: u32 = 3;
/// This is generous, because the input holds the agent's whole last message.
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

impl Input {
    /// Whether it is the main session that stops. Gemini CLI calls that `AfterAgent`.
    fn is_of_the_session(&self) -> bool {
        matches!(self.hook_event_name.as_deref(), None | Some("Stop" | "AfterAgent"))
    }
}

impl Hook {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let bytes = read_stdin("the hook's input", MOST_INPUT_BYTES)?;
        let input: Input = serde_json::from_slice(&bytes).map_err(|error| {
            Error::new(
                ErrorCode::InvalidInput,
                format!("the hook's input is not what a client sends: {error}"),
                "Set `countersign hook` as a Stop, SubagentStop or AfterAgent hook.",
            )
        })?;
        let folder = match input.cwd.as_deref() {
            Some(folder) if folder.is_dir() => folder,
            _ => Utf8Path::new("."),
        };
        let context = &context.in_folder(folder);
        if let Some(reason) = reason_to_go_on(context, &input)? {
            output::json(&json!({ "decision": "block", "reason": reason }))?;
        } else if let Some(message) = news_of_the_end(context, &input)? {
            output::json(&json!({ "systemMessage": message }))?;
        } else {
            context.out.show(&json!({}), String::new)?;
        }
        Ok(Exit::Done)
    }
}

fn reason_to_go_on(context: &Context, input: &Input) -> Result<Option<String>> {
    // A launched agent answers by stopping.
    if context.is_launched() {
        return Ok(None);
    }
    let engine = context.engine()?;
    let project = context.project()?;
    let live = engine.list(&Filter::live().work_folder(&project.work_folder))?;
    for view in live.iter().filter_map(|listed| listed.view.as_ref().ok()) {
        let Some(directive) = open_to_an_agent(view) else { continue };
        let holds = match input.hook_event_name.as_deref() {
            Some("SubagentStop") => subagent_holds(input, directive),
            _ => input.is_of_the_session() && session_holds(input, directive, live.len() == 1),
        };
        if !holds || is_driven(&engine.run(view.run.as_str())?, directive)? {
            continue;
        }
        if may_speak(context, &view.run, &directive.ticket.to_string(), MOST_BLOCKS)? {
            let program = context.program();
            let run = &view.run;
            return Ok(Some(format!(
                "The Countersign run {run} still awaits your answer: {}. Read it with the `session` tool or `{program} next {run}`, and submit a reply. If you cannot do it, say that in the reply. Never claim work that is not done.",
                directive.summary()
            )));
        }
    }
    Ok(None)
}

/// The outcome of the folder's latest run, unless that is a plain `complete`. The user is shown it
/// when a session that knows the run first stops after its end, whatever the agent has made of it.
fn news_of_the_end(context: &Context, input: &Input) -> Result<Option<String>> {
    if context.is_launched() || !input.is_of_the_session() {
        return Ok(None);
    }
    let filter = Filter::all().work_folder(&context.project()?.work_folder).limit(1);
    let Some(Listed { run, view: Ok(view), .. }) = context.engine()?.list(&filter)?.pop() else {
        return Ok(None);
    };
    let (Some(result), None) = (&view.result, &view.directive) else { return Ok(None) };
    if result.is_complete() && result.headline().is_empty() {
        return Ok(None);
    }
    let knows_the_run =
        transcript_lines(input.transcript_path.as_deref()).any(|line| line.contains(run.as_str()));
    if !knows_the_run || !may_speak(context, &run, "ended", 1)? {
        return Ok(None);
    }
    Ok(Some(format!("The Countersign run {run} ended {}.", present::outcome(result))))
}

/// The directive, if an agent that names itself could answer it now.
fn open_to_an_agent(view: &View) -> Option<&Directive> {
    let directive = view.directive.as_ref()?;
    let is_open = view.state != RunPhase::Waiting
        && !matches!(directive.role, Role::User | Role::Engine | Role::Examiner)
        && directive.claim().is_none()
        && !directive.needs_known_reviewer();
    if is_open { Some(directive) } else { None }
}

/// Whether the work is in the hands of a driver, which is between two launches or has given up.
fn is_driven(run: &Run, directive: &Directive) -> Result<bool> {
    let log = run.log()?;
    let mut actors = log.iter().rev().filter_map(|entry| entry.by.as_ref());
    // A session that does the work itself may still have its reviews and its exam launched.
    let judges = [Role::Reviewer.as_str(), Role::Examiner.as_str()];
    let last_author =
        actors.find(|actor| !actor.is_user() && !judges.contains(&actor.name().as_str()));
    Ok(directive.role != Role::Reviewer
        && last_author.is_some_and(|actor| actor.independence() == Independence::Launched))
}

/// Whether the main session holds the directive. It does the work, so it never holds a review or an acceptance.
fn session_holds(input: &Input, directive: &Directive, is_only_run: bool) -> bool {
    let judges = directive.role == Role::Reviewer || directive.activity == Activity::Accept;
    // Background work wakes the session again, and may be the very thing that answers.
    let is_paused = input.background_tasks.as_ref().is_some_and(|tasks| !tasks.is_empty());
    if judges || is_paused {
        return false;
    }
    let mut has_transcript = false;
    for line in transcript_lines(input.transcript_path.as_deref()) {
        if line.contains(directive.run().as_str()) {
            return true;
        }
        has_transcript = true;
    }
    is_only_run && !has_transcript
}

/// A subagent is sent for one directive. If it has seen an earlier ticket of the run, it has
/// answered that one, and was merely shown the open one in return.
fn subagent_holds(input: &Input, directive: &Directive) -> bool {
    let ticket = directive.ticket.to_string();
    // From the dash on, all the tickets of one run are the same.
    let Some(dash) = ticket.find('-') else { return false };
    let suffix = &ticket[dash..];
    for line in transcript_lines(input.agent_transcript_path.as_deref()) {
        if let Some(at) = line.find(suffix) {
            return line[..at + suffix.len()].ends_with(&ticket);
        }
    }
    false
}

/// The lines of a transcript, or none if it cannot be read.
fn transcript_lines(path: Option<&Utf8Path>) -> impl Iterator<Item = String> {
    let file = match path {
        Some(path) if path.is_file() => File::open(path).ok(),
        _ => None,
    };
    let lines = file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines.map_while(Result::ok).map(|line| String::from_utf8_lossy(&line).into_owned())
}

/// Counts one more message on `subject`, and says whether there have been no more than `most`.
fn may_speak(context: &Context, run: &RunId, subject: &str, most: u32) -> Result<bool> {
    let folder = context.state_folder()?;
    count_message(&folder, run, subject, most)
        .map_err(|error| Error::io(format_args!("write in `{folder}`"), &error))
}

/// Only the count for a run's latest subject is kept.
fn count_message(
    state_folder: &Utf8Path,
    run: &RunId,
    subject: &str,
    most: u32,
) -> io::Result<bool> {
    let folder = state_folder.join(".cache/hook");
    fs::create_dir_all(&folder)?;
    // With a remote store, nothing else keeps this folder out of git.
    fs::write(folder.join(".gitignore"), "*\n")?;
    let path = folder.join(run.as_str());
    let mut file =
        File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let mut saved = Vec::new();
    file.read_to_end(&mut saved)?;
    let prefix = format!("{subject} ");
    let saved = String::from_utf8_lossy(&saved);
    let messages = match saved.strip_prefix(&prefix) {
        // A count that cannot be read lets the agent stop.
        Some(count) => count.parse().unwrap_or(most),
        None => 0,
    };
    if messages >= most {
        return Ok(false);
    }
    file.set_len(0)?;
    file.rewind()?;
    write!(file, "{prefix}{}", messages + 1)?;
    Ok(true)
}
