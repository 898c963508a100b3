//! `token`: who may call `serve`.

use clap::{Args, Subcommand};
use countersign::{ActorName, Error, ErrorCode, Result, Role, Utf8PathBuf};
use countersign_mcp::{Token, TokenFile};
use serde_json::json;

use crate::cli::one_of;
use crate::context::Context;
use crate::exit::Exit;
use crate::output::{count, table};

const ROLES: &[Role] =
    &[Role::Planner, Role::Executor, Role::Reviewer, Role::Coordinator, Role::User];

#[derive(Debug, Args)]
pub struct TokensOption {
    /// The tokens file [default: one for each work folder, in ~/.config/countersign/tokens]
    #[arg(long, value_name = "FILE", env = "COUNTERSIGN_TOKENS", global = true)]
    tokens: Option<Utf8PathBuf>,
}

impl TokensOption {
    pub fn file(&self, context: &Context) -> Result<TokenFile> {
        match TokenFile::locate(self.tokens.as_deref(), &context.project()?.work_folder) {
            Err(error) if error.code() == ErrorCode::InvalidInput => Err(error.with_hint(
                "Name a file that agents cannot edit, with `--tokens` or COUNTERSIGN_TOKENS.",
            )),
            located => located,
        }
    }
}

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
        let file = self.tokens.file(context)?;
        match self.action {
            Action::Add { name, roles, all_owners } => {
                add(context, &file, name, roles, all_owners)?
            }
            Action::List => list(context, &file)?,
            Action::Remove { name } => remove(context, &file, &name)?,
        }
        Ok(Exit::Done)
    }
}

fn add(
    context: &Context,
    file: &TokenFile,
    name: ActorName,
    roles: Vec<Role>,
    all_owners: bool,
) -> Result<()> {
    if all_owners && context.owner().is_some() {
        return Err(Error::new(
            ErrorCode::InvalidInput,
            "a token is either one owner's or for all owners",
            "Leave out `--owner` or `--all-owners`.",
        ));
    }
    let owner =
        if all_owners { None } else { Some(context.owner().unwrap_or("default").to_owned()) };
    let secret = file.add(name.clone(), roles, owner)?;
    context.out.show(&json!({ "name": name, "token": secret, "file": file.path() }), || secret)
}

fn list(context: &Context, file: &TokenFile) -> Result<()> {
    let tokens = file.read()?;
    let listed: Vec<_> = tokens
        .iter()
        .map(|token| json!({ "name": token.name, "roles": token.roles, "owner": token.owner }))
        .collect();
    context.out.show(&json!({ "tokens": listed, "file": file.path() }), || {
        let rows = table(&tokens.iter().map(row).collect::<Vec<_>>());
        format!("{rows}{} in {}", count(tokens.len(), "token"), file.path())
    })
}

fn remove(context: &Context, file: &TokenFile, name: &ActorName) -> Result<()> {
    match file.remove(name) {
        Ok(()) => context
            .out
            .show(&json!({ "removed": name }), || format!("Removed the token of {name}.")),
        Err(error) if error.code() == ErrorCode::NotFound => {
            Err(error.with_hint("`countersign token list` shows who has one."))
        }
        Err(error) => Err(error),
    }
}

fn row(token: &Token) -> [String; 3] {
    let roles: Vec<_> = token.roles.iter().map(|role| role.as_str()).collect();
    let owner =
        token.owner.as_ref().map_or("all owners".to_owned(), |owner| format!("owner {owner}"));
    [token.name.to_string(), roles.join(","), owner]
}
