//! Creating a run: its pins, its starting files, and its link to a parent.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use countersign_contract::{
    ContractDraft, Digest, ErrorCode, Globs, Limits, Mode, Problems, RunId, relative_path,
};
use countersign_graph::Flow;
use countersign_machine::{
    Change, Config, Event, FilesSeen, Observed, Parent, Pins, RunState, Start, SuppliedPlan,
};
use countersign_store::{Blob, Commit, Created, Head};

use crate::commit::{Loaded, seal};
use crate::family::with_the_rest;
use crate::look::{left_out, open_folder, scan};
use crate::naming::{name_for, random_suffix};
use crate::{Engine, Error, Result, Run, Scan, StartOptions, labels, lock};

/// A start that has been worked out, but for the run's name.
pub(crate) struct Launchpad {
    flow: Flow,
    contract: ContractDraft,
    pub options: StartOptions,
    config: Arc<Config>,
    work_folder: Option<Utf8PathBuf>,
    owner: Option<String>,
    parent: Option<(Parent, Option<Mode>)>,
    from: Option<RunState>,
    starting_files: Option<Vec<u8>>,
    observed: Observed,
}

impl Engine {
    /// Starts a run, and does whatever the engine can before anyone is needed.
    pub fn start(&self, flow: Flow, contract: ContractDraft, options: StartOptions) -> Result<Run> {
        let run = Run { defers: false, ..self.start_deferring_checks(flow, contract, options)? };
        run.settle_quietly();
        Ok(run)
    }

    /// Starts a run, and leaves the engine's own work to [`Run::advance`].
    pub fn start_deferring_checks(
        &self,
        flow: Flow,
        contract: ContractDraft,
        options: StartOptions,
    ) -> Result<Run> {
        let _span = tracing::info_span!("start", flow = flow.name()).entered();
        let pad = self.prepare(flow, contract, options)?;
        let run = match &pad.options.parent {
            Some(parent) => {
                let parent = Run { expected: pad.options.parent_revision, ..self.handle(parent) };
                self.start_child(&parent, &pad)?
            }
            None => self.start_alone(&pad)?,
        };
        Ok(Run { defers: true, ..run })
    }

    /// Says whether [`start`](Self::start) would refuse this, and creates nothing.
    pub fn check_start(
        &self,
        flow: Flow,
        contract: ContractDraft,
        options: StartOptions,
    ) -> Result<()> {
        let pad = self.prepare(flow, contract, options)?;
        pad.begin(&pad.stem().parse()?).map(drop)
    }

    fn start_alone(&self, pad: &Launchpad) -> Result<Run> {
        let stem = pad.stem();
        let mut is_taken =
            std::mem::replace(&mut *lock(&self.shared.last_stem), stem.clone()) == stem;
        // A refused start must not cost the next one its plain name.
        let forget_stem = |_: &Error| lock(&self.shared.last_stem).clear();
        loop {
            let id = if is_taken { format!("{stem}-{:.6}", random_suffix()) } else { stem.clone() };
            match self.create(&id.parse()?, pad).inspect_err(forget_stem)? {
                Some(run) => return Ok(run),
                None => is_taken = true,
            }
        }
    }

    /// Creates the run, or finds the one that its key already made. `None` means that the id is taken.
    pub(crate) fn create(&self, id: &RunId, pad: &Launchpad) -> Result<Option<Run>> {
        let (state, change) = pad.begin(id)?;
        let record = seal(&state, &labels::fixed(&state), &Head::EMPTY, &change)?;
        let head = record.head();
        let commit = Commit {
            record,
            blobs: pad.starting_files.clone().map(Blob::new).into_iter().collect(),
        };
        match self.parts().store.create(id.as_str(), pad.key().as_deref(), commit)? {
            Created::IdTaken => Ok(None),
            Created::KeyUsed(existing) => self.started_before(&existing.parse()?, pad).map(Some),
            Created::New => {
                let run = self.handle(id);
                run.adopt(Loaded::new(state, head), &change);
                Ok(Some(run))
            }
        }
    }

    /// The run that an earlier call with the same key made, unless that call asked for something else.
    pub(crate) fn started_before(&self, id: &RunId, pad: &Launchpad) -> Result<Run> {
        let run = Run { replayed: true, ..self.handle(id) };
        let is_same = run.peek(|state| {
            let first_contract =
                state.history().iter().rev().filter(|entry| entry.revision.0 == 1).find_map(
                    |entry| match &entry.event {
                        Event::Contract { contract, .. } => Some(contract.goal()),
                        _ => None,
                    },
                );
            let goal = first_contract.or(state
                .pins()
                .draft
                .as_ref()
                .and_then(|draft| draft.goal.as_deref()));
            state.flow().name() == pad.flow.name()
                && pad
                    .contract
                    .goal
                    .as_deref()
                    .is_none_or(|asked| goal.map(str::trim) == Some(asked.trim()))
        })?;
        let hint = "Use a new key for a new task.";
        is_same.then_some(run).ok_or_else(|| {
            Error::new(
                ErrorCode::InvalidInput,
                format!("this key already started `{id}`, which has another flow or goal"),
                hint,
            )
        })
    }

