//! The commit of a landing, and the move of its branch.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;
use countersign_contract::{Authority, ErrorCode, NextAction};
use countersign_machine::{ChangeSource, GitMoveKind, Landing, LandingStep, RunState, is_within};
use countersign_text::paths::in_a_sentence;
use countersign_text::{disclosures, safe};

use super::merge::Merge;
use super::{LandOptions, Lander, hindered};
use crate::checks::head_and_tail;
use crate::host::checkouts::{BranchMove, Checkout, HookOutcome, MoveOutcome};
use crate::host::work::{Content, ContentKind};
use crate::worktree::{BRANCH_PREFIX, RunTrees, cannot};
use crate::{Bundle, BundleOptions, Error, Result, bundle};

/// The first line of the commit's message.
pub(super) fn subject(state: &RunState, options: &LandOptions) -> String {
    const MOST_CHARS: usize = 72;
    if let Some(line) = options.message.as_deref().and_then(|text| text.trim().lines().next()) {
        return line.to_owned();
    }
    let goal = state.ledger().contract().map_or("", |contract| contract.goal());
    let line = safe::line(goal.trim().lines().next().unwrap_or_default());
    if line.chars().count() <= MOST_CHARS {
        return line.into_owned();
    }
    line.chars().take(MOST_CHARS - 1).chain(['…']).collect()
}

fn message(state: &RunState, options: &LandOptions) -> String {
    let mut paragraphs = Vec::new();
    match &options.message {
        Some(message) => paragraphs.push(message.trim().to_owned()),
        None => {
            paragraphs.push(subject(state, options));
            // On one line and quoted, an agent's words cannot pass for a trailer such as `Signed-off-by`.
            let summary = state.summary().map(|summary| head_and_tail(summary.trim(), 1000));
            paragraphs.extend(summary.map(|summary| format!("> {}", safe::line(&summary))));
        }
    }
    let mut trailers = format!("Countersign-Run: {}\n", state.id());
    let all = disclosures(state);
    let weakening = all.iter().filter(|one| one.kind.is_headline()).map(|one| one.kind.as_str());
    for kind in weakening.collect::<BTreeSet<_>>() {
        trailers.push_str(&format!("Countersign-Disclosure: {kind}\n"));
    }
    paragraphs.push(trailers);
    paragraphs.join("\n\n")
}

