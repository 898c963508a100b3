use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ErrorCode, Refusal};

/// One thing that is wrong with an input, where it is, and how to mend it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Problem {
    /// The path to the value, such as `steps[0].covers`. Empty for the input as a whole.
    pub place: String,
    /// The line in the file, counted from 1, where there is a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: String,
}

impl Problem {
    /// A problem at `place`.
    pub fn new(
        place: impl Into<String>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self { place: place.into(), line: None, message: message.into(), hint: hint.into() }
    }

    /// The same problem, on a known line.
    pub fn on_line(mut self, line: usize) -> Self {
        self.line = Some(line);
        self
    }

    fn lies_within(&self, place: &str) -> bool {
        self.place
            .strip_prefix(place)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if !self.place.is_empty() {
            write!(f, "{}: ", self.place)?;
        }
        write!(f, "{}. {}", self.message, self.hint)
    }
}

/// Collects every problem of one input, so that its author can mend them in one go.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Problems {
    found: Vec<Problem>,
    /// The bytes of text in `found`.
    bytes: usize,
    omitted: usize,
    code: Option<ErrorCode>,
}

impl Problems {
    /// More than this helps nobody, and would make a refusal as large as the input.
    const MOST: usize = 100;
    /// Problems that quote long values end the list sooner, so that a refusal fits where a view does.
    const MOST_BYTES: usize = 24 << 10;

    /// No problems yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a problem, unless its place is already known to be wrong.
    pub fn add(
        &mut self,
        place: impl Into<String>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        let problem = Problem::new(place, message, hint);
        let shadowed =
            |known: &Problem| !known.place.is_empty() && problem.lies_within(&known.place);
        if !self.found.iter().any(shadowed) {
            self.push(problem);
        }
    }

    /// Adds a problem whatever else is wrong at its place.
    pub fn push(&mut self, mut problem: Problem) {
        if self.is_full() {
            self.omitted += 1;
        } else {
            shorten(&mut problem.message);
            self.bytes += problem.place.len() + problem.message.len() + problem.hint.len();
            self.found.push(problem);
        }
    }

    /// Whether further problems are only counted, so that a caller can skip composing costly hints.
    pub fn is_full(&self) -> bool {
        self.found.len() >= Self::MOST || self.bytes >= Self::MOST_BYTES
    }

    /// Gives the refusal a more exact code than `invalid_input`. The first one given stands.
    pub fn classify(&mut self, code: ErrorCode) {
        self.code.get_or_insert(code);
    }

    /// Adds a problem if `text` is blank.
    pub fn require_text(&mut self, text: &str, place: impl fmt::Display, hint: &str) {
        if text.trim().is_empty() {
            self.add(place.to_string(), "is empty", hint);
        }
    }

    /// Adds the problems of a part of the input, which stands at `place`.
    pub fn nest(&mut self, place: &str, inner: Problems) {
        self.code = self.code.or(inner.code);
        self.omitted += inner.omitted;
        for problem in inner.found {
            let dot = if place.is_empty() || problem.place.is_empty() { "" } else { "." };
            self.add(format!("{place}{dot}{}", problem.place), problem.message, problem.hint);
        }
    }

    /// Whether nothing is wrong.
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// The problems so far.
    pub fn as_slice(&self) -> &[Problem] {
        &self.found
    }

    /// Passes if nothing is wrong, and otherwise refuses `what`, such as "the contract".
    pub fn finish(self, what: &str) -> Result<(), Refusal> {
        if self.is_empty() { Ok(()) } else { Err(self.refuse(what)) }
    }

    /// The refusal of `what` for these problems.
    pub fn refuse(self, what: &str) -> Refusal {
        let message = match (self.found.len() + self.omitted, self.omitted) {
            (1, _) => format!("{what} has a problem"),
            (all, 0) => format!("{what} has {all} problems"),
            (all, _) => {
                format!(
                    "{what} has {all} problems, of which the first {} are listed",
                    self.found.len()
                )
            }
        };
        let code = self.code.unwrap_or(ErrorCode::InvalidInput);
        Refusal {
            next_action: None,
            problems: self.found,
            ..Refusal::new(code, message, "Nothing was changed. Mend what is listed and try again.")
        }
    }
}

/// Cuts the middle out of a message that quotes a huge value. Its two ends say what is wrong.
fn shorten(message: &mut String) {
    const KEPT: usize = 1000;
    if message.len() > 3 * KEPT {
        let middle =
            message.floor_char_boundary(KEPT)..message.floor_char_boundary(message.len() - KEPT);
        message.replace_range(middle, "…");
    }
}

/// The known word that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| text.chars().take(80).flat_map(char::to_lowercase).collect::<String>();
    let word = fold(word);
    known
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &fold(candidate)), candidate))
        .filter(|(likeness, _)| *likeness >= 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// A hint for an unknown `word`: the nearest known one, and the choices.
pub fn choose_from<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    let listed: Vec<String> =
        known.iter().take(SHOWN).map(|name| format!("`{name:.100}`")).collect();
    let more = if known.len() > SHOWN { ", …" } else { "" };
    match nearest(word, known.iter().copied()) {
        _ if known.is_empty() => "There are none to choose from, so leave it out.".to_owned(),
        Some(near) if known.len() == 1 => format!("Did you mean `{near:.100}`?"),
        Some(near) => {
            format!("Did you mean `{near:.100}`? The choices are {}{more}.", listed.join(", "))
        }
        None => format!("The choices are {}{more}.", listed.join(", ")),
    }
}
