//! Working out what a new run pins: its configuration, its owner, its work folder and its starting files.

use std::sync::Arc;

use camino::Utf8PathBuf;
use countersign_budget::Budgets;
use countersign_contract::{Actor, ContractDraft, ErrorCode, Limits, Mode, Problems};
use countersign_graph::Flow;
use countersign_machine::{Config, Observed, Parent, RunState};

use super::NewRun;
use super::findings::with_findings;
use crate::exam::ExamAtStart;
use crate::family::refuse_with;
use crate::files::{FilesAtStart, Leftovers};
use crate::host::real_folder;
use crate::worktree::WorktreeRequest;
use crate::{Engine, Error, Result, StartOptions};

impl Engine {
    pub(super) fn prepare(
        &self,
        flow: Flow,
        contract: ContractDraft,
        mut options: StartOptions,
    ) -> Result<NewRun> {
        match &options.by {
            Some(by) => self.refuse_user_inside_a_launch(by)?,
            // A start that names nobody is the owner's, which one from inside a launch is not.
            None if self.is_inside_a_launch() => options.by = Some(Actor::agent("")),
            None => {}
        }
        let observed = Observed::at(self.parts().clock.now());
        let inherited = match &options.parent {
            Some(parent) => {
                Some(self.handle(parent).with_loaded(|run| Inheritance::of(&run.state))?)
            }
            None => None,
        };
        let earlier = match &options.from {
            Some(earlier) => Some(self.handle(earlier).with_state(RunState::clone)?),
            None => None,
        };
        let contract = with_findings(contract, &options.findings, earlier.as_ref())?;
        let config = self.config_for(inherited.as_ref(), &options)?;
        flow.validate(&config.limits)?;
        // A continued run may keep a built-in flow as an earlier release had it.
        if earlier.as_ref().is_none_or(|earlier| *earlier.flow() != flow) {
            flow.check_name()?;
        }
        RunState::check_answer_schemas(&flow)?;
        check_size(&contract, &config.limits)?;
        let dependencies = contract.depends_on.as_deref().unwrap_or_default();
        let problems =
            self.check_dependencies(options.parent.as_ref(), dependencies, "depends_on")?;
        let work_folder = self.work_folder_for(&options, inherited.as_ref(), earlier.as_ref())?;
        check_commands_can_run(&config, work_folder.is_some())?;
        let given: Vec<_> = options.checks.keys().cloned().collect();
        let (config, real_commands) = self.secrets().pin(config, &given, work_folder.as_deref());

        let owner = match (&self.owner, &inherited, &earlier) {
            (Some(owner), ..) => Some(owner.to_string()),
            (None, Some(inherited), _) => inherited.owner.clone(),
            (None, None, Some(earlier)) => earlier.pins().owner.clone(),
            (None, None, None) => None,
        };
        let mut new = NewRun {
            flow,
            contract,
            options,
            config,
            real_commands,
            work_folder,
            owner,
            parent_mode: inherited.as_ref().and_then(|inherited| inherited.mode),
            parent: inherited.map(|inherited| inherited.parent),
            earlier,
            files: None,
            exam: None,
            observed,
        };
        self.add_starting_files(&mut new)?;
        new.exam = self.exam_for(&new)?;
        if !problems.is_empty() {
            return Err(refuse_with(problems, new.check().err(), "the contract"));
        }
        Ok(new)
    }

    /// The configuration that the run pins: its parent's or the engine's, with the options over it.
    fn config_for(
        &self,
        inherited: Option<&Inheritance>,
        options: &StartOptions,
    ) -> Result<Arc<Config>> {
        let mut config = match (inherited, &options.config) {
            (Some(inherited), _) => inherited.config.clone(),
            (None, Some(given)) => {
                self.check_config(given)?;
                given.clone()
            }
            (None, None) => self.config()?,
        };
        if options.checks.is_empty() && options.budgets == Budgets::default() {
            return Ok(config);
        }
        if inherited.is_some() && options.checks.keys().any(|name| config.checks.contains_key(name))
        {
            let message = "a child cannot redefine a check of its parent's";
            return Err(Error::new(
                ErrorCode::InvalidInput,
                message,
                "Give the check another name.",
            ));
        }
        let changed = Arc::make_mut(&mut config);
        changed.checks.extend(options.checks.clone());
        changed.budgets = options.budgets.or(changed.budgets);
        self.check_config(&config)?;
        Ok(config)
    }

