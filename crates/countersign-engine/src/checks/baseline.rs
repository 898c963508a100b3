//! Running the checks on the starting files, before anyone works on them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use countersign_contract::{CheckName, Digest, Timestamp};
use countersign_machine::{Baseline, CheckOutcome, Command, FilesSeen, RunState, Ticket};
use countersign_store::Blob;

use super::Setting;
use crate::commit::{Intent, Loaded};
use crate::files::{Attribution, Need, Neighbours, Observation, Patterns, Scanned};
use crate::host::work::CacheUse;
use crate::{Filter, Result, Run, StopSignal};

/// Tools and services outside the work folder change unseen, so no baseline is trusted for longer.
pub(crate) const BASELINE_LIFE: Duration = Duration::from_secs(3600);
/// How many of a folder's latest runs are asked for a baseline.
const LATEST_RUNS: usize = 8;
/// These differ from one call to the next, and no test depends on them.
const PASSING_VARIABLES: [&str; 5] = ["_", "OLDPWD", "PWD", "SHLVL", "SSH_CONNECTION"];

/// The baselines that a run is owed, on their way to its record.
struct Taking {
    setting: Setting,
    before: Scanned,
    owed: BTreeSet<CheckName>,
    /// How often the starting point had moved. If it moves again, what is taken here no longer holds.
    moves_of_start: usize,
    baselines: Vec<Baseline>,
    blobs: Vec<Blob>,
}

fn moves_of_start(state: &RunState) -> usize {
    state.ledger().adoptions().len() + state.ledger().handovers().len()
}

impl Run {
    /// Whether the run is still being planned, and lacks a baseline that could be taken meanwhile.
    pub(crate) fn could_take_baselines(&self) -> Result<bool> {
        self.with_state(|state| {
            state.is_before_the_work()
                && state.awaited().is_some_and(|awaited| awaited.waiting.is_none())
                && !state.baselines_owed().is_empty()
        })
    }

    /// Takes the baselines that the directive with `ticket` holds the first step for.
    pub(crate) fn take_baselines_under_claim(&self, ticket: Ticket) -> Result<()> {
        if self.take_baselines_from_relatives()? {
            return Ok(());
        }
        self.note_files_before_claim()?;
        if self.with_state(|state| state.ticket() != ticket)? {
            return Ok(());
        }
        let (claim, _) = self.keep_claim(None, ticket)?;
        let result = self.take_baselines(&claim.stop);
        claim.release();
        result
    }

    /// Runs each check that lacks a baseline on the starting files, and records the results.
    pub(crate) fn take_baselines(&self, stop: &StopSignal) -> Result<()> {
        let neighbours = Neighbours::of(self)?;
        let Some(mut taking) = self.with_loaded(|loaded| self.begin_taking(loaded, &neighbours))?
        else {
            return Ok(());
        };
        self.check_has_code(&taking.setting.config, &taking.owed)?;
        // The work folder has the warm caches, and the very tools that later runs of the check will use.
        let is_as_at_start = taking.setting.changes.is_empty();
        for name in taking.owed.clone() {
            let digest = if is_as_at_start { taking.digest_of_setting(self, &name) } else { None };
            if let Some(digest) = digest
                && let Some((baseline, results)) = self.baseline_of_another_run(&name, digest)?
            {
                taking.baselines.push(baseline);
                taking.blobs.extend(results);
                continue;
            }
            let tested = taking.setting.at_workbench(stop, |bench| {
                if is_as_at_start { bench.run_in_folder(&name) } else { bench.run_on_start(&name) }
            });
            let Some(tested) = tested else { return Ok(()) };
            let baseline = tested.baseline(name, &mut taking.blobs);
            taking.baselines.push(Baseline { setting: digest, ..baseline });
        }
        self.unconditional().commit(|loaded| self.record_taking(loaded, &taking, &neighbours))?;
        Ok(())
    }

    fn begin_taking(&self, loaded: &mut Loaded, neighbours: &Neighbours) -> Result<Option<Taking>> {
        let owed = loaded.state.baselines_owed();
        if owed.is_empty() {
            return Ok(None);
        }
        let scanned = self.scan(loaded, &BTreeSet::new(), Need::Required, CacheUse::Update)?;
        let Some(before) = scanned else { return Ok(None) };
        let state = &loaded.state;
        let seen = before.classify(state, &Attribution::by_onlooker(state, neighbours))?;
        Ok(Some(Taking {
            setting: Setting::of(&self.engine, state, Some(&before), &seen),
            before,
            owed,
            moves_of_start: moves_of_start(state) + usize::from(seen.pulled.is_some()),
            baselines: Vec::new(),
            blobs: Vec::new(),
        }))
    }

