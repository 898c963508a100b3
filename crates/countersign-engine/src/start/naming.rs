//! Names for new runs and claims.

use countersign_contract::{RunId, Timestamp};

const MOST_CHARS: usize = 32;

pub(crate) fn random_suffix() -> String {
    format!("{:08x}", uuid::Uuid::new_v4().as_fields().0)
}

/// `<task-name>-<YYYYMMDD>-<HHMM>`, from the first of `titles` that has a word in it, in any script.
pub(super) fn name_for<'a>(titles: impl Iterator<Item = &'a str>, now: Timestamp) -> String {
    let minute = now.to_minute_stamp();
    for title in titles {
        let words = first_words(title);
        if !words.is_empty() && format!("{words}0").parse::<RunId>().is_ok() {
            return format!("{words}{minute}");
        }
    }
    format!("run-{minute}")
}

/// As many words of `title` as fit, in lower case, each followed by a hyphen.
fn first_words(title: &str) -> String {
    let mut name = String::new();
    for word in title.split(|c: char| !is_in_word(c)).filter(|word| !word.is_empty()) {
        let word: String = word.chars().flat_map(char::to_lowercase).take(MOST_CHARS).collect();
        if !name.is_empty() && name.chars().count() + word.chars().count() >= MOST_CHARS {
            break;
        }
        name.extend([&word, "-"]);
    }
    name
}

fn is_in_word(c: char) -> bool {
    // These signs join a letter in Indic, Thai, Japanese and decomposed Latin text, but are not letters.
    let joins_a_letter = matches!(
        c,
        '\u{300}'..='\u{36f}' | '\u{900}'..='\u{963}' | '\u{966}'..='\u{e4e}' | '\u{3099}' | '\u{309a}'
    );
    c.is_alphanumeric() || joins_a_letter
}
