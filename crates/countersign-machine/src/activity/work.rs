//! Handing in evidence, from an execution, a repair or a controller's finish, and disputing a verdict.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::{
    Artifact, CriterionId, Digest, ErrorCode, Evidence, Problems, Refusal, Route, choose_from,
    relative_path,
};
use countersign_graph::Exit;
use foldhash::HashSet;

use super::{Hearing, setback};
use crate::files::name_some;
use crate::transition::Proposal;
use crate::{
    Event, FileChange, HandIn, HandInSource, Observed, PathSeen, RepairNote, RunState, SetbackKind,
    VerdictSource,
};

impl RunState {
    pub(super) fn hand_in(
        &self,
        mut evidence: Evidence,
        repair: Option<RepairNote>,
        hearing: &mut Hearing<'_>,
    ) -> Result<Proposal, Refusal> {
        let problems = &mut hearing.problems;
        if let Some(note) = &repair {
            problems.require_text(
                &note.reproduced,
                "reproduced",
                "Say how you reproduced the defect before mending it.",
            );
        }
        self.check_evidence(&evidence, problems);
        let digests = self.digest_artifacts(&mut evidence, hearing.observed, problems);
        hearing.close()?;

        let seen = hearing.observed.file_changes();
        let changes = match self.pins.work_folder {
            None if repair.is_some() || self.ledger.gate.open.is_some() => {
                &self.ledger.inline.changes_by(&evidence)
            }
            _ => seen,
        };
        let exit = match &repair {
            Some(note) => self.repair_exit(note, &evidence, changes)?,
            None => self.refuse_repeat(&evidence, changes).map(|()| Exit::Done)?,
        };
        let step = self.ledger.current_step().map(|record| record.step.id.clone());
        let hand_in = HandIn { step, evidence, digests, repair, source: HandInSource::Executor };
        Ok(Proposal::exit([Event::Evidence(Arc::new(hand_in))], exit).after_files(seen))
    }

    /// A ticked step, and one that meets its gate again after an earlier step was reopened, need no executor.
    pub(super) fn hand_in_unprompted(&self) -> Option<Proposal> {
        let record = self.ledger.current_step()?;
        let hand_in = match &record.evidence {
            Some(earlier) if record.regate => {
                HandIn { repair: None, source: HandInSource::Carried, ..(*earlier.record).clone() }
            }
            None if record.ticked => {
                let claim = "The supplied plan has this item ticked. Nothing else was handed in.";
                let evidence = record.due.iter().fold(Evidence::new(claim), |evidence, id| {
                    evidence.met(id.clone(), "ticked in the plan")
                });
                HandIn {
                    step: Some(record.step.id.clone()),
                    evidence,
                    digests: BTreeMap::new(),
                    repair: None,
                    source: HandInSource::Ticked,
                }
            }
            _ => return None,
        };
        Some(Proposal::exit([Event::Evidence(Arc::new(hand_in))], Exit::Done))
    }

    pub(super) fn dispute(
        &self,
        reason: String,
        is_of_work: bool,
        hearing: &mut Hearing<'_>,
    ) -> Result<Proposal, Refusal> {
        hearing.problems.require_text(
            &reason,
            "reason",
            "Say why the finding is wrong, or why the check is flaky.",
        );
        if !self.can_dispute() {
            let why = if self.ledger.gate.disputed {
                "this verdict was already disputed"
            } else {
                "no dispute is open against this verdict"
            };
            hearing.problems.add("outcome", why, "Answer `changed`, `reassess` or `blocked`.");
        }
        let changed =
            self.ledger.files.since(self.ledger.gate.opened_at, hearing.observed.file_changes());
        if is_of_work && !changed.is_empty() {
            let message = format!(
                "a dispute says that the work was right as it was, but {} changed since",
                name_some(changed.iter().map(|change| &change.path))
            );
            hearing.problems.add("outcome", message, "Answer `changed`, or undo the change.");
        }
        hearing
            .close()
            .map(|()| Proposal::exit([setback(SetbackKind::Disputed, reason)], Exit::Disputed))
    }

