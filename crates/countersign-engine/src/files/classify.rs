//! Comparing a scan with the record: what changed, who changed it, and what is only a by-product.

use std::collections::{BTreeMap, BTreeSet};

use countersign_contract::Digest;
use countersign_machine::{
    AdoptedFile, Adoption, ByProduct, ByProductKind, ChangeSource, FileChange, FilesSeen,
    FilesVersion, GitMove, GitMoveKind, RunState,
};

use super::ignored::IgnoredRule;
use super::{Neighbours, Scanned};
use crate::Result;
use crate::host::work::{self, Difference, Pull, Standing};

/// What is known of who changed the files since they were last recorded.
#[derive(Clone, Copy)]
pub(crate) struct Attribution<'a> {
    /// The source of a change that nothing else explains.
    pub otherwise: ChangeSource,
    pub neighbours: &'a Neighbours,
    /// How many runs of a check each file changed during.
    pub changed_by_checks: &'a BTreeMap<String, u32>,
    /// The folder is a checkout of the work, so it has none of the run's ignored files.
    pub is_checkout: bool,
    /// `otherwise` is only inferred from who holds the directive.
    pub is_inferred: bool,
}

impl<'a> Attribution<'a> {
    pub fn new(otherwise: ChangeSource, neighbours: &'a Neighbours) -> Self {
        static NONE: BTreeMap<String, u32> = BTreeMap::new();
        Self {
            otherwise,
            neighbours,
            changed_by_checks: &NONE,
            is_checkout: false,
            is_inferred: false,
        }
    }

    /// For an observation by someone who neither answers nor claims the directive.
    pub fn by_onlooker(state: &RunState, neighbours: &'a Neighbours) -> Self {
        Self { is_inferred: true, ..Self::new(state.source_of_new_changes(), neighbours) }
    }
}

/// What the record has of a file that has changed at some time.
struct OnRecord<'a> {
    start: Option<Digest>,
    latest: &'a FileChange,
}

struct Classifier<'a> {
    state: &'a RunState,
    scanned: &'a Scanned,
    attribution: &'a Attribution<'a>,
    ignored: IgnoredRule<'a>,
    on_record: BTreeMap<&'a str, OnRecord<'a>>,
    /// What the files are until an undo that is on record has been written.
    before_undo: BTreeMap<&'a str, Option<Digest>>,
    seen: FilesSeen,
}

pub(super) fn classify(
    state: &RunState,
    scanned: &Scanned,
    attribution: &Attribution<'_>,
) -> Result<FilesSeen> {
    let mut attribution = *attribution;
    if attribution.is_inferred && scanned.is_claimed_elsewhere {
        // The holder never touched this folder.
        attribution.otherwise = ChangeSource::Unknown;
    }
    let (ledger, attribution) = (state.ledger(), &attribution);
    let mut on_record = BTreeMap::new();
    for change in ledger.files().after(FilesVersion::default()) {
        let first = OnRecord { start: change.before, latest: change };
        on_record.entry(change.path.as_str()).or_insert(first).latest = change;
    }
    let unwritten = ledger.unwritten_changes().iter();
    let before_undo = unwritten.map(|change| (change.path.as_str(), change.before)).collect();
    let mut paths: BTreeSet<&str> = on_record.keys().copied().collect();
    paths.extend(scanned.scan.differing.keys().map(String::as_str));

    let seen = FilesSeen::default();
    let ignored = IgnoredRule::new(&scanned.start, state.config());
    let mut classifier =
        Classifier { state, scanned, attribution, ignored, on_record, before_undo, seen };
    for path in paths {
        match scanned.scan.differing.get(path) {
            Some(difference) => classifier.classify_differing(path, difference),
            None => classifier.classify_as_at_start(path),
        }
    }
    classifier.add_git_moves();
    if let Some(pull) = &scanned.history.pull {
        classifier.adopt_pull(pull)?;
    }
    Ok(classifier.seen)
}