    fn prepare(
        &self,
        flow: Flow,
        contract: ContractDraft,
        options: StartOptions,
    ) -> Result<Launchpad> {
        let now = self.parts().clock.now();
        let parent = options
            .parent
            .as_ref()
            .map(|parent| self.handle(parent).peek(Inheritance::of)?)
            .transpose()?;
        let earlier = options.from.as_ref().map(|earlier| self.handle(earlier));
        let from = earlier.as_ref().map(|earlier| earlier.peek(RunState::clone)).transpose()?;
        let config =
            self.configure(parent.as_ref().map(|parent| parent.config.clone()), &options)?;
        flow.validate(&config.limits)?;
        RunState::check_answer_schemas(&flow)?;
        let contract_bytes =
            serde_json::to_value(&contract).map_or(usize::MAX, |value| text_bytes(&value));
        Limits::enforce("the contract", contract_bytes, config.limits.input_bytes, "input_bytes")?;
        let mut problems = Problems::new();
        self.check_dependencies(
            options.parent.as_ref(),
            contract.depends_on.as_deref().unwrap_or_default(),
            "depends_on",
            &mut problems,
        )?;

        let asked_folder = options.work_folder.as_deref().map(crate::real_folder);
        let work_folder = match (asked_folder.transpose()?, &from, &parent) {
            (_, Some(from), _) => from.pins().work_folder.clone(),
            (Some(asked), ..) => Some(asked),
            (None, _, parent) => {
                self.parts().work_folder.clone().or_else(|| parent.as_ref()?.work_folder.clone())
            }
        };
        check_commands_can_run(&config, work_folder.is_some())?;
        let mut observed = Observed::at(now);
        let starting_files = match (&earlier, &from, &work_folder) {
            (Some(earlier), Some(from), _) => {
                observed.files = earlier.read(|loaded| earlier.glance(loaded, BTreeSet::new()))?;
                earlier.starting_files(from)?
            }
            (_, _, Some(folder)) => {
                observed.files = Some(FilesSeen::default());
                Some(self.list_starting_files(folder, &config, &contract, &options)?)
            }
            _ => None,
        };
        let inherited_owner = || {
            parent
                .as_ref()
                .map(|parent| &parent.owner)
                .or(from.as_ref().map(|from| &from.pins().owner))
                .cloned()
                .flatten()
        };
        let owner = self.owner.as_deref().map(str::to_owned).or_else(inherited_owner);
        let parent = parent.map(|parent| (parent.parent, parent.mode));
        let pad = Launchpad {
            flow,
            contract,
            options,
            config,
            work_folder,
            owner,
            parent,
            from,
            starting_files,
            observed,
        };
        if problems.is_empty() {
            return Ok(pad);
        }
        Err(with_the_rest(problems, pad.begin(&pad.stem().parse()?).err(), "the contract"))
    }

    /// The configuration that the run pins: its parent's or the engine's, with the options over it.
    fn configure(
        &self,
        inherited: Option<Arc<Config>>,
        options: &StartOptions,
    ) -> Result<Arc<Config>> {
        let is_child = inherited.is_some();
        let mut config = inherited.map_or_else(|| self.config(), Ok)?;
        if options.checks.is_empty() && options.budgets == Default::default() {
            return Ok(config);
        }
        if is_child && options.checks.keys().any(|name| config.checks.contains_key(name)) {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                "a child cannot redefine a check of its parent's",
                "Give the check another name.",
            ));
        }
        let changed = Arc::make_mut(&mut config);
        changed.checks.extend(options.checks.clone());
        changed.budgets = options.budgets.or(changed.budgets);
        self.check_config(&config).map(|()| config)
    }

    /// Refuses a configuration that has problems, or that names code which this engine lacks.
    pub fn check_config(&self, config: &Config) -> Result<()> {
        let mut problems = Problems::new();
        config.check(|name| self.parts().checks.contains_key(name), &mut problems);
        Ok(problems.finish("the configuration")?)
    }

    fn list_starting_files(
        &self,
        folder: &Utf8PathBuf,
        config: &Config,
        contract: &ContractDraft,
        options: &StartOptions,
    ) -> Result<Vec<u8>> {
        let protected: Vec<String> =
            config.protected.iter().chain(contract.protected.iter().flatten()).cloned().collect();
        let protected = Globs::compile(&protected, "", &mut Problems::new());
        let planned =
            options.plan.iter().flat_map(|plan| &plan.steps).flat_map(|step| &step.artifacts);
        let named = contract
            .artifacts
            .iter()
            .flatten()
            .chain(planned)
            .map(String::as_str)
            .chain(protected.literals());
        let always = named.filter_map(|path| relative_path(path).ok()).collect();
        let request = Scan { starting_rules: None, leave_out: &left_out(config), always: &always };
        let snapshot = scan(&*open_folder(&*self.parts().reading_host, folder)?, &request)?;
        serde_json::to_vec(&snapshot)
            .map_err(|error| Error::io("list the starting files", &error.into()))
    }
}

