//! Keeping a claim alive while long work goes on.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use countersign_contract::{Actor, ErrorCode};
use countersign_machine::{Command, Ticket};
use countersign_text::View;

use crate::files::Need;
use crate::start::random_suffix;
use crate::stop::STOP_CHECK;
use crate::{Error, Result, Run, StopSignal};

/// How often the store is asked whether the run has moved on.
const TICKET_CHECK: Duration = Duration::from_millis(500);

/// A claim that is renewed until this is dropped, and then released unless it was answered.
pub(crate) struct KeptClaim {
    /// The ticket, which is a new one if an expired claim was taken over.
    pub ticket: Ticket,
    /// Given when the work is no longer wanted: the ticket was retired, or the caller is stopping.
    pub stop: StopSignal,
    done: StopSignal,
    keeper: Option<JoinHandle<()>>,
}

impl KeptClaim {
    /// Lets go, and waits until that is recorded. Dropping lets go without waiting.
    pub fn release(mut self) {
        self.done.stop();
        if let Some(keeper) = self.keeper.take() {
            _ = keeper.join();
        }
    }
}

impl Drop for KeptClaim {
    fn drop(&mut self) {
        self.stop.stop();
        self.done.stop();
    }
}

/// A holder is a process's token and a suffix, since two drivers in one process are two holders.
pub(super) fn process_of(holder: &str) -> &str {
    holder.split_once('#').map_or(holder, |(process, _)| process)
}

impl Run {
    /// Claims the directive for `actor`, or for the engine, in the name of this process.
    pub(crate) fn keep_claim(
        &self,
        actor: Option<&Actor>,
        ticket: Ticket,
    ) -> Result<(KeptClaim, View)> {
        let processes = &self.engine.host().processes;
        let holder = format!("{}#{}", processes.own_token(), random_suffix());
        // A process that is suspended or starved cannot renew its claim, while its agent works on.
        // The lock shows that. That the process lives would not, as it may have failed to release.
        let at_work = processes.try_lock(&holder);
        let mut keeper =
            Keeper { run: self.unconditional(), actor: actor.cloned(), holder, ticket };
        let view = keeper.claim()?;
        if let Some(directive) = &view.directive {
            keeper.ticket = directive.ticket;
        }
        let mut claim = KeptClaim {
            ticket: keeper.ticket,
            stop: StopSignal::new(),
            done: StopSignal::new(),
            keeper: None,
        };
        let (stop, done) = (claim.stop.clone(), claim.done.clone());
        let thread = std::thread::Builder::new().name("countersign-claim".to_owned());
        let spawned = thread.spawn(move || {
            keeper.renew_until(&done, &stop);
            keeper.release();
            drop(at_work);
        });
        claim.keeper = Some(spawned.map_err(|error| Error::io("start a thread", &error))?);
        Ok((claim, view))
    }
}

/// Renews one claim, on a thread of its own.
struct Keeper {
    run: Run,
    actor: Option<Actor>,
    holder: String,
    ticket: Ticket,
}

impl Keeper {
    fn claim(&self) -> Result<View> {
        self.run.command(Command::Claim {
            actor: self.actor.clone(),
            ticket: self.ticket,
            holder: Some(self.holder.clone()),
            time: self.run.engine.parts().claim_time.into(),
        })
    }

    /// Renews the claim until `done` is given. It gives `stop` when the work is no longer wanted.
    fn renew_until(&self, done: &StopSignal, stop: &StopSignal) {
        let renewal = self.run.engine.parts().claim_time / 3;
        let (mut renewed_at, mut asked_at) = (Instant::now(), Instant::now());
        while !done.wait(STOP_CHECK) {
            if self.run.stop.is_stopped() {
                stop.stop();
            }
            if asked_at.elapsed() < TICKET_CHECK.min(renewal) {
                continue;
            }
            asked_at = Instant::now();
            if renewed_at.elapsed() >= renewal {
                match self.claim() {
                    Ok(_) => renewed_at = asked_at,
                    // The store may come back before the claim runs out.
                    Err(error) if error.code() == ErrorCode::Io => {}
                    Err(_) => stop.stop(),
                }
            } else if self.run.with_state(|state| state.ticket() != self.ticket).unwrap_or(false) {
                stop.stop();
            }
        }
    }

    fn release(&self) {
        let Self { run, actor, holder, ticket } = self;
        let release = Command::Release {
            actor: actor.clone(),
            ticket: *ticket,
            holder: Some(holder.clone()),
        };
        let released = match run.with_state(|state| state.ticket() == *ticket) {
            // What the holder changed is noted now, so that later changes can be told from it.
            Ok(true) => run
                .command_on_files(release.clone(), Need::IfPresent)
                .or_else(|_| run.command(release))
                .map(drop),
            answered_or_failed => answered_or_failed.map(drop),
        };
        if let Err(error) = released {
            tracing::debug!(run = %run.id(), %error, "the claim was not released, and will expire");
        }
    }
}
