//! `start`: a run, in one call or in two.

use countersign::input::{Document, Problems, choose_from};
use countersign::{
    Actor, ContractDraft, Error, ErrorCode, Flow, ImportOptions, ImportedPlan, Result, Run,
    StartOptions, Utf8PathBuf, files,
};
use serde_json::{Map, Value, json};

use super::{Outcome, Receipt};
use crate::mcp::answer::Answer;
use crate::mcp::arguments::{Arguments, missing};
use crate::mcp::attempts::LIFETIME;
use crate::mcp::caller::Caller;

pub const ALIASES: [(&str, &str); 2] =
    [("moira/robust-task", "robust-task"), ("moira/task-breakdown-flow", "task-breakdown")];

pub fn call(mut arguments: Arguments, named: Option<String>, caller: &Caller) -> Result<Outcome> {
    caller.check_may_move()?;
    let mut request =
        arguments.fields(&["workflowId", "parentExecutionId", "contract", "mode", "plan"]);
    let action = arguments.text("action");
    let attempt = arguments.text("startAttemptId");
    let (run, receipt) = match (action.as_deref(), attempt) {
        (Some("prepare"), None) => {
            arguments.finish("`prepare`")?;
            let Start { flow, contract, options, .. } =
                Start::read(&request, &caller.actor(named.as_deref()), caller)?;
            caller.engine.check_start(flow, contract, options)?;
            request.extend(named.map(|name| ("actor".to_owned(), json!(name))));
            let id = caller.service.attempts.prepare(caller.identity(), request)?;
            return Ok(Outcome::Done(prepared(&id)));
        }
        (Some("prepare"), Some(_)) => {
            let message = "`prepare` makes a startAttemptId, and takes none";
            return Err(Error::new(ErrorCode::InvalidInput, message, "Use it with `execute`."));
        }
        (_, Some(id)) => {
            arguments.finish("`execute`")?;
            execute(&id, &request, named.as_deref(), caller)?
        }
        (Some(_), None) => {
            return Err(missing("startAttemptId", "Call `prepare` first, or leave `action` out."));
        }
        (None, None) => Start::read(&request, &caller.actor(named.as_deref()), caller)?
            .make(arguments.text("key"), caller)?,
    };
    Ok(Outcome::Moved(run, receipt))
}

fn prepared(id: &str) -> Answer {
    let call = json!({ "action": "execute", "startAttemptId": id });
    let next = format!("Within {} minutes, call `start` with {call}.", LIFETIME.as_secs() / 60);
    Answer::new(
        format!("The request is valid. No run exists yet.\nNext: {next}"),
        json!({ "startAttemptId": id, "expiresInSeconds": LIFETIME.as_secs(), "next": next }),
    )
}

fn execute(
    id: &str,
    repeated: &Map<String, Value>,
    named: Option<&str>,
    caller: &Caller,
) -> Result<(Run, Receipt)> {
    let slot = caller.service.attempts.slot(caller.identity(), id);
    let attempt = slot.take()?;
    let start = || {
        let mut problems = Problems::new();
        let differs = |(name, value): &(&String, &Value)| attempt.request.get(*name) != Some(value);
        for (name, _) in repeated.iter().filter(differs) {
            problems.add(name, "this is not what was prepared", "Give it to a new `prepare`.");
        }
        problems.finish("the call")?;
        if let Some(run) = &attempt.run {
            return Ok((caller.engine.run(run)?, Receipt { replayed: true, ..Receipt::default() }));
        }
        let named = named.or_else(|| attempt.request.get("actor")?.as_str());
        Start::read(&attempt.request, &caller.actor(named), caller)?
            .make(Some(slot.key.clone()), caller)
    };
    let started = start();
    match &started {
        _ if attempt.run.is_some() => {}
        Ok((run, _)) => slot.note_run(attempt, run.id()),
        Err(error) if error.code() != ErrorCode::Io => slot.put_back(),
        Err(_) => {}
    }
    started
}

/// A request in the engine's terms.
pub struct Start {
    flow: Flow,
    contract: ContractDraft,
    pub options: StartOptions,
    /// What reading the plan left out, renamed or reordered.
    notes: Vec<String>,
}

impl Start {
    pub fn read(request: &Map<String, Value>, by: &Actor, caller: &Caller) -> Result<Self> {
        let text = |name| request.get(name).and_then(Value::as_str).map(str::trim);
        let name =
            text("workflowId").ok_or_else(|| missing("workflowId", "`list` has the flows."))?;
        let flow = flow_named(name, caller)?;
        let contract = match request.get("contract") {
            Some(contract) => {
                Document::parse(contract.to_string().as_bytes(), "the contract", &caller.limits())?
                    .read(|draft: ContractDraft, _| draft)?
            }
            None => ContractDraft::default(),
        };
        let mut options = match text("mode") {
            Some("autonomous") => StartOptions::autonomous(),
            Some(_) => StartOptions::interactive(),
            None => StartOptions::new(),
        };
        if let Some(parent) =
            text("parentExecutionId").filter(|id| !id.eq_ignore_ascii_case("none"))
        {
            options = options.parent(caller.engine.run(parent)?.id());
        }
        let mut notes = Vec::new();
        if let Some(plan) = request.get("plan") {
            let mut plan = read_plan(plan, caller)?;
            notes = std::mem::take(&mut plan.notes);
            options = options.plan(plan);
        }
        Ok(Self { flow, contract, options: options.by(by.clone()), notes })
    }

    pub fn make(self, key: Option<String>, caller: &Caller) -> Result<(Run, Receipt)> {
        let options = key.into_iter().fold(self.options, StartOptions::key);
        let run = caller.engine.start_deferring_checks(self.flow, self.contract, options)?;
        let replayed = run.was_started_before();
        Ok((run, Receipt { replayed, notes: self.notes, ..Receipt::default() }))
    }
}

fn flow_named(name: &str, caller: &Caller) -> Result<Flow> {
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| name);
    if let Some(flow) = Flow::built_in(name) {
        return Ok(flow);
    }
    let path = file_in_work_folder(name, caller).ok_or_else(|| {
        Error::new(
            ErrorCode::NotFound,
            format!("`{name:.200}` is neither a built-in flow nor a file in the work folder"),
            choose_from(name, Flow::BUILT_IN.iter().copied()),
        )
    })?;
    Ok(files::read_flow(path.as_str(), &caller.limits())?)
}

fn read_plan(plan: &Value, caller: &Caller) -> Result<ImportedPlan> {
    let (options, limits) = (ImportOptions::default(), caller.limits());
    let Some(text) = plan.as_str() else {
        return Ok(ImportedPlan::parse(plan.to_string(), "", &options, &limits)?);
    };
    if let Some(path) = file_in_work_folder(text.trim(), caller) {
        return Ok(files::read_plan(path, &options, &limits)?);
    }
    ImportedPlan::parse(text, "", &options, &limits).map_err(|mut refusal| {
        if !text.trim().contains('\n') {
            refusal.hint.push_str(" If this is a path, it names no file in the work folder.");
        }
        refusal.into()
    })
}

/// The real path of a plain file. One outside the work folder, through a link too, is as good as absent.
fn file_in_work_folder(path: &str, caller: &Caller) -> Option<Utf8PathBuf> {
    let folder = caller.engine.work_folder()?;
    let real = folder.join(path).canonicalize_utf8().ok()?;
    (real.starts_with(folder) && real.is_file()).then_some(real)
}
