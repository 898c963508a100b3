//! Which files are watched, and which folders must be entered to find them.

use std::collections::BTreeSet;
use std::path::Path;

use countersign_contract::{Globs, file_name, folders_above};
use countersign_engine::host::work::Coverage;
use globset::{Glob, GlobMatcher};

use super::conventions;

pub(super) struct Watch<'a> {
    root: &'a Path,
    coverage: &'a Coverage<'a>,
    patterns: Vec<Pattern<'a>>,
}

struct Pattern<'a> {
    text: &'a str,
    whole: Globs,
    /// One for each leading part that matches a single name. What follows may match at any depth.
    leading: Vec<GlobMatcher>,
}

impl<'a> Pattern<'a> {
    fn new(text: &'a str) -> Self {
        // A part with half of a pair of braces does not compile.
        let single_name = |part: &str| match Glob::new(part) {
            Ok(glob) if !part.contains("**") => Some(glob.compile_matcher()),
            _ => None,
        };
        Self {
            text,
            whole: Globs::of(&[text.to_owned()]),
            leading: text.split('/').map_while(single_name).collect(),
        }
    }

    fn may_match_below(&self, folder: &str) -> bool {
        self.leading.iter().zip(folder.split('/')).all(|(part, name)| part.is_match(name))
    }

    fn names(&self, name: &str) -> bool {
        self.text.split(['/', '{', ',', '}']).any(|part| part == name)
    }

    /// Whether it spells out the file's name or extension.
    fn names_file(&self, name: &str) -> bool {
        let ending = file_name(self.text).trim_start_matches('*');
        self.names(name) || (!ending.is_empty() && name.ends_with(ending))
    }
}

impl<'a> Watch<'a> {
    pub(super) fn new(root: &'a Path, coverage: &'a Coverage<'a>) -> Self {
        let texts = coverage.protected.patterns().iter().chain(coverage.watched.patterns());
        Self { root, coverage, patterns: texts.map(|text| Pattern::new(text)).collect() }
    }

    /// The name of the outermost cache or folder of dependencies on the way to `path`.
    fn guarded_folder<'p>(&self, path: &'p str) -> Option<&'p str> {
        let is_guarded = |folder: &&str| {
            conventions::is_dependency_folder(file_name(folder))
                || (conventions::is_cache_folder(self.root, folder)
                    && !conventions::is_report_folder(file_name(folder)))
        };
        folders_above(path).find(is_guarded).map(file_name)
    }

    /// The patterns that apply at `path`. A wildcard leads into no cache and no installed dependency.
    fn patterns_at(&self, path: &str) -> impl Iterator<Item = &Pattern<'a>> {
        let guarded = self.guarded_folder(path);
        let is_in_bytecode = folders_above(path).any(|folder| file_name(folder) == "__pycache__");
        self.patterns.iter().filter(move |pattern| {
            guarded.is_none_or(|name| pattern.names(name))
                && (!is_in_bytecode || pattern.names("__pycache__"))
        })
    }

    fn may_hold_tests(&self, path: &str) -> bool {
        self.guarded_folder(path).is_none()
            && !folders_above(path).any(|folder| conventions::is_build_folder(file_name(folder)))
    }

    pub(super) fn covers(&self, path: &str) -> bool {
        let name = file_name(path);
        let report =
            folders_above(path).map(file_name).find(|name| conventions::is_report_folder(name));
        let is_cache = conventions::is_cache_file(name)
            || (report.is_some() && conventions::is_cached(self.root, path));
        let names_it = |pattern: &Pattern| match report {
            Some(report) => pattern.names(report),
            None => pattern.names_file(name),
        };
        if self.coverage.protected.matches(path) || self.coverage.watched.matches(path) {
            let mut matching = self.patterns_at(path).filter(|pattern| pattern.whole.matches(path));
            if matching.any(|pattern| !is_cache || names_it(pattern)) {
                return true;
            }
        }
        let is_disposable = is_cache || conventions::is_log(path);
        !is_disposable && (self.coverage.is_test_file)(path) && self.may_hold_tests(path)
    }

    /// Whether a watched file may be somewhere in `folder`.
    pub(super) fn enters(&self, folder: &str) -> bool {
        let inside = format!("{folder}/");
        self.may_hold_tests(&inside)
            || self.patterns_at(&inside).any(|pattern| pattern.may_match_below(folder))
    }

    /// Whether to follow a link to a folder. A link can lead anywhere, so it is not enough that a
    /// pattern such as `**/*.snap` could match behind it.
    pub(super) fn follows(&self, link: &str) -> bool {
        let inside = format!("{link}/");
        let leads_there = |pattern: &Pattern| {
            pattern.whole.matches(link)
                || (!pattern.leading.is_empty() && pattern.may_match_below(link))
        };
        self.patterns_at(&inside).any(leads_there)
            || (self.may_hold_tests(&inside) && (self.coverage.is_test_file)(&format!("{link}/x")))
    }

    /// The patterns that match none of `paths`.
    pub(super) fn unmatched<'p>(&self, paths: impl Iterator<Item = &'p str>) -> BTreeSet<String> {
        let mut unmatched: Vec<&Pattern> = self.patterns.iter().collect();
        for path in paths {
            if unmatched.is_empty() {
                break;
            }
            if self.coverage.protected.matches(path) || self.coverage.watched.matches(path) {
                unmatched.retain(|pattern| !pattern.whole.matches(path));
            }
        }
        unmatched.into_iter().map(|pattern| pattern.text.to_owned()).collect()
    }
}
