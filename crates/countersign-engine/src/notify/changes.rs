//! Changes as a stream, for async and for blocking code.

use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use countersign_contract::RunId;
use countersign_text::View;
use event_listener::{Event, EventListener, Listener};
use futures_core::Stream;

use crate::{Engine, Error, Result, Run, StopSignal, Subscription, lock};

/// The views of runs as they change. It is a [`Stream`] on any async runtime, and can also be read by blocking.
///
/// A slow reader holds nobody up and uses little memory: of a run that changed several times since
/// the last read, it gets only the latest view. Dropping this unsubscribes.
#[must_use = "changes are collected only for as long as this is kept"]
pub struct Changes {
    inbox: Arc<Inbox>,
    /// What a pending poll waits on.
    listener: Option<EventListener>,
    _subscription: Option<Subscription>,
    dropped: StopSignal,
}

#[derive(Default)]
struct Inbox {
    unread: Mutex<Unread>,
    filled: Event,
}

#[derive(Default)]
struct Unread {
    order: VecDeque<RunId>,
    latest: HashMap<RunId, View>,
    /// Why the run could not be followed any further.
    failure: Option<Error>,
    is_closed: bool,
}

impl Inbox {
    fn add(&self, view: &View) {
        let mut unread = lock(&self.unread);
        match unread.latest.get(&view.run) {
            // Two threads may announce their changes out of order.
            Some(waiting) if waiting.revision >= view.revision => return,
            Some(_) => {}
            None => unread.order.push_back(view.run.clone()),
        }
        unread.latest.insert(view.run.clone(), view.clone());
        self.filled.notify(usize::MAX);
    }

    fn close(&self, failure: Option<Error>) {
        let mut unread = lock(&self.unread);
        (unread.failure, unread.is_closed) = (failure, true);
        self.filled.notify(usize::MAX);
    }

    fn take(&self) -> Poll<Option<Result<View>>> {
        let mut unread = lock(&self.unread);
        if let Some(run) = unread.order.pop_front() {
            Poll::Ready(unread.latest.remove(&run).map(Ok))
        } else if unread.is_closed {
            Poll::Ready(unread.failure.take().map(Err))
        } else {
            Poll::Pending
        }
    }
}

impl Changes {
    fn new(inbox: Arc<Inbox>, subscription: Option<Subscription>) -> Self {
        Self { inbox, listener: None, _subscription: subscription, dropped: StopSignal::new() }
    }

    /// The next view, or `None` once the stream has ended. The future is safe to drop.
    pub async fn recv(&mut self) -> Option<Result<View>> {
        std::future::poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }

    /// Like [`recv`](Self::recv), but blocks the thread.
    pub fn blocking_recv(&mut self) -> Option<Result<View>> {
        loop {
            // Listening comes first, so that a change in between is not missed.
            let listener = self.inbox.filled.listen();
            match self.inbox.take() {
                Poll::Ready(item) => return item,
                Poll::Pending => listener.wait(),
            }
        }
    }
}

impl Stream for Changes {
    type Item = Result<View>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { inbox, listener, .. } = &mut *self;
        loop {
            // Listening comes first, so that a change in between is not missed.
            let listening = listener.get_or_insert_with(|| inbox.filled.listen());
            if let Poll::Ready(item) = inbox.take() {
                return Poll::Ready(item);
            }
            ready!(Pin::new(listening).poll(context));
            *listener = None;
        }
    }
}

impl Drop for Changes {
    fn drop(&mut self) {
        self.dropped.stop();
    }
}

impl std::fmt::Debug for Changes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Changes").finish_non_exhaustive()
    }
}

impl Engine {
    /// The changes that this engine stores from now on, to any of its runs. The stream neither ends nor fails.
    pub fn changes(&self) -> Changes {
        let inbox = Arc::new(Inbox::default());
        let subscription = self.subscribe({
            let inbox = inbox.clone();
            move |view| inbox.add(view)
        });
        Changes::new(inbox, Some(subscription))
    }
}

/// Following.
impl Run {
    /// The run's present view, and then each later one, whichever process moves it. The stream ends
    /// after the view of a run that awaits nothing more, or after an error.
    pub fn changes(&self) -> Changes {
        let changes = Changes::new(Arc::default(), None);
        let (run, inbox) = (self.stopping_on(&changes.dropped), changes.inbox.clone());
        let thread = std::thread::Builder::new().name("countersign-changes".to_owned());
        if let Err(error) = thread.spawn(move || inbox.close(run.follow(&inbox).err())) {
            changes.inbox.close(Some(Error::io("start a thread", &error)));
        }
        changes
    }

    fn follow(&self, inbox: &Inbox) -> Result<()> {
        let mut view = self.view()?;
        while !self.stop.is_stopped() {
            inbox.add(&view);
            if view.directive.is_none() {
                break;
            }
            view = self.wait_for_change(view.revision, Duration::MAX)?;
        }
        Ok(())
    }
}
