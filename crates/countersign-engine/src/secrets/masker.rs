//! Replacing secrets in text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use countersign_machine::CommandLine;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::names::{Named, is_plain_value, looks_generated};
use super::{MARKER, MARKER_START, commands, env_file, shapes};
use crate::host::CUT_NOTE_START;

/// Test runners shorten a long value to its two ends, so a piece this long is masked by itself.
const PIECE_BYTES: usize = 10;
/// A longer value is masked whole and line by line, but not in pieces.
const MOST_BYTES_IN_PIECES: usize = 1024;
/// How much of a word that a cut went through is dropped, since it may be part of a URL's token.
const CUT_WORD_BYTES: usize = 256;
const ESCAPED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Gathers the values that a [`Masker`] is to know.
#[derive(Clone, Default)]
pub struct SecretValues {
    /// Each form in which a secret may be printed, and the name of its variable, which may be empty.
    forms: BTreeMap<String, String>,
}

impl SecretValues {
    /// No values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a variable's value if its name is a secret's, and the password of any URL in it.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        self.add_named(name, Named::of(name), value);
    }

    /// Adds the secrets of a `.env` file. There, a value that looks generated is one under any name.
    pub fn add_env_file(&mut self, bytes: &[u8]) {
        for (name, value) in env_file::readings(bytes) {
            self.add_named(&name, Named::of(&name).max(Named::Doubtful), &value);
        }
    }

    /// Adds the secrets that are written in a command.
    pub fn add_command(&mut self, command: &CommandLine) {
        let text = commands::as_one_text(command);
        for place in shapes::in_command(&text) {
            self.add("", &text[place]);
        }
    }

    /// Adds a value that is known to be secret, unless it is too short or common to be one.
    pub fn add(&mut self, name: &str, value: &str) {
        let value = value.trim();
        if is_plain_value(value) {
            return;
        }
        let json = serde_json::Value::from(value).to_string();
        self.add_form(name, value);
        self.add_form(name, &json[1..json.len() - 1]);
        self.add_form(name, &utf8_percent_encode(value, ESCAPED_IN_URLS).to_string());
        self.add_form(name, &percent_decode_str(value).decode_utf8_lossy());
        for line in value.lines().map(str::trim) {
            if line.len() < 16 || !looks_generated(line) {
                continue;
            }
            self.add_form(name, line);
            if value.len() <= MOST_BYTES_IN_PIECES && !line.contains("://") {
                self.add_pieces(name, line);
            }
        }
    }

    fn add_named(&mut self, name: &str, named: Named, value: &str) {
        let in_urls = shapes::in_text(value);
        // The rest of a URL with a password says where a failure was, so it stays readable.
        if in_urls.is_empty() && named.holds_secret(value.trim()) {
            self.add(name, value);
        }
        for place in in_urls {
            self.add(name, &value[place]);
        }
    }

    fn add_pieces(&mut self, name: &str, line: &str) {
        for start in 0..line.len() {
            // A piece such as `production` or `0000000000` may stand anywhere.
            if let Some(piece) = line.get(start..start + PIECE_BYTES)
                && piece.bytes().any(|byte| byte.is_ascii_alphabetic())
                && piece.bytes().skip(1).any(|it| it.is_ascii_digit() || it.is_ascii_uppercase())
            {
                self.add_form(name, piece);
            }
        }
    }

    fn add_form(&mut self, name: &str, form: &str) {
        if !is_plain_value(form) {
            self.forms.entry(form.to_owned()).or_insert_with(|| name.to_owned());
        }
    }
}

impl fmt::Debug for SecretValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretValues").finish_non_exhaustive()
    }
}

/// Replaces secrets in text with `[masked]`, or with `[masked:NAME]` where a variable holds them.
///
/// The default one knows no value, and masks only what is secret by its place, as a URL's password is.
#[derive(Clone, Default)]
pub struct Masker {
    /// The forms and names of [`SecretValues`], in the order of the searcher's patterns.
    forms: Vec<(String, String)>,
    searcher: Option<AhoCorasick>,
}

