//! Gives each item an id that can name a folder and a criterion.

use std::collections::{HashMap, HashSet};

use countersign_contract::{StepId, Topic, folder_name_fault};

use super::Item;
use super::notes::{Notes, quote};

/// Leaves room for a suffix, even where each character takes four bytes.
const MOST_STEM_CHARS: usize = 22;

pub(super) fn key(id: impl AsRef<str>) -> String {
    id.as_ref().trim().to_lowercase()
}

fn fault(id: &str) -> Option<&'static str> {
    let is_topic = || key(id).parse::<Topic>().is_ok();
    folder_name_fault(id).or_else(|| is_topic().then_some("is a word that findings use"))
}

/// The ids of `items`, which do not depend on which of them the caller selects.
pub(super) fn assign(items: &[Item], notes: &mut Notes) -> Vec<StepId> {
    // Sound ids are set aside first, so that no made-up one takes a later item's own.
    let mut taken = HashSet::new();
    let faults: Vec<Option<&str>> = items
        .iter()
        .map(|item| item.step.id.as_str())
        .map(|id| {
            fault(id).or_else(|| (!taken.insert(key(id))).then_some("is used more than once"))
        })
        .collect();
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
    fault(&format!("{stem}-2")).is_none().then(|| stem.to_owned())
}
