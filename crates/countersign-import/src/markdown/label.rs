//! The id that an item's text starts with, and the ids that it says it depends on.

use std::collections::{HashMap, HashSet};

use crate::ids::key;

/// The numbering scheme that an id belongs to: `t` for `T012`, `.` for `1.2`, and the empty text for
/// `3`. It is `None` if `word` cannot be an id.
pub(super) fn family(word: &str) -> Option<String> {
    let (prefix, number) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
    let letters = prefix.strip_suffix(['-', '_']).unwrap_or(prefix);
    let is_dotted = number.contains('.');
    let can_have_letter = is_dotted || !prefix.is_empty();
    let number =
        number.strip_suffix(|c: char| can_have_letter && c.is_ascii_lowercase()).unwrap_or(number);
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    let is_id = word.len() <= 40
        && number.split('.').all(is_number)
        && letters.chars().all(char::is_alphabetic)
        && letters.is_empty() == prefix.is_empty();
    if !is_id {
        return None;
    }
    if prefix.is_empty() && is_dotted { Some(".".to_owned()) } else { Some(key(prefix)) }
}

/// A first word that may be an id.
struct Candidate<'a> {
    id: &'a str,
    family: String,
    /// Punctuation sets it apart from the text, as in `3.`, `T1:` and `**T1**`.
    is_set_apart: bool,
    rest: String,
}

impl<'a> Candidate<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let unbold = text.trim_start_matches('*');
        let stars = &text[..text.len() - unbold.len()];
        let named = ["Task ", "Step ", "Phase "].iter().find_map(|word| unbold.strip_prefix(word));
        let (word, rest) = named.unwrap_or(unbold).split_once(char::is_whitespace)?;
        let id = word.trim_start_matches(['[', '(', '#']);
        let id = id.trim_end_matches(['*', ']', ')', '.', ':']);
        let rest = rest.trim_start();
        let after_dash = ["- ", "– ", "— "].iter().find_map(|dash| rest.strip_prefix(dash));
        let is_set_apart = !word.ends_with(id) || after_dash.is_some();
        // Emphasis that runs on into the text is opened again there.
        let stars = if word.contains('*') { "" } else { stars };
        let rest = format!("{stars}{}", after_dash.unwrap_or(rest).trim_start());
        Some(Self { id, family: family(id)?, is_set_apart, rest })
    }

    /// Whether a sentence starts after it, which is not so in `1.5 seconds` or `2.5 GB`.
    fn precedes_sentence(&self) -> bool {
        let word = self.rest.split_whitespace().next().unwrap_or_default();
        !word.starts_with(char::is_lowercase) && !word.chars().all(char::is_uppercase)
    }
}

/// Splits each text into its id, which may be empty, and the rest. Where a word alone does not
/// show whether it is an id, the other items do.
pub(super) fn split_ids(texts: &[&str]) -> Vec<(String, String)> {
    let candidates: Vec<_> = texts.iter().map(|text| Candidate::of(text)).collect();
    let mut families: HashMap<&str, Vec<&str>> = HashMap::new();
    for candidate in candidates.iter().flatten() {
        families.entry(&candidate.family).or_default().push(candidate.id);
    }
    let distinct_ids: HashMap<&str, usize> = families
        .iter()
        .map(|(family, ids)| (*family, HashSet::<&&str>::from_iter(ids).len()))
        .collect();
    let numbers_count_up = families.get("").is_some_and(|numbers| {
        (numbers.len() > 1 || families.contains_key("."))
            && numbers.iter().zip(1..).all(|(number, place)| number.parse() == Ok(place))
    });
    let is_id = |candidate: &Candidate<'_>| {
        if candidate.is_set_apart {
            return true;
        }
        let family = candidate.family.as_str();
        let has_several_ids = distinct_ids[family] > 1;
        let starts_most_items = has_several_ids && families[family].len() * 2 >= texts.len();
        match family {
            "" => numbers_count_up,
            "." => starts_most_items || candidate.precedes_sentence(),
            "t" | "t-" | "task" | "task-" => true,
            _ => {
                // A tracker's key, such as `APP-12`, as against a word such as `IPv6`.
                let is_key = has_several_ids || family.ends_with('-');
                starts_most_items || (is_key && candidate.precedes_sentence())
            }
        }
    };
    let mut split = Vec::with_capacity(texts.len());
    for (candidate, text) in candidates.iter().zip(texts) {
        split.push(match candidate {
            Some(candidate) if is_id(candidate) => {
                (candidate.id.to_owned(), candidate.rest.clone())
            }
            _ => (String::new(), text.to_string()),
        });
    }
    split
}

/// spec-kit's `[P]` and `[US1]`.
#[derive(Default)]
pub(super) struct Labels {
    pub(super) is_parallel: bool,
    /// What they mean, in sentences.
    pub(super) meanings: Vec<String>,
}

/// Takes the labels off the front of `text`.
pub(super) fn split_labels(mut text: &str) -> (Labels, &str) {
    let mut labels = Labels::default();
    while let Some((label, rest)) = text.strip_prefix('[').and_then(|text| text.split_once(']')) {
        let is_link = rest.starts_with('(');
        if is_link || rest.trim().is_empty() {
            break;
        }
        if label == "P" {
            labels.is_parallel = true;
            labels.meanings.push("It can be done in parallel with others.".to_owned());
        } else if family(label).as_deref() == Some("us") {
            labels.meanings.push(format!("User story: {label}."));
        } else {
            break;
        }
        text = rest.trim_start();
    }
    (labels, text)
}

