//! Splicing the doctests in Python's source files.

use std::collections::HashMap;
use std::ops::Range;

/// Definitions that lie deeper share their parent's name, which keeps names short.
const MOST_DEPTH: usize = 16;

/// Gives each docstring of `code` the text that it has in `tests`, where the examples differ.
pub fn splice(code: &str, tests: &str) -> Option<String> {
    let mut others: HashMap<String, Vec<&str>> = HashMap::new();
    for (name, range) in docstrings(tests).into_iter().rev() {
        others.entry(name).or_default().push(&tests[range]);
    }
    let (mut spliced, mut done) = (String::new(), 0);
    for (name, range) in docstrings(code) {
        // A docstring with no counterpart stays, since its definition may have moved here.
        if let Some(other) = others.get_mut(&name).and_then(Vec::pop)
            && examples(other) != examples(&code[range.clone()])
        {
            spliced.extend([&code[done..range.start], other]);
            done = range.end;
        }
    }
    if done == 0 { None } else { Some(spliced + &code[done..]) }
}

/// The lines of each example, which runs from a prompt to a blank line.
fn examples(docstring: &str) -> Vec<&str> {
    let (mut lines, mut is_inside) = (Vec::new(), false);
    for line in docstring.lines().map(str::trim) {
        is_inside = !line.is_empty() && (is_inside || line.contains(">>>"));
        if is_inside {
            lines.push(line);
        }
    }
    lines
}

/// Each string in triple quotes that begins a line, by the dotted name of the definition that it is in.
fn docstrings(text: &str) -> Vec<(String, Range<usize>)> {
    let mut found = Vec::new();
    let mut definitions: Vec<(usize, &str)> = Vec::new();
    let mut at = 0;
    while let Some(line) = text[at..].split_inclusive('\n').next() {
        let code = line.trim_start();
        let indent = line.len() - code.len();
        let defined =
            ["def ", "async def ", "class "].iter().find_map(|keyword| code.strip_prefix(keyword));
        if let Some(rest) = defined {
            definitions.retain(|(outer, _)| *outer < indent);
            definitions.truncate(MOST_DEPTH);
            let name = rest.split(['(', ':', '[']).next().unwrap_or_default();
            definitions.push((indent, &name[..name.floor_char_boundary(100)]));
        }
        let openings =
            ["\"\"\"", "'''"].into_iter().filter_map(|quotes| Some((code.find(quotes)?, quotes)));
        let Some((opening, quotes)) =
            openings.min().filter(|(opening, _)| !code[..*opening].contains('#'))
        else {
            at += line.len();
            continue;
        };
        let content = at + indent + opening + quotes.len();
        let Some(length) = text[content..].find(quotes) else { break };
        let end = content + length + quotes.len();
        if ["", "r", "u"].contains(&&code[..opening]) {
            let names: Vec<&str> = definitions.iter().map(|(_, name)| *name).collect();
            found.push((names.join("."), at + indent..end));
        }
        at = text[end..].find('\n').map_or(text.len(), |rest| end + rest + 1);
    }
    found
}
