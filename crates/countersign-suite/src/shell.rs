//! Enough of the shell's syntax to see which commands a script runs.

use crate::files::is_listed;

/// One command, with its quotes removed.
#[derive(Debug, Default)]
pub(crate) struct Command {
    pub words: Vec<String>,
    /// Whether its output goes to a pipe, a file or a substitution.
    pub is_captured: bool,
}

/// Words that stand before the program that really runs.
const WRAPPERS: &str = "! { if then else elif do while until exec command env time nice timeout xvfb-run \
                        uv uvx poetry pdm hatch pipenv run npx cross-env c8 nyc";

impl Command {
    /// The program and its arguments, without assignments and wrappers.
    pub fn program(&self) -> &[String] {
        &self.words[self.words.iter().take_while(|word| is_wrapper(word)).count()..]
    }
}

/// Whether a word that stands before a program is an assignment, a wrapper or one of its options.
pub(crate) fn is_wrapper(word: &str) -> bool {
    word.contains('=')
        || word.starts_with(|letter: char| letter == '-' || letter.is_ascii_digit())
        || is_listed(WRAPPERS, word)
}

pub(crate) fn commands(script: &str) -> Vec<Command> {
    let mut commands = Vec::new();
    let mut end_command = |text: &mut String, is_captured: bool| {
        let words = shlex::split(text)
            .unwrap_or_else(|| text.split_whitespace().map(str::to_owned).collect());
        if !words.is_empty() {
            let is_captured = is_captured || words.iter().any(|word| word.starts_with('>'));
            commands.push(Command { words, is_captured });
        }
        text.clear();
    };
    for line in script.replace("\\\n", " ").lines() {
        let mut text = String::new();
        let mut quote = None;
        let mut substitutions = 0_usize;
        let mut letters = line.chars().peekable();
        while let Some(letter) = letters.next() {
            match (quote, letter) {
                (None | Some('"'), '\\') => text.extend(['\\', letters.next().unwrap_or(' ')]),
                (Some(open), _) => {
                    if letter == open {
                        quote = None;
                    }
                    text.push(letter);
                }
                (None, '"' | '\'' | '`') => {
                    quote = Some(letter);
                    text.push(letter);
                }
                (None, '#') if text.is_empty() || text.ends_with([' ', '\t']) => break,
                (None, '(') if text.ends_with('$') => {
                    substitutions += 1;
                    end_command(&mut text, false);
                }
                (None, ')') => {
                    end_command(&mut text, substitutions > 0);
                    substitutions = substitutions.saturating_sub(1);
                }
                (None, '|') => {
                    let is_pipe = letters.next_if_eq(&'|').is_none();
                    end_command(&mut text, is_pipe || substitutions > 0);
                }
                (None, '&') if text.ends_with('>') => text.push(letter),
                (None, ';' | '&' | '(') => end_command(&mut text, substitutions > 0),
                (None, _) => text.push(letter),
            }
        }
        end_command(&mut text, substitutions > 0);
    }
    commands
}
