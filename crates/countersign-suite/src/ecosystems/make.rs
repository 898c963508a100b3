//! Makefiles: what a goal runs, and which parts decide whether it passes.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::command::starts_runner;
use crate::files::{has_word, speaks_of_tests};
use crate::shell;
use crate::splice::{Part, follow_source_lists, is_c_source, merge};

/// How many variables are expanded for the recipes of one call, and how long a value may be.
const MOST_EXPANSIONS: usize = 2000;
const MOST_VALUE_BYTES: usize = 4096;

enum Kind {
    Rule {
        targets: Vec<String>,
        prerequisites: Vec<String>,
        recipe: String,
    },
    Assignment {
        name: String,
        value: String,
        is_exported: bool,
    },
    /// A conditional, an `include`, or anything else that make evaluates.
    Directive,
    Blank,
}

pub struct Makefile<'a> {
    statements: Vec<(Kind, &'a str)>,
    variables: HashMap<String, String>,
    /// The statements that are rules for each target.
    rules: HashMap<String, Vec<usize>>,
}

impl<'a> Makefile<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut spans: Vec<(Kind, usize)> = Vec::new();
        let (mut start, mut end) = (0, 0);
        let mut last_rule = None;
        for line in text.split_inclusive('\n') {
            end += line.len();
            if line.ends_with("\\\n") && end < text.len() {
                continue;
            }
            let logical = text[start..end].replace("\\\n", " ");
            if let (true, Some(index)) = (logical.starts_with('\t'), last_rule) {
                // Blank lines and comments inside a recipe belong to its rule.
                while matches!(spans.last(), Some((Kind::Blank, _))) {
                    spans.pop();
                }
                if let (Kind::Rule { recipe, .. }, _) = &mut spans[index] {
                    recipe.push_str(logical.trim_start_matches(['\t', ' ', '@', '-', '+']));
                }
                if index + 1 != spans.len() {
                    spans.push((Kind::Directive, start));
                }
            } else {
                let kind = classify(&logical);
                match kind {
                    Kind::Rule { .. } => last_rule = Some(spans.len()),
                    Kind::Assignment { .. } => last_rule = None,
                    Kind::Directive | Kind::Blank => {}
                }
                spans.push((kind, start));
            }
            start = end;
        }

        let ends: Vec<usize> = spans.iter().skip(1).map(|(_, start)| *start).chain([end]).collect();
        let mut makefile =
            Self { statements: Vec::new(), variables: HashMap::new(), rules: HashMap::new() };
        for (index, ((kind, start), end)) in spans.into_iter().zip(ends).enumerate() {
            match &kind {
                Kind::Assignment { name, value, .. } => {
                    let known = makefile.variables.entry(name.clone()).or_default();
                    known.extend([if known.is_empty() { "" } else { " " }, value]);
                }
                Kind::Rule { targets, .. } => {
                    for target in targets {
                        makefile.rules.entry(target.clone()).or_default().push(index);
                    }
                }
                Kind::Directive | Kind::Blank => {}
            }
            makefile.statements.push((kind, &text[start..end]));
        }
        makefile
    }

    pub fn includes(&self) -> Vec<String> {
        let lines = self
            .directives()
            .filter_map(|line| line.trim_start_matches(['-', 's']).strip_prefix("include "));
        lines.flat_map(str::split_whitespace).map(str::to_owned).collect()
    }

    pub fn default_goal(&self) -> Option<String> {
        let first = self.statements.iter().find_map(|(kind, _)| match kind {
            Kind::Rule { targets, .. } => targets.iter().find(|it| !it.starts_with(['.', '%'])),
            _ => None,
        });
        self.variables.get(".DEFAULT_GOAL").or(first).cloned()
    }

    /// The recipes that `goals` may run, with plain variables expanded.
    pub fn recipes(&self, goals: &[String]) -> Vec<String> {
        let mut budget = MOST_EXPANSIONS;
        self.reach(goals).into_iter().map(|(_, recipe)| self.expand(recipe, &mut budget)).collect()
    }

    /// The goals, and those of their prerequisites that test rather than build.
    pub fn test_targets(&self, goals: &[String]) -> BTreeSet<String> {
        let mut budget = MOST_EXPANSIONS;
        let mut found: BTreeSet<String> = goals.iter().cloned().collect();
        for (target, recipe) in self.reach(goals) {
            if speaks_of_tests(target)
                || shell::commands(&self.expand(recipe, &mut budget)).iter().any(starts_runner)
            {
                found.insert(target.to_owned());
            }
        }
        found
    }

    /// Each rule that `goals` depend on, as a target and its recipe.
    fn reach(&self, goals: &[String]) -> Vec<(&str, &str)> {
        let (mut reached, mut seen, mut budget) = (Vec::new(), HashSet::new(), MOST_EXPANSIONS);
        let mut waiting = goals.to_vec();
        while let Some(target) = waiting.pop() {
            let Some((target, rules)) = self.rules.get_key_value(&target) else { continue };
            for index in rules {
                if let (Kind::Rule { prerequisites, recipe, .. }, _) = &self.statements[*index]
                    && seen.insert(index)
                {
                    reached.push((&**target, &**recipe));
                    let names = self.expand(&prerequisites.join(" "), &mut budget);
                    waiting.extend(names.split_whitespace().map(str::to_owned));
                }
            }
        }
        reached
    }

    fn expand(&self, text: &str, budget: &mut usize) -> String {
        let mut expanded = String::new();
        let mut pending = vec![text];
        while let Some(rest) = pending.pop() {
            let Some((before, after)) = rest.split_once('$') else {
                expanded.push_str(rest);
                continue;
            };
            expanded.push_str(before);
            let value = reference(after).and_then(|name| match (name, self.variables.get(name)) {
                ("MAKE", _) => Some((name, "make")),
                (_, Some(value)) if value.len() <= MOST_VALUE_BYTES && *budget > 0 => {
                    Some((name, &**value))
                }
                _ => None,
            });
            if let Some((name, value)) = value {
                *budget = budget.saturating_sub(1);
                pending.extend([&after[name.len() + 2..], value]);
            } else {
                expanded.push('$');
                pending.push(after.strip_prefix('$').unwrap_or(after));
            }
        }
        expanded
    }

    fn directives(&self) -> impl Iterator<Item = &str> {
        self.statements
            .iter()
            .filter(|(kind, _)| matches!(kind, Kind::Directive))
            .map(|(_, text)| text.trim())
    }

    /// The variables that the rules for `targets` use, directly or through others.
    fn variables_of(&self, targets: &BTreeSet<String>) -> HashSet<&str> {
        let rules: BTreeSet<_> =
            targets.iter().filter_map(|target| self.rules.get(target)).flatten().collect();
        let mut waiting: Vec<&str> =
            rules.into_iter().map(|index| self.statements[*index].1).collect();
        let mut used = HashSet::new();
        while let Some(text) = waiting.pop() {
            for name in text.split('$').skip(1).filter_map(reference) {
                if used.insert(name) {
                    waiting.extend(self.variables.get(name).map(String::as_str));
                }
            }
        }
        used
    }

    fn parts(&self, test_targets: &BTreeSet<String>, used: &HashSet<&str>) -> Vec<Part<'a>> {
        let is_test_target = |target: &String| {
            let special = [".IGNORE", ".ONESHELL", ".DEFAULT", ".POSIX", "%"];
            test_targets.contains(target) || special.contains(&&**target)
        };
        let part = |(kind, text): &(Kind, &'a str)| match kind {
            Kind::Rule { targets, .. } => {
                Part::new("", &targets.join(" "), text, targets.iter().any(is_test_target))
            }
            Kind::Assignment { name, value, is_exported } => {
                let steers_make = name.starts_with('.')
                    || ["SHELL", "MAKEFLAGS", "GNUMAKEFLAGS", "PATH"].contains(&&**name);
                let is_test = steers_make
                    || *is_exported
                    || speaks_of_tests(name)
                    || (used.contains(&**name) && !is_for_building(name, value));
                Part::new("", name, text, is_test)
            }
            Kind::Directive | Kind::Blank => Part::new("", text, text, false),
        };
        self.statements.iter().map(part).collect()
    }
}

