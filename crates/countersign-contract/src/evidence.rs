use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Serialize};

use crate::{CriterionId, ExceptionRequest, words};

/// What an executor hands in. All of it is the executor's claim until checks and a review confirm it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Evidence {
    /// What was done.
    pub summary: String,
    /// A row for each criterion that falls due.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Row>,
    /// What was made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    /// Commands that the executor ran. The engine never runs them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<CommandRun>,
    /// Behaviour that was observed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub behaviour: Vec<String>,
    /// Evidence that the contract's kind of work asks for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shown: Vec<Shown>,
    /// What was not checked, and what that risks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
    /// Known limitations and residual risk.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limitations: Vec<String>,
    /// How to reproduce the key check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<String>,
    /// The exceptions that the executor asks for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<ExceptionRequest>,
}

impl Evidence {
    /// Evidence with only a summary.
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    /// Adds a row for a criterion.
    pub fn row(
        mut self,
        id: impl Into<CriterionId>,
        evidence: impl Into<String>,
        result: RowResult,
    ) -> Self {
        self.criteria.push(Row { id: id.into(), evidence: evidence.into(), result });
        self
    }

    /// Adds a row that reports a criterion as met.
    pub fn met(self, id: impl Into<CriterionId>, evidence: impl Into<String>) -> Self {
        self.row(id, evidence, RowResult::Met)
    }

    /// Names a file or folder in the work folder.
    pub fn artifact(mut self, path: impl Into<String>) -> Self {
        self.artifacts.push(Artifact::Path(path.into()));
        self
    }

    /// Hands in a text as the artifact, in a run that has no work folder.
    pub fn inline(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.artifacts.push(Artifact::Inline { name: name.into(), text: text.into() });
        self
    }

    /// Shows an item that the contract's kind of work asks for.
    pub fn shown(mut self, item: impl Into<String>, evidence: impl Into<String>) -> Self {
        self.shown.push(Shown { item: item.into(), evidence: evidence.into() });
        self
    }

    /// Lists something that was not checked, with what that risks.
    pub fn skipped(mut self, check: impl Into<String>, impact: impl Into<String>) -> Self {
        self.skipped.push(Skipped { check: check.into(), impact: impact.into() });
        self
    }

    /// Says how to reproduce the key check.
    pub fn reproduce(mut self, how: impl Into<String>) -> Self {
        self.reproduce = Some(how.into());
        self
    }

    /// Reports a command that was run, with its result in short.
    pub fn command(mut self, command: impl Into<String>, result: impl Into<String>) -> Self {
        self.commands.push(CommandRun { command: command.into(), result: result.into() });
        self
    }

    /// Declares a limitation or a risk that remains.
    pub fn limitation(mut self, limitation: impl Into<String>) -> Self {
        self.limitations.push(limitation.into());
        self
    }

    /// Asks for an exception, by its id, its test or a path.
    pub fn exception(mut self, about: impl Into<String>, reason: impl Into<String>) -> Self {
        self.exceptions.push(ExceptionRequest { about: about.into(), reason: reason.into() });
        self
    }

    /// The name and the text of each inline artifact.
    pub fn inline_artifacts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.artifacts.iter().filter_map(|artifact| match artifact {
            Artifact::Inline { name, text } => Some((&**name, &**text)),
            Artifact::Path(_) => None,
        })
    }
}

/// A criterion against its evidence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Row {
    /// The criterion's id.
    pub id: CriterionId,
    /// What shows it, in a form that a reviewer can check.
    pub evidence: String,
    /// What the executor found.
    pub result: RowResult,
}

words! {
    /// What an executor found of a criterion.
    pub enum RowResult {
        /// It was seen to hold.
        Met = "met",
        /// It does not hold.
        Unmet = "unmet",
        /// It was not checked.
        Unchecked = "unchecked",
    }
}

/// Something that the executor made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Artifact {
    /// A path in the work folder.
    Path(String),
    /// The content itself, in a run that has no work folder.
    Inline {
        /// Its name. A later artifact of the same name replaces it.
        name: String,
        /// Its content.
        text: String,
    },
}

// Written by hand for speed. The derived reader would buffer each artifact, and build an error for
// an inline one as a path before it tried the other form.
impl<'de> Deserialize<'de> for Artifact {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Inline {
            name: String,
            text: String,
        }

        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Artifact;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a path, or an object with `name` and `text`")
            }

            fn visit_str<E>(self, path: &str) -> Result<Artifact, E> {
                Ok(Artifact::Path(path.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Artifact, A::Error> {
                let Inline { name, text } =
                    Inline::deserialize(MapAccessDeserializer::new(fields))?;
                Ok(Artifact::Inline { name, text })
            }
        }
        deserializer.deserialize_any(Either)
    }
}

impl Artifact {
    /// The path, or the inline artifact's name.
    pub fn name(&self) -> &str {
        let (Self::Path(name) | Self::Inline { name, .. }) = self;
        name
    }
}

/// A command that an executor says it ran.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CommandRun {
    /// The command.
    pub command: String,
    /// Its result in a line, not its whole output.
    pub result: String,
}

/// Evidence for one item that a kind of work asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Shown {
    /// The item's name.
    pub item: String,
    /// What shows it.
    pub evidence: String,
}

/// Something that was not checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Skipped {
    /// The check, or the name of the item that the kind of work asks for.
    pub check: String,
    /// What skipping it risks.
    pub impact: String,
}
