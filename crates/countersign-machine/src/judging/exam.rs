//! The examiner: who may be one, and the exam that it hands in.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{
    Actor, Digest, ErrorCode, Independence, NextAction, Refusal, Role, folders_above,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Exam;
use crate::activity::ReplyContext;
use crate::transition::Conclusion;
use crate::{Event, PathSeen, RunState};

/// A file of an exam, as an examiner hands it in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ExamFile {
    /// Where it goes in the project. No file may be there.
    pub path: String,
    /// Its whole text.
    pub text: String,
}

impl ExamFile {
    /// A file that goes at `path` in the project.
    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into() }
    }
}

impl Exam {
    /// The folders that lead to `path`, outermost first, and then `path` itself.
    pub fn way_to(path: &str) -> impl Iterator<Item = &str> {
        folders_above(path).chain([path])
    }

    /// What is wrong with `path`, which is in its normal form, as the place of an exam's file. `seen`
    /// says what is at each place on the [way to it](Self::way_to).
    pub fn fault_of_path(
        path: &str,
        seen: impl Fn(&str) -> Option<PathSeen>,
    ) -> Option<&'static str> {
        if path.split('/').any(|part| part.eq_ignore_ascii_case(".git")) {
            Some("lies in git's own folder")
        } else if Self::way_to(path).any(|it| matches!(seen(it), Some(PathSeen::Outside) | None)) {
            Some("leads outside the work folder")
        } else if seen(path) == Some(PathSeen::Absent) {
            None
        } else {
            Some("would replace a file of the project")
        }
    }
}

impl RunState {
    /// Takes an examiner's files. The engine stores their texts as blobs.
    pub(crate) fn take_exam(
        &self,
        files: &[ExamFile],
        reason: Option<String>,
        context: &mut ReplyContext<'_>,
    ) -> Result<Conclusion, Refusal> {
        let problems = &mut context.problems;
        let seen = |path: &str| context.observed.files.as_ref()?.paths.get(path).copied();
        let mut digests = BTreeMap::new();
        for (index, file) in files.iter().enumerate() {
            let hint = "Write the file out in full.";
            problems.require_text(&file.text, format_args!("files[{index}].text"), hint);
            let fault = match self.artifact_path(&file.path) {
                Err(fault) => Some(fault),
                Ok(path) if digests.contains_key(&path) => Some("is given twice"),
                Ok(path) => {
                    let fault = Exam::fault_of_path(&path, seen);
                    digests.insert(path, Digest::of(&file.text));
                    fault
                }
            };
            if let Some(fault) = fault {
                problems.add(
                    format!("files[{index}].path"),
                    format!("`{}` {fault}", file.path),
                    "Give a new path in the project, where its test runner will find the file.",
                );
            }
        }
        if files.is_empty() {
            let hint = "Give the exam's `files`, or say why no test can be written.";
            problems.require_text(reason.as_deref().unwrap_or_default(), "reason", hint);
        }
        context.refuse_if_faulty()?;
        let exam = Exam { files: digests, reason: reason.filter(|_| files.is_empty()) };
        Ok(Conclusion::stay([Event::Exam(Arc::new(exam))]))
    }

    /// Refuses an examiner who has had a hand in the run, or who may be the executor under another name.
    pub(crate) fn check_examiner(&self, actor: &Actor) -> Result<(), Refusal> {
        let (ledger, name) = (&self.ledger, actor.name());
        if actor.is_user() {
            return self.refuse_author_as_user(actor, "write the exam");
        }
        let is_an_author =
            ledger.plan.authors.contains(name) || ledger.result_authors.contains(name);
        // A controller that had seen the exam could not do the work, and no other agent may.
        if is_an_author || self.controller.as_ref() == Some(name) {
            let message = format!("`{name}` is an author of this work, and cannot write its exam");
            let hint = "Pass it on to a fresh agent or a person who takes no part in the work.";
            return Err(Refusal::new(ErrorCode::SelfReview, message, hint));
        }
        if self.config.agents.examiner.is_some() && actor.independence() == Independence::Declared {
            return Err(Refusal::new(
                ErrorCode::WrongRole,
                "this run has a configured examiner, so an agent that merely names itself cannot write the exam",
                "Have the engine launch the examiner.",
            )
            .with_next_action(NextAction::Resume(self.id().clone(), Some(Role::Examiner))));
        }
        Ok(())
    }

    /// Refuses work or a plan by the agent that wrote the exam, since it has seen the tests.
    pub(crate) fn check_has_not_seen_exam(&self, actor: &Actor) -> Result<(), Refusal> {
        let examiner = self.ledger.exam().and_then(|exam| exam.by.as_ref());
        let examiner = examiner.filter(|examiner| !examiner.is_user());
        // A user under the examiner's own name is that agent, unless neither gave a name.
        let is_another_person = actor.is_user() && actor.name().is_anonymous();
        if is_another_person || examiner.is_none_or(|examiner| examiner.name() != actor.name()) {
            return Ok(());
        }
        let message = format!("`{}` wrote this run's exam, and cannot do the work", actor.name());
        let hint = "Pass it on to an agent that has not seen the exam.";
        Err(Refusal::new(ErrorCode::WrongRole, message, hint))
    }
}
