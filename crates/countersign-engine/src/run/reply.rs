//! Answering a directive.

use std::collections::BTreeSet;

use countersign_contract::input::{Document, decode};
use countersign_contract::{Actor, Artifact, ErrorCode, Limits, Problems, Revision, relative_path};
use countersign_graph::Activity;
use countersign_machine::{
    Admission, ChangeSource, Command, Control, Fingerprint, Reply, RunState, Submission, Ticket,
};
use countersign_text::View;
use serde_json::Value;

use crate::commit::{Attempt, Intent, Loaded};
use crate::family::Relatives;
use crate::files::{Attribution, Need, Neighbours, Observation};
use crate::host::work::CacheUse;
use crate::{Error, Result, Run, exam};

/// A reply on its way to the machine.
struct Answer<'a> {
    actor: &'a Actor,
    ticket: Ticket,
    /// Its size is limited, and a repeat is known, by this form.
    json: &'a Value,
    /// `None` if it came as JSON, which is read once the directive's form is known.
    typed: Option<&'a Reply>,
}

/// Answering a directive.
impl Run {
    /// Answers the directive that `ticket` names, runs any checks that follow, and returns the next view.
    ///
    /// Repeating the call has no further effect, and returns the current view marked as replayed.
    /// A refused reply changes nothing, and the ticket stays usable.
    pub fn submit(&self, actor: &Actor, ticket: &Ticket, reply: Reply) -> Result<View> {
        self.answer(&Answer { actor, ticket: *ticket, json: &reply.to_json(), typed: Some(&reply) })
    }

    /// Like [`submit`](Self::submit), for a reply as an agent wrote it. A wrong one is refused with all its problems.
    pub fn submit_json(&self, actor: &Actor, ticket: &Ticket, reply: &Value) -> Result<View> {
        self.answer(&Answer { actor, ticket: *ticket, json: reply, typed: None })
    }

    /// Like [`submit_json`](Self::submit_json), for the bytes of a JSON file or request body.
    pub fn submit_bytes(
        &self,
        actor: &Actor,
        ticket: &Ticket,
        reply: impl AsRef<[u8]>,
    ) -> Result<View> {
        let limits = match self.open.limits() {
            Some(limits) => limits,
            None => self.with_state(|state| state.config().limits)?,
        };
        Limits::enforce("the reply", reply.as_ref().len(), limits.input_bytes, "input_bytes")?;
        let document = Document::json(&decode(reply.as_ref(), "the reply")?, "the reply", &limits)?;
        self.submit_json(actor, ticket, document.value())
    }

    /// Makes a controller's move on a managed run, if the run is still at `revision`.
    pub fn control(
        &self,
        controller: &Actor,
        revision: Revision,
        control: Control,
    ) -> Result<View> {
        let run = self.at_revision(revision);
        let ticket = run.with_loaded(|loaded| {
            run.check_revision(&loaded.state)?;
            check_takes_control(&loaded.state)?;
            Ok(loaded.state.ticket())
        })?;
        run.submit(controller, &ticket, Reply::Control(control))
    }

    fn answer(&self, answer: &Answer<'_>) -> Result<View> {
        let (ticket, actor) = (answer.ticket, answer.actor.name());
        let _span = tracing::info_span!("submit", run = %self.id(), %ticket, %actor).entered();
        self.bring_files_for_reply()?;
        let (mut relatives, neighbours) = (Relatives::default(), Neighbours::of(self)?);
        let view = loop {
            match self
                .attempt(|loaded| self.prepare_reply(loaded, answer, &mut relatives, &neighbours))?
            {
                Attempt::Done(view) => break view,
                Attempt::StartOver => relatives.read(self)?,
            }
        };
        Ok(self.then_settle(view))
    }

    /// Admits the reply, reads it, and observes what the machine needs in order to judge it.
    fn prepare_reply(
        &self,
        loaded: &mut Loaded,
        answer: &Answer<'_>,
        relatives: &mut Relatives,
        neighbours: &Neighbours,
    ) -> Result<Intent> {
        let state = &loaded.state;
        check_size(answer.json, &state.config().limits)?;
        let mut observed = self.observe(state);
        let fingerprint = Fingerprint::of(answer.actor, answer.json);
        let admitted = match state.admit(answer.actor, answer.ticket, fingerprint, &observed) {
            Ok(Admission::Replay) => return Ok(Intent::AlreadyDone),
            Ok(Admission::Open(admitted)) => self.check_revision(state).map(|()| admitted)?,
            Err(refusal) => {
                // That the caller was out of date explains the refusal, so it comes first.
                self.check_revision(state)?;
                return Err(refusal.into());
            }
        };

        let mut problems = Problems::new();
        let masker = self.engine.masker(state.pins().work_folder.as_deref());
        let reply = match (masker.mask_reply(answer.json), answer.typed) {
            (Some(masked), _) => admitted.form().read(&masked, &mut problems),
            (None, Some(reply)) => Some(reply.clone()),
            (None, None) => admitted.form().read(answer.json, &mut problems),
        };
        let Some(reply) = reply else { return Err(problems.refuse("the reply").into()) };

        let Some(news) = relatives.news_for(state, &reply) else { return Ok(Intent::StartOver) };
        observed.live_children = news.live_children.clone();
        observed.children.clone_from(&news.children);
        for problem in news.dependency_problems.as_slice() {
            problems.push(problem.clone());
        }
        let files = self.observe_files_for(loaded, &reply, neighbours)?;
        Ok(Observation::intent(
            files,
            Command::Reply(Submission { admitted, reply, problems }),
            observed,
        ))
    }

