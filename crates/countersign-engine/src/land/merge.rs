//! Merging the target into a run's work, and having the result judged.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use countersign_contract::{ErrorCode, NextAction, file_name};
use countersign_machine::{Command, Event, LandingStep, RunState, TargetMerge};

use super::{Lander, hindered};
use crate::files::{Attribution, Need, Neighbours, Observation};
use crate::host::checkouts::{Checkout, WorktreeStage};
use crate::host::work::{CacheUse, Pull};
use crate::worktree::{RunTrees, cannot};
use crate::{Error, Result};

/// The trees of one merge.
pub(super) struct Merge {
    /// The run's starting point, its files, the target, and the result.
    start: String,
    work: String,
    target: String,
    pub tree: String,
    /// Paths from the top of the checkout.
    conflicts: Vec<String>,
}

impl Merge {
    pub fn is_verified(&self) -> bool {
        self.conflicts.is_empty() && self.tree == self.work
    }

    /// Whether the target has all of the work already.
    pub fn adds_nothing(&self) -> bool {
        self.conflicts.is_empty() && self.tree == self.target
    }
}

/// Whether the work folder has something of the user's in it, which a merge would take out.
pub(super) fn must_leave_its_folder(state: &RunState) -> bool {
    for entry in state.history().iter().rev() {
        match &entry.event {
            Event::Adopted(adoption) if adoption.upstream.is_none() => return true,
            Event::Landing(step) if matches!(**step, LandingStep::Relocated(_)) => return false,
            _ => {}
        }
    }
    state.worktree().is_none()
}

/// Whether a change to this file may call for other packages than the setup has installed.
pub(crate) fn lists_dependencies(path: &str) -> bool {
    const NAMES: [&str; 7] = [
        ".gitmodules",
        "Gemfile",
        "composer.json",
        "go.mod",
        "package.json",
        "pom.xml",
        "pyproject.toml",
    ];
    const ENDINGS: [&str; 5] = [".lock", ".lockb", "-lock.json", "-lock.yaml", ".gradle"];
    let name = file_name(path);
    NAMES.contains(&name)
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (name.starts_with("requirements") && name.ends_with(".txt"))
}

