//! Listeners that are called with each change.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Weak};

use countersign_text::View;

use crate::{Engine, lock};

type Listener = dyn Fn(&View) + Send + Sync;

#[derive(Default)]
pub(crate) struct Subscribers(Mutex<Vec<Weak<Listener>>>);

/// Keeps a subscription alive. Dropping it unsubscribes.
#[must_use = "the subscription ends when this is dropped"]
pub struct Subscription {
    _listener: Arc<Listener>,
}

impl std::fmt::Debug for Subscription {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}

impl Subscribers {
    pub fn tell(&self, view: &View) {
        let listeners: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).collect();
        for listener in listeners {
            if catch_unwind(AssertUnwindSafe(|| listener(view))).is_err() {
                tracing::warn!(run = %view.run, "a subscriber panicked");
            }
        }
    }
}

impl Engine {
    /// Calls `listener` with the new view after each change that this engine stores.
    pub fn subscribe(&self, listener: impl Fn(&View) + Send + Sync + 'static) -> Subscription {
        let owner = self.owner.clone();
        let listener: Arc<Listener> = Arc::new(move |view| {
            if owner.is_none() || owner.as_deref() == view.owner() {
                listener(view);
            }
        });
        let mut listeners = lock(&self.shared.subscribers.0);
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(&listener));
        Subscription { _listener: listener }
    }
}
