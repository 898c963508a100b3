//! The agents that the owner configures: a preset's program, or any command.

mod following;
mod preset;

use std::time::Duration;

use camino::Utf8Path;
use countersign_contract::Role;
use countersign_machine::{AgentSpec, CommandLine, Config};
use countersign_presets::{Answer, Failure, Transcript};
use countersign_store::Location;
use countersign_text::safe::{line, plain};

use self::following::follow;
use super::{Agent, AgentError, LiveCall, Response, Turn};
use crate::Run;
use crate::checks::head_and_tail;
use crate::host::{Launch, LaunchEnd, Purpose};

/// Room for the directive and for a fair part of the changed files, within any current model's context.
const PROMPT_BYTES: usize = 128 << 10;
/// How much of an agent's last words is shown, and searched for the cause of a failure.
const LAST_WORDS_BYTES: usize = 600;
/// How long a command that only prints a fact may take.
const ENQUIRY_TIME: Duration = Duration::from_secs(60);

/// An agent that is launched afresh for each call.
pub(super) struct Launched<'a> {
    pub run: &'a Run,
    /// The agent, by its own role.
    pub agent: Role,
    pub spec: &'a AgentSpec,
    pub config: &'a Config,
    /// Is told whenever the agent does something new.
    pub on_progress: &'a mut dyn FnMut(LiveCall),
}

/// What differs between the launch of a preset and that of a command.
struct Preparation<'a> {
    command: &'a CommandLine,
    prompt: String,
    environment: Vec<(&'a str, &'a str)>,
    other_folders: &'a [&'a Utf8Path],
    transcript: Transcript,
}

impl Agent for Launched<'_> {
    fn respond(&mut self, turn: &Turn) -> Result<Response, AgentError> {
        let copy = match turn.role {
            Role::Examiner => {
                Some(self.run.copy_for_examiner(turn.stop()).map_err(AgentError::fatal)?)
            }
            _ => None,
        };
        let folder = copy.as_ref().map(|copy| copy.path()).or(turn.view().work_folder());
        match (self.spec.preset, &self.spec.run) {
            (Some(preset), _) => self.launch_preset(preset, turn, folder),
            (None, Some(command)) => {
                let preparation = Preparation {
                    command,
                    prompt: turn.prompt(PROMPT_BYTES),
                    environment: Vec::new(),
                    other_folders: &[],
                    transcript: Transcript::of_command(self.output_bytes() / 2),
                };
                self.launch(preparation, turn, folder)
            }
            (None, None) => Err(AgentError::fatal("it has no command")),
        }
    }
}

