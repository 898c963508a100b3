//! Telling a client what its call is waiting for.

use std::sync::Mutex;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::time::Instant;

use crate::lock;
use crate::standing::Standing;

/// How often the same message is repeated, so that a client sees that the call is alive.
const REPEAT_AFTER: Duration = Duration::from_secs(5);

/// The notifications of one call. They are only counted, since nobody knows how long a wait will be.
#[derive(Default)]
pub struct Progress(Mutex<Option<Sent>>);

struct Sent {
    count: u32,
    message: String,
    at: Instant,
}

impl Progress {
    /// Says what the run waits for, if the call gave a token and the client has not just been told.
    pub async fn report(&self, standing: &Standing, call: &RequestContext<RoleServer>) {
        let (Some(token), Some(message)) =
            (call.meta.get_progress_token(), standing.wait_in_words())
        else {
            return;
        };
        let count = {
            let mut last = lock(&self.0);
            let count = match &*last {
                Some(sent) if sent.message == message && sent.at.elapsed() < REPEAT_AFTER => return,
                Some(sent) => sent.count + 1,
                None => 1,
            };
            *last = Some(Sent { count, message: message.clone(), at: Instant::now() });
            count
        };
        let mut notification = ProgressNotificationParam::new(token, count.into());
        notification.message = Some(message);
        // The result matters more, and shows soon enough whether the client has gone.
        _ = call.peer.notify_progress(notification).await;
    }
}
