//! Finds the JSON that ends an agent's output.

use std::ops::Range;

use countersign_contract::input::Document;
use countersign_contract::{ErrorCode, Limits, Refusal};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Directive;
use super::example::is_all_placeholders;
use super::prompt::EXAMPLE_LEAD;
use crate::safe::without_escapes;

const WHAT: &str = "the reply";
const END_WITH_IT: &str = "End your output with the whole reply as one JSON object, bare or in a fenced block, and put no other JSON after it.";

/// A stretch of the output that is JSON, or was meant to be.
enum Block {
    /// A valid object that stands by itself.
    Whole(Range<usize>),
    /// It starts like a JSON object, and is not one.
    Broken(Range<usize>),
    /// It is valid, but what is around it shows that it is part of something larger.
    Fragment,
}

impl Directive {
    /// Finds the JSON object that ends an agent's output, bare or fenced, with any prose or terminal
    /// escape codes around it.
    ///
    /// Only the last block counts. If that is broken, cut off, or the prompt's own example, the
    /// output is refused: an earlier block may be a draft that the agent went on to correct.
    pub fn extract_reply(&self, text: &str) -> Result<Value, Refusal> {
        let text = without_escapes(text);
        let refuse = |message: &str| Refusal::new(ErrorCode::InvalidInput, message, END_WITH_IT);
        let range = match last_block(&text) {
            None => return Err(refuse("the output holds no JSON object")),
            Some(Block::Fragment) => {
                return Err(refuse(
                    "the last JSON in the output is a list, or part of a broken object",
                ));
            }
            Some(Block::Whole(range) | Block::Broken(range)) => range,
        };
        let limits = self.limits();
        Limits::enforce(WHAT, range.len(), limits.input_bytes, "input_bytes")?;
        let value = Document::json(&text[range.clone()], WHAT, limits)
            .map_err(|refusal| match refusal.code {
                ErrorCode::InvalidInput => {
                    let mut broken = refuse("the last JSON in the output is broken or cut off");
                    broken.problems = refusal.problems;
                    broken
                }
                _ => refusal,
            })?
            .into_value();
        let after = text[range.end..].trim_end().to_ascii_lowercase();
        if after.trim_end_matches('`').trim_end().ends_with("```json") {
            return Err(refuse("the output is cut off at the start of a later JSON block"));
        }
        let before = text[..range.start].trim_end().trim_end_matches("```json").trim_end();
        if before.ends_with(EXAMPLE_LEAD) || is_all_placeholders(&value) {
            return Err(refuse(
                "the last JSON in the output is the prompt's example, not a reply of your own",
            ));
        }
        Ok(value)
    }
}

/// The last block in `text`. The search resumes after the end of each block, so it takes linear time.
fn last_block(text: &str) -> Option<Block> {
    let (mut at, mut last) = (0, None);
    while let Some(start) = text[at..].find('{').map(|offset| at + offset) {
        let before = &text[at..start];
        let begins_line = before.trim_end_matches([' ', '\t']).ends_with('\n')
            || (at == 0 && before.trim().is_empty());
        if !opens_object(&text[start + 1..], begins_line) {
            at = start + 1;
            continue;
        }
        let mut values =
            serde_json::Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
        last = Some(match values.next() {
            Some(Err(error)) => {
                at = start + broken_length(&text[start..], offset_of(&error, &text[start..]));
                Block::Broken(start..at)
            }
            _ => {
                at = start + values.byte_offset();
                if is_nested(before, &text[at..]) {
                    Block::Fragment
                } else {
                    Block::Whole(start..at)
                }
            }
        });
    }
    last
}

/// The byte of `text` at which the parser met `error`.
fn offset_of(error: &serde_json::Error, text: &str) -> usize {
    let earlier_lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    earlier_lines.map(str::len).sum::<usize>() + error.column()
}

/// Whether what follows a `{` reads as an attempt at JSON, rather than as prose or code.
fn opens_object(rest: &str, begins_line: bool) -> bool {
    let rest = rest.trim_start();
    let near = &rest[..rest.floor_char_boundary(120)];
    let is_key_end = |after: &str| after.trim_start().starts_with(':') || after.trim().is_empty();
    if near.is_empty() {
        // The output was cut off just after the brace.
        return true;
    }
    if let Some(key) = near.strip_prefix('"') {
        return begins_line || key.split_once('"').is_none_or(|(_, after)| is_key_end(after));
    }
    if near.starts_with(['\'', '“', '\\']) {
        // The key has the wrong kind of quote, or an escaped one.
        return begins_line || near.contains(':');
    }
    // What is left is a key with no quotes, an empty object, or one that starts with a comment.
    let after_word = near.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    begins_line && (after_word.starts_with(':') || near.starts_with(['}', '/']))
}

/// Whether the text around an object shows that it is an item or a field of something larger.
fn is_nested(before: &str, after: &str) -> bool {
    let after = after.trim_start();
    let goes_on =
        after.strip_prefix(',').is_some_and(|rest| rest.trim_start().starts_with(['{', '"']));
    goes_on || after.starts_with([']', '}']) || before.trim_end().ends_with('[')
}

/// How far a broken block reaches: to the end of the line that closes it or, past its `fault`, to a
/// fence, a blank line, or a line that starts a new object.
fn broken_length(text: &str, fault: usize) -> usize {
    let (mut length, mut depth) = (0, 0_isize);
    for line in text.split_inclusive('\n') {
        let starts_anew =
            line.starts_with('{') || line.trim().is_empty() || line.trim_start().starts_with("```");
        if length > 0 && length + line.len() > fault && (depth <= 0 || starts_anew) {
            break;
        }
        let (mut quoted, mut escaped) = (false, false);
        for byte in line.bytes() {
            match byte {
                b'"' if !escaped => quoted = !quoted,
                b'{' if !quoted => depth += 1,
                b'}' if !quoted => depth -= 1,
                _ => {}
            }
            escaped = byte == b'\\' && !escaped;
        }
        length += line.len();
    }
    length
}
