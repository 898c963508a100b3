//! Driving many runs at once, with no async runtime.
//!
//! ```
//! use countersign::worker::WorkerEvent;
//! use countersign::{Activity, Agents, ContractDraft, Engine, Evidence, Flow, Reply, StartOptions, Step, Turn};
//!
//! let engine = Engine::in_memory();
//! for name in ["Ada", "Bo", "Cy"] {
//!     let contract = ContractDraft::new(format!("Greet {name}")).criterion("The greeting says hello");
//!     engine.start(Flow::robust_task(), contract, StartOptions::autonomous())?;
//! }
//!
//! // Scripted agents.
//! let writer = |turn: &Turn| match turn.activity {
//!     Activity::Plan => Reply::plan([Step::new("s1", "Write the greeting", "A greeting exists")]),
//!     Activity::Execute => Reply::Done(Evidence::new("Wrote it").inline("greeting", "hello").met("c1", "It reads: hello")),
//!     _ => Reply::summary("The greeting is written."),
//! };
//! let critic = |_: &Turn| Reply::pass("It meets the contract.");
//!
//! let summary = engine
//!     .worker()
//!     .jobs(2)
//!     .agents(|_run| Agents::new().executor(writer).reviewer(critic))
//!     .on_event(|event| {
//!         if let WorkerEvent::SetAside { run, error } = event {
//!             eprintln!("{run}: {error}");
//!         }
//!     })
//!     .run_until_idle()?;
//! assert_eq!(summary.ended, 3);
//! # Ok::<(), countersign::Error>(())
//! ```

pub use countersign_engine::{Summary, Waker, Worker, WorkerEvent};

use crate::Engine;

impl Engine {
    /// A [`Worker`] for this engine's runs. By default it drives one at a time, with the agents that
    /// each has pinned.
    pub fn worker<'a>(&self) -> Worker<'a> {
        self.0.worker()
    }
}
