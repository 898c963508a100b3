//! One caller's sessions: how long each lasts, and how many there may be.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{SessionId, SessionManager};

use crate::lock;

/// The most sessions that one caller has. The bound is for each, so that none can end another's.
const MOST_SESSIONS: usize = 128;

/// When a session ends if nothing is sent in it, even though a stream is open.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(12 * 3600);

pub struct Sessions {
    pub manager: Arc<LocalSessionManager>,
    open: Mutex<HashMap<SessionId, Arc<Session>>>,
}

struct Session {
    takes_batches: bool,
    last_used: Mutex<Instant>,
}

/// A request or a stream of a session, which keeps it from expiring.
pub struct InUse(Arc<Session>);

impl InUse {
    pub fn takes_batches(&self) -> bool {
        self.0.takes_batches
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        *lock(&self.0.last_used) = Instant::now();
    }
}

/// How long the session has had no request and no stream.
fn idle_time(session: &Arc<Session>) -> Duration {
    let is_in_use = Arc::strong_count(session) > 1;
    if is_in_use { Duration::ZERO } else { lock(&session.last_used).elapsed() }
}

impl Sessions {
    pub fn new() -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = Some(LONGEST_SILENCE);
        Self { manager: Arc::new(manager), open: Mutex::default() }
    }

    pub fn begin_use(&self, id: &str) -> Option<InUse> {
        lock(&self.open).get(id).cloned().map(InUse)
    }

    /// Notes a new session. If there is no room for it, the one that has been idle longest ends.
    pub async fn add(&self, id: &str, takes_batches: bool) {
        let mut displaced = None;
        {
            let mut open = lock(&self.open);
            if open.len() >= MOST_SESSIONS
                && let Some((id, _)) = open.iter().max_by_key(|(_, session)| idle_time(session))
            {
                displaced = Some(id.clone());
            }
            if let Some(id) = &displaced {
                open.remove(id);
            }
            let last_used = Mutex::new(Instant::now());
            open.insert(id.into(), Arc::new(Session { takes_batches, last_used }));
        }
        if let Some(id) = displaced {
            self.close(&id).await;
        }
    }

    /// Forgets a session that its client has ended.
    pub fn forget(&self, id: &str) {
        lock(&self.open).remove(id);
    }

    /// Ends the sessions that have been idle for longer than `most`.
    pub async fn expire(&self, most: Duration) {
        let expired: Vec<_> =
            lock(&self.open).extract_if(|_, session| idle_time(session) > most).collect();
        for (id, _) in expired {
            self.close(&id).await;
        }
    }

    async fn close(&self, id: &SessionId) {
        if let Err(error) = self.manager.close_session(id).await {
            tracing::debug!(%error, "a session did not end in order");
        }
    }
}
