//! The CI gate: whether a checkout is the work of complete runs, on the owner's terms.
//!
//! It reads bundles, the checkout and git, and no store.

mod base;
mod checks;
mod coverage;
mod options;
mod report;
mod summary;
mod terms;
mod versions;

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_contract::{ErrorCode, file_name};
use countersign_machine::{Change, Config, FileStatus, RunState, audit};

use self::GateFailureKind as Kind;
use self::base::{Base, BranchChanges, cannot_read};
pub use self::options::{GateOptions, Signers};
pub use self::report::{GateFailure, GateFailureKind, GateReport, GatedCheck, GatedFile, GatedRun};
use crate::{Bundle, CheckOptions, Engine, Error, Result};

/// A bundle that may speak of the checkout.
struct Candidate {
    path: String,
    bundle: Bundle,
    changes: Vec<Change>,
    state: RunState,
}

impl Candidate {
    fn is_complete(&self) -> bool {
        self.state.ending().is_some_and(|ending| ending.is_complete())
    }
}

/// The gate, while it judges one checkout.
struct Gate<'a> {
    engine: &'a Engine,
    options: &'a GateOptions<'a>,
    base: Option<Base<'a>>,
    /// The owner's terms.
    terms: Arc<Config>,
    /// Whether the terms are the base's. If not, they are the engine's.
    base_has_terms: bool,
    report: GateReport,
}

impl Engine {
    /// Judges this engine's work folder by bundles. It gives `None` if it was stopped. It stores
    /// nothing, and runs checks only if `options` ask for that.
    ///
    /// The owner's terms are the base's `countersign.toml`, or else this engine's configuration.
    pub fn ci_gate(&self, options: &GateOptions<'_>) -> Result<Option<GateReport>> {
        let Some(path) = self.work_folder() else {
            let hint = "Give the engine the checkout as its work folder.";
            return Err(Error::new(ErrorCode::InvalidInput, "there is no checkout to judge", hint));
        };
        let reads_the_base =
            options.runs_checks || matches!(options.signers, Some(Signers::InBase(_)));
        if reads_the_base && options.base.is_none() {
            let message = "the checks or the signers are to be the base's, and no base is named";
            let hint = "Name the branch that this one is to be merged into.";
            return Err(Error::new(ErrorCode::InvalidInput, message, hint));
        }
        let folder = self.open_work_folder(path)?;
        let base = options.base.as_deref().map(|base| Base::open(&*folder, base)).transpose()?;
        let of_base = match &base {
            Some(base) => base.configuration_at(&base.tip)?,
            None => None,
        };
        let base_has_terms = of_base.is_some();
        let terms = match of_base {
            Some(config) => Arc::new(config),
            None => self.config()?,
        };
        let report = GateReport::default();
        Gate { engine: self, options, base, terms, base_has_terms, report }.judge()
    }
}