    fn record_taking(
        &self,
        loaded: &mut Loaded,
        taking: &Taking,
        neighbours: &Neighbours,
    ) -> Result<Intent> {
        let scanned = self.scan(loaded, &BTreeSet::new(), Need::Required, CacheUse::Read)?;
        let Some(after) = scanned else { return Ok(Intent::AlreadyDone) };
        let state = &loaded.state;
        let changed = taking.before.changed_by_the_time_of(&after);
        let changed_by_checks: BTreeMap<String, u32> = if taking.setting.changes.is_empty() {
            changed.into_iter().map(|path| (path, 1)).collect()
        } else {
            BTreeMap::new()
        };
        let attribution = Attribution {
            changed_by_checks: &changed_by_checks,
            ..Attribution::by_onlooker(state, neighbours)
        };
        let mut files = after.observe(state, &attribution)?;
        let mut baselines = taking.baselines.clone();
        baselines.retain(|baseline| taking.still_holds(&baseline.check, state, &files.seen));
        files.blobs.extend_from_slice(&taking.blobs);
        Ok(Observation::intent(Some(files), Command::Baselines(baselines), self.observe(state)))
    }

    /// A recent baseline of `check` from the same files and surroundings, with the blob of its results.
    fn baseline_of_another_run(
        &self,
        check: &CheckName,
        setting: Digest,
    ) -> Result<Option<(Baseline, Option<Blob>)>> {
        let Some(folder) = self.pins_and_start()?.0.work_folder.clone() else { return Ok(None) };
        let now = self.engine.parts().clock.now();
        let listings = self.engine.listings(&Filter::all().work_folder(folder), None)?;
        for (id, _) in listings.iter().filter(|(id, _)| id != self.id()).take(LATEST_RUNS) {
            // A run that cannot be read only costs the time of running the check.
            if let Ok(Some(found)) = self.engine.handle(id).lend_baseline(check, setting, now) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn lend_baseline(
        &self,
        check: &CheckName,
        setting: Digest,
        now: Timestamp,
    ) -> Result<Option<(Baseline, Option<Blob>)>> {
        self.with_loaded(|loaded| {
            let Some(own) = loaded.state.ledger().baselines().get(check).cloned() else {
                return Ok(None);
            };
            let is_usable = own.setting == Some(setting)
                && own.reused_from.is_none()
                && matches!(own.outcome, CheckOutcome::Passed | CheckOutcome::Failed)
                && now < own.at.after(BASELINE_LIFE);
            if !is_usable || self.ignored_files_have_changed(loaded)? {
                return Ok(None);
            }
            let results = own.results.map(|blob| self.blob(blob)).transpose()?.map(Blob::new);
            let reused_from = Some(self.id().clone());
            Ok(Some((Baseline { reused_from, millis: 0, ..Baseline::clone(&own) }, results)))
        })
    }

    /// Whether something was installed, or an ignored file was edited, since this run started.
    fn ignored_files_have_changed(&self, loaded: &mut Loaded) -> Result<bool> {
        let (start, state) = (self.starting_files(loaded)?, &loaded.state);
        let (Some(folder), Some(start)) = (self.engine.folder_with_files(loaded)?, start) else {
            return Ok(true);
        };
        let patterns = Patterns::of(state, &BTreeSet::new());
        Ok(!folder.ignored_changes(&start, &patterns.coverage()).is_ok_and(|all| all.is_empty()))
    }
}

impl Taking {
    /// The digest of what the check's result is known to depend on. Code in a program has none.
    fn digest_of_setting(&self, run: &Run, check: &CheckName) -> Option<Digest> {
        let spec = self.setting.config.checks.get(check)?;
        if spec.run.is_none() || self.moves_of_start > 0 {
            return None;
        }
        let mut environment: BTreeMap<String, String> =
            run.engine.host().processes.environment().into_iter().collect();
        environment.retain(|name, _| {
            !PASSING_VARIABLES.contains(&name.as_str()) && !name.starts_with("COUNTERSIGN_")
        });
        let start = &self.before.start;
        let commit = start.git.as_ref().map(|git| (&git.commit, &git.absent));
        let left_out = self.setting.config.left_out();
        let ignored = start.ignored_paths.iter().flat_map(|ignored| &ignored.paths);
        let ignored: Vec<_> =
            ignored.filter(|it| !left_out.matches(it.trim_end_matches('/'))).collect();
        let parts = (spec, commit, &start.files, ignored, environment);
        Some(Digest::of(serde_json::to_vec(&parts).ok()?))
    }

    /// Whether the check and the starting point are still those that the baseline was taken for.
    fn still_holds(&self, check: &CheckName, state: &RunState, seen: &FilesSeen) -> bool {
        // Beside a planner, an edit may have reached the check. Under the engine's claim it is the check's own.
        let is_alone = state.claim().is_none_or(|claim| claim.is_the_engines());
        let was_edited = self.setting.changes.is_empty()
            && state.ledger().changes_from_starting_point(seen).iter().any(|change| {
                change.before.is_some() || crate::files::is_test_by_name(&change.path)
            });
        (is_alone || !was_edited)
            && state.config().checks.get(check) == self.setting.config.checks.get(check)
            && moves_of_start(state) + usize::from(seen.pulled.is_some()) == self.moves_of_start
    }
}
