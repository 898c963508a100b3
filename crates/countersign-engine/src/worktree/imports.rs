//! Having the commands in a worktree import its code, and not that of the user's checkout.

use std::io;

use camino::Utf8Path;
use countersign_suite::{Environment, point_python_at_worktree, worktree_environment};

use crate::Engine;
use crate::host::scratch::ReportFolder;

/// What an agent is launched with in a worktree.
pub(crate) struct AgentImports {
    /// The variables that differ from this process's.
    pub environment: Environment,
    /// The folder that they name. It is removed when this is dropped.
    pub helpers: Box<dyn ReportFolder>,
}

impl Engine {
    /// `own` with its search paths leading into the linked worktree that `folder` is in, if it is in one.
    pub(crate) fn environment_in_worktree(
        &self,
        folder: &Utf8Path,
        own: &Environment,
    ) -> Option<Environment> {
        let (top, others) = self.host().checkouts.as_ref()?.beside(folder)?;
        let others: Vec<&str> = others.iter().map(|other| other.as_str()).collect();
        Some(worktree_environment(own, top.as_str(), &others))
    }

    /// What makes the tests that an agent runs in `folder` see its edits. Outside a linked worktree they do anyway.
    pub(crate) fn imports_for_agent(&self, folder: &Utf8Path) -> io::Result<Option<AgentImports>> {
        let own: Environment = self.host().processes.environment().into_iter().collect();
        let Some(mut environment) = self.environment_in_worktree(folder, &own) else {
            return Ok(None);
        };
        let helpers = self.host().scratch.report_folder(folder)?;
        let helper = point_python_at_worktree(&mut environment, helpers.path().as_str());
        helpers.add(&helper.path, &helper.text)?;
        environment.retain(|name, value| own.get(name) != Some(value));
        Ok(Some(AgentImports { environment, helpers }))
    }
}
