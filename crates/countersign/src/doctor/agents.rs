//! What an agent's trial says of the agent.

use super::{Diagnosis, Part};
use crate::agents::{AgentTrial, Preset, TrialEnd};
use crate::{AgentError, AgentSpec, Config, Role};

/// A warning for each of the two roles that a driven run needs, if it has no agent.
pub(super) fn not_set(config: &Config) -> Vec<Diagnosis> {
    let agents = &config.agents;
    let roles = [
        (Role::Executor, &agents.executor, "runs can only go step by step, or over MCP"),
        (Role::Reviewer, &agents.reviewer, "nothing proves who gave a review"),
    ];
    let mut warnings = Vec::new();
    for (role, spec, consequence) in roles {
        if spec.is_none() {
            warnings.push(Diagnosis::warning(
                Part::Agent(role),
                format!("none is set, so {consequence}"),
                format!("Give [agents.{role}] a `preset`, or a command in `run`."),
            ));
        }
    }
    warnings
}

pub(super) fn diagnose(role: Role, spec: &AgentSpec, trial: &AgentTrial) -> Diagnosis {
    let part = Part::Agent(role);
    let name = spec.preset.map_or("its command", Preset::title);
    let diagnosis = match &trial.end {
        TrialEnd::Failed(failure) => {
            Diagnosis::fault(part, format!("{name} gave no answer"), mend_failure(spec, failure))
                .quoting(&failure.to_string())
        }
        TrialEnd::OutOfForm(reason) => {
            let mend = match spec.preset {
                Some(_) => {
                    "A run would send that back to it. If it keeps happening, choose a stronger `model`."
                }
                None => "Have it end its standard output with the JSON that its prompt asks for.",
            };
            Diagnosis::fault(part, format!("{name} did not reply in form"), mend).quoting(reason)
        }
        _ if role == Role::Executor => executor_that_replied(name, trial),
        _ if role == Role::Examiner => Diagnosis::ok(part, format!("{name} replies in form")),
        _ => reader_that_replied(part, name, spec, trial),
    };
    Diagnosis { usage: Some(trial.usage), ..diagnosis }
}

fn executor_that_replied(name: &str, trial: &AgentTrial) -> Diagnosis {
    let part = Part::Agent(Role::Executor);
    if trial.changed.is_empty() {
        return Diagnosis::warning(
            part,
            format!("{name} replies in form, but did not write the file that it was asked for"),
            "See that its settings let it edit files with nobody there to approve.",
        );
    }
    Diagnosis::ok(part, format!("{name} replies in form, and can write"))
}

fn reader_that_replied(part: Part, name: &str, spec: &AgentSpec, trial: &AgentTrial) -> Diagnosis {
    if !trial.changed.is_empty() {
        let mend = match spec.preset {
            Some(_) => {
                "The preset confines the model, so look for a hook or plugin of yours that writes. A review that changes a file is void."
            }
            None => {
                "Use a `preset`, or start the command so that it can only read. A review that changes a file is void."
            }
        };
        let found = format!("{name} is not kept from writing, and changed these in a copy");
        return Diagnosis::fault(part, found, mend).quoting(&trial.changed.join("\n"));
    }
    if spec.preset.is_some() {
        return Diagnosis::ok(part, format!("{name} replies in form, and only reads"));
    }
    match program_with_a_preset(spec) {
        Some(preset) => Diagnosis::warning(
            part,
            format!(
                "it wrote nothing this time, but a command line alone may not keep {} from writing",
                preset.title()
            ),
            format!("Replace its `run` with `preset = \"{preset}\"`."),
        ),
        None => {
            Diagnosis::ok(part, format!("{name} replies in form, and wrote nothing when asked to"))
        }
    }
}

/// The preset for the program that a command starts, if there is one.
fn program_with_a_preset(spec: &AgentSpec) -> Option<Preset> {
    let command = spec.run.as_ref()?.to_string();
    let program = command.split_whitespace().next()?;
    program.rsplit('/').next()?.parse().ok()
}

fn mend_failure(spec: &AgentSpec, failure: &AgentError) -> String {
    if failure.retry_after().is_some() {
        return "It has met a limit, which a run would wait out. Try again later.".to_owned();
    }
    match (spec.preset, &spec.run) {
        (Some(preset), _) if failure.is_not_started() => {
            format!("Install {}, so that `{preset}` is on the PATH.", preset.title())
        }
        (Some(preset), _) => format!(
            "Run `{preset}` by itself, and see that it is signed in or has a good key, that its account has credit, and that it knows any `model` and `args` that you set."
        ),
        (None, Some(command)) if command.to_string().contains("../") => {
            "It is tried in a copy of the work folder, so write any path that leads out of the folder in full.".to_owned()
        }
        _ if failure.is_not_started() => "Install the program, or mend its `run`.".to_owned(),
        _ => "Run its command by itself, and mend what it reports, such as a bad key.".to_owned(),
    }
}
