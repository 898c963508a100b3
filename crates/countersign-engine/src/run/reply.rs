//! Answering a directive.

use countersign_contract::input::{Document, decode};
use countersign_contract::{Actor, Artifact, ErrorCode, Limits, Problems, Revision, RunId};
use countersign_machine::{Admission, Command, Control, Fingerprint, Reply, Submission, Ticket};
use countersign_text::View;
use serde::Deserialize;
use serde_json::Value;

use crate::commit::{Loaded, Prepared};
use crate::family::children_of;
use crate::{Error, Result, Run};

/// What other runs have to do with a reply. It is gathered with no lock held.
#[derive(Default)]
struct Relatives {
    live_children: Option<(Revision, Vec<RunId>)>,
    dependency_problems: Problems,
}

/// Answering a directive.
impl Run {
    /// Answers the directive that `ticket` names, runs any checks that follow, and returns the next view.
    ///
    /// Repeating the call has no further effect, and returns the current view marked as replayed.
    /// A refused reply changes nothing, and the ticket stays usable.
    pub fn submit(&self, actor: &Actor, ticket: &Ticket, reply: Reply) -> Result<View> {
        self.answer(actor, *ticket, &reply.to_json(), Some(&reply))
    }

    /// Like [`submit`](Self::submit), for a reply as an agent wrote it. A wrong one is refused with all its problems.
    pub fn submit_json(&self, actor: &Actor, ticket: &Ticket, reply: &Value) -> Result<View> {
        self.answer(actor, *ticket, reply, None)
    }

    /// Like [`submit_json`](Self::submit_json), for the bytes of a JSON file or request body.
    pub fn submit_bytes(
        &self,
        actor: &Actor,
        ticket: &Ticket,
        reply: impl AsRef<[u8]>,
    ) -> Result<View> {
        let limits =
            self.open.limits().map_or_else(|| self.peek(|state| state.config().limits), Ok)?;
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
        let ticket = run.read(|loaded| {
            run.check_revision(&loaded.state)
                .map_err(|error| error.with_current(run.view_of(&loaded.state)))?;
            let state = &loaded.state;
            if state.ending().is_none()
                && state.cancelling().is_none()
                && state.node().activity() != countersign_graph::Activity::Control
            {
                let message = format!(
                    "the run takes no move from a controller in the stage `{}` of `{}`",
                    state.node().stage().id,
                    state.flow().name()
                );
                return Err(Error::new(
                    ErrorCode::OutOfTurn,
                    message,
                    "Read its current directive.",
                ));
            }
            Ok(state.ticket())
        })?;
        run.submit(controller, &ticket, Reply::Control(control))
    }

    fn answer(
        &self,
        actor: &Actor,
        ticket: Ticket,
        json: &Value,
        typed: Option<&Reply>,
    ) -> Result<View> {
        let _span = tracing::info_span!("submit", run = %self.id(), %ticket, actor = %actor.name())
            .entered();
        let mut relatives = Relatives::default();
        let wanted = match &json["contract"]["depends_on"] {
            Value::Array(runs) => runs.iter().map(RunId::deserialize).collect(),
            run @ Value::String(_) => RunId::deserialize(run).map(|run| vec![run]),
            _ => Ok(Vec::new()),
        };
        self.engine.check_dependencies(
            Some(self.id()),
            &wanted.unwrap_or_default(),
            "contract.depends_on",
            &mut relatives.dependency_problems,
        )?;
        loop {
            let mut unseen_children = None;
            let view = self.change(|loaded| {
                let state = &loaded.state;
                let is_seen =
                    relatives.live_children.as_ref().is_some_and(|(at, _)| *at == state.revision());
                if !state.ledger().children().is_empty() && !is_seen {
                    unseen_children = Some((state.revision(), children_of(state)));
                    return Ok(None);
                }
                self.hear(loaded, actor, ticket, json, typed, &relatives)
            })?;
            match unseen_children {
                Some((revision, children)) => {
                    relatives.live_children =
                        Some((revision, self.engine.live_among(children, false)?))
                }
                None => return self.then_settle(view),
            }
        }
    }

    fn hear(
        &self,
        loaded: &mut Loaded,
        actor: &Actor,
        ticket: Ticket,
        json: &Value,
        typed: Option<&Reply>,
        relatives: &Relatives,
    ) -> Result<Option<Prepared>> {
        let state = &loaded.state;
        let limits = &state.config().limits;
        let size = size_within(json, limits.nesting);
        Limits::enforce(
            "the nesting of the reply",
            if size.is_some() { 0 } else { usize::MAX },
            limits.nesting,
            "nesting",
        )?;
        Limits::enforce("the reply", size.unwrap_or_default(), limits.input_bytes, "input_bytes")?;

        let fingerprint = Fingerprint::of(actor, json);
        let mut observed = self.observe(state);
        let admission = state.admit(actor, ticket, fingerprint, &observed);
        if admission == Ok(Admission::Replay) {
            return Ok(None);
        }
        self.check_revision(state)?;
        let Admission::Open(admitted) = admission? else { return Ok(None) };
        let mut problems = relatives.dependency_problems.clone();
        let Some(reply) = typed.cloned().or_else(|| admitted.form().read(json, &mut problems))
        else {
            return Err(problems.refuse("the reply").into());
        };
        if state.reply_needs_files() {
            let artifacts = reply.evidence().into_iter().flat_map(|evidence| &evidence.artifacts);
            let paths = artifacts.filter_map(|artifact| {
                if let Artifact::Path(path) = artifact {
                    state.artifact_path(path).ok()
                } else {
                    None
                }
            });
            observed.files = self.glance(loaded, paths.collect())?;
        }
        observed.live_children = relatives.live_children.as_ref().map(|(_, live)| live.clone());
        Ok(Prepared::new(Command::Reply(Submission { admitted, reply, problems }), observed))
    }
}

/// A lower bound on the bytes that `value` takes as JSON, or `None` if it nests deeper than `levels`.
fn size_within(value: &Value, levels: usize) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.len() + 2),
        Value::Array(items) => {
            items.iter().try_fold(levels.checked_sub(1).map(|_| 1)?, |size, item| {
                Some(size + 1 + size_within(item, levels - 1)?)
            })
        }
        Value::Object(fields) => {
            let empty = levels.checked_sub(1).map(|_| 1)?;
            fields.iter().try_fold(empty, |size, (key, field)| {
                Some(size + key.len() + 4 + size_within(field, levels - 1)?)
            })
        }
        _ => Some(1),
    }
}
