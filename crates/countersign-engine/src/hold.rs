//! Holding a claim while long work goes on.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use countersign_contract::{Actor, ErrorCode};
use countersign_machine::{Command, Ticket};
use countersign_text::View;

use crate::commit::Prepared;
use crate::{Error, Result, Run, StopSignal};

/// A claim that is renewed until this is dropped, and then released unless it was answered.
pub(crate) struct Hold {
    /// The ticket, which is a new one if an expired claim was taken over.
    pub ticket: Ticket,
    /// Given when the work is no longer wanted: the ticket was retired, or the caller is stopping.
    pub stop: StopSignal,
    done: StopSignal,
    keeper: Option<JoinHandle<()>>,
}

impl Hold {
    /// Lets go, and waits until that is recorded. Dropping lets go without waiting.
    pub fn finish(mut self) {
        self.done.stop();
        if let Some(keeper) = self.keeper.take() {
            _ = keeper.join();
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.stop.stop();
        self.done.stop();
    }
}

#[derive(Clone)]
struct Claimant {
    run: Run,
    actor: Option<Actor>,
    holder: String,
}

impl Run {
    /// Claims the directive for `actor`, or for the engine, in the name of this process.
    pub(crate) fn hold(&self, actor: Option<&Actor>, ticket: Ticket) -> Result<(Hold, View)> {
        // Two drivers in one process are two holders.
        let holder =
            format!("{}#{}", self.engine.parts().host.holder(), crate::naming::random_suffix());
        let claimant = Claimant { run: self.unconditional(), actor: actor.cloned(), holder };
        let view = claimant.claim(ticket)?;
        let ticket = view.directive.as_ref().map_or(ticket, |directive| directive.ticket);
        let (stop, done) = (StopSignal::new(), StopSignal::new());
        let keep = {
            let (stop, done) = (stop.clone(), done.clone());
            move || claimant.keep(ticket, &stop, &done)
        };
        let keeper = std::thread::Builder::new()
            .name("countersign-claim".to_owned())
            .spawn(keep)
            .map_err(|error| Error::io("start a thread", &error))?;
        Ok((Hold { ticket, stop, done, keeper: Some(keeper) }, view))
    }
}

impl Claimant {
    fn claim(&self, ticket: Ticket) -> Result<View> {
        let time = self.run.engine.parts().claim_time.into();
        self.run.change(|loaded| {
            let command = Command::Claim {
                actor: self.actor.clone(),
                ticket,
                holder: Some(self.holder.clone()),
                time,
            };
            Ok(Prepared::new(command, self.run.observe(&loaded.state)))
        })
    }

    fn keep(&self, ticket: Ticket, stop: &StopSignal, done: &StopSignal) {
        const TICK: Duration = Duration::from_millis(50);
        const WATCH: Duration = Duration::from_millis(500);
        let renewal = self.run.engine.parts().claim_time / 3;
        let (mut renewed, mut watched) = (Instant::now(), Instant::now());
        while !done.wait(TICK) {
            let mut is_lost = false;
            if renewed.elapsed() >= renewal && watched.elapsed() >= WATCH.min(renewal) {
                watched = Instant::now();
                match self.claim(ticket) {
                    Ok(_) => renewed = watched,
                    // The store may come back before the claim runs out.
                    Err(error) => is_lost = error.code() != ErrorCode::Io,
                }
            } else if watched.elapsed() >= WATCH {
                watched = Instant::now();
                is_lost = self.run.peek(|state| state.ticket() != ticket).unwrap_or(false);
            }
            if is_lost || self.run.stop.is_stopped() {
                stop.stop();
            }
        }
        let release = |loaded: &mut crate::commit::Loaded| {
            let command = Command::Release {
                actor: self.actor.clone(),
                ticket,
                holder: Some(self.holder.clone()),
            };
            Ok(Prepared::new(command, self.run.observe(&loaded.state))
                .filter(|_| loaded.state.ticket() == ticket))
        };
        if let Err(error) = self.run.change(release) {
            tracing::debug!(run = %self.run.id(), %error, "the claim was not released, and will expire");
        }
    }
}
