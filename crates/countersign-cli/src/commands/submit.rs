//! `submit`.

use std::io::{self, Read};

use clap::Args;
use countersign::{Error, Result, Utf8PathBuf, files};

use crate::cli::{Caller, Target};
use crate::context::Context;
use crate::exit::Exit;
use crate::present;

#[derive(Debug, Args)]
pub struct Submit {
    #[command(flatten)]
    target: Target,
    /// The ticket of the directive that this answers
    #[arg(long)]
    ticket: String,
    /// The reply as JSON: a file, or - for standard input
    #[arg(long, value_name = "FILE|-")]
    reply: Utf8PathBuf,
    #[command(flatten)]
    caller: Caller,
}

impl Submit {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let run = self.target.open(context)?;
        let ticket = self.ticket.parse()?;
        let most = run.config()?.limits.input_bytes;
        let reply = match self.reply.as_str() {
            // One byte more than the limit is enough for the engine to refuse the reply.
            "-" => read_stdin("the reply", most.saturating_add(1))?,
            _ => files::read_input(&self.reply, "the reply", most, "input_bytes")?,
        };
        let actor = self.caller.agent_by_default();
        present::moved(context, &run, |run| run.submit_bytes(&actor, &ticket, reply))
    }
}

/// At most the first `most` bytes of standard input.
pub fn read_stdin(what: &str, most: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = io::stdin().lock().take(most as u64).read_to_end(&mut bytes);
    read.map_err(|error| Error::io(format_args!("read {what} from standard input"), &error))?;
    Ok(bytes)
}
