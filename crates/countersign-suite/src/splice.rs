//! Joining the test-related parts of one version of a file with the rest of another.

use std::collections::{HashMap, HashSet};

use countersign_contract::extension;

use crate::files::speaks_of_tests;

/// A stretch of a file. A file's parts, in order, add up to its text.
#[derive(Debug, Clone)]
pub(crate) struct Part<'a> {
    /// The block that it lies in, which is empty at the top. A block's opening lies in that block.
    pub scope: String,
    /// What identifies it in another version of the file.
    pub key: String,
    pub text: &'a str,
    pub is_test: bool,
}

impl<'a> Part<'a> {
    pub fn new(scope: &str, key: &str, text: &'a str, is_test: bool) -> Self {
        Self { scope: scope.to_owned(), key: key.trim().to_owned(), text, is_test }
    }
}

/// The parts of `code` that are not for tests, with the test parts of `tests`, or `None` if that is what
/// `code` already has. Each test part follows the nearest part before it that both versions share.
pub(crate) fn merge(code: &[Part], tests: &[Part]) -> Option<String> {
    let code_ids = identify(code);
    let shared: HashSet<_> = code_ids.iter().collect();
    let mut anchors = HashMap::from([("", None)]);
    let mut insertions: HashMap<_, String> = HashMap::new();
    let mut wanted = Vec::new();
    for (part, id) in tests.iter().zip(identify(tests)) {
        if !part.is_test {
            if shared.contains(&id) {
                anchors.insert(&*part.scope, id);
            }
        } else if let Some(anchor) = anchors.get(&*part.scope) {
            insertions.entry(*anchor).or_default().push_str(part.text);
            wanted.push((&part.scope, part.text.trim()));
        }
    }
    let present =
        code.iter().filter(|part| part.is_test).map(|part| (&part.scope, part.text.trim()));
    let has_text = |(_, text): &(&String, &str)| !text.is_empty();
    if present.filter(has_text).eq(wanted.into_iter().filter(has_text)) {
        return None;
    }
    let mut merged = insertions.remove(&None).unwrap_or_default();
    for (part, id) in code.iter().zip(&code_ids) {
        if !part.is_test {
            merged.push_str(part.text);
            merged.push_str(insertions.get(id).map_or("", String::as_str));
        }
    }
    Some(merged)
}

/// A test program may be built from the product's own C sources, and must then follow their list. So
/// this gives a test part of `tests` the text that it has in `code`, if they differ only in those.
pub(crate) fn follow_source_lists<'a>(code: &[Part<'a>], tests: &mut [Part<'a>]) {
    let other_words = |text: &'a str| -> Vec<&'a str> {
        let words = text.split([' ', '\t', '\n', '(', ')', '\\']);
        words
            .filter(|word| !word.is_empty() && (!is_c_source(word) || speaks_of_tests(word)))
            .collect()
    };
    let own = code.iter().filter(|part| part.is_test);
    let own: HashMap<_, _> = own.map(|part| (other_words(part.text), part.text)).collect();
    for part in tests
        .iter_mut()
        .filter(|part| part.is_test && part.text.split([' ', '\n', ')']).any(is_c_source))
    {
        part.text = own.get(&other_words(part.text)).copied().unwrap_or(part.text);
    }
}

pub(crate) fn is_c_source(word: &str) -> bool {
    ["c", "cc", "cpp", "cxx", "h", "hpp", "o", "a"].contains(&extension(word))
}

/// For each part that is not for tests: its scope, its key, and how many before it had both.
fn identify<'a>(parts: &'a [Part]) -> Vec<Option<(&'a str, &'a str, usize)>> {
    let mut seen: HashMap<(&str, &str), usize> = HashMap::new();
    let mut ids = Vec::new();
    for part in parts {
        if part.is_test {
            ids.push(None);
        } else {
            let count = seen.entry((&part.scope, &part.key)).or_default();
            ids.push(Some((&*part.scope, &*part.key, *count)));
            *count += 1;
        }
    }
    ids
}

/// Merges two versions of a file that is read by lines, so that every part ends with a line break.
pub(crate) fn merge_lines(
    code: &str,
    tests: &str,
    split: impl for<'a> Fn(&'a str) -> Vec<Part<'a>>,
) -> Option<String> {
    let (code, tests) = (format!("{}\n", code.trim_end()), format!("{}\n", tests.trim_end()));
    let (own, mut other) = (split(&code), split(&tests));
    follow_source_lists(&own, &mut other);
    merge(&own, &other)
}

/// Cuts `text` into runs of lines. A run goes on while its brackets are open.
/// `opens_scope` may name lines that stand alone although they open a bracket.
pub(crate) fn statements<'a>(
    text: &'a str,
    comment: &str,
    opens_scope: impl Fn(&str) -> bool,
) -> Vec<&'a str> {
    let (mut statements, mut start, mut end, mut depth) = (Vec::new(), 0, 0, 0_usize);
    for line in text.split_inclusive('\n') {
        end += line.len();
        if depth > 0 || !opens_scope(line) {
            let mut quote = None;
            let mut letters = line.char_indices();
            while let Some((at, letter)) = letters.next() {
                match (quote, letter) {
                    (_, '\\') => drop(letters.next()),
                    (Some(open), _) if letter == open => quote = None,
                    (Some(_), _) => {}
                    (None, '"' | '\'') => quote = Some(letter),
                    (None, '(' | '{' | '[') => depth += 1,
                    (None, ')' | '}' | ']') => depth = depth.saturating_sub(1),
                    (None, _) if line[at..].starts_with(comment) => break,
                    (None, _) => {}
                }
            }
        }
        if depth == 0 || end == text.len() {
            statements.push(&text[start..end]);
            start = end;
        }
    }
    statements
}

/// Gives `code` the values that `tests` has at each of the dotted `keys`, and says whether any changed.
pub(crate) fn copy_toml_keys(code: &mut toml::Table, tests: &toml::Table, keys: &[&str]) -> bool {
    let mut has_changed = false;
    for key in keys {
        let Some((first, rest)) = key.split_once('.') else {
            has_changed |= code.get(*key) != tests.get(*key);
            match tests.get(*key) {
                Some(value) => code.insert((*key).to_owned(), value.clone()),
                None => code.remove(*key),
            };
            continue;
        };
        let inner = |table: &toml::Table| table.get(first).and_then(|it| it.as_table()).cloned();
        let mut table = inner(code).unwrap_or_default();
        if copy_toml_keys(&mut table, &inner(tests).unwrap_or_default(), &[rest]) {
            code.insert(first.to_owned(), table.into());
            has_changed = true;
        }
    }
    has_changed
}
