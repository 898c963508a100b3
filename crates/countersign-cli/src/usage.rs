//! Arguments that could not be parsed.

use clap::CommandFactory;
use clap::error::ErrorKind;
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

/// Whether the arguments were meant for `hook`.
fn is_for_hook(arguments: &[String]) -> bool {
    let cli = Cli::command();
    let mut previous = "";
    for word in arguments {
        let is_an_options_value = matches!(previous, "--store" | "--owner");
        if !is_an_options_value && cli.find_subcommand(word).is_some() {
            return word == "hook";
        }
        previous = word;
    }
    // In `--owner $UNSET hook` the option swallows the command's name, so with no command the bare word counts.
    arguments.iter().any(|word| word == "hook")
}
