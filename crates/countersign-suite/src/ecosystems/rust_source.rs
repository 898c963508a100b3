//! Splicing the tests that stand inside Rust's source files: test modules, test functions and doctests.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::rust_items::{Item, Source, walk};
use crate::splice::{Part, merge};

/// Two versions of one file. A version that does not exist is empty.
pub struct Versions {
    pub code: Source,
    pub tests: Source,
}

type Edits = Vec<(Range<usize>, String)>;

/// For each file, its `code` with the tests of its `tests`, or `None` if it has them already.
///
/// All the changed files are taken together, since a test may have moved with the code that it tests.
pub fn splice(files: &[Versions]) -> Vec<Option<String>> {
    let strays = Strays::find(files);
    let adopts = |file: &Versions| {
        !all(&file.tests).iter().any(|(_, item)| item.is_test)
            && cases(&file.code).iter().any(|case| strays.cases.contains_key(&*case.name))
    };
    let adopters = files.iter().filter(|file| adopts(file));
    let adopted: HashSet<&str> =
        adopters.flat_map(|file| cases(&file.code)).map(|case| &*case.name).collect();

    let mut spliced = Vec::new();
    for file in files {
        let mut edits = doctest_edits(file, &strays);
        let text = if adopts(file) {
            // Its own test modules stay, for their imports, but with the other version's functions.
            for case in cases(&file.code) {
                let text = strays.cases.get(&*case.name).copied().unwrap_or_default();
                edits.push((case.range.clone(), text.to_owned()));
            }
            Some(apply(&file.code.text, edits))
        } else {
            let tests =
                apply(&file.tests.text, [departures(file, &adopted), lost_imports(file)].concat());
            merge_sources(apply(&file.code.text, edits), tests)
        };
        spliced.push(text.filter(|text| *text != file.code.text));
    }
    spliced
}

fn all(source: &Source) -> Vec<(String, &Item)> {
    let mut found = Vec::new();
    walk(&source.items, "", &mut found);
    found
}

fn cases(source: &Source) -> Vec<&Item> {
    all(source).into_iter().map(|(_, item)| item).filter(|item| item.is_case).collect()
}

/// Makes the edits. One that overlaps an earlier one is left out.
fn apply(text: &str, mut edits: Edits) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut edited, mut done) = (String::new(), 0);
    for (range, replacement) in edits {
        if range.start >= done {
            edited.extend([&text[done..range.start], &replacement]);
            done = range.end;
        }
    }
    edited + &text[done..]
}

/// Tests whose own file no longer has a place for them.
#[derive(Default)]
struct Strays<'a> {
    /// The text of each test function, by its name.
    cases: HashMap<&'a str, &'a str>,
    /// The documentation of each item with doctests, by the item's key.
    docs: HashMap<String, Vec<String>>,
}

impl<'a> Strays<'a> {
    fn find(files: &'a [Versions]) -> Self {
        let mut strays = Self::default();
        for Versions { code, tests } in files {
            let names: HashSet<&str> = cases(code).into_iter().map(|case| &*case.name).collect();
            let places: HashSet<_> =
                all(code).into_iter().map(|(scope, item)| (scope, item.key())).collect();
            for (scope, item) in all(tests) {
                let docs = docs_of(tests, item);
                if item.is_case && !names.contains(&*item.name) {
                    strays.cases.insert(&item.name, &tests.text[item.range.clone()]);
                } else if !examples(&docs).is_empty()
                    && (code.text.is_empty() || !places.contains(&(scope, item.key())))
                {
                    strays.docs.entry(item.key()).or_default().push(docs);
                }
            }
        }
        strays
    }
}

fn docs_of(source: &Source, item: &Item) -> String {
    item.docs.iter().flat_map(|range| [&source.text[range.clone()], "\n"]).collect()
}

/// The lines of the fenced blocks in documentation.
fn examples(docs: &str) -> Vec<&str> {
    let (mut lines, mut is_inside) = (Vec::new(), false);
    for line in docs.lines().map(|line| line.trim().trim_start_matches(['/', '!', '*']).trim()) {
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        if is_inside || is_fence {
            lines.push(line);
        }
        is_inside ^= is_fence;
    }
    lines
}