    fn check_evidence(&self, evidence: &Evidence, problems: &mut Problems) {
        problems.require_text(&evidence.summary, "summary", "Say what you did.");
        let mut reported = HashSet::default();
        for (index, row) in evidence.criteria.iter().enumerate() {
            if self.ledger.criterion(row.id.as_str()).is_none() {
                let known = self.ledger.criteria().iter().map(|criterion| criterion.id.as_str());
                let hint = if problems.is_full() {
                    String::new()
                } else {
                    choose_from(row.id.as_str(), known)
                };
                problems.add(
                    format!("criteria[{index}].id"),
                    format!("there is no criterion `{}`", row.id),
                    hint,
                );
            } else if !reported.insert(&row.id) {
                problems.add(
                    format!("criteria[{index}].id"),
                    format!("`{}` has two rows", row.id),
                    "Give one row for each criterion.",
                );
            }
            problems.require_text(
                &row.evidence,
                format_args!("criteria[{index}].evidence"),
                "Say what shows it, or why it is unmet or unchecked.",
            );
        }
        let due = self.ledger.due_now();
        let missing: Vec<&str> = due
            .iter()
            .filter(|id| !reported.contains(id))
            .map(CriterionId::as_str)
            .take(50)
            .collect();
        if !missing.is_empty() {
            let hint = "Add {\"id\", \"evidence\", \"result\"} for each. If one is not met, say `unmet` or `unchecked`.";
            problems.add(
                "criteria",
                format!("there is no row for `{}`, which is due", missing.join("`, `")),
                hint,
            );
        }
        for (index, skipped) in evidence.skipped.iter().enumerate() {
            problems.require_text(
                &skipped.impact,
                format_args!("skipped[{index}].impact"),
                "Say what skipping it risks.",
            );
        }
        if self.flow().spec().require_reproduce {
            problems.require_text(
                evidence.reproduce.as_deref().unwrap_or_default(),
                "reproduce",
                "Say how someone else can repeat the key check.",
            );
        }
        self.check_kind_items(evidence, problems);
    }

    fn check_kind_items(&self, evidence: &Evidence, problems: &mut Problems) {
        let items = self
            .ledger
            .contract()
            .and_then(|contract| contract.kind())
            .map_or(&[][..], |kind| kind.evidence());
        for (index, shown) in evidence.shown.iter().enumerate() {
            if !items.iter().any(|item| item.name == shown.item) {
                let hint = choose_from(&shown.item, items.iter().map(|item| item.name));
                problems.add(
                    format!("shown[{index}].item"),
                    format!("this work asks for no item `{}`", shown.item),
                    hint,
                );
            }
            problems.require_text(
                &shown.evidence,
                format_args!("shown[{index}].evidence"),
                "Say what shows it.",
            );
        }
        let is_listed = |name: &str| {
            evidence.shown.iter().any(|one| one.item == name)
                || evidence.skipped.iter().any(|one| one.check == name)
        };
        let missing: Vec<&str> =
            self.unaccounted_items().into_iter().filter(|name| !is_listed(name)).collect();
        if !missing.is_empty() {
            let hint = "Put each in `shown` as {\"item\", \"evidence\"}, or in `skipped` as {\"check\", \"impact\"}.";
            problems.add(
                "shown",
                format!("this kind of work must account for `{}`", missing.join("`, `")),
                hint,
            );
        }
    }