impl Lander<'_> {
    /// Commits a merge whose tree is verified, and moves the branch unless someone else has.
    pub(super) fn commit_and_move(&self, trees: &RunTrees, tip: &str, merge: &Merge) -> Result<()> {
        let state = &trees.state;
        let checkout = self.own_checkout(state)?;
        let commit = self.make_commit(trees, &*checkout, tip, merge)?;
        let (branch, from) = if self.options.is_branch_only {
            self.own_branch_for(state, &*checkout, &commit)?
        } else {
            (self.into.clone(), Some(tip.to_owned()))
        };
        let stopped_at = if self.options.is_branch_only { Some(branch.clone()) } else { None };
        let landing = Landing { into: self.into.clone(), commit, stopped_at };
        self.record(LandingStep::Moving(landing.clone()))?;
        if from.as_ref() != Some(&landing.commit) {
            let left = self.left_behind(trees, tip)?;
            let change = BranchMove {
                branch: &branch,
                from: from.as_deref(),
                to: &landing.commit,
                leaves_checkouts: self.options.leaves_checkouts,
                left_behind: left.as_ref().map(|(top, tree)| (top.as_path(), tree.as_str())),
            };
            match self.home.move_branch(&change).map_err(cannot("move the branch"))? {
                MoveOutcome::Moved => {}
                MoveOutcome::Overtaken => return Ok(()),
                MoveOutcome::Hindered(obstacle) => return Err(hindered(&obstacle)),
            }
        }
        // The checkouts follow first, since until then they show the landing as if it were undone.
        let followed = self.bring_checkouts_along(&branch);
        self.record(LandingStep::Landed(landing))?;
        followed
    }

    fn make_commit(
        &self,
        trees: &RunTrees,
        checkout: &dyn Checkout,
        tip: &str,
        merge: &Merge,
    ) -> Result<String> {
        if merge.adds_nothing() {
            return Ok(tip.to_owned());
        }
        let failed = cannot("commit the work");
        let tree = self.with_bundle(trees, &merge.tree)?;
        let history = self.history_to_keep(trees, checkout, tip)?;
        let parents = match history.as_deref() {
            Some(head) if !self.contains(head, tip)? => vec![tip, head],
            Some(head) if checkout.tree_of(head).map_err(&failed)? == tree => {
                return Ok(head.to_owned());
            }
            Some(head) => vec![head],
            None => vec![tip],
        };
        let mut message = message(&trees.state, self.options);
        if !self.options.skips_hooks {
            let outcome = checkout.run_commit_hooks(&tree, &message).map_err(&failed)?;
            message = self.message_after_hooks(outcome, checkout)?;
        }
        checkout.make_commit(&tree, &parents, &message).map_err(&failed)
    }

    fn message_after_hooks(&self, outcome: HookOutcome, checkout: &dyn Checkout) -> Result<String> {
        let message = match outcome {
            HookOutcome::Accepted(message) => return Ok(message),
            HookOutcome::Refused { hook, output } => {
                let masker = self.run.engine.masker(Some(checkout.top()));
                let output = masker.mask(&output);
                format!("the `{hook}` hook refused the commit: {:?}", head_and_tail(&output, 2000))
            }
            HookOutcome::Rewrote(paths) => {
                format!(
                    "a commit hook rewrote {}, which nobody has verified",
                    in_a_sentence(&paths)
                )
            }
        };
        let hint = format!(
            "Land with another message or without the hooks. Or make the files in `{}` as the hook \
             wants them, and renew the evidence before you land again.",
            checkout.top()
        );
        let next = NextAction::Recheck(self.run.id().clone());
        Err(Error::new(ErrorCode::InvalidInput, message, hint).with_next_action(next))
    }

    fn with_bundle(&self, trees: &RunTrees, tree: &str) -> Result<String> {
        if !self.options.adds_bundle {
            return Ok(tree.to_owned());
        }
        let text = self.run.bundle(BundleOptions::new())?;
        let name = Bundle::parse(text.as_bytes())?.file_name();
        let path = trees.path_in_checkout(&format!("{}/{name}", bundle::FOLDER));
        let content = Content { kind: ContentKind::File, bytes: text.into_bytes() };
        let edits = BTreeMap::from([(path, Some(content))]);
        Ok(self.home.write_tree(tree, &edits).map_err(cannot("commit the bundle"))?.0)
    }

    /// The latest of the commits that the work was made in, if they belong in the target's history:
    /// nobody made them without authority, and they change nothing but what the run verified.
    fn history_to_keep(
        &self,
        trees: &RunTrees,
        checkout: &dyn Checkout,
        tip: &str,
    ) -> Result<Option<String>> {
        let (ledger, failed) = (trees.state.ledger(), cannot("read the repository"));
        let may_commit =
            ledger.contract().is_some_and(|it| it.authority().contains(&Authority::Commit));
        let mut moves = ledger.git_moves().iter();
        let has_committed =
            moves.any(|it| it.kind == GitMoveKind::Commit && it.source == ChangeSource::Executor);
        let head = match trees.state.worktree() {
            Some(_) if may_commit || !has_committed => {
                checkout.commit_of("HEAD").map_err(&failed)?
            }
            _ => trees.git.head.clone(),
        };
        let Some(head) = head else { return Ok(None) };
        let fork = match checkout.merge_base(&head, tip).map_err(&failed)? {
            Some(fork) if fork != head => fork,
            _ => return Ok(None),
        };
        let work = trees.work(trees.state.files_to_land());
        let work: BTreeSet<&str> = work.iter().map(|change| change.path.as_str()).collect();
        let is_the_runs = |path: &String| {
            trees.path_in_folder(path).is_some_and(|path| {
                work.contains(path)
                    || (self.options.is_branch_only && is_within(path, bundle::FOLDER))
            })
        };
        let changed = checkout.changed_paths(&fork, &head).map_err(&failed)?;
        Ok(if changed.iter().all(is_the_runs) { Some(head) } else { None })
    }

    /// The run's own branch with its commit, or a new one if moving that to `commit` would lose commits.
    fn own_branch_for(
        &self,
        state: &RunState,
        checkout: &dyn Checkout,
        commit: &str,
    ) -> Result<(String, Option<String>)> {
        let failed = cannot("read the repository");
        let branch = match state.worktree() {
            Some(worktree) => worktree.branch.clone(),
            None => format!("{BRANCH_PREFIX}{}", state.id()),
        };
        match self.home.branch_tip(&branch).map_err(&failed)? {
            Some(tip) if self.contains(commit, &tip)? => {
                if state.worktree().is_some() {
                    // Whatever an agent has staged there is superseded by the verified files.
                    checkout.rest_on(&tip).map_err(&failed)?;
                }
                Ok((branch, Some(tip)))
            }
            Some(_) => {
                let other = format!("{branch}-{commit:.7}");
                let tip = self.home.branch_tip(&other).map_err(&failed)?;
                Ok((other, tip.filter(|tip| tip == commit)))
            }
            None => Ok((branch, None)),
        }
    }

    /// If the run began in the user's checkout: its top, and `tip` with the files that the run left there.
    fn left_behind(&self, trees: &RunTrees, tip: &str) -> Result<Option<(Utf8PathBuf, String)>> {
        let state = &trees.state;
        let (folder, version) = match state.landing_state().relocations.first() {
            Some((_, version)) => (&state.pins_at_start().work_folder, *version),
            None => (&state.pins().work_folder, state.files_to_land()),
        };
        let left_at = self.run.with_loaded(|loaded| Ok(loaded.itinerary.left_first_folder_at()))?;
        let (folder, version) = match left_at {
            Some(left_at) => (&state.pins_at_start().work_folder, left_at.min(version)),
            None => (folder, version),
        };
        let checkout = folder.as_deref().and_then(|folder| self.run.engine.checkout_around(folder));
        let is_the_users = state.pins().start_notes.worktree.is_none();
        let (Some(checkout), true, false) = (checkout, is_the_users, self.options.is_branch_only)
        else {
            return Ok(None);
        };
        // A file that also has changes of the user's is not the run's to replace.
        let mut users: BTreeSet<String> = trees.uncommitted_at_start().into_keys().collect();
        for adoption in state.ledger().adoptions().iter().filter(|it| it.upstream.is_none()) {
            users.extend(adoption.files.iter().map(|file| file.path.clone()));
        }
        let mut changes = trees.work(version);
        changes.retain(|change| !users.contains(&change.path));
        Ok(Some((checkout.top().to_owned(), trees.with_changes(&*self.home, tip, &changes)?)))
    }
}
