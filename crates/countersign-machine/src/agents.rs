//! The agents that the owner configures.

use countersign_contract::{Period, Preset, Problems, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::CommandLine;
use crate::config::{check_timeout, is_default};

/// The agents that a driver launches, by role.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AgentSpecs {
    /// Does the work. It also plans and decides, unless those roles are set.
    #[serde(skip_serializing_if = "is_default")]
    pub executor: Option<AgentSpec>,
    /// Reviews. It also accepts, in a fresh launch, unless there is a coordinator.
    #[serde(skip_serializing_if = "is_default")]
    pub reviewer: Option<AgentSpec>,
    /// Writes the contract and the plan.
    #[serde(skip_serializing_if = "is_default")]
    pub planner: Option<AgentSpec>,
    /// Decides at limits, and accepts a handoff.
    #[serde(skip_serializing_if = "is_default")]
    pub coordinator: Option<AgentSpec>,
    /// Writes an exam from the contract and the starting files, before the first step.
    #[serde(skip_serializing_if = "is_default")]
    pub examiner: Option<AgentSpec>,
}

/// An agent that a driver launches. It has either `preset` or `run`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AgentSpec {
    /// A well-known agent program, which is launched with the flags that each directive needs.
    #[serde(skip_serializing_if = "is_default")]
    pub preset: Option<Preset>,
    /// The preset's model, as its program names it. Default: the program's own choice.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// More arguments for the preset's program.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    /// Any other command. It gets a prompt on standard input, and ends its output with the reply as JSON.
    #[serde(skip_serializing_if = "is_default")]
    pub run: Option<CommandLine>,
    /// How long one launch may run. Default: 1 hour.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Period>,
    /// How long a driver keeps trying when launches fail. Default: 6 hours.
    #[serde(skip_serializing_if = "is_default")]
    pub retry_for: Option<Period>,
}

impl AgentSpecs {
    /// The agents that are set, each with its role.
    pub fn iter(&self) -> impl Iterator<Item = (Role, &AgentSpec)> {
        let all = [
            (Role::Executor, &self.executor),
            (Role::Reviewer, &self.reviewer),
            (Role::Planner, &self.planner),
            (Role::Coordinator, &self.coordinator),
            (Role::Examiner, &self.examiner),
        ];
        all.into_iter().filter_map(|(role, spec)| Some((role, spec.as_ref()?)))
    }
}

impl AgentSpec {
    /// An agent that runs `command` in the work folder.
    pub fn command(command: impl Into<CommandLine>) -> Self {
        Self { run: Some(command.into()), ..Self::default() }
    }

    /// An agent that is a well-known program.
    pub fn preset(preset: Preset) -> Self {
        Self { preset: Some(preset), ..Self::default() }
    }

    /// Sets the preset's model.
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// Sets more arguments for the preset's program.
    pub fn args(self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { args: args.into_iter().map(Into::into).collect(), ..self }
    }

    /// How long one launch may run.
    pub fn time_allowed(&self) -> Period {
        self.timeout.unwrap_or(Period::seconds(3600))
    }

    /// How long a driver keeps trying when launches fail.
    pub fn patience(&self) -> Period {
        self.retry_for.unwrap_or(Period::seconds(6 * 3600))
    }

    pub(crate) fn check(&self, place: &str, problems: &mut Problems) {
        match (self.preset, &self.run) {
            (Some(_), None) => {
                if let Some(model) = &self.model {
                    let hint = "Name a model, or leave `model` out.";
                    problems.require_text(model, format!("{place}.model"), hint);
                }
            }
            (None, Some(command)) => {
                command.check(&format!("{place}.run"), problems);
                for (key, is_set) in
                    [("model", self.model.is_some()), ("args", !self.args.is_empty())]
                {
                    if is_set {
                        problems.add(
                            format!("{place}.{key}"),
                            "only a preset takes this",
                            "Put it in the command, or give `preset` in place of `run`.",
                        );
                    }
                }
            }
            (Some(_), Some(_)) => problems.add(
                format!("{place}.run"),
                "an agent has `preset` or `run`, and this one has both",
                "Remove one. A preset takes more arguments in `args`.",
            ),
            (None, None) => problems.add(
                place,
                "this has neither `preset` nor `run`",
                "Give one, such as preset = \"claude\".",
            ),
        }
        check_timeout(self.timeout, place, problems);
    }
}