    /// The items of the kind of work that are neither shown nor skipped, once the last step is reached.
    pub(crate) fn unaccounted_items(&self) -> Vec<&'static str> {
        let ledger = &self.ledger;
        let kind = ledger
            .contract()
            .and_then(|contract| contract.kind())
            .filter(|_| ledger.cursor + 1 >= ledger.steps.len());
        kind.iter()
            .flat_map(|kind| kind.evidence())
            .map(|item| item.name)
            .filter(|name| !ledger.items.contains_key(*name))
            .collect()
    }

    /// The normal form of an artifact's path. Agents often give an absolute one, which is fine inside the work folder.
    pub fn artifact_path(&self, written: &str) -> Result<String, &'static str> {
        let inside = self
            .pins
            .work_folder
            .as_ref()
            .and_then(|folder| Utf8Path::new(written.trim()).strip_prefix(folder).ok());
        relative_path(inside.map_or(written, Utf8Path::as_str))
    }

    fn digest_artifacts(
        &self,
        evidence: &mut Evidence,
        observed: &Observed,
        problems: &mut Problems,
    ) -> BTreeMap<String, Digest> {
        const INSIDE: &str = "Name a path inside the work folder.";
        let mut digests = BTreeMap::new();
        for (index, artifact) in evidence.artifacts.iter_mut().enumerate() {
            let digest = match (
                self.artifact_path(artifact.name()),
                &mut *artifact,
                self.pins.work_folder.is_some(),
            ) {
                (_, Artifact::Inline { .. }, true) => Err((
                    "is inline, but this run has a work folder",
                    "Write it to a file, and give the file's path.",
                )),
                (_, Artifact::Path(_), false) => Err((
                    "is a path, but this run has no work folder",
                    "Give the content itself, as {\"name\", \"text\"}.",
                )),
                (Err(fault), ..) => Err((fault, INSIDE)),
                (Ok(normal), Artifact::Inline { name, .. }, _) => {
                    *name = normal;
                    continue;
                }
                (Ok(normal), Artifact::Path(path), _) => {
                    path.clone_from(&normal);
                    match observed.files.as_ref().and_then(|files| files.paths.get(&normal)) {
                        Some(PathSeen::Present(digest)) => Ok((normal, *digest)),
                        Some(PathSeen::Outside) => Err(("leads outside the work folder", INSIDE)),
                        Some(PathSeen::Absent) | None => Err((
                            "does not exist",
                            "Name only what is there now. Deleted files are noticed without being named.",
                        )),
                    }
                }
            };
            match digest {
                Ok((name, digest)) => _ = digests.insert(name, digest),
                Err((fault, hint)) => problems.add(
                    format!("artifacts[{index}]"),
                    format!("the artifact `{}` {fault}", artifact.name()),
                    hint,
                ),
            }
        }
        digests
    }

    fn is_same_evidence(&self, evidence: &Evidence) -> bool {
        let earlier = self
            .ledger
            .current_step()
            .map_or(&self.ledger.whole.evidence, |record| &record.evidence);
        earlier.as_ref().is_some_and(|earlier| earlier.evidence == *evidence)
    }

    /// Whether the files differ from those that were turned down: as they were checked, or as they
    /// were at the verdict, which may be about a change that came after the checks.
    fn changes_the_result(&self, changes: &[FileChange]) -> bool {
        let (files, gate) = (&self.ledger.files, &self.ledger.gate);
        let at_verdict = gate.open.as_ref().map(|_| gate.opened_at);
        at_verdict
            .into_iter()
            .chain([gate.bound])
            .any(|mark| !files.since(mark, changes).is_empty())
    }

    /// A controller that finishes again must have something new to show.
    fn refuse_repeat(&self, evidence: &Evidence, changes: &[FileChange]) -> Result<(), Refusal> {
        let gate = &self.ledger.gate;
        let answers_findings =
            gate.open.as_ref().is_some_and(|open| open.source != VerdictSource::Void);
        if answers_findings && self.is_same_evidence(evidence) && !self.changes_the_result(changes)
        {
            return Err(Refusal::new(
                ErrorCode::Unchanged,
                "neither the files nor the evidence differ from what was turned down",
                "Answer the open findings first.",
            ));
        }
        Ok(())
    }

    /// Tells a result repair from an evidence repair by what it changed, not by what it says.
    fn repair_exit(
        &self,
        note: &RepairNote,
        evidence: &Evidence,
        changes: &[FileChange],
    ) -> Result<Exit, Refusal> {
        let ledger = &self.ledger;
        let since_evidence = ledger.files.since(ledger.gate.bound, changes);
        let changed_outside =
            note.outside_change.as_ref().is_some_and(|what| !what.trim().is_empty());
        if ledger.gate.open.as_ref().is_some_and(|open| open.route == Route::Evidence) {
            // Keeping or undoing what had already changed at the verdict is no new work.
            let since_verdict: HashSet<String> = ledger
                .files
                .since(ledger.gate.opened_at, changes)
                .into_iter()
                .map(|change| change.path)
                .collect();
            if changed_outside
                || since_evidence.iter().any(|change| since_verdict.contains(&change.path))
            {
                return Ok(Exit::Changed);
            }
            return Ok(Exit::Evidence);
        }
        // Where a run has no files of any kind, the evidence is all that there is of the result.
        let only_evidence = self.pins.work_folder.is_none()
            && ledger.inline.is_empty()
            && !self.is_same_evidence(evidence);
        if changed_outside || only_evidence || self.changes_the_result(changes) {
            return Ok(Exit::Changed);
        }
        Err(Refusal::new(
            ErrorCode::Unchanged,
            "this repair changed nothing since the attempt that was turned down",
            "Mend the defect first. If what changed lies outside the files, name it in `outside_change`. If the finding is wrong, answer `disputed`.",
        ))
    }
}
