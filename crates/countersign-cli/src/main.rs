//! The `countersign` command. It translates arguments into calls on the library, and holds no rule of its own.

mod cli;
mod commands;
mod context;
mod exit;
mod live;
mod logging;
mod mcp;
mod next_action;
mod output;
mod present;
mod prompt;
mod signals;
mod usage;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::Cli;
use crate::context::Context;
use crate::exit::Exit;
use crate::output::Output;

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage::report(&error).into(),
    };
    logging::start();
    let out = Output { json: cli.globals.json };
    let context = Context::new(cli.globals);
    let done = cli.command.run(&context);
    context.abandon();
    let exit = done.unwrap_or_else(|error| {
        out.error(&error);
        Exit::Refused
    });
    exit.into()
}