impl Gate<'_> {
    fn judge(mut self) -> Result<Option<GateReport>> {
        let branch = self.base.as_ref().map(|base| base.changes(&self.terms)).transpose()?;
        let mut runs = self.read_bundles(branch.as_ref())?;
        if branch.is_none() {
            runs = self.keep_the_run_of_these_files(runs)?;
        }
        self.judge_records(&runs)?;
        if let Some(branch) = &branch {
            self.judge_changes(branch, &runs)?;
        }

        let is_counted = |(_, gated): &(&Candidate, &GatedRun)| gated.set_aside.is_none();
        let counted: Vec<&Candidate> =
            runs.iter().zip(&self.report.runs).filter(is_counted).map(|(run, _)| run).collect();
        if self.options.requires_complete && !counted.iter().any(|run| run.is_complete()) {
            let detail = "No run that ended `complete` speaks of these files.".to_owned();
            self.report.fail(Kind::NoCompleteRun, detail);
        }
        for run in &counted {
            self.judge_terms(run)?;
        }
        if branch.is_some() {
            self.compare_with_checkout(counted.iter().copied())?;
        }
        if !self.options.runs_checks {
            self.require_checked_files();
        } else if self.report.passed() && !self.run_checks(&counted)? {
            return Ok(None);
        }
        Ok(Some(self.report))
    }

    /// The bundles that the base does not have already, oldest run first.
    fn read_bundles(&self, branch: Option<&BranchChanges>) -> Result<Vec<Candidate>> {
        let given = &self.options.bundles;
        let mut old = BTreeSet::new();
        if let (Some(base), Some(branch)) = (&self.base, branch) {
            let paths: Vec<&str> = given.iter().map(|(path, _)| path.as_str()).collect();
            old = base.commits.unchanged(&branch.merge_base, &paths).map_err(cannot_read)?;
        }
        let mut runs = Vec::new();
        for (path, bytes) in given.iter().filter(|(path, _)| !old.contains(path)) {
            let name_it = |error: Error| {
                Error::new(error.code(), format!("`{path}`: {}", error.message()), error.hint())
            };
            let bundle = Bundle::parse(bytes).map_err(name_it)?;
            let (changes, state) = bundle.replay().map_err(name_it)?;
            self.engine.check_bundle_fits(state.pins()).map_err(name_it)?;
            runs.push(Candidate { path: path.clone(), bundle, changes, state });
        }
        runs.sort_by_key(|run| run.state.started_at());
        Ok(runs)
    }

    /// With no base, only one run can speak of the checkout.
    fn keep_the_run_of_these_files(&mut self, mut runs: Vec<Candidate>) -> Result<Vec<Candidate>> {
        let Some(index) = self.compare_with_checkout(runs.iter())? else {
            let hint = "Export a run, and commit its bundle with the work.";
            return Err(Error::new(ErrorCode::NotFound, "there is no bundle to verify", hint));
        };
        let run = runs.swap_remove(index);
        for change in run.state.ledger().reviewed_changes() {
            let runs = vec![run.state.id().clone()];
            let file = GatedFile { path: change.path, status: change.status, runs };
            self.report.changed_files.push(file);
        }
        Ok(vec![run])
    }

    /// Finds the run that verified exactly these files, or else the latest, and gives its position.
    fn compare_with_checkout<'r>(
        &mut self,
        runs: impl Iterator<Item = &'r Candidate>,
    ) -> Result<Option<usize>> {
        let mut runs: Vec<(usize, &Candidate)> = runs.enumerate().collect();
        runs.sort_by_key(|(_, run)| (run.is_complete(), run.state.updated_at()));
        let mut chosen = None;
        for (index, run) in runs.into_iter().rev() {
            let found = self.engine.verify_replayed(&run.bundle, &run.changes, &run.state)?;
            let has_these_files = found.stale.files.is_empty() && !found.unnamed_files_differ;
            if chosen.is_none() || (has_these_files && run.is_complete()) {
                chosen = Some(index);
                self.report.verification = Some(found);
            }
            if has_these_files || self.options.runs_checks {
                break;
            }
        }
        Ok(chosen)
    }

    /// Each record must keep the promises, and be signed if that is asked for.
    fn judge_records(&mut self, runs: &[Candidate]) -> Result<()> {
        let signers = match (&self.options.signers, &self.base) {
            (Some(Signers::Text(text)), _) => Some(text.clone()),
            (Some(Signers::InBase(path)), Some(base)) => Some(base.signers(path)?),
            _ => None,
        };
        for Candidate { path, bundle, changes, state } in runs {
            let mut gated = GatedRun::new(path, bundle, state);
            let breaches = audit(changes).into_iter().map(|breach| {
                format!("{}, at revision {}: {}", breach.promise, breach.revision, breach.detail)
            });
            let detail = format!("The record in `{path}` breaks promises.");
            self.report.fail_for(Kind::BrokenPromise, detail, breaches.collect());
            if let Some(signers) = &signers {
                match self.engine.signer_of(bundle, signers)? {
                    Ok(signer) => gated.signer = Some(signer),
                    Err(why) => {
                        let detail = format!("`{path}` needs an allowed signature, and {why}.");
                        self.report.fail(Kind::Unsigned, detail);
                    }
                }
            }
            self.report.runs.push(gated);
        }
        Ok(())
    }

    /// Sets aside the runs that do not fit the branch, and fails for the files that no other accounts for.
    fn judge_changes(&mut self, branch: &BranchChanges, runs: &[Candidate]) -> Result<()> {
        let Some(base) = &self.base else { return Ok(()) };
        let coverage = coverage::of(base, branch, runs)?;
        let report = &mut self.report;
        for (index, (run, gated)) in runs.iter().zip(&mut report.runs).enumerate() {
            if !run.is_complete() {
                gated.set_aside = Some("it is not complete".to_owned());
            } else if let Some(paths) = coverage.lacking.get(&index) {
                let paths = countersign_text::paths::in_a_sentence(paths);
                gated.set_aside =
                    Some(format!("the branch does not make exactly its change to {paths}"));
            }
        }
        let mut unreviewed: Vec<String> = Vec::new();
        for file in coverage.files.iter().filter(|file| file.runs.is_empty()) {
            unreviewed.push(file.path.clone());
        }
        let committed = base.commits.changed_since(&branch.merge_base).map_err(cannot_read)?;
        // Only the owner can leave files out, and terms that come with the branch are not the owner's yet.
        let brings_terms =
            !self.base_has_terms && committed.iter().any(|path| path == Config::FILE_NAME);
        for path in committed {
            if path.starts_with("../") {
                report.not_judged.push(path);
            } else if branch.patterns.leaves_out(&path) {
                if brings_terms {
                    unreviewed.push(path);
                } else {
                    report.not_judged.push(path);
                }
            } else if !branch.files.contains_key(&path) && base.is_unseen(&path)? {
                unreviewed.push(path);
            }
        }
        let detail = format!(
            "These files differ from `{}`, and no complete run had that change checked and reviewed.",
            base.revision
        );
        report.fail_for(Kind::NotReviewed, detail, unreviewed);
        // A new configuration in a folder would make that the project, and put all else outside the gate.
        if brings_terms {
            let detail = "The branch puts its own terms in place of these.".to_owned();
            report.fail_for(Kind::WeakerTerms, detail, base.configurations_above()?);
        }
        // Without its own configuration, a project would be judged from a folder above it, on no terms.
        if !self.base_has_terms {
            let mut removed = Vec::new();
            for file in coverage.files.iter().filter(|file| file.status == FileStatus::Deleted) {
                if file_name(&file.path) == Config::FILE_NAME {
                    removed.push(file.path.clone());
                }
            }
            let detail = "The branch removes the terms that it would be judged on.".to_owned();
            report.fail_for(Kind::WeakerTerms, detail, removed);
        }
        report.changed_files = coverage.files;
        report.merge_base = Some(branch.merge_base.clone());
        Ok(())
    }

    fn judge_terms(&mut self, run: &Candidate) -> Result<()> {
        let (id, host) = (run.state.id(), self.engine.host());
        let mut weaknesses = terms::weaknesses(run, &self.terms, host);
        // The owner may have raised the terms since. If the gate runs today's checks, that costs no new run.
        if !weaknesses.is_empty()
            && self.options.runs_checks
            && let Some(then) = self.terms_when_it_started(run)?
            && terms::weaknesses(run, &then, host).is_empty()
        {
            weaknesses = terms::lasting_weaknesses(run, &self.terms);
        }
        let owner = match &self.base {
            Some(base) => format!("the configuration of `{}`", base.revision),
            None => "the configuration here".to_owned(),
        };
        let detail = format!("The run `{id}` worked on weaker terms than {owner}.");
        self.report.fail_for(Kind::WeakerTerms, detail, weaknesses);
        if self.options.forbids_exceptions {
            let grants = terms::grants(&run.state).into_iter().map(|one| one.detail.clone());
            let detail = format!("The run `{id}` was granted exceptions, and none is allowed.");
            self.report.fail_for(Kind::Exception, detail, grants.collect());
        }
        Ok(())
    }

    /// The configuration of the run's starting commit, if that is one of the base's own.
    fn terms_when_it_started(&self, run: &Candidate) -> Result<Option<Config>> {
        let (Some(base), Some(commit)) = (&self.base, &run.state.pins().start_notes.commit) else {
            return Ok(None);
        };
        if !base.commits.is_ancestor(commit, &base.tip).map_err(cannot_read)? {
            return Ok(None);
        }
        base.configuration_at(commit)
    }

    /// With no checks of its own, the gate has only a run's, which speak of exactly its files.
    fn require_checked_files(&mut self) {
        let Some(found) = &self.report.verification else { return };
        let run = found.run.clone();
        let mut files = found.stale.files_in_words();
        if found.unnamed_files_differ {
            files
                .push("files that only a clone with the run's starting commit can name".to_owned());
        }
        let detail = format!("These files changed after the run `{run}` verified them.");
        self.report.fail_for(Kind::Stale, detail, files);
    }

    /// Says whether the checks ran to their end.
    fn run_checks(&mut self, counted: &[&Candidate]) -> Result<bool> {
        let Some(base) = &self.base else { return Ok(true) };
        if self.terms.checks.is_empty() {
            return Ok(true);
        }
        let mut options = CheckOptions::new()
            .base(base.revision)
            .on_terms(self.terms.clone())
            .stopping_on(&self.options.stop);
        if let Some(listener) = &self.options.on_stage {
            options = options.on_stage(listener);
        }
        let Some(checkup) = self.engine.check(&options)? else { return Ok(false) };
        let grants: Vec<_> = counted.iter().flat_map(|run| terms::grants(&run.state)).collect();
        let detail = format!("The checks of `{}` do not pass on these files.", base.revision);
        self.report.fail_for(Kind::ChecksFailed, detail, checks::faults(&checkup, &grants));
        self.report.checkup = Some(checkup);
        Ok(true)
    }
}
