//! What the reader of each format hands on: the file's items, before they are selected and ordered.

use std::fmt;
use std::rc::Rc;

use countersign_contract::{Problem, Step, StepId};

use crate::notes::Notes;

/// What a reader found, in the order in which the file wants it done.
#[derive(Default)]
pub(crate) struct Draft {
    pub title: Option<String>,
    /// The text that belongs to no item in particular.
    pub background: Option<String>,
    pub items: Vec<Item>,
    /// Whether the items come from a tracker, which has other items elsewhere. A dependency on
    /// an unknown item is then no fault.
    pub is_from_tracker: bool,
    pub notes: Notes,
}

pub(crate) struct Item {
    /// Its id, which may be empty or unusable, and its dependencies are as the file wrote them.
    /// Its context is only its own text.
    pub step: Step,
    pub origin: Origin,
    pub ticked: bool,
    /// The status that keeps it out of the plan, unless the caller names it.
    pub shelved: Option<String>,
    /// The headings that it stands under.
    pub section: Option<Rc<str>>,
    /// The texts that it has in common with other items, outermost first.
    pub shared: Vec<Rc<str>>,
    /// The id of the tracker's item that it is a part of.
    pub parent: Option<String>,
    /// Dependencies that follow from parents and children, and that the file does not state.
    pub implied: Vec<StepId>,
    /// Whether it is marked to run in parallel with its neighbours.
    pub is_parallel: bool,
    /// The file marks it as optional.
    pub is_optional: bool,
}

impl Item {
    pub fn new(step: Step, origin: Origin) -> Self {
        Self {
            step,
            origin,
            ticked: false,
            shelved: None,
            section: None,
            shared: Vec::new(),
            parent: None,
            implied: Vec::new(),
            is_parallel: false,
            is_optional: false,
        }
    }
}

/// Where an item stands in its file.
pub(crate) struct Origin {
    place: String,
    line: Option<usize>,
}

impl Origin {
    pub fn line(line: usize) -> Self {
        Self { place: String::new(), line: Some(line) }
    }

    /// A path in a document, such as `tasks[2]`, or the name of a file.
    pub fn place(place: impl Into<String>) -> Self {
        Self { place: place.into(), line: None }
    }

    pub fn problem(&self, message: impl Into<String>, hint: impl Into<String>) -> Problem {
        let problem = Problem::new(&self.place, message, hint);
        match self.line {
            Some(line) => problem.on_line(line),
            None => problem,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}"),
            None => f.write_str(&self.place),
        }
    }
}

/// The parts that are not blank, as paragraphs. A part keeps its indent, since it may be code.
pub(crate) fn paragraphs(parts: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let mut text = String::new();
    for part in parts {
        let part = part.as_ref().trim_end().trim_start_matches('\n');
        if !part.is_empty() && !text.is_empty() {
            text.push_str("\n\n");
        }
        text.push_str(part);
    }
    if text.is_empty() { None } else { Some(text) }
}

/// `text` under a label, or nothing if there is no text.
pub(crate) fn labelled(label: &str, text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else if text.contains('\n') {
        format!("{label}:\n{text}")
    } else {
        format!("{label}: {text}")
    }
}