/// Reads `(depends on T012, T014-T016)`.
pub(super) struct Dependencies<'a> {
    ids: &'a [&'a str],
    positions: HashMap<String, usize>,
    /// How many items have each id.
    uses: HashMap<String, usize>,
    families: HashSet<String>,
    /// How many more ids the ranges may stand for, since a short text can name very many.
    allowance: usize,
}

impl<'a> Dependencies<'a> {
    pub(super) fn among(ids: &'a [&'a str]) -> Self {
        let families = ids.iter().filter_map(|id| family(id)).chain(["t".to_owned()]).collect();
        let mut uses = HashMap::new();
        for id in ids {
            *uses.entry(key(id)).or_default() += 1;
        }
        Self {
            ids,
            uses,
            positions: ids.iter().map(key).zip(0..).collect(),
            families,
            allowance: 200_000,
        }
    }

    /// The ids that `text` depends on, and whether every dependency that it names could be read as ids.
    pub(super) fn read(&mut self, text: &str) -> (Vec<String>, bool) {
        const OPENING: &str = "depends on";
        let (mut needed, mut is_whole) = (Vec::new(), true);
        for aside in text.split('(').skip(1) {
            let aside = aside.split(')').next().unwrap_or_default();
            let Some(at) = aside.to_ascii_lowercase().find(OPENING) else { continue };
            is_whole &= self.read_list(&aside[at + OPENING.len()..], &mut needed);
        }
        (needed, is_whole)
    }

    /// The same for a line below an item, such as `**Depends on:** Task 1`. Prose there can speak of
    /// other plans, so only the id of exactly one other item counts.
    pub(super) fn read_line(&mut self, line: &str, own_id: &str) -> (Vec<String>, bool) {
        let line = line.trim_start_matches(['*', '_']).to_ascii_lowercase();
        let Some(named) = ["depends on", "dependencies:", "dependencies**:"]
            .iter()
            .find_map(|opening| line.strip_prefix(opening))
        else {
            return (Vec::new(), true);
        };
        let mut needed = Vec::new();
        let is_none = named.trim_matches(|c: char| !c.is_alphanumeric()) == "none";
        let is_whole = is_none || self.read_list(named, &mut needed);
        let count = needed.len();
        needed.retain(|id| self.uses.get(&key(id)) == Some(&1) && key(id) != key(own_id));
        let is_whole = is_whole && needed.len() == count;
        (needed, is_whole)
    }

    /// Adds the ids that `named` lists to `needed`, and says whether it could all be read.
    fn read_list(&mut self, named: &str, needed: &mut Vec<String>) -> bool {
        let named = named.replace([':', '*', '`', '#'], "");
        let mut is_whole = true;
        for part in named.split([',', ';', '&', '+']).flat_map(|part| part.split(" and ")) {
            if !part.trim().is_empty() && !self.read_part(part, needed) {
                is_whole = false;
            }
        }
        is_whole
    }

    fn is_id(&self, word: &str) -> bool {
        family(word).is_some_and(|family| self.families.contains(&family))
    }

    /// Adds the ids that `part` names to `needed`, and says whether it could all be read.
    fn read_part(&mut self, part: &str, needed: &mut Vec<String>) -> bool {
        let part = part.trim().trim_end_matches('.');
        let part = ["tasks ", "task ", "Tasks ", "Task ", "step ", "Step "]
            .iter()
            .find_map(|w| part.strip_prefix(w))
            .unwrap_or(part);
        if let Some((first, last)) = self.range(part) {
            let position = |id| self.positions.get(&key(id)).copied();
            let all = position(first).zip(position(last)).and_then(|(a, b)| self.ids.get(a..=b));
            let all = all.filter(|all| !all.is_empty() && all.len() <= self.allowance);
            let ends = [first, last];
            let named = all.unwrap_or(&ends);
            self.allowance = self.allowance.saturating_sub(named.len());
            needed.extend(named.iter().filter(|id| !id.is_empty()).map(ToString::to_string));
            return all.is_some();
        }
        let words: Vec<&str> = part.split(|c: char| c.is_whitespace() || c == '/').collect();
        let ids = words.iter().take_while(|word| self.is_id(word)).count();
        // A number before other words is a quantity, as in `3 services`.
        let is_quantity = ids < words.len() && part.starts_with(|c: char| c.is_ascii_digit());
        if !is_quantity {
            needed.extend(words[..ids].iter().map(ToString::to_string));
        }
        !is_quantity && ids > 0 && !words[ids..].iter().any(|word| self.is_id(word))
    }

    /// The two ends of a range such as `T014-T016`.
    fn range<'t>(&self, part: &'t str) -> Option<(&'t str, &'t str)> {
        if part.len() >= 100 {
            return None;
        }
        let dashes = ["-", "–", "—", "..", " to ", " through "].iter();
        dashes
            .flat_map(|dash| part.match_indices(dash))
            .map(|(at, dash)| (part[..at].trim(), part[at + dash.len()..].trim()))
            .find(|(first, last)| self.is_id(first) && self.is_id(last))
    }
}