impl Masker {
    /// A masker that also knows `values`.
    pub fn new(values: SecretValues) -> Self {
        let forms: Vec<_> = values.forms.into_iter().collect();
        if forms.is_empty() {
            return Self::default();
        }
        // This kind is the quickest to build, and fails only on gigabytes of patterns.
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA));
        Self { searcher: builder.build(forms.iter().map(|(form, _)| form)).ok(), forms }
    }

    /// `text` without its secrets. Mask a text before you shorten it.
    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut places = self.places_of_values(text);
        places.extend(shapes::in_text(text).into_iter().map(|place| (place, "")));
        replace(text, places)
    }

    /// `text` without the known values. A URL with another password, such as an example's, stays.
    pub(crate) fn mask_known_values<'t>(&self, text: &'t str) -> Cow<'t, str> {
        replace(text, self.places_of_values(text))
    }

    /// What a launcher has kept of some output, without the parts of secrets on either side of its cut.
    pub(crate) fn trim_at_cuts(&self, output: &str) -> String {
        let mut trimmed = String::new();
        let mut rest = output;
        while let Some((head, after)) = rest.split_once(CUT_NOTE_START) {
            let (note, tail) = after.split_once('\n').unwrap_or((after, ""));
            trimmed.push_str(&head[..self.safe_end(head)]);
            trimmed.extend([CUT_NOTE_START, note, "\n"]);
            rest = &tail[self.safe_start(tail)..];
        }
        trimmed + rest
    }

    /// Where `head` must end so that it ends in no part of a secret.
    fn safe_end(&self, head: &str) -> usize {
        // A character that the cut went through has been replaced.
        let head = head.trim_end_matches(char::REPLACEMENT_CHARACTER);
        let last_word = head.rsplit(char::is_whitespace).next().unwrap_or_default();
        let mut dropped = last_word.len().min(CUT_WORD_BYTES).min(head.len() / 2);
        if let Some(url) = last_word.rfind("://") {
            dropped = dropped.max(last_word.len() - url);
        }
        for (form, _) in &self.forms {
            let ends_head = |length: &usize| head.as_bytes().ends_with(&form.as_bytes()[..*length]);
            dropped = (dropped + 1..=form.len()).rfind(ends_head).unwrap_or(dropped);
        }
        // Dropping that much must not cut another secret in two.
        let mut end = head.floor_char_boundary(head.len() - dropped);
        for (place, _) in self.places_of_values(head).iter().rev() {
            if place.contains(&end) {
                end = place.start;
            }
        }
        end
    }

    /// Where `tail` must start so that it starts with no part of a secret.
    fn safe_start(&self, tail: &str) -> usize {
        let whole = tail.trim_start_matches(char::REPLACEMENT_CHARACTER);
        let first_word = whole.split(char::is_whitespace).next().unwrap_or_default();
        let mut dropped = first_word.len().min(CUT_WORD_BYTES).min(whole.len() / 2);
        if let Some(password_end) = first_word.find('@') {
            dropped = dropped.max(password_end);
        }
        for (form, _) in &self.forms {
            let form = form.as_bytes();
            let starts_tail =
                |length: &usize| whole.as_bytes().starts_with(&form[form.len() - length..]);
            dropped = (dropped + 1..=form.len()).rfind(starts_tail).unwrap_or(dropped);
        }
        let mut start = whole.ceil_char_boundary(dropped);
        for (place, _) in self.places_of_values(whole) {
            if place.contains(&start) {
                start = place.end;
            }
        }
        tail.len() - whole.len() + start
    }

    /// The places of known values, in the order of their ends. They may overlap.
    fn places_of_values(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let Some(searcher) = &self.searcher else { return Vec::new() };
        let mut places = Vec::new();
        for found in searcher.find_overlapping_iter(text) {
            let (form, name) = &self.forms[found.pattern().as_usize()];
            if !may_be_a_word(form) || stands_alone(text, found.range()) {
                places.push((found.range(), name.as_str()));
            }
        }
        places
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

/// A password such as `shop` or `123456` may also be part of a path, a name or a number.
fn may_be_a_word(value: &str) -> bool {
    let is_letters = value.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte));
    let is_digits = value.bytes().all(|byte| byte.is_ascii_digit());
    value.len() < 6 || (value.len() < 12 && (is_letters || is_digits))
}

fn stands_alone(text: &str, place: Range<usize>) -> bool {
    let joins = |letter: char| letter.is_alphanumeric() || "_-/".contains(letter);
    let (before, after) = (&text[..place.start], &text[place.end..]);
    let before = before.strip_suffix('.').unwrap_or(before);
    let after = after.strip_prefix('.').unwrap_or(after);
    !before.ends_with(joins) && !after.starts_with(joins)
}

/// `text` with one marker for each run of places that overlap.
fn replace<'t>(text: &'t str, mut places: Vec<(Range<usize>, &str)>) -> Cow<'t, str> {
    if places.is_empty() {
        return Cow::Borrowed(text);
    }
    places.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
    let mut masked = String::new();
    let mut done = 0;
    for (place, name) in places {
        if place.start >= done {
            masked.push_str(&text[done..place.start]);
            match name {
                "" => masked.push_str(MARKER),
                name => masked.extend([MARKER_START, ":", name, "]"]),
            }
        }
        done = done.max(place.end);
    }
    Cow::Owned(masked + &text[done..])
}
