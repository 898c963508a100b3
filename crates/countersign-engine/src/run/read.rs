//! Reading a run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_contract::{Digest, ErrorCode, NextAction, Revision, RunId};
use countersign_machine::{CheckRecord, Config, Event, RunState, Spent};
use countersign_report::{Progress, ReportFormat, html};
use countersign_text::{FileContents, LogLine, View};

use crate::files::{Contents, Need};
use crate::{BackOff, Error, Result, Run};

/// Reading. None of these writes anything.
impl Run {
    /// The run's id, by which any process can reopen it.
    pub fn id(&self) -> &RunId {
        &self.open.id
    }

    /// Whether the start that returned this handle was a repeat, which found the run by its key.
    pub fn was_started_before(&self) -> bool {
        self.was_started_before
    }

    /// Where the run stands, with all that a newcomer needs to go on.
    pub fn view(&self) -> Result<View> {
        self.with_state(|state| self.view_of(state))
    }

    /// The view, with every step and stage, and with what has become of the files since they were verified.
    pub fn progress(&self) -> Result<Progress> {
        let spent = self.spent_to_show()?;
        self.with_loaded(|loaded| {
            let (stale, by_products) = self.compare_with_folder(loaded, Need::IfPresent, false)?;
            let mut progress =
                Progress::new(&loaded.state, self.view_of(&loaded.state).with_spent(spent));
            progress.stale = stale;
            progress.by_products = by_products;
            Ok(progress)
        })
    }

    /// What the run and its descendants have spent. A live parent records that only from time to time, so
    /// its children are read. An ended one goes by its record, which outlasts them.
    fn spent_to_show(&self) -> Result<Spent> {
        let (has_ended, recorded) =
            self.with_state(|state| (state.ending().is_some(), state.spent_with_children()))?;
        if has_ended { Ok(recorded) } else { self.spent() }
    }

    /// What has happened, in order.
    pub fn log(&self) -> Result<Vec<LogLine>> {
        self.with_state(countersign_text::log)
    }

    /// What has happened since `revision`. It costs no more for a long run, so it suits following one.
    pub fn log_after(&self, revision: Revision) -> Result<Vec<LogLine>> {
        self.with_state(|state| countersign_text::log_after(state, revision))
    }

    /// The delivery in Markdown, derived from the record. For a live run it shows the state so far.
    pub fn delivery(&self) -> Result<String> {
        self.with_state(|state| countersign_text::delivery(state, &self.open.storage))
    }

    /// A report for people: a picture, a page, or Markdown for a pull request.
    pub fn report(&self, format: ReportFormat) -> Result<String> {
        let spent = self.spent_to_show()?;
        self.with_state(|state| {
            countersign_report::report(state, self.view_of(state).with_spent(spent), format)
        })
    }

    /// The parts of the HTML report, for a page of your own.
    pub fn html_parts(&self) -> Result<html::Parts> {
        self.with_state(|state| html::Parts::new(state, &Progress::new(state, self.view_of(state))))
    }

    /// The run's pages, each a relative path and its text, derived from the record on any store.
    pub fn pages(&self) -> Result<Vec<(String, String)>> {
        self.with_state(|state| countersign_text::pages(state, 0))
    }

    /// The configuration that the run has pinned.
    pub fn config(&self) -> Result<Arc<Config>> {
        self.with_state(|state| state.config().clone())
    }

    /// All that was kept of the output of the check's latest run.
    pub fn check_output(&self, check: &str) -> Result<String> {
        let Some(latest) = self.with_state(|state| latest_run_of(state, check))? else {
            let message = format!("the check `{check}` has not run");
            let hint = "The run's log shows the checks that have.";
            return Err(Error::new(ErrorCode::NotFound, message, hint)
                .with_next_action(NextAction::ReadLog(self.id().clone())));
        };
        let Some(blob) = latest.output else { return Ok(latest.excerpt.clone()) };
        let bytes = self.blob(blob)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Waits until the run is past `revision`, whichever process moves it, or until `timeout` is over.
    pub fn wait_for_change(&self, revision: Revision, timeout: Duration) -> Result<View> {
        let started = Instant::now();
        let mut pauses = BackOff::new(Duration::from_millis(2), Duration::from_millis(200));
        while self.with_state(RunState::revision)? <= revision && started.elapsed() < timeout {
            let time_left = timeout.saturating_sub(started.elapsed());
            if self.stop.wait(pauses.next_wait().min(time_left)) {
                break;
            }
        }
        self.view()
    }

    /// The bytes that the store keeps for this run under `digest`.
    pub(crate) fn blob(&self, digest: Digest) -> Result<Vec<u8>> {
        Ok(self.engine.store().blob(self.id().as_str(), &digest.to_string())?)
    }

    pub(crate) fn view_of(&self, state: &RunState) -> View {
        let mut contents: Option<Arc<dyn FileContents>> = None;
        if state.pins().work_folder.is_some() {
            contents = Some(Arc::new(Contents::of(&self.engine, state)));
        }
        View::new(state, &self.open.storage, contents)
    }
}

/// The last time that the check really ran, as against having a pass reused.
fn latest_run_of(state: &RunState, check: &str) -> Option<Arc<CheckRecord>> {
    state.history().iter().rev().find_map(|entry| match &entry.event {
        Event::Check(run) if run.name == check && run.reused.is_none() => Some(run.clone()),
        _ => None,
    })
}