    /// What has become of the files, with the changes of the undo that the reply may ask for.
    fn observe_files_for(
        &self,
        loaded: &mut Loaded,
        reply: &Reply,
        neighbours: &Neighbours,
    ) -> Result<Option<Observation>> {
        let undo = if let Reply::AfterUndo { paths, .. } = reply { Some(paths) } else { None };
        if loaded.state.pins().work_folder.is_none() && undo.is_none() {
            return Ok(None);
        }
        let named = artifact_paths(&loaded.state, reply);
        let is_needed = loaded.state.reply_needs_files() || undo.is_some();
        let need = if is_needed { Need::Required } else { Need::IfPresent };
        let Some(scanned) = self.scan(loaded, &named, need, CacheUse::Read)? else {
            if undo.is_none() {
                return Ok(None);
            }
            let message = "the run has no work folder, so there are no files to undo";
            return Err(Error::new(ErrorCode::InvalidInput, message, "Leave `undo` out."));
        };
        let state = &loaded.state;
        let source =
            if state.awaits_an_author() { ChangeSource::Executor } else { ChangeSource::Unknown };
        let mut observation = scanned.observe(state, &Attribution::new(source, neighbours))?;
        let planned = reply.steps().iter().flat_map(|step| &step.artifacts);
        let planned = planned.filter_map(|path| relative_path(path).ok());
        let (exam_paths, exam_texts) = exam::handed_in(state, reply);
        observation.seen.paths =
            scanned.inspect(named.into_iter().chain(planned).chain(exam_paths))?;
        observation.blobs.extend(exam_texts);
        if let Some(paths) = undo {
            self.plan_undo_for_reply(state, &scanned, &mut observation, paths)?;
        } else if !self.defers_checks {
            loaded.scan_of_reply = Some((Revision(state.revision().0 + 1), scanned));
        }
        Ok(Some(observation))
    }
}

/// Refuses a controller's move in a stage that takes none. The machine refuses one after the end.
fn check_takes_control(state: &RunState) -> Result<()> {
    let is_over = state.ending().is_some() || state.cancelling().is_some();
    if is_over || state.node().activity() == Activity::Control {
        return Ok(());
    }
    let message = format!(
        "the run takes no move from a controller in the stage `{}` of `{}`",
        state.node().stage().id,
        state.flow().name()
    );
    Err(Error::new(ErrorCode::OutOfTurn, message, "Read its current directive."))
}

/// The paths that the reply's evidence names. The machine reports those that are malformed.
fn artifact_paths(state: &RunState, reply: &Reply) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for artifact in reply.evidence().into_iter().flat_map(|evidence| &evidence.artifacts) {
        if let Artifact::Path(path) = artifact {
            paths.extend(state.artifact_path(path).ok());
        }
    }
    paths
}

fn check_size(json: &Value, limits: &Limits) -> Result<()> {
    match least_bytes(json, limits.nesting) {
        Some(bytes) => Limits::enforce("the reply", bytes, limits.input_bytes, "input_bytes")?,
        None => Limits::enforce("the nesting of the reply", usize::MAX, limits.nesting, "nesting")?,
    }
    Ok(())
}

/// A lower bound on the bytes that `value` takes as JSON, or `None` if it nests deeper than `levels`.
fn least_bytes(value: &Value, levels: usize) -> Option<usize> {
    let mut bytes = 1;
    match value {
        Value::String(text) => bytes += text.len() + 1,
        Value::Array(items) => {
            let inner_levels = levels.checked_sub(1)?;
            for item in items {
                bytes += 1 + least_bytes(item, inner_levels)?;
            }
        }
        Value::Object(fields) => {
            let inner_levels = levels.checked_sub(1)?;
            for (key, field) in fields {
                bytes += key.len() + 4 + least_bytes(field, inner_levels)?;
            }
        }
        _ => {}
    }
    Some(bytes)
}