    /// Refuses a configuration that has problems, or that names code which this engine lacks.
    pub fn check_config(&self, config: &Config) -> Result<()> {
        let mut problems = Problems::new();
        config.check(|name| self.parts().checks.contains_key(name), &mut problems);
        Ok(problems.finish("the configuration")?)
    }

    fn work_folder_for(
        &self,
        options: &StartOptions,
        inherited: Option<&Inheritance>,
        earlier: Option<&RunState>,
    ) -> Result<Option<Utf8PathBuf>> {
        let asked = options.work_folder.as_deref().map(real_folder).transpose()?;
        if let Some(earlier) = earlier {
            return Ok(earlier.pins().work_folder.clone());
        }
        let parents = inherited.and_then(|inherited| inherited.work_folder.clone());
        Ok(asked.or_else(|| self.parts().work_folder.clone()).or(parents))
    }

    /// The exam that the starter supplies, or else that of the run which is continued.
    fn exam_for(&self, new: &NewRun) -> Result<Option<ExamAtStart>> {
        let options = &new.options;
        let sees_the_start = new.earlier.as_ref().is_none_or(RunState::sees_the_start);
        match (&options.exam, new.work_folder.as_ref().filter(|_| sees_the_start), &new.earlier) {
            (Some(exam), Some(work_folder), _) => {
                Ok(Some(ExamAtStart::read(self, exam, work_folder, &new.config.limits)?))
            }
            (exam, None, _) if exam.is_some() || options.asks_examiner => {
                let message = "an exam needs a work folder whose starting contents are kept";
                Err(Error::new(ErrorCode::InvalidInput, message, "Leave the exam out."))
            }
            (_, _, Some(earlier)) => ExamAtStart::of_earlier_run(&self.handle(earlier.id())),
            _ => Ok(None),
        }
    }

    /// A continued run keeps the earlier one's starting files. Any other starts from its folder as
    /// it is, less what a run that ended short has left there.
    fn add_starting_files(&self, new: &mut NewRun) -> Result<()> {
        let base = new.options.base.as_deref();
        if base.is_some() && (new.earlier.is_some() || new.work_folder.is_none()) {
            let message = "a base needs a work folder, and a run that continues no other";
            return Err(Error::new(ErrorCode::InvalidInput, message, "Leave the base out."));
        }
        if let Some(earlier) = &new.earlier {
            new.files = FilesAtStart::continuing(&self.handle(earlier.id()))?;
        } else if let Some(folder) = &new.work_folder {
            let steps = new.options.plan.as_ref().map_or(&[][..], |plan| &plan.steps);
            // A base leaves nothing out, and a child's parent judges all that is in the folder.
            let leftovers = match (base, &new.parent) {
                (None, None) => Leftovers::in_folder(self, folder)?,
                _ => None,
            };
            new.files = Some(FilesAtStart::of_folder(
                self,
                folder,
                &new.config,
                &new.contract,
                steps,
                base,
                leftovers,
            )?);
        }
        if let (Some(WorktreeRequest::Made(worktree)), Some(files)) =
            (&new.options.worktree, &mut new.files)
        {
            files.notes.worktree = Some(worktree.clone());
        }
        new.observed.files = new.files.as_ref().map(|files| files.seen.clone());
        Ok(())
    }
}

/// A command with no work folder would run wherever the process happens to be.
pub(crate) fn check_commands_can_run(config: &Config, has_work_folder: bool) -> Result<()> {
    if !has_work_folder
        && let Some((name, _)) = config.checks.iter().find(|(_, check)| check.run.is_some())
    {
        let message =
            format!("the check `{name}` is a command, and the run has no work folder to run it in");
        let hint = "Start the run with a work folder, or supply the check as code.";
        return Err(Error::new(ErrorCode::InvalidInput, message, hint));
    }
    Ok(())
}

/// Holds a contract that a program built to the limit that a file has.
fn check_size(contract: &ContractDraft, limits: &Limits) -> Result<()> {
    let bytes = serde_json::to_value(contract).map_or(usize::MAX, |value| text_bytes(&value));
    Ok(Limits::enforce("the contract", bytes, limits.input_bytes, "input_bytes")?)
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
        let (root, depth) = match &pins.parent {
            Some(grandparent) => (grandparent.root.clone(), grandparent.depth + 1),
            None => (id.clone(), 1),
        };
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
