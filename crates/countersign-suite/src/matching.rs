//! Finding the same test in two runs, though its name may vary by itself.

use std::collections::{HashMap, VecDeque};

use crate::Test;

/// How alike two tests must be to count as the same.
#[derive(Clone, Copy)]
pub(crate) enum Likeness {
    Id,
    /// The same suite, and the same name apart from parameters, numbers and addresses.
    Family,
    /// The same last part of the name, in any suite: the test or its module has moved.
    Moved,
}

impl Likeness {
    pub const ANY: &[Self] = &[Self::Id, Self::Family, Self::Moved];

    fn key<'a>(self, test: &Test<'a>) -> (&'a str, String) {
        match self {
            Self::Id => (test.suite, test.name.to_owned()),
            Self::Family => (test.suite, family(test.name)),
            Self::Moved => {
                let (path, parameters) = test.name.split_once('[').unwrap_or((test.name, ""));
                let last = path.rsplit("::").next().unwrap_or(path);
                ("", format!("{last}[{parameters}"))
            }
        }
    }
}

fn family(name: &str) -> String {
    // pytest and JUnit put parameters in brackets. Go puts a subtest after a slash.
    let is_go = ["Test", "Fuzz"].iter().any(|prefix| name.starts_with(prefix));
    match name.find(|letter| letter == '[' || (is_go && letter == '/')) {
        Some(at) if at > 0 => return name[..=at].to_owned(),
        _ => {}
    }
    // The name of a function cannot vary, so `test_1` is never taken for `test_2`.
    if !name.contains([' ', '/', '-', '(']) {
        return name.to_owned();
    }
    let mut family = String::new();
    for word in name.split([' ', '(', ')']) {
        let varies = word.contains(|letter: char| letter.is_ascii_digit() || letter == '/');
        family.push_str(if varies { "#" } else { word });
        family.push(' ');
    }
    family
}

/// For each of `tests`, the index of its partner among `others`. No partner is used twice, so a
/// family that has lost a member leaves one test without.
pub(crate) fn pair<'a>(
    tests: &[Test<'a>],
    others: &[Test<'a>],
    steps: &[Likeness],
) -> Vec<Option<usize>> {
    let mut partners = vec![None; tests.len()];
    let mut is_taken = vec![false; others.len()];
    for likeness in steps {
        // Among namesakes, those that ended alike go together first.
        for by_outcome in [true, false] {
            let key = |test: &Test<'a>| {
                (likeness.key(test), if by_outcome { Some(test.outcome) } else { None })
            };
            let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
            for (index, other) in others.iter().enumerate() {
                if !is_taken[index] {
                    free.entry(key(other)).or_default().push_back(index);
                }
            }
            for (test, partner) in tests.iter().zip(&mut partners) {
                if partner.is_none()
                    && let Some(index) = free.get_mut(&key(test)).and_then(VecDeque::pop_front)
                {
                    *partner = Some(index);
                    is_taken[index] = true;
                }
            }
        }
    }
    partners
}
