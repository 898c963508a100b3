//! The versions that one file has had on a branch, and which reviewed changes lead from one to another.

use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::Digest;
use countersign_diff::{ToCrlf, merge3};

use crate::host::work::{Content, ContentKind};

/// A file's digest, or `None` where there is no file.
pub(super) type Version = Option<Digest>;

/// A change to one file that one run had reviewed.
#[derive(Debug, Clone, Copy)]
pub(super) struct Edit {
    pub run: usize,
    pub before: Version,
    pub after: Version,
}

/// A way from one version to another, and the runs that it rests on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Step {
    from: Version,
    to: Version,
    runs: BTreeSet<usize>,
}

/// The ways between the versions of one file.
#[derive(Debug)]
pub(super) struct Versions {
    base: Version,
    now: Version,
    steps: BTreeSet<Step>,
}

impl Versions {
    /// The ways that `edits` give as they are.
    pub fn new(base: Version, now: Version, edits: &[Edit]) -> Self {
        let step =
            |edit: &Edit| Step { from: edit.before, to: edit.after, runs: [edit.run].into() };
        Self { base, now, steps: edits.iter().map(step).collect() }
    }

    /// The runs on the ways from the base to the file as it is now, using only those that `counts`
    /// admits. It is `None` if there is no way.
    pub fn runs_that_explain(&self, counts: impl Fn(usize) -> bool) -> Option<BTreeSet<usize>> {
        let usable = |step: &&Step| step.runs.iter().all(|run| counts(*run));
        let steps: Vec<&Step> = self.steps.iter().filter(usable).collect();
        let from_base = reachable(self.base, steps.iter().map(|step| (step.from, step.to)));
        if !from_base.contains(&self.now) {
            return None;
        }
        let to_now = reachable(self.now, steps.iter().map(|step| (step.to, step.from)));
        let on_the_way = |step: &&Step| from_base.contains(&step.from) && to_now.contains(&step.to);
        Some(steps.into_iter().filter(on_the_way).flat_map(|step| step.runs.clone()).collect())
    }

    /// Adds the ways that take the contents to see: an edit that was merged into other changes, or
    /// whose line ends git has converted. `on_branch` is the file's contents from the base to now,
    /// and `starts` has the contents that edits began with.
    pub fn add_merges(
        &mut self,
        edits: &[Edit],
        on_branch: &[Content],
        starts: &BTreeMap<Digest, Content>,
    ) {
        let digests: Vec<Version> = on_branch.iter().map(|one| Some(one.digest())).collect();
        for (content, &digest) in on_branch.iter().zip(&digests) {
            let with_crlf = Some(with_crlf(content).digest());
            self.steps.insert(Step { from: with_crlf, to: digest, runs: BTreeSet::new() });
            // A run may start from either form, but only git's own conversion may follow a review.
            if edits.iter().any(|edit| edit.before == with_crlf) && with_crlf != self.now {
                self.steps.insert(Step { from: digest, to: with_crlf, runs: BTreeSet::new() });
            }
        }
        for chain in chains(edits) {
            let Some(start) = chain.from.and_then(|digest| starts.get(&digest)) else { continue };
            for (earlier, from) in on_branch.iter().enumerate() {
                for (later, to) in on_branch.iter().enumerate().skip(earlier + 1) {
                    if is_same_change((start, chain.to), (from, to)) {
                        let (from, to) = (digests[earlier], digests[later]);
                        self.steps.insert(Step { from, to, runs: chain.runs.clone() });
                    }
                }
            }
        }
    }
}

/// The versions that `steps` lead to from `start`, and that one.
fn reachable(start: Version, steps: impl Iterator<Item = (Version, Version)>) -> BTreeSet<Version> {
    let mut next: BTreeMap<Version, Vec<Version>> = BTreeMap::new();
    for (from, to) in steps {
        next.entry(from).or_default().push(to);
    }
    let (mut seen, mut pending) = (BTreeSet::from([start]), vec![start]);
    while let Some(version) = pending.pop() {
        for to in next.remove(&version).unwrap_or_default() {
            if seen.insert(to) {
                pending.push(to);
            }
        }
    }
    seen
}

/// Each edit alone, and together with those that later runs made on top of it. After a rebase, the
/// contents between them are in no commit. `edits` are in the order of their runs.
fn chains(edits: &[Edit]) -> Vec<Step> {
    let mut chains = Vec::new();
    for (index, first) in edits.iter().enumerate() {
        let mut chain = Step { from: first.before, to: first.after, runs: [first.run].into() };
        chains.push(chain.clone());
        for later in &edits[index + 1..] {
            if later.before == chain.to {
                chain.to = later.after;
                chain.runs.insert(later.run);
                chains.push(chain.clone());
            }
        }
    }
    chains
}

