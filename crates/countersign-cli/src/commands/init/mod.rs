//! `init`: a first `countersign.toml`.

mod agents;
mod checks;
mod source;

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use clap::{Args, ValueEnum};
use countersign::checks::Files;
use countersign::{CheckSpec, Config, Error, ErrorCode, Result};
use serde_json::json;

use self::agents::Agent;
use self::checks::Found;
use self::source::Source;
use crate::context::Context;
use crate::exit::Exit;

const FILE: &str = "countersign.toml";

#[derive(Debug, Args)]
pub struct Init {
    /// Use this agent as the executor and the reviewer [default: offer each, commented out]
    #[arg(long, value_enum)]
    agent: Option<Agent>,
}

impl Init {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let found = checks::find(&Source::Disk);
        create(&configuration(&found, self.agent))?;
        let file = context.project()?.config_file;
        let checks = found.checks.iter().map(|check| (check.name.clone(), json!(check.run)));
        let checks: serde_json::Map<_, _> = checks.collect();
        context.out.show(&json!({ "file": file, "checks": checks, "agent": self.agent }), || {
            let mut text = format!("Wrote {FILE}.\n");
            for check in &found.checks {
                _ = writeln!(text, "  check `{}`: {}", check.name, check.run);
            }
            if found.checks.is_empty() {
                text.push_str("  No check was found. Add your test command, or only reviews will judge the work.\n");
            }
            _ = match self.agent {
                Some(agent) => writeln!(text, "  executor and reviewer: {}", agent.title()),
                None => writeln!(text, "  No agent is set. Take the # off one [agents.executor] and one [agents.reviewer]."),
            };
            if !found.checks.is_empty() {
                text.push_str("  Work is judged by the tests as they were. [agents.examiner] adds tests that the executor never sees.\n");
            }
            text + "Read it, since its commands run on this machine. Then:\n  countersign run --goal \"...\""
        })?;
        Ok(Exit::Done)
    }
}

/// The checks that `init` would write for a project with these files, and what it would ignore.
pub fn likely_configuration(files: &dyn Files) -> Config {
    let found = checks::find(&Source::Version(files));
    let mut config = Config::default();
    config.ignore = found.ignore.into_iter().map(str::to_owned).collect();
    for check in found.checks {
        let spec = CheckSpec::command(check.run).outputs(check.outputs.iter().copied());
        config.checks.insert(check.name.into(), spec);
    }
    config
}

fn create(text: &str) -> Result<()> {
    let mut file = File::create_new(FILE).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Error::new(
            ErrorCode::InvalidInput,
            format!("{FILE} already exists, and was left as it is"),
            "Edit it, or move it away and run `countersign init` again.",
        ),
        _ => Error::io(format_args!("create {FILE}"), &error),
    })?;
    file.write_all(text.as_bytes()).map_err(|error| {
        _ = fs::remove_file(FILE);
        Error::io(format_args!("write {FILE}"), &error)
    })
}

/// A TOML array of strings that need no escapes but JSON's.
fn array(items: &[impl AsRef<str>]) -> String {
    let quoted: Vec<String> = items.iter().map(|item| json!(item.as_ref()).to_string()).collect();
    format!("[{}]", quoted.join(", "))
}

fn configuration(found: &Found, chosen: Option<Agent>) -> String {
    let mut text = "\
# A run pins this file when it starts. `countersign repin` gives a live run your later edits.

# \"interactive\": you approve the plan and decide at limits. \"autonomous\": agents do.
# mode = \"interactive\"

# Agents may add and edit tests, but each test must still pass as it was at the start, unless an
# exception is granted. Who grants one: \"reviewer\" or \"user\".
# exceptions = \"reviewer\"

# Files that no run may change unless you grant it. Tests need no such guard.
# protected = [\"migrations/**\"]

# Side effects that a plan may have, such as \"commit\" or \"push\". The default is none.
# authority = []

# Files that are no part of the work, besides those that git ignores.
"
    .to_owned();
    _ = match &found.ignore[..] {
        [] => writeln!(text, "# ignore = [\"NOTES.md\"]"),
        ignore => writeln!(text, "ignore = {}", array(ignore)),
    };
    text.push_str("\n# The engine runs each check itself. `outputs` names what a check writes.\n");
    if found.checks.is_empty() {
        text.push_str("# [checks.tests]\n# run = \"./run-tests.sh\"\n# timeout = \"10m\"\n\n");
    }
    for check in &found.checks {
        _ = writeln!(text, "[checks.{}]\nrun = {}", check.name, json!(check.run));
        if !check.outputs.is_empty() {
            _ = writeln!(text, "outputs = {}", array(check.outputs));
        }
        text.push_str("timeout = \"10m\"\n\n");
    }
    text.push_str(
        "# An agent gets a prompt on standard input, and ends its output with the reply as JSON.\n\
         # The executor may write, and the reviewer may not. They can be different agents.\n",
    );
    // With no agent chosen, each is offered, commented out.
    let (offered, off) = match &chosen {
        Some(agent) => (std::slice::from_ref(agent), ""),
        None => (Agent::value_variants(), "# "),
    };
    for agent in offered {
        _ = writeln!(text, "\n# {}", agent.title());
        for (role, command) in [("executor", agent.executor(found)), ("reviewer", agent.reviewer())]
        {
            _ = writeln!(text, "{off}[agents.{role}]\n{off}run = {}", array(&command));
        }
    }
    let examiner = array(&offered[0].reviewer());
    _ = writeln!(
        text,
        "\n# An examiner writes tests from the contract alone. The executor never sees them, and the result\n\
         # must pass them.\n# [agents.examiner]\n# run = {examiner}"
    );
    text + "
# [budgets]
# max_retries = 3

# Gets each event, such as the end of a run, as JSON on standard input.
# [notify]
# run = \"./notify.sh\"
"
}
