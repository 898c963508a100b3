//! The stream of server-sent events that keeps one screen up to date.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::request::Parts;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::Login;
use crate::screens::{Address, Frame, Screen};
use crate::server::{Entrance, Visit};

const SHORTEST_PAUSE: Duration = Duration::from_millis(400);
const LOGIN_INTERVAL: Duration = Duration::from_secs(10);

/// One event. The diff can be large and seldom changes, so it is left out while it stays the same.
#[derive(Serialize)]
struct Update<'a> {
    title: &'a str,
    html: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<&'a str>,
}

struct Follower<L> {
    entrance: Arc<Entrance<L>>,
    request: Parts,
    visit: Visit,
    admitted_at: Instant,
    screen: Screen,
    sent: Option<Frame>,
    pause: Duration,
}

pub fn follow<L: Login>(
    entrance: Arc<Entrance<L>>,
    request: Parts,
    visit: Visit,
    address: Address,
) -> Response {
    let follower = Follower {
        entrance,
        request,
        visit,
        admitted_at: Instant::now(),
        screen: Screen::at(address),
        sent: None,
        pause: Duration::ZERO,
    };
    let events = futures_util::stream::unfold(follower, Follower::next_event);
    // Without this header, nginx holds the events back.
    let unbuffered = [("x-accel-buffering", "no")];
    (unbuffered, Sse::new(events).keep_alive(KeepAlive::default())).into_response()
}

impl<L: Login> Follower<L> {
    /// Waits until the screen differs from what was sent. `None` ends the stream.
    async fn next_event(mut self) -> Option<(Result<Event, axum::Error>, Self)> {
        loop {
            tokio::time::sleep(self.pause).await;
            if self.visit.site.stop.is_stopped() || !self.is_still_admitted().await {
                return None;
            }
            let draw = tokio::task::spawn_blocking(move || {
                let frame = self.screen.draw(&self.visit);
                (self, frame)
            });
            let frame;
            (self, frame) = draw.await.ok()?;
            self.pause = if frame.is_unfinished { Duration::ZERO } else { SHORTEST_PAUSE };
            if self.sent.as_ref() == Some(&frame) {
                continue;
            }
            let has_the_diff = self.sent.as_ref().is_some_and(|sent| sent.diff == frame.diff);
            let diff = if has_the_diff { None } else { Some(&*frame.diff) };
            let update = Update { title: &frame.title, html: &frame.html, diff };
            let event = Event::default().json_data(update);
            self.sent = Some(frame);
            return Some((event, self));
        }
    }

    async fn is_still_admitted(&mut self) -> bool {
        if self.admitted_at.elapsed() < LOGIN_INTERVAL {
            return true;
        }
        self.admitted_at = Instant::now();
        let again = self.entrance.admit(&self.request).await;
        again.is_some_and(|again| again.visitor == self.visit.visitor)
    }
}
