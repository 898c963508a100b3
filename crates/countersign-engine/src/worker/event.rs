//! What a worker reports.

use countersign_contract::RunId;
use countersign_text::View;

use crate::{DriveEvent, Error};

/// Something that a [`Worker`](super::Worker) does, for a program that shows or logs it.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[expect(
    clippy::large_enum_variant,
    reason = "events are few, and a listener wants the view itself"
)]
pub enum WorkerEvent {
    /// The driver of one run did something. After [`DriveEvent::Retrying`], the worker takes other runs
    /// until that wait is over.
    Driving {
        /// The run.
        run: RunId,
        /// What its driver did.
        event: DriveEvent,
    },
    /// The worker drove a run to its end.
    Ended {
        /// The run as it ended, with its result.
        view: View,
    },
    /// The store or the work folder failed under a run. That may pass, so it is tried again with back-off.
    Failed {
        /// The run.
        run: RunId,
        /// What failed.
        error: Error,
    },
    /// Trying again would not help, so a run is left until it is woken, its directive or its
    /// configuration changes, or it gets a fresh allowance. One whose files cannot be brought to this
    /// machine is also tried again with back-off, since a fetch may mend that.
    SetAside {
        /// The run.
        run: RunId,
        /// Why.
        error: Error,
    },
    /// The store cannot be searched. This is reported once, and the worker keeps trying.
    StoreAway {
        /// Why.
        error: Error,
    },
    /// The store can be searched again.
    StoreBack,
}
