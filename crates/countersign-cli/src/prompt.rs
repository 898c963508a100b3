//! Questions to a person at a terminal. They go to standard error, so `--json` stays one value.

use std::io::{self, BufRead, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use countersign::{Activity, Directive, Reply, StopSignal, Waiting};
use serde_json::Value;

use crate::context::Context;
use crate::output::{self, aside, note};

/// Whether the command was given at a terminal, even if its input or its output is piped.
pub fn is_at_a_terminal() -> bool {
    io::stderr().is_terminal() || (io::stdin().is_terminal() && io::stdout().is_terminal())
}

/// A terminal with a person at it. Each question gives `None` after Ctrl-D or Ctrl-C.
pub struct Terminal<'a> {
    stop: &'a StopSignal,
}

impl<'a> Terminal<'a> {
    /// The terminal, if there is one.
    pub fn open(context: &'a Context) -> Option<Self> {
        let is_there = io::stdin().is_terminal() && io::stderr().is_terminal();
        if !is_there || context.is_launched() {
            return None;
        }
        Some(Self { stop: context.stop() })
    }

    fn read(&self, question: &str) -> Option<String> {
        aside(&format!("{question} "));
        // A read is not interrupted by a signal, so it is left to a thread that can be abandoned.
        let (sender, receiver) = mpsc::channel();
        let read = move || {
            let mut line = Vec::new();
            if io::stdin().lock().read_until(b'\n', &mut line).is_ok() && !line.is_empty() {
                _ = sender.send(line);
            }
        };
        std::thread::Builder::new().spawn(read).ok()?;
        while !self.stop.is_stopped() {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(line) => return Some(String::from_utf8_lossy(&line).trim().to_owned()),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        aside("\n");
        None
    }

    /// Asks until something is typed.
    pub fn ask(&self, question: &str) -> Option<String> {
        loop {
            let answer = self.read(question)?;
            if !answer.is_empty() {
                return Some(answer);
            }
        }
    }

    /// Asks for a yes. Anything else is a no.
    pub fn confirm(&self, question: &str) -> bool {
        let answer = self.read(&format!("{question} [y/N]")).unwrap_or_default();
        matches!(&*answer.to_lowercase(), "y" | "yes")
    }

    /// Offers options, each a word and its meaning, and gives the place of the one that is chosen by
    /// its number, its word or the start of it. There is no default, so a stray Enter decides nothing.
    pub fn choose(&self, options: &[(&str, &str)]) -> Option<usize> {
        let mut rows = Vec::new();
        for (at, (word, meaning)) in options.iter().enumerate() {
            rows.push([
                format!("  {}", at + 1),
                output::line(word, 60),
                output::line(meaning, 200),
            ]);
        }
        aside(&output::table(&rows));
        loop {
            let typed = self.ask("Your choice (Ctrl-D leaves it for later):")?;
            match option_meant_by(&typed.to_lowercase(), options) {
                Some(at) => return Some(at),
                None => note("Type one of the numbers or words above."),
            }
        }
    }

    /// Shows what is being decided.
    pub fn show(&self, directive: &Directive) {
        note(format_args!("\n{}\n", directive.question().trim_end()));
    }

    /// Asks for the reply to a directive that has options.
    pub fn reply(&self, directive: &Directive) -> Option<Reply> {
        let decision = |choice: String, reason| Reply::Decision {
            choice,
            reason,
            condition: None,
            about: None,
        };
        if directive.waiting() == Some(Waiting::Question) {
            let answer = self.ask("Your answer (Ctrl-D leaves it for later):")?;
            return Some(decision(directive.options.first()?.clone(), Some(answer)));
        }
        let about = self.exception_to_rule_on(directive)?;
        let options = directive.choices().iter().map(|choice| (&*choice.name, &*choice.meaning));
        let chosen = self.choose(&options.collect::<Vec<_>>())?;
        let choice = directive.options[chosen].clone();
        Some(match directive.activity {
            Activity::Ask | Activity::Wait => {
                Reply::Answer { exit: choice, answer: self.answer(directive)? }
            }
            _ if directive.waiting() == Some(Waiting::Ruling) => {
                let reason = Some(self.ask("Why? The delivery repeats it:")?);
                Reply::Decision { choice, reason, condition: None, about }
            }
            Activity::Approve | Activity::Accept if choice != "reject" => decision(choice, None),
            Activity::Approve if directive.can_fault_the_summary() => {
                note("What is wrong?");
                let parts = [
                    ("result", "the work goes back for repair"),
                    ("summary", "only the summary is written again"),
                ];
                let about =
                    if self.choose(&parts)? == 1 { Some("summary".to_owned()) } else { None };
                let reason = Some(self.ask("Why? Whoever acts next reads it:")?);
                Reply::Decision { choice, reason, condition: None, about }
            }
            _ => decision(choice, Some(self.ask("Why? Whoever acts next reads it:")?)),
        })
    }

    /// Where several exceptions wait for a ruling, asks which. The inner `None` stands for all of them.
    fn exception_to_rule_on(&self, directive: &Directive) -> Option<Option<String>> {
        let exceptions = directive.exceptions();
        if directive.waiting() != Some(Waiting::Ruling) || exceptions.len() < 2 {
            return Some(None);
        }
        let mut options: Vec<_> = exceptions.iter().map(|one| (&*one.id, &*one.detail)).collect();
        options.push(("all", "one ruling for all of them"));
        note("Which do you rule on now?");
        let chosen = self.choose(&options)?;
        Some(exceptions.get(chosen).map(|one| one.id.clone()))
    }

    fn answer(&self, directive: &Directive) -> Option<Value> {
        let example = &directive.example()["answer"];
        if example.is_null() {
            return Some(Value::Null);
        }
        if example.is_string() {
            return self.ask("Your answer:").map(Value::String);
        }
        loop {
            let typed = self.ask(&format!("Your answer, as JSON like {example}:"))?;
            match serde_json::from_str(&typed) {
                Ok(answer) => return Some(answer),
                Err(error) => note(format_args!("That is not JSON: {error}.")),
            }
        }
    }
}

/// The place of the one option that `typed` names in full or by number, or else of the one that it begins.
fn option_meant_by(typed: &str, options: &[(&str, &str)]) -> Option<usize> {
    let mut named = Vec::new();
    let mut begun = Vec::new();
    for (at, (word, _)) in options.iter().enumerate() {
        let word = word.to_lowercase();
        if word == typed || (at + 1).to_string() == typed {
            named.push(at);
        } else if word.starts_with(typed) {
            begun.push(at);
        }
    }
    let matches = if named.is_empty() { begun } else { named };
    if matches.len() == 1 { Some(matches[0]) } else { None }
}
