//! Questions to a person at a terminal. They go to standard error, so `--json` stays one value.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use countersign::{Activity, Directive, Reply, StopSignal, Waiting};
use serde_json::Value;

use crate::context::Context;
use crate::output::{self, aside, note};

/// A terminal with a person at it. Each question gives `None` after Ctrl-D or Ctrl-C.
pub struct Terminal<'a> {
    stop: &'a StopSignal,
}

impl<'a> Terminal<'a> {
    /// The terminal, if there is one.
    pub fn open(context: &'a Context) -> Option<Self> {
        let is_there = io::stdin().is_terminal() && io::stderr().is_terminal();
        (is_there && !context.is_launched()).then(|| Self { stop: context.stop() })
    }

    fn read(&self, question: &str) -> Option<String> {
        aside(&format!("{question} "));
        // A read is not interrupted by a signal, so it is left to a thread that can be abandoned.
        let (sender, receiver) = mpsc::channel();
        let read = move || {
            let mut line = Vec::new();
            let length = io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut line);
            _ = sender.send(length.is_ok_and(|length| length > 0).then_some(line));
        };
        std::thread::Builder::new().spawn(read).ok()?;
        while !self.stop.is_stopped() {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(Some(line)) => return Some(String::from_utf8_lossy(&line).trim().to_owned()),
                Err(RecvTimeoutError::Timeout) => {}
                Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        aside("\n");
        None
    }

    /// Asks until something is typed.
    pub fn ask(&self, question: &str) -> Option<String> {
        std::iter::from_fn(|| self.read(question)).find(|answer| !answer.is_empty())
    }

    /// Asks for a yes. Anything else is a no.
    pub fn confirm(&self, question: &str) -> bool {
        let answer = self.read(&format!("{question} [y/N]")).unwrap_or_default();
        matches!(&*answer.to_lowercase(), "y" | "yes")
    }

    /// Offers options, each a word and its meaning, and gives the place of the one that is chosen by
    /// its number, its word or the start of it. There is no default, so a stray Enter decides nothing.
    pub fn choose(&self, options: &[(&str, &str)]) -> Option<usize> {
        let row = |(at, (word, meaning)): (usize, &(&str, &str))| {
            [format!("  {}", at + 1), output::line(word, 60), output::line(meaning, 200)]
        };
        aside(&output::table(&options.iter().enumerate().map(row).collect::<Vec<_>>()));
        loop {
            let typed = self.ask("Your choice (Ctrl-D leaves it for later):")?.to_lowercase();
            let places = |fits: &dyn Fn(usize, String) -> bool| -> Vec<usize> {
                (0..options.len()).filter(|at| fits(*at, options[*at].0.to_lowercase())).collect()
            };
            let exact = places(&|at, word| word == typed || (at + 1).to_string() == typed);
            match (&exact[..], &places(&|_, word| word.starts_with(&typed))[..]) {
                ([at], _) | ([], [at]) => return Some(*at),
                _ => note("Type one of the numbers or words above."),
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
        let options = directive.choices().iter().map(|choice| (&*choice.name, &*choice.meaning));
        let choice = directive.options[self.choose(&options.collect::<Vec<_>>())?].clone();
        Some(match directive.activity {
            Activity::Ask | Activity::Wait => {
                Reply::Answer { exit: choice, answer: self.answer(directive)? }
            }
            Activity::Approve | Activity::Accept if choice != "reject" => decision(choice, None),
            _ => decision(choice, Some(self.ask("Why? Whoever acts next reads it:")?)),
        })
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
            match serde_json::from_str(&self.ask(&format!("Your answer, as JSON like {example}:"))?)
            {
                Ok(answer) => return Some(answer),
                Err(error) => note(format_args!("That is not JSON: {error}.")),
            }
        }
    }
}
