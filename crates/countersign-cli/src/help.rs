//! The list of commands in `--help`, grouped by who uses them.

use std::fmt::Write as _;

use clap::{Command, CommandFactory};

use crate::cli::Cli;

/// Each heading with its commands, the everyday ones first.
const GROUPS: &[(&str, &[&str])] = &[
    (
        "Every day",
        &["check", "init", "doctor", "run", "resume", "ui", "status", "diff", "land", "list"],
    ),
    ("When a run waits for you", &["approve", "reject", "decide", "accept"]),
    ("To steer a run", &["amend", "adopt", "undo", "jump", "cancel", "recheck", "repin", "mode"]),
    ("For reviewers and CI", &["report", "verify", "log", "exam", "export"]),
    (
        "For agents and scripts that go step by step",
        &["start", "next", "submit", "advance", "claim", "release", "link"],
    ),
    ("To connect clients and tools", &["mcp", "hook", "flow", "schema", "completions"]),
    ("To operate a service", &["serve", "token", "work", "prune"]),
];

/// The command line, with a help that groups its commands. clap itself can only list them all as one.
pub fn grouped_command() -> Command {
    let cli = Cli::command();
    let heading = *cli.get_styles().get_header();
    let list = command_list(&cli);
    cli.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n\
         {list}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    ))
}

fn command_list(cli: &Command) -> String {
    let names = || cli.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name);
    let is_grouped = |name: &&str| GROUPS.iter().any(|(_, group)| group.contains(name));
    let ungrouped: Vec<&str> = names().filter(|name| !is_grouped(name)).collect();
    let width = names().map(str::len).max().unwrap_or_default();
    let (heading, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());

    let mut groups = GROUPS.to_vec();
    if !ungrouped.is_empty() {
        groups.push(("Other commands", &ungrouped));
    }
    let mut list = String::new();
    for (title, group) in groups {
        _ = writeln!(list, "{heading}{title}:{heading:#}");
        for command in group.iter().filter_map(|name| cli.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            _ = writeln!(list, "  {literal}{:width$}{literal:#}  {about}", command.get_name());
        }
        list.push('\n');
    }
    list
}