impl Scanned {
    /// Whether the file is a by-product by its name, or by what the record says of it.
    pub(super) fn is_by_product(&self, state: &RunState, path: &str) -> bool {
        let Some(difference) = self.scan.differing.get(path) else { return false };
        match difference.standing {
            Standing::Disposable | Standing::OwnOutput => true,
            Standing::Untracked => state.ledger().by_products().contains_key(path),
            Standing::Tracked | Standing::Ignored => false,
        }
    }
}

impl Classifier<'_> {
    /// A file that has changed at some time, and that the scan has nothing to say of.
    fn classify_as_at_start(&mut self, path: &str) {
        let Some(OnRecord { start, latest }) = self.on_record.get(path) else { return };
        // A file that a user has since told the run to ignore was not changed back.
        let is_left_out = self.scanned.patterns.leaves_out(path);
        let is_not_checked_out = latest.ignored && self.attribution.is_checkout;
        if !is_left_out && !is_not_checked_out {
            let source = self.source_of(path, *start);
            self.add(FileChange {
                source,
                ignored: latest.ignored,
                ..FileChange::new(path, latest.after, *start)
            });
        }
    }

    fn classify_differing(&mut self, path: &str, difference: &Difference) {
        if difference.standing == Standing::Ignored && self.attribution.is_checkout {
            return;
        }
        let before = self.on_record.get(path).map_or(difference.start, |known| known.latest.after);
        let source = self.source_of(path, difference.now);
        let mut change = FileChange {
            source,
            ignored: self.ignored.ignores(path, difference.standing),
            ..FileChange::new(path, before, difference.now)
        };
        if self.set_aside(&change, difference) {
            // As far as the record goes, a by-product is as it was at the start.
            change.after = difference.start;
        } else if let Some(fault) = &difference.fault {
            self.seen.unreadable.insert(path.to_owned(), fault.clone());
        }
        self.add(change);
    }

    fn add(&mut self, change: FileChange) {
        let is_awaiting_undo = self.before_undo.get(change.path.as_str()) == Some(&change.after);
        if change.before != change.after && !is_awaiting_undo {
            self.seen.changes.push(change);
        }
    }

    fn source_of(&self, path: &str, now: Option<Digest>) -> ChangeSource {
        let Scanned { history, start, .. } = self.scanned;
        let pulled = history.pull.as_ref().and_then(|pull| pull.files.get(path));
        if pulled == Some(&now) {
            ChangeSource::Upstream
        } else if self.attribution.neighbours.left(path, now) {
            ChangeSource::Run
        } else if self.attribution.changed_by_checks.contains_key(path) {
            ChangeSource::Check
        } else if pulled.is_some()
            && start.files.contains_key(path)
            && !self.on_record.contains_key(path)
        {
            // The user's uncommitted changes from before the start were merged with upstream's.
            ChangeSource::Unknown
        } else {
            self.attribution.otherwise
        }
    }

    /// Says whether the file is a by-product, and notes that where the record will have to know.
    fn set_aside(&mut self, change: &FileChange, difference: &Difference) -> bool {
        let (path, patterns) = (change.path.as_str(), &self.scanned.patterns);
        let is_work_so_far = change.before != difference.start;
        let known = self.state.ledger().by_products().get(path);
        let kind = match difference.standing {
            Standing::Tracked | Standing::Ignored => return false,
            Standing::Disposable => return !is_work_so_far && !patterns.named.contains(path),
            Standing::OwnOutput => ByProductKind::Output,
            Standing::Untracked if patterns.is_named(path) => return false,
            Standing::Untracked if self.is_a_checks_report(path) => ByProductKind::Check,
            Standing::Untracked
                if patterns.is_watched(path) && !patterns.is_only_among_tests(path) =>
            {
                return false;
            }
            Standing::Untracked => match known {
                Some(known) if known.kind != ByProductKind::Unknown => return true,
                _ if self.is_rewritten_by_checks(change) => ByProductKind::Check,
                _ if patterns.is_watched(path) => return false,
                // Whatever made it, an executor who changes it has made it work.
                Some(known) if change.source == ChangeSource::Executor => {
                    return known.digest == difference.now;
                }
                Some(_) => ByProductKind::Unknown,
                None if self.has_just_appeared_from_nowhere(change) => ByProductKind::Unknown,
                None => return false,
            },
        };
        let digest = if kind == ByProductKind::Unknown { difference.now } else { None };
        let by_product = ByProduct { path: path.to_owned(), kind, digest };
        if known != Some(&by_product) {
            self.seen.by_products.push(by_product);
        }
        true
    }

    /// Whether a check has written the file as its report. A loose pattern alone must hide nothing.
    fn is_a_checks_report(&self, path: &str) -> bool {
        self.attribution.changed_by_checks.contains_key(path)
            && self.scanned.patterns.reports.matches(path)
    }

    /// Whether this is at least the second time in a row that a check has changed the file.
    fn is_rewritten_by_checks(&self, change: &FileChange) -> bool {
        let times = self.attribution.changed_by_checks.get(&change.path).copied().unwrap_or(0);
        let latest = self.on_record.get(change.path.as_str()).map(|known| known.latest.source);
        times > 1 || (times == 1 && latest == Some(ChangeSource::Check))
    }

    fn has_just_appeared_from_nowhere(&self, change: &FileChange) -> bool {
        // Outside git nothing is ever committed, so after the end a new file must count, or none ever would.
        let always_counts = self.scanned.start.git.is_none() && self.state.ending().is_some();
        change.source == ChangeSource::Unknown
            && change.before.is_none()
            && !self.on_record.contains_key(change.path.as_str())
            && !always_counts
    }

    fn add_git_moves(&mut self) {
        let known: BTreeSet<_> =
            self.state.ledger().git_moves().iter().map(|one| (one.kind, &one.commit)).collect();
        for work::GitMove { kind, commit } in &self.scanned.history.moves {
            let kind = match kind {
                work::GitMoveKind::Commit => GitMoveKind::Commit,
                work::GitMoveKind::Push => GitMoveKind::Push,
            };
            if !known.contains(&(kind, commit)) {
                let source = self.attribution.otherwise;
                self.seen.git_moves.push(GitMove { kind, commit: commit.clone(), source });
            }
        }
    }

    /// Moves the starting point of each file that upstream changed to upstream's content.
    fn adopt_pull(&mut self, pull: &Pull) -> Result<()> {
        let (mut new_starts, mut pulled_before) = (BTreeMap::new(), BTreeMap::new());
        for adoption in self.state.ledger().adoptions() {
            for file in &adoption.files {
                new_starts.insert(&file.path, file.new_start);
                if adoption.upstream.is_some() {
                    pulled_before.insert(&file.path, file.new_start);
                }
            }
        }
        let mut files = Vec::new();
        for (path, &new_start) in &pull.files {
            if pulled_before.get(path) == Some(&new_start)
                || self.scanned.patterns.leave_out.matches(path)
            {
                continue;
            }
            let now = self.scanned.digest_now(path)?;
            let start =
                self.scanned.scan.differing.get(path).map_or(now, |difference| difference.start);
            let old_start = new_starts.get(path).copied().unwrap_or(start);
            // Upstream's content lacks the uncommitted changes that the run started from, so it cannot stand in for them.
            let had_uncommitted_changes =
                self.scanned.start.files.contains_key(path) && now != new_start;
            if old_start != new_start && !had_uncommitted_changes {
                files.push(AdoptedFile { path: path.clone(), old_start, new_start, now });
            }
        }
        if !files.is_empty() {
            self.seen.pulled =
                Some(Adoption { files, upstream: Some(pull.commit.clone()), reason: None });
        }
        Ok(())
    }
}
