//! How a preset's program is launched.

use countersign_contract::Preset;
use serde_json::Value;

use crate::clients::client_of;

/// What one launch is for.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// What the agent may do.
    pub access: Access<'a>,
    /// The model that the owner chose.
    pub model: Option<&'a str>,
    /// The owner's own arguments.
    pub args: &'a [String],
    /// The JSON Schema of the reply.
    pub schema: &'a Value,
    /// The absolute path of a folder outside the work, which holds the launch's files. The agent may read it.
    pub folder: &'a str,
    /// What the [enquiry](Invocation::enquiry) printed, if there was one.
    pub enquired: &'a str,
}

/// What an agent may do in the work folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access<'a> {
    /// Only read, whatever the user's own settings allow.
    Read,
    /// Edit files, and run the commands that start with one of these.
    Write(&'a [String]),
}

/// A launch of a program, which gets its prompt on standard input.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Invocation {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Variables to add to its environment.
    pub environment: Vec<(&'static str, String)>,
    /// The files to put in the request's folder first, each a name and its text.
    pub files: Vec<(&'static str, String)>,
    /// Whether it is told to give null for each field of the reply that it would leave out.
    pub fills_in_nulls: bool,
}

impl Invocation {
    /// The command that must be run first, if `preset` needs to know something of the user's settings.
    pub fn enquiry(preset: Preset, access: Access<'_>) -> Option<Vec<String>> {
        client_of(preset)?.enquiry(access)
    }

    /// How to launch `preset` for `request`, or why that cannot be done safely.
    pub fn of(preset: Preset, request: &Request<'_>) -> Result<Self, String> {
        let client =
            client_of(preset).ok_or_else(|| format!("`{preset}` is not a known preset"))?;
        let mut invocation = Self::default();
        invocation.add([preset.as_str()]);
        client.invoke(request, &mut invocation)?;
        if let Some(model) = request.model {
            invocation.add([format!("--model={model}")]);
        }
        match request.access {
            Access::Write(_) => invocation.add(request.args),
            // The executor also plans, and what its arguments allow is meant only for its work.
            Access::Read => invocation.add(without(request.args, client.flags_that_grant())),
        }
        Ok(invocation)
    }

    pub(crate) fn add(&mut self, words: impl IntoIterator<Item = impl AsRef<str>>) {
        self.command.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
    }

    /// Adds a file, and gives its path.
    pub(crate) fn add_file(
        &mut self,
        request: &Request<'_>,
        name: &'static str,
        text: String,
    ) -> String {
        self.files.push((name, text));
        format!("{}/{name}", request.folder)
    }
}

impl Request<'_> {
    /// Whether the owner's arguments have one of `flags`.
    pub(crate) fn has_any(&self, flags: &[&str]) -> bool {
        self.args.iter().any(|word| is_one_of(word, flags))
    }
}

/// Whether `word` is one of `flags`, alone or with its value attached.
fn is_one_of(word: &str, flags: &[&str]) -> bool {
    flags.iter().any(|flag| match word.strip_prefix(flag) {
        Some(rest) => rest.is_empty() || rest.starts_with('=') || !flag.starts_with("--"),
        None => false,
    })
}

/// `args` without `flags`, and without the values that follow each.
fn without<'a>(args: &'a [String], flags: &[&str]) -> Vec<&'a String> {
    let mut kept = Vec::new();
    let mut is_dropping = false;
    for word in args {
        if word.starts_with('-') {
            is_dropping = is_one_of(word, flags);
        }
        if !is_dropping {
            kept.push(word);
        }
    }
    kept
}
