//! Handing in evidence, from an execution, a repair or a controller's finish, and disputing a verdict.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::{
    Artifact, CriterionId, Digest, ErrorCode, Evidence, Problems, Refusal, Route, choose_from,
    relative_path,
};
use countersign_graph::{Activity, Exit};
use foldhash::HashSet;

use super::{ReplyContext, setback};
use crate::files::list_paths;
use crate::transition::Conclusion;
use crate::{
    Event, FileChange, HandIn, HandInSource, Observed, PathSeen, RepairNote, RunState, SetbackKind,
    VerdictSource,
};

/// Why an artifact is refused, and how to mend that.
struct ArtifactFault {
    fault: &'static str,
    hint: &'static str,
}

impl RunState {
    /// Takes an executor's evidence. After a failed attempt, it must say what was done differently.
    pub(super) fn execute(
        &self,
        evidence: Evidence,
        approach: Option<String>,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        let last_failure = self.ledger.gate.failed_attempts.last().map(|entry| &entry.event);
        let Some(Event::Setback(failure)) = last_failure else {
            return self.hand_in(evidence, None, context);
        };
        let hint = "An earlier attempt failed. Say what you did differently this time.";
        context.problems.require_text(approach.as_deref().unwrap_or_default(), "approach", hint);
        let note = RepairNote { approach, ..RepairNote::new(&failure.reason) };
        self.hand_in(evidence, Some(note), context)
    }

    pub(super) fn fail_attempt(
        &self,
        reason: String,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        context.problems.require_text(&reason, "reason", "Say what you tried, and how it failed.");
        if !self.node().handles(Exit::Failed) {
            let hint = "Answer `done` and report what is `unmet`, or `reassess` or `blocked`.";
            context.problems.add("outcome", "this flow takes no report of a failed attempt", hint);
        }
        context.refuse_if_faulty()?;
        Ok(Conclusion::exit([setback(SetbackKind::FailedAttempt, reason)], Exit::Failed))
    }

    pub(super) fn hand_in(
        &self,
        mut evidence: Evidence,
        repair: Option<RepairNote>,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        let problems = &mut context.problems;
        if let Some(note) = &repair {
            problems.require_text(
                &note.reproduced,
                "reproduced",
                "Say how you reproduced the defect before mending it.",
            );
        }
        self.check_evidence(&evidence, problems);
        self.check_requests(&mut evidence, problems);
        let digests = self.digest_artifacts(&mut evidence, context.observed, problems);
        context.refuse_if_faulty()?;

        let seen = context.observed.file_changes();
        // With no work folder, what an attempt changed is in its inline artifacts. That is only
        // worth working out when the attempt answers a verdict.
        let changes = match self.pins.work_folder {
            None if repair.is_some() || self.ledger.gate.open_verdict.is_some() => {
                &self.ledger.inline.changes_by(&evidence)
            }
            _ => seen,
        };
        let exit = match &repair {
            Some(note) if self.node().activity() == Activity::Repair => {
                self.repair_exit(note, &evidence, changes)?
            }
            _ => {
                self.refuse_repeat(&evidence, changes)?;
                Exit::Done
            }
        };
        let step = self.ledger.current_step().map(|record| record.step.id.clone());
        let hand_in = HandIn { step, evidence, digests, repair, source: HandInSource::Executor };
        Ok(Conclusion::exit([Event::Evidence(Arc::new(hand_in))], exit))
    }

