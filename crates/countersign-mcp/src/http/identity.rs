//! Who is behind an HTTP request.

use axum::http::request::Parts;
use countersign::{Actor, Result};
use serde_json::json;

/// A caller whose credential was checked. It fixes their name, their roles and whose runs they see,
/// whatever their calls say.
///
/// Only an [`Actor::user`] can approve and decide. Limit an agent with [`Actor::with_roles`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    actor: Actor,
    owner: Option<String>,
    key: String,
}

impl Identity {
    /// A caller who sees only the runs of `owner`, and whose new runs are that owner's. This takes the
    /// place of any owner that the server's engine has.
    pub fn new(actor: Actor, owner: impl Into<String>) -> Self {
        Self::seeing(actor, Some(owner.into()))
    }

    /// A caller who sees every run that the server's engine sees.
    pub fn for_all_owners(actor: Actor) -> Self {
        Self::seeing(actor, None)
    }

    fn seeing(actor: Actor, owner: Option<String>) -> Self {
        let key = json!([actor, owner]).to_string();
        Self { actor: actor.authenticated(), owner, key }
    }

    /// Ties sessions and prepared starts to the credential with this id, which must be no secret.
    /// By default they belong to whoever has the same actor and owner.
    #[must_use]
    pub fn with_credential_id(self, id: impl Into<String>) -> Self {
        Self { key: id.into(), ..self }
    }

    /// The actor that their moves are recorded under.
    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    /// The owner whose runs they see, unless they see all.
    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// What keeps their sessions and prepared starts apart from every other caller's.
    pub(crate) fn key(&self) -> &str {
        &self.key
    }
}

/// Your way to tell who sent a request. A [`TokenFile`](crate::TokenFile) is one, and so is a closure
/// from the request's [`Parts`] to an `Option<Identity>`.
pub trait Identify: Send + Sync + 'static {
    /// Says who sent `request`. It is asked for every request.
    ///
    /// `None` is answered with status 401. An error is logged, and answered with status 503.
    fn identify(&self, request: &Parts) -> impl Future<Output = Result<Option<Identity>>> + Send;

    /// Everyone who may call now, if they can be listed. Anyone else's open streams and forms are then
    /// closed with the next request, whoever sends it. By default they stay open until they time out.
    fn all_callers(&self) -> impl Future<Output = Option<Vec<Identity>>> + Send {
        async { None }
    }
}

impl<F: Fn(&Parts) -> Option<Identity> + Send + Sync + 'static> Identify for F {
    async fn identify(&self, request: &Parts) -> Result<Option<Identity>> {
        Ok(self(request))
    }
}