/// The name in `(NAME)` or `{NAME}` at the start of `text`.
fn reference(text: &str) -> Option<&str> {
    let inner = text.strip_prefix(['(', '{'])?;
    let end = inner.find(|it: char| !it.is_alphanumeric() && it != '_' && it != '-')?;
    if inner[end..].starts_with([')', '}']) { Some(&inner[..end]) } else { None }
}

fn classify(line: &str) -> Kind {
    let code = line.split('#').next().unwrap_or_default().trim();
    let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    let Some(at) = code.find([':', '=']) else {
        return if code.is_empty() { Kind::Blank } else { Kind::Directive };
    };
    let (left, right) = code.split_at(at);
    if ["if", "else", "$(eval", "$(shell", "define "].iter().any(|start| left.starts_with(start))
        && left.contains([' ', '('])
    {
        Kind::Directive
    } else if let Some(value) = right.trim_start_matches(':').strip_prefix('=') {
        let name =
            left.trim_end_matches(['+', '?', '!']).split_whitespace().last().unwrap_or_default();
        Kind::Assignment {
            name: name.into(),
            value: value.trim().into(),
            is_exported: left.starts_with("export "),
        }
    } else {
        let right = right.trim_start_matches(':');
        let (prerequisites, recipe) = right.split_once(';').unwrap_or((right, ""));
        Kind::Rule {
            targets: words(left),
            prerequisites: words(prerequisites),
            recipe: format!("{recipe}\n"),
        }
    }
}

/// Whether new code may need a new value here, such as one more source file or library.
fn is_for_building(name: &str, value: &str) -> bool {
    ["CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "LDLIBS", "LIBS", "VERSION"].contains(&name)
        || has_word(name, &["src", "srcs", "sources", "obj", "objs", "objects"])
        || (!value.is_empty() && value.split_whitespace().all(is_c_source))
}

/// `test_targets` comes from [`Makefile::test_targets`] of the starting version.
pub fn splice(code: &str, tests: &str, test_targets: &BTreeSet<String>) -> Option<String> {
    let (code, tests) = (format!("{}\n", code.trim_end()), format!("{}\n", tests.trim_end()));
    let (own, other) = (Makefile::parse(&code), Makefile::parse(&tests));
    // A directive can switch any rule off, and a new first rule takes over a bare `make`.
    let goal = other.default_goal().filter(|goal| test_targets.contains(goal));
    let has_new_goal = goal.is_some() && own.default_goal() != goal;
    if !own.directives().eq(other.directives()) {
        return Some(tests.clone());
    }
    let used = other.variables_of(test_targets);
    let (own_parts, mut other_parts) =
        (own.parts(test_targets, &used), other.parts(test_targets, &used));
    follow_source_lists(&own_parts, &mut other_parts);
    let merged = merge(&own_parts, &other_parts);
    match goal {
        Some(goal) if has_new_goal => {
            Some(format!("{}.DEFAULT_GOAL := {goal}\n", merged.as_ref().unwrap_or(&code)))
        }
        _ => merged,
    }
}