impl Launched<'_> {
    /// The reply ends the output, so the tail must be able to hold the largest one.
    fn output_bytes(&self) -> usize {
        let limits = &self.config.limits;
        limits.output_bytes.max(limits.input_bytes.saturating_mul(2))
    }

    fn launch(
        &mut self,
        preparation: Preparation<'_>,
        turn: &Turn,
        folder: Option<&Utf8Path>,
    ) -> Result<Response, AgentError> {
        let run = self.run;
        let view = serde_json::to_vec_pretty(turn.view())?;
        let imports = match folder {
            Some(folder) => run.engine.imports_for_agent(folder)?,
            None => None,
        };
        let mut environment = preparation.environment;
        let mut other_folders = preparation.other_folders.to_vec();
        if let Some(imports) = &imports {
            environment.extend(imports.environment.iter().map(|(name, value)| (&**name, &**value)));
            other_folders.push(imports.helpers.path());
        }
        environment.push(("COUNTERSIGN_RUN", run.id().as_str()));
        environment.push(("COUNTERSIGN_ROLE", turn.role.as_str()));
        if let Location::Folder(records) = run.engine.location() {
            let store = run.engine.separate_pages().unwrap_or(records);
            environment.push(("COUNTERSIGN_STORE", store.as_str()));
        }
        let timeout = self.spec.time_allowed().0;
        let launch = Launch {
            folder,
            other_folders: &other_folders,
            input: preparation.prompt.as_bytes(),
            environment: &environment,
            files: &[("COUNTERSIGN_DIRECTIVE", &view)],
            separate_errors: true,
            output_bytes: self.output_bytes(),
            ..Launch::new(Purpose::Agent(turn.role), preparation.command, timeout, turn.stop())
        };

        let mut live = LiveCall {
            agent: self.agent,
            ticket: turn.ticket,
            started_at: run.engine.parts().clock.now(),
            doing: String::new(),
            usage: Default::default(),
        };
        run.set_live_call(Some(&live));
        let launcher = &*run.engine.host().launcher;
        let followed = follow(launcher, &launch, preparation.transcript, |doing, usage| {
            live.doing = line(&without_folder(doing, folder)).into_owned();
            live.usage = usage;
            run.set_live_call(Some(&live));
            (self.on_progress)(live.clone());
        });
        run.set_live_call(None);

        let (end, transcript) = followed?;
        match self.answer_in(end, &transcript, turn) {
            Ok(Answer::Json(json)) => Ok(Response::Json(json).with_usage(transcript.usage())),
            Ok(Answer::Text(text)) => Ok(Response::Text(text).with_usage(transcript.usage())),
            Err(error) => Err(error.with_usage(transcript.usage())),
        }
    }

    /// What the agent answered, by how it ended and what it printed.
    fn answer_in(
        &self,
        end: LaunchEnd,
        transcript: &Transcript,
        turn: &Turn,
    ) -> Result<Answer, AgentError> {
        if let Some(failure) = transcript.failure() {
            return Err(self.error_for(failure, "", turn));
        }
        if transcript.is_over() {
            // An empty answer is refused like any other that holds no reply, and the agent is told.
            return Ok(transcript.answer().unwrap_or(Answer::Text(String::new())));
        }
        match end {
            LaunchEnd::Exited { status: 0, output, .. } if self.spec.preset.is_none() => {
                Ok(Answer::Text(output))
            }
            LaunchEnd::Exited { status: 0, .. } => transcript.answer().ok_or_else(|| {
                let said = last_words(&transcript.remarks()).to_owned();
                AgentError::fatal(format!("it exited before it had answered: {said}"))
            }),
            LaunchEnd::Exited { status, output, .. } => {
                let mut said = transcript.remarks();
                if self.spec.preset.is_none() && !output.trim().is_empty() {
                    // Some programs say why on one stream, and only warn on the other.
                    said = format!("{}\n{}", last_words(&said), last_words(&output));
                }
                let failure = Failure::from_words(&said);
                Err(self.error_for(&failure, &format!("it exited with status {status}: "), turn))
            }
            LaunchEnd::TimedOut(_) => match transcript.answer() {
                Some(answer) if is_whole_reply(&answer, turn) => Ok(answer),
                _ => {
                    let time = self.spec.time_allowed();
                    Err(AgentError::transient(format!("it did not finish within {time}")))
                }
            },
            LaunchEnd::Stopped => Err(AgentError::transient("it was stopped")),
            LaunchEnd::CannotStart(why) => Err(AgentError::not_started(&why)),
        }
    }

    fn error_for(&self, failure: &Failure, lead: &str, turn: &Turn) -> AgentError {
        let message = format!("{lead}{}", head_and_tail(&failure.words, 2 * LAST_WORDS_BYTES));
        if failure.is_lasting {
            return AgentError::fatal(message);
        }
        let now = self.run.engine.parts().clock.now();
        match failure.wait.and_then(|wait| wait.left(now, || self.utc_offset(turn))) {
            Some(time) => AgentError::transient(message).with_retry_after(time),
            None => AgentError::transient(message),
        }
    }

    /// How many seconds the agent's clock is ahead of UTC. A launcher may run agents in another time
    /// zone than this process's, so it is asked.
    fn utc_offset(&self, turn: &Turn) -> Option<i32> {
        let printed = self.enquire(&["date", "+%z"].into(), turn, None).ok()?;
        let hours_and_minutes: i32 = printed.trim().parse::<i16>().ok()?.into();
        Some(hours_and_minutes / 100 * 3600 + hours_and_minutes % 100 * 60)
    }

    /// Runs a command that only prints a fact, where the agent would run.
    fn enquire(
        &self,
        command: &CommandLine,
        turn: &Turn,
        folder: Option<&Utf8Path>,
    ) -> Result<String, AgentError> {
        let launch = Launch {
            folder,
            separate_errors: true,
            output_bytes: self.output_bytes(),
            ..Launch::new(Purpose::Agent(turn.role), command, ENQUIRY_TIME, turn.stop())
        };
        match self.run.engine.host().launcher.launch(&launch) {
            LaunchEnd::Exited { status: 0, output, .. } => Ok(output),
            LaunchEnd::Exited { status, errors, .. } => Err(AgentError::fatal(format!(
                "`{command}` exited with status {status}: {}",
                last_words(&errors)
            ))),
            LaunchEnd::CannotStart(why) => Err(AgentError::not_started(&why)),
            LaunchEnd::TimedOut(_) | LaunchEnd::Stopped => {
                Err(AgentError::transient(format!("`{command}` did not finish")))
            }
        }
    }
}

fn last_words(text: &str) -> &str {
    let text = text.trim();
    &text[text.ceil_char_boundary(text.len().saturating_sub(LAST_WORDS_BYTES))..]
}

/// `text` with the paths in `folder` made relative, since a line has little room.
fn without_folder(text: &str, folder: Option<&Utf8Path>) -> String {
    match folder {
        Some(folder) => text.replace(&format!("{folder}/"), ""),
        None => text.to_owned(),
    }
}

/// Whether an agent that never exited had answered. If it went on after its JSON, that was only a draft.
fn is_whole_reply(answer: &Answer, turn: &Turn) -> bool {
    match answer {
        Answer::Json(_) => true,
        Answer::Text(text) => {
            let is_last = plain(text).trim_end().trim_end_matches('`').trim_end().ends_with('}');
            is_last && turn.parse_reply(text).is_ok()
        }
    }
}
