//! Finding secrets by where they stand, with no knowledge of any value.

use std::ops::Range;

use super::MARKER_START;
use super::names::{Named, is_plain_value, looks_generated};

/// An option that starts with one of these is a switch, so the next word is not its value.
const SWITCHES: [&str; 7] =
    ["--ask-", "--no-", "--require-", "--skip-", "--use-", "--with-", "--without-"];

/// What stands before a token in an `Authorization` header.
const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", ": token "];

/// The places in `text` of the passwords and tokens in URLs and `Authorization` headers.
pub(super) fn in_text(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    // Most text has neither, which `contains` tells far sooner than a search for every place.
    if !text.contains("://") && !SCHEMES.iter().any(|scheme| text.contains(scheme)) {
        return found;
    }
    let mut starts = text.match_indices("://").map(|(at, _)| at + "://".len()).peekable();
    while let Some(start) = starts.next() {
        let limit = starts.peek().copied().unwrap_or(text.len());
        let url = start..start + length_until(&text[start..limit], ends_url);
        add_user_and_password(text, url.clone(), &mut found);
        add_parameters(text, url, &mut found);
    }
    for scheme in SCHEMES {
        for (at, _) in text.match_indices(scheme) {
            let start = at + scheme.len();
            let token = start..start + length_until(&text[start..], ends_word);
            if looks_generated(&text[token.clone()]) {
                found.push(token);
            }
        }
    }
    found.retain(|place| !stands_for_a_value(&text[place.clone()]));
    found
}

/// Like [`in_text`], and also the values of variables, options and headers with secret names. In other
/// text those would garble source code, such as `login(token=self.token)`.
pub(super) fn in_command(command: &str) -> Vec<Range<usize>> {
    let mut found = in_text(command);
    let mut read_up_to = 0;
    for (at, separator) in command.match_indices(['=', ':', ' ', '\0']) {
        if at < read_up_to {
            continue;
        }
        let before = &command[..at];
        let name = &before[before.trim_end_matches(is_name_letter).len()..];
        let mut start = at + 1;
        let is_option = name.starts_with("--") && !SWITCHES.iter().any(|it| name.starts_with(it));
        let is_user = name == "-u" || name == "--user";
        let takes_value = match separator {
            "=" => true,
            ":" => name.contains('-') && command[start..].starts_with(' '),
            _ => (is_option || is_user) && !command[start..].starts_with('-'),
        };
        let named = Named::of(name);
        if !takes_value || (named == Named::Plain && !is_user) {
            continue;
        }
        if separator == ":" {
            start += 1;
        }
        let place = value_at(command, start);
        let value = &command[place.clone()];
        // A short value may hold another, as in `--auth=password=x`. A long one is read only once.
        if value.len() > 256 {
            read_up_to = place.end;
        }
        if is_user {
            if let Some((user, password)) = value.split_once(':')
                && !is_plain_value(password)
            {
                found.push(place.start + user.len() + 1..place.end);
            }
        } else if named.holds_secret(value) && value != "Bearer" && value != "Basic" {
            found.push(place);
        }
    }
    found.retain(|place| !stands_for_a_value(&command[place.clone()]));
    found
}

/// The place of the word at `start`, or of what is between its quotes.
fn value_at(command: &str, start: usize) -> Range<usize> {
    let rest = &command[start..];
    for quote in ['\'', '"'] {
        if let Some((quoted, _)) = rest.strip_prefix(quote).and_then(|it| it.split_once(quote)) {
            return start + 1..start + 1 + quoted.len();
        }
    }
    start..start + length_until(rest, ends_word)
}

fn add_user_and_password(text: &str, url: Range<usize>, found: &mut Vec<Range<usize>>) {
    let rest = &text[url.clone()];
    let authority = &rest[..length_until(rest, |letter| "/?#".contains(letter))];
    // People leave `/` and `#` in a password as they are. A port or an IPv6 address is no password.
    let has_cut_password = authority.split_once(':').is_some_and(|(user, after)| {
        let is_port = after.starts_with(|letter: char| letter.is_ascii_digit())
            && !after.contains(char::is_alphabetic);
        !user.starts_with('[') && !after.is_empty() && !is_port
    });
    let end = match authority.rfind('@') {
        None if has_cut_password => rest.find('@'),
        end => end,
    };
    let Some(end) = end else { return };
    let user = rest[..end].split(':').next().unwrap_or_default();
    if user.len() >= 16 && looks_generated(user) {
        found.push(url.start..url.start + user.len());
    }
    if user.len() < end {
        found.push(url.start + user.len() + 1..url.start + end);
    }
}

fn add_parameters(text: &str, url: Range<usize>, found: &mut Vec<Range<usize>>) {
    let mut parts = text[url.clone()].split(['?', '&', ';', '#']);
    let mut start = url.start + parts.next().unwrap_or_default().len() + 1;
    for part in parts {
        if let Some((name, value)) = part.split_once('=') {
            let value = value.trim_end_matches([')', ',', '.']);
            if Named::of(name).holds_secret(value) {
                let value_start = start + name.len() + 1;
                found.push(value_start..value_start + value.len());
            }
        }
        start += part.len() + 1;
    }
}

/// Whether `text` only refers to a value, as `$TOKEN` and `{password}` do, or is masked already.
fn stands_for_a_value(text: &str) -> bool {
    let is_variable = text.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.chars().all(|it| it.is_alphanumeric() || it == '_')
    });
    is_variable
        || text.starts_with('`')
        || text.starts_with(MARKER_START)
        || (text.starts_with('{') && text.ends_with('}'))
        || text.chars().all(|letter| letter == '*' || letter == '…')
}

fn length_until(text: &str, is_end: impl Fn(char) -> bool) -> usize {
    text.find(is_end).unwrap_or(text.len())
}

fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '-'
}

fn ends_url(letter: char) -> bool {
    letter.is_whitespace() || letter.is_control() || "\"'`<>\\".contains(letter)
}

fn ends_word(letter: char) -> bool {
    ends_url(letter) || ";&|()".contains(letter)
}
