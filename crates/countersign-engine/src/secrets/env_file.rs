//! The values of a `.env` file.

use countersign_contract::input::decode_leniently;

/// Stands for `$` while `dotenvy` reads, since a few lines of substitutions can fill the memory.
const DOLLAR: &str = "\u{e000}";

/// Each name in the file, with each value that a program may take it to have.
///
/// Loaders differ on quotes, comments and `$`, and `dotenvy` refuses lines that others take, such as
/// an unquoted value with spaces. So each line also counts as it is written.
pub(super) fn readings(bytes: &[u8]) -> Vec<(String, String)> {
    let text = decode_leniently(bytes);
    let without_dollars = text.replace("\\$", DOLLAR).replace('$', DOLLAR);
    let mut values = Vec::new();
    for (name, value) in dotenvy::from_read_iter(without_dollars.as_bytes()).flatten() {
        values.push((name, value.replace(DOLLAR, "$")));
    }
    for line in text.lines() {
        let Some((name, value)) = line.split_once(['=', ':']) else { continue };
        let name = name.trim().trim_start_matches("export ").trim_start();
        if !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.-".contains(letter)) {
            continue;
        }
        let value = value.trim();
        let written = match value.chars().next() {
            Some(quote @ ('"' | '\'' | '`')) => value[1..].split(quote).next(),
            Some('#') => None,
            _ => value.split(" #").next(),
        };
        if let Some(written) = written {
            values.push((name.to_owned(), written.trim().to_owned()));
        }
    }
    // What such a value refers to has a line or a variable of its own.
    values.retain(|(_, value)| !value.starts_with("${"));
    values
}