/// A command with no work folder would run wherever the process happens to be.
pub(crate) fn check_commands_can_run(config: &Config, has_work_folder: bool) -> Result<()> {
    match config.checks.iter().find(|(_, check)| check.run.is_some() && !has_work_folder) {
        None => Ok(()),
        Some((name, _)) => Err(Error::new(
            ErrorCode::InvalidInput,
            format!("the check `{name}` is a command, and the run has no work folder to run it in"),
            "Start the run with a work folder, or supply the check as code.",
        )),
    }
}

/// What a child takes from its parent.
struct Inheritance {
    parent: Parent,
    mode: Option<Mode>,
    config: Arc<Config>,
    work_folder: Option<Utf8PathBuf>,
    owner: Option<String>,
}

impl Inheritance {
    fn of(state: &RunState) -> Result<Self> {
        let (pins, id) = (state.pins(), state.id());
        let Some(contract) = state.ledger().contract() else {
            return Err(Error::new(
                ErrorCode::OutOfTurn,
                format!("the parent `{id}` has no contract yet"),
                "Answer its intake first.",
            ));
        };
        let mut config = (**state.config()).clone();
        config.protected = contract.protected().patterns().to_vec();
        let (root, depth) = pins
            .parent
            .as_ref()
            .map_or((id.clone(), 1), |parent| (parent.root.clone(), parent.depth + 1));
        let parent = Parent {
            run: id.clone(),
            root,
            depth,
            risk: contract.risk(),
            authority: contract.authority().clone(),
        };
        Ok(Self {
            parent,
            mode: state.mode(),
            config: Arc::new(config),
            work_folder: pins.work_folder.clone(),
            owner: pins.owner.clone(),
        })
    }
}

impl Launchpad {
    pub fn begin(&self, id: &RunId) -> Result<(RunState, Change)> {
        let options = &self.options;
        let pins = Pins {
            run: id.clone(),
            flow: self.flow.clone(),
            config: self.config.clone(),
            work_folder: self.work_folder.clone(),
            starting_files: self.starting_files.as_ref().map(Digest::of),
            owner: self.owner.clone(),
            controller: options.controller.clone(),
            parent: self.parent.as_ref().map(|(parent, _)| parent.clone()),
            draft: None,
        };
        let start = Start {
            pins,
            by: options.by.clone(),
            contract: self.contract.clone(),
            mode: options.mode,
            parent_mode: self.parent.as_ref().and_then(|(_, mode)| *mode),
            plan: options.plan.clone().map(|plan| SuppliedPlan {
                title: plan.title,
                steps: plan.steps,
                ticked: plan.ticked,
            }),
            from: self.from.as_ref(),
            job_claim: options.job_claim.unwrap_or(Duration::from_secs(3600)).into(),
        };
        Ok(RunState::start(start, &self.observed)?)
    }

    /// The idempotency key, which one owner cannot use to reach another's run.
    fn key(&self) -> Option<String> {
        let parent = self.options.parent.as_ref().map_or("", RunId::as_str);
        self.options.key.as_deref().map(|key| {
            Digest::of_parts([self.owner.as_deref().unwrap_or_default(), parent, key]).to_string()
        })
    }

    /// Identifies this call among a parent's links.
    pub fn request(&self) -> Digest {
        let asked = || format!("{}\n{:?}", self.flow.name(), self.contract);
        Digest::of(self.key().unwrap_or_else(asked))
    }

    pub fn lineage(&self) -> Option<&Parent> {
        self.parent.as_ref().map(|(parent, _)| parent)
    }

    pub fn limits(&self) -> &Limits {
        &self.config.limits
    }

    /// The run's id without a suffix.
    pub fn stem(&self) -> String {
        let planned = self.options.plan.as_ref().and_then(|plan| plan.title.as_deref());
        let inherited = self
            .from
            .as_ref()
            .and_then(|from| from.ledger().contract())
            .map(|contract| contract.goal());
        name_for(
            self.contract
                .goal
                .as_deref()
                .or(planned)
                .or(inherited)
                .into_iter()
                .chain([self.flow.name()]),
            self.observed.now,
        )
    }
}

/// The bytes of the texts in `value`. No file that holds them is smaller, whatever its format.
fn text_bytes(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::String(text) => text.len() + 1,
        serde_json::Value::Array(items) => items.iter().map(text_bytes).sum(),
        serde_json::Value::Object(fields) => fields.values().map(text_bytes).sum(),
        _ => 0,
    }
}
