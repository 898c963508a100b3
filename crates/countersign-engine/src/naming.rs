//! Names for new runs and claims.

use countersign_contract::{RunId, Timestamp};

pub(crate) fn random_suffix() -> String {
    format!("{:08x}", uuid::Uuid::new_v4().as_fields().0)
}

/// `<task-name>-<YYYYMMDD>-<HHMM>`, from the first of `titles` that has a word in it, in any script.
pub(crate) fn name_for<'a>(titles: impl Iterator<Item = &'a str>, now: Timestamp) -> String {
    const MOST_CHARS: usize = 32;
    // The marks that join a letter in Indic, Thai and decomposed Latin text, but are not letters themselves.
    let is_mark = |c: char| matches!(c, '\u{300}'..='\u{36f}' | '\u{900}'..='\u{963}' | '\u{966}'..='\u{e4e}' | '\u{3099}' | '\u{309a}');
    let slug = |title: &str| {
        let mut name = String::new();
        for word in title
            .split(|c: char| !c.is_alphanumeric() && !is_mark(c))
            .filter(|word| !word.is_empty())
        {
            let word: String = word.chars().flat_map(char::to_lowercase).take(MOST_CHARS).collect();
            if !name.is_empty() && name.chars().count() + word.chars().count() >= MOST_CHARS {
                break;
            }
            name.extend([&word, "-"]);
        }
        Some(name).filter(|name| !name.is_empty() && format!("{name}0").parse::<RunId>().is_ok())
    };
    format!(
        "{}{}",
        titles.filter_map(slug).next().as_deref().unwrap_or("run-"),
        now.to_minute_stamp()
    )
}
