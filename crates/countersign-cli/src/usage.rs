//! Arguments that could not be parsed.

use clap::CommandFactory;
use clap::error::{ContextKind, ErrorKind};
use countersign::{Error, ErrorCode};

use crate::cli::Cli;
use crate::exit::Exit;
use crate::output::{self, Output};

/// Prints help, the version or a usage error.
pub fn report(error: &clap::Error) -> Exit {
    if !error.use_stderr() {
        _ = error.print();
        return Exit::Done;
    }
    let arguments: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    // A store's URL in the wrong place would be quoted with its password.
    let mut text = error.render().to_string();
    if let Some(tip) = tip_for_a_bare_value(error, &arguments) {
        text = text.replacen("\n\n", &format!("\n\n  tip: {tip}\n\n"), 1);
    }
    for word in &arguments {
        if let Some((_, rest)) = word.split_once("://")
            && !rest.is_empty()
        {
            text = text.replace(rest, "…");
        }
    }
    if arguments.iter().take_while(|word| *word != "--").any(|word| word == "--json") {
        Output { json: true }.error(&as_error(error.kind(), &text));
    } else {
        output::note(text.trim_end());
    }
    // To the agent that calls a stop hook, status 2 means "do not stop".
    if is_for_hook(&arguments) { Exit::Refused } else { Exit::Usage }
}

fn as_error(kind: ErrorKind, text: &str) -> Error {
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (message, hint) = match text.strip_prefix("error: ").and_then(|all| all.split_once("\n\n"))
    {
        Some((message, hint)) if kind != ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            (one_line(message), one_line(hint))
        }
        _ => ("a command is missing".to_owned(), "`--help` lists the commands.".to_owned()),
    };
    Error::new(ErrorCode::InvalidInput, message, hint)
}

/// The option that people leave out when they give a command a value that it has no place for.
fn tip_for_a_bare_value(error: &clap::Error, arguments: &[String]) -> Option<&'static str> {
    let value = error.get(ContextKind::InvalidArg)?.to_string();
    if error.kind() != ErrorKind::UnknownArgument || value.starts_with('-') {
        return None;
    }
    match command_in(arguments)? {
        "run" | "start" => Some("give the task in quotes after its option: --goal \"...\""),
        "check" => Some("give the branch to compare with after its option: --base REF"),
        _ => None,
    }
}

/// Whether the arguments were meant for `hook`.
fn is_for_hook(arguments: &[String]) -> bool {
    match command_in(arguments) {
        Some(command) => command == "hook",
        // In `--owner $UNSET hook` the option swallows the command's name, so the bare word counts.
        None => arguments.iter().any(|word| word == "hook"),
    }
}

/// The first of the arguments that names a command.
fn command_in(arguments: &[String]) -> Option<&str> {
    let cli = Cli::command();
    let mut previous = "";
    for word in arguments {
        let is_an_options_value = matches!(previous, "--store" | "--owner");
        if !is_an_options_value && cli.find_subcommand(word).is_some() {
            return Some(word);
        }
        previous = word;
    }
    None
}