/// Gives each item the other version's documentation, where the examples in it differ.
fn doctest_edits(file: &Versions, strays: &Strays) -> Edits {
    let mut others: HashMap<_, Vec<String>> = HashMap::new();
    for (scope, item) in all(&file.tests).into_iter().rev() {
        if !file.tests.text.is_empty() {
            others.entry((scope, item.key())).or_default().push(docs_of(&file.tests, item));
        }
    }
    let mut edits = Edits::new();
    for (scope, item) in all(&file.code) {
        let own = docs_of(&file.code, item);
        let other = others.get_mut(&(scope, item.key())).and_then(Vec::pop).unwrap_or_else(|| {
            // Several items of one name may have moved. Then there is no telling which this one was.
            match strays.docs.get(&item.key()).map(Vec::as_slice) {
                Some([only]) if !examples(&own).is_empty() => only.clone(),
                Some(_) => own.clone(),
                None => String::new(),
            }
        });
        if examples(&own) == examples(&other) {
            continue;
        }
        let text = match (other.is_empty(), item.kind.is_empty()) {
            (false, _) => other,
            // The crate may deny `missing_docs`.
            (true, true) => "//! Documented.\n".into(),
            (true, false) => "/// Documented.\n".into(),
        };
        edits.push((item.range.start..item.range.start, format!("\n{text}")));
        edits.extend(item.docs.iter().map(|range| (range.clone(), String::new())));
    }
    edits
}

/// Cuts from the other version the tests that now live in another file, and helpers that have become
/// ordinary code.
fn departures(file: &Versions, adopted: &HashSet<&str>) -> Edits {
    let staying: HashSet<&str> = cases(&file.code).into_iter().map(|case| &*case.name).collect();
    let has_left = |item: &Item| adopted.contains(&*item.name) && !staying.contains(&*item.name);
    let ordinary = |source| -> HashSet<(String, String)> {
        all(source)
            .into_iter()
            .filter(|(_, item)| !item.is_test)
            .map(|(scope, item)| (scope, item.key()))
            .collect()
    };
    let (ordinary_now, ordinary_before) = (ordinary(&file.code), ordinary(&file.tests));
    let mut edits = Edits::new();
    for (scope, item) in all(&file.tests).into_iter().filter(|(_, item)| item.is_test) {
        let mut inside = Vec::new();
        walk(std::slice::from_ref(item), "", &mut inside);
        inside.retain(|(_, item)| item.is_case);
        let place = (scope, item.key());
        let is_promoted =
            inside.is_empty() && ordinary_now.contains(&place) && !ordinary_before.contains(&place);
        if is_promoted || (!inside.is_empty() && inside.iter().all(|(_, case)| has_left(case))) {
            edits.push((item.range.clone(), String::new()));
        }
    }
    edits
}

/// A test module may have had a name through `use super::*` that the file no longer imports. Where its
/// new version imports that name for itself, so must the other.
fn lost_imports(file: &Versions) -> Edits {
    fn names(items: &[Item]) -> HashSet<&str> {
        let imported = items.iter().flat_map(|item| &item.imports).map(|(name, _)| &**name);
        imported.chain(items.iter().map(|item| &*item.name)).collect()
    }
    let lost: HashSet<&str> = &names(&file.tests.items) - &names(&file.code.items);
    let modules = file.code.items.iter().filter(|item| item.is_test);
    let mut modules: HashMap<_, _> =
        modules.filter_map(|item| Some((item.key(), &item.body.as_ref()?.1))).collect();
    let mut edits = Edits::new();
    for module in file.tests.items.iter().filter(|item| item.is_test) {
        let (Some((_, old)), Some(new)) = (&module.body, modules.remove(&module.key())) else {
            continue;
        };
        let (known, end) = (names(old), old.last().map_or(0, |item| item.range.end));
        for (name, path) in new.iter().flat_map(|item| &item.imports) {
            if lost.contains(&**name) && !known.contains(&**name) {
                edits.push((end..end, format!("\n#[allow(unused_imports)] use {path};")));
            }
        }
    }
    edits
}

fn merge_sources(code: String, tests: String) -> Option<String> {
    let (code, tests) = (Source::parse(code)?, Source::parse(tests)?);
    Some(merge(&parts(&code), &parts(&tests)).unwrap_or_else(|| code.text.clone()))
}

fn parts(source: &Source) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let end = flatten(&source.text, &source.items, "", &mut parts);
    parts.push(Part::new("", "end", &source.text[end..], false));
    parts
}

/// Adds the parts of a block's items, and returns where the last one ends.
fn flatten<'a>(text: &'a str, items: &[Item], scope: &str, parts: &mut Vec<Part<'a>>) -> usize {
    for item in items {
        match &item.body {
            Some((start, inner)) if !item.is_test => {
                let within = item.scope_within(scope);
                parts.push(Part::new(&within, "{", &text[item.range.start..*start], false));
                let end = flatten(text, inner, &within, parts);
                parts.push(Part::new(scope, &item.key(), &text[end..item.range.end], false));
            }
            _ => parts.push(Part::new(scope, &item.key(), &text[item.range.clone()], item.is_test)),
        }
    }
    items.last().map_or(0, |item| item.range.end)
}
