//! `start`: a run, in one call or in two.

use countersign::error::{Problems, choose_from};
use countersign::{
    Actor, Config, ContractDraft, Error, ErrorCode, Flow, ImportOptions, ImportedPlan, Result, Run,
    StartOptions, files, parse,
};
use serde_json::{Map, Value, json};

use super::{Outcome, Receipt};
use crate::arguments::{Arguments, missing};
use crate::attempts::{Attempt, LIFETIME};
use crate::caller::Caller;
use crate::tool_result::ToolResult;

/// Other names that `workflowId` takes for built-in flows.
pub const ALIASES: [(&str, &str); 3] = [
    ("moira/robust-task", "robust-task"),
    ("moira/quick-task", "quick-task"),
    ("moira/task-breakdown-flow", "task-breakdown"),
];

pub fn call(mut arguments: Arguments, named: Option<String>, caller: &Caller) -> Result<Outcome> {
    caller.check_may_move()?;
    let mut request = arguments.fields(&[
        "workflowId",
        "parentExecutionId",
        "contract",
        "mode",
        "plan",
        "tag",
        "only",
        "base",
    ]);
    let action = arguments.text("action");
    let attempt = arguments.text("startAttemptId");
    let (run, receipt) = match (action.as_deref(), attempt) {
        (Some("prepare"), None) => {
            arguments.finish("`prepare`")?;
            let Start { flow, contract, options, .. } =
                Start::read(&request, &caller.actor(named.as_deref()), caller)?;
            caller.engine.check_start(flow, contract, options)?;
            if let Some(name) = named {
                request.insert("actor".to_owned(), json!(name));
            }
            let id = caller.server.attempts.prepare(caller.key(), request)?;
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

fn prepared(id: &str) -> ToolResult {
    let call = json!({ "action": "execute", "startAttemptId": id });
    let next = format!("Within {} minutes, call `start` with {call}.", LIFETIME.as_secs() / 60);
    ToolResult::new(
        format!("The request is valid. No run exists yet.\nNext: {next}"),
        json!({ "startAttemptId": id, "expiresInSeconds": LIFETIME.as_secs(), "next": next }),
    )
}

/// Creates the run of a prepared attempt, or finds the one that an earlier call created.
fn execute(
    id: &str,
    repeated: &Map<String, Value>,
    named: Option<&str>,
    caller: &Caller,
) -> Result<(Run, Receipt)> {
    let slot = caller.server.attempts.slot(caller.key(), id);
    let attempt = slot.take()?;
    if let Some(run) = &attempt.run {
        check_as_prepared(&attempt, repeated)?;
        return Ok((caller.engine.run(run)?, Receipt { replayed: true, ..Receipt::default() }));
    }
    let named = named.or_else(|| attempt.request.get("actor")?.as_str());
    let started = check_as_prepared(&attempt, repeated)
        .and_then(|()| Start::read(&attempt.request, &caller.actor(named), caller))
        .and_then(|start| start.make(Some(slot.key.clone()), caller));
    match &started {
        Ok((run, _)) => slot.note_run(attempt, run.id()),
        // After a failure of the store the run may exist, so the attempt must not expire.
        Err(error) if error.code() == ErrorCode::Io => {}
        Err(_) => slot.put_back(),
    }
    started
}

/// `execute` may repeat the arguments of `prepare`, but it cannot change them.
fn check_as_prepared(attempt: &Attempt, repeated: &Map<String, Value>) -> Result<()> {
    let mut problems = Problems::new();
    for (name, value) in repeated {
        if attempt.request.get(name) != Some(value) {
            problems.add(name, "this is not what was prepared", "Give it to a new `prepare`.");
        }
    }
    Ok(problems.finish("the call")?)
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
        let config = caller.config_of_new_runs()?;
        let flow = flow_named(name, &config, caller)?;
        let contract = match request.get("contract") {
            Some(contract) => parse::contract(&contract.to_string(), &config.limits)?,
            None => ContractDraft::default(),
        };
        let mut options = match text("mode") {
            Some("autonomous") => StartOptions::autonomous(),
            Some(_) => StartOptions::interactive(),
            None => StartOptions::new(),
        };
        if let Some(parent) = text("parentExecutionId")
            && !parent.eq_ignore_ascii_case("none")
        {
            options = options.parent(caller.engine.run(parent)?.id());
        }
        if let Some(base) = text("base") {
            options = options.base(base);
        }
        let mut notes = Vec::new();
        if let Some(plan) = request.get("plan") {
            let only = text("only").unwrap_or_default().split(',').map(str::trim);
            let only = only.filter(|id| !id.is_empty());
            let mut plan = read_plan(
                plan,
                &ImportOptions::default().only(only).tag(text("tag")),
                &config,
                caller,
            )?;
            notes = std::mem::take(&mut plan.notes);
            options = options.plan(plan);
        } else if text("tag").is_some() || text("only").is_some() {
            return Err(missing("plan", "`tag` and `only` choose among the items of a plan."));
        }
        Ok(Self { flow, contract, options: options.config(config).by(by.clone()), notes })
    }

    pub fn make(self, key: Option<String>, caller: &Caller) -> Result<(Run, Receipt)> {
        let options = match key {
            Some(key) => self.options.key(key),
            None => self.options,
        };
        let run = caller.engine.start_deferring_checks(self.flow, self.contract, options)?;
        let replayed = run.was_started_before();
        let mut notes = self.notes;
        notes.extend(run.view()?.start_notes());
        Ok((run, Receipt { replayed, notes, ..Receipt::default() }))
    }
}

fn flow_named(name: &str, config: &Config, caller: &Caller) -> Result<Flow> {
    let name = match ALIASES.iter().find(|(alias, _)| *alias == name) {
        Some((_, built_in)) => built_in,
        None => name,
    };
    if let Some(flow) = Flow::built_in(name) {
        return Ok(flow);
    }
    let path = caller.engine.file_of_the_work(name, config)?.ok_or_else(|| {
        Error::new(
            ErrorCode::NotFound,
            format!("`{name:.200}` is neither a built-in flow nor a file in the work folder that is not ignored"),
            choose_from(name, Flow::BUILT_IN.iter().copied()),
        )
    })?;
    Ok(files::read_flow(path.as_str(), &config.limits)?)
}

fn read_plan(
    plan: &Value,
    options: &ImportOptions,
    config: &Config,
    caller: &Caller,
) -> Result<ImportedPlan> {
    let limits = config.limits;
    let Some(text) = plan.as_str() else {
        return Ok(ImportedPlan::parse(plan.to_string(), "", options, &limits)?);
    };
    if let Some(path) = caller.engine.file_of_the_work(text.trim(), config)? {
        return Ok(files::read_plan(path, options, &limits)?);
    }
    ImportedPlan::parse(text, "", options, &limits).map_err(|mut refusal| {
        if !text.trim().contains('\n') {
            refusal.hint.push_str(" If this is a path, it names no file in the work folder. An ignored file is not read, so pass its text.");
        }
        refusal.into()
    })
}
