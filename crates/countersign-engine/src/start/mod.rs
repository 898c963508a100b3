//! Creating a run in the store, once for each key.

mod findings;
mod naming;
mod new_run;
mod options;
mod prepare;

use countersign_contract::{ContractDraft, ErrorCode, Revision, RunId};
use countersign_graph::Flow;
use countersign_machine::{Event, RunState};
use countersign_store::{Commit, Created, Head};

pub(crate) use self::naming::random_suffix;
pub(crate) use self::new_run::NewRun;
pub use self::options::StartOptions;
pub(crate) use self::prepare::check_commands_can_run;
use crate::commit::{Loaded, labels, seal};
use crate::worktree::WorktreeRequest;
use crate::{Engine, Error, Result, Run, lock};

impl Engine {
    /// Starts a run, and does whatever the engine can before anyone is needed.
    pub fn start(&self, flow: Flow, contract: ContractDraft, options: StartOptions) -> Result<Run> {
        let deferring = self.start_deferring_checks(flow, contract, options)?;
        let run = Run { defers_checks: false, ..deferring };
        run.settle_quietly();
        Ok(run)
    }

    /// Starts a run, and leaves the engine's own work to [`Run::advance`].
    pub fn start_deferring_checks(
        &self,
        flow: Flow,
        contract: ContractDraft,
        mut options: StartOptions,
    ) -> Result<Run> {
        if options.jobs.is_some() {
            self.check_may_have_jobs(&flow, &options)?;
            if options.from.is_none() {
                options.worktree.get_or_insert(WorktreeRequest::Wanted(Default::default()));
            }
        }
        if let Some(WorktreeRequest::Wanted(wanted)) = options.worktree.clone() {
            return self.start_in_worktree(flow, contract, options, &wanted);
        }
        let _span = tracing::info_span!("start", flow = flow.name()).entered();
        let new = self.prepare(flow, contract, options)?;
        let run = match &new.options.parent {
            Some(parent) => {
                let parent = Run { expected: new.options.parent_revision, ..self.handle(parent) };
                self.start_child(&parent, &new)?
            }
            None => self.start_alone(&new)?,
        };
        Ok(Run { defers_checks: true, ..run })
    }

    /// Says whether [`start`](Self::start) would refuse this, and creates nothing.
    pub fn check_start(
        &self,
        flow: Flow,
        contract: ContractDraft,
        options: StartOptions,
    ) -> Result<()> {
        self.prepare(flow, contract, options)?.check()
    }

    /// Creates the run under its plain name or, if that is taken, with a suffix.
    fn start_alone(&self, new: &NewRun) -> Result<Run> {
        let name = new.name();
        let is_taken = *lock(&self.shared.last_name) == name;
        if !is_taken && let Some(run) = self.create(&name.parse()?, new)? {
            *lock(&self.shared.last_name) = name;
            return Ok(run);
        }
        loop {
            let id = format!("{name}-{:.6}", random_suffix()).parse()?;
            if let Some(run) = self.create(&id, new)? {
                *lock(&self.shared.last_name) = name;
                return Ok(run);
            }
        }
    }

    /// Creates the run, or finds the one that its key already made. `None` means that the id is taken.
    pub(crate) fn create(&self, id: &RunId, new: &NewRun) -> Result<Option<Run>> {
        let (state, change) = new.begin(id)?;
        let mut fixed_labels = labels::fixed(&state, self.place_of(&state));
        let note = self.note_first_folder(&state);
        fixed_labels.extend(note.as_ref().map(|note| note.label()));
        let record = seal(&state, &fixed_labels, &Head::EMPTY, &change)?;
        let head = record.head();
        let of_files = new.files.iter().flat_map(|files| &files.blobs);
        let blobs = of_files.chain(new.exam.iter().flat_map(|exam| &exam.blobs)).cloned().collect();
        let created =
            self.store().create(id.as_str(), new.key().as_deref(), Commit { record, blobs })?;
        if let Some(note) = &note
            && !matches!(created, Created::New)
        {
            note.withdraw(self, &state);
        }
        match created {
            Created::IdTaken => Ok(None),
            Created::KeyUsed(existing) => self.started_before(&existing.parse()?, new).map(Some),
            Created::New => {
                if let Some(files) = &new.files {
                    files.keep_for(id);
                }
                let (parent, folder) = (new.options.parent.as_ref(), new.work_folder.as_deref());
                self.secrets().keep(id, &new.real_commands, parent, folder);
                let run = self.handle(id);
                let mut loaded = Loaded::new(state, head, fixed_labels);
                if let Some(note) = note {
                    note.bind(&mut loaded, &change);
                }
                run.take_up_new(loaded, &change);
                Ok(Some(run))
            }
        }
    }

    /// The run that an earlier call with the same key made, unless that call asked for something else.
    pub(crate) fn started_before(&self, id: &RunId, new: &NewRun) -> Result<Run> {
        let run = Run { was_started_before: true, ..self.handle(id) };
        let is_same_task = run.with_state(|state| {
            let is_same_goal = match &new.contract.goal {
                Some(asked) => first_goal(state).map(str::trim) == Some(asked.trim()),
                None => true,
            };
            is_same_goal && state.flow().name() == new.flow.name()
        })?;
        if !is_same_task {
            let message =
                format!("this key already started `{id}`, which has another flow or goal");
            return Err(Error::new(
                ErrorCode::InvalidInput,
                message,
                "Use a new key for a new task.",
            ));
        }
        Ok(run)
    }
}

/// The goal that the run was started with, whatever has been amended since.
fn first_goal(state: &RunState) -> Option<&str> {
    let mut goal = state.pins().draft.as_ref().and_then(|draft| draft.goal.as_deref());
    for entry in state.history().iter().take_while(|entry| entry.revision == Revision(1)) {
        if let Event::Contract { contract, .. } = &entry.event {
            goal = Some(contract.goal());
        }
    }
    goal
}
