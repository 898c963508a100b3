//! What an agent has printed so far, and what that means.

use std::collections::VecDeque;
use std::io::BufRead;

use countersign_contract::{Preset, Usage};
use serde_json::Value;

use crate::clients::{Client, client_of};
use crate::strict::remove_nulls;
use crate::{Failure, Wait};

/// A longer event is passed over. Only a tool's result is ever that long.
const LONGEST_EVENT: usize = 16 << 20;
/// Of a longer line on standard error, only the start is kept.
const LONGEST_REMARK: usize = 4 << 10;
/// How many lines of standard error are kept, to say why an agent failed.
const LAST_REMARKS: usize = 8;
const LONGEST_DOING: usize = 200;
/// The start of the line on standard error in which any command can report its usage, as JSON.
const USAGE_LEAD: &str = "countersign-usage ";

/// What an agent answered.
#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    /// The reply itself.
    Json(Value),
    /// A text that should end with the reply.
    Text(String),
}

/// Reads a launched agent's output as it comes, in bounded memory.
#[derive(Debug)]
pub struct Transcript {
    /// `None` for a command of the owner's, whose output has no events.
    client: Option<&'static dyn Client>,
    fills_in_nulls: bool,
    /// The line of each stream that has not ended yet. For a command, `output` is the tail of it all.
    output: Vec<u8>,
    errors: Vec<u8>,
    tail_bytes: usize,
    remarks: VecDeque<String>,
    facts: Facts,
}

/// What a client's events have told so far.
#[derive(Debug, Default)]
pub(crate) struct Facts {
    pub doing: String,
    pub usage: Usage,
    /// The latest message, unless a tool was used after it.
    pub message: String,
    /// The reply, from a client that gives it apart from its messages.
    pub reply: Option<Value>,
    pub failure: Option<Failure>,
    /// When the limit that the client has met ends.
    pub limit_ends: Option<Wait>,
    /// The id of the last message whose tokens were counted.
    pub counted: Option<String>,
    /// Whether the last event was one that ends the client's work.
    pub is_over: bool,
}

impl Facts {
    pub fn set_doing(&mut self, text: &str) {
        if let Some(line) = text.lines().map(str::trim).find(|line| !line.is_empty()) {
            self.doing = line.chars().take(LONGEST_DOING).collect();
        }
    }

    /// Notes the use of a tool, with the argument that says most about it.
    pub fn use_tool(&mut self, name: &str, arguments: &Value) {
        const TELLING: [&str; 8] =
            ["command", "file_path", "filePath", "pattern", "path", "url", "query", "description"];
        let argument = TELLING.iter().find_map(|key| arguments[key].as_str()).unwrap_or_default();
        self.set_doing(&format!("{name} {argument}"));
        self.message.clear();
    }

    /// Notes a message, which is also what the agent is doing unless it is the reply.
    pub fn say(&mut self, text: &str) {
        text.clone_into(&mut self.message);
        if !text.trim_start().starts_with(['{', '`']) {
            self.set_doing(text);
        }
    }
}

impl Transcript {
    /// The transcript of a preset's launch. `fills_in_nulls` is the [`Invocation`](crate::Invocation)'s.
    pub fn of_preset(preset: Preset, fills_in_nulls: bool) -> Self {
        Self { client: client_of(preset), fills_in_nulls, ..Self::of_command(0) }
    }

    /// The transcript of any other command, which keeps at least the last `tail_bytes` of its output.
    pub fn of_command(tail_bytes: usize) -> Self {
        Self {
            client: None,
            fills_in_nulls: false,
            output: Vec::new(),
            errors: Vec::new(),
            tail_bytes,
            remarks: VecDeque::new(),
            facts: Facts::default(),
        }
    }

