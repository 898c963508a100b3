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
    let urls = arguments.iter().filter_map(|word| Some(word.split_once("://")?.1));
    let urls = urls.filter(|rest| !rest.is_empty());
    let text = urls.fold(error.render().to_string(), |text, rest| text.replace(rest, "…"));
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

/// `--owner $UNSET hook` swallows the command's name, so with no command the bare word counts.
fn is_for_hook(arguments: &[String]) -> bool {
    let cli = Cli::command();
    let is_value = |at: usize| at > 0 && matches!(&*arguments[at - 1], "--store" | "--owner");
    let mut words = arguments.iter().enumerate();
    match words.find(|(at, word)| !is_value(*at) && cli.find_subcommand(word).is_some()) {
        Some((_, command)) => command == "hook",
        None => arguments.iter().any(|word| word == "hook"),
    }
}
