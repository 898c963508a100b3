//! Telling others of a run's changes: notifications, subscriptions and streams.

mod changes;
mod notice;
mod subscription;

use countersign_machine::{Change, Config, Event};
use countersign_text::View;

pub use self::changes::Changes;
pub use self::notice::{Notice, Notifier};
pub(crate) use self::subscription::Subscribers;
pub use self::subscription::Subscription;
use crate::Engine;

impl Engine {
    /// Tells everyone who asked of a change that is stored.
    pub(crate) fn announce(&self, view: &View, change: &Change, config: &Config) {
        self.shared.subscribers.tell(view);
        for event in &change.events {
            if let Event::Notice(name) = event {
                self.notify(name, None, view, config);
            }
        }
    }
}
