//! The line on which each place of a file stands.

use std::collections::HashMap;

/// No field of ours lies this deep, and without a limit long keys would multiply the memory used.
const LONGEST_PLACE: usize = 200;

#[derive(Debug, Clone, Default)]
pub(super) struct Lines {
    ends: Vec<usize>,
    places: HashMap<String, usize>,
}

impl Lines {
    pub fn of(text: &str) -> Self {
        Self { ends: text.match_indices('\n').map(|(at, _)| at).collect(), places: HashMap::new() }
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.ends.partition_point(|end| *end < offset) + 1
    }

    /// Notes that `place` starts at `offset`. Returns it, unless it is too deep to keep track of.
    pub fn note(&mut self, place: String, offset: usize) -> Option<String> {
        if place.len() > LONGEST_PLACE {
            return None;
        }
        self.places.insert(place.clone(), self.line_at(offset));
        Some(place)
    }

    /// The line of `place`, or of the nearest value around it.
    pub fn find(&self, mut place: &str) -> Option<usize> {
        loop {
            if let Some(line) = self.places.get(place) {
                return Some(*line);
            }
            place = &place[..place.rfind(['.', '['])?];
        }
    }
}