/// Whether merging the reviewed change, from `start` to the content with the digest `end`, into
/// `from` gives exactly `to`.
///
/// A bundle holds no file's text. So the reviewed content is found by taking the other changes back
/// out of `to`, and is known by its digest.
fn is_same_change((start, end): (&Content, Version), (from, to): (&Content, &Content)) -> bool {
    let Ok(bytes) = merge3(&from.bytes, &to.bytes, &start.bytes) else { return false };
    let kind = if to.kind == from.kind { start.kind } else { to.kind };
    let reviewed = Content { kind, bytes };
    let is_text = matches!(kind, ContentKind::File | ContentKind::Executable);
    is_text
        && Some(reviewed.digest()) == end
        && merge3(&start.bytes, &reviewed.bytes, &from.bytes).is_ok_and(|merged| merged == to.bytes)
}

fn with_crlf(content: &Content) -> Content {
    Content { kind: content.kind, bytes: ToCrlf::default().convert(&content.bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file with one line for each letter.
    fn file(letters: &str) -> Content {
        let bytes = letters.bytes().flat_map(|letter| [letter, b'\n']).collect();
        Content { kind: ContentKind::File, bytes }
    }

    /// The runs that explain a branch's contents, where run 0 made the first edit, and so on.
    fn explain(edits: &[(&str, &str)], on_branch: &[&str]) -> Option<Vec<usize>> {
        let digest = |letters: &str| Some(file(letters).digest());
        let mut reviewed = Vec::new();
        let mut starts = BTreeMap::new();
        for (run, (before, after)) in edits.iter().enumerate() {
            reviewed.push(Edit { run, before: digest(before), after: digest(after) });
            if edits.iter().all(|(_, after)| after != before) {
                starts.insert(file(before).digest(), file(before));
            }
        }
        let (base, now) = (digest(on_branch[0]), digest(on_branch[on_branch.len() - 1]));
        let mut versions = Versions::new(base, now, &reviewed);
        let contents: Vec<Content> = on_branch.iter().map(|letters| file(letters)).collect();
        versions.add_merges(&reviewed, &contents, &starts);
        versions.runs_that_explain(|_| true).map(Vec::from_iter)
    }

    #[test]
    fn a_reviewed_change_counts_where_it_was_merged_into_others() {
        let edit = [("abcdef", "aXcdef")];
        assert_eq!(explain(&edit, &["abcdef", "aXcdef"]), Some(vec![0]));
        assert_eq!(explain(&edit, &["abcdeU", "aXcdeU"]), Some(vec![0]));
        assert_eq!(explain(&edit, &["abcdeU", "abcdeU"]), Some(vec![]), "the branch lacks it");
    }

    #[test]
    fn nothing_else_gets_in_with_it() {
        let edit = [("abcdef", "aXbcdef")];
        for now in ["aXbcdYeU", "abcXdeU", "aXbcdef", "aXXbcdeU", "aYbcdeU"] {
            assert_eq!(explain(&edit, &["abcdeU", now]), None, "{now}");
        }
    }

    #[test]
    fn runs_count_one_after_another_and_side_by_side() {
        let stacked = [("abcdef", "Xbcdef"), ("Xbcdef", "XbYdef")];
        assert_eq!(explain(&stacked, &["abcdeU", "XbYdeU"]), Some(vec![0, 1]));
        let parallel = [("abcdef", "Xbcdef"), ("abcdef", "abYdef")];
        assert_eq!(explain(&parallel, &["abcdeU", "XbcdeU", "XbYdeU"]), Some(vec![0, 1]));
    }

    #[test]
    fn a_run_whose_change_was_dropped_explains_nothing() {
        let edits = [("abcdef", "Xbcdef"), ("abcdef", "abcdeY")];
        assert_eq!(explain(&edits, &["abcdef", "Xbcdef"]), Some(vec![0]));
    }

    /// Whether one reviewed change explains a branch that has gone from one content to another.
    fn explains((before, after): (&Content, &Content), on_branch: [&Content; 2]) -> bool {
        let edits = [Edit { run: 0, before: Some(before.digest()), after: Some(after.digest()) }];
        let [base, now] = on_branch.map(|content| Some(content.digest()));
        let mut versions = Versions::new(base, now, &edits);
        let starts = [(before.digest(), before.clone())].into();
        versions.add_merges(&edits, &on_branch.map(Content::clone), &starts);
        versions.runs_that_explain(|_| true).is_some()
    }

    #[test]
    fn line_ends_may_change_only_as_git_converts_them() {
        let (old, new) = (&file("ab"), &file("aX"));
        let (old_crlf, new_crlf) = (&with_crlf(old), &with_crlf(new));
        assert!(explains((old_crlf, new_crlf), [old, new]));
        assert!(!explains((old, new), [old, new_crlf]));
        assert!(!explains((old_crlf, new_crlf), [old, old_crlf]));
    }

    #[test]
    fn a_merged_file_has_the_mode_that_the_review_or_the_base_gave_it() {
        let executable = |letters| Content { kind: ContentKind::Executable, ..file(letters) };
        let edit = (&file("abcd"), &file("Xbcd"));
        assert!(explains(edit, [&executable("abcU"), &executable("XbcU")]));
        assert!(!explains(edit, [&file("abcU"), &executable("XbcU")]));
    }
}
