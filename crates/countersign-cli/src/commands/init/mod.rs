//! `init`: a first `countersign.toml`, and a client's settings for the MCP server.

mod agents;
mod checks;
mod clients;
mod connection;
mod settings;

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use clap::Args;
use countersign::agents::Preset;
use countersign::detect::{self, Detection, Trial};
use countersign::{Error, ErrorCode, Result, Utf8Path, Utf8PathBuf};
use serde_json::json;

use self::connection::Connection;
use crate::cli::one_of;
use crate::context::Context;
use crate::exit::Exit;

const FILE: &str = countersign::Config::FILE_NAME;

#[derive(Debug, Args)]
pub struct Init {
    /// Use this agent as the executor and the reviewer [default: offer the tables, commented out]
    #[arg(long, value_parser = one_of(Preset::ALL, Preset::as_str))]
    agent: Option<Preset>,
    /// Also add the MCP server and the stop hook to that agent's settings in this project, which may have a countersign.toml already
    #[arg(long, requires = "agent")]
    mcp: bool,
    /// Run none of the project's commands [default: try each linter once, and leave out those that fail]
    #[arg(long)]
    no_run: bool,
}

impl Init {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if fs::symlink_metadata(FILE).is_ok() {
            return self.connect_only(context);
        }
        let folder = current_folder()?;
        let mut found = detect::in_folder(&folder);
        if self.no_run {
            found.settle_linters(|_| Trial::NotTried);
        } else {
            checks::try_linters(&mut found, &folder, context.stop());
            if context.stop().is_stopped() {
                let value = json!({ "interrupted": true });
                context.out.show(&value, || "Interrupted, so nothing was written.".to_owned())?;
                return Ok(Exit::Interrupted);
            }
        }
        create(&configuration(&found, self.agent))?;
        let connection = self.connect(context)?;
        let file = context.project()?.config_file;
        let checks = found.checks.iter().map(|check| (check.name.clone(), json!(check.run)));
        let checks: serde_json::Map<_, _> = checks.collect();
        let value = json!({
            "file": file,
            "checks": checks,
            "agent": self.agent,
            "detection": found,
            "mcp": connection,
        });
        context.out.show(&value, || {
            let mut text = format!("Wrote {FILE}.\n{}", checks::summary(&found));
            _ = match self.agent {
                Some(agent) => writeln!(text, "  executor and reviewer: {}", agent.title()),
                None => writeln!(text, "  No agent is set. Take the # off [agents.executor] and [agents.reviewer], and choose their presets."),
            };
            if checks::has_tests(&found) {
                text.push_str("  Work is judged by the tests as they were. [agents.examiner] adds tests that the executor never sees.\n");
            }
            text.push_str("Read it, since its commands run on this machine. `countersign doctor` tries them.");
            match &connection {
                Some(connection) => format!("{text}\n{}", connection.summary()),
                None => text + " Then:\n  countersign run --goal \"...\"",
            }
        })?;
        Ok(connection.as_ref().map_or(Exit::Done, exit_after))
    }

    /// With a configuration there already, all that can be left to do is to set the client up.
    fn connect_only(&self, context: &Context) -> Result<Exit> {
        let connection = self.connect(context)?.ok_or_else(already_exists)?;
        let file = context.project()?.config_file;
        let value = json!({ "file": file, "agent": self.agent, "mcp": connection });
        context.out.show(&value, || format!("Kept {FILE} as it is.\n{}", connection.summary()))?;
        Ok(exit_after(&connection))
    }

    /// Sets the client up, if that was asked for.
    fn connect(&self, context: &Context) -> Result<Option<Connection>> {
        let (true, Some(client)) = (self.mcp, self.agent) else { return Ok(None) };
        let config = context.project()?.config()?;
        Ok(Some(Connection::make(client, &current_folder()?, &config)))
    }
}

fn exit_after(connection: &Connection) -> Exit {
    if connection.is_whole() { Exit::Done } else { Exit::Refused }
}

fn current_folder() -> Result<Utf8PathBuf> {
    let folder = Utf8Path::new(".").canonicalize_utf8();
    folder.map_err(|error| Error::io("find the current folder", &error))
}

fn already_exists() -> Error {
    Error::new(
        ErrorCode::InvalidInput,
        format!("{FILE} already exists, and was left as it is"),
        "Edit it, or move it away and run `countersign init` again. With `--agent` and `--mcp`, it only sets a client up.",
    )
}

fn create(text: &str) -> Result<()> {
    let mut file = File::create_new(FILE).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => already_exists(),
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

fn configuration(found: &Detection, chosen: Option<Preset>) -> String {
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
    text += &checks::tables(found);
    if !found.setup.is_empty() {
        let setup = serde_json::Value::from(found.setup.join(" && "));
        _ = write!(
            text,
            "\n# What `--worktree` and `--jobs` run in each new worktree.\n[worktree]\nsetup = {setup}\n"
        );
    }
    text.push_str(&agents::tables(chosen));
    text + "
# [budgets]
# max_retries = 3

# Gets each event, such as the end of a run, as JSON on standard input.
# [notify]
# run = \"./notify.sh\"
"
}