impl Lander<'_> {
    /// Merges the run's files with `commit`. It writes nothing but git's objects.
    pub(super) fn merge_with(&self, trees: &RunTrees, commit: &str) -> Result<Merge> {
        let (git, failed) = (&*self.home, cannot("merge the work"));
        let version = trees.state.files_to_land();
        let changes = trees.work(version);
        let start = trees.starting_tree(git, version)?;
        let work = trees.with_changes(git, &start, &changes)?;
        let target = git.tree_of(commit).map_err(&failed)?;
        let merged = git.merge(&start, &work, &target).map_err(&failed)?;
        let mut conflicts: BTreeSet<String> = merged.conflicts.into_iter().collect();

        // A conflict that a repair and its review have let through is still one.
        let merges = &trees.state.landing_state().merges;
        let earlier: BTreeSet<&String> = merges.iter().flat_map(|(it, _)| &it.conflicts).collect();
        for change in changes.iter().filter(|change| earlier.contains(&change.path)) {
            if change.after.is_some_and(|digest| trees.has_conflict_markers(&change.path, digest)) {
                conflicts.insert(trees.path_in_checkout(&change.path));
            }
        }
        let conflicts = conflicts.into_iter().collect();
        Ok(Merge { start, work, target, tree: merged.tree, conflicts })
    }

    pub(super) fn require_verified_files(&self) -> Result<()> {
        self.run.with_loaded(|loaded| {
            let mut observed = self.run.observe(&loaded.state);
            if let Some(scanned) =
                self.run.scan(loaded, &BTreeSet::new(), Need::Required, CacheUse::Read)?
            {
                let neighbours = Neighbours::default();
                let attribution = Attribution::by_onlooker(&loaded.state, &neighbours);
                observed.files = Some(scanned.classify(&loaded.state, &attribution)?);
            }
            Ok(loaded.state.require_files_to_land(&observed, &BTreeSet::new())?)
        })
    }

    pub(super) fn begin_merge(&self, trees: &RunTrees, tip: &str, merge: &Merge) -> Result<()> {
        let mut conflicts = Vec::new();
        for path in &merge.conflicts {
            let Some(path) = trees.path_in_folder(path) else {
                let message = format!("the work conflicts in `{path}`, outside its work folder");
                return Err(Error::new(ErrorCode::Unavailable, message, "Merge it by hand."));
            };
            conflicts.push(path.to_owned());
        }
        if let Some(folder) = self.run.engine.work_folder_of(&trees.state)? {
            crate::files::keep_commit(&*folder, self.run.id(), tip);
        }
        let announced =
            TargetMerge { branch: self.into.clone(), commit: tip.to_owned(), conflicts };
        let step = LandingStep::Merging(announced.clone());
        self.run
            .command_on_files(Command::Land { actor: self.by.cloned(), step }, Need::Required)?;
        self.write_merge(trees, &announced, merge)
    }

    /// Writes a merge that was announced to the worktree, makes the target the run's starting point,
    /// and goes on to the gate or the repair.
    pub(super) fn write_merge(
        &self,
        trees: &RunTrees,
        announced: &TargetMerge,
        merge: &Merge,
    ) -> Result<()> {
        let failed = cannot("write the merge to the run's worktree");
        let checkout = self.own_checkout(&trees.state)?;
        let write_files =
            || match checkout.rewrite_files(&merge.work, &merge.tree).map_err(&failed)? {
                Some(obstacle) => Err(hindered(&obstacle).with_hint(
                    "They are as they were. Move them out of the worktree, and land again.",
                )),
                None => Ok(()),
            };
        write_files()?;
        checkout.rest_on(&announced.commit).map_err(&failed)?;

        let paths = checkout.changed_paths(&merge.start, &merge.target).map_err(&failed)?;
        let digests = checkout.digests_in(&announced.commit, &paths).map_err(&failed)?;
        let mut files = BTreeMap::new();
        for (path, digest) in paths.iter().zip(digests) {
            files.extend(trees.path_in_folder(path).map(|path| (path.to_owned(), digest)));
        }
        let pull = Pull { commit: announced.commit.clone(), files };
        if announced.conflicts.is_empty() && paths.iter().any(|path| lists_dependencies(path)) {
            checkout.set_stage(WorktreeStage::Filled).map_err(&failed)?;
        }
        self.run.commit(|loaded| {
            let mut files = None;
            if let Some(scanned) =
                self.run.scan(loaded, &BTreeSet::new(), Need::Required, CacheUse::Read)?
            {
                files = Some(scanned.observe_merge(&loaded.state, &pull)?);
            }
            // No reviewer will see these files, so what was scanned must be the merge and nothing else.
            write_files()?;
            let step = LandingStep::Merged(announced.clone());
            let command = Command::Land { actor: self.by.cloned(), step };
            Ok(Observation::intent(files, command, self.run.observe(&loaded.state)))
        })?;
        self.pass_gate()
    }

    /// Has the engine judge the merge, or waits for another process that is doing so.
    pub(super) fn pass_gate(&self) -> Result<()> {
        let is_at_gate = |state: &RunState| state.ending().is_some() && state.awaited().is_some();
        loop {
            self.run.settle()?;
            if !self.run.with_state(is_at_gate)? {
                break;
            } else if self.run.stop.wait(Duration::from_millis(50)) {
                return Ok(());
            }
        }
        let Some(why) = self.run.with_state(why_the_merge_is_stuck)? else { return Ok(()) };
        Err(Error::new(
            ErrorCode::Unavailable,
            format!("the merge with `{}` did not pass: {}", self.into, why.trim_end_matches('.')),
            "The merge is in the run's worktree. Mend the cause and land again. The log has more.",
        )
        .with_next_action(NextAction::ReadLog(self.run.id().clone())))
    }

    /// The checkout that the run works in.
    pub(super) fn own_checkout(&self, state: &RunState) -> Result<Box<dyn Checkout>> {
        let folder = state.pins().work_folder.as_deref();
        self.run.engine.require_checkout(folder.unwrap_or(self.home.top()))
    }
}

/// What the gate had against a merge that it could not send back to work.
fn why_the_merge_is_stuck(state: &RunState) -> Option<String> {
    if !state.landing_state().merge_is_unchecked {
        return None;
    }
    state.history().iter().rev().find_map(|entry| match &entry.event {
        Event::Verdict(record) => {
            let findings = record.verdict.findings.iter().map(|finding| finding.detail.as_str());
            Some(
                [record.verdict.summary.as_str()]
                    .into_iter()
                    .chain(findings)
                    .collect::<Vec<_>>()
                    .join(" "),
            )
        }
        _ => None,
    })
}
