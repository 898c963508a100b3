//! Gives each item an id that can name a folder and a criterion.

use std::collections::{HashMap, HashSet};

use countersign_contract::{StepId, Topic, folder_name_fault};

use super::draft::Item;
use super::notes::{Notes, quote};

/// Leaves room for a suffix, even where each character takes four bytes.
const MOST_STEM_CHARS: usize = 22;

/// The form in which ids are compared, which ignores case and surrounding space.
pub(super) fn key(id: impl AsRef<str>) -> String {
    id.as_ref().trim().to_lowercase()
}

/// Why `id` cannot be the id of a step, if it cannot.
fn fault(id: &str) -> Option<&'static str> {
    if let Some(fault) = folder_name_fault(id) {
        return Some(fault);
    }
    if key(id).parse::<Topic>().is_ok() {
        return Some("is a word that findings use");
    }
    None
}

/// The ids of `items`, which do not depend on which of them the caller selects.
pub(super) fn assign(items: &[Item], notes: &mut Notes) -> Vec<StepId> {
    // Sound ids are set aside first, so that no made-up one takes a later item's own.
    let mut taken = HashSet::new();
    let mut faults = Vec::with_capacity(items.len());
    for item in items {
        let id = item.step.id.as_str();
        let mut own_fault = fault(id);
        if own_fault.is_none() && !taken.insert(key(id)) {
            own_fault = Some("is used more than once");
        }
        faults.push(own_fault);
    }
    let mut suffixes: HashMap<String, usize> = HashMap::new();
    let mut ids = Vec::with_capacity(items.len());
    for (index, (item, own_fault)) in items.iter().zip(faults).enumerate() {
        let written = &item.step.id;
        let Some(own_fault) = own_fault else {
            ids.push(written.clone());
            continue;
        };
        let stem = stem(written.as_str()).unwrap_or_else(|| format!("s{}", index + 1));
        let suffix = suffixes.entry(key(&stem)).or_insert(1);
        let mut id = stem.clone();
        while fault(&id).is_some() || !taken.insert(key(&id)) {
            *suffix += 1;
            id = format!("{stem}-{suffix}");
        }
        if !written.as_str().is_empty() {
            let (written, origin) = (quote(written), &item.origin);
            notes
                .add(format_args!("The id {written} ({origin}) {own_fault}, so it became `{id}`."));
        }
        ids.push(id.into());
    }
    ids
}

/// What is usable of `written`, such that a numbered suffix always makes it sound.
fn stem(written: &str) -> Option<String> {
    let words = written.split(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '_'));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let short: String = joined.chars().take(MOST_STEM_CHARS).collect();
    let stem = short.trim_matches(['.', '-']);
    match fault(&format!("{stem}-2")) {
        None => Some(stem.to_owned()),
        Some(_) => None,
    }
}