    /// Takes the next bytes of standard output.
    pub fn read_output(&mut self, mut bytes: &[u8]) {
        if self.client.is_none() {
            self.output.extend_from_slice(bytes);
            if self.output.len() / 2 > self.tail_bytes {
                self.output.drain(..self.output.len() - self.tail_bytes);
            }
            return;
        }
        while take_line(&mut bytes, &mut self.output, LONGEST_EVENT) {
            self.end_event();
        }
    }

    /// Takes the next bytes of standard error.
    pub fn read_errors(&mut self, mut bytes: &[u8]) {
        while take_line(&mut bytes, &mut self.errors, LONGEST_REMARK) {
            self.end_remark();
        }
    }

    /// Says that nothing more will come, so that a last line with no line end counts too.
    pub fn close(&mut self) {
        self.end_event();
        self.end_remark();
    }

    fn end_event(&mut self) {
        let Some(client) = self.client else { return };
        let line = std::mem::take(&mut self.output);
        match serde_json::from_slice::<Value>(&line) {
            Ok(event) => client.read(&event, &mut self.facts),
            // A program that fails before its first event may say why here.
            Err(_) if !line.starts_with(b"{") => self.keep_remark(&String::from_utf8_lossy(&line)),
            Err(_) => {}
        }
    }

    fn end_remark(&mut self) {
        let line = std::mem::take(&mut self.errors);
        let line = String::from_utf8_lossy(&line);
        if self.client.is_none() {
            if let Some(report) = line.strip_prefix(USAGE_LEAD)
                && let Ok(usage) = serde_json::from_str(report)
            {
                self.facts.usage = usage;
                return;
            }
            self.facts.set_doing(&line);
        }
        self.keep_remark(&line);
    }

    fn keep_remark(&mut self, line: &str) {
        let is_stack_frame = line.starts_with("    at ");
        if line.trim().is_empty() || is_stack_frame {
            return;
        }
        if self.remarks.len() == LAST_REMARKS {
            self.remarks.pop_front();
        }
        self.remarks.push_back(line[..line.floor_char_boundary(LONGEST_REMARK)].trim().to_owned());
    }

    /// What the agent last did or said, on one line. It is the agent's text, and not yet safe to show.
    pub fn doing(&self) -> &str {
        &self.facts.doing
    }

    /// What the agent has reported so far.
    pub fn usage(&self) -> Usage {
        self.facts.usage
    }

    /// Whether the agent has said that its work is over, so that all that is left is for it to exit.
    pub fn is_over(&self) -> bool {
        self.facts.is_over
    }

    /// The failure that the agent's events told of.
    pub fn failure(&self) -> Option<&Failure> {
        self.facts.failure.as_ref()
    }

    /// The last lines that were no events, which may say why the agent failed.
    pub fn remarks(&self) -> String {
        Vec::from_iter(self.remarks.iter().map(String::as_str)).join("\n")
    }

    /// The agent's last word. Unless its work [is over](Self::is_over), it may yet say more.
    pub fn answer(&self) -> Option<Answer> {
        if self.client.is_none() {
            return Some(Answer::Text(String::from_utf8_lossy(&self.output).into_owned()));
        }
        if let Some(reply) = &self.facts.reply {
            return Some(Answer::Json(reply.clone()));
        }
        let message = &self.facts.message;
        if self.fills_in_nulls
            && let Ok(mut reply @ Value::Object(_)) = serde_json::from_str(message)
        {
            remove_nulls(&mut reply);
            return Some(Answer::Json(reply));
        }
        if message.trim().is_empty() { None } else { Some(Answer::Text(message.clone())) }
    }
}

/// Moves the next line of `bytes` to `line`, as far as that has room, and says whether the line has ended.
fn take_line(bytes: &mut &[u8], line: &mut Vec<u8>, most: usize) -> bool {
    let all = *bytes;
    let length = bytes.skip_until(b'\n').unwrap_or_default();
    line.extend_from_slice(&all[..length.min(most - line.len())]);
    all[..length].ends_with(b"\n")
}
