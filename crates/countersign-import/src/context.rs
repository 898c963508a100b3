//! Puts each step's context together from its own text and the texts that it shares with others.

use std::collections::HashMap;
use std::rc::Rc;

use crate::draft::{Item, paragraphs};
use crate::notes::Notes;

/// How many bytes of shared text the steps of one plan may repeat. Without a bound, a small file
/// with a long section and many items would give a huge plan.
const MOST_REPEATED_BYTES: usize = 2 << 20;

pub(crate) struct Contexts {
    /// The number of each shared text that is kept once, in the background, and not in its steps.
    numbers: HashMap<*const str, usize>,
    kept_once: Vec<String>,
}

impl Contexts {
    pub fn of(items: &[&Item], notes: &mut Notes) -> Self {
        let mut uses: HashMap<*const str, usize> = HashMap::new();
        for text in items.iter().flat_map(|item| &item.shared) {
            *uses.entry(Rc::as_ptr(text)).or_default() += 1;
        }
        let mut contexts = Self { numbers: HashMap::new(), kept_once: Vec::new() };
        let mut allowance = MOST_REPEATED_BYTES;
        for text in items.iter().flat_map(|item| &item.shared) {
            let Some(count) = uses.remove(&Rc::as_ptr(text)) else { continue };
            match allowance.checked_sub(text.len().saturating_mul(count - 1)) {
                Some(left) => allowance = left,
                None => {
                    let number = contexts.kept_once.len() + 1;
                    contexts.numbers.insert(Rc::as_ptr(text), number);
                    contexts.kept_once.push(format!("Shared text {number}:\n{text}"));
                }
            }
        }
        if !contexts.kept_once.is_empty() {
            notes.add(
                "Text that is too long to repeat in each of its steps is in the plan's background.",
            );
        }
        contexts
    }

    pub fn context(&self, item: &Item) -> Option<String> {
        let mut parts: Vec<String> = item.section.iter().map(ToString::to_string).collect();
        for text in &item.shared {
            parts.push(match self.numbers.get(&Rc::as_ptr(text)) {
                Some(number) => format!("See shared text {number} in the plan's background."),
                None => text.to_string(),
            });
        }
        if let Some(own) = &item.step.context {
            if !item.shared.is_empty() {
                parts.push("For this step:".to_owned());
            }
            parts.push(own.clone());
        }
        paragraphs(parts)
    }

    /// The file's own background, and the texts that the steps refer to.
    pub fn background(self, own: Option<String>) -> Option<String> {
        paragraphs(own.into_iter().chain(self.kept_once))
    }
}
