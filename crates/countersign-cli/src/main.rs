//! The `countersign` command. It translates arguments into calls on the library, and holds no rule of its own.

mod cli;
mod commands;
mod context;
mod exit;
mod help;
mod live;
mod live_plan;
mod logging;
mod next_action;
mod output;
mod present;
mod prompt;
mod signals;
mod spinner;
mod usage;
#[cfg(unix)]
mod uvx;

use std::process::ExitCode;

use clap::FromArgMatches;

use crate::cli::Cli;
use crate::context::Context;
use crate::exit::Exit;

fn main() -> ExitCode {
    let matches = help::grouped_command().try_get_matches();
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) => return usage::report(&error).into(),
    };
    logging::start();
    #[cfg(unix)]
    uvx::restart_with_users_python();
    let context = Context::new(cli.globals);
    match cli.command.run(&context) {
        Ok(exit) => exit.into(),
        Err(error) => {
            context.out.error(&error);
            Exit::Refused.into()
        }
    }
}
