//! Launching a preset's program with what one directive needs.

use camino::Utf8Path;
use countersign_contract::{Preset, Role};
use countersign_graph::Activity;
use countersign_machine::CommandLine;
use countersign_presets::{Access, Invocation, Request, Transcript, allowed_prefixes};

use super::{Launched, PROMPT_BYTES, Preparation};
use crate::host::scratch::ReportFolder;
use crate::{AgentError, Response, Turn};

/// The most of a directive that is put in a file, when its prompt cannot hold it.
const WHOLE_PROMPT_BYTES: usize = 8 << 20;
const WHOLE_PROMPT_FILE: &str = "directive.md";

impl Launched<'_> {
    pub(super) fn launch_preset(
        &mut self,
        preset: Preset,
        turn: &Turn,
        folder: Option<&Utf8Path>,
    ) -> Result<Response, AgentError> {
        let checks = self.config.checks.values().filter_map(|check| check.run.as_ref());
        let checks: Vec<String> = checks.map(CommandLine::to_string).collect();
        let prefixes = allowed_prefixes(checks.iter().map(String::as_str));
        let access = if may_write(turn) { Access::Write(&prefixes) } else { Access::Read };
        let enquired = match Invocation::enquiry(preset, access) {
            Some(command) => self.enquire(&CommandLine::Arguments(command), turn, folder)?,
            None => String::new(),
        };

        // With no work folder, there is none that the files must stay out of.
        let outside = folder.unwrap_or(Utf8Path::new("."));
        let files = self.run.engine.host().scratch.report_folder(outside)?;
        let request = Request {
            access,
            model: self.spec.model.as_deref(),
            args: &self.spec.args,
            schema: &turn.reply_schema(),
            folder: files.path().as_str(),
            enquired: &enquired,
        };
        let invocation = Invocation::of(preset, &request).map_err(AgentError::fatal)?;
        for (name, text) in &invocation.files {
            files.add(name, text)?;
        }
        let preparation = Preparation {
            command: &CommandLine::Arguments(invocation.command),
            prompt: prompt(turn, &*files)?,
            environment: invocation
                .environment
                .iter()
                .map(|(name, value)| (*name, &**value))
                .collect(),
            other_folders: &[files.path()],
            transcript: Transcript::of_preset(preset, invocation.fills_in_nulls),
        };
        self.launch(preparation, turn, folder)
    }
}

/// The directive decides, not the agent: the executor also plans, decides and sums up, and then only reads.
fn may_write(turn: &Turn) -> bool {
    turn.role == Role::Executor && turn.activity != Activity::Deliver
}

/// The prompt. If it is cut, the whole goes in a file that the agent can read: one that only reads
/// cannot run the commands that show the rest, and some programs will not open the pages, which git ignores.
fn prompt(turn: &Turn, files: &dyn ReportFolder) -> std::io::Result<String> {
    let whole = turn.prompt(WHOLE_PROMPT_BYTES);
    if whole.len() <= PROMPT_BYTES {
        return Ok(whole);
    }
    files.add(WHOLE_PROMPT_FILE, &whole)?;
    let path = files.path().join(WHOLE_PROMPT_FILE);
    let lead = format!(
        "This directive is cut to fit. Wherever it sends you to a command or a page for the rest, read the file `{path}` instead, which holds the directive in full.\n\n"
    );
    Ok(format!("{lead}{}", turn.prompt(PROMPT_BYTES - lead.len())))
}
