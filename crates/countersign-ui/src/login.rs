//! Who is behind a request.

use std::fmt;
use std::sync::OnceLock;

use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use countersign::{Actor, Engine};
use subtle::ConstantTimeEq;

/// Someone whose credential was checked. An [`Actor::user`] can make moves, and any other actor only reads.
///
/// An [`Actor::unconfirmed_user`] stays unconfirmed. Use it where an agent could have got the credential.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Visitor {
    pub(crate) actor: Actor,
    pub(crate) owner: Option<String>,
}

impl Visitor {
    /// A visitor who sees only the runs of `owner`. This takes the place of any owner that the page's engine has.
    pub fn new(actor: Actor, owner: impl Into<String>) -> Self {
        Self { actor: with_credential(actor), owner: Some(owner.into()) }
    }

    /// A visitor who sees every run that the page's engine sees.
    pub fn for_all_owners(actor: Actor) -> Self {
        Self { actor: with_credential(actor), owner: None }
    }

    pub(crate) fn engine(&self, engine: &Engine) -> Engine {
        match &self.owner {
            Some(owner) => engine.for_owner(owner),
            None => engine.clone(),
        }
    }
}

fn with_credential(actor: Actor) -> Actor {
    if actor.is_unconfirmed_user() { actor } else { actor.authenticated() }
}

/// Your way to tell who sent a request. An [`AccessToken`] is one, and so is a closure from the
/// request's [`Parts`] to an `Option<Visitor>`.
pub trait Login: Send + Sync + 'static {
    /// Says who sent `request`. `None` is answered with status 401.
    ///
    /// It is asked for each move and each stream, and again every ten seconds while a stream is open.
    /// The shell, its script and its styles hold no data, and are served to anyone.
    fn visitor(&self, request: &Parts) -> impl Future<Output = Option<Visitor>> + Send;
}

impl<F: Fn(&Parts) -> Option<Visitor> + Send + Sync + 'static> Login for F {
    async fn visitor(&self, request: &Parts) -> Option<Visitor> {
        self(request)
    }
}

/// The header in which the page's script sends a random key that it keeps for its browser.
const BROWSER_KEY: &str = "countersign-browser";

/// A login for one person, by a random token in the page's address.
///
/// The token stands in the address's fragment, which a browser never sends. The script takes it out of
/// the address bar and sends it as a bearer token. A cookie would not do, since a browser also gives a
/// cookie to every other port of the host.
pub struct AccessToken {
    visitor: Visitor,
    lasting: String,
    for_one_browser: String,
    /// The key of the browser that was the first to bring `for_one_browser`.
    first_browser: OnceLock<Vec<u8>>,
}

impl AccessToken {
    /// A new token, whose bearer is `visitor`.
    pub fn new(visitor: Visitor) -> Self {
        let random = || uuid::Uuid::new_v4().simple().to_string();
        Self {
            visitor,
            lasting: random(),
            for_one_browser: random(),
            first_browser: OnceLock::new(),
        }
    }

    /// `url` with the token. Treat it as a password.
    pub fn address(&self, url: &str) -> String {
        format!("{url}#token={}", self.lasting)
    }

    /// Like [`address`](Self::address), but only the first browser to open it is let in. Start a
    /// browser with this one, since other processes can read its command line.
    pub fn address_for_one_browser(&self, url: &str) -> String {
        format!("{url}#token={}", self.for_one_browser)
    }
}

impl Login for AccessToken {
    async fn visitor(&self, request: &Parts) -> Option<Visitor> {
        let token = request.headers.get(AUTHORIZATION)?.as_bytes().strip_prefix(b"Bearer ")?;
        if is_same(token, self.lasting.as_bytes()) {
            return Some(self.visitor.clone());
        }
        let browser = request.headers.get(BROWSER_KEY)?.as_bytes();
        if is_same(token, self.for_one_browser.as_bytes())
            && is_same(browser, self.first_browser.get_or_init(|| browser.to_vec()))
        {
            return Some(self.visitor.clone());
        }
        None
    }
}

/// Compares in constant time, so that the time of a refusal tells nothing of the secret.
fn is_same(given: &[u8], secret: &[u8]) -> bool {
    given.ct_eq(secret).into()
}

impl fmt::Debug for AccessToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessToken").field("visitor", &self.visitor).finish_non_exhaustive()
    }
}
