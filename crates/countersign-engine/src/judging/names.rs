//! Finding a test in source text, by the name that its runner gives it.

/// The identifiers and other words of `text`.
pub(crate) fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |letter: char| !letter.is_alphanumeric() && letter != '_';
    text.split(is_gap).filter(|word| !word.is_empty())
}

/// The words of a test's name that stand where it is defined: not its modules, groups or parameters.
pub(crate) fn name_in_source(name: &str) -> impl Iterator<Item = &str> {
    let name = name.split(['[', '/', '(']).next().unwrap_or_default();
    words_of(name.rsplit("::").next().unwrap_or_default())
}
