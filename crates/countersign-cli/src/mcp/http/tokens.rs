//! Bearer tokens, and the file that holds their hashes.

use std::fs;
use std::io::{self, ErrorKind};

use countersign::{Actor, ActorName, Error, ErrorCode, Result, Role, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::mcp::attempts::replace_file;

/// What a token fixes about its bearer.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    pub name: ActorName,
    pub roles: Vec<Role>,
    /// `None` sees the runs of every owner.
    pub owner: Option<String>,
    /// A token is 256 random bits, so a fast hash with no salt is enough.
    pub sha256: String,
}

impl Token {
    pub fn actor(&self) -> Actor {
        match self.roles.contains(&Role::User) {
            true => Actor::user(self.name.as_str()),
            false => Actor::agent(self.name.as_str()).with_roles(self.roles.iter().copied()),
        }
        .authenticated()
    }

    /// The one of `tokens` that `secret` is.
    pub fn find<'a>(tokens: &'a [Self], secret: &str) -> Option<&'a Self> {
        let given = hash(secret);
        tokens.iter().find(|token| token.sha256.as_bytes().ct_eq(given.as_bytes()).into())
    }
}

fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

#[derive(Clone)]
pub struct TokenFile(Utf8PathBuf);

impl TokenFile {
    /// The file that the user `named`, or else this work folder's own in their configuration folder.
    pub fn locate(named: Option<&Utf8Path>, work_folder: &Utf8Path) -> Result<Self> {
        let refuse = |message: String| {
            let hint =
                "Name a file that agents cannot edit, with `--tokens` or COUNTERSIGN_TOKENS.";
            Error::new(ErrorCode::InvalidInput, message, hint)
        };
        let path = match named {
            Some(path) => path.to_owned(),
            None => configuration_folder()
                .ok_or_else(|| refuse("there is no home folder to keep tokens in".to_owned()))?
                .join(format!("countersign/tokens/{:.16}.json", hash(work_folder.as_str()))),
        };
        let path = real_path(&path).map_err(|error| Error::io(format!("find `{path}`"), &error))?;
        if path.starts_with(work_folder) {
            return Err(refuse(format!("the tokens file `{path}` is in the work folder")));
        }
        Ok(Self(path))
    }

    pub fn path(&self) -> &Utf8Path {
        &self.0
    }

    pub fn read(&self) -> Result<Vec<Token>> {
        let read = || -> io::Result<Vec<Token>> {
            #[cfg(unix)]
            if std::os::unix::fs::MetadataExt::mode(&self.0.metadata()?) & 0o077 != 0 {
                return Err(io::Error::other("other users have access to it; `chmod 600` it"));
            }
            Ok(serde_json::from_slice(&fs::read(&self.0)?)?)
        };
        match read() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            read => {
                read.map_err(|error| Error::io(format!("use the tokens in `{}`", self.0), &error))
            }
        }
    }

    /// Adds a token and returns it. Only its hash is kept.
    pub fn add(&self, name: ActorName, roles: Vec<Role>, owner: Option<String>) -> Result<String> {
        let mut random = [0; 32];
        getrandom::fill(&mut random)
            .map_err(|error| Error::io("make a token", &io::Error::other(error.to_string())))?;
        let secret = format!("cs_{}", hex::encode(random));
        self.change(|tokens| {
            if tokens.iter().any(|token| token.name == name) {
                return Err(Error::new(
                    ErrorCode::InvalidInput,
                    format!("`{name}` already has a token"),
                    "Choose another name, or remove that token first.",
                ));
            }
            tokens.push(Token { name, roles, owner, sha256: hash(&secret) });
            Ok(())
        })?;
        Ok(secret)
    }

    pub fn remove(&self, name: &ActorName) -> Result<()> {
        self.change(|tokens| {
            let at = tokens.iter().position(|token| token.name == *name).ok_or_else(|| {
                let hint = "`countersign token list` shows who has one.";
                Error::new(ErrorCode::NotFound, format!("`{name}` has no token"), hint)
            })?;
            tokens.remove(at);
            Ok(())
        })
    }

    /// Under a lock, so that an `add` at the same moment cannot bring a removed token back.
    fn change(&self, change: impl FnOnce(&mut Vec<Token>) -> Result<()>) -> Result<()> {
        let failed = |error| Error::io(format!("write the tokens in `{}`", self.0), &error);
        fs::create_dir_all(self.0.parent().unwrap_or(&self.0)).map_err(failed)?;
        let lock = fs::File::create(format!("{}.lock", self.0)).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let mut tokens = self.read()?;
        change(&mut tokens)?;
        replace_file(&self.0, &tokens).map_err(failed)
    }
}

fn configuration_folder() -> Option<Utf8PathBuf> {
    let named = std::env::var("XDG_CONFIG_HOME").ok().map(Utf8PathBuf::from);
    named
        .filter(|folder| folder.is_absolute())
        .or_else(|| Utf8PathBuf::try_from(std::env::home_dir()?.join(".config")).ok())
}

/// The path with the links in its existing part followed.
fn real_path(path: &Utf8Path) -> io::Result<Utf8PathBuf> {
    match (path.canonicalize_utf8(), path.parent(), path.file_name()) {
        (Err(error), Some(parent), Some(name)) if error.kind() == ErrorKind::NotFound => {
            Ok(real_path(if parent == "" { ".".into() } else { parent })?.join(name))
        }
        (real, ..) => real,
    }
}
