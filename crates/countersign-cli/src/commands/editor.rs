//! `completions` and `schema`: what a shell or an editor needs in order to help.

use clap::{Args, CommandFactory, ValueEnum};
use clap_complete::Shell;
use countersign::{Result, schema};
use serde_json::json;

use crate::cli::Cli;
use crate::context::Context;
use crate::exit::Exit;

#[derive(Debug, Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "countersign", &mut script);
        let script = String::from_utf8_lossy(&script).into_owned();
        let value = json!({ "shell": self.shell.to_string(), "script": script });
        context.out.show(&value, || script)?;
        Ok(Exit::Done)
    }
}

#[derive(Debug, Args)]
pub struct Schema {
    /// The kind of file
    #[arg(value_enum)]
    file: Kind,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Kind {
    Contract,
    Config,
    Flow,
}

impl Schema {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let schema = match self.file {
            Kind::Contract => schema::contract(),
            Kind::Config => schema::config(),
            Kind::Flow => schema::flow(),
        };
        context.out.show(&schema, || format!("{schema:#}"))?;
        Ok(Exit::Done)
    }
}
