use crate::{Role, RunId};

/// The call that gets a caller past a refusal.
///
/// A hint says in plain words what to do, and names no command or tool. A front end adds its own way
/// of doing it: the command line names a command, and the MCP server names a tool.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum NextAction {
    /// List the runs that there are.
    ListRuns,
    /// Start a run, unless the list of runs has the one that was meant.
    StartRun,
    /// Start the run again, this time with a plan.
    SupplyPlan,
    /// Name the agents in the configuration, and give that to any run that has started.
    SetAgents,
    /// Say what is wrong with a complete run's result.
    SupplyFinding,
    /// Import the plan again, this time with one of its tags.
    ChooseTag,
    /// Read the open directive of this run or, with none given, of the run in hand.
    ReadDirective(Option<RunId>),
    /// Read what has happened in the run.
    ReadLog(RunId),
    /// Have the engine do its pending work on the run.
    Advance(RunId),
    /// Drive the run with its configured agents: all of them, or only the one for this role.
    Resume(RunId, Option<Role>),
    /// Pin the configuration again, once it is mended.
    Repin(RunId),
    /// Have the user give the run a fresh allowance.
    RenewAllowance(RunId),
    /// Renew the evidence of the run, which has ended `complete`.
    Recheck(RunId),
    /// Start a run that continues this one, which ended short.
    Continue(RunId),
    /// Make a user's move again, under a name that did none of the work.
    UseAnotherName,
    /// Land the run, or finish its landing.
    Land(RunId),
    /// Export the bundle again.
    ExportBundle,
}
