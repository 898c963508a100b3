//! Bearer tokens, and the file that holds their hashes.

use std::fs;
use std::io::{self, ErrorKind};

use axum::http::header;
use axum::http::request::Parts;
use countersign::{Actor, ActorName, Error, ErrorCode, Result, Role, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{Identify, Identity, private_file, unblock};

/// What a token fixes about its bearer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    /// The name that the bearer's moves are recorded under.
    pub name: ActorName,
    /// What the bearer may answer. A user may answer anything.
    pub roles: Vec<Role>,
    /// The owner whose runs the bearer sees. `None` sees the runs of every owner.
    pub owner: Option<String>,
    /// The hash of the secret. That is 256 random bits, so a fast hash with no salt is enough.
    sha256: String,
}

impl Token {
    fn identity(&self) -> Identity {
        let actor = if self.roles.contains(&Role::User) {
            Actor::user(self.name.as_str())
        } else {
            Actor::agent(self.name.as_str()).with_roles(self.roles.iter().copied())
        };
        let identity = match &self.owner {
            Some(owner) => Identity::new(actor, owner),
            None => Identity::for_all_owners(actor),
        };
        identity.with_credential_id(&self.sha256)
    }

    /// Compares in constant time, so that timing tells nothing of the stored hash.
    fn has_hash(&self, sha256: &str) -> bool {
        self.sha256.as_bytes().ct_eq(sha256.as_bytes()).into()
    }
}

fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// A private file of token hashes, which identifies callers by `Authorization: Bearer TOKEN`.
///
/// It is read for each request, so a token works as soon as it is added, and stops when it is removed.
#[derive(Debug, Clone)]
pub struct TokenFile(Utf8PathBuf);

impl TokenFile {
    /// The file that the user `named`, or else this work folder's own in their configuration folder.
    /// A file in the work folder is refused, since agents could give themselves a token there.
    pub fn locate(named: Option<&Utf8Path>, work_folder: &Utf8Path) -> Result<Self> {
        let refuse = |message: String| {
            Error::new(ErrorCode::InvalidInput, message, "Name a file that agents cannot edit.")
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

    /// Where the file is, or will be.
    pub fn path(&self) -> &Utf8Path {
        &self.0
    }

    /// The tokens. A missing file has none, and a file that other users have access to is refused.
    pub fn read(&self) -> Result<Vec<Token>> {
        match self.read_if_private() {
            Ok(tokens) => Ok(tokens),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(Error::io(format!("use the tokens in `{}`", self.0), &error)),
        }
    }

    fn read_if_private(&self) -> io::Result<Vec<Token>> {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&self.0.metadata()?) & 0o077 != 0 {
            return Err(io::Error::other("other users have access to it; `chmod 600` it"));
        }
        Ok(serde_json::from_slice(&fs::read(&self.0)?)?)
    }

    async fn read_async(&self) -> Result<Vec<Token>> {
        let file = self.clone();
        unblock(move || file.read()).await
    }

    /// Adds a token and returns its secret, of which only the hash is kept. With no `owner`, its bearer
    /// sees every run.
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

    /// Removes the token that was added under `name`.
    pub fn remove(&self, name: &ActorName) -> Result<()> {
        self.change(|tokens| {
            let Some(at) = tokens.iter().position(|token| token.name == *name) else {
                let hint = "Check the name against those that have one.";
                return Err(Error::new(
                    ErrorCode::NotFound,
                    format!("`{name}` has no token"),
                    hint,
                ));
            };
            tokens.remove(at);
            Ok(())
        })
    }

    /// Changes the file under a lock, so that an `add` at the same moment cannot bring a removed token back.
    fn change(&self, change: impl FnOnce(&mut Vec<Token>) -> Result<()>) -> Result<()> {
        let failed = |error| Error::io(format!("write the tokens in `{}`", self.0), &error);
        crate::private_file::create_folder(self.0.parent().unwrap_or(&self.0)).map_err(failed)?;
        let lock = fs::File::create(format!("{}.lock", self.0)).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let mut tokens = self.read()?;
        change(&mut tokens)?;
        private_file::replace(&self.0, &tokens).map_err(failed)
    }
}

impl Identify for TokenFile {
    async fn identify(&self, request: &Parts) -> Result<Option<Identity>> {
        let Some(secret) = bearer_token(request) else { return Ok(None) };
        let given = hash(secret);
        let tokens = self.read_async().await?;
        Ok(tokens.iter().find(|token| token.has_hash(&given)).map(Token::identity))
    }

    async fn all_callers(&self) -> Option<Vec<Identity>> {
        // `identify` reports a file that cannot be read.
        let tokens = self.read_async().await.ok()?;
        Some(tokens.iter().map(Token::identity).collect())
    }
}

fn bearer_token(request: &Parts) -> Option<&str> {
    let value = request.headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, secret) = value.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") { Some(secret.trim()) } else { None }
}

fn configuration_folder() -> Option<Utf8PathBuf> {
    if let Ok(named) = std::env::var("XDG_CONFIG_HOME")
        && Utf8Path::new(&named).is_absolute()
    {
        return Some(named.into());
    }
    Utf8PathBuf::try_from(std::env::home_dir()?.join(".config")).ok()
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
