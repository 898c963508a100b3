//! `countersign token`.

use clap::{Args, Subcommand};
use countersign::{ActorName, Error, ErrorCode, Result, Role};
use serde_json::json;

use super::TokensOption;
use super::http::Token;
use crate::cli::one_of;
use crate::context::Context;
use crate::exit::Exit;
use crate::output::{count, table};

const ROLES: &[Role] =
    &[Role::Planner, Role::Executor, Role::Reviewer, Role::Coordinator, Role::User];

#[derive(Debug, Args)]
pub struct Tokens {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    tokens: TokensOption,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Make a token, and print it this once
    Add {
        /// The name that its bearer's moves are recorded under
        name: ActorName,
        /// What its bearer may answer. A user may answer anything
        #[arg(long = "role", value_name = "ROLE", required = true, value_delimiter = ',', value_parser = one_of(ROLES, Role::as_str))]
        roles: Vec<Role>,
        /// Let it see every run. Otherwise it sees those of --owner, or of the owner `default`
        #[arg(long)]
        all_owners: bool,
    },
    /// List who has a token
    List,
    /// Remove a token. A running server refuses it from then on
    Remove {
        /// The name that it was added under
        name: ActorName,
    },
}

impl Tokens {
    pub fn run(self, context: &Context) -> Result<Exit> {
        context.refuse_if_launched()?;
        let (file, out) = (self.tokens.file(context)?, context.out);
        match self.action {
            Action::Add { all_owners: true, .. } if context.owner().is_some() => Err(Error::new(
                ErrorCode::InvalidInput,
                "a token is either one owner's or for all owners",
                "Leave out `--owner` or `--all-owners`.",
            )),
            Action::Add { name, roles, all_owners } => {
                let owner = (!all_owners).then(|| context.owner().unwrap_or("default").to_owned());
                let secret = file.add(name.clone(), roles, owner)?;
                out.show(&json!({ "name": name, "token": secret, "file": file.path() }), || secret.clone())
            }
            Action::List => {
                let tokens = file.read()?;
                let listed = tokens.iter().map(
                    |token| json!({ "name": token.name, "roles": token.roles, "owner": token.owner }),
                );
                out.show(&json!({ "tokens": listed.collect::<Vec<_>>(), "file": file.path() }), || {
                    let rows = table(&tokens.iter().map(row).collect::<Vec<_>>());
                    format!("{rows}{} in {}", count(tokens.len(), "token"), file.path())
                })
            }
            Action::Remove { name } => {
                file.remove(&name)?;
                out.show(&json!({ "removed": name }), || format!("Removed the token of {name}."))
            }
        }
        .map(|()| Exit::Done)
    }
}

fn row(token: &Token) -> [String; 3] {
    let roles: Vec<_> = token.roles.iter().map(|role| role.as_str()).collect();
    let owner =
        token.owner.as_ref().map_or("all owners".to_owned(), |owner| format!("owner {owner}"));
    [token.name.to_string(), roles.join(","), owner]
}