    /// A ticked step, and one that meets its gate again after an amendment or a reopening, need no executor.
    pub(super) fn hand_in_unprompted(&self) -> Option<Conclusion> {
        let record = self.ledger.current_step()?;
        let hand_in = match &record.evidence {
            Some(earlier) if record.meets_gate_again => {
                HandIn { repair: None, source: HandInSource::Carried, ..(*earlier.record).clone() }
            }
            None if record.ticked => {
                let summary = "The supplied plan has this item ticked. Nothing else was handed in.";
                let mut evidence = Evidence::new(summary);
                for id in &record.due {
                    evidence = evidence.met(id.clone(), "ticked in the plan");
                }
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
        Some(Conclusion::exit([Event::Evidence(Arc::new(hand_in))], Exit::Done))
    }

    pub(super) fn dispute(
        &self,
        reason: String,
        is_of_work: bool,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        context.problems.require_text(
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
            context.problems.add("outcome", why, "Answer `changed`, `reassess` or `blocked`.");
        }
        let mut changed =
            self.ledger.files.since(self.ledger.gate.opened_at, context.observed.file_changes());
        changed.retain(|change| change.source.is_own());
        if is_of_work && !changed.is_empty() {
            let message = format!(
                "a dispute says that the work was right as it was, but {} changed since",
                list_paths(changed.iter().map(|change| &change.path))
            );
            context.problems.add("outcome", message, "Answer `changed`, and say what you changed.");
        }
        context.refuse_if_faulty()?;
        Ok(Conclusion::exit([setback(SetbackKind::Disputed, reason)], Exit::Disputed))
    }

    fn check_evidence(&self, evidence: &Evidence, problems: &mut Problems) {
        problems.require_text(&evidence.summary, "summary", "Say what you did.");
        self.check_rows(evidence, problems);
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

    /// Every criterion that is due needs one row, and every row must name a criterion.
    fn check_rows(&self, evidence: &Evidence, problems: &mut Problems) {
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
        let Some(kind) = ledger.contract().and_then(|contract| contract.kind()) else {
            return Vec::new();
        };
        if ledger.cursor + 1 < ledger.steps.len() {
            return Vec::new();
        }
        let names = kind.evidence().iter().map(|item| item.name);
        names.filter(|name| !ledger.items.contains_key(*name)).collect()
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

    /// Puts each artifact's name in its normal form, and returns the digests of those that are files.
    fn digest_artifacts(
        &self,
        evidence: &mut Evidence,
        observed: &Observed,
        problems: &mut Problems,
    ) -> BTreeMap<String, Digest> {
        let mut digests = BTreeMap::new();
        for (index, artifact) in evidence.artifacts.iter_mut().enumerate() {
            match self.digest_artifact(artifact, observed) {
                Ok(Some(digest)) => {
                    digests.insert(artifact.name().to_owned(), digest);
                }
                Ok(None) => {}
                Err(ArtifactFault { fault, hint }) => problems.add(
                    format!("artifacts[{index}]"),
                    format!("the artifact `{}` {fault}", artifact.name()),
                    hint,
                ),
            }
        }
        digests
    }

    /// Puts the artifact's name in its normal form. An inline artifact has no digest.
    fn digest_artifact(
        &self,
        artifact: &mut Artifact,
        observed: &Observed,
    ) -> Result<Option<Digest>, ArtifactFault> {
        const INSIDE: &str = "Name a path inside the work folder.";
        let refuse = |fault, hint| Err(ArtifactFault { fault, hint });
        let has_work_folder = self.pins.work_folder.is_some();
        let normal = self
            .artifact_path(artifact.name())
            .map_err(|fault| ArtifactFault { fault, hint: INSIDE });
        match artifact {
            Artifact::Inline { .. } if has_work_folder => refuse(
                "is inline, but this run has a work folder",
                "Write it to a file, and give the file's path.",
            ),
            Artifact::Path(_) if !has_work_folder => refuse(
                "is a path, but this run has no work folder",
                "Give the content itself, as {\"name\", \"text\"}.",
            ),
            Artifact::Inline { name, .. } => {
                *name = normal?;
                Ok(None)
            }
            Artifact::Path(path) => {
                *path = normal?;
                match observed.files.as_ref().and_then(|files| files.paths.get(path)) {
                    Some(PathSeen::Present(digest)) => Ok(Some(*digest)),
                    Some(PathSeen::Outside) => refuse("leads outside the work folder", INSIDE),
                    Some(PathSeen::Absent) | None => refuse(
                        "does not exist",
                        "Name only what is there now. Deleted files are noticed without being named.",
                    ),
                }
            }
        }
    }

    fn is_same_evidence(&self, evidence: &Evidence) -> bool {
        let earlier = self
            .ledger
            .current_step()
            .map_or(&self.ledger.result.evidence, |record| &record.evidence);
        earlier.as_ref().is_some_and(|earlier| earlier.evidence == *evidence)
    }

    /// Whether the files differ from those that were turned down: as they were checked, or as they
    /// were at the verdict, which may be about a change that came after the checks.
    fn changes_the_result(&self, changes: &[FileChange]) -> bool {
        let gate = &self.ledger.gate;
        let differs_from = |version| !self.ledger.files.since(version, changes).is_empty();
        let was_adopted = !self.ledger.files.adopted_after(gate.bound_to).is_empty();
        was_adopted
            || differs_from(gate.bound_to)
            || (gate.open_verdict.is_some() && differs_from(gate.opened_at))
    }

    /// A controller that finishes again must have something new to show.
    fn refuse_repeat(&self, evidence: &Evidence, changes: &[FileChange]) -> Result<(), Refusal> {
        let gate = &self.ledger.gate;
        let answers_findings =
            gate.open_verdict.as_ref().is_some_and(|open| open.source != VerdictSource::Void);
        if answers_findings
            && self.is_same_evidence(evidence)
            && !self.changes_the_result(changes)
            && !self.asks_for_an_open_exception(evidence)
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
        let since_evidence = ledger.files.since(ledger.gate.bound_to, changes);
        let changed_outside =
            note.outside_change.as_ref().is_some_and(|what| !what.trim().is_empty());
        if ledger.gate.open_verdict.as_ref().is_some_and(|open| open.route == Route::Evidence) {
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
        let asks = self.asks_for_an_open_exception(evidence);
        if changed_outside || only_evidence || asks || self.changes_the_result(changes) {
            return Ok(Exit::Changed);
        }
        Err(Refusal::new(
            ErrorCode::Unchanged,
            "this repair changed nothing since the attempt that was turned down",
            "Mend the defect first. If what changed lies outside the files, name it in `outside_change`. If the finding is wrong, answer `disputed`.",
        ))
    }
}
